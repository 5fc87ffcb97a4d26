"""Criteria, branching, stopping rules and binning, against the reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestrs import ForestClassifier, ForestRegressor
from reference.cases import CLASS_CRITERIA, NUMBER_CRITERIA, ORDINARY_COLUMN, cases, examples
from reference.compare import Pair, check_growth

CRITERIA = CLASS_CRITERIA + NUMBER_CRITERIA
# Absolute error has no multiway splits.
ADDITIVE = CRITERIA[:-1]
BRANCHINGS = st.sampled_from(["binary", "multiway"])
LIMITS = {
    "max_depth": st.integers(1, 4),
    "max_leaf_nodes": st.integers(2, 9),
    "min_samples_split": st.integers(3, 15),
    "min_samples_leaf": st.integers(2, 8),
    "min_weight_fraction_leaf": st.sampled_from([0.05, 0.125, 0.25, 0.5]),
    "min_impurity": st.sampled_from([0.1234, 0.4321, 0.9876]),
    "min_impurity_decrease": st.sampled_from([0.001234, 0.01234, 0.05432]),
}


def branching_for(case, branching):
    return branching if case.criterion in ADDITIVE else "binary"


@pytest.mark.parametrize("criterion", CRITERIA)
@examples(30)
@given(data=st.data())
def test_binary_splits(criterion, data):
    check_growth(data.draw(cases([criterion])), level_penalty=False)


@pytest.mark.parametrize("criterion", ADDITIVE)
@examples(15)
@given(data=st.data())
def test_multiway_splits(criterion, data):
    case = data.draw(cases([criterion], columns=ORDINARY_COLUMN))
    check_growth(case, branching="multiway", level_penalty=False)


@pytest.mark.parametrize("criterion", sorted(set(CRITERIA) - {"misclassification"}))
@examples(8)
@given(data=st.data(), branching=BRANCHINGS)
def test_several_outputs(criterion, data, branching):
    case = data.draw(cases([criterion], n_rows=(5, 30), n_outputs=(2, 3, 7)))
    check_growth(case, branching=branching_for(case, branching), level_penalty=False)


@pytest.mark.parametrize("limit", LIMITS)
@examples(20)
@given(data=st.data(), case=cases(CRITERIA, n_rows=(20, 50)), branching=BRANCHINGS)
def test_stopping_rules(limit, data, case, branching):
    limits = {limit: data.draw(LIMITS[limit])}
    check_growth(case, branching=branching_for(case, branching), level_penalty=False, **limits)


@pytest.mark.parametrize("binning", ["quantile", "uniform", "mdl"])
@examples(25)
@given(data=st.data(), max_bins=st.integers(2, 12), branching=BRANCHINGS)
def test_binning(binning, data, max_bins, branching):
    criteria = CLASS_CRITERIA if binning == "mdl" else CRITERIA
    case = data.draw(cases(criteria, n_rows=(10, 120), columns=ORDINARY_COLUMN[:4]))
    bins = {"binning": binning, "max_bins": max_bins}
    branching = branching_for(case, branching)
    check_growth(case, branching=branching, max_depth=4, level_penalty=False, **bins)


@examples(50)
@given(
    case=cases(CRITERIA, n_rows=(15, 60), columns=("smooth", 3, 5, 20), weights=["random"]),
    branching=BRANCHINGS,
)
def test_level_penalty(case, branching):
    check_growth(case, branching=branching_for(case, branching), max_depth=4)


@examples(40)
@given(case=cases(["entropy"], n_rows=(5, 90), columns=ORDINARY_COLUMN))
def test_id3(case):
    check_growth(case, "id3")


@examples(60)
@given(
    case=cases(["gain_ratio"], n_rows=(5, 120), columns=(*ORDINARY_COLUMN, "adjacent", "copy", 12)),
    min_samples_leaf=st.sampled_from([2, 1, 5]),
)
def test_c45(case, min_samples_leaf):
    check_growth(case, "c45", min_samples_leaf=min_samples_leaf)


@examples(60)
@given(case=cases(["gini", "squared_error"], n_columns=(2, 5)), least=st.integers(1, 4))
def test_cart(case, least):
    check_growth(case, "cart", min_samples_split=2 * least, min_samples_leaf=least)


@examples(15)
@given(case=cases(CRITERIA, n_rows=(10, 40), weights=["none"], exponents=[0]))
def test_a_forests_trees_grow_on_their_draws(case):
    pair = Pair.of(case, level_penalty=False)
    table, bagging = pair.table, ForestClassifier if case.classifies else ForestRegressor
    forest = bagging(pair.estimator(), n_estimators=2, random_state=0).fit(*pair.arguments())
    for fitted, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        pair.table = replace(table, weight=np.bincount(drawn, minlength=len(table)).astype(float))
        pair.assert_same(fitted, pair.grow(fitted)[0], case.probe(table.X))
