"""The best split of one node."""

from dataclasses import dataclass, replace

import numpy as np

from .criteria import cost, entropy, mean, prefix_costs
from .missing import fill_value, threshold
from .model import EPSILON, ROUNDING, UNKNOWN, Question, first_best, first_largest

SUBSET_LEVELS, CART_SUBSET_LEVELS, POWER_ITERATIONS = 7, 12, 16
SHORT_CHAIN = 16
TIE_BREAKERS = {"misclassification": "gini", "absolute_error": "squared_error"}


@dataclass(frozen=True)
class Split:
    question: Question
    missing_branch: int
    gain: float
    merit: float  # the gain, less the level penalty
    information: float


def best_split(rows, rules, hint=None):
    """`hint` is another learner's node for the same rows. It settles ties, and nothing else."""
    impurity = cost(rows, rules)
    floor, tolerance = {
        "standard": (-np.inf, ROUNDING * impurity),
        "id3": (1e-6 * rows.total, 1e-9 * rows.total),
        "c45": (EPSILON * rows.total, EPSILON * rows.total),
        "cart": (1e-9 * impurity, 1e-9 * impurity),
    }[rules.algorithm]
    hinted = hint.question.column if hint and hint.question else None
    columns = sorted(range(len(rules.n_levels)), key=lambda column: column != hinted)
    found = [
        Search(rows, column, rules, floor, tolerance).best(hint if column == hinted else None)
        for column in columns
    ]
    splits = [split for split in found if split]
    if rules.criterion == "gain_ratio":
        at = best_ratio(splits, rows, rules, tolerance)
    else:
        at = first_best([split.merit for split in splits], -np.inf, tolerance)
    if at is None:
        return None
    is_short = rules.criterion == "absolute_error" and len(rows) <= SHORT_CHAIN
    if rules.criterion in TIE_BREAKERS and not is_short and splits[at].gain <= ROUNDING * impurity:
        smooth = best_split(rows, replace(rules, criterion=TIE_BREAKERS[rules.criterion]), hint)
        return smooth and replace(smooth, gain=0.0)
    return splits[at]


def best_ratio(splits, rows, rules, tolerance):
    is_c45 = rules.algorithm == "c45"
    sizes = [
        len(rules.bins[column]) + 1 if column in rules.bins else n_levels
        for column, n_levels in enumerate(rules.n_levels)
    ]
    is_wide = [is_c45 and size >= 0.3 * len(rules.root) - EPSILON for size in sizes]
    averaged = [s.merit for s in splits if all(is_wide) or not is_wide[s.question.column]]
    if not averaged:
        return None
    least = np.mean(averaged) - (1e-3 * rows.total if is_c45 else tolerance)
    ratios = [s.merit / rows.total / s.information if s.merit >= least else -np.inf for s in splits]
    return first_best(ratios, *((EPSILON, EPSILON) if is_c45 else (-np.inf, ROUNDING)))


class Search:
    """The search of one column. `rows` are those that the missing-value policy scores."""

    def __init__(self, node_rows, column, rules, floor, tolerance):
        values = node_rows.X[:, column]
        is_missing = np.isnan(values)
        if rules.evaluate in ("fill", "infer") and is_missing.any() and not is_missing.all():
            values = np.where(is_missing, substitutes(node_rows, column, rules), values)
        scored = ~np.isnan(values) | (rules.evaluate == "learn")
        self.node_rows, self.rows, self.values = node_rows, node_rows[scored], values[scored]
        self.column, self.rules, self.floor, self.tolerance = column, rules, floor, tolerance
        self.keys, self.is_missing = rules.keys(column, self.values), np.isnan(self.values)
        self.present = np.unique(self.keys[~self.is_missing]).tolist()
        self.discounted = node_rows[~scored].total if rules.evaluate == "discount" else 0.0
        is_discrete = rules.n_levels[column] or column in rules.bins
        self.is_multiway = rules.branching == "multiway" and is_discrete
        self.is_c45 = rules.algorithm == "c45"
        self.least_count = 0 if self.is_c45 else rules.min_samples_leaf - EPSILON
        self.least_weight = max(
            rules.min_weight_fraction_leaf * rules.root.total,
            rules.min_samples_leaf - EPSILON if self.is_c45 else 0,
        )

    def best(self, hint):
        if len(self.present) + self.is_missing.any() < 2:
            return None
        self.scale = 1.0
        if self.rules.evaluate == "ignore":
            self.scale = self.node_rows.total / self.rows.total
        self.before = cost(self.rows, self.rules)
        if self.is_multiway:
            best = self.apart()
        else:
            best = self.grouped() if self.rules.n_levels[self.column] else self.numeric()
        rival = best and hint and self.follow(hint)
        return rival if rival and abs(rival.gain - best.gain) <= self.tolerance else best

    def follow(self, hint):
        """The split that divides the rows as the hint does, if that is allowed."""
        question, missing_branch = hint.question, hint.missing_rule.branch
        branches = question.branches(self.values)
        if self.is_multiway:
            return self.rate(question, missing_branch) if question == self.each_key() else None
        if question.branch_of is None:
            is_drawn = self.rules.splitter == "random"
            return self.rate(question if is_drawn else self.cut(branches == 0), missing_branch)
        return self.rate(self.subset(self.values[branches == 0]), missing_branch)

    def is_large(self, count, weight):
        return (count >= self.least_count) & (weight >= self.least_weight)

    def rate(self, question, missing_branch, *, checks_sizes=True):
        """Scores a split from its definition. None if it is not allowed."""
        rules, branches = self.rules, question.branches(self.values)
        branches[self.is_missing] = missing_branch
        taken = np.unique(branches)
        parts = [self.rows[branches == branch] for branch in taken]
        n_large = sum(self.is_large(part.count.sum(), part.total) for part in parts)
        is_limited = rules.min_samples_leaf > 1 or rules.min_weight_fraction_leaf > 0
        n_needed = max(len(parts), 2) if is_limited and not self.is_c45 else 2
        if checks_sizes and n_large < n_needed:
            return None
        if rules.criterion == "poisson" and any(
            (part.Y.any(0) != self.rows.Y.any(0)).any() for part in parts
        ):
            return None
        gain = (self.before - sum(cost(part, rules) for part in parts)) * self.scale
        weights = [part.total for part in parts]
        if not self.is_missing.any():
            # Among equals, the first level or the second side.
            step = 1 if self.is_multiway else -1
            missing_branch = taken[::step][first_largest(weights[::step])]
        merit = gain * self.reliability(parts) if rules.level_penalty else gain
        return Split(question, missing_branch, gain, merit, entropy([*weights, self.discounted]))

    def first_of(self, splits):
        splits = [split for split in splits if split]
        at = first_best([split.gain for split in splits], self.floor, self.tolerance)
        return None if at is None else splits[at]

    def gains_along(self, order, keys):
        """The gain of cutting after each row but the last; -inf where that is not allowed."""
        gains, allowed = self.before, keys[order][:-1] != keys[order][1:]
        for rows, step in [(self.rows[order], 1), (self.rows[order[::-1]], -1)]:
            fits = self.is_large(np.cumsum(rows.count), np.cumsum(rows.weight))
            if self.rules.criterion == "poisson":
                fits &= ((np.cumsum(rows.Y, 0) > 0) == rows.Y.any(0)).all(1)
            gains = gains - prefix_costs(rows, self.rules)[:-1][::step]
            allowed &= fits[:-1][::step]
        return np.where(allowed, gains * self.scale, -np.inf)

    def numeric(self):
        least = self.rules.min_samples_leaf
        if self.is_c45:
            share = 0.1 * self.rows.total / (self.rows.Y.shape[1] / self.rules.n_outputs)
            side = least if share - least <= EPSILON else min(share, max(25, least))
            self.least_weight = max(self.least_weight, side - EPSILON)
            if 2 * side - len(self.rows) > EPSILON:
                return None
        splits, n_cuts = [], 0
        # Missing values that learn are tried on the right, and then on the left.
        for missing_branch in [1, 0] if self.is_missing.any() else [1]:
            keys = np.where(self.is_missing, np.inf if missing_branch else -np.inf, self.keys)
            order = np.argsort(keys, kind="stable")
            gains = self.gains_along(order, keys)
            n_cuts += np.isfinite(gains[np.isfinite(keys[order][:-1])]).sum()
            at = first_best(gains.tolist(), self.floor, self.tolerance)
            if at is not None and np.isfinite(keys[order[at]]):
                splits.append(self.rate(self.cut(keys <= keys[order[at]]), missing_branch))
        best = self.first_of(splits)
        if best and self.is_c45 and self.rules.criterion in ("entropy", "gain_ratio"):
            gain = best.gain - np.log2(n_cuts) * self.scale
            return self.first_of([replace(best, gain=gain, merit=gain)])
        return best

    def cut(self, is_left):
        below, above = (
            self.values[is_left & ~self.is_missing],
            self.values[~is_left & ~self.is_missing],
        )
        if not len(above):
            return Question(self.column, (np.inf,))
        return Question(
            self.column, (threshold(below.max(), above.min(), self.column, self.rules),)
        )

    def subset(self, left):
        left = set(left)
        return Question(self.column, branch_of={v: int(v not in left) for v in self.present})

    def groups(self):
        """The levels present, with missing as a last one; and each row's position among those."""
        return np.unique(np.where(self.is_missing, np.inf, self.keys), return_inverse=True)

    def level_means(self):
        """Each group's weight, and its mean less that of all the rows."""
        _, group = self.groups()
        centred = self.rows.Y - mean(self.rows.Y, self.rows.weight)
        weights = np.bincount(group, self.rows.weight)
        sums = np.column_stack([np.bincount(group, self.rows.weight * y) for y in centred.T])
        return weights, sums / weights[:, None]

    def grouped(self):
        rules, (levels, group) = self.rules, self.groups()
        is_cart, classes = rules.algorithm == "cart", np.flatnonzero(self.node_rows.Y.any(0))
        n_classes = self.rows.Y.shape[1] if is_cart or not rules.classifies else len(classes)
        has_one_axis = rules.n_outputs == 1 and n_classes <= 2
        is_few = len(levels) <= (CART_SUBSET_LEVELS if is_cart else SUBSET_LEVELS)

        def send_left(left):
            return self.rate(self.subset(left), int(np.inf not in left))

        if is_few and not has_one_axis and rules.criterion != "absolute_error":
            gray_codes = (at ^ at >> 1 for at in range(1, 2 ** (len(levels) - 1)))
            bits = 1 << np.arange(len(levels))
            return self.first_of(send_left(levels[code & bits > 0]) for code in gray_codes)

        weights, means = self.level_means()
        if has_one_axis:
            is_binary = rules.classifies and rules.table.Y.any(0).sum() == 2
            places = means[:, classes[0] if is_binary else classes[-1]]
        else:
            scatter = (means.T * weights) @ means
            start = means[np.argmax(weights * (means**2).sum(1))]
            axis = (
                np.linalg.matrix_power(scatter / (scatter.trace() or 1), POWER_ITERATIONS) @ start
            )
            places = means @ axis / (np.linalg.norm(axis) or 1)
        ranked = np.argsort(np.round(places / self.node_rows.Y.std(0).max(), 9), kind="stable")
        keys = np.argsort(ranked)[group]
        order = np.argsort(keys, kind="stable")
        at = first_best(self.gains_along(order, keys).tolist(), self.floor, self.tolerance)
        return None if at is None else send_left(levels[ranked[: keys[order[at]] + 1]])

    def each_key(self):
        if self.column in self.rules.bins:
            cuts = self.rules.bins[self.column]
            return Question(self.column, cuts, n_branches=len(cuts) + 1)
        levels = range(self.rules.n_levels[self.column])
        return Question(self.column, (), {level: level for level in levels}, len(levels))

    def apart(self):
        question, missing_branch, alone = self.each_key(), UNKNOWN, None
        if self.is_missing.any():
            joined = [self.rate(question, key, checks_sizes=False) for key in self.present]
            gains = [split.gain if split else -np.inf for split in joined]
            missing_branch = int(self.present[first_best(gains, -np.inf, self.tolerance) or 0])
            known = (
                self.cut(~self.is_missing)
                if question.branch_of is None
                else self.subset(self.present)
            )
            alone = self.rate(known, 1)
        split = self.rate(question, missing_branch)
        if split and self.is_c45 and self.rules.criterion == "gain_ratio":
            # Even a gain of 0 counts in C4.5's average.
            return self.first_of([split, alone]) or split
        return self.first_of([split, alone])

    def reliability(self, parts):
        """The share of the squares between levels that chance does not explain."""
        if self.is_multiway:
            weights = np.array([part.total for part in parts])
            means = np.array([mean(part.Y, part.weight) for part in parts])
            means -= mean(means, weights)
        elif self.rules.n_levels[self.column]:
            weights, means = self.level_means()
        else:
            return 1.0
        rows, between = self.node_rows, weights @ (means**2).sum(1)
        variance = mean(((rows.Y - mean(rows.Y, rows.weight)) ** 2).sum(1), rows.weight)
        by_chance = (len(weights) - 2) * variance * mean(rows.weight, rows.weight)
        return 1 - by_chance / between if between > ROUNDING * variance * rows.total else 1.0


def substitutes(rows, column, rules):
    """What missing values are scored as. None lies outside those that the node knows."""
    fill, values = fill_value(rows, column, rules), rows.X[:, column]
    guesses = rules.infer(rows.X, column) if rules.evaluate == "infer" else fill
    if rules.n_levels[column]:
        return np.where(np.isin(guesses, values), guesses, fill)
    return np.clip(guesses, np.nanmin(values), np.nanmax(values))
