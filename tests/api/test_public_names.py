"""The names that `forestrs` exports, as Python, type checkers and pickles see them."""

import ast
import io
import pickle
import re
from pathlib import Path

from public_api import CLASSES, PUBLIC
from stored.pickles import things

import forestrs


def test_type_checkers_see_every_name():
    module = ast.parse(Path(forestrs.__file__).read_text(encoding="utf-8"))
    imports = [line for line in ast.walk(module) if isinstance(line, ast.ImportFrom)]
    typed = {alias.asname: line.module for line in imports for alias in line.names if alias.asname}
    assert typed.keys() - {"dask"} == set(forestrs.__all__) - {"__version__"}
    assert forestrs._MODULE_OF.items() <= typed.items()


def test_every_public_name_resolves():
    assert all(hasattr(forestrs, name) for name in dir(forestrs))
    assert forestrs.__getattr__("dask").__name__ == "forestrs.dask"


def test_public_classes_go_by_their_public_names():
    assert {cls.__module__ for cls in CLASSES} == {"forestrs"}


def test_pickles_name_few_private_things():
    """To move one of these, add its old module to `forestrs._pickles`."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(things()))).load()
    assert {name for name in named if name.startswith("forestrs._")} == {
        "forestrs._estimators.tree_view.TreeView",
        "forestrs._evaluation.report.ClassReport",
        "forestrs._evaluation.report.NumberReport",
        "forestrs._evaluation.report.TwoClassReport",
        "forestrs._nodes.Nodes",
    }


def test_the_api_reference_lists_every_name():
    page = (Path(__file__).parents[2] / "docs" / "api.rst").read_text(encoding="utf-8")
    listed = re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)
    assert sorted(f"forestrs.{name}" for name in listed) == sorted(PUBLIC)
