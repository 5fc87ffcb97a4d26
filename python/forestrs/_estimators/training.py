"""The call of the core that grows trees, after the input is read and checked."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from .. import _core
from .._core_types import Bootstrap, CpRow, Labelled, NodeSplits, TreeSettings
from .._input.decoder import class_arrays
from .._types import Array
from .._utils.validation import whole
from .reading import Data
from .settings import TreeSpec, tree_settings
from .weights import class_weights

# It takes the number of finished trees.
type Progress = Callable[[int], object]

_CP_COLUMNS = {"cp": float, "nsplit": int, "rel_error": float, "xerror": float, "xstd": float}


@dataclass(frozen=True)
class Training:
    """Everything that the core needs to grow trees, but for their seeds."""

    data: Data
    tree: TreeSettings
    bootstrap: Bootstrap | None = None

    @classmethod
    def of(cls, spec: TreeSpec, data: Data, *, balances_weights: bool) -> Training:
        """Folds the class weights into the rows'.

        `class_weight="balanced"` evens out the classes' rows, as in scikit-learn's trees, or with
        `balances_weights` their sums of weights, as in its forests.
        """
        if spec.class_weight is not None:
            counted = data.weights if balances_weights or data.weights is None else data.weights > 0
            classes = class_arrays(data.schema)
            weights = class_weights(spec.class_weight, classes, data.targets, counted)
            if data.weights is not None:
                weights *= data.weights
            data = replace(data, weights=weights)
        return cls(data, tree_settings(spec, data.schema, data.targets, data.groups))

    def grow(
        self, seeds: Sequence[int], threads: int | None, progress: Progress | None = None
    ) -> tuple[_core.Model, list[Array]]:
        """One tree per seed, and their cost-complexity tables."""
        data = self.data
        fitted = _core.fit(
            data.schema,
            Labelled(data.cells, data.targets.ravel()),
            weights=data.weights,
            groups=data.groups,
            validation=data.validation,
            tree=self.tree,
            forest={"seeds": seeds, "bootstrap": self.bootstrap},
            threads=threads,
            progress=progress,
        )
        return fitted["model"], [cp_table(rows) for rows in fitted["cp_tables"] if rows]

    def candidates(
        self, seed: int, node: tuple[_core.Model, int] | None, threads: int | None
    ) -> NodeSplits | None:
        """Each column's split of a tree's node, or of a new root. None if it grew otherwise."""
        data = self.data
        return _core.candidate_splits(
            data.schema,
            Labelled(data.cells, data.targets.ravel()),
            weights=data.weights,
            groups=data.groups,
            tree=self.tree,
            seed=seed,
            bootstrap=self.bootstrap,
            node=node,
            threads=threads,
        )


def cp_table(rows: list[CpRow]) -> Array:
    return np.array(list(map(itemgetter(*_CP_COLUMNS), rows)), list(_CP_COLUMNS.items()))


@contextmanager
def progress_bar(n_trees: int, verbose: int) -> Iterator[Progress | None]:
    """Yields None if not `verbose`."""
    wanted = verbose if isinstance(verbose, bool) else whole("verbose", verbose, 0)
    if not wanted or sys.stderr is None:  # A windowed program has no stderr.
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=n_trees, unit="tree") as bar:
        yield lambda finished: bar.update(finished - bar.n)
        bar.update(n_trees - bar.n)
