"""Classes in the types that users gave them, from the simpler ones that the model stores."""

import datetime as dt
import re
from importlib.util import find_spec
from numbers import Real
from typing import Any

import numpy as np

from .._types import Array

# The type comes from a file, so it may not size an allocation: text types carry no length.
_NUMPY_TYPE = re.compile(r"[OUST]?|[<>|][biuf]\d\d?|[<>][mM]8\[\w+\]")
_EDGE = r"-?(inf|\d+(\.\d+)?(e[-+]\d+)?)"
_INTERVAL = re.compile(rf"[(\[]{_EDGE}, {_EDGE}[)\]]")
_CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}


def label_type(values: list[Any]) -> str:
    """The name of the values' type, if the model stores them as another: text, or a moment."""
    types = set(map(type, values))
    if len(types) != 1:
        return ""
    first, name = values[0], types.pop().__name__
    if name == "Interval" and isinstance(first.left, Real):
        return "interval"
    if name == "Period":
        return f"period[{first.freqstr}]"
    return "date" if type(first) is dt.date else "bytes" if isinstance(first, bytes) else ""


def edges(interval: str) -> tuple[float, ...]:
    """The two ends of an interval such as `(0, 20.5]`."""
    ends = interval[1:-1].split(", ")
    return tuple(int(end) if end.lstrip("-").isdigit() else float(end) for end in ends)


def spellings(text: str) -> list[str]:
    """How else an interval is written: pandas makes its edges floats if a value is missing."""
    if not _INTERVAL.fullmatch(text):
        return []
    ends = [float(end) for end in edges(text)]
    whole: list[list[float]] = (
        [[int(end) for end in ends]] if all(end.is_integer() for end in ends) else []
    )
    return [f"{text[0]}{low}, {high}{text[-1]}" for low, high in [ends, *whole]]


def class_array(labels: list[Any], dtype: str) -> Array:
    """`dtype` is a numpy type, or one of `label_type`'s."""
    if dtype == "date":
        return np.array([label.date() for label in labels], dtype=object)
    if dtype in ("S", "bytes"):
        return np.array([str(label).encode() for label in labels], "S" if dtype == "S" else object)
    if dtype == "interval" or dtype.startswith("period["):
        # A service that lacks pandas gets the text of an interval, and the start of a period.
        return np.array(_in_pandas(labels, dtype) if find_spec("pandas") else labels, dtype=object)
    if not _NUMPY_TYPE.fullmatch(dtype):
        raise ValueError(f"{dtype!r} is not a type of labels")
    is_text = not labels or isinstance(labels[0], str)
    return np.array(labels, dtype=dtype or (object if is_text else None))


def _in_pandas(labels: list[Any], dtype: str) -> list[Any]:
    import pandas as pd

    if dtype == "interval":
        return [pd.Interval(*edges(text), _CLOSED[text[0] + text[-1]]) for text in labels]
    return [pd.Period(start, dtype.removeprefix("period[")[:-1]) for start in labels]
