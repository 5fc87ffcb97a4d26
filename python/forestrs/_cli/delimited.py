"""Reads CSV and its kin with Python's `csv`, which is strict about quotes."""

import csv
import re
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import TextIO

from .._render.formatting import count
from .header import HEAD_LINES, Header, Likelihood, Row, find_header
from .messages import caution, excerpt
from .table import BLOCK_ROWS, Block, Table, Text, gather

BOM = "\ufeff"
LINE_BREAK = re.compile(r"\r\n?|\n")
_DELIMITERS = (",", ";", "\t", "|", " ")
_STAND_IN = "\x1f"  # for a delimiter of several characters, which `csv` does not take


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    is_spaced: bool  # spaces follow each delimiter, so a run of spaces is one
    quote: str | None
    escape: str | None

    def rows(self, lines: Iterable[str], *, strict: bool, first: int) -> Iterator[Row]:
        return (
            (rows[0], ends[0]) for rows, ends in self.blocks(lines, 1, strict=strict, first=first)
        )

    def blocks(
        self, lines: Iterable[str], size: int, *, strict: bool, first: int
    ) -> Iterator[Block]:
        """`first` lines of the file come before these."""
        delimiter = self.delimiter if len(self.delimiter) == 1 else _STAND_IN
        if self.is_spaced and delimiter == " ":
            lines = (line.replace("\t", " ").rstrip() + "\n" for line in lines)
        if delimiter != self.delimiter:
            lines = (line.replace(self.delimiter, delimiter) for line in lines)
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )
        rows: Iterable[list[str]] = reader
        if delimiter != self.delimiter:
            rows = ([cell.replace(delimiter, self.delimiter) for cell in cells] for cells in reader)
        end = first
        while block := list(islice(rows, size)):
            start, end = end, first + reader.line_num
            if end - start == len(block):
                yield block, range(start + 1, end + 1)
            else:  # Some cells hold line breaks.
                heights = (1 + len(LINE_BREAK.findall("\0".join(cells))) for cells in block[:-1])
                yield block, [*(start + own for own in accumulate(heights)), end]


def lines_of(file: TextIO, first: int = 0) -> Iterator[str]:
    """Reads a file again, without its byte-order mark and its `first` lines."""
    file.seek(0)
    if file.read(1) != BOM:
        file.seek(0)
    return islice(file, first, None)


def read_delimited(file: TextIO, options: Namespace, wanted: Collection[str]) -> Table:
    path, skip = options.table, options.skip
    csv.field_size_limit(2**31 - 1)
    head = list(islice(lines_of(file, skip), HEAD_LINES))
    if not "".join(head).strip():
        raise ValueError(f"Cannot read {path}: it is empty" + " below --skip" * bool(skip) + ".")
    dialect, header = _choose_dialect(head, options, wanted)
    header.check(path, wanted)
    first = max(header.end, skip)
    try:
        blocks = dialect.blocks(lines_of(file, first), BLOCK_ROWS, strict=True, first=first)
        table = gather(path, header, blocks)
    except csv.Error:
        line = _first_bad_line(dialect, lines_of(file, first), first)
        text = next(lines_of(file, line - 1)).strip()
        raise ValueError(f"Cannot read {path}: line {line} {_bad_quote(text)}") from None
    _point_out_swallowed_lines(table, header)
    return table


def _choose_dialect(
    head: list[str], options: Namespace, wanted: Collection[str]
) -> tuple[_Dialect, Header]:
    """The dialect whose header has the wanted names, and as many cells as the rows below it."""

    def tried(dialect: _Dialect) -> tuple[tuple[Likelihood, bool], _Dialect, Header]:
        rows = list(dialect.rows(head, strict=False, first=options.skip))
        header = find_header(rows, wanted, options.columns, dialect.delimiter)
        # Where both readings fit, spaces belong to the delimiter if the header has them.
        n_spaced = head[max(header.end - options.skip - 1, 0)].count(f"{dialect.delimiter} ")
        looks_spaced = n_spaced >= (
            1 if dialect.delimiter == " " else max(len(header.names) - 1, 1)
        )
        return (header.likelihood, dialect.is_spaced == looks_spaced), dialect, header

    delimiters = [options.delimiter] if options.delimiter else _DELIMITERS
    dialects = [
        _Dialect(delimiter, is_spaced, options.quote, options.escape)
        for delimiter in delimiters
        for is_spaced in (False, True)
    ]
    return max(map(tried, dialects), key=lambda own: own[0])[1:]


def _first_bad_line(dialect: _Dialect, lines: Iterable[str], first: int) -> int:
    """Where the row that `csv` refuses begins. It may end many lines later."""
    end = first
    try:
        for row in dialect.rows(lines, strict=True, first=first):
            end = row[1]
    except csv.Error:
        pass
    return end + 1


def _bad_quote(line: str) -> str:
    if '\\"' in line:
        return f"puts a backslash before a quote: {excerpt(line)}. Give --escape '\\' for that."
    return (
        f"opens a quote that does not close at the end of a cell: {excerpt(line)}. "
        "Mend the line, or give --quote '' if quotes are only text in this file."
    )


def _point_out_swallowed_lines(table: Table, header: Header) -> None:
    """Two stray quotes make one cell of the lines between them, and that is valid CSV."""
    mark, n_marks = header.delimiter or "", len(header.names) - 1
    for at, name in enumerate(header.names if n_marks else ()):
        column = table.columns[name] if name else Text([])
        if any("\n" in block for block in column.blocks):
            for row, cell in enumerate(column.cells()):
                counts = [line.count(mark) for line in cell.split("\n")]
                if counts == [n_marks - at, *[n_marks] * (len(counts) - 2), at]:
                    caution(
                        f"In column {name!r}, the quoted cell that ends on {table.place(row)} "
                        f"takes in what looks like {count(len(counts) - 1, 'more row')}. Give "
                        "--quote '' if its quotes are only text."
                    )
                    return
