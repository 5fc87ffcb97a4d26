"""The figures of a report, for the predictions and for a baseline that ignores the columns."""

import math
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics

from .._types import Array, Floats, Indices
from .report import ClassReport, NumberReport


def class_report(
    title: str,
    n_rows: int,
    classes: list[Any],
    truths: Indices,
    guesses: Indices,
    probabilities: Floats,
) -> ClassReport:
    n_classes = len(classes)
    pairs = np.bincount(truths * n_classes + guesses, minlength=n_classes**2)
    confusion: Indices = pairs.reshape(n_classes, n_classes)
    counts, hits = confusion.sum(axis=1), confusion.diagonal()
    with np.errstate(invalid="ignore"):
        precision, recall = hits / confusion.sum(axis=0), hits / counts
    present, shares = np.flatnonzero(counts), counts / len(truths)
    areas = [_area(probabilities[:, at], truths == at) for at in present if len(present) > 1]
    own = _class_metrics(
        truths != guesses,
        probabilities[np.arange(len(truths)), truths],
        sum(areas) / len(areas) if areas else math.nan,
        n_rows,
    )
    baseline = _class_metrics(
        truths != shares.argmax(), shares[truths], 0.5 if areas else math.nan, n_rows
    )
    return ClassReport(
        title,
        n_rows,
        own,
        baseline,
        classes,
        confusion,
        precision,
        recall,
        truths,
        probabilities,
    )


def _area(scores: Floats, is_own: Array) -> float:
    """The area under the ROC curve: the share of pairs in which the class's row is higher."""
    own, others = scores[is_own], np.sort(scores[~is_own])
    beaten = others.searchsorted(own, "left").sum() + others.searchsorted(own, "right").sum()
    return float(beaten / 2 / len(own) / len(others))


def _class_metrics(is_wrong: Array, chances: Floats, auc: float, n_rows: int) -> dict[str, float]:
    """`chances` has the probability that each row's true class was given."""
    error_rate = float(is_wrong.mean())
    low, high = binomtest(round(error_rate * n_rows), n_rows).proportion_ci(method="wilson")
    return {
        "error_rate": error_rate,
        "error_rate_low": float(low),
        "error_rate_high": float(high),
        "accuracy": 1 - error_rate,
        "auc": auc,
        "log_loss": 0.0 - float(np.log(chances.clip(np.finfo(float).eps, 1)).mean()),
    }


def number_report(title: str, n_rows: int, truths: Floats, guesses: Floats) -> NumberReport:
    mean = np.full(len(truths), truths.mean())
    own, baseline = _number_metrics(truths, guesses), _number_metrics(truths, mean)
    return NumberReport(title, n_rows, own, baseline, truths, guesses)


def _number_metrics(truths: Floats, guesses: Floats) -> dict[str, float]:
    return {
        "rmse": float(metrics.root_mean_squared_error(truths, guesses)),
        "mae": float(metrics.mean_absolute_error(truths, guesses)),
        "r2": float(metrics.r2_score(truths, guesses)) if np.ptp(truths) else math.nan,
    }
