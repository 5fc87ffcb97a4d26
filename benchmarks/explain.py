"""Measure explanations beside the peers: python explain.py [PART...] [--tables a,b]

shap         One 10-tree scikit-learn forest per table, on one thread. Each library gets the same
             trees. "setup" is shap's TreeExplainer; forestrs prepares the trees in its first call,
             so its time for the 64 rows includes that. "difference" is the largest from shap.
deep         How far the values are from adding up, on a path of 200 distinct columns.
permutation  Out-of-bag importance beside scikit-learn's permutation_importance: one repeat on the
             diamonds training rows, with forests of the same size and the same threads.
quantiles    The share of held-out diamonds whose price is within the predicted interval.
"""

import argparse

import datasets
import numpy as np
import shap
from sklearn import ensemble, inspection, tree
from timing import timed

import forestrs
from forestrs import explain

ROWS = 64


def one_row_seconds(call, rows):
    return np.median([timed(call, rows[at : at + 1])[0] for at in range(5)])


def compare_shap(table):
    X, y, X_test, _ = datasets.load(table)
    task = "Classifier" if y.dtype.kind == "i" else "Regressor"
    forest = getattr(ensemble, f"RandomForest{task}")(10, n_jobs=2, random_state=0).fit(X, y)
    converted, rows = forestrs.from_sklearn(forest).set_params(n_jobs=1), X_test[:ROWS]
    setup, explainer = timed(shap.TreeExplainer, forest)
    calls = [
        lambda rows: explainer.shap_values(rows, check_additivity=False),
        lambda rows: explain(converted, rows).values,
    ]
    (theirs, expected), (ours, values) = (timed(call, rows) for call in calls)
    their_row, our_row = (one_row_seconds(call, rows) for call in calls)
    print(
        f"{table:9} ms per row: shap {theirs / ROWS * 1e3:.3f} (+ {setup * 1e3:.0f} setup), "
        f"forestrs {ours / ROWS * 1e3:.3f} ({theirs / ours:.0f}x);  "
        f"one row: {their_row * 1e3:.2f}, {our_row * 1e3:.2f} ({their_row / our_row:.1f}x);  "
        f"difference {np.abs(values - expected).max():.1e}"
    )


def shap_speed(options):
    for table in options.tables.split(","):
        compare_shap(table)


def deep_path(_options):
    # Each split can peel off only one row of the identity matrix.
    X, y = np.eye(201, 200), np.random.default_rng(0).random(201)
    chain = tree.DecisionTreeRegressor(random_state=0).fit(X, y)
    explainer, ours = shap.TreeExplainer(chain), explain(forestrs.from_sklearn(chain), X)
    theirs = explainer.expected_value + explainer.shap_values(X, check_additivity=False).sum(axis=1)
    errors = [np.abs(sums - y).max() for sums in (theirs, ours.base_values + ours.values.sum(1))]
    print("depth {}  error: shap {:.1e}, forestrs {:.1e}".format(chain.get_depth(), *errors))


def permutation(options):
    X, y, _, _ = datasets.load("diamonds")
    settings = {"n_estimators": options.trees, "n_jobs": options.threads, "random_state": 0}
    peer = ensemble.RandomForestRegressor(**settings).fit(X, y)
    forest = forestrs.RandomForestRegressor(**settings).fit(X, y)
    theirs, _ = timed(inspection.permutation_importance, peer, X, y, n_repeats=1, random_state=0)
    ours, _ = timed(forest.oob_permutation_importance, X, y)
    print(f"permutation  s: scikit-learn {theirs:.2f}, forestrs {ours:.3f} ({theirs / ours:.1f}x)")


def quantiles(options):
    X, y, X_test, y_test = datasets.load("diamonds")
    forest = forestrs.RandomForestRegressor(
        options.trees, quantiles=True, n_jobs=options.threads, random_state=0
    ).fit(X, y)
    for level in (0.5, 0.9):
        seconds, bounds = timed(
            forest.predict_quantiles, X_test, [0.5 - level / 2, 0.5 + level / 2]
        )
        covered = np.mean((bounds[:, 0] <= y_test) & (y_test <= bounds[:, 1]))
        print(
            f"{level:.0%} interval covers {covered:.1%} of {len(y_test)} rows, "
            f"at {seconds / len(y_test) * 1e6:.1f} us per row"
        )


PARTS = {"shap": shap_speed, "deep": deep_path, "permutation": permutation, "quantiles": quantiles}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--tables", default="credit,diamonds,fashion", help="for shap")
    parser.add_argument("--trees", type=int, default=100, help="for permutation and quantiles")
    parser.add_argument("--threads", type=int, default=2, help="for permutation and quantiles")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
