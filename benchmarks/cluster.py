"""Measure forestrs.dask on local worker processes: python cluster.py [--size S] [PART...]

memory   trains and scores on Parquet files of over 3 times a worker's memory limit
speedup  times a fit of over a minute on 1 and on 2 one-thread workers; the best of two each
scaling  measures unit costs, and prints the table of docs/dask.md that they imply

`--size` scales the files, the length of the fit and the table that the costs are measured on.
From size 1 up, the exit status says whether the first two parts met their targets.
"""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from fit import peak_megabytes
from timing import timed

import forestrs
import forestrs.dask
from forestrs.dask._memory import Size
from forestrs.dask._partitions import Rows

COLUMNS = [f"x{at}" for at in range(20)]
FILE_ROWS = 125_000
MEMORY_LIMIT = 600e6
FIT_SECONDS = 70

# The job and the cluster that the scaling table is calculated for.
TREES, TREES_PER_BATCH, SAMPLE_ROWS, PARTITION_ROWS = 800, 8, 1_000_000, 2_000_000
WORKER = {"nthreads": 4, "memory_limit": 16e9}
LINK_BYTES_PER_SECOND = 125e6
CLUSTERS = [(10**7, 1), (10**7, 10), (10**8, 10), (10**8, 100), (10**9, 10), (10**9, 100)]


def table(seed, n_rows):
    """Random numbers, which no file format compresses, and a noisy class."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((n_rows, len(COLUMNS))), columns=COLUMNS)
    signal = np.sin(np.pi * frame.x0 * frame.x1) + 2 * (frame.x2 - 0.5) ** 2 + frame.x3
    return frame.assign(y=(signal + rng.normal(0, 0.1, n_rows) > 1.2).astype(int))


def forest(n_trees, **parameters):
    return forestrs.RandomForestClassifier(
        n_trees, min_samples_leaf=20, random_state=0, **parameters
    )


def start_cluster(n_workers, memory_limit):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


def warm_up(client, n_workers):
    """Has every worker do its imports."""
    client.wait_for_workers(n_workers)
    frame = table(0, 100)
    forestrs.dask.fit(forest(n_workers), frame[COLUMNS], frame.y, client)


def write_files(folder, n_bytes):
    written, n_files = 0, 0
    while written < n_bytes:
        path = folder / f"{n_files:05}.parquet"
        table(n_files, FILE_ROWS).to_parquet(path, use_dictionary=False)
        written, n_files = written + path.stat().st_size, n_files + 1
    return written, n_files * FILE_ROWS


def memory(size):
    with (
        tempfile.TemporaryDirectory() as folder,
        start_cluster(2, MEMORY_LIMIT) as cluster,
        Client(cluster) as client,
    ):
        n_bytes, n_rows = write_files(Path(folder), 3 * MEMORY_LIMIT * size)
        print(
            f"{n_rows:,} rows in {n_bytes / 1e9:.2f} GB of Parquet: "
            f"{n_bytes / MEMORY_LIMIT:.2f} times a worker's limit of {MEMORY_LIMIT / 1e6:.0f} MB"
        )
        warm_up(client, 2)
        before = set(client.nthreads())
        frame = dd.read_parquet(folder)
        X, y = frame[COLUMNS], frame.y
        fit_time, fitted = timed(forestrs.dask.fit, forest(32), X, y, max_rows_per_batch=100_000)
        score_time, accuracy = timed((forestrs.dask.predict(fitted, X) == y).mean().compute)
        peak = max(client.run(peak_megabytes).values()) * 2**20
        n_restarted = len(before - set(client.nthreads()))
    print(f"fit {fit_time:.1f} s, score {score_time:.1f} s, accuracy {accuracy:.4f}")
    print(f"peak worker memory {peak / 1e6:.0f} MB, workers restarted: {n_restarted} (target 0)")
    return n_restarted == 0


def costs_of_growing(frame, n_trees):
    """One thread's seconds to rank the columns and to grow a tree, and a forest of `n_trees`."""
    X, y = frame[COLUMNS], frame.y
    stump, _ = timed(forest(1, max_depth=1, n_jobs=1).fit, X, y)
    several, fitted = timed(forest(n_trees, n_jobs=1).fit, X, y)
    return stump, (several - stump) / n_trees, fitted


def speedup(size):
    frame = table(0, 200_000)
    n_trees = 2 * math.ceil(FIT_SECONDS * size / costs_of_growing(frame, 8)[1] / 2)
    seconds, predictions = {1: math.inf, 2: math.inf}, []
    for n_workers in (1, 2, 1, 2):
        with start_cluster(n_workers, 4e9) as cluster, Client(cluster) as client:
            warm_up(client, n_workers)
            elapsed, fitted = timed(forestrs.dask.fit, forest(n_trees), frame[COLUMNS], frame.y)
        print(f"{n_trees} trees, {len(frame):,} rows, {n_workers} worker(s): {elapsed:.1f} s")
        seconds[n_workers] = min(seconds[n_workers], elapsed)
        predictions.append(fitted.predict_proba(frame[:1000]))
    ratio = seconds[1] / seconds[2]
    is_same = all(np.array_equal(own, predictions[0]) for own in predictions)
    print(f"speed-up {ratio:.2f} (target 1.7 on a fit of 60 s or more), same result: {is_same}")
    return ratio >= 1.7 and seconds[1] >= 60 and is_same


def scheduling_costs():
    """The client's and scheduler's seconds per partition and per piece, with tiny partitions."""
    n_parts, seconds = 30, []
    frame = dd.from_map(table, range(n_parts), n_rows=20)
    with start_cluster(1, 4e9) as cluster, Client(cluster) as client:
        warm_up(client, 1)
        for n_batches in (1, 11):
            start = time.process_time()
            forestrs.dask.fit(
                forest(n_batches), frame[COLUMNS], frame.y, max_rows_per_batch=99, trees_per_batch=1
            )
            seconds.append((time.process_time() - start) / n_parts)
    return seconds[0], (seconds[1] - seconds[0]) / 10


def scaling(size):
    n_rows = int(SAMPLE_ROWS * size)
    frame = table(0, n_rows)
    rank, grow, fitted = costs_of_growing(frame, TREES_PER_BATCH)
    rank, grow = rank / n_rows, grow / n_rows
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(f"{folder}/table", use_dictionary=False)
        read = timed(pd.read_parquet, f"{folder}/table", use_threads=False)[0] / n_rows
        fitted.save(f"{folder}/model")
        tree_bytes = Path(folder, "model").stat().st_size / len(fitted) * SAMPLE_ROWS / n_rows
        load = timed(forestrs.load, f"{folder}/model")[0] / len(fitted) * SAMPLE_ROWS / n_rows
    pick = timed(frame.take, np.arange(0, n_rows, 10))[0] / (n_rows / 10)
    one, several = (timed(own.model_.predict, frame, 1)[0] for own in (fitted[0], fitted))
    score = (several - one) / (len(fitted) - 1) / n_rows
    per_partition, per_piece = scheduling_costs()
    row = Size.of(Rows(frame[COLUMNS], frame.y))
    row_bytes = row.n_bytes / n_rows

    print(f"| Unit cost, on one thread and {n_rows:,} rows | Measured |\n|---|---|")
    for name, value in {
        "Read a row from Parquet": f"{read * 1e9:.0f} ns",
        "Copy a row into a sample": f"{pick * 1e9:.0f} ns",
        "Rank a row, once per batch": f"{rank * 1e9:.0f} ns",
        "Grow a tree, per row": f"{grow * 1e9:.0f} ns",
        "Score a row, per tree": f"{score * 1e9:.0f} ns",
        "Load a tree of a whole sample": f"{load * 1e3:.1f} ms ({tree_bytes / 1e6:.2f} MB)",
        "Schedule a partition, per pass": f"{per_partition * 1e3:.1f} ms",
        "Schedule a partition's piece of a sample": f"{per_piece * 1e3:.1f} ms",
    }.items():
        print(f"| {name} | {value} |")

    print("\n| Rows | Workers | Passes | Fit | Score | Memory per worker | Read | Traffic |")
    print("|---" * 8 + "|")
    n_batches, threads = TREES // TREES_PER_BATCH, WORKER["nthreads"]
    sample_bytes, forest_bytes = SAMPLE_ROWS * row_bytes, TREES * tree_bytes
    fetching = forest_bytes / LINK_BYTES_PER_SECOND + TREES * load
    for total_rows, n_workers in CLUSTERS:
        rounds = math.ceil(n_batches / n_workers)
        held = min(int(row.room([WORKER]) / SAMPLE_ROWS), rounds)
        passes = 1 + math.ceil(rounds / held)
        n_parts = total_rows / PARTITION_ROWS
        rows_per_thread = math.ceil(n_parts / (n_workers * threads)) * PARTITION_ROWS
        reading = rows_per_thread * max(read, threads * row_bytes / LINK_BYTES_PER_SECOND)
        fit_time = (
            passes * (reading + n_parts * per_partition)
            + n_batches * (n_parts * per_piece + rows_per_thread / total_rows * SAMPLE_ROWS * pick)
            + rounds * sample_bytes / LINK_BYTES_PER_SECOND
            + rounds * SAMPLE_ROWS * (rank + TREES_PER_BATCH * grow) / threads
            + fetching
        )
        score_time = reading + rows_per_thread * TREES * score + fetching
        in_use = (
            SAMPLE_ROWS * row.bytes_per_row(threads)
            + (held - 1) * sample_bytes
            + threads * PARTITION_ROWS * row_bytes
        )
        traffic = n_batches * sample_bytes * (1 - 1 / n_workers) + forest_bytes
        print(
            f"| {total_rows:,} | {n_workers} | {passes} | {fit_time / 60:.1f} min "
            f"| {score_time / 60:.1f} min | {in_use / 1e9:.1f} GB "
            f"| {passes * total_rows * row_bytes / 1e9:.0f} GB | {traffic / 1e9:.1f} GB |"
        )
    return True


PARTS = {"memory": memory, "speedup": speedup, "scaling": scaling}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--size", type=float, default=1.0)
    args = parser.parse_args()
    missed = []
    for name in args.parts:
        print(f"\n## {name}", flush=True)
        if not PARTS[name](args.size):
            missed.append(name)
    if missed and args.size >= 1:
        sys.exit(f"Missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
