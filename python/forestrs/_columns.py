"""One column, as numbers or as codes into a list of distinct values."""

import datetime as dt
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from ._types import Array, Floats, Indices
from ._values import plain, time_value, unusable


@dataclass(frozen=True)
class Coded:
    """Row `i` holds `values[codes[i]]`, or is missing if its code is -1."""

    values: list[Any]
    codes: Indices
    is_categorical: bool = False  # by its type, and not merely text
    is_declared: bool = False  # the values are in the user's order, unused ones included

    def take(self, per_value: Any) -> Floats:
        """For each row, the number that its value has in `per_value`; NaN if it is missing."""
        return np.append(np.asarray(per_value, dtype=np.float64), np.nan)[self.codes]

    def coded(self) -> "Coded":
        return self

    def sorted(self) -> "Coded":
        """The same column, with only the values that occur, in ascending order."""
        used = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]
        order = sorted(np.flatnonzero(used).tolist(), key=self.values.__getitem__)
        if order == list(range(len(self.values))):
            return Coded(self.values, self.codes, self.is_categorical)
        places = np.full(len(self.values) + 1, -1)
        places[order] = np.arange(len(order))
        return Coded([self.values[at] for at in order], places[self.codes], self.is_categorical)


@dataclass(frozen=True)
class Numbers:
    """Numbers in their own type, which may be wider than float64. Times are microseconds."""

    kind: str
    values: Array
    missing: Array | None = None  # NaN marks a gap too

    def cells(self) -> Array:
        return self.values if self.missing is None else np.where(self.missing, np.nan, self.values)

    def known(self) -> Array:
        missing = np.isnan(self.values) if self.missing is None else self.missing
        return np.asarray(~missing)

    def coded(self) -> Coded:
        known = self.known()
        if known.all():
            distinct, codes = _unique(self.values)
        else:
            codes = np.full(len(known), -1)
            distinct, codes[known] = _unique(self.values[known])
        values = distinct.tolist()
        if self.kind not in ("number", "boolean"):
            kind = "datetime" if self.kind == "date" else self.kind
            values = [time_value(kind, micros) for micros in values]
        return Coded(values, codes)


Column: TypeAlias = Coded | Numbers


def _unique(values: Array) -> tuple[Array, Indices]:
    """`np.unique` with its inverse, but without a sort for small whole numbers."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.intp, copy=False)
        occurs = np.bincount(values) > 0
        return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[values]
    return np.unique(values, return_inverse=True)


def from_array(array: Array, name: str) -> Column:
    kind = array.dtype.kind
    if kind in "biuf":
        return Numbers("boolean" if kind == "b" else "number", array)
    if kind in "mM":
        micros = array.astype(f"{kind}8[us]").view(np.int64)
        in_days = np.datetime_data(array.dtype)[0] in "YMWD"
        sort = "duration" if kind == "m" else "date" if in_days else "datetime"
        return Numbers(sort, micros, np.isnat(array))
    if kind == "c":
        raise ValueError(f"Complex data not supported: convert column {name!r} to real numbers.")
    return from_values(array.tolist(), name)


def from_values(cells: list[Any], name: str) -> Column:
    if numbers := _from_numbers(cells):
        return numbers
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        culprit = next((cell for cell in cells if not isinstance(cell, Hashable)), cells[0])
        raise unusable(culprit, name) from None
    return settle(Coded(list(index), codes), name)


def _from_numbers(cells: list[Any]) -> Numbers | None:
    """A list of Python's own numbers and gaps, unless numpy would round it."""
    if not cells or isinstance(cells[0], str):
        return None
    types = set(map(type, cells))
    if not types <= {int, float, NoneType}:
        return None
    try:
        numbers = np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None
    if int not in types:
        # Beside None, NaN is only another gap, and gaps alone have no kind.
        is_empty = NoneType in types and np.isnan(numbers).all()
        return None if is_empty else Numbers("number", numbers)
    if np.array_equal(numbers, np.floor(numbers), equal_nan=True):
        return whole_numbers(numbers)
    return None if (np.abs(numbers) >= 2**53).any() else Numbers("number", numbers)


def whole_numbers(numbers: Floats) -> Numbers | None:
    """Integers that were made floats to hold their gaps, unless that may have rounded them."""
    missing = np.isnan(numbers)
    filled = np.where(missing, 0, numbers)
    if np.abs(filled).max() >= 2**53:
        return None
    return Numbers("number", filled.astype(np.int64), missing if missing.any() else None)


def settle(column: Coded, name: str) -> Column:
    """Finds out what a column of arbitrary objects holds."""
    if set(map(type, column.values)) <= {str}:
        return column
    plains = [plain(value, name) for value in column.values]
    index = {
        value: code for code, value in enumerate(v for v in dict.fromkeys(plains) if v is not None)
    }
    codes = np.array([-1 if value is None else index[value] for value in plains] + [-1])[
        column.codes
    ]
    kinds = {_kind_of(value) for value in index}
    if kinds == {"boolean", "number"}:
        kinds = {"number"}
    if len(kinds) > 1:
        mixture = " and ".join(sorted(kinds))
        raise TypeError(f"Column {name!r} mixes {mixture} values. Convert it to one kind.")
    kind = kinds.pop() if kinds else "text"
    if kind == "text" or column.is_categorical:
        values = [time_value(*value) if isinstance(value, tuple) else value for value in index]
        return Coded(values, codes, column.is_categorical, column.is_declared)
    numbers = np.array([value[1] if isinstance(value, tuple) else value for value in index])
    if numbers.dtype == object:
        raise ValueError(
            f"Column {name!r} has integers beyond 64 bits. Convert it to float or text."
        )
    given = {type(value) for value, known in zip(column.values, plains, strict=True) if known}
    if kind == "datetime" and given <= {dt.date}:
        kind = "date"
    return Numbers(kind, numbers[codes], codes < 0)


def _kind_of(value: object) -> str:
    if isinstance(value, tuple):
        return str(value[0])
    return "text" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"
