"""Completes numpydoc docstrings, so that each parameter and attribute is described only once."""

import inspect
import re
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

# The parameters that mean the same in many calls.
_COMMON = """
    Parameters
    ----------
    X : table
        A pandas, Polars or Arrow table, a dict of columns, a list of rows, an array or a sparse
        matrix. Columns may hold numbers, text, categories, booleans, dates and durations, with
        missing values. A fitted model matches them by name. See docs/input.md.
    y : column or table
        The class or number of each row, with a column for each output if there are several.
    sample_weight : column of float or None
        One weight per row, or `None` for equal ones. See docs/input.md#weights.
    record : mapping, named tuple or sequence
        One row's raw values, by column name or in column order. `None` is missing. See
        docs/serving.md#records.
    model : estimator or Model
        A fitted forestrs tree or forest, its `Model`, or a fitted search over one.
    n_jobs : int or None
        The number of threads. `None` and -1 are the cores available to the process, capped by
        `OMP_NUM_THREADS` and by `threadpoolctl`; -2 is one fewer. It never changes a result.
    check_input : bool
        Accepted for scikit-learn code, and ignored: input is always checked.
    ax : matplotlib.axes.Axes or None
        Where to draw. `None` makes a new figure.
    """
_ORDER = ("Parameters", "Returns", "Attributes", "Raises", "See Also", "Examples")
_HEADING = re.compile(r"^([A-Z][\w ]+)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : (.*?)(?:, default=.*)?\n((?: .*\n)*)", re.MULTILINE)


class _Entry(NamedTuple):
    kind: str
    description: str  # indented lines


def public[T](cls: type[T]) -> type[T]:
    """Names a class `forestrs.<name>` in `help` and in pickles, whichever module holds it."""
    cls.__module__ = "forestrs"
    return cls


def documented[T](like: object = None) -> Callable[[T], T]:
    """Gives a function or class an entry for each parameter of its signature, with the default.

    A description comes from the first of these that has it: the thing's own docstring, that of
    `like`, those of its base classes, and `_COMMON`. `like` also lends its Returns section. A class
    gets the entry of each attribute that it has, and a property describes itself.
    """

    def complete(thing: Any) -> Any:
        if sys.flags.optimize >= 2:  # There are no docstrings.
            return thing
        bases = thing.__mro__[1:] if isinstance(thing, type) else ()
        lent = like.__doc__ if like else ""
        sources = [_sections(doc or "") for doc in (*(base.__doc__ for base in bases[::-1]), lent)]
        sources = [_sections(_COMMON), *sources, own := _sections(thing.__doc__)]
        sections = {"Returns": _sections(lent or "").get("Returns", "")} | own
        sections["Parameters"] = _parameters(thing, _entries("Parameters", sources))
        if bases:
            sections["Attributes"] = _attributes(thing, _entries("Attributes", sources))
        headed = (
            f"{name}\n{'-' * len(name)}\n{sections[name]}" for name in _ORDER if sections.get(name)
        )
        thing.__doc__ = "\n".join([own[""], *headed])
        return thing

    return complete


@cache
def _sections(doc: str) -> dict[str, str]:
    """The text under each heading. The summary's heading is empty."""
    parts = ["", *_HEADING.split(inspect.cleandoc(doc) + "\n")]
    return {name: text.rstrip() + "\n" for name, text in zip(parts[::2], parts[1::2], strict=True)}


def _entries(heading: str, sources: Iterable[dict[str, str]]) -> dict[str, _Entry]:
    """By name. A later source overrules an earlier one."""
    found = (entry for source in sources for entry in _ENTRY.findall(source.get(heading, "")))
    return {name: _Entry(kind, description) for name, kind, description in found}


def _parameters(thing: Any, entries: dict[str, _Entry]) -> str:
    # The annotations may name a class that is still being defined.
    signature, lines = inspect.signature(thing, annotation_format=Format.FORWARDREF), []
    for name, parameter in signature.parameters.items():
        if name != "self":
            default = (
                "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
            )
            default = default.replace("'", '"')
            lines.append(f"{name} : {entries[name].kind}{default}\n{entries[name].description}")
    return "".join(lines)


def _attributes(cls: type, entries: dict[str, _Entry]) -> str:
    by_base = (get_annotations(base, format=Format.FORWARDREF) for base in cls.__mro__)
    declared = {name for annotations in by_base for name in annotations}
    lines = []
    for name, (kind, description) in entries.items():
        if isinstance(own := getattr(cls, name, None), property):
            description = re.sub("(?m)^", "    ", inspect.getdoc(own) or "") + "\n"
        if own or name in declared:
            lines.append(f"{name} : {kind}\n{description}")
    return "".join(lines)
