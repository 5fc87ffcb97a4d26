"""Moves a model's calibration into its trees, for the formats that only average them."""

from collections.abc import Callable, Iterable

import numpy as np

from .._core_types import Line
from .._model import Model, parts
from .._types import Floats
from .binary_tree import BinaryTree


def folded_calibration(
    model: Model, trees: Iterable[BinaryTree], format_name: str
) -> Callable[[Floats], Floats]:
    """A function of nodes' slots, after which the trees' plain average is the model's prediction.

    That needs a calibration that is linear wherever the average can lie, or else a single tree.
    `trees` is read only for a line.
    """
    core = parts(model).core
    calibration = core.calibration
    if calibration is None:
        return lambda slots: slots
    if model.n_trees == 1:
        return core.calibrate
    if line := calibration.get("line"):
        if not line["slope"]:
            return core.calibrate
        if _stays_within_bounds(line, trees, core.tree_shares):
            return lambda slots: line["intercept"] + line["slope"] * slots
        reason = "holds its predictions within bounds"
    else:
        power = calibration["power"]
        if power["exponent"] == 1 and len(set(power["factors"])) == 1:
            return core.calibrate
        reason = "reshapes their average probabilities"
    raise ValueError(
        f"{format_name} only averages the trees, but this model has a calibration that {reason}. "
        "Use to_onnx, which computes it. Or export model.without_calibration(), which predicts "
        "otherwise; an estimator's model is its model_."
    )


def _stays_within_bounds(line: Line, trees: Iterable[BinaryTree], shares: Floats) -> bool:
    """Whether no choice of a leaf from each tree passes a bound by more than rounding."""
    extremes = shares @ [(tree.votes.min(), tree.votes.max()) for tree in trees]
    with np.errstate(over="ignore"):
        lowest, highest = line["intercept"] + line["slope"] * extremes
    slack = 1e-13 * max(abs(line["low"]), abs(line["high"]))
    return bool(line["low"] - slack <= lowest and highest <= line["high"] + slack)
