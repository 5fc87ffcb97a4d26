"""Reads the weights of rows and of classes."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import compute_class_weight

from ._types import Array, Floats


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Parameter 'sample_weight' must hold numbers ({error}).") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"Parameter 'sample_weight' has shape {weights.shape}, but X has {n_rows} rows. "
            "Give one weight per row."
        )
    return weights


def class_weights(class_weight: Any, classes: list[Array], targets: Floats) -> Floats:
    """Each row's weight from its classes, multiplied over the outputs."""
    rules = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(rules) != len(classes) or (isinstance(class_weight, dict) and len(classes) > 1):
        raise ValueError(
            "For multi-output, the number of elements in class_weight should match the number "
            f"of outputs. Give a list of {len(classes)} dicts."
        )
    weights = np.ones(len(targets))
    for rule, labels, codes in zip(rules, classes, targets.T.astype(np.intp), strict=True):
        if isinstance(rule, str) and rule == "balanced":
            counts = np.bincount(codes)
            per_class = len(codes) / (np.count_nonzero(counts) * np.maximum(counts, 1))
        elif isinstance(rule, dict) and all(isinstance(weight, Real) for weight in rule.values()):
            per_class = compute_class_weight(rule, classes=labels, y=labels)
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
