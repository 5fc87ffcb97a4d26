"""One tree as text, rules, Graphviz or SVG. These need only numpy."""

from html import escape
from typing import Any

from .._utils.docstrings import documented
from .formatting import literal_html, percent
from .labels import Depth, TreeLabels
from .layout import FONT_SIZE, INK, LINE, MUTED_INK, Diagram

_MONOSPACE = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
_SVG_STYLES = {"branch": ' font-weight="bold"', "result": "", "remark": f' fill="{MUTED_INK}"'}
_DOT_STYLES = {"branch": "<b>{}</b>", "result": "{}", "remark": "<i>{}</i>"}


@documented()
def export_text(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
) -> str:
    """Writes a tree as an indented outline, with a line for each node.

    Parameters
    ----------
    tree : int
        Which tree of a forest.
    max_depth : int, "auto" or None
        Deeper nodes are replaced by a mark that counts them. `"auto"` keeps about a screenful, and
        `None` all.
    missing : bool
        Whether to say where missing values go.
    exact : bool
        Whether to print every digit of a threshold.

    Returns
    -------
    str
        See docs/pictures.md#reading-a-node.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52]}
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> print(forestrs.export_text(tree, missing=False))
    all rows: class = no (50.0%) from 4 rows
    ├─ age <= 39: no (100.0%) from 2 rows
    └─ age > 39: yes (100.0%) from 2 rows
    """
    labels = TreeLabels(model, tree, missing=missing, exact=exact)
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
        line = f"{start}{entry.branch}: {prediction} from {labels.support(entry.node)}"
        lines.append(f"{line}  [{remark}]" if remark else line)
    return "\n".join(lines)


@documented(like=export_text)
def export_rules(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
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
    >>> print(forestrs.export_rules(tree, missing=False))
    if age <= 39 then class = no (100.0%)  [2 rows, 50.0% of all]
    if age > 39 then class = yes (100.0%)  [2 rows, 50.0% of all]
    """
    labels = TreeLabels(model, tree, missing=missing, exact=exact)
    splits, rows = labels.splits, labels.nodes.rows
    lines = []
    for entry in labels.entries(max_depth):
        if not entry.is_end:
            continue
        tests = [
            splits.say(condition, among=splits.anything[feature], in_brackets=len(entry.path) > 1)
            for feature, condition in entry.path.items()
        ]
        notes = [labels.support(entry.node), f"{percent(rows[entry.node] / rows[0])} of all"]
        if remark := labels.remark(entry):
            notes.append(remark)
        lines.append(
            f"if {' and '.join(tests) or 'true'} "
            f"then {labels.target} = {labels.prediction(entry.node)}  [{', '.join(notes)}]"
        )
    return "\n".join(lines + [f"# {policy}" for policy in splits.missing_policies()])


@documented(like=export_text)
def export_graphviz(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
) -> str:
    """Writes a tree in Graphviz's DOT language.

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
    diagram = Diagram(TreeLabels(model, tree, missing=missing, exact=exact), max_depth)
    lines = [
        "digraph tree {",
        "  graph [rankdir=LR, ordering=out, nodesep=0.1, ranksep=0.6];",
        f'  node [shape=box, fontname="Helvetica", fontsize=10, color="{LINE}"];',
        f'  edge [color="{LINE}", arrowhead=none, headport=w];',
    ]
    for node, box in diagram.boxes.items():
        text = "".join(
            _DOT_STYLES[role].format(_dot_text(line)) + '<br align="left"/>'
            for line, role in box.lines
        )
        style = "filled,rounded,dashed" if box.is_cut else "filled,rounded"
        lines.append(f'  {node} [label=<{text}>, style="{style}", fillcolor="{box.fill}"];')
        if box.entry.parent is not None:
            lines.append(f"  {box.entry.parent} -> {node};")
    return "\n".join([*lines, "}"])


def _dot_text(text: str) -> str:
    # Graphviz expands \N and its kin even in HTML labels.
    return escape(text).replace("\\", "\\\\")


@documented(like=export_text)
def export_svg(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = "auto",
    missing: bool = True,
    exact: bool = False,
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
    diagram = Diagram(TreeLabels(model, tree, missing=missing, exact=exact), max_depth)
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
            f'<text x="{x:.1f}" y="{y:.1f}"{_SVG_STYLES[role]}>{escape(text)}</text>'
            for x, y, text, role in box.baselines()
        ]
    return "\n".join([*parts, "</svg>"])


def notebook_picture(model: Any) -> dict[str, str]:
    """The part of a notebook's MIME bundle that draws a tree."""
    svg = export_svg(model).replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)
    return {"text/html": literal_html(svg)}
