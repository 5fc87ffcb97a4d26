"""The command line: `forestrs fit`, `predict`, `evaluate` and `show`."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from errno import EBADF

from .arguments import parser
from .messages import complain


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status. Each warning and error takes one line."""
    _prepare_streams()
    options = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        name = error.filename or ("standard input or output" if error.errno == EBADF else None)
        complain("error", f"{name}: {error.strerror}" if name else error)
        return 1
    except (ImportError, MemoryError, TypeError, ValueError) as error:
        complain("error", str(error) or type(error).__name__)
        return 1
    finally:
        _discard_unwritable()
    return 0


def _prepare_streams() -> None:
    """As in other Unix tools, using a closed input or output is an error, and messages are lost."""
    for name, access, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _discard_unwritable() -> None:
    """Python's last flush would fail on it again, with a message and a status of its own."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
