"""Finds the options that would read a column, by trying them. So an error's remedy works."""

from dataclasses import replace
from typing import NamedTuple

from . import values
from .messages import option
from .table import Table, Text
from .values import Parser, Spelling

# An empty cell is always missing. "None" and "-" are not here, since they are often real levels.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?")

_DATE_FORMATS = (
    *(
        mark.join(order)
        for order in (
            ("%d", "%m", "%Y"),
            ("%m", "%d", "%Y"),
            ("%d", "%m", "%y"),
            ("%m", "%d", "%y"),
        )
        for mark in "/-."
    ),
    *("%Y-%m-%d", "%Y.%m.%d", "%d-%b-%y", "%d %b %y", "%b %d %Y", "%B %d %Y"),
)


class Remedies(NamedTuple):
    cell: str  # one that each of the options would read
    options: list[str]


def other_spellings(
    texts: list[str], unread: list[str], spelling: Spelling, parsers: list[Parser]
) -> Remedies | None:
    """The options under which the most `texts` are read, if that is more than now."""
    tried: dict[str, tuple[Parser, Spelling]] = {}
    for decimal, thousands in [
        (".", None),
        (".", ","),
        (".", " "),
        (".", "'"),
        (",", None),
        (",", "."),
        (",", " "),
    ]:
        words = [option("--decimal", decimal)] * (decimal != spelling.decimal)
        words += [option("--thousands", thousands)] if thousands else []
        other = replace(spelling, decimal=decimal, thousands=thousands)
        tried[" ".join(words)] = values.numbers, other
    for own in _DATE_FORMATS:
        formats = [*spelling.date_formats, own]
        tried[option("--date-format", own)] = values.times, replace(spelling, date_formats=formats)

    n_read, cells = {}, {}
    for flags, (parse, other) in tried.items():
        some = unread[:20] if parse in parsers else []
        if cell := next(
            (t for t, v in zip(some, parse(some, other), strict=True) if v is not None), None
        ):
            n_read[flags], cells[flags] = len(texts) - parse(texts, other).count(None), cell
    most = max(n_read.values(), default=0)
    best = [flags for flags, own in n_read.items() if own == most and flags]
    if not best or most <= len(texts) - len(unread):
        return None
    # An option that only adds to a shorter one reads nothing more.
    shortest = [flags for flags in best if not any(flags.startswith(f"{own} ") for own in best)]
    return Remedies(cells[shortest[0]], shortest)


def with_missing(table: Table, given: list[str], marks: list[str]) -> str:
    """The options that add `marks`. As `--missing` replaces the defaults, it lists those in use."""
    columns = [column for column in table.columns.values() if isinstance(column, Text)]
    used = [] if given else [own for own in MISSING if any(text.holds(own) for text in columns)]
    return " ".join(option("--missing", mark) for mark in [*marks, *used])
