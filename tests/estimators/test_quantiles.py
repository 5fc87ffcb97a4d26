"""Quantile regression forests."""

import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_array_equal
from scipy import sparse

import forestrs
from forestrs import MissingPolicy, RandomForestRegressor

LEVELS = [0.9, 0.0, 0.1037, 0.5011, 1.0]


def neighbour_weights(trees, X, rows, sample_weight):
    """Trees by rows by training rows: each one's share of the row's leaf."""
    meets = np.array([tree.apply(rows)[:, None] == tree.apply(X) for tree in trees]) * sample_weight
    return meets / meets.sum(axis=2, keepdims=True)


def weighted_quantiles(y, weights):
    """The lowest target at which each row of weights reaches each level."""
    order, found = np.argsort(y), []
    for own in weights[:, order]:
        reached = np.cumsum(own[own > 0])
        found.append(y[order][own > 0][np.searchsorted(reached / reached[-1], LEVELS)])
    return np.array(found)


@pytest.mark.parametrize("kind", [RandomForestRegressor, forestrs.ExtraTreesRegressor])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_quantiles_follow_meinshausen(kind, is_weighted):
    (X, y), (rows, _) = mixed_table(300, 0), mixed_table(40, 1)
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 2.1], 300) if is_weighted else 1
    forest = kind(3, quantiles=True, min_samples_leaf=4, tree_weights=[1, 2.7, 0.4], random_state=0)
    forest.fit(X, y, weights)
    shares = np.tensordot(forest.tree_weights_, neighbour_weights(forest, X, rows, weights), 1)
    assert_array_equal(forest.predict_quantiles(rows, LEVELS), weighted_quantiles(y, shares))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("max_depth", [2, 6])
def test_large_leaves_give_the_same_quantiles(is_weighted, max_depth):
    """Leaves of over 256 rows are searched, not read. At depth 6 they stand beside small ones."""
    (X, y), (rows, _) = mixed_table(3000, 0), mixed_table(40, 1)
    y = np.column_stack([np.maximum(y - 2, 0), y])
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 2.1], 3000) if is_weighted else 1
    forest = RandomForestRegressor(5, quantiles=True, max_depth=max_depth, random_state=0)
    forest.fit(X, y, weights)
    assert np.bincount(forest[0].apply(X[np.ones(3000) * weights > 0])).max() > 256
    shares = neighbour_weights(forest, X, rows, weights).mean(axis=0)
    expected = np.stack([weighted_quantiles(output, shares) for output in y.T], axis=1)
    for model in (forest, forestrs.load(forest.model_.to_bytes())):
        assert_array_equal(model.predict_quantiles(rows, LEVELS), expected)


def test_a_level_that_is_reached_exactly_takes_the_lower_target():
    forest = RandomForestRegressor(7, quantiles=True).fit(np.zeros((10, 1)), np.arange(1, 11))
    assert_array_equal(forest.predict_quantiles([[0]], np.arange(1, 11) / 10), [np.arange(1, 11)])


@pytest.mark.parametrize(
    ("missing", "median_for_missing"),
    [("fractional", 20), (MissingPolicy("ignore", "ignore", "halt"), 10)],
)
def test_missing_values_and_empty_leaves(missing, median_for_missing):
    def table(kinds, sizes):
        return pd.DataFrame({"kind": pd.Categorical(kinds, ["a", "b", "unused"]), "size": sizes})

    tree = forestrs.DecisionTreeRegressor(missing=missing, branching="multiway")
    forest = forestrs.ForestRegressor(tree, 1, bootstrap=False, quantiles=True)
    forest.fit(table(list("aaabbb"), [0, 0, 1, 0, 0, 1]), [5, 10, 20, 7e3, 7e3, 8e3])
    rows = table(["b", "unused", None], [1, 1, 1])
    assert_array_equal(forest.predict_quantiles(rows, 0.3), [8e3, 10, median_for_missing])


def test_an_interval_covers_what_it_promises():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    y = X[:, 0] * 5 + rng.normal(size=len(X)) * (0.2 + X[:, 1])
    forest = RandomForestRegressor(30, quantiles=True, min_samples_leaf=10, random_state=0)
    low, high = forest.fit(X[:4000], y[:4000]).predict_quantiles(X[4000:], [0.05, 0.95]).T
    assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.9, abs=0.025)
    is_noisy = X[4000:, 1] > 0.5
    assert (high - low)[is_noisy].mean() > 1.5 * (high - low)[~is_noisy].mean()


def test_shapes_threads_and_storage():
    X = np.random.default_rng(0).poisson(1, (2000, 6)).astype(float)
    y = X[:, 0] + np.random.default_rng(1).random(2000)
    forest = RandomForestRegressor(5, quantiles=True, random_state=0, n_jobs=1)
    one = forest.fit(X, y).predict_quantiles(X, LEVELS)
    assert_array_equal(forest.predict_quantiles(X[:1], LEVELS[0]), one[:1, 0])
    assert forest.predict_quantiles(X[:0], LEVELS).shape == (0, 5)
    forest.set_params(n_jobs=3).fit(sparse.csr_array(X), y)
    assert_array_equal(forest.predict_quantiles(sparse.csr_array(X), LEVELS), one)
    both = forest.fit(X, np.column_stack([y, -y])).predict_quantiles(X, [0, 1])
    assert both.shape == (2000, 2, 2)
    assert_array_equal(both[:, 0], -both[:, 1, ::-1])


def file_of(forest, folder):
    forest.save(folder / "model")
    return (folder / "model").read_bytes()


def test_quantiles_survive_files_pickles_and_regrouping(tmp_path):
    X, y = mixed_table(200, 0)
    forest = RandomForestRegressor(4, quantiles=True, missing="fractional", random_state=0)
    expected = forest.fit(X, y, np.arange(200) % 3).predict_quantiles(X, LEVELS)
    saved = file_of(forest, tmp_path)
    regrouped = RandomForestRegressor()
    regrouped.estimators_ = forest.estimators_
    for twin in forestrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest)), regrouped:
        assert_array_equal(twin.predict_quantiles(X, LEVELS), expected)
        assert file_of(twin, tmp_path) == saved


def test_the_option_only_appends_to_the_file(tmp_path):
    X, y = mixed_table(200, 0)
    plain, kept = (
        file_of(RandomForestRegressor(4, quantiles=keeps, random_state=0).fit(X, y), tmp_path)
        for keeps in (False, True)
    )
    assert kept[24:].startswith(plain[24:])
    assert 8 * 200 < len(kept) - len(plain) < (8 + 4 * 2) * 200 + 30


@pytest.mark.parametrize(("before", "after"), [(True, True), (False, True), (True, False)])
def test_a_warm_start_equals_one_fit(before, after, tmp_path):
    X, y = mixed_table(200, 0)
    forest = RandomForestRegressor(2, quantiles=before, warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=5, quantiles=after).fit(X, y)
    whole = RandomForestRegressor(5, quantiles=after, random_state=0).fit(X, y)
    assert file_of(forest, tmp_path) == file_of(whole, tmp_path)


def test_each_tree_of_a_warm_start_keeps_its_own_table():
    (X, y), (later_X, later_y) = mixed_table(200, 0), mixed_table(90, 1)
    forest = RandomForestRegressor(2, quantiles=True, warm_start=True, random_state=0).fit(X, y)
    forest = pickle.loads(pickle.dumps(forest.set_params(n_estimators=5).fit(later_X, later_y)))
    first = neighbour_weights(forest[:2], X, X[:30], 1).sum(axis=0)
    later = neighbour_weights(forest[2:], later_X, X[:30], 1).sum(axis=0)
    expected = weighted_quantiles(np.concatenate([y, later_y]), np.hstack([first, later]))
    assert_array_equal(forest.predict_quantiles(X[:30], LEVELS)[:, 1:], expected[:, 1:])


def test_damaged_quantile_data_is_refused_or_harmless(tmp_path):
    X, y = mixed_table(12, 0)
    plain, whole = (
        file_of(
            RandomForestRegressor(2, quantiles=keeps, random_state=0).fit(X, y, np.arange(12)),
            tmp_path,
        )[24:]
        for keeps in (False, True)
    )
    header, places = file_of(RandomForestRegressor(1).fit(X, y), tmp_path)[:12], range(len(whole))
    bodies = [whole + b"\0"] + [whole[:end] for end in places[len(plain) + 1 :]]
    n_certain = len(bodies)
    for at in places[len(plain) :]:
        bodies += [whole[:at] + bytes([byte]) + whole[at + 1 :] for byte in (0, 0x7F, 0xFF)]
    loaded = []
    for at, body in enumerate(bodies):
        sums = zlib.crc32(body).to_bytes(4, "little") + len(body).to_bytes(8, "little")
        (tmp_path / "damaged").write_bytes(header + sums + body)
        try:
            model = forestrs.load(tmp_path / "damaged")
        except ValueError:
            continue
        loaded.append(at)
        assert np.isfinite(model.predict_quantiles(np.zeros((1, 5), object) * np.nan, LEVELS)).all()
    assert min(loaded) >= n_certain


def test_bad_requests_are_refused():
    X, y = mixed_table(30, 0)
    with pytest.raises(ValueError, match="quantiles=True"):
        RandomForestRegressor(2).fit(X, y).predict_quantiles(X, [0.5])
    with pytest.raises(ValueError, match="'quantiles' must be True or False"):
        RandomForestRegressor(2, quantiles=[0.5]).fit(X, y)
    forest = RandomForestRegressor(2, quantiles=True).fit(X, y)
    for q in [], [90], [-0.1], [np.nan], [[0.5]], "median", None:
        with pytest.raises(ValueError, match="'q' must be one or more numbers from 0 to 1"):
            forest.predict_quantiles(X, q)
    forest.estimators_ = [forest[0], RandomForestRegressor(1).fit(X, y)[0]]
    with pytest.raises(ValueError, match="quantiles=True"):
        forest.predict_quantiles(X, [0.5])


@pytest.mark.parametrize("monotonic_cst", [[1, 0], {"x0": -1}])
def test_a_constraint_that_quantiles_do_not_keep_is_pointed_out(monotonic_cst):
    forest = forestrs.RandomForestRegressor(2, quantiles=True, monotonic_cst=monotonic_cst)
    with pytest.warns(forestrs.DataWarning, match="monotonic_cst binds predict, but not"):
        forest.fit(np.eye(2), [0, 1])
