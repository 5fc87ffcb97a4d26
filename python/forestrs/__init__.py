"""Fast, exact decision trees and random forests on raw tables.

Start with `RandomForestClassifier` or `RandomForestRegressor`, or with `load` in a service.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _core, _pickles, _process
from ._model import Model as Model
from ._model import load as load
from ._policies import CostComplexity as CostComplexity
from ._policies import ErrorBased as ErrorBased
from ._policies import MissingPolicy as MissingPolicy
from ._policies import ReducedError as ReducedError
from ._utils.warnings import DataWarning as DataWarning

__version__: str = _core.VERSION

_pickles.register_old_modules()
_process.introduce()

# The other names are imported on first use, so that a service that only loads and predicts needs
# only numpy. A type checker must not see `__getattr__`, or it would accept any misspelt name.
if TYPE_CHECKING:
    from . import dask as dask
    from ._estimators.auto import AutoForestClassifier as AutoForestClassifier
    from ._estimators.auto import AutoForestRegressor as AutoForestRegressor
    from ._estimators.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from ._estimators.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from ._estimators.forest import ForestClassifier as ForestClassifier
    from ._estimators.forest import ForestRegressor as ForestRegressor
    from ._estimators.forest import RandomForestClassifier as RandomForestClassifier
    from ._estimators.forest import RandomForestRegressor as RandomForestRegressor
    from ._estimators.importance import PermutationImportances as PermutationImportances
    from ._estimators.tree import C45Classifier as C45Classifier
    from ._estimators.tree import CARTClassifier as CARTClassifier
    from ._estimators.tree import CARTRegressor as CARTRegressor
    from ._estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from ._estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from ._estimators.tree import ExtraTreeClassifier as ExtraTreeClassifier
    from ._estimators.tree import ExtraTreeRegressor as ExtraTreeRegressor
    from ._estimators.tree import ID3Classifier as ID3Classifier
    from ._evaluation.analysis import Analysis as Analysis
    from ._evaluation.analysis import analyze as analyze
    from ._evaluation.api import cross_validate as cross_validate
    from ._evaluation.api import evaluate as evaluate
    from ._evaluation.api import evaluate_out_of_bag as evaluate_out_of_bag
    from ._evaluation.candidates import CandidateSplit as CandidateSplit
    from ._evaluation.candidates import CandidateSplits as CandidateSplits
    from ._evaluation.candidates import candidate_splits as candidate_splits
    from ._evaluation.impurity import entropy as entropy
    from ._evaluation.impurity import gain_ratio as gain_ratio
    from ._evaluation.impurity import gini as gini
    from ._evaluation.impurity import information_gain as information_gain
    from ._evaluation.report import Report as Report
    from ._explain.api import explain as explain
    from ._explain.api import explain_interactions as explain_interactions
    from ._explain.dependence import PartialDependence as PartialDependence
    from ._explain.dependence import partial_dependence as partial_dependence
    from ._explain.explanation import Explanation as Explanation
    from ._explain.explanation import plot_explanation as plot_explanation
    from ._explain.interactions import Interactions as Interactions
    from ._interop.from_sklearn import from_sklearn as from_sklearn
    from ._interop.to_onnx import to_onnx as to_onnx
    from ._interop.to_sklearn import to_sklearn as to_sklearn
    from ._interop.to_treelite import to_treelite as to_treelite
    from ._plot.api import plot_importances as plot_importances
    from ._plot.api import plot_oob_error as plot_oob_error
    from ._plot.api import plot_pruning as plot_pruning
    from ._plot.tree import plot_tree as plot_tree
    from ._render.export import export_graphviz as export_graphviz
    from ._render.export import export_rules as export_rules
    from ._render.export import export_svg as export_svg
    from ._render.export import export_text as export_text
else:
    _LAZY = {
        "_estimators.auto": ["AutoForestClassifier", "AutoForestRegressor"],
        "_estimators.forest": [
            "ExtraTreesClassifier",
            "ExtraTreesRegressor",
            "ForestClassifier",
            "ForestRegressor",
            "RandomForestClassifier",
            "RandomForestRegressor",
        ],
        "_estimators.importance": ["PermutationImportances"],
        "_estimators.tree": [
            "C45Classifier",
            "CARTClassifier",
            "CARTRegressor",
            "DecisionTreeClassifier",
            "DecisionTreeRegressor",
            "ExtraTreeClassifier",
            "ExtraTreeRegressor",
            "ID3Classifier",
        ],
        "_evaluation.analysis": ["Analysis", "analyze"],
        "_evaluation.api": ["cross_validate", "evaluate", "evaluate_out_of_bag"],
        "_evaluation.candidates": ["CandidateSplit", "CandidateSplits", "candidate_splits"],
        "_evaluation.impurity": ["entropy", "gain_ratio", "gini", "information_gain"],
        "_evaluation.report": ["Report"],
        "_explain.api": ["explain", "explain_interactions"],
        "_explain.dependence": ["PartialDependence", "partial_dependence"],
        "_explain.explanation": ["Explanation", "plot_explanation"],
        "_explain.interactions": ["Interactions"],
        "_interop.from_sklearn": ["from_sklearn"],
        "_interop.to_onnx": ["to_onnx"],
        "_interop.to_sklearn": ["to_sklearn"],
        "_interop.to_treelite": ["to_treelite"],
        "_plot.api": ["plot_importances", "plot_oob_error", "plot_pruning"],
        "_plot.tree": ["plot_tree"],
        "_render.export": ["export_graphviz", "export_rules", "export_svg", "export_text"],
    }
    _MODULE_OF = {name: module for module, names in _LAZY.items() for name in names}

    __all__ = [
        "CostComplexity",
        "DataWarning",
        "ErrorBased",
        "MissingPolicy",
        "Model",
        "ReducedError",
        "__version__",
        "load",
    ]
    __all__ += _MODULE_OF

    def __getattr__(name: str) -> object:
        if name == "dask":
            return import_module(".dask", __name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'forestrs' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
