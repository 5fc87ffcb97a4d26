import copy
import datetime as dt
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from model_zoo import ESTIMATORS, fitted, new_rows, raw_table, records, slots
from numpy.testing import assert_array_equal
from scipy import sparse

import forestrs

every_model = pytest.mark.parametrize("name", ESTIMATORS)


def slots_of_record(model, record):
    if not model.is_classifier:
        return np.atleast_1d(model.predict_one(record)).tolist()
    outputs = np.atleast_1d(model.predict_proba_one(record))
    return [probability for output in outputs for probability in output.values()]


@every_model
def test_a_row_gets_the_same_bits_alone_and_in_any_batch(name):
    model, frame = fitted(name).model_, new_rows()
    expected = slots(model, frame)
    for rows in (slice(1), slice(3, 10), slice(None, None, -1), np.arange(5000) % len(frame)):
        assert slots(model, frame.iloc[rows]).tobytes() == expected[rows].tobytes()
    alone = np.array([slots_of_record(model, record) for record in records(frame)])
    assert alone.tobytes() == expected.tobytes()
    assert [model.predict_one(record) for record in records(frame)] == model.predict(frame).tolist()


@pytest.mark.parametrize("name", ["random_forest_classifier", "bagged_c45"])
def test_threads_share_a_model(name):
    frame = pd.concat([new_rows()] * 20)
    expected, rows = fitted(name).predict_proba(frame), records(frame[:300])
    # A fresh copy, so that the threads also race to pack it.
    model = pickle.loads(pickle.dumps(fitted(name).model_))

    def work(n_jobs):
        return model.predict_proba(frame, n_jobs), [slots_of_record(model, row) for row in rows]

    with ThreadPoolExecutor(8) as pool:
        for batch, alone in pool.map(work, [1, 2, 3, None] * 4):
            assert_array_equal(batch, expected)
            assert_array_equal(alone, expected[:300])


def test_the_layout_of_an_array_does_not_matter():
    X = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    model = forestrs.RandomForestRegressor(5, random_state=0).fit(X, X.sum(axis=1)).model_
    read_only = X.copy()
    read_only.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for given in (X.astype(float), X.astype(">f8"), X.T.copy().T, strided, read_only, X.tolist()):
        assert_array_equal(model.predict(given), model.predict(X))


@pytest.mark.parametrize("n_levels", [30, 31, 32, 63, 64, 65, 300, 20_000])
def test_every_one_of_many_levels_finds_its_own_leaf(n_levels):
    frame = pd.DataFrame({"shop": [f"shop {level}" for level in range(n_levels)]})
    y = np.random.default_rng(0).permutation(n_levels).astype(float)
    model = forestrs.DecisionTreeRegressor(categorical_features=["shop"]).fit(frame, y).model_
    assert_array_equal(model.predict(frame), y)
    assert model.predict_one({"shop": "unseen"}) == model.predict_one({"shop": None})


def test_a_deep_tree_on_a_very_wide_table_is_exact():
    """So many columns leave a node few bits for the distance to its children."""
    n_rows, n_columns, rng = 2000, 1 << 20, np.random.default_rng(0)
    columns = rng.choice([0, n_columns - 1], n_rows)
    X = sparse.csr_array((rng.normal(size=n_rows), (range(n_rows), columns)), (n_rows, n_columns))
    y = rng.normal(size=n_rows)
    model = forestrs.DecisionTreeRegressor().fit(X, y).model_
    assert_array_equal(forestrs.load(model.to_bytes()).predict(X), y)


@pytest.mark.parametrize("n_rows", [1, 5, 300])
def test_a_forest_joined_from_parts_predicts_as_one_grown_whole(n_rows):
    frame, score = raw_table(300, seed=0)
    whole = forestrs.RandomForestRegressor(6, random_state=0).fit(frame, score)
    parts = forestrs.RandomForestRegressor(random_state=0, warm_start=True)
    for n_trees in (1, 2, 6):
        parts.set_params(n_estimators=n_trees).fit(frame, score)
    assert_array_equal(parts.predict(new_rows(n_rows)), whole.predict(new_rows(n_rows)))


NOON = dt.datetime(2024, 5, 1, 12)
TOKYO = dt.timezone(dt.timedelta(hours=9))
TICK = dt.timedelta(microseconds=1)


@pytest.mark.parametrize(
    ("column", "spellings"),
    [
        (["", "é", "e"], ["é", np.str_("é")]),
        ([0.5, 2.0, 2.5], [2.0, 2, np.float32(2), np.uint8(2), Decimal(2)]),
        ([False, True], [True, np.True_, 1]),
        (pd.Categorical([10, 20, 30]), [20, 20.0, np.int64(20)]),
        (
            [dt.date(2024, 4, 30), dt.date(2024, 5, 1), dt.date(2024, 5, 2)],
            [dt.date(2024, 5, 1), dt.datetime(2024, 5, 1), np.datetime64("2024-05-01")],
        ),
        ([NOON - TICK, NOON, NOON + TICK], [NOON, pd.Timestamp(NOON), np.datetime64(NOON, "ns")]),
        (
            pd.to_datetime([NOON - TICK, NOON, NOON + TICK], utc=True),
            [NOON.replace(tzinfo=dt.UTC), NOON.replace(hour=21, tzinfo=TOKYO)],
        ),
        (
            pd.to_timedelta([59, 60, 61], "s"),
            [dt.timedelta(minutes=1), pd.Timedelta("1min"), np.timedelta64(1, "m")],
        ),
    ],
    ids=["text", "number", "boolean", "code", "date", "datetime", "zoned", "duration"],
)
def test_a_record_takes_raw_values(column, spellings):
    """Each spelling is of the column's second value."""
    frame = pd.DataFrame({"value": column})
    tree = forestrs.DecisionTreeRegressor().fit(frame, np.arange(len(frame)))
    for value in spellings:
        assert tree.predict_one({"value": value}) == 1, value


@pytest.mark.parametrize("column", [[1.0, 2.0, None], ["a", "b", None], [NOON, NOON + TICK, None]])
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")])
def test_a_record_takes_every_spelling_of_missing(column, missing):
    tree = forestrs.DecisionTreeRegressor().fit(pd.DataFrame({"value": column}), [0, 1, 9])
    assert tree.predict_one({"value": missing}) == 9


def test_a_record_is_any_mapping_or_sequence():
    model, (record,) = fitted("random_forest_regressor").model_, records(new_rows()[1:2])
    expected, values = model.predict_one(record), list(record.values())
    shuffled = dict(reversed(record.items())) | {"extra": object()}
    for given in (shuffled, MappingProxyType(record), values, tuple(values)):
        assert model.predict_one(given) == expected
    assert model.predict_one(np.array(values, object)) == expected


def test_a_series_is_matched_by_name():
    model, frame = fitted("random_forest_regressor").model_, new_rows()
    assert model.predict_one(frame.iloc[1][::-1]) == model.predict(frame)[1]


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True], [-1.0, 1.0]])
def test_a_record_gets_plain_values(labels):
    tree = forestrs.DecisionTreeClassifier().fit([[0], [1]], np.array(labels))
    assert repr(tree.predict_one([1])) == repr(labels[1])
    assert repr(tree.predict_proba_one([1])) == repr({labels[0]: 0.0, labels[1]: 1.0})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"income": "12"}, ValueError, "'income' held numbers.*text"),
        ({"plan": 3}, ValueError, "'plan' held text.*numbers"),
        ({"joined": NOON.replace(tzinfo=TOKYO)}, ValueError, "'joined'.*time zone"),
        ({"income": np.inf}, ValueError, "'income'.*infinite"),
        ({"income": [1]}, TypeError, "'income' holds a list"),
    ],
)
def test_a_bad_value_names_its_column(change, error, message):
    with pytest.raises(error, match=message):
        fitted("c45").predict_one(records(new_rows())[1] | change)


def test_a_record_must_have_every_column():
    with pytest.raises(ValueError, match="lacks column 'plan'"):
        fitted("c45").predict_one({"income": 1.0})
    with pytest.raises(ValueError, match=r"2 features.*expecting 6"):
        fitted("c45").predict_one([1.0, "pro"])


def test_a_model_cannot_be_changed():
    model = fitted("c45").model_
    before = model.classes_.tolist(), model.feature_names.copy(), copy.deepcopy(model.levels)
    model.classes_[0], model.feature_names[0], model.levels["plan"][0] = "x", "x", "x"
    assert (model.classes_.tolist(), model.feature_names, model.levels) == before
    for name in ("classes_", "n_trees", "anything"):
        with pytest.raises(AttributeError):
            setattr(model, name, 1)


def test_a_service_imports_only_numpy(tmp_path):
    fitted("random_forest_classifier").save(tmp_path / "model.forest")
    script = """
import datetime, sys
import numpy
before = set(sys.modules)
import forestrs
model = forestrs.load(sys.argv[1])
values = [0.5, "pro", None, 10, True, datetime.date(2020, 6, 1)]
model.predict_one(dict(zip(model.feature_names, values)))
model.predict_proba_one(values)
model.predict([values])
new = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(new - sys.stdlib_module_names - {"numpy"}))
"""
    command = [sys.executable, "-c", script, tmp_path / "model.forest"]
    assert subprocess.check_output(command, text=True, timeout=200).split() == ["forestrs"]


@pytest.mark.parametrize("n_leaves", [1, 99])
@pytest.mark.parametrize("n_rows", [1, 5, 200])
def test_lone_leaves_may_stand_before_deep_trees(n_leaves, n_rows):
    X = np.random.default_rng(0).normal(size=(200, 2))
    leaf = forestrs.DecisionTreeRegressor().fit(X, np.zeros(200))
    forest = forestrs.RandomForestRegressor(1, random_state=0).fit(X, X[:, 0])
    expected = forest.predict(X[:n_rows]) / (n_leaves + 1)
    forest.estimators_ = [leaf] * n_leaves + [forest[0]]
    assert forest.predict(X[:n_rows]).tolist() == expected.tolist()
    assert forest.predict_one(X[0].tolist()) == expected[0]
