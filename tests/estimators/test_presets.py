"""What users of the textbook presets rely on, beyond the recorded runs and the reference."""

from math import log2

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import load
from sklearn.base import clone, is_classifier

import forestrs
from forestrs import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    CostComplexity,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ID3Classifier,
    MissingPolicy,
)
from forestrs._nodes import Nodes
from reference.model import COMBINATIONS, POLICIES

TEXTBOOK = [ID3Classifier, C45Classifier, CARTClassifier]
PRESETS = [
    *TEXTBOOK,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    forestrs.RandomForestClassifier,
    forestrs.RandomForestRegressor,
    forestrs.ExtraTreesClassifier,
    forestrs.ExtraTreesRegressor,
]


def table_for(estimator):
    return load("synthetic-a" if is_classifier(estimator) else "airquality")


def outputs(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)


def assert_scale_is_irrelevant(estimator, factor):
    data = table_for(estimator)
    expected = clone(estimator).fit(data.X, data.y)
    assert len(np.unique(outputs(expected, data.probe), axis=0)) > 2
    for column in data.X.select_dtypes("number"):
        X, probe = (part.assign(**{column: part[column] * factor}) for part in (data.X, data.probe))
        assert_array_equal(outputs(estimator.fit(X, data.y), probe), outputs(expected, data.probe))


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_scale_of_a_column_changes_no_prediction(preset, factor):
    assert_scale_is_irrelevant(preset(random_state=0), factor)


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
@pytest.mark.parametrize(
    "options",
    [
        {"missing": "fill"},
        {"missing": MissingPolicy("infer", "infer", "infer")},
        {"binning": "uniform", "max_bins": 7},
        {"binning": "quantile", "max_bins": 7},
        {"pruning": CostComplexity(cv=5, rule="min")},
    ],
    ids=str,
)
@pytest.mark.parametrize("preset", [C45Classifier, CARTRegressor])
def test_the_scale_of_a_column_changes_no_option(preset, options, factor):
    assert_scale_is_irrelevant(preset(**options), factor)


def declare_with_pandas(values, order):
    return pd.Series(pd.Categorical(values, order))


def declare_with_polars(values, order):
    return pl.Series(values, dtype=pl.Enum(order))


@pytest.mark.parametrize("declare", [declare_with_pandas, declare_with_polars])
@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"], ["unused", "b", "a"]], ids="-".join)
@pytest.mark.parametrize("preset", TEXTBOOK)
def test_the_class_declared_first_wins_a_tie(preset, order, declare):
    tree = preset().fit(np.zeros((4, 1)), declare(["a", "b", "a", "b"], order))
    assert list(tree.classes_) == ["a", "b"]
    assert tree.predict_proba([[0]]).tolist() == [[0.5, 0.5]]
    assert tree.predict([[0]])[0] == tree.predict_one([0]) == order[-2]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=str)
def test_rounding_does_not_settle_a_tie_of_classes(order):
    x, y = np.c_[[1, 1, 3, 1, 2, 2, 0, 2, 0, 0]], [0, 0, 1, 1, 0, 0, 0, 1, 1, 1]
    combined = ID3Classifier(categorical_features=[0]).fit(x, declare_with_pandas(y, order))
    assert combined.predict([[np.nan]])[0] == order[0]
    x, y = np.c_[[2, 2, 1, 2, 0, 3]], [0, 1, 1, 0, 0, 1]
    pruned = DecisionTreeClassifier(ccp_alpha=1).fit(x, declare_with_pandas(y, order))
    assert pruned.predict([[0]])[0] == order[0]


@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"]], ids="-".join)
@pytest.mark.parametrize("preset", TEXTBOOK)
def test_the_level_declared_first_fills_a_missing_value_on_a_tie(preset, order):
    values = ["a", "b"] * 20
    tree = preset(missing="fill").fit(pd.DataFrame({"x": pd.Categorical(values, order)}), values)
    assert tree.predict_one({"x": None}) == order[0]


@pytest.mark.parametrize("columns", [["p", "q"], ["q", "p"]], ids="-".join)
@pytest.mark.parametrize("preset", TEXTBOOK)
def test_the_first_column_wins_a_tie(preset, columns):
    values = ["a", "b"] * 20
    for seed in range(8):
        tree = preset(random_state=seed).fit(pd.DataFrame(dict.fromkeys(columns, values)), values)
        assert tree.predict_one({columns[0]: "a", columns[1]: "b"}) == "a"


@pytest.mark.parametrize("preset", [ID3Classifier, C45Classifier])
def test_an_unused_level_is_a_leaf_that_predicts_as_its_parent(preset):
    values = ["a"] * 30 + ["b"] * 10
    X = pd.DataFrame({"x": pd.Categorical(values, ["a", "unused", "b"])})
    tree = preset().fit(X, values)
    assert tree.get_n_leaves() == 3
    assert tree.predict_proba_one({"x": "unused"}) == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize("preset", [C45Classifier, CARTRegressor])
def test_each_policy_works_or_is_refused_by_name(preset):
    data = table_for(preset())
    assert (len(COMBINATIONS), len(POLICIES)) == (140, 116)
    for stages in COMBINATIONS:
        if stages in POLICIES:
            tree = preset(missing=MissingPolicy(*stages)).fit(data.X, data.y)
            assert tree.score(data.X, data.y) > 0.5, stages
            assert np.isfinite(outputs(tree, data.probe)).all(), stages
        else:
            with pytest.raises(ValueError, match=r"predict='branch'.*partition='branch'"):
                preset(missing=MissingPolicy(*stages)).fit(data.X, data.y)


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (C45Classifier(missing="surrogate"), "surrogate.*multiway"),
        (CARTRegressor(pruning="error_based"), "pruning.*error_based"),
        (CARTRegressor(binning="mdl"), "binning.*mdl"),
        (CARTRegressor(criterion="gain_ratio"), "criterion"),
        (DecisionTreeRegressor(criterion="absolute_error", branching="multiway"), "branching"),
    ],
    ids=str,
)
def test_other_meaningless_settings_are_refused_by_name(estimator, names):
    data = table_for(estimator)
    with pytest.raises(ValueError, match=names):
        estimator.fit(data.X, data.y)


def half_missing(n_rows):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (n_rows, 16)).astype(float)
    y = X[:, :4].sum(1) + rng.normal(size=n_rows) > 10
    return np.where(rng.random(X.shape) < 0.5, np.nan, X), y


@pytest.mark.parametrize("levels", [None, list(range(16))], ids=["numbers", "levels"])
@pytest.mark.parametrize("preset", [ID3Classifier, C45Classifier, DecisionTreeClassifier])
def test_fractions_stay_bounded_with_half_the_cells_missing(preset, levels):
    X, y = half_missing(2000)
    tree = preset(missing="fractional", categorical_features=levels, pruning=None).fit(X, y)
    nodes = Nodes.of(tree.model_)
    # Each split needs two whole rows' worth, and no weight is made or lost on the way down.
    assert np.count_nonzero(nodes.feature >= 0) < len(y)
    assert nodes.weight[nodes.feature < 0].sum() == pytest.approx(len(y))
    assert tree.score(X, y) > 0.7


@pytest.mark.parametrize("levels", [None, list(range(16))], ids=["numbers", "levels"])
def test_copying_half_the_cells_into_all_branches_is_refused(levels):
    X, y = half_missing(2000)
    tree = ID3Classifier(
        missing=MissingPolicy(partition="all"), categorical_features=levels, binning="quantile"
    )
    with pytest.raises(ValueError, match=r"missing.*partition='fractional'"):
        tree.fit(X, y)
    assert tree.set_params(max_depth=3).fit(X, y).get_depth() == 3


@pytest.mark.parametrize("total", [1.0, 1e-200, 1e200])
@pytest.mark.parametrize(
    "tree",
    [
        ID3Classifier(),
        C45Classifier(),
        CARTClassifier(),
        CARTClassifier(pruning="error_based"),
        CARTClassifier(pruning=CostComplexity(cv=10)),
    ],
    ids=str,
)
def test_only_the_proportions_of_the_weights_matter(tree, total):
    data = load("synthetic-a")
    weights = np.random.default_rng(0).uniform(0.5, 2, len(data.y))
    expected = clone(tree).fit(data.X, data.y, weights)
    scaled = clone(tree).fit(data.X, data.y, weights / weights.sum() * total)
    assert scaled.get_n_leaves() == expected.get_n_leaves() > 1
    assert_allclose(scaled.predict_proba(data.probe), expected.predict_proba(data.probe), 0, 1e-12)


@pytest.mark.parametrize("name", ["credit-g", "vote", "labor", "synthetic-a"])
@pytest.mark.parametrize("preset", TEXTBOOK)
def test_equal_weights_that_sum_to_one_change_nothing(preset, name):
    data = load(name)
    plain = preset().fit(data.X, data.y)
    weighted = preset().fit(data.X, data.y, np.full(len(data.y), 1 / len(data.y)))
    assert weighted.get_n_nodes() == plain.get_n_nodes()
    assert_allclose(weighted.predict_proba(data.probe), plain.predict_proba(data.probe), 0, 1e-12)


def test_a_row_of_no_weight_does_not_move_a_c45_threshold():
    X, y = np.c_[[0, 1, 2, 3, 10, 11, 12, 13, 5]], [0, 0, 0, 0, 1, 1, 1, 1, 0]
    assert C45Classifier().fit(X, y, [1] * 8 + [0]).tree_.threshold[0] == 3


def test_equal_width_cuts_are_exact_where_they_can_be():
    x = np.arange(1, 14)
    tree = ID3Classifier(binning="uniform", max_bins=6).fit(np.c_[x], x % 3)
    assert list(Nodes.of(tree.model_).other_tests[0]["Intervals"]) == [3, 5, 7, 9, 11]


def test_a_filled_value_in_an_empty_bin_goes_where_it_was_scored():
    X, y = np.c_[[0, 0, 0, 10, np.nan, np.nan]], [0, 0, 0, 1, 1, 1]
    tree = DecisionTreeClassifier(missing="fill", binning="uniform", max_bins=10).fit(X, y)
    assert_array_equal(tree.predict(X), y)


def bits(*counts):
    return -sum(count / sum(counts) * log2(count / sum(counts)) for count in counts if count)


def test_impurities_of_the_loan_table():
    y = load("loan").y
    assert forestrs.entropy(y) == pytest.approx(bits(6, 9)) == pytest.approx(0.971, abs=5e-4)
    assert forestrs.gini(y) == pytest.approx(0.48)


@pytest.mark.parametrize(
    ("column", "branches", "gain", "ratio"),
    [
        ("age", [(3, 2), (2, 3), (1, 4)], 0.083, 0.052),
        ("has_job", [(6, 4), (0, 5)], 0.324, 0.352),
        ("owns_house", [(6, 3), (0, 6)], 0.420, 0.433),
        ("credit", [(4, 1), (2, 4), (0, 4)], 0.363, 0.232),
    ],
)
def test_gains_of_the_loan_table(column, branches, gain, ratio):
    x, y = load("loan").X[column], load("loan").y
    exact = bits(6, 9) - sum(sum(branch) / 15 * bits(*branch) for branch in branches)
    exact_ratio = exact / bits(*map(sum, branches))
    assert (exact, exact_ratio) == pytest.approx((gain, ratio), abs=5e-4)
    assert forestrs.information_gain(x, y) == pytest.approx(exact)
    assert forestrs.gain_ratio(x, y) == pytest.approx(exact_ratio)


def test_missing_values_discount_the_gain_and_add_to_the_split_information():
    x, y = ["a", "a", "b", "b", None, None], [0, 0, 1, 1, 0, 0]
    assert forestrs.information_gain(x, y) == pytest.approx(4 / 6)
    assert forestrs.gain_ratio(x, y) == pytest.approx(4 / 6 / log2(3))


def test_measures_of_columns_that_say_nothing():
    assert forestrs.entropy(["a", "a"]) == forestrs.gini(["a", "a"]) == 0
    assert forestrs.gain_ratio([1, 1], [0, 1]) == forestrs.gain_ratio([1, 2], [0, 0]) == 0
    assert forestrs.information_gain([1, 1, 2, 2], [0, 1, 0, 1]) == 0


@pytest.mark.parametrize("period", [5, 10])
@pytest.mark.parametrize("task", [CARTClassifier, CARTRegressor])
def test_pruning_folds_do_not_fall_in_step_with_rows_that_cycle(task, period):
    y = np.arange(400) % period
    X = (y + np.random.default_rng(0).normal(scale=0.05, size=400))[:, None]
    tree = task(pruning=CostComplexity(cp=0.001, cv=period)).fit(X, y)
    assert tree.score(X, y) == 1
    assert tree.cp_table_["xerror"][-1] == 0


def test_folds_of_another_table_are_refused():
    pruning = CostComplexity(cv=[([0, 99], [1])])
    with pytest.raises(ValueError, match="'cv' must split the 30 rows"):
        CARTClassifier(pruning=pruning).fit(np.arange(30.0)[:, None], np.arange(30) > 9)


@pytest.mark.parametrize("zeros", [(0.0, -0.0), (-0.0, 0.0), (-0.0, -0.0)])
def test_a_threshold_of_zero_has_no_sign(zeros):
    """CPUs choose differently between 0 and -0, so a sign would tie the file to one of them."""

    def saved(zeros):
        X = np.array([*zeros, 1.0, 1.0] * 5)[:, None]
        return C45Classifier(random_state=0).fit(X, X[:, 0] > 0).model_.to_bytes()

    assert saved(zeros) == saved((0.0, 0.0))
