"""Reads targets: numbers, or classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from .._core import Schema
from .._core_types import Classes, Target
from .._types import Floats
from .._utils.warnings import advise, warn
from .columns import Coded, Column, Numbers
from .names import first_few
from .scalars import plain, plains, raw
from .series import as_array, as_narwhals, is_instance, open_column
from .tables import is_sparse, open_table


@dataclass(frozen=True)
class Targets:
    values: Floats  # rows by outputs: numbers, or positions among the classes
    described: Target
    name: str | None


def learn_targets(y: Any, *, classifies: bool) -> Targets:
    columns, dtype, name = open_targets(y)
    if not classifies:
        return Targets(
            np.column_stack([_numbers(column) for column in columns]), len(columns), name
        )
    coded = [read_labels(column) for column in columns]
    observed = [column.sorted() for column in coded]
    described = []
    for column, classes in zip(coded, observed, strict=True):
        _warn_of_identifiers(classes)
        declared = column.values if column.is_declared else classes.values
        rank_of = {label: rank for rank, label in enumerate(declared)}
        ranks = [rank_of[label] for label in classes.values]
        labels = plains(classes.values, repeat("y"))
        own_dtype = _label_dtype(classes, dtype)
        described.append(
            Classes(labels=labels, ranks=ranks, n_declared=len(declared), dtype=own_dtype)
        )
    values = np.stack([classes.codes for classes in observed], axis=1, dtype=np.float64)
    return Targets(values, described, name)


def encode_targets(y: Any, schema: Schema, *, allows_new: bool = False) -> Floats:
    """Encodes more targets as the schema's were. With `allows_new`, a new class is NaN."""
    columns, _, _ = open_targets(y)
    if len(columns) != schema.n_outputs:
        raise ValueError(f"y has {len(columns)} outputs, but the model has {schema.n_outputs}.")
    if not schema.classes:
        return np.column_stack([_numbers(column) for column in columns])
    encoded = []
    for column, output in zip(columns, schema.classes, strict=True):
        given, labels = read_labels(column).sorted(), output["labels"]
        position = {label: at for at, label in enumerate(labels)}
        keys = plains(given.values, repeat("y"))
        if new := [
            label for label, key in zip(given.values, keys, strict=True) if key not in position
        ]:
            if not allows_new:
                raise ValueError(f"y holds the class {new[0]!r}, which the training rows do not.")
            point_out_new_classes(new, raw(labels))
        encoded.append(given.take([position.get(key, np.nan) for key in keys]))
    return np.column_stack(encoded)


def refuse_other_type(given: Any, known: Any) -> None:
    """Refuses a test target of text for a model whose classes are not, and the reverse."""
    if isinstance(plain(given, "y"), str) != isinstance(plain(known, "y"), str):
        raise ValueError(
            f"y holds classes such as {given!r}, but the model's are such as {known!r}. "
            "Convert y to their type."
        )


def point_out_new_classes(new: list[Any], known: list[Any]) -> None:
    """Warns of a test target's classes that a model lacks."""
    refuse_other_type(new[0], known[0])
    warn(
        f"y holds classes that the model lacks ({first_few(new, 5)}), so their rows count as "
        f"errors. The model's are {first_few(known, 5)}."
    )


def open_targets(y: Any) -> tuple[list[Column], np.dtype[Any] | None, str | None]:
    """The outputs, their numpy type if they have one, and the name of a single one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise ValueError("A sparse y is not supported. Pass y.toarray().")
    is_series = is_instance(y, "pandas", "Series") or is_instance(y, "polars", "Series")
    wrapped = y if is_series else as_narwhals(y)
    if is_series or (wrapped is not None and not hasattr(wrapped, "columns")):
        name = wrapped.name if isinstance(wrapped.name, str) and wrapped.name else None
        dtype = getattr(y, "dtype", None)
        return [open_column(y, "y")], dtype if isinstance(dtype, np.dtype) else None, name
    dtype = None
    if wrapped is None and not isinstance(y, Mapping):
        y = as_array(y)
        y, dtype = y.reshape(-1, 1) if y.ndim == 1 else y, y.dtype
        if y.ndim != 2:
            raise ValueError(f"y must have one or two dimensions, but has shape {y.shape}.")
    source = open_table(y)
    if not source.n_columns:
        raise ValueError("y has no columns. Give at least one output.")
    name = source.names[0] if source.names and source.n_columns == 1 else None
    return [source.read(at, "y") for at in range(source.n_columns)], dtype, name


def _numbers(column: Column) -> Floats:
    if isinstance(column, Coded) and all(isinstance(value, Real) for value in column.values):
        return column.take(column.values)
    if isinstance(column, Coded) or column.kind not in ("number", "boolean"):
        raise ValueError("y must hold numbers for regression. Convert it, or use a classifier.")
    return column.cells().astype(np.float64, copy=False)


def read_labels(column: Column) -> Coded:
    if isinstance(column, Numbers) and column.values.dtype.kind == "f":
        known = column.values[column.known()]
        if np.isinf(known).any():
            raise ValueError("y contains infinity, which is not a class. Drop those rows.")
        if (known != np.floor(known)).any():
            raise ValueError(
                "Unknown label type: continuous. y holds fractions, and a classifier needs "
                "classes. Use a regressor, or convert y to text if those are its labels."
            )
    coded = column.coded()
    if len(missing := np.flatnonzero(coded.codes < 0)):
        raise ValueError(
            f"y is missing (NaN) in {len(missing)} rows, first at row {missing[0]}. "
            "Drop those rows."
        )
    return coded


def _warn_of_identifiers(classes: Coded) -> None:
    n_classes, n_rows = len(classes.values), len(classes.codes)
    if n_rows > 20 and n_classes > n_rows / 2:
        advise(
            f"The number of unique classes is greater than 50% of the number of samples "
            f"({n_classes} in {n_rows}). If y is an identifier or a measurement, a classifier "
            "cannot learn it, and will take much memory. Use a regressor for measurements."
        )


def _label_dtype(classes: Coded, given: np.dtype[Any] | None) -> str:
    """The type of `classes_`. Text gets its length from the labels."""
    if given is not None and given.kind != "O":
        return given.kind if given.kind in "UST" else given.str
    if classes.label_type or not all(isinstance(label, Real) for label in classes.values[:1]):
        return classes.label_type or "O"
    inferred = np.array(classes.values)
    is_exact = inferred.dtype.kind in "biuf" and inferred.tolist() == classes.values
    return inferred.dtype.str if is_exact else "O"
