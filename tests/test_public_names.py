"""`forestrs` lists its lazy names twice: once for type checkers, and once for Python."""

import ast
from pathlib import Path

import forestrs


def test_type_checkers_see_every_lazy_name():
    module = ast.parse(Path(forestrs.__file__).read_text(encoding="utf-8"))
    (block,) = (statement for statement in module.body if isinstance(statement, ast.If))
    typed = {
        alias.asname: line.module for line in block.body for alias in line.names if line.module
    }
    assert typed == forestrs._MODULE_OF


def test_every_public_name_resolves():
    assert all(hasattr(forestrs, name) for name in dir(forestrs))
    assert forestrs.__getattr__("dask").__name__ == "forestrs.dask"
