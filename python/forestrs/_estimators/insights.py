"""What a forest can say beyond its predictions: importances, proximities and quantiles."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._input.targets import encode_targets
from .._model import proximity_matrix
from .._types import Floats
from .._utils.validation import flag, threads, whole
from .base import Regressor
from .base_forest import Forest
from .constructor import with_constructor


class InsightfulForest(Forest):
    def oob_permutation_importance(self, X: Any, y: Any, *, random_state: Any = None) -> Bunch:
        """How much each tree's out-of-bag error rises when one column is shuffled.

        The error is the error rate, or the mean squared error.

        Parameters
        ----------
        X, y
            The table and target that the forest was fitted on. Any others are refused.
        random_state
            A whole number that seeds the shuffles. By default they follow from the forest's seed.

        Returns
        -------
        Bunch
            `importances` is columns by trees, with NaN for a tree that left out fewer than two
            rows. `importances_mean` and `importances_se` are its mean over the trees, by
            `tree_weights_`, and the standard error of that. `feature_names` names the columns.
        """
        model, draws = self._model(), self._draws()
        sampler, n_threads = draws.sampler(), threads(self.n_jobs)
        seed = draws.seeds[0] if random_state is None else whole("random_state", random_state, 0)
        cells, targets = model._encode(X), encode_targets(y, model._schema)
        draws.require_training_rows(n_threads, X=cells, y=targets)
        rises = sampler.permutation_importances(
            model._core, (cells, targets.ravel()), draws.seeds, seed=seed, threads=n_threads
        )
        mean, standard_error = _mean_over_trees(rises, self.tree_weights_)
        return Bunch(
            importances_mean=mean,
            importances_se=standard_error,
            importances=rises.T,
            feature_names=model.feature_names,
        )

    def proximity(self, X: Any, Y: Any = None, *, oob: bool = False) -> Any:
        """The share of the trees in which two rows end in the same leaf, as a sparse matrix.

        Parameters
        ----------
        X, Y
            The matrix has a row for each row of `X`, and a column for each row of `Y`, which is
            `X` by default.
        oob
            Judge each pair only by the trees that drew neither row. `X` must be the training table.
        """
        model = self._model()
        if not flag("oob", oob):
            return model.proximity(X, Y, self.n_jobs)
        if Y is not None:
            raise ValueError("With oob=True, proximity compares the training rows. Leave out Y.")
        draws, cells, n_threads = self._draws(), model._encode(X), threads(self.n_jobs)
        sampler = draws.sampler()
        draws.require_training_rows(n_threads, X=cells)
        parts = sampler.proximity(model._core, cells, draws.seeds, n_threads)
        return proximity_matrix(parts, draws.n_rows)


@with_constructor
class RegressionForest(Regressor, InsightfulForest):
    quantiles: bool = False

    def predict_quantiles(self, X: Any, q: Any) -> Floats:
        """Quantiles of each row's target, for a forest fitted with `quantiles=True`.

        `q` is a list of levels from 0 to 1, and the result is rows by levels. Several outputs
        give rows by outputs by levels. A single number for `q` drops the last axis.
        """
        return self._model().predict_quantiles(X, q, self.n_jobs)


def _mean_over_trees(rises: Floats, tree_weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and its standard error, from the trees that have a say."""
    counted = ~np.isnan(rises[:, 0]) & (tree_weights > 0)
    if not counted.any():
        raise ValueError("No tree left out two rows. Use more rows, or a lower max_samples.")
    rises, weights = rises[counted], tree_weights[counted, None] / tree_weights[counted].sum()
    mean = (weights * rises).sum(axis=0)
    if len(rises) == 1:
        return mean, np.full_like(mean, np.nan)
    spread = np.asarray(np.hypot.reduce(weights * (rises - mean)))
    return mean, spread / np.sqrt(1 - np.square(weights).sum())
