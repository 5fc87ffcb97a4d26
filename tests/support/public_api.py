"""Everything that users may import, by the name under which they import it."""

import inspect

from sklearn.base import BaseEstimator

import forestrs
import forestrs.dask

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (forestrs, forestrs.dask)
    for name in module.__all__
    if name != "__version__"
}
CLASSES = [thing for thing in PUBLIC.values() if inspect.isclass(thing)]
ESTIMATORS = [cls for cls in CLASSES if issubclass(cls, BaseEstimator)]


def own_members(cls):
    """The public methods and properties that forestrs, and not a base library, gives a class."""
    return {
        name: member
        for name, member in inspect.getmembers_static(cls)
        if not name.startswith("_")
        and getattr(getattr(member, "fget", member), "__module__", "").startswith("forestrs")
    }
