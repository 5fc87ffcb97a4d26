"""What the commands say on standard error. Each message takes one line."""

import shlex
import sys

from .._render.formatting import printable

# The library's remedies, in the command line's terms.
_REMEDIES = {
    "list it in categorical_features": "name it with --categorical",
    "Drop it, convert it if it holds numbers or times": "Give --date-format if it holds times",
    "Convert it to numbers or times": "Mend it, give --date-format if it holds times",
    "Convert or drop the column": "Convert the column, or leave it out with --ignore",
}


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def note(message: str) -> None:
    """Tells of something that was done, and is most likely what the user wants."""
    say(f"forestrs: note: {message}")


def complain(severity: str, message: object) -> None:
    text = str(message)
    for theirs, ours in _REMEDIES.items():
        text = text.replace(theirs, ours)
    say(f"forestrs: {severity}: {text}")


def caution(message: str) -> None:
    """Tells of something that may not be what the user wants."""
    complain("warning", message)


def option(flag: str, value: str) -> str:
    """An option as it must be typed in a shell."""
    joint = "=" if value.startswith("-") and value != "-" else " "
    return flag + joint + shlex.quote(value)


def excerpt(text: str) -> str:
    """Some of a file's text, in quotes, and short enough for a message."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")
