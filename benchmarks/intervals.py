"""How well 90% intervals cover the held-out third of real tables: python intervals.py [TABLE...]

Rows are also cut into fifths, by the spread of the trees, and the worst fifth's coverage is shown.
The score is Winkler's: the length, plus 20 times any miss. It is a share of that of intervals of
one length, from the same out-of-bag errors, so lower is better.
"""

import argparse
from statistics import geometric_mean

import accuracy
import numpy as np

import forestrs

COVERAGE = 0.9
TAIL = (1 - COVERAGE) / 2
TABLES = [name for name, own in (accuracy.TABLES | accuracy.OTHERS).items() if not own[3]]


def misses(bounds, y):
    return np.maximum(bounds[:, 0] - y, 0) + np.maximum(y - bounds[:, 1], 0)


def score(bounds, y):
    return np.mean(bounds[:, 1] - bounds[:, 0] + misses(bounds, y) / TAIL)


def measure(name, n_trees):
    """The held-out rows; and lists of coverages, worst fifths and scores."""
    X, y, X_test, y_test, _ = accuracy.load(name)
    forest = forestrs.RandomForestRegressor(n_trees, oob_score=True, quantiles=True, random_state=0)
    ours = forest.fit(X, y).predict_interval(X_test, COVERAGE)
    quantiles = forest.predict_quantiles(X_test, [TAIL, 1 - TAIL])
    half = np.quantile(np.abs(y - forest.oob_prediction_), COVERAGE)
    even = forest.predict(X_test)[:, None] + [-half, half]
    spreads = np.std([tree.predict(X_test) for tree in forest], axis=0)
    fifths = np.array_split(np.argsort(spreads), 5)
    held = [misses(bounds, y_test) == 0 for bounds in (ours, quantiles, even)]
    auto = forestrs.AutoForestRegressor().fit(X, y).predict_interval(X_test, COVERAGE)
    return (
        len(y_test),
        [held[0].mean(), np.mean(misses(auto, y_test) == 0), held[1].mean()],
        [min(own[fifth].mean() for fifth in fifths) for own in (held[0], held[2])],
        [score(bounds, y_test) / score(even, y_test) for bounds in (ours, quantiles)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--trees", type=int, default=100)
    args = parser.parse_args()
    print(
        "| Table | Held-out rows | Covered | Auto forest | By quantiles | Worst fifth "
        "| At one length | Score | Of quantiles |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    every_score = []
    for name in args.tables:
        n_rows, covered, worst, scores = measure(name, args.trees)
        cells = [f"{share:.1%}" for share in covered + worst] + [f"{own:.2f}" for own in scores]
        print(f"| {name} | {n_rows:,} | {' | '.join(cells)} |", flush=True)
        every_score.append(scores)
    means = (f"{geometric_mean(own):.2f}" for own in zip(*every_score, strict=True))
    print(f"| Geometric mean | | | | | | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
