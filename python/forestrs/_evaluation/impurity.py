"""The textbook measures of one column, as the trees compute them."""

from typing import Any

import numpy as np

from .. import _core
from .._core_types import Levels, TreeSettings
from .._estimators.reading import Data
from .._estimators.training import Training
from .._input.series import open_column
from .._input.targets import learn_targets
from .._model import Model
from .._nodes import Nodes
from .._utils.docstrings import documented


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
    return float(_stump(None, y, "entropy").impurity[0])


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
    return float(_stump(None, y, "gini").impurity[0])


@documented()
def information_gain(x: Any, y: Any) -> float:
    """Measures how much knowing one column lowers the entropy of the classes.

    Parameters
    ----------
    x : column
        Each distinct value is a branch. Missing values discount the gain by their share, as in
        C4.5.
    y : column
        The class of each row.

    Returns
    -------
    float
        In bits.

    Examples
    --------
    >>> import forestrs
    >>> x, y = ["a", "a", "b", "c"], ["no", "no", "yes", "yes"]
    >>> forestrs.information_gain(x, y)
    1.0
    """
    return _gain_and_split_information(x, y)[0]


@documented(like=information_gain)
def gain_ratio(x: Any, y: Any) -> float:
    """Divides the information gain by the split information: the entropy of `x`, not of `y`.

    In the split information, the missing values are one more value of `x`.

    Returns
    -------
    float
        From 0 to 1. A constant `x` gives 0.

    Examples
    --------
    >>> import forestrs
    >>> x, y = ["a", "a", "b", "c"], ["no", "no", "yes", "yes"]
    >>> round(forestrs.gain_ratio(x, y), 3)
    0.667
    """
    gain, split_information = _gain_and_split_information(x, y)
    return gain / split_information if split_information else 0.0


def _gain_and_split_information(x: Any, y: Any) -> tuple[float, float]:
    nodes = _stump(x, y, "entropy")
    branches = nodes.children(0)
    if not len(branches):
        return 0.0, 0.0
    weights, known = nodes.weight[branches], nodes.weight[branches].sum()
    before = _core.entropy((weights @ nodes.value[branches]).tolist())
    gain = (known * before - weights @ nodes.impurity[branches]) / nodes.weight[0]
    return max(float(gain), 0.0), _core.entropy([*weights, nodes.weight[0] - known])


def _stump(x: Any, y: Any, criterion: str) -> Nodes:
    """The root, with a branch for the known rows of each value of `x`."""
    targets = learn_targets(y, classifies=True)
    if targets.values.shape[1] != 1:
        raise ValueError("y must be one column of classes.")
    levels, cells = 1, np.zeros(len(targets.values))
    if x is not None:
        column = open_column(x, "x").coded()
        levels, cells = len(column.values), column.take(np.arange(len(column.values)))
    schema = _core.Schema(["x"], [Levels(list(range(levels)))], targets.described, None)
    missing = {"staged": ("discount", "ignore", "halt")}
    settings = TreeSettings(criterion=criterion, branching="multiway", max_depth=1, missing=missing)
    training = Training(Data(schema, cells.reshape(-1, 1), targets.values), settings)
    return Nodes.of(Model(training.grow([0], None)[0]))
