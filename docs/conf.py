"""Sphinx's settings. The source is the repository's root, so that links work on GitHub too."""

import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import forestrs

project, release, copyright = "forestrs", forestrs.__version__, "the forestrs authors"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**", "rust/core/README.md", "tests/oracles/README.md"]
exclude_patterns = [".*", "docs/templates/autosummary", "site", "target"]
templates_path = [str(Path(__file__).with_name("templates"))]

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary"]
html_theme = "furo"
html_extra_path = ["templates/index.html"]
html_title = "forestrs"
myst_heading_anchors = 3
smartquotes = False  # They would curl the quotes of an option such as "gini".

default_role = "code"
autodoc_typehints = "none"  # The docstrings give them in words.
numpydoc_show_class_members = False


def _link_pages(_app: Sphinx, _what: str, _name: str, *rest: Any) -> None:
    """Turns a docstring's `docs/input.md#weights` into a link."""
    lines: list[str] = rest[-1]
    link = r"`\1\2 <../\1.html\2>`__"
    lines[:] = [re.sub(r"docs/([\w-]+)\.md(#[\w-]+)?", link, line) for line in lines]


def _is_skipped(_app: Sphinx, _what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leaves out scikit-learn's metadata routing, and the fitted attributes of an estimator."""
    is_fitted = isinstance(member, property) and "_estimators" in member.fget.__module__
    return True if is_fitted or name.endswith(("_request", "_routing")) else None


def _hide_constructor(_app: Sphinx, _what: str, name: str, *_: Any) -> tuple[str, None] | None:
    """Users get these classes from a call, and never construct them."""
    is_result = name in ("forestrs.Explanation", "forestrs.Model", "forestrs.Report")
    return ("", None) if is_result else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _link_pages)
    app.connect("autodoc-process-signature", _hide_constructor, priority=0)
    app.connect("autodoc-skip-member", _is_skipped)
