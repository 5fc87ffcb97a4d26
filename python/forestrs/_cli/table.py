"""A file's table, before anything is made of its cells."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._input.columns import Coded, distinct
from .._render.formatting import count
from .._types import Array
from .header import Header, Row
from .messages import caution, excerpt, note

_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Text:
    """A column's cells as they are written. Joined by NUL, they take no more room than the file."""

    blocks: list[str]

    def cells(self) -> Iterator[str]:
        return chain.from_iterable(block.split("\0") for block in self.blocks)

    def coded(self, n_rows: int) -> Coded:
        return distinct(self.cells(), n_rows)

    def holds(self, cell: str) -> bool:
        return any(
            cell in block and cell in map(str.strip, block.split("\0")) for block in self.blocks
        )


class Declared(NamedTuple):
    """What a file says that a column of text holds."""

    kind: str | None = None
    levels: Sequence[str] = ()
    date_format: str = ""


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, Any]  # `Text`, or in a format that has types, Arrow's
    lines: Array  # where each row is in the file
    unit: str  # what those count: "line" or "row"
    # The columns that only label the rows, each with a phrase for a note. "" stands for no name.
    index: dict[str, str] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)
    # How the file spells each name that the command asked for.
    spelt: dict[str, str] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"


def gather(path: Path, header: Header, rows: Iterable[Row], unit: str = "line") -> Table:
    """Makes columns of the rows below a header. Each is used, counted in a message, or refused."""
    width, rest = len(header.names), iter(rows)
    blocks: list[list[str]] = [[] for _ in range(width)]
    written = set(header.written)
    lines, left_out = array("q"), Counter[str]()

    def is_data(cells: list[str], line: int) -> bool:
        if width == 1 and len(cells) <= 1:  # Here an empty line is a row, whose value is missing.
            cells[:] = cells or [""]
        elif not "".join(cells).strip():
            left_out["with nothing in any column"] += len(cells) > 1 and header.delimiter != " "
            return False
        elif cells == header.written:
            left_out["where the header is repeated"] += 1
            return False
        elif len(cells) == len(written) and set(cells) == written:
            raise ValueError(
                f"Cannot read {path}: {unit} {line} is a second header, with the columns in "
                "another order. Put them in one order. If it is data, replace the header with "
                f"--skip {header.end} and --columns."
            )
        elif len(cells) != width:
            text = excerpt((header.delimiter or ",").join(cells))
            raise ValueError(
                f"Cannot read {path}: {unit} {line} has {count(len(cells), 'cell')}, where the "
                f"table has {count(width, 'column')}: {text}. "
                + _advice(cells, header, is_first=line <= header.end + 1)
            )
        return True

    while block := list(islice(rest, _BLOCK_ROWS)):
        by_row, ends = zip(*block, strict=True)
        # Most blocks show as a whole that every row is data.
        firsts = list(map(itemgetter(0), by_row)) if set(map(len, by_row)) == {width} else [""]
        if not (all(map(str.strip, firsts)) and written.isdisjoint(firsts)):
            if not (block := [row for row in block if is_data(*row)]):
                continue
            by_row, ends = zip(*block, strict=True)
        lines.extend(ends)
        for own, cells in zip(blocks, zip(*by_row, strict=True), strict=True):
            own.append("\0".join(cells))

    if header.n_titles:
        note(f"Skipped {count(header.n_titles, unit)} above the header.")
    for reason, n_rows in (+left_out).items():
        caution(f"Left out {count(n_rows, 'row')} {reason}.")
    columns = {name: Text(own) for name, own in zip(header.names, blocks, strict=True) if name}
    # Delimiters at the ends of lines make columns that have neither a name nor a value.
    unnamed = {
        at: Text(own)
        for at, own in enumerate(blocks)
        if not header.names[at] and (at == 0 or any(block.strip("\0 ") for block in own))
    }
    if unnamed:
        columns = {"": unnamed[min(unnamed)]} | columns
    index = {"": _no_name(list(unnamed))} if unnamed else {}
    if header.names[0] == "Unnamed: 0":
        index["Unnamed: 0"] = "the column 'Unnamed: 0', which is an index that pandas wrote"
    return Table(path, columns, np.frombuffer(lines, np.int64), unit, index)


def _no_name(positions: list[int]) -> str:
    listed = ", ".join(str(at + 1) for at in positions)
    return (
        f"column {listed}, which has no name"
        if len(positions) == 1
        else f"columns {listed}, which have no names"
    )


def _advice(cells: list[str], header: Header, *, is_first: bool) -> str:
    if not header.written:
        return "--columns must name each one, and --skip passes over a title."
    if is_first:
        return "See --delimiter, or --skip if the header is further down."
    if len(cells) > len(header.names):
        return f"Mend the line: a cell that holds {header.delimiter!r} needs double quotes."
    return "Mend the line, or delete it if it is not data."
