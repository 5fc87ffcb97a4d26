"""Attributes that are computed on first use."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

__all__ = ["lazy"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    lazy = cached_property
else:

    class lazy(cached_property):
        """Python 3.11's takes a lock, which a forked child would wait on for ever."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
