"""Where rows go from a split, in training and in prediction."""

from dataclasses import replace

import numpy as np

from .criteria import mean, winners
from .model import (
    EPSILON,
    ROUNDING,
    UNKNOWN,
    MissingRule,
    Question,
    Surrogate,
    first_largest,
    midpoint,
)


def threshold(below, above, column, rules):
    """The `t` of the test `x <= t` between two neighbouring values."""
    if column in rules.bins:
        between = [cut for cut in rules.bins[column] if below <= cut < above]
        return between[(len(between) - 1) // 2]
    middle = midpoint(below, above)
    if rules.algorithm == "c45":
        values = rules.table.X[rules.table.weight > 0, column]
        reached = (values <= middle + abs(middle) * 4e-16) & (values < above)
        return values[reached].max(initial=below)
    return max(np.nextafter(middle, -np.inf), below) if rules.algorithm == "cart" else middle


def fill_value(rows, column, rules):
    known = rows[~np.isnan(rows.X[:, column])]
    if not len(known):
        return np.nan
    if rules.n_levels[column]:
        return float(first_largest(np.bincount(known.X[:, column].astype(int), known.weight)))
    return mean(known.X[:, column], known.weight)


def one_hot(branches, n_branches):
    return (branches[:, None] == np.arange(n_branches)).astype(float)


def follow(question, missing_rule, X, rules):
    """Each row's branch, or UNKNOWN if it takes no single one."""
    answers = [question.ask(X)]
    if missing_rule.infers and UNKNOWN in answers[0]:
        answers.append(question.branches(rules.infer(X, question.column)))
    for rule in missing_rule.surrogates:
        sides = rule.question.ask(X)
        answers.append(np.where(sides == UNKNOWN, UNKNOWN, sides ^ rule.is_reversed))
    return np.select([answer != UNKNOWN for answer in answers], answers, missing_rule.branch)


def route(node, X, rules):
    """The share of each row that each child predicts. A row that halts has none."""
    branches = follow(node.question, node.missing_rule, X, rules)
    shares = one_hot(branches, len(node.children))
    shares[branches == UNKNOWN, : len(node.missing_rule.shares)] = node.missing_rule.shares
    return shares


def predict(node, X, rules):
    predictions = np.tile(node.value, (len(X), 1))
    if node.children and len(X):
        shares = route(node, X, rules)
        predictions[shares.any(1)] = 0
        for child, share in zip(node.children, shares.T, strict=True):
            reach = share > 0
            predictions[reach] += share[reach, None] * predict(child, X[reach], rules)
    return predictions


def divide(rows, split, rules, hint=None):
    """A new split's rule for missing values, and the factor by which each row enters each child."""
    question = split.question
    if rules.missing == "surrogate":
        return by_surrogates(rows, question, rules)
    if rules.missing == "learn":
        missing_rule = MissingRule(branch=split.missing_branch)
        return missing_rule, one_hot(
            follow(question, missing_rule, rows.X, rules), question.n_branches
        )
    has_own_branch = rules.missing[1] == "branch" and UNKNOWN in question.ask(rows.X)
    return by_options(rows, question, question.n_branches + has_own_branch, rules, hint)


def divide_again(rows, node, rules):
    """As `divide`, for other rows. Learnt sides and surrogates stay, and so do the branches."""
    if rules.missing == "surrogate":
        return by_majority(rows, node.question, node.missing_rule.surrogates, rules)
    if rules.missing == "learn":
        return node.missing_rule, route(node, rows.X, rules)
    return by_options(rows, node.question, len(node.children), rules, None)


def by_options(rows, question, n_children, rules, hint):
    _, partition, prediction = rules.missing
    branches, n_branches = question.ask(rows.X), question.n_branches
    is_missing, factors = branches == UNKNOWN, one_hot(branches, n_children)
    known = rows.weight @ factors[:, :n_branches]
    shares = known / known.sum() if known.any() else np.full(n_branches, 1 / n_branches)
    [fill] = question.branches(np.array([fill_value(rows, question.column, rules)]))
    fill = first_largest(shares) if fill == UNKNOWN else fill
    missing_rules = {
        "fill": MissingRule(branch=fill),
        "infer": MissingRule(infers=True, branch=fill),
        "branch": MissingRule(branch=n_branches if n_children > n_branches else UNKNOWN),
        "combine": MissingRule(shares=tuple(shares)),
        "halt": MissingRule(),
        "ignore": MissingRule(),
    }
    is_entered = shares > (EPSILON if rules.algorithm == "c45" else 0)
    match partition:
        case "fractional":
            factors[is_missing] = shares * is_entered
        case "all":
            factors[is_missing] = is_entered
        case "random":
            for branch in np.flatnonzero(is_entered):
                drawn_weight = hint.children[branch].weight - known[branch]
                factors[is_missing, branch] = subset_of_weight(
                    rows.weight[is_missing], drawn_weight
                )
            assert (factors.sum(1) == 1).all(), "a row must enter exactly one branch"
        case _:
            factors = one_hot(follow(question, missing_rules[partition], rows.X, rules), n_children)
    return missing_rules[prediction], factors


def subset_of_weight(weights, total):
    """Reads back a random draw: no two subsets of a few random weights weigh the same."""
    sums = np.zeros(1)
    for weight in weights:
        sums = np.concatenate([sums, sums + weight])
    return np.argmin(abs(sums - total)) >> np.arange(len(weights)) & 1 == 1


def larger(weights):
    is_even = abs(weights[0] - weights[1]) <= ROUNDING * sum(weights)
    return UNKNOWN if is_even else int(weights[1] > weights[0])


def by_surrogates(rows, question, rules):
    branches = question.ask(rows.X)
    directed, sides = rows[branches != UNKNOWN], branches[branches != UNKNOWN]
    sizes = np.bincount(sides, directed.weight)
    target = winners(directed.Y, rules)[:, 0] if rules.classifies else directed.Y[:, 0]
    means = np.bincount(sides, directed.weight * target) / sizes
    left = int(means[0] >= means[1])

    found = []
    for column in set(range(len(rules.n_levels))) - {question.column}:
        knows = ~np.isnan(directed.X[:, column])
        if rules.n_levels[column]:
            found += mimic_levels(directed[knows], sides[knows], column, left)
        else:
            found += mimic_numbers(directed[knows], sides[knows], column, rows, rules)
    kept = [
        Surrogate(mimic, is_reversed, agreeing / directed.total)
        for agreeing, mimic, is_reversed in found
        if agreeing > sizes.max() * (1 + ROUNDING)
    ]
    kept.sort(key=lambda rule: (-round(rule.agreement, 10), rule.question.column))
    missing_rule, factors = by_majority(rows, question, tuple(kept[: rules.max_surrogates]), rules)
    if rules.is_fold:
        missing_rule = replace(
            missing_rule, branch=1 - left if larger(sizes) == UNKNOWN else larger(sizes)
        )
    return missing_rule, factors


def by_majority(rows, question, surrogates, rules):
    """A row that nothing directs joins the larger side in training, and the larger child later."""
    directed = rows.weight @ one_hot(question.ask(rows.X), 2)
    in_training = MissingRule(surrogates=surrogates, branch=larger(directed))
    factors = one_hot(follow(question, in_training, rows.X, rules), 2)
    return replace(in_training, branch=larger(rows.weight @ factors)), factors


def mimic_levels(rows, sides, column, left):
    x = rows.X[:, column]
    if_even = left if larger(np.bincount(sides, rows.weight, 2)) == left else 1 - left
    branch_of = {}
    for level in np.unique(x).tolist():
        side = larger(np.bincount(sides[x == level], rows.weight[x == level], 2))
        branch_of[level] = if_even if side == UNKNOWN else side
    mimic = Question(column, branch_of=branch_of)
    agrees = mimic.branches(x) == sides
    is_kept = min(agrees.sum(), (~agrees).sum()) >= 2
    return [(rows.weight @ agrees, mimic, False)] if is_kept else []


def mimic_numbers(rows, sides, column, node_rows, rules):
    values = np.unique(node_rows.X[:, column])
    keys, found = rules.keys(column, values), []
    for at in np.flatnonzero(keys[:-1] < keys[1:]):
        is_high = rows.X[:, column] > values[at]
        if min(is_high.sum(), (~is_high).sum()) >= 2:
            found += [(rows.weight @ (is_high ^ flip == sides), at, flip) for flip in (False, True)]
    if not found:
        return []
    agreeing, at, flip = found[first_largest([agreeing for agreeing, _, _ in found])]
    cut = threshold(values[at], values[at + 1], column, rules)
    return [(agreeing, Question(column, (cut,)), flip)]
