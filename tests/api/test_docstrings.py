"""`help` describes each public name whole, and its examples give what they show."""

import doctest
import inspect
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString
from public_api import CLASSES, ESTIMATORS, PUBLIC, own_members
from sklearn.base import is_classifier
from sklearn.datasets import load_iris

import forestrs
from forestrs._evaluation.report import NumberReport, TwoClassReport
from forestrs._utils.docstrings import documented

ROOT = Path(__file__).parents[2]
MEMBERS = {
    f"{cls.__name__}.{name}": member for cls in CLASSES for name, member in own_members(cls).items()
}
# Users get these from a call, and never construct them.
RESULTS = (forestrs.DataWarning, forestrs.Explanation, forestrs.Model, forestrs.Report)
RESULTS += (forestrs.Analysis, forestrs.PartialDependence, forestrs.PermutationImportances)
RESULTS += (forestrs.Interactions,)
CALLS = {
    name: thing
    for name, thing in (PUBLIC | MEMBERS).items()
    if callable(thing) and thing not in RESULTS
}


def described(thing, section):
    entries = NumpyDocString(inspect.getdoc(thing))[section]
    assert all(entry.type and entry.desc for entry in entries), entries
    return {entry.name: entry for entry in entries}


@pytest.mark.parametrize("name", CALLS)
def test_each_parameter_and_result_is_described(name):
    signature = inspect.signature(CALLS[name])
    parameters = [own for own in signature.parameters.values() if own.name != "self"]
    entries = described(CALLS[name], "Parameters")
    assert list(entries) == [parameter.name for parameter in parameters]
    for parameter in parameters:
        _, has_default, default = entries[parameter.name].type.partition(", default=")
        assert (eval(default) if has_default else parameter.empty) == parameter.default
    assert bool(described(CALLS[name], "Returns")) == (signature.return_annotation is not None)


@pytest.mark.parametrize("name", CALLS)
def test_the_options_that_are_described_are_those_that_are_typed(name):
    entries = described(CALLS[name], "Parameters")
    for parameter in inspect.signature(CALLS[name]).parameters.values():
        if literals := re.findall(r"Literal\[(.*?)\]", str(parameter.annotation)):
            listed = re.findall(r'"(\w+)"', entries[parameter.name].type)
            assert set(listed) == set(re.findall(r"'(\w+)'", "".join(literals))), parameter.name


def test_every_member_has_a_docstring():
    assert len(MEMBERS) > 200
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_the_attributes_that_are_described_are_those_of_a_fit(cls):
    X, y = load_iris(return_X_y=True, as_frame=True)
    estimator = cls(random_state=0)
    everything = {"bootstrap": True, "oob_score": True, "n_estimators": 30, "branching": "binary"}
    everything["pruning"] = "cost_complexity"
    estimator.set_params(**{key: everything[key] for key in everything.keys() & vars(estimator)})
    estimator.fit(X, y if is_classifier(estimator) else X.iloc[:, 0])
    fitted = {name for name in dir(estimator) if re.fullmatch(r"[a-z]\w*_", name)}
    assert set(described(cls, "Attributes")) == fitted


def test_the_attributes_of_results_are_described():
    def names(*classes):
        return {field.name for cls in classes for field in fields(cls) if field.name[0] != "_"}

    assert set(described(forestrs.Explanation, "Attributes")) == names(forestrs.Explanation)
    assert set(described(forestrs.Analysis, "Attributes")) == names(forestrs.Analysis)
    assert set(described(forestrs.Report, "Attributes")) == names(TwoClassReport, NumberReport)


@pytest.mark.parametrize("name", PUBLIC)
def test_an_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    pyplot.close("all")
    assert attempted
    assert not failed


def test_each_page_and_heading_that_is_cited_exists():
    text = "".join(thing.__doc__ for thing in (PUBLIC | MEMBERS).values())
    cited = set(re.findall(r"(docs/[\w-]+\.md)(?:#([\w-]+))?", text))
    assert cited
    for page, anchor in cited:
        headings = re.findall(r"^#+ (.*)", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
        assert anchor in ["", *anchors], page


def test_a_parameter_that_nothing_describes_is_refused():
    def grow(X, fertiliser):
        """Grows."""

    with pytest.raises(KeyError, match="fertiliser"):
        documented()(grow)


def test_the_package_works_with_its_docstrings_stripped():
    program = "import forestrs; forestrs.RandomForestRegressor(2).fit([[0], [1]], [0, 1])"
    subprocess.run([sys.executable, "-B", "-OO", "-c", program], check=True)
