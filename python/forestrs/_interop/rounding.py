"""Moves thresholds for a library that rounds its input to float32 before it compares.

All the numbers that round to one float32 must then take one side. Where a threshold lies among
them, they take the side of the one that is likeliest to occur.
"""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._types import Array, Floats, Indices

# From here on, float32 skips whole numbers.
_COARSE = 2.0**24
# CART cuts just below a midpoint, which may be 0.
_BESIDE_ZERO = float(np.finfo(np.float64).smallest_subnormal)


def rounded(values: Floats) -> Floats:
    """The nearest float32 of each value, or an infinity."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def _short_decimals(values: Floats) -> Floats:
    """Each value to seven digits, or from a million on to a half: a midpoint of short numbers."""
    sizes = np.abs(values).clip(1e-16, 1e6)  # Greater powers of ten are not exact.
    scale = np.maximum(10.0 ** (6 - np.floor(np.log10(sizes))), 2)
    with np.errstate(over="ignore"):
        decimals: Floats = np.rint(values * scale) / scale
    return decimals


@dataclass(frozen=True)
class Rounding:
    """One column's distinct thresholds, in order, and what each becomes."""

    thresholds: Floats
    moved: Floats
    is_safe: Array  # whether the cut's own digits show that it parts values that float32 does

    @classmethod
    def of(cls, thresholds: Floats, values: Floats | None) -> Rounding:
        """The likeliest number is one of `values`, or a decimal on the cut, or else the float32."""
        thresholds = np.unique(thresholds)
        nearest, decimal = rounded(thresholds), _short_decimals(thresholds)
        is_short = np.isclose(decimal, thresholds, rtol=_core.TIE, atol=_BESIDE_ZERO)
        likeliest = np.where(is_short, decimal, nearest)
        if values is not None and len(values := np.unique(values[~np.isnan(values)])):
            found = values[np.searchsorted(rounded(values), nearest).clip(max=len(values) - 1)]
            likeliest = np.where(rounded(found) == nearest, found, likeliest)
        goes_left = likeliest <= thresholds
        below = np.nextafter(nearest.astype(np.float32), np.float32(-np.inf))
        moved = np.where(goes_left, nearest, below)
        moved = np.where(goes_left == (nearest <= thresholds), thresholds, moved)
        is_exact = np.isinf(thresholds) | (_core.before_rounding(moved) == thresholds)
        return cls(thresholds, moved, is_exact | (is_short & (np.abs(thresholds) < _COARSE)))

    def move(self, thresholds: Floats) -> Floats:
        return self.moved[np.searchsorted(self.thresholds, thresholds)]

    def is_coarse(self) -> bool:
        """Whether a cut lies where float32 skips whole numbers, or keeps too few digits."""
        sizes = np.abs(self.thresholds[~self.is_safe])
        return bool(((sizes >= _COARSE) | (sizes < np.finfo(np.float32).tiny)).any())

    def misleads(self, values: Floats) -> Array:
        """Marks the values that change their side of a cut once they are rounded."""
        before = np.searchsorted(self.thresholds, values)
        is_misled: Array = before != np.searchsorted(np.sort(self.moved), rounded(values))
        return is_misled


def merged_cuts(feature: Indices, threshold: Floats, moved: Floats, parent: Indices) -> Array:
    """Marks the nodes whose cut has become that of an ancestor, so that a branch is lost."""
    edge = _core.before_rounding(moved)
    is_merged = np.zeros(len(feature), bool)
    nodes = above = np.flatnonzero(np.isfinite(threshold))
    while len(nodes):
        nodes, above = nodes[above > 0], parent[above[above > 0]]
        is_alike = (feature[nodes] == feature[above]) & (edge[nodes] == edge[above])
        is_merged[nodes[is_alike & (threshold[nodes] != threshold[above])]] = True
    return is_merged
