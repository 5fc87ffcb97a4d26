"""Takes a row through a tree's nodes in plain Python, to check the core's walkers against."""

import numpy as np


def branch_of(test, cell):
    """The branch that a test gives a cell, or None if the cell counts as unknown."""
    ((kind, rule),) = test.items()
    if np.isnan(cell):
        return None
    if kind == "Subset":
        return next((int(right) for level, right in rule if level == cell), None)
    return int(cell) if kind == "EachLevel" else int(np.sum(cell > np.array(rule)))


def route(nodes, node, cells):
    """A dict from child to its share of the row. It is empty if the row halts."""
    children = nodes.children(node)
    test = nodes.other_tests.get(node, {"AtMost": nodes.threshold[node]})
    branch = branch_of(test, cells[nodes.feature[node]])
    unknown = nodes.other_unknowns.get(node)
    if branch is None and unknown is None:
        branch = nodes.unknown_branch[node]
    if branch is None and "Combine" in unknown:
        return dict(zip(children, unknown["Combine"], strict=False))
    if branch is None and "Surrogates" in unknown:
        rules, branch = unknown["Surrogates"]
        for rule in reversed(rules):
            if (side := branch_of(rule["test"], cells[rule["feature"]])) is not None:
                branch = side ^ rule["reversed"]
    return {} if branch is None else {children[branch]: 1.0}


def predicted(nodes, cells):
    """One tree's slots for a row."""
    total, open_nodes = 0.0, [(0, 1.0)]
    while open_nodes:
        node, share = open_nodes.pop()
        shares = route(nodes, node, cells) if nodes.feature[node] >= 0 else {}
        open_nodes += [(child, share * part) for child, part in shares.items()]
        total = total + (0 if shares else share * nodes.value[node])
    return total


def expected(nodes, cells, known, node=0):
    """The prediction when only the `known` columns are followed."""
    children = nodes.children(node)
    if len(children) and nodes.feature[node] in known:
        shares = route(nodes, node, cells)
    else:
        weights = nodes.weight[children]
        shares = dict(zip(children, weights / weights.sum(), strict=True))
    parts = [share * expected(nodes, cells, known, child) for child, share in shares.items()]
    return sum(parts) if parts else nodes.value[node]
