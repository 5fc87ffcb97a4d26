"""Fast, exact decision trees and random forests on raw tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _process
from ._core import VERSION as __version__
from ._model import Model, load
from ._policies import CostComplexity, ErrorBased, MissingPolicy, ReducedError
from ._warnings import DataWarning

if TYPE_CHECKING:
    from ._evaluation import cross_validate as cross_validate
    from ._evaluation import evaluate as evaluate
    from ._evaluation import evaluate_out_of_bag as evaluate_out_of_bag
    from ._explanation import Explanation as Explanation
    from ._explanation import explain as explain
    from ._export import export_graphviz as export_graphviz
    from ._export import export_rules as export_rules
    from ._export import export_svg as export_svg
    from ._export import export_text as export_text
    from ._forests import ExtraTreesClassifier as ExtraTreesClassifier
    from ._forests import ExtraTreesRegressor as ExtraTreesRegressor
    from ._forests import ForestClassifier as ForestClassifier
    from ._forests import ForestRegressor as ForestRegressor
    from ._forests import RandomForestClassifier as RandomForestClassifier
    from ._forests import RandomForestRegressor as RandomForestRegressor
    from ._from_sklearn import from_sklearn as from_sklearn
    from ._measures import entropy as entropy
    from ._measures import gain_ratio as gain_ratio
    from ._measures import gini as gini
    from ._measures import information_gain as information_gain
    from ._onnx import to_onnx as to_onnx
    from ._plots import plot_explanation as plot_explanation
    from ._plots import plot_importances as plot_importances
    from ._plots import plot_oob_error as plot_oob_error
    from ._plots import plot_pruning as plot_pruning
    from ._plots import plot_tree as plot_tree
    from ._report import Report as Report
    from ._treelite import to_treelite as to_treelite
    from ._trees import C45Classifier as C45Classifier
    from ._trees import CARTClassifier as CARTClassifier
    from ._trees import CARTRegressor as CARTRegressor
    from ._trees import DecisionTreeClassifier as DecisionTreeClassifier
    from ._trees import DecisionTreeRegressor as DecisionTreeRegressor
    from ._trees import ExtraTreeClassifier as ExtraTreeClassifier
    from ._trees import ExtraTreeRegressor as ExtraTreeRegressor
    from ._trees import ID3Classifier as ID3Classifier

# These are imported on first use, so that a service that only loads and predicts needs only numpy.
_LAZY = {
    "_evaluation": ["cross_validate", "evaluate", "evaluate_out_of_bag"],
    "_explanation": ["Explanation", "explain"],
    "_export": ["export_graphviz", "export_rules", "export_svg", "export_text"],
    "_forests": [
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "ForestClassifier",
        "ForestRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
    "_from_sklearn": ["from_sklearn"],
    "_measures": ["entropy", "gain_ratio", "gini", "information_gain"],
    "_onnx": ["to_onnx"],
    "_plots": [
        "plot_explanation",
        "plot_importances",
        "plot_oob_error",
        "plot_pruning",
        "plot_tree",
    ],
    "_report": ["Report"],
    "_treelite": ["to_treelite"],
    "_trees": [
        "C45Classifier",
        "CARTClassifier",
        "CARTRegressor",
        "DecisionTreeClassifier",
        "DecisionTreeRegressor",
        "ExtraTreeClassifier",
        "ExtraTreeRegressor",
        "ID3Classifier",
    ],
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

_process.introduce()


def __getattr__(name: str) -> Any:
    if name == "dask":
        return import_module(".dask", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'forestrs' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
