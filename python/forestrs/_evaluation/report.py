"""The result of an evaluation, as text, as HTML and as pictures."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._render.formatting import aligned, label, literal_html, number, percent, printable
from .._types import Array, Figure, Floats, Indices
from .._utils.docstrings import documented, public

# A confusion matrix of more classes is too wide to read, so its largest errors are listed instead.
_MAX_MATRIX_CLASSES = 12

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h2 {{ font-size: 1.5rem }}
h3 {{ font-size: 1.1rem; margin: 2rem 0 0.5rem }}
p {{ color: #4d4d4d; margin: 0.5rem 0 }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd }}
th:first-child {{ text-align: left; padding-left: 0 }}
tbody th {{ font-weight: normal }}
svg {{ max-width: 100%; height: auto; margin-top: 2rem }}
</style>
</head>
<body>
{tables}
{pictures}
</body>
</html>
"""


class _Table(NamedTuple):
    heading: str
    rows: list[list[str]]  # the first holds the column headings
    note: str = ""


@public
@dataclass(frozen=True, eq=False, repr=False)
class Report(ABC):
    """How well a model predicts, beside a baseline that ignores the columns.

    `evaluate`, `cross_validate` and `evaluate_out_of_bag` return one. It prints as tables, also in
    a notebook. See docs/evaluation.md.

    Attributes
    ----------
    title : str
        The method, the target and the number of rows.
    n_rows : int
        The number of distinct rows that were predicted.
    metrics : dict
        For classes: `error_rate`, `error_rate_low`, `error_rate_high`, `accuracy`, `auc` and
        `log_loss`. For numbers: `rmse`, `mae` and `r2`. A measure that is undefined is NaN.
    baseline : dict
        The same measures, for always predicting the rows' class shares or their mean.
    classes : list
        Classes only: those of the rows and of the model, sorted.
    confusion_matrix : ndarray of shape (n_classes, n_classes)
        Classes only: the rows of each actual class, by predicted class.
    precision : ndarray of shape (n_classes,)
        Classes only: the share of each class's predictions that are right.
    recall : ndarray of shape (n_classes,)
        Classes only: the share of each class's rows that are found.
    actual : ndarray of shape (n_rows,)
        Each row's number, or the position of its class in `classes`.
    probabilities : ndarray of shape (n_rows, n_classes)
        Classes only: what each row was given.
    predicted : ndarray of shape (n_rows,)
        Numbers only: what each row was given.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import forestrs
    >>> X, y = load_diabetes(return_X_y=True)
    >>> report = forestrs.cross_validate(forestrs.CARTRegressor(), X, y)
    >>> round(report.metrics["rmse"]), round(report.baseline["rmse"])
    (64, 77)
    >>> report.save("report.html")
    """

    title: str
    n_rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]

    # A type checker cannot tell which subclass a `Model` gives, so it sees the fields of both.
    if TYPE_CHECKING:
        classes: list[Any] = field(init=False)
        confusion_matrix: Array = field(init=False)
        precision: Floats = field(init=False)
        recall: Floats = field(init=False)
        actual: Array = field(init=False)
        probabilities: Floats = field(init=False)
        predicted: Floats = field(init=False)

    @abstractmethod
    def _tables(self) -> list[_Table]: ...

    @abstractmethod
    def _draw(self, figure: Figure) -> None: ...

    def __repr__(self) -> str:
        blocks = [[printable(self.title)]]
        for heading, rows, note in self._tables():
            blocks.append([line for line in (heading, *aligned(rows), note) if line])
        return "\n\n".join("\n".join(block) for block in blocks)

    def _repr_html_(self) -> str:
        parts = [f"<h2>{escape(printable(self.title))}</h2>"]
        for heading, (head, *body), note in self._tables():
            parts += [f"<h3>{escape(heading)}</h3>"] if heading else []
            parts.append('<div style="overflow-x: auto"><table>')
            parts.append(f"<thead>{_html_row(head, 'th')}</thead><tbody>")
            parts += [*(_html_row(row, "td") for row in body), "</tbody></table></div>"]
            parts += [f"<p>{escape(note)}</p>"] if note else []
        return literal_html("\n".join(parts))

    def plot(self) -> Figure:
        """Draws the confusion matrix and ROC curves, or the predictions and their errors.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        from .._plot.canvas import new_figure

        self._draw(figure := new_figure())
        return figure

    @documented()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML file that holds its pictures, and needs no network and no script.

        Parameters
        ----------
        path : str or path
            A file that is there already is replaced.
        """
        from .._plot.canvas import draw_svg

        title, pictures = escape(printable(self.title)), draw_svg(self._draw)
        page = _PAGE.format(title=title, tables=self._repr_html_(), pictures=pictures)
        Path(path).write_text(page, encoding="utf-8")


def _html_row(row: list[str], tag: str) -> str:
    cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row[1:])
    return f"<tr><th>{escape(row[0])}</th>{cells}</tr>"


def _decimal(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.3f}"


@dataclass(frozen=True, eq=False, repr=False)
class ClassReport(Report):
    classes: list[Any]
    confusion_matrix: Array  # actual by predicted
    precision: Floats
    recall: Floats
    actual: Indices  # positions among the classes
    probabilities: Floats

    def _tables(self) -> list[_Table]:
        names = [label(own) for own in self.classes]
        counts = self.confusion_matrix.sum(axis=1)
        columns = [
            [
                heading,
                percent(measures["error_rate"]),
                f"{percent(measures['error_rate_low'])} to {percent(measures['error_rate_high'])}",
                _decimal(measures["auc"]),
                _decimal(measures["log_loss"]),
            ]
            for heading, measures in (("model", self.metrics), ("baseline", self.baseline))
        ]
        measures = ["", "error rate", "95% interval", "AUC", "log loss"]
        by_class = zip(
            names, counts, counts / counts.sum(), self.precision, self.recall, strict=True
        )
        return [
            _Table(
                "",
                [list(row) for row in zip(measures, *columns, strict=True)],
                f"The baseline always predicts the commonest class, {names[counts.argmax()]}.",
            ),
            _Table(
                "By class",
                [["", "rows", "share", "precision", "recall"]]
                + [[name, f"{rows:,}", *map(percent, shares)] for name, rows, *shares in by_class],
            ),
            self._confusions(names),
        ]

    def _confusions(self, names: list[str]) -> _Table:
        matrix = self.confusion_matrix
        if len(names) <= _MAX_MATRIX_CLASSES:
            rows = [
                [name, *(f"{n:,}" for n in row)] for name, row in zip(names, matrix, strict=True)
            ]
            return _Table("Confusion matrix", [["actual \\ predicted", *names], *rows])
        errors = [pair for pair in np.argwhere(matrix).tolist() if pair[0] != pair[1]]
        errors.sort(key=lambda pair: -matrix[*pair])
        rows = [[names[a], names[b], f"{matrix[a, b]:,}"] for a, b in errors[:_MAX_MATRIX_CLASSES]]
        return _Table("Commonest confusions", [["actual", "predicted", "rows"], *rows])

    def _draw(self, figure: Figure) -> None:
        from .._plot.report import draw_classes

        names = [label(own) for own in self.classes]
        draw_classes(figure, names, self.confusion_matrix, self.actual, self.probabilities)


@dataclass(frozen=True, eq=False, repr=False)
class NumberReport(Report):
    actual: Floats
    predicted: Floats

    def _tables(self) -> list[_Table]:
        both = (self.metrics, self.baseline)
        rows = [
            ["", "model", "baseline"],
            ["RMSE", *(number(measures["rmse"]) for measures in both)],
            ["MAE", *(number(measures["mae"]) for measures in both)],
            ["R²", *(_decimal(measures["r2"]) for measures in both)],
        ]
        mean = number(self.actual.mean(), spread=self.baseline["rmse"])
        return [_Table("", rows, f"The baseline always predicts the mean, {mean}.")]

    def _draw(self, figure: Figure) -> None:
        from .._plot.report import draw_numbers

        draw_numbers(figure, self.actual, self.predicted)
