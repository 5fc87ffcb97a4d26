"""One tree in words, node by node. Every export and picture of a tree starts from this."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .._model import as_model, parts
from .._nodes import Nodes
from .._types import Array, Floats
from .._utils.validation import flag, invalid, is_whole, optional_whole
from .conditions import Condition, Missing, Splits
from .formatting import amount, count, number, percent, printable, tally
from .names import Names, class_labels, column_names

type Depth = int | Literal["auto"] | None


class Room(NamedTuple):
    """How much of a tree `max_depth="auto"` shows."""

    depth: int
    ends: int


PAGE = Room(depth=4, ends=16)
# With more classes than this, a node's counts leave out those that it lacks.
_FEW_CLASSES = 5
_IMPURITIES = {
    "gain_ratio": "entropy",
    "misclassification": "error rate",
    "squared_error": "squared error",
    "absolute_error": "absolute error",
    "poisson": "half Poisson deviance",
}


@dataclass(frozen=True)
class Wording:
    """The options that every export shares. `export_text` describes them."""

    missing: Missing = "auto"
    exact: bool = False
    impurity: bool = False
    counts: bool = False
    node_ids: bool = False
    feature_names: Names = None
    class_names: Names | bool = None

    def __post_init__(self) -> None:
        if not isinstance(self.missing, bool | np.bool_) and self.missing != "auto":
            raise invalid("missing", self.missing, "'auto', True or False")
        for name in ("impurity", "counts", "node_ids"):
            flag(name, getattr(self, name))


@dataclass(frozen=True)
class Entry:
    """A node that is shown."""

    node: int
    parent: int | None
    depth: int
    is_last: bool  # among its siblings
    is_end: bool  # a leaf, or cut off
    branch: str  # the condition that leads here from the parent
    path: dict[int, Condition]  # by column, everything that leads here from the root


class TreeLabels:
    def __init__(self, model: Any, tree: int, wording: Wording) -> None:
        self.model = model = as_model(model)
        if not (is_whole(tree) and -model.n_trees <= tree < model.n_trees):
            raise invalid("tree", tree, f"a position from 0 to {model.n_trees - 1}")
        self._tree = tree % model.n_trees
        self.nodes = Nodes.of(model, self._tree)
        self.is_shrunk = self.nodes.value is not self.nodes.mean
        self.wording, self.names = wording, column_names(model, wording.feature_names)
        self.splits = self.splits_of(self.nodes)
        # A threshold applies to a whole forest's calibrated probability, and not to one member's.
        core = parts(model).core
        is_whole_model = model.n_trees == 1 and core.voting == "soft" and not core.calibration
        self._decode = parts(model if is_whole_model else model.with_threshold(None)).decode
        self.classes = class_labels(self._decode.labels, wording.class_names)  # by output
        self.winners = self._decode.winners(self.nodes.value) if model.is_classifier else None
        self.lowest, self.highest = self.nodes.value.min(axis=0), self.nodes.value.max(axis=0)
        self.target = printable(model.target_name or ("class" if model.is_classifier else "value"))
        self.impurity_name = _IMPURITIES.get(self.nodes.criterion, self.nodes.criterion)
        if wording.counts and self.nodes.has_bounded_shares:
            raise ValueError(
                "monotonic_cst moved this tree's class shares, so it no longer has its class "
                "counts. Leave out counts=True."
            )

    def splits_of(self, nodes: Nodes) -> Splits:
        """Reads any splits on the model's columns, in this wording."""
        wording = self.wording
        return Splits(self.model, nodes, self.names, missing=wording.missing, exact=wording.exact)

    def entries(self, max_depth: Depth, room: Room = PAGE) -> Iterator[Entry]:
        """The nodes to show, each before its descendants."""
        return self._walk(self._opened(max_depth, room))

    def entry(self, node: int) -> Entry:
        """Any one node."""
        ancestors, at = set(), node
        while at:
            ancestors.add(at := int(self._parents[at]))
        return next(entry for entry in self._walk(ancestors) if entry.node == node)

    def _walk(self, opened: set[int]) -> Iterator[Entry]:
        is_forest = self.model.n_trees > 1
        root = f"tree {self._tree} of {self.model.n_trees}" if is_forest else "all rows"
        pending = [Entry(0, None, 0, True, 0 not in opened, root, {})]
        while pending:
            entry = pending.pop()
            yield entry
            if not entry.is_end:
                pending += reversed(list(self._children(entry, opened)))

    def _children(self, parent: Entry, opened: set[int]) -> Iterator[Entry]:
        children = self.nodes.children(parent.node).tolist()
        feature = int(self.nodes.feature[parent.node])
        before = parent.path.get(feature) or self.splits.anything[feature]
        branches = self.splits.narrowed(parent.node, before)
        for child, (branch, merged) in zip(children, branches, strict=True):
            yield Entry(
                node=child,
                parent=parent.node,
                depth=parent.depth + 1,
                is_last=child == children[-1],
                is_end=child not in opened,
                branch=branch,
                path=parent.path | {feature: merged},
            )

    def _opened(self, max_depth: Depth, room: Room) -> set[int]:
        """The splits whose children are shown. Where room is short, those with most rows win."""
        is_auto = max_depth == "auto"
        deepest = room.depth if is_auto else optional_whole("max_depth", max_depth, 0)
        opened: set[int] = set()
        candidates, n_ends = [(0.0, 0, 0)], 1
        while candidates:
            _, node, depth = heapq.heappop(candidates)
            children = self.nodes.children(node).tolist()
            is_full = is_auto and opened and n_ends + len(children) - 1 > room.ends
            if children and depth != deepest and not is_full:
                opened.add(node)
                n_ends += len(children) - 1
                for child in children:
                    heapq.heappush(candidates, (-self.nodes.rows[child], child, depth + 1))
        return opened

    @cached_property
    def _parents(self) -> Array:
        nodes = self.nodes
        parents = np.zeros(len(nodes.rows), np.intp)
        parents[nodes.child_ids] = np.repeat(np.arange(len(parents)), np.diff(nodes.child_starts))
        return parents

    @cached_property
    def _is_fractional(self) -> Array:
        """By node, whether it lies below a split that divided rows."""
        nodes = self.nodes
        is_fractional = np.zeros(len(nodes.rows), bool)
        adds_up = _is_whole(nodes.rows)
        # Parts of rows may add up to whole rows, and still not to whole rows of each class.
        shares_rows = any("Combine" in unknown for unknown in nodes.other_unknowns.values())
        if self.winners is not None and shares_rows and not self._has_weights:
            adds_up &= _is_whole(nodes.mean * nodes.rows[:, None]).all(axis=1)
        pending = [] if adds_up.all() else [0]
        while pending:
            children = nodes.children(node := pending.pop())
            is_fractional[children] = is_fractional[node] or not adds_up[children].all()
            pending += children.tolist()
        return is_fractional

    @cached_property
    def _has_weights(self) -> bool:
        """Whether rows counted unequally: by sample weights, class weights or a bootstrap."""
        nodes = self.nodes
        if not np.allclose(nodes.weight, nodes.rows, rtol=1e-9, atol=0):
            return True
        # Weights may average 1 in every node, as balanced ones do in a lone root.
        has_counts = self.winners is not None and not nodes.has_bounded_shares
        return has_counts and not _is_whole(nodes.mean[0] * nodes.rows[0]).all()

    def is_weighted(self, node: int) -> bool:
        """Whether a node's shares and counts are other than those of whole rows."""
        return self._has_weights or bool(self._is_fractional[node])

    def number(self, node: int) -> str:
        """The node's number, to stand before its condition, if it was asked for."""
        return f"#{node} " if self.wording.node_ids else ""

    def value(self, value: float, output: int) -> str:
        """A regression tree's prediction, with the digits that tell its nodes apart."""
        return number(value, spread=(self.highest[output] - self.lowest[output]) / 10)

    def prediction(self, node: int) -> str:
        """Each output's class with its probability, or its number."""
        values = self.nodes.value[node]
        marks = ["weighted"] * self.is_weighted(node) + ["shrunk"] * self.is_shrunk
        if self.winners is None:
            means = ", ".join(self.value(value, output) for output, value in enumerate(values))
            return f"{means} ({', '.join(marks)})" if marks else means
        shares, mark = self._decode.by_output(values[None]), f" {', '.join(marks)}".rstrip()
        outputs = zip(self.classes, shares, self.winners[node], strict=True)
        return ", ".join(f"{own[at]} ({percent(p[0, at])}{mark})" for own, p, at in outputs)

    def support(self, node: int) -> str:
        noun = "fractional row" if self._is_fractional[node] else "row"
        return count(self.nodes.rows[node], noun)

    def counts(self, node: int) -> tuple[str, list[list[str]]]:
        """What the node's class counts are called and, if they were asked for, each output's."""
        title = "weighted counts" if self.is_weighted(node) else "counts"
        if not (self.wording.counts and self.classes):
            return title, []
        counts = self._decode.by_output(self.nodes.mean[[node]] * self.nodes.weight[node])
        return title, list(map(_list_counts, self.classes, counts, strict=True))

    def details(self, node: int) -> list[str]:
        """The node's impurity and then its counts, where those were asked for."""
        nodes, details = self.nodes, []
        if self.wording.impurity and nodes.weight[node]:
            details.append(f"{self.impurity_name} {amount(nodes.impurity[node], digits=3)}")
        title, by_output = self.counts(node)
        if by_output:
            details.append(f"{title} " + ", ".join(f"{{{', '.join(own)}}}" for own in by_output))
        elif self.wording.counts and self._has_weights:
            details.append(f"weight {tally(nodes.weight[node])}")
        return details

    def remark(self, entry: Entry) -> str:
        """The mark of a subtree that is cut off, or where an open split sends missing values."""
        if not entry.is_end:
            return self.splits.missing_route(entry.node)
        n_below, generation = 0, [entry.node]
        while generation := [child for node in generation for child in self.nodes.children(node)]:
            n_below += len(generation)
        return f"… {count(n_below, 'more node')}" if n_below else ""


def _is_whole(amounts: Floats) -> Array:
    return np.isclose(amounts, amounts.round(), rtol=1e-12, atol=1e-9)


def _list_counts(classes: list[str], counts: Floats) -> list[str]:
    pairs = zip(classes, counts[0], strict=True)
    return [f"{name}: {tally(own)}" for name, own in pairs if own or len(classes) <= _FEW_CLASSES]
