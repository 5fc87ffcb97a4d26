"""Checks a tree's parameters, and translates them into the core's settings."""

import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from .._core import Schema
from .._core_types import Algorithm, TreeSettings, Variant
from .._policies import PRUNINGS, STAGED, CostComplexity, ErrorBased, MissingPolicy, ReducedError
from .._types import Codes, Floats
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
from .folds import pruning_folds
from .params import (
    Binning,
    Branching,
    ClassCriterion,
    MissingName,
    NumberCriterion,
    Splitter,
    TreeParameters,
)

# Friedman's improvement orders splits exactly as squared error does.
CRITERION_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_ID3_BINS = 10


@dataclass(frozen=True)
class TreeSpec:
    """All that an estimator says about one tree. Some of it can be checked only against a table."""

    parameters: TreeParameters
    algorithm: Algorithm
    splitter: Splitter
    classifies: bool
    class_weight: Any

    @property
    def needs_one_output(self) -> bool:
        tree = self.parameters
        is_error_based = isinstance(tree.pruning, ErrorBased) or tree.pruning == "error_based"
        return is_error_based or tree.binning == "mdl" or tree.criterion == "misclassification"

    @property
    def is_monotonic(self) -> bool:
        given: Any = self.parameters.monotonic_cst
        return bool(np.any(list(given.values()) if isinstance(given, dict) else given))


def tree_settings(
    spec: TreeSpec, schema: Schema, targets: Floats, groups: Codes | None = None
) -> TreeSettings:
    """The core's settings for a table with this schema, and these targets and groups."""
    tree, n_rows = spec.parameters, len(targets)
    criteria = get_args((ClassCriterion if spec.classifies else NumberCriterion).__value__)
    criterion = choice("criterion", tree.criterion, criteria)
    return {
        "algorithm": spec.algorithm,
        "criterion": CRITERION_SYNONYMS.get(criterion, criterion),
        "splitter": choice("splitter", spec.splitter, get_args(Splitter.__value__)),
        "branching": choice("branching", tree.branching, get_args(Branching.__value__)),
        "binning": _binning(tree, spec.algorithm),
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
        "pruning": _pruning(tree.pruning, targets, groups),
        "ccp_alpha": real("ccp_alpha", tree.ccp_alpha),
        "shrinkage": real("shrinkage", tree.shrinkage),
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


def _binning(tree: TreeParameters, algorithm: Algorithm) -> Variant | None:
    method = choice("binning", tree.binning, get_args(Binning.__value__))
    max_bins = optional_whole("max_bins", tree.max_bins, 2)
    if max_bins is None and method != "mdl":
        return {method: _ID3_BINS} if algorithm == "id3" else None
    return {method: max_bins}


def _missing(tree: TreeParameters) -> Variant:
    max_surrogates = whole("max_surrogates", tree.max_surrogates, 0)
    policy = tree.missing
    if not isinstance(policy, MissingPolicy):
        name = choice("missing", policy, get_args(MissingName.__value__))
        if name not in STAGED:
            return {name: max_surrogates} if name == "surrogate" else name
        policy = STAGED[name]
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


def _pruning(pruning: Any, targets: Floats, groups: Codes | None) -> Variant | None:
    match PRUNINGS[choice("pruning", pruning, PRUNINGS)] if isinstance(pruning, str) else pruning:
        case None:
            return None
        case ErrorBased(confidence, raising):
            return {"error_based": {"confidence": float(confidence), "raising": bool(raising)}}
        case ReducedError(fraction):
            return {"reduced_error": {"fraction": float(fraction)}}
        case CostComplexity(cp, cv, rule):
            folds = pruning_folds(cv, targets, groups)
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
