"""Text that is not a category, and levels that training never saw."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold

import forestrs
from forestrs import DataWarning, DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("error::forestrs.DataWarning")
CONTAINERS = {
    "pandas": pd.DataFrame,
    "categorical": lambda columns: pd.DataFrame(columns, dtype="category"),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dict": dict,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
}
each_container = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


def customers(n_rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"email": [f"user{at}@example.com" for at in range(n_rows)]})
    X["spend"] = rng.normal(size=n_rows)
    return X, X["spend"] + rng.normal(size=n_rows) > 0


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    "kind", [forestrs.CARTClassifier, forestrs.ID3Classifier, DecisionTreeClassifier]
)
def test_an_identifier_is_left_out_of_the_trees_and_the_file(kind, dtype):
    X, y = customers()
    X["email"] = X["email"].astype(dtype)
    with pytest.warns(DataWarning, match="'email' has 300 distinct values among 300.*left out"):
        model = kind(random_state=0).fit(X, y).model_
    expected = kind(random_state=0).fit(X[["spend"]], y).predict_proba(X)
    assert b"example.com" not in model.to_bytes()
    assert (model.feature_names, model.left_out_features) == (["email", "spend"], ["email"])
    for table in (X, X.assign(email=3), X[["spend"]], X[["spend"]].to_dict("records")):
        assert_array_equal(model.predict_proba(table), expected)
    assert model.predict_one({"spend": 3.0}) == model.predict_one(["new@example.com", 3.0])


def test_cross_validation_says_so_once():
    X, y = customers(301)
    X["shop"] = [f"shop {at // 30}" for at in range(301)]
    with pytest.warns(DataWarning, match="left out") as caught:
        forestrs.cross_validate(DecisionTreeClassifier(), X, y, GroupKFold(3), groups=X["shop"])
    assert len(caught) == 1


def test_a_column_that_is_left_out_is_not_missing():
    X, y = customers()
    with pytest.warns(DataWarning, match="left out"):
        tree = DecisionTreeClassifier(missing="error").fit(X, y)
    assert tree.score(X, y) == 1


@pytest.mark.parametrize("missing", [None, np.nan])
def test_text_that_training_never_had_counts_as_missing(missing):
    X = pd.DataFrame({"note": pd.Series([missing, missing], dtype=object), "age": [1, 2]})
    assert DecisionTreeRegressor().fit(X, [0, 1]).predict(X.assign(note="late")).tolist() == [0, 1]


def test_a_listed_a_short_and_a_repetitive_column_are_kept():
    X, y = customers()
    repeated = X.assign(email=X["email"].to_numpy()[np.arange(300) // 2])
    for table, listed in [(X, ["email"]), (X[:40], None), (repeated, None)]:
        tree = DecisionTreeClassifier(categorical_features=listed).fit(table, y[: len(table)])
        assert len(tree.model_.levels["email"]) == table["email"].nunique()


def test_the_file_holds_an_unused_level_only_for_its_place_or_its_branch():
    X = pd.DataFrame({"ward": pd.Categorical(["a", "b"] * 5, ["a", "secret", "b"])})
    ordered, y = X.apply(lambda column: column.cat.as_ordered()), np.arange(10) % 2
    assert b"secret" not in DecisionTreeClassifier().fit(X, y).model_.to_bytes()
    assert b"secret" in DecisionTreeClassifier().fit(ordered, y).model_.to_bytes()
    assert b"secret" in forestrs.ID3Classifier().fit(X, y).model_.to_bytes()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([str(7 * at) for at in range(40)], "holds whole numbers"),
        ([str(10_000 + 500 * at) for at in range(40)], "holds whole numbers"),
        (["1", "2", "3", "4", "5", "?"], r"mostly numbers, but '\?'"),
        ([f"{1980 + at // 4} Q{at % 4 + 1}" for at in range(40)], "holds times"),
        ([f"{1980 + at // 12}-{at % 12 + 1:02}" for at in range(40)], "holds times"),
        ([f"Jul {1980 + at}" for at in range(40)], "holds times"),
        ([f"{at / 2} kg" for at in range(40)], "holds measurements"),
        ([f"{at}{'AB'[at % 2]}" for at in range(40)], None),
        ([f"{at:04}" for at in range(40)], None),
        ([str(10_001 + 37 * at) for at in range(40)], None),
        (["1", "2", "3+"], None),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else str(bool(value)),
)
def test_quantities_held_as_text_are_pointed_out(values, cause):
    X, y = pd.DataFrame({"amount": values * 3}), np.arange(3 * len(values))
    DecisionTreeRegressor(categorical_features=["amount"]).fit(X, y)
    if cause is None:
        DecisionTreeRegressor().fit(X, y)
        return
    with pytest.warns(DataWarning, match=f"'amount'.*{cause}"):
        DecisionTreeRegressor().fit(X, y)


@pytest.fixture(scope="module")
def smokers():
    """Loaded from its file, as a service would have it."""
    tree = DecisionTreeClassifier().fit({"smokes": ["yes", "no"] * 200}, [1, 0] * 200)
    return forestrs.load(tree.model_.to_bytes())


@each_container
@pytest.mark.parametrize("n_copies", [10, 1000])
def test_a_column_that_is_now_written_in_another_way_is_pointed_out(smokers, container, n_copies):
    with pytest.warns(DataWarning, match="'smokes' holds 'Yes ', which training spelt 'yes'"):
        smokers.predict(container({"smokes": ["no"] * n_copies + ["Yes "]}))
    with pytest.warns(DataWarning, match="'smokes' has unseen levels, such as 'Y', in 50%"):
        smokers.predict(container({"smokes": ["Y", "no"] * n_copies}))
    smokers.predict(container({"smokes": ["no"] * n_copies + ["quit", None]}))


def test_one_record_is_pointed_out_only_if_it_respells_a_level(smokers):
    smokers.predict_one({"smokes": "quit"})
    with pytest.warns(DataWarning, match="training spelt 'no'"):
        smokers.predict_one({"smokes": "NO"})


def test_a_column_with_a_long_tail_may_bring_new_levels():
    towns = [f"town {number}" for number in np.random.default_rng(0).zipf(1.2, 2000)]
    tree = DecisionTreeRegressor().fit({"town": towns[:1000]}, np.arange(1000))
    assert np.mean(~np.isin(towns[1000:], towns[:1000])) > 0.2
    tree.predict({"town": towns[1000:]})


def test_classes_that_the_model_lacks_are_pointed_out(smokers):
    X, y = {"smokes": ["yes", "no"] * 2}, ["yes", "no"] * 2
    tree = DecisionTreeClassifier().fit(X, y)
    for call in (tree.score, lambda X, y: forestrs.evaluate(tree, X, y)):
        with pytest.warns(DataWarning, match="'Yes'"):
            call(X, ["Yes", "no"] * 2)


def test_a_level_named_missing_is_told_from_a_missing_value():
    X = {"note": ["missing", "found", None] * 5}
    text = forestrs.export_text(DecisionTreeClassifier().fit(X, [0, 1, 1] * 5))
    assert "'missing'" in text or '"missing"' in text
