"""A fitted tree's `tree_`."""

from functools import cached_property
from typing import Any

import numpy as np

from .._model import Model, parts
from .._nodes import Nodes, decision_path
from .._types import Array, Floats, Indices

_LEAF, _UNDEFINED = -1, -2
# It has the bits of int64, but supertree writes only this type as JSON.
_WHOLE = np.longlong


class TreeView:
    """scikit-learn's `tree_`, for a binary tree.

    A categorical split has a NaN `threshold`; `left_levels` gives the levels that it sends left.
    """

    def __init__(self, model: Model) -> None:
        nodes = Nodes.of(model)
        n_children = np.diff(nodes.child_starts)
        if n_children.max() > 2:
            raise AttributeError(
                "tree_ describes binary trees, and this one has multiway splits. Use export_text."
            )
        self._model, self._nodes = model, nodes
        is_leaf = n_children == 0
        core, schema, _, decode = parts(model)
        size = core.tree_size(0)
        self.node_count, self.n_leaves = size["n_nodes"], size["n_leaves"]
        self.max_depth = size["depth"]
        self.capacity = self.node_count
        self.n_features, self.n_outputs = model.n_features_in_, model.n_outputs_
        self.n_classes = np.array([len(labels) for labels in decode.labels] or [1] * self.n_outputs)
        self.max_n_classes = int(self.n_classes.max())
        children = np.full((2, self.node_count), _LEAF, _WHOLE)
        children[:, ~is_leaf] = nodes.child_ids.reshape(-1, 2).T
        self.children_left, self.children_right = children
        self.feature = np.where(is_leaf, _UNDEFINED, nodes.feature).astype(_WHOLE)
        self.threshold = np.where(is_leaf, _UNDEFINED, nodes.threshold)
        for node, test in nodes.other_tests.items():
            self.threshold[node] = test.get("Intervals", [np.nan])[0]
        self.threshold[np.isin(nodes.feature, schema.ordered)] = np.nan
        self.missing_go_to_left = (nodes.unknown_branch == 0).astype(np.uint8)
        self.impurity = nodes.impurity
        self.n_node_samples = np.rint(nodes.rows).astype(_WHOLE)
        self.weighted_n_node_samples = nodes.weight
        self.value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        self.value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = nodes.value
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @cached_property
    def left_levels(self) -> dict[int, list[Any]]:
        """For each categorical split, the levels that go left."""
        names, levels = self._model.feature_names, self._model.levels
        left = {}
        for node in np.flatnonzero(np.isnan(self.threshold)).tolist():
            own = levels[names[self.feature[node]]]
            left[node] = [own[level] for level in self._nodes.levels_by_branch(node, len(own))[0]]
        return left

    def apply(self, X: Any) -> Indices:
        """The number of each row's leaf."""
        return self._model.apply(X)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows by nodes, which marks the nodes that each row visits."""
        return decision_path(self._model, X, None)

    def predict(self, X: Any) -> Floats:
        """The `value` of each row's leaf."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_node_depths(self) -> Indices:
        """Each node's depth, counting the root as 1."""
        depths, generation, depth = np.empty(self.node_count, np.intp), np.array([0]), 1
        while len(generation):
            depths[generation] = depth
            generation = np.concatenate(
                [self.children_left[generation], self.children_right[generation]]
            )
            generation, depth = generation[generation != _LEAF], depth + 1
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        """Each column's decrease in impurity, as a share of all if `normalize`."""
        shares = self._model.feature_importances_
        risk = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        return shares if normalize else shares * (risk[0] - risk[self.children_left == _LEAF].sum())
