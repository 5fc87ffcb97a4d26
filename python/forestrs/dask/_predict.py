"""Lazy predictions for Dask collections."""

# mypy: allow-untyped-calls

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed

from .._estimators.base import Estimator
from .._model import Model, as_model, load, parts
from .._types import Array
from .._utils.docstrings import documented
from ._partitions import check_table


@documented()
def predict(model: Estimator | Model, X: Any) -> Any:
    """Predicts the class or number of each row, lazily.

    Parameters
    ----------
    X : Dask DataFrame or Dask array
        Each partition is a table that `model.predict` takes.

    Returns
    -------
    Dask collection
        An array for an array. A DataFrame gives a Series with its index, or a DataFrame for several
        outputs.

    Examples
    --------
    >>> import dask.array as da
    >>> import forestrs.dask
    >>> tree = forestrs.DecisionTreeRegressor().fit([[0], [1]], [10, 20])
    >>> forestrs.dask.predict(tree, da.ones((4, 1), chunks=2)).compute()
    array([20., 20., 20., 20.])
    """
    return _map(as_model(model), X, _predictions)


@documented(like=predict)
def predict_proba(model: Estimator | Model, X: Any) -> Any:
    """Predicts each row's probability of each class, lazily.

    Returns
    -------
    Dask collection
        An array for an array. A DataFrame gives one with its index, and a column per class. Several
        outputs give a list of these.

    Examples
    --------
    >>> import dask.array as da
    >>> import forestrs.dask
    >>> tree = forestrs.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> forestrs.dask.predict_proba(tree, da.ones((2, 1), chunks=1)).compute()
    array([[0., 1.],
           [0., 1.]])
    """
    model = as_model(model)
    by_output = parts(model).decode.classes
    slots = _map(model, X, _probabilities)
    bounds = pairwise(np.cumsum([0, *map(len, by_output)]).tolist())
    outputs = [
        slots[:, start:stop]
        if isinstance(slots, da.Array)
        else slots.map_partitions(_by_class, start, classes)
        for (start, stop), classes in zip(bounds, by_output, strict=True)
    ]
    return outputs[0] if len(outputs) == 1 else outputs


def _map(model: Model, X: Any, score: Callable[[Any, Model], Array]) -> Any:
    """Scoring no rows first gives the result's type, and refuses a wrong table at once."""
    check_table(X)
    if isinstance(X, da.Array):
        meta = score(np.empty((0, X.shape[1])), model)
        X = X.rechunk({1: -1})
        return X.map_blocks(
            score,
            _shared(model),
            drop_axis=1 if meta.ndim == 1 else None,
            chunks=(X.chunks[0], *meta.shape[1:]),
            meta=meta,
        )
    meta = _indexed(X._meta, model, score)
    left_out = set(model.left_out_features)
    read = [name for name in model.feature_names if name not in left_out]
    if parts(model).schema.named and read and set(read) < set(X.columns):
        X = X[read]  # so that Dask reads no others
    return X.map_partitions(_indexed, _shared(model), score, meta=meta)


def _shared(model: Model) -> Delayed:
    """The model as one task, whose result each worker fetches once.

    Dask takes that result for a small object, so it brings the model to the partitions, and not
    all the partitions to the model.
    """
    shared: Delayed = delayed(load, name="model", pure=True)(model.to_bytes())
    return shared


# A worker scores as many partitions at once as it has threads, so each takes one.
def _predictions(X: Any, model: Model) -> Array:
    return model.predict(X, n_jobs=1)


def _probabilities(X: Any, model: Model) -> Array:
    outputs = model.predict_proba(X, n_jobs=1)
    return np.hstack(outputs) if isinstance(outputs, list) else outputs


def _indexed(X: pd.DataFrame, model: Model, score: Callable[[Any, Model], Array]) -> Any:
    values = score(X, model)
    if values.ndim == 2:
        return pd.DataFrame(values, X.index, dtype=values.dtype if values.dtype == object else None)
    # The type of text must not depend on whether a partition has rows.
    dtype = pd.Series(model.classes_).dtype if model.is_classifier else None
    return pd.Series(values, X.index, dtype, model.target_name)


def _by_class(slots: pd.DataFrame, start: int, classes: Array) -> pd.DataFrame:
    return slots.iloc[:, start : start + len(classes)].set_axis(classes, axis=1)
