"""Draws without replacement and by class, and how every way to draw reaches the trees."""

import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import scenarios
from scipy.stats import chisquare

from forestrs import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from forestrs._nodes import Nodes
from reference.cases import examples

RNG = np.random.default_rng(0)
Y = RNG.permutation(np.repeat([0, 1, 2], [150, 43, 7]))
X = RNG.normal(size=(200, 3)) + Y[:, None]


def forest(n_estimators=20, **settings):
    return RandomForestClassifier(n_estimators, random_state=0, **settings)


def counts(fitted, n_rows=200):
    """Trees by rows."""
    return np.array([np.bincount(rows, minlength=n_rows) for rows in fitted.estimators_samples_])


@pytest.mark.parametrize(("max_samples", "size"), [(None, 126), (0.25, 50), (1.0, 200), (3, 3)])
def test_a_subsample_repeats_no_row(max_samples, size):
    drawn = counts(forest(replace=False, max_samples=max_samples).fit(X, Y))
    assert drawn.max() == 1
    assert (drawn.sum(axis=1) == size).all()


def test_every_subsample_is_as_likely_as_any_other():
    drawn = counts(forest(4000, replace=False, max_samples=3).fit(X[:6], [0, 1] * 3), 6)
    subsets = np.unique_counts(drawn @ 2 ** np.arange(6)).counts
    assert len(subsets) == 20
    assert chisquare(subsets).pvalue > 0.001


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"stratify": True}, [150, 43, 7]),
        ({"stratify": True, "max_samples": 50}, [37, 11, 2]),
        ({"stratify": True, "max_samples": 10}, [7, 2, 1]),
        ({"stratify": True, "max_samples": 1}, [1, 1, 1]),
        ({"stratify": True, "max_samples": 2.0}, [300, 86, 14]),
        ({"stratify": True, "replace": False}, [95, 27, 4]),
        ({"stratify": "balanced"}, [7, 7, 7]),
        ({"stratify": "balanced", "max_samples": 2.0}, [14, 14, 14]),
        ({"stratify": "balanced", "max_samples": 100}, [33, 33, 33]),
        ({"stratify": "balanced", "replace": False}, [4, 4, 4]),
    ],
)
def test_each_tree_draws_exactly_so_many_of_each_class(settings, expected):
    drawn = counts(forest(**settings).fit(X, Y))
    assert (drawn @ np.eye(3)[Y] == expected).all()
    assert len(np.unique(drawn, axis=0)) == len(drawn)
    assert settings.get("replace", True) or drawn.max() == 1


@pytest.mark.parametrize("settings", [{"replace": False}, {"stratify": True}])
def test_weights_enter_the_tree_and_weightless_rows_are_not_drawn(settings):
    weights = np.where(np.arange(200) % 4, RNG.uniform(1, 50, 200), 0)
    fitted = forest(**settings).fit(X, Y, weights)
    drawn = counts(fitted)
    assert not drawn[:, weights == 0].any()
    assert (drawn.sum(axis=1) == (150 if fitted.replace else 94)).all()
    for tree, own in zip(fitted, drawn, strict=True):
        assert tree.tree_.weighted_n_node_samples[0] == pytest.approx(own @ weights)


def test_balanced_subsample_evens_out_the_weights_that_were_drawn():
    settings = {"stratify": True, "class_weight": "balanced_subsample"}
    for tree in forest(**settings).fit(X, Y, RNG.uniform(1, 50, 200)):
        assert_allclose(tree.tree_.value[0, 0], 1 / 3)


def test_balanced_draws_find_more_of_a_rare_class_and_overstate_its_chance():
    plain, even = (
        forest(100, stratify=own, oob_score=True).fit(X, Y).oob_decision_function_
        for own in (False, "balanced")
    )
    assert np.mean(even.argmax(axis=1)[Y == 2] == 2) > np.mean(plain.argmax(axis=1)[Y == 2] == 2)
    assert even[:, 2].mean() > 2 * np.mean(Y == 2) > plain[:, 2].mean()


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (forest(stratify="yes"), Y, "'stratify' must be False, True or 'balanced'"),
        (forest(stratify=Y), Y, "'stratify' must be False, True or 'balanced'"),
        (forest(replace="no"), Y, "'replace' must be"),
        (forest(stratify=True), np.c_[Y, Y], "False with several outputs"),
        (RandomForestRegressor(stratify=True), Y, "False in a regressor"),
        (ExtraTreesClassifier(stratify=True), Y, "'stratify' .* pass bootstrap=True"),
        (ExtraTreesClassifier(replace=False), Y, "'replace' .* pass bootstrap=True"),
        (forest(replace=False, max_samples=201), Y, "201 draws.* at most 200 rows"),
        (forest(replace=False, max_samples=22, stratify="balanced"), Y, "at most 21 rows"),
    ],
)
def test_draws_that_cannot_be_made_are_refused(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"replace": False, "max_samples": 1.0}, Y, "200 of the 200 rows.*smaller max_samples"),
        ({"stratify": True}, np.append(Y[1:], 3), "1 of the 200 rows.*only row or group"),
        ({"stratify": "balanced", "class_weight": "balanced"}, Y, "a second time"),
    ],
)
def test_draws_that_mislead_are_pointed_out(settings, y, message):
    with pytest.warns(UserWarning, match=message):
        forest(50, oob_score=True, **settings).fit(X, y)


@pytest.mark.parametrize("change", [{"replace": False}, {"stratify": True}])
def test_a_warm_start_must_draw_in_the_same_way(change):
    settings = {"max_samples": 100, "oob_score": True}
    grown = forest(20, warm_start=True, **settings, **change).fit(X, Y)
    grown.set_params(n_estimators=30).fit(X, Y)
    whole = forest(30, **settings, **change).fit(X, Y)
    assert_array_equal(grown.oob_decision_function_, whole.oob_decision_function_)
    with pytest.raises(ValueError, match="same groups, replace and stratify"):
        grown.set_params(n_estimators=40, replace=True, stratify=False).fit(X, Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(150)
@given(scenarios(plain=True))
def test_a_tree_grows_on_the_rows_that_its_forest_reports(scenario):
    estimator, groups = scenario.estimator, scenario.groups
    assume(getattr(estimator, "bootstrap", False) and estimator.class_weight is None)
    fitted = scenario.fit(n_estimators=3, tree_weights=None)
    is_ordinary = groups is None and estimator.replace and not estimator.stratify
    weights = 1 if is_ordinary or scenario.weights is None else scenario.weights
    for at, drawn in enumerate(counts(fitted, len(scenario.y))):
        nodes = Nodes.of(fitted.model_, at)
        leaves = fitted.apply(scenario.X)[:, at]
        expected = np.bincount(leaves, drawn * weights, len(nodes.weight))
        assert_allclose(np.where(nodes.feature < 0, nodes.weight, 0), expected, atol=1e-9)
        if groups is not None:
            assert len(set(zip(groups, drawn, strict=True))) == len(set(groups))
