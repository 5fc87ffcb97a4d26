"""Reads a file into columns. DuckDB finds the dialect and the numbers."""

import datetime as dt
import glob
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._types import Array
from .._utils.extras import require
from .tables import Table, is_missing, map_values, texts, without_rows

# An empty cell is always missing. "None" and "-" are not here, since they are often real levels.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?")

_LAYOUT_ADVICE = (
    "If lines stand above the header, give their number with --skip. "
    "Every line below it must have as many cells as the header."
)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(
    options: Namespace, types: Mapping[str, str], levels: Set[Any] = frozenset()
) -> Table:
    """The columns of `options.table`, with missing values masked, and without empty rows.

    For a text file, `types` fixes the SQL types of some columns, and a cell that is among `levels`
    is neither trimmed nor taken for a missing value.
    """
    if is_parquet(options.table):
        return _query("read_parquet", options.table, {})
    missing = {"", *(options.missing or set(MISSING) - levels)}
    settings = {
        "header": True,
        "comment": "",
        "sample_size": -1,
        "nullstr": [padding + text for text in sorted(missing) for padding in ("", " ")],
        # DuckDB would turn yes and no into true and false, and guess what 01/02/03 means.
        "auto_type_candidates": ["BIGINT", "DOUBLE", "TIME"],
        "types": dict(types) or None,
        "decimal_separator": options.decimal,
        "thousands": options.thousands,
        "delim": options.delimiter,
        "skip": options.skip,
        "encoding": options.encoding,
    }
    table = _query("read_csv", options.table, settings)

    def trim(text: str) -> str | None:
        return text if text in levels else None if text.strip() in missing else text.strip()

    for name, column in table.items():
        if any(text != text.strip() for text in texts(column)):
            table[name] = map_values(column, trim)
    # In a table of one column, an empty line is a row with a missing value.
    is_empty = np.all([is_missing(column) for column in table.values()], axis=0) & (len(table) > 1)
    return without_rows(table, is_empty, "with nothing in any column")


def require_columns(table: Table, names: Iterable[str], path: Path) -> None:
    if lacking := [name for name in names if name not in table]:
        found = ", ".join(map(repr, list(table)[:12])) + (", ..." if len(table) > 12 else "")
        advice = "" if is_parquet(path) else f" {_LAYOUT_ADVICE}"
        raise ValueError(f"{path} has no column {lacking[0]!r}. Its header reads {found}.{advice}")


def _query(reader: str, path: Path, settings: dict[str, Any]) -> Table:
    duckdb = require("duckdb", "cli")
    settings = {name: value for name, value in settings.items() if value is not None}
    # Only our own option names are in the statement. All that the user gave is bound to it.
    named = "".join(f", {name} = ${name}" for name in settings)
    statement = f"FROM {reader}($path, hive_partitioning = false{named})"
    config = {"autoinstall_known_extensions": False}
    with _as_file(path) as file, duckdb.connect(config=config) as connection:
        if not file.stat().st_size:
            raise ValueError(f"Cannot read {path}: it is empty.")
        try:
            connection.execute("SET enable_progress_bar = false")
            result = connection.execute(statement, {"path": glob.escape(str(file)), **settings})
            kinds = {name: str(kind) for name, kind, *_ in result.description}
            arrays = result.fetchnumpy()
        except duckdb.Error as error:
            raise ValueError(f"Cannot read {path}: {_cause(str(error))}") from None
        except RuntimeError as error:
            # DuckDB wraps Ctrl-C in an error of its own.
            raise KeyboardInterrupt() if "interrupted" in str(error) else error from None
    return {name: _typed(arrays[name], kind) for name, kind in kinds.items()}


@contextmanager
def _as_file(path: Path) -> Iterator[Path]:
    """A regular local file, since DuckDB reads a table twice, and would fetch a URL."""
    if str(path) != "-" and path.is_file():
        yield path.absolute()
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
        with source, copy.open("wb") as destination:
            shutil.copyfileobj(source, destination)
        yield copy


def _cause(message: str) -> str:
    """DuckDB's many lines of advice on SQL, as one line about the file."""
    if found := re.search(r"Columns with names: (.*) do not exist", message):
        names = sorted(re.findall(r'".*?"(?=,|$)', found[1]))
        more = f" or {len(names) - 5} more" if len(names) > 5 else ""
        return f"its header has no column {', '.join(names[:5])}{more}. {_LAYOUT_ADVICE}"
    if "Invalid unicode" in message:
        return "it is not UTF-8 text. Save it as UTF-8 CSV, or give --encoding."
    if "Error when sniffing" in message:
        return (
            "its lines do not form one table. Look for a line with too many or too few cells, "
            "an unclosed quote, or mixed line endings."
        )
    if found := re.search(r"Line: (\d+).*converting column (.*?)\n", message, re.DOTALL):
        return f"line {found[1]}, column {found[2]}. See --decimal, --thousands and --missing."
    return " ".join(message.split("\n\n")[0].splitlines()[:3])


def _typed(column: Array, kind: str) -> Array:
    """Restores what numpy's types lose."""
    if kind == "DATE":
        return column.astype("datetime64[D]")
    if column.dtype.kind == "M":  # As nanoseconds, times would become Python's integers.
        column = column.astype("datetime64[us]")
    if kind in ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"):
        return map_values(column.astype(object), lambda moment: moment.replace(tzinfo=dt.UTC))
    if kind == "TIME":
        return map_values(
            column, lambda time: dt.datetime.combine(dt.date.min, time) - dt.datetime.min
        )
    return map_values(column, str) if kind == "UUID" else column
