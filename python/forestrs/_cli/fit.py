"""The `fit` command."""

import sys
import unicodedata
import warnings
from argparse import Namespace
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from .._input.text import IDENTIFIER_ROWS, ambiguous_examples
from .._render.formatting import count, printable
from .._types import Array
from .._utils.extras import require
from .._utils.warnings import muted
from . import tables
from .commands import publish, refuse_overwriting
from .reading import read_table, require_columns
from .tables import Table

# By algorithm: the classifier and the regressor.
ESTIMATORS = {
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "id3": ("ID3Classifier", None),
    "c45": ("C45Classifier", None),
    "cart": ("CARTClassifier", "CARTRegressor"),
}
_SETTINGS = (
    "class_weight",
    "criterion",
    "max_depth",
    "max_features",
    "min_samples_leaf",
    "n_estimators",
    "n_jobs",
    "random_state",
)
# A target of whole numbers is taken for classes if it has at most this many values.
_MOST_NUMBERED_CLASSES = 10
_FOLDS = 10


def fit(options: Namespace) -> None:
    refuse_overwriting([options.table], [options.output, options.report])
    if options.report:
        require("matplotlib", "plot")
        if options.cv == 0:
            raise ValueError("--cv 0 skips the report, so there is none for --report to save.")
    X, y = _read(options)
    (target,) = y.values()
    classifies = _classifies(target, options)
    estimator = _estimator(options, classifies, list(X))
    kinds = count(len(tables.distinct(target)), "label") if classifies else "a number"
    _say(f"Fitting {type(estimator).__name__} to predict {options.target} ({kinds}).")
    estimator.fit(X, y)
    by_kind: dict[str, list[str]] = {}
    left_out = set(estimator.model_.left_out_features)
    for name, kind in estimator.model_.feature_kinds.items():
        by_kind.setdefault("left out" if name in left_out else kind, []).append(name)
    for kind, names in by_kind.items():
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        _say(f"  {kind}: {', '.join(names[:20])}{more}")
    if options.output:
        estimator.save(options.output)
        _say(f"Saved the model to {options.output}.")
    if options.cv != 0:
        _say("")
        publish(_report(estimator, X, y, options), options.report)


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _read(options: Namespace) -> tuple[Table, Table]:
    target, listed = options.target, options.categorical
    table = read_table(options, dict.fromkeys(listed, "VARCHAR"))
    require_columns(table, [target, *listed, *options.ignore], options.table)
    for name in set(options.ignore) - {target}:
        del table[name]
    # This comes first, since the cell that made a column text may be in a row that is left out.
    for name in [name for name in table if name not in listed]:
        table[name] = _settle_text(table[name], name, options.date_format)
    X = tables.labelled_rows(table, target)
    y = {target: X.pop(target)}
    for name in [name for name, column in X.items() if tables.is_missing(column).all()]:
        _warn(name, "is empty, and is left out.")
        del X[name]
    if not X:
        raise ValueError(f"The table has no column to predict {target!r} from.")
    return X, y


def _settle_text(column: Array, name: str, date_formats: list[str]) -> Array:
    """Text that spells booleans or dates becomes those, and text that nearly does is refused."""
    if not (values := tables.texts(column)):
        return column
    with suppress(ValueError):
        return tables.map_values(column, tables.parse_boolean)
    with suppress(ValueError):
        return tables.map_values(column, lambda text: tables.parse_time(text, date_formats))
    if examples := ambiguous_examples(values):
        raise ValueError(
            f"Column {name!r} is text, but looks like numbers or dates "
            f"({', '.join(map(repr, examples))}). Say how they are written with --decimal, "
            f"--thousands, --date-format or --missing, or give --categorical {name!r} for labels."
        )
    folded: dict[str, list[str]] = {}
    for value in values:
        folded.setdefault(unicodedata.normalize("NFKC", value).casefold(), []).append(value)
    if examples := ambiguous_examples(column[~tables.is_missing(column)].tolist()):
        _warn(name, f"is mostly numbers, but {examples[-1]!r} makes it labels. See --missing.")
    elif IDENTIFIER_ROWS > len(values) == len(column) > 20:  # The fit leaves out a longer one.
        _warn(name, "differs in every row, like an identifier. See --ignore.")
    elif twins := next((group for group in folded.values() if len(group) > 1), None):
        _warn(name, f"has both {twins[0]!a} and {twins[1]!a}, which count as different labels.")
    return column


def _warn(column: str, problem: str) -> None:
    warnings.warn(f"Column {column!r} {problem}", stacklevel=1)


def _classifies(target: Array, options: Namespace) -> bool:
    values, is_numeric = tables.distinct(target), target.dtype.kind in "iuf"
    is_whole = is_numeric and bool((np.mod(values, 1) == 0).all())
    is_listed = options.target in options.categorical
    if options.task == "regression":
        if not is_numeric:
            raise ValueError(
                f"Regression needs numbers, and {options.target!r} holds {values[0]!r}."
            )
        return False
    if options.task or is_listed or ESTIMATORS[options.algorithm][1] is None:
        if is_numeric and not is_whole:
            raise ValueError(
                f"The target {options.target!r} holds fractions, which are not classes. "
                f"Use forest or cart for regression, or give --categorical {options.target!r}."
            )
        return True
    return not is_numeric or (is_whole and len(values) <= _MOST_NUMBERED_CLASSES)


def _estimator(options: Namespace, classifies: bool, columns: list[str]) -> Any:
    name = ESTIMATORS[options.algorithm][0 if classifies else 1]
    if name is None:
        raise ValueError(
            f"{options.algorithm} only classifies. For regression, use forest or cart."
        )
    estimator = getattr(import_module("forestrs"), name)()
    given = {key: value for key in _SETTINGS if (value := getattr(options, key)) is not None}
    given |= dict(options.set)
    if unknown := sorted(given.keys() - estimator.get_params().keys()):
        flag = "--trees" if unknown[0] == "n_estimators" else repr(unknown[0])
        raise ValueError(f"{name} has no setting {flag}.")
    defaults = {"categorical_features": [name for name in options.categorical if name in columns]}
    estimator.set_params(**defaults | given)
    if options.algorithm == "forest":
        estimator.set_params(oob_score=options.cv is None and estimator.bootstrap)
    return estimator.set_params(verbose=sys.stderr.isatty())


def _report(estimator: Any, X: Table, y: Table, options: Namespace) -> Any:
    from .._evaluation.api import cross_validate, evaluate_out_of_bag

    if hasattr(estimator, "oob_score_"):
        return evaluate_out_of_bag(estimator, y)
    target = np.ma.getdata(y[options.target])
    # Stratified folds need a class with a row for each.
    classifies = estimator.model_.is_classifier
    counts = np.unique(target, return_counts=True)[1] if classifies else [len(target)]
    folds = options.cv or min(_FOLDS, int(max(counts)))
    if options.cv is None and folds < 2:
        raise ValueError("There are too few rows to cross-validate. Skip that with --cv 0.")
    silent, seed = estimator.set_params(verbose=0), options.random_state
    with muted():  # The fit to all the rows has given the warnings.
        return cross_validate(silent, X, y, folds, random_state=seed, verbose=sys.stderr.isatty())
