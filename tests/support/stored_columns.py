"""Draws one column's values, and a way in which pandas, Polars, Arrow or numpy may store them."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

# Texts on both sides of each length at which Arrow or the index of levels changes its layout.
WORDS = ["", "é", "a\0", *(f"{at}w".ljust(at % 23, "ö" if at % 7 else "x") for at in range(900))]
_INTEGERS = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
_UNITS = ("s", "ms", "us", "ns")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def _words(rng, n):
    pool = WORDS[: pick(rng, 4, 40, len(WORDS))]
    words = np.array(pool, object)[rng.integers(len(pool), size=n)]
    new = rng.random(n) < pick(rng, 0, 0, 0.003, 0.02, 0.5)
    words[new] = [f"new {at}" for at in rng.integers(9, size=new.sum())]
    if n and rng.random() < 0.15:
        words[rng.integers(n, size=2)] = " 5W", "É"
    return words


def _integers(rng, n):
    dtype = np.dtype(pick(rng, *_INTEGERS))
    low, high = pick(rng, (0, 60), (0, 60), (np.iinfo(dtype).min, np.iinfo(dtype).max))
    return rng.integers(low, high, n, dtype, endpoint=True)


def _floats(rng, n):
    pool = [*np.arange(-5, 60), 0.1, -0.0, np.nan, *pick(rng, [], [], [np.inf])]
    return rng.choice(pool, n).astype(pick(rng, "f4", "f8"))


def _times(letter):
    return lambda rng, n: rng.integers(-(10**9), 10**9, n).view(f"{letter}8[{pick(rng, *_UNITS)}]")


VALUES = {
    "text": _words,
    "integer": _integers,
    "float": _floats,
    "boolean": lambda rng, n: rng.random(n) < 0.5,
    "date": lambda rng, n: rng.integers(-(10**4), 10**5, n).view("M8[D]"),
    "datetime": _times("M"),
    "zoned": _times("M"),
    "duration": _times("m"),
}


def _arrow(rng, kind, values, missing):
    """Chunks, some empty, that start within their buffers."""
    array = pa.array(values, pa.string() if kind == "text" else None, mask=missing)
    if kind == "zoned":
        array = array.cast(pa.timestamp(array.type.unit, "Asia/Tokyo"))
    array = pa.concat_arrays([array[:3], array])[len(array[:3]) :]
    ends = [0, *sorted(rng.integers(len(array) + 1, size=pick(rng, 0, 1, 4))), len(array)]
    chunks = [array[start:end] for start, end in pairwise(ends)]
    return pa.chunked_array(chunks, array.type)


def _arrow_text(rng, array):
    if rng.random() < 0.5:
        return array.cast(pick(rng, pa.large_string(), pa.string_view()))
    nulls = pick(rng, "mask", "encode")
    return pa.chunked_array([chunk.dictionary_encode(nulls) for chunk in array.chunks])


def _polars(rng, kind, array):
    series = pl.concat([pl.Series(chunk) for chunk in array.chunks], rechunk=False)
    if kind == "text":
        declared = pl.Enum(_declared(rng, series.drop_nulls().to_list()))
        series = series.cast(pick(rng, pl.String, pl.Categorical, declared))
    return pl.concat([series[:5], series], rechunk=rng.random() < 0.5)[len(series[:5]) :]


def _declared(rng, words):
    declared = [*sorted(set(words)), *(f"unused {at}" for at in range(pick(rng, 0, 2000)))]
    return [declared[at] for at in rng.permutation(len(declared))]


def _pandas(rng, kind, array):
    series = array.to_pandas(date_as_object=False)
    if kind == "text":
        declared = pd.Index(_declared(rng, series.dropna()), pick(rng, object, "str"))
        python = [pd.StringDtype("python", missing) for missing in (pd.NA, np.nan)]
        types = ["str", "string", object, *python, *[pd.CategoricalDtype(declared)] * 3]
        return series.astype(pick(rng, *types))
    if kind in ("integer", "float", "boolean") and rng.random() < 0.6:
        name = array.type.to_pandas_dtype()(0).dtype.name.title().replace("Uint", "UInt")
        nullable = pd.api.types.pandas_dtype("boolean" if kind == "boolean" else name)
        return pd.Series(nullable.__from_arrow__(array))
    return series.astype("category") if kind == "integer" and rng.random() < 0.5 else series


def stored_column(rng, kind, n_rows, library):
    """A column that the bindings can read by themselves."""
    values = VALUES[kind](rng, n_rows)
    if library == "numpy" and kind not in ("date", "zoned"):
        return np.repeat(values, 2)[::2] if rng.random() < 0.5 else values
    array = _arrow(rng, kind, values, rng.random(n_rows) < pick(rng, 0, 0.1, 0.1, 0.6, 1))
    if library == "polars":
        return _polars(rng, kind, array)
    if library == "pandas" and rng.random() < 0.8:
        return _pandas(rng, kind, array)
    array = _arrow_text(rng, array) if kind == "text" else array
    if library == "pandas" and array.type != pa.string_view():
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return _pandas(rng, kind, array.cast(pa.string())) if library == "pandas" else array


FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "numpy": dict}
