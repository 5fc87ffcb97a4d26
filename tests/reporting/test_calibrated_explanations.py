"""If a calibration stands between the trees' sum and the prediction, an explanation shows both."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from matplotlib import pyplot
from model_zoo import slots
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import calibrated, line, power, scenarios, with_calibration

import forestrs
from forestrs import explain, explain_interactions
from reference.cases import examples

X = {"rooms": [1, 1, 3, 3], "area": ["north", "south", "north", "south"]}
PRICES = forestrs.DecisionTreeRegressor().fit(X, [90, 110, 190, 210]).model_
STEEP = with_calibration(PRICES, line(-30, 1.2, 90, 210))
SALES = forestrs.DecisionTreeClassifier().fit({"rooms": [1] * 4 + [3] * 4}, list("nnnynyyy")).model_
HOPEFUL = with_calibration(SALES, power(1, 0, [1, 9]))


def last_lines(text, n_lines):
    return [" ".join(own.split()) for own in text.splitlines()[-n_lines:]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::forestrs.DataWarning")
@pytest.mark.filterwarnings("ignore:.*(monotonic_cst|two samples|unique classes):UserWarning")
@examples(60)
@given(scenarios(policies=["learn", "fill", "surrogate"]))
def test_every_kind_takes_in_a_line_and_stops_short_of_a_power(scenario):
    assume(scenario.y.ndim == 1)
    plain, batch = scenario.fit().model_, scenario.batch[:12]
    model = calibrated(plain, scenario)
    slope, intercept = model.calibration.get("slope", 1), model.calibration.get("intercept", 0)
    kinds = [
        (explain, {}),
        (explain, {"method": "path"}),
        (explain, {"background": scenario.X[:5]}),
        (explain_interactions, {}),
        (explain_interactions, {"pairs": [(0, 0)]}),
        (explain_interactions, {"mean_abs": True}),
    ]
    for call, options in kinds:
        own, theirs = call(model, batch, **options), call(plain, batch, **options)
        assert_array_equal(own.values, slope * theirs.values)
        assert_array_equal(own.base_values, intercept + slope * theirs.base_values)
        assert own.predictions.shape == theirs.predictions.shape == own.base_values.shape
        assert_array_equal(own.predictions.reshape(len(batch), -1), slots(model, batch))
        assert_allclose(theirs.predictions.reshape(len(batch), -1), slots(plain, batch), atol=1e-9)
        assert "calibrated" not in (
            theirs.to_text() if "mean_abs" in options else theirs.to_text(0)
        )


@pytest.mark.parametrize("call", [explain, explain_interactions])
def test_a_line_adds_up_to_the_prediction_unless_a_bound_holds_it(call):
    why = call(STEEP, X)
    totals = why.base_values + why.values.reshape(4, -1).sum(axis=1)
    assert_allclose(totals, [78, 102, 198, 222])
    assert_allclose(why.predictions, [90, 102, 198, 210])
    assert last_lines(why.to_text(2), 1) == ["prediction 198.0"]
    assert last_lines(why.to_text(3), 2) == ["sum 222.0", "calibrated prediction 210.0"]
    assert_array_equal(call(STEEP, X).values, why.values)


def test_a_power_shows_the_trees_probability_of_the_class_that_is_predicted():
    why = explain(HOPEFUL, {"rooms": [1]})
    assert repr(why).startswith("Effects on probability of y")
    assert last_lines(repr(why), 2) == ["sum 0.250", "calibrated prediction 0.750"]
    assert last_lines(why.to_text(output="n"), 2) == ["sum 0.750", "calibrated prediction 0.250"]
    assert repr(pickle.loads(pickle.dumps(why))) == repr(why)


def test_the_waterfall_ends_with_the_calibrated_prediction():
    ax = explain(STEEP, X).plot(3)
    assert [own.get_text() for own in ax.get_yticklabels()][-2:] == ["sum", "calibrated prediction"]
    assert [own.get_text() for own in ax.texts][-2:] == ["222.0", "210.0"]
    ax = explain(with_calibration(PRICES, line(500, 1, 0, 300)), X).plot(0)
    assert ax.get_xlim()[0] < 300
    pyplot.close("all")


def test_a_stored_explanation_gives_its_sum_as_the_prediction():
    why = explain(PRICES, X)
    del vars(why)["_calibrated"]  # as in the pickles of releases that had no calibration
    old = pickle.loads(pickle.dumps(why))
    assert_allclose(old.predictions, [90, 110, 190, 210])
    assert last_lines(old.to_text(3), 1) == ["prediction 210.0"]


def test_no_rows_have_no_predictions():
    assert explain(HOPEFUL, {"rooms": np.empty(0)}).predictions.shape == (0, 2)
