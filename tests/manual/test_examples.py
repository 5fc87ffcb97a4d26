import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pandas as pd
import pytest
from model_zoo import fitted, new_rows, records, slots

import forestrs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run_rust(example, *arguments):
    """The lines that the example prints."""
    cargo = ["cargo", "run", "--quiet", "--locked", "-p", "forestrs-core", "--example", example]
    printed = subprocess.check_output([*cargo, "--", *arguments], cwd=ROOT, text=True, timeout=280)
    return printed.splitlines()


def last_numbers(lines):
    return [float(line.split()[-1]) for line in lines]


def as_text(value):
    if isinstance(value, pd.Timestamp):
        return (value - pd.Timestamp(0)) // pd.Timedelta(microseconds=1)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("name", ["random_forest_classifier", "several_numbers", "c45"])
def test_rust_predicts_the_same_bits_from_a_file_saved_here(name, tmp_path):
    estimator, frame, path = fitted(name), new_rows()[:6], tmp_path / "model.forest"
    estimator.save(path)
    for record, expected in zip(records(frame), slots(estimator, frame), strict=True):
        fields = [f"{column}={as_text(value)}" for column, value in reversed(record.items())]
        lines = run_rust("predict", path, *fields)
        if estimator.model_.is_classifier:
            assert lines.pop(0) == f"class: {estimator.predict_one(record)}"
        assert last_numbers(lines) == expected.tolist()


def test_a_forest_trained_in_rust_predicts_the_same_bits_here(tmp_path):
    leaves, stays = last_numbers(run_rust("train", tmp_path / "model.forest"))
    model = forestrs.load(tmp_path / "model.forest")
    assert model.predict_proba_one({"plan": "pro", "age": 41}) == {"leaves": leaves, "stays": stays}
    assert model.predict([["pro", 41], ["free", 20]]).tolist() == ["stays", "leaves"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    if os.name != "posix":
        pytest.skip("the server inherits its socket")
    path = tmp_path_factory.mktemp("service") / "model.forest"
    fitted("random_forest_classifier").save(path)
    # The socket listens before the server starts, so a request simply waits for it.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(listener.fileno())],
            cwd=ROOT / "examples",
            env=os.environ | {"FORESTRS_MODEL": str(path)},
            pass_fds=[listener.fileno()],
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client
    finally:
        server.kill()
        server.wait()


def requests(frame):
    return json.loads(json.dumps(records(frame), default=pd.Timestamp.isoformat))


def test_the_service_answers_as_the_model_does(service):
    forest, frame = fitted("random_forest_classifier"), new_rows()[:20]
    for request, record in zip(requests(frame), records(frame), strict=True):
        assert service.post("/predict", json=request).json() == {
            "prediction": forest.predict_one(record),
            "probabilities": forest.predict_proba_one(record),
        }


def test_the_service_names_a_bad_column(service):
    request = requests(new_rows()[:1])[0]
    lacking = {name: value for name, value in request.items() if name != "income"}
    for bad in (lacking, request | {"income": "much"}, request | {"income": "inf"}):
        response = service.post("/predict", json=bad)
        assert response.status_code == 422
        assert "income" in json.dumps(response.json()["detail"])
