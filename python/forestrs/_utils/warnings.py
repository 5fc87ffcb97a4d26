"""Warnings about a table that can be used, but may not mean what its owner thinks."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from .docstrings import public

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Python remembers the text of each warning that it has shown. These quote users' values, so in a
# service that memory needs a bound.
_MOST_REMEMBERED = 1000
_shown: dict[Any, Any] = {}
_is_muted = ContextVar("is_muted", default=False)


@public
class DataWarning(UserWarning):
    """A table or record is ambiguous, or part of it cannot be used as it stands.

    The message names the column and the remedy. See docs/input.md#warnings.

    Examples
    --------
    To refuse such input, turn the warning into an error:

    >>> import warnings
    >>> import forestrs
    >>> tree = forestrs.ID3Classifier().fit({"plan": ["free", "pro"]}, ["leaves", "stays"])
    >>> with warnings.catch_warnings(action="error", category=forestrs.DataWarning):
    ...     tree.predict_one({"plan": "Pro"})
    Traceback (most recent call last):
    forestrs.DataWarning: Column 'plan' ...
    """


@contextmanager
def muted(is_muted: bool = True) -> Iterator[None]:
    """Silences `warn` in this thread, for work on a table that has had its warnings."""
    before = _is_muted.set(is_muted or _is_muted.get())
    try:
        yield
    finally:
        _is_muted.reset(before)


def warn(message: str) -> None:
    """Issues a `DataWarning` from the user's own line, however deep in the package it arose."""
    if _is_muted.get():
        return
    frame, _ = _users_frame()
    if len(_shown) > _MOST_REMEMBERED:
        _shown.clear()
    file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
    warnings.warn_explicit(message, DataWarning, file, frame.f_lineno, module, _shown)


def advise(message: str, category: type[Warning] = UserWarning) -> None:
    """Issues one of scikit-learn's warnings about a fit, also from the user's own line."""
    warnings.warn(message, category, stacklevel=_users_frame()[1])


def _users_frame() -> tuple[FrameType, int]:
    """The first frame outside the package, and its `stacklevel` as the caller sees it."""
    frame, stacklevel = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, stacklevel = frame.f_back, stacklevel + 1
    return frame, stacklevel
