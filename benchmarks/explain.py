"""Measure explanations beside the peers: python explain.py [PART...] [--tables a,b]

shap         One 10-tree scikit-learn forest per table, on one thread. Each library gets the same
             trees. "setup" is shap's TreeExplainer; forestrs prepares the trees in its first call,
             so its time for the 64 rows includes that. "difference" is the largest from shap.
background   Interventional SHAP values against 100 and 1,000 rows, and
interactions SHAP interactions: the same forests, beside shap and shapiq. Each figure is the least
             time of three interleaved rounds, after a call that lets each library prepare.
             shapiq explains one class, and the others all. shap is left out where its 16-bit node
             numbers cannot hold the trees, or where one row would take minutes.
deep         How far the values are from adding up, on a path of 200 distinct columns.
permutation  Out-of-bag importance beside scikit-learn's permutation_importance: one repeat on the
             diamonds training rows, with forests of the same size and the same threads.
quantiles    The share of held-out diamonds whose price is within the predicted interval.
"""

import argparse
import time
from functools import cache, partial

import datasets
import numpy as np
import shap
import shapiq
from sklearn import ensemble, inspection, tree
from threadpoolctl import threadpool_limits
from timing import timed

import forestrs
from forestrs import explain, explain_interactions

ROWS = 64


def one_row_seconds(call, rows):
    return np.median([timed(call, rows[at : at + 1])[0] for at in range(5)])


@cache
def forests(table):
    """A full-depth forest, its conversion, its training rows and the rows to explain."""
    X, y, X_test, _ = datasets.load(table)
    task = "Classifier" if y.dtype.kind == "i" else "Regressor"
    forest = getattr(ensemble, f"RandomForest{task}")(10, n_jobs=2, random_state=0).fit(X, y)
    converted = forestrs.from_sklearn(forest.set_params(n_jobs=1)).set_params(n_jobs=1)
    return forest, converted, X, X_test[:ROWS]


def compare_shap(table):
    forest, converted, _, rows = forests(table)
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


@threadpool_limits.wrap(limits=1)
def race(title, calls, batches):
    """Prints each library's milliseconds per row, on each list of batches."""
    for call in calls.values():
        call(batches[0][0])
    for own in batches:
        best = dict.fromkeys(calls, np.inf)
        for name, call in list(calls.items()) * 3:
            # One round shows that shap is far behind, and more would take minutes.
            if name == "shap" and 3 * best["shapiq"] < best[name] < np.inf:
                continue
            start = time.perf_counter()
            for batch in own:
                call(batch)
            best[name] = min(best[name], (time.perf_counter() - start) * 1e3 / sum(map(len, own)))
        times = ", ".join(f"{name} {ms:.3f}" for name, ms in best.items())
        ours = best.pop("forestrs")
        ratio = min(best.values()) / ours
        print(f"{title}, {len(own[0]):2} at once  ms per row: {times} ({ratio:.1f}x)", flush=True)


def singly_and_together(rows):
    return [np.split(rows[:5], 5), [rows[:16]]]


def last_output(forest):
    """The class that shapiq explains, and where to find it in forestrs' values."""
    return (len(forest.classes_) - 1, (..., -1)) if hasattr(forest, "classes_") else (None, ...)


def background_speed(options):
    for table in options.tables.split(","):
        for size in 100, 1000:
            compare_background(table, size)


def compare_background(table, size):
    forest, converted, X, rows = forests(table)
    (output, where), background = last_output(forest), X[:size]
    peer = shapiq.TreeExplainer(
        forest, mode="interventional", reference_dataset=background, class_index=output
    )
    calls = {
        "shapiq": peer.explain_X,
        "forestrs": partial(explain, converted, background=background),
    }
    if max(own.tree_.node_count for own in forest.estimators_) < 2**15:
        masker = shap.maskers.Independent(background, max_samples=size)
        calls["shap"] = partial(
            shap.TreeExplainer(forest, masker).shap_values, check_additivity=False
        )
    race(f"{table:9} against {size:4}", calls, singly_and_together(rows))
    ours = calls["forestrs"](rows[:1]).values[0][where]
    print(
        f"{'':9} difference {np.abs(peer.explain(rows[0]).get_n_order_values(1) - ours).max():.1e}"
    )


def interaction_speed(options):
    for table in options.tables.split(","):
        forest, converted, X, rows = forests(table)
        (output, where), is_wide = last_output(forest), X.shape[1] > 100
        peer = shapiq.TreeExplainer(forest, index="SII", max_order=2, class_index=output)
        calls = {"shapiq": peer.explain_X, "forestrs": partial(explain_interactions, converted)}
        if not is_wide:
            calls["shap"] = shap.TreeExplainer(forest).shap_interaction_values
        race(f"{table:9} interactions", calls, singly_and_together(rows))
        ours = 2 * calls["forestrs"](rows[:1]).values[0][where]
        difference = np.triu(peer.explain(rows[0]).get_n_order_values(2) - ours, 1)
        print(f"{'':9} difference {np.abs(difference).max():.1e}")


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


PARTS = {
    "shap": shap_speed,
    "background": background_speed,
    "interactions": interaction_speed,
    "deep": deep_path,
    "permutation": permutation,
    "quantiles": quantiles,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--tables", default="credit,diamonds,fashion", help="for SHAP")
    parser.add_argument("--trees", type=int, default=100, help="for permutation and quantiles")
    parser.add_argument("--threads", type=int, default=2, help="for permutation and quantiles")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
