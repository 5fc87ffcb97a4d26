"""Type aliases."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# With several outputs, each of these is a list. `Any` stands for that rare case, so that a type
# checker does not make every caller rule it out.
ClassLabels: TypeAlias = Array | Any
Probabilities: TypeAlias = Floats | Any
ProbabilityByClass: TypeAlias = dict[Any, float] | Any

# Rows of frames and of structured arrays are records too, and derive from neither type.
Record: TypeAlias = Mapping[str, Any] | Sequence[Any] | Any
