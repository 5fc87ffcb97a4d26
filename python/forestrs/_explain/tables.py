"""Explanations as text, and as columns for a frame."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from .._render.effects import say_cell, signed
from .._render.formatting import aligned, count, grouped, printable
from .._types import Array, Floats


def row_table(
    title: str,
    names: Sequence[str],
    cells: Sequence[str],
    effects: Floats,
    ends: dict[str, float],
    most: int,
) -> str:
    """One row's largest effects. They stand after the first of any `ends`, and before the rest."""
    shown = np.argsort(-np.abs(effects), kind="stable")[:most]
    rest, scale = np.delete(effects, shown), np.abs(effects).max()
    rows = [[printable(names[at]), cells[at], signed(effects[at], scale)] for at in shown]
    if len(rest):
        rows.append([count(len(rest), "other"), "", signed(rest.sum(), scale)])
    around = [[name, "", grouped(end, scale or abs(end))] for name, end in ends.items()]
    rows = [["", "value", "effect"], *around[:1], *rows, *around[1:]]
    return _titled(title, aligned(rows, n_left=2))


def summary_table(title: str, names: Sequence[str], columns: dict[str, Floats], most: int) -> str:
    """The lines that are largest in the first of `columns`, which holds sizes."""
    sizes, *others = columns.values()
    shown, scale = np.argsort(-sizes, kind="stable")[:most], sizes.max()
    rows = [
        [printable(names[at]), grouped(sizes[at], scale)]
        + [signed(own[at], scale) for own in others]
        for at in shown
    ]
    rest = [f"and {len(names) - len(shown):,} more"] * (len(names) > len(shown))
    return _titled(title, [*aligned([["", *columns], *rows]), *rest])


def spread_of(effects: Floats) -> dict[str, Floats]:
    """The columns of a `summary_table` for the effects of many rows."""
    sizes = np.abs(effects).mean(axis=0)
    return {"mean size": sizes, "lowest": effects.min(axis=0), "highest": effects.max(axis=0)}


def say_row(names: list[str], values: Array, categorical: Container[str]) -> list[str]:
    return [say_cell(own, name in categorical) for name, own in zip(names, values, strict=True)]


def _titled(title: str, lines: list[str]) -> str:
    return "\n".join([printable(title), "", *lines])


def long_columns(
    effects: Floats, labels: dict[str, Array], output_names: list[str], *, has_rows: bool = True
) -> dict[str, Array]:
    """One line for each number of `effects`, which is rows by terms by outputs. Each of `labels`
    is one for each term, or rows by terms."""
    axes = {"row": np.arange(len(effects))[:, None]} if has_rows else {}
    columns = {name: own[..., None] for name, own in (axes | labels).items()}
    if len(output_names) > 1:
        columns["output"] = np.array(output_names, object)
    columns["effect"] = effects
    return {name: np.broadcast_to(own, effects.shape).flatten() for name, own in columns.items()}


def as_frame(columns: dict[str, Array]) -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas, or use to_dict.") from error
    return pd.DataFrame(columns)
