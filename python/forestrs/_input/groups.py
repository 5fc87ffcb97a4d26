"""Reads the groups of rows."""

from typing import Any

import numpy as np

from .._types import Array, Codes
from .._utils.validation import one_per_row
from .series import open_column


def read_groups(groups: Any, n_rows: int) -> Codes | None:
    """Each row's group, as a number that does not depend on the labels."""
    if groups is None:
        return None
    if np.isscalar(groups):
        raise TypeError(
            f"Parameter 'groups' must hold one label per row, not the single value {groups!r}. "
            "Pass the column itself, such as table['customer']."
        )
    column = open_column(groups, "groups")
    one_per_row("groups", column.n_rows, n_rows)
    if len(missing := np.flatnonzero(~column.known())):
        raise ValueError(
            f"groups is missing in {len(missing)} rows, first at row {missing[0]}. Drop those "
            "rows, or give each a label of its own."
        )
    return by_first_appearance(column.coded().codes)


def by_first_appearance(codes: Array) -> Codes:
    """The same partition of the rows, numbered from 0 in the order in which it is met."""
    _, first_rows, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows)).astype(np.uint32)[places]
