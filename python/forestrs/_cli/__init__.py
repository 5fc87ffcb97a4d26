"""The command line: `forestrs fit`, `predict`, `evaluate` and `show`."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from .._render.formatting import printable
from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status. Each warning and error takes one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    options = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. This spares Python's last flush the same fate.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ImportError, MemoryError, TypeError, ValueError) as error:
        _complain("error", str(error) or type(error).__name__)
        return 1
    return 0


def _complain(level: str, message: object) -> None:
    text = str(message).replace("list it in categorical_features", "name it with --categorical")
    print(f"forestrs: {level}: {printable(text)}", file=sys.stderr)
