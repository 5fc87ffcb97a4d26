"""The numbers, booleans, times and durations that text may spell.

Each parser takes a column's distinct texts, and gives None for those that it cannot read. It
guesses at nothing: `1,234` and `01/02/2024` need an option.
"""

import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass(frozen=True)
class Spelling:
    decimal: str = "."
    thousands: str | None = None
    date_formats: Sequence[str] = ()


type Parser = Callable[[list[str], Spelling], list[Any]]

_CURRENCY = "$\u20ac\u00a3\u00a5\uffe5\u20b9"
_SPACES = " \u00a0\u202f"
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
# Beside ISO 8601, these can be read in only one way.
_PLAIN_DATES = ("%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")
_CLOCK = (
    r"(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:[.,](?P<part>\d+))?)?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?"
)
_TIME = re.compile(rf"(?P<day>.+?),?\s+{_CLOCK}", re.IGNORECASE)
# As pandas and Python write them: "-1 days +23:00:00", "1 day, 2:00:00", "2 days".
_DURATION = re.compile(
    rf"(?:(?P<days>-?\d+) days?,? ?)?(?:(?P<sign>[-+])?{_CLOCK})?", re.IGNORECASE
)


@cache
def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = f"[{_SPACES}]" if thousands == " " else re.escape(thousands)
    return re.compile(
        rf"""(?P<open>\((?=.*[{_CURRENCY}]))? (?P<sign>[-+\u2212])?
        (?:(?P<before>[{_CURRENCY}]) [{_SPACES}]? (?P<late_sign>-)?)?
        (?={re.escape(decimal)}?[0-9])
        (?P<whole>[0-9]*
            | (?P<grouped>[1-9][0-9]{{0,2}} (?P<more>{mark}[0-9]{{2,3}})* {mark}[0-9]{{3}}))
        (?:{re.escape(decimal)} (?P<fraction>[0-9]*))?
        (?:(?P<exponent>[eE][-+]?[0-9]+) | [{_SPACES}]? (?P<after>[%{_CURRENCY}]))?
        (?(open)\))""",
        re.VERBOSE,
    )


def numbers(texts: list[str], spelling: Spelling) -> list[Any]:
    """Plain numbers, amounts of one currency, or per cents, which become fractions."""
    pattern = _number_pattern(spelling.decimal, spelling.thousands or ",."[spelling.decimal == ","])
    matches = list(map(pattern.fullmatch, texts))
    found = [match for match in matches if match]
    # 1,234 alone may be a fraction, but not beside 1,234.5, 1,234,567 or $1,234.
    may_group = bool(spelling.thousands) or any(
        own["grouped"] and (own["fraction"] or own["more"] or own["before"] in ("$", "\u00a3"))
        for own in found
    )
    units = Counter(own["before"] or own["after"] for own in found)
    is_percent = 2 * units.pop("%", 0) >= len(found)
    units.pop(None, 0)
    allowed = {"%"} if is_percent else {None, *(unit for unit, _ in units.most_common(1))}

    def read(match: re.Match[str] | None) -> int | float | None:
        if not match or (match["grouped"] and not may_group):
            return None
        is_negative = match["open"] or match["late_sign"] or match["sign"] in ("-", "\u2212")
        whole = "-" * bool(is_negative) + re.sub(r"\D", "", match["whole"])
        exponent = "e-2" if match["after"] == "%" else match["exponent"] or ""
        number = float(f"{whole}.{match['fraction'] or 0}{exponent}")
        if not math.isfinite(number) or (
            number and (match["before"] or match["after"]) not in allowed
        ):
            return None
        return number if exponent or match["fraction"] is not None else int(whole)

    return list(map(read, matches))


def booleans(texts: list[str], _: Spelling) -> list[Any]:
    return [_BOOLEANS.get(text.lower()) for text in texts]


def times(texts: list[str], spelling: Spelling) -> list[Any]:
    """Dates and moments. Either all have a time zone, or none."""
    read = [_time(text, spelling.date_formats) for text in texts]
    are_zoned = [bool(getattr(own, "tzinfo", None)) for own in read]
    is_zoned = 2 * sum(are_zoned) > sum(own is not None for own in read)
    return [own if zoned == is_zoned else None for own, zoned in zip(read, are_zoned, strict=True)]


def _time(text: str, formats: Sequence[str]) -> dt.date | None:
    if (whole := _by_format(text, formats)) is not None:
        return whole
    if (match := _TIME.fullmatch(text)) and (clock := _clock(match)) is not None:
        day = _by_format(match["day"], formats)
        if type(day) is dt.date and clock <= dt.timedelta(days=1):
            with suppress(OverflowError):
                return dt.datetime.combine(day, dt.time()) + clock
    return None


def _by_format(text: str, formats: Sequence[str]) -> dt.date | None:
    is_iso = re.match(r"\d{4}-\d\d-\d\d", text)
    is_plain = not is_iso and re.search(r"\d{4}", text)
    for spelling in (*formats, *_PLAIN_DATES) if is_plain else formats:
        with suppress(ValueError):
            moment = dt.datetime.strptime(text, spelling)
            # With %H, strptime reads %p and then ignores it.
            if "%H" in spelling and "%p" in spelling:
                moment = dt.datetime.strptime(text, spelling.replace("%H", "%I"))
            return moment if re.search("%[HIXc]", spelling) else moment.date()
    if is_iso:
        with suppress(ValueError):
            return (dt.date if len(text) == 10 else dt.datetime).fromisoformat(
                text.replace(" UTC", "Z")
            )
    return None


def durations(texts: list[str], _: Spelling) -> list[Any]:
    """Lengths of time, and times of day as the time since midnight."""
    return list(map(_duration, texts))


def _duration(text: str) -> dt.timedelta | None:
    if not text or not (match := _DURATION.fullmatch(text)):
        return None
    with suppress(OverflowError):
        clock = _clock(match) if match["h"] else dt.timedelta()
        if clock is not None:
            return dt.timedelta(int(match["days"] or 0)) + (
                -clock if match["sign"] == "-" else clock
            )
    return None


def _clock(match: re.Match[str]) -> dt.timedelta | None:
    hours, minutes = int(match["h"][:7]), int(match["m"])
    if match["half"]:
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (match["half"] in "pP")
    elif len(match["h"]) > 7 or (match["s"] is None and (hours, minutes) > (24, 0)):
        return None  # 45:30 may be minutes and seconds.
    micros = int((match["part"] or "").ljust(6, "0")[:6])
    return dt.timedelta(
        hours=hours, minutes=minutes, seconds=int(match["s"] or 0), microseconds=micros
    )
