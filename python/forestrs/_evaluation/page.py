"""Titled tables as text and as HTML, and the page that holds them."""

import os
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import NamedTuple

from .._render.formatting import aligned, printable

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h2 {{ font-size: 1.5rem; margin-top: 2.5rem }}
h3 {{ font-size: 1.1rem; margin: 2rem 0 0.5rem }}
p {{ color: #4d4d4d; margin: 0.5rem 0 }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd }}
th:first-child {{ text-align: left; padding-left: 0 }}
tbody th {{ font-weight: normal }}
svg {{ max-width: 100%; height: auto; margin-top: 1.5rem }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


class Table(NamedTuple):
    heading: str
    rows: list[list[str]]  # the first holds the column headings
    note: str = ""


def as_text(title: str, tables: Iterable[Table]) -> str:
    blocks = [[printable(title)]]
    for heading, rows, note in tables:
        blocks.append([line for line in (heading, *aligned(rows), note) if line])
    return "\n\n".join("\n".join(block) for block in blocks)


def as_html(title: str, tables: Iterable[Table] = ()) -> str:
    parts = [f"<h2>{escape(printable(title))}</h2>"]
    for heading, (head, *body), note in tables:
        parts += [f"<h3>{escape(heading)}</h3>"] if heading else []
        parts.append('<div style="overflow-x: auto"><table>')
        parts.append(f"<thead>{_html_row(head, 'th')}</thead><tbody>")
        parts += [*(_html_row(row, "td") for row in body), "</tbody></table></div>"]
        parts += [paragraph(note)] if note else []
    return "\n".join(parts)


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _html_row(row: list[str], tag: str) -> str:
    cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row[1:])
    return f"<tr><th>{escape(row[0])}</th>{cells}</tr>"


def save_page(path: str | os.PathLike[str], title: str, body: str) -> None:
    page = _PAGE.format(title=escape(printable(title)), body=body)
    Path(path).write_text(page, encoding="utf-8")
