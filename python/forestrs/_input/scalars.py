"""Single raw values. The core reads only float, int, bool, str and None, and times as tuples."""

import datetime as dt
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

# A time is its kind and its microseconds.
type Plain = bool | int | float | str | tuple[str, int] | None

_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_MISSING_TYPES = ("NAType", "NaTType", "MaskedConstant")  # pandas' own, and numpy's
_BUILTINS = frozenset({bool, int, float, str, type(None)})
# The core holds whole numbers below this exactly.
MAX_WHOLE = 2**127


def plain(value: Any, column: str) -> Plain:
    """The built-in value that the core reads for `value`: None if it is missing."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, dt.datetime):
        if value.utcoffset() is None:
            return "datetime", (value - _EPOCH) // _MICROSECOND
        return "zoned_datetime", (value - _ZONED_EPOCH) // _MICROSECOND
    if isinstance(value, dt.date):
        return "datetime", (value - _EPOCH.date()) // _MICROSECOND
    if isinstance(value, dt.timedelta):
        return "duration", value // _MICROSECOND
    if isinstance(value, np.datetime64 | np.timedelta64):
        kind = "datetime" if value.dtype.kind == "M" else "duration"
        micros = value.astype(f"{value.dtype.kind}8[us]").astype(np.int64)
        return None if np.isnat(value) else (kind, int(micros))
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    # Databases hand over their long integers as decimals.
    if isinstance(value, Decimal) and value.is_finite() and abs(value) < MAX_WHOLE:
        return int(value) if value == int(value) else float(value)
    if isinstance(value, Real | Decimal):
        return None if value != value else float(value)
    if isinstance(value, bytes):
        return value.decode()
    if type(value).__name__ == "Interval":  # a level that pandas.cut made
        return str(value)
    if type(value).__name__ == "Period":
        return plain(value.start_time, column)
    raise unusable(value, column)


def plains(values: Iterable[Any], columns: Iterable[str]) -> list[Plain]:
    """`plain` for each value, with the name of its column."""
    pairs = zip(values, columns, strict=False)
    return [value if type(value) in _BUILTINS else plain(value, name) for value, name in pairs]


def raw(values: list[Any]) -> list[Any]:
    """The reverse of `plains`, for values of one kind."""
    are_times = values and isinstance(values[0], tuple)
    return [time_value(*value) for value in values] if are_times else values


def unusable(value: object, column: str) -> TypeError:
    return TypeError(
        f"Column {column!r} holds a {type(value).__name__}, but each argument must be a string, "
        "a real number, a date or a duration. Convert or drop the column."
    )


def time_value(kind: str, micros: int) -> dt.datetime | dt.timedelta:
    """The reverse of `plain`, for times."""
    elapsed = dt.timedelta(microseconds=micros)
    if kind == "duration":
        return elapsed
    return (_EPOCH if kind == "datetime" else _ZONED_EPOCH) + elapsed
