"""The textbook measures of classes and columns, as the trees compute them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._core_types import ScoredSplit, TreeSettings
from .._estimators.reading import Data, Reader
from .._estimators.training import Training
from .._input.columns import Numbers
from .._input.features import listed_columns
from .._input.records import labels_of
from .._input.tables import open_table
from .._input.targets import learn_targets
from .._model import Model
from .._nodes import Nodes
from .._types import Floats
from .._utils.docstrings import documented
from .._utils.validation import threads


@documented()
def entropy(y: Any) -> float:
    """Measures the entropy of some classes.

    Parameters
    ----------
    y : column
        The class of each row.

    Returns
    -------
    float
        In bits.

    Examples
    --------
    >>> import forestrs
    >>> forestrs.entropy(["no", "no", "yes", "yes"])
    1.0
    """
    return _impurity(y, "entropy")


@documented(like=entropy)
def gini(y: Any) -> float:
    """Measures the Gini impurity of some classes.

    Returns
    -------
    float
        The chance that two rows drawn at random differ.

    Examples
    --------
    >>> import forestrs
    >>> forestrs.gini(["no", "no", "yes", "yes"])
    0.5
    """
    return _impurity(y, "gini")


@documented()
def information_gain(
    x: Any, y: Any, *, categorical_features: Any = None, n_jobs: int | None = None
) -> Any:
    """Measures how much knowing a column lowers the entropy of the classes.

    Text and categories have a branch for each level. Numbers and times are cut in two, where that
    gains most. Missing values discount the gain by their share, as in C4.5.

    Parameters
    ----------
    x : column or table
        One column, or any table that `fit` takes.
    y : column
        The class of each row.
    categorical_features : list or None
        The numeric columns whose values are levels, as names, positions or a mask. One column is
        position 0.

    Returns
    -------
    float or dict
        In bits. A table gives a dict, by the names of its columns.

    Examples
    --------
    >>> import forestrs
    >>> X = {"plan": ["a", "a", "b", "c"], "age": [25, 47, 31, 52]}
    >>> y = ["no", "no", "yes", "yes"]
    >>> forestrs.information_gain(X["plan"], y)
    1.0
    >>> {name: round(gain, 3) for name, gain in forestrs.information_gain(X, y).items()}
    {'plan': 1.0, 'age': 0.311}
    """
    splits = _best_splits(x, y, categorical_features, n_jobs)
    gains = {name: own["gain"] if own else 0.0 for name, own in splits.items()}
    return gains if _is_table(x) else gains["x"]


@documented(like=information_gain)
def gain_ratio(
    x: Any, y: Any, *, categorical_features: Any = None, n_jobs: int | None = None
) -> Any:
    """Divides the information gain by the split information: the entropy of the branches' sizes.

    The branches are those of `information_gain`, and the missing values are one more.

    Returns
    -------
    float or dict
        From 0 to 1. A constant column gives 0. A table gives a dict, by the names of its columns.

    Examples
    --------
    >>> import forestrs
    >>> x, y = ["a", "a", "b", "c"], ["no", "no", "yes", "yes"]
    >>> round(forestrs.gain_ratio(x, y), 3)
    0.667
    """
    splits = _best_splits(x, y, categorical_features, n_jobs)
    ratios = {
        name: own["gain"] / own["split_information"] if own else 0.0 for name, own in splits.items()
    }
    return ratios if _is_table(x) else ratios["x"]


def _is_table(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return bool(x) and (np.ndim(x[0]) > 0 or labels_of(x[0]) is not None)
    has_fields = isinstance(x, np.ndarray) and bool(x.dtype.names)
    return isinstance(x, Mapping) or has_fields or len(getattr(x, "shape", ())) == 2


def _best_splits(
    x: Any, y: Any, categorical_features: Any, n_jobs: int | None
) -> dict[str, ScoredSplit | None]:
    X = x if _is_table(x) else {"x": x}
    source = open_table(X)
    listed = listed_columns(categorical_features, source)
    if source.matrix is None:
        # Listed text is scored as it stands, even if a tree would take it for identifiers.
        columns = ((at, source.read(at, source.name(at))) for at in range(source.n_columns))
        listed |= {at for at, column in columns if not isinstance(column, Numbers)}
    data = Reader(True, sorted(listed), is_multiway=True, schema=None).read(X, y, None)
    _require_one_output(data.targets)
    settings = TreeSettings(
        criterion="entropy",
        branching="multiway",
        level_penalty=False,
        missing={"staged": ("discount", "ignore", "halt")},
    )
    found = Training(data, settings).candidates(0, None, threads(n_jobs))
    splits = [column["split"] for column in found["columns"]] if found else []
    names = data.schema.names
    return dict(zip(names, splits, strict=True)) if splits else dict.fromkeys(names)


def _impurity(y: Any, criterion: str) -> float:
    """That of a tree with nothing to split on."""
    targets = learn_targets(y, classifies=True)
    _require_one_output(targets.values)
    schema = _core.Schema(["x"], ["number"], targets.described, None)
    data = Data(schema, np.zeros((len(targets.values), 1)), targets.values)
    model, _ = Training(data, TreeSettings(criterion=criterion)).grow([0], None)
    return float(Nodes.of(Model(model)).impurity[0])


def _require_one_output(targets: Floats) -> None:
    if targets.shape[1] != 1:
        raise ValueError("y must be one column of classes.")
