"""What each branch of a split asks of a row, and how to say it."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from .._model import Model, parts
from .._nodes import Nodes
from .._types import Floats
from .formatting import cut, label, percent

type Missing = bool | Literal["auto"]

# A longer list of levels is given as its complement, if that is shorter.
_FEW_LEVELS = 4


@dataclass(frozen=True)
class Condition:
    """The values of one column that pass: `low < x <= high`, or some levels; and maybe missing."""

    feature: int
    low: float = -math.inf
    high: float = math.inf
    levels: frozenset[int] | None = None
    # None if the missing-value policy decides row by row.
    takes_missing: bool | None = True

    def __and__(self, other: Condition) -> Condition:
        answers = (self.takes_missing, other.takes_missing)
        return Condition(
            self.feature,
            max(self.low, other.low),
            min(self.high, other.high),
            None if self.levels is None or other.levels is None else self.levels & other.levels,
            False if False in answers else None if None in answers else True,
        )


class Splits:
    """Reads the splits of one tree."""

    def __init__(
        self, model: Model, nodes: Nodes, names: list[str], *, missing: Missing, exact: bool
    ) -> None:
        self._nodes, self._exact = nodes, exact
        core, schema, _, _ = parts(model)
        self._names = names
        # The columns whose missing values are worth a mention.
        seen = core.seen_missing if missing == "auto" else None
        self._mentioned: Container[int] = range(len(names)) if seen is None else set(seen)
        if not (missing and core.allows_missing):
            self._mentioned = ()
        self._kinds = list(model.feature_kinds.values())
        levels, self._ordered = model.levels, set(schema.ordered)
        self._levels: list[list[Any] | None] = [
            [False, True] if kind == "boolean" else levels.get(name)
            for name, kind in model.feature_kinds.items()
        ]
        self.anything = [
            Condition(feature, levels=None if levels is None else frozenset(range(len(levels))))
            for feature, levels in enumerate(self._levels)
        ]
        # Rules repeat each threshold for every leaf below it.
        self._cut, self._cuts_of = cache(self._say_cut), cache(self._find_cuts)

    def branches(self, node: int) -> list[Condition]:
        """One condition per child."""
        nodes = self._nodes
        feature, missing_branch = int(nodes.feature[node]), nodes.unknown_branch[node]
        known = self._known_branches(node, feature)
        every = self.anything[feature].levels
        if len(nodes.children(node)) > len(known):
            known.append(Condition(feature, low=math.inf, levels=every and frozenset()))
        if missing_branch < 0:
            return [replace(branch, takes_missing=None) for branch in known]
        if every is not None:
            # The levels that a split does not list go with the missing values.
            others = [
                branch.levels or () for at, branch in enumerate(known) if at != missing_branch
            ]
            known[missing_branch] = Condition(feature, levels=every.difference(*others))
        return [
            replace(branch, takes_missing=bool(at == missing_branch))
            for at, branch in enumerate(known)
        ]

    def narrowed(self, node: int, before: Condition) -> list[tuple[str, Condition]]:
        """For rows that meet `before`: each branch in words, and all that its rows then meet."""
        pairs = [(own, before & own) for own in self.branches(node)]
        # A branch repeats no bound from above it, and lists nothing that cannot reach it.
        return [
            (self.say(replace(merged, low=own.low, high=own.high), among=before), merged)
            for own, merged in pairs
        ]

    def _known_branches(self, node: int, feature: int) -> list[Condition]:
        if (levels := self._levels[feature]) is not None:
            groups = self._nodes.levels_by_branch(node, len(levels))
            return [Condition(feature, levels=frozenset(group)) for group in groups]
        test = self._nodes.other_tests.get(node, {})
        cuts = test.get("Intervals", [float(self._nodes.threshold[node])])
        return [Condition(feature, *ends) for ends in pairwise([-math.inf, *cuts, math.inf])]

    def say(self, condition: Condition, *, among: Condition, in_brackets: bool = False) -> str:
        """The condition, for rows that are known to meet `among`."""
        name = self._names[condition.feature]
        is_range = condition.levels is None
        if not (condition.low < condition.high if is_range else condition.levels):
            return (
                f"{name} is missing" if condition.takes_missing is not False else f"{name} in {{}}"
            )
        if is_range and (condition.low, condition.high) == (-math.inf, math.inf):
            return f"{name} is known" if not condition.takes_missing else f"{name} is anything"
        text = self._range(condition, name) if is_range else self._set(condition, among, name)
        if not (condition.takes_missing and condition.feature in self._mentioned):
            return text
        return f"({text} or missing)" if in_brackets else f"{text} or missing"

    def say_path(self, path: dict[int, Condition]) -> str:
        """Several columns' conditions, all of which hold."""
        return " and ".join(
            self.say(condition, among=self.anything[feature], in_brackets=len(path) > 1)
            for feature, condition in path.items()
        )

    def _set(self, condition: Condition, among: Condition, name: str) -> str:
        levels, own = self._levels[condition.feature] or [], condition.levels or frozenset()
        others = (among.levels or own) - own
        if not others and len(own) > 1 and condition.takes_missing is False:
            return f"{name} is known"
        if condition.feature in self._ordered and len(own) > 1 and others:
            low, high = min(own), max(own)
            if low < min(others):
                return f"{name} <= {label(levels[high])}"
            if high > max(others):
                return f"{name} >= {label(levels[low])}"
            return f"{label(levels[low])} <= {name} <= {label(levels[high])}"
        is_negated = len(own) > _FEW_LEVELS and 0 < len(others) < len(own)
        listed = [label(levels[at]) for at in sorted(others if is_negated else own)]
        if len(listed) == 1:
            return f"{name} {'!=' if is_negated else '='} {listed[0]}"
        return f"{name} {'not in' if is_negated else 'in'} {{{', '.join(listed)}}}"

    def _range(self, condition: Condition, name: str) -> str:
        if condition.high == math.inf:
            low, includes_low = self._cut(condition.feature, condition.low)
            return f"{name} {'>=' if includes_low else '>'} {low}"
        high, excludes_high = self._cut(condition.feature, condition.high)
        upper = f"{name} {'<' if excludes_high else '<='} {high}"
        if condition.low == -math.inf:
            return upper
        low, includes_low = self._cut(condition.feature, condition.low)
        return f"{low} {'<=' if includes_low else '<'} {upper}"

    def _find_cuts(self, feature: int) -> Floats:
        nodes = self._nodes
        is_own = nodes.feature == feature
        tests = [test for node, test in nodes.other_tests.items() if is_own[node]]
        cuts = [nodes.threshold[is_own], *(test.get("Intervals", []) for test in tests)]
        return np.unique(np.concatenate(cuts))

    def _say_cut(self, feature: int, threshold: float) -> tuple[str, bool]:
        cuts = self._cuts_of(feature)
        at = int(cuts.searchsorted(threshold))
        neighbours = cuts[max(at - 4, 0) : at + 5].tolist()
        # One midpoint can come from two pairs of values, and differ in its last bits.
        distances = [abs(other - threshold) for other in neighbours]
        spread = min((far for far in distances if far > 4 * math.ulp(threshold)), default=0.0)
        return cut(threshold, self._kinds[feature], spread=spread, exact=self._exact)

    def missing_route(self, node: int) -> str:
        """Where missing values go, if no single branch takes them."""
        unknown = self._nodes.other_unknowns.get(node)
        if unknown is None or int(self._nodes.feature[node]) not in self._mentioned:
            return ""
        match unknown:
            case {"Combine": shares} if len(shares) <= _FEW_LEVELS:
                route = "shared " + " / ".join(percent(share) for share in shares)
            case {"Combine": _}:
                route = "shared among the branches"
            case {"Infer": branch}:
                route = f"inferred, else branch {branch + 1}"
            case {"Surrogates": (rules, branch)}:
                steps = ["by " + ", ".join(self._names[rule["feature"]] for rule in rules)]
                last = "stops here" if branch is None else f"branch {branch + 1}"
                route = ", else ".join([*steps, last]) if rules else last
            case _:
                route = "stops here"
        return f"missing {self._names[self._nodes.feature[node]]}: {route}"

    def missing_policies(self) -> list[str]:
        """A sentence for each route of missing values in this tree, other than down one branch."""
        used = {
            unknown if isinstance(unknown, str) else next(iter(unknown))
            for node, unknown in self._nodes.other_unknowns.items()
            if int(self._nodes.feature[node]) in self._mentioned
        }
        return [f"A row that lacks a tested value {_POLICIES[policy]}." for policy in sorted(used)]


_POLICIES = {
    "Combine": "follows every branch, in proportion to the training rows",
    "Halt": "stops at that test, and is predicted from the training rows that reached it",
    "Infer": "follows the value that is inferred from its other columns",
    "Surrogates": "follows that test's surrogate splits on other columns",
}
