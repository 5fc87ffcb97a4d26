"""scikit-learn's tools refuse what the migration page says, and its remedy works."""

import re
from pathlib import Path

import numpy as np
import pytest
from model_zoo import raw_table
from sklearn.base import is_regressor
from sklearn.utils import all_estimators

import forestrs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

PAGE = (Path(__file__).parents[2] / "docs/migration.md").read_text(encoding="utf-8")
SECTION = PAGE.split("## Tools that refuse raw tables")[1].split("\n## ")[0]
REFUSES = {
    tool: refused
    for tools, refused in re.findall(r"(?m)^\| (`.*) \| (.*) \|$", SECTION)
    for tool in re.findall(r"`(\w+)`", tools)
}
X, SCORE = raw_table(90, seed=0)
CLASSES = np.digitize(SCORE, [2, 3.3])


def works(name, table):
    kind = forestrs.DecisionTreeClassifier
    if re.search("Regressor|Imputer", name):
        kind = forestrs.DecisionTreeRegressor
    tree = kind(max_depth=3, random_state=0)
    tool = dict(all_estimators())[name]([("a", tree)] if re.match("Vot|Stack", name) else tree)
    y = CLASSES > 0 if "Threshold" in name else CLASSES
    if re.search("Chain|MultiOutput", name):
        y = np.column_stack([y > 0, y > 1])
    try:
        tool.fit(table, y.astype(float) if is_regressor(tool) else y)
        (tool.predict if hasattr(tool, "predict") else tool.transform)(table)
    except ValueError as error:
        if not re.search("contains NaN|could not convert string", str(error)):
            raise
        return False
    return True


@pytest.mark.parametrize(("name", "refused"), REFUSES.items())
def test_a_tool_refuses_what_the_page_says(name, refused):
    matrix = forestrs.DecisionTreeClassifier(max_depth=1).fit(X, CLASSES).model_.encode(X)
    text = X[["plan", "city"]].fillna("none")
    assert works(name, text) == (refused not in ("text", "both"))
    assert works(name, matrix) == (refused not in ("missing values", "both"))
    assert works(name, X if refused.startswith("neither") else np.nan_to_num(matrix, nan=-1e30))


def test_the_remedy_runs():
    names = dict(all_estimators()) | {"forestrs": forestrs, "np": np, "X": X, "y": CLASSES}
    exec(re.search(r"```python\n(.*?)```", SECTION, re.S)[1], names)
    assert names["boosted"].score(names["matrix"], CLASSES) > 0.9
    assert list(names["boosted"][0].model_.levels) == ["x1", "x2", "x3"]
