"""An export to scikit-learn predicts as the model does, or is refused by name."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from hypothesis import given
from model_zoo import FIXED_ROUTES as ZOO
from model_zoo import OTHER_ROUTES, fitted, new_rows, raw_table, slots
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import COLUMNS, FIXED_ROUTES, scenario, scenarios
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import GridSearchCV

import forestrs
from forestrs import from_sklearn, to_sklearn
from forestrs._interop.from_sklearn import TWINS
from reference.cases import examples

pytestmark = [
    pytest.mark.filterwarnings("error:X .* feature names"),
    pytest.mark.filterwarnings("ignore:The export has categorical splits"),
    pytest.mark.filterwarnings("ignore:The thresholds of .* have more digits"),
]

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


def numbers(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).round(2)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows) / 3
    return np.where(rng.random(X.shape) < 0.1, np.nan, X), y


@pytest.mark.parametrize("kind", TWINS, ids=lambda kind: kind.__name__)
def test_the_export_is_the_estimator_of_the_same_name(kind):
    (X, y), (rows, _) = numbers(), numbers(seed=1)
    ours = TWINS[kind](min_samples_leaf=2, random_state=0)
    ours.fit(X, np.where(y > 0, "up", "down") if is_classifier(ours) else y)
    theirs = pickle.loads(pickle.dumps(to_sklearn(ours)))
    assert type(theirs) is kind
    assert theirs.min_samples_leaf == 2
    assert_array_equal(theirs.apply(rows), ours.apply(rows))
    assert_array_equal(theirs.predict(rows), ours.predict(rows))
    assert_array_equal(slots(theirs, rows), slots(ours, rows))
    assert_allclose(theirs.feature_importances_, ours.feature_importances_)
    assert_array_equal(slots(from_sklearn(theirs), rows), slots(ours, rows))
    refitted = clone(theirs).fit(X, ours.predict(X))
    assert {name for name in vars(refitted) if name[0] != "_"} == {
        name for name in vars(theirs) if name[0] != "_"
    }


def test_other_models_become_a_decision_tree_or_a_random_forest():
    cart = forestrs.CARTClassifier(missing="learn").fit(IRIS, SPECIES)
    bagged = forestrs.ForestRegressor(forestrs.ExtraTreeRegressor(max_depth=2), 1).fit(
        IRIS, SPECIES
    )
    forest = forestrs.ExtraTreesClassifier(3).fit(IRIS, SPECIES)
    search = GridSearchCV(forest, {"max_depth": [2]}, cv=2).fit(IRIS, SPECIES)
    for ours, kind in [
        (cart, tree.DecisionTreeClassifier),
        (cart.model_, tree.DecisionTreeClassifier),
        (bagged, ensemble.RandomForestRegressor),
        (forest.model_, ensemble.RandomForestClassifier),
        (search, ensemble.ExtraTreesClassifier),
    ]:
        theirs = to_sklearn(ours)
        assert type(theirs) is kind
        assert_array_equal(theirs.predict(IRIS), ours.predict(IRIS))
    assert to_sklearn(bagged).max_depth == 2


@pytest.mark.parametrize("name", [name for name in ZOO if "weight" not in name])
def test_each_kind_of_model_predicts_from_the_raw_table(name):
    X, rows = (own.drop(columns="joined") for own in (raw_table(500, seed=0)[0], new_rows()))
    if name.startswith("ordered"):
        X["grade"] = X["grade"].cat.set_categories([40, 0, 5, 10, 30, 20], ordered=True)
    ours = clone(fitted(name)).fit(X, fitted(name).predict(raw_table(500, seed=0)[0]))
    theirs = to_sklearn(ours)
    for table in (rows, pl.from_pandas(rows.astype({"grade": float}))):
        assert_array_equal(slots(theirs, table), slots(ours, rows))
        assert_array_equal(theirs.predict(table), ours.predict(rows))


# What an export of a scenario may be refused for.
REFUSALS = "tree_weights|float32|the times in|groups of levels"


def export_of(scenario, encoded):
    """Whether the export was made. If so, it is checked."""
    ours, batch = scenario.fit(), scenario.batch[:300]
    try:
        theirs = to_sklearn(ours, batch, encoded=encoded)
    except ValueError as error:
        if not re.search(REFUSALS, str(error)):
            raise
        return False
    table = ours.model_.encode(batch) if encoded else batch
    assert_array_equal(slots(theirs, table), slots(ours, batch))
    for own in getattr(theirs, "estimators_", [theirs]):
        assert own.tree_.compute_node_depths().max() == own.get_depth() + 1
    return True


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("encoded", [False, True])
@examples(80)
@given(scenario=scenarios(policies=FIXED_ROUTES))
def test_any_model_is_exported_rightly_or_refused(scenario, encoded):
    export_of(scenario, encoded)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_most_models_of_ordinary_columns_are_exported():
    drawn = (scenario(seed, policies=FIXED_ROUTES, columns=COLUMNS) for seed in range(120))
    ordinary = [
        own for own in drawn if not {"spread", "adjacent", "time"} & {*own.traits["columns"]}
    ]
    assert sum(export_of(own, encoded=False) for own in ordinary) > 0.7 * len(ordinary) > 15


@pytest.mark.parametrize(
    "ours",
    [
        forestrs.RandomForestClassifier(8),
        forestrs.RandomForestClassifier(8, min_samples_leaf=5, voting="hard"),
        forestrs.ExtraTreesRegressor(8),
        forestrs.DecisionTreeRegressor(max_depth=4, branching="multiway", max_bins=4),
    ],
    ids=repr,
)
def test_the_tree_explainer_of_shap_gives_our_values(ours):
    (X, y), (rows, _) = numbers(), numbers(30, seed=1)
    ours.set_params(random_state=0).fit(X, y > 0 if is_classifier(ours) else y)
    theirs, expected = shap.TreeExplainer(to_sklearn(ours))(rows), forestrs.explain(ours, rows)
    assert_allclose(theirs.values, expected.values, atol=1e-9)
    assert_allclose(theirs.base_values, expected.base_values, atol=1e-9)


def test_an_encoded_export_shows_shap_ordered_levels_two_levels_and_dates():
    X, y = raw_table(300, seed=0)
    X = X.drop(columns="city").assign(grade=X["grade"].cat.as_ordered())
    X["plan"] = np.where(X["plan"] == "pro", "pro", "other")
    ours = forestrs.RandomForestRegressor(5, max_depth=6, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match=r"cannot read the times in 'joined'. Pass encoded=True"):
        to_sklearn(ours)
    with pytest.raises(ValueError, match=r"thresholds of 'joined'.*to_sklearn\(model, X\)"):
        to_sklearn(ours, encoded=True)
    theirs = shap.TreeExplainer(to_sklearn(ours, X, encoded=True))(ours.model_.encode(X))
    assert_allclose(theirs.values, forestrs.explain(ours, X).values, atol=1e-9)


def test_groups_of_levels_come_with_a_warning_and_are_no_thresholds():
    ours = forestrs.DecisionTreeRegressor().fit({"plan": list("abcd")}, [0, 9, 1, 8])
    with pytest.warns(UserWarning, match="categorical splits on 'plan'.*shap, skl2onnx"):
        to_sklearn(ours)
    with pytest.raises(ValueError, match="splits 'plan' into groups of levels"):
        to_sklearn(ours, encoded=True)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_each_test_of_a_multiway_split_sums_up_the_rows_that_reach_it(criterion):
    X, classifies = IRIS.to_numpy(), criterion in ("gini", "entropy")
    kind = forestrs.DecisionTreeClassifier if classifies else forestrs.DecisionTreeRegressor
    ours = kind(criterion=criterion, branching="multiway", max_bins=6, max_depth=1)
    theirs = to_sklearn(ours.fit(X, SPECIES + 1))
    assert theirs.get_depth() > 1
    for node, reaches in enumerate(theirs.decision_path(X).toarray().T.astype(bool)):
        root = type(theirs)(criterion=criterion).fit(X, SPECIES + 1, sample_weight=reaches).tree_
        assert_allclose(theirs.tree_.impurity[node], root.impurity[0], atol=1e-9)
        assert_allclose(theirs.tree_.value[node], root.value[0], atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [forestrs.DecisionTreeRegressor, forestrs.CARTRegressor])
def test_short_decimals_go_the_same_way_even_on_a_threshold(kind):
    X = np.arange(-1999, 2000, 2)[:, None] / 100
    ours = kind(missing="learn", pruning=None).fit(X, np.arange(len(X)))
    between = np.arange(-2000, 2000, 2)[:, None] / 100
    assert (ours.predict(between) != ours.predict(between.astype(np.float32))).any()
    assert_array_equal(to_sklearn(ours).predict(between), ours.predict(between))


def test_long_numbers_on_a_threshold_need_the_rows():
    """The columns are evenly spaced, so rows that a tree did not draw lie on its midpoints."""
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    ours = forestrs.RandomForestRegressor(20, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match=r"thresholds of 'age', .*to_sklearn\(model, X\)"):
        unchecked = to_sklearn(ours)
    assert_array_equal(unchecked.predict(X), ours.predict(X.astype(np.float32)))
    assert (unchecked.predict(X) != ours.predict(X)).any()
    with warnings.catch_warnings(action="error"):
        assert_array_equal(to_sklearn(ours, X).predict(X), ours.predict(X))


def test_coordinates_are_refused_with_a_remedy_that_works():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"longitude": -93.6 + rng.integers(3000, size=300) / 1e6})
    ours, y = forestrs.RandomForestRegressor(5, random_state=0), rng.normal(size=300)
    with pytest.raises(ValueError, match=r"values of 'longitude'.*Fit again on float32"):
        to_sklearn(ours.fit(X, y), X)
    assert_array_equal(to_sklearn(ours.fit(X.astype(np.float32), y), X).predict(X), ours.predict(X))


@pytest.mark.filterwarnings("error")
def test_a_fit_in_float32_is_exported_exactly():
    ours = forestrs.DecisionTreeRegressor().fit(
        numbers()[0][:, :1].astype(np.float32), numbers()[1]
    )
    cuts = ours.tree_.threshold[np.isfinite(ours.tree_.threshold), None]
    rows = np.vstack([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    assert_array_equal(to_sklearn(ours).apply(rows), ours.apply(rows))


@pytest.mark.parametrize(
    ("values", "alone", "with_rows"),
    [
        (1 + np.arange(4) * 1e-10, "values of 'at' that are equal in", "equal in float32"),
        (1_700_000_000 + np.arange(2), "thresholds of 'at'", "values of 'at' that are equal in"),
        (np.array([1e-60, 2e-60]), "thresholds of 'at'", "values of 'at' that are equal in"),
        (np.array([1e60, 2e60]), "thresholds of 'at'", "'at' has numbers beyond the range"),
    ],
)
def test_what_float32_cannot_tell_apart_is_refused(values, alone, with_rows):
    ours = forestrs.DecisionTreeRegressor().fit({"at": values}, np.arange(len(values)))
    with pytest.raises(ValueError, match=alone):
        to_sklearn(ours)
    with pytest.raises(ValueError, match=with_rows):
        to_sklearn(ours, {"at": values})


def test_ties_are_settled_in_the_declared_order():
    y = pd.Series(pd.Categorical(["low", "high", "mid", "high"], ["low", "mid", "high"]))
    X = [[0], [0], [1], [1]]
    for ours in forestrs.DecisionTreeClassifier(), forestrs.ExtraTreesClassifier(7):
        theirs = to_sklearn(ours.fit(X, y))
        assert theirs.predict(X).tolist() == ours.predict(X).tolist() == ["low"] * 2 + ["mid"] * 2
        assert_allclose(theirs.predict_proba(X), ours.predict_proba(X), rtol=1e-13)


@pytest.mark.parametrize("positive", ["up", "down"])
@pytest.mark.parametrize("min_samples_leaf", [1, 7])
def test_a_threshold_is_kept_even_for_rows_that_lie_on_it(positive, min_samples_leaf):
    X, y = numbers()
    y = pd.Series(pd.Categorical(np.where(y > 0, "up", "down"), ["up", "down"]))
    forest = forestrs.RandomForestClassifier(10, min_samples_leaf=min_samples_leaf).fit(X, y)
    for threshold in [0.0, 1.0, *np.unique(forest.predict_proba(X[:5]))]:
        ours = forest.model_.with_threshold(threshold, positive=positive)
        theirs = to_sklearn(ours, X)
        assert type(theirs.estimator) is ensemble.RandomForestClassifier
        assert_array_equal(theirs.predict(X), ours.predict(X))
        assert_array_equal(theirs.predict_proba(X), ours.predict_proba(X))


def test_outputs_of_several_types_keep_their_classes():
    X, y = [[0], [1]], pd.DataFrame({"short": ["a", "b"], "long": ["first", "second"], "n": [1, 2]})
    ours = forestrs.ExtraTreesClassifier(2).fit(X, y)
    assert to_sklearn(ours).predict(X).tolist() == y.to_numpy().tolist()


@pytest.mark.parametrize("name", [*OTHER_ROUTES, "tree_weights", "weighted_hard_voting"])
def test_a_setting_that_scikit_learn_lacks_is_refused_by_name(name):
    with pytest.raises(ValueError, match=r"scikit-learn.*(missing='|predict='infer'|tree_weights)"):
        to_sklearn(fitted(name))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"shop {at % 300}" for at in range(3000)], "'at' has 300 levels"),
        (pd.cut(np.arange(3000), 3), "levels of 'at', such as '\\("),
        (pd.Categorical(pd.to_datetime(np.arange(3000) // 1000, unit="D")), "levels of 'at'"),
    ],
)
def test_levels_that_scikit_learn_cannot_read_are_refused(column, message):
    X = pd.DataFrame({"at": column})
    ours = forestrs.DecisionTreeRegressor(level_penalty=False).fit(X, pd.factorize(X["at"])[0])
    with pytest.raises(ValueError, match=message):
        to_sklearn(ours)
