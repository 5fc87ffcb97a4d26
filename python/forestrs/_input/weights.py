"""Reads the weights of rows."""

from typing import Any

import numpy as np

from .._types import Floats
from .series import as_array


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.array(as_array(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Parameter 'sample_weight' must hold numbers ({error}).") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"Parameter 'sample_weight' has shape {weights.shape}, but X has {n_rows} rows. "
            "Give one weight per row."
        )
    return weights
