"""Fit the largest tables at ten times their rows, and ten times their columns: python scale.py

Each fit is a fresh process on 2 threads, under a cap on its address space.
"""

import json
import resource
import sys

import datasets
import fit
import numpy as np

CAP = 8 << 30
# name: (rows, columns, trees)
TABLES = {"dense1m": (1_000_000, 28, 2), "wide": (1_000, 20_000, 100)}


def child(rows, columns, trees):
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    X, y = datasets.noisy_classes(int(rows), int(columns))
    print(json.dumps(fit.time_fit(fit.build("forestrs", int(trees), y), X, y)))


def main():
    print("| Rows | Columns | Trees | Seconds | Extra MB | Time and memory, relative |")
    print("|--:|--:|--:|--:|--:|---|")
    for rows, columns, trees in TABLES.values():
        first = None
        for shape in ((rows, columns), (10 * rows, columns), (rows, 10 * columns)):
            figures = np.array(fit.in_child(__file__, *shape, trees))
            first = figures if first is None else first
            line = "| {:,} | {:,} | {} | {:.2f} | {:.0f} | {:.1f}x, {:.1f}x |"
            print(line.format(*shape, trees, *figures, *figures / first), flush=True)


if __name__ == "__main__":
    child(*sys.argv[2:]) if "--child" in sys.argv else main()
