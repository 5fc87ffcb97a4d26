"""Rows, rules and nodes."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

EPSILON = 1e-6  # C4.5's tolerance
ROUNDING = 1e-9  # quantities closer than this share of their size are equal
UNKNOWN = -1


@dataclass(frozen=True)
class Rows:
    X: np.ndarray  # numbers or level codes; NaN is a missing value
    Y: np.ndarray  # numbers, or for each output one 0/1 column per declared class
    weight: np.ndarray
    count: np.ndarray  # 1, or the fraction of the row that is here
    position: np.ndarray  # in the training table

    @classmethod
    def of(cls, X, Y, weight=None):
        ones = np.ones(len(X))
        return cls(X, Y, ones if weight is None else weight, ones, np.arange(len(X)))

    def __len__(self):
        return len(self.weight)

    def __getitem__(self, which):
        return Rows(*(array[which] for array in vars(self).values()))

    def times(self, factors):
        return replace(self, weight=self.weight * factors, count=self.count * factors)[factors > 0]

    @property
    def total(self):
        return self.weight.sum()


@dataclass(frozen=True)
class Rules:
    # The table.
    n_levels: tuple  # by column; 0 for numbers
    n_outputs: int = 1
    # The estimators' parameters.
    algorithm: str = "standard"
    criterion: str = "gini"
    splitter: str = "best"  # "random" only for columns of two values, where all cuts are alike
    branching: str = "binary"
    binning: str = "quantile"
    max_bins: int | None = None
    level_penalty: bool = True
    missing: str | tuple = "learn"  # or "surrogate", or (evaluate, partition, predict)
    max_surrogates: int = 5
    max_depth: float = np.inf
    max_leaf_nodes: float = np.inf
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity: float = 0.0
    min_impurity_decrease: float = 0.0
    # What a fit adds.
    table: Rows | None = None
    root: Rows | None = None
    bins: dict = field(default_factory=dict)  # cuts by column
    infer: object = None  # infer(X, column) gives the helper tree's values
    is_fold: bool = False

    @property
    def classifies(self):
        return self.criterion in ("gini", "entropy", "gain_ratio", "misclassification")

    @property
    def evaluate(self):
        return {"learn": "learn", "surrogate": "discount"}.get(self.missing, self.missing[0])

    def keys(self, column, values):
        """What a split can tell apart: the bins of known values, or else the values."""
        if column not in self.bins:
            return values
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.bins[column], values))


COMBINATIONS = list(
    product(
        ["ignore", "fill", "discount", "infer"],
        ["ignore", "fill", "random", "fractional", "all", "branch", "infer"],
        ["branch", "fill", "infer", "combine", "halt"],
    )
)
# Only partitioning makes the branch that prediction would take.
POLICIES = [stages for stages in COMBINATIONS if stages[2] != "branch" or stages[1] == "branch"]
FRACTIONAL, FILL = ("discount", "fractional", "combine"), ("fill", "fill", "fill")
_QUINLAN = {"branching": "multiway", "level_penalty": False, "missing": FRACTIONAL}
PRESETS = {
    "standard": {},
    "id3": _QUINLAN | {"criterion": "entropy", "binning": "mdl"},
    "c45": _QUINLAN | {"criterion": "gain_ratio", "min_samples_leaf": 2},
    "cart": {
        "level_penalty": False,
        "missing": "surrogate",
        "min_samples_split": 20,
        "min_samples_leaf": 7,
        "max_depth": 30,
    },
}


@dataclass(frozen=True)
class Question:
    """Asks which interval a number is in, or which branch a level is listed under."""

    column: int
    cuts: tuple = ()
    branch_of: dict | None = None
    n_branches: int = 2

    def branches(self, values):
        if self.branch_of is not None:
            return np.array([self.branch_of.get(value, UNKNOWN) for value in values.tolist()], int)
        return np.where(np.isnan(values), UNKNOWN, np.searchsorted(self.cuts, values))

    def ask(self, X):
        return self.branches(X[:, self.column])


@dataclass(frozen=True)
class Surrogate:
    question: Question
    is_reversed: bool
    agreement: float


@dataclass(frozen=True)
class MissingRule:
    """Where a missing value is predicted. The first field that applies decides; else it halts."""

    shares: tuple = ()
    infers: bool = False
    surrogates: tuple = ()
    branch: int = UNKNOWN


@dataclass
class Node:
    weight: float
    count: float
    impurity: float
    value: np.ndarray
    rows: Rows | None = None
    question: Question | None = None
    missing_rule: MissingRule | None = None
    children: list = field(default_factory=list)
    discount: float = 1.0  # below 1 where splits above have copied rows into all their branches

    def make_leaf(self):
        self.question, self.missing_rule, self.children = None, None, []

    def nodes(self):
        return [self, *(node for child in self.children for node in child.nodes())]

    def leaves(self):
        return [node for node in self.nodes() if not node.children]


def first_largest(values):
    """Where the largest value first comes along the last axis. No value may be negative."""
    values = np.asarray(values)
    return np.argmax(values >= values.max(-1, keepdims=True) * (1 - ROUNDING), -1)


def first_best(scores, floor, tolerance):
    """The position of the winner, if a score must beat the one before it by the tolerance."""
    winner = None
    for at, score in enumerate(scores):
        if score > floor:
            winner, floor = at, score + tolerance
    return winner


def midpoint(below, above):
    middle = below / 2 + above / 2
    return middle if middle < above else below
