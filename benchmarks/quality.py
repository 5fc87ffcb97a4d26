"""Compare test scores with scikit-learn's over five seeds: python quality.py TABLE...

The forests are those of `fit.py`. A score is accuracy, or R² for regression.
"""

import sys

import datasets
import fit
import numpy as np


def scores(peer, table):
    X, y, X_test, y_test = datasets.load(table)
    forests = (fit.build(peer, fit.TREES.get(table, 100), y, seed) for seed in range(5))
    found = [forest.fit(X, y).score(X_test, y_test) for forest in forests]
    return np.mean(found), np.std(found, ddof=1)


def main():
    print(
        "| Table | forestrs | scikit-learn | Difference, in scikit-learn's sd |\n|---|--:|--:|--:|"
    )
    for table in sys.argv[1:] or datasets.TABLES:
        ours, theirs = scores("forestrs", table), scores("sklearn", table)
        line = "| {} | {:.4f} ± {:.4f} | {:.4f} ± {:.4f} | {:+.1f} |"
        print(line.format(table, *ours, *theirs, (ours[0] - theirs[0]) / theirs[1]), flush=True)


if __name__ == "__main__":
    main()
