"""A small raw table with everything that makes a split unusual."""

import numpy as np
import pandas as pd


def mixed_table(n_rows, seed, missing_share=0.15):
    """Numbers and levels, some missing; a level that no row has; and a signal of 3 columns."""
    rng = np.random.default_rng(seed)
    size, count = rng.normal(size=n_rows), rng.integers(0, 5, n_rows).astype(float)
    colour, shape = rng.integers(0, 4, n_rows), rng.integers(0, 3, n_rows)
    signal = size * (colour % 2 * 2 - 1) + count / 2 + rng.normal(size=n_rows) / 2
    frame = pd.DataFrame(
        {
            "size": size,
            "colour": pd.Categorical.from_codes(colour, ["red", "tan", "jade", "blue", "unused"]),
            "count": count,
            "shape": pd.Categorical.from_codes(shape, ["round", "square", "flat"]),
            "echo": size + rng.normal(size=n_rows) / 3,
        }
    )
    return frame.mask(rng.random(frame.shape) < missing_share), signal


def classes_of(signal):
    return np.array(["low", "mid", "high"])[np.digitize(signal, [0.3, 1.5])]
