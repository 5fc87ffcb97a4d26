"""Dask collections as a list of partitions, each with its own targets, weights and groups."""

# mypy: allow-untyped-calls

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.array.dispatch import concatenate_lookup
from dask.base import is_dask_collection
from dask.dataframe.dask_expr._expr import are_co_aligned
from dask.dataframe.dispatch import concat as concat_frames
from dask.delayed import Delayed, delayed
from distributed import Client

from .._input.groups import read_groups
from .._input.index import IndexDigest
from .._input.series import as_array, as_narwhals
from .._input.tables import is_sparse
from .._input.weights import read_weights
from .._types import Array
from .._utils.validation import one_per_row


class Rows(NamedTuple):
    """Some rows as the user gave them: pandas objects, arrays or sparse matrices."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None

    @property
    def n_rows(self) -> int:
        return _length(self.X)

    def take(self, positions: Array) -> Rows:
        return Rows(*(None if values is None else _take(values, positions) for values in self))


def join(parts: Sequence[Rows]) -> Rows:
    """The rows of all the parts, in order."""
    return Rows(*(None if own[0] is None else _concat(own) for own in zip(*parts, strict=True)))


def partitions(
    client: Client, X: Any, y: Any, sample_weight: Any, groups: Any = None
) -> list[Delayed]:
    """Lazy `Rows`. The other columns are matched to `X` by position, as in a local fit."""
    check_table(X)
    given = {"y": y, "sample_weight": sample_weight, "groups": groups}
    given = {name: values for name, values in given.items() if values is not None}
    if isinstance(X, da.Array):
        parts, apart = [delayed(Rows)(block) for block in _blocks(X)], given
    else:
        # Dask optimises each collection alone. Columns of one frame would be read twice, and
        # after a shuffle their rows could come in different orders.
        together = {name: values for name, values in given.items() if _share_rows(X, values)}
        apart = {name: values for name, values in given.items() if name not in together}
        parts = dd.map_partitions(
            _bundle, X, *together.values(), names=list(together), meta=X, enforce_metadata=False
        ).to_delayed()
    if apart:
        bounds, digest = _measure(client, X, [part.X for part in parts])
        for name, values in apart.items():
            cuts = _cut(client, name, values, bounds, digest)
            attach = delayed(Rows._replace)
            parts = [attach(part, **{name: cut}) for part, cut in zip(parts, cuts, strict=True)]
    return parts


def check_table(X: Any) -> None:
    if not isinstance(X, dd.DataFrame | da.Array):
        raise TypeError(f"X must be a Dask DataFrame or a Dask array, not a {type(X).__name__}.")
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has shape {X.shape}.")


def _share_rows(X: dd.DataFrame, values: Any) -> bool:
    return isinstance(values, dd.Series | dd.DataFrame) and are_co_aligned(X.expr, values.expr)


def _bundle(X: Any, *others: Any, names: list[str]) -> Rows:
    return Rows(X, **dict(zip(names, others, strict=True)))


def _blocks(values: Any) -> list[Delayed]:
    """A collection's runs of whole rows."""
    if isinstance(values, da.Array):
        return list(values.rechunk(dict.fromkeys(range(1, values.ndim), -1)).to_delayed().ravel())
    return list(values.to_delayed())


def _measure(client: Client, values: Any, blocks: list[Delayed]) -> tuple[Array, IndexDigest]:
    """The first row of each block and then the number of rows; and the digest of the index."""
    if isinstance(values, da.Array) and not np.isnan(values.shape[0]):
        digests = list(map(IndexDigest, values.chunks[0]))
    else:
        digests = client.compute(list(map(delayed(IndexDigest.of), blocks)), sync=True)
    return np.cumsum([0, *(own.n_rows for own in digests)]), reduce(IndexDigest.then, digests)


def _refuse_other_order(name: str, own: IndexDigest, of_X: IndexDigest) -> None:
    if own.is_shuffle_of(of_X):
        raise ValueError(
            f"{name} has the row labels of X in another order, but rows are matched by position. "
            "Dask sorts a table by its index unless from_pandas is given sort=False. Pass that, or "
            f"take X and {name} from one Dask DataFrame."
        )


def _cut(client: Client, name: str, values: Any, bounds: Array, of_X: IndexDigest) -> list[Any]:
    """`values`, cut at these rows."""
    if is_dask_collection(values):
        blocks = _blocks(values)
        starts, digest = _measure(client, values, blocks)
        one_per_row(name, starts[-1], bounds[-1])
        _refuse_other_order(name, digest, of_X)
        return [_between(blocks, starts, start, stop) for start, stop in pairwise(bounds)]
    if isinstance(values, pd.Series | pd.DataFrame):
        _refuse_other_order(name, IndexDigest.of(values), of_X)
    if name == "sample_weight":
        values = read_weights(values, bounds[-1])
    elif name == "groups":
        values = read_groups(values, bounds[-1])
    elif isinstance(values, Mapping):
        values = pd.DataFrame(values)
    elif (wrapped := as_narwhals(values)) is not None:
        values = wrapped.to_pandas()
    elif not (values := as_array(values)).ndim:
        raise ValueError("y is a single value. Give one per row, such as a column of the table.")
    one_per_row(name, len(values), bounds[-1])
    return [_take(values, slice(start, stop)) for start, stop in pairwise(bounds)]


def _between(blocks: list[Delayed], starts: Array, start: int, stop: int) -> Any:
    first = np.searchsorted(starts[:-1], start, side="right") - 1
    end = max(np.searchsorted(starts[:-1], stop), first + 1)
    rows = slice(start - starts[first], stop - starts[first])
    return delayed(_take)(delayed(_concat)(blocks[first:end]), rows)


def _length(values: Any) -> int:
    return int(values.shape[0])


def _take(values: Any, rows: Array | slice) -> Any:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[rows]
    return values.tocsr()[rows] if is_sparse(values) else values[rows]


def _concat(parts: Sequence[Any]) -> Any:
    # The types of an empty part are guesses, and must not change those of the others.
    parts = [part for part in parts if _length(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], pd.Series):
        return _concat([part.to_frame() for part in parts]).iloc[:, 0].rename(parts[0].name)
    if not isinstance(parts[0], pd.DataFrame):
        return concatenate_lookup.dispatch(type(parts[0]))(parts, axis=0)
    whole = concat_frames([part.reset_index(drop=True) for part in parts], uniform=True)
    # Parts that disagree on their categories declare no order. That of their union would depend
    # on the partitioning.
    for name in whole.select_dtypes("category"):
        levels = whole[name].cat.categories
        if not all(levels.equals(part[name].cat.categories) for part in parts):
            whole[name] = whole[name].cat.reorder_categories(levels.sort_values())
    return whole
