"""Numbers, times and users' labels as short text that does not mislead."""

import datetime as dt
import math
import re
import unicodedata
from typing import Any

import numpy as np

_DAY = 86_400_000_000
# Line breaks would split a line, direction overrides would reorder it, and XML forbids the rest.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NEEDS_QUOTES = re.compile(r"^$|^\s|\s$|[,{}]| (or|and) |^(missing|known|anything)$")


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def literal_html(markup: str) -> str:
    """Stops a notebook from typesetting what stands between two dollar signs in `markup`."""
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{markup}\n</div>'


def display_width(text: str) -> int:
    """The width of monospaced text: ideographs take two cells, and accents none."""
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 0 if unicodedata.combining(char) else 1
        for char in text
    )


def spell(value: Any) -> str:
    """A level, class or cell, in full."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode() if isinstance(value, bytes) else str(value)


def label(value: Any) -> str:
    """A level or class, in quotes if it could be mistaken for part of a condition."""
    text = printable(spell(value))
    return f'"{text}"' if isinstance(value, str) and _NEEDS_QUOTES.search(text) else text


def number(value: float, *, digits: int = 4, spread: float = 0.0) -> str:
    """Keeps `digits` digits, the whole part, and enough to show differences of size `spread`."""
    if value and math.isfinite(value):
        magnitude = _magnitude(value)
        if 0 < spread < math.inf:
            digits = max(digits, magnitude - _magnitude(spread) + 3)
        if magnitude < 16:
            digits = max(digits, magnitude + 1)
    return spell(float(value)) if digits > 16 else f"{value:.{digits}g}"


def amount(value: float, *, digits: int = 4, spread: float = 0.0) -> str:
    """`number`, with commas between the thousands."""
    text = number(float(value), digits=digits, spread=spread)
    return re.sub(r"^-?\d{4,}(?=\.|$)", lambda whole: f"{int(whole[0]):,}", text)


def say_value(value: Any) -> str:
    """A number, level or time as a short label, or that it is missing."""
    if value is None or value != value:
        return "missing"
    if not isinstance(value, float):
        return label(value)
    # A number of four digits may be a year.
    return amount(value, digits=6) if abs(value) >= 10_000 else number(value, digits=6)


def say_calibration(calibration: dict[str, Any]) -> str:
    """`Model.calibration` as a formula."""
    if calibration["form"] == "line":
        intercept, slope, low, high = (
            amount(calibration[name]) for name in ("intercept", "slope", "low", "high")
        )
        return f"{intercept} + {slope} * the trees' average, held from {low} to {high}"
    floor, exponent = (number(calibration[name]) for name in ("floor", "exponent"))
    weighted = " * a factor for each class" * (len(set(calibration["factors"].values())) > 1)
    return f"(the trees' probability + {floor})^{exponent}{weighted}, scaled to sum to 1"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def percent(share: float) -> str:
    """Says 0% and 100% only if they are exact."""
    if math.isnan(share):
        return "-"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{100 * share:.1f}%"


def grouped(value: float, scale: float) -> str:
    """With thousands separators, and the decimal places that give `scale` three digits."""
    if math.isnan(value):
        return "-"
    magnitude = _magnitude(scale) if scale and math.isfinite(scale) else 0
    return f"{value:z,.{max(0, 2 - magnitude)}f}" if -8 < magnitude < 15 else f"{value:z.3g}"


def tally(amount: float) -> str:
    """A number of rows, or a weight, such as `1,204.5`."""
    return f"{amount:,.1f}".removesuffix(".0") if 1 <= amount < 1e15 else f"{amount:.2g}"


def count(amount: float, noun: str) -> str:
    """Such as `1 row` or `1,204.5 rows`."""
    text = tally(amount)
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def cut(threshold: float, kind: str, *, spread: float, exact: bool) -> tuple[str, bool]:
    """The text of the test `x <= threshold`, and whether that text needs `<` instead.

    The printed value always takes the branch that the text says it does. `spread` is the distance
    to the column's nearest other threshold.
    """
    # CART cuts one step below a midpoint, and the midpoint is the readable one.
    above = math.nextafter(threshold, math.inf)
    if kind == "number":
        text = min(spell(threshold), spell(above), key=len) if exact else _short(threshold, spread)
        return text, float(text) > threshold
    if kind == "date":
        return str(np.datetime64(math.floor(threshold) // _DAY, "D")), False
    is_strict = above % 1000 == 0
    return _time(math.floor(above if is_strict else threshold), kind), is_strict


def _short(threshold: float, spread: float) -> str:
    # A midpoint of typed numbers is itself short, once the noise of its last bits is gone.
    typed = float(f"{threshold:.12g}")
    if abs(typed - threshold) <= 2 * math.ulp(threshold):
        return spell(typed)
    return number(threshold, digits=6, spread=min(spread or 1.0, 1.0))


def _time(micros: int, kind: str) -> str:
    if kind == "duration":
        text = "-" * (micros < 0) + str(dt.timedelta(microseconds=abs(micros)))
        return text.rstrip("0") if "." in text else text
    text = str(np.datetime64(micros, "us")).replace("T", " ")
    text = text.rstrip("0").removesuffix(".")
    text = text.removesuffix(":00")
    return f"{text} UTC" if kind == "zoned_datetime" else text


def aligned(rows: list[list[str]], n_left: int = 1) -> list[str]:
    """The lines of a table whose first `n_left` columns are flush left, and the rest right."""
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, at: int) -> str:
        space = " " * (widths[at] - display_width(text))
        return text + space if at < n_left else space + text

    return ["  ".join(padded(text, at) for at, text in enumerate(row)).rstrip() for row in rows]
