"""Exports a model to ONNX.

The `TreeEnsemble` only finds each tree's leaf, and ordinary operators look up and add the votes.
Its own leaves hold one number each, and onnxruntime merges neighbouring set tests wrongly where
those numbers are equal.
"""

import json
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, get_args

import numpy as np

from .._core import TIE
from .._core_types import Calibration
from .._input.label_types import spellings
from .._model import Model, as_model, parts
from .._types import Array
from .._utils.docstrings import documented
from .._utils.validation import choice
from .binary_tree import BinaryTree, binary_trees, describe, portable
from .onnx_graph import ML, Graph

type Inputs = Literal["auto", "matrix", "columns"]

_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's modes
_SUM = 1
# onnxruntime before 1.24 answers set tests wrongly. It refuses a model of this version.
_IR_VERSION_OF_SETS = 12


@documented()
def to_onnx(model: Any, *, inputs: Inputs = "auto") -> Any:
    """Exports a model to ONNX, where it predicts the same bits. See docs/export.md#onnx.

    Calibrated probabilities agree to rounding, since each runtime has its own powers.

    Parameters
    ----------
    inputs : "auto", "matrix" or "columns"
        `"matrix"` takes one float64 matrix `X`, as `Model.encode` makes it. `"columns"` takes one
        vector per column, under the column's name, with levels as they are. `"auto"` takes columns
        if any is categorical.

    Returns
    -------
    onnx.ModelProto
        A classifier's outputs are `label` and `probabilities`, and a regressor's is `prediction`.

    Raises
    ------
    ValueError
        If ONNX cannot express the missing-value policy.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> import onnxruntime
    >>> session = onnxruntime.InferenceSession(forestrs.to_onnx(tree).SerializeToString())
    >>> session.run(["label"], {"X": tree.model_.encode({"age": [50]})})
    [array(['yes'], dtype=object)]
    """
    model = as_model(model)
    layout = choice("inputs", inputs, get_args(Inputs.__value__))
    graph = Graph()
    if layout == "columns" or (layout == "auto" and model.levels):
        cells = _read_columns(graph, model)
    else:
        cells = graph.input("X", np.float64, [model.n_features_in_])
    slots, calibration = _vote(graph, model, cells), parts(model).core.calibration
    if calibration:
        slots = _calibrate(graph, slots, calibration)
    if model.is_classifier:
        _write_classes(graph, model, slots)
    else:
        graph.output("prediction", slots, np.float64, [model.n_outputs_])
    facts = describe(model) | ({"calibration": calibration} if calibration else {})
    return graph.finish({f"forestrs.{key}": json.dumps(fact) for key, fact in facts.items()})


def _read_columns(graph: Graph, model: Model) -> str:
    keys = {name: _label_array(levels, f"column {name!r}") for name, levels in model.levels.items()}
    for name, levels in keys.items():
        # A double can also be NaN, for a missing value.
        if levels.dtype != object and levels.astype(np.float64).tolist() == levels.tolist():
            keys[name] = levels.astype(np.float64)
    # Every input comes before any other value, so that the columns keep their names.
    columns = {
        name: graph.input(name, keys[name].dtype if name in keys else np.float64, [])
        for name in model.feature_names
    }
    for name, levels in keys.items():
        # The operator needs a key, even for a column that held nothing but missing values.
        places = {level: at for at, level in enumerate(levels.tolist() or [""])}
        for level, at in list(places.items()) if levels.dtype == object else ():
            for spelling in spellings(level):
                places.setdefault(spelling, at)
        columns[name] = graph.add(
            "LabelEncoder",
            columns[name],
            domain=ML,
            keys_tensor=np.array(list(places), levels.dtype),
            values_tensor=np.array(list(places.values()), np.float64),
            default_tensor=np.array([np.nan]),
        )
    axis = graph.constant(np.array([1]))
    return graph.add("Concat", *(graph.add("Unsqueeze", c, axis) for c in columns.values()), axis=1)


def _label_array(labels: list[Any], owner: str) -> Array:
    values = portable(labels)
    if all(isinstance(value, str) for value in values):
        return np.array(values, object)
    array = np.array(values)
    if array.dtype.kind not in "bif" or array.tolist() != values:
        raise ValueError(
            f"ONNX cannot express the values of {owner}: they fit neither int64 nor float64. "
            "Convert them to text."
        )
    return array


def _vote(graph: Graph, model: Model, cells: str) -> str:
    """Rows by slots. The trees are added in order, as forestrs adds them, to get the same bits."""
    weights = parts(model).core.tree_weights
    by_tree: list[dict[str, Array]] = []
    votes, n_tests, n_leaves = [], 0, 0
    for index, tree in enumerate(binary_trees(model, "ONNX")):
        tree = _with_a_test(tree)
        by_tree.append(_tree_attributes(tree, index, n_tests, n_leaves))
        votes.append(weights[index] * tree.votes)
        n_tests, n_leaves = n_tests + len(by_tree[-1]["nodes_modes"]), n_leaves + len(tree.votes)
    joined = {name: np.concatenate([part[name] for part in by_tree]) for name in by_tree[0]}
    _put_leaves_above_tests(joined)
    if len(joined["membership_values"]):
        graph.require_version(_IR_VERSION_OF_SETS)
    attributes: dict[str, Any] = {}
    for name, values in joined.items():
        is_tensor = values.dtype in (np.float64, np.uint8)
        if len(values):
            attributes[name] = values if is_tensor else values.astype(np.int64).tolist()
    leaves = graph.add(
        "TreeEnsemble",
        cells,
        domain=ML,
        n_targets=model.n_trees,
        aggregate_function=_SUM,
        **attributes,
    )
    leaves = graph.add("Cast", graph.add("Transpose", leaves), to=graph.type_of(np.int64))
    cast = graph.add("Gather", graph.constant(np.concatenate(votes)), leaves)
    running = graph.add("CumSum", cast, graph.constant(np.array(0)))
    total = graph.add("Gather", running, graph.constant(np.array(-1)))
    return graph.add("Div", total, graph.constant(np.array(np.cumsum(weights)[-1])))


def _calibrate(graph: Graph, slots: str, calibration: Calibration) -> str:
    """The core's steps, in its order, so that nothing overflows here either."""

    def apply(operator: str, value: str, *numbers: Any) -> str:
        return graph.add(operator, value, *(graph.constant(np.array(own)) for own in numbers))

    def scaled_by(reduction: str, value: str) -> str:
        return graph.add("Div", value, apply(reduction, value, [1]))

    if line := calibration.get("line"):
        moved = apply("Add", apply("Mul", slots, line["slope"]), line["intercept"])
        return apply("Clip", moved, line["low"], line["high"])
    power = calibration["power"]
    ratios = scaled_by("ReduceMax", apply("Add", slots, power["floor"]))
    scores = apply("Mul", apply("Pow", ratios, power["exponent"]), power["factors"])
    return scaled_by("ReduceSum", scaled_by("ReduceMax", scores))


def _with_a_test(tree: BinaryTree) -> BinaryTree:
    """A root must be a test. onnxruntime 1.24 misreads one that leads to one leaf both ways."""
    if len(tree.feature) > 1:
        return tree
    return replace(
        tree,
        feature=np.array([0, -1, -1]),
        threshold=np.zeros(3),
        missing_left=np.zeros(3, bool),
        left=np.array([1, -1, -1]),
        right=np.array([2, -1, -1]),
        votes=tree.votes.repeat(2, axis=0),
    )


def _put_leaves_above_tests(ensemble: dict[str, Array]) -> None:
    """onnxruntime 1.21 to 1.23 takes a root for a leaf if its children have the same number, even
    where one is a test and the other a leaf. So unused leaves fill the numbers of the tests."""
    n_tests = len(ensemble["nodes_modes"])
    for side in ("true", "false"):
        ensemble[f"nodes_{side}nodeids"] += n_tests * ensemble[f"nodes_{side}leafs"]
    for name in ("leaf_targetids", "leaf_weights"):
        ensemble[name] = np.pad(ensemble[name], (n_tests, 0))


def _tree_attributes(
    tree: BinaryTree, index: int, first_test: int, first_leaf: int
) -> dict[str, Array]:
    """One tree's part of the `TreeEnsemble`, which numbers its tests and its leaves apart."""
    is_leaf = tree.feature < 0
    numbers = np.where(is_leaf, first_leaf + is_leaf.cumsum(), first_test + (~is_leaf).cumsum()) - 1
    tests = np.flatnonzero(~is_leaf)
    left, right = tree.left[tests], tree.right[tests]
    is_set = np.isin(tests, list(tree.members))
    sets = chain.from_iterable((*members, np.nan) for members in tree.members.values())
    return {
        "tree_roots": np.array([first_test]),
        "nodes_featureids": tree.feature[tests],
        "nodes_modes": np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(np.isnan(tree.threshold), 0.0, tree.threshold)[tests],
        "nodes_missing_value_tracks_true": tree.missing_left[tests],
        "nodes_truenodeids": numbers[left],
        "nodes_trueleafs": is_leaf[left],
        "nodes_falsenodeids": numbers[right],
        "nodes_falseleafs": is_leaf[right],
        "membership_values": np.fromiter(sets, np.float64),
        "leaf_targetids": np.full(len(tree.votes), index),
        "leaf_weights": numbers[is_leaf].astype(np.float64),
    }


def _write_classes(graph: Graph, model: Model, slots: str) -> None:
    first = 0
    for output, declared_classes in enumerate(parts(model).schema.classes):
        labels, ranks = declared_classes["labels"], declared_classes["ranks"]
        suffix = f"_{output}" if model.n_outputs_ > 1 else ""
        classes = _label_array(labels, "the target")
        if rule := parts(model).core.threshold:
            order, chosen = np.array([rule[0], 1 - rule[0]]), _falls_short(graph, slots, *rule)
        else:  # A tie goes to the class declared first.
            order = np.argsort(ranks, kind="stable")
            declared = graph.add("Gather", slots, graph.constant(first + order), axis=1)
            chosen = _first_best(graph, declared)
        label = graph.add("Gather", graph.constant(classes[order]), chosen)
        graph.output(f"label{suffix}", label, classes.dtype, [])
        own = graph.add("Gather", slots, graph.constant(first + np.arange(len(labels))), axis=1)
        graph.output(f"probabilities{suffix}", own, np.float64, [len(labels)])
        first += len(labels)


def _falls_short(graph: Graph, slots: str, positive: int, threshold: float) -> str:
    """1 for each row whose probability of the positive class is below the threshold, or else 0."""
    own = graph.add("Gather", slots, graph.constant(np.array(positive)), axis=1)
    is_below = graph.add("Less", own, graph.constant(np.array(threshold)))
    return graph.add("Cast", is_below, to=graph.type_of(np.int64))


def _first_best(graph: Graph, probabilities: str) -> str:
    """Each row's first column that is the largest, or short of it only by rounding."""
    largest = graph.add("ReduceMax", probabilities, graph.constant(np.array([1])))
    slack = graph.add("Mul", probabilities, graph.constant(np.array(TIE)))
    loses = graph.add("Greater", largest, graph.add("Add", probabilities, slack))
    losses = graph.add("Cast", loses, to=graph.type_of(np.float64))
    return graph.add("ArgMin", losses, axis=1, keepdims=0)
