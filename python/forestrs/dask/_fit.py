"""Fits an estimator by growing batches of its trees on workers."""

# mypy: allow-untyped-calls

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any, TypeVar

import dask
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, Future, get_client
from sklearn.base import clone

from .. import _core
from .._estimators.base import Estimator
from .._estimators.base_forest import Forest
from .._estimators.bootstrap import Draws
from .._estimators.training import Data
from .._utils.validation import optional_whole, whole
from ._memory import refuse_too_large
from ._partitions import partitions
from ._sampling import Sample
from ._tables import InMemory, Input, Parcel, Partitioned
from ._workers import Reporter, all_threads, call, progress, spread, workers

E = TypeVar("E", bound=Estimator)
T = TypeVar("T")

# Each batch ranks the columns again. A lost one is grown again, and the last holds up the fit.
_MAX_TREES_PER_THREAD = 32
_CONFIG = {
    # A table in memory goes in the graph on purpose, so that a lost worker can get it again.
    "distributed.admin.large-graph-warning-threshold": "1 PB",
    # Tasks of one name and one input draw different samples, so each needs a key of its own.
    "delayed_pure": False,
}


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
        position. A pandas index that shows them to be in another order than `X` is refused.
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

    with client.as_current(), dask.config.set(_CONFIG), _explained_rows(max_rows):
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
            fitted = _fit_whole(client, seeded, table.whole())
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


def _fit_whole(client: Client, estimator: Estimator, parcel: Future[Parcel]) -> dict[str, Any]:
    """The steps of a local fit, each where its input is."""
    if not isinstance(estimator, Forest):
        return call(client, partial(_fit_tree, estimator), parcel)
    estimator._check_assembly()
    old_seeds, new_seeds = estimator._seeds()
    plan = partial(_plan_draws, clone(estimator), old_seeds + new_seeds)
    draws = estimator._continued(call(client, plan, parcel))
    inputs = repeat((Parcel.open, parcel))
    grown = _grow(client, estimator, _share_out(client, new_seeds), inputs, draws.bootstrap)
    if estimator._reads_rows_again():
        return call(client, partial(_assemble, estimator, draws), parcel, _in_order(grown))
    return estimator._assemble(_fetch(grown), draws)


def _fit_tree(tree: Estimator, parcel: Parcel) -> dict[str, Any]:
    with all_threads() as n_threads:
        return _on_threads(tree, n_threads)._train(parcel.open())


def _plan_draws(forest: Forest, seeds: list[int], parcel: Parcel) -> Draws:
    with all_threads() as n_threads:
        return Draws.of(forest._bagged_training(parcel.open()), seeds, n_threads)


def _share_out(client: Client, seeds: list[int]) -> list[list[int]]:
    """Even batches, the same number for each worker."""
    threads = [worker["nthreads"] for worker in workers(client).values()]
    rounds = math.ceil(len(seeds) / (sum(threads) * _MAX_TREES_PER_THREAD))
    n_batches = min(rounds * len(threads), len(seeds))
    return [batch.tolist() for batch in np.array_split(seeds, n_batches)] if seeds else []


def _assemble(forest: Forest, draws: Draws, parcel: Parcel, batches: list[bytes]) -> dict[str, Any]:
    with all_threads() as n_threads:
        grown = list(map(_decode, batches))
        return _on_threads(forest, n_threads)._assemble(grown, draws, parcel.open())


def _on_threads(estimator: E, n_threads: int) -> E:
    estimator = copy.copy(estimator)
    estimator.n_jobs, estimator.verbose = n_threads, 0
    return estimator


def _fit_samples(
    client: Client, forest: Estimator, table: InMemory | Partitioned, n_rows: int, n_trees: int
) -> dict[str, Any]:
    if not isinstance(forest, Forest):
        raise TypeError("max_rows_per_batch needs a forest. For one tree, fit on a sample.")
    for option, is_set in {
        "oob_score or tree_weights='oob'": forest._needs_out_of_bag(),
        "quantiles": forest._keeps_targets(),
        "warm_start": forest.warm_start,
    }.items():
        if is_set:
            raise ValueError(
                f"A forest with {option} needs the whole table on a worker, but "
                "max_rows_per_batch gives it samples. Drop one of the two."
            )
    forest._check_assembly()
    seeds = forest._seeds()[1]
    batches = [seeds[at : at + n_trees] for at in range(0, len(seeds), n_trees)]
    inputs = table.samples([Sample(batch[0], n_rows, table.size.n_rows) for batch in batches])
    return forest._assemble(_fetch(_grow(client, forest, batches, inputs)), draws=None)


def _grow(
    client: Client,
    forest: Forest,
    batches: list[list[int]],
    inputs: Iterable[Input],
    bootstrap: dict[str, Any] | None = None,
) -> Iterator[tuple[int, Future[Any]]]:
    """Yields each batch's number and trees as they finish. `bootstrap` overrides a batch's own."""
    unfitted = clone(forest)  # a warm start's old trees need not travel
    with progress(client, sum(map(len, batches)), forest.verbose) as reporter:
        tasks = (
            (partial(_grow_batch, unfitted, bootstrap, seeds, reporter(number), load), source)
            for number, (seeds, (load, source)) in enumerate(zip(batches, inputs, strict=False))
        )
        yield from spread(client, tasks)


def _grow_batch(
    forest: Forest,
    bootstrap: dict[str, Any] | None,
    seeds: list[int],
    report: Reporter | None,
    load: Callable[[Any], Data],
    source: Any,
) -> bytes:
    with all_threads() as n_threads:
        training = forest._bagged_training(load(source))
        training = replace(training, bootstrap=bootstrap or training.bootstrap)
        model, _ = training.grow(seeds, n_threads, report)
        if report:
            report(len(seeds))
        return model.to_bytes()


def _fetch(grown: Iterable[tuple[int, Future[bytes]]]) -> list[_core.Model]:
    """Decodes each batch on the client while later ones grow. Its worker then forgets it."""
    return _in_order((number, _decode(batch.result())) for number, batch in grown)


def _decode(batch: bytes) -> _core.Model:
    return _core.Model.from_bytes(np.frombuffer(batch, np.uint8))


def _in_order(numbered: Iterable[tuple[int, T]]) -> list[T]:
    return [item for _, item in sorted(numbered, key=itemgetter(0))]
