"""Faults that users of other tree libraries have reported, as black-box cases.

Each case uses synthetic data and the scikit-learn-style API only, and asserts
the right answer rather than the answer of any existing library.
"""

import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import forestrs

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)


def in_forked_child(work, timeout=20):
    """Return work() from a forked child, so a hang or crash fails one test only."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send(work()))
    child.start()
    writer.close()
    try:
        assert reader.poll(timeout), "the child hung"
        return reader.recv()
    except EOFError:
        child.join(5)
        pytest.fail(f"the child died with exit code {child.exitcode}")
    finally:
        child.kill()
        child.join()


def test_close_float64_and_int64_values_stay_apart():
    step = np.arange(40)
    y = (step >= 17).astype(int)
    columns = {
        "epoch seconds": 1_750_000_000.0 + step,
        "large int64 ids": 2**45 + step.astype(np.int64),
        "tiny floats": step * 1e-10,
        "just above one": 1.0 + step * 1e-12,
    }
    for name, x in columns.items():
        X = x.reshape(-1, 1)
        tree = forestrs.DecisionTreeClassifier().fit(X, y)
        assert_array_equal(tree.predict(X), y, err_msg=name)
        assert tree.get_n_leaves() == 2, name
        forest = forestrs.RandomForestClassifier(n_estimators=3, bootstrap=False)
        assert_array_equal(forest.fit(X, y).predict(X), y, err_msg=name)


def test_tiny_targets_are_learned():
    level = np.tile(np.arange(4), 50)
    X = np.column_stack([level, np.ones(200)])
    for scale in (1e-4, 1e-12, 1e-30):
        y = np.array([3.0, -1.0, 8.0, 5.0])[level] * scale
        tree = forestrs.DecisionTreeRegressor(random_state=0).fit(X, y)
        assert tree.get_n_leaves() == 4, scale
        forest = forestrs.RandomForestRegressor(n_estimators=5, random_state=0).fit(X, y)
        for model in (tree, forest):
            assert_allclose(model.predict(X), y, rtol=1e-9, atol=0)
            assert_allclose(model.feature_importances_, [1.0, 0.0], atol=1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_results_are_bit_identical_for_any_n_jobs():
    rng = np.random.default_rng(1)
    X, new = rng.normal(size=(150, 4)), rng.normal(size=(5000, 4))
    y = np.exp(X[:, 0]) + rng.normal(size=150)

    def results(n_jobs):
        forest = forestrs.RandomForestRegressor(
            n_estimators=40, max_depth=5, oob_score=True, n_jobs=n_jobs, random_state=7
        ).fit(X, y)
        return forest.predict(new), forest.oob_score_, forest.feature_importances_

    serial = results(1)
    assert np.corrcoef(serial[0], new[:, 0])[0, 1] > 0.5
    for n_jobs in (2, 3):
        for got, expected in zip(results(n_jobs), serial, strict=True):
            assert_array_equal(got, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_oob_score_leaves_out_rows_that_were_never_out_of_bag():
    # Every tree is perfect. About 40% of the rows are in both bootstrap samples.
    y = np.arange(300) % 3
    X = y.reshape(-1, 1) * 10.0
    forest = forestrs.RandomForestClassifier(n_estimators=2, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ == 1.0


def test_columns_are_matched_by_name():
    rng = np.random.default_rng(2)
    data = {name: rng.normal(size=120) for name in ("width", "height", "depth")}
    y = (data["width"] > 0).astype(int)
    for frame in (pd.DataFrame(data), pl.DataFrame(data)):
        forest = forestrs.RandomForestClassifier(
            n_estimators=5, max_features=None, bootstrap=False, random_state=0
        ).fit(frame, y)
        assert_array_equal(forest.predict(frame[["depth", "width", "height"]]), y)
        renamed = type(frame)(
            {"w": data["width"], "height": data["height"], "depth": data["depth"]}
        )
        with pytest.raises(ValueError, match="width"):
            forest.predict(renamed)


def test_row_with_a_string_column_predicts_the_same_alone_and_in_a_batch():
    price = {"pear": 4.0, "apple": 9.0, "Äpfel": 1.0, "fig": 6.0}
    fruit = list(price) * 40
    data = {"fruit": fruit, "noise": np.random.default_rng(3).normal(size=160)}
    y = np.array([price[name] for name in fruit]) + 0.01 * data["noise"]
    for frame in (pd.DataFrame(data), pl.DataFrame(data)):
        forest = forestrs.RandomForestRegressor(
            n_estimators=10, max_features=None, max_depth=5, random_state=0
        ).fit(frame, y)
        batch = forest.predict(frame)
        assert_allclose(batch, y, atol=0.1)
        for row in range(8):
            assert_array_equal(forest.predict(frame[row : row + 1]), batch[row : row + 1])


def test_unseen_category_is_treated_as_missing():
    train = pd.DataFrame({"plan": ["free", "pro", "team", None] * 30})
    y = np.tile([0.0, 10.0, 30.0, 17.0], 30)
    new = pd.DataFrame({"plan": ["aaa", "zzz", None, "pro"]})
    forest = forestrs.RandomForestRegressor(n_estimators=5, random_state=0)
    assert_allclose(forest.fit(train, y).predict(new), [17.0, 17.0, 17.0, 10.0])

    # With no missing value in training, unseen and missing still take one route.
    known = train["plan"].notna().to_numpy()
    got = forest.fit(train[known], y[known]).predict(new)
    assert got[0] == got[1] == got[2]
    assert 0.0 <= got[0] <= 30.0
    assert got[3] == pytest.approx(10.0)


def test_nullable_columns_and_labels_are_accepted_and_null_is_not_zero():
    # Each of the 12 combinations is its own class, so null must differ from 0 and False.
    visits = [v for v in (0, 1, 2, None) for _ in range(3)] * 4
    member = [True, False, None] * 16
    labels = list(range(12)) * 4
    pandas_frame = pd.DataFrame(
        {"visits": pd.array(visits, dtype="Int64"), "member": pd.array(member, dtype="boolean")}
    )
    polars_frame = pl.DataFrame({"visits": visits, "member": member})
    for frame, y in (
        (pandas_frame, pd.Series(labels, dtype="Int64")),
        (polars_frame, pl.Series(labels)),
    ):
        tree = forestrs.DecisionTreeClassifier(random_state=0).fit(frame, y)
        assert list(tree.classes_) == list(range(12))
        assert list(tree.predict(frame)) == labels


def test_missing_values_go_to_the_side_that_fits_them():
    nan = np.nan
    x = [1, 2, 3, 4, 5, 6, 7, 8, nan, nan]
    cases = {
        "with the low values": (x, [9, 9, 1, 1, 1, 1, 1, 1, 9, 9]),
        "with the high values": (x, [1, 1, 1, 1, 1, 1, 9, 9, 9, 9]),
        "on their own": (x, [1, 1, 1, 1, 1, 1, 1, 1, 9, 9]),
        "beside a constant": ([5] * 8 + [nan] * 2, [1, 1, 1, 1, 1, 1, 1, 1, 9, 9]),
    }
    for name, (column, y) in cases.items():
        X = np.column_stack([np.arange(10) % 2, column])
        for seed in range(4):
            # One split removes all the variance, so it clears this bar.
            stump = forestrs.DecisionTreeRegressor(
                max_depth=1, min_impurity_decrease=0.99 * np.var(y), random_state=seed
            ).fit(X, y)
            assert_allclose(stump.predict(X), y, err_msg=name)
            assert_allclose(stump.feature_importances_, [0.0, 1.0], atol=1e-12, err_msg=name)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_works_in_a_forked_child_after_the_parent_used_threads():
    X = np.random.default_rng(4).normal(size=(2000, 4))
    y = (X[:, 0] > 0).astype(int)

    def fit_and_predict():
        forest = forestrs.RandomForestClassifier(n_estimators=8, n_jobs=2, random_state=0)
        return forest.fit(X, y).predict_proba(X)

    in_parent = fit_and_predict()
    assert (in_parent.argmax(axis=1) == y).mean() > 0.99
    assert_array_equal(in_forked_child(fit_and_predict), in_parent)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_tree_of_depth_5000_fits_predicts_and_pickles_on_a_small_stack():
    # With alternating labels the best split always peels off one end row.
    X = np.arange(5001.0).reshape(-1, 1)
    y = np.arange(5001) % 2
    forestrs.DecisionTreeClassifier().fit(X[:8], y[:8]).predict(X[:8])  # lazy imports

    def deep():
        tree = forestrs.DecisionTreeClassifier(random_state=0).fit(X, y)
        tree = copy.deepcopy(pickle.loads(pickle.dumps(tree)))
        return tree.get_depth(), tree.get_n_leaves(), tree.predict(X)

    def on_small_stack():
        threading.stack_size(512 * 1024)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(deep).result()

    depth, n_leaves, predicted = in_forked_child(on_small_stack)
    assert (depth, n_leaves) == (5000, 5001)
    assert_array_equal(predicted, y)


def test_bad_input_raises_value_or_type_error():
    X = np.arange(40.0).reshape(20, 2)
    y = np.arange(20.0)

    def make(**params):
        return forestrs.RandomForestRegressor(**{"n_estimators": 2, **params})

    fitted = make(bootstrap=False).fit(X, y)
    calls = {
        "no rows": lambda: make().fit(X[:0], y[:0]),
        "no columns": lambda: make().fit(X[:, :0], y),
        "three dimensions": lambda: make().fit(X.reshape(20, 1, 2), y),
        "complex features": lambda: make().fit(X + 1j, y),
        "short y": lambda: make().fit(X, y[:-1]),
        "NaN in y": lambda: make().fit(X, np.where(y == 3, np.nan, y)),
        "infinity in y": lambda: make().fit(X, np.where(y == 3, np.inf, y)),
        "short weights": lambda: make().fit(X, y, sample_weight=np.ones(19)),
        "NaN weights": lambda: make().fit(X, y, sample_weight=np.full(20, np.nan)),
        "all weights zero": lambda: make().fit(X, y, sample_weight=np.zeros(20)),
        "no trees": lambda: make(n_estimators=0).fit(X, y),
        "negative depth": lambda: make(max_depth=-3).fit(X, y),
        "empty bootstrap": lambda: make(max_samples=0.0).fit(X, y),
        "unknown criterion": lambda: make(criterion="best").fit(X, y),
        "OOB without bootstrap": lambda: make(bootstrap=False, oob_score=True).fit(X, y),
        "predict before fit": lambda: make().predict(X),
        "too few columns": lambda: fitted.predict(X[:, :1]),
        "too many columns": lambda: fitted.predict(np.hstack([X, X])),
    }
    accepted = []
    for name, call in calls.items():
        try:
            call()
        except ValueError, TypeError:
            continue
        accepted.append(name)
    assert accepted == []
    assert_allclose(fitted.predict(X), y)  # still usable after the refused calls
