"""One column, as numbers or as codes into a list of distinct values."""

import datetime as dt
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count
from types import NoneType
from typing import Any

import numpy as np

from .._types import Array, Floats, Indices
from .label_types import edges, label_type
from .scalars import MAX_WHOLE, plain, raw, time_value, unusable


@dataclass(frozen=True)
class Coded:
    """Row `i` holds `values[codes[i]]`, or is missing if its code is -1."""

    values: list[Any]
    codes: Indices
    is_categorical: bool = False  # by its type, and not merely text
    is_declared: bool = False  # the values are in the user's order, unused ones included
    is_ordered: bool = False  # and that order runs from low to high
    label_type: str = ""  # what the values were, if `plain` made them something else

    @property
    def n_rows(self) -> int:
        return len(self.codes)

    def counts(self) -> Indices:
        """The number of rows of each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def take(self, per_value: Any) -> Floats:
        """For each row, the number that its value has in `per_value`; NaN if it is missing."""
        numbers: Floats = np.append(np.asarray(per_value, dtype=np.float64), np.nan)
        return numbers[self.codes]

    def known(self) -> Array:
        return self.codes >= 0

    def coded(self) -> Coded:
        return self

    def used(self) -> Coded:
        """The same column, with only the values that occur."""
        return self._keeping(np.flatnonzero(self.counts()).tolist())

    def sorted(self) -> Coded:
        """The same column, with only the values that occur, in ascending order."""
        keys = list(map(edges, self.values)) if self.label_type == "interval" else self.values
        order = sorted(np.flatnonzero(self.counts()).tolist(), key=keys.__getitem__)
        return replace(self._keeping(order), is_declared=False, is_ordered=False)

    def _keeping(self, order: list[int]) -> Coded:
        if order == list(range(len(self.values))):
            return self
        places = np.full(len(self.values) + 1, -1)
        places[order] = np.arange(len(order))
        return replace(self, values=[self.values[at] for at in order], codes=places[self.codes])


@dataclass(frozen=True)
class Numbers:
    """Numbers in their own type, which may be wider than float64. Times are microseconds.

    Python's own numbers stay objects where no numpy type holds them all.
    """

    kind: str
    values: Array
    missing: Array | None = None  # NaN marks a missing value too
    label_type: str = ""  # as in Coded
    has_merged: bool = False  # some distinct values are too long to stay so as levels

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def cells(self) -> Array:
        values = self.values.astype(np.float64) if self.values.dtype == object else self.values
        return values if self.missing is None else np.where(self.missing, np.nan, values)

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
        return Coded(values, codes, label_type="date" if self.kind == "date" else self.label_type)


Column = Coded | Numbers  # `isinstance` would refuse a `type` statement


def subset(column: Column, rows: Array) -> Column:
    """Some rows of a column, by their positions or by a mask."""
    if isinstance(column, Coded):
        return replace(column, codes=column.codes[rows])
    missing = None if column.missing is None else column.missing[rows]
    return replace(column, values=column.values[rows], missing=missing)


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
    column = from_values(array.tolist(), name)
    if isinstance(column, Numbers) and not column.known().any():
        return Coded([], np.full(len(array), -1))  # pandas 2 holds missing text as NaN.
    return column


def from_values(cells: list[Any], name: str) -> Column:
    if numbers := _from_numbers(cells):
        return numbers
    coded = _distinct(cells, name)
    are_times = any(issubclass(kind, dt.datetime) for kind in set(map(type, coded.values)))
    if are_times and any(getattr(value, "tzinfo", None) for value in coded.values):
        # Python takes the two passes through autumn's repeated hour to be equal.
        coded = _distinct([(cell, getattr(cell, "fold", 0)) for cell in cells], name)
        coded = replace(coded, values=[cell for cell, _ in coded.values])
    return infer_kind(coded, name)


def distinct(cells: Iterable[Any], n_rows: int) -> Coded:
    """Codes the cells in the order in which they first appear."""
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, cells), np.intp, n_rows)
    return Coded(list(index), codes)


def _distinct(cells: list[Any], name: str) -> Coded:
    try:
        return distinct(cells, len(cells))
    except TypeError:
        culprit = next((cell for cell in cells if not isinstance(cell, Hashable)), cells[0])
        raise unusable(culprit, name) from None


def _from_numbers(cells: list[Any]) -> Numbers | None:
    """A list of Python's own numbers and missing values, unless numpy would round it."""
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
        # Beside None, NaN is missing too, and missing values alone have no kind.
        is_empty = NoneType in types and np.isnan(numbers).all()
        return None if is_empty else Numbers("number", numbers)
    if np.array_equal(numbers, np.floor(numbers), equal_nan=True):
        return whole_numbers(numbers)
    return None if (np.abs(numbers) >= 2**53).any() else Numbers("number", numbers)


def whole_numbers(numbers: Floats) -> Numbers | None:
    """Integers that were made floats to hold NaN, unless that may have rounded them."""
    missing = np.isnan(numbers)
    filled = np.where(missing, 0, numbers)
    if np.abs(filled).max() >= 2**53:
        return None
    return Numbers("number", filled.astype(np.int64), missing if missing.any() else None)


def infer_kind(column: Coded, name: str) -> Column:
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
    given = [value for value, known in zip(column.values, plains, strict=True) if known is not None]
    origin = label_type(given)
    if kind == "text" or column.is_categorical:
        return replace(column, values=raw(list(index)), codes=codes, label_type=origin)
    if kind == "number":
        return _numbers(list(index), codes, given, name)
    numbers = np.array([value[1] if isinstance(value, tuple) else value for value in index])
    return Numbers("date" if origin == "date" else kind, numbers[codes], codes < 0, origin)


def _numbers(distinct: list[Any], codes: Indices, given: list[Any], name: str) -> Numbers:
    longest = max((abs(value) for value in distinct if isinstance(value, int)), default=0)
    if longest >= 2**1023:
        raise ValueError(f"Column {name!r} has integers beyond float64. Convert it to text.")
    numbers = np.array(distinct)
    if longest > 2**53 and numbers.dtype.kind == "f":
        numbers = np.array(distinct, dtype=object)
    has_merged = longest >= MAX_WHOLE or (
        isinstance(given[0], Decimal) and len(distinct) < len(set(given))
    )
    return Numbers("number", numbers[codes], codes < 0, has_merged=has_merged)


def _kind_of(value: object) -> str:
    if isinstance(value, tuple):
        return str(value[0])
    return "text" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"
