"""Out-of-bag permutation importance: its options, and its result."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Literal, get_args

import numpy as np
from sklearn.utils import Bunch

from .._core_types import Labelled, Shuffles
from .._input.targets import encode_targets
from .._model import Model, parts
from .._render.formatting import aligned, count, grouped, label, printable
from .._types import Array, Floats
from .._utils.docstrings import public
from .._utils.validation import choice, invalid, is_whole
from .bootstrap import Draws

# The first of each is the default.
ClassScoring = Literal["balanced_brier", "balanced_error_rate", "auc", "brier", "error_rate"]
NumberScoring = Literal["mse", "mae"]
Scoring = Literal["auto", ClassScoring, NumberScoring]
type FeatureGroups = Mapping[str, Iterable[str | int]] | Iterable[Iterable[str | int]]

_MEASURES = {
    "balanced_brier": "rise in out-of-bag balanced Brier score",
    "balanced_error_rate": "rise in out-of-bag balanced error rate",
    "auc": "fall in out-of-bag AUC",
    "brier": "rise in out-of-bag Brier score",
    "error_rate": "rise in out-of-bag error rate",
    "mse": "rise in out-of-bag mean squared error",
    "mae": "rise in out-of-bag mean absolute error",
}
_WIDEST_SQUARED = 1e150
_MOST_ROWS_PRINTED = 30
_MOST_CLASSES_PRINTED = 6


@public
class PermutationImportances(Bunch):
    """How much a forest's trees lose on their out-of-bag rows when each column is shuffled.

    A forest's `oob_permutation_importance` makes it. It is a scikit-learn `Bunch`, and prints as a
    table, largest first. See docs/explaining.md#permutation-importance.

    Attributes
    ----------
    feature_names : list of str
        The columns, in order. A group stands in the place of its first column.
    importances_mean : ndarray
        Each column's importance: the mean over the trees, weighted by `tree_weights_`.
    importances_se : ndarray
        The standard error of that mean.
    importances : ndarray
        Columns by trees. NaN for a tree that left out fewer than two rows, or under `"auc"` only
        one class.
    importances_by_class : ndarray, list of ndarray or None
        Columns by classes: the importance for the rows of one class, or under `"auc"` for that
        class against the rest. NaN for a class that no tree left out. Several outputs give a list,
        and a regressor `None`.
    classes : ndarray, list of ndarray or None
        The classes of `importances_by_class`.
    scoring : str
        The name of the measure, such as `"balanced_brier"`.
    measure : str
        The same in words, for a heading or an axis.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = forest.oob_permutation_importance(X, y)
    >>> result.measure
    'rise in out-of-bag balanced Brier score'
    >>> result.importances_by_class.shape
    (4, 3)
    """

    feature_names: list[str]
    importances_mean: Floats
    importances_se: Floats
    importances: Floats
    importances_by_class: Floats | list[Floats] | None
    classes: Array | list[Array] | None
    scoring: str
    measure: str

    def __repr__(self) -> str:
        order = np.argsort(-self.importances_mean, kind="stable")
        shown, n_hidden = order[:_MOST_ROWS_PRINTED], len(order) - _MOST_ROWS_PRINTED
        headings, columns = ["importance", "± se"], [self.importances_mean, self.importances_se]
        if isinstance(self.classes, np.ndarray) and len(self.classes) <= _MOST_CLASSES_PRINTED:
            kind = self.classes.dtype.kind
            classes = self.classes.astype(f"{kind}8[us]") if kind in "mM" else self.classes
            headings += [f"for {label(own)}" for own in classes.tolist()]
            columns += list(np.asarray(self.importances_by_class).T)
        scale = np.abs(self.importances_mean).max()
        rows = [
            [printable(self.feature_names[at]), *(grouped(column[at], scale) for column in columns)]
            for at in shown
        ]
        lines = [f"The {self.measure} when a column is shuffled", ""]
        lines += aligned([["column", *headings], *rows])
        return "\n".join(lines + [f"and {count(n_hidden, 'smaller one')}"] * (n_hidden > 0))


def permutation_importance(
    model: Model,
    draws: Draws,
    X: Any,
    y: Any,
    *,
    scoring: Scoring,
    feature_groups: FeatureGroups | None,
    seed: int,
    n_threads: int | None,
) -> PermutationImportances:
    own, sampler = parts(model), draws.sampler()
    options = get_args(ClassScoring if model.is_classifier else NumberScoring)
    name = choice("scoring", scoring, ["auto", *options]).replace("auto", options[0])
    names, groups = model.feature_names, None
    if feature_groups is not None:
        names, groups = _group(names, feature_groups)
    cells, targets = own.encode(X, n_threads), encode_targets(y, own.schema)
    draws.require_training_rows(n_threads, X=cells, y=targets)
    if name == "mse" and np.ptp(targets, axis=0).max() > _WIDEST_SQUARED:
        raise ValueError(
            f"The values of y lie more than {_WIDEST_SQUARED:g} apart, so squared errors would "
            "overflow. Pass scoring='mae', or fit on y in larger units."
        )
    found = sampler.permutation_importances(
        own.core,
        Labelled(cells, targets.ravel()),
        draws.seeds,
        shuffles=Shuffles(scoring=name, seed=seed, groups=groups),
        threads=n_threads,
    )
    rises, weights, decode = found["by_tree"], own.core.tree_shares, own.decode
    counted = ~np.isnan(rises[:, 0]) & (weights > 0)
    if not counted.any():
        raise ValueError(
            f"No tree left out two rows{' of different classes' * (name == 'auc')}. "
            "Use more rows, or a lower max_samples."
        )
    mean, standard_error = _mean_over_trees(rises[counted], weights[counted])
    classes = decode.classes[0] if len(decode.classes) == 1 else decode.classes or None
    return PermutationImportances(
        importances_mean=mean,
        importances_se=standard_error,
        importances=rises.T,
        feature_names=names,
        importances_by_class=None if classes is None else decode.probabilities(found["by_slot"]),
        classes=deepcopy(classes),
        scoring=name,
        measure=_MEASURES[name],
    )


def _mean_over_trees(rises: Floats, tree_weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean, and its standard error."""
    weights = tree_weights[:, None] / tree_weights.sum()
    mean = (weights * rises).sum(axis=0)
    if len(rises) == 1:
        return mean, np.full_like(mean, np.nan)
    spread = np.asarray(np.hypot.reduce(weights * (rises - mean)))
    return mean, spread / np.sqrt(1 - np.square(weights).sum())


def _group(columns: list[str], feature_groups: Any) -> tuple[list[str], list[int]]:
    """The names of the groups, and each column's group. An unlisted column is its own."""
    is_named = isinstance(feature_groups, Mapping)
    given = feature_groups.values() if is_named else feature_groups
    members = [list(own) if _is_list(own) else [] for own in given] if _is_list(given) else [[]]
    if not all(members):
        expected = "a list or dict of lists of columns, such as {'size': ['height', 'width']}"
        raise invalid("feature_groups", feature_groups, expected)
    positions = {name: at for at, name in enumerate(columns)}
    labels = map(str, feature_groups) if is_named else [None] * len(members)
    # A group is known by its first column.
    firsts: dict[int, int] = {}
    names = list(columns)
    for name, entries in zip(labels, members, strict=True):
        own = [_position(entry, positions) for entry in entries]
        first = min(own)
        for at in own:
            if at in firsts:
                raise ValueError(
                    f"Parameter 'feature_groups' lists column {columns[at]!r} twice. "
                    "Put it in one group, or make one call for each."
                )
            firsts[at] = first
        names[first] = " + ".join(columns[at] for at in own) if name is None else name
    kept, groups = np.unique_inverse([firsts.get(at, at) for at in range(len(columns))])
    names = [names[at] for at in kept]
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise ValueError(
            f"Parameter 'feature_groups' names a group {name!r}, as a column outside it is named. "
            "Give the group another name."
        )
    return names, groups.tolist()


def _is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes)


def _position(entry: Any, positions: dict[str, int]) -> int:
    if is_whole(entry) and 0 <= entry < len(positions):
        return int(entry)
    if str(entry) not in positions:
        raise ValueError(
            f"Parameter 'feature_groups' lists {entry!r}, which is not a column of X. "
            f"Give names from model_.feature_names, or positions below {len(positions)}."
        )
    return positions[str(entry)]
