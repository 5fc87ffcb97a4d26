"""Recognises text that is not a category: measurements, dates, quantities and identifiers."""

import re
from itertools import compress

from .._types import Indices
from .._utils.warnings import warn

# Text with no more distinct values than this does no harm as categories, whatever it looks like.
_FEW_VALUES = 15
# A column is an identifier if it has this many values, and this share of them are distinct.
_IDENTIFIER_ROWS, _IDENTIFIER_SHARE = 50, 0.9
# If this share of a column looks like numbers or times, the rest is likelier a slip than labels.
MOSTLY = 0.85
_MEASUREMENT = re.compile(
    r"""\s*( [-+\u2212]?[$\u20ac\u00a3]?\s?[.,]?\d+([.,'\s]\d+)*([eE][-+]?\d+)?\s?[%\u20ac]?
           | (\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4} | \d{1,2}[-\s][A-Za-z]{3,9}[-\s]\d{2,4}
              | [A-Za-z]{3,9}\.?\s\d{1,2},?\s\d{4}) ([T\s]+\d{1,2}:\d\d.*)?
           )\s*""",
    re.VERBOSE,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PERIOD = re.compile(
    rf"""(1[6-9]|20)\d\d ([-/\s]? (q[1-4] | [wm]\d\d? | {_MONTH}) | [-/]\d\d)
       | (q[1-4] | {_MONTH} | \d\d?(?=/)) [-/\s]? (1[6-9]|20)\d\d
       | \d\d?:\d\d(:\d\d)?""",
    re.VERBOSE | re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"-?\d+(?:[.,]\d+\s?|\s)([^\W\d]+)")
_IF_LABELS = "or list it in categorical_features if its values are labels."


def is_identifier(n_levels: int, n_known: int) -> bool:
    """Whether nearly every row has its own level, so that no new row would share one."""
    return n_known >= _IDENTIFIER_ROWS and n_levels >= _IDENTIFIER_SHARE * n_known


def warn_of_identifier(name: str, n_levels: int, n_known: int) -> None:
    warn(
        f"Column {name!r} has {n_levels:,} distinct values among {n_known:,}, like an identifier, "
        f"so it is left out. Drop it, convert it if it holds numbers or times, {_IF_LABELS}"
    )


def refuse_ambiguous_text(values: list[str], name: str) -> None:
    """As categories, numbers and dates would lose their order, and new ones would be unknown."""
    if len(values) > _FEW_VALUES and (examples := ambiguous_examples(values)):
        raise ValueError(
            f"Column {name!r} is text, but looks like numbers or dates "
            f"({', '.join(map(repr, examples))}). Convert it to numbers or dates, {_IF_LABELS}"
        )


def ambiguous_examples(values: list[str]) -> list[str]:
    """If nearly all these distinct texts are measurements or dates: two, and one that is not."""
    if all(value.isdigit() for value in values):
        return []
    sample = values[:: len(values) // 1000 + 1]
    alike = [value for value in sample if _MEASUREMENT.fullmatch(value)]
    if len(alike) < MOSTLY * len(sample) or _are_padded(sample):
        return []
    return alike[:2] + [value for value in values if not _MEASUREMENT.fullmatch(value)][:1]


def warn_of_quantities(values: list[str], counts: Indices, name: str) -> None:
    """Points out distinct texts that may be numbers, where they may also be codes."""
    if stray := stray_mark(values, counts):
        warn(
            f"Column {name!r} is mostly numbers, but {stray!r} makes it categories with no "
            f"order. Convert it to numbers, with NaN for a missing value, {_IF_LABELS}"
        )
    elif len(values) > _FEW_VALUES and (held := _quantities_in(values)):
        warn(
            f"Column {name!r} is text, but holds {held} such as {values[-1]!r}, which as "
            f"categories have no order. Convert it to numbers or times, {_IF_LABELS}"
        )


def stray_mark(values: list[str], counts: Indices) -> str | None:
    """A mark such as "-" that makes text of a short scale, or of a column of mostly numbers."""
    if len(values) > _FEW_VALUES and not _MEASUREMENT.fullmatch(values[counts.argmax()]):
        return None
    is_stray = [not _MEASUREMENT.fullmatch(value) for value in values]
    strays = list(compress(values, is_stray))
    if not strays or re.search(r"\d", "".join(strays)) or _are_padded(values):
        return None
    is_scale = len(strays) <= 2 and len(values) > 3 * len(strays)
    return strays[0] if is_scale or counts[is_stray].sum() <= (1 - MOSTLY) * counts.sum() else None


def _quantities_in(values: list[str]) -> str | None:
    if all(value.isdigit() for value in values):
        return None if _are_codes(values) else "whole numbers"
    if all(map(_PERIOD.fullmatch, values)):
        return "times"
    if all(map(_WITH_UNIT.fullmatch, values)):
        return "measurements" if len({_WITH_UNIT.sub(r"\1", v) for v in values}) == 1 else None
    return None


def are_zero_padded(values: list[str]) -> bool:
    """Whether leading zeros mark these as codes. Among digits alone, one is enough."""
    return any(map(_is_padded, values)) and (_are_padded(values) or all(map(str.isdigit, values)))


def _are_padded(values: list[str]) -> bool:
    return sum(map(_is_padded, values)) > 0.05 * len(values)


def _is_padded(value: str) -> bool:
    return value.isdigit() and value[0] == "0" and value != "0"


def _are_codes(digits: list[str]) -> bool:
    """Leading zeros mark codes. So does one long length, as of postal codes, unless
    the numbers are all round."""
    lengths = set(map(len, digits))
    is_fixed = len(lengths) == 1 and lengths.pop() >= 5
    return _are_padded(digits) or (is_fixed and not all(value[-1] == "0" for value in digits))
