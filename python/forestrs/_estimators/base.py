"""What every estimator does: fit through a learner, and predict through its `Model`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, BinaryIO, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from .._input.index import warn_of_other_order
from .._input.tables import is_sparse, open_table
from .._input.targets import encode_targets
from .._input.weights import read_weights
from .._model import Model, as_model, parts
from .._nodes import Nodes
from .._policies import NAMED, with_options
from .._types import Array, ClassLabels, Floats, Probabilities, ProbabilityByClass, Record
from .._utils.docstrings import documented
from .._utils.validation import invalid, is_whole, one_per_row, threads
from .._utils.warnings import advise
from .constructor import with_constructor
from .learner import Fitted, Learner
from .reading import Data
from .settings import TreeSpec

type Seed = int | np.random.Generator | np.random.RandomState | None
type Weights = Mapping[Any, float]
type ClassWeight = Weights | Sequence[Weights] | Literal["balanced", "balanced_subsample"] | None


@with_constructor
class Estimator(BaseEstimator):
    """The base of trees and forests. A subclass says what to grow, in `_spec` and `_learner`.

    Parameters
    ----------
    random_state : int, numpy Generator, RandomState or None
        A whole number below 2³² gives the same model on every fit. `None` draws from numpy's global
        state.
    verbose : int
        1 or more shows a progress bar.

    Attributes
    ----------
    model_ : Model
        The immutable fitted model, which is all that a service needs. See docs/serving.md#model.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the table had any.
    n_outputs_ : int
        The number of target columns.
    is_categorical_ : ndarray of shape (n_features,) or None
    feature_importances_ : ndarray of shape (n_features,)
    """

    random_state: Seed = None
    n_jobs: int | None = None
    verbose: int = 0

    model_: Model = field(init=False)
    n_features_in_: int = field(init=False)
    feature_names_in_: Array = field(init=False)
    n_outputs_: int = field(init=False)
    _views_: dict[str, Any] = field(init=False)

    _classifies: ClassVar[bool]
    __metadata_request__fit: ClassVar[dict[str, str]] = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def _spec(self) -> TreeSpec:
        """What each tree is."""
        raise NotImplementedError

    def _learner(self) -> Learner:
        """The learner of one fit. It takes its seed from `random_state`."""
        raise NotImplementedError

    def _class_weight(self) -> ClassWeight:
        return None

    @documented()
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fits to a raw table. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        sample_weight : column of float or None
            One weight per row. In the ordinary bootstrap, these are the probabilities of the draw.
            See docs/input.md#weights.
        groups : column or None
            One label per row, such as its customer. A forest's trees draw whole groups, so that
            out-of-bag results speak of new groups, and pruning holds whole groups out. See
            docs/sampling.md#groups.
        X_val : table or None
            The rows that `pruning="reduced_error"` prunes on, in place of a held-out share.
        y_val : column, table or None
            The targets of `X_val`.

        Returns
        -------
        self
            The estimator, now fitted.
        """
        learner = self._learner()
        data = learner.reader.read(X, y, sample_weight, X_val, y_val, groups=groups)
        if getattr(y, "shape", ())[1:] == (1,) and learner.expects_flat_y:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            advise(message, DataConversionWarning)
        return self._adopt(learner.learn(data) | {"_contents_": data.contents(learner.n_threads)})

    def set_params(self, **params: Any) -> Self:
        """Sets parameters, and options of `pruning` and `missing` such as `pruning__cp`.

        Parameters
        ----------
        params : dict
            The new values, by name. See docs/migration.md#searches.

        Returns
        -------
        self
            The estimator.
        """
        for name in NAMED.keys() & vars(self).keys():
            keys = [key for key in params if key.startswith(f"{name}__")]
            if options := {key.partition("__")[2]: params.pop(key) for key in keys}:
                value = params.get(name, getattr(self, name))
                is_default = name not in params and value == getattr(type(self), name)
                params[name] = with_options(name, value, options, is_default)
        super().set_params(**params)
        return self

    def _seed(self) -> int:
        state: Any = self.random_state
        if is_whole(state) and 0 <= state < 2**32:
            return int(state)
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**32))
        if state is None or isinstance(state, np.random.RandomState):
            return int(check_random_state(state).randint(2**32, dtype=np.uint32))
        raise invalid(
            "random_state", state, "None, a whole number in [0, 2**32), or a numpy generator"
        )

    def _adopt(self, fitted: Fitted) -> Self:
        """Replaces all the fitted state, in one step that cannot be interrupted halfway."""
        model: Model = fitted["model_"]
        _, schema, _, decode = parts(model)
        fitted = fitted | {
            "n_features_in_": model.n_features_in_,
            "n_outputs_": model.n_outputs_,
            "_views_": {},
        }
        if schema.named and "feature_names_in_" not in fitted:
            fitted["feature_names_in_"] = np.array(model.feature_names, dtype=object)
        if model.is_classifier:
            counts = [len(labels) for labels in decode.labels]
            fitted["classes_"] = model.classes_
            fitted["n_classes_"] = counts[0] if len(counts) == 1 else counts
        # Only what the last fit left goes: a user's subclass may have fitted attributes of its own.
        stale = vars(self).get("_fitted_names_", ())
        kept = {name: value for name, value in vars(self).items() if name not in stale}
        self.__dict__ = kept | fitted | {"_fitted_names_": tuple(fitted)}
        return self

    def _model(self) -> Model:
        if "model_" not in self.__dict__:
            check_is_fitted(self, "model_")
        return self.model_

    def _view[T](self, name: str, build: Callable[[Model], T]) -> T:
        """Something derived from the model on first use, so that `fit` does not pay for it."""
        model = self._model()
        if name not in self._views_:
            self._views_[name] = build(model)
        view: T = self._views_[name]
        return view

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_views_": {}} if "_views_" in state else state

    def get_metadata_routing(self) -> Any:
        """Says what scikit-learn should route here. `fit` takes `groups` without being asked.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The requests of each method.
        """
        requests = super().get_metadata_routing()
        if "groups" in requests.fit.requests:  # A subclass's `fit` may lack them.
            requests.fit.add_auto_request("groups")
        return requests

    def __sklearn_tags__(self) -> Any:
        tags, spec = super().__sklearn_tags__(), self._spec()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = spec.parameters.missing != "error"
        tags.target_tags.multi_output = not spec.needs_one_output
        return tags

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        shares = self._view(
            "importances", lambda model: parts(model).core.feature_importances(threads(self.n_jobs))
        )
        return np.array(shares)

    @property
    def is_categorical_(self) -> Array | None:
        """A mask of the categorical columns, or `None` if there are none."""
        mask = np.array([kind == "categorical" for kind in parts(self._model()).schema.kinds])
        return mask if mask.any() else None

    @documented(like=Model.predict)
    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Predicts the class or number of each row of a table."""
        return self._model().predict(X, self.n_jobs)

    @documented(like=Model.predict_one)
    def predict_one(self, record: Record) -> Any:
        """Predicts the class or number of one record, sooner than a table of one row."""
        return self._model().predict_one(record)

    @documented(like=Model.save)
    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the model file, which `forestrs.load` reads."""
        self._model().save(path)


# With `as_model`, these two are all that other layers use of an estimator's private side.
as_model.register(Estimator, Estimator._model)


def was_fitted_on(fitted: Estimator | Model, X: Any, y: Any) -> bool | None:
    """Whether these are the training rows, in any order. None if only their number is known."""
    own = parts(model := as_model(fitted))
    if contents := getattr(fitted, "_contents_", None):
        targets = encode_targets(y, own.schema, allows_new=True)
        return Data(own.schema, own.encode(X, None), targets).contents(None) == tuple(contents)
    # The first root tells of their number, by its draws or else by its rows.
    root = Nodes.of(model)
    n_rows = round(float(root.weight[0] if model.n_trees > 1 else root.rows[0]))
    return None if open_table(X).n_rows == n_rows else False


def learner_of(estimator: Estimator) -> Learner:
    """The learner that `estimator.fit` would use."""
    return estimator._learner()


def adopt[E: Estimator](estimator: E, fitted: Fitted) -> E:
    """Makes `estimator` a fitted one, as the last step of `fit` does."""
    return estimator._adopt(fitted)


@with_constructor
class Classifier(ClassifierMixin, Estimator):
    """What classification trees and forests share.

    Parameters
    ----------
    criterion : "gini", "entropy", "log_loss", "gain_ratio" or "misclassification"
        The impurity that splits reduce. `"log_loss"` is entropy. See docs/algorithms.md#criteria.
    class_weight : dict, list of dict, "balanced", "balanced_subsample" or None
        Each class's weight, which multiplies `sample_weight`; a list of dicts for several outputs.
        `"balanced"` evens out the classes' rows in a tree, and their sums of `sample_weight` in a
        forest. `"balanced_subsample"`, for forests only, evens out each tree's draws.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The observed classes, sorted; a list of arrays for several outputs.
    n_classes_ : int
        The number of classes; a list for several outputs.
    """

    class_weight: ClassWeight = None

    classes_: ClassLabels = field(init=False)
    n_classes_: int | Any = field(init=False)

    _classifies: ClassVar[bool] = True
    __metadata_request__predict_proba: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def _class_weight(self) -> ClassWeight:
        return self.class_weight

    @documented(like=Model.predict_proba)
    def predict_proba(self, X: Any, check_input: bool = True) -> Probabilities:
        """Predicts each row's probability of each class."""
        return self._model().predict_proba(X, self.n_jobs)

    @documented(like=Model.predict_proba)
    def predict_log_proba(self, X: Any) -> Probabilities:
        """Predicts the natural logarithm of each row's probability of each class."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            if isinstance(probabilities, list):
                return [np.log(output) for output in probabilities]
            return np.log(probabilities)

    @documented(like=Model.predict_proba_one)
    def predict_proba_one(self, record: Record) -> ProbabilityByClass:
        """Predicts one record's probability of each class."""
        return self._model().predict_proba_one(record)

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measures the accuracy on a table.

        Returns
        -------
        float
            The weighted share of the rows that are predicted rightly, in every output.
        """
        schema = parts(self._model()).schema
        truths = encode_targets(y.toarray() if is_sparse(y) else y, schema, allows_new=True)
        guesses = encode_targets(self.predict(X), schema, allows_new=True)
        one_per_row("y", len(truths), len(guesses))
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        if not len(truths):
            raise ValueError("There are no rows to score.")
        weights = read_weights(sample_weight, len(truths))
        return float(np.average((truths == guesses).all(axis=1), weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin, Estimator):
    """What regression trees and forests share.

    Parameters
    ----------
    criterion : "squared_error", "friedman_mse", "absolute_error" or "poisson"
        The impurity that splits reduce. `"friedman_mse"` is squared error. See
        docs/algorithms.md#criteria.
    """

    class_weight: ClassVar[None] = None  # as on scikit-learn's regressors

    _classifies: ClassVar[bool] = False

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measures R² on a table.

        Returns
        -------
        float
            The weighted R² of the predictions, averaged over the outputs.
        """
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))
