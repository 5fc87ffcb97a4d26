"""Fits a forest's calibration to its out-of-bag predictions."""

import numpy as np

from .. import _core
from .._core_types import Calibration
from .._types import Array, Floats

# It is added to each probability, so that a class that no tree gave stays possible.
_FLOOR = 0.001
_EXPONENTS, _SLOPES = (0.25, 4.0), (0.0, 2.0)
# No calibration counts as the evidence of about so many rows, which protects short tables.
_PRIOR_ROWS = 8.0
# A line may raise the mean absolute error by this factor at most.
_MOST_HARM = 1.01
_MOST_STEPS = 20
# Two numbers need no more probabilities than these.
_MOST_SHARES = 400_000


def calibrated(
    core: _core.Model, slots: Floats, targets: Floats, weights: Floats | None
) -> _core.Model:
    """The model with a calibration that is fitted to the rows whose `slots` are not NaN."""
    weights = np.ones(len(slots)) if weights is None else weights / weights.max()
    y, classifies = targets[:, 0], bool(core.schema.classes)
    bounds = np.array([y[weights > 0].min(), y[weights > 0].max()])
    rows = np.flatnonzero((weights > 0) & ~np.isnan(slots[:, 0]))
    if len(rows) < 2 or bounds[0] == bounds[1]:
        return core
    if not classifies:
        return core.with_calibration(_fit_line(slots[rows, 0], y[rows], weights[rows], bounds))
    if len(rows) > (most := _MOST_SHARES // slots.shape[1] + 1):
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    return core.with_calibration(_fit_power(slots[rows], y[rows].astype(np.intp), weights[rows]))


def _fit_line(guesses: Floats, targets: Floats, weights: Floats, bounds: Floats) -> Calibration:
    """Least squares. A negative slope would only learn that each row was left out."""
    scale = np.abs(bounds).max() or 1.0
    x, y = guesses / scale, targets / scale
    x_mean, y_mean = (np.average(own, weights=weights) for own in (x, y))
    squares, products = (
        np.average((x - x_mean) * own, weights=weights) for own in (x - x_mean, y - y_mean)
    )
    trust = 1 / (1 + _PRIOR_ROWS / _effective_rows(weights))
    slope = 1 + trust * (np.clip(products / squares, *_SLOPES) - 1) if squares > 0 else 1.0
    shift = y_mean - slope * x_mean

    def absolute_error(part: float) -> float:
        moved = np.clip(x + part * (shift + (slope - 1) * x), *bounds / scale)
        return float(np.average(np.abs(moved - y), weights=weights))

    # A few huge targets can set a line that ruins all the other rows. Less of it is then taken.
    most = _MOST_HARM * absolute_error(0)
    part = next((part for part in (1, 0.5, 0.25) if absolute_error(part) <= most), 0)
    slope = 1 + part * (slope - 1)
    intercept, (low, high) = float(part * shift * scale), bounds.tolist()
    return {"line": {"slope": float(slope), "intercept": intercept, "low": low, "high": high}}


def _fit_power(shares: Floats, classes: Array, weights: Floats) -> Calibration:
    """Weighs each class by (p + floor)^a x prior^b, with the a and b of least log loss."""
    weights = weights / weights.sum() * _effective_rows(weights)
    prior = np.bincount(classes, weights, shares.shape[1]) + 1
    of_prior = np.log(prior / prior.max())
    # Classes by rows, since numpy is slow to reduce along a short last axis.
    logs = np.log(np.ascontiguousarray(shares.T) + _FLOOR)
    terms = np.stack([logs, np.broadcast_to(of_prior[:, None], logs.shape)])
    observed = terms[:, classes, np.arange(len(classes))] @ weights
    found = start = np.array([1.0, 0.0])
    for _ in range(_MOST_STEPS):
        odds = np.exp(found[0] * logs + found[1] * of_prior[:, None])
        weighed = terms * (odds / odds.sum(axis=0))
        means = weighed.sum(axis=1)
        slope = means @ weights - observed + _PRIOR_ROWS * (found - start)
        curvature = np.einsum("ikn,jkn->ij", weighed * weights, terms)
        curvature += _PRIOR_ROWS * np.eye(2) - (means * weights) @ means.T
        step = np.linalg.solve(curvature, slope)
        # Newton's method overshoots far from the optimum.
        moved = found - step / max(1, 2 * np.abs(step).max())
        found, before = np.array([np.clip(moved[0], *_EXPONENTS), np.clip(moved[1], -4, 4)]), found
        if np.abs(found - before).max() < 0.01:
            break
    # Rounding hides the last bits of numpy's exponentials, which differ between CPUs.
    factors = [float(f"{factor:.4g}") for factor in np.exp(found[1].round(3) * of_prior)]
    return {"power": {"exponent": float(found[0].round(3)), "floor": _FLOOR, "factors": factors}}


def _effective_rows(weights: Floats) -> float:
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))
