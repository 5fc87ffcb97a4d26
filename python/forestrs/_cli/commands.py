"""The commands that read a saved model. Only `evaluate` imports scikit-learn."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._input.columns import Column, Numbers, subset
from .._model import Model, load, parts
from .._render.export import export_graphviz, export_rules, export_svg, export_text
from .._render.formatting import aligned, count, label, percent, printable, spell
from .columns import Columns, kind_of_levels
from .formats import read_table
from .messages import caution
from .writing import write_csv

FORMATS: dict[str, Callable[..., str]] = {
    "text": export_text,
    "rules": export_rules,
    "dot": export_graphviz,
    "svg": export_svg,
}


def predict(options: Namespace) -> None:
    model = load(options.model)
    if options.proba and not model.is_classifier:
        raise ValueError("A regression model has no probabilities. Leave out --proba.")
    X, table = _read(model, options, options.keep)
    columns = [(name, table.verbatim(name)) for name in options.keep]
    own = parts(model)
    names = [f"predicted_{name}" if name in options.keep else name for name in _output_names(model)]
    slots, decode = own.slots(X, None), own.decode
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
    X, table = _read(model, options, [target])
    classes = parts(model).decode.labels[0] if model.is_classifier else []
    y = table.of_kind(target, kind_of_levels(classes) if classes else "number", classes)
    rows = labelled_rows(X | {target: y}, target)
    X = {name: rows[name] for name in X}
    publish(evaluate(model, X, {target: rows[target]}), options.report)


def labelled_rows(table: dict[str, Column], target: str) -> dict[str, Column]:
    known = table[target].known()
    if not known.any():
        raise ValueError(f"The table has no row with a value for {target!r}.")
    if known.all():
        return table
    caution(f"Left out {count(len(known) - known.sum(), 'row')} with no value for {target!r}.")
    return {name: subset(column, known) for name, column in table.items()}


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


def _read(model: Model, options: Namespace, others: list[str]) -> tuple[dict[str, Column], Columns]:
    """The model's columns in its own order, and a reader for the table, which has `others` too."""
    levels, left_out = model.levels, set(model.left_out_features)
    kinds = {name: kind for name, kind in model.feature_kinds.items() if name not in left_out}
    table = read_table(options, kinds | dict.fromkeys(others))
    columns = Columns(table, options)

    def read(name: str) -> Column:
        if name not in levels:
            return columns.of_kind(name, kinds[name])
        column = columns.of_kind(name, kind_of_levels(levels[name]), levels[name])
        _warn_of_new_levels(column, name, levels[name])
        return column

    found, blank = columns.each(read, list(kinds)), Numbers("number", np.full(table.n_rows, np.nan))
    X = {name: found.get(name, blank) for name in model.feature_names}
    # Every new level has been named above, and not only the surprising ones.
    warnings.filterwarnings("ignore", "Column .* (has unseen levels|which training spelt)")
    return X, columns


def _warn_of_new_levels(column: Column, name: str, levels: list[Any]) -> None:
    known = set(map(spell, levels))
    if new := [value for value in column.coded().used().values if spell(value) not in known]:
        caution(
            f"Column {name!r} has {count(len(new), 'level')} that the model has not seen, such as "
            f"{new[0]!r}. New levels count as missing."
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


_IMPORTANCE_NOTE = (
    "Impurity importance is a column's share of the decrease in impurity on the training rows.",
    "It favours columns of many values, even noise. In Python, a forest's",
    "oob_permutation_importance measures on unseen rows.",
)


def _summary(model: Model) -> list[str]:
    task = "Classifies" if model.is_classifier else "Predicts"
    target = printable(model.target_name or "its target")
    lines = [
        f"{task} {target} with {count(model.n_trees, 'tree')} ({count(model.n_nodes, 'node')})."
    ]
    lines += [f"Classes: {', '.join(map(label, own))}" for own in parts(model).decode.labels]
    levels, kinds, shares = model.levels, model.feature_kinds, model.feature_importances_
    rows = [["column", "kind", "impurity importance"]]
    for at in np.argsort(-shares, kind="stable"):
        name = model.feature_names[at]
        kind = count(len(levels[name]), "level") if name in levels else kinds[name]
        rows.append(
            [printable(name), "left out" if levels.get(name) == [] else kind, percent(shares[at])]
        )
    return [*lines, "", *aligned(rows, n_left=2), "", *_IMPORTANCE_NOTE]
