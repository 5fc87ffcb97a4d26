"""The dependence plot of an explanation: each row's effect against its value in one column."""

import datetime as dt
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.dates import date2num
from matplotlib.lines import Line2D

from .._render.effects import is_missing, say_cell
from .._render.layout import INK, LINE, PALETTE
from .._types import Array, Floats, Indices
from .canvas import (
    chart,
    keep_literal,
    name_rows,
    shorten,
    shorten_apart,
    size_for_rows,
)
from .ticks import mark_times, spell_out

# The most levels that fit down the side of a picture, and that colours can tell apart.
_MAX_LEVELS, _MAX_COLOURS = 25, 7


class Column:
    """A column's raw values, as levels or else as places along an axis."""

    def __init__(self, name: str, values: Array, level_orders: dict[str, Any]) -> None:
        self.name, self.values = shorten(name), values
        self.is_missing = np.array([is_missing(value) for value in values], bool)
        known = values[~self.is_missing]

        def are(kind: Any) -> bool:
            return name not in level_orders and all(isinstance(own, kind) for own in known)

        self.order = level_orders.get(name)
        self.is_time = bool(len(known)) and are(dt.date)
        self.has_levels = are(bool | np.bool_) or not (
            are(Real) or are(dt.timedelta) or self.is_time
        )
        self.places = np.full(len(values), np.nan)
        if self.has_levels:
            return
        if self.is_time:
            # An axis shows the column's own clock, whatever its time zone.
            local = [
                own.replace(tzinfo=None) if isinstance(own, dt.datetime) else own for own in known
            ]
            known = date2num(local)  # type: ignore[no-untyped-call]
        elif are(dt.timedelta):
            hours = np.array([own.total_seconds() / 3600 for own in known])
            known, unit = (hours / 24, "days") if np.abs(hours).max() > 72 else (hours, "hours")
            self.name += f", {unit}"
        self.places[~self.is_missing] = known

    def groups(self, most: int, heights: Floats) -> tuple[list[str], Indices]:
        """Names for the commonest levels, the rest and the missing, and each row's place in those.
        Levels run in their order, or else from the greatest mean height down."""
        counts = Counter(self.values[~self.is_missing])
        levels = [level for level, _ in counts.most_common(most + (len(counts) == most + 1))]
        if self.order:
            ranks = {level: at for at, level in enumerate(self.order)}
            levels.sort(key=lambda level: ranks.get(level, len(ranks)))
        else:
            levels.sort(key=lambda level: -heights[self.values == level].mean())
        names = shorten_apart([say_cell(level, is_level=True) for level in levels], 24)
        places = {level: at for at, level in enumerate(levels)}
        codes = np.array([places.get(value, len(levels)) for value in self.values])
        names += [f"{len(counts) - len(levels):,} other levels"] * (len(counts) > len(levels))
        codes[self.is_missing] = len(names)
        return names + ["missing"] * bool(self.is_missing.any()), codes

    def mark(self, axis: Axis) -> None:
        if self.is_time:
            mark_times(axis)
            return
        spell_out(axis)
        is_whole = (self.places[~self.is_missing] % 1 == 0).all()
        axis.get_major_locator().set_params(integer=is_whole)  # type: ignore[call-arg]


def draw_scatter(
    ax: Axes | None, column: Column, effects: Floats, by: Column | None, kind: str, subject: str
) -> Axes:
    """Levels go down the side, where names have room. Missing numbers get a strip of their own."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(effects))
    style: dict[str, Any] = {"s": 12, "linewidths": 0, "rasterized": len(effects) > 500}
    style["alpha"] = 0.6 if len(effects) > 100 else 0.9
    if column.has_levels:
        names, codes = column.groups(_MAX_LEVELS, effects)
        ax = chart(ax, (7.5, size_for_rows(max(len(names), 10))[1]))
        ax.scatter(effects, codes + jitter, c=_colours(ax, by, effects), **style)
        ax.axvline(0, color=LINE, linewidth=0.8, zorder=0)
        ax.grid(axis="y", color=LINE, linewidth=0.5, alpha=0.3)
        name_rows(ax, names)
        spell_out(ax.xaxis)
        label = ax.set_xlabel(f"{kind} {shorten(subject, 44)}")
        keep_literal([label, ax.set_title(column.name, size="medium")])
        return ax
    ax, x = chart(ax, (7.5, 4.0)), column.places
    low, high = np.nanmin(x), np.nanmax(x)
    span = high - low or (8.0 if column.is_time else abs(low) or 1.0)
    strip = low - 0.14 * span
    x = np.where(column.is_missing, strip + 0.1 * span * jitter, x)
    ax.scatter(x, effects, c=_colours(ax, by, effects), **style)
    ax.axhline(0, color=LINE, linewidth=0.8, zorder=0)
    ax.set_xlim(low - 0.04 * span, high + 0.04 * span)
    column.mark(ax.xaxis)
    if column.is_missing.any():
        # The strip lies outside the scale, so the ticks are fixed before it is added.
        ticks, edge = ax.get_xticks(), strip + 0.07 * span
        ax.set_xticks(ticks[(ticks > edge) & (ticks <= ax.get_xlim()[1])])
        ax.set_xlim(left=strip - 0.07 * span)
        ax.axvspan(strip - 0.07 * span, edge, color=LINE, alpha=0.15, linewidth=0, zorder=0)
        top = ax.get_xaxis_transform()
        ax.text(strip, 1.01, "missing", transform=top, ha="center", va="bottom", size="small")
    spell_out(ax.yaxis)
    keep_literal([ax.set_xlabel(column.name), ax.set_ylabel(f"{kind}\n{shorten(subject, 40)}")])
    return ax


def _colours(ax: Axes, by: Column | None, effects: Floats) -> Array:
    """Each row's colour. The key to them is drawn beside the axes."""
    if by is None:
        return to_rgba_array(PALETTE[0])
    if by.has_levels:
        names, codes = by.groups(_MAX_COLOURS, effects)
        colours = [own for own in PALETTE if own != PALETTE[6]][: len(names)]  # Yellow is faint.
        colours[-1] = INK if by.is_missing.any() else colours[-1]
        dots = [Line2D([], [], color=own, marker="o", linestyle="") for own in colours]
        legend = ax.legend(dots, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
        legend.set_title(shorten(by.name, 24))
        legend.get_title().set_fontsize("small")
        keep_literal([*legend.texts, legend.get_title()])
        return to_rgba_array([colours[code] for code in codes])
    # A few outliers would leave all other rows one colour.
    low, high = np.nanquantile(by.places, [0.02, 0.98])
    low, high = (low, high) if low < high else (np.nanmin(by.places), np.nanmax(by.places))
    scale = ScalarMappable(Normalize(low, high), colormaps["coolwarm"].with_extremes(bad=INK))
    label = shorten(by.name, 32) + "\n(black: missing)" * bool(by.is_missing.any())
    key = ax.figure.colorbar(scale, ax=ax, aspect=30, label=label)
    by.mark(key.ax.yaxis)
    keep_literal([key.ax.yaxis.label])
    return np.asarray(scale.to_rgba(by.places))
