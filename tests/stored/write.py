"""Stores a model of each kind, with its answers, for every later release to open.

Run `make stored` after adding a kind of model or raising the format version. It only adds files:
one that is there stands for the release that wrote it.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from model_zoo import ESTIMATORS, fitted, new_rows, raw_table, records
from scenarios import line, power, with_calibration
from sklearn.ensemble import RandomForestClassifier
from stored.answers import answers

import forestrs

N_ROWS = 80


def models():
    """The name, fitted estimator or model, and unseen rows of each."""
    rows = new_rows(12)
    for name in ESTIMATORS:
        yield name, fitted(name, N_ROWS), rows
    frame, score = raw_table(N_ROWS, seed=0)
    forest = forestrs.RandomForestClassifier(5, random_state=0).fit(frame, score > 4.5)
    yield "threshold", forest.model_.with_threshold(0.2, positive=True), rows
    sharper = with_calibration(forest.model_, power(1.7, 0.001, [1.0, 2.5]))
    yield "calibrated_classes", sharper.with_threshold(0.3, positive=True), rows
    forest = forestrs.RandomForestRegressor(3, max_depth=4, random_state=0).fit(frame, score)
    yield "calibrated_numbers", with_calibration(forest.model_, line(-1.5, 1.5, 2.0, 5.0)), rows
    numbers = ["income", "member"]
    # Best-first growth numbers the nodes out of preorder.
    theirs = RandomForestClassifier(2, max_leaf_nodes=8, random_state=0)
    yield (
        "imported",
        forestrs.from_sklearn(theirs.fit(frame[numbers].to_numpy(float), score > 3)),
        (rows[numbers].set_axis(["x0", "x1"], axis=1)),
    )
    strict = forestrs.DecisionTreeRegressor(missing="error", criterion="poisson", random_state=0)
    yield "no_gaps", strict.fit(frame[["member"]], np.exp(score)), rows[["member"]]
    forest = forestrs.ExtraTreesRegressor(2, max_depth=3, quantiles=True, random_state=0)
    targets, weights = np.column_stack([score, -score]), np.linspace(0, 1, N_ROWS)
    yield "weighted_quantiles", forest.fit(frame, targets, weights), rows
    forest = forestrs.RandomForestRegressor(30, max_depth=2, oob_score=True, random_state=0)
    yield "prediction_intervals", forest.fit(frame, score), rows
    emails = [f"user{at}@example.com" for at in range(N_ROWS)]
    yield "left_out", forestrs.CARTRegressor().fit(frame.assign(email=emails), score), rows
    frame_of_many, score_of_many = raw_table(600, seed=0)
    deep_sets = forestrs.DecisionTreeRegressor(max_depth=3, random_state=0)
    yield "many_levels", deep_sets.fit(frame_of_many[["city"]], score_of_many), rows[["city"]]
    times = pd.DataFrame(
        {
            "day": frame["joined"].dt.date,
            "moment": frame["joined"][::-1].dt.tz_localize("UTC").array,
            "tenure": pd.to_timedelta(frame["income"].round(2), "D"),
        }
    )
    tree = forestrs.DecisionTreeRegressor(random_state=0)
    yield "times", tree.fit(times[12:], pd.Series(score[12:], name="score")), times[:12]


def main():
    for name, estimator, rows in models():
        model = getattr(estimator, "model_", estimator)
        version = int.from_bytes(model.to_bytes()[8:12], "little")
        path = Path(__file__).parent / f"v{version}" / f"{name}.forest"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            model.save(path)
            as_json = json.loads(json.dumps(records(rows), default=lambda time: time.isoformat()))
            expected = {"records": as_json, "answers": answers(model, as_json)}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
            print(path)


if __name__ == "__main__":
    main()
