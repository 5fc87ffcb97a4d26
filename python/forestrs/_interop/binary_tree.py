"""Rewrites a model in the terms of the export formats: two-way tests, with a side for NaN."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._input.scalars import plain
from .._model import Model, parts
from .._nodes import Nodes
from .._types import Array, Floats, Indices

_INEXPRESSIBLE = {
    "Combine": "fractional rows (missing='fractional', or predict='combine')",
    "Infer": "inferred values (predict='infer')",
    "Surrogates": "surrogate splits (missing='surrogate')",
}


@dataclass(frozen=True)
class BinaryTree:
    """Arrays by node. Node 0 is the root, and a row that passes a test goes left.

    A node tests `x <= threshold`, or else whether the level is among its `members`. Missing values
    and unseen levels are never members, so a format that cannot tell the two apart still routes
    both rightly.
    """

    feature: Indices  # -1 at a leaf
    threshold: Floats  # NaN at a leaf, and where there are members
    missing_left: Array
    left: Indices
    right: Indices
    members: dict[int, list[int]]  # in node order
    weight: Floats  # of the training rows
    rows: Floats
    votes: Floats  # leaves, in node order, by slots
    source: Nodes  # the tree as it was, whose nodes keep their numbers


class _Test(NamedTuple):
    feature: int
    threshold: float
    missing_left: bool
    left: int
    right: int


_LEAF = _Test(-1, np.nan, False, -1, -1)


def portable(labels: list[Any]) -> list[Any]:
    """Levels or classes in the types that any format has: a time becomes its microseconds."""
    values = [plain(label, "") for label in labels]
    return [value[1] if isinstance(value, tuple) else value for value in values]


def describe(model: Model) -> dict[str, Any]:
    """What it takes to encode a table for an exported model, and to read its answers."""
    rule = parts(model).core.threshold
    decision = {"threshold": {"positive": rule[0], "probability": rule[1]}} if rule else {}
    return decision | {
        "features": model.feature_kinds,
        "levels": {name: portable(levels) for name, levels in model.levels.items()},
        "classes": [portable(output["labels"]) for output in parts(model).schema.classes],
    }


def binary_trees(model: Model, format_name: str) -> Iterator[BinaryTree]:
    """Each tree, predicting just as it did. `format_name` is for the error if one cannot."""
    levels = model.levels
    n_levels = np.array([len(levels.get(name, ())) for name in model.feature_names])
    for index in range(model.n_trees):
        nodes = Nodes.of(model, index)
        is_threshold = ~np.isnan(nodes.threshold) & (nodes.unknown_branch >= 0)
        is_threshold &= (np.diff(nodes.child_starts) == 2) & (n_levels[nodes.feature] == 0)
        rewriter = _Rewriter(nodes, n_levels, format_name)
        for node in np.flatnonzero(~is_threshold & (nodes.feature >= 0)).tolist():
            rewriter.rewrite(node)
        yield rewriter.finish(is_threshold, model)


class _Rewriter:
    """Replaces splits by binary tests. Nodes keep their numbers, and new ones go at the end."""

    def __init__(self, nodes: Nodes, n_levels: Indices, format_name: str) -> None:
        self._nodes, self._n_levels, self._format_name = nodes, n_levels, format_name
        self._n_nodes = len(nodes.feature)
        self._tests: dict[int, _Test] = {}
        self._members: dict[int, list[int]] = {}
        self._halts: list[int] = []  # the node whose value each new leaf takes

    def rewrite(self, node: int) -> None:
        children, missing_branch = self._nodes.children(node).tolist(), self._missing_branch(node)
        if missing_branch is None:
            self._halts.append(node)
            missing_branch = len(children)
            children.append(self._new_node())
        feature = int(self._nodes.feature[node])
        test = self._nodes.other_tests.get(node) or {"Intervals": [self._nodes.threshold[node]]}
        groups: list[list[int]] | None = None
        if n_levels := int(self._n_levels[feature]):
            groups = self._nodes.levels_by_branch(node, n_levels)
            groups += [[] for _ in children[len(groups) :]]
            # The branch of missing values goes last, where it takes whatever no test lists.
            del groups[missing_branch]
            children.append(children.pop(missing_branch))
            missing_branch = len(groups)
        # Halving the branches keeps the chain of tests short, however many levels there are.
        pending = [(node, 0, len(children))]
        while pending:
            at, start, end = pending.pop()
            middle = (start + end) // 2
            if groups is None:
                cuts = test["Intervals"]
                threshold = cuts[middle - 1] if middle <= len(cuts) else np.inf
            elif members := sorted(chain.from_iterable(groups[start:middle])):
                threshold, self._members[at] = np.nan, members
            else:
                threshold = -np.inf
            sides = []
            for first, last in (start, middle), (middle, end):
                sides.append(children[first] if last - first == 1 else self._new_node())
                if last - first > 1:
                    pending.append((sides[-1], first, last))
            self._tests[at] = _Test(feature, threshold, start <= missing_branch < middle, *sides)

    def finish(self, is_threshold: Array, model: Model) -> BinaryTree:
        nodes, kept = self._nodes, np.flatnonzero(is_threshold)
        feature, threshold, missing_left, left, right = arrays = [
            np.full(self._n_nodes, field) for field in _LEAF
        ]
        feature[kept], threshold[kept] = nodes.feature[kept], nodes.threshold[kept]
        missing_left[kept] = nodes.unknown_branch[kept] == 0
        first = nodes.child_starts[kept]
        left[kept], right[kept] = nodes.child_ids[first], nodes.child_ids[first + 1]
        for array, field in zip(arrays, zip(*self._tests.values(), strict=True), strict=False):
            array[list(self._tests)] = field
        values = np.concatenate([nodes.value[nodes.feature < 0], nodes.value[self._halts]])
        votes = _harden(values, model) if parts(model).core.voting == "hard" else values
        members = dict(sorted(self._members.items()))
        weight, rows = self._with_new_nodes(nodes.weight), self._with_new_nodes(nodes.rows)
        return BinaryTree(
            feature, threshold, missing_left, left, right, members, weight, rows, votes, nodes
        )

    def _with_new_nodes(self, amounts: Floats) -> Floats:
        """A new test has its children's amount, and a new leaf has none."""
        every = np.pad(amounts, (0, self._n_nodes - len(amounts)))
        for node, test in reversed(self._tests.items()):
            if node >= len(amounts):
                every[node] = every[test.left] + every[test.right]
        return every

    def _new_node(self) -> int:
        self._n_nodes += 1
        return self._n_nodes - 1

    def _missing_branch(self, node: int) -> int | None:
        """None if missing values stop at the node."""
        match self._nodes.other_unknowns.get(node):
            case None:
                return int(self._nodes.unknown_branch[node])
            case "Halt":
                return None
            case {"Surrogates": ([], otherwise)}:
                return None if otherwise is None else int(otherwise)
            case rule:
                raise ValueError(
                    f"{self._format_name} cannot express {_INEXPRESSIBLE[next(iter(rule))]}: it "
                    "sends a missing value to one fixed side. Fit with missing='learn', 'fill' "
                    "or 'error'."
                )


def _harden(values: Floats, model: Model) -> Floats:
    # A threshold applies to the share of the votes, and not to each of them.
    votes, decode = np.zeros_like(values), parts(model.with_threshold(None)).decode
    for output, winners in zip(decode.by_output(votes), decode.winners(values).T, strict=True):
        output[np.arange(len(votes)), winners] = 1
    return votes
