"""Files that earlier releases wrote. If a test here fails, mend the reader and not the file."""

import json
from pathlib import Path

import pytest
from model_zoo import ESTIMATORS
from stored.answers import answers

import forestrs
from forestrs._nodes import Nodes

STORED = sorted(Path(__file__).parent.glob("v*/*.forest"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_its_old_answers(path):
    stored = json.loads(path.with_suffix(".json").read_text())
    given, expected = answers(forestrs.load(path), stored["records"]), stored["answers"]
    assert given.pop("importances") == pytest.approx(expected.pop("importances"), abs=1e-12)
    assert given == expected


def test_every_kind_of_model_and_split_is_stored():
    assert {path.stem for path in STORED} >= set(ESTIMATORS)
    kinds = set()
    for path in STORED:
        nodes = Nodes.of(forestrs.load(path))
        for rule in [*nodes.other_tests.values(), *nodes.other_unknowns.values()]:
            kinds |= {rule} if isinstance(rule, str) else set(rule)
    assert kinds == {"Subset", "EachLevel", "Intervals", "Halt", "Combine", "Infer", "Surrogates"}
