"""`load(path, shared=True)`: one copy of the trees for many processes."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from model_zoo import ESTIMATORS, fitted, new_rows, slots
from numpy.testing import assert_array_equal

import forestrs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="reads the folder's Unix name")

WORKER = """
import sys, forestrs
model = forestrs.load(sys.argv[1], shared=True)
for line in sys.stdin:
    print(model.predict_one([float(line)]), flush=True)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path / f"forestrs-{os.geteuid()}"


def images(folder):
    return sorted(folder.glob("*.trees"))


def line(slope):
    """The file of a tree that predicts `slope` times a whole number below 100."""
    x = np.arange(100.0)
    return forestrs.DecisionTreeRegressor().fit(x[:, None], slope * x).model_.to_bytes()


@contextmanager
def worker(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WORKER, path], **pipes) as process:
        yield process


def ask(process, x):
    print(x, file=process.stdin, flush=True)
    return float(process.stdout.readline())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_shared_model_is_the_same_model(name, folder):
    model, rows = fitted(name).model_, new_rows(40)
    shared = forestrs.load(model.to_bytes(), shared=True)
    assert len(images(folder)) == 1
    assert_array_equal(slots(shared, rows), slots(model, rows))
    assert shared.to_bytes() == model.to_bytes()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_map_one_image_and_outlive_their_file(folder, tmp_path):
    path = tmp_path / "line.forest"
    path.write_bytes(line(2))
    with worker(path) as first, worker(path) as second:
        assert ask(first, 3) == ask(second, 3) == 6
        (image,) = images(folder)
        for process in (first, second):
            with open(f"/proc/{process.pid}/maps") as maps:
                assert any(entry.rstrip().endswith(str(image)) for entry in maps)

        path.write_bytes(line(5))  # in place, as `cp` does
        with worker(path) as third:
            assert (ask(first, 3), ask(third, 3)) == (6, 15)
            path.unlink()
            for image in images(folder):
                image.unlink()
            assert (ask(second, 99), ask(third, 99)) == (198, 495)


def test_the_image_goes_with_its_last_user(folder):
    first, second = (forestrs.load(line(2), shared=True) for _ in range(2))
    del first
    assert len(images(folder)) == 1
    assert second.predict_one([4]) == 8
    del second
    assert not images(folder)


@pytest.mark.slow
def test_the_next_load_clears_up_after_a_killed_worker(folder, tmp_path):
    path = tmp_path / "line.forest"
    path.write_bytes(line(2))
    with worker(path) as process:
        assert ask(process, 1) == 2
        process.send_signal(signal.SIGKILL)
    (left,) = images(folder)
    other = forestrs.load(line(3), shared=True)
    assert other.predict_one([1]) == 3
    assert len(images(folder)) == 1
    assert not left.exists()


@pytest.mark.parametrize("spoil", [lambda own: own[:-8], lambda own: own[::-1], lambda own: b""])
def test_a_damaged_image_is_replaced(spoil, folder):
    model = forestrs.load(line(2), shared=True)
    (image,) = images(folder)
    whole = image.read_bytes()
    del model
    image.write_bytes(spoil(whole))
    model = forestrs.load(line(2), shared=True)
    assert model.predict_one([7]) == 14
    assert image.read_bytes() == whole


def test_threads_may_load_and_drop_at_once(folder):
    files = {slope: line(slope) for slope in range(3)}

    def answer(slope):
        return forestrs.load(files[slope], shared=True).predict_one([10])

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answer, [0, 1, 2] * 40)) == [0, 10, 20] * 40


def test_a_bad_file_leaves_the_next_load_its_turn(folder):
    with pytest.raises(ValueError, match="truncated"):
        forestrs.load(line(2)[:-1], shared=True)
    assert forestrs.load(line(2), shared=True).predict_one([1]) == 2


def test_a_folder_that_others_can_enter_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.raises(OSError, match=r"open to other users.*mode 700.*TMPDIR"):
        forestrs.load(line(2), shared=True)
    assert not any(folder.iterdir())


def test_a_temporary_folder_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(OSError, match=r"Cannot share the model in .*absent") as caught:
        forestrs.load(line(2), shared=True)
    assert not isinstance(caught.value, FileNotFoundError)


def test_an_empty_tmpdir_is_not_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", "")
    monkeypatch.chdir(tmp_path)
    assert forestrs.load(line(2), shared=True).predict_one([1]) == 2
    assert not any(tmp_path.iterdir())
