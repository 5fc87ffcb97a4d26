import errno
import io
import os
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_zoo import ESTIMATORS, fitted, new_rows, raw_table, slots
from numpy.testing import assert_array_equal, assert_equal

import forestrs
from forestrs._model import _from_bytes
from forestrs._nodes import Nodes

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.forest"


def file_of(name, n_rows=500):
    return fitted(name, n_rows).model_._core.to_bytes()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_saving_and_pickling_lose_nothing(name, path):
    estimator, frame = fitted(name), new_rows()
    model = estimator.model_
    estimator.save(path)
    assert path.read_bytes() in pickle.dumps(model)
    for again in (forestrs.load(path), pickle.loads(pickle.dumps(estimator)).model_):
        assert slots(again, frame).tobytes() == slots(model, frame).tobytes()
        assert_array_equal(again.predict(frame), model.predict(frame), strict=True)
        assert_array_equal(again.apply(frame), model.apply(frame))
        assert again._schema == model._schema
        for tree in range(model.n_trees):
            assert_equal(vars(Nodes.of(again, tree)), vars(Nodes.of(model, tree)))
        assert again._core.to_bytes() == path.read_bytes()


@pytest.mark.parametrize("dtype", ["U", "S", "O", "?", "i1", "u8", "f4", "M8[D]", "m8[s]"])
def test_classes_keep_their_type(dtype, path):
    y = np.array([0, 1]).astype(dtype)
    forestrs.DecisionTreeClassifier().fit([[0], [1]], y).save(path)
    assert_array_equal(forestrs.load(path).predict([[0], [1]]), y)
    assert forestrs.load(path).classes_.dtype.kind == ("i" if dtype == "O" else y.dtype.kind)


def sized_table(kind):
    rng = np.random.default_rng(0)
    if kind == "raw":
        return raw_table(3000, seed=0)
    X = rng.normal(size=(3000, 300 if kind == "wide" else 8))
    X = {"float32": X.astype(np.float32), "discrete": np.rint(2 * X)}.get(kind, X)
    score = X[:, :4].sum(axis=1) + rng.normal(size=len(X))
    if kind == "text":
        X = pd.DataFrame(np.rint(4 * X).astype(int)).map("level {}".format).add_prefix("text ")
    return X, score


@pytest.mark.parametrize("kind", ["float32", "float64", "discrete", "wide", "raw", "text"])
@pytest.mark.parametrize("task", ["regression", "two classes"])
def test_a_default_forest_takes_at_most_ten_bytes_a_node(kind, task, path):
    X, score = sized_table(kind)
    if task == "regression":
        forest = forestrs.RandomForestRegressor(5, random_state=0).fit(X, score)
    else:
        forest = forestrs.RandomForestClassifier(5, random_state=0).fit(X, score > score.mean())
    forest.save(path)
    assert path.stat().st_size / forest.model_.n_nodes <= 10


def test_a_forest_of_impure_leaves_takes_at_most_eleven_bytes_a_node(path):
    """Rows that repeat leave each leaf an impurity to store, which takes the file over ten."""
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(20_000, 4))
    forest = forestrs.RandomForestRegressor(4, random_state=0).fit(X, rng.normal(X.sum(axis=1)))
    forest.save(path)
    assert path.stat().st_size / forest.model_.n_nodes <= 11


def test_a_file_cut_anywhere_is_called_truncated():
    whole = file_of("c45", 60)
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="truncated"):
            _from_bytes(whole[:length])


def test_any_flipped_bit_is_noticed():
    whole = file_of("c45", 60)
    for bit in range(8 * len(whole)):
        changed = bytearray(whole)
        changed[bit // 8] ^= 1 << bit % 8
        cause = "corrupt" if bit >= 8 * 24 else "corrupt|magic|newer|truncated"
        with pytest.raises(ValueError, match=cause):
            _from_bytes(bytes(changed))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: pickle.dumps({"trees": []}), "not a forestrs model"),
        (lambda whole: b"age,plan\n41,pro\n" * 10, "not a forestrs model"),
        (lambda whole: whole + b"\n", "corrupt"),
        (lambda whole: whole[:8] + struct.pack("<I", 99) + whole[12:], "version 99.*Upgrade"),
    ],
    ids=["pickle", "text", "longer", "newer"],
)
def test_other_files_are_refused_by_cause(change, cause, path):
    path.write_bytes(change(file_of("c45")))
    with pytest.raises(ValueError, match=cause):
        forestrs.load(path)


def test_a_bad_path_is_an_os_error(path):
    with pytest.raises(FileNotFoundError):
        forestrs.load(path)
    with pytest.raises(FileNotFoundError) as raised:
        fitted("c45").save(lacking := path / "lacking" / "model.forest")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, str(lacking))


def test_a_model_passes_through_bytes_and_streams(path):
    whole, stream = file_of("c45"), io.BytesIO()
    fitted("c45").save(stream)
    assert stream.getvalue() == whole
    for given in (whole, bytearray(whole), memoryview(whole), io.BytesIO(whole)):
        assert forestrs.load(given).to_bytes() == whole
    path.write_bytes(whole)
    with path.open() as text, pytest.raises(TypeError, match="mode 'rb'"):
        forestrs.load(text)


def test_a_pruned_poisson_forest_loads(path):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    y = np.abs(X[:, 0].round(1) - X[:, 1].round(1))  # holds 0.3 and 0.30000000000000004
    forest = forestrs.RandomForestRegressor(10, criterion="poisson", ccp_alpha=1e-4, random_state=0)
    forest.fit(X, y).save(path)
    assert min(tree.tree_.impurity.min() for tree in forest) == 0
    assert_array_equal(forestrs.load(path).predict(X), forest.predict(X))


def test_a_negative_impurity_in_a_stored_file_is_mended():
    model = forestrs.load(Path(__file__).parents[1] / "stored/v1/faulty/negative_impurity.forest")
    assert model.predict(np.eye(4)).tolist() == [1.7999999999999998, 0.3, 0.19999999999999996, 0.4]
    assert Nodes.of(model).impurity.min() == 0


@on_posix
def test_a_failed_save_leaves_the_old_file_and_no_other(path, tmp_path):
    large = tmp_path / "large.forest"
    fitted("random_forest_regressor").save(large)
    fitted("one_leaf").save(path)
    script = """
import resource, sys
import forestrs
model = forestrs.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
model.save(sys.argv[2])
"""
    command = [sys.executable, "-B", "-c", script, large, path]
    assert b"OSError" in subprocess.run(command, capture_output=True, timeout=200).stderr
    assert path.read_bytes() == file_of("one_leaf")
    assert set(tmp_path.iterdir()) == {path, large}


@on_posix
def test_saving_keeps_links_and_permissions_and_spares_readers(path, tmp_path):
    fitted("c45").save(path)
    path.chmod(0o640)
    link = tmp_path / "current.forest"
    link.symlink_to(path)
    with path.open("rb") as reader:
        fitted("id3").save(link)
        assert reader.read() == file_of("c45")
    assert link.is_symlink()
    assert path.read_bytes() == file_of("id3")
    assert path.stat().st_mode & 0o777 == 0o640


@on_posix
def test_saving_follows_links_to_a_file_that_is_not_there_yet(tmp_path):
    (tmp_path / "current").symlink_to("latest")
    (tmp_path / "latest").symlink_to("v2.forest")
    fitted("c45").save(tmp_path / "current")
    assert (tmp_path / "current").is_symlink()
    assert (tmp_path / "v2.forest").read_bytes() == file_of("c45")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="symbolic links"):
        fitted("c45").save(tmp_path / "loop")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_saving_keeps_the_owner(path):
    fitted("c45").save(path)
    os.chown(path, 33, 44)
    fitted("id3").save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (33, 44)


# The rest writes files as docs/model-file.md describes them, with valid checksums.


def varint(number):
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def pack(*fields):
    """Whole numbers as varints, floats as doubles, and lists and text after their length."""

    def one(field):
        match field:
            case int():
                return varint(field)
            case float():
                return struct.pack("<d", field)
            case str():
                return varint(len(field.encode())) + field.encode()
            case list():
                return varint(len(field)) + pack(*field)
            case tuple():
                return pack(*field)
        return field

    return b"".join(map(one, fields))


def seal(body, version=1):
    return b"FORESTRS" + struct.pack("<IIQ", version, zlib.crc32(body), len(body)) + body


NONE, SOME = 0, 1
GINI, SQUARED_ERROR = 0, 4
# A column of numbers, and one of the levels "a" and "b".
KINDS = [0, (6, [(3, "a"), (3, "b")])]


def leaf(value=1.0):
    return pack(1 << 3 | 5, value)


def threshold(column=0, at=0.5):
    return pack(column << 3, at)


def general(n_children, column, test, unknown):
    return pack(n_children << 3 | 7, column, test, unknown, NONE)


def two_classes(dtype="O"):
    return 1, [([(3, "no"), (3, "yes")], [0, 1], 2, dtype)]


def craft(nodes, *, n_nodes=None, target=(0, 1), ids=NONE, weights=NONE, helpers=(), extras=()):
    criterion = GINI if target[0] else SQUARED_ERROR
    tree = pack(criterion, 1, 1.0, len(nodes) if n_nodes is None else n_nodes, ids, *nodes)
    lengths = [len(tree)] * (1 + len(helpers))
    contents = pack(KINDS, NONE, target, NONE, True, 0, weights, list(helpers), lengths)
    return seal(
        contents + (pack(extras) if extras else b"") + tree * len(lengths), 1 + bool(extras)
    )


STUMP = [threshold(), leaf(-1.0), leaf(2.5)]
ONE_IN_FOUR = pack(4 << 3 | 6, [(0, 1), (1, 3)])
CALIBRATION = 4


def with_line(*numbers):
    return craft(STUMP, extras=[(CALIBRATION, 0, *numbers)])


def with_power(*numbers):
    return craft([ONE_IN_FOUR], target=two_classes(), extras=[(CALIBRATION, 1, *numbers)])


def test_a_file_written_from_the_description_predicts():
    by_level = pack(1 << 3 | 3, [0 << 1 | 0, 1 << 1 | 1])
    model = _from_bytes(craft([threshold(), leaf(-1.0), by_level, leaf(2.0), leaf(3.0)]))
    rows = [[0.5, "b"], [None, "b"], [0.6, "a"], [0.6, "b"], [0.6, None]]
    assert [model.predict_one(row) for row in rows] == [-1, -1, 2, 3, 3]
    model = _from_bytes(craft([ONE_IN_FOUR], target=two_classes()))
    assert model.predict_proba_one([0, "a"]) == {"no": 0.25, "yes": 0.75}


def test_format_2_lists_levels_in_a_rice_code():
    # With k = 1, "b" comes after one unlisted level: a one, the low bit 1, and then its side.
    for side, expected in [(0, [2.5, -1]), (1, [2.5, 2.5])]:
        by_level = pack(1 << 3 | 3, 0, 1, 1, 0b011 | side << 2)
        model = _from_bytes(craft([by_level, leaf(-1.0), leaf(2.5)], extras=[(1, 1, 0.0)]))
        assert [model.predict_one([0, level]) for level in "ab"] == expected


def test_a_split_on_all_of_many_levels_takes_two_bits_for_each():
    X = pd.DataFrame({"shop": np.repeat(np.arange(3000), 20).astype(str)}).radd("shop ")
    y = np.repeat(np.random.default_rng(0).random(3000) < 0.5, 20)
    stump, lone_leaf = (
        forestrs.DecisionTreeClassifier(min_samples_split=least).fit(X, y).model_
        for least in (2, len(X) + 1)
    )
    assert (stump.n_nodes, lone_leaf.n_nodes) == (3, 1)
    assert len(stump.to_bytes()) - len(lone_leaf.to_bytes()) < 3000 / 4 + 30


def test_format_2_orders_levels_and_expects_new_ones():
    data = craft([threshold(column=1), leaf(-1.0), leaf(2.5)], extras=[(0, 1), (1, 1, 0.25)])
    model = _from_bytes(data)
    assert [model.predict_one([0, level]) for level in "ab"] == [-1, 2.5]
    assert model.to_bytes() == data
    with pytest.warns(forestrs.DataWarning, match="in 100% of its values.*suggests 25%"):
        model.predict({"x0": [0] * 50, "x1": ["c"] * 50})


def test_format_2_holds_a_threshold():
    data = craft([ONE_IN_FOUR], target=two_classes(), extras=[(2, 0, 0.25)])
    model = _from_bytes(data)
    assert (model.threshold, model.positive, model.predict_one([0, "a"])) == (0.25, "no", "no")
    assert _from_bytes(model.to_bytes()).threshold == 0.25


def test_format_2_holds_a_calibration():
    model = _from_bytes(data := with_line(1.0, 2.0, -3.0, 4.0))
    assert model.predict([[0, "a"], [1, "a"]]).tolist() == [-1, 4]
    assert model.to_bytes() == data
    model = _from_bytes(with_power(2.0, 0.25, [4.0, 1.0]))
    assert model.predict_proba_one([0, "a"]) == {"no": 0.5, "yes": 0.5}


def test_a_file_may_say_which_columns_had_missing_values():
    for extras, is_mentioned in [((), True), ([(3, [0])], True), ([(3, [1])], False)]:
        model = _from_bytes(data := craft(STUMP, extras=extras))
        assert ("or missing" in forestrs.export_text(model)) == is_mentioned
        assert model.to_bytes() == data


def test_format_2_shrinks_the_grown_tree():
    model = _from_bytes(data := craft(STUMP, extras=[(6, 0, 2.0)]))
    assert [model.predict_one([x, "a"]) for x in (0, 1)] == [-0.125, 1.625]
    assert model.to_bytes() == data


LEAVES, AT_MOST, MISFIT = STUMP[1:], (0, 0.5), "does not fit the schema"
CRAFTED = {
    "billions of nodes": (craft(STUMP, n_nodes=2**32 - 1), "impossible number"),
    "too few nodes": (craft(STUMP, n_nodes=4), "fewer nodes"),
    "too many nodes": (craft(STUMP, n_nodes=2), "more nodes"),
    "billions of children": (craft([general(2**32 - 1, 0, AT_MOST, (0, 0))]), "more nodes"),
    "billions of levels": (craft([pack(1 << 3 | 2, 2**40), *LEAVES]), "corrupt"),
    "billions of coded levels": (craft([pack(1 << 3 | 2, 0, 2**40, 0), *LEAVES]), "more levels"),
    "a code of 32 low bits": (craft([pack(1 << 3 | 2, 0, 1, 32, 1), *LEAVES]), "too many bits"),
    "no such coded level": (craft([pack(1 << 3 | 2, 0, 1, 0, 0b100), *LEAVES]), MISFIT),
    "billions of columns": (seal(pack(2**40, 0, 0)), "corrupt"),
    "a billion outputs": (craft(STUMP, target=(0, 2**30)), "does not fit the target"),
    "no such column": (craft([threshold(column=2), *LEAVES]), MISFIT),
    "a threshold on levels": (craft([threshold(column=1), *LEAVES]), MISFIT),
    "an order of numbers": (craft(STUMP, extras=[(0, 0)]), "without levels"),
    "missing values in no column": (craft(STUMP, extras=[(3, [2])]), "not as listed"),
    "missing values twice": (craft(STUMP, extras=[(3, [0, 0])]), "not as listed"),
    "a novelty over one": (craft(STUMP, extras=[(1, 1, 2.0)]), "share of unseen"),
    "a threshold for numbers": (craft(STUMP, extras=[(2, 0, 0.5)]), "threshold"),
    "a threshold for a third class": (
        craft([ONE_IN_FOUR], target=two_classes(), extras=[(2, 2, 0.5)]),
        "positive",
    ),
    "a falling line": (with_line(0.0, -1.0, 0.0, 1.0), "slope"),
    "crossed bounds": (with_line(0.0, 1.0, 1.0, 0.0), "bounds"),
    "a NaN bound": (with_line(0.0, 1.0, np.nan, 0.0), "bounds"),
    "a power for numbers": (craft(STUMP, extras=[(CALIBRATION, 1, 1.0, 0.0, [1.0])]), "classifier"),
    "a third form of calibration": (craft(STUMP, extras=[(CALIBRATION, 2)]), "corrupt"),
    "no factors": (with_power(1.0, 0.0, []), "each class"),
    "billions of factors": (with_power(1.0, 0.0, 2**40), "corrupt"),
    "a NaN exponent": (with_power(np.nan, 0.0, [1.0, 1.0]), "exponent"),
    "a negative shrinkage": (craft(STUMP, extras=[(6, 0, -1.0)]), "shrinkage"),
    "shrinkage of no tree": (craft(STUMP, extras=[(6, 1, 1.0)]), "out of place"),
    "a set of ordered levels": (
        craft([pack(1 << 3 | 2, [0, 3]), *LEAVES], extras=[(0, 1)]),
        MISFIT,
    ),
    "a NaN threshold": (craft([threshold(at=np.nan), *LEAVES]), MISFIT),
    "an infinite leaf": (craft([leaf(np.inf)]), MISFIT),
    "no such threshold": (craft([pack(5 << 3 | 4), *LEAVES]), "unknown threshold"),
    "no such level": (craft([pack(1 << 3 | 2, [0, 70 << 1 | 1]), *LEAVES]), MISFIT),
    "no such branch": (craft([general(2, 0, AT_MOST, (0, 2)), *LEAVES]), MISFIT),
    "too few branches": (craft([general(2, 0, (3, [1.0, 2.0]), (0, 0)), *LEAVES]), MISFIT),
    "a halt with no value": (craft([general(2, 0, AT_MOST, 1), *LEAVES]), MISFIT),
    "shares over one": (craft([general(2, 0, AT_MOST, (2, [1.0, 1.0])), *LEAVES]), MISFIT),
    "no such class": (craft([pack(1 << 3 | 6, [(2, 1)])], target=two_classes()), MISFIT),
    "repeated node numbers": (craft(STUMP, ids=(SOME, [0, 1, 1])), "numbers repeat"),
    "too many weights": (craft(STUMP, weights=(SOME, [1.0, 1.0])), "tree_weights"),
    "a helper of no column": (craft(STUMP, helpers=[9]), "helper"),
    "labels of a gigabyte": (
        craft([pack(1 << 3 | 6, [(0, 1)])], target=two_classes("<U250000000")),
        "classes are corrupt",
    ),
}


@pytest.mark.parametrize(("data", "cause"), CRAFTED.values(), ids=CRAFTED)
def test_a_crafted_file_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        _from_bytes(data)


def test_a_very_deep_tree_overflows_no_stack():
    depth = 200_000
    data = craft([threshold(), leaf(0.0)] + [pack(4), leaf(0.0)] * (depth - 1) + [leaf(7.0)])
    model = _from_bytes(data)
    assert model.predict_one([1.0, "a"]) == 7
    assert model.feature_importances_.tolist() == [1, 0]
    assert model._core.to_bytes() == data


@pytest.mark.parametrize("name", ["hard_voting", "cart_regressor", "helpers", "id3"])
def test_any_changed_byte_gives_an_error_or_a_model_that_works(name):
    """A panic is not a ValueError, so it would fail this. The fuzzer goes much further."""
    body, n_loaded = file_of(name, 40)[24:], 0
    for at in range(len(body)):
        for byte in {0, 255, body[at] ^ 1, body[at] ^ 8}:
            try:
                model = _from_bytes(seal(body[:at] + bytes([byte]) + body[at + 1 :], version=2))
            except ValueError:
                continue
            n_loaded += 1
            missing = np.nan if model._core.allows_missing else 0.0
            cells = np.array([[missing], [0.0]]).repeat(model.n_features_in_, axis=1)
            assert len(model._core.predict(cells, 1)) == len(model._core.apply(cells, 1)) == 2
            assert len(model.feature_importances_) == model.n_features_in_
    assert n_loaded
