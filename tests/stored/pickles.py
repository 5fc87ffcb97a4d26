"""Pickles of everything that users keep, and what each must go on saying.

At a release, store its own: `PYTHONPATH=tests:tests/support python tests/stored/pickles.py FOLDER`
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from model_zoo import fitted, new_rows, raw_table, slots
from sklearn.base import BaseEstimator, is_classifier

import forestrs

N_ROWS = 80
FROM_THE_ZOO = (
    "bagged_c45",
    "cart_regressor",
    "extra_trees_classifier",
    "helpers",
    "id3",
    "quantiles",
    "several_classes",
)


def training_rows(classifies):
    """The table, target and weights of the bagged forests below. One row in ten is heavy."""
    frame, score = raw_table(N_ROWS, seed=0)
    frame["grade"] = frame["grade"].cat.as_ordered()
    weights = np.where(np.arange(N_ROWS) % 10, 1.0, 9.0)
    return frame, score > 4.5 if classifies else score, weights


def things():
    kept = {name: fitted(name, N_ROWS) for name in FROM_THE_ZOO}
    (X, classes, weights), numbers = training_rows(True), training_rows(False)[1]
    bagged = {"n_estimators": 12, "max_depth": 3, "oob_score": True, "random_state": 0}
    balanced = forestrs.RandomForestClassifier(class_weight="balanced", **bagged).fit(X, classes)
    plain = forestrs.RandomForestRegressor(**bagged).fit(X, numbers)
    pruning = forestrs.CostComplexity(cv=3)
    return kept | {
        "bagged_plain": plain,
        "bagged_balanced": balanced,
        "bagged_weighted": forestrs.RandomForestRegressor(**bagged).fit(X, numbers, weights),
        "pruned": forestrs.CARTRegressor(pruning=pruning).fit(X, numbers),
        "unfitted": forestrs.C45Classifier(pruning=forestrs.ErrorBased(0.1)),
        "model": balanced.model_,
        "tree_view": plain[0].tree_,
        "class_report": forestrs.evaluate(balanced, X, classes),
        "three_class_report": forestrs.cross_validate(
            forestrs.CARTClassifier(), X, np.arange(N_ROWS) % 3, cv=2
        ),
        "number_report": forestrs.evaluate(plain, X, numbers),
        "explanation": forestrs.explain(plain, new_rows(3)),
    }


def answers(name, thing):
    """Plain values that JSON keeps exactly."""
    rows = new_rows(12)
    if isinstance(thing, forestrs.Report):
        return {"metrics": thing.metrics, "text": repr(thing)}
    if isinstance(thing, forestrs.Explanation):
        return {"values": thing.values.tolist(), "names": thing.feature_names}
    if name == "tree_view":
        return {"leaves": thing.apply(rows).tolist(), "levels": repr(thing.left_levels)}
    said = {"text": " ".join(repr(thing).split())}
    if isinstance(thing, BaseEstimator) and not hasattr(thing, "model_"):
        return said
    said |= {"slots": slots(thing, rows).tolist(), "leaves": thing.apply(rows).tolist()}
    for attribute in ("oob_score_", "oob_error_curve_", "cp_table_", "estimators_samples_"):
        if hasattr(thing, attribute):
            said[attribute] = np.asarray(getattr(thing, attribute)).tolist()
    if hasattr(thing, "oob_score_"):
        X, y, _ = training_rows(is_classifier(thing))
        scoring = "error_rate" if is_classifier(thing) else "mse"
        found = thing.oob_permutation_importance(X, y, scoring=scoring)
        said["importances"] = found.importances_mean.tolist()
    return json.loads(json.dumps(said))


if __name__ == "__main__":
    for name, thing in things().items():
        path = Path(sys.argv[1], f"{name}.pickle")
        path.write_bytes(pickle.dumps(thing))
        path.with_suffix(".json").write_text(json.dumps(answers(name, thing)) + "\n")
