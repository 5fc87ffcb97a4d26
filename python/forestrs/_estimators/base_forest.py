"""What every forest does. A subclass adds its own parameters, and a `Recipe`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args, overload

import numpy as np
from sklearn.base import clone

from .. import _core
from .._core_types import Labelled
from .._input.targets import encode_targets
from .._model import Model, parts
from .._nodes import decision_path
from .._types import Array, Floats, Indices
from .._utils.docstrings import documented
from .._utils.validation import choice, flag, invalid, threads, whole
from .base import Estimator
from .base_tree import Tree
from .bootstrap import Bagging, Draws, Stratify, UnknownDrawsError
from .constructor import with_constructor
from .importance import FeatureGroups, PermutationImportances, Scoring, permutation_importance
from .learner import Fitted, ForestLearner, Kept
from .oob import Metric, proximity_out_of_bag
from .reading import Reader
from .settings import TreeSpec
from .tree_list import TreeList

MAX_TREES = 1_000_000

type Voting = Literal["soft", "hard"]


@dataclass(frozen=True)
class Recipe:
    """What makes a kind of forest."""

    tree: Tree  # unfitted, and not shared with the user
    voting: Voting = "soft"
    quantiles: bool = False


@with_constructor
class Forest[T: Tree](Estimator):
    """The base of forests, whose trees are of type `T`.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree draws a sample of the rows. If not, it gets them all.
    max_samples : int, float or None
        The draws per tree: a count, or a float times the rows of positive weight, which may exceed
        1. `None` is one draw per row, or 0.632 without replacement. With `groups`, it counts
        groups. It needs a bootstrap.
    replace : bool
        Whether a tree may draw a row again. `False` needs a bootstrap. See docs/sampling.md.
    stratify : bool or "balanced"
        For one column of classes: `True` gives each class its share of every tree's draws, and
        `"balanced"` gives each as many draws as the rarest has rows. Both need a bootstrap. See
        docs/sampling.md#classes.
    oob_score : bool or callable
        `True` scores out of bag by accuracy or R², and a function `score(y, predicted)` by that. It
        needs a bootstrap, and gives a regressor `predict_interval`.
    tree_weights : list of float, "oob" or None
        One weight per tree, or `"oob"` to weigh each by its out-of-bag error.
    warm_start : bool
        Whether `fit` keeps the trees and adds to them, up to `n_estimators`. The first fit's
        columns and classes stay. So do its levels, but that a `Categorical` or `Enum` may add to
        them.
    voting : "soft" or "hard"
        Whether the forest averages its trees' probabilities, or gives each tree one vote. See
        docs/algorithms.md#forests.
    quantiles : bool
        Whether to keep the training targets, for `predict_quantiles`. See
        docs/explaining.md#quantiles.

    Attributes
    ----------
    estimator_ : tree
        The unfitted tree that the forest grows.
    estimators_ : list of trees
    estimators_samples_ : list of ndarray
    tree_weights_ : ndarray of shape (n_estimators,)
    oob_score_ : float
        With `oob_score`: the unweighted score of the rows that some tree left out.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With `oob_score`: each row's out-of-bag probabilities, or NaN if every tree drew it.
    oob_prediction_ : ndarray of shape (n_rows,)
        With `oob_score`: each row's out-of-bag prediction, or NaN if every tree drew it.
    oob_error_curve_ : ndarray of shape (n_estimators,)
        With `oob_score` or `tree_weights="oob"`: the error as trees are added. See
        docs/explaining.md#the-out-of-bag-error-curve.
    """

    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    replace: bool = True
    stratify: Stratify = False
    oob_score: Metric = False
    tree_weights: Sequence[float] | Array | Literal["oob"] | None = None
    warm_start: bool = False

    estimator_: T = field(init=False)
    oob_score_: float = field(init=False)
    oob_error_curve_: Floats = field(init=False)
    _draws_: Draws = field(init=False)

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def _spec(self) -> TreeSpec:
        return self._recipe().tree._spec()

    def _learner(self) -> ForestLearner:
        recipe, warm_start = self._recipe(), flag("warm_start", self.warm_start)
        spec = recipe.tree._spec()
        if (class_weight := self._class_weight()) is not None:
            spec = replace(spec, class_weight=class_weight)
        kept = Kept(self.model_, self._draws()) if warm_start and hasattr(self, "model_") else None
        new_seeds = self._new_seeds(len(kept.draws.seeds) if kept else 0)
        learner = ForestLearner(
            reader=Reader.of(spec, parts(kept.model).schema if kept else None),
            expects_flat_y=True,
            n_threads=threads(self.n_jobs),
            verbose=self.verbose,
            bagging=Bagging.of(spec, self),
            new_seeds=new_seeds,
            warm_start=warm_start,
            kept=kept,
            voting=choice("voting", recipe.voting, get_args(Voting.__value__)),
            tree_weights=_given_weights(self.tree_weights, self.n_estimators),
            weighs_out_of_bag=isinstance(self.tree_weights, str),
            oob_score=self.oob_score
            if callable(self.oob_score)
            else flag("oob_score", self.oob_score),
            quantiles=flag("quantiles", recipe.quantiles),
        )
        learner.check()
        return learner

    def _new_seeds(self, n_kept: int) -> list[int]:
        n_trees = whole("n_estimators", self.n_estimators, 1)
        if n_trees > MAX_TREES:
            raise invalid("n_estimators", n_trees, f"at most {MAX_TREES}")
        if n_trees < n_kept:
            raise ValueError(
                f"n_estimators={n_trees} must be larger or equal to "
                f"len(estimators_)={n_kept} when warm_start==True"
            )
        return _core.tree_seeds(self._seed(), n_trees)[n_kept:]

    def _adopt(self, fitted: Fitted) -> Self:
        is_continued = self.warm_start and "_draws_" in fitted and hasattr(self, "model_")
        kept = self._unfitted_trees() if is_continued else []
        return super()._adopt({"estimator_": self._recipe().tree, "_kept_": kept} | fitted)

    # The draws are stored as plain values, so that users of skops need trust no private class.
    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_draws_": dict(vars(self._draws_))} if "_draws_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(draws := state.get("_draws_"), dict):
            state = state | {"_draws_": Draws(**draws)}
        super().__setstate__(state)

    def _unfitted_trees(self) -> list[T]:
        """What each tree was grown from. Those that a warm start kept have their own parameters."""
        kept: list[T] = vars(self).get("_kept_", [])
        return kept + [self.estimator_] * (self.model_.n_trees - len(kept))

    def _draws(self) -> Draws:
        self._model()
        if not hasattr(self, "_draws_"):
            raise UnknownDrawsError(
                "This forest was put together from other trees, so their rows are unknown. "
                "Out-of-bag results and warm starts need a forest that `fit` grew."
            )
        return self._draws_

    @property
    def estimators_(self) -> list[T]:
        """The trees, as fitted estimators. Edit the list, or assign one, to change the forest."""
        return TreeList(self._view("trees", self._build_trees), self)

    @estimators_.setter
    def estimators_(self, trees: list[T]) -> None:
        if not len(trees) or not all(isinstance(tree, Tree) for tree in trees):
            raise ValueError("estimators_ must hold one or more fitted forestrs trees.")
        core = _core.Model.merge([parts(tree._model()).core for tree in trees], are_batches=False)
        model = Model(core.with_voting(self._recipe().voting, None))
        self._adopt({"model_": model, "estimator_": clone(trees[0])})
        self._views_["trees"] = list(trees)

    def _build_trees(self, model: Model) -> list[T]:
        core, schema, _, _ = parts(model)
        seeds = self._draws_.seeds if hasattr(self, "_draws_") else [None] * model.n_trees
        pairs = zip(self._unfitted_trees(), seeds, strict=True)
        trees = [clone(tree).set_params(random_state=seed) for tree, seed in pairs]
        # A wide table's names would outweigh its trees, if each had a copy.
        shared = {"feature_names_in_": self.feature_names_in_} if schema.named else {}
        return [
            tree._adopt({"model_": Model(core.tree(at))} | shared) for at, tree in enumerate(trees)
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
        return parts(self._model()).core.tree_shares

    @documented()
    def apply(self, X: Any) -> Indices:
        """Finds each row's leaf in each tree, or the node where a missing value stops it.

        Returns
        -------
        ndarray of shape (n_rows, n_estimators)
            Node numbers. Each tree's root is 0.
        """
        model = self._model()
        return model.apply(X, self.n_jobs).reshape(-1, model.n_trees)

    @documented()
    def decision_path(self, X: Any) -> tuple[Any, Indices]:
        """Finds the nodes that each row visits in each tree.

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
            It holds 1 where a row visits a node, for one tree after another.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            The first column of each tree, and then the number of columns.
        """
        model = self._model()
        core = parts(model).core
        sizes = [core.tree_size(tree)["n_nodes"] for tree in range(model.n_trees)]
        return decision_path(model, X, threads(self.n_jobs)), np.cumsum([0, *sizes])

    @documented()
    def oob_permutation_importance(
        self,
        X: Any,
        y: Any,
        *,
        scoring: Scoring = "auto",
        feature_groups: FeatureGroups | None = None,
        random_state: int | None = None,
    ) -> PermutationImportances:
        """Measures how much each tree's out-of-bag loss rises when one column is shuffled.

        See docs/explaining.md#permutation-importance.

        Parameters
        ----------
        X : table
            The table that the forest was fitted on. Any other is refused.
        y : column or table
            The target that it was fitted on.
        scoring : {"auto", "balanced_brier", "balanced_error_rate", "auc", "brier", "error_rate", \
"mse", "mae"}
            The loss. For classes it is `"balanced_brier"`, `"balanced_error_rate"` or `"auc"`, in
            which every class counts equally, or `"brier"` or `"error_rate"`, in which every row
            does. For numbers it is `"mse"` or `"mae"`. `"auto"` is `"balanced_brier"` or `"mse"`.
        feature_groups : dict of lists, list of lists or None
            Columns to shuffle together, by name or position, such as
            `{"size": ["height", "width"]}`. A group gets one importance, and each other column
            its own.
        random_state : int or None
            Seeds the shuffles. By default they follow from the forest's seed.

        Returns
        -------
        PermutationImportances
            Each column's `importances_mean` and `importances_se`, and its importances by tree and
            by class. It prints as a table.
        """
        model, draws = self._model(), self._draws()
        seed = draws.seeds[0] if random_state is None else whole("random_state", random_state, 0)
        return permutation_importance(
            model,
            draws,
            X,
            y,
            scoring=scoring,
            feature_groups=feature_groups,
            seed=seed,
            n_threads=threads(self.n_jobs),
        )

    @documented(like=Model.proximity)
    def proximity(self, X: Any, Y: Any = None, *, oob: bool = False) -> Any:
        """Measures the share of the trees in which two rows end in the same leaf.

        Parameters
        ----------
        oob : bool
            Whether to judge each pair only by the trees that drew neither row. `X` must then be the
            training table.
        """
        model = self._model()
        if not flag("oob", oob):
            return model.proximity(X, Y, self.n_jobs)
        if Y is not None:
            raise ValueError("With oob=True, proximity compares the training rows. Leave out Y.")
        return proximity_out_of_bag(model, self._draws(), X, threads(self.n_jobs))

    def __len__(self) -> int:
        return self._model().n_trees

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        return self._view("trees", self._build_trees)[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True


def require_training_target(forest: Forest[Any], y: Any) -> None:
    """Refuses a `y` that the forest was not fitted on. An imported forest cannot tell."""
    if hasattr(forest, "_draws_") and forest._draws_.fingerprints:
        targets = encode_targets(y, parts(forest.model_).schema)
        forest._draws_.require_training_rows(None, y=targets)


def has_drawn_from(forest: Forest[Any], X: Any, y: Any) -> bool:
    """Whether the forest's trees drew their rows from just this table, and so left some out."""
    return _drawn_from(forest, X, y) is not None


def slots_out_of_bag(forest: Forest[Any], X: Any, y: Any) -> Floats | None:
    """Each row's slots from the trees that left it out, if they drew from just this table."""
    if (rows := _drawn_from(forest, X, y)) is None:
        return None
    # What a fit stored also keeps each row from its say in tree weights, settings and calibration.
    for name in ("oob_decision_function_", "oob_prediction_"):
        if isinstance(stored := getattr(forest, name, None), np.ndarray) and stored.ndim < 3:
            return stored.reshape(len(stored), -1)
    core = parts(forest.model_).core
    return core.calibrate(forest._draws_.out_of_bag(core, rows, threads(forest.n_jobs))["slots"])


def _drawn_from(forest: Forest[Any], X: Any, y: Any) -> Labelled | None:
    if not (hasattr(forest, "_draws_") and forest._draws_.fingerprints):
        return None
    own, n_threads = parts(forest.model_), threads(forest.n_jobs)
    cells, targets = own.encode(X, n_threads), encode_targets(y, own.schema, allows_new=True)
    found = tuple(_core.fingerprint(table, n_threads) for table in (cells, targets))
    return Labelled(cells, targets.ravel()) if found == tuple(forest._draws_.fingerprints) else None


def _given_weights(weights: Any, n_trees: int) -> list[float] | None:
    if weights is None or (isinstance(weights, str) and weights == "oob"):
        return None
    array = np.asarray(weights)
    if array.shape != (n_trees,) or array.dtype.kind not in "biuf":
        raise invalid("tree_weights", weights, f"None, 'oob', or {n_trees} numbers, one per tree")
    return [float(weight) for weight in array]
