"""A raw table, and an estimator for each kind of model that the library can grow."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from forestrs import (
    AutoForestClassifier,
    AutoForestRegressor,
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    ForestClassifier,
    ForestRegressor,
    ID3Classifier,
    MissingPolicy,
    RandomForestClassifier,
    RandomForestRegressor,
)

OWN_BRANCH = MissingPolicy("ignore", "branch", "branch")
HALT = MissingPolicy("ignore", "ignore", "halt")
INFER = MissingPolicy("infer", "infer", "infer")

# In these a missing value goes one fixed way at each split, or stops there.
FIXED_ROUTES = {
    "decision_tree_classifier": DecisionTreeClassifier(),
    "decision_tree_regressor": DecisionTreeRegressor(),
    "extra_tree_classifier": ExtraTreeClassifier(),
    "extra_tree_regressor": ExtraTreeRegressor(),
    "random_forest_classifier": RandomForestClassifier(6, min_samples_leaf=3),
    "random_forest_regressor": RandomForestRegressor(6),
    "extra_trees_classifier": ExtraTreesClassifier(6),
    "extra_trees_regressor": ExtraTreesRegressor(6),
    "hard_voting": RandomForestClassifier(6, min_samples_leaf=4, voting="hard"),
    "tree_weights": RandomForestRegressor(4, tree_weights=[1, 0, 2, 3]),
    "weighted_hard_voting": RandomForestClassifier(4, voting="hard", tree_weights=[1, 2, 4, 7]),
    "class_weights": RandomForestClassifier(3, bootstrap=False, class_weight="balanced"),
    "medians": DecisionTreeRegressor(criterion="absolute_error", min_samples_leaf=4),
    "multiway": ForestClassifier(C45Classifier(missing="fill", pruning=None), n_estimators=3),
    "intervals": ID3Classifier(binning="quantile", missing="learn"),
    "own_branch": DecisionTreeRegressor(missing=OWN_BRANCH),
    "multiway_own_branch": ID3Classifier(binning="uniform", missing=OWN_BRANCH),
    "halt": ForestRegressor(DecisionTreeRegressor(missing=HALT), n_estimators=3),
    "multiway_halt": ID3Classifier(missing=MissingPolicy("ignore", "branch", "halt")),
    "no_surrogates": CARTRegressor(max_surrogates=0, pruning=None),
    "one_leaf": RandomForestClassifier(2, min_samples_split=10_000),
    "several_classes": RandomForestClassifier(4, min_samples_leaf=2),
    "several_numbers": RandomForestRegressor(4),
    "quantiles": RandomForestRegressor(3, min_samples_leaf=5, quantiles=True),
    "shrunk_classes": RandomForestClassifier(4, shrinkage=5.0),
    "shrunk_halt": DecisionTreeRegressor(missing=HALT, shrinkage=5.0),
    "ordered": RandomForestClassifier(4, min_samples_leaf=2),
    "ordered_multiway": C45Classifier(missing="fill", pruning=None),
}
OTHER_ROUTES = {
    "id3": ID3Classifier(),
    "c45": C45Classifier(),
    "bagged_c45": ForestClassifier(C45Classifier(max_features=3), n_estimators=3, voting="hard"),
    "cart_classifier": CARTClassifier(),
    "cart_regressor": CARTRegressor(),
    "helpers": ForestClassifier(DecisionTreeClassifier(missing=INFER), n_estimators=2),
}
CALIBRATED = {
    "auto_classifier": AutoForestClassifier(max_trees=24),
    "auto_regressor": AutoForestRegressor(max_trees=24),
}
ESTIMATORS = FIXED_ROUTES | OTHER_ROUTES | CALIBRATED


def raw_table(n_rows, seed):
    """Columns of every kind, most with missing values, and a number that depends on them all."""
    rng = np.random.default_rng(seed)
    draws = {
        "income": rng.normal(size=n_rows),
        "plan": rng.integers(4, size=n_rows),
        "city": rng.integers(80, size=n_rows),
        "grade": rng.integers(5, size=n_rows),
        "member": rng.integers(2, size=n_rows),
        "joined": rng.integers(400, size=n_rows),
    }
    score = draws["income"] + draws["plan"] % 2 + np.sin(draws["city"]) + draws["grade"] % 3
    score += draws["member"] + draws["joined"] / 300 + rng.normal(size=n_rows) / 3
    frame = pd.DataFrame(
        {
            "income": draws["income"],
            "plan": np.array(["free", "pro", "team", "défi"])[draws["plan"]],
            "city": [f"city {number}" for number in draws["city"]],
            "grade": pd.Categorical(10 * draws["grade"]),
            "member": draws["member"].astype(bool),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(draws["joined"], "D"),
        }
    )
    for name in ("income", "plan", "city", "grade", "joined"):
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.1)
    return frame, score


def new_rows(n_rows=300):
    """Rows that no model was fitted to, some with an unseen level."""
    frame, _ = raw_table(n_rows, seed=1)
    frame.loc[::11, "plan"] = "unseen"
    return frame


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@cache
def fitted(name, n_rows=500):
    frame, score = raw_table(n_rows, seed=0)
    if name.startswith("ordered"):
        frame["grade"] = frame["grade"].cat.set_categories([40, 0, 5, 10, 30, 20], ordered=True)
    estimator = clone(ESTIMATORS[name]).set_params(random_state=0)
    # The declared order, which settles ties, is not the sorted one.
    grades = pd.cut(score, [-np.inf, 2, 3.3, np.inf], labels=["low", "mid", "high"])
    target = {
        "several_classes": np.column_stack([grades.codes, score > 3]),
        "several_numbers": np.column_stack([score, score**2]),
    }.get(name, pd.Series(grades) if is_classifier(estimator) else score)
    return estimator.fit(frame, target)


def summed(model, X):
    """What explanations add up to: `slots`, but before a calibration of classes."""
    own = model.model_
    return slots(own.without_calibration() if own.is_classifier else own, X)


def slots(model, X):
    """Rows by probabilities or numbers, output after output."""
    if not hasattr(model, "classes_"):
        return model.predict(X).reshape(-1, model.n_outputs_)
    probabilities = model.predict_proba(X)
    return np.hstack(probabilities) if isinstance(probabilities, list) else probabilities
