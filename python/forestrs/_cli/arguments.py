"""The commands' options."""

import argparse
import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from .._core import VERSION
from . import commands, fit
from .remedies import MISSING


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"forestrs: error: {message}. See '{self.prog} --help'.\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="forestrs", description="Decision trees and random forests on raw tables.")
    root.add_argument("--version", action="version", version=f"forestrs {VERSION}")
    subparsers = root.add_subparsers(required=True, metavar="COMMAND")
    for run, add_options, summary in (
        (fit.fit, _add_fit, "fit a model to a table, and report how well it predicts"),
        (commands.predict, _add_predict, "write a prediction for each row of a table, as CSV"),
        (commands.evaluate, _add_evaluate, "report how well a model predicts a labelled table"),
        (commands.show, _add_show, "print a model's columns, and a tree as text or a picture"),
    ):
        command = subparsers.add_parser(run.__name__, help=summary, description=summary)
        command.set_defaults(run=run)
        add_options(command)
    return root


def _add_fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-t", "--target", required=True, metavar="COLUMN", help="the column to predict")
    add("-o", "--output", type=_writable, metavar="MODEL", help="where to save the model")
    add("--task", choices=["classification", "regression"], help="default: chosen from the target")
    summary = "default: auto, a forest that tunes itself; or forest, if a tree's setting is given"
    add("--algorithm", choices=list(fit.ESTIMATORS), help=summary)
    _add_columns(command, "--ignore", "leave a column out, such as an identifier")
    _add_columns(
        command, "--categorical", "read a column as labels, even if they look like numbers"
    )
    add("--group", metavar="COLUMN", help="judge on new groups, such as new customers")
    add = command.add_mutually_exclusive_group().add_argument
    add(
        "--cv", type=int, metavar="FOLDS", help="cross-validate (default for one tree: 10; 0: skip)"
    )
    add("--time", metavar="COLUMN", help="judge on the latest fifth of the rows, by this column")
    _add_report(command)
    _add_threshold(command, "store it in the model", "the rarer")
    add = command.add_argument_group("settings").add_argument
    add("--max-bytes", type=int, metavar="N", help="the largest size of an auto model's file")
    add("--trees", dest="n_estimators", type=int, metavar="N", help="default: 100")
    add("--max-depth", type=int, metavar="N", help="the most splits on a path")
    add("--min-samples-leaf", type=int, metavar="N", help="the fewest rows in a leaf")
    add("--max-features", type=_value, metavar="N", help="a count, a share, sqrt or log2")
    add("--criterion", metavar="NAME", help="such as gini, entropy or absolute_error")
    add("--class-weight", choices=["balanced"], help="weigh rare classes up")
    add("--seed", dest="random_state", type=int, default=0, metavar="N", help="default: 0")
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="threads (default: all cores)")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other parameter of the estimator, such as missing=surrogate; repeatable",
    )
    _add_table(command)


def _add_predict(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    add = command.add_argument
    add("--proba", action="store_true", help="add each class's probability")
    _add_columns(command, "--keep", "copy a column to the output, such as an identifier")
    add("--verbatim", action="store_true", help="put no ' before text that looks like a formula")
    _add_threshold(command, "for this run", "the model's")
    _add_table(command)


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("-t", "--target", metavar="COLUMN", help="default: the model's target")
    _add_report(command)
    _add_threshold(command, "judge the model so", "the model's, or else the rarer")
    summary = "save a copy of the model that has this --threshold"
    command.add_argument("-o", "--output", type=_writable, metavar="MODEL", help=summary)
    _add_table(command)


def _add_show(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    add = command.add_argument
    add("--format", choices=list(commands.FORMATS), help="print only the tree, in this form")
    add("--tree", type=int, default=0, metavar="N", help="which tree of a forest (default: 0)")
    add("--max-depth", type=int, metavar="N", help="cut the tree off below this depth")
    add("--exact", action="store_true", help="print every digit of each threshold")


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL", help="a saved model")


def _add_report(command: argparse.ArgumentParser) -> None:
    summary = "also save one HTML page, with the report, importances and dependence plots"
    command.add_argument("--report", type=_writable, metavar="FILE", help=summary)


def _add_threshold(command: argparse.ArgumentParser, purpose: str, default: str) -> None:
    add = command.add_argument_group("for two classes").add_argument
    summary = f"predict the positive class from this probability on; {purpose}"
    add("--threshold", type=_probability, metavar="P", help=summary)
    add("--positive", metavar="CLASS", help=f"the class to look for (default: {default})")


def _add_columns(command: argparse.ArgumentParser, flag: str, summary: str) -> None:
    command.add_argument(
        flag, action="append", default=[], metavar="COLUMN", help=f"{summary}; repeatable"
    )


def _add_table(command: argparse.ArgumentParser) -> None:
    summary = "a CSV, TSV, Parquet, Excel or ARFF file, or - for CSV on standard input"
    command.add_argument("table", type=Path, metavar="TABLE", help=summary)
    add = command.add_argument_group("reading the table").add_argument
    add(
        "--decimal",
        choices=[".", ","],
        default=".",
        metavar="MARK",
        help="the decimal mark: . (default) or ,",
    )
    add("--thousands", metavar="MARK", help="the mark between thousands, as in 1,234")
    add(
        "--date-format",
        action="append",
        default=[],
        metavar="FORMAT",
        help="how dates other than 2024-12-31 are written, such as %%d/%%m/%%Y; repeatable",
    )
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help=f"how a missing cell is written; repeatable (default: {' '.join(MISSING)})",
    )
    add("--delimiter", type=_delimiter, metavar="MARK", help="default: , ; | tab or space")
    add("--quote", type=_character, default='"', metavar="MARK", help="default: \"; '' for none")
    add("--escape", type=_character, metavar="MARK", help="what stands before a quote in a cell")
    add("--skip", type=_count, default=0, metavar="LINES", help="lines to pass over at the start")
    add("--columns", type=_names, metavar="A,B,C", help="the column names, if there is no header")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--sheet", metavar="NAME", help="default: the first sheet that has the columns")


def _delimiter(text: str) -> str:
    return "\t" if text in ("\\t", "tab") else text


def _character(text: str) -> str | None:
    if len(text) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character")
    return text or None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.25")


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def _encoding(text: str) -> str:
    try:
        b" ".decode(text, "ignore")
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding that Python knows") from None
    return text


def _writable(text: str) -> Path:
    """Fails now, and not after a long fit."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in an existing folder")
    return path


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower().replace("none", "null") if text.isalpha() else text)
    except ValueError:
        return text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, _value(value)
