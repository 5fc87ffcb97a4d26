"""The matplotlib pictures. Each is rendered, and measured."""

import datetime as dt
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from awkward_text import LABELS, LEVELS, NAME, awkward_table
from matplotlib import pyplot
from sklearn.datasets import load_diabetes, load_wine
from sklearn.utils import Bunch

import forestrs

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _offscreen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def rendered(ax):
    ax.figure.canvas.draw()
    return ax


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def deep_tree():
    return forestrs.DecisionTreeRegressor(random_state=0).fit(
        *load_diabetes(return_X_y=True, as_frame=True)
    )


def wordy_tree():
    levels = [f"a level with a very long name, number {at} " * (1 + at % 5) for at in range(20)]
    return forestrs.ID3Classifier().fit({"W" * 70: levels}, np.arange(20) % 3)


def surrogate_tree():
    return forestrs.CARTClassifier().fit(*load_wine(return_X_y=True, as_frame=True))


@pytest.mark.parametrize("fit", [deep_tree, wordy_tree, surrogate_tree])
@pytest.mark.parametrize("orientation", ["left-right", "top-down"])
@pytest.mark.parametrize("size", [None, (7, 7)])
def test_boxes_hold_their_text_and_do_not_overlap(fit, size, orientation):
    given = size and pyplot.figure(figsize=size, dpi=200).add_subplot()
    ax = rendered(forestrs.plot_tree(fit(), orientation=orientation, ax=given))
    boxes = [patch.get_window_extent() for patch in ax.patches]
    assert len(boxes) > 5
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)
    for text in ax.texts:
        corners = text.get_window_extent().corners()
        assert any(box.count_contains(corners) == 4 for box in boxes), text
    assert size or {text.get_size() for text in ax.texts} == {9}


@pytest.mark.parametrize("width", [5, 7, 9, 11])
def test_text_stays_in_its_box_when_the_figure_changes_after_the_call(width):
    figure = pyplot.figure(figsize=(14, 9), dpi=100)
    ax = forestrs.plot_tree(deep_tree(), orientation="top-down", impurity=True, ax=figure.gca())
    figure.set_size_inches(width, 6)
    boxes = [patch.get_window_extent() for patch in rendered(ax).patches]
    for text in ax.texts:
        assert any(box.count_contains(text.get_window_extent().corners()) == 4 for box in boxes)


@pytest.mark.parametrize("orientation", ["left-right", "top-down"])
@pytest.mark.parametrize("fit", [deep_tree, surrogate_tree])
def test_a_legend_overprints_nothing(fit, orientation):
    ax = rendered(forestrs.plot_tree(fit(), orientation=orientation, legend=True, counts=True))
    for artists in (ax.patches, ax.texts):
        extents = [artist.get_window_extent().padded(-1) for artist in artists]
        assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
        assert all(ax.bbox.count_contains(extent.corners()) == 4 for extent in extents)


def test_the_marks_of_a_cut_tree_count_every_hidden_node():
    tree = deep_tree()
    ax = forestrs.plot_tree(tree)
    marks = [text.get_text() for text in ax.texts if "more nodes" in text.get_text()]
    assert len(marks) == sum(patch.get_linestyle() == "--" for patch in ax.patches)
    assert len(ax.patches) + sum(int(mark.split()[1]) for mark in marks) == tree.get_n_nodes()


def test_users_text_is_not_read_as_tex():
    X, y = awkward_table()
    tree = forestrs.ID3Classifier().fit(X, y)
    explanation = forestrs.explain(tree, X)
    figures = [
        (forestrs.plot_tree(tree).figure, f"{NAME} = {LEVELS[0]}"),
        (forestrs.plot_importances(tree).figure, NAME),
        (explanation.plot().figure, NAME),
        (explanation.plot(0).figure, f"{NAME} = {LEVELS[0]}"),
        (explanation.plot(3).figure, f"probability of {LABELS[3]}"),
        (forestrs.evaluate(tree, X, y).plot(), LABELS[2]),
    ]
    for figure, expected in figures:
        figure.canvas.draw()
        texts = [text for text in figure.findobj(matplotlib.text.Text) if text.get_visible()]
        assert expected in [text.get_text() for text in texts]
        assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())


def test_a_glyph_that_the_font_lacks_comes_from_another():
    # matplotlib's own DejaVu Sans has Hebrew, and its DejaVu Sans Mono does not.
    ax = rendered(forestrs.plot_tree(forestrs.ID3Classifier().fit({"צבע": ["a", "b"]}, [0, 1])))
    assert all(len(t.get_fontfamily()) == 1 + ("צ" in t.get_text()) for t in ax.texts)


def test_importances_are_sorted_and_limited():
    tree = deep_tree()
    ax = rendered(forestrs.plot_importances(tree.model_, max_features=3))
    top = np.argsort(-tree.feature_importances_)[:3]
    assert row_names(ax) == list(tree.feature_names_in_[top])
    assert [bar.get_width() for bar in ax.patches] == list(tree.feature_importances_[top])
    assert ax.get_title() == "The top 3 of 10 columns"


def test_permutation_importances_have_error_bars():
    means, errors = np.array([-1.0, 4.0]), np.array([0.5, 1.0])
    result = Bunch(feature_names=["a", "b"], importances_mean=means, importances_se=errors)
    ax = rendered(forestrs.plot_importances(result))
    assert [bar[:, 0].tolist() for bar in ax.collections[0].get_segments()] == [
        [3, 5],
        [-1.5, -0.5],
    ]


def test_the_out_of_bag_curve():
    X, y = load_wine(return_X_y=True)
    forest = forestrs.RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, y)
    trees, errors = rendered(forestrs.plot_oob_error(forest)).lines[0].get_data()
    assert (trees[-1], errors[-1]) == pytest.approx((40, 1 - forest.oob_score_))
    with pytest.raises(ValueError, match="oob_score=True"):
        forestrs.plot_oob_error(forest.model_)


def test_large_errors_are_written_in_full_and_named():
    X, y = load_diabetes(return_X_y=True)
    forest = forestrs.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, 1000 * y)
    rmse = np.sqrt(np.mean((forest.oob_prediction_ - 1000 * y) ** 2))
    ax = rendered(forestrs.plot_oob_error(forest))
    assert ax.get_title() == f"RMSE {rmse:,.0f} with 40 trees"
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(rmse)
    assert "70,000" in row_names(ax)
    result = forest.oob_permutation_importance(X, 1000 * y, scoring="mae")
    assert "mean absolute error" in rendered(forestrs.plot_importances(result)).get_xlabel()


def test_a_long_pruning_table_gives_its_first_splits_room():
    pruning = forestrs.CostComplexity(cp=0)
    tree = forestrs.DecisionTreeRegressor(pruning=pruning).fit(*load_diabetes(return_X_y=True))
    assert rendered(forestrs.plot_pruning(tree)).get_xscale() == "symlog"


@pytest.mark.parametrize("cv", [None, 5])
def test_the_pruning_table_marks_the_tree_that_was_kept(cv):
    tree = forestrs.CARTRegressor(pruning=forestrs.CostComplexity(cv=cv))
    ax = rendered(forestrs.plot_pruning(tree.fit(*load_diabetes(return_X_y=True))))
    lines = {line.get_label(): line for line in ax.lines}
    assert f"kept: {tree.get_n_leaves() - 1} splits" in lines
    assert list(lines["training"].get_ydata()) == list(tree.cp_table_["rel_error"])
    assert ("cross-validated" in lines) == bool(cv)
    with pytest.raises(ValueError, match="CostComplexity"):
        forestrs.plot_pruning(deep_tree())


@pytest.mark.parametrize(("output", "at"), [(None, 1), (0, 0), ("2", 2)])
def test_a_waterfall_ends_at_the_prediction(output, at):
    X, y = load_wine(return_X_y=True, as_frame=True)
    forest = forestrs.RandomForestClassifier(10, random_state=0).fit(X, y)
    ax = rendered(forestrs.explain(forest, X).plot(70, output=output, max_features=4))
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(forest.predict_proba(X)[70, at])
    assert row_names(ax)[-2:] == ["9 other columns", "prediction"]


def test_explanations_show_dates_levels_and_missing_values():
    days = [dt.date(2024, 1, day) for day in (1, 2, 3, 4)]
    X = {"day": days, "plan": ["a", "b", None, "a"], "age": [None, 1.5, 2, 3], "on": [True] * 4}
    explanation = forestrs.explain(forestrs.DecisionTreeRegressor().fit(X, [1, 2, 3, 9]), X)
    names = set(row_names(rendered(explanation.plot(0))))
    assert {"day = 2024-01-01", "plan = a", "age is missing", "on = true"} <= names
    swarm = rendered(explanation.plot())
    assert [len(dots.get_offsets().compressed()) for dots in swarm.collections] == [8] * 4
    with pytest.raises(ValueError, match="'row'"):
        explanation.plot(4)
    with pytest.raises(ValueError, match="'output'"):
        explanation.plot(output="price")


def test_a_swarm_names_the_levels_at_its_ends():
    X = {"plan": ["$mid$", "$high$", "$low$"] * 2}
    tree = forestrs.DecisionTreeRegressor().fit(X, [5, 9, 1] * 2)
    texts = rendered(forestrs.explain(tree, X).plot()).texts
    assert {text.get_text(): text.xy[0] for text in texts} == pytest.approx(
        {"$low$": -4, "$high$": 4}
    )


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "forestrs._plot.canvas", raising=False)
    with pytest.raises(ImportError, match=r"forestrs\[plot\]"):
        forestrs.plot_tree(deep_tree())
