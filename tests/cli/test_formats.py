"""Parquet files, workbooks, ARFF and compressed files."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from customer_table import CLEAN, FIT, TABLE
from pyarrow import parquet

import forestrs


def test_every_format_gives_the_same_model(run, monkeypatch):
    expected, model = run(*FIT).out, Path("model").read_bytes()
    TABLE.to_parquet("table.parquet")
    for name in ("table.xlsx", "table.ods"):
        TABLE.to_excel(name, index=False)
    TABLE.set_axis(TABLE.index * 3 % 61).rename_axis("id").to_parquet("indexed.parquet")
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        Path(f"table.csv.{suffix}").write_bytes(module.compress(CLEAN.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for name in ("-", "indexed.parquet", *map(str, Path().glob("table.*"))):
        result = run("fit", name, *FIT[2:])
        assert (result.out, Path("model").read_bytes()) == (expected, model), name
        assert ("pandas' index" in result.err) == (name == "indexed.parquet")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "arff", "csv.gz", "csv.xz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(run, suffix):
    Path(f"table.{suffix}").write_text(CLEAN, encoding="utf-8")
    (line,) = run("fit", f"table.{suffix}", *FIT[2:], status=1).err.splitlines()
    assert f"table.{suffix}" in line


@pytest.mark.parametrize(
    ("kind", "fitted", "served"),
    [
        ("duration", pa.duration("s"), pa.duration("ns")),
        ("datetime", pa.timestamp("ns"), pa.timestamp("ms")),
        ("zoned_datetime", pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("us", "UTC")),
    ],
)
def test_parquet_times_keep_their_zone_their_unit_and_their_missing_values(
    run, kind, fitted, served
):
    in_seconds = fitted if kind == "duration" else pa.timestamp("s", fitted.tz)
    seconds = pa.array([86_400, 200_000, None] * 9, in_seconds)
    for name, own in {"fitted": fitted, "served": served}.items():
        parquet.write_table(
            pa.table({"t": seconds.cast(own), "churn": list("abc") * 9}), f"{name}.pq"
        )
    run("fit", "fitted.pq", *FIT[2:])
    assert forestrs.load("model").feature_kinds == {"t": kind}
    assert run("predict", "model", "served.pq").out.split()[1:] == list("abc") * 9
    kept = [row[0] for row in run("predict", "model", "fitted.pq", "--keep", "t").rows[1:4]]
    assert kept[1:] == [str(seconds[1].as_py()), ""]


def test_rarer_parquet_types(run):
    columns = {
        "clock": [dt.time(1), dt.time(23)],
        "id": pa.array([b"a" * 16, b"b" * 16], pa.uuid()),
        "digits": ["1", "2"],
        "day": ["2024-01-01", "2024-01-02"],
        "nested": [[1], [2]],
        "churn": ["a", "b"],
    }
    parquet.write_table(pa.table(columns), "table.pq")
    assert "--ignore" in run("fit", "table.pq", *FIT[2:], status=1).err
    run("fit", "table.pq", *FIT[2:], "--cv", "0", "--ignore", "nested")
    kinds = forestrs.load("model").feature_kinds
    assert list(kinds.values()) == ["duration", "categorical", "categorical", "date"]


def test_sheets_titles_and_rows_of_a_workbook(run):
    faulty = TABLE.astype({"spend": object})
    faulty.loc[5, "spend"] = "tbd"
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Read me": ["Hello"]}).to_excel(book, sheet_name="Notes")
        faulty.to_excel(book, sheet_name="Draft", index=False, startrow=2, startcol=1)
        TABLE.to_excel(book, sheet_name="Final", startrow=2)
        book.sheets["Final"]["A1"] = "Customers"
    fit = ["fit", "book.xlsx", *FIT[2:]]
    error = run(*fit, status=1).err
    assert "sheet 'Draft', among 'Notes', 'Draft', 'Final'. --sheet" in error
    assert "row 9, column 'spend': 'tbd'" in error
    assert run(*fit, "--sheet", "Final").out == run(*FIT).out
    assert "no sheet 'final', but 'Notes'" in run(*fit, "--sheet", "final", status=1).err


def test_merged_cells_hold_their_value_in_every_row(run):
    ordered = TABLE.sort_values("plan")
    ordered.set_index(["plan", "code"]).to_excel("book.xlsx", startrow=1, startcol=1)
    run(*FIT)
    rows = run("predict", "model", "book.xlsx", "--keep", "plan", "--keep", "code").rows[1:]
    assert [row[:2] for row in rows] == ordered[["plan", "code"]].to_numpy().tolist()


ARFF = """% A comment
@RELATION\t'some walks'

@attribute 'the sky' { 'clear day', NA, 阴, never }
@attribute\twind\t{3,1,2}
@attribute heat integer [0,40]
@attribute day date "dd/MM/yyyy"
@attribute note string
@attribute go {yes,no} % {why}

@data
'clear day',1,007,01/01/2024,'a, b',yes
% Another
NA, 2, 1.5, 02/01/2024, c, no
阴,?,?,?,?,no
{3 03/01/2024, 4 c}
"""


def test_arff_keeps_what_it_declares(run):
    Path("walks.arff").write_text(ARFF, encoding="utf-8")
    run("fit", "walks.arff", "-t", "go", "-o", "model", "--algorithm", "id3", "--cv", "0")
    model = forestrs.load("model")
    assert list(model.feature_kinds.values())[2:4] == ["number", "date"]
    assert model.levels == {
        "the sky": ["clear day", "NA", "阴", "never"],
        "wind": ["3", "1", "2"],
        "note": ["a, b", "c"],
    }
    assert run("predict", "model", "walks.arff", "--keep", "heat").rows[1:] == [
        ["007", "yes"],
        ["1.5", "no"],
        ["", "no"],
        ["0", "yes"],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NA, 2,", "NA, 9%,", "9% not found in nominal declaration, at line 14"),
        ("1.5", "warm", "line 14, column 'heat': 'warm' is not a number"),
        (", c, no", "", "line 14"),
        ("note string", "note relational", "line 8"),
    ],
)
def test_a_fault_in_arff_is_named_with_its_line(run, old, new, message):
    Path("walks.arff").write_text(ARFF.replace(old, new), encoding="utf-8")
    assert message in run("fit", "walks.arff", "-t", "go", status=1).err
