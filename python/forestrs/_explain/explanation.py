"""The result of `explain`: its arrays, its tables, its pictures, and its form for shap."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from .._render.effects import is_missing
from .._render.formatting import count, spell
from .._types import Array, Axes, Floats
from .._utils.docstrings import documented, public
from .._utils.validation import whole
from .calibrated import row_ends
from .choices import chosen_output, chosen_row, column_position
from .tables import as_frame, long_columns, row_table, say_row, spread_of, summary_table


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
    from .._plot.canvas import chart, keep_literal, shorten, shorten_apart, size_for_rows
    from .._plot.explanation import draw_swarm, draw_waterfall

    n_rows, n_columns = explanation.data.shape
    if not n_rows:
        raise ValueError("The explanation has no rows to draw.")
    row = chosen_row(row, n_rows)
    effects, ends, subject = _of_output(explanation, row, output)
    subject = shorten(subject, 52)
    names, orders = explanation.feature_names, explanation.level_orders
    short = shorten_apart(names, 28)
    n_shown = min(n_columns, whole("max_features", max_features, 1))
    ax = chart(ax, (8.0, size_for_rows(max(n_shown, 5) + max(len(ends), 2))[1]))
    if row is None:
        draw_swarm(
            ax, short, explanation.data, [orders.get(name) for name in names], effects, n_shown
        )
        subject = f"effect on {subject}"
    else:
        values = explanation.data[row]
        labels = [
            f"{name} is missing" if is_missing(value) else f"{name} = {shorten(cell, 24)}"
            for name, value, cell in zip(short, values, say_row(names, values, orders), strict=True)
        ]
        draw_waterfall(ax, labels, effects[row], ends, n_shown)
    keep_literal([ax.set_xlabel(subject)])
    return ax


def _of_output(
    explanation: Explanation, row: int | None, output: Any
) -> tuple[Floats, dict[str, float], str]:
    """The chosen output's effects, the ends of any chosen row's, and what to call it."""
    names = explanation.output_names
    values = explanation.values.reshape(*explanation.data.shape, len(names))
    bases = explanation.base_values.reshape(-1, len(names))
    at, are_classes = chosen_output(output, names, bases)
    ends = {}
    if row is not None:
        predicted = explanation.predictions[row].ravel()
        at = int(predicted.argmax()) if are_classes and output is None else at
        ends = row_ends(bases[row, at], values[row, :, at], predicted[at], explanation._start)  # noqa: SLF001
    return values[..., at], ends, "probability of " * are_classes + names[at]


@public
@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each column's part in each prediction: `base_values + values.sum(axis=1)` is the prediction.

    It prints as a table. Under a calibration, the sum may differ from `predictions`: see
    docs/explaining.md#calibrated-models.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        Two axes for one numeric target. Otherwise the third follows `output_names`.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        What is predicted when no column is known. With a background, it is that table's mean.
    feature_names : list of str
        The columns, in the model's order.
    data : ndarray of shape (n_rows, n_features)
        The explained values. It holds floats if all the columns are numbers, and otherwise objects:
        levels, dates and numbers, with `None` for a missing value.
    output_names : list of str
        The classes, or the outputs, as text. One numeric target has one name too.
    level_orders : dict
        By categorical column, its levels from low to high, or `None` if they have no order.

    Examples
    --------
    >>> import forestrs
    >>> X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
    >>> tree = forestrs.DecisionTreeRegressor().fit(X, [90, 110, 190, 210])
    >>> why = forestrs.explain(tree, {"rooms": [3], "area": ["north"]})
    >>> why.base_values.round(), why.values.round()
    (array([150.]), array([[ 50., -10.]]))
    >>> why
    Effects on y in row 0
    <BLANKLINE>
                value  effect
    average             150.0
    rooms       3       +50.0
    area        north   -10.0
    prediction          190.0
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    data: Array
    output_names: list[str]
    level_orders: dict[str, list[Any] | None] = field(default_factory=dict)
    _calibrated: Floats | None = None
    _start: str = "average"  # what the base value is called

    @property
    def predictions(self) -> Floats:
        """Each row's number or probabilities, after any calibration, shaped as `base_values`."""
        if self._calibrated is not None:
            return self._calibrated
        totals: Floats = self.base_values + self.values.sum(axis=1)
        return totals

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

    @documented(like=plot_explanation)
    def plot_dependence(
        self, feature: Any, *, color: Any = None, output: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draws a column's effect in each row against its raw value there.

        Parameters
        ----------
        feature : str or int
            The column, by name or position. It may hold numbers, levels, times and missing values.
        color : str, int or None
            Another column to colour the rows by. An interaction shows as bands of colour.
        output : str, int or None
            A class or output, by name, or else by position. The default is the last class, or the
            first of several numeric outputs.
        ax : matplotlib.axes.Axes or None
            Where to draw. `None` makes a new figure.
        """
        from .._plot.scatter import Column, draw_scatter

        def column(at: int) -> Column:
            return Column(names[at], self.data[:, at], self.level_orders)

        if not len(self.data):
            raise ValueError("The explanation has no rows to draw.")
        names, (effects, _, subject) = self.feature_names, _of_output(self, None, output)
        at = column_position("feature", feature, names)
        by = None if color is None else column(column_position("color", color, names))
        return draw_scatter(ax, column(at), effects[:, at], by, "effect on", subject)

    @documented(like=plot_explanation)
    def to_text(self, row: int | None = None, *, output: Any = None, max_features: int = 20) -> str:
        """Lists how the columns add up to one row's prediction, or their sizes in all the rows.

        Parameters
        ----------
        row : int or None
            The position of the row. `None` sums up all the rows, unless there is only one.

        Returns
        -------
        str
            A table, for a font of fixed width.
        """
        row, most = chosen_row(row, len(self.data)), whole("max_features", max_features, 1)
        names, (effects, ends, subject) = self.feature_names, _of_output(self, row, output)
        if row is None:
            title = f"Effects on {subject} in {count(len(effects), 'row')}"
            return summary_table(title, names, spread_of(effects), most) if len(effects) else title
        title, cells = (
            f"Effects on {subject} in row {row}",
            say_row(names, self.data[row], self.level_orders),
        )
        return row_table(title, names, cells, effects[row], ends, most)

    def to_dict(self) -> dict[str, Array]:
        """Lays out the effects as a long table, with a line for each row, column and output.

        Returns
        -------
        dict of ndarray
            The columns `row` (its position), `feature`, `value` (as in `data`), `output` (if there
            are several) and `effect`.
        """
        effects = self.values.reshape(*self.data.shape, len(self.output_names))
        labels = {"feature": np.array(self.feature_names, object), "value": self.data}
        return long_columns(effects, labels, self.output_names)

    def to_frame(self) -> Any:
        """Lays out the effects as a long table, with the columns of `to_dict`.

        Returns
        -------
        pandas.DataFrame
            A line for each row, column and output.
        """
        return as_frame(self.to_dict())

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
        return self.to_text()


def _as_shap_holds(data: Array) -> Array:
    """shap's plots take NaN for a missing number, and cannot sort anything beside text."""
    if data.dtype != object:
        return data
    data = data.copy()
    for column in data.T:
        is_none = np.array([value is None for value in column], bool)
        if all(isinstance(value, Real) for value in column[~is_none]):
            column[is_none] = np.nan
        else:
            column[:] = ["missing" if value is None else spell(value) for value in column]
    return data
