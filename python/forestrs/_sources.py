"""Any table that a user may pass, behind one interface."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ._columns import Column, from_array, from_series, from_values
from ._types import Array


class Source:
    """`matrix` is the whole table if it is one numeric array or sparse matrix, and else None."""

    def __init__(self, n_rows: int, n_columns: int, names: list[str] | None) -> None:
        self.n_rows, self.n_columns, self.names = n_rows, n_columns, names

    @cached_property
    def matrix(self) -> Any:
        return None

    def name(self, at: int) -> str:
        return self.names[at] if self.names else f"x{at}"

    def read(self, at: int, name: str) -> Column:
        """A column, by its position and the name to report."""
        raise NotImplementedError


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

    def read(self, at: int, name: str) -> Column:
        return from_array(self._table[:, at], name)


class _Mapping(Source):
    def __init__(self, table: Mapping[Any, Any], wanted: Sequence[str] | None) -> None:
        keys = _pick(list(table), wanted)
        self._columns = [table[key] for key in keys]
        for key, column in zip(keys, self._columns, strict=True):
            if isinstance(column, str) or not hasattr(column, "__len__"):
                raise TypeError(
                    f"Column {key!r} is a single value. For one record, use predict_one."
                )
        n_rows = Counter(map(len, self._columns)).most_common(1)[0][0] if keys else 0
        if uneven := [key for key in keys if len(table[key]) != n_rows]:
            raise ValueError(
                f"Column {uneven[0]!r} must have a value for each of the {n_rows} rows."
            )
        super().__init__(n_rows, len(keys), _user_names(keys))

    def read(self, at: int, name: str) -> Column:
        return open_column(self._columns[at], name)


class Frame(Source):
    """A pandas, Polars or Arrow table, through narwhals."""

    def __init__(self, frame: Any, wanted: Sequence[str] | None) -> None:
        present = frame.columns
        self._keys = _pick(present, wanted)
        self._frame = frame if self._keys == present else frame[:, self._keys]
        self._is_pandas = frame.implementation.is_pandas()
        super().__init__(len(frame), len(self._keys), _user_names(self._keys))

    @cached_property
    def matrix(self) -> Any:
        # Reading a wide table column by column would cost more than fitting it.
        if self._is_pandas:
            native = self._frame.to_native()
            kinds = {own.kind if isinstance(own, np.dtype) else "O" for own in set(native.dtypes)}
            return native.to_numpy() if kinds in ({"f"}, {"i"}, {"u"}) else None
        is_floats = self._keys and all(dtype.is_float() for dtype in self._frame.schema.values())
        return self._frame.to_numpy() if is_floats else None

    def read(self, at: int, name: str) -> Column:
        return from_series(self._frame.get_column(self._keys[at]), name)

    def values(self, at: int) -> list[Any]:
        """A column as Python values, which is quicker than `read` for a few rows."""
        if self._is_pandas:
            return list(self._objects[:, at])
        return list(self._frame.get_column(self._keys[at]).to_list())

    @cached_property
    def _objects(self) -> Array:
        """pandas takes as long to hand over one column as to convert a small frame."""
        native = self._frame.to_native()
        # A lone categorical column with gaps would pass through float64 on the way.
        return np.asarray(
            (native.astype(object) if self.n_columns == 1 else native).to_numpy(object)
        )


def is_sparse(table: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def not_sparse(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} is not numeric, so the table cannot be sparse. Make it dense."
    )


def open_table(X: Any, wanted: Sequence[str] | None = None) -> Source:
    """If `X` has names, and `wanted` is given, the source has exactly those columns."""
    if is_sparse(X):
        return _Matrix(X)
    if isinstance(X, list | tuple) and X and _is_record(X[0]):
        X = _columns_of(X, wanted)
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if isinstance(X, Mapping):
        return _Mapping(X, wanted)
    frame = as_narwhals(X)
    return Frame(frame, wanted) if hasattr(frame, "columns") else _Matrix(as_array(X))


def _is_record(row: Any) -> bool:
    """Whether a row's values have names, as those of a dict or of a pandas frame's row do."""
    return isinstance(row, Mapping) or any(isinstance(key, str) for key in _keys(row))


def _columns_of(records: Sequence[Any], wanted: Sequence[str] | None) -> dict[Any, list[Any]]:
    names = _pick(list(dict.fromkeys(chain.from_iterable(map(_keys, records)))), wanted)
    columns = {name: [record[name] for record in records if name in record] for name in names}
    if partial := [name for name in names if len(columns[name]) < len(records)]:
        raise ValueError(f"Some records lack {partial[0]!r}. Give it, as None if it is unknown.")
    return columns


def _keys(row: Any) -> Iterable[Any]:
    return row.keys() if hasattr(row, "keys") else ()


def open_column(values: Any, name: str) -> Column:
    series = as_narwhals(values)
    if series is not None and not hasattr(series, "columns"):
        return from_series(series, name)
    if isinstance(values, list) and not any(
        isinstance(value, list | tuple) for value in values[:1]
    ):
        return from_values(values, name)
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {array.shape}.")
    return from_array(array, name)


def as_narwhals(values: Any) -> Any:
    """The narwhals frame or series of `values`, or None. Arrays and lists import nothing."""
    if isinstance(values, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    if type(values).__module__.startswith(("pandas", "pyarrow")):
        values = _familiar(values)
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("The table is lazy. Collect it first, or use forestrs.dask for Dask.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _familiar(values: Any) -> Any:
    """Turns the pandas and Arrow containers that narwhals does not know into ones that it does."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        return pandas.Series(values)
    if arrow and isinstance(values, arrow.Array):
        return arrow.chunked_array([values])
    if arrow and isinstance(values, arrow.RecordBatch):
        return arrow.Table.from_batches([values])
    return values


def as_array(values: Any) -> Array:
    if type(values).__name__ == "MaskedArray":
        gap: Any = np.nan if values.dtype.kind == "f" else None
        return np.asarray(np.where(values.mask, gap, values.data))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows must all have the same length ({error})") from None
    # numpy turns every number into text if a list holds any.
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)
    return array


def _pick(names: list[Any], wanted: Sequence[str] | None) -> list[Any]:
    if wanted is None or not any(isinstance(name, str) for name in names):
        return names
    present = set(names)
    if lacking := [name for name in wanted if name not in present]:
        listed = ", ".join(map(repr, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
        raise ValueError(
            f"The table lacks columns that the model was fitted on: {listed}. Add them."
        )
    return list(wanted)


def _user_names(names: list[Any]) -> list[str] | None:
    are_text = {isinstance(name, str) for name in names}
    if len(are_text) > 1:
        raise TypeError(
            "Column names must be all text, or none. Use X.columns = X.columns.astype(str)."
        )
    return [str(name) for name in names] if are_text == {True} else None
