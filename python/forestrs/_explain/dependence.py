"""Partial dependence: how the prediction follows one column or two, with the others held."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from .. import _core
from .._input.decoder import rarer
from .._input.encoder import count_rows
from .._input.index import warn_of_other_order
from .._input.weights import read_weights
from .._model import Model, as_model, best_of, parts
from .._render.formatting import aligned, amount, percent, printable, say_value
from .._types import Array, Axes, Floats, GridColumn
from .._utils.docstrings import documented, public
from .._utils.validation import flag, invalid, threads, whole
from .api import _output_names
from .choices import output_position
from .grid import grid_column

# The default number of values, for one column and for each of two.
_POINTS = {1: 50, 2: 20}


@documented()
def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    *,
    grid: Any = None,
    n_points: int | None = None,
    missing: bool = True,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> PartialDependence:
    """Sets a column to each of some values in all the rows, and averages the predictions.

    The result is that of editing the table and predicting, but is computed in the trees. See
    docs/dependence.md.

    Parameters
    ----------
    features : str, int or pair
        A column, by name or position, or two.
    grid : list, pair of lists or None
        The raw values to try, with `None` for a missing one. For two columns, a list or `None` for
        each. By default they come from `X`: numbers and times from its 1st percentile to its 99th,
        and its commonest levels.
    n_points : int or None
        The most known values in a default grid. `None` is 50, or 20 for each of two columns.
    missing : bool
        Whether a default grid ends with a missing value, if `X` has any in that column.
    sample_weight : column of float or None
        How much each row counts in the average.
    n_jobs : int or None
        The number of threads. `None` is the estimator's, or else all cores.

    Returns
    -------
    PartialDependence
        The grid, the average prediction at each point, and each row's own.

    Examples
    --------
    >>> import forestrs
    >>> X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
    >>> tree = forestrs.DecisionTreeRegressor().fit(X, [90, 110, 190, 210])
    >>> by_area = forestrs.partial_dependence(tree, X, "area")
    >>> by_area.grid, by_area.average
    (array(['north', 'south'], dtype=object), array([140., 160.]))
    """
    n_threads = threads(getattr(best_of(model), "n_jobs", None) if n_jobs is None else n_jobs)
    model = as_model(model)
    wanted = list(features) if isinstance(features, list | tuple | np.ndarray) else [features]
    if len(wanted) not in _POINTS:
        raise invalid("features", features, "one column or two")
    grids = [grid] if len(wanted) == 1 else [None, None] if grid is None else grid
    if not isinstance(grids, list | tuple) or len(grids) != len(wanted):
        raise invalid("grid", grid, "a pair of lists, one for each column")
    most = _POINTS[len(wanted)] if n_points is None else whole("n_points", n_points, 2)
    warn_of_other_order(X, sample_weight=sample_weight)
    core, schema, encode, _ = parts(model)
    # `individual` reads the cells later, and the user's array may have changed by then.
    table = deepcopy(encode(X, n_threads))
    schema.check_columns(table.shape[1])
    if not (n_rows := count_rows(table)):
        raise ValueError("There are no rows to average over.")
    columns = [
        grid_column(model, table, feature, given, most, flag("missing", missing))
        for feature, given in zip(wanted, grids, strict=True)
    ]
    if len({column.position for column in columns}) < len(columns):
        raise invalid("features", features, "two different columns")
    points = [(column.position, column.cells.tolist()) for column in columns]
    weights, names = read_weights(sample_weight, n_rows), _output_names(model)
    slots = (len(names),) if model.is_classifier or len(names) > 1 else ()
    shape = (*(len(column.cells) for column in columns), *slots)
    return PartialDependence(
        [column.name for column in columns],
        columns[0].values if len(columns) == 1 else tuple(column.values for column in columns),
        _core.partial_dependence(core, table, points, weights, n_threads).reshape(shape),
        names,
        model,
        columns,
        partial(_core.individual_dependence, core, table, points, n_threads),
    )


@public
@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence:
    """What a model predicts as one column or two are set to each point of a grid.

    `partial_dependence` returns one. It prints as a table.

    Attributes
    ----------
    features : list of str
        The one or two columns.
    grid : ndarray of shape (n_points,), or a pair of them
        Raw values. Numbers are floats, with NaN for a missing one. Levels, booleans and times are
        objects, with `None`.
    average : ndarray of shape (n_points,) or (n_points, n_outputs)
        The mean prediction at each point. Two columns have an axis each. A classifier, or several
        numeric targets, add a last axis that follows `output_names`.
    individual : ndarray of shape (n_rows, n_points, ...)
    output_names : list of str
        The classes, or the outputs, as text. One numeric target has one name too.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> by_width = forestrs.partial_dependence(forest, X, "petal width (cm)", n_points=10)
    >>> by_width.average.shape, by_width.individual.shape
    ((10, 3), (150, 10, 3))
    >>> by_width.plot().figure.savefig("dependence.png")
    """

    features: list[str]
    grid: Array | Any
    average: Floats
    output_names: list[str]
    _model: Model
    _columns: list[GridColumn]
    _curves: Callable[[], Floats]

    @cached_property
    def individual(self) -> Floats:
        """Each row's own curve (ICE), with the bits of `predict`. It is computed on first use."""
        return self._curves().reshape(-1, *self.average.shape)

    @documented()
    def plot(self, *, output: Any = None, individual: int = 0, ax: Axes | None = None) -> Axes:
        """Draws a curve for numbers and times, dots for levels, or a map for two columns.

        Parameters
        ----------
        output : str, int or None
            A class or output, by name, or else by position. The default for two classes is the
            model's `positive`, or else the rarer. Of more classes, the ten that move most are
            drawn, but on a map or with `individual` only the rarest.
            Of several numeric outputs, it is the first.
        individual : int
            How many rows' own curves to draw behind the average of one column, evenly through `X`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from .._plot.dependence import draw_dependence

        n_curves = whole("individual", individual, 0)
        if n_curves and len(self._columns) > 1:
            raise ValueError("Rows' own curves can be drawn for one column, and not for two.")
        shape = (*(len(column.cells) for column in self._columns), -1)
        drawn = self._outputs(output, is_alone=bool(n_curves) or len(self._columns) > 1)
        curves = np.empty((0, shape[0]))
        if n_curves:
            every = self.individual.reshape(len(self.individual), *shape)[..., drawn[0]]
            curves = every[np.unique(np.linspace(0, len(every) - 1, n_curves).round().astype(int))]
        names = [self.output_names[at] for at in drawn]
        average = self.average.reshape(shape)[..., drawn]
        return draw_dependence(ax, self._columns, average, curves, names, self._model.is_classifier)

    def _outputs(self, output: Any, *, is_alone: bool) -> list[int]:
        model, n_outputs = self._model, len(self.output_names)
        if output is not None:
            return [output_position(output, self.output_names)]
        if rule := parts(model).core.threshold:
            return [rule[0]]
        if not model.is_classifier:
            return [0]
        shares = self.average.reshape(-1, n_outputs).mean(axis=0)
        if n_outputs == 2:
            return [rarer(shares)]
        return [int(shares.argmin())] if is_alone else list(range(n_outputs))

    def __repr__(self) -> str:
        spelt = [[say_value(value) for value in column.values] for column in self._columns]
        averages = self.average.reshape(-1, len(self.output_names))
        say = percent if self._model.is_classifier else partial(amount, spread=np.ptp(averages))
        rows = [
            [*point, *map(say, own)] for point, own in zip(product(*spelt), averages, strict=True)
        ]
        head = [printable(name) for name in (*self.features, *self.output_names)]
        return "\n".join(aligned([head, *rows], n_left=len(spelt)))
