"""Wherever a table or a record has names, they are matched and never silently ignored."""

import sqlite3
from collections import defaultdict, namedtuple
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from forestrs import DataWarning, DecisionTreeRegressor, cross_validate, evaluate

pytestmark = pytest.mark.filterwarnings("error::forestrs.DataWarning")
FRAME = pd.DataFrame({"age": [1.0, 2, 3, 4], "income": [40.0, 10, 30, 20]})
SWAPPED, Y = FRAME[["income", "age"]], np.arange(4.0)


def database_rows(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("people", connection, index=False)
    connection.row_factory = sqlite3.Row
    rows = connection.execute("select * from people").fetchall()
    connection.close()
    return rows


@pytest.mark.parametrize(
    "as_rows",
    [
        lambda frame: list(frame.itertuples()),
        lambda frame: list(frame.itertuples(index=False)),
        lambda frame: list(frame.to_records(index=False)),
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: [defaultdict(float, row) for row in frame.to_dict("records")],
        database_rows,
    ],
)
def test_rows_with_names_go_by_name(as_rows):
    tree, rows = DecisionTreeRegressor().fit(FRAME, Y), as_rows(SWAPPED)
    assert [tree.predict_one(row) for row in rows] == Y.tolist()
    assert_array_equal(tree.predict(rows), Y)
    assert_array_equal(
        DecisionTreeRegressor().fit(rows, Y).predict(FRAME.assign(Index=range(4))), Y
    )


@pytest.mark.parametrize("record", [defaultdict(float, age=1), namedtuple("Row", "age wage")(1, 2)])
def test_a_record_that_lacks_a_column_is_refused(record):
    tree = DecisionTreeRegressor().fit(FRAME, Y)
    for call in (lambda: tree.predict_one(record), lambda: tree.predict([record])):
        with pytest.raises(ValueError, match=r"lacks.*'income'"):
            call()
    assert "income" not in record


def test_named_tuples_of_a_frame_whose_names_no_field_can_have():
    frame = FRAME.set_axis(["age in years", "class"], axis=1)
    tree = DecisionTreeRegressor().fit(frame, Y)
    with pytest.warns(DataWarning, match="called 'age in years', so .* by position"):
        assert [tree.predict_one(row) for row in frame.itertuples()] == Y.tolist()
    with pytest.raises(ValueError, match="unclear which field"):
        tree.predict_one(next(frame.assign(**{"tax rate": 0}).itertuples()))
    tree.fit(frame := FRAME.rename(columns={"age": "age in years"}), Y)
    assert [tree.predict_one(row) for row in frame.iloc[:, ::-1].itertuples()] == Y.tolist()


@pytest.mark.parametrize(
    "labels",
    [[2019, 2020], [1, 0], [0.5, 1.5], pd.MultiIndex.from_product([["age"], ["mean", "max"]])],
    ids=["years", "positions", "fractions", "MultiIndex"],
)
def test_labels_that_are_not_text_are_names_too(labels):
    frame = FRAME.set_axis(labels, axis=1)
    tree = DecisionTreeRegressor().fit(frame, Y)
    assert_array_equal(tree.predict(frame.iloc[:, ::-1]), Y)
    assert tree.predict_one(frame.iloc[1, ::-1].to_dict()) == 1


def test_names_on_one_side_only_are_pointed_out():
    with pytest.warns(DataWarning, match="X does not have valid feature names") as caught:
        DecisionTreeRegressor().fit(FRAME, Y).predict(FRAME.to_numpy())
    assert caught[0].filename == __file__
    unnamed = DecisionTreeRegressor().fit(FRAME.to_numpy(), Y)
    with pytest.warns(DataWarning, match="X has feature names"):
        unnamed.predict(FRAME)
    assert_array_equal(unnamed.predict(pd.DataFrame(FRAME.to_numpy())), Y)


def test_a_target_in_another_order_than_the_rows_is_pointed_out():
    tree, y = DecisionTreeRegressor(), pd.Series(Y)
    tree.fit(FRAME[::-1], y[::-1]).fit(FRAME, y.set_axis([7, 5, 6, 4]))
    for call in (
        tree.fit,
        tree.score,
        partial(evaluate, tree),
        partial(cross_validate, tree, cv=2),
    ):
        with pytest.warns(DataWarning, match="y has the row labels of X in another order"):
            call(FRAME, y[::-1])
    with pytest.warns(DataWarning, match="sample_weight has the row labels"):
        tree.fit(FRAME, y, y[::-1])
