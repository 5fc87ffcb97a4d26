"""forestrs.dask, on a cluster of two worker processes."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from scenarios import power, with_calibration
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import forestrs
from forestrs import RandomForestClassifier, RandomForestRegressor
from forestrs.dask import fit, predict, predict_proba
from forestrs.dask._sampling import Sample

pytestmark = pytest.mark.slow

PATIENCE = 120  # seconds, for a busy machine
SAMPLED = {"max_rows_per_batch": 300, "trees_per_batch": 4}
both_modes = pytest.mark.parametrize("options", [{}, SAMPLED], ids=["whole", "sampled"])


def start_cluster(n_workers, n_threads):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=n_threads,
        memory_limit="1 GiB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.comm.timeouts.connect": PATIENCE}),
        start_cluster(2, 2) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, PATIENCE)
        yield client


def customers(n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "spend": rng.normal(size=n_rows),
            "city": rng.choice(["Oslo", "Lima", "Pune"], n_rows),
            "plan": pd.Categorical(rng.choice(["pro", "free"], n_rows), ["pro", "max", "free"]),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(n_rows), "D"),
        },
        index=np.arange(n_rows) * 3 + 7,
    )
    risk = X.spend + (X.city == "Lima") + rng.normal(0, 0.2, n_rows)
    y = pd.Series(np.array(["low", "mid", "high"])[np.digitize(risk, [0, 1])], X.index, name="risk")
    return X, y


def forest(**parameters):
    return RandomForestClassifier(**{"n_estimators": 24, "random_state": 0} | parameters)


def cut(table, *bounds):
    """A Dask frame with exactly these partitions."""
    parts = [table.iloc[start:stop] for start, stop in pairwise([0, *bounds, len(table)])]
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=table.iloc[:0])


def saved(estimator):
    return estimator.model_._core.to_bytes()


def computed(client, collection):
    return client.compute(collection, sync=True)


X, y = customers()
FRAME = X.assign(risk=y, weight=np.arange(len(X)) % 4)


def columns_of(frame):
    return frame[list(X)], frame["risk"], frame["weight"]


FORMS = {
    "pandas": lambda: columns_of(FRAME),
    "one partition": lambda: columns_of(dd.from_pandas(FRAME, 1)),
    "many partitions": lambda: columns_of(dd.from_pandas(FRAME, 11)),
    "empty partitions": lambda: columns_of(cut(FRAME, 0, 1, 500, 500, 1200)),
    "each cut its own way": lambda: (
        cut(X, 0, 100, 100, 1200),
        cut(y, 50, 50, 700),
        da.from_array(FRAME.weight.to_numpy(), 333),
    ),
    "targets in memory": lambda: (cut(X, 400), pl.from_pandas(y), FRAME.weight.tolist()),
    "table in memory": lambda: (X, cut(y, 400), cut(FRAME.weight, 9)),
}


@pytest.mark.parametrize("form", FORMS)
def test_whole_table_equals_a_local_fit(client, form):
    estimator = forest(oob_score=True, class_weight="balanced", n_estimators=70)
    local = clone(estimator).fit(*columns_of(FRAME))
    table, targets, weights = FORMS[form]()
    assert fit(estimator, table, targets, client, sample_weight=weights) is estimator
    assert saved(estimator) == saved(local)
    assert estimator.oob_score_ == local.oob_score_
    np.testing.assert_array_equal(estimator.oob_decision_function_, local.oob_decision_function_)
    np.testing.assert_array_equal(estimator.estimators_samples_, local.estimators_samples_)
    assert vars(estimator).keys() == vars(local).keys()
    assert estimator.get_params() == local.get_params()


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_samples_do_not_depend_on_the_partitions(client, form):
    models = [
        saved(fit(forest(n_estimators=8), table, targets, client, sample_weight=weights, **SAMPLED))
        for table, targets, weights in (FORMS["pandas"](), FORMS[form]())
    ]
    assert models[0] == models[1]


@pytest.mark.parametrize("options", [{}, SAMPLED])
def test_a_forest_remembers_which_columns_had_missing_values(client, options):
    table, targets, _ = FORMS["many partitions"]()
    fitted = fit(forest(n_estimators=6), table, targets, client, **options)
    assert fitted.model_._core.seen_missing == [0]


def test_each_batch_is_a_local_fit_on_its_sample(client):
    table, targets, weights = FORMS["many partitions"]()
    fitted = fit(forest(n_estimators=6), table, targets, client, sample_weight=weights, **SAMPLED)
    seeds = forestrs._core.tree_seeds(0, 6)
    for first, end in [(0, 4), (4, 6)]:
        rows = Sample(seeds[first], 300, len(X)).between(0, len(X))
        local = forest(n_estimators=6).fit(*columns_of(FRAME.iloc[rows]))
        assert list(map(saved, fitted[first:end])) == list(map(saved, local[first:end]))


@pytest.mark.parametrize(
    "estimator",
    [
        forestrs.ExtraTreesClassifier(5, voting="hard", tree_weights=[1, 2, 3, 4, 5]),
        forestrs.ForestClassifier(forestrs.C45Classifier(), n_estimators=5, tree_weights="oob"),
        RandomForestClassifier(5, missing=forestrs.MissingPolicy("infer", "infer", "infer")),
        RandomForestClassifier(1, class_weight="balanced_subsample", max_bins=8),
        forestrs.CARTClassifier(pruning=forestrs.CostComplexity(cv=3)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_other_estimators_equal_a_local_fit(client, estimator):
    local = clone(estimator).set_params(random_state=np.random.RandomState(1)).fit(X, y)
    estimator = clone(estimator).set_params(random_state=np.random.RandomState(1))
    fit(estimator, cut(X, 300), y, client)
    assert saved(estimator) == saved(local)
    assert vars(estimator).keys() == vars(local).keys()


@pytest.mark.parametrize("max_bytes", [None, 20_000])
def test_an_auto_forest_equals_a_local_fit(client, max_bytes):
    local = forestrs.AutoForestClassifier(max_bytes=max_bytes).fit(X, y)
    estimator = fit(clone(local), cut(X, 300), y, client)
    assert saved(estimator) == saved(local)
    assert (estimator.best_params_, estimator.oob_score_) == (local.best_params_, local.oob_score_)
    with pytest.raises(ValueError, match="its own tuning needs the whole table"):
        fit(estimator, cut(X, 300), y, client, **SAMPLED)


@both_modes
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_arrays(client, layout, options):
    rng = np.random.default_rng(0)
    cells = (rng.random((901, 5)) * (rng.random((901, 5)) < 0.5)).astype(np.float32)
    targets = cells[:, :2] + cells[:, 2:4]
    blocks = da.from_array(cells, (250, 2)).map_blocks(layout)
    estimator = RandomForestRegressor(6, random_state=0)
    expected = fit(clone(estimator), layout(cells), targets, client, **options)
    fit(estimator, blocks, da.from_array(targets, (400, 1)), client, **options)
    assert saved(estimator) == saved(expected)
    if not options:
        assert saved(estimator) == saved(clone(estimator).fit(cells, targets))
    predictions = predict(estimator, blocks)
    assert predictions.shape == targets.shape
    np.testing.assert_array_equal(computed(client, predictions), estimator.predict(cells))


@both_modes
def test_arrays_of_unknown_length_with_coded_levels(client, options):
    cells = np.column_stack([np.arange(900) // 100, np.random.default_rng(0).random(900)])
    lazy = da.from_array(cells, (200, 2))
    lazy, cells = lazy[lazy[:, 1] > 0.2], cells[cells[:, 1] > 0.2]
    estimator = forest(n_estimators=4, categorical_features=[0])
    expected = fit(clone(estimator), cells, cells[:, 0] % 2, client, **options)
    assert saved(fit(estimator, lazy, lazy[:, 0] % 2, client, **options)) == saved(expected)
    np.testing.assert_array_equal(computed(client, predict(estimator, lazy)), cells[:, 0] % 2)


@both_modes
def test_categories_that_partitions_find_for_themselves(client, options):
    frame = FRAME.sort_values("city", ascending=False).reset_index(drop=True)
    types = {"city": "category", "risk": "category"}
    expected = fit(forest(), *columns_of(frame.astype(types))[:2], client, **options)
    lazy = cut(frame, 2, 200, 900).astype(types)
    assert saved(fit(forest(), *columns_of(lazy)[:2], client, **options)) == saved(expected)


@both_modes
def test_rows_keep_their_targets_when_each_read_orders_them_anew(client, options):
    frame = pd.DataFrame({"x": np.arange(1000) % 2, "y": np.arange(1000) % 2, "other": 0})
    lazy = dd.from_map(lambda _: frame.sample(frac=1), range(3), meta=frame)
    fitted = fit(forest(), lazy[["x"]], lazy.y, client, **options)
    np.testing.assert_array_equal(fitted.predict_proba({"x": [0, 1]}), np.eye(2))


@both_modes
def test_parquet(client, tmp_path, options):
    dd.from_pandas(FRAME, 6).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    lazy = dd.read_parquet(tmp_path)
    fitted = fit(forest(), lazy[["spend", "city"]], lazy.risk, client, **options)
    assert saved(fitted) == saved(fit(forest(), X[["spend", "city"]], y, client, **options))
    assert computed(client, (predict(fitted, lazy) == lazy.risk).mean()) == fitted.score(X, y)


def test_sorted_data_scores_as_well_as_shuffled(client):
    def with_a_rare_group(n_rows, seed):
        table, targets = customers(n_rows, seed)
        table.iloc[: n_rows // 25, table.columns.get_loc("city")] = "Zug"
        return table.assign(risk=targets.where(table.city != "Zug", "unheard"))

    train, test = with_a_rare_group(6000, 1), with_a_rare_group(3000, 2)
    in_order = cut(train.sort_values("risk"), *range(600, 6000, 600))
    has_rare = in_order.map_partitions(lambda part: part.city.eq("Zug").any())
    assert computed(client, has_rare).sum() == 1
    scores = []
    for lazy in (in_order, cut(train.sample(frac=1, random_state=0), *range(600, 6000, 600))):
        fitted = fit(forest(n_estimators=40), lazy[list(X)], lazy.risk, client, **SAMPLED)
        assert fitted.classes_.tolist() == ["high", "low", "mid", "unheard"]
        assert fitted.model_.levels["city"] == ["Lima", "Oslo", "Pune", "Zug"]
        assert np.mean(fitted.predict(test[test.city == "Zug"]) == "unheard") > 0.95
        scores.append(fitted.score(test, test.risk))
    assert min(scores) > 0.85
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


def test_a_class_and_a_level_in_one_row_are_known(client):
    frame = FRAME.copy()
    frame.loc[frame.index[777], ["city", "risk"]] = "Zug", "unheard"
    frame.loc[frame.index[:1100], "since"] = pd.NaT
    lazy = dd.from_pandas(frame, 20)
    fitted = fit(forest(n_estimators=2), lazy[list(X)], lazy.risk, client, max_rows_per_batch=9)
    assert fitted.model_._schema == forest().fit(frame[list(X)], frame.risk).model_._schema


def test_a_table_within_the_row_limit_is_used_whole(client):
    fitted = fit(forest(oob_score=True), cut(X, 5), y, client, max_rows_per_batch=len(X))
    assert saved(fitted) == saved(forest().fit(X, y))


def test_quantiles_and_importances_equal_those_of_a_local_fit(client):
    table, targets = X.drop(columns="spend"), X.spend
    estimator = RandomForestRegressor(8, quantiles=True, random_state=0)
    local = clone(estimator).fit(table, targets)
    fit(estimator, cut(table, 500), targets, client)
    assert saved(estimator) == saved(local)
    np.testing.assert_array_equal(
        estimator.predict_quantiles(table, [0.1, 0.9]), local.predict_quantiles(table, [0.1, 0.9])
    )
    np.testing.assert_equal(
        *(dict(own.oob_permutation_importance(table, targets)) for own in (estimator, local))
    )
    with pytest.raises(ValueError, match="quantiles needs the whole table"):
        fit(estimator, table, targets, client, **SAMPLED)


def test_warm_start(client):
    estimator = forest(n_estimators=3, warm_start=True).fit(X, y)
    fit(estimator.set_params(n_estimators=8), cut(X, 500), y, client)
    assert saved(estimator) == saved(forest(n_estimators=8).fit(X, y))


@pytest.mark.parametrize("oob_score", [False, True])
def test_a_weighted_forest_knows_its_rows(client, oob_score):
    rng = np.random.default_rng(0)
    cells, weights = rng.random((30_001, 3)), rng.random(30_001)
    targets = cells[:, 0] > cells[:, 1]
    estimator = forest(n_estimators=60, max_depth=3, oob_score=oob_score)
    local = clone(estimator).fit(cells, targets, weights)
    fit(estimator, cells, targets, client, sample_weight=weights)
    assert saved(estimator) == saved(local)
    np.testing.assert_array_equal(estimator.estimators_samples_, local.estimators_samples_)
    np.testing.assert_equal(
        *(dict(own.oob_permutation_importance(cells, targets)) for own in (estimator, local))
    )


def test_a_regressor_has_the_intervals_of_a_local_fit(client):
    estimator, cells = RandomForestRegressor(40, oob_score=True, random_state=0), X[["age", "city"]]
    expected = clone(estimator).fit(cells, X.spend).predict_interval(cells)
    assert np.isfinite(expected).all()
    fit(estimator, cells, X.spend, client)
    np.testing.assert_array_equal(estimator.predict_interval(cells), expected)


def test_warm_start_warns_and_forgets_as_a_local_fit_does(client):
    estimator = forest(n_estimators=3, warm_start=True, class_weight="balanced")
    with pytest.warns(UserWarning, match="balanced class weights") as caught:
        fit(estimator, X, y, client)
    assert [warning.filename for warning in caught] == [__file__]
    before = saved(estimator)
    with pytest.warns(UserWarning, match="without increasing n_estimators") as caught:
        fit(estimator.set_params(class_weight=None), X, y, client)
    assert [warning.filename for warning in caught] == [__file__]
    assert saved(estimator) == before
    fit(estimator.set_params(n_estimators=5), X[:600], y[:600], client)
    with pytest.raises(ValueError, match="A warm start changed the rows"):
        estimator.oob_permutation_importance(X[:600], y[:600])


@both_modes
def test_validation_rows(client, options):
    X_val, y_val = customers(200, 5)
    estimator = forest(n_estimators=3, pruning="reduced_error")
    expected = fit(clone(estimator), X, y, client, X_val=X_val, y_val=y_val, **options)
    fit(estimator, cut(X, 500), y, client, X_val=cut(X_val, 9), y_val=y_val, **options)
    assert saved(estimator) == saved(expected)
    assert saved(estimator) != saved(fit(clone(estimator), X, y, client, **options))


def test_warnings_reach_the_client(client):
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        fit(forest(n_estimators=2, oob_score=True), X, y, client)
    with pytest.warns(UserWarning, match="number of unique classes"):
        fit(forest(n_estimators=2), cut(X[:50], 9), np.arange(50), client)


@both_modes
def test_progress(client, capsys, options):
    with client.as_current():
        fit(forest(), X, y, **options)
        assert "24/24" not in capsys.readouterr().err
        fit(forest(verbose=1), X, y, **options)
        assert "24/24" in capsys.readouterr().err
        fit(forest(), X, y, verbose=1, **options)
        assert "24/24" in capsys.readouterr().err


def test_a_huge_table_is_refused_after_a_few_partitions(client, tmp_path):
    def read(at):
        (tmp_path / str(at)).touch()
        return pd.DataFrame(np.zeros((500_000, 10))).add_prefix("x")

    lazy = dd.from_map(read, range(500), meta=read(0))
    with pytest.raises(MemoryError, match=r"table is too large.*max_rows_per_batch=\d+ or less"):
        fit(forest(), lazy.drop(columns="x0"), lazy.x0, client)
    assert len(list(tmp_path.iterdir())) < 250


def test_a_huge_sample_is_refused(client):
    lazy = da.zeros((4_000_000, 10), chunks=(500_000, 10))
    with pytest.raises(MemoryError, match="max_rows_per_batch=3000000 is too large"):
        fit(RandomForestRegressor(), lazy, lazy[:, 0], client, max_rows_per_batch=3_000_000)


def test_identifiers_are_not_gathered(client):
    lazy = dd.from_pandas(pd.DataFrame({"user": [f"u{at}" for at in range(120_000)], "y": 0}), 3)
    with pytest.raises(ValueError, match="Column 'user' has over 100000 distinct labels"):
        fit(forest(), lazy[["user"]], lazy.y, client, **SAMPLED)


def test_a_table_that_changes_is_refused(client, tmp_path):
    def read(_):
        with (tmp_path / "reads").open("a") as reads:
            reads.write(".")
            return FRAME.iloc[reads.tell() :]

    lazy = dd.from_map(read, [0], meta=FRAME)
    with pytest.raises(ValueError, match="must stay the same during a fit"):
        fit(forest(), *columns_of(lazy)[:2], client, **SAMPLED)


@both_modes
@pytest.mark.parametrize(
    ("table", "targets", "parameters", "message"),
    [
        (X, y[:-1], {}, "X has 1200 rows, but y has 1199"),
        (X, None, {}, "requires y"),
        (X, "risk", {}, "y is a single value"),
        (X[:0], y[:0], {}, "0 sample"),
        (X, y.where(np.arange(len(y)) != 900), {}, "y is missing"),
        (X.assign(spend=X.spend.round(2).astype(str)), y, {}, "'spend' is text"),
        (X.assign(key=2**60 + np.arange(len(X))), y, {}, "'key' has distinct integers"),
        (X, y, {"max_depth": 0}, "max_depth"),
        (X, y, {"voting": "loud"}, "voting"),
    ],
    ids=["length", "no y", "name", "empty", "missing y", "text", "integers", "depth", "voting"],
)
def test_bad_input_leaves_the_estimator_as_it_was(
    client, table, targets, parameters, message, options
):
    estimator = forest(n_estimators=2).fit(X, y).set_params(**parameters)
    before = estimator.model_
    with pytest.raises(ValueError, match=message):
        fit(estimator, cut(table, 600), targets, client, **options)
    assert estimator.model_ is before


def test_an_error_in_a_sample_says_how_rows_are_counted(client):
    with pytest.raises(ValueError, match=r"(?s)'spend'.*infinite.*within a partition or sample"):
        fit(forest(), cut(X.assign(spend=np.inf), 600), y, client, **SAMPLED)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (forest(oob_score=True), SAMPLED, "oob_score.* needs the whole table"),
        (forest(warm_start=True), SAMPLED, "warm_start needs the whole table"),
        (forestrs.CARTClassifier(), SAMPLED, "needs a forest"),
        (forest(), {"max_rows_per_batch": 0.5}, "'max_rows_per_batch' must be a whole number"),
        (forest(), {"trees_per_batch": 0}, "'trees_per_batch' must be a whole number"),
        (forest(), {"verbose": "yes"}, "'verbose' must be"),
        ("forest", {}, "Expected a forestrs tree or forest"),
    ],
)
def test_bad_options(client, estimator, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(estimator, X, y, client, **options)


def test_without_a_client():
    with pytest.raises(ValueError, match="no Dask client"):
        fit(forest(), X, y)


def test_without_dask():
    code = "import sys; sys.modules['distributed'] = None; import forestrs.dask"
    command = [sys.executable, "-c", code]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert "pip install 'forestrs[dask]'" in outcome.stderr


def test_a_sample_has_its_size_however_it_is_cut():
    sample = Sample(seed=3, size=54_321, n_rows=200_000)
    rows = sample.between(0, 200_000)
    assert len(np.unique(rows)) == len(rows) == 54_321
    bounds = [0, 0, 1, 65_536, 70_000, 199_999, 200_000]
    pieces = [start + sample.between(start, stop) for start, stop in pairwise(bounds)]
    np.testing.assert_array_equal(np.concatenate(pieces), rows)


def test_rows_are_equally_likely_even_in_a_short_last_block():
    n_rows = 2**16 + 1000
    rows = np.concatenate([Sample(seed, 20, n_rows).between(0, n_rows) for seed in range(2000)])
    counts = np.histogram(rows, [0, 1000, 2**16 - 1000, 2**16, n_rows])[0]
    np.testing.assert_allclose(counts[[0, 2, 3]], len(rows) * 1000 / n_rows, rtol=0.15)


def test_predictions_obey_a_threshold(client):
    model = forestrs.DecisionTreeClassifier().fit(np.zeros((4, 1)), [0, 0, 0, 1]).model_
    wary = predict(model.with_threshold(0.25, positive=1), da.zeros((2, 1), chunks=1))
    assert computed(client, wary).tolist() == [1, 1]


def test_predictions_are_calibrated(client):
    model = forestrs.DecisionTreeClassifier().fit(np.zeros((4, 1)), [0, 0, 0, 1]).model_
    model, rows = with_calibration(model, power(1, 0, [1, 9])), da.zeros((2, 1), chunks=1)
    assert computed(client, predict(model, rows)).tolist() == [1, 1]
    assert computed(client, predict_proba(model, rows)).tolist() == [[0.25, 0.75]] * 2


def test_predictions_keep_the_index(client):
    fitted = forest().fit(X, y)
    lazy = cut(FRAME[FRAME.columns[::-1]], 0, 500, 500)
    labels, shares = predict(fitted, lazy), predict_proba(fitted.model_, lazy)
    expected = pd.Series(fitted.predict(X), X.index, name="risk")
    pd.testing.assert_series_equal(computed(client, labels), expected)
    assert labels.dtype == expected.dtype
    expected = pd.DataFrame(fitted.predict_proba(X), X.index, fitted.classes_)
    pd.testing.assert_frame_equal(computed(client, shares), expected)
    pd.testing.assert_series_equal(computed(client, shares["mid"]), expected["mid"])
    indexed = dd.from_pandas(X, 4)
    assert predict(fitted, indexed).divisions == indexed.divisions


@pytest.mark.parametrize("make_lazy", [dd.from_array, da.from_array])
def test_predictions_of_several_outputs(client, make_lazy):
    cells = X[["age", "spend"]].to_numpy()
    fitted = forest().fit(cells, np.column_stack([y, X.plan]))
    lazy = make_lazy(cells, 500)
    np.testing.assert_array_equal(computed(client, predict(fitted, lazy)), fitted.predict(cells))
    outputs = zip(predict_proba(fitted, lazy), fitted.predict_proba(cells), strict=True)
    for shares, expected in outputs:
        np.testing.assert_array_equal(computed(client, shares), expected)


def test_predictions_are_lazy_but_check_the_table_at_once():
    def unreadable(_):
        raise OSError("read")

    lazy, fitted = dd.from_map(unreadable, [0], meta=X), forest().fit(X, y)
    shares = predict_proba(fitted, lazy)
    with pytest.raises(OSError, match="read"):
        shares.compute(scheduler="sync")
    with pytest.raises(ValueError, match=r"lacks columns.*'city'"):
        predict(fitted, lazy.drop(columns="city"))
    with pytest.raises(ValueError, match="has 2 features"):
        predict(fitted, da.zeros((9, 2)))
    with pytest.raises(TypeError, match="no probabilities"):
        predict_proba(RandomForestRegressor(2).fit(X, X.spend), lazy)
    with pytest.raises(TypeError, match="must be a Dask DataFrame"):
        predict(fitted, X)
    with pytest.raises(NotFittedError):
        predict(forest(), lazy)


@pytest.fixture
def calls(client):
    """Has each worker record its calls of the engine, and returns a function that lists them."""

    def install(dask_worker):
        from forestrs import _core

        log = dask_worker.calls = []
        dask_worker.originals = _core.fit, forestrs.Model.predict

        def record(function, describe):
            def recorded(*arguments, **named):
                start = time.monotonic()
                result = function(*arguments, **named)
                time.sleep(0.05)
                log.append((start, time.monotonic(), describe(*arguments, **named)))
                return result

            return recorded

        _core.fit = record(_core.fit, lambda *_, threads, **__: threads)
        # Holding the model keeps a second copy from getting the same id.
        forestrs.Model.predict = record(forestrs.Model.predict, lambda m, _, n_jobs: (m, n_jobs))

    def listed(dask_worker):
        return [
            (start, end, (id(what[0]), what[1]) if isinstance(what, tuple) else what)
            for start, end, what in dask_worker.calls
        ]

    def remove(dask_worker):
        forestrs._core.fit, forestrs.Model.predict = dask_worker.originals

    client.run(install)
    yield lambda: list(client.run(listed).values())
    client.run(remove)


def test_fits_use_each_worker_and_keep_to_its_threads(client, calls):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda jobs: fit(forest(n_jobs=jobs), X, y, client), [None, 1, 16]))
    for own in calls():
        assert {threads for *_, threads in own} == {2}
        assert all(first[1] <= second[0] for first, second in pairwise(sorted(own)))


@pytest.mark.parametrize("make_lazy", [dd.from_array, da.from_array])
def test_each_worker_gets_the_model_once_and_one_thread_per_task(client, calls, make_lazy):
    cells = X[["age", "spend"]].to_numpy()
    computed(client, predict(forest(n_jobs=16).fit(cells, y), make_lazy(cells, 40)))
    assert sum(map(len, calls())) == 30
    for own in calls():
        ((_, threads),) = {what for *_, what in own}
        assert threads == 1


class DiesAfterOneBatch(WorkerPlugin):
    """Kills the first worker to start a second batch. It holds input and finished trees then."""

    def __init__(self, marker):
        self.marker, self.n_batches = marker, 0

    def transition(self, key, start, finish, **_):
        self.n_batches += finish == "executing" and "grow_batch" in str(key)
        if self.n_batches == 2:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@both_modes
def test_a_killed_worker_changes_nothing(client, tmp_path, options):
    # The whole table comes from the client, and the samples from partitions.
    table = cut(X, 300, 800) if options else X
    options = options and options | {"trees_per_batch": 50}
    expected = fit(forest(n_estimators=200), table, y, client, **options)
    before = set(client.nthreads())
    client.register_plugin(DiesAfterOneBatch(tmp_path / "killed"), name="dies")
    try:
        fitted = fit(forest(n_estimators=200), table, y, client, **options)
    finally:
        client.wait_for_workers(2, PATIENCE)
        client.unregister_worker_plugin("dies")
    assert len(before - set(client.nthreads())) == 1
    assert saved(fitted) == saved(expected)


def test_one_worker_gives_the_model_of_two(client):
    lazy = columns_of(dd.from_pandas(FRAME, 5))[:2]
    with start_cluster(1, 1) as cluster, Client(cluster, set_as_default=False) as single:
        for options in ({}, SAMPLED):
            models = [saved(fit(forest(), *lazy, own, **options)) for own in (single, client)]
            assert models[0] == models[1]


def test_estimators_that_differ_only_in_their_fit_have_their_own_tokens(client):
    first, second = (forest(n_estimators=3).fit(X, own) for own in (y, y[::-1].to_numpy()))
    assert dask.base.tokenize(first) != dask.base.tokenize(second)
    guess = dask.delayed(lambda model, table: model.predict(table), pure=True)
    answers = computed(client, [guess(first, X), guess(second, X)])
    np.testing.assert_array_equal(answers, [first.predict(X), second.predict(X)])
    assert dask.compute(first)[0].model_.to_bytes() == saved(first)


def test_samples_differ_where_dask_takes_delayed_calls_for_pure(client):
    expected = saved(fit(forest(), cut(X, 400), cut(y, 400), client, **SAMPLED))
    with dask.config.set(delayed_pure=True):
        assert saved(fit(forest(), cut(X, 400), cut(y, 400), client, **SAMPLED)) == expected


@both_modes
def test_targets_beside_a_frame_that_dask_has_sorted_are_refused(client, options):
    with pytest.raises(ValueError, match="y has the row labels of X in another order"):
        fit(forest(), dd.from_pandas(X[::-1], 3), y[::-1], client, **options)
    fitted = fit(forest(), dd.from_pandas(X[::-1], 3, sort=False), y[::-1], client, **options)
    assert fitted.score(X, y) > 0.8


@pytest.mark.filterwarnings("ignore::forestrs.DataWarning")
def test_identifiers_and_orders_are_judged_on_the_whole_table(client):
    rows = np.arange(len(X))
    table = X.assign(email=[f"u{at}" for at in rows], shop=[f"s{at % 100}" for at in rows])
    table["plan"] = table["plan"].cat.as_ordered()
    model = fit(forest(), dd.from_pandas(table, 20), y, client, **SAMPLED).model_
    assert (model.left_out_features, model.ordered_features) == (["email"], ["plan"])


@pytest.mark.parametrize("settings", [{}, {"replace": False, "stratify": "balanced"}])
def test_groups_that_span_partitions_give_the_local_forest(client, settings):
    X, y = customers()
    groups = (y + (X.index % 50).astype(str)).rename("household")
    own = forest(oob_score=True, tree_weights="oob", **settings)
    local = clone(own).fit(X, y, groups=groups)
    table = dd.from_pandas(X.assign(risk=y, household=groups), npartitions=3)
    for rows, labels in [
        ((table[list(X)], table.risk), table.household),
        ((table[list(X)], table.risk), groups.tolist()),
        ((X, y), dd.from_pandas(groups, npartitions=2)),
    ]:
        fitted = fit(clone(own), *rows, client, groups=labels)
        assert fitted.model_.to_bytes() == local.model_.to_bytes()
        assert fitted.oob_score_ == local.oob_score_
        np.testing.assert_array_equal(fitted.estimators_samples_[5], local.estimators_samples_[5])


def test_a_sampled_batch_draws_the_groups_of_its_sample(client):
    X, y = customers()
    for table in (X, dd.from_pandas(X, npartitions=3)):
        fitted = fit(forest(max_samples=1), table, y, client, groups=y, **SAMPLED)
        assert all(tree.tree_.node_count == 1 < tree.tree_.n_node_samples[0] for tree in fitted)
