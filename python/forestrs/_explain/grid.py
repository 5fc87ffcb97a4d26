"""The values that partial dependence sets a column to: as users read them, and as trees do."""

from typing import Any

import numpy as np

from .._core_types import Cells
from .._input.names import first_few
from .._input.scalars import plain, time_value
from .._model import Model, parts
from .._types import Array, Floats, GridColumn
from .._utils.validation import invalid
from .._utils.warnings import muted
from .choices import column_position

# A grid leaves out this share of the rows at either end, where a few outliers would stretch it.
_TAIL = 0.01


def grid_column(
    model: Model, table: Cells, feature: Any, given: Any, n_points: int, missing: bool
) -> GridColumn:
    """The `given` values of a column, or else some from the table's."""
    at = column_position("features", feature, model.feature_names)
    name, observed = model.feature_names[at], _column(table, at)
    kind, levels = model.feature_kinds[name], model.levels.get(name)
    if levels == []:
        raise ValueError(f"The model never reads {name!r}, so nothing depends on it.")
    if given is not None:
        cells = _encoded(model, at, given)
    else:
        known = observed[~np.isnan(observed)]
        is_free = levels is not None and name not in model.ordered_features
        cells = _commonest(known, n_points) if is_free else _spread(known, n_points)
        if (missing and len(known) < len(observed)) or not len(known):
            cells = np.append(cells, np.nan)
    kind = "ordered" if name in model.ordered_features else kind
    return GridColumn(at, name, kind, cells, _raw(cells, kind, levels), observed)


def _column(table: Cells, at: int) -> Floats:
    if isinstance(table, np.ndarray):
        return table[:, at].astype(np.float64)
    column, stored = np.zeros(table.shape[0]), np.flatnonzero(table.indices == at)
    column[np.searchsorted(table.starts, stored, "right") - 1] = table.values[stored]
    return column


def _commonest(known: Floats, most: int) -> Floats:
    levels, counts = np.unique(known, return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:most]])


def _spread(known: Floats, most: int) -> Floats:
    """Values that occur, half at even steps through the rows and half through the distinct values.

    The first follow where the rows are. The others cover a column in which one value fills most.
    """
    distinct = np.unique(known)
    if len(distinct) <= most:
        return distinct
    by_rows = np.quantile(known, np.linspace(_TAIL, 1 - _TAIL, max(most // 2, 2)), method="nearest")
    by_rows = np.unique(by_rows)
    if len(by_rows) > 1:
        distinct = distinct[(by_rows[0] <= distinct) & (distinct <= by_rows[-1])]
    others = np.setdiff1d(distinct, by_rows, assume_unique=True)
    n_more = min(most - len(by_rows), len(others))
    return np.union1d(
        by_rows, others[((np.arange(n_more) + 0.5) * len(others) / max(n_more, 1)).astype(int)]
    )


def _encoded(model: Model, at: int, given: Any) -> Floats:
    name = model.feature_names[at]
    if isinstance(given, str) or not np.iterable(given) or not len(values := list(given)):
        raise invalid("grid", given, f"a list of values for {name!r}")
    with muted():
        cells = parts(model).encode.values(at, values)
    for value, cell in zip(values, cells, strict=True):
        if np.isnan(cell) and plain(value, name) is not None:
            raise ValueError(
                f"The grid has {value!r}, which is no level of {name!r}. Use one of "
                f"{first_few(model.levels[name], 10)}, or None for a missing value."
            )
    return cells


def _raw(cells: Floats, kind: str, levels: list[Any] | None) -> Array:
    """Numbers stay floats, with NaN. Other values become objects, with None."""
    if kind == "number":
        return cells.copy()

    def value_of(cell: int) -> Any:
        if levels is not None:
            return levels[cell]
        if kind == "boolean":
            return bool(cell)
        time: Any = time_value("datetime" if kind == "date" else kind, cell)
        return time.date() if kind == "date" else time

    return np.array([None if np.isnan(cell) else value_of(int(cell)) for cell in cells], object)
