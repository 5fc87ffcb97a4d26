import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import forestrs
from forestrs import from_sklearn

ORIGINALS = [
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeClassifier(criterion="log_loss", max_leaf_nodes=20, class_weight="balanced"),
    tree.DecisionTreeRegressor(ccp_alpha=0.01),
    tree.ExtraTreeClassifier(),
    tree.ExtraTreeRegressor(min_samples_leaf=3),
    ensemble.RandomForestClassifier(7, min_samples_leaf=2),
    ensemble.RandomForestRegressor(7, max_features=0.5),
    ensemble.RandomForestRegressor(3, criterion="poisson"),
    ensemble.ExtraTreesClassifier(7),
    ensemble.ExtraTreesRegressor(7, max_leaf_nodes=30),
]


def table(missing_share=0.1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) * [1, 1e-3, 1e6, 1]
    X[:, 3] = rng.integers(-2, 3, 300)
    y = np.exp((X[:, 0] + 1e3 * X[:, 1] + X[:, 3] + rng.normal(size=300)) / 3)
    is_missing = rng.random((300, 2)) < missing_share
    X[:, :2][is_missing] = np.nan
    return X, y + 3 * is_missing[:, 0]


def fit(original, X, y):
    y = np.digitize(y, [0.7, 1.5]) if is_classifier(original) else y
    return clone(original).set_params(random_state=0).fit(X, y)


def members(estimator):
    return getattr(estimator, "estimators_", [estimator])


def around_thresholds(fitted, X):
    """Rows that reach a split with a value on the edge of its threshold, or of a rounding."""
    rows = []
    for member in members(fitted)[:2]:
        nodes, reached = member.tree_, member.decision_path(X).toarray().argmax(axis=0)
        for node in np.flatnonzero((nodes.feature >= 0) & np.isfinite(nodes.threshold)):
            near = np.float32(nodes.threshold[node])
            singles = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)], "d")
            edges = np.r_[nodes.threshold[node], singles, (singles[1:] + singles[:-1]) / 2]
            cells = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), np.nan]
            rows.append(np.tile(X[reached[node]], (len(cells), 1)))
            rows[-1][:, nodes.feature[node]] = cells
    return np.concatenate(rows)


@pytest.mark.parametrize("original", ORIGINALS, ids=repr)
def test_leaves_and_predictions_are_scikit_learns(original):
    X, y = table()
    theirs = fit(original, X, y)
    ours = from_sklearn(theirs)
    assert type(ours) is getattr(forestrs, type(theirs).__name__)
    rows = np.concatenate([X, around_thresholds(theirs, X)])
    for copy in (ours, pickle.loads(pickle.dumps(ours))):
        for given in (rows, rows.astype(np.float32)):
            assert_array_equal(copy.apply(given), theirs.apply(given))
            assert_array_equal(copy.predict(given), theirs.predict(given), strict=True)
            if is_classifier(theirs):
                assert_array_equal(copy.predict_proba(given), theirs.predict_proba(given))


@pytest.mark.parametrize(
    "original",
    [
        *ORIGINALS,
        tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        tree.DecisionTreeRegressor(monotonic_cst=[1, 1, 0, 1]),
    ],
    ids=repr,
)
def test_inner_nodes_and_importances_survive(original):
    X, y = table(missing_share=0)
    theirs = fit(original, X, y)
    ours = from_sklearn(theirs)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    for mine, other in zip(members(ours), members(theirs), strict=True):
        for field in ("children_left", "children_right", "feature", "n_node_samples"):
            assert_array_equal(getattr(mine.tree_, field), getattr(other.tree_, field))
        for field in ("value", "impurity", "weighted_n_node_samples"):
            assert_allclose(getattr(mine.tree_, field), getattr(other.tree_, field), atol=1e-9)


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["b", "A", "é"]),
        np.array(["b", "A", "é"], dtype=object),
        np.array([True, False]),
        np.array([3.0, -1.0]),
        np.arange(30, dtype=np.int16),
    ],
    ids=lambda classes: str(classes.dtype),
)
@pytest.mark.filterwarnings("error")
def test_labels_keep_their_type(classes):
    X, _ = table()
    theirs = ensemble.RandomForestClassifier(3, random_state=0).fit(X, np.resize(classes, len(X)))
    ours = from_sklearn(theirs)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def test_several_outputs():
    X, y = table()
    labels = np.column_stack([y > 1, np.digitize(y, [0.5, 1, 2])])
    theirs = ensemble.RandomForestClassifier(5, random_state=0).fit(X, labels)
    ours = from_sklearn(theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for mine, other in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
        assert_array_equal(mine, other)
    theirs = ensemble.ExtraTreesRegressor(5, random_state=0).fit(X, np.column_stack([y, -y, 0 * y]))
    assert_array_equal(from_sklearn(theirs).predict(X), theirs.predict(X))


def test_names_parameters_and_out_of_bag_scores_carry_over():
    X, y = table()
    frame = pd.DataFrame(X, columns=list("abcd"))
    theirs = fit(ensemble.RandomForestRegressor(30, max_depth=3, oob_score=True), frame, y)
    ours = from_sklearn(theirs)
    assert list(ours.feature_names_in_) == list("abcd")
    assert_array_equal(ours.predict(frame[list("dcba")]), theirs.predict(frame))
    assert ours.predict_one(frame.iloc[0].to_dict()) == theirs.predict(frame[:1])[0]
    assert (ours.n_estimators, ours.max_depth, ours.random_state) == (30, 3, 0)
    assert ours.oob_score_ == theirs.oob_score_
    assert max(member.get_depth() for member in ours.fit(frame, y)) == 3


def test_a_tree_of_one_leaf():
    theirs = tree.DecisionTreeClassifier().fit([[0.0], [1.0]], ["only", "only"])
    assert from_sklearn(theirs).predict_proba_one([5.0]) == {"only": 1.0}


def test_what_cannot_be_imported_is_refused_by_name():
    X, y = table(missing_share=0)
    with pytest.raises(NotFittedError):
        from_sklearn(tree.DecisionTreeRegressor())
    with pytest.raises(TypeError, match="GradientBoostingRegressor"):
        from_sklearn(ensemble.GradientBoostingRegressor(n_estimators=1).fit(X, y))
    with pytest.raises(TypeError, match=r"Pipeline.*last step"):
        from_sklearn(make_pipeline(tree.DecisionTreeRegressor()).fit(X, y))
    with pytest.raises(ValueError, match="negative weights"):
        from_sklearn(tree.DecisionTreeClassifier().fit([[0], [0], [0]], [0, 1, 1], [3, -2, 1]))


@pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeRegressor().get_params(),
    reason="scikit-learn has categorical splits from 1.10",
)
@pytest.mark.parametrize("original", [tree.DecisionTreeRegressor, ensemble.RandomForestRegressor])
def test_categorical_splits_are_refused_by_column(original):
    frame = pd.DataFrame({"age": [1, 2, 3, 4], "plan": pd.Categorical(list("abab"))})
    with pytest.raises(ValueError, match="categorical splits, on 'plan'"):
        from_sklearn(original(categorical_features=["plan"]).fit(frame, [0, 1, 0, 1]))


def test_the_node_arrays_hold_the_integers_that_supertree_takes():
    nodes = forestrs.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_
    for name in ("children_left", "children_right", "feature", "n_node_samples"):
        assert isinstance(getattr(nodes, name)[0], np.longlong)
