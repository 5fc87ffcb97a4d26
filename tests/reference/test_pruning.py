"""Every pruning method, against the reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from forestrs import CostComplexity, ErrorBased, ReducedError
from forestrs._nodes import Nodes
from reference import prune
from reference.cases import CLASS_CRITERIA, NUMBER_CRITERIA, ORDINARY_COLUMN, cases, examples
from reference.compare import Pair
from reference.criteria import risk
from reference.missing import subset_of_weight
from reference.model import POLICIES, ROUNDING

CRITERIA = CLASS_CRITERIA + NUMBER_CRITERIA
# Pruning sends rows down again, and those draws cannot be read back.
REPEATABLE = [policy for policy in POLICIES if policy[1] != "random"]
NAMED = ["learn", "surrogate", "fractional"]


def tables(criteria, **traits):
    defaults = {"n_rows": (20, 60), "columns": ORDINARY_COLUMN, "n_columns": (2, 3)}
    return cases(criteria, **defaults | traits)


@st.composite
def tasks(draw, criteria, **traits):
    """A table, with a missing-value policy and a branching that suit it."""
    missing = draw(st.sampled_from(NAMED) | st.sampled_from(REPEATABLE))
    case = draw(tables(criteria, **traits | ({} if missing in NAMED else {"weights": ["random"]})))
    is_binary = missing == "surrogate" or case.criterion == "absolute_error" or draw(st.booleans())
    branching = "binary" if is_binary else "multiway"
    return case, {
        "missing": missing,
        "branching": branching,
        "max_depth": 5,
        "level_penalty": False,
    }


def check_error_based(case, pair, confidence, raising):
    tree, rules = pair.grow(pair.fit(), counts_weight_as_rows=True)
    prune.error_based(tree, rules, confidence, raising)
    fitted = pair.fit(pruning=ErrorBased(confidence, raising))
    pair.assert_same(fitted, tree, case.probe(pair.table.X))
    return fitted


@pytest.mark.parametrize("raising", [True, False])
@examples(30)
@given(task=tasks(CLASS_CRITERIA), confidence=st.sampled_from([0.25, 0.5, 0.02]))
def test_error_based(raising, task, confidence):
    case, parameters = task
    check_error_based(case, Pair.of(case, **parameters), confidence, raising)


def test_c45_raises_subtrees():
    changed = []

    @examples(20)
    @given(case=tables(["gain_ratio"], n_rows=(80, 200), n_columns=(3, 5)))
    def check(case):
        pair = Pair.of(case, "c45")
        raised, kept = (check_error_based(case, pair, 0.25, raising) for raising in (True, False))
        changed.append(raised.get_n_nodes() != kept.get_n_nodes())

    check()
    assert sum(changed) >= 3


@examples(60)
@given(task=tasks(CRITERIA, n_rows=(40, 80)))
def test_reduced_error_on_given_rows(task):
    case, parameters = task
    pair = Pair.of(case, **parameters)
    pair.table, held_out = pair.table[::2], pair.table[1::2]
    assume(pair.table.Y.any())
    if case.classifies:
        held_out = held_out[held_out.Y @ pair.table.Y.any(0) > 0]
    held_out = replace(held_out, weight=np.ones(len(held_out)))
    tree, rules = pair.grow(pair.fit())
    prune.reduced_error(tree, held_out, rules)
    pair.assert_same(pair.fit(held_out, pruning="reduced_error"), tree, case.probe(held_out.X))


@examples(30)
@given(
    case=tables(CRITERIA, n_rows=(12, 18), weights=["random"], n_classes=(2, 3)),
    fraction=st.sampled_from([0.25, 0.4]),
)
def test_reduced_error_on_a_held_out_share(case, fraction):
    pair = Pair.of(case, level_penalty=False)
    fitted, table = pair.fit(pruning=ReducedError(fraction)), pair.table
    grown = subset_of_weight(table.weight, Nodes.of(fitted.model_).weight[0] / pair.weight_scale)
    assert abs((~grown).sum() - fraction * len(table)) < 1.5
    if case.classifies:
        assert (abs(table.Y[~grown].sum(0) - fraction * table.Y.sum(0)) < 2).all()
        assert (table.Y[grown].any(0) == table.Y.any(0)).all()
    pair.table = replace(table, weight=table.weight * grown)
    tree, rules = pair.grow(pair.fit())
    prune.reduced_error(tree, table[~grown], rules)
    pair.assert_same(fitted, tree, case.probe(table.X))


def check_cost_complexity(case, pair, cp, cv=None, folds=None, rule="1se"):
    tree, rules = pair.grow(pair.fit())
    assume(risk(tree, rules) > 0)
    table = prune.cost_complexity(tree, rules, cp, folds, rule)
    fitted = pair.fit(pruning=CostComplexity(cp, cv, rule))
    for column, expected in table.items():
        assert_allclose(fitted.cp_table_[column], expected, 1e-6, 1e-7, err_msg=column)
    pair.assert_same(fitted, tree, case.probe(pair.table.X))


@examples(60)
@given(task=tasks(CRITERIA), cp=st.sampled_from([0.01, 0.0, 0.05, 0.125, -1.0]))
def test_cost_complexity(task, cp):
    case, parameters = task
    check_cost_complexity(case, Pair.of(case, **parameters), cp)


@pytest.mark.parametrize(
    ("algorithm", "criterion"),
    [
        ("cart", "gini"),
        ("cart", "squared_error"),
        ("cart", "absolute_error"),
        ("c45", "gain_ratio"),
        ("id3", "entropy"),
    ],
)
@examples(8)
@given(
    data=st.data(),
    cp=st.sampled_from([0.01, 0.0]),
    n_folds=st.integers(2, 4),
    is_shuffled=st.booleans(),
    rule=st.sampled_from(["1se", "min"]),
)
def test_cross_validated_cost_complexity(
    algorithm, criterion, data, cp, n_folds, is_shuffled, rule
):
    case = data.draw(tables([criterion]))
    rows = np.arange(case.n_rows)
    if is_shuffled:
        cv = KFold(n_folds, shuffle=True, random_state=0)
        folds = list(cv.split(rows))
    else:
        cv = n_folds
        folds = [(rows[rows % cv != fold], rows[fold::cv]) for fold in range(cv)]
    pair = Pair.of(case, algorithm, min_samples_split=6, min_samples_leaf=2)
    check_cost_complexity(case, pair, cp, cv, folds, rule)


@examples(40)
@given(task=tasks(CRITERIA), place=st.floats(0, 1))
def test_ccp_alpha_and_its_path(task, place):
    case, parameters = task
    pair = Pair.of(case, **parameters)
    tree, _ = pair.grow(pair.fit())
    tolerance = ROUNDING * tree.impurity

    def share_of_impurity(node):
        return node.discount * node.weight / tree.weight * node.impurity

    alphas, _, impurities = np.transpose(prune.weakest_links(tree, 0, share_of_impurity, tolerance))
    path = pair.estimator().cost_complexity_pruning_path(*pair.arguments())
    found = np.array([path.ccp_alphas, path.impurities]) / pair.impurity_scale
    # As in scikit-learn, links of equal strength may be listed one by one.
    is_last = np.diff(found[0], append=np.inf) > tolerance
    assert_allclose(found[:, is_last], [alphas, impurities], 1e-6, tolerance)

    alpha = found[0, is_last][round(place * (len(alphas) - 1))] or tolerance
    prune.cut_at(tree, alpha + tolerance, share_of_impurity)
    pair.assert_same(pair.fit(ccp_alpha=alpha), tree, case.probe(pair.table.X))
