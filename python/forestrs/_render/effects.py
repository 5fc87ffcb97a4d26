"""The words and numbers that tables and pictures of explanations share."""

from numbers import Real
from typing import Any

from .formatting import grouped, say_value, spell


def is_missing(value: Any) -> bool:
    return bool(value is None or value != value)


def signed(effect: float, scale: float) -> str:
    """`grouped`, with a plus sign on what reads as more than 0."""
    text = grouped(effect, scale)
    return "+" * bool(effect > 0 and text.strip("0.")) + text


def say_cell(value: Any, is_level: bool) -> str:
    """`say_value`, which whole numbers share unless they are levels."""
    if is_missing(value) or isinstance(value, bool) or not isinstance(value, Real):
        return say_value(value)
    return spell(value) if is_level else say_value(float(value))
