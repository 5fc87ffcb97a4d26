"""Why each column won or lost at a node, in words."""

from .._core_types import ColumnSplit, NodeSplits, ScoredSplit, TreeSettings
from .._render.formatting import amount

_STANDINGS = {
    "chosen": "chosen",
    "preferred": "best, but not made",
    "tied": "ties with the best",
    "below_average": "net gain below average",
    "not_drawn": "not drawn",
    "unpaid": "does not pay for its cut",
    "no_gain": "gains nothing",
    "no_cut": "no cut within the limits",
    "constant": "does not vary here",
    "pure": "not searched",
}
_OUTCOMES = {
    "raised": "Pruning raised this split from a node below. The search did not choose it here.",
    "pure": "This node is a leaf: it has no rows whose targets differ.",
    "stopped": "This node is a leaf: max_depth, min_samples_split, min_samples_leaf, min_impurity "
    "or the like stopped it before any search.",
    "no_split": "This node is a leaf: no column offers a split that the rules allow.",
    "small_gain": "This node is a leaf: its best split falls short of min_impurity_decrease.",
    "cut": "This node is a leaf: pruning removed its split, or max_leaf_nodes left no room for it.",
}


class Verdicts:
    def __init__(self, found: NodeSplits, settings: TreeSettings, kinds: list[str]) -> None:
        self._found, self._settings = found, settings
        # The numeric columns that may vary, but not beyond one bin.
        self._in_one_bin = [
            column
            for column, kind in zip(found["columns"], kinds, strict=False)  # none if pure
            if column["standing"] == "constant" and settings["binning"] and kind != "categorical"
        ]
        self._by_ratio = settings["criterion"] == "gain_ratio"
        # What the others lost to. After raising, that is not the tree's split.
        splits = {column["standing"]: column["split"] for column in found["columns"]}
        self._best = splits.get("preferred") or splits.get("chosen")

    def reason(self, column: ColumnSplit) -> str:
        split, best = column["split"], self._best
        if any(column is own for own in self._in_one_bin):
            return "has one value, or one bin, here"
        if column["standing"] != "beaten" or split is None:
            return _STANDINGS[column["standing"]]
        if self._by_ratio:
            return "lower gain ratio"
        if best and split["gain"] >= best["gain"]:
            charge = "the charge for its cut" if self._pays_for_cut(split) else "the level penalty"
            return f"lower gain after {charge}"
        if best and (own := split["best_gain"]) and own > best["gain"]:
            return f"drew a poor cut; its best gains {amount(own, digits=3)}"
        return "lower gain"

    def _pays_for_cut(self, split: ScoredSplit) -> bool:
        return self._settings["algorithm"] == "c45" and "AtMost" in split["test"]

    def notes(self, *, is_weighted: bool) -> list[str]:
        """A sentence for each rule that had a say."""
        found, settings = self._found, self._settings
        standings = {column["standing"] for column in found["columns"]}
        splits = [split for column in found["columns"] if (split := column["split"])]
        charged = {self._pays_for_cut(own) for own in splits if own["net_gain"] < own["gain"]}
        notes = [_OUTCOMES[found["outcome"]]] if found["outcome"] in _OUTCOMES else []
        if found["average_gain"] is not None:
            notes.append(
                "The highest gain ratio wins, among the columns whose net gain reaches the "
                f"average, {amount(found['average_gain'], digits=3)}."
            )
        elif "below_average" in standings:
            notes.append(
                "C4.5 averages no column with so many levels, so none reaches the average."
            )
        if True in charged:
            notes.append(
                "C4.5 charges a numeric column log2(its possible cuts) / rows of its gain."
            )
        if False in charged:
            notes.append("level_penalty takes off what a column's levels would gain by chance.")
        if "not_drawn" in standings:
            notes.append(
                f"The node drew max_features={settings['max_features']} of the "
                f"{len(found['columns'])} columns at random, and only those could win."
            )
        if settings["splitter"] == "random" and splits:
            notes.append("splitter='random' draws one cut of each column, which is the one shown.")
        if "tied" in standings:
            order = "a random order" if settings["algorithm"] == "standard" else "the table"
            notes.append(f"Of equal columns, the first in {order} wins.")
        if self._in_one_bin and "mdl" in (settings["binning"] or ()):
            notes.append("Numbers are binned first. One bin means that no cut passed the MDL rule.")
        if "no_cut" in standings:
            notes.append("The limits are those on a branch's size, and any monotonic_cst.")
        if is_weighted and splits:
            notes.append("Gains and split information are weighted.")
        return notes
