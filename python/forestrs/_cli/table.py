"""A file's table, before anything is made of its cells."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, NamedTuple

from .._input.columns import Coded, distinct
from .._render.formatting import count
from .header import Header, Row
from .messages import caution, excerpt, note

BLOCK_ROWS = 256
# Some rows' cells, and the line or row of the file on which each ends.
type Block = tuple[Sequence[list[str]], Sequence[int]]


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
    lines: list[Sequence[int]]  # where each row is in the file, block by block
    unit: str  # what those count: "line" or "row"
    # The columns that only label the rows, each with a phrase for a note. "" stands for no name.
    index: dict[str, str] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)
    # How the file spells each name that the command asked for.
    spelt: dict[str, str] = field(default_factory=dict)

    @cached_property
    def n_rows(self) -> int:
        return sum(map(len, self.lines))

    def place(self, row: int) -> str:
        return f"{self.unit} {next(islice(chain.from_iterable(self.lines), row, None))}"


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    rest = iter(rows)
    while block := list(islice(rest, BLOCK_ROWS)):
        yield [cells for cells, _ in block], [end for _, end in block]


def gather(path: Path, header: Header, rows: Iterable[Block], unit: str = "line") -> Table:
    """Makes columns of the rows below a header. Each is used, counted in a message, or refused."""
    width, written, left_out = len(header.names), set(header.written), Counter[str]()
    blocks: list[list[str]] = [[] for _ in range(width)]
    lines: list[Sequence[int]] = []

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

    def keep(by_column: Iterable[Sequence[str]], ends: Sequence[int]) -> None:
        lines.append(ends)
        for own, cells in zip(blocks, by_column, strict=True):
            own.append("\0".join(cells))

    for by_row, ends in rows:
        # Most blocks show by their lengths and first cells that every row is data.
        if set(map(len, by_row)) == {width}:
            by_column = list(zip(*by_row, strict=False))
            if all(map(str.strip, firsts := set(by_column[0]))) and written.isdisjoint(firsts):
                keep(by_column, ends)
                continue
        if any(kept := list(map(is_data, by_row, ends, strict=False))):
            keep(zip(*compress(by_row, kept), strict=True), list(compress(ends, kept)))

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
    return Table(path, columns, lines, unit, index)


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
