"""Each column's split of one node, winner or not, and why the tree chose as it did."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np

from .._core_types import ColumnSplit
from .._estimators.origin import origin_of
from .._model import as_model, best_of, parts
from .._render.formatting import aligned, grouped, literal_html, printable, tally
from .._render.labels import Entry, TreeLabels, Wording
from .._render.wrapping import wrap
from .._utils.docstrings import documented, public
from .._utils.validation import invalid, is_whole, threads
from .verdicts import Verdicts

# The table spells out so many branches of a split, in so many cells.
_FEW_BRANCHES, _SPLIT_CELLS = 8, 60


@public
@documented()
@dataclass(frozen=True)
class CandidateSplit:
    """One column's best split of a node. Its scores are NaN if the column has no split there.

    Parameters
    ----------
    feature : str
        The column's name.
    chosen : bool
        Whether the tree made this split.
    branches : tuple of str
        Each branch's condition.
    rows : tuple of float
        The rows of each branch.
    weights : tuple of float
        Their weights.
    missing_rows : float
        The rows that lack the column, unless the policy is `"learn"`, which gives them a branch.
    gain : float
        The fall in the tree's impurity; in bits, for entropy and the gain ratio.
    net_gain : float
        The gain less the level penalty and C4.5's charge for a numeric cut.
    split_information : float
        The entropy of the branches' weights, in bits. Missing values that discount the gain are
        one more branch.
    gain_ratio : float
        The net gain over the split information, as trees compare it.
    reason : str
        Why the split won or lost.

    Examples
    --------
    >>> import forestrs
    >>> X, y = {"age": [25, 31, 47, 52]}, ["no", "no", "yes", "yes"]
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, y)
    >>> split = forestrs.candidate_splits(tree, X, y)["age"]
    >>> split.branches, split.rows, split.gain
    (('age <= 39', 'age > 39'), (2.0, 2.0), 0.5)
    """

    feature: str
    chosen: bool
    branches: tuple[str, ...]
    rows: tuple[float, ...]
    weights: tuple[float, ...]
    missing_rows: float
    gain: float
    net_gain: float
    split_information: float
    gain_ratio: float
    reason: str


@public
@documented()
@dataclass(frozen=True, repr=False)
class CandidateSplits:
    """The result of `candidate_splits`. It prints as a table, in text and in a notebook.

    Index it by a column's name or position, or iterate over it, for each `CandidateSplit`.
    `pandas.DataFrame(result.splits)` makes a frame.

    Parameters
    ----------
    node : int
        The node's number.
    impurity : float
        Its impurity, by the tree's criterion.
    splits : list of CandidateSplit
        One for each column, in the table's order. The printed table has them by falling gain.
    heading : list of str
        The lines that describe the node.
    notes : list of str
        The rules that decided among the columns, and why a leaf is one.
    is_classifier : bool
        If not, gains are in the target's units, and the table leaves out their ratio to bits.

    Examples
    --------
    >>> import forestrs
    >>> X, y = {"age": [25, 31, 47, 52]}, ["no", "no", "yes", "yes"]
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, y)
    >>> forestrs.candidate_splits(tree, X, y).winner.feature
    'age'
    """

    node: int
    impurity: float
    splits: list[CandidateSplit]
    heading: list[str]
    notes: list[str]
    is_classifier: bool

    @property
    def winner(self) -> CandidateSplit | None:
        """The split that the tree made, or `None` at a leaf."""
        return next((split for split in self.splits if split.chosen), None)

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[CandidateSplit]:
        return iter(self.splits)

    def __getitem__(self, column: int | str) -> CandidateSplit:
        if isinstance(column, str):
            return {split.feature: split for split in self.splits}[column]
        return self.splits[column]

    def __repr__(self) -> str:
        rows = self._table()
        scores = aligned([row[:-2] for row in rows], n_left=2)
        lines = aligned([[own, *row[-2:]] for own, row in zip(scores, rows, strict=True)], n_left=3)
        return "\n\n".join("\n".join(part) for part in (self.heading, lines, self.notes) if part)

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str, style: str = "") -> str:
            sides = ["left"] * 2 + ["right"] * (len(cells) - 4) + ["left"] * 2
            pairs = zip(cells, sides, strict=True)
            own = (
                f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>' for text, side in pairs
            )
            return f"<tr{style}>{''.join(own)}</tr>"

        header, *body = self._table()
        rows = (row(own, "td", ' style="font-weight: bold"' * (own[0][0] == "*")) for own in body)
        table = f"<table><thead>{row(header, 'th')}</thead><tbody>{''.join(rows)}</tbody></table>"
        above, below = ("<br>".join(map(escape, own)) for own in (self.heading, self.notes))
        return literal_html(f"<p>{above}</p>\n{table}\n<p>{below}</p>")

    def _table(self) -> list[list[str]]:
        scored = [split for split in self.splits if split.branches]
        is_charged = any(split.net_gain < split.gain for split in scored)
        is_weighted = any(not np.allclose(split.rows, split.weights) for split in scored)
        # Gains share their decimals, so that they line up.
        scale = max([split.gain for split in scored], default=0.0) or 0.1
        scale = 0.1 if 1 <= scale < 10 else scale  # Textbooks give bits to three places.

        def cells(split: CandidateSplit) -> list[str]:
            gains = [split.gain, *[split.net_gain] * is_charged]
            scores = [grouped(gain, scale) for gain in gains]
            ratio = [f"{split.split_information:.3f}", grouped(split.gain_ratio, scale)]
            scores += ratio * self.is_classifier
            rows = _by_branch(split.rows)
            rows += f", {tally(split.missing_rows)} missing" * bool(split.missing_rows)
            rows += f" (weighted {_by_branch(split.weights)})" * is_weighted
            return [
                f"{'*' if split.chosen else ' '} {printable(split.feature)}",
                _summary(split),
                *(scores if split.branches else ["-"] * len(scores)),
                rows if split.branches else "-",
                split.reason,
            ]

        scores = [
            "gain",
            *["net gain"] * is_charged,
            *["split info", "gain ratio"] * self.is_classifier,
        ]
        ranked = sorted(
            self.splits, key=lambda own: (-own.gain if own.branches else 1, -own.chosen)
        )
        return [["  column", "split", *scores, "rows by branch", "verdict"], *map(cells, ranked)]


def _by_branch(amounts: tuple[float, ...]) -> str:
    shown = list(map(tally, amounts[:_FEW_BRANCHES]))
    return " / ".join(shown + ["…"] * (len(amounts) > _FEW_BRANCHES))


def _opening(text: str, cells: int) -> str:
    """As many whole words as fit, since parts of two levels would read as a third."""
    return text if len(wrap(text, cells)) < 2 else f"{wrap(text, cells - 2)[0]} …"


def _summary(split: CandidateSplit) -> str:
    """The branches without the column's name."""
    name = f"{printable(split.feature)} "
    own = [
        text.removeprefix(name).removeprefix("= ").removeprefix("in ") for text in split.branches
    ]
    if len(own) == 2:
        return " / ".join(_opening(text, _SPLIT_CELLS // 2) for text in own)
    return _opening(" / ".join(own), _SPLIT_CELLS) or "-"


@documented()
def candidate_splits(
    tree: Any, X: Any, y: Any, node: int = 0, *, sample_weight: Any = None, index: int = 0
) -> CandidateSplits:
    """Lists each column's best split of one node, and says why the tree chose as it did.

    The tree's own search runs again, with its settings and its random draws. See
    docs/pictures.md#why-a-node-split-as-it-did.

    Parameters
    ----------
    tree : tree or forest
        A fitted estimator, with the parameters that it was fitted with. A `Model` has none.
    X : table
        The table that it was fitted on.
    y : column or table
        The target that it was fitted on.
    node : int
        The node's number, as `export_text(tree, node_ids=True)` shows it. The root is 0.
    sample_weight : column of float or None
        The weights that it was fitted with.
    index : int
        Which tree of a forest.

    Returns
    -------
    CandidateSplits
        It prints as a table.

    Raises
    ------
    ValueError
        If those rows and parameters do not lead to the node and its split.

    Examples
    --------
    >>> import forestrs
    >>> X = {"age": [25, 31, 47, 52], "plan": ["a", "a", "a", "b"]}
    >>> y = ["no", "no", "yes", "yes"]
    >>> tree = forestrs.DecisionTreeClassifier().fit(X, y)
    >>> forestrs.candidate_splits(tree, X, y)
    node 0: all rows
    4 rows, gini 0.5, counts {no: 2, yes: 2}
    <BLANKLINE>
      column  split          gain  split info  gain ratio  rows by branch  verdict
    * age     <= 39 / > 39  0.500       1.000       0.500  2 / 2           chosen
      plan    b / a         0.167       0.811       0.205  1 / 3           lower gain
    """
    model = as_model(tree := best_of(tree))
    if not (is_whole(index) and -model.n_trees <= index < model.n_trees):
        raise invalid("index", index, f"a position from 0 to {model.n_trees - 1}")
    index %= model.n_trees
    core = parts(model).core.tree(index)
    if not (is_whole(node) and 0 <= node < core.n_nodes):
        raise invalid("node", node, f"a node's number, from 0 to {core.n_nodes - 1}")
    origin = origin_of(tree, index, X, y, sample_weight)
    found = origin.training.candidates(origin.seed, (core, node), threads(tree.n_jobs))
    if found is None:
        raise ValueError(
            f"These rows and parameters do not lead to node {node} as the tree has it. Pass the X, "
            "y and sample_weight of the fit, in their order, and change no parameter after it. For "
            "a tree of a forest, pass the forest and index=."
        )
    labels = TreeLabels(model, index, Wording(impurity=True))
    labels.wording = replace(labels.wording, counts=not labels.nodes.has_bounded_shares)
    entry, verdicts = (
        labels.entry(int(node)),
        Verdicts(found, origin.training.tree, list(labels.model.feature_kinds.values())),
    )
    columns = found["columns"] or [ColumnSplit(standing="pure", split=None)] * len(labels.names)
    described = zip(model.feature_names, columns, _branches(labels, entry, columns), strict=True)
    heading = [
        f"node {node}: {labels.splits.say_path(entry.path) or entry.branch}",
        ", ".join([labels.support(node), *labels.details(node)]),
    ]
    splits = [_candidate(*own, verdicts) for own in described]
    notes = verdicts.notes(is_weighted=labels.is_weighted(node))
    return CandidateSplits(
        int(node),
        float(labels.nodes.impurity[node]),
        splits,
        heading,
        notes,
        labels.model.is_classifier,
    )


def _branches(labels: TreeLabels, entry: Entry, columns: list[ColumnSplit]) -> Iterator[list[str]]:
    """Words each column's split as the tree would, if that stood at the node."""
    splits = [column["split"] for column in columns]
    tests = {at: split["test"] for at, split in enumerate(splits) if split}
    sides = [None if split is None else split["missing_branch"] for split in splits]
    # One node for each column, with only what conditions are read from.
    rivals = replace(
        labels.nodes,
        feature=np.arange(len(splits)),
        threshold=np.array([tests.get(at, {}).get("AtMost", np.nan) for at in range(len(splits))]),
        unknown_branch=np.array([-1 if side is None else side for side in sides]),
        child_starts=np.zeros(len(splits) + 1, np.intp),
        other_tests={at: test for at, test in tests.items() if "AtMost" not in test},
    )
    reader = labels.splits_of(rivals)
    for at, anything in enumerate(reader.anything):
        branches = reader.narrowed(at, entry.path.get(at, anything)) if at in tests else []
        yield [text for text, _ in branches]


def _candidate(
    name: str, column: ColumnSplit, branches: list[str], verdicts: Verdicts
) -> CandidateSplit:
    split, reason, nan = column["split"], verdicts.reason(column), math.nan
    if split is None:
        return CandidateSplit(name, False, (), (), (), 0.0, nan, nan, nan, nan, reason)
    *rows, missing_rows = split["rows"]
    information = split["split_information"]
    return CandidateSplit(
        feature=name,
        chosen=column["standing"] == "chosen",
        branches=tuple(branches),
        rows=tuple(rows),
        weights=tuple(split["weights"][:-1]),
        missing_rows=missing_rows,
        gain=split["gain"],
        net_gain=split["net_gain"],
        split_information=information,
        gain_ratio=split["net_gain"] / information if information else 0.0,
        reason=reason,
    )
