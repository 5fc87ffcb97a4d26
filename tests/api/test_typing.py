"""Type checkers accept a user's right program, and find the mistakes in it."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).with_name("user_program.py")
LINES = PROGRAM.read_text(encoding="utf-8").splitlines()
WRONG, UNKNOWN = (
    {number for number, line in enumerate(LINES, 1) if line.endswith(mark)}
    for mark in ("# wrong", "# unknown")
)


@pytest.fixture
def run(tmp_path):
    """Runs a tool away from this project's settings, as a user would."""
    shutil.copy(PROGRAM, tmp_path)

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_program_runs():
    runpy.run_path(str(PROGRAM), run_name="__main__")


def test_mypy_rejects_only_the_mistakes(run):
    said = run("mypy", "--strict", PROGRAM.name).stdout
    assert set(map(int, re.findall(r":(\d+): error", said))) == WRONG, said


def test_pyright_rejects_only_the_mistakes(run):
    said = run("pyright", "--outputjson", "--pythonpath", sys.executable, PROGRAM.name).stdout
    found = json.loads(said)["generalDiagnostics"]
    assert {problem["range"]["start"]["line"] + 1 for problem in found} == WRONG | UNKNOWN, said


def test_the_stub_matches_the_extension(run, tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_errors = True\n")
    (tmp_path / "allowed").write_text("forestrs._core.__all__\n")  # PyO3 adds it
    options = ["--mypy-config-file", "mypy.ini", "--allowlist", "allowed"]
    done = run("mypy.stubtest", *options, "forestrs._core")
    assert done.returncode == 0, done.stdout
