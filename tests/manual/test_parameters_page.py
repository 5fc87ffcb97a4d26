"""The tables of docs/parameters.md come from the docstrings. `make pages` writes them."""

import inspect
import re
from pathlib import Path

from numpydoc.docscrape import NumpyDocString
from public_api import ESTIMATORS as ALL_ESTIMATORS
from public_api import own_members
from sklearn.base import is_classifier

import forestrs

PAGE = Path(__file__).parents[2] / "docs" / "parameters.md"
# The tables give the defaults of the first of these that has a parameter.
# Those that tune themselves have a page of their own.
ESTIMATORS = [cls for cls in ALL_ESTIMATORS if "max_bytes" not in vars(cls())]
PLAIN = [
    forestrs.DecisionTreeClassifier,
    forestrs.DecisionTreeRegressor,
    forestrs.ForestClassifier,
    forestrs.ForestRegressor,
]
FORESTS = {cls for cls in ESTIMATORS if "n_estimators" in vars(cls())}
CLASSIFIERS = {cls for cls in ESTIMATORS if is_classifier(cls())}
GROUPS = {
    "all": set(ESTIMATORS),
    "classifiers": CLASSIFIERS,
    "regressors": set(ESTIMATORS) - CLASSIFIERS,
    "trees": set(ESTIMATORS) - FORESTS,
    "forests": FORESTS,
    "classification forests": FORESTS & CLASSIFIERS,
    "regression forests": FORESTS - CLASSIFIERS,
}


def doc(thing):
    return NumpyDocString(inspect.getdoc(thing))


def markdown(lines):
    """A description on one line, in which the manual's pages are links."""

    def link(cited):
        page = (PAGE.parent / cited[1]).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", page, re.MULTILINE)
        own = (one for one in headings if one.strip("`").lower().replace(" ", "-") == cited[2])
        return f"[{next(own, headings[0])}]({cited[0].removeprefix('docs/')})"

    return re.sub(r"docs/([\w-]+\.md)(?:#([\w-]+))?", link, " ".join(filter(None, lines)))


def table(*rows):
    head, *body = ("| " + " | ".join(row) + " |" for row in rows)
    return "\n".join([head, "|" + "---|" * len(rows[0]), *body])


def group(owners):
    return next(name for name, members in GROUPS.items() if members == set(owners))


def shown(value):
    return repr(value).replace("'", '"')


def estimators_table():
    rows = []
    for cls in sorted(ESTIMATORS, key=lambda cls: (cls in FORESTS, cls.__name__)):
        alike = [own for own in PLAIN if (own in CLASSIFIERS) == (cls in CLASSIFIERS)]
        usual = vars(alike[0]()) | vars(alike[1]())
        own = [
            f"`{key}={shown(value)}`" for key, value in vars(cls()).items() if value != usual[key]
        ]
        rows.append((f"`{cls.__name__}`", markdown(doc(cls)["Summary"]), ", ".join(own)))
    return table(("Class", "What it is", "Defaults that differ from the tables below"), *rows)


def parameters_table(is_wanted):
    """`is_wanted` takes whether a single tree has the parameter, and whether every forest does."""
    owners = {}
    for cls in PLAIN:
        for entry in doc(cls)["Parameters"]:
            owners.setdefault((entry.name, entry.type, markdown(entry.desc)), set()).add(cls)
    names, rows = [name for name, _, _ in owners], []
    for (name, kind, description), own in sorted(
        owners.items(), key=lambda e: names.index(e[0][0])
    ):
        if is_wanted(bool(own - FORESTS), bool(own & FORESTS)):
            values, default = kind.split(", default=")
            task = "Classifiers. " * (own <= CLASSIFIERS) + "Regressors. " * (not own & CLASSIFIERS)
            values = re.sub(r'"\w+"|None', r"`\g<0>`", values)
            rows.append((f"`{name}`", f"`{default}`", values, task + description))
    return table(("Parameter", "Default", "Values", "Meaning"), *rows)


def methods_table():
    owners = {}
    for cls in ESTIMATORS:
        for name, method in own_members(cls).items():
            if callable(method):
                owners.setdefault((name, markdown(doc(method)["Summary"]), method), []).append(cls)
    rows = []
    for (name, summary, method), own in owners.items():
        parameters = list(inspect.signature(method).parameters.values())[1:]
        required = ", ".join(one.name for one in parameters if one.default is one.empty)
        rows.append((f"`{name}({required})`", group(own), summary))
    return table(("Method", "On", "What it does"), *sorted(rows))


def attributes_table():
    owners = {}
    for cls in ESTIMATORS:
        for entry in doc(cls)["Attributes"]:
            owners.setdefault((f"`{entry.name}`", markdown(entry.desc)), []).append(cls)
    rows = [(name, group(own), description) for (name, description), own in owners.items()]
    return table(
        ("Attribute", "On", "Value"), *sorted(rows, key=lambda row: list(GROUPS).index(row[1]))
    )


def refreshed(page):
    tables = {
        "Class": [estimators_table()],
        "Parameter": [
            parameters_table(lambda tree, forest: tree and not forest),
            parameters_table(lambda tree, forest: forest and not tree),
            parameters_table(lambda tree, forest: tree and forest),
        ],
        "Method": [methods_table()],
        "Attribute": [attributes_table()],
    }
    page = re.sub(
        rf"^\| ({'|'.join(tables)}) \|.*(\n\|.*)+",
        lambda old: tables[old[1]].pop(0),
        page,
        flags=re.MULTILINE,
    )
    assert not any(tables.values()), "The page has lost a table."
    return page


def test_the_page_says_what_the_docstrings_do():
    page = PAGE.read_text(encoding="utf-8")
    assert refreshed(page) == page, "To refresh the page, run: make pages"


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
