"""One tree, drawn with matplotlib."""

from typing import Any

from .._render.conditions import Missing
from .._render.export import export_graphviz
from .._render.labels import Depth, TreeLabels, Wording
from .._render.layout import FONT_SIZE, INK, LINE, MUTED_INK, SWATCH, Diagram, Orientation
from .._render.names import Names
from .._types import Axes
from .._utils.docstrings import documented

_POINTS_PER_INCH = 72


@documented(like=export_graphviz)
def plot_tree(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = "auto",
    missing: Missing = "auto",
    exact: bool = False,
    impurity: bool = False,
    counts: bool = False,
    node_ids: bool = False,
    feature_names: Names = None,
    class_names: Names | bool = None,
    orientation: Orientation = "left-right",
    legend: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draws one tree, from left to right or from the top down.

    A new figure takes the size that the tree needs. On given axes, the text shrinks to fit. See
    docs/pictures.md#one-tree.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ax = forestrs.plot_tree(forestrs.CARTClassifier().fit(X, y))
    >>> ax.figure.savefig("tree.png")
    """
    from .canvas import keep_literal, new_figure
    from .fitting import TextFitter

    from matplotlib.collections import LineCollection  # isort: skip
    from matplotlib.patches import FancyBboxPatch, Rectangle  # isort: skip

    wording = Wording(missing, exact, impurity, counts, node_ids, feature_names, class_names)
    diagram = Diagram(TreeLabels(model, tree, wording), max_depth, orientation, legend)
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
    for key in diagram.keys:
        if key.fill:
            ax.add_patch(Rectangle((key.x, key.y), SWATCH, SWATCH, fc=key.fill, ec=LINE, lw=0.8))
    texts = [
        ax.text(
            x,
            y,
            text,
            family="monospace",
            size=FONT_SIZE * scale,
            weight="bold" if role == "branch" else "normal",
            color=MUTED_INK if role == "remark" else INK,
        )
        for x, y, text, role in diagram.baselines()
    ]
    keep_literal(texts)
    ax.add_artist(TextFitter(texts))
    return ax
