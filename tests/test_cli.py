"""The command line, on files as people save them."""

import csv
import datetime as dt
import gzip
import io
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import forestrs
from forestrs._cli import main


def customers():
    random, n = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "plan": random.choice(["free", "pro", "Zürich team"], n),
            "age": pd.array([None if at % 9 == 4 else 18 + at * 7 % 50 for at in range(n)]),
            "spend": random.uniform(5, 2500, n).round(2),
            "joined": [dt.date(2023, 1, 1) + dt.timedelta(at * 37 % 500) for at in range(n)],
            "code": random.choice(["007", "012", "100"], n),
            "active": random.random(n) < 0.5,
        }
    )
    leaves = (table.spend > 1200) ^ (table.code == "007") ^ (table.joined > dt.date(2023, 12, 1))
    return table.assign(churn=np.where(leaves, "yes", "no"))


TABLE = customers()
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
FIT = ["fit", "table.csv", "-t", "churn", "-o", "model", "--trees", "30"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_bytes(CLEAN.encode())

    def run(*arguments, table=None, status=0):
        if table is not None:
            Path("table.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        try:
            actual = main(arguments)
        except SystemExit as stop:
            actual = stop.code
        out, err = capsys.readouterr()
        assert actual == status, err
        if status:
            assert err.splitlines()[-1].startswith("forestrs: error: ")
            assert not out
        return SimpleNamespace(out=out, err=err, rows=list(csv.reader(io.StringIO(out))))

    return run


def test_the_commands_agree_with_the_library(run):
    X, y = TABLE.drop(columns="churn"), TABLE.churn
    forest = forestrs.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    assert run(*FIT, "--report", "r.html").out == f"{forestrs.evaluate_out_of_bag(forest, y)}\n"
    assert "<svg" in Path("r.html").read_text(encoding="utf-8")
    assert forestrs.load("model").feature_kinds == forest.model_.feature_kinds
    header, *rows = run("predict", "model", "table.csv", "--proba", "--keep", "code").rows
    assert header == ["code", "churn", "probability_no", "probability_yes"]
    assert [row[:2] for row in rows] == np.c_[X.code, forest.predict(X)].tolist()
    np.testing.assert_equal(np.array(rows)[:, 2:].astype(float), forest.predict_proba(X))
    assert run("evaluate", "model", "table.csv").out == f"{forestrs.evaluate(forest, X, y)}\n"
    assert re.search(r"joined +date +\d", run("show", "model").out)
    shown = run("show", "model", "--format", "rules", "--tree", "3", "--max-depth", "2").out
    assert shown == forestrs.export_rules(forest, tree=3, max_depth=2) + "\n"


def with_dates(spelling):
    days = [day.strftime(spelling) for day in TABLE.joined]
    return TABLE.assign(joined=days).to_csv(index=False)


SAME_AS_CLEAN = {
    "semicolons": (CLEAN.replace(",", ";"), []),
    "tabs": (CLEAN.replace(",", "\t"), []),
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
    "empty rows": (f"{HEADER}\n\n,,,,,,\n{BODY}\n,,,,,,\n", []),
    "NA cells": (TABLE.to_csv(index=False, na_rep="NA"), []),
    "spaces": (TABLE.to_csv(index=False, na_rep="?").replace(",", ", "), []),
    "quotes": (TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL), []),
    "capitals": (CLEAN.replace("True", "TRUE").replace("False", "FALSE"), []),
    "trailing commas": (CLEAN.replace("\n", ",\n"), []),
    "title": (f"Customers\n\n{CLEAN}", []),
    "month names": (with_dates("%d %b %Y"), []),
    "padded title": (f"Customers,,,,,,\n,,,,,,\n{CLEAN}", ["--skip", "2"]),
    "decimal commas": (TABLE.to_csv(index=False, sep=";", decimal=","), ["--decimal", ","]),
    "thousands": (TABLE.to_csv(index=False, float_format="{:,}".format), ["--thousands", ","]),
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


@pytest.mark.parametrize(
    ("values", "status", "message"),
    [
        (['"1,5"', '"2,5"'], 1, "looks like numbers or dates ('1,5', '2,5')"),
        (["01/02/2024", "01/03/2024"], 1, "--date-format"),
        (["1", "2"] * 9 + ["-"], 0, "mostly numbers, but '-' makes it labels"),
        (["Oslo", "oslo"], 0, "both 'Oslo' and 'oslo'"),
    ],
)
def test_a_column_of_few_values_is_not_silently_retyped(run, values, status, message):
    table = "x,churn\n" + "".join(f"{value},a\n{value},b\n" for value in values)
    assert message in run(*FIT, "--cv", "0", table=table, status=status).err
    assert "warning" not in run(*FIT, "--cv", "0", "--categorical", "x").err


def test_predict_reads_by_the_schema(run):
    table = "code,zip,churn\n" + "007,10,a\n7,10,b\nx,10,c\nx,20,d\n" * 9
    run(*FIT, "--categorical", "zip", "--set", "bootstrap=False", table=table)
    for row, expected in [("10,007", "a"), ("10,7", "b"), ("20,x", "d")]:
        result = run("predict", "model", "table.csv", table=f"zip,code\n{row}\n")
        assert (result.rows, result.err) == ([["churn"], [expected]], "")
    assert "'8'" in run("predict", "model", "table.csv", table="zip,code\n10,8\n").err
    assert run("predict", "model", "table.csv", table="zip,code\n").rows == [["churn"]]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["NA", "EU", None]),
        pd.Series([" padded", "padded"]),
        pd.Categorical([1, 2]),
        pd.Categorical([2**60, 2**60 + 1]),
        pd.Categorical([False, True]),
        pd.Categorical(pd.to_datetime(["2024-01-01", "2024-01-02"])),
        pd.to_datetime(["2024-01-01 10:00:00.5", "2024-01-01 10:00:00.7", None]),
        pd.date_range("2024-01-01 10:00", periods=2, freq="min", tz="Asia/Tokyo"),
        pd.to_timedelta(["1h", "2 days", None]),
        pd.array([True, False, None]),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_predict_serves_a_model_from_python(run, column, name):
    X, y = pd.DataFrame({"x": column, "other": 1}), list("abc")[: len(column)]
    forestrs.DecisionTreeClassifier().fit(X, y).save("model")
    (X.to_csv if name.endswith("csv") else X.to_parquet)(name, index=False)
    if column.dtype.kind == "m" and name.endswith("parquet"):
        # Parquet has no such type: Arrow stores plain integers, and their unit elsewhere.
        assert "held durations" in run("predict", "model", name, status=1).err
        return
    result = run("predict", "model", name)
    assert (result.out.split(), result.err) == (["prediction", *y], "")


def test_parquet_gzip_and_standard_input(run, monkeypatch):
    expected = run(*FIT).out
    TABLE.to_parquet("table.parquet")
    Path("table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for name in ("table.parquet", "table.csv.gz", "-"):
        assert run("fit", name, *FIT[2:]).out == expected


def test_names_are_not_sql_or_patterns(run):
    name, path = "a\"'); DROP TABLE t; --", Path("year=2024", "o'brien [1].csv")
    path.parent.mkdir()
    TABLE.rename(columns={"code": name}).to_csv(path, index=False)
    path.with_name("o'brien 1.csv").write_text("decoy\n1\n")
    run("fit", str(path), *FIT[2:], "--categorical", name)
    assert forestrs.load("model").feature_names == [
        "plan",
        "age",
        "spend",
        "joined",
        name,
        "active",
    ]
    assert run("predict", "model", str(path), "--keep", name).rows[0] == [name, "churn"]


def test_formulas_stay_text_in_the_output(run):
    labels = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "-", "-1", 'a,"b']
    table = pd.DataFrame({"x": range(7), "=y": labels, "id": "=A1"}).to_csv(index=False)
    forestrs.DecisionTreeClassifier().fit({"x": list(range(7))}, {"=y": labels}).save("model")
    rows = run("predict", "model", "table.csv", "--keep", "id", table=table).rows
    assert rows[:2] == [["id", "'=y"], ["'=A1", "'=1+1"]]
    assert [row[1] for row in rows[1:]] == [f"'{label}" for label in labels[:4]] + labels[4:]
    assert [row[0] for row in run("predict", "model", "table.csv", "--verbatim").rows[1:]] == labels


def test_any_cell_survives_the_output(run):
    labels, n_rows = ["", "two\nlines", "a\rb", '"', "plain"], 70_000
    forestrs.DecisionTreeClassifier().fit({"x": range(5)}, labels).save("model")
    table = pd.DataFrame({"x": np.arange(n_rows) % 5, "nested": [{"a": 1, "b": 2}] * n_rows})
    table.to_parquet("table.parquet")
    rows = run("predict", "model", "table.parquet").rows[1:]
    assert rows == [[label] for label in labels] * (n_rows // 5)
    rows = run("predict", "model", "table.parquet", "--keep", "nested").rows
    assert rows[1] == ["{'a': 1, 'b': 2}", ""]


@pytest.mark.parametrize(
    ("options", "estimator", "title"),
    [
        ("-t spend", "RandomForestRegressor", "Out-of-bag"),
        ("-t age", "RandomForestRegressor", "Out-of-bag evaluation of age on 53 rows"),
        ("-t active --cv 3", "RandomForestClassifier", "3-fold"),
        ("-t stars", "RandomForestClassifier", "Out-of-bag"),
        ("-t stars --task regression", "RandomForestRegressor", "Out-of-bag"),
        ("-t churn --algorithm id3", "ID3Classifier", "10-fold"),
        ("-t churn --algorithm c45", "C45Classifier", "10-fold"),
        ("-t spend --algorithm cart --set pruning=None", "CARTRegressor", "10-fold"),
    ],
)
def test_the_task_and_the_algorithm(run, options, estimator, title):
    table = TABLE.assign(stars=np.arange(60) % 5).to_csv(index=False)
    result = run("fit", "table.csv", *options.split(), table=table)
    assert f"Fitting {estimator} " in result.err
    assert result.out.startswith(title)


def test_settings_reach_the_model(run):
    run(*FIT, "--max-depth", "1", "--max-features", "0.5", "--ignore", "plan", "--seed", "3")
    model = forestrs.load("model")
    assert (model.n_trees, model.n_nodes, model.n_features_in_) == (30, 90, 5)


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    assert "30/30" not in run(*FIT).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    progress = run(*FIT, "--cv", "4").err
    assert "30/30" in progress
    assert "4/4" in progress


@pytest.mark.parametrize(
    ("command", "table", "message"),
    [
        ("fit absent.csv -t churn", None, "absent.csv: No such file"),
        ("fit table.csv -t Churn", None, "no column 'Churn'. Its header reads 'plan', 'age'"),
        ("fit table.csv -t churn", "", "it is empty"),
        ("fit table.csv -t churn", HEADER, "no row with a value"),
        ("fit table.csv -t churn", CLEAN + "1,2\n" + BODY, "as many cells as the header"),
        ("fit table.csv -t churn", CLEAN + "1,2,3,4,5,6,7,8\n", "as many cells as the header"),
        ("fit table.csv -t churn -o table.csv", None, "would replace"),
        ("fit table.csv -t churn --task regression", None, "Regression needs numbers"),
        ("fit table.csv -t spend --algorithm c45", None, "holds fractions"),
        ("fit table.csv -t spend --algorithm id3 --task regression", None, "only classifies"),
        ("fit table.csv -t churn --algorithm cart --trees 5", None, "no setting --trees"),
        ("predict table.csv table.csv", None, "model"),
        ("predict model table.csv", CLEAN.replace("spend", "cost"), 'no column "spend"'),
        ("predict model table.csv", CLEAN.replace(",18,", ",old,", 1), 'line 2, column "age"'),
        ("predict model table.csv", CLEAN.replace("True", "si"), "'si' is not true or false"),
        ("evaluate model table.csv -t outcome", None, 'no column "outcome"'),
        ("show model --tree 30", None, "from 0 to 29"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_is_one_line_that_names_the_cause(run, command, table, message):
    run(*FIT, "--cv", "0")
    (line,) = run(*command.split(), table=table, status=1).err.splitlines()
    assert message in line


def test_a_bad_option_is_one_line_too(run):
    (line,) = run(*FIT, "--report", "absent/r.html", status=2).err.splitlines()
    assert "existing folder" in line


def test_predict_needs_only_numpy_and_duckdb(run):
    run(*FIT)
    code = (
        "import runpy, sys;"
        "sys.modules.update(dict.fromkeys(['sklearn', 'scipy', 'pandas', 'pyarrow', 'narwhals']));"
        "runpy.run_module('forestrs', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, "predict", "model", "table.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200)
    assert result.stdout == run("predict", "model", "table.csv").out


def test_a_reader_that_stops_early_causes_no_traceback(run):
    run(*FIT)
    Path("table.csv").write_bytes((CLEAN + BODY * 300).encode())
    command = [sys.executable, "-m", "forestrs", "predict", "model", "table.csv", "--proba"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"churn")
        process.stdout.close()
        assert process.stderr.read() == b""
