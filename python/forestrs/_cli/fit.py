"""The `fit` command."""

import sys
from argparse import Namespace
from importlib import import_module
from typing import Any

import numpy as np

from .._input.columns import Column, Numbers
from .._input.decoder import rarer
from .._input.names import first_few
from .._input.targets import encode_targets
from .._model import Model, parts
from .._render.formatting import count, label, spell
from .._utils.extras import require
from .._utils.warnings import muted
from .columns import Columns
from .commands import labelled_rows, positive_class, publish, refuse_overwriting, with_threshold
from .formats import read_table
from .holdout import Holdout
from .messages import caution, note, option, say

# By algorithm: the classifier and the regressor.
ESTIMATORS = {
    "auto": ("AutoForestClassifier", "AutoForestRegressor"),
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "id3": ("ID3Classifier", None),
    "c45": ("C45Classifier", None),
    "cart": ("CARTClassifier", "CARTRegressor"),
}
_SETTINGS = (
    "class_weight",
    "criterion",
    "max_bytes",
    "max_depth",
    "max_features",
    "min_samples_leaf",
    "n_estimators",
    "n_jobs",
    "random_state",
)
_AUTO_SETTINGS = {
    *("categorical_features", "class_weight", "max_bytes", "max_trees"),
    *("n_jobs", "random_state", "verbose"),
}
# A target of whole numbers is taken for classes if it has at most this many values.
_MOST_NUMBERED_CLASSES = 10
_FOLDS = 10
# In a shorter table, a measurement may well count up by chance.
_LEAST_COUNTED_ROWS, _YEARS = 20, range(1500, 2101)


def fit(options: Namespace) -> None:
    refuse_overwriting([options.table], [options.output, options.report])
    if options.report:
        require("matplotlib", "plot")
        if options.cv == 0:
            raise ValueError("--cv 0 skips the report, so there is none for --report to save.")
    X, y, holdout = _read(options)
    (target,) = y.values()
    classifies = _classifies(target, options)
    estimator = _estimator(options, classifies, list(X))
    kinds = count(len(target.coded().used().values), "label") if classifies else "a number"
    say(f"Fitting {type(estimator).__name__} to predict {options.target} ({kinds}).")
    estimator.fit(X, y, groups=holdout.groups)
    by_kind: dict[str, list[str]] = {}
    left_out = set(estimator.model_.left_out_features)
    if len(left_out) == len(X):
        raise ValueError(f"No column is left to predict {options.target!r} from.")
    for name, kind in estimator.model_.feature_kinds.items():
        by_kind.setdefault("left out" if name in left_out else kind, []).append(name)
    for kind, names in by_kind.items():
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        say(f"  {kind}: {', '.join(names[:20])}{more}")
    if chosen := getattr(estimator, "best_params_", None):
        say("  chosen: " + ", ".join(f"{name}={value}" for name, value in chosen.items()))
    positive = positive_class(estimator.model_, options)
    if options.threshold is not None and positive is None:
        positive = _rarer(y, estimator.model_)
    model = with_threshold(estimator.model_, options.threshold, positive)
    if options.output:
        model.save(options.output)
        rule = (
            ""
            if model.threshold is None
            else f" It predicts {label(positive)} from {spell(model.threshold)}."
        )
        say(f"Saved the model to {options.output}.{rule}")
    if options.cv != 0:
        say("")
        report = _report(estimator, X, y, holdout, positive, options)
        publish(report, options.report, estimator, X, y, are_new=False)


def _rarer(y: dict[str, Column], model: Model) -> Any:
    own = parts(model)
    counts = np.bincount(encode_targets(y, own.schema).ravel().astype(int))
    return own.decode.labels[0][rarer(counts)]


def _read(options: Namespace) -> tuple[dict[str, Column], dict[str, Column], Holdout]:
    """`X`, `y` and what to hold out. It also spells the names in `options` as the file does."""
    judged_by = [name for name in (options.group, options.time) if name is not None]
    table = read_table(
        options, dict.fromkeys([options.target, *options.categorical, *options.ignore, *judged_by])
    )
    target = options.target = table.spelt[options.target]
    options.group, options.time = table.spelt.get(options.group), table.spelt.get(options.time)
    if target in (options.group, options.time):
        raise ValueError(f"--group and --time must name another column than the target {target!r}.")
    listed = options.categorical = [table.spelt[name] for name in options.categorical]
    unused = {table.spelt[name] for name in options.ignore} - {target}
    if options.group is not None and options.group not in listed:
        unused.add(options.group)  # A new group's label would tell the model nothing.
    for name, phrase in table.index.items():
        if name not in (target, *listed, *unused):
            note(f"Left out {phrase}.")
            unused.add(name)
    columns = Columns(table, options)
    # A column's kind follows from all its cells, also those of rows that have no target.
    X = columns.each(
        lambda name: columns.labels(name) if name in listed else columns.inferred(name),
        [name for name in table.columns if name not in unused],
    )
    for name, column in X.items():
        if name != target and name not in listed and _counts_rows(column):
            caution(
                f"Column {name!r} only counts the rows, so it gives the target away if the table "
                f"is sorted. Give {option('--ignore', name)} to leave it out."
            )
    all_targets, X = X[target], labelled_rows(X, target)
    y = {target: X.pop(target)}
    if empty := [name for name, column in X.items() if not column.known().any()]:
        caution(f"Left out {count(len(empty), 'empty column')}: {first_few(empty, 10)}.")
        X = {name: column for name, column in X.items() if column.known().any()}
    if not X:
        raise ValueError(f"The table has no column to predict {target!r} from.")
    return X, y, Holdout.read(table, columns, all_targets, options)


def _counts_rows(column: Column) -> bool:
    """Whether these are row numbers: shuffled, with some rows gone, or of a few joined tables."""
    if not isinstance(column, Numbers) or column.kind != "number":
        return False
    numbers = column.cells()
    if len(numbers) < _LEAST_COUNTED_ROWS or not (numbers[:_LEAST_COUNTED_ROWS] % 1 == 0).all():
        return False
    low, high = numbers.min(), numbers.max()
    if low in _YEARS and high in _YEARS:
        return False
    steps = np.diff(np.sort(numbers) if high - low == len(numbers) - 1 else numbers)
    restarts = numbers[1:][~(steps > 0)]
    is_joined = len(restarts) <= min(len(numbers) / 50, 3) and np.isin(restarts, (0, 1)).all()
    return bool(is_joined and np.median(steps) <= 2)


def _classifies(target: Column, options: Namespace) -> bool:
    values = target.coded().used().values
    is_numeric = isinstance(target, Numbers) and target.kind == "number"
    is_whole = is_numeric and bool((np.mod(values, 1) == 0).all())
    is_listed = options.target in options.categorical
    if options.task == "regression":
        if not is_numeric:
            raise ValueError(
                f"Regression needs numbers, and {options.target!r} holds {spell(values[0])!r}."
            )
        return False
    if options.task or is_listed or ESTIMATORS[options.algorithm or "auto"][1] is None:
        if is_numeric and not is_whole:
            raise ValueError(
                f"The target {options.target!r} holds fractions, which are not classes. "
                f"Use forest or cart for regression, or give --categorical {options.target!r}."
            )
        return True
    return not is_numeric or (is_whole and len(values) <= _MOST_NUMBERED_CLASSES)


def _estimator(options: Namespace, classifies: bool, columns: list[str]) -> Any:
    given = {key: value for key in _SETTINGS if (value := getattr(options, key)) is not None}
    given |= dict(options.set)
    # Whoever shapes the trees by hand gets just those trees.
    algorithm = options.algorithm or ("auto" if given.keys() <= _AUTO_SETTINGS else "forest")
    if (name := ESTIMATORS[algorithm][0 if classifies else 1]) is None:
        raise ValueError(f"{algorithm} only classifies. For regression, use auto, forest or cart.")
    estimator = getattr(import_module("forestrs"), name)()
    if unknown := sorted(given.keys() - estimator.get_params().keys()):
        flag = "--trees" if unknown[0] == "n_estimators" else repr(unknown[0])
        why = "" if options.algorithm else " A setting that only random forests have chose that."
        raise ValueError(f"{name} has no setting {flag}.{why}")
    defaults = {"categorical_features": [name for name in options.categorical if name in columns]}
    estimator.set_params(**defaults | given)
    if algorithm == "forest":
        is_judged_otherwise = options.cv is not None or options.time is not None
        estimator.set_params(oob_score=estimator.bootstrap and not is_judged_otherwise)
    return estimator.set_params(verbose=sys.stderr.isatty())


def _report(
    estimator: Any, X: Any, y: Any, holdout: Holdout, positive: Any, options: Namespace
) -> Any:
    from .._evaluation.api import TooFewRowsError, cross_validate, evaluate_out_of_bag

    rule = {"positive": positive, "threshold": options.threshold}
    if options.time is not None:
        return holdout.report_on_latest(estimator, X, y, options.time, **rule)
    if options.cv is None and hasattr(estimator, "oob_score_"):
        return evaluate_out_of_bag(estimator, y, **rule)
    silent, shuffle = estimator.set_params(verbose=0), {"random_state": options.random_state}
    try:
        with muted():  # The fit to all the rows has given the warnings.
            folds = options.cv or _FOLDS
            return cross_validate(
                silent,
                X,
                y,
                folds,
                groups=holdout.groups,
                verbose=sys.stderr.isatty(),
                **rule,
                **shuffle,
            )
    except TooFewRowsError as error:
        raise ValueError(f"{error} Skip that with --cv 0.") from None
