"""A calibration stands between the trees' average and every prediction."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from model_zoo import fitted, new_rows, records, slots
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import calibrated, line, power, scenarios, with_calibration

import forestrs
from forestrs._model import parts
from reference.cases import examples

pytestmark = [
    pytest.mark.filterwarnings("ignore::forestrs.DataWarning"),
    pytest.mark.filterwarnings("ignore:.*(monotonic_cst|two samples|unique classes):UserWarning"),
]
LARGEST, SMALLEST = np.finfo(float).max, 5e-324


def by_formula(calibration, averages):
    if own := calibration.get("line"):
        return np.clip(own["intercept"] + own["slope"] * averages, own["low"], own["high"])
    own = calibration["power"]
    scores = own["factors"] * (averages + own["floor"]) ** own["exponent"]
    return scores / scores.sum(axis=1, keepdims=True)


def leaf_of(*classes):
    """A model that gives every row these classes' shares."""
    return forestrs.DecisionTreeClassifier().fit(np.zeros((len(classes), 1)), classes).model_


@pytest.mark.slow
@examples(80)
@given(scenarios())
def test_every_way_of_predicting_applies_the_formula(scenario):
    assume(scenario.y.ndim == 1)
    plain, batch = scenario.fit().model_, scenario.batch
    model = calibrated(plain, scenario)
    core, expected = parts(model).core, slots(model, batch)
    assert_allclose(expected, by_formula(core.calibration, slots(plain, batch)), rtol=1e-12)
    assert_array_equal(core.calibrate(slots(plain, batch)), expected)
    assert_array_equal(parts(model).slots(batch, scenario.n_jobs), expected)
    for row, own, answer in zip(records(batch[:5]), expected, model.predict(batch), strict=False):
        assert model.predict_one(row) == answer
        if model.is_classifier:
            assert list(model.predict_proba_one(row).values()) == list(own)
            assert own[model.classes_ == answer] == pytest.approx(own.max(), rel=1e-9)
    shared = forestrs.load(model.to_bytes(), shared=True)
    for copy in (shared, pickle.loads(pickle.dumps(model))):
        assert copy.calibration == model.calibration
        assert_array_equal(slots(copy, batch), expected)
    assert model.without_calibration().to_bytes() == plain.to_bytes()


@pytest.mark.parametrize("exponent", [SMALLEST, 1e-9, 1.0, 5000.0, LARGEST])
@pytest.mark.parametrize("floor", [0.0, SMALLEST, 1.0, LARGEST])
@pytest.mark.parametrize("factors", [[LARGEST] * 3, [SMALLEST] * 3, [SMALLEST, 1.0, LARGEST]])
def test_any_accepted_power_gives_probabilities(exponent, floor, factors):
    core = parts(with_calibration(leaf_of(0, 1, 2), power(exponent, floor, factors))).core
    rows = np.array([[1, 0, 0], [0.4, 0.3, 0.3], [1 / 3] * 3, [0, 0, 0], [1, SMALLEST, -1e-17]])
    shares = core.calibrate(rows)
    assert (shares >= 0).all()
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-15)


def test_a_line_that_overflows_gives_its_bounds():
    model = forestrs.DecisionTreeRegressor().fit([[0], [1]], [-5, 5]).model_
    steep = with_calibration(model, line(LARGEST, LARGEST, -1, 2))
    assert steep.predict([[0], [1]]).tolist() == [-1, 2]


def test_rows_with_no_prediction_keep_none_in_any_layout():
    core = parts(with_calibration(leaf_of(0, 1), power(2, 0, [1, 1]))).core
    rows = np.asfortranarray([[np.nan, np.nan], [0.25, 0.75]])
    assert_allclose(core.calibrate(rows), [[np.nan, np.nan], [0.1, 0.9]])
    with pytest.raises(ValueError, match="2 slots, not 1"):
        core.calibrate(np.ones((2, 1)))
    flat = parts(with_calibration(fitted("cart_regressor").model_, line(1, 0, 0, 2))).core
    assert_array_equal(flat.calibrate(np.array([[np.nan], [7.0]])), [[np.nan], [1]])


def test_labels_and_thresholds_follow_the_calibrated_probabilities():
    model = with_calibration(leaf_of("no", "no", "no", "yes"), power(1, 0, [1, 9]))
    assert model.predict_proba_one([0]) == {"no": 0.25, "yes": 0.75}
    assert model.predict_one([0]) == model.with_threshold(0.7, "yes").predict([[0]])[0] == "yes"
    assert model.with_threshold(0.8, "yes").predict_one([0]) == "no"
    plain = model.with_threshold(0.7, "yes").without_calibration()
    assert (plain.calibration, plain.threshold, plain.predict_one([0])) == (None, 0.7, "no")


@pytest.mark.parametrize(
    ("name", "calibration", "cause"),
    [
        ("classes", line(0, 1, 0, 1), "needs a regressor"),
        ("number", power(1, 0, [1]), "needs a classifier"),
        ("numbers", line(0, 1, 0, 1), "one target column"),
        ("number", line(np.nan, 1, 0, 1), "intercept"),
        ("number", line(0, -1, 0, 1), "slope"),
        ("number", line(0, np.inf, 0, 1), "slope"),
        ("number", line(0, 1, 1, 0), "bounds"),
        ("number", line(0, 1, np.nan, 0), "bounds"),
        ("number", line(0, 1, 0, np.inf), "bounds"),
        ("classes", power(0, 0, [1, 1]), "exponent"),
        ("classes", power(np.inf, 0, [1, 1]), "exponent"),
        ("classes", power(1, -0.1, [1, 1]), "floor"),
        ("classes", power(1, 0, [1]), "each class"),
        ("classes", power(1, 0, [1, 0]), "positive factors"),
        ("classes", power(1, 0, [1, np.nan]), "positive factors"),
    ],
)
def test_a_calibration_that_does_not_suit_the_model_is_refused(name, calibration, cause):
    targets = {"classes": ["no", "yes"], "number": [0.5, 2], "numbers": [[0.5, 1], [2, 3]]}
    kind = forestrs.DecisionTreeClassifier if name == "classes" else forestrs.DecisionTreeRegressor
    with pytest.raises(ValueError, match=f"calibration.*{cause}"):
        with_calibration(kind().fit([[0], [1]], targets[name]).model_, calibration)


def test_members_merges_and_quantiles_have_no_calibration():
    X = np.random.default_rng(0).normal(size=(60, 2))
    plain = forestrs.RandomForestRegressor(3, quantiles=True).fit(X, X[:, 0]).model_
    model = with_calibration(plain, line(1, 2, -9, 9))
    core = parts(model).core
    assert core.tree(0).calibration is None
    assert type(core).merge([core, core], are_batches=False).calibration is None
    assert_array_equal(
        model.predict_quantiles(X, [0.1, 0.9]), plain.predict_quantiles(X, [0.1, 0.9])
    )


def test_a_model_with_no_calibration_to_lose_keeps_its_intervals():
    X = np.random.default_rng(0).normal(size=(60, 2))
    forest = forestrs.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, X[:, 0])
    plain = forest.model_.without_calibration()
    assert_array_equal(plain.predict_interval(X), forest.predict_interval(X))


def test_a_tree_is_shown_as_it_grew():
    plain = leaf_of("no", "no", "no", "yes")
    model = with_calibration(plain, power(1, 0, [9, 1])).with_threshold(0.2, "yes")
    assert model.predict_one([0]) == "no"
    assert forestrs.export_text(model) == forestrs.export_text(plain)


def test_the_model_describes_its_calibration():
    model = with_calibration(leaf_of("no", "yes"), power(2, 0.001, [1, 3]))
    described = {"form": "power", "exponent": 2, "floor": 0.001, "factors": {"no": 1, "yes": 3}}
    model.calibration["factors"].clear()
    assert model.calibration == described
    assert repr(model).endswith("1 nodes, calibrated>")
    with pytest.raises(AttributeError):
        model.calibration = None
    model = with_calibration(fitted("cart_regressor").model_, line(-1, 1.5, 0, 9))
    assert model.calibration == {"form": "line", "intercept": -1, "slope": 1.5, "low": 0, "high": 9}
    assert "calibrated" not in repr(model.without_calibration())


def test_an_analysis_judges_the_calibrated_forest_out_of_bag_and_says_so():
    X = new_rows(80)[["income"]].dropna()
    y = X["income"].to_numpy()
    forest = forestrs.RandomForestRegressor(30, random_state=0).fit(X, y)
    forest.model_ = with_calibration(forest.model_, line(2.5, 0, -9, 9))
    analysis = forestrs.analyze(forest, X, y)
    assert analysis.report.title.startswith("Out-of-bag")
    assert_array_equal(analysis.report.predicted, np.full(len(y), 2.5))
    assert "2.5 + 0 * the trees" in analysis._repr_html_()
