"""Writes columns as CSV."""

import re
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from .._render.formatting import spell
from .._types import Array
from .messages import excerpt, note

_BLOCK_ROWS = 1 << 16
# What a spreadsheet would run. A plain number or a lone sign is harmless.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?!\d*\.?\d*(?:(?<=\d)[eE][-+]?\d+)?\Z))")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def write_csv(columns: list[tuple[str, Array]], *, verbatim: bool) -> None:
    """Writes named columns to standard output. Formulas are made text, unless `verbatim`."""
    # Readers skip an empty line, so a lone empty cell has quotes.
    formulas: list[str] | None = None if verbatim else []
    cell = partial(_cell, formulas, '""' if len(columns) == 1 else "")
    print(",".join(cell(name) for name, _ in columns))
    for first in range(0, len(columns[0][1]), _BLOCK_ROWS):
        block = (_cells(column[first : first + _BLOCK_ROWS], cell) for _, column in columns)
        sys.stdout.write("\n".join(map(",".join, zip(*block, strict=True))))
        sys.stdout.write("\n")
    if formulas:
        note(
            f"Put ' before text such as {excerpt(formulas[0])}, which a spreadsheet would "
            "run. --verbatim writes it as it is."
        )


def _cells(column: Array, cell: Callable[[Any], str]) -> list[str]:
    values = column.tolist()
    try:
        return list(map(cache(cell), values))  # classes and shares of votes repeat
    except TypeError:  # nested values from Parquet have no hash
        return list(map(cell, values))


def _cell(formulas: list[str] | None, empty: str, value: Any) -> str:
    """Given a list of `formulas`, it makes one text, and keeps the first there."""
    text = "" if value is None else spell(value)
    if isinstance(value, float):
        return text
    if isinstance(value, str | bytes) and formulas is not None and _FORMULA.match(text):
        formulas[:] = formulas or [text]
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text or empty
