"""How an exported scikit-learn estimator reads each column, and which columns it cannot read."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.tree._classes import MAX_NUM_CATEGORIES

from .._model import Model, parts
from .._types import Floats, Indices
from .._utils.warnings import advise
from .binary_tree import BinaryTree
from .rounding import Rounding, rounded

_INTERVAL = re.compile(r"[(\[].+, .+[)\]]")
_MOST_NAMED = 8
_ENCODE = (
    "Pass encoded=True, and give the export the matrix that Model.encode makes. For shap's plots, "
    "forestrs.explain(...).to_shap() takes any model."
)


class Columns:
    """The columns of one export. `cells` are encoded rows that it must predict as the model does.

    Unless the export is `encoded`, scikit-learn reads levels itself and gives them its own codes.
    """

    def __init__(
        self, model: Model, trees: list[BinaryTree], cells: Floats | None, encoded: bool
    ) -> None:
        self.names, self._cells, self._named = model.feature_names, cells, parts(model).schema.named
        levels = model.levels
        self.levels = {at: levels[name] for at, name in enumerate(self.names) if name in levels}
        self.is_categorical = np.isin(np.arange(len(self.names)), [] if encoded else [*self.levels])
        self.codes: dict[int, Indices] = {}  # scikit-learn's, by column and position of the level
        feature = np.concatenate([tree.feature for tree in trees])
        threshold = np.concatenate([tree.threshold for tree in trees])
        self.tested: set[int] = set(np.unique(feature).tolist()) - {-1}
        self.roundings = {
            at: Rounding.of(threshold[feature == at], None if cells is None else cells[:, at])
            for at in sorted(self.tested - self.levels.keys())
        }
        if not encoded:
            self._check_raw(model)
        self._check_ranges()

    def _check_raw(self, model: Model) -> None:
        for at, (name, kind) in enumerate(model.feature_kinds.items()):
            if kind not in ("number", "boolean", "categorical"):
                raise ValueError(f"scikit-learn cannot read the times in {name!r}. {_ENCODE}")
            if kind != "categorical" or at not in self.tested:
                continue
            levels = self.levels[at]
            if len(levels) > MAX_NUM_CATEGORIES:
                raise ValueError(
                    f"Column {name!r} has {len(levels)} levels, but scikit-learn's trees hold at "
                    f"most {MAX_NUM_CATEGORIES}. Join rare levels and fit again, or use to_onnx."
                )
            # The model keeps an interval as its text, which scikit-learn would never match.
            are_words = all(isinstance(own, str) for own in levels) and not all(
                map(_INTERVAL.fullmatch, levels)
            )
            are_numbers = all(isinstance(own, int | float) and abs(own) < 2**53 for own in levels)
            if not (are_words or are_numbers):
                raise ValueError(
                    f"scikit-learn cannot match the levels of {name!r}, such as {levels[0]!r}: "
                    f"they must be text, or numbers below 2**53, and not intervals or times. "
                    + _ENCODE
                )

    def _check_ranges(self) -> None:
        if self._cells is not None:
            for at in np.flatnonzero(np.isinf(rounded(self._cells)).any(axis=0)).tolist():
                raise ValueError(
                    f"Column {self.names[at]!r} has numbers beyond the range of float32, in which "
                    "scikit-learn reads them. Scale the column down, and fit again."
                )
            return
        for at, rounding in self.roundings.items():
            if rounding.is_coarse():
                raise ValueError(
                    f"scikit-learn rounds its input to float32, which may be too coarse for the "
                    f"very large or very small thresholds of {self.names[at]!r}. Pass the training "
                    "table, as in to_sklearn(model, X), to have the export checked on its rows."
                )

    def warn_of_risks(self) -> None:
        unsafe = [at for at, rounding in self.roundings.items() if not rounding.is_safe.all()]
        if unsafe and self._cells is None:
            advise(
                f"The thresholds of {self.listed(unsafe)} have more digits than float32, to which "
                "scikit-learn rounds its input, so rows that lie very near one may get another "
                "prediction. Pass your rows, as in to_sklearn(model, X), to have the export fitted "
                "to them and checked."
            )
        if grouped := sorted(self.tested & self.codes.keys()):
            advise(
                f"The export has categorical splits on {self.listed(grouped)}. scikit-learn "
                "predicts rightly with them, but shap, skl2onnx and dtreeviz take every split for "
                "a threshold, and give wrong results. Use forestrs.explain(...).to_shap(), to_onnx "
                "and plot_tree instead. If each such column has two levels, or ordered ones, "
                "encoded=True also serves."
            )

    def listed(self, columns: Iterable[int]) -> str:
        names = [repr(self.names[at]) for at in columns]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return ", ".join(names[:_MOST_NAMED]) + more

    def too_fine(self, columns: Iterable[int]) -> ValueError:
        return ValueError(
            f"The model tells apart values of {self.listed(columns)} that are equal in float32, to "
            "which scikit-learn rounds its input. Fit again on float32 numbers, with any times as "
            "days, or use to_onnx, or forestrs.explain(...).to_shap()."
        )

    def teach(self, estimator: Any) -> None:
        """Gives `estimator` the encoder of levels that its `fit` would, and notes its codes."""
        estimator.is_categorical_ = self.is_categorical if self.is_categorical.any() else None
        estimator._categorical_encoder = estimator._preprocessor = None
        estimator._categorical_counts = None
        if estimator.is_categorical_ is None:
            return
        # A column that no split tests needs only some level of the right type.
        known = {
            at: levels if at in self.tested else (levels or [""])[:1]
            for at, levels in self.levels.items()
        }
        table = np.zeros((max(map(len, known.values())), len(self.names)), object)
        for at, levels in known.items():
            table[:, at] = np.resize(np.array(levels, object), len(table))
        codes = estimator._preprocess_X(table, reset=True)
        self.codes = {at: codes[: len(own), at].astype(np.intp) for at, own in known.items()}
        categories = estimator._categorical_encoder.categories_
        # A column of numbers is matched only against an array of numbers.
        categories[:] = [
            own if isinstance(own[0], str) else np.array(own.tolist()) for own in categories
        ]
        if self._named:
            names, steps = np.array(self.names, object), estimator._preprocessor.transformers_
            for _, step, mask in steps[:2]:
                step.feature_names_in_ = names[mask]

    def as_read(self, cells: Floats) -> Any:
        """Encoded rows, as scikit-learn's trees get them."""
        matrix = cells.astype(np.float32)
        for at in self.codes.keys() & self.tested:
            is_known = ~np.isnan(cells[:, at])
            matrix[is_known, at] = self.codes[at][cells[is_known, at].astype(np.intp)]
        return matrix
