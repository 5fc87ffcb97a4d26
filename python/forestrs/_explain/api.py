"""Divides each prediction among the columns."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._input.columns import Numbers
from .._input.series import as_narwhals
from .._input.tables import Source, is_sparse
from .._model import Model, as_model
from .._render.formatting import spell
from .._types import Array, Floats
from .._utils.validation import choice, threads


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each column's part in each prediction: `base_values + values.sum(axis=1)` is the prediction.

    Attributes
    ----------
    values
        Rows by columns for one numeric target. Otherwise rows by columns by `output_names`.
    base_values
        What is predicted when no column is known, for each row: `values` without its second axis.
    feature_names
        The columns, in the model's order.
    data
        Rows by columns of the explained values. It holds floats if all the columns are numbers,
        and otherwise objects: levels, dates and numbers, with `None` for a gap.
    output_names
        The classes, or the outputs, as text. One numeric target has one name too.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    data: Array
    output_names: list[str]

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draws the explanation with matplotlib. It takes `plot_explanation`'s options."""
        from .._plot.api import plot_explanation

        return plot_explanation(self, *args, **options)

    def to_shap(self) -> Any:
        """The same numbers as a `shap.Explanation`, for shap's own plots."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the package shap: pip install shap") from error
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=_as_shap_holds(self.data),
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim == 3 else None,
        )

    def __repr__(self) -> str:
        n_rows, n_columns = self.data.shape
        return f"<Explanation: {n_rows} rows, {n_columns} columns, of {self.output_names}>"


def _as_shap_holds(data: Array) -> Array:
    """shap's plots take NaN for a gap among numbers, and cannot sort anything beside text."""
    if data.dtype != object:
        return data
    data = data.copy()
    for column in data.T:
        is_gap = np.array([value is None for value in column], bool)
        if all(isinstance(value, Real) for value in column[~is_gap]):
            column[is_gap] = np.nan
        else:
            column[:] = ["missing" if value is None else spell(value) for value in column]
    return data


def explain(model: Any, X: Any, method: str = "shap", *, n_jobs: int | None = None) -> Explanation:
    """Divides the prediction for each row of `X` among its columns.

    Parameters
    ----------
    model
        A fitted estimator or a `Model`. A classifier's probabilities are explained.
    X
        Any table that `predict` takes.
    method
        `"shap"` gives exact path-dependent SHAP values. `"path"` credits each split on the row's
        path with the change in value that it makes, which is quicker but favours deep splits.
    n_jobs
        The number of threads. The default is the estimator's, or else all cores.
    """
    n_threads = threads(getattr(model, "n_jobs", None) if n_jobs is None else n_jobs)
    method, model = choice("method", method, ("shap", "path")), as_model(model)
    cells = model._encode(X)
    if method not in model._explainers:
        model._explainers[method] = _core.Explainer(model._core, method, n_threads)
    explainer = model._explainers[method]
    credits, base = explainer.explain(cells, n_threads), explainer.base_values
    slots = base.shape if model.is_classifier or len(base) > 1 else ()
    values = credits.reshape(-1, model.n_features_in_, *slots)
    base_values = np.full((len(values), *slots), base)
    return Explanation(
        values, base_values, model.feature_names, _raw_values(model, X), _output_names(model)
    )


def _output_names(model: Model) -> list[str]:
    if model.n_outputs_ == 1:
        names = model._labels[0] if model.is_classifier else [model.target_name or "y"]
        return list(map(str, names))
    if not model.is_classifier:
        return [f"y{output}" for output in range(model.n_outputs_)]
    return [f"y{at}={label}" for at, labels in enumerate(model._labels) for label in labels]


def _raw_values(model: Model, X: Any) -> Array:
    names = model.feature_names
    source, places = model._encode.open(X.toarray() if is_sparse(X) else X)
    are_numbers = set(model._schema.kinds) == {"number"}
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
