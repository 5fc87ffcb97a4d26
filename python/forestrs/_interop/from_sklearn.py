"""Turns a fitted scikit-learn tree or forest into the forestrs estimator of the same name."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._core_types import BinaryNodes
from .._estimators import forest as our_forests
from .._estimators import tree as our_trees
from .._estimators.base import Estimator, adopt
from .._estimators.settings import CRITERION_SYNONYMS
from .._input.targets import learn_targets
from .._model import Model
from .._utils.docstrings import documented

TWINS: dict[type, type[Estimator]] = {
    tree.DecisionTreeClassifier: our_trees.DecisionTreeClassifier,
    tree.DecisionTreeRegressor: our_trees.DecisionTreeRegressor,
    tree.ExtraTreeClassifier: our_trees.ExtraTreeClassifier,
    tree.ExtraTreeRegressor: our_trees.ExtraTreeRegressor,
    ensemble.RandomForestClassifier: our_forests.RandomForestClassifier,
    ensemble.RandomForestRegressor: our_forests.RandomForestRegressor,
    ensemble.ExtraTreesClassifier: our_forests.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor: our_forests.ExtraTreesRegressor,
}
OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")


@documented()
def from_sklearn(fitted: Any) -> Any:
    """Converts a fitted scikit-learn tree or forest.

    Every row reaches the leaves that it does in scikit-learn, under the same numbers, whether it is
    float32 or float64 and whether or not it has missing values. See
    docs/export.md#from-scikit-learn.

    Parameters
    ----------
    fitted : scikit-learn estimator
        A `DecisionTree*`, `ExtraTree*`, `RandomForest*` or `ExtraTrees*`, and not a subclass.

    Returns
    -------
    estimator
        The forestrs estimator of the same name, with its parameters and its trees.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True)
    >>> theirs = RandomForestClassifier(10).fit(X, y)
    >>> ours = forestrs.from_sklearn(theirs)
    >>> ours.apply(X).tolist() == theirs.apply(X).tolist()
    True
    """
    # A subclass may predict in some other way, so only the classes themselves will do.
    if type(fitted) not in TWINS:
        given = f"{type(fitted).__module__}.{type(fitted).__name__}"
        names = ", ".join(twin.__name__ for twin in TWINS)
        raise TypeError(
            f"from_sklearn takes one of scikit-learn's {names}, not a {given}. "
            "From a pipeline or a search, pass its last step or its best_estimator_."
        )
    check_is_fitted(fitted)
    estimator = TWINS[type(fitted)]()
    shared = estimator.get_params().keys() & fitted.get_params().keys()
    estimator.set_params(**{name: deepcopy(getattr(fitted, name)) for name in shared})
    scores = {name: deepcopy(getattr(fitted, name)) for name in OUT_OF_BAG if hasattr(fitted, name)}
    members = [fitted] if isinstance(fitted, tree.BaseDecisionTree) else fitted.estimators_
    return adopt(estimator, {"model_": _import(fitted, members), **scores})


def _import(fitted: Any, members: list[Any]) -> Model:
    schema = _schema(fitted)
    _refuse_categorical(members[0], schema.names)
    # The trees' own parameters, since the forest's may have been set anew after the fit.
    criterion = members[0].criterion
    if not isinstance(criterion, str):
        raise ValueError(f"from_sklearn cannot import a custom criterion, such as {criterion!r}.")
    core = _core.import_trees(
        schema,
        [_node_arrays(member.tree_) for member in members],
        criterion=CRITERION_SYNONYMS.get(criterion, criterion),
        # Medians and clipped values do not follow from the children's.
        stores_summaries=criterion == "absolute_error" or members[0].monotonic_cst is not None,
    )
    return Model(core)


def _schema(fitted: Any) -> _core.Schema:
    names = list(fitted.feature_names_in_) if hasattr(fitted, "feature_names_in_") else None
    target: Any = fitted.n_outputs_
    if is_classifier(fitted):
        target = []
        for classes in fitted.classes_ if fitted.n_outputs_ > 1 else [fitted.classes_]:
            # Each class twice, or they would be taken for identifiers.
            target += learn_targets(np.repeat(classes, 2), classifies=True).described
    return _core.Schema(names, ["number"] * fitted.n_features_in_, target, None)


def _refuse_categorical(member: Any, names: list[str]) -> None:
    is_categorical = getattr(member, "is_categorical_", None)  # since scikit-learn 1.10
    if is_categorical is not None:
        columns = ", ".join(repr(names[at]) for at in np.flatnonzero(is_categorical))
        raise ValueError(
            f"from_sklearn cannot import scikit-learn's categorical splits, on {columns}. "
            "Fit the forestrs estimator to the raw table instead."
        )


def _node_arrays(nodes: Any) -> BinaryNodes:
    if (nodes.weighted_n_node_samples < 0).any() or (
        nodes.max_n_classes > 1 and (nodes.value < 0).any()
    ):
        raise ValueError("from_sklearn cannot import trees that were fitted with negative weights.")
    is_slot = np.arange(nodes.max_n_classes) < nodes.n_classes[:, None]
    return {
        "left": nodes.children_left.astype(np.int64),
        "right": nodes.children_right.astype(np.int64),
        "feature": nodes.feature.astype(np.int64),
        "threshold": _core.before_rounding(nodes.threshold.astype(np.float64)),
        "missing_left": nodes.missing_go_to_left.astype(bool),
        "weight": nodes.weighted_n_node_samples.astype(np.float64),
        "rows": nodes.n_node_samples.astype(np.float64),
        "impurity": nodes.impurity.astype(np.float64),
        "value": nodes.value[:, is_slot].ravel(),
    }
