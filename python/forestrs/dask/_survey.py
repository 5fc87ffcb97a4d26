"""Finds a few rows that show every class, level and kind of column of a large table.

Reading those rows as a local fit would gives the schema of the whole table, by the same rules.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._columns import Column, Numbers
from .._estimator import Classifier, Estimator
from .._features import listed_columns, refuse_merged_integers
from .._sources import open_table
from .._targets import open_targets, read_labels
from .._training import Data
from .._types import Array
from ._partitions import Rows, join

# Each level keeps a row, so without a limit a column of identifiers would gather the table.
MAX_LEVELS = 100_000


@dataclass(frozen=True)
class Survey:
    estimator: Estimator

    def examples(self, *parts: Rows) -> Rows:
        """The telling rows of some partitions, or of the examples of some."""
        rows = join(parts)
        if not rows.n_rows:
            return rows
        source = open_table(rows.X)
        listed = listed_columns(self.estimator._template()[0].categorical_features, source)
        kept = [np.array([0])]
        for at in range(source.n_columns):
            name = source.name(at)
            if source.matrix is None or at in listed:
                kept.append(_telling_rows(source.read(at, name), name, at in listed))
        if isinstance(self.estimator, Classifier):
            outputs = open_targets(rows.y)[0]
            kept += [_telling_rows(read_labels(output), "y", True) for output in outputs]
        return rows.take(np.unique(np.concatenate(kept)))

    def read(self, examples: Rows, X_val: Any, y_val: Any) -> Data:
        with warnings.catch_warnings():
            # There is about one row per class here, whatever the table holds.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return self.estimator._read(*examples, X_val, y_val)


def _telling_rows(column: Column, name: str, is_listed: bool) -> Array:
    if isinstance(column, Numbers) and not is_listed:
        refuse_merged_integers(column, name)
        return np.array([column.known().argmax()])
    codes, first_rows = np.unique(column.coded().codes, return_index=True)
    if np.count_nonzero(codes >= 0) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has over {MAX_LEVELS} distinct labels, too many for "
            "max_rows_per_batch. Drop it if they are identifiers, or convert it to numbers."
        )
    return first_rows
