"""Makes the library's columns of a file's: by what their cells spell, or as a model knows them.

A column is numbers, booleans, times or durations if every cell is one. Any other is text, to which
the rules of `_input/text.py` apply, as they do in Python.
"""

import datetime as dt
import re
import unicodedata
from argparse import Namespace
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .. import _core
from .._input.columns import Coded, Column, Numbers, from_values, subset, whole_numbers
from .._input.series import open_column
from .._input.text import MOSTLY, ambiguous_examples, are_zero_padded, is_identifier, stray_mark
from .._types import Array
from . import values
from .header import folded
from .messages import caution, excerpt, note, option
from .remedies import MISSING, other_spellings, with_missing
from .table import Declared, Table, Text
from .values import Parser, Spelling

# By kind of column: its parser, and what to call a value.
_KINDS: dict[str, tuple[Parser, str]] = {
    "number": (values.numbers, "a number"),
    "boolean": (values.booleans, "true or false"),
    "datetime": (values.times, "a date or time like the others"),
    "duration": (values.durations, "a duration or a time of day"),
}
_SAMPLE = 20
_THREADED_ROWS = 50_000


class Columns:
    """Reads the columns of one table."""

    def __init__(self, table: Table, options: Namespace) -> None:
        self._table, self._has_header = table, not options.columns
        self._given_missing = options.missing or []
        if options.thousands == options.decimal:
            raise ValueError("--thousands and --decimal must be different marks.")
        self._spelling = Spelling(options.decimal, options.thousands, options.date_format)
        self._plain_numbers = cache(self._parse_plain_numbers)

    def verbatim(self, name: str) -> Array:
        column = self._table.columns[self._table.spelt[name]]
        if isinstance(column, Text):
            cells = column.cells()
        else:
            cells = iter(_in_microseconds(column).to_pylist())
        return np.fromiter(cells, object, self._table.n_rows)

    def labels(self, name: str, levels: Collection[Any] = ()) -> Column:
        """The cells, trimmed and without the marks of missing ones, unless they are `levels`."""
        column, declared = self._table.columns[name], self._declared(name).levels
        if not isinstance(column, Text):
            return open_column(column, name)
        exact = {*levels, *declared} - {""}
        missing = {"", *(self._given_missing or set(MISSING) - exact)}
        coded = column.coded(self._table.n_rows)
        trimmed = [text if text in exact else text.strip() for text in coded.values]
        if exact:
            alike = {_essence(own): own for own in exact if isinstance(own, str)}
            trimmed = [own if own in exact else alike.get(_essence(own), own) for own in trimmed]
        if trimmed == coded.values and missing.isdisjoint(trimmed) and not declared:
            return coded
        index = {level: at for at, level in enumerate(dict.fromkeys(declared))}
        codes = [-1 if text in missing else index.setdefault(text, len(index)) for text in trimmed]
        is_declared = bool(declared)
        return Coded(list(index), np.array(codes, np.intp)[coded.codes], is_declared, is_declared)

    def of_kind(self, name: str, kind: str, levels: Collection[Any] = ()) -> Column:
        """A column as a model was fitted on it, whatever this file's cells look like."""
        name = self._table.spelt.get(name, name)
        if kind == "number" and (plain := self._plain_numbers(name)):
            return plain
        column = self.labels(name, levels)
        if kind == "categorical" or not _is_text(column):
            return column
        assert isinstance(column, Coded)
        column, kind = column.used(), "datetime" if "date" in kind else kind
        formats = [*self._spelling.date_formats, self._declared(name).date_format]
        spelling = replace(self._spelling, date_formats=list(filter(None, formats)))
        parsed = _KINDS[kind][0](column.values, spelling)
        if kind == "number" and None in parsed:  # As in Python, booleans are numbers too.
            flags = values.booleans(column.values, self._spelling)
            parsed = parsed if None in flags else flags
        if None in parsed:
            raise ValueError(self._misfit(name, column, kind, parsed, [_KINDS[kind][0]]) + ".")
        return _parsed(name, column, parsed)

    def inferred(self, name: str) -> Column:
        """A column of a training table."""
        if declared := self._declared(name).kind:
            return self.of_kind(name, declared)
        if name not in self._table.declared and (plain := self._plain_numbers(name)):
            return plain
        column = self.labels(name)
        if not isinstance(column, Coded) or not _is_text(column) or column.is_categorical:
            return column
        texts, is_typed = column.values, not isinstance(self._table.columns[name], Text)
        if are_zero_padded(texts) or (is_typed and all(map(str.isdigit, texts))):
            return column
        kind, parsed = self._likeliest_kind(texts)
        if None not in parsed:
            return column if _would_merge(parsed) else _parsed(name, column, parsed)
        if parsed.count(None) <= (1 - MOSTLY) * len(parsed) or ambiguous_examples(texts):
            misfit = self._misfit(name, column, kind, parsed, [values.numbers, values.times])
            labels = option("--categorical", name)
            raise ValueError(f"{misfit}. Give {labels} if it holds labels.")
        is_left_out = is_identifier(len(texts), int(column.known().sum()))
        return column if is_left_out else self._checked_text(name, column)

    def each(self, read: Callable[[str], Column], names: list[str]) -> dict[str, Column]:
        """Reads several columns. Those of plain numbers, which need no GIL, go side by side."""
        if self._table.n_rows > _THREADED_ROWS:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_core.default_threads()) as pool:
                spelt = [self._table.spelt.get(name, name) for name in names]
                list(pool.map(self._plain_numbers, spelt))
        return {name: read(name) for name in names}

    def _declared(self, name: str) -> Declared:
        return self._table.declared.get(name, Declared())

    def _parse_plain_numbers(self, name: str) -> Numbers | None:
        """The quick way to what `values.numbers` gives, for most columns of numbers."""
        column = self._table.columns[name]
        if not isinstance(column, Text):
            return None
        blocks, missing = column.blocks, ["", *(self._given_missing or MISSING)]
        if self._spelling.decimal == ",":
            if any("." in block for block in blocks):
                return None
            blocks = [block.replace(",", ".") for block in blocks]
            missing = [mark.replace(",", ".") for mark in missing]
        if not (parsed := _core.parse_numbers(blocks, self._table.n_rows, missing)):
            return None
        numbers = parsed["values"]
        is_whole = parsed["are_integers"] and len(numbers)
        return whole_numbers(numbers) if is_whole else Numbers("number", numbers)

    def _likeliest_kind(self, texts: list[str]) -> tuple[str, list[Any]]:
        """The kind of which the most texts are, with what they spell."""
        sample = texts[:: len(texts) // _SAMPLE + 1]
        unread = {
            kind: parse(sample, self._spelling).count(None) for kind, (parse, _) in _KINDS.items()
        }
        kind = min(unread, key=unread.__getitem__)
        if 2 * unread[kind] > len(sample) and not ambiguous_examples(texts):
            return kind, [None] * len(texts)
        return kind, _KINDS[kind][0](texts, self._spelling)

    def _misfit(
        self, name: str, column: Coded, kind: str, parsed: list[Any], parsers: list[Parser]
    ) -> str:
        """Quotes the first unread cell, and gives the options under which `parsers` read it."""
        unread = [text for text, value in zip(column.values, parsed, strict=True) if value is None]
        problem = f"is not {_KINDS[kind][1]}"
        if remedies := other_spellings(column.values, unread, self._spelling, parsers):
            problem, unread = "cannot be read without a guess", [remedies.cell]
            remedy = f"Give {' or '.join(remedies.options)} to read it"
        elif not self._has_header and unread == column.values[:1] and column.codes[0] == 0:
            remedy = f"Give --skip {self._table.lines[0][0]} if that is a header"
        elif isinstance(self._table.columns[name], Text) and len(unread) <= 3:
            marks = with_missing(self._table, self._given_missing, unread)
            remedy = f"Mend it, or give {marks} if it stands for a missing value"
        else:
            remedy = "Mend such cells"
        return f"{self._cell(name, column, unread[0])} {problem}. {remedy}"

    def _cell(self, name: str, column: Coded, text: str) -> str:
        row = int((column.codes == column.values.index(text)).argmax())
        return f"In {self._table.path}, {self._table.place(row)}, column {name!r}: {excerpt(text)}"

    def _checked_text(self, name: str, column: Coded) -> Coded:
        """Points out what in a file may be a slip. The library then warns of the rest."""
        texts, raw = column.values, self._table.columns[name]
        if (stray := stray_mark(texts, column.counts())) and isinstance(raw, Text):
            marks = with_missing(self._table, self._given_missing, [stray])
            caution(
                f"{self._cell(name, column, stray)} makes labels of a column that is mostly "
                f"numbers. Give {marks} if it stands for a missing value."
            )
            return replace(column, is_categorical=True)
        first: dict[str, str] = {}
        for text in texts:
            twin = first.setdefault(folded(text).rstrip("."), text)
            if twin != text:
                caution(
                    f"Column {name!r} has both {twin!a} and {text!a}, which are different labels."
                )
                break
        are_codes = all(re.fullmatch("[A-Z]{2}", text) for text in texts)
        if are_codes and not self._given_missing and isinstance(raw, Text) and raw.holds("NA"):
            caution(
                f"Column {name!r} has codes such as {texts[0]!r}, and its 'NA' is read as missing. "
                "Give --missing '' if that is a code too."
            )
        return column


def kind_of_levels(levels: list[Any]) -> str:
    """How to read the cells of a categorical column or of a target."""
    match levels:
        case [bool(), *_]:
            return "boolean"
        case [int() | float(), *_]:
            return "number"
        case [dt.date(), *_]:
            return "datetime"
        case [dt.timedelta(), *_]:
            return "duration"
    return "categorical"


def _essence(text: str) -> str:
    """A label, whether é is one character or two, and whether or not pandas made 7 into 7.0."""
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else unicodedata.normalize("NFC", text)


def _is_text(column: Column) -> bool:
    return isinstance(column, Coded) and bool(column.values) and isinstance(column.values[0], str)


def _parsed(name: str, column: Coded, parsed: list[Any]) -> Column:
    if percent := next((text for text in column.values if text.endswith("%")), None):
        fraction = parsed[column.values.index(percent)]
        note(f"Column {name!r} is in per cent, so {percent!r} is read as {fraction}.")
    # The code of a missing cell is -1, which takes the last value.
    return subset(from_values([*parsed, None], name), column.codes)


def _would_merge(parsed: list[Any]) -> bool:
    """Whether these are identifiers that are too long to stay distinct as numbers."""
    long = {value for value in parsed if type(value) is int and abs(value) >= 2**53}
    return len(set(map(float, long))) < len(long)


def _in_microseconds(column: Any) -> Any:
    """Python's own times, which Arrow gives unless pandas is installed, hold no nanoseconds."""
    import pyarrow as pa

    if getattr(column.type, "unit", None) != "ns":
        return column
    is_duration = pa.types.is_duration(column.type)
    return column.cast(
        pa.duration("us") if is_duration else pa.timestamp("us", column.type.tz), safe=False
    )
