"""What a forest remembers of its bootstrap, in place of every tree's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._types import Cells, Floats
from .training import Training


class UnknownDrawsError(ValueError, AttributeError):
    """A forest's trees came from elsewhere. As an AttributeError, it lets `hasattr` work."""


@dataclass(frozen=True)
class Draws:
    """How to draw each tree's rows again."""

    seeds: list[int]
    n_rows: int
    bootstrap: dict[str, Any] | None
    weights: Floats | None
    # Those of X and y. None unless every tree was drawn from that table in this way.
    fingerprints: tuple[int, int] | None = None

    @classmethod
    def of(cls, training: Training, seeds: list[int], n_threads: int | None) -> "Draws":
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

    def is_like(self, other: "Draws") -> bool:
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
