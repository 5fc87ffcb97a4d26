"""The forests. Each class says which tree it bags."""

from dataclasses import field
from inspect import signature
from typing import Any, ClassVar

from .._utils.validation import invalid
from .base import Classifier, Regressor
from .constructor import with_constructor
from .insights import InsightfulForest, RegressionForest
from .params import TreeParameters
from .tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    Tree,
)


@with_constructor
class _Voting(Classifier, InsightfulForest):
    voting: str = "soft"


@with_constructor
class _Preset(TreeParameters, InsightfulForest):
    """A forest that takes its trees' parameters itself, as scikit-learn's do."""

    _tree_class: ClassVar[type[Tree]]
    estimator_params: ClassVar[tuple[str, ...]] = tuple(signature(TreeParameters).parameters)

    def _tree(self) -> Tree:
        return self._tree_class(**{name: getattr(self, name) for name in self.estimator_params})

    def _fresh_tree(self) -> Tree:
        return self._tree()

    @property
    def estimator(self) -> Tree:
        """The kind of tree that the forest grows, at its defaults, as in scikit-learn."""
        return self._tree_class()


@with_constructor
class RandomForestClassifier(_Voting, _Preset):
    """A random forest for classes, with scikit-learn's parameters and defaults, on raw tables."""

    max_features: int | float | str | None = "sqrt"

    _tree_class: ClassVar[type[Tree]] = DecisionTreeClassifier


@with_constructor
class RandomForestRegressor(RegressionForest, _Preset):
    """A random forest for numbers, with scikit-learn's parameters and defaults, on raw tables."""

    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0

    _tree_class: ClassVar[type[Tree]] = DecisionTreeRegressor


@with_constructor
class ExtraTreesClassifier(_Voting, _Preset):
    """A forest for classes whose trees try one random cut of each drawn column."""

    max_features: int | float | str | None = "sqrt"
    bootstrap: bool = False

    _tree_class: ClassVar[type[Tree]] = ExtraTreeClassifier


@with_constructor
class ExtraTreesRegressor(RegressionForest, _Preset):
    """A forest for numbers whose trees try one random cut of each drawn column."""

    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0
    bootstrap: bool = False

    _tree_class: ClassVar[type[Tree]] = ExtraTreeRegressor


@with_constructor
class _HasTree:
    """Its own base, so that `tree` comes first among the positional parameters."""

    tree: Any = field(default=None, kw_only=False)


def _given_tree(tree: Any, default: type[Tree], task: type, example: str) -> Tree:
    if tree is None:
        return default()
    if not (isinstance(tree, Tree) and isinstance(tree, task)):
        raise invalid("tree", tree, f"a forestrs tree for the same task, such as {example}()")
    return tree


@with_constructor
class ForestClassifier(_Voting, _HasTree):
    """Bags any classification tree: `ForestClassifier(C45Classifier(max_features="sqrt"))`.

    The default tree is `DecisionTreeClassifier()`, which gives plain bagging. The tree's own
    `random_state`, `n_jobs` and `verbose` give way to the forest's.
    """

    def _tree(self) -> Tree:
        return _given_tree(self.tree, DecisionTreeClassifier, Classifier, "C45Classifier")


@with_constructor
class ForestRegressor(RegressionForest, _HasTree):
    """Bags any regression tree: `ForestRegressor(CARTRegressor(pruning=None))`.

    The default tree is `DecisionTreeRegressor()`, which gives plain bagging. The tree's own
    `random_state`, `n_jobs` and `verbose` give way to the forest's.
    """

    def _tree(self) -> Tree:
        return _given_tree(self.tree, DecisionTreeRegressor, Regressor, "CARTRegressor")
