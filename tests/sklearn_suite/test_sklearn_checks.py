"""scikit-learn's estimator checks, and its tools over raw frames."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFECV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import forestrs

TWINS = [
    (module, kind + task)
    for module, kinds in (
        (tree, ("DecisionTree", "ExtraTree")),
        (ensemble, ("RandomForest", "ExtraTrees")),
    )
    for kind in kinds
    for task in ("Classifier", "Regressor")
]
ESTIMATORS = [
    *(
        getattr(forestrs, name)(**({"n_estimators": 10} if module is ensemble else {}))
        for module, name in TWINS
    ),
    forestrs.AutoForestClassifier(max_trees=20),
    forestrs.AutoForestRegressor(max_trees=20),
    forestrs.ID3Classifier(),
    forestrs.C45Classifier(),
    forestrs.CARTClassifier(),
    forestrs.CARTRegressor(),
    forestrs.ForestClassifier(forestrs.C45Classifier(), 10),
    forestrs.ForestRegressor(forestrs.CARTRegressor(), 10),
]


def expected_failures(estimator):
    if getattr(estimator, "bootstrap", False):
        reason = "weights are the probabilities of a random draw, as in scikit-learn's forests"
    elif isinstance(estimator, forestrs.ID3Classifier):
        reason = "the MDL rule weighs its evidence in rows, so a weight of 2 is not a second row"
    elif isinstance(estimator, forestrs.C45Classifier):
        reason = "weights are rescaled to mean 1, so a weight of 2 is not a second row"
    elif isinstance(estimator, (forestrs.CARTClassifier, forestrs.CARTRegressor)):
        reason = "rpart's least node sizes count rows, so a weight of 2 is not a second row"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("module", "name"), TWINS)
def test_parameters_defaults_and_attributes_are_scikit_learns(module, name):
    ours, theirs = getattr(forestrs, name)(), getattr(module, name)()
    assert theirs.get_params().items() <= ours.get_params().items()
    X, y = np.random.default_rng(0).random((30, 3)), np.arange(30) % 2
    ours.fit(X, y), theirs.fit(X, y)
    public = [name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)]
    assert [name for name in public if not hasattr(ours, name)] == []
    for method in ("fit", "predict", "predict_proba", "apply", "decision_path", "score"):
        if hasattr(theirs, method):
            own, known = (
                list(inspect.signature(getattr(it, method)).parameters) for it in (ours, theirs)
            )
            assert own[: len(known)] == known
    assert not hasattr(ours, "set_predict_request")


@pytest.fixture(scope="module")
def raw():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "plan": rng.choice(["free", "pro", "team"], 300),
            "age": rng.normal(size=300),
            "noise": rng.normal(size=300),
        }
    )
    y = np.where((X.plan == "pro") | (X.age > 1), "stays", "leaves")
    X.loc[::17, "noise"] = np.nan
    return X, y


def forest(**params):
    return forestrs.RandomForestClassifier(15, random_state=0, **params)


@pytest.mark.parametrize(
    "build",
    [
        lambda: make_pipeline(FunctionTransformer(), forest()),
        lambda: GridSearchCV(forest(), {"missing": ["learn", forestrs.MissingPolicy()]}, n_jobs=2),
        lambda: GridSearchCV(
            forestrs.ForestClassifier(forestrs.C45Classifier(), 5),
            {"tree__pruning": [None, forestrs.ErrorBased(0.1)]},
        ),
        lambda: CalibratedClassifierCV(forest()),
        lambda: ensemble.StackingClassifier(
            [("forest", forest()), ("c45", forestrs.C45Classifier())], LogisticRegression()
        ),
    ],
)
def test_meta_estimators_take_raw_frames(raw, build):
    assert build().fit(*raw).score(*raw) > 0.97


def test_scoring_and_inspection_take_raw_frames(raw):
    X, y = raw
    assert cross_val_score(forest(), X, y, scoring="roc_auc").min() > 0.97
    fitted = forest().fit(X, y)
    assert permutation_importance(fitted, X, y, random_state=0).importances_mean.argmin() == 2
    by_plan = partial_dependence(fitted, X, ["plan"], categorical_features=["plan"])
    assert by_plan.grid_values[0][by_plan.average[0].argmax()] == "pro"


def test_boosting_and_feature_elimination():
    X = np.random.default_rng(1).normal(size=(400, 5))
    y = X[:, 0] + X[:, 1] > 0
    stump = forestrs.DecisionTreeClassifier(max_depth=1)
    ours = ensemble.AdaBoostClassifier(stump, n_estimators=20, random_state=0).fit(X, y)
    theirs = ensemble.AdaBoostClassifier(n_estimators=20, random_state=0).fit(X, y)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    assert RFECV(forest(), cv=3).fit(X, y).support_[:2].all()


def test_metadata_routing_delivers_weights(raw):
    X, y = raw
    with sklearn.config_context(enable_metadata_routing=True):
        routed = forest().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        weights = {"sample_weight": (y == "stays").astype(float)}
        fitted = cross_validate(routed, X, y, params=weights, return_estimator=True)["estimator"]
    assert set(fitted[0].predict(X)) == {"stays"}


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_tree_arrays_equal_scikit_learns(criterion):
    rng = np.random.default_rng(2)
    X, y, weights = rng.random((500, 1), dtype="float32"), rng.gamma(2, size=500), rng.random(500)
    ours, theirs = (
        module.DecisionTreeRegressor(criterion=criterion, max_depth=4, min_samples_leaf=9).fit(
            X, y, weights
        )
        for module in (forestrs, tree)
    )
    for name in (
        "children_left",
        "children_right",
        "feature",
        "threshold",
        "value",
        "impurity",
        "n_node_samples",
        "weighted_n_node_samples",
    ):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), err_msg=name)
    assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())
    with pytest.raises(ValueError, match="read-only"):
        ours.tree_.threshold[0] = 0


def test_views_are_built_on_demand_and_never_pickled(raw):
    fitted = forest().fit(*raw)
    size = len(pickle.dumps(fitted))
    assert sum(member.tree_.node_count for member in fitted.estimators_) == fitted.model_.n_nodes
    assert len(pickle.dumps(fitted)) == size


def test_assigning_estimators_changes_the_forest(raw):
    X, y = raw
    fitted = forest().fit(X, y)
    first = fitted.estimators_[0]
    fitted.estimators_ = fitted.estimators_[:1]
    assert_array_equal(fitted.predict_proba(X), first.predict_proba(X))


@pytest.mark.parametrize(
    "edit",
    [
        lambda trees: trees.pop(),
        lambda trees: trees.remove(trees[3]),
        lambda trees: trees.extend(trees[:4]),
        lambda trees: trees.__delitem__(slice(2, None)),
        lambda trees: trees.__setitem__(0, trees[1]),
        lambda trees: (trees.pop(), trees.pop()),
    ],
)
def test_editing_estimators_in_place_changes_the_forest(raw, edit):
    X, y = raw
    fitted = forest(max_depth=1).fit(X, y)
    expected = copy.copy(fitted.estimators_)
    edit(expected)
    assert len(fitted) == 15
    edit(fitted.estimators_)
    assert fitted.estimators_ == expected
    assert_allclose(
        fitted.predict_proba(X), np.mean([own.predict_proba(X) for own in expected], axis=0)
    )


def test_an_old_list_of_estimators_has_no_hold_on_a_new_fit(raw):
    fitted = forest().fit(*raw)
    old = fitted.estimators_
    fitted.fit(*raw)
    old.pop()
    assert len(fitted) == 15


def test_a_forest_put_together_by_hand_refuses_what_it_cannot_do(raw):
    fitted = forest(warm_start=True).fit(*raw)
    with pytest.raises(ValueError, match="one or more"):
        fitted.estimators_ = []
    fitted.estimators_ += fitted.estimators_[:2]
    assert len(fitted) == 17
    assert not hasattr(fitted, "estimators_samples_")
    with pytest.raises(ValueError, match="warm starts need"):
        fitted.set_params(n_estimators=20).fit(*raw)


def test_a_fit_replaces_its_own_attributes_and_keeps_those_of_a_subclass(raw):
    class Counting(forestrs.RandomForestClassifier):
        def fit(self, X, y):
            self.n_rows_ = len(y)
            return super().fit(X, y)

    X, y = raw
    fitted = Counting(40, oob_score=True, random_state=0).fit(X, y)
    fitted.set_params(oob_score=False).fit(X[["age"]].to_numpy(), y)
    assert fitted.n_rows_ == len(y)
    assert not hasattr(fitted, "oob_score_")
    assert not hasattr(fitted, "feature_names_in_")


def test_folds_from_a_generator_serve_every_fit(raw):
    given, made = (
        forestrs.CARTClassifier(pruning=forestrs.CostComplexity(cv=cv))
        for cv in (KFold(3).split(raw[0]), KFold(3))
    )
    assert_array_equal(sklearn.clone(given.fit(*raw)).fit(*raw).cp_table_, made.fit(*raw).cp_table_)
