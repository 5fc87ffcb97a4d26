"""The error curve, permutation importance and proximity, and their need of the training table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from mixed_tables import classes_of, mixed_table
from model_zoo import slots
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import forestrs
from forestrs import MissingPolicy


def left_out(forest, n_rows):
    """Trees by rows: whether the tree never drew the row."""
    return np.array([~np.isin(np.arange(n_rows), drawn) for drawn in forest.estimators_samples_])


def losses(forest, prediction, y):
    if hasattr(forest, "classes_"):
        return forest.classes_[prediction.argmax(axis=1)] != y
    return np.square(prediction - y.reshape(prediction.shape)).mean(axis=1)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("classifies", [True, False])
def test_error_curve_is_the_error_of_the_first_trees(classifies):
    X, y = mixed_table(150, 0)
    y = classes_of(y) if classifies else y
    kind = forestrs.RandomForestClassifier if classifies else forestrs.RandomForestRegressor
    forest = kind(12, oob_score=True, random_state=0).fit(X, y)
    out = left_out(forest, len(X))
    sums = np.cumsum([slots(tree, X) for tree in forest] * out[..., None], axis=0)
    curve = [
        losses(forest, total[votes > 0] / votes[votes > 0, None], y[votes > 0]).mean()
        for total, votes in zip(sums, out.cumsum(axis=0), strict=True)
    ]
    assert_allclose(forest.oob_error_curve_, curve, rtol=1e-10)
    if classifies:
        assert forest.oob_error_curve_[-1] == pytest.approx(1 - forest.oob_score_)


@pytest.mark.parametrize(
    "missing",
    [
        "learn",
        "fractional",
        "surrogate",
        MissingPolicy("ignore", "ignore", "halt"),
        MissingPolicy("infer", "infer", "infer"),
    ],
    ids=str,
)
@pytest.mark.parametrize("task", ["classes", "numbers", "two outputs"])
def test_importance_is_the_rise_in_loss_when_rows_swap_a_cell(missing, task):
    # Rows of no weight are never drawn. Where they are a tree's only two, the shuffle is a swap.
    X, y = mixed_table(40, 3, missing_share=0.3)
    y = {"classes": classes_of(y), "numbers": y, "two outputs": np.column_stack([y, y * y])}[task]
    if task == "classes":
        forest = forestrs.ForestClassifier(forestrs.DecisionTreeClassifier(missing=missing))
    else:
        forest = forestrs.ForestRegressor(forestrs.DecisionTreeRegressor(missing=missing))
    forest.set_params(n_estimators=1, max_samples=2000, random_state=0)
    n_changes = 0
    for pair in np.arange(16).reshape(-1, 2):
        forest.fit(X, y, ~np.isin(np.arange(40), pair))
        assert_array_equal(np.flatnonzero(left_out(forest, 40)), pair)
        rows = X.iloc[pair]
        tables = [rows] + [rows.assign(**{name: rows[name].array[::-1]}) for name in X]
        errors = losses(forest, slots(forest, pd.concat(tables)), np.concatenate([y[pair]] * 6))
        before, *after = errors.reshape(6, 2).mean(axis=1)
        scoring = "error_rate" if task == "classes" else "mse"
        found = forest.oob_permutation_importance(X, y, scoring=scoring).importances[:, 0]
        assert_allclose(found, np.array(after) - before, atol=1e-12)
        n_changes += np.count_nonzero(found)
    assert n_changes


def test_importance_matches_plain_shuffling():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4)) * [1, 1, 1, 0]
    y = 2 * X[:, 0] + X[:, 1]
    forest = forestrs.RandomForestRegressor(20, random_state=0).fit(X, y)
    rises = np.zeros((4, 20))
    for at, (tree, out) in enumerate(zip(forest, left_out(forest, len(X)), strict=True)):
        for column in range(4):
            shuffled = X[out]
            shuffled[:, column] = rng.permutation(shuffled[:, column])
            errors = [np.mean((tree.predict(rows) - y[out]) ** 2) for rows in (shuffled, X[out])]
            rises[column, at] = errors[0] - errors[1]
    result = forest.oob_permutation_importance(X, y)
    assert_allclose(result.importances_mean, rises.mean(axis=1), rtol=0.03, atol=1e-3)
    assert_array_equal(result.importances[3], 0)
    assert_allclose(result.importances_mean, result.importances.mean(axis=1))
    assert_allclose(result.importances_se, result.importances.std(axis=1, ddof=1) / np.sqrt(20))
    assert result.feature_names == ["x0", "x1", "x2", "x3"]


def test_importance_in_a_wide_table_equals_that_in_its_useful_columns():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y, wide = X[:, 0] * X[:, 1], np.pad(X, [(0, 0), (0, 200)])
    narrow, padded = (
        forestrs.RandomForestRegressor(2, min_samples_leaf=100, random_state=0)
        .fit(table, y)
        .oob_permutation_importance(table, y)
        for table in (X, sparse.csr_array(wide))
    )
    assert narrow.importances.any()
    assert_array_equal(padded.importances, np.pad(narrow.importances, [(0, 200), (0, 0)]))


def test_importance_follows_tree_weights_and_seeds_but_not_threads():
    X, y = mixed_table(3000, 0)
    forest = forestrs.RandomForestRegressor(3, tree_weights=[3, 1, 0], random_state=0).fit(X, y)
    result = forest.set_params(n_jobs=1).oob_permutation_importance(X, y)
    assert_allclose(result.importances_mean, result.importances @ [0.75, 0.25, 0])
    twin = pickle.loads(pickle.dumps(forest)).set_params(n_jobs=3)
    assert_array_equal(twin.oob_permutation_importance(X, y).importances, result.importances)
    reseeded = forest.oob_permutation_importance(X, y, random_state=1)
    assert (reseeded.importances != result.importances).all()


def test_trees_with_too_few_rows_left_out_have_no_say():
    X, y = np.arange(4.0).reshape(-1, 1), np.arange(4.0)
    forest = forestrs.RandomForestRegressor(30, random_state=0).fit(X, y)
    result = forest.oob_permutation_importance(X, y)
    assert_array_equal(np.isnan(result.importances[0]), left_out(forest, 4).sum(axis=1) < 2)
    assert result.importances_mean[0] == pytest.approx(np.nanmean(result.importances))
    with pytest.raises(ValueError, match="No tree left out two rows"):
        forest.fit(X[:2], y[:2]).oob_permutation_importance(X[:2], y[:2])


@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_proximity_is_the_share_of_trees_with_a_common_leaf(missing):
    X, y = mixed_table(150, 0)
    forest = forestrs.RandomForestClassifier(70, missing=missing, random_state=0, n_jobs=2)
    leaves = forest.fit(X, classes_of(y)).apply(X)
    meets = leaves[:, None] == leaves
    proximity = forest.proximity(X)
    assert proximity.format == "csr"
    assert proximity.has_canonical_format
    assert proximity.nnz == meets.any(axis=2).sum()
    assert_array_equal(proximity.toarray(), meets.mean(axis=2))
    assert_array_equal(forest.model_.proximity(X[:3], X).toarray(), meets[:3].mean(axis=2))
    assert forest.proximity(X[:0], X).shape == (0, 150)
    assert forest.proximity(X, X[:0]).shape == (150, 0)
    out = left_out(forest, len(X)).T
    judges = out[:, None] & out
    expected = (meets & judges).sum(axis=2) / np.maximum(judges.sum(axis=2), 1)
    assert_array_equal(forest.proximity(X, oob=True).toarray(), expected)


@pytest.fixture(scope="module")
def counts():
    X = np.random.default_rng(0).poisson(0.5, (1100, 5)).astype(float)
    X[3, 3] = np.nan
    return X, X[:, 0] + X[:, 1]


def test_the_training_table_is_recognised_in_any_storage(counts):
    X, y = counts
    forest = forestrs.RandomForestRegressor(2, random_state=0).fit(sparse.csc_array(X), y)
    expected = forest.oob_permutation_importance(X, y).importances
    signed = np.where(X == 0, -0.0, np.where(np.isnan(X), -np.nan, X))
    for same in np.asfortranarray(X, np.float32), sparse.csr_array(X), pd.DataFrame(X), signed:
        assert_array_equal(forest.oob_permutation_importance(same, list(y)).importances, expected)


def test_any_other_table_is_refused(counts):
    X, y = counts
    forest = forestrs.RandomForestRegressor(2, random_state=0).fit(X, y)
    nudged, filled = X.copy(), np.nan_to_num(X)
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], 9)
    padded = np.vstack([X, np.zeros(5)])
    for other in nudged, filled, padded, X[::-1], X[:, ::-1], X[:-1], -X:
        with pytest.raises(ValueError, match="X is not what the forest was fitted on"):
            forest.oob_permutation_importance(other, y)
        with pytest.raises(ValueError, match="X is not what the forest was fitted on"):
            forest.proximity(other, oob=True)
    with pytest.raises(ValueError, match="y is not what the forest was fitted on"):
        forest.oob_permutation_importance(X, y[::-1])


def test_a_warm_start_must_draw_as_before(counts):
    X, y = counts

    def started():
        forest = forestrs.RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, y)
        return forest.set_params(n_estimators=4)

    whole = forestrs.RandomForestRegressor(4, random_state=0).fit(X, y)
    assert_array_equal(
        started().fit(X, y).oob_permutation_importance(X, y).importances,
        whole.oob_permutation_importance(X, y).importances,
    )
    for forest in (
        started().fit(X[::-1], y[::-1]).set_params(n_estimators=5).fit(X, y),
        started().fit(X, y, y + 1),
        started().set_params(max_samples=0.5).fit(X, y),
    ):
        with pytest.raises(ValueError, match="A warm start changed"):
            forest.oob_permutation_importance(X, y)
    with pytest.raises(ValueError, match="needs the same rows"):
        started().set_params(oob_score=True).fit(X[::-1], y[::-1])


def test_forests_without_bags_are_refused(counts):
    X, y = counts
    with pytest.raises(NotFittedError):
        forestrs.RandomForestRegressor().oob_permutation_importance(X, y)
    forest = forestrs.ExtraTreesRegressor(2).fit(X, y)
    with pytest.raises(ValueError, match="bootstrap=True"):
        forest.oob_permutation_importance(X, y)
    with pytest.raises(ValueError, match="Leave out Y"):
        forest.proximity(X, X, oob=True)
    forest.estimators_ = forest.estimators_[:1]
    with pytest.raises(ValueError, match="put together from other trees"):
        forest.proximity(X, oob=True)
