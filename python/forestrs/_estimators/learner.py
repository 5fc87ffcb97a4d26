"""Learners do the work of `fit`. Each is an immutable value, made from an estimator's parameters.

An estimator makes its learner, has it read and learn, and adopts the result. Dask takes the same
steps, each on the machine where its input is.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._model import Model, parts
from .._utils.warnings import advise, warn
from .bootstrap import Bagging, Draws
from .oob import Metric, point_out_unscored, score_out_of_bag
from .reading import Data, Reader
from .settings import TreeSpec
from .training import Training, progress_bar

# Fitted attributes by name. `model_` is always among them.
type Fitted = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    reader: Reader
    expects_flat_y: bool  # whether scikit-learn would warn of a `y` of shape (n, 1)
    n_threads: int | None
    verbose: int

    @abstractmethod
    def learn(self, data: Data) -> Fitted: ...


@dataclass(frozen=True, kw_only=True)
class TreeLearner(Learner):
    tree: TreeSpec
    seed: int

    def learn(self, data: Data) -> Fitted:
        training = Training.of(self.tree, data, balances_weights=False)
        with progress_bar(1, self.verbose) as progress:
            core, cp_tables = training.grow([self.seed], self.n_threads, progress)
        fitted: Fitted = {"model_": Model(core), "_seed_": self.seed}
        if data.groups is not None:
            fitted["_groups_"] = data.groups
            fitted["_grouped_table_"] = _core.fingerprint(data.cells, self.n_threads)
        return fitted | ({"cp_table_": cp_tables[0]} if cp_tables else {})


@dataclass(frozen=True)
class Kept:
    """The trees that a warm start keeps."""

    model: Model
    draws: Draws


@dataclass(frozen=True, kw_only=True)
class ForestLearner(Learner):
    bagging: Bagging
    new_seeds: list[int]  # one for each tree to grow
    warm_start: bool
    kept: Kept | None
    voting: str
    tree_weights: list[float] | None
    weighs_out_of_bag: bool  # in place of `tree_weights`
    oob_score: Metric
    quantiles: bool

    @property
    def seeds(self) -> list[int]:
        """Those of the kept trees, and then of the new ones."""
        return (self.kept.draws.seeds if self.kept else []) + self.new_seeds

    @property
    def needs_out_of_bag(self) -> bool:
        return bool(self.oob_score) or self.weighs_out_of_bag

    @property
    def reads_rows_again(self) -> bool:
        return self.quantiles or self.needs_out_of_bag

    def check(self) -> None:
        """Refuses settings that cannot go together, and warns of those that may mislead."""
        bagging = self.bagging
        if not bagging.bootstrap and self.needs_out_of_bag:
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True. Set it, or drop "
                "oob_score and tree_weights='oob'."
            )
        if bagging.stratify == "balanced" and bagging.tree.class_weight == "balanced":
            advise(
                "stratify='balanced' already evens out the classes, and class_weight='balanced' "
                "then favours the rare ones a second time. Use one of the two."
            )
        if self.warm_start and isinstance(bagging.tree.class_weight, str):
            advise(
                "With warm_start, balanced class weights follow each fit's own y. "
                "Give a dict to fix them."
            )
        if not self.new_seeds:
            advise("Warm-start fitting without increasing n_estimators does not fit new trees.")
        if self.quantiles and bagging.tree.is_monotonic:
            warn(
                "monotonic_cst binds predict, but not predict_quantiles: quantiles come from the "
                "training targets themselves, and may move against the constraint."
            )

    def learn(self, data: Data) -> Fitted:
        training = self.bagging.training(data)
        draws = self.continued(Draws.of(training, self.seeds, self.n_threads))
        training, grown = replace(training, bootstrap=draws.bootstrap), []
        if self.new_seeds:
            with progress_bar(len(self.new_seeds), self.verbose) as progress:
                grown = [training.grow(self.new_seeds, self.n_threads, progress)[0]]
        return self.assemble(grown, draws, data)

    def continued(self, draws: Draws) -> Draws:
        """What still holds of this fit's draws, once the kept trees are counted in."""
        if draws.bootstrap is None or not self.kept:
            return draws
        if draws.is_like(self.kept.draws):
            return replace(draws, bootstrap=self.kept.draws.bootstrap)
        if self.needs_out_of_bag:
            raise ValueError(
                "With warm_start, an out-of-bag score needs the same rows, weights and "
                "max_samples in every fit, and the same groups, replace and stratify."
            )
        return replace(draws, fingerprints=None)

    def assemble(
        self, grown: list[_core.Model], draws: Draws | None, data: Data | None = None
    ) -> Fitted:
        """Joins the kept trees and the batches of new ones. Give `data` if `reads_rows_again`."""
        batches = [parts(self.kept.model).core, *grown] if self.kept else grown
        if data and self.quantiles:
            batches = [self._with_quantiles(batch, data) for batch in batches]
        else:
            batches = [batch.without_quantiles() for batch in batches]
        core = _core.Model.merge(batches, are_batches=True)
        core = core.with_voting(self.voting, self.tree_weights)
        fitted: Fitted = {"_draws_": draws} if draws else {}
        if not (data and draws and self.needs_out_of_bag):
            return fitted | {"model_": Model(core)}
        rows = data.for_prediction()
        scored = draws.out_of_bag(core, rows, self.n_threads, self.weighs_out_of_bag)
        fitted |= score_out_of_bag(core, scored, data, self.oob_score)
        if self.oob_score:
            point_out_unscored(scored["slots"], draws)
        return fitted

    def _with_quantiles(self, batch: _core.Model, data: Data) -> _core.Model:
        if batch.has_quantiles:
            return batch
        return batch.with_quantiles(data.for_prediction(), data.weights, self.n_threads)
