"""Columns that are encoded from their own memory get what the general reader would give them."""

import datetime as dt
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from stored_columns import FRAMES, VALUES, WORDS, pick, stored_column

import forestrs
from forestrs._input import encoder
from reference.cases import examples

ROWS = np.arange(3 * len(WORDS))
TRAINING = {
    "word": WORDS * 3,
    "few words": [WORDS[at % 40] for at in ROWS],
    "code": ROWS % 60,
    "number": ROWS / 7,
    "time": ROWS.view("M8[s]"),
    "zoned": pd.to_datetime(ROWS, utc=True),
    "duration": ROWS.view("m8[s]"),
    "identifier": [f"id {at}" for at in ROWS],
}
# What each column of that table accepts.
KINDS = {
    "word": ["text"],
    "few words": ["text"],
    "code": ["integer", "float", "boolean"],
    "number": ["integer", "float", "boolean"],
    "time": ["date", "datetime"],
    "zoned": ["zoned"],
    "duration": ["duration"],
    "identifier": list(VALUES),
}


@cache
def model_of(*names):
    tree = forestrs.DecisionTreeRegressor(
        max_depth=1, categorical_features=["code"] if "code" in names else None
    )
    with warnings.catch_warnings(action="ignore"):
        return tree.fit({name: TRAINING[name] for name in names}, ROWS).model_


def outcome(model, X, n_threads=1):
    """The cells or the error, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = np.array(model._encode(X, n_threads), np.float64)
        except Exception as error:
            result = repr(error)
    return result, [str(warning.message) for warning in caught]


def compare(model, X, n_threads=1):
    """Checks the two readers against each other. Gives the outcome, and the columns handed over."""
    handed, read = [], encoder.Encoder._read
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "_FEW_POLARS_ROWS", -1)
        patch.setattr(encoder.Encoder, "_read", lambda *own: handed.append(own[1]) or read(*own))
        result, messages = outcome(model, X, n_threads)
        names = [model.feature_names[at] for at in handed]
        patch.setattr(encoder, "raw_column", lambda *_: None)
        expected, expected_messages = outcome(model, X)
    assert messages == expected_messages
    assert type(result) is type(expected)
    assert_array_equal(result, expected)
    return result, messages, names


def drawn_frame(seed):
    rng = np.random.default_rng(seed)
    names = [name for name in TRAINING if rng.random() < 0.4 or name == "few words"]
    n_rows = pick(rng, 0, 1, 2, 9, 33, 130, 401, 401, 3001, 3001, 16_385, 50_000)
    library = pick(rng, "pandas", "pandas", "polars", "polars", "arrow", "numpy")
    columns = {}
    for name in rng.permutation(names).tolist():
        kind = pick(rng, *(KINDS[name] if rng.random() < 0.93 else VALUES))
        columns[name] = stored_column(rng, kind, n_rows, library)
    return names, FRAMES[library](columns), n_rows


@examples(250)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 5]))
def test_both_readers_give_the_same_cells_warnings_and_errors(seed, n_threads):
    names, frame, _ = drawn_frame(seed)
    compare(model_of(*names), frame, n_threads)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("name", KINDS)
def test_a_usual_column_reaches_the_general_reader_only_to_be_warned_of(library, name):
    rng, model = np.random.default_rng(0), model_of(name, "time" if name != "time" else "zoned")
    other = model.feature_names[1]
    for _ in range(12):
        n_rows = pick(rng, 50, 500, 2500)
        columns = {
            own: stored_column(rng, pick(rng, *KINDS[own]), n_rows, library)
            for own in (name, other)
        }
        result, messages, handed = compare(model, FRAMES[library](columns))
        assert isinstance(result, np.ndarray)
        assert len(handed) == len(messages)


def repeated(*values):
    return list(values) * 250


def unaligned(array):
    buffers = [pa.py_buffer(b"\0" + buffer.to_pybytes())[1:] for buffer in array.buffers()]
    return pa.chunked_array([pa.Array.from_buffers(array.type, len(array), buffers)])


UNUSUAL = {
    "periods": pd.period_range("2020", periods=500, freq="D").array,
    "periods in Arrow": pa.chunked_array([pa.array(pd.period_range("2020", periods=500).array)]),
    "intervals": pd.cut(np.arange(500), 4),
    "sparse": pd.arrays.SparseArray(repeated(0.0, 1.0)),
    "categories of times": pd.Categorical(repeated(pd.Timestamp(0), pd.Timestamp(10**15))),
    "categories of pairs": pd.Categorical(repeated((1, 2), (3, 4))),
    "mixed categories": pd.Categorical(repeated("é", None), ["é", 1]),
    "no categories": pd.Categorical(repeated(None, None)),
    "unused entries alone": pd.arrays.ArrowExtensionArray(
        pa.DictionaryArray.from_arrays(pa.nulls(500, pa.int32()), WORDS)
    ),
    "masked": np.ma.masked_equal(repeated(1, 2), 2),
    "other byte order": np.arange(500, dtype=np.dtype("f8").newbyteorder()),
    "unaligned": np.zeros(4001, np.uint8)[1:].view("f8"),
    "float16": np.arange(500, dtype="f2"),
    "complex": np.arange(500) * 1j,
    "two dimensions": np.zeros((500, 2)),
    "bytes": np.array(repeated(b"", b"3w")),
    "fixed text": np.array(repeated("", "é")),
    "missing times": np.array(repeated("NaT", "1969-12-31T23:59:59.9999995"), "M8[ns]"),
    "earliest time": np.array(repeated(1 - 2**63, 0)).view("M8[ns]"),
    "far time": np.array(repeated(2**62, 0)).view("M8[s]"),
    "minutes": np.arange(500).view("m8[m]"),
    "mixed objects": np.array(repeated("é", 1), object),
    "long integers": np.array(repeated(2**70 + 1, 0.5), object),
    "endless integers": np.array(repeated(2**1023, 1), object),
    "decimals": np.array(repeated(Decimal("0.1"), pd.NA), object),
    "dates": np.array(repeated(dt.date(2020, 1, 1), pd.NaT), object),
    "half a character": np.array(repeated("\ud800", "é"), object),
    "not UTF-8": pa.chunked_array([pa.array(repeated(b"\xff", b"")).view(pa.string())]),
    "nulls": pl.Series(repeated(None, None)),
    "Polars objects": pl.Series(repeated("é", ""), dtype=pl.Object),
    "Polars objects after a null": pl.Series(repeated(None, ""), dtype=pl.Object),
    "Polars lists": pl.Series(repeated(None, ["é"])),
    "Polars integers": pl.Series(repeated(None, 3)),
    "128 bits": pl.Series(repeated(1, 2**100), dtype=pl.Int128),
    "times of day": pl.Series(repeated(dt.time(1), None)),
    "far Polars times": pl.Series(repeated(10**15, 0)).cast(pl.Datetime("ms")),
    "far Polars durations": pl.Series(repeated(2**62, 0)).cast(pl.Duration("ms")),
    "booleans of any byte": np.array(repeated(2, 0), "u1").view(bool),
    "booleans among numbers": np.array(repeated(True, 2.5), object),
    "one value broadcast": np.broadcast_to(1.0, 500),
    "unaligned Arrow numbers": unaligned(pa.array(repeated(1.0, None))),
    "unaligned Arrow text": unaligned(pa.array(repeated("é", None))),
    "unaligned Arrow views": unaligned(pa.array(repeated(WORDS[20], None), pa.string_view())),
    "sliced entries": pa.chunked_array(
        [pa.DictionaryArray.from_arrays(repeated(0, 1), pa.array(["", "é", None])[1:])]
    ),
}


@pytest.mark.parametrize("column", UNUSUAL)
def test_an_unusual_column_gets_the_answer_of_the_general_reader(column):
    for name in TRAINING:
        compare(model_of(name), {name: UNUSUAL[column]})


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_unseen_levels_are_counted_over_all_blocks_of_rows(dtype):
    """Neither the first block nor the last has enough of them for a warning."""
    words = pd.Series(["é"] * 17_000 + ["new"] * 9_000 + ["é"] * 40_000, dtype=dtype)
    _, messages, _ = compare(model_of("few words"), words.to_frame("few words"), 2)
    assert "such as 'new', in 14% of its values" in messages[0]


def test_one_respelt_level_is_found_behind_other_unseen_ones():
    words = pl.DataFrame({"few words": ["new", *["é"] * 60_000, "É"]})
    _, messages, _ = compare(model_of("few words"), words, 2)
    assert "holds 'É', which training spelt 'é'" in messages[0]


def test_a_wide_frame_keeps_its_columns_in_order():
    numbers = np.arange(50.0 * 150).reshape(50, 150)
    X = pd.DataFrame(numbers).add_prefix("c").assign(word=["a", "b"] * 25)
    model = forestrs.DecisionTreeRegressor().fit(X, np.arange(50)).model_
    cells, _, handed = compare(model, X.assign(c140=X["c140"].map(Decimal)).iloc[:, ::-1])
    assert_array_equal(cells, np.column_stack([numbers, [0, 1] * 25]))
    assert handed == ["c140"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_threads_may_share_a_frame(library):
    model, rng = model_of("word", "number"), np.random.default_rng(0)
    codes = rng.integers(len(WORDS), size=60_000)
    frame = FRAMES[library]({"word": [WORDS[at] for at in codes], "number": codes})
    places = np.array([model.levels["word"].index(word) for word in WORDS])
    with ThreadPoolExecutor(4) as pool:
        for cells in pool.map(lambda n_threads: model._encode(frame, n_threads), [1, 2, 3] * 4):
            assert_array_equal(cells, np.column_stack([places[codes], codes]))


@pytest.mark.parametrize("n_rows", [1023, 1024, 1025, 5000])
def test_objects_get_their_levels_whether_or_not_rows_share_them(n_rows):
    model, shared = model_of("word"), [WORDS[3 + at % 50] for at in range(n_rows)]
    own = [word.encode().decode() for word in shared]
    for words in (shared, own, own[3:] + shared, shared + own):
        cells, _, handed = compare(model, {"word": np.array(words, object)})
        assert [model.levels["word"][int(cell)] for cell in cells[:, 0]] == words
        assert not handed


def test_frames_need_no_pyarrow():
    code = """
import sys
sys.modules["pyarrow"] = None
import forestrs, pandas, polars
columns = {"word": ["a", "b", None] * 200, "number": [1, None, 3] * 200}
model = forestrs.DecisionTreeRegressor().fit(columns, [1.0, 2.0, 3.0] * 200).model_
forestrs._input.encoder.Encoder._read = None
frame = pandas.DataFrame(columns)
for X in (frame, frame.convert_dtypes(), frame.astype("category"), polars.DataFrame(columns)):
    assert model.predict(X).tolist() == [1.0, 2.0, 3.0] * 200
"""
    subprocess.run([sys.executable, "-c", code], check=True)
