"""Makes each kind of call under a range of memory limits, and prints those that kill the process.

`test_process.py` runs this with `MALLOC_ARENA_MAX=1`, so that no reserved heap hides the limit.
"""

import os
import pickle
import resource
import signal
import sys
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor as ScikitLearnTree

import forestrs
from forestrs import CostComplexity, DecisionTreeClassifier, DecisionTreeRegressor

MEGABYTES = [int(size) for size in sys.argv[1:]]


def survives(call, megabytes):
    if not (child := os.fork()):
        signal.alarm(60)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()  # noqa: SIM115
        resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20),) * 2)
        status = 1
        try:
            call()
            status = 0
        except MemoryError:
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def calls():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 3))
    X[:, 2] = rng.integers(40, size=len(X))
    y, classes, some = X[:, 0] + X[:, 1], rng.integers(5, size=len(X)), slice(60_000)
    holed = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    forest = forestrs.RandomForestRegressor(12, quantiles=True, random_state=0)
    forest.fit(X[some], y[some]).predict(X[:9])
    tree = DecisionTreeRegressor().fit(X, y)
    mixed = DecisionTreeClassifier(categorical_features=[2], min_samples_leaf=2).fit(X, classes)
    theirs = ScikitLearnTree().fit(X[some], y[some])
    names = {"name": [f"name {at}" for at in range(200_000)]}
    lookup = DecisionTreeRegressor(categorical_features=["name"], max_depth=3)
    lookup.fit(names, y[:200_000])
    for name, model in {"forest": forest, "tree": tree, "mixed": mixed}.items():
        data = model.model_.to_bytes()
        yield f"{name}.predict", partial(model.predict, X)
        yield f"{name}.apply", partial(model.apply, X)
        yield f"{name}.decision_path", partial(model.decision_path, X[:30_000])
        yield f"{name}.feature_importances_", partial(getattr, model, "feature_importances_")
        yield f"{name}.tree_", partial(getattr, model[0] if model is forest else model, "tree_")
        yield f"{name}.save", partial(model.save, "model.forest")
        yield f"{name}: pickle", partial(pickle.dumps, model)
        yield f"{name}: load", partial(forestrs.load, data)
        for method in ("shap", "path"):
            yield f"{name}: {method}", partial(forestrs.explain, model, X[:2], method)
    yield "quantiles", partial(forest.predict_quantiles, X[some], [0.1, 0.9])
    yield "proximity", partial(forest.proximity, X[some])
    yield "importance", partial(forest.oob_permutation_importance, X[some], y[some])
    yield "samples", partial(getattr, forest, "estimators_samples_")
    yield "from_sklearn", partial(forestrs.from_sklearn, theirs)
    yield "many levels: fit", partial(lookup.fit, names, y[:200_000])
    yield "many levels: predict", partial(lookup.predict, names)
    yield "many levels: levels", partial(getattr, lookup.model_, "levels")
    yield "many levels: load", partial(forestrs.load, lookup.model_.to_bytes())
    yield "pruning path", partial(tree.cost_complexity_pruning_path, X[some], y[some])
    yield "sparse", partial(DecisionTreeRegressor(max_depth=3).fit, sparse.csc_array(X), y)
    bagged = forestrs.RandomForestRegressor(2, max_depth=3, oob_score=True, quantiles=True)
    yield "out of bag", partial(bagged.fit, X, y, rng.random(len(X)))
    for settings in [
        {"missing": "fill", "categorical_features": [2]},
        {"missing": "surrogate"},
        {"missing": "fractional", "pruning": "error_based"},
        {"max_bins": 16},
        {"binning": "mdl"},
        {"max_leaf_nodes": 6},
        {"pruning": "reduced_error"},
        {"pruning": CostComplexity(cv=2)},
    ]:
        fit = DecisionTreeClassifier(max_depth=2, **settings).fit
        yield f"fit with {settings}", partial(fit, holed, classes)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, call in list(calls()):
        if fatal := [size for size in MEGABYTES if not survives(call, size)]:
            print(name, fatal, flush=True)
