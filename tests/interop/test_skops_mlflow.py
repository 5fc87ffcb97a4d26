"""skops and MLflow store estimators, and need trust in no more types than the manual lists."""

import os

import numpy as np
import pytest
from hypothesis import given
from model_zoo import ESTIMATORS, HALT, fitted, new_rows, raw_table, slots
from numpy.testing import assert_array_equal
from scenarios import scenarios
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skops import io
from skops.io.exceptions import UntrustedTypesFoundException

import forestrs
from forestrs import CostComplexity, ErrorBased, MissingPolicy, ReducedError
from reference.cases import examples

X, SCORE = raw_table(200, seed=0)
POLICIES = MissingPolicy | ErrorBased | ReducedError | CostComplexity


def trusted(estimator):
    """By the table in docs/export.md."""
    things = [estimator, estimator.model_, getattr(estimator, "estimator_", estimator)]
    things += [own for own in estimator.get_params().values() if isinstance(own, POLICIES)]
    return sorted({f"forestrs.{type(thing).__name__}" for thing in things})


def round_trip(estimator):
    data = io.dumps(estimator)
    assert io.get_untrusted_types(data=data) == trusted(estimator)
    return io.loads(data, trusted=trusted(estimator))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_skops_keeps_each_kind_of_model(name):
    estimator = fitted(name)
    copy = round_trip(estimator)
    assert repr(copy) == repr(estimator)
    assert copy.model_.to_bytes() == estimator.model_.to_bytes()
    assert_array_equal(copy.predict(new_rows()), estimator.predict(new_rows()))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(30)
@given(scenarios())
def test_skops_keeps_any_estimator(scenario):
    estimator = scenario.fit()
    copy = round_trip(estimator)
    assert_array_equal(slots(copy, scenario.batch), slots(estimator, scenario.batch))
    copy.fit(scenario.X, scenario.y, scenario.weights, groups=scenario.groups)
    assert copy.model_.to_bytes() == estimator.model_.to_bytes()


def test_skops_keeps_what_a_fit_left_beside_the_model():
    weights = np.linspace(1, 3, len(X))
    forest = forestrs.RandomForestRegressor(30, oob_score=True, warm_start=True, random_state=0)
    forest.fit(X, SCORE, weights).estimators_[0].tree_  # noqa: B018
    copy = round_trip(forest)
    assert_array_equal(copy.estimators_samples_, forest.estimators_samples_)
    for own in (copy, forest):
        own.set_params(n_estimators=35).fit(X, SCORE, weights)
    assert_array_equal(round_trip(copy).oob_prediction_, forest.oob_prediction_)
    tree = forestrs.CARTRegressor(pruning=CostComplexity(cv=3)).fit(X, SCORE)
    assert_array_equal(round_trip(tree).cp_table_, tree.cp_table_)


def test_skops_loads_nothing_on_less_trust():
    with pytest.raises(UntrustedTypesFoundException, match=r"forestrs\.Model"):
        io.loads(io.dumps(fitted("c45")), trusted=["forestrs.C45Classifier"])


def test_a_stored_model_is_checked_as_a_model_file_is():
    build, (data,) = fitted("c45").model_.__reduce__()
    with pytest.raises(ValueError, match="Cannot read the model"):
        build(data[:-5])


@pytest.fixture(scope="module")
def mlflow():
    # MLflow reads this when it is imported, and again for as long as the process lives.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow.pyfunc
    import mlflow.sklearn

    return mlflow


@pytest.mark.slow
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        forestrs.RandomForestClassifier(5),
        forestrs.C45Classifier(pruning=ErrorBased(0.1), missing=HALT),
        forestrs.ForestClassifier(forestrs.CARTClassifier(pruning=ReducedError()), 3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_mlflow_serves_raw_frames_from_its_default_format(mlflow, estimator, in_pipeline, tmp_path):
    model = make_pipeline(FunctionTransformer(), estimator) if in_pipeline else estimator
    model.fit(X, np.where(SCORE > 3, "high", "low"))
    path, rows = str(tmp_path / "model"), new_rows()
    mlflow.sklearn.save_model(
        model, path, skops_trusted_types=trusted(estimator), pip_requirements=["forestrs"]
    )
    served = mlflow.pyfunc.load_model(path)
    assert served.metadata.flavors["sklearn"]["serialization_format"] == "skops"
    assert_array_equal(served.predict(rows), model.predict(rows))
    assert_array_equal(mlflow.sklearn.load_model(path).predict_proba(rows), slots(estimator, rows))
