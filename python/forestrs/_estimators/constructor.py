"""Writes the estimators' constructors, from whose signatures scikit-learn clones and prints."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any, dataclass_transform

from .._utils.docstrings import documented, public

# Threads may import the trees and the forests at once, and both mark the same bases.
_MARKING = Lock()


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def with_constructor[T](cls: type[T]) -> type[T]:
    """Gives a class the constructor of a dataclass, without making it one.

    An annotation declares a parameter, or with `field(init=False)` a fitted attribute.

    Dask and other libraries take a dataclass to be no more than its fields. They would confuse two
    estimators that were fitted to different tables, and drop the trees from a copy.
    """
    own: Any = cls
    bases: list[Any] = [base for base in cls.__mro__[1:] if "_declared" in vars(base)]
    with _MARKING:
        for base in bases:
            base.__dataclass_fields__ = base._declared
        own._declared = dataclass(own, eq=False, repr=False, kw_only=True).__dataclass_fields__
        for marked in (own, *bases):
            del marked.__dataclass_fields__
    return cls


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def public_estimator[T](cls: type[T]) -> type[T]:
    """Gives an estimator its constructor, its full docstring and its public name."""
    return public(documented()(with_constructor(cls)))
