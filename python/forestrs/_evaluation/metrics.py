"""The figures of a report, for the predictions and for a baseline that ignores the columns."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import binomtest, norm, t

from .._types import Array, Codes, Floats
from .ranking import Ranking, outcomes, ratio


@dataclass(frozen=True)
class Judged:
    """Rows that were predicted. A class is its position among all the classes."""

    actual: Array
    guesses: Array
    weights: Floats  # positive, and 1 each if there are none
    probabilities: Floats | None = None
    positive: int | None = None  # if there are two classes

    def take(self, rows: slice) -> Self:
        shares = None if self.probabilities is None else self.probabilities[rows]
        own = self.actual[rows], self.guesses[rows], self.weights[rows]
        return type(self)(*own, shares, self.positive)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def class_weights(self) -> Floats:
        assert self.probabilities is not None
        return np.bincount(self.actual, self.weights, self.probabilities.shape[1])

    def confusion(self) -> Floats:
        """Actual by predicted."""
        n_classes = len(self.class_weights())
        pairs = np.bincount(self.actual * n_classes + self.guesses, self.weights, n_classes**2)
        return pairs.reshape(n_classes, n_classes)

    def ranking(self, of_class: int) -> Ranking:
        assert self.probabilities is not None
        return Ranking.of(self.probabilities[:, of_class], self.actual == of_class, self.weights)

    def baseline(self) -> Self:
        """The same rows, all given their mean, or their class shares."""
        if self.probabilities is None:
            return replace(self, guesses=np.full(len(self.actual), self.mean(self.actual)))
        shares = self.class_weights() / self.weights.sum()
        return replace(
            self,
            guesses=np.full(len(self.actual), shares.argmax()),
            probabilities=np.broadcast_to(shares, self.probabilities.shape),
        )

    def metrics(self) -> dict[str, float]:
        if self.probabilities is None:
            return self._number_metrics()
        error_rate = self.mean(self.actual != self.guesses)
        chances = self.probabilities[np.arange(len(self.actual)), self.actual]
        present = np.flatnonzero(self.class_weights()).tolist()
        # Of two classes, one curve is the other's mirror image.
        ranked = present[:1] if self.probabilities.shape[1] == 2 else present
        measures = {
            "error_rate": error_rate,
            "accuracy": 1 - error_rate,
            "auc": float(np.mean([self.ranking(at).auc() for at in ranked])),
            "log_loss": 0.0 - self.mean(np.log(chances.clip(np.finfo(float).eps, 1))),
        }
        if (positive := self.positive) is None:
            return measures
        matrix = self.confusion()
        flagged = matrix[positive, positive], matrix[1 - positive, positive]
        found = outcomes(*flagged, matrix[positive].sum(), matrix.sum())
        return (
            measures
            | {name: float(found[name]) for name in ("precision", "recall", "f1")}
            | {"average_precision": self.ranking(positive).average_precision()}
            | {"brier": self.mean(np.square(1 - chances))}
        )

    def _number_metrics(self) -> dict[str, float]:
        errors, deviations = self.actual - self.guesses, self.actual - self.mean(self.actual)
        squared = self.mean(np.square(errors))
        unexplained = ratio(squared, self.mean(np.square(deviations)))
        return {
            "rmse": math.sqrt(squared),
            "mae": self.mean(np.abs(errors)),
            "r2": 1 - float(unexplained) if np.ptp(self.actual) else math.nan,
        }

    def with_interval(
        self, measures: dict[str, float], n_rows: int, groups: Codes | None
    ) -> dict[str, float]:
        """Adds Wilson's interval for an error rate. Groups and uneven weights make fewer rows."""
        if "error_rate" not in measures:
            return measures
        shares = self.weights / self.weights.sum()
        worth = n_rows / (len(shares) * (shares @ shares))
        if groups is not None:
            worth = min(worth, _worth_of_groups(self.actual != self.guesses, shares, groups))
        n_effective = max(round(worth), 1)
        errors = binomtest(round(measures["error_rate"] * n_effective), n_effective)
        low, high = errors.proportion_ci(method="wilson")
        return measures | {"error_rate_low": float(low), "error_rate_high": float(high)}


def _worth_of_groups(is_wrong: Array, shares: Floats, groups: Codes) -> float:
    """How many independent rows would give an error rate that varies as the groups' does.

    This is Korn and Graubard's effective size. It is never below that of groups whose rows are all
    right or all wrong together, which also stands in where the errors show no spread.
    """
    sizes, rate = np.bincount(groups, shares), shares @ is_wrong
    least, n_groups = float(1 / (sizes @ sizes)), np.count_nonzero(sizes)
    if n_groups < 2 or is_wrong.all() or not is_wrong.any():
        return least
    excess = np.bincount(groups, shares * (is_wrong - rate))
    variance = excess @ excess * n_groups / (n_groups - 1)
    # Few groups give only a rough variance.
    variance *= (t.ppf(0.975, n_groups - 1) / norm.ppf(0.975)) ** 2
    return max(least, float(rate * (1 - rate) / variance)) if variance > 0 else math.inf
