"""Interventional SHAP values and SHAP interactions, against enumerated subsets of the columns."""

import itertools
import math
import os
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from mixed_tables import classes_of, mixed_table
from model_zoo import ESTIMATORS, fitted, new_rows, slots, summed
from node_walk import expected
from numpy.testing import assert_allclose, assert_array_equal
from scenarios import FIXED_ROUTES, scenarios
from scipy import sparse
from sklearn import ensemble

import forestrs
from forestrs import MissingPolicy, explain, explain_interactions
from forestrs._nodes import Nodes
from reference.cases import examples

pytestmark = [
    pytest.mark.filterwarnings("ignore::forestrs.DataWarning"),
    pytest.mark.filterwarnings("ignore:.*(monotonic_cst|two samples|unique classes):UserWarning"),
]

POLICIES = [
    "learn",
    "fill",
    "fractional",
    "surrogate",
    MissingPolicy("ignore", "ignore", "halt"),
    MissingPolicy("ignore", "all", "combine"),
    MissingPolicy("fill", "branch", "branch"),
    MissingPolicy("discount", "branch", "combine"),
]
INFER = MissingPolicy("infer", "infer", "infer")


def subsets(n):
    """Line `s` says which columns are in the subset whose bits are `s`."""
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)


def shapley(worth, group):
    """The Shapley value of one column, or the interaction index of two, from all subsets' worth."""
    n, bits = len(worth).bit_length() - 1, [1 << column for column in group]
    others = np.flatnonzero(np.arange(len(worth)) & sum(bits) == 0)
    gains = sum(
        (-1) ** (len(group) - size) * worth[others + sum(part)]
        for size in range(len(group) + 1)
        for part in itertools.combinations(bits, size)
    )
    n_others = n - len(group)
    return [1 / math.comb(n_others, int(s).bit_count()) for s in others] @ gains / (n_others + 1)


def check_interventional(model, rows, background, atol=1e-12):
    """Predicts every hybrid of each row with each background row, as raw tables."""
    found, (_, n) = explain(model, rows, background=background), rows.shape
    both = pd.concat([background, rows], ignore_index=True)
    for row in range(len(rows)):
        picks = np.where(
            subsets(n)[:, None], len(background) + row, np.arange(len(background))[:, None]
        )
        hybrids = {name: both[name].array[picks[..., at].ravel()] for at, name in enumerate(both)}
        worth = slots(model, pd.DataFrame(hybrids)).reshape(2**n, len(background), -1).mean(axis=1)
        values = [shapley(worth, [column]) for column in range(n)]
        assert_allclose(found.values[row].reshape(n, -1), values, rtol=0, atol=atol)
        assert_allclose(found.base_values[row], worth[0], rtol=0, atol=atol)


def check_interactions(model, rows, atol=1e-12):
    found, (_, n) = explain_interactions(model, rows), rows.shape
    trees = [Nodes.of(tree.model_) for tree in getattr(model, "estimators_", [model])]
    shares = np.array(getattr(model, "tree_weights_", [1.0]))
    for nodes in trees if getattr(model, "voting", "") == "hard" else []:
        sizes = (
            [len(own) for own in model.classes_] if model.n_outputs_ > 1 else [len(model.classes_)]
        )
        for part in np.split(nodes.value, np.cumsum(sizes)[:-1], axis=1):
            part[:] = np.eye(part.shape[1])[part.round(9).argmax(axis=1)]
    for row, cells in enumerate(model.model_._encode(rows)):
        known = [set(np.flatnonzero(line)) for line in subsets(n)]
        by_tree = np.array([[expected(nodes, cells, own) for own in known] for nodes in trees])
        worth = np.tensordot(shares / shares.sum(), by_tree, 1)
        values = np.zeros((n, n, worth.shape[1]))
        for i, j in itertools.combinations(range(n), 2):
            values[i, j] = values[j, i] = shapley(worth, [i, j]) / 2
        for i in range(n):
            values[i, i] = shapley(worth, [i]) - values[i].sum(axis=0)
        assert_allclose(found.values[row].reshape(values.shape), values, rtol=0, atol=atol)
        assert_allclose(found.base_values[row], worth[0], rtol=0, atol=atol)


def small_tree(missing, kind):
    X, y = mixed_table(90, 3)
    branching = "multiway" if "multiway" in kind and missing != "surrogate" else "binary"
    y = np.column_stack([y, np.cos(3 * y)]) if "outputs" in kind else y
    tree = forestrs.DecisionTreeClassifier if "classes" in kind else forestrs.DecisionTreeRegressor
    tree = tree(missing=missing, branching=branching, max_depth=5, random_state=0)
    return tree.fit(X, classes_of(y) if "classes" in kind else y, np.linspace(0.5, 2, len(X)))


def rows_with_missing(n_rows, seed):
    rows = mixed_table(n_rows, seed, missing_share=0.3)[0]
    rows.loc[0, "colour"] = "unused"
    return rows


KINDS = ["number", "multiway classes", "multiway outputs", "outputs of classes"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", [*POLICIES, INFER], ids=str)
def test_interventional_values_equal_brute_force(missing, kind):
    check_interventional(
        small_tree(missing, kind), rows_with_missing(6, 1), rows_with_missing(20, 2)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", POLICIES, ids=str)
def test_interactions_equal_brute_force(missing, kind):
    check_interactions(small_tree(missing, kind), rows_with_missing(5, 1))


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("missing", ["learn", "surrogate", "fractional"])
def test_weighted_votes_equal_brute_force_or_are_refused(missing, voting):
    X, y = mixed_table(80, 0)
    forest = forestrs.RandomForestClassifier(
        3, missing=missing, max_depth=3, voting=voting, tree_weights=[3, 0, 1], random_state=0
    ).fit(X, classes_of(y))
    rows, background = rows_with_missing(5, 1), rows_with_missing(9, 2)
    if (missing, voting) == ("fractional", "hard"):
        whole = mixed_table(9, 2, missing_share=0)[0].assign(colour=X["colour"].dropna().iloc[0])
        for call in (
            lambda: explain(forest, rows, background=whole),
            lambda: explain(forest, whole, background=background),
            lambda: explain_interactions(forest, rows),
            lambda: explain_interactions(forest, rows, mean_abs=True),
            lambda: explain_interactions(forest, rows, pairs=[(0, 1)]),
        ):
            with pytest.raises(ValueError, match=r"'voting' is 'hard'.*missing='fractional'"):
                call()
        rows, background = whole[:3], whole
    check_interventional(forest, rows, background)
    check_interactions(forest, rows)


def is_hard_and_divided(estimator):
    tree = getattr(estimator, "tree", estimator)
    return getattr(estimator, "voting", "") == "hard" and tree.missing == "fractional"


@pytest.mark.slow
@examples(100)
@given(scenarios())
def test_interventional_values_of_any_scenario_equal_brute_force(scenario):
    assume(not is_hard_and_divided(scenario.estimator))
    estimator, batch = scenario.fit(), scenario.batch
    check_interventional(estimator, batch[:2], batch[-5:], atol=1e-9)


@pytest.mark.slow
@examples(60)
@given(scenarios(policies=[*FIXED_ROUTES, "fractional", "surrogate"]))
def test_interactions_of_any_small_scenario_equal_brute_force(scenario):
    assume(not is_hard_and_divided(scenario.estimator) and scenario.X.shape[1] <= 6)
    estimator = scenario.fit()
    trees = getattr(estimator, "estimators_", [estimator])
    assume(sum(tree.get_n_leaves() for tree in trees) <= 400)
    check_interactions(estimator, scenario.batch[:1], atol=1e-9)


@pytest.mark.slow
@examples(60)
@given(scenarios())
def test_interactions_of_any_scenario_sum_to_its_shap_values(scenario):
    assume(not is_hard_and_divided(scenario.estimator))
    estimator, batch = scenario.fit(), scenario.batch[:11]
    values = explain_interactions(estimator, batch, n_jobs=scenario.n_jobs).values
    assert_allclose(values.sum(axis=2), explain(estimator, batch).values, rtol=0, atol=1e-9)
    assert_array_equal(values, values.swapaxes(1, 2))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_kind_of_model_adds_up(name):
    model, rows = fitted(name), new_rows(30)
    if name == "bagged_c45":  # It votes hard, so rows that it would divide are refused.
        rows = rows.dropna().query("plan != 'unseen'")
    against, pairs = explain(model, rows, background=rows[:9]), explain_interactions(model, rows)
    for found, sums in (against, against.values.sum(1)), (pairs, pairs.values.sum((1, 2))):
        totals = (found.base_values + sums).reshape(len(rows), -1)
        assert_allclose(totals, summed(model, rows), rtol=0, atol=1e-11)


@pytest.fixture(scope="module")
def chain():
    """Each split peels off one row of the identity matrix. Returns the tree, the column of each
    split, and the value at which a row ends if that is its first column with a 1."""
    y = np.random.default_rng(0).random(201)
    tree = forestrs.DecisionTreeRegressor(random_state=0).fit(np.eye(201, 200), y)
    columns = [column for column in tree.tree_.feature if column >= 0]
    assert tree.get_depth() == 200
    return tree, columns, [Fraction(y[row]) for row in (*columns, 200)]


def test_interventional_values_are_exact_on_a_path_of_200_columns(chain):
    # End k needs column k from the row of ones, and the k before it from the row of zeros.
    tree, columns, ends = chain
    losses = [ends[k] / (k * (k + 1)) for k in range(1, 200)] + [ends[200] / 200]
    exact = [float(ends[k] / (k + 1) - sum(losses[k:])) for k in range(200)]
    ones, zeros = np.ones((1, 200)), np.zeros((1, 200))
    assert_allclose(explain(tree, ones, background=zeros).values[0, columns], exact, 0, 1e-15)
    assert_allclose(-explain(tree, zeros, background=ones).values[0, columns], exact, 0, 1e-15)


def test_interactions_are_exact_on_a_path_of_200_columns(chain):
    # A row of ones leaves the chain at its first known column. Knowing the root's column hides the
    # next, so their interaction is minus what the next adds while the root's is absent.
    tree, columns, ends = chain

    def worth(first):
        return (sum(ends[:first]) + (201 - first) * ends[first]) / 201

    chances = [Fraction(1, k * (k - 1)) for k in range(2, 200)] + [Fraction(1, 199)]
    exact = sum(chance * (worth(k) - worth(1)) for k, chance in enumerate(chances, 2)) / 2
    values = explain_interactions(tree, np.ones((1, 200))).values[0]
    assert values[columns[0], columns[1]] == pytest.approx(float(exact), abs=1e-14)
    assert_allclose(values.sum(axis=1), explain(tree, np.ones((1, 200))).values[0], 0, 1e-14)


def test_a_tree_of_depth_3000_against_more_rows_than_one_cohort():
    X, y = np.arange(3001.0).reshape(-1, 1), np.arange(3001) % 2
    tree = forestrs.DecisionTreeRegressor().fit(X, y)
    assert_allclose(explain(tree, X[::999], background=X).values[:, 0], y[::999] - y.mean())
    assert_allclose(explain_interactions(tree, X[::999]).values[:, 0, 0], y[::999] - y.mean())


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_both_agree_with_the_shap_package(task):
    import shap

    X = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2], [-1, 0, 1])
    forest = getattr(ensemble, f"RandomForest{task}")(3, random_state=0).fit(X, y)
    converted, rows = forestrs.from_sklearn(forest), X[:9]
    theirs = shap.TreeExplainer(forest).shap_interaction_values(rows)
    assert_allclose(explain_interactions(converted, rows).values, theirs, atol=1e-12, strict=True)
    theirs = shap.TreeExplainer(forest, X[-50:]).shap_values(rows)
    # shap works these out in float32.
    assert_allclose(explain(converted, rows, background=X[-50:]).values, theirs, atol=1e-6)


def test_pairs_and_the_mean_are_parts_of_the_whole():
    X, y = mixed_table(150, 0)
    forest = forestrs.RandomForestClassifier(4, random_state=0).fit(X, classes_of(y))
    whole = explain_interactions(forest, X).values
    chosen = explain_interactions(forest, X, pairs=[("echo", "size"), (1, 1), (0, "colour")])
    assert chosen.pairs == [("echo", "size"), ("colour", "colour"), ("size", "colour")]
    assert_allclose(chosen.values, whole[:, [4, 1, 0], [0, 1, 1]], rtol=0, atol=1e-14)
    mean = explain_interactions(forest, X, mean_abs=True)
    assert_allclose(mean.values, np.abs(whole).mean(axis=0), rtol=0, atol=1e-14, strict=True)
    assert explain_interactions(forest, X[:0]).values.shape == (0, 5, 5, 3)
    assert explain(forest, X[:0], background=X).values.shape == (0, 5, 3)


@pytest.mark.parametrize("n_columns", [12, 200])
def test_same_bits_for_any_threads_batch_and_storage(n_columns):
    X = np.random.default_rng(0).poisson(0.7, (300, n_columns)).astype(float)
    forest = forestrs.RandomForestClassifier(3, random_state=0).fit(X, X[:, :3].sum(axis=1) % 3)
    calls = [
        lambda rows, **how: explain(forest, rows, background=rows[:5], **how).values,
        lambda rows, **how: explain_interactions(forest, rows, **how).values,
        lambda rows, **how: explain_interactions(forest, rows, pairs=[(0, 1)], **how).values,
        lambda rows, **how: explain_interactions(forest, rows, mean_abs=True, **how).values,
    ]
    for call in calls:
        whole = call(X[:41], n_jobs=1)
        for rows in np.asfortranarray(X[:41], np.float32), sparse.csr_array(X[:41]):
            assert_array_equal(call(rows, n_jobs=3), whole)
        if call is not calls[-1]:
            assert_array_equal(call(X[:7], n_jobs=1), whole[:7])


def test_same_bits_without_simd(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 6))
    forest = forestrs.RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] * X[:, 2])
    forest.save(tmp_path / "model")
    np.save(tmp_path / "X.npy", X[:9])
    script = """
import forestrs, numpy as np
found = forestrs.explain_interactions(forestrs.load("model"), np.load("X.npy"))
np.save("values.npy", found.values)
"""
    env = os.environ | {"FORESTRS_SIMD": "off"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True, timeout=200)
    assert_array_equal(np.load(tmp_path / "values.npy"), explain_interactions(forest, X[:9]).values)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("kind", ["background", "mean"])
def test_ctrl_c_stops_a_long_call(kind, request):
    # A process started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    X = np.random.default_rng(0).normal(size=(1_000_000, 2))
    tree = forestrs.DecisionTreeRegressor().fit(X[:20_000], X[:20_000].sum(axis=1))
    X[-1] = np.inf  # Left alone, the call would take minutes, and then raise a ValueError.
    calls = {
        "background": lambda: explain(tree, X, background=X[:2000], n_jobs=1),
        "mean": lambda: explain_interactions(tree, X, mean_abs=True, n_jobs=1),
    }
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        calls[kind]()


@pytest.mark.slow
def test_too_many_stand_ins_are_refused_and_the_remedy_works():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 80)) + rng.normal(size=(600, 1))
    tree = forestrs.DecisionTreeRegressor(missing=INFER, random_state=0).fit(X, X.sum(axis=1))
    rows = np.where(np.arange(80) % 2, [[-3], [3]], np.nan)
    with pytest.raises(ValueError, match=r"'missing'.*too many ways.*Fill the missing values"):
        explain(tree, rows[:1], background=rows[1:])
    filled = explain(tree, np.nan_to_num(rows[:1]), background=np.nan_to_num(rows[1:]))
    assert filled.values.sum() == pytest.approx(-np.diff(tree.predict(np.nan_to_num(rows)))[0])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, the allocation itself fails")
def test_a_result_that_cannot_fit_is_refused_and_pairs_fit():
    X = sparse.eye_array(4, 1_000_000, format="csr")
    tree = forestrs.DecisionTreeRegressor().fit(X, [1, 2, 4, 8])
    with pytest.raises(MemoryError, match=r"32,000.0 GB.*pairs=\[...\] or mean_abs=True"):
        explain_interactions(tree, X)
    with pytest.raises(MemoryError, match=r"Choose some with pairs"):
        explain_interactions(tree, X, mean_abs=True)
    assert explain_interactions(tree, X, pairs=[(2, 3)]).values.any()


def test_bad_input_is_refused():
    X, y = mixed_table(30, 0, missing_share=0)
    tree = forestrs.DecisionTreeRegressor(missing="error").fit(X, y)
    for background, message in [
        (X[:0], "'background' must have at least one row"),
        (X.drop(columns="size"), "'background'.*lacks columns.*'size'"),
        (X.assign(size=np.nan), "'background'.*'size'.*missing='error'"),
    ]:
        with pytest.raises(ValueError, match=message):
            explain(tree, X, background=background)
    with pytest.raises((TypeError, ValueError), match="'background' must be a table"):
        explain(tree, X, background=100)
    with pytest.raises(ValueError, match="needs method='shap'"):
        explain(tree, X, "path", background=X)
    for pairs in [], ("size", "echo"), "ab", 3, [(0, 1, 2)], [("size", "weight")], [(0, 5)]:
        with pytest.raises(ValueError, match="Parameter 'pairs' must be"):
            explain_interactions(tree, X, pairs=pairs)
    with pytest.raises(ValueError, match="not both"):
        explain_interactions(tree, X, pairs=[(0, 1)], mean_abs=True)
    with pytest.raises(ValueError, match="no rows"):
        explain_interactions(tree, X[:0], mean_abs=True)
