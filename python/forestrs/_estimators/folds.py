"""Folds: those on which cost-complexity pruning chooses a subtree, and folds of whole groups."""

from typing import Any

import numpy as np

from .._core_types import Variant
from .._types import Array, Codes, Floats, Indices
from .._utils.validation import invalid, is_whole, whole

_MOST_BINS = 20


def pruning_folds(cv: Any, targets: Floats, groups: Codes | None) -> Variant | None:
    """The core's `Folds`, for the `cv` of `CostComplexity`."""
    if cv is None:
        return None
    if is_whole(cv):
        n_folds = whole("cv", cv, 2)
        target = targets[:, 0]
        if groups is not None:  # A group's first row stands for it.
            target = target[np.unique(groups, return_index=True)[1]]
        if not _cycles(target, n_folds):
            return {"count": n_folds}
        folds = _dealt_folds(target, n_folds)
        cv = _masks(folds if groups is None else folds[groups], n_folds)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise invalid("cv", cv, "None, a fold count or a splitter")
    y = targets.squeeze(1) if targets.shape[1] == 1 else targets
    grouped = () if groups is None else (groups,)
    splits = cv.split(targets, y, *grouped) if hasattr(cv, "split") else cv
    rows = np.arange(len(targets))
    try:
        given = [{"train": rows[own].tolist(), "test": rows[held].tolist()} for own, held in splits]
    except IndexError as error:
        raise ValueError(
            f"Parameter 'cv' must split the {len(rows)} rows of X ({error})."
        ) from None
    return {"given": given}


def grouped_folds(
    groups: Codes, classes: Array | None, n_folds: int, random: np.random.RandomState
) -> list[tuple[Array, Array]]:
    """Masks of training and test rows that divide no group. There must be a group for each fold.

    Groups are dealt out in order of the rarest class that they hold, and of their rows of it. So
    the folds are alike in size and in classes.
    """
    classes = np.zeros(len(groups), np.intp) if classes is None else classes
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    sizes = np.bincount(groups)
    rarest = np.full(len(sizes), rarity.max())
    np.minimum.at(rarest, groups, rarity)
    n_rarest = np.bincount(groups, rarity == rarest[groups])
    order = np.lexsort((random.random(len(sizes)), -sizes, -n_rarest, rarest))
    # Each round gives every fold one group, in a new order.
    rounds = random.random((-(-len(sizes) // n_folds), n_folds)).argsort(axis=1)
    folds = np.empty(len(sizes), np.intp)
    folds[order] = rounds.ravel()[: len(sizes)]
    return _masks(folds[groups], n_folds)


def _masks(folds: Indices, n_folds: int) -> list[tuple[Array, Array]]:
    return [(folds != fold, folds == fold) for fold in range(n_folds)]


def _cycles(target: Floats, n_folds: int) -> bool:
    """Whether the target repeats in step with the folds `i % n_folds`, by a chi-squared test."""
    from scipy.special import chdtrc

    if len(target) < 2 * n_folds:
        return False
    distinct, bins = np.unique(target, return_inverse=True)
    if len(distinct) > _MOST_BINS:
        bins = bins * _MOST_BINS // len(distinct)
    n_bins, folds = bins.max() + 1, np.arange(len(target)) % n_folds
    counts = np.bincount(folds * n_bins + bins, minlength=n_folds * n_bins)
    expected = np.outer(np.bincount(folds), np.bincount(bins)).ravel() / len(target)
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(n_bins > 1 and chdtrc((n_folds - 1) * (n_bins - 1), statistic) < 1e-3)


def _dealt_folds(target: Floats, n_folds: int) -> Indices:
    """Each value's fold. They are dealt out in order, and at random among equal ones."""
    shuffled = np.random.default_rng(0).permutation(len(target))
    folds = np.empty(len(target), np.intp)
    folds[shuffled[np.argsort(target[shuffled], kind="stable")]] = np.arange(len(target)) % n_folds
    return folds
