"""Fits text into a number of monospaced cells, of which an ideograph takes two."""

from itertools import accumulate

from .formatting import display_width

# Where a name without spaces may break.
_JOINTS = "_/\u3001\uff0c"


def wrap(text: str, cells: int, most_lines: int | None = None) -> list[str]:
    """Breaks at spaces where it can, and at no-break ones only to spare a word.

    Of a very long text, it keeps the start and the end.
    """
    lines: list[str] = []
    while text:
        end = _n_fitting(text, cells)
        if end < len(text):
            joint = max(text.rfind(mark, 1, end) for mark in _JOINTS) + 1
            end = (
                max(text.rfind(" ", 1, end + 1), 0)
                or joint
                or max(text.rfind("\xa0", 1, end + 1), 0)
                or end
            )
        lines.append(text[:end].replace("\xa0", " "))
        text = text[end:].removeprefix(" ").removeprefix("\xa0")
    if most_lines is None or len(lines) <= most_lines:
        return lines
    return [*lines[: most_lines - 3], "…", *lines[-2:]]


def shortened(text: str, cells: int) -> str:
    """Keeps both ends, since long names often differ only at one."""
    if display_width(text) <= cells:
        return text
    head, tail = _n_fitting(text, cells // 2), _n_fitting(text[::-1], (cells - 1) // 2)
    return f"{text[:head]}…{text[len(text) - tail :]}"


def _n_fitting(text: str, cells: int) -> int:
    """How many characters fit, from the first."""
    return sum(width <= cells for width in accumulate(map(display_width, text[: 2 * cells])))
