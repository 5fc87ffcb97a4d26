"""Single rows: dicts, named tuples, rows of a frame or a database, and plain sequences."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from keyword import iskeyword
from operator import itemgetter
from typing import Any

import numpy as np

from .._utils.warnings import warn
from .names import LackingColumnsError, Wanted, pick, refuse_repeats
from .series import as_array

_AS_DICTS = "Pass dicts, as from to_dict('records')."


def labels_of(row: Any, wanted: Wanted | None = None) -> list[Any] | None:
    """The labels of a row's values, if it has any."""
    if isinstance(row, np.void | np.ndarray):
        return list(row.dtype.names) if row.dtype.names and not row.ndim else None
    if hasattr(row, "keys"):
        return list(row.keys())
    if not hasattr(row, "_fields"):
        return None
    return _restored(list(row._fields), wanted) if wanted else list(row._fields)


def _restored(fields: list[str], wanted: Wanted) -> list[str]:
    """A named tuple calls a column such as `Sepal.Length` by its position, as in `_0`.

    Such fields get the names that no field can have, unless the others show another order.
    """
    renamed = [at for at, field in enumerate(fields) if field == f"_{at}"]
    if not renamed:
        return fields
    known = set(wanted.names)
    unfit = [name for name in wanted.names if not (_can_be_field(name) or name in fields)]
    if not set(unfit) - wanted.optional:
        return fields
    by_place = dict(zip(renamed, unfit, strict=False))
    restored = [by_place.get(at, field) for at, field in enumerate(fields)]
    is_in_order = [name for name in restored if name in known] == wanted.names
    problem = f"A named tuple cannot have a field called {unfit[0]!r}"
    if len(renamed) != len(unfit) or not (is_in_order or len(unfit) == 1):
        raise ValueError(f"{problem}, so it is unclear which field holds that column. {_AS_DICTS}")
    if len(unfit) > 1:
        warn(f"{problem}, so columns with such names are matched by position. {_AS_DICTS}")
    return restored


def _can_be_field(name: str) -> bool:
    return name.isidentifier() and not iskeyword(name) and name[0] != "_"


def _as_mapping(row: Any, wanted: Wanted | None) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    labels = labels_of(row, wanted) or []
    refuse_repeats(labels)
    values = [row[name] for name in labels] if isinstance(row, np.ndarray) else row
    return dict(zip(labels, values, strict=False))


def values_of(record: Any, wanted: Wanted, *, is_named: bool) -> list[Any]:
    """A record's values in the model's order. Without names, only a mapping goes by name."""
    if isinstance(record, Mapping) or (is_named and labels_of(record) is not None):
        mapping = _as_mapping(record, wanted)
        try:
            labels, names = pick(list(mapping), wanted)
            if names is None and isinstance(record, Mapping):
                raise LackingColumnsError(wanted.names)
        except LackingColumnsError as error:
            lacking = error.args[0][0]
            raise ValueError(
                f"The record lacks column {lacking!r}. Give it, as None if it is unknown."
            ) from None
        values = [mapping[label] for label in labels]
        if names is None or len(names) == len(wanted.names):
            return values
        return list(map(dict(zip(names, values, strict=True)).get, wanted.names))
    if isinstance(record, np.ndarray) and record.ndim == 1 and record.dtype.kind not in "mM":
        return list(as_array(record).tolist())
    if isinstance(record, str | bytes) or not hasattr(record, "__getitem__"):
        raise TypeError("A record is a dict by column name, or a sequence in column order.")
    return list(record)


def columns_of(records: Sequence[Any], wanted: Wanted | None) -> dict[Any, list[Any]]:
    """The columns of rows that have labels."""
    if set(map(type, records)) == {dict}:
        names = wanted.names if wanted else list(records[0])
        if len(names) > 1 and (wanted or set(map(len, records)) == {len(names)}):
            with suppress(KeyError):  # Visiting each record once is twice as quick as what follows.
                cells = list(chain.from_iterable(map(itemgetter(*names), records)))
                return {name: cells[at :: len(names)] for at, name in enumerate(names)}
    records = [_as_mapping(record, wanted) for record in records]
    labels = pick(list(dict.fromkeys(chain.from_iterable(records))), wanted)[0]
    columns = {}
    for label in labels:
        if all(label in record for record in records):
            columns[label] = [record[label] for record in records]
        elif not (wanted and label in wanted.optional):
            raise ValueError(f"Some records lack {label!r}. Give it, as None if it is unknown.")
    return columns
