"""Fits an estimator by growing batches of its trees on workers."""

# mypy: allow-untyped-calls

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from typing import Any, TypeVar

import dask
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, Future, get_client
from sklearn.base import clone

from .. import _core
from .._bagging import Forest
from .._checks import optional_whole, whole
from .._estimator import Estimator
from .._model import Model
from .._training import Data, Training
from .._types import Array
from ._memory import refuse_too_large
from ._partitions import partitions
from ._sampling import Sample
from ._tables import InMemory, Input, Parcel, Partitioned
from ._workers import Reporter, all_threads, progress, spread, warn_again, with_warnings, workers

E = TypeVar("E", bound=Estimator)

# Each batch ranks the columns again. A lost one is grown again, and the last holds up the fit.
_MAX_TREES_PER_THREAD = 32


def fit(
    estimator: E,
    X: Any,
    y: Any,
    client: Client | None = None,
    *,
    sample_weight: Any = None,
    max_rows_per_batch: int | None = None,
    trees_per_batch: int = 8,
    verbose: int | None = None,
    X_val: Any = None,
    y_val: Any = None,
) -> E:
    """Fits `estimator` on a cluster, and returns it. If that fails, it stays as it was.

    Parameters
    ----------
    X, y, sample_weight, X_val, y_val
        What `estimator.fit` takes, or Dask DataFrames, Series and arrays. Rows are matched by
        position.
    client
        The default is the current `distributed.Client`.
    max_rows_per_batch
        Without it, every worker gets the whole table, and the result equals a local fit bit for
        bit. With it, each batch of trees grows on its own sample of this many rows, drawn from
        all partitions. A table with no more rows than this is used whole.
    trees_per_batch
        How many trees share a sample.
    verbose
        Whether to show a progress bar. The default is the estimator's `verbose`.

    Raises
    ------
    MemoryError
        If the table, or a sample, is too large for the smallest worker.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"Expected a forestrs tree or forest, not a {type(estimator).__name__}.")
    max_rows = optional_whole("max_rows_per_batch", max_rows_per_batch, 1)
    trees_per_batch = whole("trees_per_batch", trees_per_batch, 1)
    client = client or _current_client()
    # Tasks may run twice, and on any worker, so the seed is settled here.
    seeded = copy.copy(estimator)
    seeded.random_state = estimator._seed()
    seeded.verbose = estimator.verbose if verbose is None else verbose

    # A table in memory goes in the graph on purpose, so that a lost worker can get it again.
    large_graphs = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with client.as_current(), dask.config.set(large_graphs), _explained_rows(max_rows):
        validation = _collect(client, X_val), _collect(client, y_val)
        table: InMemory | Partitioned
        if is_dask_collection(X):
            parts = partitions(client, X, y, sample_weight)
            table = Partitioned(client, seeded, parts, validation, max_rows)
        else:
            y, sample_weight = _collect(client, y), _collect(client, sample_weight)
            table = InMemory(client, seeded._read(X, y, sample_weight, *validation))
        refuse_too_large(table.size, max_rows, workers(client).values())
        if max_rows is None or table.size.n_rows <= max_rows:
            fitted = _fit_whole(client, seeded, table)
        else:
            fitted = _fit_samples(client, seeded, table, max_rows, trees_per_batch)
    return estimator._adopt(fitted)


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one with distributed.Client(), or pass client=."
        ) from None


@contextmanager
def _explained_rows(max_rows: int | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if max_rows and "at row" in str(error):
            error.add_note("With max_rows_per_batch, rows may count within a partition or sample.")
        raise


def _collect(client: Client, values: Any) -> Any:
    return client.compute(values, sync=True) if is_dask_collection(values) else values


def _fit_whole(
    client: Client, estimator: Estimator, table: InMemory | Partitioned
) -> dict[str, Any]:
    parcel, grown = table.whole(), {}
    if isinstance(estimator, Forest):
        estimator._voting()
        batches = _share_out(client, estimator._seeds()[1])
        grown = dict(_grow(client, estimator, batches, repeat((Parcel.open, parcel))))
    parts = [grown[number] for number in sorted(grown)]
    finish = partial(with_warnings, partial(_finish, estimator))
    fitted, messages = client.submit(finish, parcel, parts, pure=False).result()
    warn_again(messages)
    return dict(fitted)


def _share_out(client: Client, seeds: list[int]) -> list[list[int]]:
    """Even batches, the same number for each worker."""
    threads = [worker["nthreads"] for worker in workers(client).values()]
    rounds = math.ceil(len(seeds) / (sum(threads) * _MAX_TREES_PER_THREAD))
    n_batches = min(rounds * len(threads), len(seeds))
    return [batch.tolist() for batch in np.array_split(seeds, n_batches)] if seeds else []


def _finish(estimator: Estimator, parcel: Parcel, parts: list[bytes]) -> dict[str, Any]:
    """The rest of a local fit, such as the out-of-bag score. A single tree grows only now."""

    def grown(training: Training, seeds: Sequence[int]) -> tuple[_core.Model, list[Array]]:
        return (_merge(parts), []) if parts else training.grow(seeds, n_threads)

    with all_threads() as n_threads:
        estimator = copy.copy(estimator)
        estimator.n_jobs = n_threads
        return estimator._train(parcel.open(), grown)


def _fit_samples(
    client: Client, forest: Estimator, table: InMemory | Partitioned, n_rows: int, n_trees: int
) -> dict[str, Any]:
    if not isinstance(forest, Forest):
        raise TypeError("max_rows_per_batch needs a forest. For one tree, fit on a sample.")
    for option, is_set in {
        "oob_score or tree_weights='oob'": forest._needs_out_of_bag(),
        "quantiles": getattr(forest, "quantiles", False),
        "warm_start": forest.warm_start,
    }.items():
        if is_set:
            raise ValueError(
                f"A forest with {option} needs the whole table on a worker, but "
                "max_rows_per_batch gives it samples. Drop one of the two."
            )
    voting = forest._voting()
    seeds = forest._seeds()[1]
    batches = [seeds[at : at + n_trees] for at in range(0, len(seeds), n_trees)]
    inputs = table.samples([Sample(batch[0], n_rows, table.size.n_rows) for batch in batches])
    grown = {number: part.result() for number, part in _grow(client, forest, batches, inputs)}
    core = _merge([grown[number] for number in range(len(batches))]).with_voting(*voting)
    return {"model_": Model(core), "estimator_": forest._fresh_tree()}


def _grow(
    client: Client, forest: Forest, batches: list[list[int]], inputs: Iterable[Input]
) -> Iterator[tuple[int, Future[Any]]]:
    """Yields each batch's number and trees, as they finish."""
    unfitted = clone(forest)  # a warm start's old trees need not travel
    with progress(client, sum(map(len, batches)), forest.verbose) as reporter:
        tasks = (
            (partial(_grow_batch, unfitted, seeds, reporter(number), load), source)
            for number, (seeds, (load, source)) in enumerate(zip(batches, inputs, strict=False))
        )
        yield from spread(client, tasks)


def _grow_batch(
    forest: Forest,
    seeds: list[int],
    report: Reporter | None,
    load: Callable[[Any], Data],
    source: Any,
) -> bytes:
    with all_threads() as n_threads:
        model, _ = forest._bagged_training(load(source)).grow(seeds, n_threads, report)
        if report:
            report(len(seeds))
        return model.to_bytes()


def _merge(parts: list[bytes]) -> _core.Model:
    return _core.Model.merge([_core.Model.from_bytes(np.frombuffer(p, np.uint8)) for p in parts])
