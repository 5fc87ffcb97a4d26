"""Values that are equal count as one, and values that differ as two, whatever holds them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import forestrs
from forestrs import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("error::forestrs.DataWarning")


def memorised(X, n_rows, **params):
    """A tree that gives each distinct row its number."""
    return DecisionTreeRegressor(level_penalty=False, **params).fit(X, np.arange(n_rows))


def test_intervals_with_whole_and_fractional_edges():
    whole, fractional = (
        pd.DataFrame({"age": pd.cut([5, 25, 45], edges)})
        for edges in ([0, 20, 40, 60], [0.0, 20.0, 40.0, 60.0])
    )
    assert_array_equal(memorised(whole, 3).predict(fractional), [0, 1, 2])
    assert memorised(fractional, 3).predict_one([pd.Interval(20, 40)]) == 1
    with pytest.raises(ValueError, match="'age' held intervals in training, but now holds numbers"):
        memorised(whole, 3).predict_one([41])


def test_an_arrow_dictionary_that_repeats_an_entry_or_holds_a_null():
    column = pa.DictionaryArray.from_arrays([0, 1, 2, 3], ["a", "b", "a", None])
    tree = memorised(pa.table({"code": column}), 4)
    assert tree.model_.levels == {"code": ["a", "b"]}
    assert_array_equal(tree.predict({"code": ["a", "b", None]}), [1, 1, 3])


@pytest.mark.parametrize(
    "column",
    [
        [10**19 + at for at in range(3)],
        [10**25 + at for at in range(3)],
        [Decimal(10**19 + at) for at in range(3)],
        pa.array([Decimal(10**19 + at) for at in range(3)], pa.decimal128(20, 0)),
        pl.Series([Decimal(10**19 + at) for at in range(3)], dtype=pl.Decimal(20, 0)),
    ],
    ids=["20 digits", "26 digits", "decimals", "arrow decimals", "polars decimals"],
)
def test_long_identifiers_stay_apart(column):
    tree = memorised({"account": column}, 3, categorical_features=["account"])
    assert_array_equal(tree.predict({"account": column}), [0, 1, 2])
    values = column if isinstance(column, list) else pl.Series(column).to_list()
    for kind in (int, Decimal):
        assert [tree.predict_one([kind(value)]) for value in values] == [0, 1, 2]
    with pytest.raises(ValueError, match="'account' has distinct integers that are equal"):
        memorised({"account": column}, 3)


def test_nanosecond_times_with_missing_values():
    times = np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[ns]")
    masked = np.ma.array(times, mask=[False, False, True])
    tree = memorised({"joined": masked}, 3)
    assert tree.model_.feature_kinds == {"joined": "datetime"}
    rows = [dt.datetime(2020, 1, 1), dt.datetime(2021, 1, 1), None]
    assert_array_equal(tree.predict({"joined": rows}), [0, 1, 2])


@pytest.mark.parametrize("listed", [None, ["when"]])
def test_the_hour_that_autumn_repeats(listed):
    moments = pd.to_datetime(["2023-10-29 00:30", "2023-10-29 01:30"], utc=True)
    local = moments.tz_convert("Europe/Paris")
    for column in (local, list(local.to_pydatetime())):
        tree = memorised({"when": column}, 2, categorical_features=listed)
        assert_array_equal(tree.predict({"when": moments}), [0, 1])
        assert [tree.predict_one([moment]) for moment in local.to_pydatetime()] == [0, 1]


@pytest.mark.parametrize(
    "estimator",
    [
        forestrs.RandomForestRegressor(20),
        forestrs.ExtraTreesRegressor(20),
        forestrs.RandomForestRegressor(20, max_bins=16),
        forestrs.CARTRegressor(pruning=None),
        forestrs.C45Classifier(pruning=None),
    ],
    ids=repr,
)
def test_a_model_of_float32_answers_the_same_for_the_decimals(estimator):
    rng = np.random.default_rng(0)
    decimals = rng.integers(-30, 30, (600, 3)) / 10
    decimals[rng.random(decimals.shape) < 0.1] = np.nan
    narrow = decimals.astype(np.float32)
    estimator.set_params(random_state=0).fit(narrow[:200], rng.integers(3, size=200))
    assert_array_equal(estimator.predict(decimals), estimator.predict(narrow))


def test_float32_levels_match_their_decimals():
    X = pd.DataFrame({"dose": np.float32([0.1, 0.7, 1.3])})
    tree = memorised(X, 3, categorical_features=["dose"])
    assert [tree.predict_one({"dose": dose}) for dose in (0.1, 0.7, 1.3)] == [0, 1, 2]


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        pd.Series(pd.cut([5, 25], [0, 20, 40])),
        pd.Series(pd.period_range("2020-01", periods=2, freq="M")),
        pd.Series([b"no", b"yes"]),
    ],
    ids=["dates", "intervals", "periods", "bytes"],
)
def test_classes_come_back_as_they_went_in(y):
    X = np.array([[0.0], [1.0]])
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.score(X, y) == 1
    assert forestrs.evaluate(tree, X, y).metrics["accuracy"] == 1
    loaded = forestrs.load(tree.model_.to_bytes())
    assert loaded.predict(X).tolist() == y.tolist()
    assert loaded.predict_one([1.0]) == y[1]
