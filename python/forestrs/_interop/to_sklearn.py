"""Exports a model as one of scikit-learn's own trees or forests."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.model_selection import FixedThresholdClassifier

from .._estimators.base_forest import Forest
from .._estimators.settings import count_features
from .._model import Model, as_model, best_of, parts
from .._types import Floats
from .._utils.docstrings import documented
from .._utils.validation import flag
from .binary_tree import binary_trees
from .folding import folded_calibration
from .from_sklearn import OUT_OF_BAG, TWINS
from .sklearn_columns import Columns
from .sklearn_tree import sklearn_tree

_THEIRS = {ours: theirs for theirs, ours in TWINS.items()}
# Above the rounding of a forest's sums, and below any difference that the core counts.
_NUDGE = 2.0**-46


@documented()
def to_sklearn(model: Any, X: Any = None, *, encoded: bool = False) -> Any:
    """Exports a model as scikit-learn's own estimator, for tools that take no other.

    scikit-learn rounds its input to float32, so a value that agrees with a threshold in about seven
    digits may take the other side of it. See docs/export.md#to-scikit-learn.

    Parameters
    ----------
    X : table or None
        Rows on which the export must predict as the model does, or be refused. The training table
        is best. Without it, thresholds of over seven digits give a warning, and those beyond 2²⁴,
        as on dates, are refused.
    encoded : bool
        Whether the export takes the matrix that `Model.encode` makes, in place of the table. Times
        need that, and so do ordered levels if shap, skl2onnx or dtreeviz is to read their splits.

    Returns
    -------
    scikit-learn estimator
        The fitted one of the same name, or else a `DecisionTree*` or `RandomForest*`. If the model
        has a threshold, that is the `estimator` of a `FixedThresholdClassifier`.

    Raises
    ------
    ValueError
        If scikit-learn cannot hold the model. The message names the column or the setting.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True)
    >>> ours = forestrs.RandomForestClassifier(10).fit(X, y)
    >>> theirs = forestrs.to_sklearn(ours, X)
    >>> type(theirs).__module__, theirs.predict(X).tolist() == ours.predict(X).tolist()
    ('sklearn.ensemble._forest', True)
    """
    fitted, model = best_of(model), as_model(model)
    if np.ptp(parts(model).core.tree_weights):
        raise ValueError(
            "scikit-learn's forests weigh all trees alike, but this one has tree_weights. Fit it "
            "with tree_weights=None, or use to_onnx."
        )
    trees = list(binary_trees(model, "scikit-learn"))
    calibrate = folded_calibration(model, trees, "scikit-learn")
    cells = None if X is None else model.encode(X)
    columns = Columns(model, trees, cells, flag("encoded", encoded))
    exported = _unfitted(fitted, model, trees[0].source.criterion, columns)
    _describe(exported, model)
    if parts(model).schema.named and not encoded:
        exported.feature_names_in_ = np.array(columns.names, object)
    columns.teach(exported)
    members = _add_members(exported, model) if _is_forest(fitted, model) else [exported]
    n_classes = np.array([*map(len, parts(model).decode.labels)] or [1] * model.n_outputs_, np.intp)
    factors = _tie_breakers(model)
    for member, own in zip(members, trees, strict=True):
        member.tree_ = sklearn_tree(own, columns, n_classes, calibrate, factors)
        member.max_features_ = count_features(member.max_features, model.n_features_in_)
    for name in OUT_OF_BAG:
        if hasattr(fitted, name):
            setattr(exported, name, deepcopy(getattr(fitted, name)))
    if cells is not None:
        _check_rows(members, model, columns, cells)
    columns.warn_of_risks()
    return _with_threshold(exported, model)


def _with_threshold(exported: Any, model: Model) -> Any:
    if (rule := parts(model).core.threshold) is None:
        return exported
    positive, threshold = rule
    return FixedThresholdClassifier(
        exported,
        threshold=threshold,
        pos_label=exported.classes_[positive],
        response_method="predict_proba",
    )


def _is_forest(fitted: Any, model: Model) -> bool:
    return isinstance(fitted, Forest) or model.n_trees > 1


def _unfitted(fitted: Any, model: Model, criterion: str, columns: Columns) -> Any:
    """scikit-learn's estimator, with the parameters that it shares with `fitted`."""
    if _is_forest(fitted, model):
        kinds = ensemble.RandomForestRegressor, ensemble.RandomForestClassifier
    else:
        kinds = tree.DecisionTreeRegressor, tree.DecisionTreeClassifier
    twins = (_THEIRS[cls] for cls in type(fitted).__mro__ if cls in _THEIRS)
    estimator = next(twins, kinds[model.is_classifier])()
    given: dict[str, Any] = {}
    if fitted is not model:
        given = getattr(fitted, "estimator_", fitted).get_params() | fitted.get_params()
    if isinstance(directions := given.get("monotonic_cst"), dict):
        given["monotonic_cst"] = [directions.get(name, 0) for name in columns.names]
    given |= {
        "criterion": "entropy" if criterion == "gain_ratio" else criterion,
        "categorical_features": columns.is_categorical if columns.is_categorical.any() else None,
        "n_estimators": model.n_trees,
        "n_jobs": None,  # Threads would add the trees in any order, and settle ties by chance.
        "warm_start": False,
    }
    shared = given.keys() & estimator.get_params().keys()
    return estimator.set_params(**{name: deepcopy(given[name]) for name in shared})


def _describe(estimator: Any, model: Model) -> None:
    estimator.n_features_in_, estimator.n_outputs_ = model.n_features_in_, model.n_outputs_
    if not model.is_classifier:
        return
    decode = parts(model).decode
    if decode.is_single:
        estimator.classes_, estimator.n_classes_ = model.classes_, len(model.classes_)
        return
    # scikit-learn predicts every output in the type of the first.
    dtype = decode.targets(np.zeros((1, model.n_outputs_), np.intp)).dtype
    estimator.classes_ = [own.astype(dtype) for own in decode.classes]
    estimator.n_classes_ = [len(own) for own in decode.classes]


def _add_members(forest: Any, model: Model) -> list[Any]:
    """Gives `forest` its trees, which get encoded rows and predict positions among the classes."""
    forest.estimator_, forest.estimators_ = forest.estimator, []
    params = {name: getattr(forest, name) for name in forest.estimator_params}
    for _ in range(model.n_trees):
        member = type(forest.estimator)(**params)
        _describe(member, model)
        if model.is_classifier:
            positions = [np.arange(n, dtype=float) for n in np.atleast_1d(member.n_classes_)]
            member.classes_ = positions if model.n_outputs_ > 1 else positions[0]
        member.is_categorical_ = forest.is_categorical_
        member._categorical_counts = forest._categorical_counts
        member._categorical_encoder = member._preprocessor = None
        forest.estimators_.append(member)
    members: list[Any] = forest.estimators_
    return members


def _tie_breakers(model: Model) -> Floats:
    """A factor for each slot, by which scikit-learn settles ties in the classes' declared order."""
    factors = []
    for output in parts(model).schema.classes:
        places = np.argsort(np.argsort(output["ranks"]))
        is_needed = model.threshold is None and (np.diff(places) < 0).any()
        factors.append(1 - (_NUDGE if is_needed else 0.0) * places)
    return np.concatenate(factors) if factors else np.ones(model.n_outputs_)


def _check_rows(members: list[Any], model: Model, columns: Columns, cells: Floats) -> None:
    """Refuses an export in which rounding changes the prediction of one of these rows."""
    is_misled = {at: own.misleads(cells[:, at]) for at, own in columns.roundings.items()}
    rows = np.flatnonzero(np.any([np.zeros(len(cells), bool), *is_misled.values()], axis=0))
    if not len(rows):
        return
    # Such a row is harmed only if it reaches the cut.
    matrix, first = columns.as_read(cells[rows]), members[0].tree_
    values: Any = sum(own.tree_.value[own.tree_.apply(matrix)] for own in members) / len(members)
    slots = values[:, np.arange(first.max_n_classes) < first.n_classes[:, None]]
    expected = parts(model).core.predict(cells[rows], None)
    wrong = rows[~np.isclose(slots, expected, rtol=1e-9, atol=0).all(axis=1)]
    if len(wrong):
        raise columns.too_fine(at for at, own in is_misled.items() if own[wrong].any())
