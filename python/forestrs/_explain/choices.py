"""Finds the row, column or output that a user asks a table or picture for."""

from typing import Any

import numpy as np

from .._input.names import first_few
from .._render.formatting import spell
from .._types import Floats
from .._utils.validation import invalid, is_whole


def column_position(parameter: str, column: Any, names: list[str]) -> int:
    # Column labels that are not text, such as years, are names too.
    if str(column) in names:
        return names.index(str(column))
    if is_whole(column) and 0 <= column < len(names):
        return int(column)
    raise invalid(parameter, column, f"a position, or one of the columns {first_few(names, 10)}")


def output_position(output: Any, names: list[str]) -> int:
    for name in (str(output), spell(output)):
        if name in names:
            return names.index(name)
    if is_whole(output) and -len(names) <= output < len(names):
        return int(output)
    raise invalid("output", output, f"one of {names}, or a position")


def chosen_row(row: Any, n_rows: int) -> int | None:
    """`None` stands for all the rows, unless there is only one."""
    if row is None:
        return 0 if n_rows == 1 else None
    if not (is_whole(row) and -n_rows <= row < n_rows):
        raise invalid("row", row, f"None or a position below {n_rows}")
    return int(row) % n_rows


def chosen_output(output: Any, names: list[str], bases: Floats) -> tuple[int, bool]:
    """Its position, and whether the outputs are the classes of one column. The default is the last
    of those, or the first of any others."""
    are_numbers = len(names) == 1 or names == [f"y{at}" for at in range(len(names))]
    are_classes = not are_numbers and bool(np.allclose(bases.sum(axis=1), 1))
    if output is None:
        return (len(names) - 1) * are_classes, are_classes
    return output_position(output, names), are_classes
