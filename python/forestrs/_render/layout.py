"""A tree as boxes and lines, in points, for SVG, Graphviz and matplotlib to draw alike.

By default the tree grows to the right, so long conditions and many branches cost no width. Text is
monospaced, so its size is known without a font.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, get_args

import numpy as np

from .._utils.validation import choice, flag
from .formatting import display_width
from .labels import PAGE, Depth, Entry, Room, TreeLabels
from .wrapping import shortened, wrap

# Okabe and Ito's colours, which stay apart under colour blindness, and three of Paul Tol's.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#f0e442", "#882255", "#999933", "#332288",
)  # fmt: skip
INK, MUTED_INK, LINE = "#1a1a1a", "#4d4d4d", "#8c8c8c"
FONT_SIZE = 9.0

SWATCH = 10.0  # the side of a legend's squares

# Glyphs are 0.6 em wide, until a renderer rounds that up to whole pixels.
CELL, _LINE_HEIGHT = 0.645 * FONT_SIZE, 1.35 * FONT_SIZE
_PADDING, _SIBLING_SPACE, _LEVEL_SPACE, _MARGIN = 5.0, 6.0, 22.0, 4.0
_CELLS_PER_LINE, _MAX_LINES = 28, 5
# From the top down, each end costs width.
_NARROW_CELLS, _NARROW_ROOM = 24, Room(depth=3, ends=8)
_KEY_CELLS, _KEY_SPACE, _N_SHADES = 40, 12.0, 5

type Orientation = Literal["left-right", "top-down"]
type Role = Literal["branch", "result", "remark"]
type Point = tuple[float, float]
type Baseline = tuple[float, float, str, Role]


@dataclass
class Box:
    entry: Entry
    lines: list[tuple[str, Role]]
    fill: str
    is_cut: bool
    width: float
    height: float
    x: float = 0.0
    y: float = 0.0  # of the top, and growing downwards


@dataclass(frozen=True)
class Key:
    """One item of the legend: a square of colour, if it has one, and then text."""

    x: float
    y: float
    fill: str | None
    text: str


class Diagram:
    def __init__(
        self, labels: TreeLabels, max_depth: Depth, orientation: Orientation, legend: bool
    ) -> None:
        choice("orientation", orientation, get_args(Orientation.__value__))
        self.is_top_down = is_top_down = orientation == "top-down"
        entries = list(labels.entries(max_depth, _NARROW_ROOM if is_top_down else PAGE))
        colours, cells = (
            _Colours(labels, entries),
            _NARROW_CELLS if is_top_down else _CELLS_PER_LINE,
        )
        self.boxes = {entry.node: _box(labels, entry, colours, cells) for entry in entries}
        depth, breadth = self._place_levels(), self._place_siblings()
        self.width, self.height = (breadth, depth) if is_top_down else (depth, breadth)
        self.keys: list[Key] = []
        if flag("legend", legend):
            self._place_legend(colours.legend())

    def _place_levels(self) -> float:
        """Gives the boxes of each depth one size and one place, on the way from the root."""
        place, size = ("y", "height") if self.is_top_down else ("x", "width")
        sizes: dict[int, float] = {}
        for box in self.boxes.values():
            sizes[box.entry.depth] = max(getattr(box, size), sizes.get(box.entry.depth, 0.0))
        starts = list(accumulate((own + _LEVEL_SPACE for own in sizes.values()), initial=_MARGIN))
        for box in self.boxes.values():
            setattr(box, place, starts[box.entry.depth])
            setattr(box, size, sizes[box.entry.depth])
        return starts[-1] - _LEVEL_SPACE + _MARGIN

    def _place_siblings(self) -> float:
        """Gives each subtree a band of its own, and centres each parent on its children."""
        place, size = ("x", "width") if self.is_top_down else ("y", "height")
        children: dict[int | None, list[int]] = {}
        for node, box in self.boxes.items():
            children.setdefault(box.entry.parent, []).append(node)
        # Each band's breadth, its box's middle within it, and its own start within its parent's.
        bands: dict[int, float] = {}
        middles: dict[int, float] = {}
        offsets = {0: _MARGIN}
        for node, box in reversed(self.boxes.items()):
            own, half = children.get(node, []), getattr(box, size) / 2
            starts = list(accumulate((bands[child] + _SIBLING_SPACE for child in own), initial=0.0))
            middle = (middles[own[0]] + starts[-2] + middles[own[-1]]) / 2 if own else 0.0
            overhang = max(half - middle, 0.0)
            middles[node] = middle + overhang
            offsets |= {child: start + overhang for child, start in zip(own, starts, strict=False)}
            bands[node] = max(starts[-1] - _SIBLING_SPACE + overhang, middles[node] + half)
        for node, box in self.boxes.items():
            if box.entry.parent is not None:
                offsets[node] += offsets[box.entry.parent]
            setattr(box, place, offsets[node] + middles[node] - getattr(box, size) / 2)
        return bands[0] + 2 * _MARGIN

    def _place_legend(self, items: list[tuple[str | None, str]]) -> None:
        """Sets the items below the tree, as words are set in lines."""
        x, y = _MARGIN, self.height + _PADDING
        for fill, whole_text in items:
            text = shortened(whole_text, _KEY_CELLS)
            width = display_width(text) * CELL + (SWATCH + _PADDING if fill else 0.0)
            if x > _MARGIN and x + width + _MARGIN > self.width:
                x, y = _MARGIN, y + _LINE_HEIGHT + _PADDING
            self.keys.append(Key(x, y, fill, text))
            self.width = max(self.width, x + width + _MARGIN)
            x += width + _KEY_SPACE
        self.height = y + _LINE_HEIGHT + _MARGIN

    def baselines(self) -> Iterator[Baseline]:
        """Every line of text, with the point where it starts."""
        for box in self.boxes.values():
            for at, (text, role) in enumerate(box.lines):
                yield box.x + _PADDING, box.y + _PADDING + FONT_SIZE + at * _LINE_HEIGHT, text, role
        for key in self.keys:
            x = key.x + (SWATCH + _PADDING if key.fill else 0.0)
            yield x, key.y + 0.9 * FONT_SIZE, key.text, "result" if key.fill else "remark"

    def links(self) -> list[list[Point]]:
        """An elbowed line from each parent to each child."""
        lines = []
        for box in self.boxes.values():
            if box.entry.parent is not None:
                (_, start), (level, end) = map(self._entrance, (self.boxes[box.entry.parent], box))
                bend = level - _LEVEL_SPACE / 2
                line = [(level - _LEVEL_SPACE, start), (bend, start), (bend, end), (level, end)]
                lines.append([(x, y) for y, x in line] if self.is_top_down else line)
        return lines

    def _entrance(self, box: Box) -> Point:
        """The middle of the side that faces the root: how far along the tree, and across it."""
        return (
            (box.y, box.x + box.width / 2) if self.is_top_down else (box.x, box.y + box.height / 2)
        )


class _Colours:
    """The first output's class, stronger when purer; or one colour, stronger when higher."""

    def __init__(self, labels: TreeLabels, entries: list[Entry]) -> None:
        self._labels = labels
        self._by_class: dict[int, str] = {}
        if labels.winners is not None:
            classes = list(range(len(labels.classes[0])))
            if len(classes) > len(PALETTE):  # Only those that are shown take up a colour.
                classes = sorted({int(labels.winners[entry.node, 0]) for entry in entries})
            self._by_class = {own: PALETTE[at % len(PALETTE)] for at, own in enumerate(classes)}

    def of_node(self, node: int) -> str:
        labels = self._labels
        values = labels.nodes.value[node]
        if labels.winners is None:
            low, high = labels.lowest[0], labels.highest[0]
            return _tint(PALETTE[1], (values[0] - low) / (high - low) if high > low else 0.0)
        winner, chance = labels.winners[node, 0], 1 / max(len(labels.classes[0]), 2)
        return _tint(self._by_class[winner], (values[winner] - chance) / (1 - chance))

    def legend(self) -> list[tuple[str | None, str]]:
        labels = self._labels
        title = f"{labels.target}{', first output' * (labels.model.n_outputs_ > 1)}:"
        if labels.winners is not None:
            keys = [(_tint(own, 1), labels.classes[0][at]) for at, own in self._by_class.items()]
            return [
                (None, title),
                *keys,
                (None, f"paler is less {'sure' if labels.is_shrunk else 'pure'}"),
            ]
        low, high = labels.lowest[0], labels.highest[0]
        steps = np.linspace(0, 1, _N_SHADES if high > low else 1)
        shades = [(_tint(PALETTE[1], at), labels.value(low + at * (high - low), 0)) for at in steps]
        return [(None, title), *shades]


def _tint(colour: str, strength: float) -> str:
    channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)
    tint = 255 - (255 - channels) * (0.06 + 0.42 * np.clip(strength, 0, 1))
    return "#" + bytes(tint.round().astype(np.uint8)).hex()


def _details(labels: TreeLabels, node: int, cells: int) -> list[str]:
    """Class counts that outgrow one line get a line each."""
    details, (title, by_output) = labels.details(node), labels.counts(node)
    listed = []
    if by_output and display_width(details[-1]) > cells:
        details[-1] = f"{title}:"
        for entry in (entry for own in by_output for entry in own):
            first, *rest = wrap(entry, cells - 2, _MAX_LINES)
            listed += [f" {first}", *(f"  {line}" for line in rest)]
    return [line for detail in details for line in wrap(detail, cells)] + listed


def _box(labels: TreeLabels, entry: Entry, colours: _Colours, cells: int) -> Box:
    node, remark = entry.node, labels.remark(entry)
    prediction = labels.prediction(node).replace("% weighted)", "%\xa0weighted)")
    if entry.parent is None:
        prediction = f"{labels.target}: {prediction}"
    support = f"from {labels.support(node)}".replace(" ", "\xa0")  # to wrap as one word
    parts: list[tuple[list[str], Role]] = [
        (wrap(labels.number(node) + entry.branch, cells, _MAX_LINES), "branch"),
        (wrap(f"{prediction} {support}", cells, _MAX_LINES), "result"),
        (_details(labels, node, cells), "result"),
        (wrap(remark, cells, _MAX_LINES), "remark"),
    ]
    lines = [(line, role) for own, role in parts for line in own]
    width = max(display_width(text) for text, _ in lines) * CELL + 2 * _PADDING
    height = len(lines) * _LINE_HEIGHT + 2 * _PADDING
    return Box(entry, lines, colours.of_node(node), entry.is_end and bool(remark), width, height)
