"""Notices pandas rows that are matched by position while their labels say otherwise."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.warnings import warn
from .series import is_instance

_WORD = 2**64


class IndexDigest(NamedTuple):
    """Sums over the hashes of an index's labels. Those of its parts add up to that of the whole."""

    n_rows: int = 0
    labels: int = 0  # the same in any order
    order: int = 0  # each hash times its position

    @classmethod
    def of(cls, table: Any) -> IndexDigest:
        """A table that has no index gives only its length."""
        if not _has_index(table):
            return cls(int(table.shape[0]))
        from pandas.util import hash_pandas_object

        hashes = hash_pandas_object(table.index).to_numpy()
        return cls(
            len(hashes), int(hashes.sum()), int(hashes @ np.arange(len(hashes), dtype=np.uint64))
        )

    def then(self, other: IndexDigest) -> IndexDigest:
        order = self.order + other.order + self.n_rows * other.labels
        return IndexDigest(
            self.n_rows + other.n_rows, (self.labels + other.labels) % _WORD, order % _WORD
        )

    def is_shuffle_of(self, other: IndexDigest) -> bool:
        """Whether the two have the same labels in another order."""
        return self[:2] == other[:2] and self.order != other.order


def _has_index(table: Any) -> bool:
    return is_instance(table, "pandas", "DataFrame") or is_instance(table, "pandas", "Series")


def warn_of_other_order(X: Any, **others: Any) -> None:
    for name, other in others.items() if _has_index(X) else ():
        differs = _has_index(other) and not X.index.equals(other.index)
        if differs and IndexDigest.of(X).is_shuffle_of(IndexDigest.of(other)):
            warn(
                f"{name} has the row labels of X in another order, but rows are matched by "
                f"position. To match them by label, pass {name}.loc[X.index]. If the positions are "
                f"right, pass {name}.to_numpy()."
            )
