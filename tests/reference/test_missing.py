"""Every missing-value policy, against the reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from forestrs import DecisionTreeRegressor, MissingPolicy
from forestrs._nodes import Nodes
from reference.cases import CLASS_CRITERIA, NUMBER_CRITERIA, ORDINARY_COLUMN, Case, cases, examples
from reference.compare import check_growth
from reference.model import POLICIES

CRITERIA = CLASS_CRITERIA + NUMBER_CRITERIA


def with_missing(criteria, **traits):
    defaults = {"n_rows": (20, 40), "n_columns": (2, 3), "missing_share": (0.2, 0.1, 0.3)}
    return cases(criteria, columns=ORDINARY_COLUMN, **defaults | traits)


def staged(criteria):
    # Random weights reveal random draws, and keep a mean from landing exactly on a threshold.
    return with_missing(criteria, weights=["random"])


@pytest.mark.parametrize("policy", POLICIES, ids="-".join)
@examples(2)
@given(classes=staged(CLASS_CRITERIA), numbers=staged(NUMBER_CRITERIA))
def test_every_combination_of_options(policy, classes, numbers):
    at = POLICIES.index(policy)
    for case in (classes, numbers):
        # Hypothesis draws the same examples for each policy, so vary them here.
        is_multiway = (at + case.seed) % 2 and case.criterion != "absolute_error"
        check_growth(
            replace(case, seed=case.seed + at),
            missing=policy,
            branching="multiway" if is_multiway else "binary",
            max_depth=3,
        )


@pytest.mark.parametrize(
    ("algorithm", "criterion"),
    [("id3", "entropy"), ("c45", "gain_ratio"), ("cart", "gini"), ("cart", "squared_error")],
)
@examples(15)
@given(data=st.data(), policy=st.sampled_from([*POLICIES, "learn"]))
def test_presets_take_any_policy(algorithm, criterion, data, policy):
    # C4.5's collapse removes the nodes from which random draws are read back. Its threshold can be
    # a filled mean itself, and only rounding says on which side the same mean falls if inferred.
    assume(algorithm != "c45" or not ("random" in policy or {"fill", "infer"} <= set(policy)))
    case = data.draw(staged([criterion]))
    check_growth(case, algorithm, missing=policy, min_samples_split=4, min_samples_leaf=2)


@pytest.mark.parametrize("missing", ["learn", "surrogate", "fractional"])
@examples(30)
@given(
    case=with_missing(CRITERIA, n_columns=(2, 5), missing_share=(0.2, 0.6)),
    min_samples_leaf=st.integers(1, 3),
    max_surrogates=st.sampled_from([5, 0, 1]),
    max_bins=st.sampled_from([None, 5]),
)
def test_named_policies(missing, case, **parameters):
    check_growth(case, missing=missing, level_penalty=False, max_depth=4, **parameters)


@examples(30)
@given(case=with_missing(CRITERIA, weights=["none", "whole"]), max_bins=st.sampled_from([None, 5]))
def test_filling_with_tied_modes_and_means(case, max_bins):
    # The mean of whole numbers is exact, so both learners see the same ties.
    columns = tuple("tied" if kind == "smooth" else kind for kind in case.columns)
    check_growth(
        replace(case, columns=columns), missing="fill", level_penalty=False, max_bins=max_bins
    )


def test_the_level_penalty_does_not_magnify_rounding():
    # One node's known rows of the last column are all of one class, so its levels do not differ.
    case = Case("gini", 35, (3, "tied", 5), seed=76138, missing_share=0.3, weights="random")
    check_growth(case, missing=("ignore", "all", "combine"), max_depth=3)


def test_random_partitioning_draws_by_the_known_shares():
    n_missing, shares = 20_000, np.array([0.1, 0.3, 0.6])
    x = np.append(np.repeat([0.0, 1.0, 2.0], 10), np.full(n_missing, np.nan))
    weights = np.append(np.repeat(shares, 10), np.ones(n_missing))

    def drawn(seed):
        tree = DecisionTreeRegressor(
            missing=MissingPolicy(partition="random"),
            branching="multiway",
            categorical_features=[0],
            random_state=seed,
        )
        return Nodes.of(tree.fit(x[:, None], np.nan_to_num(x), weights).model_).rows[1:] - 10

    assert (
        abs(drawn(0) - n_missing * shares) < 4 * np.sqrt(n_missing * shares * (1 - shares))
    ).all()
    assert (drawn(0) == drawn(0)).all()
    assert (drawn(0) != drawn(1)).any()
