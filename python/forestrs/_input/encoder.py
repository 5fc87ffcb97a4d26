"""Encodes tables as the core's cells."""

import sys
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from .._core import Schema
from .._core_types import Cells, Encoded, SparseCells
from .._types import Array, Floats, Indices
from .._utils.warnings import warn
from .buffers import pandas_missing, raw_column
from .columns import Column, Numbers
from .names import Wanted
from .records import values_of
from .scalars import Plain, plains
from .series import is_instance, open_column, python_values, without_spare_levels
from .tables import Source, is_sparse, not_sparse, open_table

_CORE_DTYPES = (np.dtype(np.float32), np.dtype(np.float64))
_NUMERIC_KINDS = ("number", "boolean")
# Up to here, a column's values are encoded one by one for less than it costs to set up arrays.
# Times are left out: each library rounds nanoseconds to Python's values in its own way.
_FEW_ROWS = {"number": 128, "boolean": 128, "categorical": 400}
# Up to here, Polars lists a frame's values sooner than it lends its columns.
_FEW_POLARS_ROWS = 100
# Some columns are copied on their way to the bindings, so a wide table goes in parts.
_COLUMNS_AT_ONCE = 64


def count_rows(cells: Cells) -> int:
    return int(cells.shape[0])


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
    return SparseCells(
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
        self._is_numeric, self._is_named = schema.is_numeric, schema.named

    # A model that only meets arrays, which may be very wide, needs none of these.
    @cached_property
    def _names(self) -> list[str]:
        return list(map(sys.intern, self._schema.names))

    @cached_property
    def _wanted(self) -> Wanted:
        return Wanted(self._names, {self._names[at] for at in self._schema.left_out})

    @cached_property
    def _kinds(self) -> list[str]:
        return self._schema.kinds

    @cached_property
    def _level_counts(self) -> list[int]:
        return self._schema.level_counts

    @cached_property
    def _few_rows(self) -> list[int]:
        return [_FEW_ROWS.get(kind, -1) for kind in self._kinds]

    @cached_property
    def _is_by_value(self) -> bool:
        return self._is_named and -1 not in self._few_rows

    def __call__(self, X: Any, n_threads: int | None = 1, *, by_rows: bool = True) -> Cells:
        """Callers that have no `n_jobs` to go by get one thread."""
        # The usual input of a service skips every further check. The core counts the columns.
        if (
            type(X) is np.ndarray
            and self._is_numeric
            and X.ndim == 2
            and X.dtype in _CORE_DTYPES
            and X.flags.carray
            and X.size
            and not self._is_named
        ):
            return X
        if self._is_by_value:
            table = X if type(X) in (dict, list) else self._as_builtin(X)
            if type(table) in (dict, list) and (
                encoded := self._schema.encode_builtin(table, self._names)
            ):
                return _heeded(encoded)
        source, places = self.open(X)
        self._warn_unless_both_are_named(source)
        if self._is_numeric and source.matrix is not None:
            return matrix_cells(source.matrix, by_rows=by_rows)
        if source.names is None and is_sparse(X):
            others = (at for at, kind in enumerate(self._kinds) if kind not in _NUMERIC_KINDS)
            raise not_sparse(self._names[next(others)])
        given, n_rows = source.columns(places), source.n_rows
        if n_rows <= _FEW_POLARS_ROWS and is_instance(X, "polars", "DataFrame"):
            pairs = zip(given, self._few_rows, strict=True)
            given = [column.to_list() if n_rows <= few else column for column, few in pairs]
        return self._by_column(given, n_rows, n_threads)

    def _by_column(self, given: list[Any], n_rows: int, n_threads: int | None) -> Floats:
        """The bindings encode the usual columns, and say which are left to the general reader."""
        names, unread, n_levels = self._names, self._wanted.optional, self._level_counts
        n_columns, blank = len(names), pandas_missing()
        cells = np.empty((n_columns, n_rows))
        for first in range(0, n_columns, _COLUMNS_AT_ONCE):
            end = min(first + _COLUMNS_AT_ONCE, n_columns)
            columns = [
                None if names[at] in unread else raw_column(given[at], n_levels[at] - n_rows)
                for at in range(first, end)
            ]
            for at in self._schema.encode_columns(
                first, columns, blank, cells[first:end], n_threads
            ):
                cells[at] = self._read(at, given[at], n_rows)
        return cells.T

    def _read(self, at: int, given: Any, n_rows: int) -> Array:
        """The general reader, which takes any column and names its faults."""
        if n_rows <= self._few_rows[at] and (values := python_values(given)) is not None:
            return self._encode_values(at, values)
        return self._encode_column(at, open_column(without_spare_levels(given), self._names[at]))

    def open(self, X: Any) -> tuple[Source, Sequence[int]]:
        """The table, and where it has each of the model's columns; -1 for a lacking, unread one."""
        source = open_table(X, self._wanted if self._is_named else None)
        if self._is_named and source.names and source.n_columns < len(self._names):
            places = {name: at for at, name in enumerate(source.names)}
            return source, [places.get(name, -1) for name in self._names]
        self._schema.check_columns(source.n_columns)
        return source, range(source.n_columns)

    def values(self, at: int, values: list[Any]) -> Floats:
        """Some raw values of one column as cells."""
        return self._encode_values(at, values)

    def record(self, record: Any) -> list[Plain]:
        """Any record as a list of the values that the core reads."""
        values = values_of(record, self._wanted, is_named=self._is_named)
        self._schema.check_columns(len(values))
        for at in self._schema.left_out if self._wanted.optional else ():
            values[at] = None
        return plains(values, self._names)

    def _warn_unless_both_are_named(self, source: Source) -> None:
        """The words are scikit-learn's, so that a filter for its warning serves for ours."""
        if self._is_named and source.names is None:
            warn(
                "X does not have valid feature names, but the model was fitted with feature names. "
                "Its columns are matched by position. Give it names to match them by name."
            )
        elif not self._is_named and source.names and source.names != self._names:
            warn(
                "X has feature names, but the model was fitted without feature names. Its columns "
                "are matched by position. Fit on a table with names to match them by name."
            )

    def _as_builtin(self, X: Any) -> Any:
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
        return coded.take(self._encode_values(at, coded.values, coded.counts()))

    def _encode_values(self, at: int, values: list[Any], counts: Indices | None = None) -> Floats:
        encoded = self._schema.encode(at, values, counts, False)
        if encoded is None:
            encoded = self._schema.encode(at, plains(values, repeat(self._names[at])), counts, True)
        assert encoded is not None
        return _heeded(encoded)


def _heeded(encoded: Encoded) -> Floats:
    for message in encoded["warnings"]:
        warn(message)
    return encoded["cells"]
