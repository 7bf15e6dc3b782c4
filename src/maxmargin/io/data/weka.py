"""ARFF, the format of Weka and OpenML. The library liac-arff divides its lines into cells."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.grid import columns_of
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.table import Layout, Table, part_rows, readings
from maxmargin.io.streams import Source

MAX_SPARSE_CELLS = 2**26
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[^%]*)", re.IGNORECASE)
_VALUE = rf"""\s*+(?:{_QUOTED}|[^\s,"'{{}}]*+)\s*+"""
_NOMINAL = re.compile(rf"\{{{_VALUE}(?:,{_VALUE})*+\}}")
_BETWEEN = re.compile(rf"({_QUOTED})|\s++(%.*)|\s*+,\s*+|( *+\t\s*+)(?!,)")
_TYPES = ("numeric", "real", "integer", "string", "date")


def is_arff(source: Source) -> bool:
    starts = (line.strip()[:10].lower() for line in source.first_lines())
    first = next((start for start in starts if start and not start.startswith("%")), "")
    return first.rstrip() == "@relation"


class _Lines:
    """The file as the library takes it. It knows no dates and would round an integer's value, so
    every attribute that is not nominal becomes a string. Nor does it know tabs between values, or a
    comment after them."""

    def __init__(self, source: Source) -> None:
        self.name, self.number, self._lines = source.name, 0, source.lines()
        self.names: list[str] = []
        self.orders: dict[int, bool] = {}

    def __iter__(self) -> Iterator[str]:
        for line in map(str.strip, self._lines):
            self.number += 1
            if line[:5].lower() == "@data":
                yield "@data"
                break
            yield self._declaration(line)
        for line in self._rows():
            self.number += 1
            is_plain = line.lstrip().startswith("{") or not ("\t" in line or "%" in line)
            yield line if is_plain else _BETWEEN.sub(_with_commas, line.strip())

    def _declaration(self, line: str) -> str:
        if line[:9].lower() == "@relation":
            return "@relation data"
        if not (found := _ATTRIBUTE.match(line)):
            return "@attribute" if line[:10].lower() == "@attribute" else line  # It is refused.
        name, kind = found[1], found[2].strip()
        if kind.startswith("{") and not _NOMINAL.fullmatch(kind):  # The library would never end.
            raise InputError(
                f"{self.name}, line {self.number}: the values of {name} must be between commas, "
                "with quotes round any that holds a space or a quote."
            )
        if not kind.startswith("{"):
            if not kind.lower().startswith(_TYPES):
                raise InputError(
                    f"{self.name}, line {self.number}: the attribute {name} has the type "
                    f"{quoted(kind)}. Only numbers, strings, dates and nominal values are read."
                )
            if order := re.match(r"(?i:date)\W+(d+\W+M|M+\W+d)", kind):
                self.orders[len(self.names)] = order[1][0] == "d"
            kind = "string"
        self.names.append(re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name)
        return f"@attribute a{len(self.names)} {kind}"

    def _rows(self) -> Iterator[str]:
        """A few bytes of sparse rows stand for many cells, so those are counted first."""
        most = MAX_SPARSE_CELLS // max(len(self.names), 1)
        for line in self._lines:
            if not line.lstrip().startswith("{"):
                yield line
                continue
            rest = [line, *itertools.islice(self._lines, most)]
            if len(rest) > most:
                raise InputError(
                    f"{self.name} is sparse ARFF over the limit of {MAX_SPARSE_CELLS} cells, with "
                    "its zeros. Save it as LIBSVM's sparse text."
                )
            yield from rest


def _with_commas(found: re.Match[str]) -> str:
    return found[1] or ("" if found[2] else ",")


def read_arff(source: Source, layout: Layout) -> Iterator[Table]:
    """Part by part."""
    import arff

    lines = _Lines(source)
    try:
        content = arff.load(iter(lines), return_type=arff.DENSE_GEN)
        notes = _notes(lines.names, [kind for _, kind in content["attributes"]])
        rows = ((lines.number, [(cell or "").strip() for cell in row]) for row in content["data"])
        is_empty = True
        while batch := list(itertools.islice(rows, part_rows(len(lines.names)))):
            columns = columns_of([cells for _, cells in batch])
            numbers = np.array([number for number, _ in batch])
            yield Table(
                source.name, [name.strip() for name in lines.names], columns, numbers,
                decimal=layout.decimal or ".", notes=notes * is_empty, orders=lines.orders,
            )  # fmt: skip
            is_empty = False
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError) as error:
        fault = _fault(arff, error, lines)
        raise InputError(f"{source.name}, line {lines.number}: {fault}") from None
    if is_empty:
        raise InputError(f"{source.name} has a header, but no rows.")


def _notes(names: list[str], kinds: list[Any]) -> tuple[str, ...]:
    """Of nominal attributes whose values are numbers. With two values, it makes no difference."""
    return tuple(
        f"Column {quoted(name)} is declared nominal, and is read as numbers, as it would be in "
        "CSV; --categorical takes it as categories."
        for name, kind in zip(names[:-1], kinds, strict=False)  # The last is usually the class.
        if isinstance(kind, list) and len(kind) > 2 and all(readings(v or "") for v in kind)
    )


def _fault(arff: Any, error: Exception, lines: _Lines) -> str:
    if isinstance(error, arff.BadDataFormat):
        return f"the row does not have one value for each of the {len(lines.names)} attributes."
    if isinstance(error, arff.BadNominalValue):
        value = str(error).removeprefix("Data value ").rpartition(" not found")[0]
        return f"{quoted(value)} is not among the values that its attribute declares."
    return (
        "this is not valid ARFF. It needs @attribute lines, @data, and then rows of values between "
        "commas, with quotes round any that holds a space. A row cannot have a weight."
    )
