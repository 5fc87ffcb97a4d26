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
from .._render.formatting import aligned, count, label, percent, printable, say_calibration, spell
from .columns import Columns, kind_of_levels
from .formats import read_table
from .messages import caution, say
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
    if options.positive is not None and options.threshold is None:
        raise ValueError("--positive has no effect here without --threshold.")
    model = with_threshold(model, options.threshold, positive_class(model, options))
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
    from .._estimators.base import was_fitted_on
    from .._evaluation.api import evaluate

    refuse_overwriting([options.model, options.table], [options.report, options.output])
    if options.output and options.threshold is None:
        raise ValueError("--output saves the model with a new threshold. Give --threshold.")
    model = load(options.model)
    positive = positive_class(model, options)
    if model.n_outputs_ > 1:
        raise ValueError("The model has several outputs. Use forestrs.evaluate in Python.")
    if (target := options.target or model.target_name) is None:
        raise ValueError("The model does not know the name of its target. Give --target.")
    X, table = _read(model, options, [target])
    classes = parts(model).decode.labels[0] if model.is_classifier else []
    actual = table.of_kind(target, kind_of_levels(classes) if classes else "number", classes)
    rows = labelled_rows(X | {target: actual}, target)
    X, y = {name: rows[name] for name in X}, {target: rows[target]}
    report = evaluate(model, X, y, positive, options.threshold)
    if options.threshold is not None:
        model = with_threshold(model, options.threshold, report.positive)
    if was_fitted_on(model, X, y) is None:
        caution(
            "The table has just as many rows as the model was fitted on. If they are those rows, "
            "the report is far too good."
        )
    if options.output:
        model.save(options.output)
        say(f"Saved the model to {options.output}.")
    publish(report, options.report, model, X, y, are_new=True)


def positive_class(model: Model, options: Namespace) -> Any:
    """The class that `--positive` spells, or else that of the model's threshold, if any."""
    if options.positive is None and options.threshold is None:
        return model.positive
    classes = parts(model).decode.labels
    if [len(own) for own in classes] != [2]:
        raise ValueError("--threshold and --positive need a model of two classes.")
    if options.positive is None:
        return model.positive
    by_spelling = {spell(own): own for own in classes[0]}
    if (text := options.positive) not in by_spelling and text.lower() not in by_spelling:
        raise ValueError(f"--positive must be {' or '.join(map(repr, by_spelling))}, not {text!r}.")
    return by_spelling.get(text, by_spelling.get(text.lower()))


def with_threshold(model: Model, threshold: float | None, positive: Any) -> Model:
    if threshold is None:
        return model
    if positive is None:
        raise ValueError("Say which class --threshold applies to, with --positive.")
    return model.with_threshold(threshold, positive)


def labelled_rows(table: dict[str, Column], target: str) -> dict[str, Column]:
    known = table[target].known()
    if not known.any():
        raise ValueError(f"The table has no row with a value for {target!r}.")
    if known.all():
        return table
    caution(f"Left out {count(len(known) - known.sum(), 'row')} with no value for {target!r}.")
    return {name: subset(column, known) for name, column in table.items()}


def publish(report: Any, path: Path | None, fitted: Any, X: Any, y: Any, *, are_new: bool) -> None:
    from .._evaluation.analysis import analysis_of

    try:
        print(report, flush=True)
    finally:  # The page is wanted even if the reader of a pipe has gone.
        if path:
            analysis_of(fitted, X, y, report, are_new=are_new).save(path)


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
    if calibration := model.calibration:
        lines.append(f"Calibration: {say_calibration(calibration)}. Trees are shown without it.")
    if model.threshold is not None:
        lines.append(f"Threshold: {label(model.positive)} from {spell(model.threshold)}.")
    levels, kinds, shares = model.levels, model.feature_kinds, model.feature_importances_
    rows = [["column", "kind", "impurity importance"]]
    for at in np.argsort(-shares, kind="stable"):
        name = model.feature_names[at]
        kind = count(len(levels[name]), "level") if name in levels else kinds[name]
        rows.append(
            [printable(name), "left out" if levels.get(name) == [] else kind, percent(shares[at])]
        )
    return [*lines, "", *aligned(rows, n_left=2), "", *_IMPORTANCE_NOTE]
