"""Checks on parameters and lengths. The core checks most ranges, for Rust callers too."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import _core


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


def invalid(name: str, value: object, expected: str) -> InvalidParameterError:
    return InvalidParameterError(f"Parameter {name!r} must be {expected}, not {value!r}.")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole(name: str, value: Any, least: int) -> int:
    if not is_whole(value) or value < least:
        raise invalid(name, value, f"a whole number of at least {least}")
    return min(int(value), 2**62)


def optional_whole(name: str, value: Any, least: int) -> int | None:
    return None if value is None else whole(name, value, least)


def real(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise invalid(name, value, "a number")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise invalid(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise invalid(name, value, "one of " + ", ".join(map(repr, options)))
    return str(value)


def one_per_row(name: str, length: int, n_rows: int, table: str = "X") -> None:
    if length != n_rows:
        raise ValueError(f"{table} has {n_rows} rows, but {name} has {length}. Give one per row.")


def is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


def threads(n_jobs: Any) -> int | None:
    """The core's thread count. As in joblib, -1 is all cores and -2 all but one."""
    if n_jobs is None:
        return None
    if not (type(n_jobs) is int or is_whole(n_jobs)) or n_jobs == 0:
        raise invalid("n_jobs", n_jobs, "None or a whole number other than 0")
    return (
        min(int(n_jobs), 2**62) if n_jobs > 0 else max(_core.default_threads() + 1 + int(n_jobs), 1)
    )
