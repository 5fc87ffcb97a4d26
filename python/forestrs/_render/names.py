"""The names of a tree's columns and classes: the model's own, or those that a user gives."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._model import Model
from .._utils.validation import invalid
from .formatting import label, printable, spell

type Names = Iterable[Any] | Mapping[Any, Any] | None


def column_names(model: Model, given: Names) -> list[str]:
    names = _renamed("feature_names", "columns", model.feature_names, given)
    return [printable(spell(name)) for name in names]


def class_labels(classes: Sequence[Sequence[Any]], given: Names | bool) -> list[list[str]]:
    """By output. A regression tree has none."""
    by_output: list[Any]
    if given is None or isinstance(given, bool | np.bool_) or not classes:
        by_output = [None] * len(classes)
    elif len(classes) == 1 or isinstance(given, Mapping):
        by_output = [given] * len(classes)
    else:
        by_output = _renamed("class_names", "outputs", classes, given)
    pairs = zip(classes, by_output, strict=True)
    everyone = [own for output in classes for own in output]
    return [list(map(label, _renamed("class_names", "classes", *own, everyone))) for own in pairs]


def _renamed(
    parameter: str, plural: str, own: Sequence[Any], given: Names, known: Sequence[Any] = ()
) -> list[Any]:
    """A dict's keys must be among `own` or `known`."""
    if given is None:
        return list(own)
    if isinstance(given, Mapping):
        if unknown := given.keys() - {*own, *known}:
            raise ValueError(
                f"Parameter {parameter!r} renames {unknown.pop()!r}, which is not one of the "
                f"model's {plural}. The first of those is {own[0]!r}."
            )
        return [given.get(name, name) for name in own]
    if isinstance(given, str | bytes) or not np.iterable(given):
        raise invalid(parameter, given, "a list of names, a dict or None")
    if len(names := list(given)) != len(own):
        raise ValueError(
            f"Parameter {parameter!r} has {len(names)} names, but the model has {len(own)} "
            f"{plural}. Give one for each, in order."
        )
    return names
