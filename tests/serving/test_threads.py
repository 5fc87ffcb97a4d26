"""Many threads on one model or estimator get what one thread gets.

On free-threaded Python they truly run at once: see `make test-free-threaded`.
"""

import io
import pickle
import subprocess
import sys
import sysconfig
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from model_zoo import fitted, new_rows, raw_table, records
from numpy.testing import assert_equal
from sklearn.base import clone

import forestrs

pytestmark = pytest.mark.slow

N_THREADS = 8
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# One for the fast walker, and one for the general one.
NAMES = ["random_forest_classifier", "cart_classifier"]

FRAME = new_rows()
RECORDS = records(FRAME)
LONG_FRAME = pd.concat([FRAME] * 20)


@pytest.fixture(autouse=True)
def _threads_interleave():
    """A GIL changes hands as often as it can, and a free-threaded build must not have one."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)
    assert not (IS_FREE_THREADED and sys._is_gil_enabled())


def at_once(work):
    """The results of `work(0)`, `work(1)` and so on, from threads that start together."""
    barrier = threading.Barrier(N_THREADS)

    def start(thread):
        barrier.wait()
        return work(thread)

    with ThreadPoolExecutor(N_THREADS) as pool:
        return list(pool.map(start, range(N_THREADS)))


def saved(model):
    stream = io.BytesIO()
    model.save(stream)
    return stream.getvalue()


SHARED_CALLS = {
    "predict": lambda own: own.predict(FRAME),
    "long frame": lambda own: own.predict_proba(LONG_FRAME),
    "records": lambda own: own.predict_proba(RECORDS),
    "apply": lambda own: own.apply(FRAME),
    "explain": lambda own: forestrs.explain(own, FRAME[:20]).values,
    "importances": lambda own: own.feature_importances_,
    "save": saved,
}
MODEL_CALLS = SHARED_CALLS | {
    "own threads": lambda model: model.predict_proba(LONG_FRAME, n_jobs=3),
    "predict_one": lambda model: [model.predict_one(record) for record in RECORDS],
    "predict_proba_one": lambda model: [model.predict_proba_one(record) for record in RECORDS],
    "encode": lambda model: model.encode(FRAME),
}
ESTIMATOR_CALLS = SHARED_CALLS | {
    "trees": lambda own: [tree.tree_.threshold for tree in getattr(own, "estimators_", [own])],
    "pickle": lambda own: pickle.loads(pickle.dumps(own)).predict_proba(FRAME),
}


@pytest.fixture(params=[(name, kind) for name in NAMES for kind in ("model", "estimator")], ids=str)
def subject(request):
    """A way to make an unused copy, the calls to try on it, and what each gives to one thread."""
    name, kind = request.param
    is_model = kind == "model"
    pickled = pickle.dumps(fitted(name).model_ if is_model else fitted(name))
    calls = MODEL_CALLS if is_model else ESTIMATOR_CALLS
    expected = {label: call(pickle.loads(pickled)) for label, call in calls.items()}
    return lambda: pickle.loads(pickled), calls, expected


def test_threads_race_to_make_the_first_call(subject):
    unused, calls, expected = subject
    for label, call in [*calls.items()] * 3:
        shared = unused()
        for answer in at_once(lambda _, call=call, shared=shared: call(shared)):
            assert_equal(answer, expected[label], label)


def test_threads_make_different_calls_at_once(subject):
    unused, calls, expected = subject
    shared = unused()

    def work(thread):
        for label in np.random.default_rng(thread).permutation([*calls] * 3):
            assert_equal(calls[label](shared), expected[label], label)

    at_once(work)


def test_each_thread_gets_the_answers_to_its_own_rows():
    model = fitted("random_forest_regressor").model_
    expected = model.predict(FRAME)

    def work(thread):
        rows = slice(thread, None, N_THREADS)
        for _ in range(20):
            assert_equal(model.predict(RECORDS[rows]), expected[rows])
            assert [model.predict_one(record) for record in RECORDS[rows]] == [*expected[rows]]

    at_once(work)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot replace a file that is open")
def test_threads_save_to_one_path_and_always_load_a_whole_model(tmp_path):
    models, path = [fitted(name).model_ for name in NAMES], tmp_path / "shared.forest"
    whole = {model.to_bytes() for model in models}

    def work(thread):
        for _ in range(10):
            models[thread % len(models)].save(path)
            assert forestrs.load(path).to_bytes() in whole

    at_once(work)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_fits_side_by_side_equal_fits_in_turn(n_jobs):
    frame, score = raw_table(3000, seed=0)
    template = forestrs.RandomForestRegressor(8, n_jobs=n_jobs)

    def fit(seed):
        forest = clone(template).set_params(random_state=seed).fit(frame, score)
        return forest.model_.to_bytes(), forest.predict(frame).tobytes()

    assert at_once(fit) == [fit(seed) for seed in range(N_THREADS)]


def run(code):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_threads_race_to_import_the_lazy_names():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import forestrs
        names = "RandomForestClassifier C45Classifier explain evaluate export_text from_sklearn"
        with ThreadPoolExecutor(12) as pool:
            found = pool.map(lambda name: getattr(forestrs, name).__name__, names.split() * 2)
            assert list(found) == names.split() * 2
    """
    run(code)


@pytest.mark.skipif(not IS_FREE_THREADED, reason="needs free-threaded Python")
def test_importing_forestrs_leaves_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)  # which would force it off
    assert run("import forestrs, sys; print(sys._is_gil_enabled())") == "False"
