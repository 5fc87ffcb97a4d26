"""Measures a model on rows that it did not learn from."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from .._estimators.base_forest import require_training_target
from .._estimators.folds import grouped_folds
from .._estimators.origin import groups_of
from .._input.columns import Column, subset
from .._input.index import warn_of_other_order
from .._input.series import as_narwhals
from .._input.tables import is_sparse
from .._model import Model
from .._types import Array, Indices
from .._utils.docstrings import documented
from .._utils.validation import is_whole, whole
from .._utils.warnings import muted
from .report import Report
from .truth import Options, Predictions, Truth


class TooFewRowsError(ValueError):
    """A table is too short for even two folds."""


@documented()
def evaluate(
    model: Any,
    X: Any,
    y: Any,
    positive: Any = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    output: int | None = None,
) -> Report:
    """Reports how well a fitted model predicts rows that it was not fitted on.

    Parameters
    ----------
    model : estimator or Model
        A fitted forestrs estimator, its `Model`, or a scikit-learn pipeline that ends in one.
    positive : class or None
        Of two classes, the one to look for. `None` is that of the model's threshold, or else the
        rarer in `y`.
    threshold : float or None
        Judges the rows as though `positive` were predicted from this probability on. `None` takes
        the model's own predictions.
    sample_weight : column of float or None
        How much each row counts in every measure.
    groups : column or None
        One label per row, such as its customer. The error rate's interval then allows for rows of
        a group that err together. See docs/sampling.md#groups.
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
    truth = Truth(y, model, Options(positive, threshold, sample_weight, output, groups))
    truth.check_length(X)
    warn_of_other_order(X, y=y, groups=groups, sample_weight=sample_weight)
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
    positive: Any = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    output: int | None = None,
    verbose: int = False,
) -> Report:
    """Fits a copy of `estimator` for each fold, and reports on all the held-out predictions.

    Parameters
    ----------
    estimator : estimator
        A forestrs estimator, or a scikit-learn pipeline that ends in one. It stays as it is.
    cv : int or scikit-learn splitter
        A number gives shuffled folds, which are stratified for classes and divide no group. A
        table with too few rows or groups for that many gets fewer.
    groups : column or None
        One label per row, such as its customer. The splitter and each fit get them, and they are
        the units of the error rate's interval. See docs/sampling.md#groups.
    random_state : int, RandomState or None
        Seeds the shuffle, if `cv` is a number.
    sample_weight : column of float or None
        How much each row counts, both in the fits and in the measures.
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
    truth = Truth(y, estimator, Options(positive, threshold, sample_weight, output, groups))
    truth.check_length(X)
    warn_of_other_order(X, y=y, groups=groups, sample_weight=sample_weight)
    if is_whole(cv):
        cv = _shuffled_folds(truth, whole("cv", cv, 2), random_state)
    folds: list[Predictions] = []
    splitter, described = check_cv(cv), (truth.values, truth.values, groups)
    for train, test in tqdm(
        splitter.split(*described),
        total=splitter.get_n_splits(*described),
        unit="fold",
        disable=not verbose,
    ):
        # Every fit would say the same, and folds of one table differ in their levels by design.
        with muted(bool(folds)):
            given = _fit_arguments(estimator, truth, train)
            fitted = clone(estimator).fit(take_rows(X, train), take_rows(y, train), **given)
        with muted():
            folds.append(truth.predict(fitted, take_rows(X, test), np.arange(truth.n_rows)[test]))
    return truth.report(folds, f"{len(folds)}-fold cross-validation")


@documented(like=evaluate)
def evaluate_out_of_bag(
    forest: Any,
    y: Any,
    positive: Any = None,
    threshold: float | None = None,
    sample_weight: Any = None,
) -> Report:
    """Reports on each training row as predicted by the trees that did not draw it.

    If the forest was fitted with `groups`, those are the units of the error rate's interval.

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
    truth = Truth(y, forest, Options(positive, threshold, sample_weight))
    truth.groups = groups_of(forest)
    slots = forest.oob_decision_function_ if truth.classifies else forest.oob_prediction_[:, None]
    truth.check_length(slots)
    require_training_target(forest, y)
    return truth.report([truth.out_of_bag(forest.model_, slots)], "Out-of-bag evaluation")


def _shuffled_folds(truth: Truth, most: int, random_state: Any) -> Any:
    if truth.groups is not None:
        if (n_folds := min(most, int(truth.groups.max()) + 1)) < 2:
            raise TooFewRowsError("There are too few groups to cross-validate: it takes two.")
        classes = truth.values if truth.classifies else None
        masks = grouped_folds(truth.groups, classes, n_folds, check_random_state(random_state))
        return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]
    # Stratified folds need one class with a row for each. The others may lack some, since all the
    # predictions are measured together.
    commonest = np.unique_counts(truth.values).counts.max() if truth.classifies else truth.n_rows
    n_folds = min(most, int(commonest))
    if n_folds < 2:
        of_class = " of one class" * truth.classifies
        raise TooFewRowsError(f"There are too few rows to cross-validate: it takes two{of_class}.")
    kind = StratifiedKFold if truth.classifies else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        splitter = kind(n_folds, shuffle=True, random_state=random_state)
        return list(splitter.split(truth.values, truth.values))


def _fit_arguments(estimator: Any, truth: Truth, rows: Indices) -> dict[str, Array]:
    """The arguments by which `estimator.fit` takes these rows' weights and groups, if any."""
    last, prefix, keeps_rows = estimator, "", True
    while isinstance(last, Pipeline):
        keeps_rows &= not any(hasattr(step, "fit_resample") for _, step in last.steps)
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    takes_groups = has_fit_parameter(last, "groups")
    if get_config()["enable_metadata_routing"]:
        prefix = ""
        takes_groups = bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    groups = truth.groups if takes_groups and keeps_rows else None
    given = {"sample_weight": truth.weights, "groups": groups}
    return {prefix + name: own[rows] for name, own in given.items() if own is not None}


def take_rows(table: Any, rows: Indices) -> Any:
    if is_sparse(table):  # before mappings, since one sparse format is a dict
        return table.tocsr()[rows]
    if isinstance(table, Mapping):
        return {name: take_rows(column, rows) for name, column in table.items()}
    if isinstance(table, Column):
        return subset(table, rows)
    is_pandas = type(table).__module__.startswith("pandas")
    if not is_pandas and (wrapped := as_narwhals(table)) is not None:
        return wrapped[np.arange(len(wrapped))[rows]].to_native()
    return _safe_indexing(table, rows)
