"""Reports on two classes, weights and folds, and thresholds that a model keeps."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal
from runtimes import run_onnx
from scenarios import FIXED_ROUTES, scenarios
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline

import forestrs
from forestrs import evaluate
from reference.cases import examples

X, CODES = make_classification(1200, 6, weights=[0.08], flip_y=0.05, random_state=0)
Y = np.array(["bad", "good"])[CODES]
TEST = X[600:], Y[600:]
WEIGHTS = np.random.default_rng(0).integers(4, size=600) / 2


@pytest.fixture(scope="module")
def forest():
    return forestrs.RandomForestClassifier(40, oob_score=True, random_state=0).fit(X[:600], Y[:600])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("positive", "threshold"), [(None, None), (None, 0.2), ("good", 0.9)])
def test_the_measures_equal_scikit_learns(forest, positive, threshold, weights):
    report = evaluate(forest, *TEST, positive, threshold, weights)
    assert (report.positive, report.threshold) == (positive or "bad", threshold)
    is_own, weighed = TEST[1] == report.positive, {"sample_weight": weights}
    scores = forest.predict_proba(TEST[0])[:, report.classes.index(report.positive)]
    flagged = scores >= threshold if threshold else forest.predict(TEST[0]) == report.positive
    expected = {
        "accuracy": metrics.accuracy_score(is_own, flagged, **weighed),
        "precision": metrics.precision_score(is_own, flagged, **weighed),
        "recall": metrics.recall_score(is_own, flagged, **weighed),
        "f1": metrics.f1_score(is_own, flagged, **weighed),
        "auc": metrics.roc_auc_score(is_own, scores, **weighed),
        "average_precision": metrics.average_precision_score(is_own, scores, **weighed),
        "brier": metrics.brier_score_loss(is_own, scores, **weighed),
        "log_loss": metrics.log_loss(is_own, scores, **weighed),
    }
    assert {key: report.metrics[key] for key in expected} == pytest.approx(expected)
    share = np.average(is_own, weights=weights)
    assert report.baseline["average_precision"] == pytest.approx(share)
    assert report.baseline["brier"] == pytest.approx(share * (1 - share))
    assert_allclose(report.calibration["share"] @ report.calibration["observed"], share)
    mean = np.average(scores, weights=weights)
    assert_allclose(report.calibration["share"] @ report.calibration["predicted"], mean)


def test_each_row_of_the_table_is_the_report_at_that_threshold(forest):
    table = evaluate(forest, *TEST).thresholds
    assert len(table["threshold"]) == len(np.unique(forest.predict_proba(TEST[0])[:, 0]))
    for at, threshold in enumerate(table["threshold"]):
        report = evaluate(forest, *TEST, threshold=threshold)
        for key in ("precision", "recall", "f1", "error_rate"):
            assert table[key][at] == pytest.approx(report.metrics[key])
        assert table["flagged"][at] == report.confusion_matrix[:, 0].sum() / 600
        assert table["lift"][at] == pytest.approx(report.precision[0] / np.mean(TEST[1] == "bad"))


def test_a_chosen_threshold_meets_its_aim_as_no_other_does(forest):
    report, is_bad = evaluate(forest, *TEST), TEST[1] == "bad"

    def outcome(threshold):
        flagged = forest.model_.with_threshold(threshold, "bad").predict(TEST[0]) == "bad"
        return np.sum(flagged & is_bad), np.sum(flagged & ~is_bad)

    hits, alarms = np.transpose([outcome(one) for one in np.linspace(0, 1, 81)])
    own = outcome(report.best_threshold())
    assert own[0] / (sum(own) + is_bad.sum()) == np.max(hits / (hits + alarms + is_bad.sum()))
    for cost in (0.01, 1, 5, 1000):
        own = outcome(report.best_threshold(cost=cost))
        assert cost * own[0] - own[1] == pytest.approx(np.max(cost * hits - alarms))
    own = outcome(report.best_threshold(recall=0.8))
    assert own[0] >= 0.8 * is_bad.sum()
    assert sum(own) == np.min((hits + alarms)[hits >= 0.8 * is_bad.sum()])
    own = outcome(report.best_threshold(precision=0.5))
    assert own[0] >= own[1]
    assert own[0] == np.max(hits[hits >= alarms])


def test_a_report_that_finds_no_bad_row_offers_thresholds_that_do():
    X, y = np.repeat([[0], [1]], [80, 20], axis=0), np.repeat([0, 1, 0, 1], [79, 1, 16, 4])
    report = evaluate(forestrs.DecisionTreeClassifier().fit(X, y), X, y)
    assert report.metrics["recall"] == 0
    assert report.best_threshold() == 0.2
    assert "0.2 20.0% 20.0% 80.0% 0.320 4.0 17.0% best F1" in " ".join(str(report).split())


def test_whole_weights_count_as_repeated_rows():
    for kind, (X, y) in [
        (forestrs.CARTRegressor, load_diabetes(return_X_y=True)),
        (forestrs.CARTClassifier, load_iris(return_X_y=True)),
    ]:
        tree, counts = kind(max_depth=2).fit(X[::3], y[::3]), np.arange(len(y)) % 4
        weighted = evaluate(tree, X, y, sample_weight=counts)
        repeated = evaluate(tree, X.repeat(counts, axis=0), y.repeat(counts))
        for own, other in [
            (weighted.metrics, repeated.metrics),
            (weighted.baseline, repeated.baseline),
        ]:
            keys = [key for key in own if not key.startswith("error_rate_")]
            assert [own[key] for key in keys] == pytest.approx([other[key] for key in keys])
        assert "weighted rows" in weighted.title


def test_heavy_weights_do_not_narrow_the_interval(forest):
    def width(weights):
        own = evaluate(forest, *TEST, sample_weight=weights).metrics
        return own["error_rate_high"] - own["error_rate_low"]

    assert width(np.full(600, 1000)) == pytest.approx(width(None))
    assert width(np.where(np.arange(600) < 30, 1000, 1)) > 2 * width(None)


def test_folds_and_their_weights_equal_scikit_learns():
    tree, folds = forestrs.CARTClassifier(), StratifiedKFold(4, shuffle=True, random_state=0)
    report = forestrs.cross_validate(tree, *TEST, 4)
    theirs = cross_validate(tree, *TEST, cv=folds, scoring=["accuracy", "roc_auc"])
    assert_allclose(report.folds["accuracy"], theirs["test_accuracy"])
    assert_allclose(report.folds["auc"], theirs["test_roc_auc"])
    assert "By fold" in str(report)
    guesses = cross_val_predict(tree, *TEST, cv=folds, params={"sample_weight": WEIGHTS})
    for estimator in (tree, make_pipeline(tree)):
        report = forestrs.cross_validate(estimator, *TEST, 4, sample_weight=WEIGHTS)
        assert_allclose(report.metrics["accuracy"], np.average(guesses == TEST[1], weights=WEIGHTS))


@pytest.mark.filterwarnings("error")
def test_a_short_table_gets_fewer_folds():
    X, y = np.arange(17)[:, None], np.arange(17) < 8
    report = forestrs.cross_validate(forestrs.C45Classifier(), X, y)
    assert report.title == "9-fold cross-validation on 17 rows"
    assert forestrs.cross_validate(forestrs.CARTRegressor(), X[:4], X[:4, 0]).title[:6] == "4-fold"
    with pytest.raises(ValueError, match="too few rows to cross-validate"):
        forestrs.cross_validate(forestrs.C45Classifier(), X[:2], ["a", "b"])


def test_the_out_of_bag_report_takes_the_same_options(forest):
    report = forestrs.evaluate_out_of_bag(forest, Y[:600], "good", 0.8, WEIGHTS)
    flagged = forest.oob_decision_function_[:, 1] >= 0.8
    expected = metrics.f1_score(Y[:600] == "good", flagged, sample_weight=WEIGHTS)
    assert report.metrics["f1"] == pytest.approx(expected)


def test_a_model_is_judged_at_its_own_threshold(forest):
    report = evaluate(forest.model_.with_threshold(0.85, positive="good"), *TEST)
    assert report.metrics == evaluate(forest, *TEST, "good", 0.85).metrics
    assert report.title == "Evaluation on 600 rows, with good from 0.85"
    assert "in use" in str(report)


def test_a_threshold_can_be_changed_and_removed(forest):
    model = forest.model_.with_threshold(0.2, positive="bad")
    assert (forest.model_.threshold, forest.model_.positive) == (None, None)
    assert (model.with_threshold(0.3).threshold, model.with_threshold(0.3).positive) == (0.3, "bad")
    assert model.with_threshold(None).to_bytes() == forest.model_.to_bytes()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(300)
@given(scenarios())
def test_every_interface_decides_by_the_threshold(scenario):
    scenario.y = scenario.y.reshape(len(scenario.y), -1)[:, 0] > np.median(scenario.y)
    assume(scenario.traits["n_classes"] and scenario.y.any() and not scenario.y.all())
    estimator, batch, at = scenario.fit(), scenario.batch[:50], scenario.traits["seed"] % 2
    assume(len(estimator.classes_) == 2)
    scores = estimator.predict_proba(batch)[:, at]
    model = estimator.model_.with_threshold(scores[0], positive=bool(at))
    expected = (scores >= scores[0]) == bool(at)
    for copy in (model, forestrs.load(model.to_bytes()), pickle.loads(pickle.dumps(model))):
        assert (copy.threshold, copy.positive) == (scores[0], bool(at))
        assert_array_equal(copy.predict(batch), expected)
        assert_array_equal(copy.predict_proba(batch)[:, at], scores)
        assert copy.predict_one(batch.iloc[0]) == bool(at)
    if getattr(estimator, "tree", estimator).missing in FIXED_ROUTES:
        outputs = run_onnx(forestrs.to_onnx(model, inputs="matrix"), {"X": model.encode(batch)})
        assert_array_equal(outputs["label"], expected)


def test_a_threshold_labels_a_lone_tree_but_no_member_of_a_forest(forest):
    member = forestrs.export_text(forest.model_)
    assert forestrs.export_text(forest.model_.with_threshold(0.0, "bad")) == member
    tree = forestrs.CARTClassifier(max_depth=2).fit(*TEST).model_
    assert "good (" in forestrs.export_text(tree)
    assert "good (" not in forestrs.export_text(tree.with_threshold(0.0, "bad"))


def test_weights_do_not_choose_the_positive_class(forest):
    assert (
        evaluate(forest, *TEST, sample_weight=np.where(TEST[1] == "bad", 99, 1)).positive == "bad"
    )


def test_ties_at_the_bottom_are_pointed_out_and_not_drawn_as_lift():
    x, y = np.repeat([[1], [0]], [10, 90], axis=0), np.isin(np.arange(100), [*range(8), 99])
    report = evaluate(forestrs.DecisionTreeClassifier().fit(x, y), x, y)
    with pytest.warns(forestrs.DataWarning, match="Only flagging every row"):
        report.best_threshold(recall=0.95)
    flagged, lift = report.plot().axes[3].lines[0].get_data()
    assert len(flagged) > 100
    assert (flagged * lift).max() == pytest.approx(1)


def test_bad_choices_are_named(forest):
    model, report, iris = forest.model_, evaluate(forest, *TEST), load_iris(return_X_y=True)
    three, numbers = forestrs.CARTClassifier().fit(*iris), forestrs.CARTRegressor().fit(*iris)
    for call, message in [
        (lambda: model.with_threshold(0.2), "'positive' must be one of the classes, 'bad', 'good'"),
        (lambda: model.with_threshold(0.2, "Bad"), "one of the classes"),
        (lambda: model.with_threshold(20, "bad"), "from 0 to 1"),
        (lambda: model.with_threshold(np.nan, "bad"), "from 0 to 1"),
        (lambda: three.model_.with_threshold(0.2, 0), "two classes"),
        (lambda: numbers.model_.with_threshold(0.2, 0), "two classes"),
        (lambda: evaluate(three, *iris, threshold=0.2), "the target has 3"),
        (lambda: evaluate(numbers, *iris, positive=1), "holds numbers"),
        (lambda: evaluate(forest, *TEST, positive=0), "one of the classes"),
        (lambda: evaluate(forest, *TEST, threshold=-1), "from 0 to 1"),
        (lambda: evaluate(forest, *TEST, sample_weight=-WEIGHTS), "not negative"),
        (lambda: evaluate(forest, *TEST, sample_weight=0 * WEIGHTS), "zero for all rows"),
        (lambda: evaluate(three, *iris).best_threshold(), "two classes"),
        (lambda: evaluate(forest, X[:1], Y[:1]).best_threshold(), "rows of both classes"),
        (lambda: report.best_threshold(cost=2, recall=0.5), "only one"),
        (lambda: report.best_threshold(recall=80), "at most 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
