"""How a forest draws each tree's rows, and what it remembers of that in place of the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._core_types import Bootstrap, Cells
from .._types import Floats
from .._utils.validation import invalid, is_share, is_whole
from .reading import Data
from .settings import TreeSpec
from .training import Training


@dataclass(frozen=True)
class Bagging:
    """A forest's tree, and how its rows are drawn. It is all that growing a batch needs."""

    tree: TreeSpec
    bootstrap: bool
    max_samples: Any

    def training(self, data: Data) -> Training:
        tree, class_weight = self.tree, self.tree.class_weight
        balances_draws = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        if balances_draws:
            tree = replace(tree, class_weight=None if self.bootstrap else "balanced")
        training = Training.of(tree, data, balances_weights=True)
        if not self.bootstrap:
            return training
        # Rows of one weight that are oversampled on purpose are drawn as unweighted ones are.
        weights = training.data.weights
        is_even = weights is None or bool(np.isin(weights, (0, weights.max())).all())
        bootstrap = Bootstrap(
            n_draws=self._count_draws(training.data),
            balances_classes=balances_draws,
            rests_heavy_rows=self.max_samples is None or not is_even,
        )
        return replace(training, bootstrap=bootstrap)

    def _count_draws(self, data: Data) -> int | None:
        if (max_samples := self.max_samples) is None:
            return None
        n_rows = len(data.targets) if data.weights is None else np.count_nonzero(data.weights)
        is_multiple = isinstance(max_samples, float | np.floating) and 1 < max_samples < np.inf
        count = (
            max(int(max_samples * n_rows), 1)
            if is_share(max_samples) or is_multiple
            else max_samples
        )
        if not (is_whole(count) and 1 <= count < 2**32):
            raise invalid(
                "max_samples",
                max_samples,
                "None, a count below 2**32, or a positive share of the rows",
            )
        return int(count)


class UnknownDrawsError(ValueError, AttributeError):
    """A forest's trees came from elsewhere. As an AttributeError, it lets `hasattr` work."""


@dataclass(frozen=True)
class Draws:
    """How to draw each tree's rows again. Pickles name its fields, and older ones the class."""

    seeds: list[int]
    n_rows: int
    bootstrap: Bootstrap | None
    weights: Floats | None
    # Those of X and y. None unless every tree was drawn from that table in this way.
    fingerprints: tuple[int, int] | None = None

    @classmethod
    def of(cls, training: Training, seeds: list[int], n_threads: int | None) -> Draws:
        data = training.data
        if training.bootstrap is None:
            return cls(seeds, len(data.targets), None, None)
        of_X, of_y = (_core.fingerprint(table, n_threads) for table in (data.cells, data.targets))
        return cls(seeds, len(data.targets), training.bootstrap, data.weights, (of_X, of_y))

    def sampler(self) -> _core.Sampler:
        if self.bootstrap is None:
            raise ValueError("Out-of-bag rows exist only with bootstrap=True.")
        # Weights that came over a network may lie at any offset of its buffer.
        weights = None if self.weights is None else np.require(self.weights, requirements="A")
        return _core.Sampler(self.bootstrap, self.n_rows, weights)

    def is_like(self, other: Draws) -> bool:
        """Whether the two draw from the same table, with the same parameters."""
        own, theirs = self.bootstrap or {}, other.bootstrap or {}
        return (
            self.fingerprints == other.fingerprints
            and all(own.get(key) == theirs.get(key) for key in ("n_draws", "balances_classes"))
            and np.array_equal(np.asarray(self.weights), np.asarray(other.weights))
        )

    def require_training_rows(self, n_threads: int | None, **tables: Cells) -> None:
        """Refuses an encoded `X` or `y` that the trees did not grow on."""
        if self.fingerprints is None:
            raise ValueError(
                "A warm start changed the rows, their weights or max_samples, so the trees have "
                "no out-of-bag rows in common. Fit the forest afresh."
            )
        for name, table in tables.items():
            if _core.fingerprint(table, n_threads) != self.fingerprints["Xy".index(name)]:
                raise ValueError(
                    f"{name} is not what the forest was fitted on. Out-of-bag results need the "
                    f"{self.n_rows} training rows, unchanged and in the same order."
                )
