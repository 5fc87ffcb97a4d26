"""Trying and storing a threshold, and the page that `--report` writes."""

from pathlib import Path

import pytest
from customer_table import FIT, TABLE
from scenarios import power, with_calibration

import forestrs

X, Y = TABLE.drop(columns="churn"), TABLE.churn
RARER = Y.value_counts().idxmin()


def predicted(run, *arguments):
    return [row[0] for row in run("predict", *arguments).rows[1:]]


def test_fit_stores_a_threshold_for_the_rarer_class(run):
    result = run(*FIT, "--threshold", "0.1")
    model = forestrs.load("model")
    assert (model.threshold, model.positive) == (0.1, RARER)
    assert f"with {RARER} from 0.1" in result.out
    assert f"Threshold: {RARER} from 0.1." in run("show", "model").out
    assert predicted(run, "model", "table.csv") == model.predict(X).tolist()
    assert model.predict(X).tolist() != model.with_threshold(None).predict(X).tolist()


def test_predict_applies_a_calibration_and_show_names_it(run):
    run(*FIT)
    plain = forestrs.load("model")
    assert "Calibration" not in run("show", "model").out
    (model := with_calibration(plain, power(1.5, 0.001, [1, 90]))).save("model")
    assert predicted(run, "model", "table.csv") == model.predict(X).tolist()
    assert model.predict(X).tolist() != plain.predict(X).tolist()
    assert "Calibration: (the trees' probability + 0.001)^1.5 * a" in run("show", "model").out


def test_evaluate_saves_a_copy_and_predict_tries_one(run):
    run(*FIT)
    rule = ["--threshold", "0.05", "--positive", "no"]
    wary = forestrs.load("model").with_threshold(0.05, "no")
    result = run("evaluate", "model", "table.csv", *rule, "-o", "wary")
    assert result.out.startswith(str(forestrs.evaluate(wary, X, Y)))
    assert Path("wary").read_bytes() == wary.to_bytes()
    assert forestrs.load("model").threshold is None
    assert predicted(run, "model", "table.csv", *rule) == wary.predict(X).tolist()
    assert set(predicted(run, "wary", "table.csv", "--threshold", "0")) == {"no"}


@pytest.mark.parametrize("classes", [("0", "1"), ("FALSE", "TRUE")])
def test_a_class_is_named_as_the_file_spells_it(run, classes):
    table = TABLE.assign(churn=Y.map(dict(zip(["no", "yes"], classes, strict=True))))
    run(*FIT, "--threshold", "0.3", "--positive", classes[0], table=table.to_csv(index=False))
    assert forestrs.load("model").positive == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("predict model table.csv --threshold 0.2", 1, "with --positive"),
        ("predict model table.csv --threshold 20", 2, "from 0 to 1"),
        ("evaluate model table.csv --positive maybe", 1, "'no' or 'yes', not 'maybe'"),
        ("evaluate model table.csv -o copy", 1, "Give --threshold"),
        ("evaluate model table.csv --threshold 0.2 -o model", 1, "would replace"),
        ("fit table.csv -t plan --threshold 0.2 -o copy", 1, "two classes"),
    ],
)
def test_a_bad_threshold_is_named(run, arguments, status, cause):
    run(*FIT)
    assert cause in run(*arguments.split(), status=status).err
    assert not Path("copy").exists()


@pytest.mark.parametrize("command", [FIT, ["evaluate", "model", "table.csv"]], ids=lambda c: c[0])
def test_a_report_is_the_page_of_analyze(run, command):
    run(*FIT)
    run(*command, "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Calibration", "What it relies on", "leading columns"))


def test_evaluating_on_as_many_rows_is_pointed_out(run):
    run(*FIT)
    assert "far too good" in run("evaluate", "model", "table.csv").err
    assert "too good" not in run("evaluate", "model", "table.csv", table=TABLE[:50].to_csv()).err
