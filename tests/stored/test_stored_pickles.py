"""Pickles that earlier releases wrote. If a test here fails, mend the code and not the file."""

import json
import pickle
from pathlib import Path

import pytest
from sklearn.base import is_classifier
from stored.pickles import answers, training_rows

STORED = sorted(Path(__file__).parent.glob("v*/pickles/*.pickle"))


def test_pickles_are_stored():
    assert len(STORED) >= 17


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_a_stored_pickle_gives_its_old_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    thing = pickle.loads(path.read_bytes())
    assert answers(path.stem, thing) == expected
    assert answers(path.stem, pickle.loads(pickle.dumps(thing))) == expected


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB", "ignore:With warm_start")
@pytest.mark.parametrize("name", ["bagged_plain", "bagged_balanced", "bagged_weighted"])
def test_a_warm_start_goes_on_with_the_stored_draws(name):
    forest = pickle.loads(next(path for path in STORED if path.stem == name).read_bytes())
    X, y, weights = training_rows(is_classifier(forest))
    before = [drawn.tolist() for drawn in forest.estimators_samples_]
    forest.set_params(warm_start=True, n_estimators=15)
    forest.fit(X, y, weights if name == "bagged_weighted" else None)
    assert [drawn.tolist() for drawn in forest.estimators_samples_[:12]] == before
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        assert tree.tree_.n_node_samples[0] == len(set(drawn))
