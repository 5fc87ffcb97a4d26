"""Opens pickles that name a class by a module in which it no longer lives."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

# The module that a pickle names, and the one that now holds its classes.
_MOVED = {
    "_draws": "_estimators.bootstrap",
    "_explanation": "_explain.explanation",
    "_forests": "_estimators.forest",
    "_report": "_evaluation.report",
    "_tree_view": "_estimators.tree_view",
    "_trees": "_estimators.tree",
}


def _find_class(module: str, name: str) -> type:
    # Tools that search every module for some attribute must not cause an import.
    if not name[:1].isupper():
        raise AttributeError(name)
    found: type = getattr(import_module(f"forestrs.{module}"), name)
    return found


def register_old_modules() -> None:
    """Puts a stand-in under each old name. It imports nothing until a pickle asks for a class."""
    for old, new in _MOVED.items():
        stand_in = ModuleType(f"forestrs.{old}")
        vars(stand_in)["__getattr__"] = partial(_find_class, new)
        sys.modules[stand_in.__name__] = stand_in
