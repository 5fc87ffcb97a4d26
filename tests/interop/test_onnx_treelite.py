import json
import sys

import numpy as np
import pandas as pd
import pytest
from model_zoo import FIXED_ROUTES, fitted, new_rows, raw_table, slots
from numpy.testing import assert_allclose, assert_array_equal
from runtimes import run_onnx, run_treelite
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor as ScikitLearnTree

import forestrs
from forestrs import to_onnx, to_treelite
from forestrs._interop import onnx_graph
from forestrs._nodes import Nodes

either_export = pytest.mark.parametrize("export", [to_onnx, to_treelite])


def as_columns(frame):
    microseconds = (frame["joined"] - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
    texts = {name: frame[name].fillna("").to_numpy(object) for name in ("plan", "city")}
    numbers = frame.drop(columns=list(texts)).assign(joined=microseconds).astype(float)
    return texts | {name: column.to_numpy() for name, column in numbers.items()}


def as_matrix(frame, levels, unknown=np.nan):
    columns = as_columns(frame)
    for name, own in levels.items():
        codes = pd.Index(own).get_indexer(columns[name])
        columns[name] = np.where(codes < 0, unknown, codes)
    return np.column_stack([columns[name] for name in frame]).astype(float)


@pytest.mark.parametrize("name", FIXED_ROUTES)
@pytest.mark.parametrize("inputs", ["auto", "matrix"])
def test_onnxruntime_predicts_the_same_bits(name, inputs):
    estimator, frame = fitted(name), new_rows()
    exported = to_onnx(estimator, inputs=inputs)
    levels = json.loads({p.key: p.value for p in exported.metadata_props}["forestrs.levels"])
    feeds = {"X": as_matrix(frame, levels)} if inputs == "matrix" else as_columns(frame)
    outputs = run_onnx(exported, feeds)
    labels = [outputs.pop(key) for key in list(outputs) if key.startswith("label")]
    assert_array_equal(np.hstack(list(outputs.values())), slots(estimator, frame))
    assert len(labels) == len(estimator.model_._decode.labels)
    if labels:
        assert_array_equal(np.column_stack(labels).squeeze(), estimator.predict(frame))


@pytest.mark.parametrize("name", FIXED_ROUTES)
@pytest.mark.parametrize("unknown", [np.nan, -1])
def test_treelite_predicts_the_same(name, unknown):
    model, frame = fitted(name).model_, new_rows()
    exported = to_treelite(model)
    levels = json.loads(exported.get_header_accessor().get_field("attributes"))["levels"]
    predicted = run_treelite(exported, as_matrix(frame, levels, unknown)).reshape(len(frame), -1)
    expected = slots(model, frame)
    assert_allclose(predicted[:, : expected.shape[1]], expected, rtol=1e-13)


@pytest.mark.parametrize("name", ["random_forest_regressor", "multiway"])
def test_treelite_nodes_carry_their_weights(name):
    model = fitted(name).model_
    exported, nodes = to_treelite(model).get_tree_accessor(0), Nodes.of(model)
    weights, left, right = map(exported.get_field, ("sum_hess", "cleft", "cright"))
    assert (weights[0], exported.get_field("data_count")[0]) == (nodes.weight[0], nodes.rows[0])
    assert_allclose(weights[left >= 0], (weights[left] + weights[right])[left >= 0])


def test_onnx_keeps_clear_of_the_faults_of_old_runtimes():
    """Up to 1.23, onnxruntime confuses a test and a leaf of one number, and misreads sets."""
    frame, y = raw_table(300, seed=0)
    forest = forestrs.RandomForestRegressor(3, random_state=0)
    assert to_onnx(forest.fit(frame[["city"]], y)).ir_version >= 12
    exported = to_onnx(forest.fit(frame[["income"]], y))
    assert exported.ir_version <= 10
    ensemble = next(node for node in exported.graph.node if node.op_type == "TreeEnsemble")
    lists = {attribute.name: np.array(attribute.ints) for attribute in ensemble.attribute}
    for side in ("true", "false"):
        leaves = lists[f"nodes_{side}nodeids"][lists[f"nodes_{side}leafs"] == 1]
        assert leaves.min() >= len(lists["nodes_featureids"])


def test_numbers_take_one_matrix_and_are_not_rounded():
    X = 1 + np.arange(40.0)[:, None] * np.finfo(float).eps
    tree = forestrs.DecisionTreeRegressor().fit(X, np.arange(40.0))
    assert_array_equal(run_onnx(to_onnx(tree), {"X": X})["prediction"].ravel(), np.arange(40))
    assert_array_equal(run_treelite(to_treelite(tree), X).ravel(), np.arange(40))


def test_a_split_into_thousands_of_levels():
    frame = pd.DataFrame({"shop": [f"shop {number}" for number in range(3000)]})
    y = np.arange(3000.0)
    tree = forestrs.DecisionTreeRegressor(branching="multiway", level_penalty=False)
    tree.set_params(categorical_features=["shop"]).fit(frame, y)
    assert tree.get_depth() == 1
    as_codes = pd.Index(tree.model_.levels["shop"]).get_indexer(frame["shop"])[:, None] * 1.0
    predicted = run_onnx(to_onnx(tree), {"shop": frame["shop"].to_numpy(object)})["prediction"]
    assert_array_equal(predicted.ravel(), y)
    assert_array_equal(run_treelite(to_treelite(tree), as_codes).ravel(), y)


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        ([True, False], np.array([1.0, 0.0])),
        ([0.5, -3.0, 1e300], np.array([0.5, -3.0, 1e300])),
        ([2**60, 2**60 + 1, 7], np.array([2**60, 2**60 + 1, 7])),
        (pd.to_datetime(["1970-01-02", "1970-01-01"]), np.array([86_400e6, 0])),
    ],
    ids=["booleans", "fractions", "long integers", "dates"],
)
def test_levels_that_are_not_text(levels, given):
    frame, y = pd.DataFrame({"code": levels}), np.arange(len(levels))
    tree = forestrs.DecisionTreeClassifier(categorical_features=["code"]).fit(frame, y)
    assert_array_equal(run_onnx(to_onnx(tree), {"code": given})["label"], y)


def test_intervals_reach_an_export_in_either_spelling():
    frame = pd.DataFrame({"age": pd.cut([5, 25, 45, np.nan], [0, 20, 40, 60])})
    tree = forestrs.DecisionTreeRegressor().fit(frame, [0, 1, 2, 3])
    for texts in (["(0, 20]", "(40, 60]", ""], ["(0.0, 20.0]", "(40.0, 60.0]", "nan"]):
        predicted = run_onnx(to_onnx(tree), {"age": np.array(texts, object)})["prediction"]
        assert_array_equal(predicted.ravel(), [0, 2, 3])
    predicted = run_treelite(to_treelite(tree), tree.model_.encode(frame))
    assert_array_equal(predicted.ravel(), [0, 1, 2, 3])


def test_columns_keep_names_that_the_graph_also_wants():
    frame = pd.DataFrame(
        {"label": ["a", "b"], "constant_5": [1.0, 1.0], "empty": pd.Categorical([None, None])}
    )
    tree = forestrs.DecisionTreeClassifier().fit(frame, [True, False])
    feeds = {
        "label": np.array(["b"], object),
        "constant_5": np.ones(1),
        "empty": np.array(["x"], object),
    }
    assert run_onnx(to_onnx(tree), feeds)["label_"].tolist() == [False]


def test_one_class():
    X = np.array([[0.0], [1.0]])
    tree = forestrs.DecisionTreeClassifier().fit(X, ["only", "only"])
    assert run_onnx(to_onnx(tree), {"X": X})["label"].tolist() == ["only", "only"]
    assert run_treelite(to_treelite(tree), X).ravel().tolist() == [1, 1]


@either_export
@pytest.mark.parametrize(
    ("name", "cause"),
    [("c45", "fractional"), ("cart_regressor", "surrogate"), ("helpers", "infer")],
)
def test_policies_that_a_format_lacks_are_refused_by_name(export, name, cause):
    with pytest.raises(ValueError, match=f"(ONNX|Treelite) cannot express.*{cause}"):
        export(fitted(name))


def test_onnx_refuses_what_its_types_and_size_cannot_hold(monkeypatch):
    frame = pd.DataFrame({"id": np.array([2**64 - 1, 2**64 - 2], np.uint64)})
    tree = forestrs.DecisionTreeRegressor(categorical_features=["id"]).fit(frame, [0, 1])
    with pytest.raises(ValueError, match="column 'id'"):
        to_onnx(tree)
    forest = fitted("random_forest_regressor")
    monkeypatch.setattr(onnx_graph, "_MAX_BYTES", to_onnx(forest).graph.ByteSize() * 9 // 10)
    with pytest.raises(ValueError, match="over 2 GB"):
        to_onnx(forest)


@either_export
def test_only_fitted_forestrs_models_export(export):
    with pytest.raises(NotFittedError):
        export(forestrs.RandomForestRegressor())
    with pytest.raises(TypeError, match="from_sklearn"):
        export(ScikitLearnTree().fit([[0]], [0]))


@pytest.mark.parametrize(
    ("export", "module"), [(to_onnx, "onnx"), (to_treelite, "treelite.model_builder")]
)
def test_a_lacking_library_names_its_extra(export, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"forestrs\[{module.split('.')[0]}\]"):
        export(fitted("one_leaf"))
