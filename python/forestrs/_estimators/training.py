"""One fit, after its input is checked: everything that the core needs, and no estimator."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Cells, Floats
from .._utils.validation import whole

_CP_TABLE = np.dtype(
    [("cp", float), ("nsplit", int), ("rel_error", float), ("xerror", float), ("xstd", float)]
)


@dataclass(frozen=True)
class Data:
    """An encoded training table."""

    schema: _core.Schema
    cells: Cells
    targets: Floats  # rows by outputs
    weights: Floats | None = None
    validation: tuple[Cells, Floats] | None = None


@dataclass(frozen=True)
class Training:
    data: Data
    tree: dict[str, Any]  # the core's TreeSettings
    bootstrap: dict[str, Any] | None = None  # the core's Bootstrap

    def grow(
        self,
        seeds: Sequence[int],
        threads: int | None,
        progress: Callable[[int], object] | None = None,
    ) -> tuple[_core.Model, list[Array]]:
        """One tree per seed, and their cost-complexity tables."""
        data = self.data
        model, cp_tables = _core.fit(
            data.schema,
            (data.cells, data.targets.ravel()),
            weights=data.weights,
            validation=data.validation,
            tree=self.tree,
            forest={"seeds": seeds, "bootstrap": self.bootstrap},
            threads=threads,
            progress=progress,
        )
        return model, [np.array(table, _CP_TABLE) for table in cp_tables if table]


@contextmanager
def progress_bar(n_trees: int, verbose: int) -> Iterator[Callable[[int], object] | None]:
    """Yields a function that takes the number of finished trees, or None if not `verbose`."""
    wanted = verbose if isinstance(verbose, bool) else whole("verbose", verbose, 0)
    if not wanted or sys.stderr is None:  # A windowed program has no stderr.
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=n_trees, unit="tree") as bar:
        yield lambda finished: bar.update(finished - bar.n)
        bar.update(n_trees - bar.n)
