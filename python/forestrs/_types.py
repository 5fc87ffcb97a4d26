"""Type aliases."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib import axes, figure

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Codes = NDArray[np.uint32]  # each row's group or class, as the core takes them

# With several outputs, each of these is a list. `Any` stands for that rare case, so that a type
# checker does not make every caller rule it out.
type ClassLabels = Array | Any
type Probabilities = Floats | Any
type ProbabilityByClass = dict[Any, float] | Any

# Rows of frames and of structured arrays are records too, and derive from neither type.
type Record = Mapping[str, Any] | Sequence[Any] | Any

# An alias is evaluated only on demand, so a signature can name these without importing matplotlib.
type Axes = axes.Axes
type Figure = figure.Figure


class GridColumn(NamedTuple):
    """The values that partial dependence sets one column to."""

    position: int
    name: str
    kind: str  # as in `Model.feature_kinds`, or "ordered"
    cells: Floats  # as the trees read them
    values: Array  # as users do
    observed: Floats  # the column's own cell in each row
