"""What the exports say of each node, and which columns a model remembers missing values in."""

import io
import pickle
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from awkward_text import LABELS, awkward_table
from scenarios import scenario
from scipy import sparse
from sklearn import tree as sklearn_tree
from sklearn.datasets import load_iris

import forestrs
from forestrs import DecisionTreeClassifier, export_graphviz, export_rules, export_svg, export_text
from forestrs._model import as_model, parts
from forestrs._render.formatting import display_width
from forestrs._render.wrapping import shortened, wrap

EXPORTS = [export_text, export_rules, export_graphviz, export_svg]
X, Y = {"age": [20, 25, 30, 40, 50, 60]}, ["no", "no", "no", "no", "yes", "yes"]


def seen_missing(model):
    return parts(as_model(model)).core.seen_missing


def lacking(*columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc"))
    y = table.sum(axis=1) > 0
    table.loc[::9, list(columns)] = np.nan
    return table, y


def test_impurity_counts_and_numbers():
    tree = DecisionTreeClassifier().fit(X, Y)
    assert export_text(tree, impurity=True, counts=True, node_ids=True).splitlines() == [
        "#0 all rows: class = no (66.7%) from 6 rows, gini 0.444, counts {no: 4, yes: 2}",
        "├─ #1 age <= 45: no (100.0%) from 4 rows, gini 0, counts {no: 4, yes: 0}",
        "└─ #2 age > 45: yes (100.0%) from 2 rows, gini 0, counts {no: 0, yes: 2}",
    ]


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_takes_the_options(export):
    tree = DecisionTreeClassifier(criterion="entropy").fit(X, Y)
    names = {"feature_names": np.array(["years"]), "class_names": ["n", "y"]}
    text = export(tree, impurity=True, counts=True, node_ids=True, **names)
    assert all(part in text for part in ["#2 ", "years", "entropy 0", "counts {n: 0, y: 2}"])
    assert "age" not in text
    renamed = export(tree, feature_names={"age": "years"}, class_names={"no": "n", "yes": "y"})
    assert renamed == export(tree, **names)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["a", "b"]}, "has 2 names, but the model has 1 columns"),
        ({"feature_names": "a"}, "must be a list of names"),
        ({"class_names": ["a"]}, "has 1 names, but the model has 2 classes"),
        ({"class_names": {"maybe": "a"}}, "renames 'maybe'"),
        ({"missing": "seen"}, "'auto', True or False"),
        ({"orientation": "up"}, "'left-right', 'top-down'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        export_svg(DecisionTreeClassifier().fit(X, Y), **options)


def test_class_names_of_several_outputs():
    tree = DecisionTreeClassifier().fit([[0], [1]], [[0, 0], [1, 1]])
    text = export_text(tree, counts=True, class_names=[["a", "b"], ["c", "d"]])
    assert text.endswith("b (100.0%), d (100.0%) from 1 row, counts {a: 0, b: 1}, {c: 0, d: 1}")


def test_impurities_and_counts_are_scikit_learns():
    table, y = load_iris(return_X_y=True)
    theirs = sklearn_tree.DecisionTreeClassifier(random_state=0).fit(table, y)
    text = export_text(forestrs.from_sklearn(theirs), impurity=True, counts=True)
    found = np.array(re.findall(r"gini (\S+), counts {0: (\d+), 1: (\d+), 2: (\d+)}", text), float)
    nodes = theirs.tree_
    assert found[:, 0] == pytest.approx(nodes.impurity, abs=5e-4)
    assert found[:, 1:] == pytest.approx(nodes.value[:, 0] * nodes.n_node_samples[:, None])


def test_weights_are_marked():
    balanced = DecisionTreeClassifier(class_weight="balanced").fit(X, Y)
    root = "all rows: class = no (50.0% weighted) from 6 rows, weighted counts {no: 3, yes: 3}"
    assert export_text(balanced, counts=True).startswith(root)
    weighted = DecisionTreeClassifier().fit(X, Y, [1, 1, 1, 1, 1, 5])
    assert "from 2 rows, weighted counts {no: 0, yes: 6}" in export_text(weighted, counts=True)
    forest = forestrs.RandomForestClassifier(1, random_state=0).fit(*lacking())
    assert all("% weighted)" in line for line in export_text(forest).splitlines())
    regression = forestrs.DecisionTreeRegressor().fit([[0], [1]], [0, 4], [3, 1])
    assert "= 1 (weighted) from 2 rows, weight 4" in export_text(regression, counts=True)
    assert "weight" not in export_text(DecisionTreeClassifier().fit(X, Y, [1] * 6), counts=True)


def test_fractions_of_rows_are_marked_even_if_they_add_up_to_whole_rows():
    table, y = {"x": [0, 0, 1, 1, None, None]}, list("aabbab")
    root, left, _ = export_text(
        DecisionTreeClassifier(missing="fractional").fit(table, y), counts=True
    ).split("\n")
    assert "(50.0%) from 6 rows, counts {a: 3, b: 3}" in root
    assert left.endswith(
        "(83.3% weighted) from 3 fractional rows, weighted counts {a: 2.5, b: 0.5}"
    )


def test_shares_that_a_constraint_moved_are_not_given_as_counts():
    tree = DecisionTreeClassifier(monotonic_cst=[1, 0, 0], random_state=0).fit(*lacking())
    with pytest.raises(ValueError, match="Leave out counts=True"):
        export_text(tree, counts=True)
    assert "weighted" not in export_text(tree, impurity=True)


def test_missing_values_are_mentioned_only_for_columns_that_had_some():
    tree = DecisionTreeClassifier(random_state=0).fit(*lacking("b"))

    def mentioned(model, **options):
        return set(re.findall(r"(\w) [<>]=? \S+ or missing", export_text(model, **options)))

    for model in (tree, forestrs.load(tree.model_.to_bytes()), pickle.loads(pickle.dumps(tree))):
        assert mentioned(model) == {"b"}
    assert mentioned(tree, missing=True) == {"a", "b", "c"}
    imported = forestrs.from_sklearn(sklearn_tree.DecisionTreeClassifier().fit(*lacking("b")))
    assert mentioned(imported) == mentioned(forestrs.load(imported.model_.to_bytes())) == set("abc")


def test_forests_remember_the_missing_values_of_all_their_trees():
    forest = forestrs.RandomForestClassifier(2, warm_start=True).fit(*lacking("a"))
    assert seen_missing(forest.set_params(n_estimators=4).fit(*lacking("c"))) == [0, 2]
    assert seen_missing(forest[0]) == [0, 2]
    forest.estimators_ += forestrs.RandomForestClassifier(2).fit(*lacking("b")).estimators_
    assert seen_missing(forest) == [0, 1, 2]
    forest.estimators_ += [
        forestrs.from_sklearn(sklearn_tree.DecisionTreeClassifier().fit(*lacking()))
    ]
    assert seen_missing(forest) is None


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_a_row_without_weight_is_not_seen(container):
    table = np.array([[0, np.nan], [0, 1], [np.nan, 0], [1, 0]])
    assert seen_missing(
        DecisionTreeClassifier().fit(container(table), [0, 1, 0, 1], [0, 1, 1, 1])
    ) == [0]


@pytest.mark.filterwarnings("ignore::forestrs.DataWarning")
@pytest.mark.parametrize("seed", range(30))
def test_any_model_remembers_its_missing_values_in_its_file(seed):
    case, file = scenario(seed), io.BytesIO()
    fitted = case.fit()
    fitted.save(file)
    weighed = case.X if case.weights is None else case.X[case.weights > 0]
    expected = {*np.flatnonzero(weighed.isna().any()), *parts(fitted.model_).schema.left_out}
    assert seen_missing(forestrs.load(file.getvalue())) == seen_missing(fitted) == sorted(expected)


def test_top_down_puts_children_below_their_parent_and_a_legend_below_them():
    svg = ElementTree.fromstring(
        export_svg(DecisionTreeClassifier().fit(X, Y), orientation="top-down", legend=True)
    )
    root, left, right, *keys = (
        own.attrib for own in svg if "x" in own.attrib and "height" in own.attrib
    )
    assert float(root["y"]) < float(left["y"]) == float(right["y"]) < float(keys[0]["y"])
    assert float(left["x"]) < float(root["x"]) < float(right["x"])
    assert [key["fill"] for key in keys] == [left["fill"], right["fill"]]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("orientation", ["left-right", "top-down"])
def test_graphviz_draws_users_text_in_counts_and_in_the_legend(orientation):
    tree = forestrs.ID3Classifier().fit(*awkward_table())
    source = export_graphviz(tree, orientation=orientation, legend=True, counts=True)
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True, timeout=60
    )
    text = "".join(ElementTree.fromstring(drawn.stdout).itertext())
    assert all(text.count(label) >= 3 for label in LABELS)


@pytest.mark.parametrize(
    "text", ["所在城市与行政区域名称" * 4, "South_and_West_of_Iowa_State_University"]
)
def test_text_is_fitted_by_its_cells(text):
    lines = wrap(text, 15)
    assert "".join(lines) == text
    assert max(map(display_width, [*lines, shortened(text, 15)])) <= 15
