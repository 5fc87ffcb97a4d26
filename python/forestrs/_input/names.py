"""Matches the labels of a table's columns, or of a record's fields, with a model's names."""

from collections import Counter
from collections.abc import Set
from typing import Any, NamedTuple


class Wanted(NamedTuple):
    """A model's column names."""

    names: list[str]
    optional: Set[str] = frozenset()  # those that it never reads


def pick(labels: list[Any], wanted: Wanted | None) -> tuple[list[Any], list[str] | None]:
    """The labels of the columns to read, and their names; None if they go by position.

    A label that is not text, such as 2019 or `("age", "mean")`, is named by its text. The labels
    0, 1, 2 and so on are what pandas gives columns that have no names.
    """
    if wanted is None:
        return labels, _names_of(labels)
    if labels == wanted.names:
        return labels, wanted.names
    by_name = {str(label): label for label in labels}
    found = [name for name in wanted.names if name in by_name]
    lacking = [name for name in wanted.names if not (name in by_name or name in wanted.optional)]
    if found and not lacking:
        return [by_name[name] for name in found], found
    if not any(isinstance(label, str) for label in labels) and (not found or _count_up(labels)):
        return labels, None
    raise LackingColumnsError(lacking or wanted.names)


class LackingColumnsError(ValueError):
    """A table lacks the columns `args[0]`."""

    def __str__(self) -> str:
        listed = first_few(self.args[0], 10)
        return f"The table lacks columns that the model was fitted on: {listed}. Add them."


def first_few(labels: list[Any], most: int) -> str:
    """Some labels for a message, with a mark if there are more."""
    return ", ".join(map(repr, labels[:most])) + (", ..." if len(labels) > most else "")


def refuse_repeats(labels: list[Any]) -> None:
    if len(set(labels)) < len(labels):
        label = Counter(labels).most_common(1)[0][0]
        raise ValueError(f"Several columns are named {label!r}. Give each its own name.")


def _names_of(labels: list[Any]) -> list[str] | None:
    if len({isinstance(label, str) for label in labels}) > 1:
        raise TypeError(
            "Column names must be all text, or none. Use X.columns = X.columns.astype(str)."
        )
    return None if _count_up(labels) else list(map(str, labels))


def _count_up(labels: list[Any]) -> bool:
    return labels == list(range(len(labels)))
