"""Forests made of the trees of several fits: by `estimators_`, and by a warm start."""

import numpy as np
import pandas as pd
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal

from forestrs import MissingPolicy, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("ignore::forestrs.DataWarning")


def halves(**params):
    """Two forests whose rows share a type, but not all its levels."""
    X, y = mixed_table(400, seed=0)
    parts = [X["colour"] != "red", X["colour"] != "jade"]
    forests = [RandomForestRegressor(3, random_state=0, **params) for _ in parts]
    targets = [pd.Series(y, name=name) for name in ("price", "cost")]
    for forest, rows, target in zip(forests, parts, targets, strict=True):
        forest.fit(X[rows], target[rows])
    return X, *forests


@pytest.mark.parametrize("missing", ["learn", "fractional", "surrogate"])
def test_joined_trees_predict_as_they_did(missing):
    X, first, second = halves(missing=missing)
    expected = (first.predict(X) + second.predict(X)) / 2
    first.estimators_ += second.estimators_
    assert set(first.model_.levels["colour"]) == {"red", "tan", "jade", "blue"}
    assert_allclose(first.predict(X), expected)


def test_trees_that_infer_missing_values_from_other_rows_cannot_be_joined():
    X, first, second = halves(missing=MissingPolicy("infer", "infer", "infer"))
    before = first.predict(X)
    with pytest.raises(ValueError, match="helper tree"):
        first.estimators_ = [*first.estimators_, *second.estimators_]
    assert_array_equal(first.predict(X), before)


def test_a_warm_start_learns_a_declared_level_that_the_first_rows_lacked():
    X = pd.DataFrame({"plan": pd.Categorical(np.repeat(["a", "b", "c"], 20))})
    y = np.repeat([0.0, 0.0, 9.0], 20)
    forest = RandomForestRegressor(1, bootstrap=False, warm_start=True).fit(X[:40], y[:40])
    forest.set_params(n_estimators=2).fit(X, y)
    assert forest.predict_one({"plan": "c"}) == 4.5


def test_the_trees_of_a_warm_start_keep_their_own_parameters():
    X, y = mixed_table(100, 0)
    forest = RandomForestRegressor(warm_start=True)
    for n_trees, depth in [(2, 4), (3, 1), (5, 2)]:
        forest.set_params(n_estimators=n_trees, max_depth=depth).fit(X, y)
    assert [tree.max_depth for tree in forest] == [4, 4, 1, 2, 2]
    assert [tree.get_depth() for tree in forest] == [4, 4, 1, 2, 2]
    forest.set_params(warm_start=False).fit(X, y)
    assert [tree.max_depth for tree in forest] == [2] * 5
