"""One tree as text, rules, Graphviz or SVG. These need only numpy."""

from collections.abc import Iterable
from html import escape
from itertools import groupby
from typing import Any

from .._utils.docstrings import documented
from .conditions import Missing
from .formatting import literal_html, percent
from .labels import Depth, TreeLabels, Wording
from .layout import FONT_SIZE, INK, LINE, MUTED_INK, SWATCH, Diagram, Key, Orientation
from .names import Names

_MONOSPACE = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
_SVG_STYLES = {"branch": ' font-weight="bold"', "result": "", "remark": f' fill="{MUTED_INK}"'}
_DOT_STYLES = {"branch": "<b>{}</b>", "result": "{}", "remark": "<i>{}</i>"}


@documented()
def export_text(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = None,
    missing: Missing = "auto",
    exact: bool = False,
    impurity: bool = False,
    counts: bool = False,
    node_ids: bool = False,
    feature_names: Names = None,
    class_names: Names | bool = None,
) -> str:
    """Writes a tree as an indented outline, with a line for each node.

    Parameters
    ----------
    tree : int
        Which tree of a forest.
    max_depth : int, "auto" or None
        Deeper nodes are replaced by a mark that counts them. `"auto"` keeps about a screenful, and
        `None` all.
    missing : "auto" or bool
        Whether to say where missing values go. `"auto"` does for the columns in which training saw
        any, or for all if the model does not know.
    exact : bool
        Whether to print every digit of a threshold.
    impurity : bool
        Whether to give each node's impurity, by the tree's criterion.
    counts : bool
        Whether to give each node's count of each class, or for regression any total weight.
    node_ids : bool
        Whether to number the nodes, as `apply` and `candidate_splits` do.
    feature_names : list of str, dict or None
        A name for each column, in order, or a dict that renames some.
    class_names : list of str, dict, bool or None
        A name for each of `classes_`, in order, or a dict that renames some; a list of those for
        several outputs. With `None` or a bool, classes keep their own. Regression ignores it.

    Returns
    -------
    str
        See docs/pictures.md#reading-a-node.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> print(forestrs.export_text(tree))
    all rows: class = no (50.0%) from 4 rows
    ├─ age <= 39: no (100.0%) from 2 rows
    └─ age > 39: yes (100.0%) from 2 rows
    """
    wording = Wording(missing, exact, impurity, counts, node_ids, feature_names, class_names)
    labels = TreeLabels(model, tree, wording)
    lines = []
    indents: list[str] = []
    for entry in labels.entries(max_depth):
        prediction, remark = labels.prediction(entry.node), labels.remark(entry)
        if entry.parent is None:
            start, prediction = "", f"{labels.target} = {prediction}"
        else:
            del indents[entry.depth - 1 :]
            start = "".join(indents) + ("└─ " if entry.is_last else "├─ ")
            indents.append("   " if entry.is_last else "│  ")
        facts = ", ".join([labels.support(entry.node), *labels.details(entry.node)])
        line = f"{start}{labels.number(entry.node)}{entry.branch}: {prediction} from {facts}"
        lines.append(f"{line}  [{remark}]" if remark else line)
    return "\n".join(lines)


@documented(like=export_text)
def export_rules(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = None,
    missing: Missing = "auto",
    exact: bool = False,
    impurity: bool = False,
    counts: bool = False,
    node_ids: bool = False,
    feature_names: Names = None,
    class_names: Names | bool = None,
) -> str:
    """Writes a tree as if-then rules, in which the tests of one column merge.

    Returns
    -------
    str
        A line for each leaf, with its support.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> print(forestrs.export_rules(tree))
    if age <= 39 then class = no (100.0%)  [2 rows, 50.0% of all]
    if age > 39 then class = yes (100.0%)  [2 rows, 50.0% of all]
    """
    wording = Wording(missing, exact, impurity, counts, node_ids, feature_names, class_names)
    labels = TreeLabels(model, tree, wording)
    splits, rows = labels.splits, labels.nodes.rows
    lines = []
    for entry in labels.entries(max_depth):
        if not entry.is_end:
            continue
        notes = [labels.support(entry.node), f"{percent(rows[entry.node] / rows[0])} of all"]
        notes += labels.details(entry.node)
        if remark := labels.remark(entry):
            notes.append(remark)
        lines.append(
            f"{labels.number(entry.node)}if {splits.say_path(entry.path) or 'true'} "
            f"then {labels.target} = {labels.prediction(entry.node)}  [{', '.join(notes)}]"
        )
    return "\n".join(lines + [f"# {policy}" for policy in splits.missing_policies()])


@documented(like=export_text)
def export_graphviz(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = None,
    missing: Missing = "auto",
    exact: bool = False,
    impurity: bool = False,
    counts: bool = False,
    node_ids: bool = False,
    feature_names: Names = None,
    class_names: Names | bool = None,
    orientation: Orientation = "left-right",
    legend: bool = False,
) -> str:
    """Writes a tree in Graphviz's DOT language.

    Parameters
    ----------
    orientation : "left-right" or "top-down"
        The way from the root to the leaves.
    legend : bool
        Whether to add a key to the colours.

    Returns
    -------
    str
        The source that `dot` draws.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> forestrs.export_graphviz(tree).splitlines()[0]
    'digraph tree {'
    """
    wording = Wording(missing, exact, impurity, counts, node_ids, feature_names, class_names)
    diagram = Diagram(TreeLabels(model, tree, wording), max_depth, orientation, legend)
    direction, tail, head = ("TB", "s", "n") if diagram.is_top_down else ("LR", "e", "w")
    lines = [
        "digraph tree {",
        f"  graph [rankdir={direction}, ordering=out, nodesep=0.1, ranksep=0.6];",
        f'  node [shape=box, fontname="Helvetica", fontsize=10, color="{LINE}"];',
        f'  edge [color="{LINE}", arrowhead=none, tailport={tail}, headport={head}];',
    ]
    if diagram.keys:
        lines.append(
            f'  graph [fontname="Helvetica", fontsize=10, label=<{_dot_legend(diagram)}>];'
        )
    for node, box in diagram.boxes.items():
        text = _dot_table(_DOT_STYLES[role].format(_dot_text(line)) for line, role in box.lines)
        style = "filled,rounded,dashed" if box.is_cut else "filled,rounded"
        lines.append(f'  {node} [label=<{text}>, style="{style}", fillcolor="{box.fill}"];')
        if box.entry.parent is not None:
            lines.append(f"  {box.entry.parent} -> {node};")
    return "\n".join([*lines, "}"])


def _dot_legend(diagram: Diagram) -> str:
    def item(key: Key) -> str:
        return f'<font color="{key.fill}">██</font> ' * bool(key.fill) + _dot_text(key.text)

    lines = ("   ".join(map(item, keys)) for _, keys in groupby(diagram.keys, lambda key: key.y))
    return _dot_table(lines)


def _dot_table(lines: Iterable[str]) -> str:
    # Lines that only a break divides are set so close that ideographs touch.
    rows = "".join(f'<tr><td align="left">{line}</td></tr>' for line in lines)
    return f'<table border="0" cellspacing="0" cellpadding="1">{rows}</table>'


def _dot_text(text: str) -> str:
    # Graphviz expands \N and its kin even in HTML labels.
    return escape(text).replace("\\", "\\\\")


@documented(like=export_graphviz)
def export_svg(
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
) -> str:
    """Draws the picture of `plot_tree` as SVG, with no other package or program.

    Returns
    -------
    str
        A whole SVG document.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> with open("tree.svg", "w", encoding="utf-8") as file:
    ...     print(forestrs.export_svg(tree), file=file)
    """
    wording = Wording(missing, exact, impurity, counts, node_ids, feature_names, class_names)
    diagram = Diagram(TreeLabels(model, tree, wording), max_depth, orientation, legend)
    width, height = f"{diagram.width:.1f}", f"{diagram.height:.1f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" font-family="{_MONOSPACE}" font-size="{FONT_SIZE}" '
        f'fill="{INK}" xml:space="preserve">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for link in diagram.links():
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in link)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{LINE}"/>')
    for box in diagram.boxes.values():
        dashes = ' stroke-dasharray="3 2"' if box.is_cut else ""
        parts.append(
            f'<rect x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" '
            f'height="{box.height:.1f}" rx="3" fill="{box.fill}" stroke="{LINE}"{dashes}/>'
        )
    parts += [
        f'<rect x="{key.x:.1f}" y="{key.y:.1f}" width="{SWATCH}" height="{SWATCH}" '
        f'fill="{key.fill}" stroke="{LINE}"/>'
        for key in diagram.keys
        if key.fill
    ]
    parts += [
        f'<text x="{x:.1f}" y="{y:.1f}"{_SVG_STYLES[role]}>{escape(text)}</text>'
        for x, y, text, role in diagram.baselines()
    ]
    return "\n".join([*parts, "</svg>"])


def notebook_picture(model: Any) -> dict[str, str]:
    """The part of a notebook's MIME bundle that draws a tree."""
    svg = export_svg(model).replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)
    return {"text/html": literal_html(svg)}
