"""The forests. Each class is a set of defaults, and a recipe."""

from dataclasses import field
from typing import Any, ClassVar

from sklearn.base import clone

from .._model import Model
from .._types import Floats, Probabilities
from .._utils.docstrings import documented
from .._utils.validation import invalid
from .base import Classifier, Estimator, Regressor
from .base_forest import Forest, Recipe, Voting
from .base_tree import Tree
from .constructor import public_estimator, with_constructor
from .params import (
    TREE_PARAMETERS,
    ClassCriterion,
    MaxFeatures,
    NumberCriterion,
    TreeParameters,
    tree_parameters,
)
from .tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


@documented(like=Model.predict_interval)
def _predict_interval(self: Estimator, X: Any, coverage: float = 0.9) -> Floats:
    """Predicts a range for each row's target, from the forest's out-of-bag errors.

    The range holds the prediction, and is wider where the trees disagree. A forest that has an
    `oob_score` parameter needs it set. See docs/intervals.md.
    """
    return self._model().predict_interval(X, coverage, self.n_jobs)


@documented(like=Model.predict_quantiles)
def _predict_quantiles(self: Forest[Any], X: Any, q: Any) -> Floats:
    """Predicts quantiles of each row's target, for a forest fitted with `quantiles=True`."""
    return self._model().predict_quantiles(X, q, self.n_jobs)


def _default_tree(self: Forest[Any]) -> Tree:
    """The kind of tree that the forest grows, at its defaults, as in scikit-learn."""
    return type(self._recipe().tree)()


@public_estimator
class RandomForestClassifier(Classifier, Forest[DecisionTreeClassifier], TreeParameters):
    """A random forest for classes, with scikit-learn's parameters and defaults, on raw tables.

    Each tree grows on a bootstrap sample of the rows, and each of its nodes tries a few columns.

    Examples
    --------
    >>> from forestrs import RandomForestClassifier
    >>> X = {"plan": ["free", "free", "pro", "pro"] * 5, "age": [25, 52, None, 31] * 5}
    >>> y = ["leaves", "leaves", "stays", "stays"] * 5
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_
    1.0
    >>> forest.predict_one({"plan": "pro", "age": None})
    'stays'
    """

    criterion: ClassCriterion = "gini"
    max_features: MaxFeatures = "sqrt"
    voting: Voting = "soft"

    oob_decision_function_: Probabilities = field(init=False)

    estimator = property(_default_tree)
    estimator_params: ClassVar = TREE_PARAMETERS

    def _recipe(self) -> Recipe:
        return Recipe(DecisionTreeClassifier(**tree_parameters(self)), voting=self.voting)


@public_estimator
class RandomForestRegressor(Regressor, Forest[DecisionTreeRegressor], TreeParameters):
    """A random forest for numbers, with scikit-learn's parameters and defaults, on raw tables.

    Each tree grows on a bootstrap sample of the rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 1)
    0.4
    >>> forest.predict_interval(X[:5], coverage=0.9).shape
    (5, 2)
    """

    criterion: NumberCriterion = "squared_error"
    max_features: MaxFeatures = 1.0
    quantiles: bool = False

    oob_prediction_: Floats = field(init=False)

    estimator = property(_default_tree)
    estimator_params: ClassVar = TREE_PARAMETERS
    predict_interval = _predict_interval
    predict_quantiles = _predict_quantiles

    def _recipe(self) -> Recipe:
        return Recipe(DecisionTreeRegressor(**tree_parameters(self)), quantiles=self.quantiles)


@public_estimator
class ExtraTreesClassifier(Classifier, Forest[ExtraTreeClassifier], TreeParameters):
    """A forest for classes whose trees try one random cut of each drawn column.

    By default every tree gets all the rows, so out-of-bag results need `bootstrap=True`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from forestrs import ExtraTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict_proba(X[:1])
    array([[1., 0., 0.]])
    """

    criterion: ClassCriterion = "gini"
    max_features: MaxFeatures = "sqrt"
    bootstrap: bool = False
    voting: Voting = "soft"

    oob_decision_function_: Probabilities = field(init=False)

    estimator = property(_default_tree)
    estimator_params: ClassVar = TREE_PARAMETERS

    def _recipe(self) -> Recipe:
        return Recipe(ExtraTreeClassifier(**tree_parameters(self)), voting=self.voting)


@public_estimator
class ExtraTreesRegressor(Regressor, Forest[ExtraTreeRegressor], TreeParameters):
    """A forest for numbers whose trees try one random cut of each drawn column.

    By default every tree gets all the rows, so out-of-bag results need `bootstrap=True`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import ExtraTreesRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = ExtraTreesRegressor(random_state=0).fit(X[:300], y[:300])
    >>> round(forest.score(X[300:], y[300:]), 1)
    0.5
    """

    criterion: NumberCriterion = "squared_error"
    max_features: MaxFeatures = 1.0
    bootstrap: bool = False
    quantiles: bool = False

    oob_prediction_: Floats = field(init=False)

    estimator = property(_default_tree)
    estimator_params: ClassVar = TREE_PARAMETERS
    predict_interval = _predict_interval
    predict_quantiles = _predict_quantiles

    def _recipe(self) -> Recipe:
        return Recipe(ExtraTreeRegressor(**tree_parameters(self)), quantiles=self.quantiles)


@with_constructor
class _GivenTree:
    """Takes the place of `TreeParameters`, in a forest that is given its tree.

    Parameters
    ----------
    tree : forestrs tree or None
        The unfitted tree to bag. `None` is a default decision tree. Give one for a search to reach
        its parameters, as in `tree__max_depth`. Its `random_state`, `n_jobs` and `verbose` give way
        to the forest's.
    """

    tree: Tree | None = field(default=None, kw_only=False)

    def _copy_of_tree(self, default: type[Tree], example: str) -> Tree:
        if self.tree is None:
            return default()
        if not (isinstance(self.tree, Tree) and self.tree._classifies == default._classifies):
            raise invalid(
                "tree", self.tree, f"a forestrs tree for the same task, such as {example}"
            )
        tree: Tree = clone(self.tree)
        return tree


@public_estimator
class ForestClassifier(Classifier, Forest[Any], _GivenTree):
    """Bags any classification tree, such as C4.5 or CART.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from forestrs import C45Classifier, ForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = C45Classifier(max_features="sqrt")
    >>> forest = ForestClassifier(tree, 25, random_state=0).fit(X, y)
    >>> forest.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    voting: Voting = "soft"

    oob_decision_function_: Probabilities = field(init=False)

    def _recipe(self) -> Recipe:
        tree = self._copy_of_tree(DecisionTreeClassifier, "C45Classifier()")
        return Recipe(tree, voting=self.voting)


@public_estimator
class ForestRegressor(Regressor, Forest[Any], _GivenTree):
    """Bags any regression tree, such as CART.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import CARTRegressor, ForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = ForestRegressor(CARTRegressor(pruning=None), oob_score=True, random_state=0)
    >>> round(forest.fit(X, y).oob_score_, 1)
    0.4
    """

    quantiles: bool = False

    oob_prediction_: Floats = field(init=False)

    predict_interval = _predict_interval
    predict_quantiles = _predict_quantiles

    def _recipe(self) -> Recipe:
        tree = self._copy_of_tree(DecisionTreeRegressor, "CARTRegressor()")
        return Recipe(tree, quantiles=self.quantiles)
