"""`candidate_splits`, and the measures of a table's columns."""

from math import log2
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from awkward_text import NAME, awkward_table
from oracles import load
from scenarios import scenario
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import forestrs
from forestrs import candidate_splits
from forestrs._nodes import Nodes

pytestmark = pytest.mark.filterwarnings("ignore::forestrs.DataWarning")

# Witten and Frank's weather table: gain, split information, gain ratio and rows by branch.
WEATHER = {
    "outlook": (0.247, 1.577, 0.156, [4, 5, 5]),
    "temperature": (0.029, 1.557, 0.019, [4, 4, 6]),
    "humidity": (0.152, 1.000, 0.152, [7, 7]),
    "windy": (0.048, 0.985, 0.049, [6, 8]),
}


def weather(kind="nominal"):
    table = load(f"weather.{kind}")
    return table.X, table.y


def noisy_table(n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 6)), columns=list("abcdef"))
    return X, (X.a + X.b + rng.normal(size=n) > 0).to_numpy(int)


@pytest.mark.parametrize("kind", [forestrs.ID3Classifier, forestrs.C45Classifier])
def test_the_root_of_the_weather_table(kind):
    X, y = weather()
    result = candidate_splits(kind().fit(X, y), X, y)
    assert result.winner.feature == "outlook"
    assert result.impurity == pytest.approx(0.940, abs=5e-4)
    for own, (*scores, rows) in zip(result, WEATHER.values(), strict=True):
        assert [own.gain, own.split_information, own.gain_ratio] == pytest.approx(scores, abs=5e-4)
        assert sorted(own.rows) == rows


def test_the_sunny_days_of_the_weather_table():
    X, y = weather()
    tree = forestrs.ID3Classifier().fit(X, y)
    line = next(
        own for own in forestrs.export_text(tree, node_ids=True).split("\n") if "sunny" in own
    )
    result = candidate_splits(tree, X, y, int(line.split("#")[1].split()[0]))
    assert [own.gain for own in result][1:] == pytest.approx([0.571, 0.971, 0.020], abs=5e-4)
    assert result["outlook"].reason == "does not vary here"
    assert result.heading[0].endswith(": outlook = sunny")
    assert result.winner is result["humidity"] is result[2]


def test_a_number_with_one_bin_is_not_called_constant():
    X, y = weather("numeric")
    result = candidate_splits(forestrs.ID3Classifier().fit(X, y), X, y)
    assert "one bin" in result["humidity"].reason
    assert any("MDL" in note for note in result.notes)


def test_c45_charges_for_a_numeric_cut():
    X, y = weather("numeric")
    result = candidate_splits(forestrs.C45Classifier().fit(X, y), X, y)
    humidity = result["humidity"]
    assert (humidity.gain, humidity.net_gain) == pytest.approx((0.152, 0), abs=5e-4)
    assert humidity.reason == "does not pay for its cut"
    X, y = {"x": np.arange(20)}, np.arange(20) >= 10
    winner = candidate_splits(forestrs.C45Classifier().fit(X, y), X, y).winner
    assert (winner.gain, winner.net_gain) == pytest.approx((1, 1 - log2(17) / 20))


def test_the_gain_ratio_says_why_a_higher_gain_and_a_higher_ratio_lost():
    y = np.arange(40) >= 20
    X = {
        "fine": [f"level {at // 5}" for at in range(40)],
        "coarse": np.where(np.arange(40) >= 19, "b", "a"),
        "rare": np.where(np.arange(40) < 4, "b", "a"),
    }
    result = candidate_splits(forestrs.C45Classifier().fit(X, y), X, y)
    assert result["fine"].gain > result["coarse"].gain
    assert [own.reason for own in result] == [
        "lower gain ratio",
        "chosen",
        "net gain below average",
    ]
    assert f"average, {np.mean([own.gain for own in result]):.3g}." in str(result)


def test_the_level_penalty_is_named():
    X, y = noisy_table()
    X = X[["a"]].assign(code=[f"level {at % 70}" for at in range(len(y))])
    result = candidate_splits(forestrs.DecisionTreeClassifier().fit(X, y), X, y)
    assert result["code"].gain > result.winner.gain > result["code"].net_gain
    assert result["code"].reason == "lower gain after the level penalty"


def test_max_features_is_named_and_an_unseeded_tree_knows_its_draws():
    X, y = noisy_table()
    tree = forestrs.DecisionTreeClassifier(max_features=2).fit(X, y)
    for node in range(3):
        result = candidate_splits(tree, X, y, node)
        if result.winner:
            drawn = [own for own in result if own.reason != "not drawn"]
            assert len(drawn) == 2
            assert result.winner.gain == pytest.approx(max(own.gain for own in drawn))
            assert "max_features=2 of the 6 columns" in str(result)


def test_a_random_cut_is_told_from_the_best():
    X, y = noisy_table()
    best = candidate_splits(forestrs.DecisionTreeClassifier().fit(X, y), X, y)
    trees = (forestrs.ExtraTreeClassifier(max_features=None, random_state=at) for at in range(8))
    results = [candidate_splits(tree.fit(X, y), X, y) for tree in trees]
    unlucky = [own for result in results for own in result if "poor cut" in own.reason]
    assert unlucky
    assert all(own.reason.endswith(f"{best[own.feature].gain:.3g}") for own in unlucky)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_each_gain_is_that_of_scikit_learns_stump_on_the_column(criterion, container):
    X, y = load_wine(return_X_y=True)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    tree = forestrs.DecisionTreeClassifier(criterion=criterion).fit(container(X), y, weights)
    result = candidate_splits(tree, container(X), y, sample_weight=weights)
    for column, own in zip(X.T, result, strict=True):
        stump = DecisionTreeClassifier(criterion=criterion, max_depth=1)
        nodes = stump.fit(column[:, None], y, weights).tree_
        assert own.gain == pytest.approx(
            nodes.impurity @ (nodes.weighted_n_node_samples * [1, -1, -1]) / weights.sum()
        )
        assert own.weights == pytest.approx(nodes.weighted_n_node_samples[1:])
    assert "(weighted " in str(result)


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({}, "no rows whose targets differ"),
        ({"max_depth": 1}, "stopped it before any search"),
        ({"min_impurity_decrease": 0.05}, "falls short of min_impurity_decrease"),
        ({"max_leaf_nodes": 2}, "left no room"),
        ({"ccp_alpha": 0.05}, "pruning removed"),
    ],
)
def test_a_leaf_says_why_it_is_one(settings, note):
    X, y = noisy_table()
    tree = forestrs.DecisionTreeClassifier(random_state=0, **settings).fit(X, y)
    result = candidate_splits(tree, X, y, tree.get_n_nodes() - 1)
    assert result.winner is None
    assert note in result.notes[0]


def check_node(estimator, index, X, y, weights, node):
    """Returns the node's candidates, whose winner must be the split in the tree."""
    nodes = Nodes.of(estimator.model_, index)
    result = candidate_splits(estimator, X, y, node, sample_weight=weights, index=index)
    children, winner = nodes.children(node), result.winner
    assert [own.chosen for own in result] == [
        at == nodes.feature[node] for at in range(len(result))
    ]
    for own in result:
        assert not own.rows or sum(own.rows) + own.missing_rows == pytest.approx(nodes.rows[node])
    if winner and not winner.missing_rows:
        assert winner.rows == pytest.approx(nodes.rows[children])
        weights = nodes.weight[children] / nodes.weight[node]
        gain = nodes.impurity[node] - weights @ nodes.impurity[children]
        assert winner.gain == pytest.approx(gain, abs=1e-7 * nodes.impurity[node])
    if winner and "raised" not in str(result):
        score = "gain_ratio" if nodes.criterion == "gain_ratio" else "net_gain"
        for own in result:
            if own.reason.startswith(("lower", "drew")):
                assert getattr(own, score) <= getattr(winner, score)
            if own.reason == "lower gain":
                assert own.gain < winner.gain
    return result


@pytest.mark.parametrize("seed", range(120))
def test_the_winner_is_the_trees_split_in_any_scenario(seed):
    case = scenario(seed)
    if "n_estimators" in case.estimator.get_params():
        case.estimator.set_params(n_estimators=2, tree_weights=None)
    estimator = case.fit()
    index = estimator.model_.n_trees - 1
    n_nodes = len(Nodes.of(estimator.model_, index).rows)
    for node in {0, *np.random.default_rng(seed).integers(n_nodes, size=6).tolist()}:
        check_node(estimator, index, case.X, case.y, case.weights, node)


def test_a_split_that_pruning_raised_is_marked_as_such():
    table = load("synthetic-a")
    tree = forestrs.C45Classifier(min_samples_leaf=1).fit(table.X, table.y)
    splits = np.flatnonzero(Nodes.of(tree.model_).feature >= 0).tolist()
    results = [check_node(tree, 0, table.X, table.y, None, node) for node in splits]
    raised = [result for result in results if "raised" in str(result)]
    assert 0 < len(raised) < len(results)


def test_a_tree_that_was_pruned_on_a_validation_set():
    X, y = noisy_table()
    X_val, y_val = noisy_table(seed=1)
    tree = forestrs.DecisionTreeClassifier(pruning="reduced_error")
    assert sum(candidate_splits(tree.fit(X, y, X_val=X_val, y_val=y_val), X, y)[0].rows) == 200
    assert sum(candidate_splits(tree.fit(X, y), X, y)[0].rows) < 200


def test_a_search_stands_for_its_best_tree():
    X, y = noisy_table()
    search = GridSearchCV(forestrs.DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2).fit(X, y)
    assert candidate_splits(search, X, y) == candidate_splits(search.best_estimator_, X, y)


def test_what_did_not_grow_the_tree_is_refused():
    X, y = noisy_table()
    tree = forestrs.DecisionTreeClassifier(random_state=0).fit(X, y)
    for other, target, weights in [(X[1:], y[1:], None), (X, y[::-1], None), (X, y, y + 1)]:
        with pytest.raises(ValueError, match="do not lead to node 0"):
            candidate_splits(tree, other, target, sample_weight=weights)
    with pytest.raises(ValueError, match="'node' must be a node's number, from 0 to"):
        candidate_splits(tree, X, y, tree.get_n_nodes())
    with pytest.raises(ValueError, match="change no parameter"):
        candidate_splits(tree.set_params(splitter="random"), X, y)
    with pytest.raises(TypeError, match="A Model does not keep the settings"):
        candidate_splits(tree.model_, X, y)
    with pytest.raises(NotFittedError):
        candidate_splits(forestrs.C45Classifier(), X, y)
    forest = forestrs.RandomForestClassifier(3, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="pass the forest and index="):
        candidate_splits(forest[1], X, y)
    assert candidate_splits(forest, X, y, index=1).winner
    with pytest.raises(ValueError, match="'index' must be a position from 0 to 2"):
        candidate_splits(forest, X, y, index=3)


def test_users_text_stays_text_in_the_table():
    X, y = awkward_table()
    result = candidate_splits(forestrs.ID3Classifier().fit(X, y), X, y)
    page = ElementTree.fromstring(result._repr_html_().replace("<br>", "<br/>"))
    assert {own.tag for own in page.iter()} <= {
        "div",
        "p",
        "br",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert f"* {NAME}" in [cell.text for cell in page.iter("td")]
    assert pd.DataFrame(result.splits).feature[0] == NAME


@pytest.mark.parametrize("container", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
def test_a_table_gets_a_score_for_each_column(container):
    X, y = weather()
    gains = {name: scores[0] for name, scores in WEATHER.items()}
    ratios = {name: scores[2] for name, scores in WEATHER.items()}
    assert forestrs.information_gain(container(X), y) == pytest.approx(gains, abs=5e-4)
    assert forestrs.gain_ratio(container(X), y) == pytest.approx(ratios, abs=5e-4)


def test_a_measurement_is_scored_at_its_best_cut():
    X, y = weather("numeric")
    assert forestrs.information_gain(X["humidity"], y) == pytest.approx(0.152, abs=5e-4)
    X, y = noisy_table(1000)
    gains = forestrs.information_gain(X.to_numpy(), y)
    assert gains["x0"] > 0.1 > 0.01 > gains["x5"] == forestrs.information_gain(X.f, y)
    assert forestrs.information_gain(X.f, y, categorical_features=[0]) == pytest.approx(
        forestrs.entropy(y)
    )
    assert forestrs.information_gain([f"day {at}" for at in range(1000)], y) == pytest.approx(
        forestrs.entropy(y)
    )
