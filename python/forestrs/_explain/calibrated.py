"""What a model's calibration changes in an explanation of its trees."""

import math

from .._model import Model, parts
from .._types import Floats


def fold_line(model: Model, effects: Floats, base: Floats) -> Floats:
    """Scales `effects` in place by the slope of any calibrating line, and returns the new base.

    They then add up to the prediction, unless a bound holds that back. A power is not linear, so
    its effects stay those on the trees' probabilities.
    """
    calibration = parts(model).core.calibration
    if calibration is None or "line" not in calibration:
        return base
    line = calibration["line"]
    effects *= line["slope"]
    return line["intercept"] + line["slope"] * base


def row_ends(
    base: float, effects: Floats, prediction: float, start: str = "average"
) -> dict[str, float]:
    """Where one row's effects start and end, and then any prediction that lies elsewhere."""
    total, rounding = base + effects.sum(), 1e-9 * (abs(base) + abs(effects).sum())
    if math.isclose(total, prediction, abs_tol=rounding):
        return {start: base, "prediction": total}
    return {start: base, "sum": total, "calibrated prediction": prediction}
