"""A user's program, which test_typing.py runs and gives to each type checker.

A checker must reject the lines that end in `# wrong`, and no others. mypy lets any unknown
argument through to an untyped base class, such as scikit-learn's, so it misses `# unknown`.
"""

from typing import assert_type

import numpy as np

import forestrs
from forestrs import CostComplexity, MissingPolicy, RandomForestClassifier

X = {"plan": ["free", "free", "pro", "pro"] * 9, "age": [25, 52, None, 31] * 9}
y = ["leaves", "leaves", "stays", "stays"] * 9
prices = np.arange(36.0)


def classify() -> float:
    weights = {"leaves": 2, "stays": 1}
    forest = RandomForestClassifier(
        50, criterion="entropy", class_weight=weights, oob_score=True, random_state=0
    ).fit(X, y)
    assert_type(forest, RandomForestClassifier)
    assert_type(forest.model_, forestrs.Model)
    assert_type(forest.oob_score_, float)
    assert_type(forest.estimators_[0], forestrs.DecisionTreeClassifier)
    stays = forest.predict_proba(X)[:, 1]
    print(forest.classes_.tolist(), forest.n_classes_ + 1, forest.feature_names_in_[0])
    print(forest.oob_decision_function_[:, 1], forest.predict_log_proba(X).shape)
    print(forest.predict_proba_one({"plan": "pro", "age": None})["stays"])
    print([tree.predict_proba(X)[:, 1] for tree in forest], forest[0].tree_.feature, forest[:2])
    print(forest.oob_permutation_importance(X, y, scoring="auc").importances_mean.argmax())
    print(forest.set_params(max_depth=3).get_params()["max_depth"], forest.max_depth)
    return float(stays.mean())


def regress() -> None:
    policy = MissingPolicy("ignore", "branch", "branch")
    tree = forestrs.CARTRegressor(missing=policy, pruning=CostComplexity(cv=3, rule="min"))
    print(tree.fit(X, prices).cp_table_["xerror"], tree.get_depth() + tree.max_features_)
    forest = forestrs.ForestRegressor(tree, 5, quantiles=True, tree_weights=[1, 1, 2, 2, 3])
    print(forest.fit(X, prices).predict_quantiles(X, [0.1, 0.9])[:, 0])
    report = forestrs.cross_validate(tree, X, prices, cv=3)
    print(report.predicted - report.actual, report.metrics["rmse"] ** 2)


def serve() -> None:
    model = forestrs.load(forestrs.C45Classifier().fit(X, y).model_.to_bytes())
    print(model.predict_proba(X)[:, 1], model.classes_[0], model.predict_one(["pro", 40]))
    report = forestrs.evaluate(model, X, y)
    print(report.confusion_matrix.trace(), report.recall[0], report.classes[0])
    print(forestrs.explain(model, X, "path").values[0, :, 1], forestrs.__version__.split("."))
    print(forestrs.export_text(model, max_depth="auto").splitlines(), forestrs.dask.predict)


def mistakes() -> None:
    forestrs.RandomForrestClassifier()  # wrong
    RandomForestClassifier(criterion="gnii")  # wrong
    RandomForestClassifier(criterion="squared_error")  # wrong
    RandomForestClassifier(max_features="square root")  # wrong
    RandomForestClassifier(voting="majority")  # wrong
    RandomForestClassifier(n_estimators="100")  # wrong
    forestrs.DecisionTreeRegressor(criterion="gini")  # wrong
    forestrs.C45Classifier(missing="fractonal")  # wrong
    MissingPolicy(predict="stop")  # wrong
    forestrs.explain(None, X, method="lime")  # wrong
    print(forestrs.load("churn.forest").feature_name)  # wrong
    print(forestrs.evaluate(None, X, y).confusion)  # wrong
    RandomForestClassifier(n_estimator=100)  # unknown
    forestrs.DecisionTreeClassifier(5)  # unknown


if __name__ == "__main__":
    classify()
    regress()
    serve()
