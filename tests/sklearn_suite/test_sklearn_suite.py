"""scikit-learn's own tests. They get a process to themselves, because the run rebinds its names."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

RUNNER = Path(__file__).with_name("run.py")


def run_suite(*options):
    command = [sys.executable, RUNNER, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=280)
    return done.returncode, done.stdout + done.stderr


def run_with_list(folder, tests, selected):
    known = folder / "known.toml"
    known.write_text("[deliberate]\n" + "".join(f'"{test}" = "A reason."\n' for test in tests))
    return run_suite("--known", known, "-k", selected)


def test_every_case_passes_or_is_a_known_failure():
    status, output = run_suite()
    assert status == 0, output


def test_an_unlisted_failure_fails_the_run(tmp_path):
    status, output = run_with_list(tmp_path, [], "test_big_input")
    assert status == 1
    assert "UNLISTED FAILURE: tree/tests/test_tree.py::test_big_input" in output


def test_a_long_list_fails_the_run(tmp_path):
    tests = [
        "test_monotonic_tree.py::test_monotonic_constraints_classifications",
        "test_monotonic_tree.py::test_monotonic_constraints_regressions",
        "test_tree.py::test_sparse_input",
        "test_tree.py::test_big_input",
    ]
    status, output = run_with_list(tmp_path, tests, "test_big_input")
    assert status == 1
    assert "TOO MANY LISTED" in output
    assert "UNLISTED" not in output
