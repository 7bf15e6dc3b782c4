"""JSON Lines: each line is an object, whose keys name the columns."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.table import TEXT, Layout, Table, part_rows
from maxmargin.io.streams import Source

MAX_ABSENT = 2**24
"""Of the cells that rows have no key for, if those are nearly all."""
_START = re.compile(r'\{\s*"(?:[^"\\]|\\.)*"\s*:')
_SURROGATE = re.compile("[\ud800-\udfff]")
AS_LINES = (
    'Write an object on each line, as pandas does with to_json(orient="records", lines=True).'
)


class _Number(str):
    """As the file spells it."""


_DECODER = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=_Number, strict=False
)


def is_json_lines(source: Source) -> bool:
    return bool(_START.match(next(filter(None, map(_content, source.first_lines())), "")))


def _content(line: str) -> str:
    """Nothing for a comment, or for the fence of Markdown."""
    return "" if (line := line.strip()).startswith(("//", "#", "```")) else line


def read_json_lines(source: Source, layout: Layout) -> Iterator[Table]:
    """Part by part. A key that a row lacks is an empty cell."""
    mark = layout.decimal or "."
    records = _records(source, mark)
    first = next(records)
    records, keys, rows, filled = itertools.chain([first], records), dict[str, Any](), 0, 0
    while batch := list(itertools.islice(records, part_rows(len(keys or first[1])))):
        _, fullest = max(batch, key=lambda row: len(row[1]))
        keys.update(fullest)  # It best shows their order.
        for _, record in batch:
            keys.update(record)
            filled += len(record)
        rows += len(batch)
        if rows * len(keys) - filled > max(MAX_ABSENT, 10 * filled):
            raise InputError(
                f"{source.name}, line {batch[-1][0]}: the rows have {len(keys)} different keys, "
                f"and lack more than the limit of {MAX_ABSENT}. Save them as LIBSVM's sparse text."
            )
        columns = [np.array([record.get(key, "") for _, record in batch], TEXT) for key in keys]
        lines = np.array([line for line, _ in batch])
        yield Table(source.name, list(map(_text, keys)), columns, lines, decimal=mark)


def _records(source: Source, mark: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(source.lines(), 1):
        if not (line := _content(line)):
            continue
        try:
            record = _DECODER.decode(line)
            cells = dict(_cells(record, "", mark)) if isinstance(record, dict) else None
        except json.JSONDecodeError as error:
            fault = f"{error.msg.removesuffix(' at')} at character {error.colno}"
            raise InputError(
                f"{source.name}, line {number}: this is not a whole JSON object ({fault}). "
                "JSON Lines has one on each line."
            ) from None
        except RecursionError:
            raise InputError(f"{source.name}, line {number}: it is nested too deeply.") from None
        if cells is None:
            raise InputError(f"{source.name}, line {number}: this is not an object. {AS_LINES}")
        if number == 1 and source.head.strip().count(b"\n") == 0 and _is_whole_table(record):
            raise InputError(f"{source.name} is one JSON document, and not JSON Lines. {AS_LINES}")
        if cells:
            yield number, cells


def _is_whole_table(record: dict[str, Any]) -> bool:
    nested = [value for value in record.values() if isinstance(value, dict | list)]
    has_rows = any(isinstance(v, list) and v and isinstance(v[0], dict | list) for v in nested)
    return has_rows or len(nested) == len(record)


def _cells(record: dict[str, Any], prefix: str, mark: str) -> Iterator[tuple[str, str]]:
    """An object within an object gives columns such as address.city, and a list of numbers x.1."""
    for key, value in record.items():
        if type(value) is str:
            yield prefix + key, _text(value)
        elif type(value) is _Number:
            yield prefix + key, value.replace(".", mark)
        elif isinstance(value, dict) and value:
            yield from _cells(value, f"{prefix}{key}.", mark)
        elif value is None or value in ([], {}):
            yield prefix + key, ""
        elif isinstance(value, list) and all(v is None or type(v) is _Number for v in value):
            yield from _cells({str(k): v for k, v in enumerate(value, 1)}, f"{prefix}{key}.", mark)
        else:
            yield prefix + key, _text(json.dumps(value, ensure_ascii=False))


def _text(text: str) -> str:
    """An escape may stand for half a character, which cannot be stored."""
    return (text if text.isascii() else normalize("NFC", _SURROGATE.sub("\ufffd", text))).strip()
