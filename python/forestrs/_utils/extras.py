"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports a module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, from the {extra!r} extra: pip install 'forestrs[{extra}]'."
        ) from error
