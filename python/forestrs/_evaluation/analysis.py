"""One page about a model: what it is, how well it predicts, and what it relies on."""

import os
import reprlib
from collections import Counter
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, signature
from itertools import batched
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from .._estimators.base import Estimator, was_fitted_on
from .._estimators.base_forest import Forest, has_drawn_from, slots_out_of_bag
from .._estimators.origin import groups_of, has_groups_of
from .._explain.api import explain
from .._explain.dependence import PartialDependence, partial_dependence
from .._input.groups import read_groups
from .._input.index import warn_of_other_order
from .._input.tables import open_table
from .._input.weights import read_weights
from .._model import Model, as_model, best_of, parts
from .._render.formatting import count, label, literal_html, printable, say_calibration, spell
from .._types import Codes, Figure, Floats, Indices
from .._utils.docstrings import documented, public
from .._utils.validation import flag, whole
from .._utils.warnings import muted, warn
from .api import cross_validate, evaluate, take_rows
from .page import Table, as_html, paragraph, save_page
from .report import Report, section_of
from .truth import Options, Truth

# SHAP values and dependence are averaged over a sample. The first takes time for each node.
_DEPENDENCE_ROWS, _SHAP_ROWS, _SHAP_NODE_VISITS = 2000, (50, 500), 1e9
_BARS = 20


@documented(like=evaluate)
def analyze(
    model: Any,
    X: Any,
    y: Any,
    *,
    held_out: bool | None = None,
    positive: Any = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    max_features: int = 6,
) -> Analysis:
    """Makes one page with a model's settings, report, importances and leading columns' dependence.

    The rows may be new ones, or those that it was fitted on. A forest is then judged out of bag,
    and any other estimator by cross-validation. A search with a splitter of its own is
    cross-validated by that.
    See docs/evaluation.md#one-page.

    Parameters
    ----------
    model : estimator or Model
        A fitted forestrs tree or forest with one target column, or its `Model`.
    held_out : bool or None
        Whether the model never saw these rows. `None` recognises the training table, in any
        order, and takes any other for new.
    sample_weight : column of float or None
        How much each row counts in the report and the dependence, and in the fits
        of a cross-validation.
    groups : column or None
        One label per row, such as its customer. For the training rows, `None` is the groups of the
        fit. A forest that did not draw these groups is cross-validated by them.
    max_features : int
        How many columns get a picture of their dependence.

    Returns
    -------
    Analysis
        It has `save`, and shows in a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import forestrs
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> forest = forestrs.RandomForestClassifier(random_state=0).fit(X, y)
    >>> analysis = forestrs.analyze(forest, X, y)
    >>> analysis.report.title
    'Out-of-bag evaluation of target on 178 rows'
    >>> analysis.save("wine.html")
    """
    whole("max_features", max_features, 0)
    if (own := as_model(model)).n_outputs_ > 1:
        raise ValueError("An analysis covers one target column. Use evaluate with output=.")
    options: dict[str, Any] = {"positive": positive, "threshold": threshold}
    options["sample_weight"] = sample_weight
    fitted = best_of(model)
    are_new = _are_new(fitted, X, y) if held_out is None else flag("held_out", held_out)
    if are_new:
        report = evaluate(fitted, X, y, groups=groups, **options)
        return analysis_of(fitted, X, y, report, max_features, sample_weight, are_new=True)
    if isinstance(fitted, Model):
        raise ValueError("A Model can only be judged on new rows. Pass the estimator instead.")
    groups = options["groups"] = _training_groups(fitted, X, groups)
    has_bags = np.array_equal(np.asarray(groups), np.asarray(groups_of(fitted)))
    # Whoever gave a search a splitter knows something of the rows that random draws do not.
    if fitted is not model and hasattr(model.cv, "split"):
        options["cv"], has_bags = model.cv, False
        if groups is None and get_routing_for_object(model.cv).consumes("split", ["groups"]):
            raise ValueError("The search splits by groups. Pass the same ones as groups=.")
    if (
        isinstance(fitted, Forest)
        and has_bags
        and (slots := slots_out_of_bag(fitted, X, y)) is not None
    ):
        truth = Truth(y, own, Options(**options))
        report = truth.report([truth.out_of_bag(own, slots)], "Out-of-bag evaluation")
    else:
        with muted():  # The fit to all the rows has given the warnings.
            report = cross_validate(fitted, X, y, **options)
    return analysis_of(
        fitted, X, y, report, max_features, sample_weight, are_new=False, has_bags=has_bags
    )


def _are_new(fitted: Estimator | Model, X: Any, y: Any) -> bool:
    with muted():  # The report will read the same rows.
        are_known = was_fitted_on(fitted, X, y)
    if are_known is None:
        warn(
            "X has just as many rows as the model was fitted on. If they are those rows, the "
            "report is far too good: pass the estimator that fit returned. If not, pass "
            "held_out=True."
        )
    return not are_known


def _training_groups(fitted: Estimator, X: Any, given: Any) -> Codes | None:
    if given is not None:
        warn_of_other_order(X, groups=given)
        return read_groups(given, open_table(X).n_rows)
    if (groups := groups_of(fitted)) is not None and not has_groups_of(fitted, X):
        raise ValueError(
            "The model was fitted with groups, but X is not that table in that order. Pass "
            "groups= for these rows, or held_out=True if it never saw them."
        )
    return groups


def analysis_of(
    fitted: Estimator | Model,
    X: Any,
    y: Any,
    report: Report,
    most: int = 6,
    sample_weight: Any = None,
    *,
    are_new: bool,
    has_bags: bool = True,
) -> Analysis:
    """The page around a report that is already made. Without `has_bags`, no bag is trusted."""
    model = as_model(fitted)
    with muted():  # The report has read the same rows.
        importances, errors, measure = _importances(fitted, X, y, has_bags and not are_new)
        n_rows = open_table(X).n_rows
        weights = read_weights(sample_weight, n_rows)
        rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        rows = _sample(rows, _DEPENDENCE_ROWS)
        sample, weights = take_rows(X, rows), None if weights is None else weights[rows]
        order = np.argsort(-importances, kind="stable")[:most]
        leading = [model.feature_names[at] for at in order if importances[at] > 0]
        dependence = [
            partial_dependence(fitted, sample, name, sample_weight=weights) for name in leading
        ]
    named = dict(zip(model.feature_names, importances.tolist(), strict=True))
    return Analysis(report, named, measure, dependence, errors, _describe(fitted), are_new)


def _sample(rows: Indices, most: int) -> Indices:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _importances(
    fitted: Estimator | Model, X: Any, y: Any, may_use_bags: bool
) -> tuple[Floats, Floats | None, str]:
    """Each column's importance, any standard errors, and the name of the measure."""
    model = as_model(fitted)
    if may_use_bags and isinstance(fitted, Forest) and has_drawn_from(fitted, X, y):
        found = fitted.oob_permutation_importance(X, y)
        return found.importances_mean, found.importances_se, f"{found.measure} when shuffled"
    if parts(model).core.voting == "hard":  # Such a vote on a divided row has no SHAP values.
        return model.feature_importances_, None, "share of the decrease in impurity"
    n_rows = int(np.clip(_SHAP_NODE_VISITS / model.n_nodes, *_SHAP_ROWS))
    sample = take_rows(X, _sample(np.arange(open_table(X).n_rows), n_rows))
    sizes = np.abs(explain(fitted, sample).values).mean(axis=0)
    return sizes.mean(axis=1) if sizes.ndim > 1 else sizes, None, "mean size of the SHAP values"


def _describe(fitted: Estimator | Model) -> list[Table]:
    model = as_model(fitted)
    kinds = Counter(
        "left out" if name in left_out else kind
        for left_out in [set(model.left_out_features)]
        for name, kind in model.feature_kinds.items()
    )
    facts = [
        ["model", type(fitted).__name__],
        ["size", f"{count(model.n_trees, 'tree')}, {count(model.n_nodes, 'node')}"],
        ["columns", ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common())],
    ]
    if model.left_out_features:
        facts.append(["left out", ", ".join(map(printable, model.left_out_features))])
    if calibration := model.calibration:
        facts.append(["calibration", say_calibration(calibration)])
    if model.threshold is not None:
        facts.append(["threshold", f"{label(model.positive)} from {spell(model.threshold)}"])
    if isinstance(fitted, Model):
        return [
            Table("", facts, "A model file does not keep the settings that it was fitted with.")
        ]
    defaults = signature(type(fitted)).parameters
    settings = [["setting", "value", "default"]]
    for name, value in fitted.get_params(deep=False).items():
        own, default = (
            reprlib.Repr(maxother=120, maxstring=60).repr(one)
            for one in (value, defaults[name].default)
        )
        if own != default:
            settings.append(
                [name, printable(own), "" if defaults[name].default is Parameter.empty else default]
            )
    changed = [Table("Settings", settings, "All others are at their defaults.")] * (
        len(settings) > 1
    )
    return [Table("", facts, "" if changed else "Every setting is at its default."), *changed]


@public
@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A page about a model, and the results on it. `analyze` returns one.

    Attributes
    ----------
    report : Report
        How well the model predicts. Its title says how the rows were held out.
    importances : dict
        By column, how much the model relies on it.
    importance_measure : str
        What those are: a rise in out-of-bag loss where that can be had, or else SHAP values' size.
    dependence : list of PartialDependence
        That of the most important columns, over a sample of up to 2,000 rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import forestrs
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> tree = forestrs.CARTRegressor().fit(X[:300], y[:300])
    >>> analysis = forestrs.analyze(tree, X[300:], y[300:], max_features=2)
    >>> [own.features for own in analysis.dependence]
    [['s5'], ['bmi']]
    """

    report: Report
    importances: dict[str, float]
    importance_measure: str
    dependence: list[PartialDependence]
    _errors: Floats | None
    _about: list[Table]
    _are_new: bool

    @documented(like=Report.save)
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML file that holds its pictures, and needs no network and no script."""
        save_page(path, self.report.title, self._repr_html_())

    def _repr_html_(self) -> str:
        from .._plot.canvas import draw_svg

        caveat = "The figures below hold only if the model was not fitted on these rows."
        sections = [
            as_html("The model", self._about),
            *[paragraph(caveat)] * self._are_new,
            section_of(self.report),
            as_html("What it relies on"),
            paragraph("Columns that carry the same information share their importance."),
            draw_svg(self._draw_importances),
        ]
        if self.dependence:
            meaning = (
                "Each picture sets one column to each of its values, in up to "
                f"{_DEPENDENCE_ROWS:,} rows, and averages the predictions. "
                "That shows what the model does, and not what causes the target. "
                "Each has its own scale, so compare the numbers and not the slopes."
            )
            sections += [
                as_html("How the prediction follows the leading columns"),
                paragraph(meaning),
            ]
            sections += [
                draw_svg(partial(self._draw_dependence, pair))
                for pair in batched(self.dependence, 2, strict=False)
            ]
        return literal_html("\n".join(sections))

    def _draw_importances(self, figure: Figure) -> None:
        from .._plot.canvas import size_for_rows
        from .._plot.report import draw_importances

        figure.set_size_inches(size_for_rows(min(len(self.importances), _BARS)))
        names, sizes = list(self.importances), np.array(list(self.importances.values()))
        draw_importances(
            figure.add_subplot(), names, sizes, self._errors, self.importance_measure, _BARS
        )

    def _draw_dependence(self, pair: tuple[PartialDependence, ...], figure: Figure) -> None:
        n_levels = max(len(own.grid) * isinstance(own.grid[0], str) for own in pair)
        figure.set_size_inches(9.0, max(3.2, 1 + 0.19 * min(n_levels, 25)))
        output = getattr(self.report, "positive", None)
        for place, own in enumerate(pair, 1):
            is_known = str(output) in own.output_names
            own.plot(output=output if is_known else None, ax=figure.add_subplot(1, 2, place))

    def __repr__(self) -> str:
        return f"<Analysis: {printable(self.report.title)}. Call save(path) to write its page.>"
