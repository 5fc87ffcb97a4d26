"""Introduces the engine to the rest of the process: to `atexit`, and to threadpoolctl."""

import atexit
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from . import _core

_LIBRARY = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):
        # The engine obeys OMP_NUM_THREADS, so it obeys a limit on OpenMP too.
        user_api, internal_api = "openmp", "forestrs"
        filename_prefixes = ("_core",)
        check_symbols = ("forestrs_get_num_threads",)

        def get_num_threads(self) -> int:
            return int(self.dynlib.forestrs_get_num_threads())

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.forestrs_set_num_threads(num_threads)

        def get_version(self) -> str:
            return _core.VERSION

    threadpoolctl.register(Controller)


class _RegisteringLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _register(module)


class _Finder:
    """Waits for someone else to import threadpoolctl, since a service needs only numpy.

    A limit reaches only the libraries that were registered when it was set, so the first fit would
    be too late.
    """

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _LIBRARY else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _RegisteringLoader(name, spec.loader.path)
        return spec


def introduce() -> None:
    """Runs once, as the package is imported."""
    atexit.register(_core.begin_exit)
    if sys.modules.get(_LIBRARY):
        _register(sys.modules[_LIBRARY])
    else:
        sys.meta_path.insert(0, _Finder)
