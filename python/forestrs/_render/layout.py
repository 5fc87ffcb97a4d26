"""A tree as boxes and lines, in points, for SVG, Graphviz and matplotlib to draw alike.

The tree grows to the right, so long conditions and many branches cost no width. Text is
monospaced, so its size is known without a font.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from .formatting import display_width
from .labels import Depth, Entry, TreeLabels

# Okabe and Ito's colours, which stay apart under colour blindness, and three of Paul Tol's.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#f0e442", "#882255", "#999933", "#332288",
)  # fmt: skip
INK, MUTED_INK, LINE = "#1a1a1a", "#4d4d4d", "#8c8c8c"
FONT_SIZE = 9.0

# Glyphs are 0.6 em wide, until a renderer rounds that up to whole pixels.
_CELL, _LINE_HEIGHT = 0.645 * FONT_SIZE, 1.35 * FONT_SIZE
_PADDING, _ROW_SPACE, _COLUMN_SPACE, _MARGIN = 5.0, 6.0, 22.0, 4.0
_CELLS_PER_LINE, _MAX_LINES = 28, 5

Role = Literal["branch", "result", "remark"]
Point = tuple[float, float]


@dataclass
class Box:
    entry: Entry
    lines: list[tuple[str, Role]]
    fill: str
    is_cut: bool
    x: float = 0.0
    y: float = 0.0  # of the top, and growing downwards
    width: float = 0.0

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE_HEIGHT + 2 * _PADDING

    @property
    def middle(self) -> float:
        return self.y + self.height / 2

    def baselines(self) -> list[tuple[float, float, str, Role]]:
        return [
            (self.x + _PADDING, self.y + _PADDING + FONT_SIZE + at * _LINE_HEIGHT, text, role)
            for at, (text, role) in enumerate(self.lines)
        ]


class Diagram:
    def __init__(self, labels: TreeLabels, max_depth: Depth) -> None:
        self.boxes = {entry.node: _box(labels, entry) for entry in labels.entries(max_depth)}
        self.width = self._place_columns()
        self.height = self._place_rows()

    def _place_columns(self) -> float:
        widths: dict[int, float] = {}
        for box in self.boxes.values():
            own = max(display_width(text) for text, _ in box.lines) * _CELL + 2 * _PADDING
            widths[box.entry.depth] = max(own, widths.get(box.entry.depth, 0.0))
        lefts = list(
            accumulate((width + _COLUMN_SPACE for width in widths.values()), initial=_MARGIN)
        )
        for box in self.boxes.values():
            box.x, box.width = lefts[box.entry.depth], widths[box.entry.depth]
        return lefts[-1] - _COLUMN_SPACE + _MARGIN

    def _place_rows(self) -> float:
        """Gives each subtree a band of its own, and centres each parent on its children."""
        children: dict[int | None, list[Box]] = {}
        for box in self.boxes.values():
            children.setdefault(box.entry.parent, []).append(box)
        # Each band's height, and how far below its top the parent's box and each child band start.
        bands: dict[int, float] = {}
        offsets = {0: _MARGIN}
        for node, box in reversed(self.boxes.items()):
            own = children.get(node, [])
            heights = (bands[child.entry.node] + _ROW_SPACE for child in own)
            tops = list(accumulate(heights, initial=0.0))
            middle = (own[0].middle + tops[-2] + own[-1].middle) / 2 if own else 0.0
            overhang = max(box.height / 2 - middle, 0.0)
            box.y = middle + overhang - box.height / 2
            offsets |= {c.entry.node: top + overhang for c, top in zip(own, tops, strict=False)}
            bands[node] = max(tops[-1] - _ROW_SPACE + overhang, box.y + box.height)
        for node, box in self.boxes.items():
            if box.entry.parent is not None:
                offsets[node] += offsets[box.entry.parent]
            box.y += offsets[node]
        return bands[0] + 2 * _MARGIN

    def links(self) -> list[list[Point]]:
        """An elbowed line from each parent to each child."""
        lines = []
        for box in self.boxes.values():
            if box.entry.parent is not None:
                start, bend = self.boxes[box.entry.parent].middle, box.x - _COLUMN_SPACE / 2
                corners = [(bend, start), (bend, box.middle)]
                lines.append([(box.x - _COLUMN_SPACE, start), *corners, (box.x, box.middle)])
        return lines


def _box(labels: TreeLabels, entry: Entry) -> Box:
    prediction, remark = labels.prediction(entry.node), labels.remark(entry)
    if entry.parent is None:
        prediction = f"{labels.target}: {prediction}"
    support = f"from {labels.support(entry.node)}".replace(" ", "\xa0")  # to wrap as one word
    parts: list[tuple[str, Role]] = [
        (entry.branch, "branch"),
        (f"{prediction} {support}", "result"),
        (remark, "remark"),
    ]
    lines = [(line, role) for text, role in parts for line in _wrap(text)]
    return Box(entry, lines, _fill(labels, entry.node), entry.is_end and bool(remark))


def _fill(labels: TreeLabels, node: int) -> str:
    """The first output's class, stronger when purer; or one colour, stronger when higher."""
    values = labels.nodes.value
    if labels.winners is None:
        low, high = labels.lowest[0], labels.highest[0]
        colour, strength = PALETTE[1], (values[node, 0] - low) / (high - low) if high > low else 0.0
    else:
        winner, chance = labels.winners[node, 0], 1 / max(len(labels.classes[0]), 2)
        colour = PALETTE[winner % len(PALETTE)]
        strength = (values[node, winner] - chance) / (1 - chance)
    channels = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)
    tint = 255 - (255 - channels) * (0.06 + 0.42 * np.clip(strength, 0, 1))
    return "#" + bytes(tint.round().astype(np.uint8)).hex()


def _wrap(text: str) -> list[str]:
    """Breaks at spaces where it can. Of a very long text, it keeps the start and the end."""
    lines: list[str] = []
    while text:
        widths = accumulate(display_width(char) for char in text[: 2 * _CELLS_PER_LINE])
        end = sum(width <= _CELLS_PER_LINE for width in widths)
        if end < len(text) and " " in text[1 : end + 1]:
            end = text.rindex(" ", 1, end + 1)
        lines.append(text[:end].replace("\xa0", " "))
        text = text[end:].removeprefix(" ")
    return lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 3], "…", *lines[-2:]]
