"""Grows a tree, and the helper trees that infer missing values."""

from dataclasses import replace

import numpy as np

from .bins import with_bins
from .criteria import add_children, discounted_risk, leaf, risk, winners
from .missing import divide, predict
from .model import EPSILON, FILL, ROUNDING, Rows, Rules
from .splits import best_split


def prepare(table, rules, *, counts_weight_as_rows=False):
    """The rows that training uses, and the rules for them."""
    if counts_weight_as_rows or rules.algorithm == "c45":
        table = replace(table, weight=table.weight / table.weight[table.weight > 0].mean())
    rows = table[table.weight > 0]
    knows_any = ~np.isnan(rows.X).all(1)
    if (rules.algorithm, rules.missing) == ("cart", "surrogate") and knows_any.any():
        rows = rows[knows_any]
    return rows, replace(rules, table=table)


def may_split(node, depth, rules):
    size = node.weight if rules.algorithm == "c45" else node.count
    return (
        size >= max(rules.min_samples_split, 2 * rules.min_samples_leaf) - EPSILON
        and (node.rows.Y[0] != node.rows.Y).any()
        and depth < rules.max_depth
        and node.impurity > rules.min_impurity
        and (rules.algorithm != "c45" or risk(node, rules) >= EPSILON)
    )


def grow(rows, rules, hint=None):
    """Splits the leaf that gains most, until none is left or the tree has enough.

    `hint` is another learner's tree. It supplies random draws, and settles the ties that the
    standard algorithm leaves to chance.
    """
    rules = with_bins(replace(rules, root=rows), rows)
    root, waiting, n_leaves = leaf(rows, rules), [], 1
    least_gain = rules.min_impurity_decrease * rows.total * (1 - ROUNDING) or -np.inf

    def consider(node, depth, hint):
        tie_breaker = hint if rules.algorithm == "standard" else None
        split = may_split(node, depth, rules) and best_split(node.rows, rules, tie_breaker)
        if split and split.gain >= least_gain:
            head_start = ROUNDING * root.impurity * root.weight if hint and hint.children else 0
            waiting.append((split.gain + head_start, node, split, depth, hint))

    consider(root, 0, hint)
    while waiting and n_leaves < rules.max_leaf_nodes:
        _, node, split, depth, hint = waiting.pop(np.argmax([entry[0] for entry in waiting]))
        missing_rule, factors = divide(node.rows, split, rules, hint)
        if n_leaves + len(factors.T) - 1 > rules.max_leaf_nodes:
            continue
        n_leaves += len(factors.T) - 1
        node.question, node.missing_rule = split.question, missing_rule
        add_children(node, factors, rules)
        hints = iter(hint.children if hint else [])
        for child in node.children:
            consider(child, depth + 1, next(hints, None))
    if rules.algorithm == "c45":
        collapse(root, rules)
    return root


def collapse(node, rules):
    below = sum(discounted_risk(end, rules) for end in node.leaves())
    if below >= discounted_risk(node, rules) - 1e-3:
        node.make_leaf()
    for child in node.children:
        collapse(child, rules)


def helper_task(table, column, n_levels):
    """The table and rules of the tree that predicts one column. That column is made constant."""
    knows = ~np.isnan(table.X[:, column])
    X, y = table.X[knows], table.X[knows, column]
    X[:, column] = 0
    Y = np.eye(n_levels[column])[y.astype(int)] if n_levels[column] else y[:, None]
    criterion = "gini" if n_levels[column] else "squared_error"
    rules = Rules(n_levels, criterion=criterion, missing=FILL, min_samples_leaf=5)
    return Rows.of(X, Y, table.weight[knows]), rules


def infer(helper, X, rules):
    predictions = predict(helper, X, rules)
    return (winners(predictions, rules) if rules.classifies else predictions)[:, 0].astype(float)
