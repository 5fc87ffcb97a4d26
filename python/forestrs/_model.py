"""The fitted model. Loading one and predicting from arrays or records needs only numpy."""

import io
import os
from functools import singledispatch
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from . import _core
from ._core_types import Proximity
from ._input.decoder import Decoder, class_position
from ._input.encoder import Encoder, count_rows
from ._input.scalars import raw
from ._input.tables import is_sparse
from ._types import Array, ClassLabels, Floats, Indices, Probabilities, ProbabilityByClass, Record
from ._utils.docstrings import documented, public
from ._utils.validation import invalid, real, threads
from ._utils.warnings import warn


@public
class Model:
    """A fitted tree or forest with its schema. It is immutable, and threads may share it.

    Get one from `estimator.model_` or `forestrs.load`. Where a method takes `n_jobs`, small batches
    use no thread but the caller's. See docs/serving.md.

    Examples
    --------
    >>> import forestrs
    >>> X = {"plan": ["free", "free", "pro", "pro"], "age": [25, 52, None, 31]}
    >>> y = ["leaves", "leaves", "stays", "stays"]
    >>> model = forestrs.ID3Classifier().fit(X, y).model_
    >>> model.feature_kinds
    {'plan': 'categorical', 'age': 'number'}
    >>> model.predict_proba_one({"plan": "pro", "age": None})
    {'leaves': 0.0, 'stays': 1.0}
    """

    __slots__ = ("__weakref__", "_core", "_decode", "_encode", "_schema")

    def __init__(self, core: _core.Model | bytes) -> None:
        if isinstance(core, bytes):
            core = parts(_from_bytes(core)).core
        self._core = core
        self._schema = core.schema
        self._encode = Encoder(self._schema)
        self._decode = Decoder(core)

    @property
    def feature_names(self) -> list[str]:
        """The column names; `x0`, `x1` and so on if the training table had none."""
        return self._schema.names

    @property
    def feature_kinds(self) -> dict[str, str]:
        """By column: number, boolean, date, datetime, zoned_datetime, duration or categorical."""
        return dict(zip(self._schema.names, self._schema.kinds, strict=True))

    @property
    def levels(self) -> dict[str, list[Any]]:
        """The levels of each categorical column, in order. One that is left out has none."""
        every = ((name, self._schema.levels(at)) for at, name in enumerate(self._schema.names))
        return {name: raw(levels) for name, levels in every if levels is not None}

    @property
    def ordered_features(self) -> list[str]:
        """The categorical columns whose levels run from low to high, and split in that order."""
        names = self._schema.names
        return [names[at] for at in self._schema.ordered]

    @property
    def left_out_features(self) -> list[str]:
        """The columns that the model never reads, such as identifiers. A table may lack them."""
        names = self._schema.names
        return [names[at] for at in self._schema.left_out]

    @property
    def target_name(self) -> str | None:
        """The name of the target column, if it had one."""
        return self._schema.target_name

    @property
    def is_classifier(self) -> bool:
        """Whether the model predicts classes, and not numbers."""
        return bool(self._decode.classes)

    @property
    def classes_(self) -> ClassLabels:
        """The classes in the order of `predict_proba`; a list of arrays for several outputs."""
        if not self._decode.classes:
            raise AttributeError("A regression model has no classes_.")
        copies = [classes.copy() for classes in self._decode.classes]
        return copies[0] if self._decode.is_single else copies

    @property
    def calibration(self) -> dict[str, Any] | None:
        """A description of what corrects the trees' average, if anything does.

        Its `form` is `"line"`, with `intercept`, `slope`, `low` and `high`; or `"power"`, with
        `exponent`, `floor` and `factors` by class. See docs/serving.md#calibration.
        """
        if (own := self._core.calibration) is None:
            return None
        if "line" in own:
            return {"form": "line", **own["line"]}
        factors = dict(zip(self._decode.labels[0], own["power"]["factors"], strict=True))
        return {"form": "power", **own["power"], "factors": factors}

    @property
    def threshold(self) -> float | None:
        """The probability from which `positive` is predicted, if `with_threshold` set one."""
        rule = self._core.threshold
        return None if rule is None else rule[1]

    @property
    def positive(self) -> Any:
        """The class that `threshold` applies to, or `None` if there is no threshold."""
        rule = self._core.threshold
        return None if rule is None else self._decode.labels[0][rule[0]]

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._schema.n_features

    @property
    def n_outputs_(self) -> int:
        """The number of target columns."""
        return self._schema.n_outputs

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return self._core.n_trees

    @property
    def n_nodes(self) -> int:
        """The number of nodes in all the trees."""
        return self._core.n_nodes

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        return self._core.feature_importances(None)

    @documented()
    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Predicts the class or number of each row of a table.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            Classes come in the type that they were given in.
        """
        return self._decode.predictions(self._slots(X, n_jobs))

    @documented()
    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Probabilities:
        """Predicts each row's probability of each class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. Several outputs give a list of such arrays.
        """
        if not self._decode.classes:
            raise TypeError("A regression model has no probabilities. Use predict.")
        return self._decode.probabilities(self._slots(X, n_jobs))

    @documented()
    def apply(self, X: Any, n_jobs: int | None = None) -> Indices:
        """Finds each row's leaf, or the node where a missing value halts or divides it.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_trees)
            Node numbers, with a column per tree if there are several.
        """
        n_threads = threads(n_jobs)
        nodes = self._core.apply(self._encode(X, n_threads), n_threads)
        return nodes.ravel() if self.n_trees == 1 else nodes

    @documented()
    def encode(self, X: Any) -> Floats:
        """Encodes a table as the dense float64 matrix that the trees read, and that exports take.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            A level becomes its position in `levels`, a time its microseconds, and a missing value
            or an unseen level NaN.
        """
        cells = self._encode(X.toarray() if is_sparse(X) else X)
        matrix = np.array(cells, np.float64, order="C")
        self._schema.check_columns(matrix.shape[1])
        return matrix

    @documented()
    def predict_interval(self, X: Any, coverage: float = 0.9, n_jobs: int | None = None) -> Floats:
        """Predicts a range for each row's target, for a forest fitted with `oob_score=True`.

        The range holds the prediction, and is wider where the trees disagree. The forest's
        out-of-bag errors set its size. See docs/intervals.md.

        Parameters
        ----------
        coverage : float
            The share of new rows whose target should lie in its range, above 0 and below 1. If the
            forest was fitted with `sample_weight`, it is a share of their weight.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper bounds. They are infinite if there were too few training rows:
            90% needs 19, and 99% needs 199.
        """
        coverage, n_threads = real("coverage", coverage), threads(n_jobs)
        return self._core.predict_interval(self._encode(X, n_threads), coverage, n_threads)

    @documented()
    def predict_quantiles(self, X: Any, q: Any, n_jobs: int | None = None) -> Floats:
        """Predicts quantiles of each row's target, for a forest fitted with `quantiles=True`.

        For a range that holds a known share of the targets, use `predict_interval`.

        Parameters
        ----------
        q : float or list of float
            Which quantiles, from 0 to 1.

        Returns
        -------
        ndarray of shape (n_rows, len(q)) or (n_rows, n_outputs, len(q))
            A single number for `q` drops the last axis.
        """
        wanted = np.asarray(q)
        if wanted.ndim > 1 or wanted.dtype.kind not in "iuf":
            raise invalid("q", q, "one or more numbers from 0 to 1")
        n_threads = threads(n_jobs)
        values = self._core.predict_quantiles(
            self._encode(X, n_threads), wanted.ravel().tolist(), n_threads
        )
        outputs = () if self._decode.is_single else (self.n_outputs_,)
        return values.reshape(-1, *outputs, *wanted.shape)

    @documented()
    def proximity(self, X: Any, Y: Any = None, n_jobs: int | None = None) -> Any:
        """Measures the share of the trees in which two rows end in the same leaf.

        Parameters
        ----------
        Y : table or None
            The rows to compare with. `None` stands for `X`.

        Returns
        -------
        scipy.sparse.csr_array
            A row for each row of `X`, and a column for each row of `Y`.
        """
        n_threads = threads(n_jobs)
        rows = self._encode(X, n_threads)
        others = rows if Y is None else self._encode(Y, n_threads)
        proximity = self._core.proximity(rows, others, n_threads)
        return proximity_matrix(proximity, count_rows(others))

    @documented()
    def predict_one(self, record: Record) -> Any:
        """Predicts the class or number of one record, sooner than a table of one row.

        Returns
        -------
        object
            A plain Python value, or a list of them for several outputs.
        """
        slots, winners = self._answer(record)
        decode = self._decode
        if decode.is_single:
            return decode.labels[0][winners[0]] if winners else slots[0]
        return [own[at] for own, at in zip(decode.labels, winners, strict=True)] or slots

    @documented()
    def predict_proba_one(self, record: Record) -> ProbabilityByClass:
        """Predicts one record's probability of each class.

        Returns
        -------
        dict
            From class to probability. Several outputs give a list of such dicts.
        """
        decode = self._decode
        if not decode.classes:
            raise TypeError("A regression model has no probabilities. Use predict_one.")
        slots = iter(self._answer(record)[0])
        if decode.is_single:
            return dict(zip(decode.labels[0], slots, strict=True))
        return [dict(zip(labels, slots, strict=False)) for labels in decode.labels]

    @documented()
    def with_threshold(self, threshold: float | None, positive: Any = None) -> Model:
        """Makes a model of two classes that predicts one of them from a chosen probability on.

        Its probabilities are the same. See docs/evaluation.md#choosing-a-threshold.

        Parameters
        ----------
        threshold : float or None
            From 0 to 1. `None` goes back to the more probable class.
        positive : class
            The class that is predicted where its probability is at least `threshold`. It may be
            left out only if the model has a threshold already.

        Returns
        -------
        Model
            It shares the trees. Its file, its pickle and its ONNX export keep the threshold.
        """
        if threshold is None:
            return Model(self._core.with_threshold(None))
        labels = self._decode.labels
        if [len(own) for own in labels] != [2]:
            raise ValueError("A threshold needs a model that predicts one column of two classes.")
        at = class_position("positive", self.positive if positive is None else positive, labels[0])
        return Model(self._core.with_threshold((at, real("threshold", threshold))))

    def without_calibration(self) -> Model:
        """Makes a model that predicts the plain average of the trees.

        Returns
        -------
        Model
            It shares the trees. Any threshold stays, and now applies to other probabilities, so
            choose it again. Intervals go with the calibration that they were measured under.
        """
        return Model(self._core.with_calibration(None)) if self._core.calibration else self

    @documented()
    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the model file, which `forestrs.load` reads.

        Parameters
        ----------
        path : str, path or binary stream
            At a path, an older file stays whole if the writing fails, and otherwise passes on its
            owner, permissions and symbolic links. See docs/model-file.md.
        """
        if not isinstance(path, str | bytes | os.PathLike):
            path.write(self.to_bytes())
            return
        try:
            self._core.save(os.fsdecode(path))
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None

    def to_bytes(self) -> bytes:
        """Writes the model file to memory.

        Returns
        -------
        bytes
            What `save` would write. `forestrs.load` reads it.
        """
        return self._core.to_bytes()

    def _slots(self, X: Any, n_jobs: int | None) -> Floats:
        n_threads = threads(n_jobs)
        return self._core.predict(self._encode(X, n_threads), n_threads)

    def _answer(self, record: Record) -> tuple[list[float], list[int]]:
        """A record's slots, and its winning classes."""
        predict = self._core.predict_record
        answer = predict(record, False) or predict(self._encode.record(record), True)
        assert answer is not None
        slots, winners, warnings = answer
        for message in warnings:
            warn(message)
        return slots, winners

    def __reduce__(self) -> tuple[Any, ...]:
        # skops calls no function but an object's own class.
        return Model, (self._core.to_bytes(),)

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __repr__(self) -> str:
        task = "classifier" if self.is_classifier else "regressor"
        rule = "" if self.threshold is None else f", {self.positive!r} from {self.threshold}"
        calibrated = ", calibrated" if self._core.calibration else ""
        return f"<Model: {task}, {self.n_trees} trees, {self.n_nodes} nodes{calibrated}{rule}>"


class Parts(NamedTuple):
    """All that the rest of the package may use of a `Model`, beyond its public members."""

    core: _core.Model
    schema: _core.Schema
    encode: Encoder
    decode: Decoder

    def slots(self, X: Any, n_jobs: int | None) -> Floats:
        """One walk through the trees, from which `decode` gives classes and probabilities."""
        n_threads = threads(n_jobs)
        return self.core.predict(self.encode(X, n_threads), n_threads)


def parts(model: Model) -> Parts:
    return Parts(model._core, model._schema, model._encode, model._decode)


@singledispatch
def as_model(fitted: object) -> Model:
    """A `Model` itself, or that of a fitted estimator or search. `Estimator` registers its case."""
    if isinstance(fitted, Model):
        return fitted
    name = type(fitted).__name__
    if (best := best_of(fitted)) is fitted:
        raise TypeError(
            f"Expected a fitted forestrs estimator or Model, not a {name}. "
            + (
                _last_step("pipeline")
                if hasattr(fitted, "steps")
                else "Convert a scikit-learn tree or forest with forestrs.from_sklearn."
            )
        )
    if hasattr(best, "steps"):
        raise TypeError(
            f"The best estimator of this {name} is a pipeline, whose trees read other columns than "
            f"it does. {_last_step('search.best_estimator_')}"
        )
    return as_model(best)


def _last_step(pipeline: str) -> str:
    return f"Pass {pipeline}[-1], and for any table X pass {pipeline}[:-1].transform(X)."


def best_of(fitted: Any) -> Any:
    """The estimator that a search such as `GridSearchCV` refitted. Anything else is itself."""
    if hasattr(fitted, "best_estimator_"):
        return fitted.best_estimator_
    # Of scikit-learn's classes that refit, only the searches have an `error_score`.
    if not (hasattr(fitted, "refit") and hasattr(fitted, "error_score")):
        return fitted
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(fitted)
    raise ValueError(
        f"This {type(fitted).__name__} has refit=False, so it kept no model. Fit it with "
        "refit=True, or fit an estimator with its best_params_."
    )


@documented()
def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO,
    *,
    shared: bool = False,
) -> Model:
    """Reads a model file. It runs no code from the file, and imports nothing but numpy.

    Parameters
    ----------
    path : str, path, bytes or binary stream
        What `save` wrote, or what `Model.to_bytes` returned.
    shared : bool, default=False
        Whether to keep one copy of the trees for all of this user's processes that load the same
        model with ``shared=True``. The copy is a file in the temporary folder, so `path` may be
        replaced at any time. Workers that are forked after `load` share the trees without it.

    Returns
    -------
    Model
        It predicts the same bits as the model that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or comes from a later release.
    OSError
        If the file cannot be read, or the shared copy cannot be written.

    Examples
    --------
    >>> import forestrs
    >>> tree = forestrs.DecisionTreeRegressor().fit({"rooms": [1, 2, 4]}, [90.0, 120.0, 250.0])
    >>> tree.save("prices.forest")
    >>> forestrs.load("prices.forest").predict_one({"rooms": 5})
    250.0
    """
    if isinstance(path, str | os.PathLike):
        return _from_bytes(_read(path), shared)
    if isinstance(path, io.TextIOBase):
        raise TypeError("A model file is binary. Open it with mode 'rb'.")
    return _from_bytes(path.read() if hasattr(path, "read") else path, shared)


def _read(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        if not file.seekable():
            return file.read()
        # numpy reads into huge pages, which is quicker than reading bytes.
        size = os.fstat(file.fileno()).st_size
        data = np.empty(_core.apart(size), np.uint8)[:size]
        return data[: file.readinto(data.data)]


# Stored pickles name this function, so it must keep its name and module.
def _from_bytes(data: Any, shared: bool = False) -> Model:
    core = _core.Model.from_bytes(np.frombuffer(data, np.uint8), shared)
    try:
        return Model(core)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the model: its classes are corrupt ({error}).") from None


def proximity_matrix(proximity: Proximity, n_columns: int) -> Any:
    from scipy.sparse import csr_array

    starts = proximity["starts"]
    return csr_array(
        (proximity["values"], proximity["indices"], starts), shape=(len(starts) - 1, n_columns)
    )
