"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# What the core reads: a contiguous float array, or (values, indices, starts, shape, by_rows).
Cells: TypeAlias = Array | tuple[Array, Array, Array, tuple[int, int], bool]
