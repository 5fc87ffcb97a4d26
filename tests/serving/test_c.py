"""The C interface, as C programs see it. Every one of them runs under valgrind."""

import datetime as dt
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_zoo import fitted, new_rows, slots
from scenarios import line, power, with_calibration

import forestrs
from forestrs import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="valgrind needs Linux"),
]

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CRATE = ROOT / "rust" / "c"
STRICT = ["-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{CRATE / 'include'}"]
VALGRIND = [
    "valgrind",
    "--quiet",
    "--error-exitcode=1",
    "--leak-check=full",
    "--read-inline-info=no",  # Older versions misread Rust's, and fill a stack with false frames.
    f"--suppressions={HERE / 'idle_threads.supp'}",
]


@pytest.fixture(scope="module")
def library():
    """The folder of both libraries. A debug build shares its core with the Rust examples."""
    cargo = ["cargo", "build", "--locked", "-p", "forestrs-c", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(cargo, cwd=ROOT, timeout=280).splitlines())
    files = (Path(file) for message in messages for file in message.get("filenames", ()))
    return next(file.parent for file in files if file.name == "libforestrs.so")


@pytest.fixture(scope="module")
def build(library, tmp_path_factory):
    def build(source, compiler=("cc", "-std=c11"), is_static=False):
        program = tmp_path_factory.mktemp("c") / source.stem
        shared = [f"-L{library}", "-lforestrs", f"-Wl,-rpath,{library}"]
        link = [library / "libforestrs.a", "-ldl", "-lm"] if is_static else shared
        subprocess.run([*compiler, *STRICT, source, *link, "-pthread", "-o", program], check=True)
        return program

    return build


@pytest.fixture(scope="module")
def example(build):
    return build(CRATE / "examples" / "predict.c")


@pytest.fixture(scope="module")
def calls(build):
    return build(HERE / "c_calls.c")


def run(folder, *command, table="", status=0):
    assert shutil.which("valgrind"), "The tests of the C interface need valgrind. Install it."
    done = subprocess.run(
        [*VALGRIND, *command],
        cwd=folder,
        input=table,
        capture_output=True,
        encoding="utf-8",
        timeout=280,
    )
    assert done.returncode == status, done.stderr
    return done


def as_text(frame):
    frame = frame.assign(**frame.select_dtypes(bool).astype(int))
    return frame.to_csv(sep="\t", index=False, date_format="%Y-%m-%dT%H:%M:%S")


def check_example(example, folder, estimator, frame, table):
    estimator.save(folder / "model.forest")
    printed = run(folder, example, "model.forest", table=table).stdout
    answers, expected = (
        np.array([line.split("\t") for line in printed.splitlines()]),
        slots(estimator, frame),
    )
    classes, numbers = np.hsplit(answers, [-expected.shape[1]])
    assert numbers.astype(float).tobytes() == expected.tobytes()
    if hasattr(estimator, "classes_"):
        assert classes.ravel().tolist() == estimator.predict(frame).astype(str).ravel().tolist()


@pytest.mark.parametrize("name", ["random_forest_classifier", "random_forest_regressor", "c45"])
def test_the_example_gives_pythons_bits(name, example, tmp_path):
    frame = new_rows(100)
    table = as_text(frame.iloc[:, ::-1].assign(extra="ignored"))
    check_example(example, tmp_path, fitted(name), frame, table)


@pytest.mark.parametrize("name", ["random_forest_classifier", "random_forest_regressor"])
def test_the_example_applies_a_calibration(name, example, tmp_path):
    frame, plain = new_rows(30), fitted(name).model_
    factors = [1 + 9 * at for at, _ in enumerate(getattr(plain, "classes_", ()))]
    model = with_calibration(plain, power(1.7, 0.001, factors) if factors else line(-1, 1.5, 2, 5))
    assert (model.predict(frame) != plain.predict(frame)).any()
    check_example(example, tmp_path, model, frame, as_text(frame))


def test_the_example_reads_each_kind_of_time(example, tmp_path):
    random = np.random.default_rng(0)
    seconds, day = random.integers(-(10**8), 10**8, (3, 40)), random.integers(999, size=40)
    frame = pd.DataFrame(
        {
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in day],
            "naive": pd.to_datetime(seconds[0], unit="s"),
            "zoned": pd.to_datetime(seconds[1], unit="s", utc=True),
            "span": pd.to_timedelta(seconds[2], unit="s"),
        }
    )
    tree = DecisionTreeRegressor(random_state=0).fit(frame, random.normal(size=40))
    assert tree.feature_importances_.all()
    check_example(example, tmp_path, tree, frame, as_text(frame.assign(span=seconds[2])))


def test_a_tie_goes_to_the_class_that_was_declared_first(example, tmp_path):
    frame = pd.DataFrame({"x": [0.0, 0.0, 0.0]})
    tree = DecisionTreeClassifier().fit(frame, pd.Categorical([*"abc"], categories=[*"bca"]))
    assert tree.classes_.tolist().index(tree.predict(frame)[0]) == 1
    check_example(example, tmp_path, tree, frame, as_text(frame))


@pytest.mark.parametrize(
    ("path", "table", "message"),
    [
        ("absent.forest", "", "absent.forest: No such file"),
        ("model.forest", "y\n1\n", "No column is named x."),
        ("model.forest", "x\n1\t2\n", "Each line needs 1 fields."),
        ("model.forest", "x\nmuch\n", "Cannot read 'much'."),
        ("model.forest", "x\n1\ninf\n", "Column 'x' has, at row 0, an infinite value"),
    ],
)
def test_the_example_fails_cleanly(path, table, message, example, tmp_path):
    DecisionTreeRegressor().fit({"x": [0, 1]}, [0, 1]).save(tmp_path / "model.forest")
    assert message in run(tmp_path, example, path, table=table, status=2).stderr


def test_threads_that_share_a_model_give_pythons_bits_for_each_form_of_batch(calls, tmp_path):
    # With this many rows, the core shares a batch among its own threads too.
    model, frame = fitted("several_classes").model_, new_rows(2000)
    cells = model.encode(frame)
    rounded = frame.assign(
        income=frame.income.astype("float32"),
        joined=pd.to_datetime(cells[:, -1].astype("float32").astype(float), unit="us"),
    )
    winners = map(np.searchsorted, model.classes_, model.predict(frame).T, strict=False)
    model.save(tmp_path / "model.forest")
    cells.tofile(tmp_path / "cells")
    slots(model, frame).tofile(tmp_path / "slots")
    slots(model, rounded).tofile(tmp_path / "slots32")
    np.column_stack(list(winners)).astype(np.uintp).tofile(tmp_path / "winners")
    run(tmp_path, calls, "batches")


def test_the_schema_has_every_kind_of_column_and_level(calls, tmp_path):
    times, spans = pd.to_datetime([1, 2], unit="s"), pd.to_timedelta([3, 4], unit="s")
    columns = {
        "number": [0.5, 1.5],
        "flag": [False, True],
        "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        "naive": times,
        "zoned": times.tz_localize("UTC"),
        "span": spans,
        "café": ["", "thé"],
        "sizes": pd.Categorical(["S", "L"], ["S", "L"], ordered=True),
        "hashes": pd.Categorical(np.array([7, 2**64 - 2], np.uint64)),
    }
    for name in ("number", "flag", "naive", "zoned", "span"):
        columns[f"{name} levels"] = pd.Categorical(columns[name])
    frame = pd.concat([pd.DataFrame(columns)] * 30).assign(id=[f"n{at}" for at in range(60)])
    with pytest.warns(forestrs.DataWarning, match="'id'"):
        tree = DecisionTreeClassifier().fit(frame, pd.Series(["no", "yes"] * 30, name="churn"))
    tree.save(tmp_path / "model.forest")
    assert run(tmp_path, calls, "describe").stdout.splitlines() == [
        f"{forestrs.__version__} 'churn' width=2 classifier=1 missing=1 names=1",
        "number kind=0",
        "flag kind=1",
        "day kind=2",
        "naive kind=3",
        "zoned kind=4",
        "span kind=5",
        "café kind=6 5: 5:thé",
        "sizes kind=6 ordered 5:S 5:L",
        "hashes kind=6 2:7 3:-2",
        "number levels kind=6 1:0.5 1:1.5",
        "flag levels kind=6 4:0 4:1",
        "naive levels kind=6 6:1000000 6:2000000",
        "zoned levels kind=6 7:1000000 7:2000000",
        "span levels kind=6 8:3000000 8:4000000",
        "id kind=6 left_out",
        "first_slot=0 5:no 5:yes",
    ]


@pytest.mark.parametrize(
    ("kind", "sizes", "outputs"),
    [
        (DecisionTreeRegressor, "width=2 classifier=0", ["first_slot=0", "first_slot=1"]),
        (
            DecisionTreeClassifier,
            "width=4 classifier=1",
            ["first_slot=0 2:1 2:3", "first_slot=2 2:2 2:4"],
        ),
    ],
)
def test_the_schema_has_each_output(kind, sizes, outputs, calls, tmp_path):
    kind(missing="error").fit([[0], [1]], [[1, 2], [3, 4]]).save(tmp_path / "model.forest")
    assert run(tmp_path, calls, "describe").stdout.splitlines() == [
        f"{forestrs.__version__} '' {sizes} missing=0 names=0",
        "x0 kind=0",
        *outputs,
    ]


def save_churn(path, missing):
    table = {"plan": ["free", "pro"], "age": [20, 41]}
    DecisionTreeClassifier(missing=missing).fit(table, ["leaves", "stays"]).save(path)


def test_each_misuse_is_refused_and_leaks_nothing(calls, tmp_path):
    save_churn(tmp_path / "model.forest", "error")
    odd = DecisionTreeRegressor(categorical_features=[0]).fit({"a\0b": [1, 2**70]}, [0, 1])
    odd.save(tmp_path / "regressor.forest")
    run(tmp_path, calls, "misuse")


@pytest.mark.parametrize(
    ("compiler", "is_static"), [(["cc", "-std=c99"], True), (["c++", "-std=c++11"], False)]
)
def test_the_manuals_program_runs_as_c_and_as_cpp(compiler, is_static, build, tmp_path):
    page = (ROOT / "docs" / "c.md").read_text(encoding="utf-8")
    source = tmp_path / "churn.c"
    source.write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    save_churn(tmp_path / "churn.forest", "learn")
    assert run(tmp_path, build(source, compiler, is_static)).stdout == "stays 1.00\n"
