"""The commands that read a saved model. Only `evaluate` imports scikit-learn."""

import datetime as dt
import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._model import Model, load, parts
from .._render.export import export_graphviz, export_rules, export_svg, export_text
from .._render.formatting import aligned, count, label, percent, printable, spell
from .._types import Array
from . import tables
from .reading import read_table, require_columns
from .tables import Table
from .writing import write_csv

FORMATS: dict[str, Callable[..., str]] = {
    "text": export_text,
    "rules": export_rules,
    "dot": export_graphviz,
    "svg": export_svg,
}
# By kind of column. The other kinds are read as text.
_SQL_TYPES = {"number": "DOUBLE", "integer": "BIGINT", "duration": "INTERVAL"}
_DATE_KINDS = ("date", "datetime", "zoned_datetime")


def predict(options: Namespace) -> None:
    model = load(options.model)
    if options.proba and not model.is_classifier:
        raise ValueError("A regression model has no probabilities. Leave out --proba.")
    table = _read(model, options, dict.fromkeys(options.keep, "text"))
    columns = [(name, table[name]) for name in options.keep]
    own, names = parts(model), _output_names(model)
    slots, decode = own.slots(_features(model, table), None), own.decode
    columns += zip(names, decode.predictions(slots).reshape(len(slots), len(names)).T, strict=True)
    if options.proba:
        for name, labels, shares in zip(names, decode.labels, decode.by_output(slots), strict=True):
            prefix = f"{name}_" if len(names) > 1 else ""
            headings = (f"{prefix}probability_{spell(one)}" for one in labels)
            columns += zip(headings, shares.T, strict=True)
    write_csv(columns, verbatim=options.verbatim)


def _output_names(model: Model) -> list[str]:
    if model.n_outputs_ == 1:
        return [model.target_name or "prediction"]
    return [f"prediction_{at}" for at in range(model.n_outputs_)]


def evaluate(options: Namespace) -> None:
    from .._evaluation.api import evaluate

    refuse_overwriting([options.model, options.table], [options.report])
    model = load(options.model)
    if model.n_outputs_ > 1:
        raise ValueError("The model has several outputs. Use forestrs.evaluate in Python.")
    if (target := options.target or model.target_name) is None:
        raise ValueError("The model does not know the name of its target. Give --target.")
    kind = _kind_of_levels(parts(model).decode.labels[0]) if model.is_classifier else "number"
    table = tables.labelled_rows(_read(model, options, {target: kind}), target)
    publish(evaluate(model, _features(model, table), {target: table[target]}), options.report)


def publish(report: Any, path: Path | None) -> None:
    print(report)
    if path:
        report.save(path)


def refuse_overwriting(read: list[Path], written: list[Path | None]) -> None:
    taken = {path.resolve() for path in read}
    for path in filter(None, written):
        if path.resolve() in taken:
            raise ValueError(f"Writing {path} would replace another file of this command.")
        taken.add(path.resolve())


def _read(model: Model, options: Namespace, other_kinds: dict[str, str]) -> Table:
    """Reads the model's columns as it was fitted on them, whatever this file's values look like."""
    levels = {name: own for name, own in model.levels.items() if own}
    left_out = set(model.left_out_features)
    kinds = other_kinds | {
        name: kind for name, kind in model.feature_kinds.items() if name not in left_out
    }
    # Every new level is named below, and not only the surprising ones.
    warnings.filterwarnings("ignore", "Column .* (has unseen levels|which training spelt)")
    kinds |= {name: _kind_of_levels(own) for name, own in levels.items()}
    types = {name: _SQL_TYPES.get(kind, "VARCHAR") for name, kind in kinds.items()}
    known = set().union(*levels.values(), *parts(model).decode.labels)
    table = read_table(options, types, known)
    require_columns(table, kinds, options.table)
    for name, kind in kinds.items():
        table[name] = _parse(table[name], name, kind, options.date_format)
    for name, own in levels.items():
        _warn_of_new_levels(table[name], name, own)
    return table


def _features(model: Model, table: Table) -> Table:
    """The model's columns in its own order, which matters if it was fitted without names."""
    blank = np.full(len(next(iter(table.values()))), np.nan)
    return {name: table.get(name, blank) for name in model.feature_names}


def _kind_of_levels(levels: list[Any]) -> str:
    match levels:
        case [bool(), *_]:
            return "boolean"
        case [int() | float(), *_]:
            return "integer" if max(map(abs, levels)) > 2**53 else "number"
        case [dt.date(), *_]:
            return "datetime"
        case [dt.timedelta(), *_]:
            return "duration"
    return "text"


def _parse(column: Array, name: str, kind: str, date_formats: list[str]) -> Array:
    """Turns text into the dates or booleans that the model expects."""
    if kind not in ("boolean", *_DATE_KINDS) or not tables.texts(column):
        return column
    try:
        if kind == "boolean":
            return tables.map_values(column, tables.parse_boolean)
        return tables.map_values(column, lambda text: tables.parse_time(text, date_formats))
    except ValueError as error:
        raise ValueError(f"In column {name!r}, {error}.") from None


def _warn_of_new_levels(column: Array, name: str, levels: list[Any]) -> None:
    known = set(map(spell, levels))
    if new := [value for value in tables.distinct(column) if spell(value) not in known]:
        warnings.warn(
            f"Column {name!r} has {count(len(new), 'level')} that the model has not seen, such as "
            f"{new[0]!r}. New levels count as missing.",
            stacklevel=1,
        )


def show(options: Namespace) -> None:
    model = load(options.model)
    settings = {"tree": options.tree, "exact": options.exact}
    if options.max_depth is not None:
        settings["max_depth"] = options.max_depth
    if options.format:
        print(FORMATS[options.format](model, **settings))
        return
    # A forest's trees are huge, and one of them is only a taste of it.
    depth: dict[str, Any] = {"max_depth": "auto" if model.n_trees > 1 else None}
    print(*_summary(model), "", export_text(model, **depth | settings), sep="\n")


def _summary(model: Model) -> list[str]:
    task = "Classifies" if model.is_classifier else "Predicts"
    target = printable(model.target_name or "its target")
    lines = [
        f"{task} {target} with {count(model.n_trees, 'tree')} ({count(model.n_nodes, 'node')})."
    ]
    lines += [f"Classes: {', '.join(map(label, own))}" for own in parts(model).decode.labels]
    levels, kinds, shares = model.levels, model.feature_kinds, model.feature_importances_
    rows = [["column", "kind", "importance"]]
    for at in np.argsort(-shares, kind="stable"):
        name = model.feature_names[at]
        kind = count(len(levels[name]), "level") if name in levels else kinds[name]
        rows.append(
            [printable(name), "left out" if levels.get(name) == [] else kind, percent(shares[at])]
        )
    return [*lines, "", *aligned(rows, n_left=2)]
