"""The result of `explain_interactions`: its arrays, its tables and its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._render.formatting import count
from .._types import Array, Axes, Floats, Indices
from .._utils.docstrings import documented, public
from .._utils.validation import whole
from .calibrated import row_ends
from .choices import chosen_output, chosen_row, column_position
from .explanation import Explanation, plot_explanation
from .tables import as_frame, long_columns, row_table, say_row, spread_of, summary_table


@public
@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Each pair of columns' part in each prediction. It prints as a table.

    As in shap, a pair's interaction is halved between its two entries of `values`, and the diagonal
    holds each column's effect alone. Tables and pictures show a pair once, with both halves.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features, n_features)
        With `pairs`, it is (n_rows, n_pairs), and with `mean_abs`, (n_features, n_features). A
        classifier, or several numeric targets, add a last axis that follows `output_names`.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        What is predicted when no column is known.
    predictions : ndarray of the same shape
        Each row's prediction, as in `Explanation`.
    feature_names : list of str
        The columns, in the model's order.
    data : ndarray of shape (n_rows, n_features) or None
        The explained values, as in `Explanation`. A mean keeps none.
    output_names : list of str
        The classes, or the outputs, as text. One numeric target has one name too.
    level_orders : dict
        By categorical column, its levels from low to high, or `None` if they have no order.
    pairs : list of pairs of str, or None
        The pairs that were chosen, if any.

    Examples
    --------
    >>> import forestrs
    >>> X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
    >>> tree = forestrs.DecisionTreeRegressor().fit(X, [100, 100, 100, 260])
    >>> forestrs.explain_interactions(tree, X, pairs=[("rooms", "area")])
    Effects on y in 4 rows
    <BLANKLINE>
                  mean size  lowest  highest
    rooms & area       40.0   -40.0    +40.0
    """

    values: Floats
    base_values: Floats
    predictions: Floats
    feature_names: list[str]
    data: Array | None
    output_names: list[str]
    level_orders: dict[str, list[Any] | None]
    pairs: list[tuple[str, str]] | None

    @documented(like=plot_explanation)
    def plot(
        self,
        row: int | None = None,
        *,
        output: Any = None,
        max_features: int = 12,
        ax: Axes | None = None,
    ) -> Axes:
        """Draws a map of the pairs: their mean sizes, or their effects in one row.

        Parameters
        ----------
        output : str, int or None
            A class or output, by name, or else by position. The default is the row's predicted
            class; for all rows, the last class; and the first of several numeric outputs.
        max_features : int
            How many columns to show. Those of the strongest pairs come first.
        """
        from .._plot.interactions import draw_pairs

        if not len(self.base_values):
            raise ValueError("The interactions have no rows to draw.")
        at, subject = self._output(output, row := self._row(row))
        firsts, seconds = self._terms()
        effects = self._effects(firsts, seconds, at)
        own = np.abs(effects).mean(axis=0) if row is None else effects[row]
        most, is_signed = whole("max_features", max_features, 1), row is not None
        return draw_pairs(ax, self.feature_names, firsts, seconds, own, most, subject, is_signed)

    @documented(like=Explanation.plot_dependence)
    def plot_dependence(
        self, feature: Any, other: Any, *, output: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draws a pair's effect in each row against one of its columns, coloured by the other.

        Parameters
        ----------
        other : str or int
            The pair's other column. If it is `feature` again, that column's effect alone is drawn.
        """
        from .._plot.scatter import Column, draw_scatter

        if self.data is None or not len(self.data):
            raise ValueError("There are no rows to draw. Explain some, with mean_abs=False.")
        names, (at, subject) = self.feature_names, self._output(output)
        i, j = column_position("feature", feature, names), column_position("other", other, names)
        effects = self._effects(np.array([i]), np.array([j]), at)[:, 0]
        own, by = (Column(names[k], self.data[:, k], self.level_orders) for k in (i, j))
        kind = "effect alone" if i == j else "joint effect"
        return draw_scatter(ax, own, effects, None if i == j else by, f"{kind} on", subject)

    @documented(like=Explanation.to_text)
    def to_text(self, row: int | None = None, *, output: Any = None, max_pairs: int = 20) -> str:
        """Lists the largest effects, of pairs and of columns alone.

        Parameters
        ----------
        output : str, int or None
            A class or output, by name, or else by position. The default is the row's predicted
            class; for all rows, the last class; and the first of several numeric outputs.
        max_pairs : int
            How many to list, largest first.
        """
        at, subject = self._output(output, row := self._row(row))
        most, rows = whole("max_pairs", max_pairs, 1), count(len(self.base_values), "row")
        if not len(self.base_values):
            return f"Effects on {subject} in 0 rows"
        firsts, seconds = self._terms()
        effects = self._effects(firsts, seconds, at, row)
        names = _Joined(self.feature_names, firsts, seconds, " alone")
        if row is None or self.data is None:
            columns = {"mean size": effects[0]} if self.data is None else spread_of(effects)
            return summary_table(f"Effects on {subject} in {rows}", names, columns, most)
        cells = _Joined(
            say_row(self.feature_names, self.data[row], self.level_orders), firsts, seconds, ""
        )
        base, prediction = self.base_values[row].flat[at], self.predictions[row].flat[at]
        ends = {} if self.pairs else row_ends(base, effects[0], prediction)
        return row_table(f"Effects on {subject} in row {row}", names, cells, effects[0], ends, most)

    def to_dict(self) -> dict[str, Array]:
        """Lays out the effects as a long table, with a line for each row, pair and output.

        Each pair comes once, with both halves. A column paired with itself is its effect alone.

        Returns
        -------
        dict of ndarray
            The columns `row` (but not for a mean), `feature`, `other`, `output` (if there are
            several) and `effect`.
        """
        firsts, seconds = self._terms()
        names, effects = np.array(self.feature_names, object), self._effects(firsts, seconds)
        labels = {"feature": names[firsts], "other": names[seconds]}
        return long_columns(effects, labels, self.output_names, has_rows=self.data is not None)

    def to_frame(self) -> Any:
        """Lays out the effects as a long table, with the columns of `to_dict`.

        Returns
        -------
        pandas.DataFrame
            A line for each row, pair and output.
        """
        return as_frame(self.to_dict())

    def __repr__(self) -> str:
        return self.to_text()

    def _row(self, row: Any) -> int | None:
        if self.data is not None:
            return chosen_row(row, len(self.data))
        if row is not None:
            raise ValueError("A mean has no rows to choose from. Explain with mean_abs=False.")
        return None

    def _output(self, output: Any, row: int | None = None) -> tuple[int, str]:
        at, are_classes = chosen_output(output, self.output_names, self.base_values)
        if are_classes and output is None and row is not None and self.data is not None:
            at = int(self.predictions[row].argmax())
        return at, "probability of " * are_classes + self.output_names[at]

    def _terms(self) -> tuple[Indices, Indices]:
        """The positions of the two columns of each pair, taken once."""
        if self.pairs is None:
            firsts, seconds = np.triu_indices(len(self.feature_names))
            return firsts, seconds
        places = {name: at for at, name in enumerate(self.feature_names)}
        once = {frozenset(pair): pair for pair in self.pairs}.values()
        firsts, seconds = np.array([[places[name] for name in pair] for pair in once]).T
        return firsts, seconds

    def _effects(
        self, firsts: Indices, seconds: Indices, output: int | None = None, row: int | None = None
    ) -> Floats:
        """Both halves of these pairs, as rows by pairs, and by outputs unless one is chosen."""
        values = self.values[None] if self.data is None else self.values
        values = values[..., None] if self.base_values.ndim == 1 else values
        values = values if row is None else values[row : row + 1]
        values = values if output is None else values[..., output]
        if self.pairs is None:
            halves = values[:, firsts, seconds]
        else:
            names, places = self.feature_names, {frozenset(p): k for k, p in enumerate(self.pairs)}
            wanted = [(names[i], names[j]) for i, j in zip(firsts, seconds, strict=True)]
            if lacking := [pair for pair in wanted if frozenset(pair) not in places]:
                raise ValueError(f"The pair {lacking[0]} was not explained. Add it to pairs.")
            halves = values[:, [places[frozenset(pair)] for pair in wanted]]
        halves[:, firsts != seconds] *= 2
        return halves


class _Joined(Sequence[str]):
    """The labels of pairs. A wide table has millions, so each is made only when it is shown."""

    def __init__(self, labels: list[str], firsts: Indices, seconds: Indices, alone: str) -> None:
        self._labels, self._firsts, self._seconds, self._alone = labels, firsts, seconds, alone

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, at: Any) -> Any:
        i, j = self._firsts[at], self._seconds[at]
        return self._labels[i] + (self._alone if i == j else f" & {self._labels[j]}")
