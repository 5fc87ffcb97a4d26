"""Fits an estimator by growing batches of its trees on workers."""

# mypy: allow-untyped-calls

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any

import dask
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, Future, get_client

from .. import _core
from .._core_types import Bootstrap
from .._estimators.base import Estimator, adopt, learner_of
from .._estimators.bootstrap import Bagging, Draws
from .._estimators.learner import Fitted, ForestLearner, Learner
from .._estimators.reading import Data
from .._estimators.tuning import SearchLearner
from .._utils.docstrings import documented
from .._utils.validation import optional_whole, whole
from ._memory import refuse_too_large
from ._partitions import partitions
from ._sampling import Sample
from ._tables import InMemory, Input, Parcel, Partitioned
from ._workers import Reporter, all_threads, call, progress, spread, workers

# Each batch ranks the columns again. A lost one is grown again, and the last holds up the fit.
_MAX_TREES_PER_THREAD = 32
_CONFIG = {
    # A table in memory goes in the graph on purpose, so that a lost worker can get it again.
    "distributed.admin.large-graph-warning-threshold": "1 PB",
    # Tasks of one name and one input draw different samples, so each needs a key of its own.
    "delayed_pure": False,
}


@documented(like=Estimator.fit)
def fit[E: Estimator](
    estimator: E,
    X: Any,
    y: Any,
    client: Client | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    max_rows_per_batch: int | None = None,
    trees_per_batch: int = 8,
    verbose: int | None = None,
    X_val: Any = None,
    y_val: Any = None,
) -> E:
    """Fits an estimator on a cluster. If that fails, the estimator stays as it was.

    Parameters
    ----------
    estimator : forestrs tree or forest
        A forest's trees grow in batches on all the workers. A single tree grows on one.
    X : table, Dask DataFrame or Dask array
        What `estimator.fit` takes, or a Dask collection of such partitions.
    y : column, table or Dask collection
        The targets. Rows are matched by position. A pandas index that shows them to be in another
        order than `X` is refused.
    client : distributed.Client or None
        `None` is the current client.
    sample_weight : column, Dask collection or None
        One weight per row, matched as `y` is.
    groups : column, Dask collection or None
        One label per row, matched as `y` is. A group may span partitions. See
        docs/sampling.md#groups.
    max_rows_per_batch : int or None
        Without it, every worker gets the whole table, and the result equals a local fit bit for
        bit. With it, each batch of trees grows on its own sample of this many rows, drawn from
        all partitions. A table with no more rows than this is used whole. See docs/dask.md.
    trees_per_batch : int
        How many trees share a sample.
    verbose : int or None
        Whether to show a progress bar. `None` is the estimator's `verbose`.

    Returns
    -------
    estimator
        The one that was given, now fitted.

    Raises
    ------
    MemoryError
        If the table, or a sample, is too large for the smallest worker.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from sklearn.datasets import load_iris
    >>> import forestrs.dask
    >>> X, y = (da.from_array(part, chunks=50) for part in load_iris(return_X_y=True))
    >>> with Client(processes=False, dashboard_address=None):
    ...     forest = forestrs.dask.fit(forestrs.RandomForestClassifier(20), X, y)
    >>> len(forest.estimators_)
    20
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"Expected a forestrs tree or forest, not a {type(estimator).__name__}.")
    max_rows = optional_whole("max_rows_per_batch", max_rows_per_batch, 1)
    trees_per_batch = whole("trees_per_batch", trees_per_batch, 1)
    client = client or _current_client()
    # Tasks may run twice, and on any worker, so the seed is settled here.
    learner = learner_of(estimator)
    learner = learner if verbose is None else replace(learner, verbose=verbose)

    with client.as_current(), dask.config.set(_CONFIG), _explained_rows(max_rows):
        validation = _collect(client, X_val), _collect(client, y_val)
        table: InMemory | Partitioned
        if is_dask_collection(X):
            parts = partitions(client, X, y, sample_weight, groups)
            table = Partitioned(client, learner.reader, parts, validation, max_rows)
        else:
            y, sample_weight, groups = (_collect(client, own) for own in (y, sample_weight, groups))
            data = learner.reader.read(X, y, sample_weight, *validation, groups=groups)
            table = InMemory(client, data)
        refuse_too_large(table.size, max_rows, workers(client).values())
        if max_rows is None or table.size.n_rows <= max_rows:
            fitted = _fit_whole(client, learner, parcel := table.whole())
            fitted["_contents_"] = call(client, _contents, parcel)
        else:
            fitted = _fit_samples(client, learner, table, max_rows, trees_per_batch)
    return adopt(estimator, fitted)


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


def _fit_whole(client: Client, learner: Learner, parcel: Future[Parcel]) -> Fitted:
    """The steps of `learner.learn`, each where its input is."""
    if not isinstance(learner, ForestLearner):
        return call(client, partial(_learn, learner), parcel)
    if isinstance(learner, SearchLearner):
        learner = call(client, partial(_search, learner), parcel)
    plan = partial(_plan_draws, learner.bagging, learner.seeds)
    draws = learner.continued(call(client, plan, parcel))
    batches, inputs = _share_out(client, learner.new_seeds), repeat((Parcel.open, parcel))
    grown = _grow(client, learner, batches, inputs, draws.bootstrap)
    if learner.reads_rows_again:
        return call(client, partial(_assemble, learner, draws), parcel, _in_order(grown))
    return learner.assemble(_fetch(grown), draws)


def _learn(learner: Learner, parcel: Parcel) -> Fitted:
    with all_threads() as n_threads:
        return replace(learner, n_threads=n_threads, verbose=0).learn(parcel.open())


def _contents(parcel: Parcel) -> tuple[int, ...]:
    with all_threads() as n_threads:
        return parcel.open().contents(n_threads)


def _search(learner: SearchLearner, parcel: Parcel) -> ForestLearner:
    with all_threads() as n_threads:
        return replace(learner, n_threads=n_threads).search(parcel.open())


def _plan_draws(bagging: Bagging, seeds: list[int], parcel: Parcel) -> Draws:
    with all_threads() as n_threads:
        return Draws.of(bagging.training(parcel.open()), seeds, n_threads)


def _share_out(client: Client, seeds: list[int]) -> list[list[int]]:
    """Even batches, the same number for each worker."""
    threads = [worker["nthreads"] for worker in workers(client).values()]
    rounds = math.ceil(len(seeds) / (sum(threads) * _MAX_TREES_PER_THREAD))
    n_batches = min(rounds * len(threads), len(seeds))
    return [batch.tolist() for batch in np.array_split(seeds, n_batches)] if seeds else []


def _assemble(learner: ForestLearner, draws: Draws, parcel: Parcel, batches: list[bytes]) -> Fitted:
    with all_threads() as n_threads:
        grown = list(map(_decode, batches))
        return replace(learner, n_threads=n_threads).assemble(grown, draws, parcel.open())


def _fit_samples(
    client: Client, learner: Learner, table: InMemory | Partitioned, n_rows: int, n_trees: int
) -> Fitted:
    if not isinstance(learner, ForestLearner):
        raise TypeError("max_rows_per_batch needs a forest. For one tree, fit on a sample.")
    for option, is_set in {
        "its own tuning": isinstance(learner, SearchLearner),
        "oob_score or tree_weights='oob'": learner.needs_out_of_bag,
        "quantiles": learner.quantiles,
        "warm_start": learner.warm_start,
    }.items():
        if is_set:
            raise ValueError(
                f"A forest with {option} needs the whole table on a worker, but "
                "max_rows_per_batch gives it samples. Drop one of the two."
            )
    seeds = learner.new_seeds
    batches = [seeds[at : at + n_trees] for at in range(0, len(seeds), n_trees)]
    inputs = table.samples([Sample(batch[0], n_rows, table.size.n_rows) for batch in batches])
    return learner.assemble(_fetch(_grow(client, learner, batches, inputs)), draws=None)


def _grow(
    client: Client,
    learner: ForestLearner,
    batches: list[list[int]],
    inputs: Iterable[Input],
    bootstrap: Bootstrap | None = None,
) -> Iterator[tuple[int, Future[Any]]]:
    """Yields each batch's number and trees as they finish. `bootstrap` overrides a batch's own."""
    grow = partial(_grow_batch, learner.bagging, bootstrap)
    with progress(client, sum(map(len, batches)), learner.verbose) as reporter:
        tasks = (
            (partial(grow, seeds, reporter(number), load), source)
            for number, (seeds, (load, source)) in enumerate(zip(batches, inputs, strict=False))
        )
        yield from spread(client, tasks)


def _grow_batch(
    bagging: Bagging,
    bootstrap: Bootstrap | None,
    seeds: list[int],
    report: Reporter | None,
    load: Callable[[Any], Data],
    source: Any,
) -> bytes:
    with all_threads() as n_threads:
        training = bagging.training(load(source))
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


def _in_order[T](numbered: Iterable[tuple[int, T]]) -> list[T]:
    return [item for _, item in sorted(numbered, key=itemgetter(0))]
