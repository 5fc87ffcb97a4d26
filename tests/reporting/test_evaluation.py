"""Reports, checked against hand-worked figures and scikit-learn's own cross-validation."""

import datetime as dt
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward_text import LABELS, awkward_table
from html_page import Page
from scipy.sparse import coo_array
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline

import forestrs
from forestrs import cross_validate, evaluate, evaluate_out_of_bag

pytestmark = pytest.mark.filterwarnings("error")
IRIS = load_iris(return_X_y=True)


@pytest.fixture
def stump():
    """Gives b a probability of 1/4 at 0, and of 3/4 at 1."""
    return forestrs.DecisionTreeClassifier().fit([[0]] * 4 + [[1]] * 4, list("aaabbbba"))


def test_a_report_of_classes(stump):
    report = evaluate(stump.model_, [[0]] * 6 + [[1]] * 4, {"grade": list("aaaaababbb")})
    assert report.metrics == pytest.approx(
        {
            "error_rate": 0.2,
            "error_rate_low": 0.0566822,
            "error_rate_high": 0.5098375,
            "accuracy": 0.8,
            "auc": (3 / 4 + 5 / 6) / 2,
            "log_loss": -0.8 * math.log(0.75) - 0.2 * math.log(0.25),
            "precision": 3 / 4,
            "recall": 3 / 4,
            "f1": 3 / 4,
            "average_precision": 3 / 4 * 3 / 4 + 1 / 4 * 4 / 10,
            "brier": 0.8 / 16 + 0.2 * 9 / 16,
        }
    )
    assert str(report).splitlines() == [
        "Evaluation of grade on 10 rows",
        "",
        "                           model        baseline",
        "error rate                 20.0%           40.0%",
        "95% interval       5.7% to 51.0%  16.8% to 68.7%",
        "AUC                        0.792           0.500",
        "average precision          0.662           0.400",
        "log loss                   0.507           0.673",
        "Brier score                0.163           0.240",
        "The baseline always predicts the commonest class, a.",
        "",
        "By class",
        "   rows  share  precision  recall",
        "a     6  60.0%      83.3%   83.3%",
        "b     4  40.0%      75.0%   75.0%",
        "",
        "Confusion matrix",
        "actual \\ predicted  a  b",
        "a                   5  1",
        "b                   1  3",
        "",
        "Thresholds for b",
        "threshold  flagged  precision  recall     F1  lift  error rate",
        "0.7          40.0%      75.0%   75.0%  0.750   1.9       20.0%  best F1",
        "A row is flagged as b where that probability is at least the threshold.",
        "",
        "Calibration of b",
        "probability  share  predicted  observed",
        "25.0%        60.0%      25.0%     16.7%",
        "75.0%        40.0%      75.0%     75.0%",
    ]


def test_a_subclass_is_judged_by_its_own_predictions():
    class Cautious(forestrs.DecisionTreeClassifier):
        def predict(self, X):
            return np.where(self.predict_proba(X)[:, 1] > 0.9, "b", "a")

    X, y = [[0]] * 4 + [[1]] * 4, list("aaabbbba")
    assert evaluate(Cautious().fit(X, y), X, y).confusion_matrix.tolist() == [[4, 0], [4, 0]]


def test_a_report_of_numbers():
    tree = forestrs.DecisionTreeRegressor().fit([[0], [1]], [0, 10])
    report = evaluate(tree, [[0], [1]], [1, 7])
    assert report.metrics == pytest.approx({"rmse": 5**0.5, "mae": 2, "r2": 1 - 5 / 9})
    assert report.baseline == pytest.approx({"rmse": 3, "mae": 3, "r2": 0})
    assert "the mean, 4." in str(report)
    assert math.isnan(evaluate(tree, [[0]], [1]).metrics["r2"])


def test_classes_that_only_the_rows_or_only_the_model_has(stump):
    with pytest.warns(forestrs.DataWarning, match=r"model lacks \('0'\).*'a', 'b'"):
        report = evaluate(stump, [[0], [1], [1]], ["0", "b", "b"])
    assert report.classes == ["0", "a", "b"]
    assert report.confusion_matrix.tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 2]]
    np.testing.assert_equal([report.precision, report.recall], [[np.nan, 0, 1], [0, np.nan, 1]])
    assert math.isnan(evaluate(stump, [[0]], ["a"]).metrics["auc"])


@pytest.mark.parametrize(
    "labels", [[False, True], [1.0, 2.0], [dt.date(2024, 1, 1), dt.date(2024, 1, 2)], ["a", "a"]]
)
def test_labels_of_any_type(labels, tmp_path):
    X, y = np.array([[0], [1]] * 6), labels * 6
    report = cross_validate(forestrs.DecisionTreeClassifier(), X, y, 3)
    assert (report.metrics["error_rate"], len(report.classes)) == (0, len(set(labels)))
    report.save(tmp_path / "report.html")


def test_cross_validation_of_classes_matches_scikit_learn():
    tree, (X, y) = forestrs.CARTClassifier(), IRIS
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    shares = cross_val_predict(tree, X, y, cv=folds, method="predict_proba")
    report = cross_validate(tree, X, y)
    np.testing.assert_equal(report.confusion_matrix, metrics.confusion_matrix(y, shares.argmax(1)))
    assert report.metrics["log_loss"] == pytest.approx(metrics.log_loss(y, shares))
    assert report.metrics["auc"] == pytest.approx(
        metrics.roc_auc_score(y, shares, multi_class="ovr")
    )
    assert not hasattr(tree, "model_")
    assert cross_validate(make_pipeline(tree), X, y).metrics == report.metrics


def test_cross_validation_by_groups_matches_scikit_learn():
    tree, (X, y) = forestrs.CARTRegressor(), load_diabetes(return_X_y=True)
    groups = np.arange(len(y)) // 20
    guesses = cross_val_predict(tree, X, y, cv=GroupKFold(3), groups=groups)
    report = cross_validate(tree, X, y, GroupKFold(3), groups=groups)
    assert report.metrics["r2"] == pytest.approx(metrics.r2_score(y, guesses))


@pytest.mark.parametrize(
    "convert",
    [
        dict,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns, index=range(150, 0, -1)),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: coo_array(pd.DataFrame(columns)),
        lambda columns: coo_array(pd.DataFrame(columns)).todok(),
        pa.record_batch,
    ],
)
def test_cross_validation_takes_any_table(convert):
    tree, (X, y) = forestrs.DecisionTreeClassifier(random_state=0), IRIS
    table = convert(dict(zip("abcd", X.T.tolist(), strict=True)))
    assert cross_validate(tree, table, list(y), 3).metrics == cross_validate(tree, X, y, 3).metrics


def test_a_class_that_a_fold_never_saw():
    report = cross_validate(forestrs.DecisionTreeClassifier(), *IRIS, KFold(3))
    assert report.metrics["error_rate"] == 1
    assert report.confusion_matrix.sum(axis=1).tolist() == [50, 50, 50]


def test_repeats_do_not_narrow_the_interval():
    report = cross_validate(
        forestrs.CARTClassifier(), *IRIS, RepeatedKFold(n_splits=3, random_state=0)
    )
    assert report.n_rows == 150
    assert report.metrics["error_rate_high"] - report.metrics["error_rate_low"] > 0.06


@pytest.mark.parametrize(
    ("forest", "metric"),
    [(forestrs.RandomForestClassifier, "accuracy"), (forestrs.RandomForestRegressor, "r2")],
)
def test_the_out_of_bag_report_agrees_with_the_score(forest, metric):
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        fitted = forest(4, oob_score=True, random_state=0).fit(*IRIS)
    report = evaluate_out_of_bag(fitted, IRIS[1])
    assert report.metrics[metric] == pytest.approx(fitted.oob_score_)
    assert 100 < report.n_rows < 150


def test_the_out_of_bag_report_refuses_other_targets():
    X, y = IRIS
    forest = forestrs.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="y is not what the forest was fitted on"):
        forestrs.evaluate_out_of_bag(forest, y[::-1])


def test_one_of_several_outputs():
    X, y = [[0], [1], [2]], np.array([[0, 5], [1, 6], [1, 7]])
    tree = forestrs.DecisionTreeClassifier().fit(X, y)
    assert evaluate(tree, X, y, output=1).classes == [5, 6, 7]
    with pytest.raises(ValueError, match="output=0"):
        evaluate(tree, X, y)


def test_many_classes_list_their_commonest_confusions(tmp_path):
    X, y = np.arange(30)[:, None], np.arange(30)
    tree = forestrs.DecisionTreeClassifier().fit(X.repeat(3, axis=0), y.repeat(3))
    report = evaluate(tree, X[[1, 4, 4, 9]], [2, 3, 3, 9])
    assert [line.split() for line in str(report).splitlines()[-2:]] == [list("342"), list("211")]
    report.save(tmp_path / "report.html")


def test_bad_input_is_named(stump):
    regressor = forestrs.DecisionTreeRegressor().fit([[0]], [0])
    for call, message in [
        (lambda: evaluate(stump, [[0], [1]], ["a"]), "X has 2 rows, but y has 1"),
        (lambda: evaluate(stump, [[0]], [1]), "Convert y to their type"),
        (lambda: evaluate(stump, [[0], [1]], ["a", None]), "y is missing"),
        (lambda: evaluate(regressor, [[0]], [np.nan]), "y is missing"),
        (lambda: evaluate(forestrs.C45Classifier(), [[0]], ["a"]), "not fitted"),
        (lambda: evaluate_out_of_bag(stump, ["a"]), "oob_score=True"),
        (lambda: cross_validate(stump, *IRIS, 1), "'cv'"),
        (lambda: cross_validate(stump, *IRIS, groups=[0] * 150), "too few groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="Pass an estimator"):
        cross_validate(stump.model_, *IRIS)


def test_the_saved_page_is_offline_and_keeps_users_text(tmp_path):
    cross_validate(forestrs.ID3Classifier(), *awkward_table()).save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "svg" in page.tags
    assert not {"script", "i", "b", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    for label in LABELS:
        assert {("th", label), ("text", label)} <= set(page.texts)


def test_the_page_of_a_regression_has_its_plots(tmp_path):
    cross_validate(forestrs.CARTRegressor(), *IRIS, 3).save(tmp_path / "report.html")
    texts = Page(tmp_path / "report.html").texts
    assert {("th", "RMSE"), ("text", "Actual against predicted")} <= set(texts)
