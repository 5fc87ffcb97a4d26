"""One tree in words, node by node. Every export and picture of a tree starts from this."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .._model import as_model, parts
from .._nodes import Nodes
from .._utils.validation import invalid, is_whole, optional_whole
from .conditions import Condition, Splits
from .formatting import count, label, number, percent, printable

type Depth = int | Literal["auto"] | None

# What fits on a screen or a page.
_AUTO_DEPTH, _AUTO_LEAVES = 4, 16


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
    def __init__(self, model: Any, tree: int, *, missing: bool, exact: bool) -> None:
        self.model = model = as_model(model)
        if not (is_whole(tree) and -model.n_trees <= tree < model.n_trees):
            raise invalid("tree", tree, f"a position from 0 to {model.n_trees - 1}")
        self._tree = tree % model.n_trees
        self.nodes = Nodes.of(model, self._tree)
        self.splits = Splits(model, self.nodes, shows_missing=missing, exact=exact)
        # A threshold applies to a whole forest's probability, and not to one member's.
        is_whole_model = model.n_trees == 1 and parts(model).core.voting == "soft"
        self._decode = parts(model if is_whole_model else model.with_threshold(None)).decode
        self.classes = self._decode.labels  # by output
        self.winners = self._decode.winners(self.nodes.value) if model.is_classifier else None
        self.lowest, self.highest = self.nodes.value.min(axis=0), self.nodes.value.max(axis=0)
        self.target = printable(model.target_name or ("class" if model.is_classifier else "value"))

    def entries(self, max_depth: Depth) -> Iterator[Entry]:
        """The nodes to show, each before its descendants."""
        opened = self._opened(max_depth)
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
        for child, own in zip(children, self.splits.branches(parent.node), strict=True):
            merged = before & own
            # A branch repeats no bound from above it, and lists nothing that cannot reach it.
            shown = Condition(feature, own.low, own.high, merged.levels, merged.takes_missing)
            yield Entry(
                node=child,
                parent=parent.node,
                depth=parent.depth + 1,
                is_last=child == children[-1],
                is_end=child not in opened,
                branch=self.splits.say(shown, among=before),
                path=parent.path | {feature: merged},
            )

    def _opened(self, max_depth: Depth) -> set[int]:
        """The splits whose children are shown. Where room is short, those with most rows win."""
        is_auto = max_depth == "auto"
        deepest = _AUTO_DEPTH if is_auto else optional_whole("max_depth", max_depth, 0)
        opened: set[int] = set()
        candidates, n_ends = [(0.0, 0, 0)], 1
        while candidates:
            _, node, depth = heapq.heappop(candidates)
            children = self.nodes.children(node).tolist()
            is_full = is_auto and opened and n_ends + len(children) - 1 > _AUTO_LEAVES
            if children and depth != deepest and not is_full:
                opened.add(node)
                n_ends += len(children) - 1
                for child in children:
                    heapq.heappush(candidates, (-self.nodes.rows[child], child, depth + 1))
        return opened

    def prediction(self, node: int) -> str:
        """Each output's class with its probability, or its number."""
        values = self.nodes.value[node]
        if self.winners is None:
            pairs = zip(values, (self.highest - self.lowest) / 10, strict=True)
            return ", ".join(number(value, spread=spread) for value, spread in pairs)
        shares = self._decode.by_output(values[None])
        outputs = zip(self.classes, shares, self.winners[node], strict=True)
        return ", ".join(f"{label(own[at])} ({percent(p[0, at])})" for own, p, at in outputs)

    def support(self, node: int) -> str:
        return count(self.nodes.rows[node], "row")

    def remark(self, entry: Entry) -> str:
        """The mark of a subtree that is cut off, or where an open split sends missing values."""
        if not entry.is_end:
            return self.splits.missing_route(entry.node)
        n_below, generation = 0, [entry.node]
        while generation := [child for node in generation for child in self.nodes.children(node)]:
            n_below += len(generation)
        return f"… {count(n_below, 'more node')}" if n_below else ""
