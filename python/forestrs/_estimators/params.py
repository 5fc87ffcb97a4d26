"""The parameters that shape a tree, which single trees and the preset forests share."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, Literal

from numpy.typing import ArrayLike

from .._policies import CostComplexity, ErrorBased, MissingPolicy, ReducedError
from .constructor import with_constructor

type ClassCriterion = Literal["gini", "entropy", "log_loss", "gain_ratio", "misclassification"]
type NumberCriterion = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]
type Splitter = Literal["best", "random"]
type Branching = Literal["binary", "multiway"]
type Binning = Literal["quantile", "uniform", "mdl"]
type MaxFeatures = int | float | Literal["sqrt", "log2"] | None
type MissingName = Literal["learn", "surrogate", "error", "fractional", "fill"]
type Missing = MissingName | MissingPolicy
type PruningName = Literal["error_based", "reduced_error", "cost_complexity"]
type Pruning = PruningName | ErrorBased | ReducedError | CostComplexity | None


@with_constructor
class TreeParameters:
    """What shapes a tree. `Classifier` and `Regressor` each describe their own `criterion`.

    Parameters
    ----------
    max_depth : int or None
        The most splits on a path. See docs/algorithms.md#stopping.
    min_samples_split : int or float
        The fewest rows of a node that splits: a count, or a share of the table's rows, rounded up.
    min_samples_leaf : int or float
        The fewest rows of a branch: a count, or a share of the table's rows, rounded up.
    min_weight_fraction_leaf : float
        The least share of the root's weight in a branch, up to 0.5.
    max_features : int, float, "sqrt", "log2" or None
        How many columns a node draws: a count, a share, a function of their number, or `None` for
        all. If none of them varies, it draws more until one does.
    max_leaf_nodes : int or None
        The most leaves, at least 2. The tree then grows best first.
    min_impurity_decrease : float
        The least gain of a split, times its node's share of the weight.
    ccp_alpha : float
        scikit-learn's cost of a leaf. It applies after `pruning`.
    monotonic_cst : list, dict or None
        For each column 1 (the prediction may only rise with it), -1 (only fall) or 0; or a dict of
        those by column name. For two classes it constrains the probability of `classes_[1]`.
    branching : "binary" or "multiway"
        Whether a split has two branches, or one for each level or bin.
    categorical_features : list, "from_dtype" or None
        A mask, positions or names of further columns to read as categories, or of identifiers to
        keep. Text and categorical columns need no listing, so `None` and `"from_dtype"` add none.
        See docs/input.md#categories and docs/input.md#identifiers.
    max_bins : int or None
        From 2 to 65,536, it first cuts each numeric column into at most that many bins. `None`
        gives exact splits, but in ID3, which always bins. See docs/algorithms.md#bins.
    binning : "quantile", "uniform" or "mdl"
        Bins of equal weight, of equal width, or by Fayyad and Irani's entropy rule, which needs no
        `max_bins`.
    level_penalty : bool
        Whether to rank a categorical column net of the gain that its levels reach by chance. See
        docs/parameters.md#the-level-penalty.
    missing : "learn", "fractional", "surrogate", "fill", "error" or MissingPolicy
        Missing values go to the branch that gains most; down every branch, as in C4.5; by another
        column's split, as in CART; or with the node's mean or mode. `"error"` refuses them. See
        docs/missing-values.md.
    max_surrogates : int
        The most surrogates of a split, under `missing="surrogate"`.
    min_impurity : float
        A node at or below this impurity is a leaf.
    pruning : "error_based", "reduced_error", "cost_complexity" or None
        How the grown tree is cut back. To set a method's options, pass `ErrorBased`, `ReducedError`
        or `CostComplexity` in place of its name. See docs/algorithms.md#pruning.
    shrinkage : float
        The λ of hierarchical shrinkage: a split of a node of weight N moves the prediction by only
        N / (N + λ) of its step. See docs/algorithms.md#shrinkage.
    """

    criterion: ClassCriterion | NumberCriterion = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: MaxFeatures = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: ArrayLike | Mapping[Any, int] | None = None
    branching: Branching = "binary"
    categorical_features: Any = None
    max_bins: int | None = None
    binning: Binning = "quantile"
    level_penalty: bool = True
    missing: Missing = "learn"
    max_surrogates: int = 5
    min_impurity: float = 0.0
    pruning: Pruning = None
    shrinkage: float = 0.0


TREE_PARAMETERS = tuple(signature(TreeParameters).parameters)


def tree_parameters(holder: TreeParameters) -> dict[str, Any]:
    """The tree parameters of an estimator, without its others and without its fitted state."""
    return {name: getattr(holder, name) for name in TREE_PARAMETERS}
