"""The first step of a fit: from raw input to an encoded table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._core import Schema, unordered_fingerprint
from .._core_types import Cells, Labelled
from .._input.encoder import Encoder, by_rows, count_rows
from .._input.features import learn_features, with_new_levels
from .._input.groups import read_groups
from .._input.index import warn_of_other_order
from .._input.targets import encode_targets, learn_targets
from .._input.weights import read_weights
from .._types import Codes, Floats
from .._utils.validation import one_per_row
from .settings import TreeSpec


@dataclass(frozen=True)
class Data:
    """An encoded training table."""

    schema: Schema
    cells: Cells
    targets: Floats  # rows by outputs
    weights: Floats | None = None
    validation: Labelled | None = None
    groups: Codes | None = None  # numbered by first appearance

    def contents(self, n_threads: int | None) -> tuple[int, ...]:
        """What recognises these rows in any order."""
        return tuple(unordered_fingerprint(own, n_threads) for own in (self.cells, self.targets))

    def for_prediction(self) -> Labelled:
        """The training rows, laid out for a walk through the trees."""
        return Labelled(by_rows(self.cells), self.targets.ravel())


@dataclass(frozen=True)
class Reader:
    """Reads the input of a fit."""

    classifies: bool
    categorical_features: Any
    is_multiway: bool
    schema: Schema | None  # which new trees must share with those that a warm start keeps

    @classmethod
    def of(cls, spec: TreeSpec, schema: Schema | None = None) -> Reader:
        tree = spec.parameters
        is_multiway = isinstance(tree.branching, str) and tree.branching == "multiway"
        return cls(spec.classifies, tree.categorical_features, is_multiway, schema)

    def read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any = None,
        y_val: Any = None,
        n_known: Mapping[int, int] | None = None,
        *,
        groups: Any = None,
    ) -> Data:
        """`n_known` is as in `learn_features`."""
        warn_of_other_order(X, y=y, sample_weight=sample_weight, groups=groups)
        if (schema := self.schema) is not None:
            schema = schema if self.is_multiway else with_new_levels(schema, X)
            cells, targets = Encoder(schema)(X, by_rows=False), encode_targets(y, schema)
        else:
            features = learn_features(
                X, self.categorical_features, is_multiway=self.is_multiway, n_known=n_known or {}
            )
            learnt = learn_targets(y, classifies=self.classifies)
            schema = Schema(features.names, features.kinds, learnt.described, learnt.name)
            cells, targets = features.cells, learnt.values
        n_rows = count_rows(cells)
        one_per_row("y", len(targets), n_rows)
        validation = _read_validation(X_val, y_val, schema)
        weights = read_weights(sample_weight, n_rows)
        return Data(schema, cells, targets, weights, validation, read_groups(groups, n_rows))

    def read_again(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """Reads the table that `schema` came from, and adds no level to that."""
        return replace(self, is_multiway=True).read(X, y, sample_weight)


def _read_validation(X_val: Any, y_val: Any, schema: Schema) -> Labelled | None:
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("Give both X_val and y_val, or neither.")
    cells, targets = Encoder(schema)(X_val), encode_targets(y_val, schema)
    one_per_row("y_val", len(targets), count_rows(cells), table="X_val")
    return Labelled(cells, targets.ravel())
