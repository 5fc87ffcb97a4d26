"""Any table that a user may pass, behind one interface."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._columns import Column, from_array, from_series, from_values
from ._types import Array


@dataclass(frozen=True)
class Source:
    n_rows: int
    n_columns: int
    names: list[str] | None
    read: Callable[[int, str], Column]  # a column, by its position and the name to report
    matrix: Any = None  # the whole table, if it is one numeric array or sparse matrix


def is_sparse(table: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def open_table(X: Any, wanted: Sequence[str] | None = None) -> Source:
    """If `X` has names, and `wanted` is given, the source has exactly those columns."""
    if is_sparse(X):
        _check_dimensions(X.shape)
        return Source(X.shape[0], X.shape[1], None, _refuse_sparse_columns, X)
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        names = _pick(list(X[0]), wanted)
        X = {name: [record[name] for record in X if name in record] for name in names}
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if isinstance(X, Mapping):
        return _open_mapping(X, wanted)
    frame = as_narwhals(X)
    if frame is not None and hasattr(frame, "columns"):
        return _open_frame(frame, wanted)
    array = as_array(X)
    _check_dimensions(array.shape)
    matrix = array if array.dtype.kind in "biuf" else None
    return Source(
        len(array), array.shape[1], None, lambda at, name: from_array(array[:, at], name), matrix
    )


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
        values = _adopt(values)
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("The table is lazy. Collect it first, or use forestrs.dask for Dask.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _adopt(values: Any) -> Any:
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


def _check_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array or a table for X, but got shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )


def _refuse_sparse_columns(_position: int, name: str) -> Column:
    raise ValueError(
        f"Column {name!r} is not numeric, so the table cannot be sparse. Make it dense."
    )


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


def _open_mapping(columns: Mapping[Any, Any], wanted: Sequence[str] | None) -> Source:
    keys = _pick(list(columns), wanted)
    if single := [
        key for key in keys if isinstance(columns[key], str) or not hasattr(columns[key], "__len__")
    ]:
        raise TypeError(f"Column {single[0]!r} is a single value. For one record, use predict_one.")
    n_rows = Counter(len(columns[key]) for key in keys).most_common(1)[0][0] if keys else 0
    if uneven := [key for key in keys if len(columns[key]) != n_rows]:
        raise ValueError(f"Column {uneven[0]!r} must have a value for each of the {n_rows} rows.")
    return Source(
        n_rows, len(keys), _user_names(keys), lambda at, name: open_column(columns[keys[at]], name)
    )


def _open_frame(frame: Any, wanted: Sequence[str] | None) -> Source:
    keys = _pick(frame.columns, wanted)
    if keys != frame.columns:
        frame = frame[:, keys]
    matrix = None
    # Reading a wide table column by column would cost more than fitting it.
    if keys and _is_plain_numbers(frame):
        matrix = (
            frame.to_native().to_numpy() if frame.implementation.is_pandas() else frame.to_numpy()
        )
    return Source(
        len(frame),
        len(keys),
        _user_names(keys),
        lambda at, name: from_series(frame.get_column(keys[at]), name),
        matrix,
    )


def _is_plain_numbers(frame: Any) -> bool:
    """Whether the frame becomes one numeric array without loss."""
    if frame.implementation.is_pandas():
        dtypes = set(frame.to_native().dtypes)
        kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
        return kinds in ({"f"}, {"i"}, {"u"})
    return all(dtype.is_float() for dtype in frame.schema.values())
