"""What every single tree does."""

import math
from copy import copy
from dataclasses import field
from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.utils import Bunch

from .. import _core
from .._core_types import Algorithm, TreeSize
from .._model import Model, parts
from .._nodes import decision_path
from .._policies import PRUNINGS, CostComplexity
from .._render.export import notebook_picture
from .._types import Array, Indices
from .._utils.docstrings import documented
from .._utils.validation import real, threads
from .base import Estimator
from .constructor import with_constructor
from .learner import Fitted, TreeLearner
from .params import Splitter, TreeParameters, tree_parameters
from .reading import Reader
from .settings import TreeSpec, count_features
from .training import cp_table
from .tree_view import TreeView


@with_constructor
class Tree(Estimator, TreeParameters):
    """The base of single trees. A subclass is a set of defaults, and perhaps an `_algorithm`.

    Parameters
    ----------
    splitter : "best" or "random"
        Whether to try every cut of each drawn column, or one at random.

    Attributes
    ----------
    max_features_ : int
        `max_features` as a count.
    tree_ : TreeView
    cp_table_ : structured ndarray
        After cost-complexity pruning: the `cp`, `nsplit`, `rel_error`, `xerror` and `xstd` of each
        nested subtree. See docs/algorithms.md#cost-complexity.
    """

    splitter: Splitter = "best"

    max_features_: int = field(init=False)
    cp_table_: Array = field(init=False)

    _algorithm: ClassVar[Algorithm] = "standard"

    def _spec(self) -> TreeSpec:
        parameters = TreeParameters(**tree_parameters(self))
        return TreeSpec(
            parameters, self._algorithm, self.splitter, self._classifies, self._class_weight()
        )

    def _learner(self) -> TreeLearner:
        spec = self._spec()
        return TreeLearner(
            reader=Reader.of(spec),
            expects_flat_y=spec.needs_one_output,
            n_threads=threads(self.n_jobs),
            verbose=self.verbose,
            tree=spec,
            seed=self._seed(),
        )

    def _adopt(self, fitted: Fitted) -> Self:
        max_features = count_features(self.max_features, fitted["model_"].n_features_in_)
        return super()._adopt(fitted | {"max_features_": max_features})

    def _size(self) -> TreeSize:
        return parts(self._model()).core.tree_size(0)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted tree draws itself."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        is_drawn = "text/html" in bundle and hasattr(self, "model_")
        return bundle | notebook_picture(self) if is_drawn else bundle

    @property
    def tree_(self) -> TreeView:
        """scikit-learn's node arrays, read-only. A tree with multiway splits has none.

        See docs/migration.md#fitted-trees.
        """
        return self._view("tree", TreeView)

    @documented()
    def apply(self, X: Any, check_input: bool = True) -> Indices:
        """Finds each row's leaf, or the node where a missing value halts or divides it.

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers. The root is 0.
        """
        return self._model().apply(X, self.n_jobs)

    @documented()
    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Finds the nodes that each row visits.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            It holds 1 where a row visits a node.
        """
        return decision_path(self._model(), X, threads(self.n_jobs))

    def get_n_nodes(self) -> int:
        """Counts the nodes.

        Returns
        -------
        int
            The splits and the leaves together.
        """
        return self._size()["n_nodes"]

    def get_n_leaves(self) -> int:
        """Counts the leaves.

        Returns
        -------
        int
            It includes the leaves of levels that no training row had.
        """
        return self._size()["n_leaves"]

    def get_depth(self) -> int:
        """Counts the splits on the longest path.

        Returns
        -------
        int
            0 for a tree that is one leaf.
        """
        return self._size()["depth"]

    def prune(self, cp: float) -> Self:
        """Cuts the fitted tree back to a complexity, with no new fit, as rpart's `prune` does.

        See docs/algorithms.md#pruning-a-fitted-tree.

        Parameters
        ----------
        cp : float
            The share of the root's risk that each split must remove, as in `CostComplexity`. No
            split that is already gone comes back.

        Returns
        -------
        tree
            A new fitted estimator, with its own `cp_table_`. This one stays as it is.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from forestrs import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier(random_state=0).fit(*load_iris(return_X_y=True))
        >>> tree.get_n_leaves(), tree.prune(cp=0.1).get_n_leaves()
        (9, 3)
        """
        model, cp = self._model(), real("cp", cp)
        reached = self._cp_reached()
        # Pruning cannot undo an earlier cut. The core refuses a cp that is not finite.
        if reached is not None and math.isfinite(cp):
            cp = max(cp, reached)
        fitted = _core.prune(parts(model).core, cp)
        table, pruned = cp_table(fitted["cp_tables"][0]), copy(self)
        if reached is not None:
            pruned.pruning = CostComplexity(cp)
            if hasattr(self, "cp_table_"):
                for name in ("xerror", "xstd"):
                    table[name] = self.cp_table_[name][: len(table)]
        of_fit = "_seed_", "_contents_", "_groups_", "_grouped_table_"
        kept = {name: vars(self)[name] for name in of_fit if name in vars(self)}
        return pruned._adopt(kept | {"model_": Model(fitted["model"]), "cp_table_": table})

    def _cp_reached(self) -> float | None:
        """The `cp` at which a fit with no other pruning gives this tree, if there is one."""
        pruning = PRUNINGS.get(self.pruning) if isinstance(self.pruning, str) else self.pruning
        if self.ccp_alpha or not isinstance(pruning, CostComplexity | None):
            return None
        if hasattr(self, "cp_table_"):
            size, table = self._size(), self.cp_table_
            own = table["cp"][table["nsplit"] == size["n_nodes"] - size["n_leaves"]]
            return float(own[0]) if len(own) else None
        if pruning is None:
            return -math.inf
        return pruning.cp if pruning.cv is None else None

    @documented()
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Finds each `ccp_alpha` at which the tree of this table shrinks.

        Returns
        -------
        Bunch
            `ccp_alphas`, rising, and the `impurities` of the leaves that each one leaves.
        """
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        return Bunch(**parts(whole.model_).core.pruning_path(0))
