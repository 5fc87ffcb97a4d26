"""Time partial dependence beside scikit-learn's method="brute": python dependence.py [TABLE...]

Each library fits its own forest of 100 full-depth trees to the same array, and gets the same rows
and grid. Times are totals over the first eight columns, or for the two with most values as a pair.
"copied" gives forestrs scikit-learn's very trees, and "difference" is the largest on those.
"""

import argparse

import datasets
import numpy as np
from sklearn import ensemble, inspection
from timing import timed

import forestrs

N_COLUMNS, TRAINING_ROWS = 8, 40_000


def compare(name, peer, forest, rows, column_sets, n_points, kind):
    copy = forestrs.from_sklearn(peer)
    totals, difference = np.zeros(3), 0.0

    def ours(model, columns, grids):
        if len(columns) == 1:
            columns, grids = columns[0], grids[0]
        return getattr(forestrs.partial_dependence(model, rows, columns, grid=grids), kind)

    for columns in column_sets:
        options = {"method": "brute", "grid_resolution": n_points, "kind": kind}
        theirs, expected = timed(inspection.partial_dependence, peer, rows, columns, **options)
        grids = [grid.astype(rows.dtype) for grid in expected["grid_values"]]
        copied, values = timed(ours, copy, columns, grids)
        totals += theirs, timed(ours, forest, columns, grids)[0], copied
        # Of two classes, scikit-learn keeps only the second.
        values = values[..., -1] if hasattr(peer, "classes_") else values
        difference = max(difference, np.abs(values - expected[kind][-1]).max())
    theirs, own, copied = totals
    print(
        f"{name:20} {len(rows):6} rows  s: scikit-learn {theirs:7.2f}, forestrs {own:6.3f} "
        f"({theirs / own:.0f}x), copied {copied:6.3f} ({theirs / copied:.0f}x);  "
        f"difference {difference:.0e}",
        flush=True,
    )


def measure(table, threads):
    X, y, _, _ = datasets.load(table)
    X, y = X[:TRAINING_ROWS], y[:TRAINING_ROWS]
    task = "Classifier" if y.dtype.kind == "i" else "Regressor"
    forests = [
        getattr(library, f"RandomForest{task}")(100, n_jobs=threads, random_state=0).fit(X, y)
        for library in (ensemble, forestrs)
    ]
    columns = [[at] for at in range(N_COLUMNS)]
    pair = np.argsort([-len(np.unique(column)) for column in X.T])[:2].tolist()
    compare(table, *forests, X[:200], columns, 50, "average")
    compare(table, *forests, X[:10_000], columns, 50, "average")
    compare(f"{table}, each row", *forests, X[:2000], columns, 50, "individual")
    compare(f"{table}, a pair", *forests, X[:2000], [pair], 20, "average")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", default=["credit", "diamonds", "flights"])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for table in options.tables:
        measure(table, options.threads)


if __name__ == "__main__":
    main()
