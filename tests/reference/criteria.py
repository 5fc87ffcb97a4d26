"""Impurities and losses. A *cost* is an impurity times the weight of its rows."""

import numpy as np
from scipy.special import xlogy

from .model import ROUNDING, Node, first_largest


def entropy(weights):
    shares = np.divide(weights, np.sum(weights))
    return -xlogy(shares, shares).sum() / np.log(2)


def mean(values, weight):
    return np.clip(weight @ values / weight.sum(), values.min(0), values.max(0))


def median(values, weight):
    order = np.argsort(values)
    below = np.cumsum(weight[order]) / weight.sum()
    return values[order][np.searchsorted(below, [0.5 - ROUNDING, 0.5 + ROUNDING])].mean()


def centre(rows, rules):
    if rules.criterion == "absolute_error":
        return np.array([median(y, rows.weight) for y in rows.Y.T])
    return mean(rows.Y, rows.weight)


def deviations(Y, guess, criterion):
    match criterion:
        case "gini" | "squared_error":
            return (Y - guess) ** 2
        case "absolute_error":
            return abs(Y - guess)
        case "entropy" | "gain_ratio":
            return -xlogy(Y, guess) / np.log(2)
        case "poisson":
            return xlogy(Y, Y) - xlogy(Y, guess) - Y + guess
        case "misclassification":
            return Y * (np.arange(Y.shape[1]) != np.argmax(guess))


def cost(rows, rules):
    each = deviations(rows.Y, centre(rows, rules), rules.criterion)
    return rows.weight @ each.sum(1) / rules.n_outputs


def prefix_costs(rows, rules):
    """`cost(rows[:1])`, `cost(rows[:2])` and so on. Running sums keep large nodes affordable."""
    if rules.criterion == "absolute_error":
        return np.array([cost(rows[: end + 1], rules) for end in range(len(rows))])

    def running(terms):
        return np.cumsum(rows.weight[:, None] * terms, axis=0)

    weights, sums = running(1), running(rows.Y)
    match rules.criterion:
        case "gini" | "squared_error":
            shifted = rows.Y - rows.Y[0]
            costs = running(shifted**2) - running(shifted) ** 2 / weights
        case "entropy" | "gain_ratio":
            costs = -xlogy(sums, sums / weights) / np.log(2)
        case "poisson":
            costs = running(xlogy(rows.Y, rows.Y)) - xlogy(sums, sums / weights)
        case "misclassification":
            costs = weights - sums.max(1, keepdims=True)
    return costs.sum(1) / rules.n_outputs


def leaf(rows, rules, parent=None):
    if not len(rows):
        return Node(0.0, 0.0, 0.0, parent.value, rows)
    impurity = cost(rows, rules) / rows.total
    return Node(rows.total, rows.count.sum(), impurity, centre(rows, rules), rows)


def add_children(node, factors, rules):
    """`factors` says how much of each of the node's rows enters each child."""
    node.children = [leaf(node.rows.times(factor), rules, node) for factor in factors.T]
    entering = sum(child.weight for child in node.children)
    for child in node.children:
        child.discount = node.discount * (node.weight / entering if entering > node.weight else 1)


def risk(node, rules):
    """What pruning counts against a leaf."""
    counts_errors = rules.classifies and rules.n_outputs == 1
    return node.weight * (1 - node.value.max() if counts_errors else node.impurity)


def discounted_risk(node, rules):
    return node.discount * risk(node, rules)


def winners(shares, rules):
    """The declared position of the predicted class, by row and output."""
    return first_largest(shares.reshape(len(shares), rules.n_outputs, -1))


def losses(Y, guesses, rules):
    """The loss of each held-out row."""
    guesses = np.broadcast_to(guesses, Y.shape)
    if rules.classifies:
        return (winners(Y, rules) != winners(guesses, rules)).mean(1)
    return deviations(Y, guesses, rules.criterion).mean(1)
