"""A training table, on the client or in partitions, as inputs for tasks."""

# mypy: allow-untyped-calls

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import Client, Future, as_completed
from scipy.sparse import csc_array

from .._core_types import Labelled, SparseCells
from .._estimators.reading import Data, Reader
from .._input.encoder import Encoder, matrix_cells
from .._input.groups import by_first_appearance, read_groups
from .._input.targets import encode_targets
from .._input.weights import read_weights
from .._types import Array
from ._memory import Size, refuse_too_large
from ._partitions import Rows, join
from ._sampling import Sample
from ._survey import Survey
from ._workers import warn_again, with_warnings, workers

# A function that gives a task its `Data`, and the function's argument, which may hold futures.
type Input = tuple[Callable[[Any], Data], Any]

_FAN_IN = 8


class Parcel:
    """`Data` that Dask can weigh and send."""

    def __init__(self, *values: Any) -> None:
        self._values = tuple(map(_aligned, values))

    @classmethod
    def of(cls, data: Data) -> Parcel:
        return cls(*(getattr(data, field.name) for field in fields(Data)))

    def open(self) -> Data:
        return Data(*self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, self._values

    def __sizeof__(self) -> int:
        return int(sizeof(self._values))


def _aligned(value: Any) -> Any:
    """Arrays arrive at any offset of a network buffer, and the core reads only aligned ones."""
    if isinstance(value, Labelled | SparseCells):
        return type(value)(*map(_aligned, value))
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value


@dataclass
class InMemory:
    """A table that the client holds."""

    client: Client
    data: Data

    @property
    def size(self) -> Size:
        cells = self.data.cells
        stored = cells.values if isinstance(cells, SparseCells) else cells
        return Size(len(self.data.targets), stored.size, sizeof(Parcel.of(self.data)))

    def whole(self) -> Future[Parcel]:
        """The table's `Parcel`. Unlike scattered data, a task's result outlives its worker."""
        return self.client.submit(Parcel.of, self.data, pure=False)

    def samples(self, samples: Sequence[Sample]) -> Iterator[Input]:
        for sample in samples:
            yield Parcel.open, Parcel.of(self._take(sample.between(0, sample.n_rows)))

    def _take(self, rows: Array) -> Data:
        data = self.data
        if isinstance(data.cells, SparseCells):
            values, indices, starts, shape, _ = data.cells
            matrix = csc_array((values, indices, starts), shape)
            cells = matrix_cells(matrix[rows], by_rows=False)
        else:
            cells = data.cells[rows]
        weights = None if data.weights is None else data.weights[rows]
        groups = None if data.groups is None else by_first_appearance(data.groups[rows])
        return replace(
            data, cells=cells, targets=data.targets[rows], weights=weights, groups=groups
        )


class Partitioned:
    """A table that only workers read. Making one takes a pass over it."""

    def __init__(
        self,
        client: Client,
        reader: Reader,
        parts: list[Delayed],
        validation: tuple[Any, Any],
        max_rows_per_batch: int | None,
    ) -> None:
        self._client, self._parts, self._validation = client, parts, validation
        self._reader, self._survey = reader, Survey(reader)
        sizes = list(map(delayed(Size.of, name="size"), parts))
        if max_rows_per_batch is None:
            self._sizes = self._measure_unless_too_large(sizes)
        else:
            *self._sizes, self._examples = client.compute([*sizes, self._surveyed()], sync=True)
        self.size = sum(self._sizes, Size())

    def _measure_unless_too_large(self, sizes: list[Delayed]) -> list[Size]:
        available, so_far = workers(self._client).values(), Size()
        futures = self._client.compute(sizes)
        try:
            for _, size in as_completed(futures, with_results=True):
                so_far += size
                refuse_too_large(so_far, None, available)
            return list(self._client.gather(futures))
        finally:
            self._client.cancel(futures)

    def _surveyed(self) -> Delayed:
        survey = delayed(partial(Survey.of_partition, self._survey), name="survey")
        examples = delayed(partial(Survey.of_examples, self._survey), name="examples")
        found: list[Delayed] = list(map(survey, self._parts))
        while len(found) > 1:
            found = [examples(*found[at : at + _FAN_IN]) for at in range(0, len(found), _FAN_IN)]
        return found[0]

    def whole(self) -> Future[Parcel]:
        """The table's `Parcel`, which one worker reads just as a local fit would."""
        read = partial(_read, self._reader, self._validation)
        outcome = delayed(with_warnings, nout=2)(read, self._parts)
        parcel: Future[Parcel]
        parcel, messages = self._client.compute(list(outcome))
        warn_again(messages.result(), stacklevel=3)
        return parcel

    def samples(self, samples: Sequence[Sample]) -> Iterator[Input]:
        """Each pass over the table draws as many samples as the workers can hold."""
        encode = partial(_encode, self._survey.read(self._examples, *self._validation))
        while samples:
            available = workers(self._client).values()
            per_worker = min(self.size.room(available) / samples[0].size, len(samples))
            count = len(available) * max(int(per_worker), 1)
            drawn, samples = self._draw(samples[:count]), samples[count:]
            while drawn:  # A sample's pieces are freed when its task lets go of them.
                yield encode, drawn.pop(0)

    def _draw(self, samples: Sequence[Sample]) -> list[list[Future[Any]]]:
        """For each sample, its piece of each partition."""
        start, drawn = 0, []
        for part, size in zip(self._parts, self._sizes, strict=True):
            draw = partial(_draw_pieces, samples, start, size.n_rows)
            drawn.append(delayed(draw, name="draw")(part))
            start += size.n_rows
        pieces = [
            delayed(itemgetter(at), name="piece")(own)
            for at in range(len(samples))
            for own in drawn
        ]
        futures = self._client.compute(pieces)
        return [futures[at : at + len(drawn)] for at in range(0, len(futures), len(drawn))]


def _read(reader: Reader, validation: tuple[Any, Any], parts: list[Rows]) -> Parcel:
    X, y, sample_weight, groups = join(parts)
    return Parcel.of(reader.read(X, y, sample_weight, *validation, groups=groups))


def _draw_pieces(samples: Sequence[Sample], start: int, n_rows: int, rows: Rows) -> list[Rows]:
    if rows.n_rows != n_rows:
        raise ValueError(
            f"A partition of X had {n_rows} rows, and now has {rows.n_rows}. The table must "
            "stay the same during a fit: persist it, or write it to files first."
        )
    return [rows.take(sample.between(start, start + n_rows)) for sample in samples]


def _encode(examples: Data, pieces: list[Rows]) -> Data:
    rows, schema = join(pieces), examples.schema
    return Data(
        schema,
        Encoder(schema)(rows.X, by_rows=False),
        encode_targets(rows.y, schema),
        read_weights(rows.sample_weight, rows.n_rows),
        _aligned(examples.validation),
        read_groups(rows.groups, rows.n_rows),
    )
