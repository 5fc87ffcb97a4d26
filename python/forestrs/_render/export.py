"""One tree as text, rules, Graphviz or SVG. These need only numpy."""

from html import escape
from typing import Any

from .formatting import literal_html, percent
from .labels import Depth, Outline
from .layout import FONT_SIZE, INK, LINE, MUTED_INK, Diagram

_MONOSPACE = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
_SVG_STYLES = {"branch": ' font-weight="bold"', "result": "", "remark": f' fill="{MUTED_INK}"'}
_DOT_STYLES = {"branch": "<b>{}</b>", "result": "{}", "remark": "<i>{}</i>"}


def export_text(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
) -> str:
    """A tree as an indented outline, with a line for each node.

    Parameters
    ----------
    model
        A fitted estimator or a `Model`.
    tree
        Which tree of a forest.
    max_depth
        Deeper nodes are replaced by a mark that counts them. `"auto"` keeps about a screenful.
    missing
        Whether to say where missing values go.
    exact
        Whether to print every digit of a threshold.
    """
    outline = Outline(model, tree, missing=missing, exact=exact)
    lines = []
    indents: list[str] = []
    for entry in outline.entries(max_depth):
        prediction, remark = outline.prediction(entry.node), outline.remark(entry)
        if entry.parent is None:
            start, prediction = "", f"{outline.target} = {prediction}"
        else:
            del indents[entry.depth - 1 :]
            start = "".join(indents) + ("└─ " if entry.is_last else "├─ ")
            indents.append("   " if entry.is_last else "│  ")
        line = f"{start}{entry.branch}: {prediction} from {outline.support(entry.node)}"
        lines.append(f"{line}  [{remark}]" if remark else line)
    return "\n".join(lines)


def export_rules(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
) -> str:
    """One if-then rule per leaf, on a line each, with its support. The tests of a column merge.

    The parameters are those of `export_text`.
    """
    outline = Outline(model, tree, missing=missing, exact=exact)
    splits, rows = outline.splits, outline.nodes.rows
    lines = []
    for entry in outline.entries(max_depth):
        if not entry.is_end:
            continue
        tests = [
            splits.say(condition, among=splits.anything[feature], in_brackets=len(entry.path) > 1)
            for feature, condition in entry.path.items()
        ]
        notes = [outline.support(entry.node), f"{percent(rows[entry.node] / rows[0])} of all"]
        if remark := outline.remark(entry):
            notes.append(remark)
        lines.append(
            f"if {' and '.join(tests) or 'true'} "
            f"then {outline.target} = {outline.prediction(entry.node)}  [{', '.join(notes)}]"
        )
    return "\n".join(lines + [f"# {policy}" for policy in splits.gap_policies()])


def export_graphviz(
    model: Any, *, tree: int = 0, max_depth: Depth = None, missing: bool = True, exact: bool = False
) -> str:
    """A tree in Graphviz's DOT language. The parameters are those of `export_text`."""
    diagram = Diagram(Outline(model, tree, missing=missing, exact=exact), max_depth)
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


def export_svg(
    model: Any,
    *,
    tree: int = 0,
    max_depth: Depth = "auto",
    missing: bool = True,
    exact: bool = False,
) -> str:
    """The picture of `plot_tree` as an SVG document, drawn with no other package or program.

    The parameters are those of `export_text`.
    """
    diagram = Diagram(Outline(model, tree, missing=missing, exact=exact), max_depth)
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
