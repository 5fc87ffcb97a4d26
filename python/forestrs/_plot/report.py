"""The pictures in a report."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import roc_curve

from .._render.layout import INK, LINE, PALETTE
from .._types import Array, Floats, Indices
from .canvas import chart, keep_literal, name_rows, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE = (9.0, 4.2)
# Beyond these, cells are too small for their counts, and then for their names.
_MAX_COUNTED, _MAX_NAMED = 10, 20


def draw_classes(
    figure: Figure, names: list[str], confusion: Array, actual: Indices, probabilities: Floats
) -> None:
    figure.set_size_inches(_SIZE)
    names = [shorten(name, 20) for name in names]
    _draw_confusion(figure.add_subplot(1, 2, 1), names, confusion)
    _draw_roc(chart(figure.add_subplot(1, 2, 2)), names, actual, probabilities)


def _draw_confusion(ax: Axes, names: list[str], confusion: Array) -> None:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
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
            ax.text(column, row, f"{rows:,}", ha="center", va="center", color=ink, size=size)


def _draw_roc(ax: Axes, names: list[str], actual: Indices, probabilities: Floats) -> None:
    counts = np.bincount(actual, minlength=len(names))
    commonest = np.argsort(-counts, kind="stable")[: len(PALETTE)]
    # Of two classes, one curve is the other's mirror image.
    drawn = [1] if len(names) == 2 else sorted(commonest.tolist())
    drawn = [at for at in drawn if 0 < counts[at] < len(actual)]
    lines = []
    for at, colour in zip(drawn, PALETTE, strict=False):
        false_rate, true_rate, _ = roc_curve(actual == at, probabilities[:, at])
        lines += ax.plot(false_rate, true_rate, color=colour)
    lines += ax.plot([0, 1], [0, 1], color=LINE, linestyle="--", linewidth=1)
    labels = [*(names[at] for at in drawn), "baseline"]
    keep_literal(ax.legend(lines, labels, loc="lower right", fontsize="small").texts)
    title = "ROC of the commonest classes" if len(names) > len(PALETTE) else "ROC"
    ax.set(title=title, xlabel="false positive rate", ylabel="true positive rate")


def draw_numbers(figure: Figure, actual: Floats, predicted: Floats) -> None:
    figure.set_size_inches(_SIZE)
    ax = chart(figure.add_subplot(1, 2, 1))
    opacity = float(np.clip(20 / np.sqrt(len(actual)), 0.05, 0.8))
    ax.scatter(predicted, actual, s=8, color=PALETTE[0], alpha=opacity, lw=0, rasterized=True)
    ax.axline((actual[0], actual[0]), slope=1, color=LINE, linestyle="--", linewidth=1)
    ax.set(title="Actual against predicted", xlabel="predicted", ylabel="actual")
    ax = chart(figure.add_subplot(1, 2, 2))
    errors, n_bins = actual - predicted, min(int(np.sqrt(len(actual))) + 1, 60)
    ax.hist(errors, n_bins, range=(errors.min(initial=0), errors.max(initial=0)), color=PALETTE[0])
    ax.axvline(0, color=LINE, linestyle="--", linewidth=1)
    ax.set(title="Errors", xlabel="actual minus predicted", ylabel="rows")
    figure.set_dpi(150)
