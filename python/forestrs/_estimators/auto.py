"""The forests that choose their own settings."""

from dataclasses import field, fields
from typing import Any, ClassVar, Self

from .. import _core
from .._types import Array, Floats, Probabilities
from .._utils.validation import invalid, optional_whole
from .base import Classifier, ClassWeight, Regressor, Seed
from .base_forest import MAX_TREES, Forest, Recipe
from .base_tree import Tree
from .constructor import public_estimator, with_constructor
from .forest import _predict_interval
from .learner import Fitted
from .tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from .tuning import MOST_TREES, SearchLearner


@with_constructor
class AutoForest(Forest[Any]):
    """The base of the forests that tune themselves.

    Parameters
    ----------
    max_trees : int or None
        The most trees. It grows as many as still help, and at least 100 if it may. `None` is 300,
        or down to 100 on a table of over 100,000 rows.
    max_bytes : int or None
        The largest size of the saved model. See docs/tuning.md#a-size-budget.
    categorical_features : list, "from_dtype" or None
        A mask, positions or names of further columns to read as categories, or of identifiers to
        keep. See docs/input.md#categories and docs/input.md#identifiers.

    Attributes
    ----------
    best_params_ : dict
        The chosen `max_features`, `min_samples_split`, `shrinkage`, `splitter` and `n_estimators`.
    tuning_ : dict
        A table of all the candidates and their losses. See docs/tuning.md#the-search.
    oob_score_ : float
        The accuracy or R² of the out-of-bag predictions. See docs/tuning.md#the-score.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each row's out-of-bag probabilities, calibrated on other rows.
    oob_prediction_ : ndarray of shape (n_rows,)
        Each row's out-of-bag prediction, calibrated on other rows.
    oob_error_curve_ : ndarray of shape (n_estimators,)
        The error as trees are added, before calibration.
    """

    max_trees: int | None = None
    max_bytes: int | None = None
    categorical_features: Any = None

    # These are no parameters here: the search needs them as they are.
    bootstrap: ClassVar[bool] = True  # type: ignore[misc]
    max_samples: ClassVar[None] = None  # type: ignore[misc]
    replace: ClassVar[bool] = True  # type: ignore[misc]
    stratify: ClassVar[bool] = False  # type: ignore[misc]
    oob_score: ClassVar[bool] = True  # type: ignore[misc]
    tree_weights: ClassVar[None] = None  # type: ignore[misc]
    warm_start: ClassVar[bool] = False  # type: ignore[misc]
    n_estimators: ClassVar[int] = MOST_TREES  # type: ignore[misc]

    best_params_: dict[str, Any] = field(init=False)
    tuning_: dict[str, Array] = field(init=False)

    _trees: ClassVar[dict[str, type[Tree]]]  # by splitter

    def _recipe(self) -> Recipe:
        return Recipe(self._trees["best"](categorical_features=self.categorical_features))

    def _new_seeds(self, n_kept: int) -> list[int]:
        return _core.tree_seeds(self._seed(), self.max_trees or MOST_TREES)

    def _learner(self) -> SearchLearner:
        max_trees = optional_whole("max_trees", self.max_trees, 1)
        if max_trees and max_trees > MAX_TREES:
            raise invalid("max_trees", max_trees, f"at most {MAX_TREES}")
        plain = super()._learner()
        return SearchLearner(
            **{field.name: getattr(plain, field.name) for field in fields(plain)},
            limits_trees=max_trees is None,
            max_bytes=optional_whole("max_bytes", self.max_bytes, 1),
        )

    def _adopt(self, fitted: Fitted) -> Self:
        if best := dict(fitted.get("best_params_", {})):
            kind, _ = self._trees[best.pop("splitter")], best.pop("n_estimators")
            fitted |= {"estimator_": kind(categorical_features=self.categorical_features, **best)}
        return super()._adopt(fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@public_estimator
class AutoForestClassifier(Classifier, AutoForest):
    """A forest for classes that tunes and calibrates itself, on the rows that its trees left out.

    It chooses how many columns a node tries, the splitter, the node size, the shrinkage and the
    number of trees, by the Brier score. See docs/tuning.md.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from forestrs import AutoForestClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> forest = AutoForestClassifier().fit(X, y)
    >>> forest.oob_score_ > 0.95
    True
    >>> sorted(forest.best_params_)
    ['max_features', 'min_samples_split', 'n_estimators', 'shrinkage', 'splitter']
    """

    random_state: Seed = 0

    oob_decision_function_: Probabilities = field(init=False)

    _trees: ClassVar = {"best": DecisionTreeClassifier, "random": ExtraTreeClassifier}

    def _class_weight(self) -> ClassWeight:
        # The loss and the calibration must weigh the classes too, or they would undo the balance.
        is_by_tree = (
            isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"
        )
        return "balanced" if is_by_tree else self.class_weight


@public_estimator
class AutoForestRegressor(Regressor, AutoForest):
    """A forest for numbers that tunes and calibrates itself, on the rows that its trees left out.

    It chooses how many columns a node tries, the splitter, the node size, the shrinkage and the
    number of trees, by the squared error. See docs/tuning.md.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import AutoForestRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = AutoForestRegressor(max_bytes=50_000).fit(X, y)
    >>> forest.oob_score_ > 0.4, len(forest.model_.to_bytes()) <= 50_000
    (True, True)
    """

    random_state: Seed = 0

    oob_prediction_: Floats = field(init=False)

    predict_interval = _predict_interval

    _trees: ClassVar = {"best": DecisionTreeRegressor, "random": ExtraTreeRegressor}
