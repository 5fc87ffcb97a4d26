"""docs/architecture.md is true. Above all, imports run one way in both languages."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import forestrs
from forestrs._estimators import forest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
PACKAGE, CORE, BINDINGS = "python/forestrs", "rust/core/src", "rust/bindings/src"


def python_imports(text, package):
    """What a file imports from the package, also inside functions and for type checkers."""
    for line in ast.walk(ast.parse(text)):
        if isinstance(line, ast.Import):
            assert not any(alias.name.startswith("forestrs") for alias in line.names)
        elif isinstance(line, ast.ImportFrom):
            assert line.level or not line.module.startswith("forestrs"), "Use a relative import."
            start = package[: len(package) + 1 - line.level]
            for alias in line.names if line.level else ():
                yield (*start, *filter(None, (line.module or "").split(".")), alias.name)


def rust_imports(text, module):
    """Each path from `crate` or `super` in a file, but for its comments and its tests."""
    code = re.sub(r"//.*", "", re.split(r"#\[cfg\(.*\btest\b.*\)\]\nmod ", text)[0])
    innermost = re.compile(r"([\w:]+::)\{([^{}]*)\}")
    while innermost.search(code):
        code = innermost.sub(lambda m: ",".join(m[1] + s.strip() for s in m[2].split(",")), code)
    for start, rest in re.findall(r"\b(crate::|(?:super::)+)([\w:]+)", code):
        parent = () if start == "crate::" else module[: len(module) - start.count("super")]
        yield (*parent, *rest.split("::"))


def imports(folder):
    """Each module, as the path of its names, with the modules that it imports."""
    found = {}
    for file in (ROOT / folder).rglob("*"):
        if file.suffix in (".py", ".pyi", ".rs"):
            path = file.relative_to(ROOT / folder).with_suffix("").parts
            module = path[:-1] if path[-1] in ("__init__", "mod", "lib") else path
            text = file.read_text(encoding="utf-8")
            is_rust = file.suffix == ".rs"
            found[module] = (
                rust_imports(text, module) if is_rust else python_imports(text, path[:-1])
            )
    return {
        module: {max((own for own in found if name[: len(own)] == own), key=len) for name in names}
        for module, names in found.items()
    }


def siblings(graph):
    """For each folder, which of its files and subfolders import which."""
    folders = defaultdict(lambda: defaultdict(set))
    for module, imported in graph.items():
        for other in imported:
            # A file may import its own folder, to add methods to a type there.
            for depth, (own, theirs) in enumerate(zip(module, other, strict=False)):
                if own != theirs:
                    folders[module[:depth]][own].add(theirs)
                    break
    return folders


def layers(heading):
    """The modules in each row of the table under a heading of the page, from the top."""
    table = re.search(r"(\|.*\n)+", PAGE.partition(f"\n### {heading}\n")[2])[0]
    return [re.findall(r"`(\w+)/?`", row.split("|")[1]) for row in table.splitlines()[2:]]


@pytest.mark.parametrize("folder", [PACKAGE, CORE, BINDINGS])
def test_no_folder_holds_a_circle(folder):
    graph = imports(folder)
    for children in siblings(graph).values():
        TopologicalSorter(children).prepare()
    # The top module imports all the others, so a name taken from it would hide a circle.
    assert [module for module, imported in graph.items() if module and () in imported] == []


@pytest.mark.parametrize(
    ("heading", "folder", "inside"),
    [("The package", PACKAGE, ()), ("The core", CORE, ()), ("Training", CORE, ("train",))],
)
def test_imports_run_down_the_documented_layers(heading, folder, inside):
    graph, depth = imports(folder), len(inside)
    row = {name: at for at, names in enumerate(layers(heading)) for name in names}
    assert row.keys() == {own[depth] for own in graph if own[:depth] == inside and own[depth:]}
    edges = [(name, other) for name, own in siblings(graph)[inside].items() for other in own]
    assert len(edges) > 20
    assert [(name, other) for name, other in edges if row[other] < row[name]] == []


def test_training_and_inference_do_not_import_each_other():
    top, inference = siblings(imports(CORE))[()], {"explain", "predict", "format"}
    assert not top["train"] & inference
    assert not any("train" in top[name] for name in inference)


def test_few_modules_stand_at_the_top_of_the_package():
    assert len(list((ROOT / PACKAGE).glob("*.py*"))) <= 12


def test_a_circle_would_be_seen():
    rust = "use crate::{tree::{self, walk::Route}, ties};\nfn f() { super::super::data::g() }"
    assert set(rust_imports(rust, ("train", "grow", "stop"))) == {
        ("tree", "self"),
        ("tree", "walk", "Route"),
        ("ties",),
        ("train", "data", "g"),
    }
    python = "def f():\n    from .._plot.api import g\n    from . import tables"
    assert set(python_imports(python, ("_cli",))) == {("_plot", "api", "g"), ("_cli", "tables")}
    circle = {("a", "x"): {("b",)}, ("b",): {("a", "y")}}
    with pytest.raises(CycleError):
        TopologicalSorter(siblings(circle)[()]).prepare()


def test_the_files_that_the_page_names_exist():
    files = [
        path.as_posix()
        for top in (PACKAGE, CORE, BINDINGS, "tests", "docs")
        for path in (ROOT / top).rglob("*.*")
    ]
    named = re.findall(r"`([\w/]+\.(?:rs|py|rst))`", PAGE)
    assert len(named) > 20
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_kind_of_forest_on_the_page_works():
    names = vars(forest) | {"C45Classifier": forestrs.C45Classifier}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    X, y = load_iris(return_X_y=True)
    own = names["BaggedC45Classifier"](9, random_state=0).fit(X, y)
    tree = forestrs.C45Classifier(pruning=None)
    same = forestrs.ForestClassifier(tree, 9, random_state=0).fit(X, y)
    assert own.model_.to_bytes() == same.model_.to_bytes()
    assert "n_estimators : int, default=100" in own.__doc__
