"""The two pictures of an explanation: one row's waterfall, and a swarm of all the rows."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from .._render.effects import is_missing, signed
from .._render.formatting import count, grouped
from .._render.layout import INK, LINE, PALETTE
from .._types import Array, Floats
from .canvas import keep_literal, largest, name_rows, shorten, top_of
from .ticks import spell_out

_BLUE, _RED = PALETTE[0], PALETTE[5]


def draw_waterfall(
    ax: Axes, names: list[str], effects: Floats, ends: dict[str, float], most: int
) -> None:
    """`ends` names the level before the effects, that after them, and perhaps a calibrated one."""
    (first, *later), (base, *finals) = ends, ends.values()
    shown = largest(np.abs(effects), most)
    names, steps = [names[at] for at in shown], effects[shown]
    if len(rest := np.delete(effects, shown)):
        names, steps = [*names, count(len(rest), "other column")], np.append(steps, rest.sum())
    levels = base + np.append(0, steps.cumsum())
    rows = np.arange(1, len(steps) + 1)
    ax.barh(rows, steps, 0.7, levels[:-1], color=[_RED if step > 0 else _BLUE for step in steps])
    ax.vlines(levels, np.append(0, rows), np.append(rows, len(levels)), color=LINE, linewidth=0.8)
    places = len(levels) + np.arange(len(finals))
    if len(finals) > 1:
        # It crosses between two rows, where no note stands.
        bends = places[0] + np.array([0, 0.5, 0.5, 1])
        ax.plot(np.repeat(finals, 2), bends, ":", color=INK, linewidth=0.8)
    ax.plot([base, *finals], [0, *places], "o", color=INK, markersize=5)
    scale = np.abs(steps).max()
    said = [grouped(end, scale or abs(end)) for end in ends.values()]
    texts = [said[0], *(signed(step, scale) for step in steps), *said[1:]]
    rights = [base, *np.maximum(levels[:-1], levels[1:]), *finals]
    notes = [
        ax.annotate(text, (right, at), (5, 0), textcoords="offset points", va="center", size=9)
        for at, (text, right) in enumerate(zip(texts, rights, strict=True))
    ]
    name_rows(ax, [first, *names, *later])
    reached = np.append(levels, finals)
    span = np.ptp(reached) or 1.0
    ax.set_xlim(reached.min() - 0.05 * span, reached.max() + 0.05 * span)
    spell_out(ax.xaxis)
    _make_room(ax, notes)


def draw_swarm(
    ax: Axes, names: list[str], data: Array, orders: list[Any], effects: Floats, most: int
) -> None:
    shown = largest(np.abs(effects).mean(axis=0), most)
    colours = colormaps["coolwarm"].with_extremes(bad=INK)
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(effects))
    notes = []
    for place, at in enumerate(shown):
        # Dots spread out where they are crowded, so each row shows a distribution.
        own = effects[:, at]
        bins = ((own - own.min()) / (np.ptp(own) or 1) * 30).astype(int)
        crowds = np.bincount(bins)
        dots = ax.scatter(
            own,
            place + jitter * np.sqrt(crowds[bins] / crowds.max()),
            s=9,
            c=_ranks(data[:, at], orders[at]),
            cmap=colours,
            vmin=0,
            vmax=1,
            plotnonfinite=True,
            linewidths=0,
            rasterized=len(effects) > 500,
        )
        notes += _name_extreme_levels(ax, data[:, at], own, place)
    ax.axvline(0, color=LINE, linewidth=0.8, zorder=0)
    name_rows(ax, [names[at] for at in shown])
    spell_out(ax.xaxis)
    ax.set_title(top_of(len(shown), len(names)))
    key = ax.figure.colorbar(dots, ax=ax, aspect=30, label="value\n(black: text or missing)")
    key.set_ticks([0, 1], labels=["low", "high"])
    _make_room(ax, notes)


def _make_room(ax: Axes, notes: list[Annotation]) -> None:
    """Widens the scale until these notes, which stand beside points, lie within the axes."""
    if not notes:
        return
    for note in notes:
        note.set_in_layout(False)
    if figure := ax.get_figure(root=True):
        figure.draw_without_rendering()
    # How far each note reaches to either side of its point, as a share of the axes' width.
    points = np.array([note.xy for note in notes])
    edges = np.array([note.get_window_extent().intervalx for note in notes])
    reaches = np.clip((edges - ax.transData.transform(points)[:, :1]) / ax.bbox.width, -0.4, 0.4)
    low, high = ax.get_xlim()
    for _ in range(20):
        ends = points[:, :1] + (reaches + np.array([-0.02, 0.02])) * (high - low)
        low, high = min(low, ends.min()), max(high, ends.max())
    ax.set_xlim(low, high)


def _name_extreme_levels(ax: Axes, column: Array, effects: Floats, place: int) -> list[Annotation]:
    """Text has no order to colour by, so its levels of lowest and highest mean effect are named."""
    is_text = np.array([isinstance(value, str) for value in column])
    levels, codes = np.unique(column[is_text], return_inverse=True)
    means = np.bincount(codes, effects[is_text]) / np.bincount(codes)
    if len(levels) < 2 or not np.ptp(means):
        return []
    notes = []
    for at, end, side in (means.argmin(), effects.min(), -1), (means.argmax(), effects.max(), 1):
        name = ax.annotate(
            shorten(levels[at], 14), (end, place), (5 * side, 0), textcoords="offset points"
        )
        name.set(ha="left" if side > 0 else "right", va="center", size=8)
        notes.append(name)
    keep_literal(notes)
    return notes


def _ranks(column: Array, order: list[Any] | None) -> Floats:
    """From 0 for the lowest value to 1 for the highest; NaN for missing values and for text that
    has no order."""
    if order:
        ranked = {level: at for at, level in enumerate(order)}
        column = np.array([ranked.get(value) for value in column], object)
    is_ordered = np.array([not (is_missing(value) or isinstance(value, str)) for value in column])
    distinct, places = np.unique(column[is_ordered], return_inverse=True)
    ranks = np.full(len(column), np.nan)
    ranks[is_ordered] = places / (len(distinct) - 1) if len(distinct) > 1 else 0.5
    return ranks
