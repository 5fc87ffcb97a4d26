"""A forest's `estimators_`. scikit-learn code prunes and joins forests by editing that list."""

from collections.abc import Callable, Iterable
from typing import Any


def _written_through(edit: Callable[..., Any]) -> Any:
    def method(trees: TreeList[Any], *args: Any, **options: Any) -> Any:
        result = edit(trees, *args, **options)
        trees._write()
        return result

    return method


class TreeList[T](list[T]):
    """A list whose edits change the forest, until the forest gets other trees in some other way."""

    def __init__(self, trees: Iterable[T], forest: Any) -> None:
        super().__init__(trees)
        self._forest, self._model = forest, forest.model_

    def _write(self) -> None:
        if self._forest.model_ is self._model:
            self._forest.estimators_ = self
            self._model = self._forest.model_

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies are plain lists, with no hold on the forest."""
        return list, (list(self),)

    __setitem__ = _written_through(list.__setitem__)
    __delitem__ = _written_through(list.__delitem__)
    __iadd__ = _written_through(list.__iadd__)
    __imul__ = _written_through(list.__imul__)
    append = _written_through(list.append)
    extend = _written_through(list.extend)
    insert = _written_through(list.insert)
    pop = _written_through(list.pop)
    remove = _written_through(list.remove)
    clear = _written_through(list.clear)
    sort = _written_through(list.sort)
    reverse = _written_through(list.reverse)
