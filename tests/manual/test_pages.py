"""Runs the code on some pages of the manual, and checks the output that they show.

`make pages` runs this file as a script, to rewrite that output and the pictures in docs/images.
"""

import contextlib
import io
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import pytest
from matplotlib import pyplot
from PIL import Image

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["tutorial.md", "pictures.md", "evaluation.md", "dependence.md", "sampling.md", "tuning.md"]


def run_page(text, folder):
    """The page, with each text block replaced by what the code before it printed."""
    names, printed = {}, io.StringIO()

    def run_block(block):
        if block["language"] == "python":
            exec(block["body"], names)
            return block[0]
        output = printed.getvalue()
        printed.seek(printed.truncate(0))
        return f"```text\n{output}```"

    matplotlib.use("agg")
    with contextlib.chdir(folder), contextlib.redirect_stdout(printed):
        text = re.sub(
            r"```(?P<language>python|text)\n(?P<body>.*?)```", run_block, text, flags=re.S
        )
    pyplot.close("all")
    return text


@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_what_its_code_gives(page, tmp_path):
    text = (DOCS / page).read_text(encoding="utf-8")
    assert run_page(text, tmp_path) == text, "To refresh the page, run: make pages"
    pictures = set(re.findall(r"\(images/(.*?)\)", text))
    assert pictures == {path.name for path in tmp_path.glob("*.png")}
    assert all((DOCS / "images" / name).is_file() for name in pictures)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for path in (DOCS / page for page in PAGES):
            path.write_text(run_page(path.read_text(encoding="utf-8"), folder), encoding="utf-8")
        for path in Path(folder).glob("*.png"):
            small = Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / "images" / path.name, optimize=True)
