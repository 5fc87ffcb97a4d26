"""Any table that a user may pass, behind one interface."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ._columns import Column
from ._lazy import lazy
from ._series import as_array, as_narwhals, is_instance, open_column


class Source:
    """`matrix` is the whole table if it is one numeric array or sparse matrix, and else None."""

    def __init__(self, n_rows: int, n_columns: int, names: list[str] | None) -> None:
        self.n_rows, self.n_columns, self.names = n_rows, n_columns, names

    @lazy
    def matrix(self) -> Any:
        return None

    def name(self, at: int) -> str:
        return self.names[at] if self.names else f"x{at}"

    def column(self, at: int) -> Any:
        """A column as its own library holds it."""
        raise NotImplementedError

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

    @lazy
    def matrix(self) -> Any:
        return self._table if self._table.dtype.kind in "biuf" or is_sparse(self._table) else None

    def column(self, at: int) -> Any:
        return self._table[:, at]


class _Mapping(Source):
    def __init__(self, table: Mapping[Any, Any], wanted: list[str] | None) -> None:
        keys, names = _pick(list(table), wanted)
        self._columns = [table[key] for key in keys]
        lengths = [
            len(column) if hasattr(column, "__len__") and not isinstance(column, str) else -1
            for column in self._columns
        ]
        if -1 in lengths:
            key = keys[lengths.index(-1)]
            raise TypeError(f"Column {key!r} is a single value. For one record, use predict_one.")
        if len(set(lengths)) > 1:
            usual = Counter(lengths).most_common(1)[0][0]
            key = next(key for key in keys if len(table[key]) != usual)
            raise ValueError(f"Column {key!r} must have a value for each of the {usual} rows.")
        super().__init__(lengths[0] if keys else 0, len(keys), names)

    def column(self, at: int) -> Any:
        return self._columns[at]


class _Polars(Source):
    def __init__(self, frame: Any, wanted: list[str] | None) -> None:
        self._frame, present = frame, frame.columns
        self._keys, names = _pick(present, wanted)
        self._is_whole = self._keys == present
        super().__init__(len(frame), len(self._keys), names)

    @lazy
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
        return super().column(at).to_native()


class _Pandas(Source):
    def __init__(self, frame: Any, wanted: list[str] | None) -> None:
        self._frame, present = frame, frame.columns.tolist()
        position = {key: at for at, key in enumerate(present)}
        if len(position) < len(present):
            key = Counter(present).most_common(1)[0][0]
            raise ValueError(f"Several columns are named {key!r}. Give each its own name.")
        keys, names = _pick(present, wanted)
        self._positions, self._is_whole = [position[key] for key in keys], keys == present
        super().__init__(len(frame), len(keys), names)

    @lazy
    def matrix(self) -> Any:
        dtypes = set(self._frame.dtypes.to_numpy()[self._positions])
        kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
        if kinds not in ({"f"}, {"i"}, {"u"}):
            return None
        return (self._frame if self._is_whole else self._frame.iloc[:, self._positions]).to_numpy()

    def column(self, at: int) -> Any:
        # The public way builds a Series, which takes twenty times as long.
        if hasattr(type(self._frame), "_get_column_array"):
            return self._frame._get_column_array(self._positions[at])
        return self._frame.iloc[:, self._positions[at]]


def is_sparse(table: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def not_sparse(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} is not numeric, so the table cannot be sparse. Make it dense."
    )


def open_table(X: Any, wanted: list[str] | None = None) -> Source:
    """If `X` has names, and `wanted` is given, the source has exactly those columns."""
    if isinstance(X, list | tuple) and X and _is_record(X[0]):
        X = _columns_of(X, wanted)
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


def _is_record(row: Any) -> bool:
    """Whether a row's values have names, as those of a dict or of a pandas frame's row do."""
    return isinstance(row, Mapping) or any(isinstance(key, str) for key in _keys(row))


def _columns_of(records: Sequence[Any], wanted: list[str] | None) -> dict[Any, list[Any]]:
    names = wanted or list(records[0].keys())
    are_dicts = set(map(type, records)) == {dict}
    if are_dicts and len(names) > 1 and (wanted or set(map(len, records)) == {len(names)}):
        with suppress(KeyError):  # Visiting each record once is twice as quick as what follows.
            cells = list(chain.from_iterable(map(itemgetter(*names), records)))
            return {name: cells[at :: len(names)] for at, name in enumerate(names)}
    names = _pick(list(dict.fromkeys(chain.from_iterable(map(_keys, records)))), wanted)[0]
    columns = {name: [record[name] for record in records if name in record] for name in names}
    if partial := [name for name in names if len(columns[name]) < len(records)]:
        raise ValueError(f"Some records lack {partial[0]!r}. Give it, as None if it is unknown.")
    return columns


def _keys(row: Any) -> Iterable[Any]:
    return row.keys() if hasattr(row, "keys") else ()


def _pick(keys: list[Any], wanted: list[str] | None) -> tuple[list[Any], list[str] | None]:
    """The keys of the columns to read, and their names if they have any."""
    if keys == wanted:
        return keys, wanted
    if wanted is None or not any(isinstance(key, str) for key in keys):
        return keys, _user_names(keys)
    present = set(keys)
    if lacking := [name for name in wanted if name not in present]:
        listed = ", ".join(map(repr, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
        raise ValueError(
            f"The table lacks columns that the model was fitted on: {listed}. Add them."
        )
    return wanted, wanted


def _user_names(names: list[Any]) -> list[str] | None:
    are_text = {isinstance(name, str) for name in names}
    if len(are_text) > 1:
        raise TypeError(
            "Column names must be all text, or none. Use X.columns = X.columns.astype(str)."
        )
    return [str(name) for name in names] if are_text == {True} else None
