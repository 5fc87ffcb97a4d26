"""Draws a raw table, an estimator, a batch and a thread count together, from one seed.

Degenerate cases are as likely as ordinary ones, since faults live where the two meet.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st
from sklearn.base import clone

import forestrs
from forestrs import CostComplexity, MissingPolicy


def _text(n_levels):
    return lambda rng, n: pd.Series([f"level {at}" for at in rng.integers(n_levels, size=n)])


def _ordered(n_levels):
    """Only the even levels occur, and the labels do not sort in their order."""
    labels = [f"grade {7 * at % n_levels}" for at in range(n_levels)]
    return lambda rng, n: pd.Categorical.from_codes(
        2 * rng.integers((n_levels + 1) // 2, size=n), labels, ordered=True
    )


NUMBERS = {
    "smooth": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(-2, 4, n).astype(float),
    "constant": lambda rng, n: np.full(n, 7.0),
    "mostly zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.1),
    "float32": lambda rng, n: rng.normal(size=n).round(1).astype(np.float32),
    "adjacent": lambda rng, n: 1 + rng.integers(0, 6, n) * np.finfo(float).eps,
    "spread": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-200, 200, n),
}
COLUMNS = NUMBERS | {
    "empty": lambda rng, n: np.full(n, np.nan),
    "boolean": lambda rng, n: pd.array(rng.random(n) < 0.4, "boolean"),
    "time": lambda rng, n: (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(90, size=n), "D")
    ),
    "one level": _text(1),
    "few levels": _text(4),
    "31 levels": _text(31),
    "32 levels": _text(32),
    "many levels": _text(70),
    "identifier": _text(10**9),
    "ordered": _ordered(5),
    "long order": _ordered(45),
}
# Each reshapes a signal of mean 0 and spread 1.
TARGETS = {
    "signal": lambda signal: signal,
    "one rare row": lambda signal: 9.0 * (signal.argsort().argsort() == 0),
    "three rare rows": lambda signal: 9.0 * (signal.argsort().argsort() < 3),
    "mostly tied": lambda signal: np.where(signal > 1, signal, 0.0),
    "constant": np.zeros_like,
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "random": lambda rng, n: rng.uniform(0.2, 3, n),
    "some zeros": lambda rng, n: np.append(1.0, rng.integers(0, 3, n - 1)),
    "one heavy": lambda rng, n: np.append(5.0 * n, np.ones(n - 1)),
}
FIXED_ROUTES = [
    "learn",
    "learn",
    "learn",
    "fill",
    MissingPolicy("ignore", "branch", "branch"),
    MissingPolicy("ignore", "ignore", "halt"),
]
OTHER_ROUTES = ["fractional", "surrogate", MissingPolicy("infer", "infer", "infer")]


@dataclass
class Scenario:
    traits: dict
    estimator: object
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    batch: pd.DataFrame
    n_jobs: int
    groups: np.ndarray | None = None

    def fit(self, X=None, **changes):
        estimator = clone(self.estimator).set_params(**{"n_jobs": self.n_jobs} | changes)
        return estimator.fit(self.X if X is None else X, self.y, self.weights, groups=self.groups)

    def __repr__(self):
        return f"Scenario({self.traits}, {self.estimator!r})"


class _Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def sometimes(self, **choices):
        """Each setting, with one of its values, one time in seven."""
        return {name: self.pick(*own) for name, own in choices.items() if self.rng.random() < 1 / 7}


def scenario(seed, *, policies=(*FIXED_ROUTES, *OTHER_ROUTES), columns=COLUMNS, plain=False):
    """`plain` keeps to the settings that the fastest split searches serve."""
    dice = _Dice(seed)
    rng, pick = dice.rng, dice.pick
    is_rich = pick(True, True, False)  # enough for deep trees
    traits = {
        "seed": seed,
        "n_rows": pick(150, 300, 500, 1500) if is_rich else pick(1, 2, 5, 30, 70, 500),
        "columns": [pick(*pick(NUMBERS, columns)) for _ in range(pick(1, 2, 5) + 4 * is_rich)],
        "missing_share": pick(0, 0.05, 0.2, 0.4),
        "target": pick(*["signal"] * (8 if is_rich else 0), *TARGETS),
        "n_classes": pick(0, 0, 2, 2, 3, 12),
        "n_outputs": pick(1, 1, 1, 1, 2),
        "weights": pick("none", "none", *WEIGHTS),
        "batch": pick(1, 2, 3, 7, 64, 255, 257, 700, 4000),
        "n_jobs": pick(1, 2, 3, 8),
    }
    X = _table(rng, traits["columns"], traits["n_rows"], traits["missing_share"])
    y = np.column_stack([_target(rng, X, traits) for _ in range(traits["n_outputs"])])
    drawn = Scenario(
        traits,
        _estimator(dice, traits, policies, plain).set_params(random_state=seed),
        X,
        y.ravel() if traits["n_outputs"] == 1 else y,
        WEIGHTS[traits["weights"]](rng, len(X)),
        _batch(dice, X, traits),
        traits["n_jobs"],
    )
    _vary_draws(dice, drawn)
    return drawn


def scenarios(where=lambda scenario: True, **limits):
    """Each is the first from its seed on that `where` accepts."""

    def first(start):
        return next(filter(where, (scenario(seed % 2**32, **limits) for seed in count(start))))

    return st.integers(0, 2**32 - 1).map(first)


def line(intercept, slope, low, high):
    return {"line": {"intercept": intercept, "slope": slope, "low": low, "high": high}}


def power(exponent, floor, factors):
    return {"power": {"exponent": exponent, "floor": floor, "factors": factors}}


def with_calibration(model, calibration):
    return forestrs.Model(model._core.with_calibration(calibration))


def calibrated(model, scenario):
    """The scenario's model of one output, with a calibration that may or may not be linear."""
    dice = _Dice(scenario.traits["seed"] + 1)
    if model.is_classifier:
        factors = dice.rng.uniform(dice.pick(0.2, 3), 3, len(model.classes_)).tolist()
        own = power(dice.pick(0.4, 1, 1.7, 12), dice.pick(0, 0.001, 0.2), factors)
    else:
        y, slope = scenario.y, dice.pick(0, 0.6, 1, 1.3, 4)
        own = line(y.mean() * (1 - slope) + dice.pick(0, 0.3), slope, y.min(), y.max())
    return with_calibration(model, own)


def stored_forms(batch):
    """The same rows in the other types, libraries and chunks that a frame may come in."""
    text = [name for name, column in batch.items() if column.dtype.kind == "O"]
    half, table = len(batch) // 2, pa.table(batch)
    chunked = pa.concat_tables([table[:half], table[half:]])
    yield "objects", batch.astype(dict.fromkeys(text, object))
    yield "categories", batch.astype(dict.fromkeys(text, "category"))
    yield "nullable", batch.convert_dtypes(convert_integer=False)
    yield "Arrow chunks", chunked
    yield "pandas on Arrow", chunked.to_pandas(types_mapper=pd.ArrowDtype)
    polars = pl.from_arrow(chunked, rechunk=False)
    yield "Polars chunks", polars
    yield "Polars with a spare column", polars.with_row_index("spare")
    yield "Polars categories", polars.cast({pl.String: pl.Categorical})


def _table(rng, kinds, n_rows, missing_share):
    frame = pd.DataFrame({f"c{at}": COLUMNS[kind](rng, n_rows) for at, kind in enumerate(kinds)})
    is_missing = rng.random(frame.shape) < missing_share * (rng.random(len(kinds)) < 0.7)
    return frame.mask(is_missing).astype(frame.dtypes)


def _target(rng, X, traits):
    ranks = [pd.factorize(X[name], sort=True)[0] for name in X]
    signal = sum(np.sin(rng.uniform(2, 8) * rank / (rank.max() + 2)) for rank in ranks)
    signal = signal + rng.normal(size=len(X)) / 2
    y = TARGETS[traits["target"]]((signal - signal.mean()) / (signal.std() or 1))
    if traits["n_classes"]:
        return np.digitize(y, np.linspace(-1, 1.5, traits["n_classes"] + 1)[1:-1])
    return y - y.min() + 0.125 * (y.min() == y.max())


def _batch(dice, X, traits):
    """Training cells in new combinations, fresh cells, unseen levels and new missing values."""
    rng, n_rows = dice.rng, traits["batch"]
    batch = _table(rng, traits["columns"], n_rows, dice.pick(0, 0.4))
    for name, kind in zip(X, traits["columns"], strict=True):
        seen = X[name].iloc[rng.integers(len(X), size=n_rows)].reset_index(drop=True)
        batch[name] = batch[name].mask(rng.random(n_rows) < 0.6, seen)
        if kind == "tied":
            batch[name] += 0.5 * (rng.random(n_rows) < 0.3)  # onto the thresholds
        elif "order" in kind:
            levels = batch[name].cat.categories
            batch.loc[::3, name] = levels[rng.integers(len(levels), size=len(batch[::3]))]
    return batch


def _estimator(dice, traits, policies, plain):
    pick, n_rows, classifies = dice.pick, traits["n_rows"], bool(traits["n_classes"])
    tree = _tree(dice, traits, policies, plain)
    if pick(True, False, False, False):
        return tree
    forest = forestrs.ForestClassifier if classifies else forestrs.ForestRegressor
    n_trees = pick(1, 2, 5, 12, 30 if n_rows > 150 else 300)
    settings = dice.sometimes(tree_weights=[list(dice.rng.integers(1, 4, n_trees) / 2)])
    if classifies:
        settings |= dice.sometimes(voting=["hard"], class_weight=["balanced", "balanced_subsample"])
    else:
        settings["quantiles"] = pick(True, False)
    if pick(True, True, True, False):
        settings |= dice.sometimes(max_samples=[1, 3, 0.5, 2.0])
    else:
        settings["bootstrap"] = False
    return forest(tree, n_estimators=n_trees, **settings)


def _vary_draws(dice, scenario):
    """Groups for any estimator, and other ways to draw for a forest that draws."""
    traits, estimator, n_rows = scenario.traits, scenario.estimator, len(scenario.y)
    traits["n_groups"] = dice.pick(*[None] * 9, 1, 7, n_rows // 3 + 1)
    if traits["n_groups"]:
        scenario.groups = dice.rng.integers(traits["n_groups"], size=n_rows)
    if not getattr(estimator, "bootstrap", False):
        return
    if estimator.max_samples in (None, 1, 0.5):
        estimator.set_params(**dice.sometimes(replace=[False]))
    if traits["n_classes"] and traits["n_outputs"] == 1:
        ways = [True] if estimator.class_weight == "balanced" else [True, "balanced"]
        estimator.set_params(**dice.sometimes(stratify=ways))
        if estimator.stratify and traits["n_groups"]:
            scenario.groups = scenario.groups * traits["n_classes"] + scenario.y


def _tree(dice, traits, policies, plain):
    pick, classifies = dice.pick, bool(traits["n_classes"])
    is_single = traits["n_outputs"] == 1
    kind = forestrs.DecisionTreeClassifier if classifies else forestrs.DecisionTreeRegressor
    settings = dice.sometimes(
        max_features=[1, "sqrt", 0.7],
        max_depth=[1, 3, 8],
        min_samples_leaf=[2, 10],
        min_samples_split=[5, 40],
        min_weight_fraction_leaf=[0.021],
        level_penalty=[False],
    )
    shrinkage = [0.0, 0.0, 0.0, 0.5, 20.0][traits["seed"] % 5]
    if plain:
        return kind(**settings, shrinkage=shrinkage)
    settings["missing"] = pick(*policies)
    if classifies and is_single and pick(True, *[False] * 5):
        textbook = pick(forestrs.ID3Classifier, forestrs.C45Classifier, forestrs.CARTClassifier)
        return textbook(
            missing="learn" if settings["missing"] == "surrogate" else settings["missing"]
        )
    settings |= dice.sometimes(
        splitter=["random"],
        max_bins=[2, 16],
        max_leaf_nodes=[2, 20],
        ccp_alpha=[0.003],
        branching=["multiway"],
        pruning=["reduced_error", CostComplexity(cp=0.002), CostComplexity(cv=3)],
    )
    criteria = ["entropy", "gain_ratio"] if classifies else ["poisson", "absolute_error"]
    settings["criterion"] = pick(*[kind().criterion] * 2, *criteria)
    if settings["criterion"] == "absolute_error" or settings["missing"] == "surrogate":
        settings.pop("branching", None)
    may_be_monotonic = is_single and traits["n_classes"] <= 2 and "branching" not in settings
    if may_be_monotonic and settings["missing"] == "learn" and pick(True, False, False):
        has_order = ["level" not in own and own != "identifier" for own in traits["columns"]]
        settings["monotonic_cst"] = [pick(-1, 0, 1) * own for own in has_order]
    elif settings["criterion"] != "absolute_error":
        settings["shrinkage"] = shrinkage
    return kind(**settings)
