"""Single trees. Each class is a set of defaults for the one engine."""

from typing import ClassVar

from .._core_types import Algorithm
from .base import Classifier, Regressor
from .base_tree import Tree
from .constructor import public_estimator, with_constructor
from .params import (
    Binning,
    Branching,
    ClassCriterion,
    MaxFeatures,
    Missing,
    NumberCriterion,
    Pruning,
    Splitter,
)


@public_estimator
class DecisionTreeClassifier(Classifier, Tree):
    """A classification tree, with scikit-learn's parameters and defaults, that reads raw tables.

    Examples
    --------
    >>> from forestrs import DecisionTreeClassifier
    >>> X = {"plan": ["free", "free", "pro", "pro"], "age": [25, 52, None, 31]}
    >>> y = ["leaves", "leaves", "stays", "stays"]
    >>> tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    >>> tree.predict_one({"plan": "pro", "age": 40})
    'stays'
    """

    criterion: ClassCriterion = "gini"


@public_estimator
class DecisionTreeRegressor(Regressor, Tree):
    """A regression tree, with scikit-learn's parameters and defaults, that reads raw tables.

    Examples
    --------
    >>> from forestrs import DecisionTreeRegressor
    >>> X = {"rooms": [1, 2, 4, 5], "area": ["north", "south", "north", "south"]}
    >>> tree = DecisionTreeRegressor(max_depth=1).fit(X, [90, 110, 240, 260])
    >>> tree.predict({"rooms": [2, 6], "area": ["north", "north"]})
    array([100., 250.])
    """

    criterion: NumberCriterion = "squared_error"


@public_estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that tries one random cut of each drawn column.

    It is meant for ensembles, such as `ExtraTreesClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from forestrs import ExtraTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreeClassifier(random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    splitter: Splitter = "random"
    max_features: MaxFeatures = "sqrt"


@public_estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that tries one random cut of each drawn column.

    It is meant for ensembles, such as `ExtraTreesRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import ExtraTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ExtraTreeRegressor(max_depth=3, random_state=0).fit(X, y).get_n_leaves()
    8
    """

    splitter: Splitter = "random"
    max_features: MaxFeatures = 1.0


@public_estimator
class ID3Classifier(Classifier, Tree):
    """Quinlan's ID3: information gain, one branch per level, and no pruning.

    Numeric columns are first cut into intervals by Fayyad and Irani's MDL rule. See
    docs/algorithms.md.

    Examples
    --------
    >>> from forestrs import ID3Classifier, export_text
    >>> X = {"outlook": ["sunny", "sunny", "overcast", "rain", "rain"]}
    >>> tree = ID3Classifier().fit(X, ["no", "no", "yes", "yes", "yes"])
    >>> print(export_text(tree, missing=False))
    all rows: class = yes (60.0%) from 5 rows
    ├─ outlook = overcast: yes (100.0%) from 1 row
    ├─ outlook = rain: yes (100.0%) from 2 rows
    └─ outlook = sunny: no (100.0%) from 2 rows
    """

    criterion: ClassCriterion = "entropy"
    branching: Branching = "multiway"
    binning: Binning = "mdl"
    level_penalty: bool = False
    missing: Missing = "fractional"

    _algorithm: ClassVar[Algorithm] = "id3"


@public_estimator
class C45Classifier(Classifier, Tree):
    """C4.5 release 8, as Weka's J48 has it: gain ratio, fractional rows and error-based pruning.

    Its limits on rows, such as `min_samples_leaf`, count weight. See docs/algorithms.md.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from forestrs import C45Classifier
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = C45Classifier().fit(X, y)
    >>> tree.get_n_leaves(), tree.score(X, y)
    (5, 0.98)
    """

    criterion: ClassCriterion = "gain_ratio"
    min_samples_leaf: int | float = 2
    branching: Branching = "multiway"
    level_penalty: bool = False
    missing: Missing = "fractional"
    pruning: Pruning = "error_based"

    _algorithm: ClassVar[Algorithm] = "c45"


@with_constructor
class _CART(Tree):
    """rpart's defaults."""

    max_depth: int | None = 30
    min_samples_split: int | float = 20
    min_samples_leaf: int | float = 7
    level_penalty: bool = False
    missing: Missing = "surrogate"
    pruning: Pruning = "cost_complexity"

    _algorithm: ClassVar[Algorithm] = "cart"


@public_estimator
class CARTClassifier(Classifier, _CART):
    """CART, as rpart has it: Gini, surrogate splits, and cost-complexity pruning at `cp=0.01`.

    See docs/algorithms.md.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from forestrs import CARTClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> CARTClassifier().fit(X, y).cp_table_["rel_error"]
    array([1.  , 0.5 , 0.06])
    """

    criterion: ClassCriterion = "gini"


@public_estimator
class CARTRegressor(Regressor, _CART):
    """CART, as rpart has it: squared error, surrogate splits, and pruning at `cp=0.01`.

    See docs/algorithms.md.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from forestrs import CARTRegressor, CostComplexity
    >>> X, y = load_diabetes(return_X_y=True)
    >>> CARTRegressor(pruning=CostComplexity(cv=10)).fit(X, y).get_n_leaves()
    4
    """

    criterion: NumberCriterion = "squared_error"
