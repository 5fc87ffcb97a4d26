"""The README's examples run, and the manual leaves nothing out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)[1]


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_prints_the_report_that_is_shown(tmp_path):
    python(tmp_path, ROOT / "examples" / "credit.py", "credit.csv")
    report = python(tmp_path, "-m", "forestrs", "fit", "credit.csv", "--target", "Status")
    assert first_block("text") in report, "Update the report in README.md."


def test_the_python_example_prints_what_its_comments_say(tmp_path):
    example = first_block("python")
    promised = re.findall(r"^print\(.*\)  # (.*)$", example, re.MULTILINE)
    assert promised
    assert python(tmp_path, "-c", example).splitlines() == promised


def test_the_table_of_pages_is_complete():
    listed = set(re.findall(r"\]\(docs/(.*?)\)", README.partition("## Documentation")[2]))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} <= listed
