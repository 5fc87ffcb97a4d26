"""A target column beside a model's predictions of it, from which a report is made."""

import warnings
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._estimators.base import Classifier
from .._input.decoder import class_position, rarer
from .._input.groups import read_groups
from .._input.scalars import plain, raw
from .._input.tables import open_table
from .._input.targets import learn_targets, point_out_new_classes, refuse_other_type
from .._input.weights import read_weights
from .._model import Model, as_model, parts
from .._render.formatting import count, label, spell
from .._types import Array, Floats, Indices
from .._utils.validation import invalid, one_per_row, real, whole
from .metrics import Judged
from .report import Report, report_on


def _predict(model: Any, X: Any, classifies: bool) -> tuple[Any, Any]:
    """The predictions, and a classifier's probabilities."""
    if not classifies:
        return model.predict(X), None
    methods = [getattr(type(model), name, None) for name in ("predict", "predict_proba")]
    # Unless a pipeline or a subclass has its own say, one walk through the trees gives both.
    if not isinstance(model, Model) and methods != [Classifier.predict, Classifier.predict_proba]:
        return model.predict(X), model.predict_proba(X)
    own = parts(as_model(model))
    slots = own.slots(X, None if isinstance(model, Model) else model.n_jobs)
    return own.decode.predictions(slots), own.decode.probabilities(slots)


@dataclass(frozen=True)
class Predictions:
    rows: Indices
    guesses: Array  # numbers, or positions among all the classes
    classes: Indices | None = None  # the position of each column of probabilities
    probabilities: Floats | None = None

    def take(self, kept: Array) -> Predictions:
        shares = None if self.probabilities is None else self.probabilities[kept]
        return Predictions(self.rows[kept], self.guesses[kept], self.classes, shares)


@dataclass(frozen=True)
class Options:
    """What all reports take. `evaluate` describes them."""

    positive: Any = None
    threshold: float | None = None
    sample_weight: Any = None
    output: int | None = None
    groups: Any = None


class Truth:
    """One target column. Its classes grow to include those that only the model knows."""

    def __init__(self, y: Any, model: Any, options: Options) -> None:
        output, self._options = options.output, options
        self.classifies = model.is_classifier if isinstance(model, Model) else is_classifier(model)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # advice for fitting
            targets = learn_targets(y, classifies=self.classifies)
        self.n_rows, self._n_outputs = targets.values.shape
        if output is None and self._n_outputs > 1:
            raise ValueError(f"y has {self._n_outputs} columns. Choose one, as in output=0.")
        self._output = 0 if output is None else whole("output", output, 0)
        if self._output >= self._n_outputs:
            raise invalid("output", output, f"below {self._n_outputs}")
        self._name, self.values = targets.name, targets.values[:, self._output]
        self._classes: list[Any] = []
        if not isinstance(targets.described, int):
            self._classes = list(raw(targets.described[self._output]["labels"]))
            self.values = self.values.astype(np.intp)
        elif len(missing := np.flatnonzero(~np.isfinite(self.values))):
            raise ValueError(f"y is missing or infinite at row {missing[0]}. Drop such rows.")
        self.weights = _checked(read_weights(options.sample_weight, self.n_rows))
        self.groups = read_groups(options.groups, self.n_rows)
        # A model's own threshold is already in its predictions.
        self._stored = (
            (model.positive, model.threshold) if isinstance(model, Model) else (None, None)
        )

    def check_length(self, X: Any) -> None:
        one_per_row("y", self.n_rows, open_table(X).n_rows)
        if not self.n_rows:
            raise ValueError("There are no rows to evaluate.")

    def positions(self, classes: Array) -> Indices:
        """Where each of a model's classes is among these."""
        known = {plain(own, "y"): at for at, own in enumerate(self._classes)}
        refuse_other_type(self._classes[0], classes.tolist()[0])
        for own in classes:
            if known.setdefault(plain(own, "y"), len(known)) == len(self._classes):
                self._classes.append(own)
        return np.array([known[plain(own, "y")] for own in classes])

    def point_out_new_classes(self, part: Predictions) -> None:
        if part.classes is not None:
            new = np.setdiff1d(np.arange(len(self._classes)), part.classes)
            if len(new):
                point_out_new_classes(
                    *([self._classes[at] for at in own] for own in (new, part.classes))
                )

    def predict(self, model: Any, X: Any, rows: Indices) -> Predictions:
        guesses, probabilities = _predict(model, X, self.classifies)
        guesses = np.asarray(guesses).reshape(len(rows), -1)
        if guesses.shape[1] != self._n_outputs:
            raise ValueError(f"y has {self._n_outputs} outputs, and the model {guesses.shape[1]}.")
        guesses = guesses[:, self._output]
        if not self.classifies:
            return Predictions(rows, guesses)
        labels = model.classes_
        if self._n_outputs > 1:
            labels, probabilities = labels[self._output], probabilities[self._output]
        classes = self.positions(labels)
        distinct, codes = np.unique(guesses, return_inverse=True)
        return Predictions(rows, self.positions(distinct)[codes], classes, probabilities)

    def out_of_bag(self, model: Model, slots: Floats) -> Predictions:
        """From each row's slots, or NaN where every tree drew it."""
        rows = np.flatnonzero(~np.isnan(slots[:, 0]))
        if not self.classifies:
            return Predictions(rows, slots[rows, 0])
        classes = self.positions(model.classes_)
        guesses = classes[parts(model).decode.winners(slots[rows])[:, 0]]
        return Predictions(rows, guesses, classes, slots[rows])

    def report(self, folds: list[Predictions], method: str) -> Report:
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        folds = [part.take(kept) for part in folds if (kept := weights[part.rows] > 0).any()]
        if not folds:
            raise ValueError("No row was held out. Use more trees or more rows.")
        rows = np.concatenate([part.rows for part in folds])
        guesses = np.concatenate([part.guesses for part in folds])
        judged, classes = Judged(self.values[rows], guesses, weights[rows]), self._classes
        if self.classifies:
            judged, classes = self._with_sorted_classes(judged, folds)
        judged, threshold = self._decided(judged, classes)
        # A repeated splitter predicts a row several times, which is no further evidence.
        n_rows, is_weighted = len(np.unique(rows)), self.weights is not None
        of_target = f" of {self._name}" if self._name else ""
        title = f"{method}{of_target} on {count(n_rows, 'weighted ' * is_weighted + 'row')}"
        groups = None if self.groups is None else self.groups[rows]
        if groups is not None:
            title += f" in {count(len(np.unique(groups)), 'group')}"
        if threshold is not None and judged.positive is not None:
            title += f", with {label(classes[judged.positive])} from {spell(threshold)}"
        ends = pairwise(accumulate((len(part.rows) for part in folds), initial=0))
        return report_on(
            judged,
            title=title,
            n_rows=n_rows,
            groups=groups,
            folds=[slice(*pair) for pair in ends] if len(folds) > 1 else [],
            classes=classes,
            threshold=threshold,
            is_weighted=is_weighted,
        )

    def _with_sorted_classes(
        self, judged: Judged, folds: list[Predictions]
    ) -> tuple[Judged, list[Any]]:
        blocks = [np.zeros((len(part.rows), len(self._classes))) for part in folds]
        for block, part in zip(blocks, folds, strict=True):
            block[:, part.classes] = part.probabilities
        keys: list[Any] = [plain(own, "y") for own in self._classes]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        places: Array = np.argsort(order)
        actual, guesses = places[judged.actual.astype(np.intp)], places[judged.guesses]
        judged = Judged(actual, guesses, judged.weights, np.concatenate(blocks)[:, order])
        return judged, [self._classes[at] for at in order]

    def _decided(self, judged: Judged, classes: list[Any]) -> tuple[Judged, float | None]:
        """Of two classes, one is made positive. Also returns the threshold that then holds."""
        positive, threshold = self._options.positive, self._options.threshold
        if len(classes) != 2 or judged.probabilities is None:
            if positive is not None or threshold is not None:
                found = f"has {len(classes)}" if classes else "holds numbers"
                raise ValueError(
                    f"positive and threshold need two classes, but the target {found}."
                )
            return judged, None
        stored_class, stored = self._stored
        if (named := stored_class if positive is None else positive) is None:
            at = rarer(np.bincount(judged.actual, minlength=2))
        else:
            at = class_position("positive", named, classes)
        if threshold is None:
            is_own = stored is not None and at == class_position("positive", stored_class, classes)
            return replace(judged, positive=at), stored if is_own else None
        if not 0 <= (threshold := real("threshold", threshold)) <= 1:
            raise invalid("threshold", threshold, "from 0 to 1")
        guesses = np.where(judged.probabilities[:, at] >= threshold, at, 1 - at)
        return replace(judged, guesses=guesses, positive=at), threshold


def _checked(weights: Floats | None) -> Floats | None:
    if weights is None:
        return None
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise ValueError(
            f"Parameter 'sample_weight' is {weights[bad[0]]} at row {bad[0]}. Weights must be "
            "finite, not negative."
        )
    if not weights.any():
        raise ValueError("Parameter 'sample_weight' is zero for all rows. Give some a weight.")
    return weights
