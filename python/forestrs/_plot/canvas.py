"""matplotlib's figures, and users' text on them. Importing this needs the `plot` extra."""

import io
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from .._render.formatting import printable
from .._render.wrapping import shortened
from .._types import Floats, Indices
from .._utils.extras import require
from .._utils.validation import whole

require("matplotlib", "plot")

from matplotlib import font_manager, rc_context  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.text import Text  # noqa: E402

# Where a tag of an SVG gives a name, or refers to one.
_NAMES = re.compile(r' id="|href="#|url\(#')


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    """A figure that `pyplot.show` and notebooks display. `size` is in inches."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def chart(ax: Axes | None, size: tuple[float, float] = (6.4, 3.8)) -> Axes:
    """The given axes or new ones, with a light frame."""
    ax = ax or new_figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_svg(draw: Callable[[Figure], None]) -> str:
    """An `<svg>` element for a web page. Its text stays text, in the browser's fonts."""
    figure, buffer = Figure(layout="constrained"), io.StringIO()
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "forestrs"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figure)
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=metadata)
    document = buffer.getvalue()
    # Pictures on one page must not share names. Users' text cannot match: its `<` is escaped.
    document = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])
    prefix = f"p{zlib.crc32(document.encode()):x}-"
    return re.sub("<[^>]*>", lambda tag: _NAMES.sub(rf"\g<0>{prefix}", tag[0]), document)


def shorten(text: str, length: int = 36) -> str:
    """Keeps both ends, since long names often differ only at one. An ideograph counts twice."""
    return shortened(printable(text), length)


def shorten_apart(texts: Sequence[str], length: int) -> list[str]:
    """Shortens less, by up to half, where texts that differ would look the same."""
    for longer in range(length, 2 * length + 1, 4):
        if len(set(short := [shorten(text, longer) for text in texts])) == len(set(texts)):
            break
    return short


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Labels the positions 0, 1, ... of the vertical axis, from the top down."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    keep_literal(ax.get_yticklabels())


def keep_literal(texts: Iterable[Text]) -> None:
    """Keeps `$` and `\\` from being read as TeX, and adds fonts for scripts that would be blank."""
    for text in texts:
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = sorted(char for char in set(text.get_text()) if not own.get_char_index(ord(char)))
        families = [*text.get_fontfamily(), *filter(None, map(_family_with, lacking))]
        text.set(parse_math=False, usetex=False, fontfamily=list(dict.fromkeys(families)))


@cache
def _family_with(char: str) -> str | None:
    fonts = sorted(
        font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    )
    for font in fonts:
        # matplotlib's last-resort font claims every character, and draws a box for it.
        is_real = not font.name.startswith("Last Resort")
        if is_real and font_manager.get_font(font.fname).get_char_index(ord(char)):
            return font.name
    return None


def largest(sizes: Floats, most: int) -> Indices:
    """The positions of the columns that a chart has room for, largest first."""
    return np.argsort(-sizes, kind="stable")[: whole("max_features", most, 1)]


def top_of(n_shown: int, n_columns: int) -> str:
    """The title of a chart that leaves columns out."""
    return f"The top {n_shown} of {n_columns:,} columns" if n_shown < n_columns else ""


def size_for_rows(n_rows: int) -> tuple[float, float]:
    return 7.0, 1.0 + 0.27 * n_rows
