"""Hierarchical shrinkage, against its formula on the unshrunk tree."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from model_zoo import new_rows, raw_table, slots
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import scenarios
from sklearn.base import clone

import forestrs
from forestrs._nodes import Nodes
from reference.cases import examples

X, Y = raw_table(300, seed=0)


def by_formula(nodes, shrinkage):
    values, pending = nodes.value.copy(), [0]
    for parent in pending:
        for child in nodes.children(parent):
            step = nodes.value[child] - nodes.value[parent]
            values[child] = values[parent] + step / (1 + shrinkage / nodes.weight[parent])
            pending.append(child)
    return values


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(300)
@given(scenarios())
def test_only_the_values_change_and_by_the_formula(scenario):
    tree = getattr(scenario.estimator, "tree", scenario.estimator)
    assume(shrinkage := tree.shrinkage)
    shrunk = scenario.fit().model_
    tree.shrinkage = 0.0
    grown = scenario.fit().model_
    assert_array_equal(shrunk.feature_importances_, grown.feature_importances_)
    for at in range(min(grown.n_trees, 3)):
        ours, raw = Nodes.of(shrunk, at), Nodes.of(grown, at)
        scale = np.abs(raw.value).max()
        assert_allclose(ours.value, by_formula(raw, shrinkage), rtol=0, atol=1e-12 * scale)
        assert_array_equal(ours.mean, raw.value)
        assert_array_equal(ours.impurity, raw.impurity)


def test_lambda_is_in_the_units_of_the_weights():
    light, heavy = (
        forestrs.DecisionTreeRegressor(max_depth=4, shrinkage=10.0 * unit, random_state=0)
        .fit(X, Y, np.linspace(1, 2, len(Y)) * unit)
        .predict(X)
        for unit in (1, 1024)
    )
    assert_allclose(light, heavy)
    stump = forestrs.DecisionTreeRegressor(shrinkage=4).fit([[0], [1]], [0, 8], [2, 2])
    assert stump.predict([[0], [1]]).tolist() == [2, 6]


def test_the_file_holds_the_grown_trees_and_each_ones_lambda():
    forest = forestrs.RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, Y > 3)
    plain_size = len(clone(forest).set_params(n_estimators=9).fit(X, Y > 3).model_.to_bytes())
    for n_trees, shrinkage in (6, 30.0), (9, 0.0):
        forest.set_params(n_estimators=n_trees, shrinkage=shrinkage).fit(X, Y > 3)
    assert len(forest.model_.to_bytes()) == plain_size + 20
    copy = pickle.loads(pickle.dumps(forest))
    assert_array_equal(slots(copy, new_rows()), slots(forest, new_rows()))
    assert [len(np.unique(slots(tree, X))) > 9 for tree in copy] == [0, 0, 0, 1, 1, 1, 0, 0, 0]


def test_counts_are_those_of_the_rows():
    tree = forestrs.DecisionTreeClassifier(shrinkage=4).fit([[0], [0], [1], [1]], list("aabb"))
    text = forestrs.export_text(tree, counts=True)
    assert "a (75.0% shrunk)" in text
    assert "{a: 2, b: 0}" in text
    assert "weighted" not in text


def test_pruning_a_shrunk_tree_shrinks_what_is_left():
    tree = forestrs.CARTRegressor(pruning=forestrs.CostComplexity(cp=0.001), shrinkage=20)
    refitted = clone(tree).set_params(pruning__cp=0.02).fit(X, Y)
    assert_allclose(tree.fit(X, Y).prune(cp=0.02).predict(X), refitted.predict(X))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shrinkage": -1}, "at least 0"),
        ({"shrinkage": np.inf}, "finite"),
        ({"shrinkage": 1, "criterion": "absolute_error"}, "medians"),
        ({"shrinkage": 1, "monotonic_cst": {"income": 1}}, "monotonic_cst"),
    ],
)
def test_what_cannot_be_shrunk_is_refused(settings, cause):
    with pytest.raises(ValueError, match=f"'shrinkage' .*{cause}"):
        forestrs.RandomForestRegressor(2, **settings).fit(X, Y)
