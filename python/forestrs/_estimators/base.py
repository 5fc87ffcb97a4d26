"""What every estimator does: fit without side effects, and predict through its `Model`."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._input.encoder import Encoder, count_rows
from .._input.features import learn_features, with_new_levels
from .._input.index import warn_of_other_order
from .._input.tables import is_sparse
from .._input.targets import encode_targets, learn_targets
from .._model import Model, Record, class_arrays
from .._types import Array, Cells, Floats
from .._utils.validation import invalid, is_whole, one_per_row, threads
from .constructor import with_constructor
from .params import TreeParameters, tree_settings
from .training import Data, Training, progress_bar
from .weights import class_weights, read_weights


@with_constructor
class Estimator(BaseEstimator):
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    __metadata_request__fit: ClassVar[dict[str, str]] = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def _template(self) -> tuple[TreeParameters, str, str]:
        """The trees' parameters, algorithm and splitter."""
        raise NotImplementedError

    def _train(self, data: Data) -> dict[str, Any]:
        """The fitted attributes. It must leave the estimator untouched."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fits to a raw table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X
            An array, list, sparse matrix, or pandas, Polars or Arrow table. Columns may hold
            numbers, text, categories, booleans, dates and durations, with gaps.
        y
            One column, or one per output.
        sample_weight
            One weight per row. With a bootstrap, these are the probabilities of the draw.
        check_input
            Accepted, here and in prediction, for scikit-learn code. Input is always checked.
        X_val, y_val
            The rows that `pruning="reduced_error"` prunes on, in place of a held-out share.
        """
        data = self._read(X, y, sample_weight, X_val, y_val)
        if getattr(y, "shape", ())[1:] == (1,) and self._expects_flat_y():
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        return self._adopt(self._train(data))

    def _expects_flat_y(self) -> bool:
        return self._template()[0]._needs_one_output()

    def _read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any = None,
        y_val: Any = None,
        n_known: Mapping[int, int] | None = None,
    ) -> Data:
        """Encodes a fit's input. `n_known` is as in `learn_features`."""
        tree = self._template()[0]
        is_multiway = isinstance(tree.branching, str) and tree.branching == "multiway"
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        if (schema := self._fixed_schema()) is not None:
            schema = schema if is_multiway else with_new_levels(schema, X)
            cells, targets = Encoder(schema)(X, by_rows=False), encode_targets(y, schema)
        else:
            features = learn_features(
                X, tree.categorical_features, is_multiway=is_multiway, n_known=n_known or {}
            )
            learnt = learn_targets(y, classifies=isinstance(self, Classifier))
            schema = _core.Schema(features.names, features.kinds, learnt.described, learnt.name)
            cells, targets = features.cells, learnt.values
        n_rows = count_rows(cells)
        one_per_row("y", len(targets), n_rows)
        validation = _read_validation(X_val, y_val, schema)
        return Data(schema, cells, targets, read_weights(sample_weight, n_rows), validation)

    def _fixed_schema(self) -> _core.Schema | None:
        """The schema that new trees must share with existing ones, if any."""
        return None

    def _training(self, data: Data, class_weight: Any) -> Training:
        if class_weight is not None:
            counted = None if data.weights is None else self._balanced_by(data.weights)
            weights = class_weights(class_weight, class_arrays(data.schema), data.targets, counted)
            if data.weights is not None:
                weights *= data.weights
            data = replace(data, weights=weights)
        return Training(data, tree_settings(*self._template(), data.schema, data.targets))

    def _balanced_by(self, weights: Floats) -> Array:
        """How much each row counts under `class_weight="balanced"`: as in scikit-learn's trees."""
        return weights > 0

    def _grow(self, training: Training, seeds: Sequence[int]) -> tuple[_core.Model, list[Array]]:
        with progress_bar(len(seeds), self.verbose) as progress:
            return training.grow(seeds, threads(self.n_jobs), progress)

    def _seed(self) -> int:
        state = self.random_state
        if is_whole(state) and 0 <= state < 2**32:
            return int(state)
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**32))
        if state is None or isinstance(state, np.random.RandomState):
            return int(check_random_state(state).randint(2**32, dtype=np.uint32))
        raise invalid(
            "random_state", state, "None, a whole number in [0, 2**32), or a numpy generator"
        )

    def _adopt(self, fitted: dict[str, Any]) -> Self:
        """Replaces all the fitted state, in one step that cannot be interrupted halfway."""
        model: Model = fitted["model_"]
        fitted = fitted | {
            "n_features_in_": model.n_features_in_,
            "n_outputs_": model.n_outputs_,
            "_views_": {},
        }
        if model._schema.named and "feature_names_in_" not in fitted:
            fitted["feature_names_in_"] = np.array(model.feature_names, dtype=object)
        if model.is_classifier:
            counts = [len(labels) for labels in model._labels]
            fitted["classes_"] = model.classes_
            fitted["n_classes_"] = counts[0] if len(counts) == 1 else counts
        # Only what the last fit left goes: a subclass may have fitted attributes of its own.
        stale = getattr(self, "_fitted_names_", ())
        kept = {name: value for name, value in vars(self).items() if name not in stale}
        self.__dict__ = kept | fitted | {"_fitted_names_": tuple(fitted)}
        return self

    def _model(self) -> Model:
        if "model_" not in self.__dict__:
            check_is_fitted(self, "model_")
        model: Model = self.model_
        return model

    def _view(self, name: str, build: Callable[[Model], Any]) -> Any:
        """Something derived from the model on first use, so that `fit` does not pay for it."""
        model = self._model()
        if name not in self._views_:
            self._views_[name] = build(model)
        return self._views_[name]

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_views_": {}} if "_views_" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tree = getattr(self, "tree", self)
        tags.input_tags.allow_nan = getattr(tree, "missing", None) != "error"
        tags.target_tags.multi_output = not (
            isinstance(tree, TreeParameters) and tree._needs_one_output()
        )
        return tags

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        shares = self._view(
            "importances", lambda model: model._core.feature_importances(threads(self.n_jobs))
        )
        return np.array(shares)

    @property
    def is_categorical_(self) -> Array | None:
        """A mask of the categorical columns, or None if there are none."""
        mask = np.array([kind == "categorical" for kind in self._model()._schema.kinds])
        return mask if mask.any() else None

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The class or number of each row. Frames are matched by column name."""
        return self._model().predict(X, self.n_jobs)

    def predict_one(self, record: Record) -> Any:
        """The prediction for a dict by column name, or a sequence, as a plain value."""
        return self._model().predict_one(record)

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the fitted model to one file or binary stream, which `forestrs.load` reads."""
        self._model().save(path)


def _read_validation(X_val: Any, y_val: Any, schema: _core.Schema) -> tuple[Cells, Floats] | None:
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("Give both X_val and y_val, or neither.")
    cells, targets = Encoder(schema)(X_val), encode_targets(y_val, schema)
    one_per_row("y_val", len(targets), count_rows(cells), table="X_val")
    return cells, targets.ravel()


@with_constructor
class Classifier(ClassifierMixin, Estimator):
    class_weight: Any = None

    __metadata_request__predict_proba: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def predict_proba(self, X: Any, check_input: bool = True) -> Floats | list[Floats]:
        """Each row's probability of each of `classes_`; a list of arrays for several outputs."""
        return self._model().predict_proba(X, self.n_jobs)

    def predict_log_proba(self, X: Any) -> Floats | list[Floats]:
        """The natural logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            if isinstance(probabilities, list):
                return [np.log(output) for output in probabilities]
            return np.log(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of the rows that are predicted rightly, in every output."""
        schema = self._model()._schema
        truths = encode_targets(y.toarray() if is_sparse(y) else y, schema, allows_new=True)
        guesses = encode_targets(self.predict(X), schema, allows_new=True)
        one_per_row("y", len(truths), len(guesses))
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        if not len(truths):
            raise ValueError("There are no rows to score.")
        weights = read_weights(sample_weight, len(truths))
        return float(np.average((truths == guesses).all(axis=1), weights=weights))

    def predict_proba_one(self, record: Record) -> dict[Any, float] | list[dict[Any, float]]:
        """A dict from class to probability, for a dict by column name or a sequence."""
        return self._model().predict_proba_one(record)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin, Estimator):
    class_weight: ClassVar[None] = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted R² of the predictions, averaged over the outputs."""
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))
