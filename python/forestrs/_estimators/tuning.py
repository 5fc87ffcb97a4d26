"""The learners of a forest that tunes itself: one searches, and the next grows what it found."""

import pickle
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .. import _core
from .._core_types import Candidate, Labelled, Search, Tuned
from .._model import parts
from .._types import Floats, Indices
from .bootstrap import Draws
from .calibration import calibrated
from .learner import Fitted, ForestLearner
from .oob import attributes_of, point_out_unscored, score_out_of_bag
from .params import TreeParameters, tree_parameters
from .reading import Data

# The columns and the splitter of a longer table are chosen on trees that draw so many rows.
_SAMPLE_ROWS = 40_000
# Unless told otherwise, a forest has at most so many trees, and draws at most so many rows in all.
MOST_TREES, _LEAST_TREES, _MOST_DRAWS = 300, 100, 30_000_000
# With no more rows or groups than these, the search's choice would flatter the score.
_FEW_ROWS, _FEW_GROUPS = 1000, 100
_N_FOLDS = 5
# A budget leaves room for a threshold to be added.
_SPARE_BYTES = 10

_TREE_SETTINGS = ("max_features", "min_samples_split", "shrinkage")


@dataclass(frozen=True, kw_only=True)
class SearchLearner(ForestLearner):
    """Its `new_seeds` are those of the most trees that it may grow."""

    limits_trees: bool  # whether a long table gets fewer trees
    max_bytes: int | None

    def learn(self, data: Data) -> Fitted:
        return self.search(data).learn(data)

    def search(self, data: Data) -> TunedLearner:
        if data.schema.n_outputs > 1:
            raise ValueError(
                f"An auto forest predicts one column, but y has {data.schema.n_outputs}. Fit one "
                "for each, or use a random forest."
            )
        training, n_rows = self.bagging.training(data), len(data.targets)
        assert training.bootstrap is not None
        sample = replace(self.bagging, max_samples=_SAMPLE_ROWS / n_rows)
        n_trees = len(self.new_seeds)
        if self.limits_trees:
            n_trees = min(n_trees, max(_MOST_DRAWS // n_rows, _LEAST_TREES))
        folds = _folds(data, seed := self.new_seeds[0])
        is_short = n_rows <= _FEW_ROWS or _units(data).max() < _FEW_GROUPS
        search = Search(
            seed=seed,
            n_trees=n_trees,
            max_bytes=self.max_bytes and max(self.max_bytes - len(pickle.dumps(data.schema)), 1),
            bootstrap=training.bootstrap,
            sample=sample.training(data).bootstrap if n_rows > 2 * _SAMPLE_ROWS else None,
            folds=folds.tolist() if is_short else [],
        )
        tuned = _core.tune(
            data.schema,
            Labelled(data.cells, data.targets.ravel()),
            by_rows=data.for_prediction(),
            weights=training.data.weights,
            groups=data.groups,
            tree=training.tree,
            search=search,
            threads=self.n_threads,
        )
        own = {field.name: getattr(self, field.name) for field in fields(ForestLearner)}
        more: dict[str, Any] = {"all_seeds": self.new_seeds, "max_bytes": self.max_bytes}
        learner = TunedLearner(**own, **more, tuned=tuned, chosen=tuned["best"])
        return learner.growing(tuned["best"])


@dataclass(frozen=True, kw_only=True)
class TunedLearner(ForestLearner):
    """Grows one candidate, keeps it within the budget, calibrates it and scores it."""

    tuned: Tuned
    chosen: int
    all_seeds: list[int]
    max_bytes: int | None

    @property
    def candidate(self) -> Candidate:
        return self.tuned["candidates"][self.chosen]

    def growing(self, chosen: int) -> TunedLearner:
        """The learner of the candidate at this position."""
        candidate: Any = self.tuned["candidates"][chosen]
        spec = self.bagging.tree
        settings = {name: candidate[name] for name in _TREE_SETTINGS}
        parameters = TreeParameters(**tree_parameters(spec.parameters) | settings)
        spec = replace(spec, parameters=parameters, splitter=candidate["splitter"])
        seeds = self.all_seeds[: candidate["n_estimators"]]
        return replace(
            self, chosen=chosen, bagging=replace(self.bagging, tree=spec), new_seeds=seeds
        )

    def assemble(
        self, grown: list[_core.Model], draws: Draws | None, data: Data | None = None
    ) -> Fitted:
        assert data is not None
        assert draws is not None
        core, rows = _core.Model.merge(grown, are_batches=True), data.for_prediction()
        while True:
            scored = draws.out_of_bag(core, rows, self.n_threads)
            final = calibrated(core, scored["slots"], data.targets, draws.weights)
            fitted = score_out_of_bag(final, scored, data, self.oob_score)
            size = len(fitted["model_"].to_bytes()) + _SPARE_BYTES if self.max_bytes else 0
            if size <= (max_bytes := self.max_bytes or 0):
                break
            if core.n_trees == 1:
                return self._smaller(size).learn(data)
            # The first trees stay. Choosing them by their errors would spoil the score.
            n_kept = max(min(core.n_trees * max_bytes // size, core.n_trees - 1), 1)
            core = _core.Model.merge([core.tree(at) for at in range(n_kept)], are_batches=True)
            draws = replace(draws, seeds=draws.seeds[:n_kept])
        if self.max_bytes is None:  # A budget has no room for the advice to use more trees.
            point_out_unscored(scored["slots"], draws)
        slots = self._held_out(core, scored["slots"], draws, data)
        fitted |= attributes_of(parts(fitted["model_"]).decode, slots, data.targets, self.oob_score)
        return fitted | {"_draws_": draws} | self._findings(core.n_trees)

    def _findings(self, n_trees: int) -> Fitted:
        candidates: list[Any] = self.tuned["candidates"]
        best = {name: candidates[self.chosen][name] for name in (*_TREE_SETTINGS, "splitter")}
        return {
            "best_params_": best | {"n_estimators": n_trees},
            "tuning_": {
                name: np.array([own[name] for own in candidates]) for name in candidates[0]
            },
        }

    def _held_out(self, core: _core.Model, slots: Floats, draws: Draws, data: Data) -> Floats:
        """Out-of-bag predictions, each fold's by the settings and calibration of the others."""
        folds, by_candidate = _folds(data, self.all_seeds[0]), {self.chosen: slots}
        choices = self.tuned["best_without_fold"]
        held_out = np.empty_like(slots)
        for fold in range(folds.max() + 1):
            is_other = choices and choices[fold] != self.tuned["best"]
            if (choice := choices[fold] if is_other else self.chosen) not in by_candidate:
                rival = self.growing(choice)
                trees = rival.bagging.training(data).grow(rival.new_seeds, self.n_threads)[0]
                its_draws, rows = replace(draws, seeds=rival.new_seeds), data.for_prediction()
                by_candidate[choice] = its_draws.out_of_bag(trees, rows, self.n_threads)["slots"]
            own, is_held = by_candidate[choice], folds == fold
            others = np.where(is_held[:, None], np.nan, own)
            held_out[is_held] = calibrated(core, others, data.targets, draws.weights).calibrate(
                own[is_held]
            )
        return held_out

    def _smaller(self, size: int) -> TunedLearner:
        """The best candidate with clearly smaller trees, since one of these is too large."""
        candidates, most = self.tuned["candidates"], 0.8 * self.candidate["nodes_per_tree"]
        smaller = [
            at
            for at, own in enumerate(candidates)
            if own["nodes_per_tree"] < most and not own["on_sample"]
        ]
        if not smaller:
            raise ValueError(
                f"Parameter 'max_bytes' is {self.max_bytes:,}, but even a model of one leaf takes "
                f"{size:,} bytes, with the names of its columns, levels and classes."
            )
        chosen = min(smaller, key=lambda at: candidates[at]["loss"])
        return replace(self, tuned=self.tuned | {"best": chosen}).growing(chosen)


def _units(data: Data) -> Indices:
    """Each row's group, or else its own number."""
    return np.arange(len(data.targets)) if data.groups is None else data.groups.astype(np.intp)


def _folds(data: Data, seed: int) -> Indices:
    units = _units(data)
    return (np.random.default_rng(seed).permutation(int(units.max()) + 1) % _N_FOLDS)[units]
