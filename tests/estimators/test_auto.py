"""The forests that tune themselves: the search, the calibration, the score and the budget."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given
from model_zoo import CALIBRATED, fitted, new_rows, raw_table, slots
from numpy.testing import assert_allclose, assert_array_equal
from runtimes import run_onnx
from scenarios import scenarios
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, r2_score

import forestrs
from forestrs import AutoForestClassifier, AutoForestRegressor
from forestrs._estimators import tuning
from reference.cases import examples

X, Y = raw_table(1500, seed=0)
X_TEST, Y_TEST = raw_table(4000, seed=2)


def plain_twin(forest):
    """The ordinary forest with the chosen settings."""
    kind = forestrs.ForestClassifier if hasattr(forest, "classes_") else forestrs.ForestRegressor
    return kind(forest.estimator_, len(forest), oob_score=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(150)
@given(scenarios())
def test_any_table_gives_one_sound_model_on_any_threads(scenario):
    assume(scenario.traits["n_outputs"] == 1)
    kind = AutoForestClassifier if scenario.traits["n_classes"] else AutoForestRegressor
    budget = [None, 30_000][scenario.traits["seed"] % 2]
    models = []
    for n_jobs in (1, 3):
        scenario.estimator = kind(max_trees=20, max_bytes=budget, n_jobs=n_jobs)
        models.append(scenario.fit().model_)
    assert models[0].to_bytes() == models[1].to_bytes()
    assert len(models[0].to_bytes()) <= (budget or np.inf)
    predicted = slots(models[0], scenario.batch)
    assert np.isfinite(predicted).all()
    assert_array_equal(slots(forestrs.load(models[0].to_bytes()), scenario.batch), predicted)
    if kind is AutoForestClassifier:
        assert_allclose(predicted.sum(axis=1), 1)


@pytest.mark.parametrize("kind", [AutoForestClassifier, AutoForestRegressor])
def test_its_trees_are_those_of_the_chosen_settings(kind):
    y = Y > 3 if kind is AutoForestClassifier else Y
    forest = kind(max_trees=30).fit(X, y)
    assert forest.best_params_.items() - forest.estimator_.get_params().items() == {
        ("n_estimators", 30)
    }
    twin = plain_twin(forest).set_params(random_state=forest.random_state).fit(X, y)
    assert_array_equal(slots(forest.model_.without_calibration(), X), slots(twin, X))
    importances = (one.oob_permutation_importance(X, y).importances for one in (forest, twin))
    assert_array_equal(*importances)


def test_a_candidates_loss_is_that_of_growing_it():
    table = pd.DataFrame(AutoForestRegressor().fit(X, Y).tuning_).query("splitter == 'best'")
    for own in table.query("min_samples_split in (2, 64) and shrinkage in (0, 30)").itertuples():
        settings = {name: getattr(own, name) for name in tuning._TREE_SETTINGS}
        forest = forestrs.RandomForestRegressor(270, oob_score=True, random_state=1, **settings)
        guesses = forest.fit(X, Y).oob_prediction_
        slope = np.clip(np.polyfit(guesses, Y, 1)[0], 0.8, 1.25)  # as far as the search counts on
        errors = Y - Y.mean() - slope * (guesses - Y.mean())
        assert own.loss == pytest.approx(np.mean(errors**2), rel=0.1)
        assert own.nodes_per_tree == pytest.approx(forest.model_.n_nodes / 270, rel=0.05)


@pytest.mark.parametrize(("noise", "most"), [(0.3, 0.9), (12, 0.6)])
def test_it_beats_the_default_forest_on_clean_and_on_noisy_tables(noise, most):
    cells, y = make_friedman1(12_000, noise=noise, random_state=0)
    signal = make_friedman1(12_000, random_state=0)[1]
    ours, plain = (
        1 - forest.fit(cells[:2000], y[:2000]).score(cells[2000:], signal[2000:])
        for forest in (AutoForestRegressor(), forestrs.RandomForestRegressor(random_state=0))
    )
    assert ours < most * plain


def test_calibration_improves_the_probabilities_of_new_rows():
    grades, test_grades = (np.digitize(y, [2, 3.3, 5.5]) for y in (Y, Y_TEST))
    model = AutoForestClassifier().fit(X, grades).model_
    ours, raw = (
        log_loss(test_grades, one.predict_proba(X_TEST))
        for one in (model, model.without_calibration())
    )
    assert ours < 0.97 * raw


def test_predictions_stay_within_the_training_targets():
    y = np.maximum(Y - 4, 0)
    assert AutoForestRegressor().fit(X, y).predict(new_rows()).min() >= 0


@pytest.mark.slow
def test_the_search_does_not_flatter_the_score_on_noise():
    scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        cells, y = rng.normal(size=(60, 20)), rng.normal(size=60)
        forest = AutoForestRegressor().fit(cells, y)
        assert forest.oob_score_ == pytest.approx(r2_score(y, forest.oob_prediction_))
        scores.append(forest.oob_score_)
    assert np.mean(scores) < 0


def test_a_few_huge_targets_do_not_spoil_the_rest():
    for seed in range(5):
        cells = np.random.default_rng(seed).normal(size=(600, 4))
        y = np.exp(2.5 * cells[:, 0])
        ours, plain = (
            np.median(np.abs(forest.fit(cells[:300], y[:300]).predict(cells[300:]) - y[300:]))
            for forest in (AutoForestRegressor(), forestrs.RandomForestRegressor(random_state=0))
        )
        assert ours < 0.2 * np.median(y) + 3 * plain


@pytest.mark.parametrize("n_rows", [5, 300])
@pytest.mark.parametrize("max_bytes", [None, 10**7])
def test_scant_evidence_does_not_give_a_constant_model(n_rows, max_bytes):
    for seed in range(10):
        cells = np.random.default_rng(seed).normal(size=(n_rows, 3))
        forest = AutoForestClassifier(max_bytes=max_bytes).fit(cells, np.arange(n_rows) < 2)
        assert np.ptp(forest.predict_proba(cells)[:, 1]) > 0


def test_every_report_on_the_training_rows_has_the_one_score():
    forest = AutoForestRegressor().fit(X[:100], Y[:100])
    analysis = forestrs.analyze(forest, X[:100], Y[:100], max_features=0)
    for report in analysis.report, forestrs.evaluate_out_of_bag(forest, Y[:100]):
        assert report.metrics["r2"] == pytest.approx(forest.oob_score_)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_calibration_keeps_the_balance_of_classes(class_weight):
    y = np.random.default_rng(0).random(len(Y)) < 0.1
    forest = AutoForestClassifier(class_weight=class_weight).fit(X, y)
    assert forest.predict_proba(X_TEST)[:, 1].mean() > 0.3


def test_weights_steer_the_search_and_the_calibration():
    spoilt = np.where(is_junk := np.arange(len(Y)) % 2 == 0, 1e6, Y)
    forest = AutoForestRegressor().fit(X, spoilt, ~is_junk)
    assert forest.score(X_TEST, Y_TEST) > 0.75
    assert forest.tuning_["loss"].min() < 1


@pytest.mark.parametrize("weight", [None, 1e-6])
def test_groups_keep_the_search_from_learning_who_a_row_is(weight):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(200), 8)
    cells, y = rng.normal(size=(200, 5))[groups] + rng.normal(size=(1600, 5)) / 100, groups % 2
    assert AutoForestClassifier().fit(cells, y).oob_score_ > 0.95
    forest = AutoForestClassifier().fit(cells, y, weight, groups=groups)
    assert forest.oob_score_ < 0.6
    assert forest.tuning_["shrinkage"].max() == pytest.approx(100 * (weight or 1))


def test_a_long_table_is_searched_on_a_sample(monkeypatch):
    unsampled = AutoForestRegressor().fit(X, Y).score(X_TEST, Y_TEST)
    monkeypatch.setattr(tuning, "_SAMPLE_ROWS", 500)
    forest = AutoForestRegressor().fit(X, Y)
    whole = pd.DataFrame(forest.tuning_).query("not on_sample")
    assert set(whole.max_features) == {forest.best_params_["max_features"]}
    assert forest.tuning_["on_sample"].sum() > len(whole)
    assert forest.score(X_TEST, Y_TEST) == pytest.approx(unsampled, abs=0.02)


def test_a_sparse_table_gives_the_model_of_the_dense_one():
    cells = scipy.sparse.random(300, 8, density=0.3, format="csr", rng=0)
    y = cells[:, 0].toarray().ravel() > 0.1
    sparse, dense = (AutoForestClassifier().fit(one, y) for one in (cells, cells.toarray()))
    assert_allclose(sparse.predict_proba(cells), dense.predict_proba(cells))


@pytest.mark.parametrize("name", CALIBRATED)
def test_onnx_predicts_as_the_model_does(name):
    model, rows = fitted(name).model_, new_rows()
    outputs = run_onnx(forestrs.to_onnx(model, inputs="matrix"), {"X": model.encode(rows)})
    exported = outputs["probabilities" if model.is_classifier else "prediction"]
    assert_allclose(exported, slots(model, rows), rtol=1e-12)


def test_intervals_cover_what_they_promise():
    low, high = AutoForestRegressor().fit(X, Y).predict_interval(X_TEST).T
    assert 0.88 < np.mean((low <= Y_TEST) & (high >= Y_TEST)) < 0.93


@pytest.mark.filterwarnings("error")
def test_a_budget_is_kept_and_used():
    scores = []
    for budget in (2_500, 20_000, 200_000):
        forest = AutoForestRegressor(max_bytes=budget).fit(X, Y)
        assert 0.6 * budget < len(forest.model_.to_bytes()) <= budget
        assert len(forest.estimators_samples_) == len(forest) == len(forest.oob_error_curve_)
        scores.append(forest.score(X_TEST, Y_TEST))
    assert scores == sorted(scores)


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({"max_bytes": 100}, Y, "even a model of one leaf takes"),
        ({"max_bytes": 0}, Y, "max_bytes"),
        ({"max_trees": 0}, Y, "max_trees"),
        ({}, np.c_[Y, Y], "one column, but y has 2"),
    ],
)
def test_bad_input_is_named(settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        AutoForestRegressor(**settings).fit(X, y)
