"""An export computes a model's calibration, or is refused."""

import json

import numpy as np
import pytest
from hypothesis import assume, given
from model_zoo import slots
from numpy.testing import assert_allclose, assert_array_equal
from runtimes import run_onnx, run_treelite
from scenarios import FIXED_ROUTES, calibrated, line, power, scenarios, with_calibration

import forestrs
from reference.cases import examples

X = np.random.default_rng(0).integers(9, size=(200, 3)).astype(float)
NUMBERS = X[:, 0] + X[:, 1] * X[:, 2] / 8
CLASSES = np.digitize(NUMBERS, [4, 8])


def forest_with(calibration, n_trees=5, **settings):
    is_line = "line" in calibration
    kind = forestrs.RandomForestRegressor if is_line else forestrs.RandomForestClassifier
    forest = kind(n_trees, max_depth=4, random_state=0, **settings)
    return with_calibration(forest.fit(X, NUMBERS if is_line else CLASSES).model_, calibration)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::forestrs.DataWarning")
@pytest.mark.filterwarnings("ignore:.*(monotonic_cst|two samples|unique classes):UserWarning")
@examples(60)
@given(scenarios(policies=FIXED_ROUTES))
def test_onnx_computes_any_calibration_and_treelite_never_differs(scenario):
    assume(scenario.y.ndim == 1)
    model, batch = calibrated(scenario.fit().model_, scenario), scenario.batch[:300]
    cells, expected = model.encode(batch), slots(model, batch)
    outputs = run_onnx(forestrs.to_onnx(model, inputs="matrix"), {"X": cells})
    if model.is_classifier:
        assert_allclose(outputs["probabilities"], expected, rtol=1e-14)
        assert_array_equal(outputs["label"], model.predict(batch))
    else:
        assert_array_equal(outputs["prediction"], expected)
    try:
        exported = forestrs.to_treelite(model)
    except ValueError as error:
        assert model.n_trees > 1 and "without_calibration" in str(error)  # noqa: PT017, PT018
    else:
        assert_allclose(run_treelite(exported, cells).reshape(expected.shape), expected, atol=1e-11)


@pytest.mark.parametrize(
    "calibration", [power(5000, 0, [1e308] * 3), power(1e-9, 1e308, [5e-324, 1, 1e308])]
)
def test_onnx_stays_finite_where_the_model_does(calibration):
    model = forest_with(calibration)
    given = run_onnx(forestrs.to_onnx(model), {"X": X})["probabilities"]
    assert_allclose(given, model.predict_proba(X), rtol=1e-12, atol=1e-300, equal_nan=False)


def test_onnx_applies_a_threshold_after_the_calibration_and_describes_it():
    plain = forestrs.RandomForestClassifier(9, max_depth=2, random_state=0).fit(X, CLASSES > 0)
    plain = plain.model_.with_threshold(0.7, True)
    model = with_calibration(plain, calibration := power(2, 0.01, [4, 1]))
    exported = forestrs.to_onnx(model)
    assert_array_equal(run_onnx(exported, {"X": X})["label"], model.predict(X))
    assert (model.predict(X) != plain.predict(X)).any()
    metadata = {entry.key: entry.value for entry in exported.metadata_props}
    assert json.loads(metadata["forestrs.calibration"]) == calibration


@pytest.mark.parametrize(
    ("calibration", "settings"),
    [
        (line(2, 0.5, 0, 16), {}),
        (line(0, 1, 0, 16), {}),
        (line(99, 0, 0, 16), {}),
        (line(-4, 2, 0, 16), {"n_trees": 1}),
        (power(1, 0.1, [2, 2, 2]), {}),
        (power(1, 0.1, [2, 2, 2]), {"voting": "hard"}),
        (power(3, 0.1, [1, 2, 3]), {"n_trees": 1}),
    ],
)
def test_a_calibration_that_commutes_with_the_average_goes_into_the_leaves(calibration, settings):
    model = forest_with(calibration, **settings)
    expected = slots(model, X)
    given = run_treelite(forestrs.to_treelite(model), X)
    assert_allclose(given.reshape(expected.shape), expected, rtol=1e-12)
    assert_allclose(slots(forestrs.to_sklearn(model, X), X), expected, rtol=1e-12)


@pytest.mark.parametrize("export", [forestrs.to_treelite, forestrs.to_sklearn])
@pytest.mark.parametrize(
    "calibration",
    [line(-4, 1, 0, 16), line(4, 1, 0, 16), power(2, 0, [1, 1, 1]), power(1, 0, [1, 1, 2])],
)
def test_any_other_is_refused_with_a_remedy_that_works(export, calibration):
    model = forest_with(calibration)
    with pytest.raises(ValueError, match=r"has a calibration.*without_calibration\(\)"):
        export(model)
    plain = model.without_calibration()
    exported, expected = export(plain), slots(plain, X)
    given = slots(exported, X) if export is forestrs.to_sklearn else run_treelite(exported, X)
    assert_allclose(given.reshape(expected.shape), expected, rtol=1e-12)
