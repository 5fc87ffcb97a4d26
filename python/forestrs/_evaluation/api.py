"""Measures a model on rows that it did not learn from."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing
from tqdm import tqdm

from .._estimators.base import Classifier
from .._estimators.base_forest import require_training_target
from .._input.columns import Column, subset
from .._input.index import warn_of_other_order
from .._input.scalars import plain, raw
from .._input.series import as_narwhals
from .._input.tables import is_sparse, open_table
from .._input.targets import learn_targets, point_out_new_classes, refuse_other_type
from .._model import Model, as_model, parts
from .._render.formatting import count
from .._types import Array, Floats, Indices
from .._utils.docstrings import documented
from .._utils.validation import invalid, is_whole, one_per_row, whole
from .._utils.warnings import muted
from .metrics import class_report, number_report
from .report import Report


@documented()
def evaluate(model: Any, X: Any, y: Any, *, output: int | None = None) -> Report:
    """Reports how well a fitted model predicts rows that it was not fitted on.

    Parameters
    ----------
    model : estimator or Model
        A fitted forestrs estimator, its `Model`, or a scikit-learn pipeline that ends in one.
    output : int or None
        Which target column to report on, if there are several.

    Returns
    -------
    Report
        It prints as tables. See docs/evaluation.md.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = forestrs.CARTClassifier().fit(X[::2], y[::2])
    >>> forestrs.evaluate(tree, X[1::2], y[1::2]).confusion_matrix
    array([[25,  0,  0],
           [ 0, 24,  1],
           [ 0,  3, 22]])
    """
    truth = _Truth(y, model, output)
    truth.check_length(X)
    warn_of_other_order(X, y=y)
    part = truth.predict(model, X, np.arange(truth.n_rows))
    truth.point_out_new_classes(part)
    return truth.report([part], "Evaluation")


@documented(like=evaluate)
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 10,
    *,
    groups: Any = None,
    random_state: Any = 0,
    output: int | None = None,
    verbose: int = False,
) -> Report:
    """Fits a copy of `estimator` for each fold, and reports on all the held-out predictions.

    Parameters
    ----------
    estimator : estimator
        A forestrs estimator, or a scikit-learn pipeline that ends in one. It stays as it is.
    cv : int or scikit-learn splitter
        A number gives shuffled folds, which are stratified for classes.
    groups : column or None
        One label per row, for a splitter such as `GroupKFold`.
    random_state : int, RandomState or None
        Seeds the shuffle, if `cv` is a number.
    verbose : bool or int
        Whether to show a progress bar.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> report = forestrs.cross_validate(forestrs.C45Classifier(), X, y)
    >>> round(report.metrics["accuracy"], 2)
    0.93
    """
    if isinstance(estimator, Model):
        raise TypeError("A Model cannot be fitted again. Pass an estimator, or use evaluate.")
    truth = _Truth(y, estimator, output)
    truth.check_length(X)
    warn_of_other_order(X, y=y, groups=groups)
    if is_whole(cv):
        if groups is not None:
            raise ValueError("A number of folds would ignore groups. Pass cv=GroupKFold(...).")
        kind = StratifiedKFold if truth.classifies else KFold
        cv = kind(whole("cv", cv, 2), shuffle=True, random_state=random_state)
    folds: list[_Predictions] = []
    splitter, described = check_cv(cv), (truth.values, truth.values, groups)
    for train, test in tqdm(
        splitter.split(*described),
        total=splitter.get_n_splits(*described),
        unit="fold",
        disable=not verbose,
    ):
        # Every fit would say the same, and folds of one table differ in their levels by design.
        with muted(bool(folds)):
            fitted = clone(estimator).fit(_take(X, train), _take(y, train))
        with muted():
            folds.append(truth.predict(fitted, _take(X, test), np.arange(truth.n_rows)[test]))
    return truth.report(folds, f"{len(folds)}-fold cross-validation")


@documented(like=evaluate)
def evaluate_out_of_bag(forest: Any, y: Any) -> Report:
    """Reports on each training row as predicted by the trees that did not draw it.

    Parameters
    ----------
    forest : forest
        It must have been fitted with `oob_score=True`.
    y : column
        The one target column that it was fitted on. Any other is refused.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forestrs.evaluate_out_of_bag(forest, y).title
    'Out-of-bag evaluation of target on 150 rows'
    """
    if not hasattr(forest, "oob_score_"):
        raise ValueError("Out-of-bag predictions need a forest fitted with oob_score=True.")
    if forest.n_outputs_ > 1:
        raise ValueError("An out-of-bag report covers one target column. Use cross_validate.")
    truth = _Truth(y, forest, None)
    slots = forest.oob_decision_function_ if truth.classifies else forest.oob_prediction_[:, None]
    truth.check_length(slots)
    require_training_target(forest, y)
    rows = np.flatnonzero(~np.isnan(slots[:, 0]))
    if truth.classifies:
        classes = truth.positions(forest.classes_)
        guesses = classes[parts(forest.model_).decode.winners(slots[rows])[:, 0]]
        part = _Predictions(rows, guesses, classes, slots[rows])
    else:
        part = _Predictions(rows, slots[rows, 0])
    return truth.report([part], "Out-of-bag evaluation")


def _take(table: Any, rows: Indices) -> Any:
    if is_sparse(table):  # before mappings, since one sparse format is a dict
        return table.tocsr()[rows]
    if isinstance(table, Mapping):
        return {name: _take(column, rows) for name, column in table.items()}
    if isinstance(table, Column):
        return subset(table, rows)
    is_pandas = type(table).__module__.startswith("pandas")
    if not is_pandas and (wrapped := as_narwhals(table)) is not None:
        return wrapped[np.arange(len(wrapped))[rows]].to_native()
    return _safe_indexing(table, rows)


def _predict(model: Any, X: Any, classifies: bool) -> tuple[Any, Any]:
    """The predictions, and a classifier's probabilities."""
    if not classifies:
        return model.predict(X), None
    methods = [getattr(type(model), name, None) for name in ("predict", "predict_proba")]
    # Unless a pipeline or a subclass has its own say, one walk through the trees gives both.
    if not isinstance(model, Model) and methods != [Classifier.predict, Classifier.predict_proba]:
        return model.predict(X), model.predict_proba(X)
    own = parts(as_model(model))
    slots = own.slots(X, None if isinstance(model, Model) else model.n_jobs)
    return own.decode.predictions(slots), own.decode.probabilities(slots)


@dataclass(frozen=True)
class _Predictions:
    rows: Indices
    guesses: Array  # numbers, or positions among all the classes
    classes: Indices | None = None  # the position of each column of probabilities
    probabilities: Floats | None = None


class _Truth:
    """One target column. Its classes grow to include those that only the model knows."""

    def __init__(self, y: Any, model: Any, output: int | None) -> None:
        self.classifies = model.is_classifier if isinstance(model, Model) else is_classifier(model)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # advice for fitting
            targets = learn_targets(y, classifies=self.classifies)
        self.n_rows, self._n_outputs = targets.values.shape
        if output is None and self._n_outputs > 1:
            raise ValueError(f"y has {self._n_outputs} columns. Choose one, as in output=0.")
        self._output = 0 if output is None else whole("output", output, 0)
        if self._output >= self._n_outputs:
            raise invalid("output", output, f"below {self._n_outputs}")
        self._name, self.values = targets.name, targets.values[:, self._output]
        self._classes: list[Any] = []
        if not isinstance(targets.described, int):
            self._classes = list(raw(targets.described[self._output]["labels"]))
            self.values = self.values.astype(np.intp)
        elif len(missing := np.flatnonzero(~np.isfinite(self.values))):
            raise ValueError(f"y is missing or infinite at row {missing[0]}. Drop such rows.")

    def check_length(self, X: Any) -> None:
        one_per_row("y", self.n_rows, open_table(X).n_rows)
        if not self.n_rows:
            raise ValueError("There are no rows to evaluate.")

    def positions(self, classes: Array) -> Indices:
        """Where each of a model's classes is among these."""
        known = {plain(label, "y"): at for at, label in enumerate(self._classes)}
        refuse_other_type(self._classes[0], classes.tolist()[0])
        for label in classes:
            if known.setdefault(plain(label, "y"), len(known)) == len(self._classes):
                self._classes.append(label)
        return np.array([known[plain(label, "y")] for label in classes])

    def point_out_new_classes(self, part: _Predictions) -> None:
        if part.classes is not None:
            new = np.setdiff1d(np.arange(len(self._classes)), part.classes)
            if len(new):
                point_out_new_classes(
                    *([self._classes[at] for at in own] for own in (new, part.classes))
                )

    def predict(self, model: Any, X: Any, rows: Indices) -> _Predictions:
        guesses, probabilities = _predict(model, X, self.classifies)
        guesses = np.asarray(guesses).reshape(len(rows), -1)
        if guesses.shape[1] != self._n_outputs:
            raise ValueError(f"y has {self._n_outputs} outputs, and the model {guesses.shape[1]}.")
        guesses = guesses[:, self._output]
        if not self.classifies:
            return _Predictions(rows, guesses)
        labels = model.classes_
        if self._n_outputs > 1:
            labels, probabilities = labels[self._output], probabilities[self._output]
        classes = self.positions(labels)
        distinct, codes = np.unique(guesses, return_inverse=True)
        return _Predictions(rows, self.positions(distinct)[codes], classes, probabilities)

    def report(self, folds: list[_Predictions], method: str) -> Report:
        rows = np.concatenate([part.rows for part in folds])
        if not len(rows):
            raise ValueError("No row was held out. Use more trees or more rows.")
        # A repeated splitter predicts a row several times, which is no further evidence.
        n_rows = len(np.unique(rows))
        of_target = f" of {self._name}" if self._name else ""
        title = f"{method}{of_target} on {count(n_rows, 'row')}"
        truths, guesses = self.values[rows], np.concatenate([part.guesses for part in folds])
        if not self.classifies:
            return number_report(title, n_rows, truths, guesses)
        blocks = [np.zeros((len(part.rows), len(self._classes))) for part in folds]
        for block, part in zip(blocks, folds, strict=True):
            block[:, part.classes] = part.probabilities
        keys: list[Any] = [plain(label, "y") for label in self._classes]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        places: Array = np.argsort(order)
        return class_report(
            title,
            n_rows,
            [self._classes[at] for at in order],
            places[truths.astype(np.intp)],
            places[guesses],
            np.concatenate(blocks)[:, order],
        )
