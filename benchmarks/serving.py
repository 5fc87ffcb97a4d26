"""What a service pays for a default forest: python serving.py [frames|start] [TABLE...]

`frames` predicts a held-out fifth from raw pandas and Polars frames, while oneDAL gets a ready
array. `start` has fresh processes load a model and predict one row, beside scikit-learn's pickle.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from fit import build, in_child
from timing import best_seconds, timed

N_TREES = 100
START_TABLES = ["diamonds", "colleges", "movies", "votes", "stops", "flights"]


def frames(tables: list[str]) -> None:
    import polars as pl
    from predict import outputs

    print("| Table | Rows | Most levels | oneDAL, µs per row | pandas | Polars |")
    ratios = []
    for table in tables or datasets.MANY_LEVELS:
        frame, y = datasets.raw(table)
        X, is_new = datasets.as_codes(frame), np.random.default_rng(1).random(len(y)) < 0.2
        ours = build("forestrs", N_TREES, y).fit(frame[~is_new], y[~is_new])
        theirs = build("onedal", N_TREES, y).fit(X[~is_new], y[~is_new])
        new = frame[is_new].reset_index(drop=True)
        cases = [(theirs, X[is_new]), (ours, new), (ours, pl.from_pandas(new))]
        # The three take turns, so that a slow spell of the machine hits them alike.
        rounds = [[best_seconds(outputs(own), rows) for own, rows in cases] for _ in range(3)]
        peer, *own = 1e6 * np.min(rounds, axis=0) / len(new)
        ratios += [peer / micros for micros in own]
        cells = " | ".join(f"{micros:.2f} ({peer / micros:.1f}x)" for micros in own)
        n_levels = max(map(len, ours.model_.levels.values()))
        print(f"| {table} | {len(new):,} | {n_levels:,} | {peer:.2f} | {cells} |", flush=True)
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.2f}, least {min(ratios):.2f}\n")


def private_bytes() -> int:
    """The memory that no other process could share: that of no file."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def child(library: str, path: str) -> None:
    """Prints the seconds to the first answer, and the private bytes that it took."""
    row = pickle.loads(Path(f"{path}.row").read_bytes())
    if library == "sklearn":
        import sklearn.ensemble  # noqa: F401
    else:
        import forestrs

    def answer() -> Any:
        if library == "sklearn":
            with open(path, "rb") as file:
                model = pickle.load(file)
            return model, model.predict(row)
        model = forestrs.load(path, shared=library == "shared")
        return model, model.predict_one(row)

    before = private_bytes()
    seconds, _kept = timed(answer)
    print(json.dumps([seconds, private_bytes() - before]))


def start(tables: list[str]) -> None:
    print("| Table | Nodes | Bytes a node: file | private | with shared=True |", end=" ")
    print("First answer, ms | with shared=True | scikit-learn's nodes | ms | Ratio |")
    for table in tables or START_TABLES:
        frame, y = datasets.raw(table)
        X, n_trees = datasets.as_codes(frame), 20 if table == "flights" else N_TREES
        ours = build("forestrs", n_trees, y).fit(frame, y).model_
        theirs = build("sklearn", n_trees, y).fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            path, pickled = Path(folder, "model.forest"), Path(folder, "model.pickle")
            ours.save(path)
            pickled.write_bytes(pickle.dumps(theirs, pickle.HIGHEST_PROTOCOL))
            Path(f"{path}.row").write_bytes(pickle.dumps(frame[:1].to_dict("records")[0]))
            Path(f"{pickled}.row").write_bytes(pickle.dumps(X[:1]))
            cases = [("forestrs", path), ("shared", path), ("sklearn", pickled)]
            runs = [[in_child(__file__, *case) for case in cases] for _ in range(5)]
            n_bytes = path.stat().st_size
        (own, private), (shared, unshared), (peer, _) = np.min(runs, axis=0)
        sizes = " | ".join(f"{size / ours.n_nodes:.1f}" for size in (n_bytes, private, unshared))
        n_theirs = sum(tree.tree_.node_count for tree in theirs.estimators_)
        print(
            f"| {table} | {ours.n_nodes:,} | {sizes} | {1e3 * own:.0f} | {1e3 * shared:.0f} "
            f"| {n_theirs:,} | {1e3 * peer:.0f} | {peer / own:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    if "--child" in sys.argv:
        child(*sys.argv[2:])
    else:
        for part in sys.argv[1:2] or ["frames", "start"]:
            {"frames": frames, "start": start}[part](sys.argv[2:])
