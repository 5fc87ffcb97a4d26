"""Tables whose rows come in groups."""

import numpy as np


def coin_flips(n_groups=200, size=5, seed=0):
    """`X`, `y` and `groups`: near copies of each customer, shuffled, whose label is a coin's."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(n_groups), size))
    X = rng.normal(size=(n_groups, 5))[groups] + rng.normal(0, 0.01, (len(groups), 5))
    return X, rng.permutation(np.arange(n_groups) % 2)[groups], groups
