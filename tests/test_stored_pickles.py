"""Pickles that earlier releases wrote. If a test here fails, mend the code and not the file."""

import json
import pickle
from pathlib import Path

import pytest
from stored.pickles import answers

STORED = sorted((Path(__file__).parent / "stored").glob("v*/pickles/*.pickle"))


def test_pickles_are_stored():
    assert len(STORED) >= 17


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_a_stored_pickle_gives_its_old_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    thing = pickle.loads(path.read_bytes())
    assert answers(path.stem, thing) == expected
    assert answers(path.stem, pickle.loads(pickle.dumps(thing))) == expected
