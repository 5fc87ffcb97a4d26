"""The pictures of partial dependence: a curve, a row of dots for each level, or a map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from .._render.formatting import say_value
from .._render.layout import LINE, PALETTE
from .._types import Array, Floats, GridColumn, Indices
from .canvas import (
    chart,
    keep_literal,
    name_rows,
    shorten,
    shorten_apart,
    size_for_rows,
)
from .ticks import mark_times, spell_out

_NAMED_KINDS = ("categorical", "ordered", "boolean")
# The most levels that fit down the side of a picture, and the most ticks along a map's edge.
_MAX_LEVELS, _MAX_TICKS = 25, 8
_DAY, _HOUR = 86_400e6, 3_600e6


def draw_dependence(
    ax: Axes | None,
    columns: list[GridColumn],
    average: Floats,
    curves: Floats,
    outputs: list[str],
    are_classes: bool,
) -> Axes:
    """`average` has a last axis for `outputs`, and `curves` has some rows' own, for the first."""
    # Colours run out, so the classes that move most are kept.
    kept = np.sort(np.argsort(-np.ptp(average.reshape(-1, len(outputs)), axis=0))[: len(PALETTE)])
    average, names = average[..., kept], shorten_apart([outputs[at] for at in kept], 24)
    subject = "mean probability" if are_classes else "mean predicted"
    subject += "" if len(names) > 1 else " of" * are_classes + f" {names[0]}"
    if len(columns) == 2:
        return _draw_map(ax, columns[0], columns[1], average[..., 0], subject)
    draw = _draw_levels if columns[0].kind in _NAMED_KINDS else _draw_curve
    ax, lines = draw(ax, columns[0], average, curves, subject)
    if len(names) > 1:
        title = f"{len(names)} of {len(outputs):,} classes" if len(names) < len(outputs) else None
        legend = ax.legend(
            lines, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small"
        )
        keep_literal(legend.texts)
    return ax


def _draw_curve(
    ax: Axes | None, column: GridColumn, average: Floats, curves: Floats, subject: str
) -> tuple[Axes, list[Any]]:
    ax, name = chart(ax), shorten(column.name)
    known = np.argsort(column.cells)[: np.count_nonzero(~np.isnan(column.cells))]
    unit = 1.0
    if column.kind == "duration":
        is_long = np.abs(column.cells[known]).max(initial=0) > 3 * _DAY
        unit, name = (_DAY, f"{name}, days") if is_long else (_HOUR, f"{name}, hours")
    is_time = column.kind not in ("number", "duration")

    def along(cells: Floats) -> Array:
        return cells.astype(np.int64).astype("M8[us]") if is_time else cells / unit

    x, lines = along(column.cells[known]), []
    ax.plot(x, curves[:, known].T, color=PALETTE[0], linewidth=0.6, alpha=0.25)
    for colour, own in zip(PALETTE, average.T, strict=False):
        lines += ax.plot(
            x, own[known], color=colour, linewidth=2, marker="o" if len(x) < 13 else ""
        )
        for level in own[np.isnan(column.cells)][:1]:
            ax.axhline(level, color=colour, linestyle=":", linewidth=1.2)
    if len(known) < len(column.cells):
        name += " (dotted: if missing)"
    if len(known) and len(observed := column.observed[~np.isnan(column.observed)]):
        # Ticks at the deciles show where the rows are, and so where the curve can be trusted.
        deciles = np.quantile(observed, np.linspace(0.1, 0.9, 9), method="nearest")
        deciles = along(
            deciles[(deciles >= column.cells[known[0]]) & (deciles <= column.cells[known[-1]])]
        )
        ax.vlines(deciles, 0, 0.04, transform=ax.get_xaxis_transform(), color=LINE, linewidth=1)
    spell_out(ax.yaxis)
    if is_time:
        mark_times(ax.xaxis)
    else:
        spell_out(ax.xaxis)
    keep_literal([ax.set_xlabel(name), ax.set_ylabel(subject)])
    return ax, lines


def _draw_levels(
    ax: Axes | None, column: GridColumn, average: Floats, curves: Floats, subject: str
) -> tuple[Axes, list[Any]]:
    shown = _order(column, average[:, 0])
    ax, places, lines = chart(ax, size_for_rows(max(len(shown), 5))), range(len(shown)), []
    ax.plot(curves[:, shown].T, places, color=PALETTE[0], linewidth=0.6, alpha=0.25)
    for colour, own in zip(PALETTE, average.T, strict=False):
        lines += ax.plot(own[shown], places, "o", color=colour, markersize=5)
    ax.grid(axis="y", color=LINE, linewidth=0.5, alpha=0.4)
    name_rows(ax, shorten_apart(list(map(say_value, column.values[shown])), 24))
    spell_out(ax.xaxis)
    keep_literal([ax.set_xlabel(subject), ax.set_title(_title(column, shown), size="medium")])
    return ax, lines


def _order(column: GridColumn, heights: Floats) -> Indices:
    """Which points to show, in what order: free levels by height, and others as they run."""
    shown = np.arange(len(heights))
    if column.kind in _NAMED_KINDS and len(shown) > _MAX_LEVELS:
        counts = [np.isclose(column.observed, own, 0, 0, True).sum() for own in column.cells]
        shown = np.argsort(np.negative(counts), kind="stable")[:_MAX_LEVELS]
    keys = -heights if column.kind == "categorical" else column.cells
    return shown[np.argsort(keys[shown], kind="stable")]


def _title(column: GridColumn, shown: Indices) -> str:
    return shorten(column.name) + f" (the commonest {len(shown)})" * (
        len(shown) < len(column.cells)
    )


def _draw_map(
    ax: Axes | None, first: GridColumn, second: GridColumn, average: Floats, subject: str
) -> Axes:
    """Each point gets a cell of the same size. Levels go down the side, where names have room."""
    n_named = [len(own.cells) * (own.kind in _NAMED_KINDS) for own in (first, second)]
    if n_named[0] > n_named[1]:
        first, second, average = second, first, average.T
    across, down = _order(first, average.mean(axis=1)), _order(second, average.mean(axis=0))
    down = down if second.kind in _NAMED_KINDS else down[::-1]
    ax = chart(ax, (7.5, max(4.5, size_for_rows(min(max(n_named), _MAX_LEVELS))[1] + 0.8)))
    image = ax.imshow(average[np.ix_(across, down)].T, aspect="auto", interpolation="none")
    _name_ticks(ax.xaxis, first, across, rotation=45, ha="right", rotation_mode="anchor")
    _name_ticks(ax.yaxis, second, down)
    key = ax.figure.colorbar(image, ax=ax, label=subject)
    spell_out(key.ax.yaxis)
    keep_literal([key.ax.yaxis.label])
    return ax


def _name_ticks(axis: Axis, column: GridColumn, shown: Indices, **style: Any) -> None:
    places = np.arange(len(shown))
    if column.kind not in _NAMED_KINDS:
        places = np.unique(np.linspace(0, len(shown) - 1, _MAX_TICKS).round().astype(int))
    length = 24 if column.kind in _NAMED_KINDS else 32  # A time is useless with a part cut out.
    names = shorten_apart(list(map(say_value, column.values[shown[places]])), length)
    axis.set_ticks(places, names, **style)
    keep_literal([*axis.get_ticklabels(), axis.set_label_text(_title(column, shown))])
