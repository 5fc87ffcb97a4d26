"""Divides each prediction among the columns."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from .._core_types import Cells
from .._input.columns import Numbers
from .._input.encoder import count_rows
from .._input.series import as_narwhals
from .._input.tables import Source, is_sparse
from .._model import Model, as_model, parts
from .._types import Array, Floats
from .._utils.docstrings import documented
from .._utils.memory import free_bytes
from .._utils.validation import choice, flag, invalid, threads
from .calibrated import fold_line
from .choices import column_position
from .explanation import Explanation
from .interactions import Interactions

type Method = Literal["shap", "path"]

# An explainer is built on first use, and lasts as long as its model.
_explainers: WeakKeyDictionary[Model, dict[str, _core.Explainer]] = WeakKeyDictionary()
# A smaller result is not worth asking the system about.
_SMALL_BYTES = 1 << 26


@documented()
def explain(
    model: Any,
    X: Any,
    method: Method = "shap",
    *,
    background: Any = None,
    n_jobs: int | None = None,
) -> Explanation:
    """Divides the prediction for each row among its columns.

    A classifier's probabilities are explained. See docs/explaining.md#shap-values, and for a
    calibrated model docs/explaining.md#calibrated-models.

    Parameters
    ----------
    method : "shap" or "path"
        `"shap"` gives exact SHAP values. `"path"` credits each split on the row's path with the
        change in value that it makes, which is quicker but favours deep splits.
    background : table or None
        Rows to compare with, for interventional SHAP values: an absent column takes its value from
        each of them in turn. All are used, and about 100 usually serve. With `None`, the values
        are path-dependent: an absent column's splits are averaged by training weight.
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
    if background is not None and method != "shap":
        raise ValueError("A background needs method='shap'. Pass that, or background=None.")
    model = as_model(model)
    cells = parts(model).encode(X, n_threads)
    if background is None:
        explainer = _explainer(model, method, n_threads)
        credits, base = explainer.explain(cells, n_threads), explainer.base_values
    else:
        credits, base = _against(model, cells, background, n_threads)
    slots, core = _slots(model, base), parts(model).core
    values = credits.reshape(-1, model.n_features_in_, *slots)
    base = fold_line(model, values, base)
    return Explanation(
        values,
        np.full((len(values), *slots), base),
        model.feature_names,
        _raw_values(model, X),
        _output_names(model),
        _level_orders(model),
        core.predict(cells, n_threads).reshape(-1, *slots) if core.calibration else None,
        "average" if background is None else "background's average",
    )


@documented(like=explain)
def explain_interactions(
    model: Any, X: Any, *, pairs: Any = None, mean_abs: bool = False, n_jobs: int | None = None
) -> Interactions:
    """Divides the prediction for each row among its columns and their pairs.

    These are exact path-dependent SHAP interaction values. Each line of a row's matrix sums to that
    column's value from `explain`. See docs/explaining.md#interactions.

    Parameters
    ----------
    pairs : list of pairs of str or int, or None
        Keeps only these entries of each row's matrix. Columns go by name or position.
    mean_abs : bool
        Keeps only one matrix: the mean over the rows of the absolute values.

    Returns
    -------
    Interactions
        Each pair's part in each prediction.

    Raises
    ------
    MemoryError
        Before any work, if the result cannot fit.

    Examples
    --------
    >>> import forestrs
    >>> X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
    >>> tree = forestrs.DecisionTreeRegressor().fit(X, [100, 100, 100, 260])
    >>> forestrs.explain_interactions(tree, X).values[3].round()
    array([[40., 20.],
           [20., 40.]])
    """
    n_threads = threads(getattr(model, "n_jobs", None) if n_jobs is None else n_jobs)
    if flag("mean_abs", mean_abs) and pairs is not None:
        raise ValueError("Pass pairs or mean_abs=True, and not both.")
    model = as_model(model)
    names, outputs = model.feature_names, _output_names(model)
    places = None if pairs is None else _places(pairs, names)
    cells = parts(model).encode(X, n_threads)
    n_rows, terms = count_rows(cells), (len(places),) if places else (len(names), len(names))
    if mean_abs:
        # Beside the mean, each thread holds one row's matrix.
        n_held = 1 + min(n_rows, n_threads or _core.default_threads())
        _require_room(n_held * len(outputs), terms, "Choose some with pairs=[...]")
    else:
        remedy = "Explain fewer rows at a time" + ", or pass pairs=[...] or mean_abs=True" * (
            not places
        )
        _require_room(n_rows * len(outputs), terms, remedy)
    explainer = _explainer(model, "shap", n_threads)
    slots = _slots(model, explainer.base_values)
    if mean_abs:
        values = explainer.mean_abs_interactions(cells, n_threads).reshape(*terms, *slots)
    else:
        values = explainer.interactions(cells, places, n_threads).reshape(n_rows, *terms, *slots)
    base = fold_line(model, values, explainer.base_values)
    return Interactions(
        values,
        np.full((n_rows, *slots), base),
        parts(model).core.predict(cells, n_threads).reshape(n_rows, *slots),
        names,
        None if mean_abs else _raw_values(model, X),
        outputs,
        _level_orders(model),
        [(names[i], names[j]) for i, j in places] if places else None,
    )


def _explainer(model: Model, method: str, n_threads: int | None) -> _core.Explainer:
    built = _explainers.setdefault(model, {})
    if method not in built:
        built[method] = _core.Explainer(parts(model).core, method, n_threads)
    return built[method]


def _against(
    model: Model, cells: Cells, background: Any, n_threads: int | None
) -> tuple[Floats, Floats]:
    core, _, encode, _ = parts(model)
    with _blaming_background():
        others = encode(background, n_threads)
    try:
        return _core.Explainer.against(core, cells, others, n_threads)
    except ValueError:
        with _blaming_background():
            core.predict(others, n_threads)
        raise


@contextmanager
def _blaming_background() -> Iterator[None]:
    """The readers and the core call any table X, so their errors are told which table it was."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Parameter 'background' must be a table like X. {error}") from None


def _places(pairs: Any, names: list[str]) -> list[tuple[int, int]]:
    def is_list(thing: Any) -> bool:
        return isinstance(thing, Iterable) and not isinstance(thing, str | bytes)

    listed = [list(pair) if is_list(pair) else [] for pair in pairs] if is_list(pairs) else []
    if {len(pair) for pair in listed} != {2}:
        raise invalid("pairs", pairs, "a list of pairs of columns, such as [('age', 'income')]")
    return [
        (column_position("pairs", i, names), column_position("pairs", j, names)) for i, j in listed
    ]


def _require_room(n_copies: int, terms: tuple[int, ...], remedy: str) -> None:
    n_bytes = 8 * n_copies * math.prod(terms)
    if n_bytes > _SMALL_BYTES and n_bytes > (free := free_bytes()):
        raise MemoryError(
            f"The interactions of {math.prod(terms):,} pairs of columns would take "
            f"{n_bytes / 1e9:,.1f} GB here, but {free / 1e9:,.1f} GB are free. {remedy}."
        )


def _slots(model: Model, base: Floats) -> tuple[int, ...]:
    """The last axis of a result, which one numeric target lacks."""
    return base.shape if model.is_classifier or len(base) > 1 else ()


def _level_orders(model: Model) -> dict[str, list[Any] | None]:
    if parts(model).schema.is_numeric:
        return {}
    ordered = model.ordered_features
    levels = model.levels if ordered else {}
    free = [name for name, kind in model.feature_kinds.items() if kind == "categorical"]
    return dict.fromkeys(free) | {name: levels[name] for name in ordered}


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
