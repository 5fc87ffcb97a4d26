"""Reports on rows that come in groups."""

import numpy as np
import pytest
import sklearn
from grouped_tables import coin_flips
from numpy.testing import assert_array_equal
from scipy.stats import binomtest
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from forestrs import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    analyze,
    cross_validate,
    evaluate,
    evaluate_out_of_bag,
)

X, Y, GROUPS = coin_flips()


def width(report):
    return report.metrics["error_rate_high"] - report.metrics["error_rate_low"]


def spy(fits):
    class Spy(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None, check_input=True, groups=None):
            fits.append((y, groups))
            return super().fit(X, y, sample_weight, groups=groups)

    return Spy(max_depth=1)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_number_of_folds_divides_no_group(kind):
    tree = kind(random_state=0)
    leaky, report = (cross_validate(tree, X, Y, 5, groups=own) for own in (None, GROUPS))
    loss = "mae" if kind is DecisionTreeRegressor else "error_rate"
    assert leaky.metrics[loss] < 0.1
    assert report.metrics[loss] == pytest.approx(0.5, abs=0.1)
    assert report.title == "5-fold cross-validation on 1,000 rows in 200 groups"
    assert cross_validate(tree, X, Y, groups=GROUPS % 3).title.startswith("3-fold")


def test_grouped_folds_are_stratified_and_follow_the_seed():
    y, by_seed = (GROUPS < 5) & (np.arange(len(Y)) % 2 == 0), {0: [], 1: []}
    assert len(set(GROUPS[y])) == 5
    for seed, fits in by_seed.items():
        cross_validate(spy(fits), X, y, 5, groups=GROUPS, random_state=seed)
        assert [len(set(groups[own])) for own, groups in fits] == [4] * 5
        assert [np.unique_counts(groups).counts.tolist() for _, groups in fits] == [[5] * 160] * 5
    assert set(by_seed[0][0][1]) != set(by_seed[1][0][1])


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_each_fit_in_a_pipeline_gets_its_groups(routes, cv):
    fits = []
    with sklearn.config_context(enable_metadata_routing=routes):
        pipeline = make_pipeline(StandardScaler(), make_pipeline(spy(fits)))
        cross_validate(pipeline, X, Y, cv, groups=GROUPS)
    assert [len(groups) for _, groups in fits] == [len(y) for y, _ in fits]
    assert sum(len(set(groups)) for _, groups in fits) == 400


def test_an_estimator_that_takes_no_groups_gets_none():
    class Plain(DecisionTreeClassifier):
        def fit(self, X, y):
            return super().fit(X, y)

    assert cross_validate(Plain(), X, Y, 3, groups=GROUPS).metrics["accuracy"] < 0.65


def test_the_interval_counts_copies_once_and_independent_rows_in_full():
    rng = np.random.default_rng(0)
    stump = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    x, y = rng.integers(2, size=(2, 300))
    rows = np.repeat(np.arange(300), 10)
    once, copied = (
        evaluate(stump, x[own, None], y[own], groups=own) for own in (np.arange(300), rows)
    )
    wilson = binomtest(int((x != y).sum()), 300).proportion_ci(method="wilson")
    assert width(copied) == width(once) == pytest.approx(wilson.high - wilson.low)
    x, y = rng.integers(2, size=(2, 3000))
    grouped, plain = (evaluate(stump, x[:, None], y, groups=own) for own in (rows, None))
    assert width(plain) <= width(grouped) < 1.15 * width(plain)


@pytest.mark.slow
def test_the_interval_covers_the_error_rate_of_new_groups():
    rng, n_covered = np.random.default_rng(0), 0
    stump = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    for _ in range(300):
        groups = np.repeat(np.arange(30), rng.integers(1, 40, 30))
        is_wrong = rng.random(len(groups)) < rng.beta(1, 3, 30)[groups]
        found = evaluate(stump, np.zeros((len(groups), 1)), is_wrong * 1, groups=groups).metrics
        n_covered += found["error_rate_low"] <= 0.25 <= found["error_rate_high"]
    assert 0.91 < n_covered / 300 < 0.99


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (RandomForestClassifier(30, oob_score=True), "Out-of-bag evaluation"),
        (ExtraTreesClassifier(5), "10-fold cross-validation"),
        (DecisionTreeClassifier(), "10-fold cross-validation"),
    ],
)
def test_an_analysis_takes_the_groups_of_the_fit(estimator, method):
    fitted = estimator.set_params(random_state=0).fit(X, Y, groups=GROUPS)
    report = analyze(fitted, X, Y, max_features=0).report
    assert report.title == f"{method} on 1,000 rows in 200 groups"
    assert report.metrics["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert width(report) > 0.12
    if hasattr(fitted, "oob_score_"):
        assert_array_equal(evaluate_out_of_bag(fitted, Y).metrics, report.metrics)
    with pytest.raises(ValueError, match="fitted with groups, but X is not that table"):
        analyze(fitted, X[::-1], Y[::-1])
    backwards = analyze(fitted, X[::-1], Y[::-1], groups=GROUPS[::-1], max_features=0)
    assert backwards.report.metrics["accuracy"] < 0.65


def test_an_analysis_does_not_trust_bags_that_divide_the_groups():
    fitted = RandomForestClassifier(5, random_state=0).fit(X, Y)
    analysis = analyze(fitted, X, Y, groups=GROUPS, max_features=0)
    assert analysis.report.metrics["accuracy"] < 0.65
    assert "SHAP" in analysis.importance_measure
