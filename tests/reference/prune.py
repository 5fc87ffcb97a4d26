"""The pruning methods. Each changes the tree that it is given."""

from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from .criteria import add_children, discounted_risk, losses, risk
from .grow import grow
from .missing import divide_again, predict, route
from .model import EPSILON, ROUNDING, first_largest


def copy(node):
    return replace(node, children=[copy(child) for child in node.children])


def extra_errors(weight, errors, confidence):
    if errors < 1:
        base = weight * (1 - confidence ** (1 / weight))
        return base + errors * (extra_errors(weight, 1, confidence) - base)
    if errors + 0.5 >= weight:
        return max(weight - errors, 0)
    z, f = NormalDist().inv_cdf(1 - confidence), (errors + 0.5) / weight
    spread = z * np.sqrt(f / weight - f**2 / weight + z**2 / (4 * weight**2))
    return (f + z**2 / (2 * weight) + spread) / (1 + z**2 / weight) * weight - errors


def resent(subtree, onto, rules):
    """A tree with the subtree's questions, whose statistics and shares come from `onto`'s rows."""
    node = replace(onto, question=subtree.question, missing_rule=None, children=[])
    if subtree.children:
        node.missing_rule, factors = divide_again(node.rows, subtree, rules)
        add_children(node, factors, rules)
        pairs = zip(subtree.children, node.children, strict=True)
        node.children = [resent(old, new, rules) for old, new in pairs]
    return node


def expected_errors(end, rules, confidence):
    if end.weight < EPSILON:
        return 0.0
    return risk(end, rules) + extra_errors(end.weight, risk(end, rules), confidence)


def error_based(node, rules, confidence, raising):
    def estimate(leaves):
        each = (end.discount * expected_errors(end, rules, confidence) for end in leaves)
        return sum(each) / node.discount

    if not node.children:
        return
    for child in node.children:
        error_based(child, rules, confidence, raising)
    most = max(child.weight for child in node.children)
    heaviest = [child for child in node.children if child.weight >= most - EPSILON][-1]
    raised = resent(heaviest, node, rules) if raising else None
    as_leaf, as_tree = estimate([node]), estimate(node.leaves())
    as_branch = estimate(raised.leaves()) if raising else np.inf
    if as_leaf <= min(as_tree, as_branch) + 0.1 + EPSILON:
        node.make_leaf()
    elif as_branch <= as_tree + 0.1 + EPSILON:
        vars(node).update(vars(raised))
        error_based(node, rules, confidence, raising)


def reduced_error(node, held_out, rules):
    """Returns the pruned subtree's loss on the rows."""
    if not len(held_out):
        node.make_leaf()
        return 0.0
    own = held_out.weight * losses(held_out.Y, node.value, rules)
    if node.children:
        shares = route(node, held_out.X, rules)
        as_tree = own[~shares.any(1)].sum() + sum(
            reduced_error(child, held_out.times(share), rules)
            for child, share in zip(node.children, shares.T, strict=True)
        )
        if own.sum() > as_tree * (1 + ROUNDING):
            return as_tree
    node.make_leaf()
    return own.sum()


def cut_at(node, alpha, risk_of):
    """Leaves the smallest subtree of least `risk + alpha * leaves`, and returns that cost."""
    as_tree = sum(cut_at(child, alpha, risk_of) for child in node.children)
    if node.children and as_tree < risk_of(node) + alpha:
        return as_tree
    node.make_leaf()
    return risk_of(node) + alpha


def weakest_links(tree, alpha, risk_of, tolerance):
    """`(alpha, splits, risk)` of each subtree, from the one that `alpha` leaves up to the root."""

    def total(node):
        return sum(map(risk_of, node.leaves()))

    tree, steps = copy(tree), []
    while True:
        cut_at(tree, alpha + tolerance, risk_of)
        inner = [node for node in tree.nodes() if node.children]
        steps.append((alpha, len(inner), total(tree)))
        if not inner:
            return steps
        alpha = min((risk_of(node) - total(node)) / (len(node.leaves()) - 1) for node in inner)


def cost_complexity(tree, rules, cp, folds=None, rule="1se"):
    """Returns rpart's table, smallest subtree first. `folds` are pairs of row positions."""
    root_risk = risk(tree, rules)

    def share_of_risk(node):
        return discounted_risk(node, rules) / root_risk

    steps = weakest_links(tree, cp, share_of_risk, ROUNDING)[::-1]
    table = dict(zip(["cp", "nsplit", "rel_error"], np.transpose(steps), strict=True))
    chosen = -1
    if folds:
        weight, loss = held_out_losses(tree.rows, rules, table["cp"], folds, share_of_risk)
        spread = loss**2 @ weight - (loss @ weight) ** 2 / weight.sum()
        xerror = table["xerror"] = loss @ weight / root_risk
        # Weights count as if their mean were 1, so that their scale does not matter.
        xstd = table["xstd"] = np.sqrt(np.maximum(spread, 0) * tree.rows.weight.mean()) / root_risk
        best = first_largest(xerror.max() + 1 - xerror)
        limit = xerror[best] + (xstd[best] if rule == "1se" else 0)
        chosen = np.argmax(xerror <= limit + ROUNDING)
    cut_at(tree, table["cp"][chosen] + ROUNDING, share_of_risk)
    return table


def held_out_losses(rows, rules, cps, folds, share_of_risk):
    """The weights of the tested rows, and their losses under each subtree."""
    middles = [np.inf] + [b if b < 0 else np.sqrt(a * b) for a, b in pairwise(cps)]
    weights, loss = [], []
    for train, test in ([rows[np.isin(rows.position, part)] for part in fold] for fold in folds):
        if len(train) and len(test):
            tree, by_subtree = grow(train, replace(rules, is_fold=True)), []
            for middle in middles[::-1]:
                cut_at(tree, (middle + ROUNDING) * train.total / rows.total, share_of_risk)
                by_subtree.append(losses(test.Y, predict(tree, test.X, rules), rules))
            weights.append(test.weight)
            loss.append(by_subtree[::-1])
    return np.concatenate(weights), np.hstack(loss)
