"""Pictures of a model, drawn with matplotlib. Each takes optional axes, and returns its axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._model import as_model
from .._render.formatting import count, number, spell
from .._render.labels import Depth, Outline
from .._render.layout import FONT_SIZE, INK, LINE, MUTED_INK, PALETTE, Diagram
from .._utils.validation import invalid, is_whole, whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._explain.api import Explanation

_POINTS_PER_INCH = 72
_BLUE, _ORANGE = PALETTE[0], PALETTE[1]


def plot_tree(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = "auto",
    missing: bool = True,
    exact: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draws one tree, from left to right. The parameters are those of `export_text`.

    A new figure takes the size that the tree needs. On given axes, the text shrinks to fit.
    """
    from .canvas import keep_literal, new_figure

    from matplotlib.collections import LineCollection  # isort: skip
    from matplotlib.patches import FancyBboxPatch  # isort: skip

    diagram = Diagram(Outline(model, tree, missing=missing, exact=exact), max_depth)
    size = (diagram.width / _POINTS_PER_INCH, diagram.height / _POINTS_PER_INCH)
    if ax is None:
        figure = new_figure(size)
        figure.set_layout_engine("none")
        ax = figure.add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, diagram.width), ylim=(diagram.height, 0))
    ax.set_axis_off()
    scale = min(ax.bbox.width / size[0], ax.bbox.height / size[1]) / ax.figure.dpi
    ax.add_collection(LineCollection(diagram.links(), colors=LINE, linewidths=0.8), autolim=False)
    for box in diagram.boxes.values():
        frame = FancyBboxPatch((box.x, box.y), box.width, box.height, "round,pad=0,rounding_size=3")
        frame.set(fc=box.fill, ec=LINE, lw=0.8, linestyle="--" if box.is_cut else "-")
        ax.add_patch(frame)
        keep_literal(
            ax.text(
                x,
                y,
                text,
                family="monospace",
                size=FONT_SIZE * scale,
                weight="bold" if role == "branch" else "normal",
                color=MUTED_INK if role == "remark" else INK,
            )
            for x, y, text, role in box.baselines()
        )
    return ax


def plot_importances(source: Any, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draws a bar for each of the most important columns.

    `source` is a fitted estimator or `Model`, for the decrease in impurity, or the result of
    `oob_permutation_importance`, which adds a standard error either side.
    """
    from .canvas import chart, largest, name_rows, shorten, size_for_rows, top_of

    if hasattr(source, "importances_se"):
        names, sizes, errors = source.feature_names, source.importances_mean, source.importances_se
        measure = "rise in out-of-bag error when shuffled (± 1 standard error)"
    else:
        model = as_model(source)
        names, sizes, errors = model.feature_names, model.feature_importances_, None
        measure = "share of the decrease in impurity"
    shown = largest(sizes, max_features)
    ax = chart(ax, size_for_rows(len(shown)))
    errors = None if errors is None else errors[shown]
    ax.barh(range(len(shown)), sizes[shown], xerr=errors, color=_BLUE, ecolor=INK, height=0.7)
    name_rows(ax, [shorten(names[at]) for at in shown])
    ax.set(xlabel=measure, title=top_of(len(shown), len(sizes)))
    return ax


def plot_oob_error(forest: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draws the out-of-bag error against the number of trees. A flat end means enough trees."""
    from .canvas import chart

    model = as_model(forest)
    if not hasattr(forest, "oob_error_curve_"):
        raise ValueError("The out-of-bag curve needs a forest fitted with oob_score=True.")
    curve = forest.oob_error_curve_
    ax = chart(ax)
    ax.plot(np.arange(1, len(curve) + 1), curve, color=_BLUE, marker="o", markevery=[-1])
    measure = "error rate" if model.is_classifier else "mean squared error"
    ax.set(xlabel="trees", ylabel=f"out-of-bag {measure}")
    ax.set_title(f"{number(curve[-1], digits=3)} with {count(len(curve), 'tree')}")
    ax.locator_params("x", integer=True)
    return ax


def plot_pruning(tree: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draws `cp_table_`: the error of each subtree against its size, and the one that was kept."""
    from .canvas import chart

    model = as_model(tree)
    if not hasattr(tree, "cp_table_"):
        raise ValueError("The pruning table needs a tree fitted with pruning=CostComplexity(...).")
    table = tree.cp_table_
    splits, held_out, errors = table["nsplit"], table["xerror"], table["xstd"]
    ax = chart(ax)
    ax.plot(splits, table["rel_error"], "o-", color=_ORANGE, markersize=3, label="training")
    if not np.isnan(held_out).all():
        ax.plot(splits, held_out, "o-", color=_BLUE, markersize=3, label="cross-validated")
        ax.fill_between(splits, held_out - errors, held_out + errors, color=_BLUE, alpha=0.15, lw=0)
        limit = (held_out + errors)[held_out.argmin()]
        ax.axhline(limit, color=_BLUE, linestyle=":", linewidth=1, label="least + 1 standard error")
    n_nodes, n_leaves, _ = model._core.tree_size(0)
    kept = n_nodes - n_leaves
    ax.axvline(kept, color=LINE, linestyle="--", linewidth=1, label=f"kept: {count(kept, 'split')}")
    ax.set(xlabel="splits", ylabel="error, as a share of the root's")
    ax.locator_params("x", integer=True)
    ax.legend()
    return ax


def plot_explanation(
    explanation: "Explanation",
    row: int | None = None,
    *,
    output: Any = None,
    max_features: int = 12,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draws how the columns add up to one row's prediction, or their parts in all the rows.

    Parameters
    ----------
    row
        The position of the row. If there is only one, it is the default.
    output
        A class or output, by name, or else by position. The default is the row's predicted class;
        for all rows, the last class; and the first of several numeric outputs.
    max_features
        How many columns to show, largest first.
    """
    from .canvas import chart, keep_literal, shorten, size_for_rows
    from .explanation import draw_swarm, draw_waterfall, say_cell

    n_rows, n_columns = explanation.data.shape
    if not n_rows:
        raise ValueError("The explanation has no rows to draw.")
    row = 0 if row is None and n_rows == 1 else row
    if row is not None and not (is_whole(row) and -n_rows <= row < n_rows):
        raise invalid("row", row, f"None or a position below {n_rows}")
    values = explanation.values.reshape(n_rows, n_columns, -1)
    bases = explanation.base_values.reshape(n_rows, -1)
    predictions = bases + values.sum(axis=1)
    are_classes = bases.shape[1] > 1 and np.allclose(predictions.sum(axis=1), 1)
    if output is not None:
        at = _output_position(output, explanation.output_names)
    elif are_classes:
        at = -1 if row is None else int(predictions[row].argmax())
    else:
        at = 0
    subject = "probability of " * are_classes + shorten(explanation.output_names[at])
    names = [shorten(name, 28) for name in explanation.feature_names]
    ax = chart(ax, size_for_rows(min(n_columns, whole("max_features", max_features, 1)) + 2))
    if row is None:
        draw_swarm(ax, names, explanation.data, values[:, :, at], max_features)
        subject = f"effect on {subject}"
    else:
        cells = map(say_cell, explanation.data[row])
        names = [f"{name} {shorten(cell, 28)}" for name, cell in zip(names, cells, strict=True)]
        draw_waterfall(ax, names, values[row, :, at], bases[row, at], max_features)
    keep_literal([ax.set_xlabel(subject)])
    return ax


def _output_position(output: Any, names: list[str]) -> int:
    for name in (str(output), spell(output)):
        if name in names:
            return names.index(name)
    if is_whole(output) and -len(names) <= output < len(names):
        return int(output)
    raise invalid("output", output, f"one of {names}, or a position")
