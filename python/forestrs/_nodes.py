"""The nodes of any tree as arrays, and the paths that rows take through them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ._model import Model, parts
from ._types import Floats, Indices


@dataclass(frozen=True)
class Nodes:
    """Any tree, as arrays by node number. Node 0 is the root.

    The two dicts hold the rarer splits, as the core's `Test` and `Unknown` serialise:

    - tests: `{"Subset": [(level, takes_branch_1), ...]}`, `{"EachLevel": n}`, `{"Intervals": cuts}`
    - unknowns, which route missing values: `"Halt"`, `{"Combine": shares}`, `{"Infer": branch}`,
      `{"Surrogates": (rules, branch)}`
    """

    criterion: str
    has_bounded_shares: bool  # whether a monotonic constraint moved some node's class shares
    weight: Floats
    rows: Floats
    impurity: Floats
    value: Floats  # nodes by slots: class shares, or one number per output
    mean: Floats  # the same for the training rows, before any shrinkage
    feature: Indices  # -1 at a leaf
    threshold: Floats  # `x <= threshold` takes branch 0; NaN unless the test is of this form
    unknown_branch: Indices  # -1 unless missing values simply take one branch
    child_ids: Indices
    child_starts: Indices
    other_tests: dict[int, Any]
    other_unknowns: dict[int, Any]

    @classmethod
    def of(cls, model: Model, tree: int = 0) -> Nodes:
        return cls(**parts(model).core.tree_nodes(tree))

    def levels_by_branch(self, node: int, n_levels: int) -> list[list[int]]:
        """The levels that each branch of a categorical column's test takes."""
        test = self.other_tests.get(node) or {"Intervals": [self.threshold[node]]}
        if "Subset" in test:
            return [[level for level, to in test["Subset"] if to == side] for side in (0, 1)]
        if "EachLevel" in test:
            return [[level] for level in range(test["EachLevel"])]
        # Ordered levels are cut as their positions are.
        ends = np.searchsorted(np.arange(n_levels), test["Intervals"], "right").tolist()
        return [list(range(*own)) for own in pairwise([0, *ends, n_levels])]

    def children(self, node: int) -> Indices:
        """One node per branch. One beyond the test's branches is for missing values."""
        return self.child_ids[self.child_starts[node] : self.child_starts[node + 1]]


def decision_path(model: Model, X: Any, threads: int | None) -> Any:
    """A sparse matrix that marks the nodes that each row visits, tree after tree."""
    from scipy.sparse import csr_array, csr_matrix
    from sklearn import get_config

    sparse = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
    core, _, encode, _ = parts(model)
    paths = core.decision_path(encode(X, threads), threads)
    nodes, starts = paths["nodes"], paths["starts"]
    return sparse((np.ones(len(nodes), np.intp), nodes, starts), (len(starts) - 1, model.n_nodes))
