"""Trees as text, rules, DOT and SVG."""

import datetime as dt
import math
import operator
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from awkward_text import LABELS, LEVELS, NAME, awkward_table
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import forestrs
from forestrs import MissingPolicy, export_rules, export_text
from forestrs._nodes import Nodes
from forestrs._render.export import notebook_picture
from forestrs._render.formatting import cut

EXPORTS = [export_text, export_rules, forestrs.export_graphviz, forestrs.export_svg]
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def mixed_table(seed, missing_share):
    random = np.random.default_rng(seed)
    n = 300
    X = pd.DataFrame(
        {
            "size": random.integers(0, 60, n) / 10,
            "serial": 1.7e9 + random.integers(0, 40, n),
            "noise": random.normal(size=n),
            "shade": random.choice(list("abcdefghijkl"), n),
            "flag": pd.array(random.random(n) < 0.5, "boolean"),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(d)) for d in random.integers(0, 90, n)],
            "moment": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 999, n), "s"),
        }
    )
    signal = (X["size"] > 3) + 1 * (X.shade < "e") + 1 * X.flag + 1 * (X.serial > 1.7e9 + 20)
    y = (signal + (X.day > dt.date(2024, 2, 15)) + (random.random(n) < 0.2)).to_numpy(int) % 3
    return X.mask(random.random(X.shape) < missing_share), y


def meets(test, row):
    """Reads one printed test as a person would."""
    test = test.strip("()")
    name = next(word for word in test.split() if word in row)
    value = row[name]
    if test.endswith(("is missing", "is known")):
        return pd.isna(value) == test.endswith("is missing")
    if pd.isna(value):
        return test.endswith(" or missing")
    before, after = (part.strip() for part in test.removesuffix(" or missing").split(name))
    if name in ("shade", "flag"):
        sign, levels = re.fullmatch(r"(=|!=|in|not in) \{?(.*?)\}?", after).groups()
        return (str(value).lower() in levels.split(", ")) == (sign in ("=", "in"))
    read = {"day": dt.date.fromisoformat, "moment": pd.Timestamp}.get(name, float)
    sign, bound = after.split(" ", 1)
    if before and not COMPARE[before.split()[-1]](read(before.rsplit(" ", 1)[0]), value):
        return False
    return COMPARE[sign](value, read(bound))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("tree", "missing_share"),
    [
        (forestrs.DecisionTreeClassifier(random_state=0), 0.15),
        (forestrs.DecisionTreeRegressor(branching="multiway", random_state=0), 0.15),
        (forestrs.ExtraTreeClassifier(random_state=0, min_samples_leaf=3), 0.15),
        (forestrs.C45Classifier(missing=MissingPolicy("ignore", "branch", "branch")), 0.15),
        (forestrs.CARTClassifier(pruning=None), 0),
        (forestrs.C45Classifier(pruning=None), 0),
        (forestrs.ID3Classifier(binning="uniform", max_bins=4), 0),
    ],
    ids=repr,
)
def test_each_row_meets_the_printed_rule_of_its_leaf_and_no_other(tree, missing_share, seed):
    X, y = mixed_table(seed, missing_share)
    tree.fit(X, y)
    rules = re.findall(r"^if (.*) then .* \[(\d+) rows?,", export_rules(tree), re.MULTILINE)
    assert len(rules) == tree.get_n_leaves() > 5
    rows, leaves = X.to_dict("records"), tree.apply(X)
    groups = []
    for tests, support in rules:
        group = [
            at for at, row in enumerate(rows) if all(meets(t, row) for t in tests.split(" and "))
        ]
        assert len(group) == int(support)
        groups += [group] if group else []
    # A row that a missing value halts at an inner node meets no rule.
    reached = [node for node in np.unique(leaves) if Nodes.of(tree.model_).feature[node] < 0]
    assert groups == [np.flatnonzero(leaves == leaf).tolist() for leaf in reached]


def test_text_of_a_small_tree():
    X = {"age": [20, 20, 40, 20, None, None], "plan": ["free", "pro"] * 3}
    y = {"churn": ["yes", "no", "no", "no", "yes", "no"]}
    tree = forestrs.DecisionTreeClassifier(random_state=0).fit(X, y)
    assert export_text(tree, missing=False).splitlines() == [
        "all rows: churn = no (66.7%) from 6 rows",
        "├─ plan = free: yes (66.7%) from 3 rows",
        "│  ├─ age <= 30: yes (100.0%) from 2 rows",
        "│  └─ age > 30: no (100.0%) from 1 row",
        "└─ plan = pro: no (100.0%) from 3 rows",
    ]
    assert "age <= 30 or missing: yes" in export_text(tree)
    assert export_text(tree, max_depth=1).splitlines()[1].endswith("[… 2 more nodes]")


@pytest.mark.parametrize(
    ("values", "standard", "cart"),
    [
        ([0.1, 0.2], "x <= 0.15", "x <= 0.15"),
        ([2, 3], "x <= 2.5", "x < 2.5"),
        ([1 / 3, 1 / 2], "x < 0.416667", "x < 0.416667"),
        ([1e-9, 2e-9], "x <= 1.5e-09", "x <= 1.5e-09"),
        ([1000000.001, 1000000.002], "x <= 1000000.0015", "x < 1000000.0015"),
        ([2**40, 2**40 + 1], "x <= 1099511627776.5", "x < 1099511627776.5"),
        ([False, True], "x = false", "x = false"),
        ([dt.date(2024, 2, 1), dt.date(2024, 2, 2)], "x <= 2024-02-01", "x <= 2024-02-01"),
        (
            [dt.datetime(2024, 2, 1, hour, tzinfo=dt.UTC) for hour in (9, 10)],
            "x <= 2024-02-01 09:30 UTC",
            "x < 2024-02-01 09:30 UTC",
        ),
        ([dt.timedelta(hours=-3), dt.timedelta(0)], "x <= -1:30:00", "x < -1:30:00"),
        (["a, b", "c"], 'x = "a, b"', 'x = "a, b"'),
    ],
    ids=str,
)
def test_thresholds_are_short_and_in_the_columns_own_terms(values, standard, cart):
    X, y = {"x": values * 10}, [0, 1] * 10
    assert f"{standard}:" in export_text(forestrs.DecisionTreeClassifier().fit(X, y), missing=False)
    assert f"{cart}:" in export_text(forestrs.CARTClassifier().fit(X, y))


@given(st.floats(-1e300, 1e300), st.floats(0, 1e6), st.booleans())
def test_a_printed_threshold_takes_the_branch_that_the_text_says(threshold, spread, exact):
    text, is_strict = cut(threshold, "number", spread=spread, exact=exact)
    assert (float(text) <= threshold) != is_strict
    error = abs(float(text) - threshold)
    if exact:
        assert float(text) in (threshold, math.nextafter(threshold, math.inf))
    else:
        assert error <= max(min(spread or 1, 1) / 100, 2 * math.ulp(threshold))


def test_close_predictions_stay_apart():
    tree = forestrs.DecisionTreeRegressor().fit([[0], [1]], [1e9 + 0.001, 1e9 + 0.002])
    assert re.findall(r"= (1\S+)", export_rules(tree)) == ["1000000000.001", "1000000000.002"]


def test_a_split_of_known_against_missing():
    tree = forestrs.DecisionTreeClassifier().fit({"x": [1, 2, None, None]}, [0, 0, 1, 1])
    assert re.findall("if (.*) then", export_rules(tree)) == ["x is known", "x is missing"]


@pytest.mark.parametrize(
    ("missing", "remark", "policy"),
    [
        ("fractional", "missing x: shared 25.0% / 75.0%", "every branch"),
        ("surrogate", "missing x: by twin, else branch 2", "surrogate"),
        (MissingPolicy(predict="halt"), "missing x: stops here", "stops at that test"),
        (
            MissingPolicy("infer", "infer", "infer"),
            "missing x: inferred, else branch 2",
            "inferred",
        ),
    ],
)
def test_exports_say_where_missing_values_go(missing, remark, policy):
    X, y = {"x": np.arange(40), "twin": np.arange(40) // 3}, np.arange(40) >= 10
    tree = forestrs.DecisionTreeClassifier(missing=missing).fit(X, y)
    assert remark in export_text(tree, missing=True)
    assert policy in export_rules(tree, missing=True).splitlines()[-1]
    assert "missing x" in forestrs.export_svg(tree, missing=True)
    assert "missing" not in export_text(tree) + export_rules(tree) + forestrs.export_svg(tree)
    assert "missing" not in export_text(tree, missing=False)


def test_a_tree_that_refuses_missing_values_does_not_mention_them():
    tree = forestrs.DecisionTreeClassifier(missing="error").fit([[0], [1]], [0, 1])
    assert "missing" not in export_text(tree)


def test_a_lone_leaf_and_several_outputs():
    tree = forestrs.DecisionTreeClassifier().fit([[0], [0]], [["a", "c"], ["a", "d"]])
    assert export_rules(tree).startswith("if true then class = a (100.0%), c (50.0%)  [2 rows")
    assert forestrs.export_svg(tree).count("rx=") == 1


@pytest.mark.parametrize("export", EXPORTS)
def test_any_tree_of_a_forest_survives_saving(export, tmp_path):
    forest = forestrs.RandomForestClassifier(3, random_state=0).fit(*mixed_table(0, 0.1))
    forest.save(tmp_path / "model")
    assert export(forestrs.load(tmp_path / "model"), tree=2) == export(forest, tree=-1)
    assert export(forest, tree=2) != export(forest, tree=1)
    with pytest.raises(ValueError, match="'tree' must be a position from 0 to 2"):
        export(forest, tree=3)
    with pytest.raises(ValueError, match="max_depth"):
        export(forest, max_depth=-1)
    with pytest.raises(NotFittedError):
        export(forestrs.C45Classifier())


@pytest.mark.parametrize("export", EXPORTS)
def test_a_tree_deeper_than_the_recursion_limit(export):
    n = sys.getrecursionlimit() + 100
    tree = forestrs.DecisionTreeClassifier().fit(np.arange(n)[:, None], np.arange(n) % 2)
    assert tree.get_depth() == n - 1
    assert export(tree, max_depth=None).count("1 row") >= n
    assert "more nodes" in export(tree, max_depth="auto")


@pytest.fixture(scope="module")
def awkward_tree():
    return forestrs.ID3Classifier().fit(*awkward_table())


def assert_plain(lines):
    for level in LEVELS:
        assert f"{NAME} = {level}" in lines
    assert all(any(line.startswith(label) for line in lines) for label in LABELS)


def test_users_text_stays_text_in_svg(awkward_tree):
    for markup in (forestrs.export_svg(awkward_tree), notebook_picture(awkward_tree)["text/html"]):
        elements = list(ElementTree.fromstring(markup).iter())
        tags = {element.tag.rpartition("}")[2] for element in elements}
        assert tags <= {"div", "svg", "rect", "polyline", "text"}
        assert_plain([element.text for element in elements if element.tag.endswith("text")])


def test_users_text_stays_text_in_dot(awkward_tree):
    labels = re.findall(r"label=<(.*)>, style", forestrs.export_graphviz(awkward_tree))
    lines = [line for own in labels for line in ElementTree.fromstring(f"<p>{own}</p>").itertext()]
    # To Graphviz, a doubled backslash is a backslash, and a single one starts an escape.
    assert_plain([re.sub(r"\\(.)", lambda m: "\\" * (m[1] == "\\"), line) for line in lines])


def test_only_a_fitted_tree_draws_itself_in_a_notebook(awkward_tree):
    assert awkward_tree._repr_mimebundle_() == {
        "text/plain": "ID3Classifier()",
        **notebook_picture(awkward_tree),
    }
    assert "all rows" not in forestrs.ID3Classifier()._repr_mimebundle_()["text/html"]


def test_control_characters_are_spelled_out():
    tree = forestrs.ID3Classifier().fit({"a\nb": ["\x00", "\x1b[31m"]}, ["x\ty", "z"])
    assert export_text(tree).splitlines()[1] == r"├─ a\nb = \x00: x\ty (100.0%) from 1 row"
    ElementTree.fromstring(forestrs.export_svg(tree))


def test_exports_need_only_numpy(awkward_tree, tmp_path):
    awkward_tree.save(tmp_path / "model")
    code = (
        "import forestrs, sys; forestrs.export_svg(forestrs.load(sys.argv[1]));"
        "assert not {'sklearn', 'matplotlib', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True, timeout=200)
