"""Exports a model to Treelite."""

from itertools import chain
from typing import Any

import numpy as np

from .._model import Model, as_model, parts
from .._types import Array, Floats
from .._utils.docstrings import documented
from .._utils.extras import require
from .binary_tree import BinaryTree, binary_trees, describe
from .folding import folded_calibration

# From Treelite's serialisation format, version 4.
_LEAF, _NUMERICAL, _CATEGORICAL = 0, 1, 2
_AT_MOST = 3


@documented()
def to_treelite(model: Any) -> Any:
    """Exports a model to Treelite. See docs/export.md#treelite.

    Returns
    -------
    treelite.Model
        It takes a float64 matrix, as `Model.encode` makes it.

    Raises
    ------
    ValueError
        If Treelite cannot express the missing-value policy or the calibration.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> from treelite import gtil
    >>> gtil.predict(forestrs.to_treelite(tree), tree.model_.encode({"age": [50]}))
    array([[[0., 1.]]])
    """
    model = as_model(model)
    core, _, _, decode = parts(model)
    n_classes = [len(labels) for labels in decode.labels] or [1] * model.n_outputs_
    calibrate = folded_calibration(model, binary_trees(model, "Treelite"), "Treelite")
    exported = _stumps(model, n_classes)
    # Treelite takes a plain mean, so the weights go into the leaves.
    weights = core.tree_weights
    factors = weights / weights.mean()
    is_slot = (np.arange(max(n_classes)) < np.array(n_classes)[:, None]).ravel()
    for index, tree in enumerate(binary_trees(model, "Treelite")):
        leaves = np.zeros((len(tree.votes), len(is_slot)))
        leaves[:, is_slot] = factors[index] * calibrate(tree.votes)
        accessor = exported.get_tree_accessor(index)
        fields = _split_fields(tree) | _leaf_fields(tree, leaves) | _weight_fields(tree)
        for name, values in fields.items():
            accessor.set_field(name, values)
    return exported


def _stumps(model: Model, n_classes: list[int]) -> Any:
    """The model with one leaf for each tree: the builder is too slow for the real nodes."""
    api = require("treelite.model_builder", "treelite")
    n_trees, n_outputs, widest = model.n_trees, len(n_classes), max(n_classes)
    builder = api.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=api.Metadata(
            num_feature=model.n_features_in_,
            task_type="kMultiClf" if widest > 1 else "kRegressor",
            average_tree_output=True,
            num_target=n_outputs,
            num_class=n_classes,
            leaf_vector_shape=(n_outputs, widest),
        ),
        # -1 stands for all of them.
        tree_annotation=api.TreeAnnotation(
            num_tree=n_trees,
            target_id=[-1 if n_outputs > 1 else 0] * n_trees,
            class_id=[-1 if widest > 1 else 0] * n_trees,
        ),
        postprocessor=api.PostProcessorFunc("identity_multiclass" if widest > 1 else "identity"),
        base_scores=[0.0] * (n_outputs * widest),
        attributes=describe(model),
    )
    for _ in range(n_trees):
        builder.start_tree()
        builder.start_node(0)
        builder.leaf([0.0] * (n_outputs * widest) if n_outputs * widest > 1 else 0.0)
        builder.end_node()
        builder.end_tree()
    return builder.commit()


def _split_fields(tree: BinaryTree) -> dict[str, Array]:
    n_nodes, n_members = len(tree.feature), np.zeros(len(tree.feature), np.uint64)
    n_members[list(tree.members)] = [len(members) for members in tree.members.values()]
    kinds = np.select([tree.feature < 0, n_members > 0], [_LEAF, _CATEGORICAL], _NUMERICAL)
    return {
        "num_nodes": np.array([n_nodes], np.int32),
        "has_categorical_split": np.array([bool(tree.members)], np.int8),
        "node_type": kinds.astype(np.int8),
        "cleft": tree.left.astype(np.int32),
        "cright": tree.right.astype(np.int32),
        "split_index": tree.feature.astype(np.int32),
        "default_left": tree.missing_left.astype(np.int8),
        "threshold": np.where(kinds == _NUMERICAL, tree.threshold, 0.0),
        "cmp": np.where(kinds == _NUMERICAL, _AT_MOST, 0).astype(np.int8),
        "category_list_right_child": np.zeros(n_nodes, np.int8),
        **_ragged(
            "category_list",
            np.fromiter(chain.from_iterable(tree.members.values()), np.uint32),
            n_members,
        ),
    }


def _leaf_fields(tree: BinaryTree, leaves: Floats) -> dict[str, Array]:
    is_leaf, numbers = tree.feature < 0, np.zeros(len(tree.feature))
    if leaves.shape[1] == 1:
        numbers[is_leaf], leaves = leaves[:, 0], leaves[:, :0]
    lengths = (is_leaf * leaves.shape[1]).astype(np.uint64)
    return {"leaf_value": numbers, **_ragged("leaf_vector", leaves.ravel(), lengths)}


def _weight_fields(tree: BinaryTree) -> dict[str, Array]:
    """What SHAP values and compilers' branch hints need."""
    everywhere = np.ones(len(tree.feature), np.int8)
    return {
        "sum_hess": tree.weight,
        "sum_hess_present": everywhere,
        "data_count": np.rint(tree.rows).astype(np.uint64),
        "data_count_present": everywhere,
    }


def _ragged(name: str, values: Array, lengths: Array) -> dict[str, Array]:
    ends = np.cumsum(lengths)
    return {name: values, f"{name}_begin": ends - lengths, f"{name}_end": ends}
