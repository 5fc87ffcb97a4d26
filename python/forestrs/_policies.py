"""Values for the `missing` and `pruning` parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from ._utils.docstrings import documented, public
from ._utils.validation import choice, flag, real

type Evaluate = Literal["ignore", "fill", "discount", "infer"]
type Partition = Literal["ignore", "fill", "random", "fractional", "all", "branch", "infer"]
type Predict = Literal["branch", "fill", "infer", "combine", "halt"]
type Rule = Literal["1se", "min"]


@public
@documented()
@dataclass(frozen=True)
class MissingPolicy:
    """One of Quinlan's options for each stage. The default is C4.5's, `missing="fractional"`.

    See docs/missing-values.md.

    Parameters
    ----------
    evaluate : "ignore", "fill", "discount" or "infer"
        How rows that lack a column count while its splits are scored.
    partition : "ignore", "fill", "random", "fractional", "all", "branch" or "infer"
        Where such a training row goes once the column is chosen.
    predict : "branch", "fill", "infer", "combine" or "halt"
        What is predicted for a row that lacks the tested column. `"branch"` needs
        `partition="branch"`.

    Examples
    --------
    Give missing values a branch of their own:

    >>> from forestrs import ID3Classifier, MissingPolicy
    >>> policy = MissingPolicy("ignore", "branch", "branch")
    >>> tree = ID3Classifier(missing=policy).fit({"plan": ["free", "pro", None]}, ["a", "b", "c"])
    >>> tree.predict_one({"plan": None})
    'c'
    """

    evaluate: Evaluate = "discount"
    partition: Partition = "fractional"
    predict: Predict = "combine"

    def __post_init__(self) -> None:
        choice("evaluate", self.evaluate, get_args(Evaluate.__value__))
        choice("partition", self.partition, get_args(Partition.__value__))
        choice("predict", self.predict, get_args(Predict.__value__))


@public
@documented()
@dataclass(frozen=True)
class ErrorBased:
    """C4.5's pruning, by a pessimistic estimate of each leaf's errors.

    See docs/algorithms.md#error-based.

    Parameters
    ----------
    confidence : float
        In (0, 0.5]. Smaller prunes more.
    raising : bool
        Whether a node may be replaced by its heaviest subtree.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from forestrs import C45Classifier, ErrorBased
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> C45Classifier().fit(X, y).get_n_leaves()
    13
    >>> C45Classifier(pruning=ErrorBased(confidence=0.01)).fit(X, y).get_n_leaves()
    7
    """

    confidence: float = 0.25
    raising: bool = True

    def __post_init__(self) -> None:
        real("confidence", self.confidence)
        flag("raising", self.raising)


@public
@documented()
@dataclass(frozen=True)
class ReducedError:
    """Keeps a subtree only if it beats a leaf on held-out rows.

    See docs/algorithms.md#reduced-error.

    Parameters
    ----------
    fraction : float
        The share of rows held out. It is unused if `fit` is given `X_val` and `y_val`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from forestrs import DecisionTreeClassifier, ReducedError
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> DecisionTreeClassifier(pruning=ReducedError(0.3), random_state=0).fit(X, y).get_n_leaves()
    9
    """

    fraction: float = 0.25

    def __post_init__(self) -> None:
        real("fraction", self.fraction)


@public
@documented()
@dataclass(frozen=True)
class CostComplexity:
    """rpart's weakest-link pruning. It leaves `cp_table_` on the fitted tree.

    See docs/algorithms.md#cost-complexity.

    Parameters
    ----------
    cp : float
        The share of the root's risk that each split must remove.
    cv : int, scikit-learn splitter or None
        If given, cross-validation chooses among the subtrees that `cp` leaves. With a count, row
        `i` is in fold `i % cv`, unless the target cycles in step with those folds.
    rule : "1se" or "min"
        `"min"` takes the subtree of least cross-validated risk, and `"1se"` the smallest within one
        standard error of that.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from forestrs import CARTClassifier, CostComplexity
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> tree = CARTClassifier(pruning=CostComplexity(cp=0.001, cv=10)).fit(X, y)
    >>> tree.cp_table_["nsplit"].tolist(), tree.get_n_leaves()
    ([0, 1, 3, 4], 4)
    """

    cp: float = 0.01
    cv: Any = None
    rule: Rule = "1se"

    def __post_init__(self) -> None:
        real("cp", self.cp)
        choice("rule", self.rule, get_args(Rule.__value__))
        if isinstance(self.cv, Iterator):  # it would be spent after one fit
            object.__setattr__(self, "cv", list(self.cv))


# The names that stand for an object.
STAGED = {"fractional": MissingPolicy(), "fill": MissingPolicy("fill", "fill", "fill")}
PRUNINGS: dict[str, ErrorBased | ReducedError | CostComplexity] = {
    "error_based": ErrorBased(),
    "reduced_error": ReducedError(),
    "cost_complexity": CostComplexity(),
}
NAMED: dict[str, dict[str, Any]] = {"missing": STAGED, "pruning": PRUNINGS}


def with_options(parameter: str, value: Any, options: dict[str, Any], is_default: bool) -> Any:
    """A copy of the `value` of `missing` or `pruning` with some fields changed.

    A default that has no fields, such as `pruning=None`, gives way to the method that has them.
    """
    named = NAMED[parameter]
    policy: Any = named.get(value) if isinstance(value, str) else value
    for option in options:
        owners = [name for name, own in named.items() if option in vars(own)]
        if not owners:
            known = dict.fromkeys(field.name for own in named.values() for field in fields(own))
            raise ValueError(
                f"Invalid parameter '{parameter}__{option}'. The options of {parameter!r} are "
                f"{', '.join(known)}."
            )
        if policy is None and is_default:
            policy = named[owners[0]]
        if not isinstance(policy, type(named[owners[0]])):
            raise ValueError(
                f"Parameter '{parameter}__{option}' does not apply to "
                f"{parameter}={policy or value!r}. Set {parameter}={owners[0]!r} with it. In a "
                "search, give each method a grid of its own."
            )
    return replace(policy, **options)
