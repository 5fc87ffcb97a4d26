"""The folds on which cost-complexity pruning chooses a subtree."""

from typing import Any

import numpy as np

from .._core_types import Variant
from .._types import Array, Floats
from .._utils.validation import invalid, is_whole, whole

_MOST_GROUPS = 20


def pruning_folds(cv: Any, targets: Floats) -> Variant | None:
    """The core's `Folds`, for the `cv` of `CostComplexity`."""
    if cv is None:
        return None
    if is_whole(cv):
        n_folds = whole("cv", cv, 2)
        if not _cycles(targets[:, 0], n_folds):
            return {"count": n_folds}
        cv = _dealt_folds(targets[:, 0], n_folds)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise invalid("cv", cv, "None, a fold count or a splitter")
    splits = (
        cv.split(targets, targets.squeeze(1) if targets.shape[1] == 1 else targets)
        if hasattr(cv, "split")
        else cv
    )
    rows = np.arange(len(targets))
    try:
        given = [{"train": rows[own].tolist(), "test": rows[held].tolist()} for own, held in splits]
    except IndexError as error:
        raise ValueError(
            f"Parameter 'cv' must split the {len(rows)} rows of X ({error})."
        ) from None
    return {"given": given}


def _cycles(target: Floats, n_folds: int) -> bool:
    """Whether the target repeats in step with the folds `i % n_folds`, by a chi-squared test."""
    from scipy.special import chdtrc

    if len(target) < 2 * n_folds:
        return False
    distinct, groups = np.unique(target, return_inverse=True)
    if len(distinct) > _MOST_GROUPS:
        groups = groups * _MOST_GROUPS // len(distinct)
    n_groups, folds = groups.max() + 1, np.arange(len(target)) % n_folds
    counts = np.bincount(folds * n_groups + groups, minlength=n_folds * n_groups)
    expected = np.outer(np.bincount(folds), np.bincount(groups)).ravel() / len(target)
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(n_groups > 1 and chdtrc((n_folds - 1) * (n_groups - 1), statistic) < 1e-3)


def _dealt_folds(target: Floats, n_folds: int) -> list[tuple[Array, Array]]:
    """Masks of training and test rows, dealt out by target, and at random among equal ones."""
    shuffled = np.random.default_rng(0).permutation(len(target))
    folds = np.empty(len(target), np.intp)
    folds[shuffled[np.argsort(target[shuffled], kind="stable")]] = np.arange(len(target)) % n_folds
    return [(folds != fold, folds == fold) for fold in range(n_folds)]
