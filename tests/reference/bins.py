"""The cuts that discretise numeric columns."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from .criteria import entropy
from .model import ROUNDING, first_best, midpoint

ID3_BINS = 10


def quantile_cuts(x, weight, n_bins):
    values = np.unique(x)
    if len(values) <= n_bins:
        after = range(len(values) - 1)
    else:
        below = np.cumsum([weight[x == value].sum() for value in values]) / weight.sum()
        reaching = np.searchsorted(below, np.arange(1, n_bins) / n_bins - ROUNDING)
        after = np.minimum(reaching, len(values) - 2)
    return [midpoint(values[at], values[at + 1]) for at in after]


def uniform_cuts(x, n_bins):
    if len(np.unique(x)) < 2:
        return []
    low, high = Fraction(x.min()), Fraction(x.max())
    return [float(low + (high - low) * at / n_bins) for at in range(1, n_bins)]


def mdl_cut(x, classes):
    """`(gain, cut)` for the best cut, if it pays for its description. `classes` holds weights."""
    values, whole = np.unique(x), classes.sum(0)
    sides = [(classes[x <= value].sum(0), classes[x > value].sum(0)) for value in values[:-1]]
    before = whole.sum() * entropy(whole)
    gains = [before - sum(side.sum() * entropy(side) for side in pair) for pair in sides]
    at = first_best(gains, 0, ROUNDING * before)
    if at is None:
        return None
    own, left, right = (np.count_nonzero(part) * entropy(part) for part in (whole, *sides[at]))
    bits = np.log2(len(x) - 1) + np.log2(3.0 ** np.count_nonzero(whole) - 2) - own + left + right
    pays = gains[at] / whole.sum() > bits / len(x)
    return (gains[at], midpoint(values[at], values[at + 1])) if pays else None


def mdl_cuts(x, classes, n_bins):
    cuts = []
    while len(cuts) + 1 < n_bins:
        bins = np.searchsorted(sorted(cuts), x)
        found = [mdl_cut(x[bins == at], classes[bins == at]) for at in np.unique(bins)]
        if not any(found):
            break
        cuts.append(max(filter(None, found))[1])
    return cuts


def with_bins(rules, rows):
    """MDL cuts come from the rows that the tree grows on, and the others from the whole table."""
    if rules.max_bins is None and rules.binning != "mdl" and rules.algorithm != "id3":
        return rules

    def cuts(column):
        source = rows if rules.binning == "mdl" else rules.table[rules.table.weight > 0]
        known = source[~np.isnan(source.X[:, column])]
        x = known.X[:, column]
        match rules.binning:
            case "quantile":
                return quantile_cuts(x, known.weight, rules.max_bins or ID3_BINS)
            case "uniform":
                return uniform_cuts(x, rules.max_bins or ID3_BINS)
            case "mdl":
                return mdl_cuts(x, known.Y * known.weight[:, None], rules.max_bins or np.inf)

    numeric = [column for column, n_levels in enumerate(rules.n_levels) if not n_levels]
    rules = replace(rules, bins={column: tuple(sorted(set(cuts(column)))) for column in numeric})
    keys = (rules.keys(column, x[~np.isnan(x)]) for column, x in enumerate(rows.X.T))
    if (rules.algorithm, rules.binning) == ("id3", "mdl") and all(len(set(k)) < 2 for k in keys):
        fallback = with_bins(replace(rules, binning="quantile", table=rows), rows)
        return replace(rules, bins=fallback.bins)
    return rules
