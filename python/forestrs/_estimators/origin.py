"""How a fitted estimator's trees grew, put together again from its training table."""

from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._model import Model, parts
from .._types import Codes
from .._utils.validation import threads
from .base import Estimator
from .base_forest import Forest
from .base_tree import Tree
from .bootstrap import Bagging
from .reading import Reader
from .training import Training


@dataclass(frozen=True)
class Origin:
    training: Training
    seed: int


def origin_of(estimator: Any, index: int, X: Any, y: Any, sample_weight: Any) -> Origin:
    """`index` is a tree of the estimator. Its parameters are taken to be those of the fit."""
    if isinstance(estimator, Forest):
        spec = estimator._unfitted_trees()[index]._spec()
        if (class_weight := estimator._class_weight()) is not None:
            spec = replace(spec, class_weight=class_weight)
    elif isinstance(estimator, Tree):
        spec = estimator._spec()
    else:
        what = "A Model does not keep" if isinstance(estimator, Model) else "This does not have"
        raise TypeError(
            f"{what} the settings that a tree grew by. Pass the fitted tree or forest itself."
        )
    data = Reader.of(spec, parts(estimator.model_).schema).read_again(X, y, sample_weight)
    # A table of another length is not that of the fit, as the replay of the tree will find.
    if (groups := groups_of(estimator)) is not None and len(groups) == len(data.targets):
        data = replace(data, groups=groups.copy())  # aligned, even if it came over a network
    if isinstance(estimator, Forest):
        if not hasattr(estimator, "_draws_"):
            raise ValueError(
                "This forest's trees were imported, joined or grown on samples of a table, so "
                "their rows are unknown. Pass a forest that `fit` grew."
            )
        draws = estimator._draws_
        bagging = Bagging.of(spec, estimator)
        return Origin(
            replace(bagging.training(data), bootstrap=draws.bootstrap), draws.seeds[index]
        )
    training = Training.of(spec, data, balances_weights=False)
    seed = vars(estimator).get("_seed_")
    draws_columns = training.tree["max_features"] != data.schema.n_features
    is_random = draws_columns or spec.splitter == "random"
    if seed is None and is_random:
        raise ValueError(
            "This tree drew its columns or cuts at random, and does not know its draws. For a tree "
            "of a forest, pass the forest and index=. Otherwise fit it again."
        )
    return Origin(training, seed or 0)


def groups_of(estimator: Any) -> Codes | None:
    """The groups of the training rows, if the fit was given any."""
    state = vars(estimator)
    groups: Codes | None = state["_draws_"].groups if "_draws_" in state else state.get("_groups_")
    return groups


def has_groups_of(estimator: Estimator, X: Any) -> bool:
    """Whether `groups_of` describes just this table."""
    state, n_threads = vars(estimator), threads(estimator.n_jobs)
    known = state["_draws_"].grouped_table if "_draws_" in state else state.get("_grouped_table_")
    cells = parts(estimator.model_).encode(X, n_threads)
    return bool(_core.fingerprint(cells, n_threads) == known)
