"""Turns the core's answers back into users' classes and numbers.

The core answers in *slots*: a row's probability of each class, or its number, for one output after
another.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Floats
from .._utils.validation import invalid
from .label_types import class_array
from .names import first_few
from .scalars import plain, raw


def class_arrays(schema: _core.Schema) -> list[Array]:
    """Each output's classes, in the type that they were given in."""
    return [class_array(raw(output["labels"]), output["dtype"]) for output in schema.classes]


def class_position(parameter: str, label: Any, classes: Sequence[Any]) -> int:
    """Where a class that a user named is among `classes`."""
    keys = [plain(own, "y") for own in classes]
    with suppress(TypeError, ValueError):
        return keys.index(plain(label, parameter))
    raise invalid(parameter, label, f"one of the classes, {first_few(raw(keys), 10)}")


def rarer(amounts: Array) -> int:
    """The position of the rarer of two classes, or of the second if they are level."""
    return int(amounts[1] <= amounts[0])


class Decoder:
    """Decodes the slots of one model. A regressor's `classes` and `labels` are empty."""

    __slots__ = ("classes", "is_single", "labels", "winners")

    def __init__(self, core: _core.Model) -> None:
        schema = core.schema
        self.is_single = schema.n_outputs == 1
        self.classes = class_arrays(schema)
        # The same classes, as plain values.
        self.labels: list[list[Any]] = [
            raw(output["labels"]) if array.dtype.kind in "mM" else array.tolist()
            for output, array in zip(schema.classes, self.classes, strict=True)
        ]
        # From slots to the position of each row's winning class, for each output.
        self.winners = core.winners

    def predictions(self, slots: Floats) -> Array:
        return self.targets(self.winners(slots) if self.classes else slots)

    def probabilities(self, slots: Floats) -> Floats | list[Floats]:
        return slots if self.is_single else self.by_output(slots)

    def targets(self, encoded: Array) -> Array:
        """Rows by outputs of numbers or class positions, in the form that users gave `y`."""
        if not self.classes:
            return encoded.ravel() if self.is_single else encoded
        if self.is_single:
            return self.classes[0].take(encoded.ravel())
        outputs = [classes[own] for classes, own in zip(self.classes, encoded.T, strict=True)]
        # numpy would turn one output's numbers into another's text.
        is_mixed = len({labels.dtype.kind for labels in outputs}) > 1
        return np.column_stack(
            [labels.astype(object) if is_mixed else labels for labels in outputs]
        )

    def by_output(self, slots: Floats) -> list[Floats]:
        """Views of a classifier's slots, one for each output."""
        return np.split(
            slots, np.cumsum([len(labels) for labels in self.labels[:-1]], dtype=int), axis=1
        )
