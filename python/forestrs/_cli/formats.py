"""Reads a file as a `Table`, with the library that the end of its name calls for."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from argparse import Namespace
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from .._input.names import first_few
from .._render.formatting import spell
from .._utils.extras import require
from .arff import read_arff
from .delimited import BOM, LINE_BREAK, read_delimited
from .header import (
    HEAD_LINES,
    Header,
    Row,
    as_written,
    find_header,
    refuse_repeated_names,
    require_columns,
)
from .messages import note
from .table import Table, gather, in_blocks

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(options: Namespace, wanted: Collection[str]) -> Table:
    """The table at `options.table`. It must have the `wanted` columns."""
    with sys.stdin.buffer if str(options.table) == "-" else options.table.open("rb") as file:
        table = _read_file(file, options, wanted)
    require_columns(table.path, list(table.columns), wanted)  # An empty, unnamed one is gone.
    spelt = as_written(list(table.columns), wanted)
    if other := next((name for name in wanted if spelt[name] != name), None):
        note(f"Took the column {spelt[other]!r} for {other!r}, and likewise wherever case differs.")
    return replace(table, spelt=spelt)


def _read_file(file: BinaryIO, options: Namespace, wanted: Collection[str]) -> Table:
    path: Path = options.table
    suffix = path.suffix.lower()
    if suffix in _DECOMPRESS:
        try:
            file = io.BytesIO(_DECOMPRESS[suffix](file.read()))
        except (EOFError, OSError, ValueError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"Cannot decompress {path}: {error}.") from None
        suffix = Path(path.stem).suffix.lower()
    elif str(path) == "-" or not file.seekable():  # Each reader goes back to the start.
        file = io.BytesIO(file.read())
    if suffix in (".parquet", ".pq"):
        return _read_parquet(file, path, wanted)
    if suffix in _WORKBOOKS:
        return _read_workbook(file, options, wanted)
    with _as_text(file, path, options.encoding) as text:
        return (read_arff if suffix == ".arff" else read_delimited)(text, options, wanted)


def _as_text(file: BinaryIO, path: Path, encoding: str) -> TextIO:
    """Checks all of the file first, so that a wrong encoding is not taken for another fault."""
    text = io.TextIOWrapper(file, encoding, newline="")
    with suppress(UnicodeError):
        start = text.read(1).removeprefix(BOM)
        chunks = chain(start, iter(lambda: text.read(1 << 16), ""))
        if not any("\0" in chunk or BOM in chunk for chunk in chunks):
            return text
    file.seek(0)
    data = file.read()
    try:
        before, nul, _ = data.decode(encoding).partition("\0")
        if not nul:  # Files that were joined have a byte-order mark each.
            return io.StringIO(before.replace(f"\n{BOM}", "\n"), newline="")
        problem = "holds a NUL"
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        problem = f"is not {encoding} text ({data[error.start : error.start + 8]!r})"
    line = len(LINE_BREAK.findall(before)) + 1
    raise ValueError(
        f"Cannot read {path}: line {line} {problem}. Give the file's encoding, such as --encoding "
        "cp1252, utf-16 or gbk. A file that is not text needs a name that ends in .xlsx, .parquet "
        "or .gz, and a zip archive must be unpacked."
    )


def _read_parquet(file: BinaryIO, path: Path, wanted: Collection[str]) -> Table:
    arrow, parquet = require("pyarrow", "cli"), require("pyarrow.parquet", "cli")
    try:
        table = parquet.ParquetFile(file).read()
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    require_columns(path, table.column_names, wanted)
    refuse_repeated_names(path, table.column_names)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in columns.items():
        if arrow.types.is_time(column.type):  # A time of day is the time since midnight.
            micros = column.cast(arrow.time64("us"), safe=False).cast(arrow.int64())
            columns[name] = micros.cast(arrow.duration("us"))
        elif column.type == arrow.uuid():
            columns[name] = arrow.chunked_array(
                [[own and str(own) for own in column.to_pylist()]], arrow.string()
            )
    # A range of numbers is stored as its bounds, and not as a column.
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = {
        name: f"the column {name!r}, which is pandas' index"
        for name in stored
        if isinstance(name, str) and name in columns
    }
    return Table(path, columns, [range(1, table.num_rows + 1)], "row", index)


def _read_workbook(file: BinaryIO, options: Namespace, wanted: Collection[str]) -> Table:
    """Reads the first sheet that has the most of the wanted columns."""
    calamine, path = require("python_calamine", "cli"), options.table
    tried: list[tuple[Header, list[Row], str]] = []
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        kind = calamine.SheetTypeEnum.WorkSheet
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.typ == kind]
        if options.sheet and options.sheet not in sheets:
            raise ValueError(f"{path} has no sheet {options.sheet!r}, but {first_few(sheets, 12)}.")
        for name in [options.sheet] if options.sheet else sheets:
            if rows := _rows_of_sheet(book.get_sheet_by_name(name), options):
                tried.append(
                    (find_header(rows[:HEAD_LINES], wanted, options.columns, None), rows, name)
                )
                if tried[-1][0].likelihood.n_found == len(wanted):
                    break
    except calamine.CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}.") from None
    if not tried:
        raise ValueError(f"Cannot read {path}: it is empty.")
    header, rows, name = max(tried, key=lambda own: (own[0].likelihood.n_found, len(own[1])))
    if len(sheets) > 1 and not options.sheet:
        note(f"Reading the sheet {name!r}, among {first_few(sheets, 12)}. --sheet chooses another.")
    header.check(path, wanted)
    return gather(path, header, in_blocks(row for row in rows if row[1] > header.end), "row")


def _rows_of_sheet(sheet: Any, options: Namespace) -> list[Row]:
    """A sheet's cells have types, but its columns do not. So they become text, as in CSV."""

    def text(value: Any) -> str:
        is_number = isinstance(value, float)
        return spell(value).replace(".", options.decimal) if is_number else spell(value)

    if not sheet.start:
        return []
    values, (top, left) = sheet.to_python(), sheet.start
    # Cells that are merged down a column show one value for all their rows, but store it once.
    is_ods = ".ods" in options.table.name.lower()  # Calamine finds no merges in those.
    for (first, column), (last, _) in () if is_ods else sheet.merged_cell_ranges or ():
        merged = values[first - top : last - top + 1] if first >= top else []
        for cells in merged[1:] if 0 <= column - left < len(values[0]) else ():
            cells[column - left] = merged[0][column - left]
    numbered = enumerate(values, top + 1)
    return [(list(map(text, cells)), row) for row, cells in numbered if row > options.skip]
