"""Installs forestrs from each source given, outside the checkout, and runs the README's example.

A source is a wheel, an sdist or a URL that pip takes. A wheel gets no Rust on its PATH.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def readme_example() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    block = re.search(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    if block is None:
        sys.exit("README.md has no Python example.")
    return block[1]


def check(source: str, example: str, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if source.endswith(".whl"):
        environment["PATH"] = str(scripts)

    def run(program: str, *arguments: str) -> None:
        subprocess.run([scripts / program, *arguments], cwd=folder, env=environment, check=True)

    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    run("python", "-m", "pip", "install", "--quiet", "--no-compile", source, *groups["demo"])
    run("python", "-c", example)
    run("forestrs", "--version")


if __name__ == "__main__":
    for given in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as name:
            check(given if "://" in given else os.path.abspath(given), readme_example(), Path(name))
        print(f"The README's example runs from {given}", flush=True)
