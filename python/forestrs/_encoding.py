"""Encodes tables as the core's cells."""

import sys
from typing import Any

import numpy as np

from ._columns import Column, Numbers
from ._core import Schema
from ._lazy import lazy
from ._series import is_instance, open_column, python_values
from ._sources import is_sparse, not_sparse, open_table
from ._types import Array, Cells

_CORE_DTYPES = (np.dtype(np.float32), np.dtype(np.float64))
_NUMERIC_KINDS = ("number", "boolean")
# Up to here, a column's values are encoded one by one for less than it costs to set up arrays.
# Times are left out: each library rounds nanoseconds to Python's values in its own way.
_FEW_ROWS = {"number": 64, "boolean": 64, "categorical": 400}
_FEW_POLARS_ROWS = 150


def count_rows(cells: Cells) -> int:
    return len(cells) if isinstance(cells, np.ndarray) else cells[3][0]


def matrix_cells(matrix: Any, *, by_rows: bool) -> Cells:
    """Copies only what the core cannot read in place."""
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: convert X to real numbers.")
    dtype = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
    if not is_sparse(matrix):
        order: Any = "F" if matrix.flags.f_contiguous else "C"
        return np.require(matrix, dtype, [order, "ALIGNED"])
    matrix = matrix.tocsr() if by_rows else matrix.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = np.require(matrix.data, dtype, ["C", "ALIGNED"])
    return (
        values,
        matrix.indices.astype(np.uint32),
        matrix.indptr.astype(np.uint64),
        matrix.shape,
        by_rows,
    )


def by_rows(cells: Cells) -> Cells:
    """Training cells in the layout that prediction reads."""
    if isinstance(cells, np.ndarray):
        return cells
    from scipy.sparse import csc_array

    values, indices, starts, shape, _ = cells
    return matrix_cells(
        csc_array((values, indices.astype(np.int64), starts.astype(np.int64)), shape), by_rows=True
    )


class Encoder:
    """Encodes tables by a fitted schema."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._is_numeric = schema.is_numeric

    # A model that only meets arrays, which may be very wide, needs none of these.
    @lazy
    def _names(self) -> list[str]:
        return list(map(sys.intern, self._schema.names))

    @lazy
    def _kinds(self) -> list[str]:
        return self._schema.kinds

    @lazy
    def _few_rows(self) -> list[int]:
        return [_FEW_ROWS.get(kind, -1) for kind in self._kinds]

    @lazy
    def _is_by_value(self) -> bool:
        return self._schema.named and -1 not in self._few_rows

    def __call__(self, X: Any, *, by_rows: bool = True) -> Cells:
        # The usual input of a service skips every further check. The core counts the columns.
        if (
            type(X) is np.ndarray
            and self._is_numeric
            and X.ndim == 2
            and X.dtype in _CORE_DTYPES
            and X.flags.carray
            and X.size
        ):
            return X
        if self._is_by_value:
            cells = self._schema.encode_builtin(self._as_builtin(X), self._names)
            if cells is not None:
                return cells
        source = open_table(X, self._names if self._schema.named else None)
        self._schema.check_columns(source.n_columns)
        if self._is_numeric and source.matrix is not None:
            return matrix_cells(source.matrix, by_rows=by_rows)
        if is_sparse(X):
            others = (at for at, kind in enumerate(self._kinds) if kind not in _NUMERIC_KINDS)
            raise not_sparse(self._names[next(others)])
        columns, encode = np.empty((source.n_columns, source.n_rows)), self._schema.encode
        for at, few_rows in enumerate(self._few_rows):
            column = source.column(at)
            values = python_values(column) if source.n_rows <= few_rows else None
            if values is not None:
                columns[at] = encode(at, values)
            else:
                columns[at] = self._encode_column(at, open_column(column, self._names[at]))
        return columns.T

    def _as_builtin(self, X: Any) -> Any:
        """Polars gives all the values of a short frame sooner than it gives each column."""
        if is_instance(X, "polars", "DataFrame") and not self._is_numeric:
            n_rows, n_columns = X.shape
            if n_rows <= _FEW_POLARS_ROWS and n_columns == len(self._names):
                return X.rows(named=True) if n_rows < 10 else X.to_dict(as_series=False)
        return X

    def _encode_column(self, at: int, column: Column) -> Array:
        if isinstance(column, Numbers) and self._kinds[at] != "categorical":
            try:
                self._schema.check_kind(at, column.kind)
            except ValueError:
                # A column with nothing in it has no real kind.
                if column.known().any():
                    raise
            return column.cells()
        coded = column.coded()
        if len(coded.values) > len(coded.codes):  # a few rows of a column that declares many levels
            coded = coded.sorted()
        return coded.take(self._schema.encode(at, coded.values))
