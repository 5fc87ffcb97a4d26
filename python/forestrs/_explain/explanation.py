"""The result of `explain`: its arrays, its picture, and its form for shap."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._render.formatting import spell
from .._types import Array, Axes, Floats
from .._utils.docstrings import documented, public
from .._utils.validation import invalid, is_whole, whole


@documented()
def plot_explanation(
    explanation: Explanation,
    row: int | None = None,
    *,
    output: Any = None,
    max_features: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draws how the columns add up to one row's prediction, or their parts in all the rows.

    Parameters
    ----------
    explanation : Explanation
        What `explain` returned.
    row : int or None
        The position of the row. `None` draws all the rows, unless there is only one.
    output : str, int or None
        A class or output, by name, or else by position. The default is the row's predicted class;
        for all rows, the last class; and the first of several numeric outputs.
    max_features : int
        How many columns to show, largest first.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> ax = forestrs.plot_explanation(forestrs.explain(forest, X), row=0)
    >>> ax.figure.savefig("why.png")
    """
    from .._plot.canvas import chart, keep_literal, shorten, size_for_rows
    from .._plot.explanation import draw_swarm, draw_waterfall, say_cell

    n_rows, n_columns = explanation.data.shape
    if not n_rows:
        raise ValueError("The explanation has no rows to draw.")
    row = 0 if row is None and n_rows == 1 else row
    if row is not None and not (is_whole(row) and -n_rows <= row < n_rows):
        raise invalid("row", row, f"None or a position below {n_rows}")
    values = explanation.values.reshape(n_rows, n_columns, -1)
    bases = explanation.base_values.reshape(n_rows, -1)
    predictions = bases + values.sum(axis=1)
    are_classes = bases.shape[1] > 1 and np.allclose(predictions.sum(axis=1), 1)
    if output is not None:
        at = _output_position(output, explanation.output_names)
    elif are_classes:
        at = -1 if row is None else int(predictions[row].argmax())
    else:
        at = 0
    subject = "probability of " * are_classes + shorten(explanation.output_names[at])
    names = [shorten(name, 28) for name in explanation.feature_names]
    ax = chart(ax, size_for_rows(min(n_columns, whole("max_features", max_features, 1)) + 2))
    if row is None:
        draw_swarm(ax, names, explanation.data, values[:, :, at], max_features)
        subject = f"effect on {subject}"
    else:
        cells = map(say_cell, explanation.data[row])
        names = [f"{name} {shorten(cell, 28)}" for name, cell in zip(names, cells, strict=True)]
        draw_waterfall(ax, names, values[row, :, at], bases[row, at], max_features)
    keep_literal([ax.set_xlabel(subject)])
    return ax


def _output_position(output: Any, names: list[str]) -> int:
    for name in (str(output), spell(output)):
        if name in names:
            return names.index(name)
    if is_whole(output) and -len(names) <= output < len(names):
        return int(output)
    raise invalid("output", output, f"one of {names}, or a position")


@public
@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each column's part in each prediction: `base_values + values.sum(axis=1)` is the prediction.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        Two axes for one numeric target. Otherwise the third follows `output_names`.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        What is predicted when no column is known.
    feature_names : list of str
        The columns, in the model's order.
    data : ndarray of shape (n_rows, n_features)
        The explained values. It holds floats if all the columns are numbers, and otherwise objects:
        levels, dates and numbers, with `None` for a missing value.
    output_names : list of str
        The classes, or the outputs, as text. One numeric target has one name too.

    Examples
    --------
    >>> import forestrs
    >>> X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
    >>> tree = forestrs.DecisionTreeRegressor().fit(X, [90, 110, 190, 210])
    >>> why = forestrs.explain(tree, {"rooms": [3], "area": ["north"]})
    >>> why.base_values.round(), why.values.round()
    (array([150.]), array([[ 50., -10.]]))
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    data: Array
    output_names: list[str]

    @documented(like=plot_explanation)
    def plot(
        self,
        row: int | None = None,
        *,
        output: Any = None,
        max_features: int = 12,
        ax: Axes | None = None,
    ) -> Axes:
        """Draws how the columns add up to one row's prediction, or their parts in all the rows."""
        return plot_explanation(self, row, output=output, max_features=max_features, ax=ax)

    def to_shap(self) -> Any:
        """Converts the explanation for shap's own plots.

        Returns
        -------
        shap.Explanation
            It holds the same numbers.
        """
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
    """shap's plots take NaN for a missing number, and cannot sort anything beside text."""
    if data.dtype != object:
        return data
    data = data.copy()
    for column in data.T:
        is_missing = np.array([value is None for value in column], bool)
        if all(isinstance(value, Real) for value in column[~is_missing]):
            column[is_missing] = np.nan
        else:
            column[:] = ["missing" if value is None else spell(value) for value in column]
    return data
