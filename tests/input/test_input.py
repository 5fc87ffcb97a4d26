"""Raw tables of every kind give the same model, and bad ones a clear error."""

import datetime as dt
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_array_equal
from scipy import sparse

import forestrs

STEP = np.arange(40)
Y = (STEP * 7 % 5).astype(float)
DAY = dt.datetime(2024, 2, 1)
ZONE = dt.timezone(dt.timedelta(hours=5))
VALUES = {
    "float": [step / 4 for step in range(40)],
    "integer": list(range(-20, 20)),
    "boolean": [step % 3 == 0 for step in range(40)],
    "text": [["pear", "Äpfel", "", "007"][step % 4] for step in range(40)],
    "decimal": [Decimal(step) / 10 for step in range(40)],
    "date": [DAY.date() + dt.timedelta(days=step) for step in range(40)],
    "datetime": [DAY + dt.timedelta(microseconds=step) for step in range(40)],
    "zoned": [DAY.replace(tzinfo=dt.UTC) + dt.timedelta(hours=step) for step in range(40)],
    "duration": [dt.timedelta(seconds=step) for step in range(40)],
}
TABLES = {
    "dict": lambda columns: columns,
    "records": lambda columns: [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ],
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow chunks": lambda columns: pa.concat_tables(
        [pa.table(columns)[:7], pa.table(columns)[7:]]
    ),
}


def fit(X, y=Y, **params):
    return forestrs.DecisionTreeRegressor(random_state=0, **params).fit(X, y)


def nodes(tree):
    return tree.tree_.threshold.tobytes(), tree.tree_.value.tobytes(), tree.model_.levels


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", VALUES)
def test_every_library_and_kind_gives_the_same_tree(kind, table, has_missing):
    columns = {
        "x": [
            None if has_missing and at % 9 == 0 else value for at, value in enumerate(VALUES[kind])
        ]
    }
    expected, X = fit(columns), TABLES[table](columns)
    assert expected.get_n_leaves() > 1
    fitted = fit(X)
    assert nodes(fitted) == nodes(expected)
    assert fitted.model_.feature_kinds == expected.model_.feature_kinds
    assert_array_equal(
        expected.predict(X), [expected.predict_one([value]) for value in columns["x"]]
    )
    # Long and short frames are read in different ways.
    for repeats in (10, 100):
        long = TABLES[table]({"x": columns["x"] * repeats})
        assert_array_equal(expected.predict(long), np.tile(expected.predict(X), repeats))


@pytest.mark.parametrize(
    ("X", "kind"),
    [
        (pd.DataFrame({"x": pd.cut(STEP, 40)}), "categorical"),
        (pd.DataFrame({"x": pd.period_range(DAY, periods=40, freq="h")}), "datetime"),
        (pl.DataFrame({"x": pl.Series(STEP, dtype=pl.Int128)}), "number"),
        (
            pa.table(
                {
                    "x": pa.chunked_array(
                        [list(map(str, half)) for half in STEP.reshape(2, -1)], pa.string_view()
                    )
                }
            ),
            "categorical",
        ),
    ],
)
def test_rarer_column_types(X, kind):
    fitted = fit(X)
    assert fitted.model_.feature_kinds == {"x": kind}
    assert_array_equal(fitted.predict(X), Y)
    values = X["x"].to_pylist() if isinstance(X, pa.Table) else list(X["x"])
    assert_array_equal([fitted.predict_one({"x": value}) for value in values], Y)


def test_rows_with_names_are_matched_by_name():
    X = pd.DataFrame({"a": STEP * 1.0, "b": -100.0 * STEP})
    fitted, swapped = fit(X), X[["b", "a"]]
    assert_array_equal(fitted.predict([row for _, row in swapped.iterrows()]), Y)
    assert_array_equal(fitted.predict(tuple(swapped.to_dict("records"))), Y)


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "i2", "u4", "i8", "u8", "f2", "f4", ">f8", ">i4", "g", "O"]
)
@pytest.mark.parametrize(
    "layout",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: np.broadcast_to(X, X.shape),
        np.ndarray.tolist,
        pd.DataFrame,
    ],
)
def test_every_dtype_and_layout_gives_the_same_tree(dtype, layout):
    X = np.random.default_rng(0).integers(100, size=(40, 3))
    given, expected = layout(X.astype(dtype)), fit(X.astype(float))
    assert nodes(fit(given)) == nodes(expected)
    assert_array_equal(expected.predict(given), expected.predict(X))


def test_unaligned_masked_and_structured_arrays():
    X = np.random.default_rng(0).random((40, 2))
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    assert_array_equal(fit(unaligned).predict(unaligned), Y)
    assert nodes(fit(np.ma.masked_greater(X, 0.8))) == nodes(fit(np.where(X > 0.8, np.nan, X)))
    assert list(fit(np.rec.fromarrays(X.T, names="a,b")).feature_names_in_) == ["a", "b"]


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix]
)
@pytest.mark.parametrize(
    "estimator",
    [
        forestrs.RandomForestClassifier(8, oob_score=True),
        forestrs.RandomForestRegressor(3),
        forestrs.RandomForestRegressor(3, criterion="absolute_error"),
        forestrs.ExtraTreesClassifier(3),
        forestrs.CARTClassifier(),
        forestrs.C45Classifier(),
        forestrs.ID3Classifier(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_sparse_and_dense_tables_give_the_same_model(form, estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12)) * (rng.random((400, 12)) < np.linspace(0.01, 0.9, 12))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=400), [-1, 1])
    X[rng.random(X.shape) < 0.01] = np.nan
    dense = estimator.set_params(random_state=0).fit(X, y).apply(X)
    score = getattr(estimator, "oob_score_", None)
    assert_array_equal(estimator.fit(form(X), y).apply(form(X)), dense)
    assert getattr(estimator, "oob_score_", None) == score


def test_a_sparse_table_is_refused_by_its_categorical_column():
    X = np.c_[STEP, STEP % 3]
    fitted = fit(X, categorical_features=[1])
    assert_array_equal(fitted.is_categorical_, [False, True])
    assert fit(X).is_categorical_ is None
    with pytest.raises(ValueError, match="'x1' is not numeric"):
        fitted.predict(sparse.csr_array(X))
    with pytest.raises(ValueError, match="'x1' is not numeric"):
        fitted.fit(sparse.csr_array(X), Y)


def test_a_sparse_table_is_never_made_dense():
    n = 300_000  # 720 GB if it were
    X = sparse.coo_array(
        (np.ones(n), (np.arange(n), np.minimum(np.arange(n), n // 2))), shape=(n, n)
    )
    y = np.arange(n) >= n // 2
    assert_array_equal(forestrs.DecisionTreeClassifier().fit(X, y).predict(X), y)


def test_time_units_and_zones_do_not_matter():
    times = pd.Series(pd.date_range("2024-01-01", periods=40, freq="h", tz="UTC"))
    fitted = fit(pd.DataFrame({"t": times.dt.as_unit("s")}))
    assert_array_equal(
        fitted.predict(pd.DataFrame({"t": times.dt.as_unit("ns").dt.tz_convert(ZONE)})), Y
    )
    in_tokyo = pl.DataFrame({"t": times.tolist()}).with_columns(
        pl.col("t").dt.convert_time_zone("Asia/Tokyo")
    )
    assert_array_equal(fitted.predict(in_tokyo), Y)
    assert_array_equal(fitted.predict(in_tokyo.to_arrow()), Y)
    with pytest.raises(ValueError, match=r"'t'.*time zone"):
        fitted.predict(pd.DataFrame({"t": times.dt.tz_localize(None)}))


def test_levels_are_sorted_unless_declared_and_matched_by_value():
    words, order = ["b", "c", "a", "c"] * 10, ["c", "unused", "a", "b"]
    for column in (
        pl.Series(words, dtype=pl.Categorical),
        pa.array(words).dictionary_encode(),
        np.array(words),
    ):
        assert fit({"x": column}).model_.levels == {"x": ["a", "b", "c"]}
    for column in (pd.Categorical(words, order), pl.Series(words, dtype=pl.Enum(order))):
        fitted = fit({"x": column})
        assert fitted.model_.levels == {"x": ["c", "a", "b"]}
        assert fit({"x": column}, branching="multiway").model_.levels == {"x": order}
        assert_array_equal(
            fitted.predict({"x": pd.Categorical(words)}), fitted.predict({"x": column})
        )


@pytest.mark.parametrize("listed", [[1], ["code"], [False, True], np.array([1])])
def test_listed_columns_of_codes_are_categories(listed):
    X = pd.DataFrame({"x": np.zeros(40), "code": STEP % 4 + 2**60})
    fitted = fit(X, STEP % 2, categorical_features=listed)
    assert fitted.get_n_leaves() == 2
    assert_array_equal(fitted.predict(X), STEP % 2)


@pytest.mark.parametrize("others", [{}, {"x": 0.5}])
def test_long_integer_levels_stay_apart_beside_missing_values(others):
    codes = pd.Categorical.from_codes(STEP % 3 - 1, [2**60, 2**60 + 1])
    X = pd.DataFrame({"code": codes} | others)
    assert_array_equal(fit(X, STEP % 3).predict(X), STEP % 3)


@pytest.mark.parametrize("first", [0, 2**53, 2**60])
@pytest.mark.parametrize("table", ["dict", "records", "pandas objects", "polars", "arrow"])
def test_integer_levels_beside_missing_values_stay_exact_integers(table, first):
    codes = [None, first, first + 1] * 200
    X, y = TABLES[table]({"code": codes, "x": [0.5] * 600}), np.arange(600) % 3
    fitted = fit(X, y, categorical_features=["code"])
    assert list(map(repr, fitted.model_.levels["code"])) == [repr(first), repr(first + 1)]
    assert_array_equal(fitted.predict(X), y)


def test_nan_in_a_list_is_a_missing_value_among_integers_and_a_number_alone():
    fitted = fit({"code": [1, 2, np.nan, 3] * 10, "x": [np.nan] * 40}, categorical_features=[0])
    assert list(map(repr, fitted.model_.levels["code"])) == ["1", "2", "3"]
    assert fitted.model_.feature_kinds["x"] == "number"


def test_no_rows_of_an_arrow_dictionary():
    X = pa.table({"x": pa.array(VALUES["decimal"]).dictionary_encode()})
    assert fit(X).predict(X[:0]).shape == (0,)


def test_records_may_differ_in_order_and_in_extra_keys():
    fitted = fit({"a": STEP, "b": -STEP})
    records = [{"a": at, "b": -at} if at % 2 else {"c": [], "b": -at, "a": at} for at in range(40)]
    assert_array_equal(fitted.predict(records), Y)
    with pytest.raises(ValueError, match="records lack 'b'"):
        fitted.predict([*records, {"a": 1, "c": 1}])
    with pytest.raises(ValueError, match="records lack 'c'"):
        fit([{"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1}] * 20)


def test_long_lists_and_records_predict_as_their_frame_does():
    frame, signal = mixed_table(700, seed=0)
    frame["flag"] = signal > 1
    fitted = forestrs.RandomForestRegressor(5, random_state=0).fit(frame[:500], signal[:500])
    plain = frame.astype(object).where(frame.notna(), None)
    for table in (plain.to_dict("list"), plain.to_dict("records"), frame.to_dict("records")):
        assert_array_equal(fitted.predict(table), fitted.predict(frame))
    lists = plain.to_dict("list")
    with pytest.raises(ValueError, match="'size' must have a value for each of the 700 rows"):
        fitted.predict(lists | {"size": lists["size"][1:]})
    with pytest.raises(TypeError, match="'count' mixes"):
        fitted.predict(lists | {"count": [*lists["count"][1:], "many"]})


def test_a_level_is_found_by_value_but_not_by_spelling():
    fitted = fit({"code": STEP % 4}, STEP % 4, categorical_features=["code"])
    assert_array_equal(fitted.predict({"code": [1.0, 3.0]}), [1, 3])
    with pytest.raises(ValueError, match="'code' held numbers in training, but now holds text"):
        fitted.predict({"code": ["1"]})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("text", "integer"),
        ("float", "text"),
        ("date", "float"),
        ("float", "duration"),
        ("datetime", "zoned"),
    ],
)
def test_a_column_whose_kind_changed_is_refused(before, after):
    fitted = fit({"x": VALUES[before]})
    for table, repeats in product(TABLES.values(), (1, 10, 100)):
        with pytest.raises(ValueError, match=r"'x' held .* Convert it"):
            fitted.predict(table({"x": VALUES[after] * repeats}))
    for empty in ([None], [np.nan], pl.Series([None], dtype=pl.String), pd.Series([pd.NaT])):
        assert fitted.predict({"x": empty}) == fitted.predict_one([None])


@pytest.mark.parametrize(
    "spell",
    [
        "{}.5".format,
        "{},5".format,
        "1,0{:02}.00".format,
        "-{}".format,
        "2024-02-{:02}".format,
        "{}/1/2024 10:30".format,
        lambda n: "?" if n == 3 else str(n),
    ],
)
def test_text_that_looks_like_measurements_is_refused_with_both_remedies(spell):
    X = pd.DataFrame({"price": [spell(step) for step in range(40)]})
    with pytest.raises(ValueError, match=r"'price'.*Convert it.*categorical_features"):
        fit(X)
    assert_array_equal(fit(X, categorical_features=["price"]).predict(X), Y)


@pytest.mark.parametrize("spell", [str, "{:05}".format, "A{}".format, lambda n: f"{n % 3}.5"])
def test_codes_and_few_values_are_categories(spell):
    assert fit({"x": [spell(step) for step in range(40)]}).model_.feature_kinds == {
        "x": "categorical"
    }


@pytest.mark.parametrize(
    "y",
    [
        np.array(["b", "a"] * 20),
        ["b", "a"] * 20,
        pd.Series(["b", "a"] * 20),
        pl.Series(["b", "a"] * 20),
        pa.array(["b", "a"] * 20),
        pd.Categorical(["b", "a"] * 20, ["z", "b", "a"]),
        STEP % 2 == 0,
        (1 - STEP % 2).astype("u1"),
        5.0 - STEP % 2,
        2**62 - STEP % 2,
        np.array([b"b", b"a"] * 20),
    ],
)
def test_labels_come_back_as_given_and_classes_are_sorted(y):
    labels = y.to_pylist() if isinstance(y, pa.Array) else list(y)
    fitted = forestrs.DecisionTreeClassifier().fit(STEP[:, None], y)
    assert list(fitted.classes_) == [labels[1], labels[0]]
    assert list(fitted.predict(STEP[:, None])) == labels
    assert not isinstance(y, np.ndarray) or fitted.classes_.dtype == y.dtype


X = pd.DataFrame({"age": STEP * 1.0, "plan": ["a", "b"] * 20})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"X": X.assign(age=np.where(STEP == 5, -np.inf, STEP))},
            r"'age' has, at row 5, an infinite.*Replace",
        ),
        ({"X": X.assign(age=2**60 + STEP)}, r"'age'.*equal in float64.*offset"),
        ({"X": (2**60 + STEP)[:, None]}, r"'x0'.*equal in float64"),
        ({"X": sparse.csr_array(np.c_[STEP, 2**60 + STEP])}, r"'x1'.*equal in float64"),
        ({"X": [{"a": 1}, {"a": 2, "b": 3}] * 20}, "records lack 'b'"),
        ({"X_val": X, "y_val": Y[1:]}, "X_val has 40 rows, but y_val has 39"),
        ({"X": X.assign(age=[1, "a"] * 20)}, r"'age' mixes number and text"),
        ({"X": X.assign(age=[[1]] * 40)}, r"'age' holds a list"),
        ({"X": X.assign(age=STEP * 1j)}, r"'age'"),
        ({"X": X.set_axis(["age", "age"], axis=1)}, "age"),
        ({"X": X.set_axis(["age", 1], axis=1)}, "all text"),
        ({"X": [[1, 2], [3]] * 20}, "same length"),
        ({"X": STEP}, "Reshape"),
        ({"X": pl.LazyFrame({"a": STEP})}, "Collect"),
        ({"X": {"a": STEP, "b": STEP, "c": STEP[1:]}}, "'c'"),
        ({"y": Y[1:]}, "40 rows, but y has 39"),
        ({"y": np.where(STEP == 2, np.nan, Y)}, "y is missing.*row 2"),
        ({"y": ["a", None] * 20}, "y is missing.*row 1"),
        ({"y": np.where(STEP == 2, np.inf, Y)}, "y contains infinity"),
        ({"y": STEP / 7}, "continuous.*regressor"),
        ({"sample_weight": 1.0 - STEP}, r"'sample_weight' is -1 at row 2"),
        ({"sample_weight": np.full(40, 1e308)}, r"'sample_weight' sums to infinity"),
        ({"sample_weight": ["a"] * 40}, "'sample_weight'"),
        ({"X_val": X, "y_val": Y}, "'X_val' needs pruning"),
    ],
)
def test_bad_data_is_refused_by_name_and_changes_nothing(data, message):
    fitted = forestrs.RandomForestClassifier(3).fit(X[["plan"]], STEP % 2)
    before = dict(vars(fitted))
    with pytest.raises((ValueError, TypeError), match=message):
        fitted.fit(**{"X": X, "y": Y} | data)
    assert vars(fitted).keys() == before.keys()
    assert all(vars(fitted)[name] is value for name, value in before.items())


BAD_PARAMETERS = {
    "n_estimators": [0, 2.5, "9", 10**12],
    "criterion": ["squared_error", None],
    "max_depth": [0, 2.0, True],
    "min_samples_split": [1, 1.5],
    "min_samples_leaf": [0, -0.1],
    "min_weight_fraction_leaf": [0.6, "a"],
    "max_features": [0, 1.5, "auto"],
    "max_leaf_nodes": [1],
    "min_impurity_decrease": [-1, np.nan],
    "min_impurity": [-1],
    "ccp_alpha": [-1],
    "monotonic_cst": [[1], [2, 0], [0, 1], {"nope": 1}],
    "bootstrap": ["yes"],
    "oob_score": ["yes"],
    "max_samples": [0, -0.5, "all"],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "verbose": [-1],
    "warm_start": [1],
    "class_weight": ["even", {0.0: -1}, {0: 0, 1: 0}, {0: "a"}],
    "categorical_features": ["age", ["nope"], [7], [True]],
    "max_bins": [1, 10**9],
    "binning": ["kmeans"],
    "branching": ["ternary"],
    "level_penalty": ["on"],
    "missing": ["drop"],
    "max_surrogates": [-1],
    "pruning": ["some", 3],
    "voting": ["loud"],
    "tree_weights": ["equal", [1, 2], [0, 0, 0], [1, -1, 1]],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in BAD_PARAMETERS.items() for value in values],
)
def test_a_bad_parameter_is_refused_by_name(name, value):
    forest = forestrs.RandomForestClassifier(**{"n_estimators": 3, name: value})
    with pytest.raises((ValueError, TypeError), match=name):
        forest.fit(X, STEP % 2)
    assert not hasattr(forest, "n_features_in_")


def test_bad_rows_are_refused_at_prediction():
    fitted = fit(X)
    with pytest.raises(ValueError, match=r"'age' has, at row 0, an infinite"):
        fitted.predict(X.assign(age=np.inf))
    with pytest.raises(ValueError, match=r"lacks.*'plan'"):
        fitted.predict(X[["age"]])
    with pytest.raises(ValueError, match=r"'age'.*missing='error'"):
        fit(X, missing="error").predict(X.assign(age=np.nan))
    assert_array_equal(fitted.predict(X.assign(extra=[[1]] * 40)), Y)
    assert fitted.predict(X[:0]).shape == (0,)


def test_an_identifier_as_the_target_is_warned_of():
    with pytest.warns(UserWarning, match="identifier"):
        forestrs.DecisionTreeClassifier().fit(X, STEP)


@pytest.mark.parametrize("y", [VALUES["text"], VALUES["date"], pd.Categorical(VALUES["datetime"])])
def test_regression_needs_numbers(y):
    with pytest.raises(ValueError, match="y must hold numbers"):
        fit(X, y)
