"""Turns the weights of classes into those of rows."""

from numbers import Real
from typing import Any

import numpy as np

from .._input.scalars import plain
from .._types import Array, Floats


def class_weights(
    class_weight: Any, classes: list[Array], targets: Floats, counted: Array | None
) -> Floats:
    """Each row's weight from its classes, multiplied over the outputs.

    `counted` is how much each row counts when classes are balanced; None for 1 each.
    """
    rules = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(rules) != len(classes) or (isinstance(class_weight, dict) and len(classes) > 1):
        raise ValueError(
            "For multi-output, the number of elements in class_weight should match the number "
            f"of outputs. Give a list of {len(classes)} dicts."
        )
    weights = np.ones(len(targets))
    for rule, labels, codes in zip(rules, classes, targets.T.astype(np.intp), strict=True):
        if isinstance(rule, str) and rule == "balanced":
            per_class = _balanced(codes, counted)
        elif isinstance(rule, dict) and all(isinstance(weight, Real) for weight in rule.values()):
            per_class = _by_label(rule, labels)
        else:
            raise ValueError(
                f"Parameter 'class_weight' must be 'balanced', a dict of numbers or None, "
                f"not {rule!r}."
            )
        if not (np.isfinite(per_class) & (per_class >= 0)).all():
            raise ValueError(
                "Parameter 'class_weight' must hold finite weights that are not negative."
            )
        weights *= per_class[codes]
    if not weights.any():
        raise ValueError("Parameter 'class_weight' is zero for all rows. Give a class some weight.")
    return weights


def _balanced(codes: Array, counted: Array | None) -> Floats:
    # Weights that are out of range are left for the core, which names their row.
    if counted is not None and not (counted.min() >= 0 and 0 < counted.sum() < np.inf):
        counted = None
    counts = np.bincount(codes, counted)
    even = counts.sum() / np.count_nonzero(counts)
    return np.asarray(even / np.where(counts > 0, counts, even))


def _by_label(rule: dict[Any, float], labels: Array) -> Floats:
    """A class that the dict leaves out weighs 1, unless a key that is no class suggests a slip."""
    given = {plain(label, "class_weight"): weight for label, weight in rule.items()}
    # As in scikit-learn, the key 1 also stands for the class "1".
    given = {str(key): weight for key, weight in given.items() if type(key) is int} | given
    keys = [plain(label, "y") for label in labels]
    lacking = [label for label, key in zip(labels.tolist(), keys, strict=True) if key not in given]
    if lacking and len(labels) - len(lacking) != len(rule):
        raise ValueError(f"The classes, {lacking}, are not in class_weight.")
    return np.array([given.get(key, 1.0) for key in keys], dtype=np.float64)
