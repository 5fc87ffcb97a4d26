"""Divides each prediction among the columns."""

from typing import Any, Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from .._input.columns import Numbers
from .._input.series import as_narwhals
from .._input.tables import Source, is_sparse
from .._model import Model, as_model, parts
from .._types import Array
from .._utils.docstrings import documented
from .._utils.validation import choice, threads
from .explanation import Explanation

type Method = Literal["shap", "path"]

# An explainer is built on first use, and lasts as long as its model.
_explainers: WeakKeyDictionary[Model, dict[str, _core.Explainer]] = WeakKeyDictionary()


@documented()
def explain(
    model: Any, X: Any, method: Method = "shap", *, n_jobs: int | None = None
) -> Explanation:
    """Divides the prediction for each row among its columns.

    A classifier's probabilities are explained. See docs/explaining.md#shap-values.

    Parameters
    ----------
    method : "shap" or "path"
        `"shap"` gives exact path-dependent SHAP values. `"path"` credits each split on the row's
        path with the change in value that it makes, which is quicker but favours deep splits.
    n_jobs : int or None
        The number of threads. `None` is the estimator's, or else all cores.

    Returns
    -------
    Explanation
        Each column's part in each prediction.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> why = forestrs.explain(forest, X[:1])
    >>> why.feature_names[why.values[0, :, 0].argmax()]
    'petal width (cm)'
    """
    n_threads = threads(getattr(model, "n_jobs", None) if n_jobs is None else n_jobs)
    choice("method", method, get_args(Method.__value__))
    model = as_model(model)
    core, _, encode, _ = parts(model)
    cells, built = encode(X, n_threads), _explainers.setdefault(model, {})
    if method not in built:
        built[method] = _core.Explainer(core, method, n_threads)
    explainer = built[method]
    credits, base = explainer.explain(cells, n_threads), explainer.base_values
    slots = base.shape if model.is_classifier or len(base) > 1 else ()
    values = credits.reshape(-1, model.n_features_in_, *slots)
    base_values = np.full((len(values), *slots), base)
    return Explanation(
        values, base_values, model.feature_names, _raw_values(model, X), _output_names(model)
    )


def _output_names(model: Model) -> list[str]:
    by_output = parts(model).decode.labels
    if model.n_outputs_ == 1:
        names = by_output[0] if model.is_classifier else [model.target_name or "y"]
        return list(map(str, names))
    if not model.is_classifier:
        return [f"y{output}" for output in range(model.n_outputs_)]
    return [f"y{at}={label}" for at, labels in enumerate(by_output) for label in labels]


def _raw_values(model: Model, X: Any) -> Array:
    names, own = model.feature_names, parts(model)
    source, places = own.encode.open(X.toarray() if is_sparse(X) else X)
    are_numbers = set(own.schema.kinds) == {"number"}
    if are_numbers and (matrix := source.matrix) is not None:
        return np.array(matrix, dtype=np.float64)
    data = np.empty((source.n_rows, len(names)), np.float64 if are_numbers else object)
    for at, name in enumerate(names):
        data[:, at] = _raw_column(source, places[at], name) if places[at] >= 0 else None
    return data


def _raw_column(source: Source, at: int, name: str) -> Array:
    column = source.read(at, name)
    kind, coded = column.kind if isinstance(column, Numbers) else None, column.coded()
    values = [value.date() for value in coded.values] if kind == "date" else coded.values
    raw: Array = np.array([*values, None], dtype=object)[coded.codes]
    # A column is read in UTC, so only its own library still knows its time zone.
    if kind == "zoned_datetime" and (series := as_narwhals(source.column(at))) is not None:
        given = np.array(series.to_list(), dtype=object)
        np.copyto(raw, given, where=coded.codes >= 0)
    return raw
