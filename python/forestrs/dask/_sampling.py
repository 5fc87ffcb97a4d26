"""Samples of a table that do not depend on how it is partitioned."""

from dataclasses import dataclass

import numpy as np

from .._types import Array

_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Sample:
    """`size` distinct rows out of `n_rows`, each as likely as any other.

    Each block of consecutive rows gives its share, drawn from a stream of its own. A partition
    therefore finds its part of the sample without drawing the rest.
    """

    seed: int
    size: int
    n_rows: int

    def between(self, start: int, stop: int) -> Array:
        """The sample's rows in this range, in order, counted from `start`."""
        # Rounding from a random offset makes the shares unbiased, and their sum exact.
        offset = int(np.random.default_rng(self.seed).integers(self.n_rows))
        drawn = [np.empty(0, np.intp)]
        for first in range(start - start % _BLOCK_ROWS, stop, _BLOCK_ROWS):
            end = min(first + _BLOCK_ROWS, self.n_rows)
            before, after = ((self.size * row + offset) // self.n_rows for row in (first, end))
            stream = np.random.default_rng([self.seed, end])
            drawn.append(first + np.sort(stream.choice(end - first, after - before, replace=False)))
        rows = np.concatenate(drawn)
        return rows[(start <= rows) & (rows < stop)] - start
