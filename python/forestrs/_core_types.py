"""The values that pass between Python and Rust. `_core.pyi` has the calls that take them.

The bindings read and write each field by its name. Settings and results are dicts, and what Python
also works with is a named tuple.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from ._types import Array, Floats, Indices


class SparseCells(NamedTuple):
    """A compressed sparse matrix, by rows or by columns."""

    values: Array
    indices: Array
    starts: Array
    shape: tuple[int, int]
    by_rows: bool


# An encoded table: numbers, positions of levels, and NaN for missing values.
type Cells = Array | SparseCells


class NumpyColumn(NamedTuple):
    """A contiguous numpy array, with what pandas keeps beside it."""

    data: Array  # viewed as bytes
    dtype: str  # such as "<f8"
    is_zoned: bool
    missing: Array | None  # a byte a row
    entries: RawColumn  # if the values are codes: what they stand for


# A `NumpyColumn`, the capsule of an Arrow stream, or a list or array of objects.
# None is for the general reader.
type RawColumn = Any


class Labelled(NamedTuple):
    table: Cells
    targets: Floats  # flat, row by row


class Levels(NamedTuple):
    """A categorical column. With no labels, the model never reads it."""

    labels: list[Any]
    is_ordered: bool = False
    novelty: float = 1.0  # the share of new rows that should have a level that is not here


# What a column holds: levels, or "number", "boolean", "date" and so on.
type Kind = str | Levels


class Classes(TypedDict):
    """The classes of one output."""

    labels: list[Any]  # sorted
    ranks: list[int]  # each one's place in the declared order, which settles ties
    n_declared: int
    dtype: str  # in which they are predicted


# A number of numeric outputs, or each output's classes.
type Target = int | list[Classes]

type Algorithm = Literal["standard", "id3", "c45", "cart"]
# A Rust enum, as serde writes it: a variant's name, or a dict from that name to its fields.
type Variant = str | dict[str, Any]


class TreeSettings(TypedDict, total=False):
    """The crate's `TreeSettings`, which describes each field."""

    algorithm: Algorithm
    criterion: str
    splitter: str
    branching: str
    binning: Variant | None
    level_penalty: bool
    missing: Variant
    max_features: int | None
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity: float
    min_impurity_decrease: float
    monotonic_cst: list[int]
    pruning: Variant | None
    ccp_alpha: float
    shrinkage: float


class Bootstrap(TypedDict, total=False):
    """The crate's `Bootstrap`. Pickled forests hold one."""

    n_draws: int | None
    balances_classes: bool
    rests_heavy_rows: bool
    without_replacement: bool
    strata: Literal["proportional", "balanced"] | None


class Search(TypedDict):
    seed: int
    n_trees: int
    max_bytes: float | None
    bootstrap: Bootstrap
    sample: Bootstrap | None
    folds: list[int]


class Candidate(TypedDict):
    max_features: int
    splitter: Literal["best", "random"]
    min_samples_split: int
    shrinkage: float
    n_estimators: int
    nodes_per_tree: float
    loss: float
    on_sample: bool


class Tuned(TypedDict):
    candidates: list[Candidate]
    best: int
    best_without_fold: list[int]


class ForestSettings(TypedDict):
    seeds: Sequence[int]  # one per tree
    bootstrap: Bootstrap | None


class Line(TypedDict):
    """The crate's `Calibration::Line`, which describes each field."""

    intercept: float
    slope: float
    low: float
    high: float


class Power(TypedDict):
    """The crate's `Calibration::Power`, which describes each field."""

    exponent: float
    floor: float
    factors: list[float]


class Calibration(TypedDict, total=False):
    """It has just one of the two forms."""

    line: Line
    power: Power


class BinaryNodes(TypedDict):
    """Another library's tree, as arrays by node."""

    left: Array  # -1 at a leaf
    right: Array
    feature: Array
    threshold: Floats
    missing_left: Array
    weight: Floats
    rows: Floats
    impurity: Floats
    value: Floats  # flat, node by node


class NodeFields(TypedDict):
    """The fields of `Nodes`, which describes them."""

    criterion: str
    has_bounded_shares: bool
    weight: Floats
    rows: Floats
    impurity: Floats
    value: Floats
    mean: Floats
    feature: Indices
    threshold: Floats
    unknown_branch: Indices
    child_ids: Indices
    child_starts: Indices
    other_tests: dict[int, Any]
    other_unknowns: dict[int, Any]


class ScoredSplit(TypedDict):
    """The crate's `ScoredSplit`, which describes each field."""

    test: dict[str, Any]
    missing_branch: int | None
    gain: float
    net_gain: float
    best_gain: float | None
    split_information: float
    rows: list[float]
    weights: list[float]


class ColumnSplit(TypedDict):
    standing: str  # the crate's `Standing`
    split: ScoredSplit | None


class NodeSplits(TypedDict):
    outcome: str  # the crate's `Outcome`
    columns: list[ColumnSplit]
    average_gain: float | None


class Encoded(TypedDict):
    cells: Floats
    warnings: list[str]  # about the values that the cells came from


class Parsed(TypedDict):
    values: Floats
    are_integers: bool  # as they were written


class CpRow(TypedDict):
    """One subtree of cost-complexity pruning, with rpart's names."""

    cp: float
    nsplit: int
    rel_error: float
    xerror: float
    xstd: float


class OutOfBag(TypedDict):
    slots: Floats  # each training row's prediction, or NaN if every tree drew the row
    spreads: Floats  # the deviation of the trees behind each; empty unless it is one number
    error_curve: Floats
    tree_weights: list[float] | None  # if they were asked for


class Shuffles(TypedDict):
    scoring: str
    seed: int
    groups: list[int] | None  # each column's group, if any columns are shuffled together


class Importances(TypedDict):
    by_tree: Floats  # trees by groups
    by_slot: Floats  # groups by slots


class TreeSize(TypedDict):
    n_nodes: int
    n_leaves: int
    depth: int


class PruningPath(TypedDict):
    ccp_alphas: Floats
    impurities: Floats  # of the leaves, from each alpha on


class Paths(TypedDict):
    nodes: Array  # those that each row visits, row after row
    starts: Array  # where each row's begin


class Proximity(TypedDict):
    """A sparse matrix, by rows."""

    values: Floats
    indices: Array
    starts: Array
