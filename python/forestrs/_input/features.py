"""Decides what each column of a training table is."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np

from .._core import Schema
from .._core_types import Cells, Kind, Levels
from .._types import Array
from .columns import Coded, Column, Numbers
from .encoder import Encoder, matrix_cells
from .scalars import Plain, plains
from .tables import Source, is_sparse, not_sparse, open_table
from .text import is_identifier, refuse_ambiguous_text, warn_of_identifier, warn_of_quantities

# However settled a column's levels looked, a few new ones are no cause for alarm.
_LEAST_NOVELTY = 0.01


@dataclass(frozen=True)
class Features:
    names: list[str] | None
    kinds: list[Kind]
    cells: Cells


def learn_features(
    X: Any, categorical_features: Any, *, is_multiway: bool, n_known: Mapping[int, int]
) -> Features:
    """If `X` is only examples from a table, `n_known` counts that table's values by column."""
    source = open_table(X)
    n_rows, n_columns = source.n_rows, source.n_columns
    if not n_rows or not n_columns:
        what = "feature" if n_rows else "sample"
        raise ValueError(
            f"X has 0 {what}(s) (shape={(n_rows, n_columns)}) while a minimum of 1 is required."
        )
    listed = listed_columns(categorical_features, source)
    if source.matrix is not None and not listed:
        _refuse_merged_columns(source)
        cells = matrix_cells(source.matrix, by_rows=False)
        return Features(source.names, ["number"] * n_columns, cells)
    table = np.empty((n_rows, n_columns), order="F")
    kinds: list[Kind] = []
    for at in range(n_columns):
        name = source.name(at)
        column = source.read(at, name)
        if isinstance(column, Numbers) and at not in listed:
            refuse_merged_integers(column, name)
            kinds.append(column.kind)
            table[:, at] = column.cells()
            continue
        levels, table[:, at] = _learn_levels(
            column, name, at in listed, is_multiway, n_known.get(at)
        )
        kinds.append(levels)
    return Features(source.names, kinds, table)


def _learn_levels(
    column: Column, name: str, is_listed: bool, is_multiway: bool, n_known: int | None
) -> tuple[Levels, Array | float]:
    if isinstance(column, Numbers) and column.has_merged:
        raise ValueError(f"Column {name!r} has labels too long to tell apart. Convert it to text.")
    coded = column.coded()
    counts = coded.counts()
    n_levels, n_known = int(np.count_nonzero(counts)), n_known or int(counts.sum())
    is_mere_text = not (is_listed or coded.is_categorical)
    if is_mere_text:
        refuse_ambiguous_text(coded.values, name)
    if not (is_listed or coded.is_ordered) and is_identifier(n_levels, n_known):
        warn_of_identifier(name, n_levels, n_known)
        return Levels([]), np.nan
    if is_mere_text:
        warn_of_quantities(coded.values, counts, name)
    # Levels are users' data, so the model keeps an unused one only if it has a place or a branch.
    if not coded.is_declared:
        coded = coded.sorted()
    elif not (coded.is_ordered or is_multiway):
        coded = coded.used()
    # Good and Turing's estimate: new levels turn up about as often as training saw one just once.
    novelty = (np.count_nonzero(counts == 1) + 1) / (n_known + 1)
    levels = Levels(_labels(coded, name), coded.is_ordered, max(float(novelty), _LEAST_NOVELTY))
    return levels, coded.take(np.arange(len(coded.values)))


def _labels(column: Coded, name: str) -> list[Plain]:
    return plains(column.values, repeat(name))


def with_new_levels(schema: Schema, X: Any) -> Schema:
    """For a warm start: adds the declared levels that `X` uses, and that no earlier fit saw."""
    fixed, names = {*schema.ordered, *schema.left_out}, schema.names
    growing = [
        at for at, kind in enumerate(schema.kinds) if kind == "categorical" and at not in fixed
    ]
    if not growing:
        return schema
    source, places = Encoder(schema).open(X)
    for at in growing:
        column = source.read(places[at], names[at])
        if isinstance(column, Coded) and column.is_declared:
            schema = schema.including(at, _labels(column.used(), names[at]))
    return schema


def listed_columns(categorical_features: Any, source: Source) -> set[int]:
    """The positions that `categorical_features` names. A sparse table may have none."""
    listed = _positions(categorical_features, source)
    if listed and is_sparse(source.matrix):
        raise not_sparse(source.name(min(listed)))
    return listed


def _positions(categorical_features: Any, source: Source) -> set[int]:
    if categorical_features is None or (
        isinstance(categorical_features, str) and categorical_features == "from_dtype"
    ):
        return set()
    if isinstance(categorical_features, str) or not np.iterable(categorical_features):
        raise TypeError(
            "Parameter 'categorical_features' must be a mask, or a list of positions or names."
        )
    entries, n_columns = list(categorical_features), source.n_columns
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_columns:
            raise ValueError(
                f"Parameter 'categorical_features' is a mask of {len(entries)}, "
                f"but X has {n_columns} columns."
            )
        return {at for at, flag in enumerate(entries) if flag}
    by_name = {name: at for at, name in enumerate(source.names or [])}
    positions = set()
    for entry in entries:
        if isinstance(entry, Integral) and 0 <= int(entry) < n_columns:
            positions.add(int(entry))
        elif str(entry) in by_name:
            positions.add(by_name[str(entry)])
        else:
            raise ValueError(
                f"Parameter 'categorical_features' lists {entry!r}, which is not a column of X."
            )
    return positions


def _has_long_integers(values: Any) -> bool:
    if values.dtype.kind not in "iuO" or values.dtype.itemsize < 8 or not values.size:
        return False
    return bool(values.max() > 2**53 or values.min() < -(2**53))


def _refuse_merged_columns(source: Source) -> None:
    matrix = source.matrix
    if matrix.dtype.kind not in "iu":
        return
    if is_sparse(matrix):
        matrix = matrix.tocsc()
    if _has_long_integers(matrix):
        columns = np.split(matrix.data, matrix.indptr[1:-1]) if is_sparse(matrix) else matrix.T
        for at, values in enumerate(columns):
            refuse_merged_integers(Numbers("number", values), source.name(at))


def refuse_merged_integers(column: Numbers, name: str) -> None:
    if _has_long_integers(column.values):
        distinct = np.unique(column.values[column.known()])
        if len(np.unique(distinct.astype(np.float64))) < len(distinct):
            raise ValueError(
                f"Column {name!r} has distinct integers that are equal in float64. Subtract an "
                "offset, or list it in categorical_features if they are identifiers."
            )
