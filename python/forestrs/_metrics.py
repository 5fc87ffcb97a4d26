"""The figures of a report, for the predictions and for a baseline that ignores the columns."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics

from ._report import ClassReport, NumberReport
from ._types import Floats, Indices


def class_report(
    title: str,
    n_rows: int,
    classes: list[Any],
    truths: Indices,
    guesses: Indices,
    probabilities: Floats,
) -> ClassReport:
    every = np.arange(len(classes))
    shares = np.bincount(truths, minlength=len(classes)) / len(truths)
    commonest = np.full(len(truths), shares.argmax())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A single label was found")  # despite `labels`
        confusion = metrics.confusion_matrix(truths, guesses, labels=every)
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        truths, guesses, labels=every, zero_division=np.nan
    )
    return ClassReport(
        title,
        n_rows,
        _class_metrics(truths, guesses, probabilities, n_rows),
        _class_metrics(truths, commonest, np.tile(shares, (len(truths), 1)), n_rows),
        classes,
        confusion,
        precision,
        recall,
        truths,
        probabilities,
    )


def _class_metrics(
    truths: Indices, guesses: Indices, probabilities: Floats, n_rows: int
) -> dict[str, float]:
    error_rate = float(metrics.zero_one_loss(truths, guesses))
    low, high = binomtest(round(error_rate * n_rows), n_rows).proportion_ci(method="wilson")
    present, n_classes = np.unique(truths), probabilities.shape[1]
    areas = (metrics.roc_auc_score(truths == at, probabilities[:, at]) for at in present)
    # Sums of shares can pass 1 by a rounding error, which scikit-learn refuses.
    clipped = probabilities.clip(0, 1)
    return {
        "error_rate": error_rate,
        "error_rate_low": float(low),
        "error_rate_high": float(high),
        "accuracy": 1 - error_rate,
        "auc": float(sum(areas) / len(present)) if len(present) > 1 else math.nan,
        "log_loss": (
            float(metrics.log_loss(truths, clipped, labels=range(n_classes)))
            if n_classes > 1
            else 0.0
        ),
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
