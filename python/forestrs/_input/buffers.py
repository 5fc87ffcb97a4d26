"""Hands a column's own memory to the bindings, which encode the usual types in parallel."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from .._core_types import NumpyColumn, RawColumn
from .series import is_instance

_BYTE = np.dtype(np.uint8)
# Up to here, values are listed sooner than their array is described or sliced.
_FEW_VALUES = 48
# Up to this many levels more than rows, Polars lends an Enum sooner than it spells it out.
_MANY_LEVELS = 400


def raw_column(values: Any, n_extra_levels: int = 0) -> RawColumn:
    """A column as the bindings read it, or None if only the general reader can.

    `n_extra_levels` is by how much the model's levels for it outnumber its rows.
    """
    # Subclasses of these two, such as masked arrays, may mean something else.
    if type(values) is np.ndarray:
        return _from_array(values)
    if type(values) is list:
        return values
    if n_extra_levels > _MANY_LEVELS and is_instance(values, "polars", "Series"):
        values = _spelt_out(values)
    return _reader_of(values.__class__)(values)


def pandas_missing() -> object:
    """`pandas.NA`, which a list of objects can hold only if pandas has been imported."""
    return getattr(sys.modules.get("pandas"), "NA", None)


@lru_cache
def _reader_of(kind: type) -> Callable[[Any], RawColumn]:
    for library, name, reader in _READERS:
        if issubclass(kind, getattr(sys.modules.get(library), name, ())):
            return reader
    return lambda _: None


def _from_array(array: Any) -> RawColumn:
    kind = array.dtype.kind
    if array.ndim != 1 or kind not in "biufmMOU":
        return None
    if len(array) <= _FEW_VALUES and kind not in "mM":
        return array.tolist()
    return array if kind in "OU" else _described(array)


def _described(
    array: Any, *, is_zoned: bool = False, missing: Any = None, entries: RawColumn = None
) -> NumpyColumn:
    return NumpyColumn(_as_bytes(array), array.dtype.str, is_zoned, missing, entries)


def _as_bytes(array: Any) -> Any:
    return np.ascontiguousarray(array).view(_BYTE)


def _from_stream(values: Any) -> RawColumn:
    return values.__arrow_c_stream__() if hasattr(values, "__arrow_c_stream__") else None


def _spelt_out(series: Any) -> Any:
    """Any kind of Polars text as plain strings, at a cost that does not grow with its levels.

    Even asking for an Enum's type copies them all, so a value must tell whether it is text.
    """
    pl = sys.modules["polars"]
    # It may have no rows, hold Python's objects, or hold a time that Python cannot.
    with suppress(Exception, pl.exceptions.PanicException):
        if isinstance(series.max() if series[0] is None else series[0], str):
            return series.cast(pl.String)
    return series


def _from_nullable(array: Any) -> RawColumn:
    # The public ways copy the column, and round its long integers or lose its missing values.
    data, mask = getattr(array, "_data", None), getattr(array, "_mask", None)
    return None if data is None or mask is None else _described(data, missing=_as_bytes(mask))


def _from_times(array: Any) -> RawColumn:
    ticks = array.asi8.view(f"{array.dtype.kind}8[{array.unit}]")
    return _described(ticks, is_zoned=getattr(array, "tz", None) is not None)


def _from_categorical(array: Any) -> RawColumn:
    codes, categories = array.codes, array.categories.array
    if not is_instance(categories, "pandas.arrays", "NumpyExtensionArray"):
        entries = raw_column(categories)
    elif (categories := np.asarray(categories)).dtype.kind != "O":
        entries = _described(categories)
    elif len(categories) <= len(codes):
        entries = categories.tolist()
    else:  # Listing objects takes time, so list no more of them than there are rows.
        entries = categories[codes].tolist()
        codes = np.where(codes < 0, -1, np.arange(len(codes)))
    return None if entries is None else _described(codes, entries=entries)


_READERS: list[tuple[str, str, Callable[[Any], RawColumn]]] = [
    ("polars", "Series", _from_stream),
    ("pyarrow", "ChunkedArray", _from_stream),
    ("pandas", "Series", lambda series: raw_column(series.array)),
    ("pandas", "Categorical", _from_categorical),
    ("pandas.arrays", "ArrowExtensionArray", lambda array: _from_stream(array.__arrow_array__())),
    ("pandas.arrays", "NumpyExtensionArray", lambda array: _from_array(np.asarray(array))),
    ("pandas.arrays", "IntegerArray", _from_nullable),
    ("pandas.arrays", "FloatingArray", _from_nullable),
    ("pandas.arrays", "BooleanArray", _from_nullable),
    ("pandas.arrays", "DatetimeArray", _from_times),
    ("pandas.arrays", "TimedeltaArray", _from_times),
]
