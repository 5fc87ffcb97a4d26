"""Finds a table's header: the first row that names the columns which the command needs.

Only a few short rows may stand above it, so a row of data is never taken for a title.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from .._input.names import first_few
from .messages import excerpt

# Its cells, and the line or row of the file on which it ends.
type Row = tuple[list[str], int]

HEAD_LINES = 60  # as many as are searched
_MOST_TITLES = 5


class Likelihood(NamedTuple):
    """What speaks for one reading of a file's first rows, weightiest first. Tuples compare so."""

    n_found: int  # the wanted names in the header
    n_seen: int  # or in a row that is too far down for one
    has_columns: bool
    most_rows_fit: bool
    is_marked: bool  # by more than spaces, which also stand between words
    share_fitting: float
    is_all_named: bool
    n_titles_negated: int


@dataclass(frozen=True)
class Header:
    names: list[str]  # one for each cell of a row, and empty where the header has none
    written: list[str]  # the cells as they stand; none if the names were given
    end: int  # the line on which it ends
    n_titles: int
    delimiter: str | None  # None in a workbook
    advice: str  # on a wanted name that it lacks
    likelihood: Likelihood

    def check(self, path: Path, wanted: Collection[str]) -> None:
        require_columns(path, self.names, wanted, self.advice)
        refuse_repeated_names(path, [name for name in self.names if name])


def find_header(
    head: list[Row], wanted: Collection[str], given: list[str] | None, delimiter: str | None
) -> Header:
    """`head` is a file's first rows. `given` names the columns of a file that has no header."""
    rows = [(cells, line) for cells, line in head if _extent(cells)]
    sought = set(wanted) - {""}
    written: list[str] = []
    at, end, n_seen, advice = 0, 0, 0, ""
    if given or not rows:
        named, below = given or [], [cells for cells, _ in rows]
    else:
        at, n_seen, advice = _choose_row(rows, sought)
        if delimiter and not n_seen and all(len(cells) == 1 for cells, _ in rows):
            advice = "If another mark divides its cells, give it with --delimiter."
        (written, end), below = rows[at], [cells for cells, _ in rows[at + 1 :]]
        named = _names(written, sought)
    names = _fitted(named, below, may_have_row_names=not given)
    share = sum(len(cells) == len(names) for cells in below) / len(below) if below else 1.0
    likelihood = Likelihood(
        n_found=len(as_written(names, sought)),
        n_seen=n_seen,
        has_columns=len(named) > 1,
        most_rows_fit=share > 0.5,
        is_marked=delimiter != " ",
        share_fitting=share,
        is_all_named=names == named,
        n_titles_negated=-at,
    )
    return Header(names, written, end, at, delimiter, advice, likelihood)


def _choose_row(rows: list[Row], sought: set[str]) -> tuple[int, int, str]:
    """The header's position, the most sought names in any row, and advice if it lacks some."""
    found = [len(as_written(_names(cells, sought), sought)) for cells, _ in rows]
    extents = [_extent(cells) for cells, _ in rows]
    if any(found):
        at, advice = max(range(len(rows)), key=lambda at: (found[at], extents[at] > 1)), ""
    else:  # The error will quote the first row that is too long for a title.
        usual = _commonest(extents)
        at = next(at for at, extent in enumerate(extents) if 2 * extent > usual)
        advice = "If the file has no header, name its columns with --columns."
    if at <= _MOST_TITLES and all(extent < extents[at] for extent in extents[:at]):
        return at, max(found), advice
    line = rows[at][1]
    return (
        0,
        max(found),
        f"Give --skip {line - 1} if the header is line {line}." if found[at] else advice,
    )


def _names(cells: list[str], sought: set[str]) -> list[str]:
    """Spaces around a name are dropped, unless it is sought with them."""
    return [cell if cell in sought else cell.strip() for cell in cells]


def _extent(cells: list[str]) -> int:
    """The number of cells, without the empty ones that pad a row."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _commonest(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _fitted(names: list[str], below: list[list[str]], *, may_have_row_names: bool) -> list[str]:
    """The names of the cells of the rows `below`, which may have one that the header lacks."""
    width = _commonest(list(map(len, below))) if below else len(names)
    if _extent(names) <= width <= len(names):
        return names[:width]
    if width == len(names) + 1:
        usual = [cells for cells in below if len(cells) == width]
        if not any(cells[-1].strip() for cells in usual):
            return [*names, ""]
        # R's write.table gives no name to the column of row names, which are all different.
        if may_have_row_names and len({cells[0] for cells in usual}) == len(below):
            return ["", *names]
    return names


def as_written(names: Sequence[str], wanted: Collection[str]) -> dict[str, str]:
    """Each wanted name that is there, with its spelling. Only case may differ, and only if no other
    column could be meant."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) < len(wanted):
        spare = present.difference(found)
        lacking = [name for name in wanted if name not in found]
        n_alike = Counter(map(folded, [*spare, *lacking]))
        by_fold = {folded(name): name for name in spare}
        for name in lacking:
            if n_alike[key := folded(name)] == 2 and key in by_fold:
                found[name] = by_fold[key]
    return found


def folded(text: str) -> str:
    """The same for texts that differ only in case, or in how Unicode composes them."""
    return unicodedata.normalize("NFKC", text).casefold()


def require_columns(
    path: Path, names: Sequence[str], wanted: Collection[str], advice: str = ""
) -> None:
    found = as_written(names, wanted)
    if not (lacking := [name for name in wanted if name not in found]):
        return
    spare = {folded(name): name for name in sorted(set(names).difference(found.values()))}
    near = get_close_matches(folded(lacking[0]), spare, n=1, cutoff=0.7)
    advice = f"Did you mean {excerpt(spare[near[0]])}?" if near else advice
    raise ValueError(
        f"{path} has no column {first_few(lacking, 5)}. "
        f"Its header reads {first_few([name[:80] for name in names], 12)}. {advice}".rstrip()
    )


def refuse_repeated_names(path: Path, names: list[str]) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{path} has several columns named {name!r}. Give each its own name.")
