"""How a forest draws each tree's rows, and what it remembers of that in place of the rows."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .. import _core
from .._core_types import Bootstrap, Cells, Labelled, OutOfBag
from .._types import Array, Codes, Floats
from .._utils.validation import flag, invalid, is_share, is_whole
from .reading import Data
from .settings import TreeSpec
from .training import Training

type Stratify = bool | Literal["balanced"]

# The share of the rows that an ordinary bootstrap reaches, and so the default without replacement.
_SUBSAMPLE = 0.632


@dataclass(frozen=True)
class Bagging:
    """A forest's tree, and how its rows are drawn. It is all that growing a batch needs."""

    tree: TreeSpec
    bootstrap: bool
    max_samples: Any
    replace: bool = True
    stratify: Stratify = False

    @classmethod
    def of(cls, tree: TreeSpec, forest: Any) -> Bagging:
        """Reads a forest's parameters, and refuses those that cannot go together."""
        stratify = forest.stratify
        if isinstance(stratify, bool | np.bool):
            stratify = bool(stratify)
        elif not (isinstance(stratify, str) and stratify == "balanced"):
            raise invalid("stratify", stratify, "False, True or 'balanced'")
        if stratify and not tree.classifies:
            raise invalid("stratify", stratify, "False in a regressor, which has no classes")
        bootstrap, replaces = flag("bootstrap", forest.bootstrap), flag("replace", forest.replace)
        bagging = cls(tree, bootstrap, forest.max_samples, replaces, stratify)
        for name, default in {"max_samples": None, "replace": True, "stratify": False}.items():
            if not bootstrap and getattr(bagging, name) is not default:
                raise ValueError(
                    f"Parameter {name!r} cannot be set if bootstrap=False. Set it to {default}, "
                    "or pass bootstrap=True."
                )
        return bagging

    def training(self, data: Data) -> Training:
        tree, class_weight = self.tree, self.tree.class_weight
        balances_draws = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        if balances_draws:
            tree = replace(tree, class_weight=None if self.bootstrap else "balanced")
        training = Training.of(tree, data, balances_weights=True)
        if not self.bootstrap:
            return training
        data = training.data
        # Rows of one weight that are oversampled on purpose are drawn as unweighted ones are.
        weights = data.weights
        is_even = weights is None or bool(np.isin(weights, (0, weights.max())).all())
        bootstrap = Bootstrap(
            balances_classes=balances_draws,
            rests_heavy_rows=self.max_samples is None or not is_even,
            without_replacement=not self.replace,
            strata=self._strata(data),
        )
        bootstrap["n_draws"] = self._count_draws(bootstrap, data)
        return replace(training, bootstrap=bootstrap)

    def _strata(self, data: Data) -> Literal["proportional", "balanced"] | None:
        if not self.stratify:
            return None
        if data.schema.n_outputs > 1:
            raise invalid("stratify", self.stratify, "False with several outputs")
        return "balanced" if self.stratify == "balanced" else "proportional"

    def _count_draws(self, bootstrap: Bootstrap, data: Data) -> int | None:
        if self.max_samples is None and self.replace:
            return None
        max_samples = _SUBSAMPLE if self.max_samples is None else self.max_samples
        if data.groups is not None or self.stratify:
            full = Draws.without_fingerprints(bootstrap, data, []).sampler().full_size
        else:
            full = (
                len(data.targets) if data.weights is None else int(np.count_nonzero(data.weights))
            )
        is_multiple = isinstance(max_samples, float | np.floating) and 1 < max_samples < np.inf
        count = (
            max(int(max_samples * full), 1) if is_share(max_samples) or is_multiple else max_samples
        )
        if not (is_whole(count) and 1 <= count < 2**32):
            raise invalid(
                "max_samples",
                max_samples,
                "None, a count below 2**32, or a positive share of the rows",
            )
        if not self.replace and count > full:
            units = "rows" if data.groups is None else "groups"
            raise ValueError(
                f"Parameter 'max_samples' asks for {count} draws, but with replace=False a tree "
                f"can draw at most {full} {units}. Lower it, or pass replace=True."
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
    groups: Codes | None = None
    classes: Codes | None = None  # only for draws by class
    grouped_table: int | None = None  # the fingerprint of the X that has these groups

    @classmethod
    def of(cls, training: Training, seeds: list[int], n_threads: int | None) -> Draws:
        data = training.data
        if training.bootstrap is None and data.groups is None:
            return cls(seeds, len(data.targets), None, None)
        of_X, of_y = (_core.fingerprint(table, n_threads) for table in (data.cells, data.targets))
        if training.bootstrap is None:
            return cls(seeds, len(data.targets), None, None, groups=data.groups, grouped_table=of_X)
        draws = cls.without_fingerprints(training.bootstrap, data, seeds)
        grouped_table = None if data.groups is None else of_X
        return replace(draws, fingerprints=(of_X, of_y), grouped_table=grouped_table)

    @classmethod
    def without_fingerprints(cls, bootstrap: Bootstrap, data: Data, seeds: list[int]) -> Draws:
        classes = data.targets[:, 0].astype(np.uint32) if bootstrap.get("strata") else None
        return cls(seeds, len(data.targets), bootstrap, data.weights, None, data.groups, classes)

    def sampler(self) -> _core.Sampler:
        if self.bootstrap is None:
            raise ValueError("Out-of-bag rows exist only with bootstrap=True.")
        columns = _aligned(self.weights), _aligned(self.groups), _aligned(self.classes)
        return _core.Sampler(self.bootstrap, self.n_rows, *columns)

    def out_of_bag(
        self, core: _core.Model, rows: Labelled, n_threads: int | None, weighs_trees: bool = False
    ) -> OutOfBag:
        """Predicts each training row by the trees that left it out, before any calibration."""
        return self.sampler().out_of_bag(
            core, rows, self.seeds, weighs_trees=weighs_trees, threads=n_threads
        )

    def is_like(self, other: Draws) -> bool:
        """Whether the two draw from the same table, with the same parameters."""
        own, theirs = self.bootstrap or {}, other.bootstrap or {}
        # Older pickles lack the last two, which were off.
        keys = ("n_draws", "balances_classes", "without_replacement", "strata")
        return (
            self.fingerprints == other.fingerprints
            and all((own.get(key) or None) == (theirs.get(key) or None) for key in keys)
            and np.array_equal(np.asarray(self.weights), np.asarray(other.weights))
            and np.array_equal(np.asarray(self.groups), np.asarray(other.groups))
        )

    def require_training_rows(self, n_threads: int | None, **tables: Cells) -> None:
        """Refuses an encoded `X` or `y` that the trees did not grow on."""
        if self.fingerprints is None:
            raise ValueError(
                "A warm start changed the rows, their weights or groups, or how they are drawn, "
                "so the trees have no out-of-bag rows in common. Fit the forest afresh."
            )
        for name, table in tables.items():
            if _core.fingerprint(table, n_threads) != self.fingerprints["Xy".index(name)]:
                raise ValueError(
                    f"{name} is not what the forest was fitted on. Out-of-bag results need the "
                    f"{self.n_rows} training rows, unchanged and in the same order."
                )


def _aligned(column: Array | None) -> Array | None:
    """A column that came over a network may lie at any offset of its buffer."""
    return None if column is None else np.require(column, requirements="A")
