"""Whichever library writes a table, the command line predicts as Python does from the original."""

import csv
import datetime as dt
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import forestrs
from reference.cases import examples

pytestmark = pytest.mark.filterwarnings("ignore::forestrs.DataWarning")

PIECES = [*"ab ,;|\t\"'\\#%=\n", "\r\n", "é", "颜", "\u2028", "\x1a", "''", '""', "N Sync"]
# No reader could tell these from other things, so only a model that knows them reads them right.
DECEPTIVE = ["NA", "null", "?", "007", "7", "1e5", "true", "2024-01-01", " pad", "pad "]
START = dt.datetime(2024, 3, 30, 22)


def texts(rng, n, *, is_deceptive):
    """Distinct texts, which begin and end in any character that is not trimmed."""
    drawn = {"".join(rng.choice(PIECES, rng.integers(1, 6))).strip() or "c" for _ in range(n)}
    drawn |= set(rng.choice(DECEPTIVE, 3).tolist()) if is_deceptive else set()
    return sorted(drawn)


COLUMNS = {
    "float": lambda rng, n: (rng.normal(size=n) * 10.0 ** rng.integers(-20, 20)).tolist(),
    "whole": lambda rng, n: rng.integers(-5, 99, n).tolist(),
    "long": lambda rng, n: (rng.integers(1, 5, n) << 58).tolist(),
    "boolean": lambda rng, n: (rng.random(n) < 0.5).tolist(),
    "date": lambda rng, n: [START.date() + dt.timedelta(int(d)) for d in rng.integers(99, size=n)],
    "moment": lambda rng, n: [START + dt.timedelta(seconds=s) for s in rng.uniform(1, 1e5, n)],
    "zoned": lambda rng, n: [own.replace(tzinfo=dt.UTC) for own in COLUMNS["moment"](rng, n)],
    "duration": lambda rng, n: [dt.timedelta(hours=int(h)) for h in rng.integers(-50, 50, n)],
}


def draw_table(rng, *, is_deceptive, kinds):
    """Columns by name, as lists. The last is the target, so no row is empty."""
    n_rows = int(rng.choice([2, 9, 70, 600]))
    names = rng.permutation(texts(rng, 5, is_deceptive=is_deceptive)).tolist()
    table = {}
    for name in names:
        kind = rng.choice([*kinds, *["text"] * 6])
        levels = texts(rng, 6, is_deceptive=is_deceptive)
        cells = (
            COLUMNS[kind](rng, n_rows) if kind in COLUMNS else rng.choice(levels, n_rows).tolist()
        )
        is_missing = np.append(False, rng.random(n_rows - 1) < rng.choice([0, 0.3]))
        table[name] = [None if own else cell for cell, own in zip(cells, is_missing, strict=True)]
    table["target"] = rng.choice(texts(rng, 3, is_deceptive=False), n_rows).tolist()
    return table


def by_pandas(table, rng, delimiter):
    frame = pd.DataFrame({name: pd.array(cells) for name, cells in table.items()})
    quoting, end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), str(rng.choice(["\n", "\r\n"]))
    has_index = bool(rng.integers(2))
    return frame.to_csv(sep=delimiter, quoting=int(quoting), index=has_index, lineterminator=end)


def by_polars(table, rng, delimiter):
    style, has_mark = str(rng.choice(["necessary", "always", "non_numeric"])), bool(rng.integers(2))
    return pl.DataFrame(table).write_csv(
        separator=delimiter, quote_style=style, include_bom=has_mark
    )


def by_csv(table, rng, delimiter):
    quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]))
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([table, *zip(*table.values(), strict=True)])
    return file.getvalue()


@pytest.mark.parametrize("write", [by_pandas, by_polars, by_csv])
@pytest.mark.parametrize("fitted_by", ["Python", "the command line"])
@settings(examples(100), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1))
def test_a_file_predicts_as_its_table(run, write, fitted_by, seed):
    rng = np.random.default_rng(seed)
    kinds = [kind for kind in COLUMNS if (kind, write) != ("duration", by_polars)]  # It refuses.
    table = draw_table(rng, is_deceptive=fitted_by == "Python", kinds=kinds)
    text = write(table, rng, str(rng.choice([",", ",", ";", "\t", "|", " "])))
    X = {name: cells for name, cells in table.items() if name != "target"}
    forest = forestrs.RandomForestClassifier(3, random_state=0).fit(X, table["target"])
    Path("table.csv").write_bytes(text.encode())
    if fitted_by == "Python":
        forest.save("model")
    else:
        run("fit", "table.csv", "-t", "target", "-o", "model", "--trees", "3", "--cv", "0")
        assert forestrs.load("model").feature_kinds == forest.model_.feature_kinds
    rows = run("predict", "model", "table.csv", "--proba", "--verbatim", "--keep", "target").rows[
        1:
    ]
    assert [row[0] for row in rows] == table["target"]
    assert [row[1] for row in rows] == forest.predict(X).tolist()
    assert [list(map(float, row[2:])) for row in rows] == forest.predict_proba(X).tolist()
