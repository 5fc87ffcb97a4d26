"""Single trees. Each class is a set of defaults for the one engine."""

from typing import Any, ClassVar

from sklearn.base import clone
from sklearn.utils import Bunch

from .._model import Model
from .._nodes import decision_path
from .._policies import CostComplexity, ErrorBased, MissingPolicy, ReducedError
from .._render.export import notebook_picture
from .._types import Array, Indices
from .._utils.validation import threads
from .base import Classifier, Estimator, Regressor
from .constructor import with_constructor
from .params import TreeParameters, count_features
from .training import Data
from .tree_view import TreeView


@with_constructor
class Tree(TreeParameters, Estimator):
    splitter: str = "best"

    _algorithm: ClassVar[str] = "standard"

    def _template(self) -> tuple[TreeParameters, str, str]:
        return self, self._algorithm, self.splitter

    def _train(self, data: Data) -> dict[str, Any]:
        training = self._training(data, getattr(self, "class_weight", None))
        core, cp_tables = self._grow(training, [self._seed()])
        return self._fitted(Model(core), cp_tables)

    def _fitted(self, model: Model, cp_tables: list[Array]) -> dict[str, Any]:
        fitted = {
            "model_": model,
            "max_features_": count_features(self.max_features, model.n_features_in_),
        }
        return fitted | {"cp_table_": cp_tables[0]} if cp_tables else fitted

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted tree draws itself."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        is_drawn = "text/html" in bundle and hasattr(self, "model_")
        return bundle | notebook_picture(self) if is_drawn else bundle

    @property
    def tree_(self) -> TreeView:
        """scikit-learn's node arrays, read-only. A tree with multiway splits has none."""
        view: TreeView = self._view("tree", TreeView)
        return view

    def apply(self, X: Any, check_input: bool = True) -> Indices:
        """The number of each row's leaf, or of the node where a gap halts or divides it."""
        return self._model().apply(X, self.n_jobs)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes that marks the nodes that each row visits."""
        return decision_path(self._model(), X, threads(self.n_jobs))

    def get_n_nodes(self) -> int:
        """The number of nodes."""
        return self._model()._core.tree_size(0)[0]

    def get_n_leaves(self) -> int:
        """The number of leaves, including those of levels that no training row had."""
        return self._model()._core.tree_size(0)[1]

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        return self._model()._core.tree_size(0)[2]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree of this data shrinks, and its leaves' `impurities`."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = whole.model_._core.pruning_path(0).T
        return Bunch(ccp_alphas=alphas, impurities=impurities)


@with_constructor
class DecisionTreeClassifier(Classifier, Tree):
    """A classification tree, with scikit-learn's parameters and defaults, that reads raw tables."""


@with_constructor
class DecisionTreeRegressor(Regressor, Tree):
    """A regression tree, with scikit-learn's parameters and defaults, that reads raw tables."""

    criterion: str = "squared_error"


@with_constructor
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that tries one random cut of each drawn column."""

    splitter: str = "random"
    max_features: int | float | str | None = "sqrt"


@with_constructor
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that tries one random cut of each drawn column."""

    splitter: str = "random"
    max_features: int | float | str | None = 1.0


@with_constructor
class ID3Classifier(Classifier, Tree):
    """Quinlan's ID3: information gain, one branch per level, and no pruning.

    Numeric columns are first cut into intervals by Fayyad and Irani's MDL rule.
    """

    criterion: str = "entropy"
    branching: str = "multiway"
    binning: str = "mdl"
    level_penalty: bool = False
    missing: str | MissingPolicy = "fractional"

    _algorithm: ClassVar[str] = "id3"


@with_constructor
class C45Classifier(Classifier, Tree):
    """C4.5 release 8, as Weka's J48 has it: gain ratio, fractional gaps, error-based pruning."""

    criterion: str = "gain_ratio"
    min_samples_leaf: int | float = 2
    branching: str = "multiway"
    level_penalty: bool = False
    missing: str | MissingPolicy = "fractional"
    pruning: str | ErrorBased | ReducedError | CostComplexity | None = "error_based"

    _algorithm: ClassVar[str] = "c45"


@with_constructor
class _CART(Tree):
    max_depth: int | None = 30
    min_samples_split: int | float = 20
    min_samples_leaf: int | float = 7
    level_penalty: bool = False
    missing: str | MissingPolicy = "surrogate"
    pruning: str | ErrorBased | ReducedError | CostComplexity | None = "cost_complexity"

    _algorithm: ClassVar[str] = "cart"


@with_constructor
class CARTClassifier(Classifier, _CART):
    """CART, as rpart has it: Gini, surrogate splits, and cost-complexity pruning at `cp=0.01`."""


@with_constructor
class CARTRegressor(Regressor, _CART):
    """CART, as rpart has it: squared error, surrogate splits, and pruning at `cp=0.01`."""

    criterion: str = "squared_error"
