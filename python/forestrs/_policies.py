"""Values for the `missing` and `pruning` parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ._utils.validation import choice, flag, real


@dataclass(frozen=True)
class MissingPolicy:
    """One of Quinlan's options for each stage. The default is C4.5's, `missing="fractional"`.

    Parameters
    ----------
    evaluate
        How rows that lack a column count while its splits are scored.
    partition
        Where such a training row goes once the column is chosen.
    predict
        What is predicted for a row that lacks the tested column. `"branch"` needs
        `partition="branch"`.
    """

    evaluate: Literal["ignore", "fill", "discount", "infer"] = "discount"
    partition: Literal["ignore", "fill", "random", "fractional", "all", "branch", "infer"] = (
        "fractional"
    )
    predict: Literal["branch", "fill", "infer", "combine", "halt"] = "combine"

    def __post_init__(self) -> None:
        choice("evaluate", self.evaluate, ("ignore", "fill", "discount", "infer"))
        choice(
            "partition",
            self.partition,
            ("ignore", "fill", "random", "fractional", "all", "branch", "infer"),
        )
        choice("predict", self.predict, ("branch", "fill", "infer", "combine", "halt"))


@dataclass(frozen=True)
class ErrorBased:
    """C4.5's pruning, by a pessimistic estimate of each leaf's errors.

    Parameters
    ----------
    confidence
        In (0, 0.5]. Smaller prunes more.
    raising
        Whether a node may be replaced by its heaviest subtree.
    """

    confidence: float = 0.25
    raising: bool = True

    def __post_init__(self) -> None:
        real("confidence", self.confidence)
        flag("raising", self.raising)


@dataclass(frozen=True)
class ReducedError:
    """Keeps a subtree only if it beats a leaf on held-out rows.

    Parameters
    ----------
    fraction
        The share of rows held out. It is unused if `fit` is given `X_val` and `y_val`.
    """

    fraction: float = 0.25

    def __post_init__(self) -> None:
        real("fraction", self.fraction)


@dataclass(frozen=True)
class CostComplexity:
    """rpart's weakest-link pruning. It leaves `cp_table_` on the fitted tree.

    Parameters
    ----------
    cp
        The share of the root's risk that each split must remove.
    cv
        A fold count or a scikit-learn splitter. If given, cross-validation chooses among the
        subtrees that `cp` leaves. With a count, row `i` is in fold `i % cv`, unless the target
        cycles in step with those folds.
    rule
        `"min"` takes the subtree of least cross-validated risk, and `"1se"` the smallest within one
        standard error of that.
    """

    cp: float = 0.01
    cv: Any = None
    rule: Literal["1se", "min"] = "1se"

    def __post_init__(self) -> None:
        real("cp", self.cp)
        choice("rule", self.rule, ("1se", "min"))
        if isinstance(self.cv, Iterator):  # it would be spent after one fit
            object.__setattr__(self, "cv", list(self.cv))
