"""The textbook presets against the recorded output of Weka's J48 and Id3, and of rpart."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forestrs import C45Classifier, CARTClassifier, CARTRegressor, CostComplexity, ID3Classifier
from forestrs._nodes import Nodes
from oracles import NAMES, load


def sets_with(oracle, *flags):
    recorded = {name: load(name).oracles.get(oracle) for name in NAMES}
    return [name for name, run in recorded.items() if run and all(run[flag] for flag in flags)]


RPART_SETS = sets_with("rpart", "tie_order_matches")
GROWN_SETS = [name for name in NAMES if load(name).oracles["rpart"]["grown"]["tie_order_matches"]]


def assert_matches(tree, data, run):
    assert (tree.get_n_nodes(), tree.get_n_leaves()) == (run["n_nodes"], run["n_leaves"])
    for X, key in [(data.probe, "predictions"), (data.unblanked, "predictions_unblanked")]:
        # Id3 gives no answer for a row with a missing value.
        answered = [row for row, answer in enumerate(run[key]) if answer is not None]
        if data.classes is None:
            predicted = tree.predict(X)
        else:
            is_class = tree.classes_[:, None] == np.array(data.classes, dtype=object)
            predicted = tree.predict_proba(X) @ is_class
        assert_allclose(predicted[answered], [run[key][row] for row in answered], 0, 1e-6)


def fit_cart(data, run, cv=None):
    options = run["options"]
    return (CARTRegressor if data.classes is None else CARTClassifier)(
        min_samples_split=options["minsplit"],
        min_samples_leaf=options["minbucket"],
        pruning=CostComplexity(options["cp"], cv),
    ).fit(data.X, data.y)


def assert_columns_match(table, recorded, *columns):
    for column in columns:
        assert_allclose(table[column], [row[column] for row in recorded], 0, 1e-6, err_msg=column)


def test_no_set_drops_out_of_the_comparison():
    assert len(NAMES) >= 11
    assert RPART_SETS == GROWN_SETS == NAMES


@pytest.mark.parametrize("name", sets_with("j48_pruned"))
@pytest.mark.parametrize(
    ("oracle", "options"), [("j48_pruned", {}), ("j48_unpruned", {"pruning": None})]
)
def test_c45_matches_j48(name, oracle, options):
    data = load(name)
    assert_matches(C45Classifier(**options).fit(data.X, data.y), data, data.oracles[oracle])


@pytest.mark.parametrize("name", sets_with("id3"))
def test_id3_matches_weka(name):
    data = load(name)
    assert_matches(ID3Classifier().fit(data.X, data.y), data, data.oracles["id3"])


@pytest.mark.parametrize("name", RPART_SETS)
def test_pruned_cart_matches_rpart(name):
    data = load(name)
    run = data.oracles["rpart"]
    tree, expected = fit_cart(data, run), run | run.get("weakest_link", {})
    assert_matches(tree, data, expected)
    assert_columns_match(tree.cp_table_, expected["cp_table"], "cp", "nsplit", "rel_error")


@pytest.mark.parametrize("name", GROWN_SETS)
def test_grown_cart_matches_rpart(name):
    data = load(name)
    run = data.oracles["rpart"]["grown"]
    assert_matches(fit_cart(data, run), data, run)


@pytest.mark.parametrize("name", GROWN_SETS)
def test_cart_has_rparts_splits_and_surrogates(name):
    data = load(name)
    run = data.oracles["rpart"]["grown"]
    nodes, columns = Nodes.of(fit_cart(data, run).model_), data.X.columns

    def ours(node):
        rules = nodes.other_unknowns[node]["Surrogates"][0]
        surrogates = [(columns[rule["feature"]], round(rule["agreement"], 9)) for rule in rules]
        return columns[nodes.feature[node]], nodes.rows[node], surrogates

    def theirs(split):
        surrogates = [(rule["feature"], round(rule["agree"], 9)) for rule in split["surrogates"]]
        return split["feature"], split["n"], surrogates

    # rpart draws the side with the smaller mean on the left, so the nodes' orders differ.
    inner = np.flatnonzero(nodes.feature >= 0)
    assert sorted(map(ours, inner)) == sorted(map(theirs, run["splits"]))


@pytest.mark.parametrize("name", sets_with("rpart", "tie_order_matches", "cv_matches"))
def test_cross_validation_matches_rpart(name):
    data = load(name)
    run = data.oracles["rpart"]
    tree, table = fit_cart(data, run, cv=10), run["cp_table"]
    assert_columns_match(tree.cp_table_, table, "cp", "nsplit", "rel_error", "xerror", "xstd")
    least = min(table, key=lambda row: row["xerror"])
    chosen = next(row for row in table if row["xerror"] <= least["xerror"] + least["xstd"])
    assert tree.get_n_leaves() == chosen["nsplit"] + 1
