"""Pictures of a model, drawn with matplotlib. Each takes optional axes, and returns its axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._model import as_model, best_of, parts
from .._render.formatting import count, grouped, percent
from .._render.layout import LINE, PALETTE
from .._types import Axes
from .._utils.docstrings import documented

# A pruning table that goes beyond this gets a logarithmic axis.
_MOST_EVEN_SPLITS = 100
_BLUE, _ORANGE = PALETTE[0], PALETTE[1]


@documented()
def plot_importances(source: Any, *, max_features: int = 20, ax: Axes | None = None) -> Axes:
    """Draws a bar for each of the most important columns.

    Parameters
    ----------
    source : estimator, Model, PermutationImportances or dict
        A fitted model, for the decrease in impurity; or the result of
        `oob_permutation_importance`, which adds a standard error either side; or importances by
        column.
    max_features : int
        How many columns to show, largest first.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> ax = forestrs.plot_importances(forest.oob_permutation_importance(X, y))
    >>> ax.figure.savefig("importances.png")
    """
    from .report import draw_importances

    if hasattr(source, "importances_se"):
        names, sizes, errors = source.feature_names, source.importances_mean, source.importances_se
        rise = getattr(source, "measure", "rise in out-of-bag error")
        measure = f"{rise}\nwhen shuffled (± 1 standard error)"
    elif isinstance(source, Mapping):
        names, sizes = list(map(str, source)), np.array(list(source.values()), float)
        errors, measure = None, "importance"
    else:
        model = as_model(source)
        names, sizes, errors = model.feature_names, model.feature_importances_, None
        measure = "share of the decrease in impurity"
    return draw_importances(ax, names, sizes, errors, measure, max_features)


@documented()
def plot_oob_error(forest: Any, *, ax: Axes | None = None) -> Axes:
    """Draws the out-of-bag error against the number of trees. A flat end means enough trees.

    The error is the error rate, or the root of the mean squared error in `oob_error_curve_`.

    Parameters
    ----------
    forest : forest
        It must have been fitted with `oob_score=True`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(oob_score=True).fit(X, y)
    >>> forestrs.plot_oob_error(forest).figure.savefig("error.png")
    """
    from .canvas import chart
    from .ticks import spell_out

    forest, model = best_of(forest), as_model(forest)
    if not hasattr(forest, "oob_error_curve_"):
        raise ValueError("The out-of-bag curve needs a forest fitted with oob_score=True.")
    curve = forest.oob_error_curve_ if model.is_classifier else np.sqrt(forest.oob_error_curve_)
    ax = chart(ax)
    ax.plot(np.arange(1, len(curve) + 1), curve, color=_BLUE, marker="o", markevery=[-1])
    if model.is_classifier:
        measure, last = "error rate", f"Error rate {percent(curve[-1])}"
    else:
        measure, last = "root mean squared error", f"RMSE {grouped(curve[-1], curve[-1])}"
    ax.set(xlabel="trees", ylabel=f"out-of-bag {measure}")
    ax.set_title(f"{last} with {count(len(curve), 'tree')}")
    spell_out(ax.yaxis, as_percent=model.is_classifier)
    ax.locator_params("x", integer=True)
    return ax


@documented()
def plot_pruning(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draws `cp_table_`: the error of each subtree against its size, and the one that was kept.

    Parameters
    ----------
    tree : tree
        It must have been fitted with cost-complexity pruning.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import forestrs
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = forestrs.CARTClassifier(pruning=forestrs.CostComplexity(cv=10)).fit(X, y)
    >>> forestrs.plot_pruning(tree).figure.savefig("pruning.png")
    """
    from .canvas import chart

    tree, model = best_of(tree), as_model(tree)
    if not hasattr(tree, "cp_table_"):
        raise ValueError("The pruning table needs a tree fitted with pruning=CostComplexity(...).")
    table = tree.cp_table_
    splits, held_out, errors = table["nsplit"], table["xerror"], table["xstd"]
    ax = chart(ax)
    ax.plot(splits, table["rel_error"], "o-", color=_ORANGE, markersize=3, label="training")
    if not np.isnan(held_out).all():
        ax.plot(splits, held_out, "o-", color=_BLUE, markersize=3, label="cross-validated")
        ax.fill_between(splits, held_out - errors, held_out + errors, color=_BLUE, alpha=0.15, lw=0)
        limit = (held_out + errors)[held_out.argmin()]
        ax.axhline(limit, color=_BLUE, linestyle=":", linewidth=1, label="least + 1 standard error")
    size = parts(model).core.tree_size(0)
    kept = size["n_nodes"] - size["n_leaves"]
    ax.axvline(kept, color=LINE, linestyle="--", linewidth=1, label=f"kept: {count(kept, 'split')}")
    ax.set(xlabel="splits", ylabel="error, as a share of the root's")
    if splits.max() > _MOST_EVEN_SPLITS:
        # The first few splits make most of the difference.
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.set_xlim(-0.3, 1.2 * splits.max())
    else:
        ax.locator_params("x", integer=True)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax
