"""The textbook measures of one column, as the trees compute them."""

from typing import Any

import numpy as np

from .. import _core
from .._estimators.training import Data, Training
from .._input.features import Levels
from .._input.series import open_column
from .._input.targets import learn_targets
from .._model import Model
from .._nodes import Nodes


def entropy(y: Any) -> float:
    """The entropy of the classes, in bits."""
    return float(_stump(None, y, "entropy").impurity[0])


def gini(y: Any) -> float:
    """The Gini impurity of the classes: the chance that two rows drawn at random differ."""
    return float(_stump(None, y, "gini").impurity[0])


def information_gain(x: Any, y: Any) -> float:
    """The bits that knowing `x` saves on `y`.

    Each distinct value of `x` is a branch. Gaps discount the gain by their share, as in C4.5.
    """
    return _gain_and_split_information(x, y)[0]


def gain_ratio(x: Any, y: Any) -> float:
    """The information gain, divided by the split information: the entropy of `x`, not of `y`.

    Gaps are one more value of `x` in the split information. A constant `x` gives 0.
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
    settings = {"criterion": criterion, "branching": "multiway", "max_depth": 1, "missing": missing}
    training = Training(Data(schema, cells.reshape(-1, 1), targets.values), settings)
    return Nodes.of(Model(training.grow([0], None)[0]))
