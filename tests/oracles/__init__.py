"""Reads the recorded data sets. README.md describes the files."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))


@dataclass(frozen=True)
class Recorded:
    X: pd.DataFrame
    y: pd.Series
    classes: list | None
    probe: pd.DataFrame
    unblanked: pd.DataFrame
    oracles: dict


@cache
def load(name):
    about = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    levels = about["categorical"] | {about["target"]: about["classes"]}

    def convert(column):
        if levels.get(column.name) is None:
            return column.map(lambda cell: float(cell or "nan")).astype(float)
        return column.mask(column == "").astype(pd.CategoricalDtype(levels[column.name]))

    def read(file):
        text = pd.read_csv(FOLDER / file, dtype=str, keep_default_na=False)
        return pd.DataFrame({name: convert(text[name]) for name in text})

    X = read(f"{name}.csv")
    y = X.pop(about["target"])
    probe, unblanked = read(f"{name}.probe.csv"), X.iloc[about["probe_rows"]]
    return Recorded(X, y, about["classes"], probe, unblanked, about["oracles"])
