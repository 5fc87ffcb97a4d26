"""Decides what each column of a training table is."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ._columns import Column, Numbers
from ._encoding import matrix_cells
from ._sources import Source, is_sparse, not_sparse, open_table
from ._types import Array, Cells

# Text with no more distinct values than this does no harm as categories, whatever it looks like.
_FEW_VALUES = 15
_MEASUREMENT = re.compile(
    r"""\s*( [-+\u2212]?[$\u20ac\u00a3]?\s?[.,]?\d+([.,'\s]\d+)*([eE][-+]?\d+)?\s?[%\u20ac]?
           | (\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4} | \d{1,2}[-\s][A-Za-z]{3,9}[-\s]\d{2,4}
              | [A-Za-z]{3,9}\.?\s\d{1,2},?\s\d{4}) ([T\s]+\d{1,2}:\d\d.*)?
           )\s*""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Features:
    names: list[str] | None
    kinds: list[str | list[Any]]  # the name of a kind, or a categorical column's levels
    cells: Cells


def learn_features(X: Any, categorical_features: Any = None) -> Features:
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
    kinds: list[str | list[Any]] = []
    for at in range(n_columns):
        name = source.name(at)
        kind, table[:, at] = _learn_column(source.read(at, name), name, at in listed)
        kinds.append(kind)
    return Features(source.names, kinds, table)


def _learn_column(column: Column, name: str, is_listed: bool) -> tuple[str | list[Any], Array]:
    if isinstance(column, Numbers) and not is_listed:
        refuse_merged_integers(column, name)
        return column.kind, column.cells()
    coded = column.coded()
    if not (is_listed or coded.is_categorical):
        refuse_ambiguous_text(coded.values, name)
    coded = coded if coded.is_declared else coded.sorted()
    return coded.values, coded.take(np.arange(len(coded.values)))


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
        elif isinstance(entry, str) and entry in by_name:
            positions.add(by_name[entry])
        else:
            raise ValueError(
                f"Parameter 'categorical_features' lists {entry!r}, which is not a column of X."
            )
    return positions


def refuse_ambiguous_text(values: list[str], name: str) -> None:
    """As categories, numbers and dates would lose their order, and new ones would be unknown."""
    if len(values) > _FEW_VALUES and (examples := ambiguous_examples(values)):
        raise ValueError(
            f"Column {name!r} is text, but looks like numbers or dates "
            f"({', '.join(map(repr, examples))}). Convert it to numbers or dates, or list it in "
            "categorical_features if its values are labels."
        )


def ambiguous_examples(values: list[str]) -> list[str]:
    """If nearly all these distinct texts are measurements or dates: two, and one that is not."""
    if all(value.isdigit() for value in values):
        return []
    sample = values[:: len(values) // 1000 + 1]
    alike = [value for value in sample if _MEASUREMENT.fullmatch(value)]
    # Leading zeros mark codes.
    n_codes = sum(value.isdigit() and value[0] == "0" and value != "0" for value in alike)
    if len(alike) < 0.85 * len(sample) or n_codes > 0.05 * len(sample):
        return []
    return alike[:2] + [value for value in values if not _MEASUREMENT.fullmatch(value)][:1]


def _has_long_integers(values: Any) -> bool:
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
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
