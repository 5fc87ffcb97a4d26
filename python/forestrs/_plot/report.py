"""The pictures in a report."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .._render.formatting import amount
from .._render.layout import INK, LINE, PALETTE
from .._types import Array, Floats
from .canvas import (
    chart,
    keep_literal,
    largest,
    name_rows,
    shorten,
    shorten_apart,
    size_for_rows,
    top_of,
)
from .ticks import spell_out

# Columns of measures, with a row for each threshold or group of rows.
type Columns = dict[str, Floats]

_SIZE = (9.0, 4.2)
# Beyond these, cells are too small for their counts, and then for their names.
_MAX_COUNTED, _MAX_NAMED = 10, 20
# More points than this would only make a page heavy.
_MAX_POINTS = 1000
_BASELINE: dict[str, Any] = {"color": LINE, "linestyle": "--", "linewidth": 1}


def draw_classes(
    figure: Figure, names: list[str], confusion: Array, curve: Callable[[int], Columns]
) -> None:
    figure.set_size_inches(_SIZE)
    names, counts = shorten_apart(names, 20), confusion.sum(axis=1)
    _draw_confusion(figure.add_subplot(1, 2, 1), names, confusion)
    commonest = sorted(np.argsort(-counts, kind="stable")[: len(PALETTE)].tolist())
    curves = [(names[at], curve(at)) for at in commonest if 0 < counts[at] < counts.sum()]
    ax = chart(figure.add_subplot(1, 2, 2))
    _draw_roc(ax, curves)
    ax.set_title("ROC of the commonest classes" if len(names) > len(PALETTE) else "ROC")


def draw_two_classes(
    figure: Figure,
    names: list[str],
    confusion: Array,
    positive: str,
    table: Columns,
    groups: Columns,
    threshold: float | None,
) -> None:
    figure.set_size_inches(9.0, 9.6)
    (matrix, roc), (precision, lift), (trade, calibration) = figure.subplots(3, 2)
    positive, table = shorten(positive, 20), _thinned(table)
    _draw_confusion(matrix, shorten_apart(names, 20), confusion)
    _draw_roc(chart(roc), [(positive, table)])
    roc.set_title("ROC")

    recalls, precisions = np.append(0, table["recall"]), table["precision"]
    precision.step(recalls, np.append(precisions[0], precisions), color=PALETTE[0])
    precision.axhline(precisions[-1], **_BASELINE)
    precision.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02))

    # Between two thresholds it is the recall that rises evenly, and not the lift.
    flagged = np.union1d(table["flagged"], np.linspace(table["flagged"][0], 1, 200))
    lift.plot(flagged, np.interp(flagged, table["flagged"], table["recall"]) / flagged, PALETTE[0])
    lift.plot(table["flagged"], table["lift"], color=PALETTE[0], marker=_marker(table), ls="")
    lift.axhline(1, **_BASELINE)
    lift.set(xlabel="share of the rows flagged", ylabel="precision over the baseline's")
    lift.set(xlim=(0, 1), ylim=(0, None))
    lift.xaxis.set_major_formatter(PercentFormatter(1))

    measures = {"precision": "precision", "recall": "recall", "f1": "F1"}
    for colour, (key, name) in zip(PALETTE, measures.items(), strict=False):
        trade.step(table["threshold"], table[key], where="post", color=colour, label=name)
    if threshold is not None:
        trade.axvline(threshold, color=INK, linewidth=1, label="in use")
    trade.set(xlabel="threshold", ylim=(0, 1.02))
    trade.legend(fontsize="small")

    calibration.plot(groups["predicted"], groups["observed"], "o-", color=PALETTE[0], markersize=4)
    calibration.axline((0, 0), slope=1, **_BASELINE)
    calibration.set(xlabel="mean predicted probability", ylabel="observed share")
    titles = ("Precision and recall", "Lift", "Thresholds", "Calibration")
    for ax, title in zip((precision, lift, trade, calibration), titles, strict=True):
        keep_literal([chart(ax).set_title(f"{title}: {positive}")])


def _thinned(table: Columns) -> Columns:
    """Evenly spaced rows, and more of the first, where the curves are steep."""
    n_rows = len(table["threshold"])
    if n_rows <= _MAX_POINTS:
        return table
    spaced = (space(1, n_rows, _MAX_POINTS // 2) for space in (np.linspace, np.geomspace))
    rows = np.unique(np.rint(np.concatenate(list(spaced))).astype(int)) - 1
    return {key: column[rows] for key, column in table.items()}


def _marker(table: Columns) -> str:
    return "." if len(table["threshold"]) < 30 else ""


def _draw_confusion(ax: Axes, names: list[str], confusion: Array) -> None:
    totals = confusion.sum(axis=1, keepdims=True)
    shares = confusion / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.set(title="Confusion, shaded by share of the row", xlabel="predicted", ylabel="actual")
    if len(names) <= _MAX_NAMED:
        name_rows(ax, names)
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.set_xticks(range(len(names)), names)
        if sum(map(len, names)) > 24:
            ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        keep_literal(ax.get_xticklabels())
    if len(names) <= _MAX_COUNTED:
        size = 10 if len(names) <= 5 else 7
        for (row, column), rows in np.ndenumerate(confusion):
            ink = "white" if shares[row, column] > 0.6 else INK
            ax.text(column, row, amount(rows), ha="center", va="center", color=ink, size=size)


def _draw_roc(ax: Axes, curves: list[tuple[str, Columns]]) -> None:
    lines = []
    for (_, table), colour in zip(curves, PALETTE, strict=False):
        rates = (np.append(0, _thinned(table)[key]) for key in ("false_positive_rate", "recall"))
        lines += ax.plot(*rates, color=colour)
    lines += ax.plot([0, 1], [0, 1], **_BASELINE)
    labels = [*(name for name, _ in curves), "baseline"]
    keep_literal(ax.legend(lines, labels, loc="lower right", fontsize="small").texts)
    ax.set(xlabel="false positive rate", ylabel="true positive rate")


def draw_importances(
    ax: Axes | None, names: list[str], sizes: Floats, errors: Floats | None, measure: str, most: int
) -> Axes:
    shown = largest(sizes, most)
    ax = chart(ax, size_for_rows(len(shown) + 1))
    errors = None if errors is None else errors[shown]
    ax.barh(range(len(shown)), sizes[shown], xerr=errors, color=PALETTE[0], ecolor=INK, height=0.7)
    name_rows(ax, shorten_apart([names[at] for at in shown], 36))
    ax.set(xlabel=measure, title=top_of(len(shown), len(sizes)))
    spell_out(ax.xaxis)
    return ax


def draw_numbers(figure: Figure, actual: Floats, predicted: Floats) -> None:
    figure.set_size_inches(_SIZE)
    ax = chart(figure.add_subplot(1, 2, 1))
    opacity = float(np.clip(20 / np.sqrt(len(actual)), 0.05, 0.8))
    ax.scatter(predicted, actual, s=8, color=PALETTE[0], alpha=opacity, lw=0, rasterized=True)
    ax.axline((actual[0], actual[0]), slope=1, **_BASELINE)
    spell_out(ax.xaxis)
    spell_out(ax.yaxis)
    ax.set(title="Actual against predicted", xlabel="predicted", ylabel="actual")
    ax = chart(figure.add_subplot(1, 2, 2))
    errors, n_bins = actual - predicted, min(int(np.sqrt(len(actual))) + 1, 60)
    ax.hist(errors, n_bins, range=(errors.min(initial=0), errors.max(initial=0)), color=PALETTE[0])
    ax.axvline(0, **_BASELINE)
    spell_out(ax.xaxis)
    ax.set(title="Errors", xlabel="actual minus predicted", ylabel="rows")
    figure.set_dpi(150)
