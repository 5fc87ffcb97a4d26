"""Time each feature beside the peers that have it: python paths.py [WORD...]

Every case runs on 2 threads. A peer that cannot read a raw frame gets the same data as an array of
codes, and is not charged for the coding.
"""

import argparse
from functools import cache

import datasets
import numpy as np
import polars as pl
import sklearn.ensemble
import sklearn.tree
import sklearnex.ensemble
from peer import THREADS, onnx_predictor, to_onnx
from scipy import sparse
from timing import best_seconds

import forestrs

BOTH, ONLY_SKLEARN = ("onedal", "sklearn"), ("sklearn",)
MODULES = {"forestrs": forestrs, "sklearn": sklearn.ensemble, "onedal": sklearnex.ensemble}


@cache
def synthetic(rows=40_000, columns=16):
    """Skewed, rounded and continuous columns, and a positive target."""
    rng = np.random.default_rng(7)
    X = rng.normal(size=(rows, columns))
    X[:, 1::4], X[:, 2::4] = np.exp(X[:, 1::4]), np.round(X[:, 2::4] * 4)
    signal = X[:, 0] + np.log(X[:, 1]) * X[:, 3] + np.abs(X[:, 2]) / 4
    return X.astype("float32"), np.exp((signal + rng.normal(size=rows) / 2) / 4)


def numbers(**size):
    return synthetic(**size)


def classes(count=2, **size):
    X, y = synthetic(**size)
    return X, np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def changed(data, change):
    return change(data[0]), *data[1:]


def many_levels():
    X, y = classes()
    levels = np.random.default_rng(0).integers(5_000, size=len(y)) * 2 + (X[:, 0] > 0)
    frame = pl.DataFrame(X).with_columns(level=pl.Series([f"L{level}" for level in levels]))
    return frame, y


def sparse_table():
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 50_000), density=0.001, format="csc", dtype="float32", rng=rng)
    return X, (X @ rng.normal(size=50_000) > 0).astype(int)


def several_outputs():
    X, y = numbers()
    return X, np.c_[y, np.log(y) + X[:, 4], X[:, 5]]


def weighted():
    X, y = classes()
    return X, y, np.random.default_rng(0).uniform(0.1, 2, len(y))


RFC, RFR = "RandomForestClassifier", "RandomForestRegressor"
# name: (estimator, trees, parameters, data, peers)
FITS = {
    "float32": (RFC, 30, {}, classes, BOTH),
    "float64": (RFC, 30, {}, lambda: changed(classes(), lambda X: X * np.float64(np.pi)), BOTH),
    "Fortran order": (RFC, 30, {}, lambda: changed(classes(), np.asfortranarray), BOTH),
    "regression": (RFR, 10, {}, numbers, BOTH),
    "200 rows": (RFC, 100, {}, lambda: classes(rows=200), BOTH),
    "100 classes": (RFC, 10, {}, lambda: classes(100), BOTH),
    "10,000 levels": (RFC, 30, {}, many_levels, BOTH),
    "raw credit, pandas": (RFC, 100, {}, lambda: datasets.raw("credit"), BOTH),
    "raw cut, pandas": (RFC, 100, {}, lambda: datasets.raw("cut"), BOTH),
    "raw diamonds, Polars": (
        RFR,
        100,
        {},
        lambda: changed(datasets.raw("diamonds"), pl.from_pandas),
        BOTH,
    ),
    "fractional weights": (RFC, 30, {"bootstrap": False}, weighted, BOTH),
    "max_depth=8": (RFC, 100, {"max_depth": 8}, classes, BOTH),
    "min_samples_leaf=20": (RFR, 20, {"min_samples_leaf": 20}, numbers, BOTH),
    "out-of-bag score": (RFC, 50, {"oob_score": True}, classes, BOTH),
    "best-first growth": (RFR, 20, {"max_leaf_nodes": 500}, numbers, BOTH),
    "extra trees, classes": ("ExtraTreesClassifier", 30, {}, classes, BOTH),
    "extra trees, numbers": ("ExtraTreesRegressor", 10, {}, numbers, BOTH),
    "entropy": (RFC, 20, {"criterion": "entropy"}, lambda: classes(3), ONLY_SKLEARN),
    "poisson": (RFR, 4, {"criterion": "poisson"}, numbers, ONLY_SKLEARN),
    "absolute_error": (RFR, 2, {"criterion": "absolute_error"}, numbers, ONLY_SKLEARN),
    "several outputs": (RFR, 4, {}, several_outputs, ONLY_SKLEARN),
    "monotonic constraints": (
        RFR,
        6,
        {"monotonic_cst": [1, 0, 1] + [0] * 13},
        numbers,
        ONLY_SKLEARN,
    ),
    "sparse 20,000 x 50,000": (RFC, 6, {}, sparse_table, ONLY_SKLEARN),
    "one large tree": (
        "DecisionTreeClassifier",
        None,
        {},
        lambda: classes(rows=200_000),
        ONLY_SKLEARN,
    ),
}


def build(peer, name, trees, params):
    if trees is None:
        return getattr(forestrs if peer == "forestrs" else sklearn.tree, name)(
            random_state=0, **params
        )
    return getattr(MODULES[peer], name)(trees, n_jobs=THREADS, random_state=0, **params)


def time_fit(name, trees, params, data, peers):
    X, *rest = data()
    array = datasets.as_codes(X) if hasattr(X, "columns") else X
    times = {
        peer: best_seconds(lambda peer=peer: build(peer, name, trees, params).fit(array, *rest))
        for peer in peers
    }
    ours = build("forestrs", name, trees, params)
    if array is not X:
        times["forestrs on the array"] = best_seconds(lambda: ours.fit(array, *rest))
    return best_seconds(lambda: ours.fit(X, *rest)), times


def time_batch(rows, frame=None):
    """Predicts from a 100-tree forest of raw credit, or of its codes, beside onnxruntime."""
    raw, y = datasets.raw("credit")
    array = datasets.as_codes(raw)
    theirs = build("sklearn", RFC, 100, {}).fit(array, y)
    session = onnx_predictor(to_onnx(theirs))
    ours = build("forestrs", RFC, 100, {}).fit(raw, y) if frame else forestrs.from_sklearn(theirs)
    X = frame(raw[:rows]) if frame else array[:rows]
    return best_seconds(lambda: ours.predict_proba(X)), {
        "onnxruntime": best_seconds(lambda: session(array[:rows]))
    }


BATCHES = {
    "predict 10 rows": (10,),
    "predict 100 rows": (100,),
    "predict 4,000 rows, raw pandas": (4_000, lambda frame: frame),
    "predict 4,000 rows, raw Polars": (4_000, pl.from_pandas),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one")
    words = parser.parse_args().words or [""]
    print("| Case | forestrs, ms | Peers, ms | Fastest peer / forestrs |\n|---|--:|---|--:|")
    for cases, measure in ((FITS, time_fit), (BATCHES, time_batch)):
        for case, arguments in cases.items():
            if any(word in case for word in words):
                ours, others = measure(*arguments)
                listed = ", ".join(f"{peer} {1e3 * value:.4g}" for peer, value in others.items())
                best = min(value for peer, value in others.items() if "forestrs" not in peer)
                print(f"| {case} | {1e3 * ours:.4g} | {listed} | {best / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
