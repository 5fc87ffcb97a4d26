"""The tables that a report prints."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from .._render.formatting import amount, percent, spell
from .._types import Array, Floats
from .page import Table
from .ranking import Ranking

# A confusion matrix of more classes is too wide to read, so its largest errors are listed instead.
_MAX_MATRIX_CLASSES = 12
# The printed thresholds flag about these shares of the rows.
_FLAGGED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


def _decimal(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.3f}"


# By key: the printed name, and how a value is printed.
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "error_rate": ("error rate", percent),
    "auc": ("AUC", _decimal),
    "average_precision": ("average precision", _decimal),
    "log_loss": ("log loss", _decimal),
    "brier": ("Brier score", _decimal),
    "rmse": ("RMSE", amount),
    "mae": ("MAE", amount),
    "r2": ("R²", _decimal),
}


def overview(own: dict[str, float], baseline: dict[str, float], note: str) -> Table:
    rows = [["", "model", "baseline"]]
    for key, (name, say) in _MEASURES.items():
        if key in own:
            rows.append([name, say(own[key]), say(baseline[key])])
        if key == "error_rate" and key in own:
            ends = ((one["error_rate_low"], one["error_rate_high"]) for one in (own, baseline))
            rows.append(["95% interval", *(" to ".join(map(percent, pair)) for pair in ends)])
    return Table("", rows, note)


def by_fold(folds: dict[str, Floats]) -> Table:
    """Each measure over the folds in which it is defined."""
    rows = [["", "lowest", "median", "highest"]]
    for key, (name, say) in _MEASURES.items():
        if key in folds and len(known := folds[key][~np.isnan(folds[key])]):
            rows.append([name, *map(say, np.quantile(known, [0, 0.5, 1]))])
    return Table("By fold", rows)


def by_class(names: list[str], matrix: Array, precision: Floats, recall: Floats) -> Table:
    counts = matrix.sum(axis=1)
    columns = zip(names, counts, counts / counts.sum(), precision, recall, strict=True)
    head = ["", _unit(matrix), "share", "precision", "recall"]
    return Table(
        "By class", [head] + [[a, _sayer(matrix)(b), *map(percent, c)] for a, b, *c in columns]
    )


def confusions(names: list[str], matrix: Array) -> Table:
    of_weight = ", by weight" if _unit(matrix) == "weight" else ""
    if len(names) <= _MAX_MATRIX_CLASSES:
        rows = [[name, *map(_sayer(matrix), row)] for name, row in zip(names, matrix, strict=True)]
        return Table(f"Confusion matrix{of_weight}", [["actual \\ predicted", *names], *rows])
    errors = [pair for pair in np.argwhere(matrix).tolist() if pair[0] != pair[1]]
    errors.sort(key=lambda pair: -matrix[*pair])
    rows = [
        [names[a], names[b], _sayer(matrix)(matrix[a, b])] for a, b in errors[:_MAX_MATRIX_CLASSES]
    ]
    return Table("Commonest confusions", [["actual", "predicted", _unit(matrix)], *rows])


def _sayer(matrix: Array) -> Callable[[float], str]:
    """Writes rows as they are, and weights to the decimals that give their total five digits."""
    places = 0 if _unit(matrix) == "rows" else max(0, 4 - math.floor(math.log10(matrix.sum())))
    return lambda value: f"{value:,.{places}f}"


def _unit(matrix: Array) -> str:
    return "rows" if matrix.dtype.kind == "i" else "weight"


def thresholds(ranking: Ranking, name: str, marks: Iterable[tuple[float, str]]) -> Table:
    """Round thresholds across the range of the scores, and the marked ones."""
    flagged = ranking.hits + ranking.false_alarms
    places = np.searchsorted(flagged, np.array(_FLAGGED) * flagged[-1])
    remarks: dict[float, list[str]] = {}
    for threshold, remark in marks:
        remarks.setdefault(threshold, []).append(remark)
    # Of thresholds that flag the same rows, the first stands for all.
    chosen = dict.fromkeys([0.5, *(float(f"{score:.2g}") for score in ranking.scores[places])])
    table = ranking.table(np.array([*remarks, *chosen]))
    firsts = np.unique(table["flagged"], return_index=True)[1]
    kept = {*range(len(remarks)), *(at for at in firsts if 0 < table["flagged"][at] < 1)}
    rows = [["threshold", "flagged", "precision", "recall", "F1", "lift", "error rate", ""]]
    for at in sorted(kept, key=lambda at: -table["threshold"][at]):
        own = {key: float(column[at]) for key, column in table.items()}
        rows.append(
            [
                spell(own["threshold"]),
                *(percent(own[key]) for key in ("flagged", "precision", "recall")),
                _decimal(own["f1"]),
                "-" if math.isnan(own["lift"]) else f"{own['lift']:.1f}",
                percent(own["error_rate"]),
                ", ".join(remarks.get(own["threshold"], ())),
            ]
        )
    note = f"A row is flagged as {name} where that probability is at least the threshold."
    return Table(f"Thresholds for {name}", rows, note)


def calibration(groups: dict[str, Floats], name: str) -> Table:
    rows = [["probability", "share", "predicted", "observed"]]
    for low, high, *shares in zip(*groups.values(), strict=True):
        span = " to ".join(dict.fromkeys(map(percent, (low, high))))
        rows.append([span, *map(percent, shares)])
    return Table(f"Calibration of {name}", rows)
