"""Prediction intervals, against their definition and against held-out rows."""

import copy
import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import scenarios

import forestrs
from forestrs import ExtraTreesRegressor, RandomForestRegressor
from forestrs._estimators.oob import score_out_of_bag
from forestrs._model import Model, parts
from reference.cases import examples

pytestmark = pytest.mark.filterwarnings("ignore:.*(OOB scores|two samples):UserWarning")


def noisy(n_rows, seed=0):
    """The first column sets the mean, and the second the size of the noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, 4 * X[:, 0] - 2 + rng.normal(size=n_rows) * (0.1 + X[:, 1] ** 2)


def fit(X, y, weights=None, **settings):
    return RandomForestRegressor(oob_score=True, random_state=0, **settings).fit(X, y, weights)


@cache
def forest():
    return fit(*noisy(2000))


def covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def by_definition(fitted, X, y, new, depth, calibrate=lambda mean: mean):
    """The bounds at a depth, for a table too short to choose its floor."""

    def mean_and_spread(rows, weights):
        each = np.column_stack([tree.predict(rows) for tree in fitted])
        mean = np.average(each, 1, weights)
        return calibrate(mean), np.average((each - mean[:, None]) ** 2, 1, weights) ** 0.5

    is_out = np.column_stack([~np.isin(range(len(y)), own) for own in fitted.estimators_samples_])
    mean, spread = mean_and_spread(X, is_out * fitted.tree_weights_)
    floor = np.abs(y - mean).mean() / 2
    scores = np.sort((y - mean) / (spread + floor))
    mean, spread = mean_and_spread(new, fitted.tree_weights_)
    return mean[:, None] + np.outer(spread + floor, scores[[depth - 1, -depth]])


@pytest.mark.parametrize("tree_weights", [None, np.arange(100) % 3])
@pytest.mark.parametrize(("coverage", "depth"), [(0.5, 25), (0.9, 5), (0.91, 4), (0.98, 1)])
def test_a_short_table_follows_the_definition(coverage, depth, tree_weights):
    (X, y), new = noisy(99), noisy(40, seed=1)[0]
    fitted = fit(X, y, tree_weights=tree_weights)
    expected = by_definition(fitted, X, y, new, depth)
    assert_allclose(fitted.predict_interval(new, coverage), expected, atol=1e-6)


def test_scores_and_intervals_follow_a_calibration():
    (X, y), new = noisy(99), noisy(40, seed=1)[0]
    fitted, line = fit(X, y), {"intercept": 0.2, "slope": 1.1, "low": -1.0, "high": 1.5}
    core = parts(fitted.model_).core.with_calibration({"line": line})
    with pytest.raises(ValueError, match="oob_score=True"):
        Model(core).predict_interval(new)

    def calibrate(mean):
        return np.clip(0.2 + 1.1 * mean, -1.0, 1.5)

    data = fitted._learner().reader.read(X, y, None, None, None)
    left_out = fitted._draws_.out_of_bag(core, data.for_prediction(), None)
    scored = score_out_of_bag(core, left_out, data, True)
    assert_allclose(scored["oob_prediction_"], calibrate(fitted.oob_prediction_))
    assert scored["oob_score_"] == pytest.approx(
        1 - np.mean((y - scored["oob_prediction_"]) ** 2) / y.var()
    )
    bounds = forestrs.load(scored["model_"].to_bytes()).predict_interval(new)
    assert_allclose(bounds, by_definition(fitted, X, y, new, 5, calibrate), atol=1e-6)


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.9, 0.99])
def test_new_rows_are_covered_as_asked(coverage):
    X, y = noisy(10_000, seed=1)
    error = 3 * (coverage * (1 - coverage) / 2000) ** 0.5
    assert covered(forest().predict_interval(X, coverage), y).mean() == pytest.approx(
        coverage, abs=error + 0.01 * (1 - coverage)
    )


def test_short_tables_are_covered_on_average():
    tables = (noisy(219, seed) for seed in range(150))
    shares = [covered(fit(X[:19], y[:19]).predict_interval(X[19:]), y[19:]) for X, y in tables]
    assert 0.885 < np.mean(shares) < 0.94


def test_noisy_rows_get_wider_intervals():
    X, _ = noisy(3000, seed=1)
    lengths = np.diff(forest().predict_interval(X))[:, 0]
    assert lengths[X[:, 1] > 0.8].mean() > 3 * lengths[X[:, 1] < 0.2].mean()


@pytest.mark.parametrize(
    "settings",
    [{"min_samples_leaf": 50}, {"min_samples_split": 10**6}, {"shrinkage": 50}, {"shrinkage": 1e9}],
)
def test_trees_that_hardly_differ_still_cover(settings):
    X, y = noisy(5000, seed=1)
    assert 0.88 < covered(fit(*noisy(2000), **settings).predict_interval(X), y).mean() < 0.93


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_target_is_missed_evenly_and_keeps_its_sign(sign):
    X, y = noisy(8000)
    y = sign * np.exp(y)
    fitted = fit(X[:3000], y[:3000])
    low, high = fitted.predict_interval(X[3000:]).T
    assert_allclose([np.mean(y[3000:] < low), np.mean(y[3000:] > high)], 0.05, atol=0.016)
    assert (sign * fitted.predict_interval(X, 0.999)).min() == 0


def test_bounds_stop_at_the_ends_of_a_scale():
    X, y = noisy(500)
    bounds = fit(X, np.clip(np.round(y + 3), 1, 5)).predict_interval(X, 0.99)
    assert (bounds.min(), bounds.max()) == (1, 5)


@pytest.mark.parametrize("n_rows", [19, 50])
def test_a_constant_target_is_covered_despite_rounding(n_rows):
    X, _ = noisy(n_rows)
    bounds = fit(X, np.full(n_rows, 0.1)).predict_interval(X)
    assert covered(bounds, 0.1).all()
    assert_allclose(bounds, 0.1, rtol=1e-12)


@pytest.mark.parametrize(("coverage", "n_rows"), [(0.5, 3), (0.9, 19), (0.95, 39), (0.99, 199)])
def test_too_few_rows_give_infinite_bounds(coverage, n_rows):
    X, y = noisy(n_rows)
    assert np.isfinite(fit(X, y).predict_interval(X, coverage)).all()
    for short in (fit(X[1:], y[1:]), fit(X, y, np.arange(n_rows) > 0)):
        assert (short.predict_interval(X, coverage) == [-np.inf, np.inf]).all()


def test_coverage_is_a_share_of_the_weight():
    rng = np.random.default_rng(0)
    X, is_heavy = rng.random((9000, 2)), rng.random(9000) < 0.3
    y, weights = rng.normal(size=9000) * (1 + 3 * is_heavy), 1 + 5.0 * is_heavy
    fitted = fit(X[:4000], y[:4000], weights[:4000], min_samples_leaf=20)
    is_covered = covered(fitted.predict_interval(X[4000:]), y[4000:])
    assert 0.88 < np.average(is_covered, weights=weights[4000:]) < 0.92 < is_covered.mean()


def test_groups_make_intervals_hold_for_new_groups():
    groups, rng = np.repeat(np.arange(1500), 6), np.random.default_rng(0)
    X, y = (own[groups] for own in noisy(1500))
    X, y, is_new = (
        X + rng.normal(size=X.shape) / 1000,
        y + rng.normal(size=len(y)) / 50,
        groups > 500,
    )
    forest = RandomForestRegressor(oob_score=True, random_state=0)

    def coverage(labels):
        bounds = forest.fit(X[~is_new], y[~is_new], groups=labels).predict_interval(X[is_new])
        return covered(bounds, y[is_new]).mean()

    assert coverage(None) < 0.6
    assert 0.86 < coverage(groups[~is_new]) < 0.94


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**900])
def test_the_units_of_targets_and_weights_do_not_matter(factor):
    X, y = noisy(300)
    scaled = fit(X, y * factor, np.full(300, factor)).predict_interval(X) / factor
    assert_allclose(scaled, fit(X, y).predict_interval(X), atol=1e-6)


def test_the_scores_take_little_room():
    X, y = noisy(50_000)
    plain = RandomForestRegressor(10, max_depth=2, random_state=0).fit(X, y)
    scored = fit(X, y, n_estimators=10, max_depth=2)
    assert 0 < len(scored.model_.to_bytes()) - len(plain.model_.to_bytes()) < 2500


def test_a_warm_start_scores_afresh():
    X, y = noisy(100)
    warm = fit(X, y, n_estimators=30, warm_start=True).set_params(n_estimators=100).fit(X, y)
    assert_array_equal(warm.predict_interval(X), fit(X, y).predict_interval(X))
    with pytest.raises(ValueError, match="oob_score=True"):
        warm.set_params(n_estimators=101, oob_score=False).fit(X, y).predict_interval(X)


def test_a_model_with_no_scores_says_how_to_get_them():
    X, y = noisy(100)
    edited = copy.deepcopy(forest())
    edited.estimators_.pop()
    for model in (
        edited,
        forest()[0].model_,
        Model(parts(forest().model_).core.with_voting("soft", list(range(100)))),
        ExtraTreesRegressor(3).fit(X, y),
        fit(X, np.column_stack([y, y])),
        forestrs.RandomForestClassifier(oob_score=True).fit(X, y > 0).model_,
    ):
        with pytest.raises(ValueError, match="one target column, fitted with oob_score=True"):
            model.predict_interval(X)
    mended = ExtraTreesRegressor(bootstrap=True, oob_score=True).fit(X, y)
    assert mended.predict_interval(X).shape == (100, 2)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", None, [0.8, 0.9]])
def test_a_bad_coverage_is_refused(coverage):
    with pytest.raises((TypeError, ValueError), match="coverage"):
        forest().predict_interval(noisy(2)[0], coverage)


def has_intervals(scenario):
    is_one_number = not scenario.traits["n_classes"] and scenario.traits["n_outputs"] == 1
    return is_one_number and getattr(scenario.estimator, "bootstrap", False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::forestrs.DataWarning", "ignore:monotonic_cst:UserWarning")
@examples(80)
@given(scenarios(where=has_intervals))
def test_any_forest_gives_one_answer_around_its_prediction(scenario):
    fitted, batch = scenario.fit(oob_score=True), scenario.batch[:700]
    narrow, wide = (fitted.predict_interval(batch, coverage) for coverage in (0.4, 0.9))
    nested = np.column_stack(
        [wide[:, 0], narrow[:, 0], fitted.predict(batch), narrow[:, 1], wide[:, 1]]
    )
    assert (nested[:, :-1] <= nested[:, 1:]).all()
    assert_array_equal(fitted.predict_interval(batch[-1:], 0.4), narrow[-1:])
    for other in (
        scenario.fit(oob_score=True, n_jobs=1),
        forestrs.load(fitted.model_.to_bytes()),
        forestrs.load(fitted.model_.to_bytes(), shared=True),
        pickle.loads(pickle.dumps(fitted)),
    ):
        assert_array_equal(other.predict_interval(batch, 0.4), narrow)
