"""The parameters that shape a tree, and their translation into the core's settings."""

import math
from typing import Any

import numpy as np

from .._core import Schema
from .._policies import CostComplexity, ErrorBased, MissingPolicy, ReducedError
from .._types import Array, Floats
from .._utils.validation import (
    choice,
    flag,
    invalid,
    is_share,
    is_whole,
    optional_whole,
    real,
    whole,
)
from .constructor import with_constructor

_CLASS_CRITERIA = ("gini", "entropy", "log_loss", "gain_ratio", "misclassification")
_NUMBER_CRITERIA = ("squared_error", "friedman_mse", "absolute_error", "poisson")
# Friedman's improvement orders splits exactly as squared error does.
CRITERION_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_STAGED = {"fractional": MissingPolicy(), "fill": MissingPolicy("fill", "fill", "fill")}
_PRUNINGS = {
    "error_based": ErrorBased(),
    "reduced_error": ReducedError(),
    "cost_complexity": CostComplexity(),
}
_ID3_BINS = 10
_MOST_GROUPS = 20


@with_constructor
class TreeParameters:
    """What trees and the scikit-learn forests share. `docs/parameters.md` describes each."""

    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    branching: str = "binary"
    categorical_features: Any = None
    max_bins: int | None = None
    binning: str = "quantile"
    level_penalty: bool = True
    missing: str | MissingPolicy = "learn"
    max_surrogates: int = 5
    min_impurity: float = 0.0
    pruning: str | ErrorBased | ReducedError | CostComplexity | None = None

    def _needs_one_output(self) -> bool:
        is_error_based = isinstance(self.pruning, ErrorBased) or self.pruning == "error_based"
        return is_error_based or self.binning == "mdl" or self.criterion == "misclassification"


def tree_settings(
    tree: TreeParameters, algorithm: str, splitter: str, schema: Schema, targets: Floats
) -> dict[str, Any]:
    """The core's `TreeSettings` for a table with this schema and these targets."""
    n_rows, classifies = len(targets), bool(schema.classes)
    criterion = choice(
        "criterion", tree.criterion, _CLASS_CRITERIA if classifies else _NUMBER_CRITERIA
    )
    return {
        "algorithm": algorithm,
        "criterion": CRITERION_SYNONYMS.get(criterion, criterion),
        "splitter": choice("splitter", splitter, ("best", "random")),
        "branching": choice("branching", tree.branching, ("binary", "multiway")),
        "binning": _binning(tree, algorithm),
        "level_penalty": flag("level_penalty", tree.level_penalty),
        "missing": _missing(tree),
        "max_features": count_features(tree.max_features, schema.n_features),
        "max_depth": optional_whole("max_depth", tree.max_depth, 1),
        "max_leaf_nodes": optional_whole("max_leaf_nodes", tree.max_leaf_nodes, 2),
        "min_samples_split": _count_rows("min_samples_split", tree.min_samples_split, 2, n_rows),
        "min_samples_leaf": _count_rows("min_samples_leaf", tree.min_samples_leaf, 1, n_rows),
        "min_weight_fraction_leaf": real("min_weight_fraction_leaf", tree.min_weight_fraction_leaf),
        "min_impurity": real("min_impurity", tree.min_impurity),
        "min_impurity_decrease": real("min_impurity_decrease", tree.min_impurity_decrease),
        "monotonic_cst": _directions(tree.monotonic_cst, schema),
        "pruning": _pruning(tree.pruning, targets),
        "ccp_alpha": real("ccp_alpha", tree.ccp_alpha),
    }


def count_features(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str) and max_features in ("sqrt", "log2"):
        return max(int(getattr(math, max_features)(n_features)), 1)
    if is_share(max_features):
        return max(int(max_features * n_features), 1)
    if is_whole(max_features) and max_features >= 1:
        return min(int(max_features), n_features)
    raise invalid(
        "max_features", max_features, "a count, a share in (0, 1], 'sqrt', 'log2' or None"
    )


def _count_rows(name: str, value: Any, least: int, n_rows: int) -> int:
    if is_share(value):
        return max(math.ceil(value * n_rows), least)
    if is_whole(value):
        return whole(name, value, least)
    raise invalid(name, value, f"a count of at least {least}, or a share in (0, 1]")


def _binning(tree: TreeParameters, algorithm: str) -> dict[str, int | None] | None:
    method = choice("binning", tree.binning, ("quantile", "uniform", "mdl"))
    max_bins = optional_whole("max_bins", tree.max_bins, 2)
    if max_bins is None and method != "mdl":
        return {method: _ID3_BINS} if algorithm == "id3" else None
    return {method: max_bins}


def _missing(tree: TreeParameters) -> Any:
    max_surrogates = whole("max_surrogates", tree.max_surrogates, 0)
    policy = tree.missing
    if not isinstance(policy, MissingPolicy):
        name = choice("missing", policy, ("learn", "surrogate", "error", *_STAGED))
        if name not in _STAGED:
            return {name: max_surrogates} if name == "surrogate" else name
        policy = _STAGED[name]
    return {"staged": (policy.evaluate, policy.partition, policy.predict)}


def _directions(monotonic_cst: Any, schema: Schema) -> list[int]:
    if monotonic_cst is None:
        return []
    if isinstance(monotonic_cst, dict):
        if unknown := set(monotonic_cst) - set(schema.names):
            raise ValueError(
                f"Parameter 'monotonic_cst' names {unknown.pop()!r}, which is not a column of X."
            )
        monotonic_cst = [monotonic_cst.get(name, 0) for name in schema.names]
    directions = np.asarray(monotonic_cst)
    if directions.ndim != 1 or not len(directions) or not np.isin(directions, (-1, 0, 1)).all():
        raise invalid("monotonic_cst", monotonic_cst, "None, or -1, 0 or 1 for each column")
    return [int(direction) for direction in directions]


def _pruning(pruning: Any, targets: Floats) -> dict[str, Any] | None:
    match _PRUNINGS[choice("pruning", pruning, _PRUNINGS)] if isinstance(pruning, str) else pruning:
        case None:
            return None
        case ErrorBased(confidence, raising):
            return {"error_based": {"confidence": float(confidence), "raising": bool(raising)}}
        case ReducedError(fraction):
            return {"reduced_error": {"fraction": float(fraction)}}
        case CostComplexity(cp, cv, rule):
            folds = _folds(cv, targets)
            return {
                "cost_complexity": {
                    "cp": float(cp),
                    "folds": folds,
                    "one_standard_error": rule == "1se",
                }
            }
    raise invalid(
        "pruning", pruning, "None, a method's name, ErrorBased, ReducedError or CostComplexity"
    )


def _folds(cv: Any, targets: Floats) -> dict[str, Any] | None:
    if cv is None:
        return None
    if is_whole(cv):
        n_folds = whole("cv", cv, 2)
        if not _cycles(targets[:, 0], n_folds):
            return {"count": n_folds}
        cv = _dealt_folds(targets[:, 0], n_folds)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise invalid("cv", cv, "None, a fold count or a splitter")
    splits = (
        cv.split(targets, targets.squeeze(1) if targets.shape[1] == 1 else targets)
        if hasattr(cv, "split")
        else cv
    )
    rows = np.arange(len(targets))
    return {
        "given": [
            {"train": rows[train].tolist(), "test": rows[test].tolist()} for train, test in splits
        ]
    }


def _cycles(target: Floats, n_folds: int) -> bool:
    """Whether the target repeats in step with the folds `i % n_folds`, by a chi-squared test."""
    from scipy.special import chdtrc

    if len(target) < 2 * n_folds:
        return False
    distinct, groups = np.unique(target, return_inverse=True)
    if len(distinct) > _MOST_GROUPS:
        groups = groups * _MOST_GROUPS // len(distinct)
    n_groups, folds = groups.max() + 1, np.arange(len(target)) % n_folds
    counts = np.bincount(folds * n_groups + groups, minlength=n_folds * n_groups)
    expected = np.outer(np.bincount(folds), np.bincount(groups)).ravel() / len(target)
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(n_groups > 1 and chdtrc((n_folds - 1) * (n_groups - 1), statistic) < 1e-3)


def _dealt_folds(target: Floats, n_folds: int) -> list[tuple[Array, Array]]:
    """Masks of training and test rows, dealt out by target, and at random among equal ones."""
    shuffled = np.random.default_rng(0).permutation(len(target))
    folds = np.empty(len(target), np.intp)
    folds[shuffled[np.argsort(target[shuffled], kind="stable")]] = np.arange(len(target)) % n_folds
    return [(folds != fold, folds == fold) for fold in range(n_folds)]
