"""Cutting a fitted tree back, against a fit at the same `cp`."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_zoo import slots
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import scenarios
from sklearn import tree as sklearn_tree
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError

import forestrs
from forestrs import C45Classifier, CARTRegressor, CostComplexity, DecisionTreeRegressor
from reference.cases import examples

X, Y = load_diabetes(return_X_y=True, as_frame=True)


def assert_same_tree(pruned, fitted, rows):
    assert pruned.get_n_nodes() == fitted.get_n_nodes()
    assert_array_equal(pruned.apply(rows), fitted.apply(rows))
    assert_allclose(slots(pruned, rows), slots(fitted, rows), rtol=1e-9, atol=1e-12)
    assert_allclose(pruned.feature_importances_, fitted.feature_importances_, atol=1e-9)
    for name in ("cp", "nsplit", "rel_error"):
        assert_allclose(pruned.cp_table_[name], fitted.cp_table_[name], atol=1e-8)


@pytest.mark.parametrize("shrinkage", [0.0, 30.0])
def test_each_row_of_the_table_gives_its_subtree(shrinkage):
    tree = CARTRegressor(pruning=CostComplexity(0.001), shrinkage=shrinkage).fit(X, Y)
    before = pickle.dumps(tree)
    for cp, n_splits in tree.cp_table_[["cp", "nsplit"]].tolist():
        pruned = tree.prune(cp=cp)
        assert (pruned.get_n_leaves(), pruned.pruning) == (n_splits + 1, CostComplexity(cp))
        assert pruned.tree_.node_count == 2 * n_splits + 1
        assert_same_tree(pruned, clone(pruned).fit(X, Y), X)
    assert pickle.dumps(tree) == before


@pytest.mark.parametrize("cp", [-1, 0.005, 0.1])
@pytest.mark.parametrize("pruning", ["cost_complexity", CostComplexity(0.001, cv=5)])
def test_a_split_that_is_gone_stays_gone_and_held_out_errors_stay(pruning, cp):
    tree = CARTRegressor(pruning=pruning).fit(X, Y)
    pruned = tree.prune(cp)
    assert pruned.get_n_leaves() == (2 if cp == 0.1 else tree.get_n_leaves())
    assert_same_tree(pruned, clone(pruned).fit(X, Y), X)
    for name in ("xerror", "xstd"):
        assert_array_equal(pruned.cp_table_[name], tree.cp_table_[name][: len(pruned.cp_table_)])


@pytest.mark.parametrize("tree", [C45Classifier(), forestrs.CARTClassifier(ccp_alpha=0.01)])
def test_a_tree_that_was_pruned_otherwise_keeps_its_parameters(tree):
    pruned = tree.fit(X, Y > 140).prune(0.1)
    assert 1 < pruned.get_n_leaves() < tree.get_n_leaves()
    assert pruned.get_params() == tree.get_params()
    assert pruned.cp_table_["nsplit"][-1] == pruned.get_n_leaves() - 1


def test_a_pruned_tree_remembers_its_draws():
    tree = DecisionTreeRegressor(max_features=2).fit(X, Y)
    before, after = (str(forestrs.candidate_splits(own, X, Y)) for own in (tree, tree.prune(0.01)))
    assert after == before


def test_a_tree_of_a_forest_is_pruned_by_the_rows_that_it_drew():
    whole, cut = (
        forestrs.RandomForestRegressor(3, pruning=pruning, quantiles=True, random_state=0).fit(X, Y)
        for pruning in (None, CostComplexity(0.02))
    )
    whole.estimators_ = [tree.prune(0.02) for tree in whole]
    assert_allclose(whole.predict(X), cut.predict(X))


def test_an_imported_tree_is_pruned_as_scikit_learn_would():
    theirs = sklearn_tree.DecisionTreeRegressor(max_leaf_nodes=30, random_state=0)
    pruned = forestrs.from_sklearn(theirs.fit(X, Y)).prune(0.02)
    theirs.set_params(ccp_alpha=0.02 * np.var(Y)).fit(X, Y)
    assert_allclose(pruned.predict(X), theirs.predict(X))


@pytest.mark.parametrize("cp", [np.nan, np.inf, -np.inf, "0.1", None])
def test_a_bad_cp_is_refused(cp):
    with pytest.raises((TypeError, ValueError), match="cp"):
        CARTRegressor().fit(X, Y).prune(cp)


def test_an_unfitted_tree_is_refused():
    with pytest.raises(NotFittedError):
        CARTRegressor().prune(0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::forestrs.DataWarning", "ignore:.*unique classes:UserWarning")
@examples(200)
@given(
    scenarios(where=lambda scenario: hasattr(scenario.estimator, "prune")),
    st.sampled_from([None, CostComplexity(0.002), CostComplexity(0.0, cv=2)]),
    st.sampled_from([-1.0, 0.0, 0.004, 0.03, 0.2, 1.0]),
)
def test_any_tree_is_cut_to_the_one_that_a_fit_gives(scenario, pruning, cp):
    first = pruning if len(scenario.y) > 5 else None
    pruned = scenario.fit(pruning=first, ccp_alpha=0.0).prune(cp)
    assert pruned.pruning.cp == cp if first is None else pruned.pruning.cp >= cp
    assert_same_tree(pruned, scenario.fit(pruning=pruned.pruning, ccp_alpha=0.0), scenario.batch)
    loaded = forestrs.load(pruned.model_.to_bytes())
    assert_array_equal(slots(loaded, scenario.batch), slots(pruned, scenario.batch))
