"""`--group` and `--time`: the columns that say which rows a model may be judged on."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._input.columns import Column, Numbers, subset
from .._render.formatting import count, printable, spell
from .._types import Array
from .._utils.warnings import muted
from .columns import Columns
from .messages import say
from .table import Table

_LATEST_SHARE = 0.2


@dataclass(frozen=True)
class Holdout:
    """For the rows that have a target."""

    groups: Column | None
    is_late: Array | None

    @classmethod
    def read(cls, table: Table, columns: Columns, target: Column, options: Namespace) -> Holdout:
        def labelled(column: Column, flag: str, name: str) -> Column:
            if len(missing := np.flatnonzero(target.known() & ~column.known())):
                raise ValueError(
                    f"{flag} needs a value in every row, but {name!r} is missing in "
                    f"{count(len(missing), 'row')}, first at {table.place(int(missing[0]))}. Fill "
                    "or delete them."
                )
            return subset(column, target.known())

        groups = is_late = None
        if (name := options.group) is not None:
            groups = labelled(columns.labels(name), "--group", name)
            if len(groups.coded().used().values) < 2:
                raise ValueError(f"--group needs two or more groups, but {name!r} has one value.")
        if (name := options.time) is not None:
            is_late = _latest(labelled(columns.inferred(name), "--time", name), name)
        return cls(groups, is_late)

    def report_on_latest(self, estimator: Any, X: Any, y: Any, time: str, **rule: Any) -> Any:
        """Fits a copy of the estimator to the earlier rows, and judges it on the latest."""
        from sklearn.base import clone

        from .._evaluation.api import evaluate, take_rows

        assert self.is_late is not None
        early, late = (
            [None if own is None else take_rows(own, rows) for own in (X, y, self.groups)]
            for rows in (np.flatnonzero(~self.is_late), np.flatnonzero(self.is_late))
        )
        say(f"Fitting a copy to the earliest {count(np.sum(~self.is_late), 'row')}, to judge it.")
        with muted():  # The fit to all the rows has given the warnings.
            copy = clone(estimator).fit(*early[:2], groups=early[2])
            report = evaluate(copy, *late[:2], groups=late[2], **rule)
        return replace(report, title=f"{report.title}, the latest by {printable(time)}")


def _latest(times: Column, name: str) -> Array:
    """A mask of the last fifth of the rows, or as near to it as keeps equal times together."""
    if not isinstance(times, Numbers) or times.kind == "boolean":
        raise ValueError(
            f"--time needs dates, times or numbers, but {name!r} holds "
            f"{spell(times.coded().used().values[0])!r}. Give --date-format if that is a date."
        )
    distinct, counts = np.unique(times.values, return_counts=True)
    if len(distinct) < 2:
        raise ValueError(f"--time needs earlier and later rows, but {name!r} has one value.")
    n_later = times.n_rows - np.cumsum(counts[:-1])
    last_early = distinct[np.abs(n_later - _LATEST_SHARE * times.n_rows).argmin()]
    return np.asarray(times.values > last_early)
