"""The map of SHAP interactions: a cell for each pair of columns."""

import numpy as np
from matplotlib.axes import Axes

from .._render.effects import signed
from .._render.formatting import grouped
from .._render.layout import INK, MUTED_INK
from .._types import Floats, Indices
from .canvas import chart, keep_literal, name_rows, shorten, shorten_apart, top_of
from .ticks import spell_out

# With more columns than this, the cells have no room for their numbers.
_MAX_NUMBERED = 12


def draw_pairs(
    ax: Axes | None,
    names: list[str],
    firsts: Indices,
    seconds: Indices,
    effects: Floats,
    most: int,
    subject: str,
    is_signed: bool,
) -> Axes:
    """A column's effect alone would outshine the pairs', so it is written but not coloured."""
    order = np.lexsort((-np.abs(effects), firsts == seconds))
    by_strength = np.column_stack([firsts[order], seconds[order]]).ravel()
    columns = by_strength[np.sort(np.unique(by_strength, return_index=True)[1])]
    shown, places = columns[:most], np.full(len(names), -1)
    places[shown] = range(n := len(shown))
    ends = np.sort([places[firsts], places[seconds]], axis=0)
    grid, is_shown = np.full((n, n), np.nan), ends[0] >= 0
    grid[ends[1, is_shown], ends[0, is_shown]] = effects[is_shown]
    pairs = np.ma.masked_invalid(np.where(np.eye(n), np.nan, grid))
    top = np.abs(pairs.compressed()).max(initial=0) or 1.0

    is_numbered = n <= _MAX_NUMBERED
    ax = chart(ax, (4.0 + max(n, 4) * (0.5 if is_numbered else 0.2), 2.6 + max(n, 8) * 0.25))
    ax.spines[:].set_visible(False)
    colours, lowest = ("RdBu_r", -top) if is_signed else ("Blues", 0)
    image = ax.imshow(pairs, colours, vmin=lowest, vmax=top, aspect="auto", interpolation="none")
    for i, j in np.argwhere(~np.isnan(grid)).tolist() if is_numbered else ():
        text = (signed if is_signed else grouped)(grid[i, j], top)
        ink = MUTED_INK if i == j else "white" if abs(grid[i, j]) > 0.6 * top else INK
        style = {"ha": "center", "va": "center", "size": 7 * min(1, 8 / len(text)), "color": ink}
        ax.text(j, i, text).set(**style)
    labels = shorten_apart([names[at] for at in shown], 24)
    name_rows(ax, labels)
    ax.set_xticks(range(n), labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0, labelsize="small")
    notes = [
        top_of(n, len(columns)),
        "diagonal: each column alone" * bool(is_numbered and np.isfinite(grid.diagonal()).any()),
    ]
    ax.set_title("; ".join(filter(None, notes)), size="medium")
    kind = "joint effect on" if is_signed else "mean size of joint effect on"
    key = ax.figure.colorbar(image, ax=ax, aspect=30, label=f"{kind}\n{shorten(subject, 40)}")
    spell_out(key.ax.yaxis)
    keep_literal([*ax.get_xticklabels(), key.ax.yaxis.label])
    return ax
