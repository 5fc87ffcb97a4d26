"""Reads one column from whichever library holds it.

The usual columns of pandas and Polars are read directly, since narwhals takes longer to wrap one
than a small batch takes to predict. All others go through narwhals.
"""

import sys
from typing import Any

import numpy as np

from .._types import Array
from .columns import Coded, Column, Numbers, from_array, from_values, infer_kind, whole_numbers

# Up to here, Python codes the text of a Polars column before Polars has planned its queries.
_FEW_TEXTS = 3000


def is_instance(value: object, library: str, name: str) -> bool:
    """`isinstance` for a class of a library that may not be imported, or even installed."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def open_column(values: Any, name: str) -> Column:
    if isinstance(values, list) and not (values and isinstance(values[0], list | tuple)):
        return from_values(values, name)
    if isinstance(values, Column):  # as the command line reads them
        return values
    if not isinstance(values, np.ndarray) and (column := _from_library(values, name)):
        return column
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {array.shape}.")
    return from_array(array, name)


def python_values(values: Any) -> list[Any] | None:
    """A column as a list, if it has a quick way to give one that keeps the kind of each value."""
    if type(values) is list:
        return values
    if type(values) is np.ndarray:
        return values.tolist() if values.ndim == 1 and values.dtype.kind in "biufOU" else None
    if is_instance(values, "polars", "Series"):
        return list(values.to_list())
    if is_instance(values, "pandas.arrays", "ArrowExtensionArray"):
        return list(values.__arrow_array__().to_pylist())
    if is_instance(values, "pandas", "Categorical") and len(values.categories):
        pairs = zip(values.codes.tolist(), values.categories[values.codes].tolist(), strict=True)
        return [None if code < 0 else level for code, level in pairs]
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return list(values.tolist())
    return list(values.to_pylist()) if is_instance(values, "pyarrow", "ChunkedArray") else None


def _from_library(values: Any, name: str) -> Column | None:
    if is_instance(values, "narwhals", "Series"):
        values = values.to_native()
    if is_instance(values, "pandas", "Series"):
        column = _from_pandas(values.array, values.dtype, name)
    elif is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        column = _from_pandas(values, values.dtype, name)
    else:
        column = _from_polars(values, name) if is_instance(values, "polars", "Series") else None
    if column or (series := as_narwhals(values)) is None or hasattr(series, "columns"):
        return column
    return _from_narwhals(series, name)


def _from_pandas(array: Any, dtype: Any, name: str) -> Column | None:
    if isinstance(dtype, np.dtype):
        return from_array(np.asarray(array), name)
    if dtype.name == "category":
        levels, codes = array.categories.tolist(), array.codes.astype(np.intp)
        coded = Coded(
            levels, codes, is_categorical=True, is_declared=True, is_ordered=bool(dtype.ordered)
        )
        return infer_kind(coded, name)
    return _factorize(array, name) if dtype.name in ("str", "string") else None


def _factorize(array: Any, name: str, *, is_categorical: bool = False) -> Column:
    codes, distinct = array.factorize()
    return infer_kind(
        Coded(python_values(distinct) or distinct.tolist(), codes, is_categorical), name
    )


def _from_polars(series: Any, name: str) -> Column | None:
    pl, dtype = sys.modules["polars"], series.dtype
    if dtype.is_float():
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, pl.Int64 | pl.Int32):
        numbers = series.to_numpy()
        return whole_numbers(numbers) if series.null_count() else from_array(numbers, name)
    is_text, is_declared = isinstance(dtype, pl.String), isinstance(dtype, pl.Enum)
    if is_text and len(series) <= _FEW_TEXTS:
        return from_values(series.to_list(), name)
    if not (is_text or is_declared or isinstance(dtype, pl.Categorical)):
        return None
    if not is_declared:
        text = series if is_text else series.cast(pl.String)
        series = text.cast(pl.Enum(text.unique(maintain_order=True).drop_nulls()))
    physical = series.to_physical()
    codes = (physical.cast(pl.Int64).fill_null(-1) if series.null_count() else physical).to_numpy()
    # Polars makes any fixed set of labels an Enum, so its order settles ties and nothing more.
    return Coded(series.dtype.categories.to_list(), codes.astype(np.intp), not is_text, is_declared)


def _from_arrow(array: Any, name: str) -> Column:
    """A chunked array of text, or of dictionaries."""
    pa = sys.modules["pyarrow"]
    if not pa.types.is_dictionary(array.type):
        return infer_kind(_arrow_codes(array), name)
    # Each chunk has its own dictionary, whose entries may repeat or be null.
    dictionaries = [chunk.dictionary for chunk in array.chunks]
    entries = _arrow_codes(pa.chunked_array(dictionaries, array.type.value_type))
    first, codes = 0, [np.empty(0, np.intp)]
    for chunk in array.chunks:
        own = np.append(entries.codes[first : first + len(chunk.dictionary)], -1)
        codes.append(own[chunk.indices.cast("int64").fill_null(-1).to_numpy()])
        first += len(chunk.dictionary)
    is_ordered = array.type.ordered
    return infer_kind(
        Coded(entries.values, np.concatenate(codes), True, is_ordered, is_ordered), name
    )


def _arrow_codes(array: Any) -> Coded:
    # Arrow cannot build one dictionary from string views.
    is_view = str(array.type) == "string_view"
    encoded = (array.cast("large_string") if is_view else array).dictionary_encode()
    if not encoded.num_chunks:
        return Coded([], np.empty(0, np.intp))
    indices = sys.modules["pyarrow"].chunked_array([chunk.indices for chunk in encoded.chunks])
    codes = indices.cast("int64").fill_null(-1).to_numpy()
    return Coded(encoded.chunks[-1].dictionary.to_pylist(), codes)


def without_spare_levels(values: Any) -> Any:
    """A column that costs no more to read than its rows do, however many levels it declares."""
    array = values.array if is_instance(values, "pandas", "Series") else values
    if is_instance(array, "pandas", "Categorical") and len(array.categories) > len(array):
        return array.remove_unused_categories()
    if is_instance(values, "polars", "Series") and is_instance(values.dtype, "polars", "Enum"):
        return values.cast(str) if len(values.dtype.categories) > len(values) else values
    if is_instance(values, "pyarrow", "ChunkedArray") and hasattr(values.type, "index_type"):
        n_entries = sum(len(chunk.dictionary) for chunk in values.chunks)
        return values.cast(values.type.value_type) if n_entries > len(values) else values
    return values


def _from_narwhals(series: Any, name: str) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_float():
        return from_array(series.to_numpy(), name)
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return from_array(series.to_numpy(), name)
        filled = series.fill_null(0 if dtype.is_integer() else False).to_numpy()
        return Numbers(
            "number" if dtype.is_integer() else "boolean", filled, series.is_null().to_numpy()
        )
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        times = from_array(series.to_numpy(), name)
        if isinstance(times, Numbers) and getattr(dtype, "time_zone", None):
            return Numbers("zoned_datetime", times.values, times.missing)
        return times
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return from_values(series.to_list(), name)
    # The column's own library codes it many times quicker.
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return _from_arrow(native, name)
    if is_instance(native.dtype, "pandas", "ArrowDtype"):
        return _from_arrow(native.array.__arrow_array__(), name)
    return _from_pandas(native.array, native.dtype, name) or _factorize(
        native.array, name, is_categorical=dtype != nw.String
    )


def as_narwhals(values: Any) -> Any:
    """The narwhals frame or series of `values`, or None. Plain containers import nothing."""
    if isinstance(values, np.ndarray | list | tuple | dict):
        return None
    import narwhals as nw

    if type(values).__module__.startswith(("pandas", "pyarrow")):
        values = _familiar(values)
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("The table is lazy. Collect it first, or use forestrs.dask for Dask.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _familiar(values: Any) -> Any:
    """Turns the pandas and Arrow containers that narwhals does not know into ones that it does."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        return pandas.Series(values)
    if arrow and isinstance(values, arrow.Array):
        return arrow.chunked_array([values])
    if arrow and isinstance(values, arrow.RecordBatch):
        return arrow.Table.from_batches([values])
    return values


def as_array(values: Any) -> Array:
    is_listed = isinstance(values, list | tuple)
    if is_listed and values and is_instance(values[0], "numpy.ma", "MaskedArray"):
        values = np.ma.array(values)
    if is_instance(values, "numpy.ma", "MaskedArray"):
        data, kind = np.asarray(values), values.dtype.kind
        missing: Any = (
            np.array("NaT", data.dtype) if kind in "mM" else np.nan if kind == "f" else None
        )
        return np.where(np.ma.getmaskarray(values), missing, data)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows must all have the same length ({error})") from None
    return np.array(values, dtype=object) if is_listed and _may_have_changed(array) else array


def _may_have_changed(array: Array) -> bool:
    """numpy makes a list's numbers text if it holds any, and rounds long integers to floats."""
    kind = array.dtype.kind
    return kind in "US" or (kind == "f" and bool((np.abs(array) >= 2**53).any()))
