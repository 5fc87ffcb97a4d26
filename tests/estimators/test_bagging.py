"""Forests of any tree: bagging, voting and tree weights, against arithmetic on their trees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import load
from sklearn.base import clone, is_classifier

from forestrs import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ForestClassifier,
    ForestRegressor,
    ID3Classifier,
    MissingPolicy,
    RandomForestClassifier,
)

TREES = [
    ID3Classifier(),
    C45Classifier(max_features="sqrt"),
    C45Classifier(missing=MissingPolicy("infer", "infer", "infer")),
    CARTClassifier(),
    CARTClassifier(pruning="reduced_error"),
    CARTRegressor(),
    DecisionTreeClassifier(),
    DecisionTreeRegressor(),
    ExtraTreeClassifier(),
    ExtraTreeRegressor(),
]


def bag(tree, **options):
    """A fitted forest, and its table."""
    bagging, name = (
        (ForestClassifier, "synthetic-a")
        if is_classifier(tree)
        else (ForestRegressor, "airquality")
    )
    data = load(name)
    return bagging(tree, **{"n_estimators": 9, "random_state": 0} | options).fit(
        data.X, data.y
    ), data


def outputs(estimator, X):
    """Rows by classes, or by one number."""
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)[:, None]


def ballots(forest, X):
    """What each tree contributes to the forest's mean."""
    if getattr(forest, "voting", "soft") == "hard":
        return np.array([tree.predict(X)[:, None] == forest.classes_ for tree in forest], float)
    return np.array([outputs(tree, X) for tree in forest])


@pytest.mark.parametrize("tree", TREES, ids=str)
def test_a_forest_is_the_mean_of_different_trees_on_any_number_of_threads(tree):
    forest, data = bag(tree, n_jobs=1)
    each = ballots(forest, data.probe)
    assert {type(member) for member in forest} == {type(tree)}
    assert len(np.unique(each, axis=0)) == 9
    assert_allclose(outputs(forest, data.probe), each.mean(0), 1e-12, 1e-12)
    assert_array_equal(outputs(bag(tree, n_jobs=2)[0], data.probe), outputs(forest, data.probe))
    assert not hasattr(tree, "model_")


@pytest.mark.parametrize("tree", TREES, ids=str)
def test_without_a_bootstrap_each_member_is_the_tree_itself(tree):
    forest, data = bag(tree, n_estimators=2, bootstrap=False)
    for member in forest:
        alone = clone(tree).set_params(random_state=member.random_state).fit(data.X, data.y)
        assert_array_equal(outputs(member, data.probe), outputs(alone, data.probe))


@pytest.mark.parametrize("preset", [ID3Classifier, C45Classifier, CARTClassifier])
def test_bagging_beats_one_tree(preset):
    data = load("credit-g")
    train, test = ((data.X[part], data.y[part]) for part in (slice(600), slice(600, None)))

    def brier_score(estimator):
        truth = test[1].to_numpy()[:, None] == estimator.fit(*train).classes_
        return np.mean((estimator.predict_proba(test[0]) - truth) ** 2)

    assert brier_score(ForestClassifier(preset(), random_state=0)) < brier_score(preset())


def test_a_random_forest_is_bagging_with_drawn_columns():
    forest, data = bag(DecisionTreeClassifier(max_features="sqrt"))
    random_forest = RandomForestClassifier(9, random_state=0).fit(data.X, data.y)
    assert_array_equal(forest.predict_proba(data.probe), random_forest.predict_proba(data.probe))


def test_a_tree_for_the_other_task_is_refused():
    data = load("iris")
    with pytest.raises((TypeError, ValueError), match=r"'tree'.*same task"):
        ForestClassifier(CARTRegressor()).fit(data.X, data.y)


@pytest.mark.parametrize(
    "tree", [C45Classifier(), CARTClassifier(), DecisionTreeClassifier(max_depth=2)], ids=str
)
def test_hard_voting_counts_one_vote_per_tree(tree):
    forest, data = bag(tree, voting="hard")
    votes = ballots(forest, data.probe).sum(0)
    assert_allclose(forest.predict_proba(data.probe), votes / 9, 0, 1e-12)
    assert not np.allclose(bag(tree)[0].predict_proba(data.probe), votes / 9)
    declared = [list(forest.classes_).index(label) for label in data.classes]
    first_of_most = np.array(data.classes)[votes[:, declared].argmax(1)]
    assert_array_equal(forest.predict(data.probe), first_of_most)


VOTERS = pytest.mark.parametrize(
    ("tree", "options"),
    [
        (C45Classifier(), {}),
        (C45Classifier(), {"voting": "hard"}),
        (DecisionTreeClassifier(max_depth=4), {}),
        (CARTRegressor(), {}),
        (DecisionTreeRegressor(), {}),
    ],
    ids=str,
)


@VOTERS
def test_given_tree_weights_make_a_weighted_mean(tree, options):
    weights = np.arange(9.0)
    forest, data = bag(tree, tree_weights=weights, **options)
    assert_allclose(forest.tree_weights_, weights / weights.sum())
    expected = np.average(ballots(forest, data.probe), 0, weights)
    assert_allclose(outputs(forest, data.probe), expected, 1e-12, 1e-12)


@pytest.mark.parametrize(
    "weights", [[1, 2], [0] * 9, [-1] + [1] * 8, [np.nan] * 9, [np.inf] * 9, "equal"], ids=str
)
def test_bad_tree_weights_are_refused_by_name(weights):
    with pytest.raises((TypeError, ValueError), match="tree_weights"):
        bag(CARTClassifier(), tree_weights=weights)


def weights_from(losses, is_out):
    errors = (losses * is_out).sum(1) / is_out.sum(1)
    return 1 / (errors + errors.mean())


@VOTERS
def test_oob_weights_never_use_the_error_of_the_row_that_they_score(tree, options):
    forest, data = bag(tree, n_estimators=30, tree_weights="oob", oob_score=True, **options)
    rows, y = np.arange(len(data.y)), data.y.to_numpy()
    is_out = np.array([~np.isin(rows, drawn) for drawn in forest.estimators_samples_])
    guesses = np.array([member.predict(data.X) for member in forest])
    losses = guesses != y if is_classifier(forest) else (guesses - y) ** 2
    weights, each = weights_from(losses, is_out), ballots(forest, data.X)
    assert_allclose(forest.tree_weights_, weights / weights.sum())
    assert_allclose(outputs(forest, data.X), np.average(each, 0, weights), 1e-12, 1e-12)

    def out_of_bag(weights_for):
        return np.array([np.average(each[:, r], 0, weights_for(r) * is_out[:, r]) for r in rows])

    honest = out_of_bag(lambda row: weights_from(losses, is_out & (rows != row)))
    leaking = out_of_bag(lambda row: weights)
    assert abs(honest - leaking).max() > 1e-4
    if is_classifier(forest):
        assert_allclose(forest.oob_decision_function_, honest, 0, 1e-9)
        score = np.mean(forest.classes_[honest.argmax(1)] == y)
    else:
        assert_allclose(forest.oob_prediction_, honest[:, 0], 1e-9)
        score = 1 - np.mean((honest[:, 0] - y) ** 2) / y.var()
    assert forest.oob_score_ == pytest.approx(score)


def test_oob_weights_are_equal_if_no_tree_errs():
    y = np.arange(60) % 2
    forest = ForestClassifier(n_estimators=5, tree_weights="oob", random_state=0).fit(y[:, None], y)
    assert_allclose(forest.tree_weights_, 0.2)
