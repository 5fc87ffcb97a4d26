"""Builds scikit-learn's `Tree`, through the state that it is unpickled from."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED, Tree
from sklearn.tree._utils import SPLIT_CATEGORICAL_BITSET, SPLIT_LEAF, SPLIT_NUMERIC

from .._types import Array, Floats, Indices
from .binary_tree import BinaryTree
from .rounding import merged_cuts
from .sklearn_columns import Columns

# The share of the weight in a branch that no training row took. shap refuses a weight of 0.
_EMPTY = 1e-30
# Joining two nodes raises their mean impurity by as much as it lowers their mean of this.
_PURITY: dict[str, Callable[[Floats], Any]] = {
    "gini": lambda value: value @ value,
    "squared_error": lambda value: value @ value,
    "entropy": lambda value: xlogy(value, value).sum() / np.log(2),
    "gain_ratio": lambda value: xlogy(value, value).sum() / np.log(2),
    "poisson": lambda value: xlogy(value, value).sum(),
    "misclassification": np.max,
    "absolute_error": lambda value: 0.0,  # Medians do not add up.
}


def sklearn_tree(
    tree: BinaryTree,
    columns: Columns,
    n_classes: Indices,
    calibrate: Callable[[Floats], Floats],
    factors: Floats,
) -> Any:
    """`n_classes` is by output, and 1 for a number.

    `calibrate` changes the slots of every node, and `factors` then multiply those of each leaf.
    """
    is_leaf = tree.feature < 0
    nodes = np.zeros(len(is_leaf), NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.left, tree.right
    nodes["feature"] = np.where(is_leaf, TREE_UNDEFINED, tree.feature)
    nodes["threshold"] = np.where(is_leaf, TREE_UNDEFINED, _thresholds(tree, columns))
    nodes["split_kind"] = np.where(is_leaf, SPLIT_LEAF, SPLIT_NUMERIC)
    nodes["missing_go_to_left"] = tree.missing_left
    nodes["n_node_samples"] = np.rint(tree.rows)
    nodes["weighted_n_node_samples"] = np.where(tree.weight, tree.weight, _EMPTY * tree.weight[0])
    for node, members in tree.members.items():
        _test_levels(nodes[node], members, columns)
    slots, nodes["impurity"] = _summaries(tree, len(n_classes))
    slots = calibrate(slots)
    slots[is_leaf] *= factors
    values = np.zeros((len(nodes), len(n_classes), n_classes.max()))
    values[:, np.arange(n_classes.max()) < n_classes[:, None]] = slots
    generations = _generations(tree)
    if len(nodes) > len(tree.source.feature):  # scikit-learn needs each parent before its children.
        order = np.concatenate(generations)
        nodes, values, number = nodes[order], values[order], np.append(np.argsort(order), -1)
        for side in ("left_child", "right_child"):
            nodes[side] = number[nodes[side]]
    n_levels = [len(columns.codes.get(at, ())) or -1 for at in range(len(columns.names))]
    built = Tree(len(n_levels), n_classes, len(n_classes), np.array(n_levels, np.intp))
    depth = len(generations) - 1
    built.__setstate__(
        {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    return built


def _thresholds(tree: BinaryTree, columns: Columns) -> Floats:
    moved = tree.threshold.copy()
    for at in columns.roundings.keys() & set(tree.feature.tolist()):
        is_own = tree.feature == at
        moved[is_own] = columns.roundings[at].move(moved[is_own])
    parent, splits = np.zeros(len(moved), np.intp), np.flatnonzero(tree.feature >= 0)
    parent[tree.left[splits]] = parent[tree.right[splits]] = splits
    if (is_merged := merged_cuts(tree.feature, tree.threshold, moved, parent)).any():
        raise columns.too_fine(np.unique(tree.feature[is_merged]))
    return moved


def _test_levels(node: Any, members: list[int], columns: Columns) -> None:
    """Makes `node`, which is a view of one record, send `members` to its present left child."""
    at = int(node["feature"])
    if at in columns.codes:
        node["split_kind"], node["threshold"] = SPLIT_CATEGORICAL_BITSET, -np.inf
        word, bit = np.divmod(columns.codes[at][members], 32)
        np.bitwise_or.at(node["left_cat_bitset"], word, (1 << bit).astype(np.uint32))
    elif members[-1] == len(members) - 1:
        node["threshold"] = members[-1] + 0.5
    elif members[0] == len(columns.levels[at]) - len(members):
        node["threshold"], node["missing_go_to_left"] = members[0] - 0.5, True
        node["left_child"], node["right_child"] = node["right_child"], node["left_child"]
    else:
        raise ValueError(
            f"The model splits {columns.names[at]!r} into groups of levels, which no threshold on "
            "their positions can express. Fit with that column ordered or one-hot encoded, or use "
            "to_onnx or to_treelite."
        )


def _summaries(tree: BinaryTree, n_outputs: int) -> tuple[Floats, Floats]:
    """Each node's slots and impurity. A test that the rewriting added joins its children's."""
    source, is_leaf = tree.source, tree.feature < 0
    n_old, purity = len(source.value), _PURITY[source.criterion]
    slots, impurity = np.zeros((len(is_leaf), source.value.shape[1])), np.zeros(len(is_leaf))
    slots[is_leaf] = tree.votes
    slots[:n_old], impurity[:n_old] = source.value, source.impurity
    for node in n_old + np.flatnonzero(~is_leaf[n_old:])[::-1]:
        sides = [tree.left[node], tree.right[node]]
        shares = tree.weight[sides] / tree.weight[node] if tree.weight[node] else np.full(2, 0.5)
        slots[node] = shares @ slots[sides]
        lost = shares @ [purity(slots[side]) for side in sides] - purity(slots[node])
        impurity[node] = shares @ impurity[sides] + lost / n_outputs
    slots[is_leaf] = tree.votes
    return slots, impurity


def _generations(tree: BinaryTree) -> list[Array]:
    generations = [np.zeros(1, np.intp)]
    while len(splits := generations[-1][tree.feature[generations[-1]] >= 0]):
        generations.append(np.column_stack([tree.left[splits], tree.right[splits]]).ravel())
    return generations
