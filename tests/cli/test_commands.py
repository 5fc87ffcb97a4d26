"""The four commands: their results, options, errors and streams."""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from customer_table import BODY, CLEAN, FIT, HEADER, TABLE

import forestrs
from forestrs._input.encoder import Encoder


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
    summary = run("show", "model").out
    assert re.search(r"joined +date +\d", summary)
    assert re.search(r"(?s)kind +impurity importance.*favours columns of many values", summary)
    shown = run("show", "model", "--format", "rules", "--tree", "3", "--max-depth", "2").out
    assert shown == forestrs.export_rules(forest, tree=3, max_depth=2) + "\n"


def test_a_kept_target_and_its_prediction_have_different_names(run):
    run(*FIT)
    header = run("predict", "model", "table.csv", "--keep", "churn").rows[0]
    assert header == ["churn", "predicted_churn"]


def test_predict_reads_by_the_schema(run):
    table = "code,zip,churn\n" + "007,10,a\n7,10,b\nx,10,c\nx,20,d\n" * 9
    run(*FIT, "--categorical", "zip", "--set", "bootstrap=False", table=table)
    for row, expected in [("10,007", "a"), ("10,7", "b"), ("20,x", "d"), ("20.0,x", "d")]:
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
        pd.to_timedelta(["-1h", "1h"]),
        pd.array([True, False, None]),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_predict_serves_a_model_from_python(run, column, name):
    X, y = pd.DataFrame({"x": column, "other": 1}), list("abc")[: len(column)]
    forestrs.DecisionTreeClassifier().fit(X, y).save("model")
    (X.to_csv if name.endswith("csv") else X.to_parquet)(name, index=False)
    result = run("predict", "model", name)
    assert (result.out.split(), result.err) == (["prediction", *y], "")


def test_names_are_not_patterns(run):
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
    assert "--verbatim" in run("predict", "model", "table.csv").err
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
        ("-t spend", "AutoForestRegressor", "Out-of-bag"),
        ("-t age", "AutoForestRegressor", "Out-of-bag evaluation of age on 53 rows"),
        ("-t active --cv 3", "AutoForestClassifier", "3-fold"),
        ("-t stars", "AutoForestClassifier", "Out-of-bag"),
        ("-t stars --task regression", "AutoForestRegressor", "Out-of-bag"),
        ("-t stars --algorithm forest", "RandomForestClassifier", "Out-of-bag"),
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
        ("fit table.csv -t chrun", None, "no column 'chrun'. Its header reads 'plan', 'age'"),
        ("fit table.csv -t churn", "", "it is empty"),
        ("fit table.csv -t churn", HEADER, "no row with a value"),
        ("fit table.csv -t churn", CLEAN + "1,2\n" + BODY, "line 62 has 2 cells"),
        ("fit table.csv -t churn", CLEAN + "1,2,3,4,5,6,7,8\n", "line 62 has 8 cells"),
        ("fit table.csv -t churn -o table.csv", None, "would replace"),
        ("fit table.csv -t churn --task regression", None, "Regression needs numbers"),
        ("fit table.csv -t spend --algorithm c45", None, "holds fractions"),
        ("fit table.csv -t spend --algorithm id3 --task regression", None, "only classifies"),
        ("fit table.csv -t churn --algorithm cart --trees 5", None, "no setting --trees"),
        ("predict table.csv table.csv", None, "model"),
        ("predict model table.csv", CLEAN.replace("spend", "cost"), "no column 'spend'"),
        (
            "predict model table.csv",
            CLEAN.replace(",18,", ",old,", 1),
            "line 2, column 'age': 'old'",
        ),
        ("predict model table.csv", CLEAN.replace("True", "si"), "'si' is not true or false"),
        ("evaluate model table.csv -t outcome", None, "no column 'outcome'"),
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


def test_predict_needs_only_numpy(run):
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


@pytest.mark.skipif(sys.platform != "linux", reason="It needs bash and /dev/full.")
@pytest.mark.parametrize(
    ("tail", "status", "message"),
    [
        ("model table.csv >&-", 1, "Bad file descriptor"),
        ("model table.csv >/dev/full", 1, "No space left"),
        ("model - <&-", 1, "Bad file descriptor"),
        ("model table.csv 2>&-", 0, ""),
        ("<(cat model) <(cat table.csv) 2>/dev/null", 0, ""),
    ],
)
def test_closed_full_and_piped_streams(run, tail, status, message):
    run(*FIT)
    expected = run("predict", "model", "table.csv", table=CLEAN + ",,,,,,\n")
    assert "warning" in expected.err
    command = ["bash", "-c", f"{sys.executable} -m forestrs predict {tail}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (result.returncode, result.stdout) == (status, "" if status else expected.out)
    assert message in (result.stderr.splitlines() or [""])[-1]
    assert "Traceback" not in result.stderr


def test_keep_copies_its_text_exactly(run):
    forestrs.DecisionTreeClassifier().fit({"id": [1e17, 2e17]}, ["p", "q"]).save("model")
    kept = [["100000000586000001", "NA"], ["1.50", " a\r\nb "], ["-1e5", ""], ["007", "?"]]
    csv.writer(file := io.StringIO()).writerows([["id", "note"], *kept])
    result = run(
        "predict", "model", "table.csv", "--keep", "id", "--keep", "note", table=file.getvalue()
    )
    assert [row[:2] for row in result.rows[1:]] == kept


@pytest.mark.parametrize("command", [["predict", "--proba"], ["evaluate"]])
def test_the_table_is_encoded_once(run, monkeypatch, command):
    run(*FIT)
    calls, encode = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *given: calls.append(1) or encode(*given))
    run(*command, "model", "table.csv")
    assert len(calls) == 1


def test_the_default_forest_tunes_itself_unless_its_trees_are_shaped(run):
    X, y = TABLE.drop(columns="churn"), TABLE.churn
    forest = forestrs.AutoForestClassifier(max_bytes=3000).fit(X, y)
    result = run("fit", "table.csv", "-t", "churn", "-o", "model", "--max-bytes", "3000")
    assert result.out == f"{forestrs.evaluate_out_of_bag(forest, y)}\n"
    assert "chosen: max_features=" in result.err
    assert Path("model").stat().st_size <= 3000
    size = str(Path("model").stat().st_size)
    run("fit", "table.csv", "-t", "churn", "-o", "model", "--max-bytes", size, "--threshold", "0.3")
    assert Path("model").stat().st_size <= int(size)
    assert "RandomForest" in run("fit", "table.csv", "-t", "churn", "--max-depth", "3").err
    assert "2-fold" in run("fit", "table.csv", "-t", "churn", "--cv", "2").out
