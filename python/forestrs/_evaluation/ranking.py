"""What follows from ranking rows by their probability of one class: every threshold's outcome."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import Self

import numpy as np

from .._types import Array, Floats

_CALIBRATION_BINS, _LEAST_IN_BIN = 10, 30


def ratio(above: Array | float, below: Array | float) -> Floats:
    """NaN where it is 0 over 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.divide(above, below), np.float64)


def outcomes(hits: Array, false_alarms: Array, positives: float, total: float) -> dict[str, Floats]:
    """The measures of flagging so much weight of the positive class, and so much of the rest."""
    flagged = hits + false_alarms
    precision = ratio(hits, flagged)
    return {
        "flagged": flagged / total,
        "precision": precision,
        "recall": ratio(hits, positives),
        "f1": ratio(2 * hits, flagged + positives),
        "lift": ratio(precision, positives / total),
        "false_positive_rate": ratio(false_alarms, total - positives),
        "error_rate": (positives - hits + false_alarms) / total,
    }


@dataclass(frozen=True)
class Ranking:
    """The distinct scores from the highest down, and the weights that each would flag."""

    scores: Floats
    hits: Floats
    false_alarms: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Array, weights: Floats) -> Self:
        order = np.argsort(-scores)
        scores, is_positive, weights = scores[order], is_positive[order], weights[order]
        ends = np.append(scores[1:] != scores[:-1], True)
        sums = (np.cumsum(weights * own)[ends] for own in (is_positive, ~is_positive))
        return cls(scores[ends], *sums)

    def auc(self) -> float:
        hits, false_alarms = np.append(0, self.hits), np.append(0, self.false_alarms)
        return float(ratio(np.trapezoid(hits, false_alarms), hits[-1] * false_alarms[-1]))

    def average_precision(self) -> float:
        precision = self.hits / (self.hits + self.false_alarms)
        return float(ratio(np.diff(self.hits, prepend=0) @ precision, self.hits[-1]))

    def table(self, thresholds: Floats) -> dict[str, Floats]:
        """The outcome of each of any thresholds."""
        n_reached = np.searchsorted(-self.scores, -thresholds, "right")
        hits, false_alarms = (
            np.append(0, own)[n_reached] for own in (self.hits, self.false_alarms)
        )
        totals = self.hits[-1], self.hits[-1] + self.false_alarms[-1]
        return {"threshold": thresholds} | outcomes(hits, false_alarms, *totals)

    def short_threshold(self, at: int) -> float:
        """The shortest decimal that flags just what `scores[at]` does. -1 flags nothing."""
        highest = Decimal(repr(float(self.scores[at] if at >= 0 else 1)))
        below = self.scores[at + 1] if at + 1 < len(self.scores) else -math.inf
        for digits in range(1, 18):
            short = float(highest.quantize(Decimal(10) ** -digits, ROUND_FLOOR))
            if short > below:
                return short
        return float(highest)

    def calibration(self, n_rows: int) -> dict[str, Floats]:
        """Groups of about equal weight, from the lowest scores up. Equal scores stay together."""
        scores, flagged = self.scores[::-1], self.hits + self.false_alarms
        weights, hits = (np.diff(own, prepend=0)[::-1] for own in (flagged, self.hits))
        n_bins = min(max(n_rows // _LEAST_IN_BIN, 2), _CALIBRATION_BINS)
        bins = ((weights.cumsum() - weights / 2) / flagged[-1] * n_bins).astype(int)
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        totals = np.add.reduceat(weights, starts)
        return {
            "low": scores[starts],
            "high": np.maximum.reduceat(scores, starts),
            "share": totals / flagged[-1],
            "predicted": ratio(np.add.reduceat(weights * scores, starts), totals),
            "observed": ratio(np.add.reduceat(hits, starts), totals),
        }
