"""A small table with a column of each kind, for the command line's tests."""

import datetime as dt

import numpy as np
import pandas as pd


def customers():
    random, n = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "plan": random.choice(["free", "pro", "Zürich team"], n),
            "age": pd.array([None if at % 9 == 4 else 18 + at * 7 % 50 for at in range(n)]),
            "spend": random.uniform(5, 2500, n).round(2),
            "joined": [dt.date(2023, 1, 1) + dt.timedelta(at * 37 % 500) for at in range(n)],
            "code": random.choice(["007", "012", "100"], n),
            "active": random.random(n) < 0.5,
        }
    )
    leaves = (table.spend > 1200) ^ (table.code == "007") ^ (table.joined > dt.date(2023, 12, 1))
    return table.assign(churn=np.where(leaves, "yes", "no"))


TABLE = customers()
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
FIT = ["fit", "table.csv", "-t", "churn", "-o", "model", "--trees", "30"]
