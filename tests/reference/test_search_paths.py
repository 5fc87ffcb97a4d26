"""Tables that are sized to reach each kernel of the split search, against the reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.cases import NUMBERS, Case, cases, examples
from reference.compare import check_growth

# A node's sums take one vector for up to 2 classes or outputs, two for up to 6, and more beyond.
TARGETS = [
    ("squared_error", 2, 1),
    ("squared_error", 2, 3),
    ("poisson", 2, 1),
    ("gini", 2, 1),
    ("gini", 3, 1),
    ("gini", 6, 1),
    ("gini", 11, 1),
    ("gini", 4, 2),
    ("entropy", 2, 1),
    ("entropy", 5, 1),
    ("entropy", 11, 1),
    ("misclassification", 4, 1),
]
each_target = pytest.mark.parametrize(("criterion", "n_classes", "n_outputs"), TARGETS)


def draw_case(data, criterion, n_classes, n_outputs, **traits):
    return data.draw(cases([criterion], n_classes=[n_classes], n_outputs=[n_outputs], **traits))


@each_target
@examples(8)
@given(data=st.data(), min_samples_leaf=st.sampled_from([1, 1, 9, 60]))
def test_thousands_of_distinct_values(criterion, n_classes, n_outputs, data, min_samples_leaf):
    """Neighbouring codes share buckets, which a bound rules out or a second pass searches."""
    columns = ("smooth", "whole", "tied")
    case = draw_case(data, criterion, n_classes, n_outputs, n_rows=(1000, 4000), columns=columns)
    check_growth(case, max_depth=3, min_samples_leaf=min_samples_leaf)


@each_target
@examples(3)
@given(data=st.data())
def test_small_nodes_of_a_wide_range(criterion, n_classes, n_outputs, data):
    """A deep tree passes through every size of node, with two-byte codes that lie far apart."""
    traits = {"n_rows": (260, 330), "columns": ["smooth"], "n_columns": (2, 2)}
    check_growth(draw_case(data, criterion, n_classes, n_outputs, **traits), max_depth=7)


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 2), ("gini", 2), ("gini", 4), ("gini", 30)]
)
@examples(4)
@given(data=st.data(), min_samples_leaf=st.sampled_from([1, 3]))
def test_columns_searched_side_by_side(criterion, n_classes, data, min_samples_leaf):
    """Numeric columns share a vector four at a time, with others left over and in between."""
    traits = {"n_rows": (60, 150), "n_columns": (4, 9), "missing_share": (0.0, 0.1)}
    case = draw_case(data, criterion, n_classes, 1, columns=(*NUMBERS, "copy", 3), **traits)
    check_growth(case, max_depth=5, min_samples_leaf=min_samples_leaf, level_penalty=False)


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 2), ("gini", 2), ("gini", 3), ("gini", 9)]
)
@examples(12)
@given(
    data=st.data(),
    level_penalty=st.booleans(),
    limit=st.sampled_from(
        [
            {},
            {"min_samples_leaf": 4},
            {"min_weight_fraction_leaf": 0.031},
            {"min_impurity_decrease": 0.0037},
        ]
    ),
)
def test_levels_and_missing_values_in_the_lanes(criterion, n_classes, data, level_penalty, limit):
    """They share a vector with plain numbers, both in the batch and at small nodes."""
    traits = {"n_rows": (64, 260), "n_columns": (3, 6), "missing_share": (0.0, 0.05, 0.4)}
    columns = ("smooth", "tied", "two", 2, 5, 9, 40)
    case = draw_case(data, criterion, n_classes, 1, columns=columns, **traits)
    check_growth(case, max_depth=6, level_penalty=level_penalty, **limit)


@pytest.mark.parametrize(
    ("criterion", "n_outputs"),
    [("squared_error", 1), ("squared_error", 2), ("gini", 1), ("entropy", 2)],
)
def test_a_few_rows_of_a_large_table(criterion, n_outputs):
    """Their codes are copied into a block of their own, which renumbers them."""
    columns = ("smooth", "whole", "tied", 4, "smooth", "whole", "smooth")
    case = Case(
        criterion, 40_000, columns, seed=0, n_classes=3, n_outputs=n_outputs, missing_share=0.1
    )
    check_growth(replace(case, weights="rare"), max_depth=6)


@each_target
@examples(3)
@given(data=st.data(), min_samples_leaf=st.sampled_from([1, 4]))
def test_random_cuts(criterion, n_classes, n_outputs, data, min_samples_leaf):
    """Every cut of a column of two values is the same, so extra trees must find the best split."""
    traits = {
        "n_rows": (30, 120),
        "columns": ["two"],
        "n_columns": (3, 7),
        "missing_share": (0.0, 0.1),
    }
    case = draw_case(data, criterion, n_classes, n_outputs, **traits)
    check_growth(case, splitter="random", max_depth=3, min_samples_leaf=min_samples_leaf)


def test_hundreds_of_classes():
    case = Case("gini", 2000, ("smooth", "whole"), seed=0, n_classes=600, noise=100)
    assert case.rows().Y.any(0).sum() > 512
    check_growth(case, max_depth=2)


@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 2), ("gini", 2), ("gini", 7), ("entropy", 3)]
)
@pytest.mark.parametrize("column", ["smooth", 70_000])
def test_three_byte_codes(criterion, n_classes, column):
    case = Case(
        criterion, 75_000, (column,), seed=n_classes, n_classes=n_classes, missing_share=0.05
    )
    assert column != "smooth" or len(np.unique(case.rows().X)) > 2**16
    check_growth(replace(case, weights="random"), max_depth=2 if column == "smooth" else 1)


@each_target
@examples(4)
@given(data=st.data(), level_penalty=st.booleans())
def test_thousands_of_levels(criterion, n_classes, n_outputs, data, level_penalty):
    traits = {"n_rows": (2000, 4000), "n_columns": (2, 2), "weights": ["random", "uneven"]}
    case = draw_case(data, criterion, n_classes, n_outputs, columns=(30, 300, 3000), **traits)
    check_growth(case, max_depth=2, level_penalty=level_penalty)


@examples(10)
@given(case=cases(["absolute_error"], n_rows=(100, 300), n_columns=(1, 2), n_outputs=(1, 2)))
def test_medians_of_hundreds_of_rows(case):
    check_growth(case, max_depth=2, level_penalty=False)


@examples(12)
@given(
    case=cases(
        ["gain_ratio"], n_rows=(1000, 5000), columns=("smooth", "whole", 4), n_classes=(2, 4, 9)
    )
)
def test_c45_counts_thousands_of_cuts(case):
    check_growth(case, "c45", max_depth=3)


@examples(10)
@given(
    case=cases(
        ["gini", "squared_error"],
        n_rows=(700, 1500),
        columns=("smooth", "whole", "copy", 4),
        n_columns=(2, 4),
    )
)
def test_surrogates_among_thousands_of_cuts(case):
    check_growth(case, "cart", max_depth=2)


@pytest.mark.parametrize(
    ("algorithm", "n_levels"), [("standard", 7), ("standard", 8), ("cart", 12), ("cart", 13)]
)
def test_subsets_give_way_to_the_principal_component(algorithm, n_levels):
    case = Case("gini", 900, (n_levels,), seed=n_levels, n_classes=6, weights="random")
    assert len(np.unique(case.rows().X)) == n_levels
    check_growth(case, algorithm, max_depth=1)
