"""Any table that a user may pass, behind one interface."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .columns import Column
from .names import Wanted, pick, refuse_repeats
from .records import columns_of, labels_of
from .series import as_array, as_narwhals, is_instance, open_column

# Up to here, asking each column of a pandas frame for its type is quicker than asking the frame.
_FEW_COLUMNS = 40


class Source:
    """`matrix` is the whole table if it is one numeric array or sparse matrix, and else None."""

    def __init__(self, n_rows: int, n_columns: int, names: list[str] | None) -> None:
        self.n_rows, self.n_columns, self.names = n_rows, n_columns, names

    @cached_property
    def matrix(self) -> Any:
        return None

    def name(self, at: int) -> str:
        return self.names[at] if self.names else f"x{at}"

    def column(self, at: int) -> Any:
        """A column as its own library holds it."""
        raise NotImplementedError

    def columns(self, places: Iterable[int]) -> list[Any]:
        return list(map(self.column, places))

    def read(self, at: int, name: str) -> Column:
        """A column, by its position and the name to report."""
        return open_column(self.column(at), name)


class _Matrix(Source):
    def __init__(self, table: Any) -> None:
        if table.ndim != 2:
            raise ValueError(
                f"Expected a 2D array or a table for X, but got shape {table.shape}. Reshape your "
                "data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
            )
        super().__init__(table.shape[0], table.shape[1], None)
        self._table = table

    @cached_property
    def matrix(self) -> Any:
        return self._table if self._table.dtype.kind in "biuf" or is_sparse(self._table) else None

    def column(self, at: int) -> Any:
        return self._table[:, at]

    def columns(self, places: Iterable[int]) -> list[Any]:
        return list(map(self._table.T.__getitem__, places))


class _Mapping(Source):
    def __init__(self, table: Mapping[Any, Any], wanted: Wanted | None) -> None:
        keys, names = pick(list(table), wanted)
        self._columns = [table[key] for key in keys]
        lengths = list(map(_length, self._columns))
        if -1 in lengths:
            key = keys[lengths.index(-1)]
            raise TypeError(
                f"Column {key!r} is a single value. For one record, use predict_one, or put the "
                "record in a list."
            )
        if len(set(lengths)) > 1:
            usual = Counter(lengths).most_common(1)[0][0]
            key = next(key for key, own in zip(keys, lengths, strict=True) if own != usual)
            raise ValueError(f"Column {key!r} must have a value for each of the {usual} rows.")
        super().__init__(lengths[0] if keys else 0, len(keys), names)

    def column(self, at: int) -> Any:
        return self._columns[at]


def _length(column: Any) -> int:
    """-1 for a single value."""
    if hasattr(column, "__len__"):
        return -1 if isinstance(column, str) else len(column)
    return column.n_rows if isinstance(column, Column) else -1


class _Polars(Source):
    def __init__(self, frame: Any, wanted: Wanted | None) -> None:
        self._frame, present = frame, frame.columns
        self._keys, names = pick(present, wanted)
        self._is_whole = self._keys == present
        super().__init__(len(frame), len(self._keys), names)

    @cached_property
    def matrix(self) -> Any:
        # Reading a wide table column by column would cost more than fitting it.
        if not self._keys or not self._frame.get_column(self._keys[0]).dtype.is_float():
            return None
        frame = self._frame if self._is_whole else self._frame[:, self._keys]
        is_floats = all(dtype.is_float() for dtype in frame.schema.values())
        return frame.to_numpy() if is_floats else None

    def column(self, at: int) -> Any:
        return self._frame.get_column(self._keys[at])


class _Wrapped(_Polars):
    """Any other frame, to which narwhals has given the interface of Polars."""

    def column(self, at: int) -> Any:
        if is_instance(native := self._frame.to_native(), "pyarrow", "Table"):
            return native.column(self._keys[at])  # ten times as quick
        return super().column(at).to_native()


class _Pandas(Source):
    def __init__(self, frame: Any, wanted: Wanted | None) -> None:
        self._frame, present = frame, frame.columns.tolist()
        refuse_repeats(present)
        keys, names = pick(present, wanted)
        self._positions, self._is_whole = list(range(len(keys))), keys == present
        if not self._is_whole:
            position = {key: at for at, key in enumerate(present)}
            self._positions = [position[key] for key in keys]
        # The public way builds a Series, which takes twenty times as long.
        is_quick = hasattr(type(frame), "_get_column_array")
        self._column_at = frame._get_column_array if is_quick else lambda at: frame.iloc[:, at]
        super().__init__(len(frame), len(keys), names)

    @cached_property
    def matrix(self) -> Any:
        # Listing the types takes as long as reading a small table, and the ends often settle it.
        if not self._positions or any(self.column(at).dtype.kind == "O" for at in (0, -1)):
            return None
        if self.n_columns <= _FEW_COLUMNS:
            dtypes = {self.column(at).dtype for at in range(self.n_columns)}
        else:
            dtypes = set(self._frame.dtypes.to_numpy()[self._positions])
        kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
        if kinds not in ({"f"}, {"i"}, {"u"}):
            return None
        return (self._frame if self._is_whole else self._frame.iloc[:, self._positions]).to_numpy()

    def column(self, at: int) -> Any:
        return self._column_at(self._positions[at])

    def columns(self, places: Iterable[int]) -> list[Any]:
        column_at, positions = self._column_at, self._positions
        return [column_at(positions[at]) for at in places]


def is_sparse(table: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def not_sparse(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} is not numeric, so the table cannot be sparse. Make it dense."
    )


def open_table(X: Any, wanted: Wanted | None = None) -> Source:
    """If `X` has names, and `wanted` is given, the source has just those columns, in that order."""
    if isinstance(X, list | tuple) and X and labels_of(X[0]) is not None:
        X = columns_of(X, wanted)
    elif isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if type(X) is dict:
        return _Mapping(X, wanted)
    if is_instance(X, "pandas", "DataFrame"):
        return _Pandas(X, wanted)
    if is_instance(X, "polars", "DataFrame"):
        return _Polars(X, wanted)
    if is_sparse(X):  # before mappings, since one sparse format is a dict
        return _Matrix(X)
    if isinstance(X, Mapping):
        return _Mapping(X, wanted)
    frame = as_narwhals(X)
    return _Wrapped(frame, wanted) if hasattr(frame, "columns") else _Matrix(as_array(X))
