"""A file's columns, as masked arrays, and the booleans and times that their text may spell."""

import datetime as dt
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from .._render.formatting import count
from .._types import Array

Table: TypeAlias = dict[str, Array]

# Beside ISO 8601, these can be read in only one way.
_PLAIN_DATES = ("%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def is_missing(column: Array) -> Array:
    masked = np.ma.getmaskarray(column)
    return masked | np.isnan(np.ma.getdata(column)) if column.dtype.kind == "f" else masked


def distinct(column: Array) -> list[Any]:
    """The known values, in order of appearance."""
    return list(dict.fromkeys(np.ma.getdata(column)[~is_missing(column)].tolist()))


def texts(column: Array) -> list[str]:
    """The distinct values of a text column, and none of any other."""
    first = column[~is_missing(column)][:1].tolist() if column.dtype == object else []
    return distinct(column) if first and isinstance(first[0], str) else []


def map_values(column: Array, convert: Callable[[Any], Any]) -> Array:
    """Calls `convert` once for each distinct value. It may return None for a missing value."""
    converted = {value: convert(value) for value in distinct(column)}
    cells = np.fromiter(map(converted.get, column.tolist()), object, len(column))
    return np.ma.masked_array(cells, [cell is None for cell in cells])


def without_rows(table: Table, is_dropped: Array, reason: str) -> Table:
    if not is_dropped.any():
        return table
    warnings.warn(f"Left out {count(is_dropped.sum(), 'row')} {reason}.", stacklevel=1)
    return {name: column[~is_dropped] for name, column in table.items()}


def labelled_rows(table: Table, target: str) -> Table:
    table = without_rows(table, is_missing(table[target]), f"with no value for {target!r}")
    if not len(table[target]):
        raise ValueError(f"The table has no row with a value for {target!r}.")
    return table


def parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"{text!r} is not true or false")
    return _BOOLEANS[text.lower()]


def parse_time(text: str, formats: list[str]) -> dt.date:
    """A date or moment, in one of `formats`, or in a spelling that needs no guess."""
    is_iso = re.match(r"\d{4}-\d\d-\d\d", text)
    for spelling in formats if is_iso else [*formats, *_PLAIN_DATES]:
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, spelling)
            return moment if re.search("%[HIXc]", spelling) else moment.date()
    if is_iso:
        with suppress(ValueError):
            return (dt.date if len(text) == 10 else dt.datetime).fromisoformat(text)
    raise ValueError(f"{text!r} is not a date such as 2024-12-31, nor does --date-format match it")
