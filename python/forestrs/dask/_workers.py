"""Runs the engine on workers: one call at a time on each, with all of its threads.

Trees that grow in one call share one ranked copy of the table. A task per thread would rank and
hold the table once per thread.
"""

# mypy: allow-untyped-calls

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from distributed import Client, Future, Worker, get_worker, wait

from .._estimators.training import progress_bar

_TURNS: WeakKeyDictionary[Worker, Lock] = WeakKeyDictionary()


@contextmanager
def all_threads() -> Iterator[int]:
    """Waits for this worker's turn, and yields its thread allowance.

    The engine's own default will not do: Dask sets `OMP_NUM_THREADS` to 1 in its workers.
    """
    worker = get_worker()
    with _TURNS.setdefault(worker, Lock()):
        yield worker.state.nthreads


def workers(client: Client) -> dict[str, dict[str, Any]]:
    """The workers by address, once there is one."""
    while not (found := client.scheduler_info(n_workers=-1)["workers"]):
        # An adaptive cluster starts workers only for tasks.
        client.submit(int, pure=False).result()
    return dict(found)


def spread(client: Client, tasks: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, Future[Any]]]:
    """Keeps one `(function, *arguments)` on each worker. Yields each number and finished future.

    Left alone, the scheduler would crowd the tasks onto the workers that hold their input. The
    address is only a preference, so a lost worker's task runs elsewhere.
    """
    waiting = enumerate(tasks)
    running: dict[Future[Any], tuple[int, str]] = {}
    finished: list[tuple[int, Future[Any]]] = []
    while True:
        idle = workers(client).keys() - {address for _, address in running.values()}
        for address, (number, task) in zip(idle, waiting, strict=False):
            future = client.submit(*task, workers=[address], allow_other_workers=True, pure=False)
            running[future] = number, address
        while finished:  # only now, so that no worker waits for what the caller does with them
            yield finished.pop()
        if not running:
            return
        for future in wait(list(running), return_when="FIRST_COMPLETED").done:
            if future.status == "error":
                future.result()
            finished.append((running.pop(future)[0], future))


class Reporter:
    """Tells the client how many trees of one batch are finished."""

    def __init__(self, topic: str, batch: int) -> None:
        self._topic, self._batch, self._finished = topic, batch, 0

    def __call__(self, finished: int) -> None:
        if finished > self._finished:
            self._finished = finished
            get_worker().log_event(self._topic, (self._batch, finished))


@contextmanager
def progress(
    client: Client, n_trees: int, verbose: int
) -> Iterator[Callable[[int], Reporter | None]]:
    """One bar for all the workers. Yields a function from a batch's number to its reporter."""
    with progress_bar(n_trees, verbose) as show:
        if show is None:
            yield lambda _: None
            return
        topic, counts = f"forestrs-{uuid4().hex}", dict[int, int]()

        def receive(event: tuple[float, tuple[int, int]]) -> None:
            batch, finished = event[1]
            counts[batch] = max(finished, counts.get(batch, 0))  # a lost batch starts again
            show(sum(counts.values()))

        client.subscribe_topic(topic, receive)
        try:
            yield partial(Reporter, topic)
        finally:
            client.unsubscribe_topic(topic)


def call[T](client: Client, work: Callable[..., T], *arguments: Any) -> T:
    """Runs `work` on any worker, with its result and its warnings as if it had run here."""
    result: T
    result, messages = client.submit(partial(with_warnings, work), *arguments, pure=False).result()
    warn_again(messages, stacklevel=4)
    return result


def with_warnings[T](work: Callable[..., T], *arguments: Any) -> tuple[T, list[Warning | str]]:
    """Keeps the warnings of a call for the client: nobody would see them in a worker's log."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        return work(*arguments), [warning.message for warning in caught]


def warn_again(messages: list[Warning | str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=stacklevel + 1)
