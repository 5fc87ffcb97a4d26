"""The result of an evaluation: its figures, and their text, page and pictures."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._render.formatting import amount, label, literal_html, percent
from .._types import Array, Codes, Figure, Floats, Indices
from .._utils.docstrings import documented, public
from .._utils.validation import invalid, real
from .._utils.warnings import warn
from . import tables
from .metrics import Judged
from .page import Table, as_html, as_text, save_page
from .ranking import Ranking, ratio


@public
@dataclass(frozen=True, eq=False, repr=False)
class Report(ABC):
    """How well a model predicts, beside a baseline that ignores the columns.

    `evaluate`, `cross_validate` and `evaluate_out_of_bag` return one. It prints as tables, also in
    a notebook. See docs/evaluation.md.

    Attributes
    ----------
    title : str
        The method, the target, and the number of rows and of any groups.
    n_rows : int
        The number of distinct rows that were predicted.
    metrics : dict
        For classes: `error_rate`, `error_rate_low`, `error_rate_high`, `accuracy`, `auc` and
        `log_loss`. For two classes, also `precision`, `recall`, `f1` and `average_precision` of the
        positive one, and `brier`. For numbers: `rmse`, `mae` and `r2`. An undefined one is NaN.
    baseline : dict
        The same measures, for always predicting the rows' class shares or their mean.
    folds : dict
        After cross-validation, an array for each measure, with its value in each fold. Else empty.
    classes : list
        Classes only: those of the rows and of the model, sorted.
    confusion_matrix : ndarray of shape (n_classes, n_classes)
        Classes only: the rows of each actual class, or their weight, by predicted class.
    precision : ndarray of shape (n_classes,)
        Classes only: the share of each class's predictions that are right.
    recall : ndarray of shape (n_classes,)
        Classes only: the share of each class's rows that are found.
    positive : object
        Two classes only: the class that thresholds apply to.
    threshold : float or None
        Two classes only: the one at which rows were judged, or `None` for the more probable class.
    thresholds : dict
        Two classes only: a table with a row for each distinct probability, highest first. Its
        columns are `threshold`, `flagged`, `precision`, `recall`, `f1`, `lift`,
        `false_positive_rate` and `error_rate`.
    calibration : dict
        Two classes only: a table of up to ten groups of rows. `low` and `high` bound a group's
        probabilities, `share` is its size, `predicted` their mean, and `observed` its positives.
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
    folds: dict[str, Floats]
    _weights: Floats | None  # of the rows, if they were given any

    # A type checker cannot tell which subclass a `Model` gives, so it sees the fields of all.
    if TYPE_CHECKING:
        classes: list[Any] = field(init=False)
        confusion_matrix: Array = field(init=False)
        precision: Floats = field(init=False)
        recall: Floats = field(init=False)
        positive: Any = field(init=False)
        threshold: float | None = field(init=False)
        thresholds: dict[str, Floats] = field(init=False)
        calibration: dict[str, Floats] = field(init=False)
        actual: Array = field(init=False)
        probabilities: Floats = field(init=False)
        predicted: Floats = field(init=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release's pickles lack these two.
        vars(self).update({"folds": {}, "_weights": None} | state)

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    @abstractmethod
    def _draw(self, figure: Figure) -> None: ...

    def _overview(self, of_baseline: str) -> list[Table]:
        note = f"The baseline always predicts {of_baseline}."
        folds = [tables.by_fold(self.folds)] if self.folds else []
        return [tables.overview(self.metrics, self.baseline, note), *folds]

    def __repr__(self) -> str:
        return as_text(self.title, self._tables())

    def _repr_html_(self) -> str:
        return literal_html(as_html(self.title, self._tables()))

    @documented()
    def best_threshold(
        self,
        *,
        cost: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
    ) -> float:
        """Chooses a threshold for `positive` on these rows: by default, that of the best F1.

        Give at most one of the parameters. The outcome flatters the threshold a little, since the
        same rows chose it. See docs/evaluation.md#choosing-a-threshold.

        Parameters
        ----------
        cost : float or None
            What a missed positive row costs, if a false alarm costs 1. The total is made least.
        recall : float or None
            The share of the positive rows that must be found. The fewest rows are flagged.
        precision : float or None
            The share of the flagged rows that must be positive. The most are found.

        Returns
        -------
        float
            The shortest decimal with that outcome, for `Model.with_threshold`.
        """
        raise ValueError("A threshold needs a report on two classes.")

    def plot(self) -> Figure:
        """Draws the confusion matrix and the classes' curves, or the predictions and their errors.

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
        save_page(path, self.title, literal_html(self._section()))

    def _section(self) -> str:
        from .._plot.canvas import draw_svg

        return f"{as_html(self.title, self._tables())}\n{draw_svg(self._draw)}"


def section_of(report: Report) -> str:
    """The report's tables and pictures, as part of a page."""
    return report._section()  # noqa: SLF001


@dataclass(frozen=True, eq=False, repr=False)
class ClassReport(Report):
    classes: list[Any]
    confusion_matrix: Array  # actual by predicted
    precision: Floats
    recall: Floats
    actual: Indices  # positions among the classes
    probabilities: Floats

    def _names(self) -> list[str]:
        return [label(own) for own in self.classes]

    def _ranking(self, of_class: int) -> Ranking:
        weights = np.ones(len(self.actual)) if self._weights is None else self._weights
        return Ranking.of(self.probabilities[:, of_class], self.actual == of_class, weights)

    def _tables(self) -> list[Table]:
        names, matrix = self._names(), self.confusion_matrix
        return [
            *self._overview(f"the commonest class, {names[matrix.sum(axis=1).argmax()]}"),
            tables.by_class(names, matrix, self.precision, self.recall),
            tables.confusions(names, matrix),
        ]

    def _draw(self, figure: Figure) -> None:
        from .._plot.report import draw_classes

        def curve(of_class: int) -> dict[str, Floats]:
            ranking = self._ranking(of_class)
            return ranking.table(ranking.scores)

        draw_classes(figure, self._names(), self.confusion_matrix, curve)


@dataclass(frozen=True, eq=False, repr=False)
class TwoClassReport(ClassReport):
    positive: Any
    threshold: float | None
    thresholds: dict[str, Floats]
    calibration: dict[str, Floats]

    def _has_both(self) -> bool:
        return bool(self.confusion_matrix.sum(axis=1).all())

    @documented(like=Report.best_threshold)
    def best_threshold(
        self,
        *,
        cost: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
    ) -> float:
        """Chooses a threshold for `positive` on these rows: by default, that of the best F1."""
        if sum(aim is not None for aim in (cost, recall, precision)) > 1:
            raise ValueError("Give only one of cost, recall and precision.")
        if not self._has_both():
            raise ValueError("A threshold can only be chosen on rows of both classes.")
        table, ranking = self.thresholds, self._ranking(self.classes.index(self.positive))
        if cost is not None:
            if not 0 < real("cost", cost) < math.inf:
                raise invalid("cost", cost, "a positive number")
            savings = cost * ranking.hits - ranking.false_alarms
            flags_none = savings.max() <= 0 and ranking.scores[0] < 1
            return ranking.short_threshold(-1 if flags_none else int(savings.argmax()))
        if recall is None and precision is None:
            return ranking.short_threshold(int(table["f1"].argmax()))
        name, least = ("precision", precision) if recall is None else ("recall", recall)
        if not 0 < (least := real(name, least)) <= 1:
            raise invalid(name, least, "a share above 0, and at most 1")
        if not (suffices := table[name] >= least).any():
            best = percent(table[name].max())
            raise ValueError(f"No threshold has a {name} of {least}. The best is {best}.")
        merits = suffices if precision is None else suffices * table["recall"]
        if (at := int(merits.argmax())) == len(merits) - 1 and recall is not None:
            warn(
                f"Only flagging every row reaches a recall of {least}, since some positive rows "
                "have the lowest probability. Ask for less, or fit with larger leaves."
            )
        return ranking.short_threshold(at)

    def _tables(self) -> list[Table]:
        if not self._has_both():
            return super()._tables()
        marks = [(self.best_threshold(), "best F1")]
        marks += [] if self.threshold is None else [(self.threshold, "in use")]
        ranking = self._ranking(self.classes.index(self.positive))
        return [
            *super()._tables(),
            tables.thresholds(ranking, label(self.positive), marks),
            tables.calibration(self.calibration, label(self.positive)),
        ]

    def _draw(self, figure: Figure) -> None:
        from .._plot.report import draw_two_classes

        if not self._has_both():
            return super()._draw(figure)
        curves = self.thresholds, self.calibration, self.threshold
        draw_two_classes(
            figure, self._names(), self.confusion_matrix, label(self.positive), *curves
        )


@dataclass(frozen=True, eq=False, repr=False)
class NumberReport(Report):
    actual: Floats
    predicted: Floats

    def _tables(self) -> list[Table]:
        mean = float(np.average(self.actual, weights=self._weights))
        return self._overview(f"the mean, {amount(mean, spread=self.baseline['rmse'])}")

    def _draw(self, figure: Figure) -> None:
        from .._plot.report import draw_numbers

        draw_numbers(figure, self.actual, self.predicted)


def report_on(
    judged: Judged,
    *,
    title: str,
    n_rows: int,
    groups: Codes | None,
    folds: list[slice],
    classes: list[Any],
    threshold: float | None,
    is_weighted: bool,
) -> Report:
    """`n_rows` counts a row that was predicted several times once."""
    own, baseline = (
        one.with_interval(one.metrics(), n_rows, groups) for one in (judged, judged.baseline())
    )
    by_fold = [judged.take(fold).metrics() for fold in folds]
    columns = {key: np.array([fold[key] for fold in by_fold]) for key in next(iter(by_fold), ())}
    fields: dict[str, Any] = {"title": title, "n_rows": n_rows, "folds": columns}
    fields |= {"metrics": own, "baseline": baseline, "actual": judged.actual}
    fields["_weights"] = judged.weights if is_weighted else None
    if judged.probabilities is None:
        return NumberReport(**fields, predicted=judged.guesses)
    matrix = judged.confusion() if is_weighted else judged.confusion().astype(np.intp)
    fields["precision"], fields["recall"] = (
        ratio(matrix.diagonal(), matrix.sum(a)) for a in (0, 1)
    )
    fields |= {"classes": classes, "confusion_matrix": matrix}
    if judged.positive is None:
        return ClassReport(**fields, probabilities=judged.probabilities)
    ranking = judged.ranking(judged.positive)
    return TwoClassReport(
        **fields,
        probabilities=judged.probabilities,
        positive=classes[judged.positive],
        threshold=threshold,
        thresholds=ranking.table(ranking.scores),
        calibration=ranking.calibration(n_rows),
    )
