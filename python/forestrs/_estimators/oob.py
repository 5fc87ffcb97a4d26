"""What a forest learns from the rows that each tree left out: scores and proximities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .. import _core
from .._core_types import OutOfBag
from .._input.decoder import Decoder
from .._model import Model, parts, proximity_matrix
from .._types import Array, Codes, Floats
from .._utils.warnings import advise
from .bootstrap import Draws
from .reading import Data

# True stands for accuracy, or R².
type Metric = bool | Callable[[Array, Array], Any]


def score_out_of_bag(
    core: _core.Model, scored: OutOfBag, data: Data, metric: Metric
) -> dict[str, Any]:
    """The out-of-bag attributes, and `model_`, whose trees may now be weighted.

    With a `metric`, a model of one number gains intervals. They, the predictions and the score
    follow the core's calibration.
    """
    weights = scored["tree_weights"]
    core = core.with_voting(core.voting, weights) if weights else core
    if metric and len(spreads := scored["spreads"]):
        core = core.with_intervals(scored["slots"], spreads, data.targets.ravel(), data.weights)
    model = Model(core)
    fitted: dict[str, Any] = {"model_": model, "oob_error_curve_": scored["error_curve"]}
    if metric:
        slots = core.calibrate(scored["slots"])
        fitted |= attributes_of(parts(model).decode, slots, data.targets, metric)
    return fitted


def point_out_unscored(slots: Floats, draws: Draws) -> None:
    if not (n_unscored := np.isnan(slots[:, 0]).sum()):
        return
    remedy = "Use more trees."
    if draws.groups is not None and not draws.groups.any():
        remedy = "All the rows are in one group, and it takes two to leave one out."
    elif draws.classes is not None and _has_lone_class(draws.classes, draws.groups):
        remedy = "With stratify, every tree draws a class's only row or group."
    elif draws.bootstrap and draws.bootstrap.get("without_replacement"):
        remedy = "Use more trees, or a smaller max_samples."
    advise(
        f"Some inputs do not have OOB scores: every tree drew {n_unscored} of the "
        f"{len(slots)} rows. They are left out of oob_score_. {remedy}"
    )


def _has_lone_class(classes: Codes, groups: Codes | None) -> bool:
    of_units = classes if groups is None else classes[np.unique(groups, return_index=True)[1]]
    return bool((np.bincount(of_units) == 1).any())


def attributes_of(
    decode: Decoder, slots: Floats, targets: Floats, metric: Metric
) -> dict[str, Any]:
    """`slots` holds each training row's prediction, or NaN if every tree drew the row."""
    fitted: dict[str, Any] = {}
    scored = ~np.isnan(slots[:, 0])
    if decode.classes:
        outputs = decode.by_output(slots)
        is_even = len({output.shape for output in outputs}) == 1
        fitted["oob_decision_function_"] = (
            slots if len(outputs) == 1 else np.stack(outputs, axis=2) if is_even else outputs
        )
    else:
        fitted["oob_prediction_"] = decode.targets(slots)
    fitted["oob_score_"] = (
        _score(decode, slots[scored], targets[scored], metric) if scored.any() else np.nan
    )
    return fitted


def _score(decode: Decoder, slots: Floats, targets: Floats, metric: Metric) -> float:
    truths, guesses = (
        (targets.astype(np.intp), decode.winners(slots)) if decode.classes else (targets, slots)
    )
    if callable(metric):
        return float(metric(decode.targets(truths), decode.targets(guesses)))
    if decode.classes:
        return float(np.mean((truths == guesses).all(axis=1)))
    # R² does not depend on the scale, but its squares can overflow.
    scale = np.ldexp(1.0, np.frexp(np.abs(targets).max())[1])
    return float(r2_score(targets / scale, slots / scale))


def proximity_out_of_bag(model: Model, draws: Draws, X: Any, n_threads: int | None) -> Any:
    own = parts(model)
    cells, sampler = own.encode(X, n_threads), draws.sampler()
    draws.require_training_rows(n_threads, X=cells)
    proximity = sampler.proximity(own.core, cells, draws.seeds, n_threads)
    return proximity_matrix(proximity, draws.n_rows)
