"""Finds a few rows that show every class, level and kind of column of a large table.

Reading those rows as a local fit would gives the schema of the whole table, by the same rules.
"""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._estimators.reading import Data, Reader
from .._input.columns import Column, Numbers
from .._input.features import listed_columns, refuse_merged_integers
from .._input.tables import open_table
from .._input.targets import open_targets, read_labels
from .._types import Array
from ._partitions import Rows, join

# Each level keeps a row or two, so without a limit a column of identifiers would gather the table.
MAX_LEVELS = 100_000


class Examples(NamedTuple):
    rows: Rows
    n_known: Counter[int]  # by column of levels, the values in the rows that these stand for


@dataclass(frozen=True)
class Survey:
    reader: Reader

    def of_partition(self, rows: Rows) -> Examples:
        """The telling rows of a partition."""
        n_known: Counter[int] = Counter()
        if not rows.n_rows:
            return Examples(rows, n_known)
        source = open_table(rows.X)
        listed = listed_columns(self.reader.categorical_features, source)
        kept = [np.array([0])]
        for at in range(source.n_columns):
            name = source.name(at)
            if source.matrix is None or at in listed:
                own, n_known[at] = _telling_rows(source.read(at, name), name, at in listed)
                kept.append(own)
        if self.reader.classifies:
            outputs = open_targets(rows.y)[0]
            kept += [_telling_rows(read_labels(output), "y", True)[0] for output in outputs]
        return Examples(rows.take(np.unique(np.concatenate(kept))), n_known)

    def of_examples(self, *parts: Examples) -> Examples:
        """The telling rows among the examples of several partitions."""
        rows = self.of_partition(join([part.rows for part in parts])).rows
        return Examples(rows, sum((part.n_known for part in parts), Counter()))

    def read(self, examples: Examples, X_val: Any, y_val: Any) -> Data:
        with warnings.catch_warnings():
            # There are about two rows per class here, whatever the table holds.
            warnings.filterwarnings("ignore", "The number of unique classes")
            X, y, sample_weight, _ = examples.rows
            return self.reader.read(X, y, sample_weight, X_val, y_val, examples.n_known)


def _telling_rows(column: Column, name: str, is_listed: bool) -> tuple[Array, int]:
    """Two rows of each level, which show whether it has only one; and the rows with any level."""
    if isinstance(column, Numbers) and not is_listed:
        refuse_merged_integers(column, name)
        return np.array([column.known().argmax()]), 0
    codes = column.coded().codes
    levels, first_rows = np.unique(codes, return_index=True)
    if np.count_nonzero(levels >= 0) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has over {MAX_LEVELS} distinct labels, too many for "
            "max_rows_per_batch. Drop it if they are identifiers, or convert it to numbers."
        )
    last_rows = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1]
    return np.append(first_rows, last_rows), int(np.count_nonzero(codes >= 0))
