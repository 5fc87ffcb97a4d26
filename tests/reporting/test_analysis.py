"""`analyze`: how it judges each kind of model, and what its page holds."""

import pickle

import numpy as np
import pytest
from awkward_text import LEVELS, NAME, awkward_table
from html_page import Page
from model_zoo import ESTIMATORS, fitted, raw_table
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, GroupKFold

import forestrs
from forestrs import analyze

X, SCORE = raw_table(300, seed=0)
NEW, NEW_SCORE = raw_table(120, seed=1)


@pytest.fixture(scope="module")
def forest():
    return forestrs.RandomForestRegressor(30, random_state=0).fit(X, SCORE)


def test_a_forest_is_judged_out_of_bag_on_its_own_rows(forest):
    analysis = analyze(forest, X, SCORE, max_features=2)
    scored = forestrs.RandomForestRegressor(30, random_state=0, oob_score=True).fit(X, SCORE)
    assert analysis.report.metrics == forestrs.evaluate_out_of_bag(scored, SCORE).metrics
    expected = forest.oob_permutation_importance(X, SCORE).importances_mean
    assert list(analysis.importances.values()) == expected.tolist()
    leading = [[X.columns[at]] for at in np.argsort(-expected)[:2]]
    assert [own.features for own in analysis.dependence] == leading


def test_new_rows_are_predicted(forest):
    for model in (forest, forest.model_):
        analysis = analyze(model, NEW, NEW_SCORE)
        assert analysis.report.metrics == forestrs.evaluate(forest, NEW, NEW_SCORE).metrics
        assert max(analysis.importances, key=analysis.importances.get) == "income"


@pytest.mark.parametrize(
    "estimator",
    [
        forestrs.DecisionTreeRegressor(random_state=0),
        forestrs.DecisionTreeRegressor(pruning="reduced_error", random_state=0),
        forestrs.ExtraTreesRegressor(3, random_state=0),
        forestrs.RandomForestRegressor(3, max_samples=0.5, random_state=0),
    ],
)
def test_training_rows_are_never_passed_off_as_new_ones(estimator):
    """They are shuffled, so that not even a forest can tell which rows it drew."""
    estimator = pickle.loads(pickle.dumps(estimator.fit(X, SCORE)))
    rows = X[::-1].reset_index(drop=True), SCORE[::-1]
    assert analyze(estimator, *rows).report.title.startswith("10-fold cross-validation")
    assert analyze(estimator, *rows, held_out=True).report.title.startswith("Evaluation")


def test_a_model_warns_of_rows_that_may_be_its_own(forest):
    with pytest.warns(forestrs.DataWarning, match="just as many rows"):
        analyze(forest.model_, X, SCORE)
    with pytest.raises(ValueError, match="Pass the estimator"):
        analyze(forest.model_, X, SCORE, held_out=False)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "several" not in name])
def test_every_kind_of_model_can_be_analyzed(name):
    model = fitted(name)
    y = np.where(NEW_SCORE > 3, "high", "low") if is_classifier(model) else NEW_SCORE
    analysis = analyze(model, NEW, y, max_features=1)
    assert list(analysis.importances) == list(NEW)
    assert len(analysis.dependence) == (name != "one_leaf")


def test_several_outputs_are_refused():
    with pytest.raises(ValueError, match="one target column"):
        analyze(fitted("several_numbers"), NEW, NEW_SCORE)


def test_the_page_has_the_settings_the_threshold_and_each_picture(tmp_path):
    y = np.where(SCORE > 3.5, "high", "low")
    forest = forestrs.RandomForestClassifier(30, min_samples_leaf=3).fit(X, y)
    analyze(forest, X, y, threshold=0.25, max_features=3).save(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert {("th", "min_samples_leaf"), ("td", "in use"), ("text", "income")} <= set(page.texts)
    assert ("th", "max_depth") not in page.texts
    assert page.texts.count(("text", "mean probability of high")) == 3
    assert len(page.ids) == len(set(page.ids))


def test_the_page_is_offline_and_keeps_users_text(tmp_path):
    table, y = awkward_table()
    tree = forestrs.ID3Classifier(categorical_features=[NAME]).fit(table, y)
    analyze(tree, table, y).save(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert not {"script", "i", "b", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {("text", text) for text in (NAME, *LEVELS)} <= set(page.texts)


@pytest.mark.parametrize("kind", [forestrs.RandomForestClassifier, forestrs.CARTClassifier])
def test_the_training_rows_are_told_from_as_many_others_in_any_order(kind):
    frame, score = raw_table(200, seed=0)
    model, y = kind().fit(frame[:100], score[:100] > 3), score > 3
    other, shuffled = (
        forestrs.analyze(model, frame.iloc[rows], y[rows], max_features=0).report.title
        for rows in (np.arange(100, 200), np.arange(100)[::-1])
    )
    assert other.startswith("Evaluation")
    assert "cross-validation" in shuffled


def test_a_search_is_judged_by_its_own_splitter():
    (frame, score), groups = raw_table(120, seed=0), np.arange(120) // 6
    search = GridSearchCV(forestrs.RandomForestRegressor(5), {"max_depth": [2]}, cv=GroupKFold(4))
    search.fit(frame, score, groups=groups)
    with pytest.raises(ValueError, match="splits by groups"):
        forestrs.analyze(search, frame, score)
    assert forestrs.analyze(search, frame, score, groups=groups).report.title.startswith("4-fold")


def test_weights_reach_the_dependence():
    (frame, score), weights = raw_table(120, seed=0), np.arange(120) % 3
    tree = forestrs.CARTRegressor().fit(frame[:80], score[:80])
    found = forestrs.analyze(tree, frame, score, sample_weight=weights)
    first, rows = found.dependence[0], weights > 0
    expected = forestrs.partial_dependence(
        tree, frame[rows], first.features, sample_weight=weights[rows]
    )
    np.testing.assert_array_equal(first.average, expected.average)
    assert len(forestrs.plot_importances(found.importances).patches) == frame.shape[1]
