"""Text files as people save them: no row or column is lost, or invented."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customer_table import BODY, CLEAN, FIT, HEADER, TABLE

import forestrs


def with_dates(spelling):
    days = [day.strftime(spelling) for day in TABLE.joined]
    return TABLE.assign(joined=days).to_csv(index=False)


QUOTED = TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL, lineterminator="\n")
SAME_AS_CLEAN = {
    "semicolons": (CLEAN.replace(",", ";"), []),
    "tabs": (CLEAN.replace(",", "\t"), []),
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
    "empty rows": (f"{HEADER}\n\n,,,,,,\n{BODY}\n,,,,,,\n", []),
    "NA cells": (TABLE.to_csv(index=False, na_rep="NA"), []),
    "spaces": (TABLE.to_csv(index=False, na_rep="?").replace(",", ", "), []),
    "quotes": (QUOTED, []),
    "capitals": (CLEAN.replace("True", "TRUE").replace("False", "FALSE"), []),
    "trailing commas": (CLEAN.replace("\n", ",\n"), []),
    "title": (f"Customers\n\n{CLEAN}", []),
    "month names": (with_dates("%d %b %Y"), []),
    "padded title": (f"Customers,,,,,,\n,,,,,,\n{CLEAN}", []),
    "title with the target": (f"Customer churn export\n{CLEAN}", []),
    "Excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), []),
    "mixed line ends": (f"{HEADER}\r\n" + BODY.replace("\n", "\r", 9), []),
    "lines of spaces": (f"{HEADER}\n \n{BODY}  \n\t", []),
    "joined with their marks": (f"\ufeff{QUOTED.splitlines()[0]}\n\ufeff{QUOTED}", []),
    "repeated header": (f"{HEADER}\n{CLEAN}", []),
    "trailing commas below the header": (f"{HEADER}\n" + BODY.replace("\n", ",\n"), []),
    "trailing comma in the header": (f"{HEADER},\n{BODY}", []),
    "spaces before quotes": (QUOTED.replace(",", ", "), []),
    "a space between cells": (TABLE.to_csv(index=False, sep=" "), []),
    "aligned with spaces": (QUOTED.replace(",", "   ").replace("\n", " \n  "), []),
    "pandas' index": (TABLE.to_csv(), []),
    "pandas' index, saved again": ("Unnamed: 0" + TABLE.to_csv(), []),
    "write.table": (TABLE.to_csv(sep=" ", index_label=False, na_rep="NA"), []),
    "plus signs": (TABLE.to_csv(index=False, float_format="{:+}".format), []),
    "dollars": (TABLE.to_csv(index=False, float_format="${:,.2f}".format), []),
    "euros": (TABLE.to_csv(index=False, float_format="{} €".format), []),
    "per cent": (TABLE.to_csv(index=False, float_format=lambda x: f"{x * 100:.0f}%"), []),
    "long title": ("note\n" * 6 + CLEAN, ["--skip", "6"]),
    "no header": (BODY, ["--columns", HEADER]),
    "UTF-16 with no mark": (CLEAN.encode("utf-16")[2:], ["--encoding", "utf-16"]),
    "GBK": (CLEAN.encode("gbk"), ["--encoding", "gbk"]),
    "decimal commas": (TABLE.to_csv(index=False, sep=";", decimal=","), ["--decimal", ","]),
    "thousands": (TABLE.to_csv(index=False, float_format="{:,}".format), []),
    "day first": (with_dates("%d/%m/%Y"), ["--date-format", "%d/%m/%Y"]),
    "short years": (with_dates("%m-%d-%y"), ["--date-format", "%m-%d-%y"]),
    "dashes": (TABLE.to_csv(index=False, na_rep="-"), ["--missing", "-"]),
    "Latin-1": (CLEAN.encode("latin-1"), ["--encoding", "latin-1"]),
    "UTF-16": (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
}


@pytest.mark.parametrize(("table", "remedy"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_reads_as_the_clean_one_or_the_error_names_the_remedy(run, table, remedy):
    fit, predict = [*FIT, "--cv", "0"], ["predict", "model", "table.csv", "--proba"]
    run(*fit)
    model, predictions = Path("model").read_bytes(), run(*predict).out
    for command in (fit, predict) if remedy else ():
        assert remedy[0] in run(*command, table=table, status=1).err
    run(*fit, *remedy, table=table)
    assert Path("model").read_bytes() == model
    assert run(*predict, *remedy).out == predictions


def predicted(run, table, *options, status=0):
    """By a model that predicts its column `x`, from 0 to 9."""
    forestrs.DecisionTreeRegressor().fit({"x": range(10)}, range(10)).save("model")
    return run("predict", "model", "table.csv", *options, table=table, status=status)


def test_apostrophes_are_only_text(run):
    result = predicted(run, "title,x\n'N Sync,1\nHelp,2\nRollin',3\n", "--keep", "title")
    assert result.rows[1:] == [["'N Sync", "1"], ["Help", "2"], ["Rollin'", "3"]]


@pytest.mark.parametrize(
    ("table", "cause", "remedy"),
    [
        ('x,size\n1,a\n2,"5 inch\n3,b\n', "line 3 opens a quote", "--quote ''"),
        ('x\tname\n1\ta\n2\t"Al" Y\n3\tb\n', "line 3 opens a quote", "--quote ''"),
        ('x,said\n1,a\n2,"a \\"b\\""\n3,c\n', "line 3 puts a backslash", "--escape '\\'"),
        ("1,a\n2,b\n3,c\n", "no header", "--columns x,a"),
        ("a,b\nx,c\n1,d\n2,e\n3,f\n", "if the header is line 2", "--skip 1"),
        ("x::a\n1::b\n2::c\n3::d\n", "another mark", "--delimiter ::"),
    ],
)
def test_a_refusal_names_its_cause_and_the_remedy_works(run, table, cause, remedy):
    error = predicted(run, table, status=1).err
    assert cause in error
    assert remedy.split()[0] in error
    assert predicted(run, table, *shlex.split(remedy)).out.split()[1:] == ["1", "2", "3"]


def test_lines_that_two_stray_quotes_swallow_are_counted(run):
    result = predicted(run, 'x,mark,z\n1,",a\n2,b,a\n3,",a\n4,"two, lines\nof text",a\n')
    assert "2 more rows" in result.err
    assert predicted(run, 'x,mark,z\n4,"two, lines\nof text",a\n').err == ""


@pytest.mark.parametrize("n_before", [2, 100])
@pytest.mark.parametrize("more", [",new", ",new,other"])
def test_an_appended_file_of_another_width_is_refused(run, n_before, more):
    table = "x,a\n" + "1,b\n" * n_before + f"x,a{more}\n" + f"2,c{more}\n" * 50
    assert f"line {n_before + 2} has" in predicted(run, table, status=1).err


def test_an_appended_file_with_its_columns_in_another_order_is_refused(run):
    assert "line 3 is a second header" in predicted(run, "a,x\n1,1\nx,a\n2,2\n", status=1).err


def test_a_header_below_given_names_is_pointed_out(run):
    assert "--skip 1" in predicted(run, "a,b\n1,c\n", "--columns", "x,b", status=1).err


def test_a_table_of_nothing_but_identifiers_is_refused(run):
    table = "name,churn\n" + "".join(f"n{at},{at % 2}\n" for at in range(60))
    assert "No column is left" in run(*FIT, table=table, status=1).err
    assert not Path("model").exists()


@pytest.mark.parametrize("n_rows", [3, 255, 700])
def test_lines_are_counted_across_cells_that_hold_line_breaks(run, n_rows):
    table = 'Title\nx,a\n1,"two\r\nlines"\n\n' + "1,b\n" * n_rows + 'bad,c\n1,"d\n\ne"\n'
    assert f"line {n_rows + 6}, column 'x': 'bad'" in predicted(run, table, status=1).err


def test_lines_that_are_not_used_are_counted(run):
    result = predicted(run, "Title\n\nSubtitle\nx,a\n1,b\n,\nx,a\n\nNA,NA\n,\n")
    assert len(result.rows) == 3
    for told in ("2 lines above the header", "2 rows with nothing", "1 row where the header"):
        assert told in result.err


def test_in_one_column_an_empty_line_is_a_row(run):
    assert len(predicted(run, "x\n1\n\n \n2\n").rows) == 5


def test_a_class_is_not_taken_for_the_name_of_the_target(run):
    assert "no column 'yes'" in run("fit", "table.csv", "-t", "yes", status=1).err


@pytest.mark.parametrize("names", [["t", "T"], ["NA", "null"], [" a", "a", "a "], ["", "1"]])
def test_header_names_stay_as_written(run, names):
    X = pd.DataFrame(np.eye(len(names)), columns=names)
    forestrs.DecisionTreeRegressor().fit(X, range(len(X))).save("model")
    result = run("predict", "model", "table.csv", table=X[names[::-1]].to_csv(index=False))
    assert result.out.split()[1:] == list(map(str, range(len(X))))


def test_case_may_differ_where_only_one_column_can_be_meant(run):
    result = run(*FIT, "--categorical", "age", table=f"{HEADER.upper()}\n{BODY}")
    assert "Took the column 'CHURN' for 'churn'" in result.err
    assert "AGE" in forestrs.load("model").levels
    expected = run("predict", "model", "table.csv", "--keep", "AGE").out
    assert run("predict", "model", "table.csv", "--keep", "AGE", table=CLEAN).out == expected
    forestrs.DecisionTreeRegressor().fit({"ab": [0], "AB": [0]}, [0]).save("model")
    for header in ("ab,c", "Ab,c", "ab,Ab,aB"):
        assert "no column" in run("predict", "model", "table.csv", table=header, status=1).err


def test_an_accent_matches_however_it_is_composed(run):
    run(*FIT)
    expected = run("predict", "model", "table.csv", "--proba")
    assert (
        run("predict", "model", "table.csv", "--proba", table=CLEAN.replace("ü", "u\u0308"))
        == expected
    )


def test_a_repeated_name_is_refused(run):
    error = run(*FIT, table=CLEAN.replace("active", "churn"), status=1).err
    assert "several columns named 'churn'" in error


@pytest.mark.parametrize(("typed", "meant"), [("Churned", "churn"), ("jioned", "joined")])
def test_a_near_name_is_suggested(run, typed, meant):
    error = run("fit", "table.csv", "-t", typed, table=f"Title\n{CLEAN}", status=1).err
    assert f"Did you mean {meant!r}?" in error


def test_the_line_that_is_not_utf8_is_named(run):
    table = "x,a\r\n1,b\r\n2,é\r\n".encode("cp1252")
    assert "line 3 is not utf-8 text" in predicted(run, table, status=1).err
    assert "NUL" in predicted(run, "x\n1\n".encode("utf-16-le"), status=1).err
    assert "Python knows" in predicted(run, table, "--encoding", "base64", status=2).err


def test_an_index_is_left_out_with_a_note_but_can_be_kept(run):
    assert "Left out column 1, which has no name" in run(*FIT, table=TABLE.to_csv()).err
    rows = run("predict", "model", "table.csv", "--keep", "").rows[1:]
    assert [row[0] for row in rows] == list(map(str, TABLE.index))
    padded = CLEAN.replace("\n", ",\n")
    assert (
        "no column ''"
        in run("predict", "model", "table.csv", "--keep", "", table=padded, status=1).err
    )


@pytest.mark.parametrize(
    ("numbers", "is_counter"),
    [
        (np.arange(1001, 1061), True),
        (np.delete(np.arange(66), [3, 9, 10, 30, 41, 50]), True),
        (np.random.default_rng(0).permutation(60), True),
        (np.arange(60) % 40, True),
        (np.arange(60) % 10, False),
        (np.arange(1950, 2010), False),
        (np.arange(60) ** 2, False),
        (np.arange(60) // 2, False),
        (np.arange(60) + 0.5, False),
    ],
)
def test_a_column_that_counts_the_rows_gets_a_warning(run, numbers, is_counter):
    table = TABLE.assign(id=numbers).to_csv(index=False)
    assert ("--ignore id" in run(*FIT, "--cv", "0", table=table).err) == is_counter
