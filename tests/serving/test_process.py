"""What needs a process of its own: signals, memory limits and the choice of kernels."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def run(code, **environment):
    code = "import numpy as np, forestrs\nrng = np.random.default_rng(0)\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_scalar_kernels_grow_the_same_trees():
    support = Path(__file__).parents[1] / "support"
    code = f"""
        import runpy, sys
        sys.path.insert(0, {str(support)!r})
        runpy.run_module("seeded_fits", run_name="__main__")
    """
    fits = run(code).splitlines()
    assert len({line.split()[1] for line in fits}) == len(fits) > 50
    assert run(code, FORESTRS_SIMD="off").splitlines() == fits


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


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "forestrs.DecisionTreeClassifier(n_jobs=1).fit(chain, chain[:, 0] % 2)",
        "divided.predict(blank)",
        "divided.decision_path(blank)",
        "forestrs.explain(divided, blank, 'path')",
    ],
)
def test_ctrl_c_stops_work_that_looked_brief(call):
    """Small inputs, on which each call takes many times longer than the engine expects."""
    code = f"""
        import signal
        chain, blank = np.arange(90_000.0)[:, None], np.full((4000, 8), np.nan)
        X = rng.normal(size=(60_000, 8))
        divided = forestrs.RandomForestRegressor(3, missing="fractional", n_jobs=1).fit(X, X[:, 0])
        signals = []
        def interrupt(*_):
            # Signals merge until they are handled, so only a watched call sees several.
            signals.append(divided.predict_one(X[0].tolist()))
            if len(signals) == 3:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.1)
        try:
            {call}
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run(code) == "stopped"


@pytest.mark.parametrize(
    "call",
    [
        "tree.predict_one({'day': day})",
        "tree.predict_one(collections.UserDict(day=day))",
        "tree.predict([{'day': day}] * 3)",
        "tree.model_.levels",
        "forestrs.RandomForestRegressor(500, verbose=1).fit(X, X[:, 0])",
    ],
)
def test_the_process_exits_while_daemon_threads_are_at_work(call):
    code = f"""
        import collections, datetime, threading, time
        day, X = datetime.date(2024, 6, 1), rng.normal(size=(3000, 2))
        tree = forestrs.DecisionTreeClassifier(categorical_features=["day"])
        tree.fit({{"day": [day, day.replace(2025)]}}, [0, 1])
        def work():
            while True:
                {call}
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print(threading.active_count() > 4)
    """
    assert run(code) == "True"


@posix_only
def test_a_child_forked_during_a_first_call_can_make_that_call():
    code = """
        import os, pandas, signal, sys, threading, time
        X = pandas.DataFrame(rng.normal(size=(30_000, 3))).add_prefix("x")
        data = forestrs.RandomForestRegressor(20).fit(X, X["x0"]).model_.to_bytes()
        sys.setswitchinterval(1e-5)
        statuses = set()
        for attempt in range(20):
            model, rows = forestrs.load(data), X[:5]
            thread = threading.Thread(target=model.apply, args=(rows,))
            thread.start()
            time.sleep(attempt * 1e-4)
            if not (child := os.fork()):
                signal.alarm(20)
                os._exit(len(model.apply(rows)))
            statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            thread.join()
        print(statuses)
    """
    assert run(code) == "{5}"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on threads")
def test_work_goes_on_where_no_thread_can_start():
    code = """
        import os, resource, threading
        X = rng.normal(size=(20_000, 5))
        forest = forestrs.RandomForestRegressor(8, n_jobs=1, random_state=0).fit(X, X[:, 0])
        expected = forest.predict(X)
        resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
        if os.geteuid() == 0:  # Root is exempt from that limit.
            os.setuid(65534)
        try:
            threading.Thread().start()
        except RuntimeError:
            print((forest.set_params(n_jobs=3).fit(X, X[:, 0]).predict(X) == expected).all())
    """
    assert run(code) == "True"


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_no_call_dies_for_lack_of_memory(tmp_path):
    script = Path(__file__).with_name("memory_sweep.py")
    # Without these, freed memory stays mapped and hides the limit.
    tuning = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "131072", "RUST_BACKTRACE": "0"}
    command = [sys.executable, script, "1", "4", "12", "28", "48"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | tuning, capture_output=True, text=True, timeout=280
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.parametrize(
    "imports", ["import threadpoolctl, forestrs", "import forestrs, threadpoolctl"]
)
@pytest.mark.parametrize("user_api", [None, "openmp"])
def test_threadpoolctl_caps_the_default_in_either_order_of_imports(imports, user_api):
    code = f"""
        {imports}
        before = forestrs._core.default_threads()
        with threadpoolctl.threadpool_limits(1, {user_api!r}):
            assert forestrs._core.default_threads() == 1
        assert forestrs._core.default_threads() == before
        (own,) = (i for i in threadpoolctl.threadpool_info() if i["internal_api"] == "forestrs")
        assert own["num_threads"] == before
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True, timeout=100)


def test_a_progress_bar_needs_no_standard_error():
    code = """
        import sys
        sys.stderr = None
        print(forestrs.DecisionTreeRegressor(verbose=1).fit([[0], [1]], [0, 1]).get_n_leaves())
    """
    assert run(code) == "2"
