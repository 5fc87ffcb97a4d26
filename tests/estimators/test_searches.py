"""Searches reach the options of `pruning` and `missing`, and stand for their best estimator."""

import pytest
from matplotlib.figure import Figure
from model_zoo import new_rows, raw_table
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import forestrs
from forestrs import (
    C45Classifier,
    CARTClassifier,
    CostComplexity,
    DecisionTreeClassifier,
    ErrorBased,
    ForestClassifier,
    MissingPolicy,
    RandomForestClassifier,
    ReducedError,
)

pytestmark = pytest.mark.filterwarnings("ignore::forestrs.DataWarning")

X, SCORE = raw_table(200, seed=0)
Y = SCORE > 3


@pytest.mark.parametrize(
    ("estimator", "params", "expected"),
    [
        (CARTClassifier(), {"pruning__cp": 0.1}, CostComplexity(0.1)),
        (DecisionTreeClassifier(), {"pruning__cp": 0.1, "pruning__cv": 3}, CostComplexity(0.1, 3)),
        (RandomForestClassifier(), {"pruning__fraction": 0.4}, ReducedError(0.4)),
        (C45Classifier(), {"pruning__raising": False}, ErrorBased(raising=False)),
        (C45Classifier(), {"pruning__cp": 0.1, "pruning": "cost_complexity"}, CostComplexity(0.1)),
        (
            CARTClassifier(pruning=CostComplexity(cv=5)),
            {"pruning__rule": "min"},
            CostComplexity(cv=5, rule="min"),
        ),
        (C45Classifier(), {"missing__predict": "halt"}, MissingPolicy(predict="halt")),
        (DecisionTreeClassifier(), {"missing__predict": "halt"}, MissingPolicy(predict="halt")),
        (
            C45Classifier(missing="fill"),
            {"missing__evaluate": "ignore"},
            MissingPolicy("ignore", "fill", "fill"),
        ),
    ],
)
def test_an_option_changes_one_field(estimator, params, expected):
    name = next(iter(params)).partition("__")[0]
    assert getattr(clone(estimator).set_params(**params), name) == expected


def test_options_change_no_object_that_others_share():
    pruning = CostComplexity(cv=3)
    CARTClassifier(pruning=pruning).set_params(pruning__cp=0.5)
    CARTClassifier().set_params(pruning__cp=0.5)
    assert pruning.cp == CARTClassifier().set_params(pruning__cv=3).pruning.cp == 0.01


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pruning__cq": 1}, "'pruning__cq'. The options of 'pruning' are confidence, .*cp"),
        ({"pruning__cp": 0.1}, "'pruning__cp' does not apply.*Set pruning='cost_complexity'"),
        ({"pruning": None, "pruning__cp": 0.1}, "does not apply to pruning=None"),
        ({"missing": "learn", "missing__predict": "halt"}, "does not apply to missing='learn'"),
        ({"missing__predict": "stop"}, "'predict'.*'stop'"),
    ],
)
def test_an_option_that_cannot_apply_is_refused_and_changes_nothing(params, message):
    tree = C45Classifier()
    with pytest.raises(ValueError, match=message):
        tree.set_params(max_depth=2, **params)
    assert tree.get_params() == C45Classifier().get_params()


@pytest.mark.parametrize(
    ("wrap", "prefix"),
    [
        (lambda tree: tree, ""),
        (lambda tree: ForestClassifier(tree, 3, random_state=0), "tree__"),
        (make_pipeline, "cartclassifier__"),
    ],
)
def test_a_grid_of_options_scores_as_a_grid_of_objects(wrap, prefix):
    def scores(grid):
        search = GridSearchCV(wrap(CARTClassifier(random_state=0)), grid, cv=2, error_score="raise")
        return search.fit(X, Y).cv_results_["mean_test_score"].tolist()

    cps = [0.001, 0.9]
    found = scores({f"{prefix}pruning__cp": cps})
    assert found == scores({f"{prefix}pruning": list(map(CostComplexity, cps))})
    assert found[0] != found[1]


@pytest.mark.parametrize("kind", [GridSearchCV, RandomizedSearchCV])
def test_a_fitted_search_stands_for_its_best_estimator(kind):
    search = kind(DecisionTreeClassifier(), {"max_depth": range(1, 11)}, cv=2).fit(X, Y)
    best, rows = search.best_estimator_, new_rows(5)
    assert_array_equal(forestrs.explain(search, rows).values, forestrs.explain(best, rows).values)
    assert forestrs.export_text(search) == forestrs.export_text(best)
    assert forestrs.to_onnx(search) == forestrs.to_onnx(best)


def test_pictures_of_a_fit_take_a_search():
    forest = RandomForestClassifier(30, oob_score=True, random_state=0)
    for estimator, plot in (
        (forest, forestrs.plot_oob_error),
        (CARTClassifier(), forestrs.plot_pruning),
    ):
        search = GridSearchCV(estimator, {"pruning__cp": [0.01]}, cv=2).fit(X, Y)
        drawn = [plot(own, ax=Figure().add_subplot()) for own in (search, search.best_estimator_)]
        assert_array_equal(*(ax.lines[0].get_ydata() for ax in drawn))


def test_a_search_with_no_model_is_refused():
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=2, refit=False)
    with pytest.raises(NotFittedError, match="GridSearchCV"):
        forestrs.explain(search, X)
    with pytest.raises(ValueError, match="refit=False, so it kept no model"):
        forestrs.explain(search.fit(X, Y), X)


def test_a_pipeline_is_refused_with_a_remedy_that_works():
    pipeline = make_pipeline(FunctionTransformer(lambda X: X.iloc[:, :2]), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [2]}, cv=2).fit(X, Y)
    with pytest.raises(TypeError, match=r"is a pipeline.*Pass search.best_estimator_\[-1\]"):
        forestrs.explain(search, X)
    best = search.best_estimator_
    with pytest.raises(TypeError, match=r"not a Pipeline. Pass pipeline\[-1\]"):
        forestrs.explain(best, X)
    assert forestrs.explain(best[-1], best[:-1].transform(X)).feature_names == ["income", "plan"]
