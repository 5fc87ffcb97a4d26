"""Reads Weka's ARFF with liac-arff, and keeps what the file declares of each attribute."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TextIO

from .._utils.extras import require
from .delimited import lines_of
from .header import find_header, require_columns
from .messages import excerpt
from .table import Declared, Table, gather, in_blocks

_ATTRIBUTE = re.compile(
    r"""\s*@attribute\s+ (?P<name>'(?:\\.|[^'])*' | "[^"]*" | [^\s{]+) \s*
    (?: (?P<levels>\{.*?) \s*\} \s*(?:%.*)?
      | (?P<kind>[a-z]+) \s* (?P<pattern>[^%]*) (?:%.*)? )\s*""",
    re.VERBOSE | re.IGNORECASE,
)
# From Java's date patterns to strptime's.
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d"}
_DATE_CODES |= {"HH": "%H", "mm": "%M", "ss": "%S", "z": "%z", "Z": "%z", "'": "", '"': ""}


def read_arff(source: TextIO, options: Namespace, wanted: Collection[str]) -> Table:
    arff, path = require("arff", "cli"), options.table
    line, text, kinds = 0, "", list[Declared]()

    def lines() -> Iterator[str]:
        """liac-arff reads no dates, and truncates `integer`s. So it is asked for their text."""
        nonlocal line, text
        for text in lines_of(source):
            line += 1
            if attribute := _ATTRIBUTE.fullmatch(text):
                kinds.append(_declared(attribute))
                kind = f"{attribute['levels']}}}" if attribute["levels"] else attribute["kind"]
                is_parsed = kinds[-1].kind is not None
                yield f"@attribute {attribute['name']} {'string' if is_parsed else kind}"
            else:
                yield "@relation table" if text.lower().startswith("@relation") else text

    try:
        file = arff.load(lines(), return_type=arff.DENSE_GEN)
        names = [name for name, _ in file["attributes"]]
        require_columns(path, names, wanted)
        rows = (([cell or "" for cell in cells], line) for cells in file["data"])
        table = gather(path, find_header([], wanted, names, ","), in_blocks(rows))
    except arff.ArffException as error:
        cause = (error.message or "").replace("%d", str(line))
        raise ValueError(
            f"Cannot read {path} as ARFF: {cause} The line reads {excerpt(text.strip())}."
        ) from None
    declared = {
        name: own._replace(levels=levels) if isinstance(levels, list) else own
        for (name, levels), own in zip(file["attributes"], kinds, strict=True)
    }
    return replace(table, declared=declared)


def _declared(attribute: re.Match[str]) -> Declared:
    kind = (attribute["kind"] or "").lower()
    if kind != "date":
        return Declared("number" if kind in ("numeric", "real", "integer") else None)
    pattern = re.sub("|".join(_DATE_CODES), lambda code: _DATE_CODES[code[0]], attribute["pattern"])
    return Declared("datetime", date_format=pattern.strip())
