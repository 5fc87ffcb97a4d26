"""Turns out-of-bag predictions into scikit-learn's fitted attributes."""

import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import r2_score

from .._model import Model
from .._types import Array, Floats

# True stands for accuracy, or R².
Metric: TypeAlias = bool | Callable[[Array, Array], float]


def out_of_bag_attributes(
    model: Model, slots: Floats, targets: Floats, metric: Metric
) -> dict[str, Any]:
    """`slots` holds each training row's prediction, or NaN if every tree drew the row."""
    fitted: dict[str, Any] = {}
    scored = ~np.isnan(slots[:, 0])
    if not scored.all():
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {np.sum(~scored)} of the "
            f"{len(scored)} rows. They are left out of oob_score_. Use more trees.",
            stacklevel=6,
        )
    if model.is_classifier:
        outputs = model._by_output(slots)
        is_even = len({output.shape for output in outputs}) == 1
        fitted["oob_decision_function_"] = (
            slots if len(outputs) == 1 else np.stack(outputs, axis=2) if is_even else outputs
        )
    else:
        fitted["oob_prediction_"] = model._decode(slots)
    fitted["oob_score_"] = (
        _score(model, slots[scored], targets[scored], metric) if scored.any() else np.nan
    )
    return fitted


def _score(model: Model, slots: Floats, targets: Floats, metric: Metric) -> float:
    truths, guesses = (
        (targets.astype(np.intp), model._core.winners(slots))
        if model.is_classifier
        else (targets, slots)
    )
    if callable(metric):
        return float(metric(model._decode(truths), model._decode(guesses)))
    if model.is_classifier:
        return float(np.mean((truths == guesses).all(axis=1)))
    # R² does not depend on the scale, but its squares can overflow.
    scale = np.ldexp(1.0, np.frexp(np.abs(targets).max())[1])
    return float(r2_score(targets / scale, slots / scale))
