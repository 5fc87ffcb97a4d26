"""`fit --group` and `fit --time`."""

import re

import numpy as np
import pandas as pd
import pytest
from grouped_tables import coin_flips

import forestrs

X, Y, GROUPS = coin_flips()
VISITS = pd.DataFrame(X, columns=list("abcde")).assign(customer=GROUPS, y=Y)
FIT = ("fit", "table.csv", "-t", "y")


def error_rate(result):
    return float(re.search(r"error rate +([\d.]+)%", result.out)[1])


def drifting():
    """Shuffled days of two rows each. In the last fifth of them the rule is reversed."""
    rng = np.random.default_rng(0)
    day, x = rng.permutation(500) // 2, rng.integers(2, size=500)
    when = np.datetime64("2024-01-01") + day.astype("m8[D]")
    return pd.DataFrame({"when": when, "x": x, "y": x ^ (day >= 200), "shop": day % 7})


@pytest.mark.parametrize("options", [(), ("--cv", "3"), ("--algorithm", "c45")])
def test_a_report_by_group_is_on_new_groups(run, options):
    table = VISITS.to_csv(index=False)
    result = run(*FIT, "--group", "Customer", "-o", "model", *options, table=table)
    assert "on 1,000 rows in 200 groups" in result.out
    assert 40 < error_rate(result) < 60
    assert list(forestrs.load("model").feature_names) == list("abcde")


def test_groups_follow_the_rows_that_have_a_target_and_may_be_a_column_too(run):
    table = VISITS.mask(np.outer(GROUPS == 0, [0, 0, 0, 0, 0, 1, 1]) > 0).to_csv(index=False)
    result = run(*FIT, "--group", "customer", "--categorical", "customer", table=table)
    assert "on 995 rows in 199 groups" in result.out
    assert "categorical: customer" in result.err


@pytest.mark.parametrize("options", [(), ("--ignore", "when"), ("--algorithm", "cart")])
def test_a_report_by_time_is_on_the_latest_rows(run, options):
    table = drifting().to_csv(index=False)
    result = run(*FIT, "--time", "when", "-o", "model", *options, table=table)
    assert result.out.startswith("Evaluation of y on 100 rows, the latest by when\n")
    assert error_rate(result) == 100
    run(*FIT, "--cv", "0", "-o", "whole", *options)
    assert forestrs.load("model").to_bytes() == forestrs.load("whole").to_bytes()


def test_equal_times_stay_together(run):
    table = drifting().assign(when=np.repeat([2022, 2023, 2024], [200, 170, 130]))
    options = "--time", "when", "--group", "shop", "--report", "page.html"
    assert "on 130 rows in 7 groups" in run(*FIT, *options, table=table.to_csv(index=False)).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--group", "partial"), "'partial' is missing in 1 row, first at line 3"),
        (("--time", "partial"), "'partial' is missing in 1 row, first at line 3"),
        (("--group", "same"), "two or more groups"),
        (("--time", "same"), "earlier and later rows"),
        (("--time", "text"), "--time needs dates, times or numbers, but 'text' holds 'a'"),
        (("--group", "y"), "another column than the target"),
        (("--group", "absent"), "absent"),
    ],
)
def test_unusable_columns_are_refused(run, options, message):
    table = "partial,same,text,y\n1,5,a,yes\n,5,b,no\n3,5,a,yes\n"
    assert message in run(*FIT, *options, table=table, status=1).err


def test_time_takes_the_place_of_folds(run):
    assert "not allowed with" in run(*FIT, "--time", "when", "--cv", "3", status=2).err
