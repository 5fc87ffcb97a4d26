"""Ordered categories split as their positions would, and keep their labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from model_zoo import slots
from numpy.testing import assert_array_equal
from sklearn.base import clone

import forestrs
from forestrs import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("error::forestrs.DataWarning")
SIZES = ["tiny", "small", "medium", "large", "huge"]


def sizes(codes):
    return pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, ordered=True)})


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=3),
        DecisionTreeClassifier(missing="fractional", max_depth=3),
        forestrs.ExtraTreesClassifier(5),
        forestrs.RandomForestClassifier(5),
        forestrs.CARTClassifier(),
    ],
    ids=repr,
)
def test_a_tree_is_the_one_that_the_positions_would_give(estimator):
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(-1, 5, 400), rng.normal(size=400)
    y = (codes % 2 + noise > 0.5).astype(int)
    ordered = sizes(codes).assign(noise=noise.round())
    numeric = ordered.assign(size=np.where(codes < 0, np.nan, codes))
    fitted = [clone(estimator).set_params(random_state=0).fit(X, y) for X in (ordered, numeric)]
    assert_array_equal(slots(fitted[0], ordered), slots(fitted[1], numeric))
    assert fitted[0].model_.ordered_features == ["size"]
    assert fitted[0].model_.feature_kinds["size"] == "categorical"


@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(), forestrs.ID3Classifier(), forestrs.C45Classifier()],
    ids=repr,
)
def test_a_declared_level_that_no_row_had_lies_between_its_neighbours(estimator):
    codes = np.repeat([0, 2, 3], [10, 10, 80])
    estimator.fit(sizes(codes), codes > 2)
    assert estimator.predict(sizes(range(5))).tolist() == [False, False, False, True, True]
    assert estimator.predict_one({"size": "small"}) is False
    assert estimator.predict(pd.DataFrame({"size": ["huge", "small"]})).tolist() == [True, False]


def test_an_ordered_arrow_dictionary_is_ordered_and_a_polars_enum_is_not():
    codes = np.tile(np.arange(5), 10)
    values = pa.DictionaryArray.from_arrays(codes, SIZES, ordered=True)
    enum = pl.Series([SIZES[code] for code in codes], dtype=pl.Enum(SIZES))
    arrow, polars = (
        DecisionTreeRegressor().fit(X, codes % 2)
        for X in (pa.table({"size": values}), pl.DataFrame({"size": enum}))
    )
    assert (arrow.model_.ordered_features, arrow.get_n_leaves()) == (["size"], 5)
    assert (polars.model_.ordered_features, polars.get_n_leaves()) == ([], 2)


def test_only_levels_with_an_order_take_a_monotonic_constraint():
    codes = np.tile(np.arange(5), 10)
    y, tree = np.array([0, 3, 1, 2, 5.0])[codes], DecisionTreeRegressor(monotonic_cst={"size": 1})
    predicted = tree.fit(sizes(codes), y).predict(sizes(range(5)))
    assert (np.diff(predicted) >= 0).all()
    assert predicted[0] < predicted[-1]
    with pytest.raises(ValueError, match=r"monotonic_cst.*size"):
        tree.fit(sizes(codes).apply(lambda column: column.cat.as_unordered()), y)


def test_pictures_and_node_arrays_keep_the_labels():
    codes = np.tile(np.arange(5), 10)
    tree = DecisionTreeClassifier().fit(sizes(codes), codes > 2)
    for export in (forestrs.export_text, forestrs.export_rules):
        assert "size <= medium" in export(tree)
        assert "size >= large" in export(tree)
    assert list(tree.tree_.left_levels[0]) == ["tiny", "small", "medium"]
