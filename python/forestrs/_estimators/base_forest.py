"""What every forest does: draws samples, grows trees from seeds, votes, and scores out of bag."""

import warnings
from dataclasses import field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .. import _core
from .._input.encoder import by_rows
from .._model import Model
from .._nodes import decision_path
from .._types import Array, Floats, Indices
from .._utils.validation import choice, flag, invalid, is_share, is_whole, threads, whole
from .._utils.warnings import warn
from .base import Estimator
from .bootstrap import Draws, UnknownDrawsError
from .constructor import with_constructor
from .oob import Metric, out_of_bag_attributes
from .params import TreeParameters
from .training import Data, Training
from .tree import Tree
from .tree_list import TreeList

MAX_TREES = 1_000_000


def _is_constrained(monotonic_cst: Any) -> bool:
    is_named = isinstance(monotonic_cst, dict)
    return bool(np.any(list(monotonic_cst.values()) if is_named else monotonic_cst))


@with_constructor
class Forest(Estimator):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: Metric = False
    tree_weights: Any = None
    warm_start: bool = False

    def _tree(self) -> Tree:
        """A tree with the parameters of the forest's."""
        raise NotImplementedError

    def _fresh_tree(self) -> Tree:
        """The same, but unfitted and not shared with the user."""
        tree: Tree = clone(self._tree())
        return tree

    def _template(self) -> tuple[TreeParameters, str, str]:
        return self._tree()._template()

    def _is_growing(self) -> bool:
        return flag("warm_start", self.warm_start) and hasattr(self, "model_")

    def _fixed_schema(self) -> _core.Schema | None:
        return self._model()._schema if self._is_growing() else None

    def _expects_flat_y(self) -> bool:
        return True

    def _balanced_by(self, weights: Floats) -> Array:
        return weights

    def _train(self, data: Data) -> dict[str, Any]:
        training = self._bagged_training(data)
        self._check_assembly()
        old_seeds, new_seeds = self._seeds()
        draws = self._continued(Draws.of(training, old_seeds + new_seeds, threads(self.n_jobs)))
        training = replace(training, bootstrap=draws.bootstrap)
        grown = [self._grow(training, new_seeds)[0]] if new_seeds else []
        return self._assemble(grown, draws, data)

    def _check_assembly(self) -> None:
        """Refuses bad parameters of `_assemble`, which is best done before the trees grow."""
        self._voting()
        if self._keeps_targets() and _is_constrained(self._template()[0].monotonic_cst):
            warn(
                "monotonic_cst binds predict, but not predict_quantiles: quantiles come from the "
                "training targets themselves, and may move against the constraint."
            )

    def _assemble(
        self, grown: list[_core.Model], draws: Draws | None, data: Data | None = None
    ) -> dict[str, Any]:
        """The fitted attributes of the old and new trees. Give `data` if `_reads_rows_again`."""
        parts = [self._model()._core, *grown] if self._is_growing() else grown
        if data and self._keeps_targets():
            parts = [self._with_quantiles(part, data) for part in parts]
        else:
            parts = [part.without_quantiles() for part in parts]
        core = _core.Model.merge(parts, are_batches=True).with_voting(*self._voting())
        if data and draws and self._needs_out_of_bag():
            fitted = self._score_out_of_bag(core, data, draws)
        else:
            fitted = {"model_": Model(core)}
        fitted["estimator_"] = self._fresh_tree()
        return fitted | {"_draws_": draws} if draws else fitted

    def _keeps_targets(self) -> bool:
        return flag("quantiles", getattr(self, "quantiles", False))

    def _reads_rows_again(self) -> bool:
        return self._keeps_targets() or self._needs_out_of_bag()

    def _continued(self, draws: Draws) -> Draws:
        """What still holds of this fit's draws, once a warm start's old trees are counted in."""
        if draws.bootstrap is None or not self._is_growing():
            return draws
        if draws.is_like(old := self._draws()):
            return replace(draws, bootstrap=old.bootstrap)
        if self._needs_out_of_bag():
            raise ValueError(
                "With warm_start, an out-of-bag score needs the same rows, weights and "
                "max_samples in every fit."
            )
        return replace(draws, fingerprints=None)

    def _with_quantiles(self, core: _core.Model, data: Data) -> _core.Model:
        if core.has_quantiles:
            return core
        rows = (by_rows(data.cells), data.targets.ravel())
        return core.with_quantiles(rows, data.weights, threads(self.n_jobs))

    def _bagged_training(self, data: Data) -> Training:
        bootstrap = flag("bootstrap", self.bootstrap)
        if not bootstrap and self._needs_out_of_bag():
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True. Set it, or drop "
                "oob_score and tree_weights='oob'."
            )
        if not bootstrap and self.max_samples is not None:
            raise ValueError(
                "Parameter 'max_samples' cannot be set if bootstrap=False. Set it to None."
            )
        class_weight = getattr(self, "class_weight", None)
        if class_weight is None:
            class_weight = getattr(self._tree(), "class_weight", None)
        if isinstance(class_weight, str) and self.warm_start:
            warnings.warn(
                "With warm_start, balanced class weights follow each fit's own y. "
                "Give a dict to fix them.",
                stacklevel=4,
            )
        balances_draws = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        if balances_draws:
            class_weight = None if bootstrap else "balanced"
        training = self._training(data, class_weight)
        if not bootstrap:
            return training
        # Rows of one weight that are oversampled on purpose are drawn as unweighted ones are.
        weights = training.data.weights
        is_even = weights is None or np.isin(weights, (0, weights.max())).all()
        return replace(
            training,
            bootstrap={
                "n_draws": self._count_draws(training.data),
                "balances_classes": balances_draws,
                "rests_heavy_rows": self.max_samples is None or not is_even,
            },
        )

    def _count_draws(self, data: Data) -> int | None:
        max_samples: Any = self.max_samples
        if max_samples is None:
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

    def _needs_out_of_bag(self) -> bool:
        return (
            callable(self.oob_score)
            or flag("oob_score", self.oob_score)
            or isinstance(self.tree_weights, str)
        )

    def _voting(self) -> tuple[str, list[float] | None]:
        voting = choice("voting", getattr(self, "voting", "soft"), ("soft", "hard"))
        return voting, self._given_tree_weights()

    def _given_tree_weights(self) -> list[float] | None:
        weights = self.tree_weights
        if weights is None or (isinstance(weights, str) and weights == "oob"):
            return None
        array = np.asarray(weights)
        if array.shape != (self.n_estimators,) or array.dtype.kind not in "biuf":
            raise invalid(
                "tree_weights",
                weights,
                f"None, 'oob', or {self.n_estimators} numbers, one per tree",
            )
        return [float(weight) for weight in array]

    def _seeds(self) -> tuple[list[int], list[int]]:
        """The seeds of the trees that a warm start keeps, and of those to grow."""
        n_trees = whole("n_estimators", self.n_estimators, 1)
        if n_trees > MAX_TREES:
            raise invalid("n_estimators", n_trees, f"at most {MAX_TREES}")
        old: list[int] = self._draws().seeds if self._is_growing() else []
        if n_trees < len(old):
            raise ValueError(
                f"n_estimators={n_trees} must be larger or equal to "
                f"len(estimators_)={len(old)} when warm_start==True"
            )
        if n_trees == len(old):
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        return old, _core.tree_seeds(self._seed(), n_trees)[len(old) :]

    def _score_out_of_bag(self, core: _core.Model, data: Data, draws: Draws) -> dict[str, Any]:
        slots, curve, weights = draws.sampler().out_of_bag(
            core,
            (by_rows(data.cells), data.targets.ravel()),
            draws.seeds,
            weighs_trees=isinstance(self.tree_weights, str),
            threads=threads(self.n_jobs),
        )
        model = Model(core.with_voting(core.voting, weights) if weights else core)
        fitted: dict[str, Any] = {"model_": model, "oob_error_curve_": curve}
        if self.oob_score:
            fitted |= out_of_bag_attributes(model, slots, data.targets, self.oob_score)
        return fitted

    def _draws(self) -> Draws:
        self._model()
        if not hasattr(self, "_draws_"):
            raise UnknownDrawsError(
                "This forest was put together from other trees, so their rows are unknown. "
                "Out-of-bag results and warm starts need a forest that `fit` grew."
            )
        draws: Draws = self._draws_
        return draws

    @property
    def estimators_(self) -> list[Tree]:
        """The trees, as fitted estimators. Edit the list, or assign one, to change the forest."""
        return TreeList(self._view("trees", self._build_trees), self)

    @estimators_.setter
    def estimators_(self, trees: list[Tree]) -> None:
        if not len(trees) or not all(isinstance(tree, Tree) for tree in trees):
            raise ValueError("estimators_ must hold one or more fitted forestrs trees.")
        core = _core.Model.merge([tree._model()._core for tree in trees], are_batches=False)
        model = Model(core.with_voting(getattr(self, "voting", "soft"), None))
        self._adopt({"model_": model, "estimator_": clone(trees[0])})
        self._views_["trees"] = list(trees)

    def _build_trees(self, model: Model) -> list[Tree]:
        seeds = self._draws_.seeds if hasattr(self, "_draws_") else [None] * model.n_trees
        trees = [clone(self.estimator_).set_params(random_state=seed) for seed in seeds]
        # A wide table's names would outweigh its trees, if each had a copy.
        shared = {"feature_names_in_": self.feature_names_in_} if model._schema.named else {}
        return [
            tree._adopt(tree._fitted(Model(model._core.tree(at)), []) | shared)
            for at, tree in enumerate(trees)
        ]

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, with repeats."""
        draws = self._draws()
        if draws.bootstrap is None:
            return [np.arange(draws.n_rows, dtype=np.int32) for _ in draws.seeds]
        return list(map(draws.sampler().draws, draws.seeds))

    @property
    def tree_weights_(self) -> Floats:
        """Each tree's share of a prediction."""
        return self._model()._core.tree_shares

    def apply(self, X: Any) -> Indices:
        """The number of each row's leaf in each tree."""
        model = self._model()
        return model.apply(X, self.n_jobs).reshape(-1, model.n_trees)

    def decision_path(self, X: Any) -> tuple[Any, Indices]:
        """A sparse matrix of the nodes that each row visits, and the first column of each tree."""
        model = self._model()
        sizes = [model._core.tree_size(tree)[0] for tree in range(model.n_trees)]
        return decision_path(model, X, threads(self.n_jobs)), np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return self._model().n_trees

    def __getitem__(self, index: Any) -> Any:
        return self._view("trees", self._build_trees)[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True
