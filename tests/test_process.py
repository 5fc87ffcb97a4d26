"""What needs a process of its own: signals, memory limits and the choice of kernels."""

import os
import subprocess
import sys
import textwrap

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def run(code, **environment):
    code = "import numpy as np, forestrs\nrng = np.random.default_rng(0)\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_scalar_kernels_grow_the_same_trees():
    code = """
        import hashlib, pickle
        X = rng.normal(size=(12_000, 24))
        X[:, 1:6] = np.round(X[:, 1:6] * 3)
        y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
        X[::7, 2] = np.nan
        weights = rng.random(len(X))
        shared = dict(n_estimators=1, categorical_features=[3], max_features=7, random_state=0)
        cases = [("Regressor", c, np.abs(y)) for c in ("squared_error", "poisson")]
        labels = [np.round(y * 9) % n_classes for n_classes in (2, 5, 20)]
        cases += [("Classifier", c, own) for c in ("gini", "entropy") for own in labels]
        for task, criterion, target in cases:
            for kind, leaf in (("RandomForest", 1), ("RandomForest", 5), ("ExtraTrees", 1)):
                forest = getattr(forestrs, kind + task)(criterion=criterion, **shared)
                model = forest.set_params(min_samples_leaf=leaf).fit(X, target, weights).model_
                print(hashlib.sha256(pickle.dumps(model)).hexdigest())
    """
    hashes = run(code).split()
    assert len(set(hashes)) == 24
    assert run(code, FORESTRS_SIMD="off").split() == hashes


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_inside_one_tree_and_changes_nothing(n_jobs):
    # Alternating classes make a chain of a million nodes, which would take hours.
    code = f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.arange(2e6)[:, None]
        y = np.arange(len(X)) % 2
        tree = forestrs.DecisionTreeClassifier(n_jobs={n_jobs}).fit(X[:4], y[:4])
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            tree.fit(X, y)
        except KeyboardInterrupt:
            print(tree.get_n_leaves(), tree.fit(X[:6], y[:6]).get_n_leaves())
    """
    assert run(code) == "4 6"


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize("params", ["", "min_samples_leaf=2", "categorical_features=[0]"])
def test_running_out_of_memory_raises_and_the_interpreter_lives(params):
    code = f"""
        import resource
        X, y = rng.integers(50, size=(50_000, 3)), rng.normal(size=50_000)
        forest = forestrs.RandomForestRegressor(2, n_jobs=2, {params}).fit(X, y)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (50 << 20), -1))
        try:
            forest.set_params(n_estimators=100_000).fit(X, y)
        except MemoryError as error:
            print(len(forest), forest.predict(X[:5]).shape, error)
    """
    assert run(code).startswith("2 (5,) Out of memory")


@posix_only
def test_omp_num_threads_caps_the_default():
    assert run("print(forestrs._core.default_threads())", OMP_NUM_THREADS="1") == "1"
