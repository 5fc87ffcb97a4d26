"""Fits forestrs and the reference to one table, and compares the trees node by node."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import forestrs
from forestrs._nodes import Nodes

from .criteria import winners
from .grow import grow, helper_task, infer, prepare
from .missing import predict
from .model import FILL, FRACTIONAL, PRESETS, UNKNOWN, MissingRule, Node, Question, Rules, Surrogate

ESTIMATORS = {
    ("standard", True): forestrs.DecisionTreeClassifier,
    ("standard", False): forestrs.DecisionTreeRegressor,
    ("id3", True): forestrs.ID3Classifier,
    ("c45", True): forestrs.C45Classifier,
    ("cart", True): forestrs.CARTClassifier,
    ("cart", False): forestrs.CARTRegressor,
}
NAMED_POLICIES = {"fractional": FRACTIONAL, "fill": FILL}
IMPURITY_LIMITS = ("min_impurity", "min_impurity_decrease", "ccp_alpha")


class Pair:
    """One table and one set of parameters, in the forms that each learner takes."""

    def __init__(self, table, rules, parameters, target_exponent=0, weight_exponent=0):
        self.table, self.parameters = table, parameters
        self.rules = replace(rules, infer=lambda X, column: self.helper(column)(X))
        self.helper = cache(self.grow_helper)
        self.target_scale, self.weight_scale = 2.0**target_exponent, 2.0**weight_exponent
        self.impurity_scale = self.target_scale ** (2 if rules.criterion == "squared_error" else 1)
        # Where the declared order of the classes settles ties, make it differ from the sorted one.
        self.labels = np.arange(table.Y.shape[1] // rules.n_outputs)
        if rules.algorithm == "cart" or (
            rules.algorithm != "standard" and rules.branching != "binary"
        ):
            self.labels = np.roll(self.labels, 1)

    @classmethod
    def of(cls, case, algorithm="standard", **parameters):
        parameters = {"criterion": case.criterion} | parameters
        given = PRESETS[algorithm] | parameters
        missing = given.pop("missing", "learn")
        missing = NAMED_POLICIES.get(missing, missing)
        rules = Rules(case.n_levels, case.n_outputs, algorithm, missing=missing, **given)
        return cls(case.rows(), rules, parameters, case.target_exponent, case.weight_exponent)

    def frame(self, X):
        def column(values, n_levels):
            if not n_levels:
                return values
            # Declared in the reverse of their sorted order.
            levels = [f"level {n_levels - code:06}" for code in range(n_levels)]
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), levels)

        columns = map(column, X.T, self.rules.n_levels, strict=False)
        return pd.DataFrame({f"x{at}": values for at, values in enumerate(columns)})

    def targets(self, Y):
        if not self.rules.classifies:
            return (
                Y * self.target_scale if self.rules.n_outputs > 1 else Y[:, 0] * self.target_scale
            )
        outputs = winners(Y, self.rules).T
        frame = pd.DataFrame(
            {f"y{at}": pd.Categorical.from_codes(y, self.labels) for at, y in enumerate(outputs)}
        )
        return frame if len(outputs) > 1 else frame["y0"]

    def estimator(self, **more):
        # Listing the columns of levels keeps those that look like identifiers.
        listed = [n_levels > 0 for n_levels in self.rules.n_levels]
        parameters = {"pruning": None, "random_state": 0, "categorical_features": listed}
        parameters |= self.parameters | more
        if isinstance(parameters.get("missing"), tuple):
            parameters["missing"] = forestrs.MissingPolicy(*parameters["missing"])
        for name in set(IMPURITY_LIMITS) & set(parameters):
            parameters[name] *= self.impurity_scale
        return ESTIMATORS[self.rules.algorithm, self.rules.classifies](**parameters)

    def arguments(self):
        table = self.table
        return self.frame(table.X), self.targets(table.Y), table.weight * self.weight_scale

    def fit(self, validation=None, **more):
        held_out = {}
        if validation:
            held_out = {"X_val": self.frame(validation.X), "y_val": self.targets(validation.Y)}
        return self.estimator(**more).fit(*self.arguments(), **held_out)

    def grow(self, fitted, *, counts_weight_as_rows=False):
        """The reference's unpruned tree, with ties left to chance settled as in `fitted`."""
        rows, rules = prepare(self.table, self.rules, counts_weight_as_rows=counts_weight_as_rows)
        return grow(rows, rules, self.read(fitted, rows.total)), rules

    def grow_helper(self, column):
        table, rules = helper_task(self.table, column, self.rules.n_levels)
        if not table.weight.any():
            return lambda X: np.full(len(X), np.nan)
        parameters = {"missing": "fill", "min_samples_leaf": rules.min_samples_leaf}
        pair = Pair(table, rules, parameters)
        helper, rules = pair.grow(pair.fit())
        return lambda X: infer(helper, X, rules)

    def as_declared(self, fitted, values):
        """Predictions or node values in the reference's units and order of classes."""
        if not self.rules.classifies:
            return values.reshape(len(values), -1) / self.target_scale
        classes = fitted.classes_ if self.rules.n_outputs > 1 else [fitted.classes_]
        parts = np.hsplit(values, np.cumsum([len(labels) for labels in classes])[:-1])
        pairs = zip(parts, classes, strict=True)
        return np.hstack([part @ (labels[:, None] == self.labels) for part, labels in pairs])

    def read(self, fitted, root_weight):
        """A fitted tree as the reference's nodes, scaled so that its root has the given weight."""
        nodes = Nodes.of(fitted.model_)
        values = self.as_declared(fitted, nodes.value)
        weights = nodes.weight / nodes.weight[0] * root_weight
        # The model keeps only the levels that it saw, so its positions are not the table's codes.
        levels = fitted.model_.levels
        codes = [
            [n_levels - int(level[-6:]) for level in levels.get(f"x{at}", ())]
            for at, n_levels in enumerate(self.rules.n_levels)
        ]

        def build(at):
            impurity = nodes.impurity[at] / self.impurity_scale
            node = Node(weights[at], nodes.rows[at], impurity, values[at])
            if nodes.feature[at] >= 0:
                test = nodes.other_tests.get(at, {"AtMost": nodes.threshold[at]})
                node.question = read_question(nodes.feature[at], test, codes)
                unknown = nodes.other_unknowns.get(at, {"Branch": nodes.unknown_branch[at]})
                node.missing_rule = read_missing_rule(unknown, codes)
                node.children = [build(child) for child in nodes.children(at)]
            return node

        return build(0)

    def assert_same(self, fitted, tree, probe):
        spread = np.ptp(self.table.Y, axis=0).max()
        assert_same_nodes(self.read(fitted, tree.weight), tree, tree.impurity, spread, "root")
        expected, X = predict(tree, probe, self.rules), self.frame(probe)
        if self.rules.classifies:
            classes = self.labels[winners(expected, self.rules)]
            assert_array_equal(fitted.predict(X).reshape(classes.shape), classes)
            predicted = np.hstack(as_list(fitted.predict_proba(X)))
        else:
            predicted = fitted.predict(X)
        assert_allclose(self.as_declared(fitted, predicted), expected, 1e-13, 1e-9 * spread)


def as_list(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def check_growth(case, algorithm="standard", **parameters):
    """Asserts that both learners grow the same tree and predict the same. Returns the tree."""
    pair = Pair.of(case, algorithm, **parameters)
    fitted = pair.fit()
    tree, _ = pair.grow(fitted)
    pair.assert_same(fitted, tree, case.probe(pair.table.X))
    if algorithm != "c45":
        assert_allclose(Nodes.of(fitted.model_).weight[0] / pair.weight_scale, tree.weight, 1e-12)
    return tree


def read_question(column, test, codes):
    match test:
        case {"AtMost": threshold}:
            return Question(column, (threshold,))
        case {"Intervals": cuts}:
            return Question(column, tuple(cuts), n_branches=len(cuts) + 1)
        case {"Subset": sides}:
            return Question(column, branch_of={codes[column][at]: int(side) for at, side in sides})
        case {"EachLevel": n_levels}:
            return Question(column, (), {level: level for level in range(n_levels)}, n_levels)


def read_missing_rule(unknown, codes):
    match unknown:
        case "Halt":
            return MissingRule()
        case {"Branch": branch}:
            return MissingRule(branch=branch)
        case {"Combine": shares}:
            return MissingRule(shares=tuple(shares))
        case {"Infer": branch}:
            return MissingRule(infers=True, branch=branch)
        case {"Surrogates": (rules, branch)}:
            surrogates = tuple(
                Surrogate(
                    read_question(r["feature"], r["test"], codes), r["reversed"], r["agreement"]
                )
                for r in rules
            )
            return MissingRule(surrogates=surrogates, branch=UNKNOWN if branch is None else branch)


def is_close(actual, expected, relative=1e-9, absolute=0.0):
    """Whether two numbers, or two nests of tuples and records, differ by no more than rounding."""
    if hasattr(expected, "__dataclass_fields__") and actual is not None:
        actual, expected = tuple(vars(actual).values()), tuple(vars(expected).values())
    if isinstance(expected, tuple | np.ndarray):
        return len(actual) == len(expected) and all(
            is_close(*pair, relative, absolute) for pair in zip(actual, expected, strict=True)
        )
    if isinstance(expected, float) and np.isfinite(expected):
        return abs(float(actual) - float(expected)) <= absolute + relative * abs(expected)
    return actual == expected


def assert_same_nodes(actual, expected, root_impurity, spread, path):
    tolerances = {
        "weight": (1e-9, 0),
        "count": (1e-5, 0),  # fractions of rows are kept in single precision
        "impurity": (1e-7, 1e-9 * root_impurity),
        "value": (1e-13, 1e-9 * spread),
        "question": (1e-12, 0),
        "missing_rule": (1e-9, 0),
    }
    for name, tolerance in tolerances.items():
        ours, theirs = getattr(actual, name), getattr(expected, name)
        assert is_close(ours, theirs, *tolerance), (
            f"{name} at {path}: forestrs has {ours}, the reference {theirs}"
        )
    for branch, pair in enumerate(zip(actual.children, expected.children, strict=True)):
        assert_same_nodes(*pair, root_impurity, spread, f"{path}/{branch}")
