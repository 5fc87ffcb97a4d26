"""Whatever the table and the settings, every way of asking a model gives one answer."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from model_zoo import records, slots
from node_walk import predicted
from numpy.testing import assert_allclose, assert_array_equal
from runtimes import run_onnx, run_treelite
from scenarios import FIXED_ROUTES, NUMBERS, scenario, scenarios, stored_forms
from scipy import sparse

import forestrs
from forestrs._nodes import Nodes
from reference.cases import examples

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::forestrs.DataWarning"),
    pytest.mark.filterwarnings(
        "ignore:.*(monotonic_cst|OOB scores|two samples|unique classes):UserWarning"
    ),
]


def cells_of(model, frame):
    """The table as the trees read it, encoded with no help from forestrs."""
    columns = []
    for name, column in frame.items():
        if name in model.levels:
            codes = pd.Index(model.levels[name], object).get_indexer(column.astype(object))
            column = np.where(codes < 0, np.nan, codes)
        elif column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
        columns.append(pd.Series(column).to_numpy(float, na_value=np.nan))
    return np.column_stack(columns)


def tree_of(estimator):
    return getattr(estimator, "tree", estimator)


def shares_of(estimator):
    return getattr(estimator, "tree_weights_", np.ones(1))


def votes(estimator, values):
    """A tree's slots as its forest counts them."""
    if getattr(estimator, "voting", "soft") == "soft":
        return values
    widths = np.cumsum(np.atleast_1d(estimator.n_classes_))[:-1]
    outputs = np.split(values, widths, axis=-1)
    best = [(own >= own.max(-1, keepdims=True) * (1 - 1e-9)).argmax(-1) for own in outputs]
    return np.concatenate([np.eye(o.shape[-1])[b] for o, b in zip(outputs, best, strict=True)], -1)


def every_tree(model):
    return [Nodes.of(model, tree) for tree in range(model.n_trees)]


def is_fixed(estimator):
    return tree_of(estimator).missing in FIXED_ROUTES


def test_the_scenarios_hold_deep_trees_lone_leaves_and_both_at_once():
    sizes = [[len(own.weight) for own in every_tree(scenario(n).fit().model_)] for n in range(200)]
    assert sum(max(own) > 50 for own in sizes) > 50
    assert sum(max(own) == 1 for own in sizes) > 10
    assert sum(min(own) == 1 < max(own) for own in sizes) > 10


@examples(250)
@given(scenarios(policies=FIXED_ROUTES))
def test_packed_trees_reach_the_nodes_that_the_general_walker_does(scenario):
    estimator, batch = scenario.fit(), scenario.batch
    model, trees = estimator.model_, every_tree(estimator.model_)
    paths = estimator.decision_path(batch)
    paths = sparse.csc_array(paths[0] if isinstance(paths, tuple) else paths)
    ends, first, expected = model.apply(batch, scenario.n_jobs).reshape(len(batch), -1), 0, 0
    for nodes, own, share in zip(trees, ends.T, shares_of(estimator), strict=True):
        path = sparse.csr_array(paths[:, first : first + len(nodes.weight)])
        assert_array_equal(own, np.maximum.reduceat(path.indices, path.indptr[:-1]))
        expected += share * votes(estimator, nodes.value[own])
        first += len(nodes.weight)
    assert_allclose(slots(estimator, batch), expected, rtol=1e-12)


@examples(120)
@given(scenarios())
def test_a_walk_in_python_gives_the_prediction(scenario):
    estimator = scenario.fit()
    assume(getattr(tree_of(estimator).missing, "predict", None) != "infer")
    trees, given = every_tree(estimator.model_), slots(estimator, scenario.batch)
    for cells, row in zip(cells_of(estimator.model_, scenario.batch[:12]), given, strict=False):
        by_tree = [votes(estimator, predicted(nodes, cells)) for nodes in trees]
        assert_allclose(row, shares_of(estimator) @ np.array(by_tree), rtol=1e-12)


@examples(150)
@given(scenarios())
def test_a_row_gets_the_same_bits_alone_and_in_any_batch_or_container(scenario):
    estimator, batch = scenario.fit(), scenario.batch
    model, expected = estimator.model_, slots(estimator, batch)
    assert_array_equal(slots(estimator.set_params(n_jobs=1), batch), expected)
    assert_array_equal(slots(model, batch[::-3]), expected[::-3])
    assert_array_equal(slots(model, batch[batch.columns[::-1]]), expected)
    assert_array_equal(slots(model, pl.from_pandas(batch)), expected)
    rows = records(batch[:20])
    assert_array_equal(slots(model, rows), expected[:20])
    for at, (row, answer) in enumerate(zip(rows, model.predict(batch), strict=False)):
        assert_array_equal(model.predict_one(row), answer)
        assert_array_equal(slots(model, batch[at : at + 1])[0], expected[at])
    if model.is_classifier and model.n_outputs_ == 1:
        assert list(model.predict_proba_one(list(rows[0].values())).values()) == list(expected[0])


@examples(120)
@given(scenarios())
def test_a_frame_gets_the_same_cells_however_its_columns_are_stored(scenario):
    estimator, batch = scenario.fit(), scenario.batch
    model, expected = estimator.model_, slots(estimator, batch)
    cells = cells_of(model, batch)
    for name, frame in stored_forms(batch):
        assert_array_equal(model.encode(frame), cells, name)
        assert_array_equal(slots(estimator, frame), expected, name)


@examples(80)
@given(scenarios(columns=NUMBERS))
def test_every_layout_of_a_matrix_gets_the_same_bits(scenario):
    model, batch = scenario.fit(scenario.X.to_numpy(float)).model_, scenario.batch.to_numpy(float)
    expected = slots(model, np.ascontiguousarray(batch))
    for layout in (np.asfortranarray, sparse.csr_array, sparse.csc_matrix, np.ndarray.tolist):
        assert_array_equal(slots(model, layout(batch)), expected)
    narrow = batch.clip(-1e30, 1e30).astype(np.float32)
    assert_array_equal(slots(model, narrow), slots(model, narrow.astype(float)))


@examples(150)
@given(scenarios())
def test_a_stored_model_is_the_same_model(scenario):
    estimator, batch, stream = scenario.fit(), scenario.batch, io.BytesIO()
    estimator.save(stream)
    model, loaded = estimator.model_, forestrs.load(stream.getvalue())
    assert loaded.to_bytes() == stream.getvalue()
    assert (loaded.levels, loaded.ordered_features) == (model.levels, model.ordered_features)
    shared = forestrs.load(stream.getvalue(), shared=True)
    for copy in (loaded, shared, pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(slots(copy, batch), slots(model, batch))
        assert_array_equal(
            copy.apply(batch), estimator.apply(batch).reshape(copy.apply(batch).shape)
        )
        assert_allclose(copy.feature_importances_, model.feature_importances_, atol=1e-12)
        if getattr(estimator, "quantiles", False):
            levels = [0, 0.3, 0.5, 1]
            expected = model.predict_quantiles(batch[:50], levels)
            assert_array_equal(copy.predict_quantiles(batch[:50], levels), expected)
            assert np.isin(expected, scenario.y).all()


@examples(100)
@given(scenarios(policies=FIXED_ROUTES))
def test_exports_predict_as_the_model_does(scenario):
    model, batch = scenario.fit().model_, scenario.batch[:300]
    cells, expected = cells_of(model, batch), slots(model, batch)
    assert_array_equal(model.encode(batch), cells)
    outputs = run_onnx(forestrs.to_onnx(model, inputs="matrix"), {"X": cells})
    labels = [outputs.pop(name) for name in list(outputs) if name.startswith("label")]
    assert_array_equal(np.hstack(list(outputs.values())), expected)
    if labels:
        assert_array_equal(np.column_stack(labels), model.predict(batch).reshape(len(batch), -1))
    given = run_treelite(forestrs.to_treelite(model), cells)
    if model.is_classifier:  # Treelite pads every output to the most classes.
        widths = map(len, model._decode.labels)
        given = np.hstack([given[:, at, :width] for at, width in enumerate(widths)])
    assert_allclose(given.reshape(expected.shape), expected, rtol=1e-12)


@examples(120)
@given(scenarios())
def test_explanations_add_up_to_the_prediction(scenario):
    estimator, batch = scenario.fit(), scenario.batch[:70]
    assume(getattr(estimator, "voting", "") != "hard" or tree_of(estimator).missing != "fractional")
    for method in ("shap", "path"):
        found = forestrs.explain(estimator, batch, method=method, n_jobs=scenario.n_jobs)
        totals = (found.base_values + found.values.sum(axis=1)).reshape(len(batch), -1)
        assert_allclose(totals, slots(estimator, batch), atol=1e-9)


@examples(120)
@given(scenarios())
def test_threads_and_scoring_out_of_bag_change_no_tree(scenario):
    estimator = scenario.fit()
    scores = {"oob_score": True} if getattr(estimator, "bootstrap", False) else {}
    other = scenario.fit(n_jobs=1 if scenario.n_jobs > 1 else 4, **scores)
    assert other.model_.to_bytes() == scenario.fit(**scores).model_.to_bytes()
    if not scores:
        return
    # A score gives a regressor its intervals, so only the trees are the same.
    assert [own.model_.to_bytes() for own in other] == [own.model_.to_bytes() for own in estimator]
    assert_array_equal(slots(other, scenario.batch), slots(estimator, scenario.batch))
    given = getattr(other, "oob_decision_function_", getattr(other, "oob_prediction_", None))
    assume(scenario.y.ndim == 1 and len(other.estimators_) <= 30)
    sums, totals = 0, np.zeros((len(scenario.y), 1))
    for tree, drawn, share in zip(
        other.estimators_, other.estimators_samples_, other.tree_weights_, strict=True
    ):
        weight = share * ~np.isin(np.arange(len(totals)), drawn)[:, None]
        sums, totals = sums + weight * votes(other, slots(tree, scenario.X)), totals + weight
    expected = sums / np.where(totals > 0, totals, np.nan)
    assert_allclose(given.reshape(expected.shape), expected, rtol=1e-12)


@examples(150)
@given(scenarios(plain=True))
def test_fast_split_searches_grow_the_tree_that_the_general_one_does(scenario):
    """A limit on leaves turns off the search of small nodes. A sparse table turns off lanes too."""
    prefix = "tree__" if hasattr(scenario.estimator, "tree") else ""
    estimator = scenario.fit()
    others = [scenario.fit(**{f"{prefix}max_leaf_nodes": 10**6})]
    if all(kind in NUMBERS for kind in scenario.traits["columns"]):
        others.append(scenario.fit(sparse.csc_array(scenario.X.to_numpy(float))))
    for other in others:
        assert other.model_.n_nodes == estimator.model_.n_nodes
        assert_allclose(slots(other, scenario.batch), slots(estimator, scenario.batch), atol=1e-12)


@examples(150)
@given(scenarios(policies=["learn"]))
def test_training_rows_come_back_to_the_leaves_that_counted_them(scenario):
    tree = tree_of(scenario.estimator)
    assume(tree.pruning is None)
    scenario.estimator = tree.set_params(random_state=0)
    estimator = scenario.fit()
    nodes = Nodes.of(estimator.model_)
    weights = np.bincount(estimator.apply(scenario.X), scenario.weights, len(nodes.weight))
    assert_allclose(weights, np.where(nodes.feature < 0, nodes.weight, 0), atol=1e-9)
