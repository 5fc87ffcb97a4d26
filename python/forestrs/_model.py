"""The fitted model. Loading one and predicting from arrays or records needs only numpy."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from . import _core
from ._input.encoder import Encoder, count_rows
from ._input.label_types import class_array
from ._input.scalars import raw
from ._input.tables import is_sparse
from ._types import Array, Floats, Indices
from ._utils.validation import invalid, threads
from ._utils.warnings import warn

Record: TypeAlias = Mapping[str, Any] | Sequence[Any]


class Model:
    """A fitted tree or forest with its schema. It is immutable, and threads may share it.

    Get one from `estimator.model_` or `forestrs.load`. Where a method takes `n_jobs`, the default
    is all the available cores, and small batches use none but the caller's.
    """

    __slots__ = ("_classes", "_core", "_encode", "_explainers", "_is_single", "_labels", "_schema")

    def __init__(self, core: _core.Model) -> None:
        self._core = core
        self._schema = core.schema
        self._encode = Encoder(self._schema)
        self._explainers: dict[str, _core.Explainer] = {}  # by method, built on first use
        self._is_single = self._schema.n_outputs == 1
        self._classes = class_arrays(self._schema)
        self._labels: list[list[Any]] = [
            raw(labels) if array.dtype.kind in "mM" else array.tolist()
            for (labels, *_), array in zip(self._schema.classes, self._classes, strict=True)
        ]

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
        return bool(self._classes)

    @property
    def classes_(self) -> Array | list[Array]:
        """The classes in the order of `predict_proba`; a list of arrays for several outputs."""
        if not self._classes:
            raise AttributeError("A regression model has no classes_.")
        copies = [classes.copy() for classes in self._classes]
        return copies[0] if self._is_single else copies

    @property
    def n_features_in_(self) -> int:
        return self._schema.n_features

    @property
    def n_outputs_(self) -> int:
        return self._schema.n_outputs

    @property
    def n_trees(self) -> int:
        return self._core.n_trees

    @property
    def n_nodes(self) -> int:
        """The number of nodes in all the trees."""
        return self._core.n_nodes

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        return self._core.feature_importances(None)

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """The class or number of each row of a table."""
        return self._predictions(self._slots(X, n_jobs))

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Floats | list[Floats]:
        """Each row's probability of each class; a list of such arrays for several outputs."""
        if not self._classes:
            raise TypeError("A regression model has no probabilities. Use predict.")
        slots = self._slots(X, n_jobs)
        return slots if self._is_single else self._by_output(slots)

    def apply(self, X: Any, n_jobs: int | None = None) -> Indices:
        """The number of each row's leaf, with a column per tree if there are several.

        A row that halts at an inner node, or is divided there, gets that node's number.
        """
        nodes = self._core.apply(self._encode(X), threads(n_jobs))
        return nodes.ravel() if self.n_trees == 1 else nodes

    def encode(self, X: Any) -> Floats:
        """A table as the dense float64 matrix that the trees read, and that exports take.

        A level becomes its position in `levels`, a time its microseconds, and a gap or an unseen
        level NaN.
        """
        cells = self._encode(X.toarray() if is_sparse(X) else X)
        matrix = np.array(cells, np.float64, order="C")
        self._schema.check_columns(matrix.shape[1])
        return matrix

    def predict_quantiles(self, X: Any, q: Any, n_jobs: int | None = None) -> Floats:
        """Quantiles of each row's target, for a regression forest fitted with `quantiles=True`.

        `q` is a list of levels from 0 to 1, and the result is rows by levels. Several outputs
        give rows by outputs by levels. A single number for `q` drops the last axis.
        """
        levels = np.asarray(q)
        if levels.ndim > 1 or levels.dtype.kind not in "iuf":
            raise invalid("q", q, "one or more numbers from 0 to 1")
        values = self._core.predict_quantiles(
            self._encode(X), levels.ravel().tolist(), threads(n_jobs)
        )
        outputs = () if self._is_single else (self.n_outputs_,)
        return values.reshape(-1, *outputs, *levels.shape)

    def proximity(self, X: Any, Y: Any = None, n_jobs: int | None = None) -> Any:
        """A sparse matrix of the share of the trees in which two rows end in the same leaf.

        It has a row for each row of `X`, and a column for each row of `Y`, which is `X` by default.
        """
        rows = self._encode(X)
        others = rows if Y is None else self._encode(Y)
        parts = self._core.proximity(rows, others, threads(n_jobs))
        return proximity_matrix(parts, count_rows(others))

    def predict_one(self, record: Record) -> Any:
        """The class or number of one record, as a plain value; a list for several outputs.

        A record is a dict or named tuple, or a sequence in column order. `None` is missing.
        """
        slots, winners = self._answer(record)
        if self._is_single:
            return self._labels[0][winners[0]] if winners else slots[0]
        return [own[at] for own, at in zip(self._labels, winners, strict=True)] or slots

    def predict_proba_one(self, record: Record) -> dict[Any, float] | list[dict[Any, float]]:
        """A dict from class to probability for one record; a list of them for several outputs."""
        if not self._classes:
            raise TypeError("A regression model has no probabilities. Use predict_one.")
        slots = iter(self._answer(record)[0])
        if self._is_single:
            return dict(zip(self._labels[0], slots, strict=True))
        return [dict(zip(labels, slots, strict=False)) for labels in self._labels]

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the model file, to a path or to a binary stream.

        At a path, an older file stays whole if that fails, and otherwise passes on its owner,
        permissions and symbolic links.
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
        """The bytes of the model file, which `forestrs.load` also reads."""
        return self._core.to_bytes()

    def _answer(self, record: Record) -> tuple[list[float], list[int]]:
        """A record's slots, and its winning classes."""
        predict = self._core.predict_record
        answer = predict(record, False) or predict(self._encode.record(record), True)
        assert answer is not None
        slots, winners, warnings = answer
        for message in warnings:
            warn(message)
        return slots, winners

    def _slots(self, X: Any, n_jobs: int | None) -> Floats:
        """Each row's numbers, or its probabilities, for one output after another."""
        return self._core.predict(self._encode(X), threads(n_jobs))

    def _predictions(self, slots: Floats) -> Array:
        return self._decode(self._core.winners(slots) if self._classes else slots)

    def _decode(self, targets: Array) -> Array:
        """Rows by outputs of numbers or class positions, in the form that users gave `y`."""
        if not self._classes:
            return targets.ravel() if self._is_single else targets
        if self._is_single:
            return self._classes[0].take(targets.ravel())
        outputs = [classes[own] for classes, own in zip(self._classes, targets.T, strict=True)]
        # numpy would turn one output's numbers into another's text.
        is_mixed = len({labels.dtype.kind for labels in outputs}) > 1
        return np.column_stack(
            [labels.astype(object) if is_mixed else labels for labels in outputs]
        )

    def _by_output(self, slots: Floats) -> list[Floats]:
        return np.split(
            slots, np.cumsum([len(labels) for labels in self._labels[:-1]], dtype=int), axis=1
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._core.to_bytes(),)

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def __repr__(self) -> str:
        task = "classifier" if self._classes else "regressor"
        return f"<Model: {task}, {self.n_trees} trees, {self.n_nodes} nodes>"


def as_model(fitted: Any) -> Model:
    """The model of a fitted estimator, or a `Model` itself."""
    if isinstance(fitted, Model):
        return fitted
    if not hasattr(fitted, "_model"):
        raise TypeError(
            f"Expected a fitted forestrs estimator or Model, not a {type(fitted).__name__}. "
            "Convert a scikit-learn tree or forest with forestrs.from_sklearn."
        )
    model: Model = fitted._model()
    return model


def load(path: str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO) -> Model:
    """Reads what `save` wrote: from a path, from the bytes themselves, or from a binary stream.

    It runs no code, and raises ValueError if the file is bad.
    """
    if isinstance(path, str | os.PathLike):
        with open(path, "rb") as file:
            # numpy reads into huge pages, which is quicker than reading bytes.
            return _from_bytes(np.fromfile(file, np.uint8) if file.seekable() else file.read())
    if isinstance(path, io.TextIOBase):
        raise TypeError("A model file is binary. Open it with mode 'rb'.")
    return _from_bytes(path.read() if hasattr(path, "read") else path)


# Pickles name this function, so it must keep its name and module.
def _from_bytes(data: Any) -> Model:
    core = _core.Model.from_bytes(np.frombuffer(data, np.uint8))
    try:
        return Model(core)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the model: its classes are corrupt ({error}).") from None


def proximity_matrix(parts: tuple[Floats, Array, Array], n_columns: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array(parts, shape=(len(parts[2]) - 1, n_columns))


def class_arrays(schema: _core.Schema) -> list[Array]:
    """Each output's classes, in the type that they were given in."""
    return [class_array(raw(labels), dtype) for labels, _, _, dtype in schema.classes]
