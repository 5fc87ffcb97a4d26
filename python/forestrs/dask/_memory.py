"""How many rows of a table a worker has room for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dask.sizeof import sizeof

from ._partitions import Rows

# The rest is for the interpreter, the trees and the partitions in transit.
_USABLE_SHARE = 0.5
_SCRATCH_BYTES = 64  # for each row and thread


@dataclass(frozen=True)
class Size:
    n_rows: int = 0
    n_cells: int = 0  # those that are stored, if the table is sparse
    n_bytes: int = 0

    @classmethod
    def of(cls, rows: Rows) -> Size:
        return cls(rows.n_rows, int(rows.X.size), sizeof(rows))

    def __add__(self, other: Size) -> Size:
        return Size(
            self.n_rows + other.n_rows, self.n_cells + other.n_cells, self.n_bytes + other.n_bytes
        )

    def bytes_per_row(self, n_threads: int) -> float:
        """To train on: the row in pieces, joined and encoded, and the engine's scratch space."""
        copies = 2 * self.n_bytes + 8 * self.n_cells
        return copies / max(self.n_rows, 1) + _SCRATCH_BYTES * n_threads

    def room(self, workers: Iterable[dict[str, Any]]) -> float:
        """The number of such rows that every one of these workers can train on."""
        return _USABLE_SHARE * min(
            float(worker["memory_limit"] or math.inf) / self.bytes_per_row(worker["nthreads"])
            for worker in workers
        )


def refuse_too_large(
    size: Size, max_rows_per_batch: int | None, workers: Iterable[dict[str, Any]]
) -> None:
    room = size.room(workers)
    if min(size.n_rows, max_rows_per_batch or math.inf) > room:
        what = f"max_rows_per_batch={max_rows_per_batch}" if max_rows_per_batch else "The table"
        raise MemoryError(
            f"{what} is too large for a worker: the smallest has the memory to train on about "
            f"{room:,.0f} such rows. Pass max_rows_per_batch={int(room)} or less to grow a forest "
            "on samples of the table, or use larger workers."
        )
