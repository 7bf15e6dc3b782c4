"""Sparse text and Parquet that the workers read, each its own parts. All must see the same path."""

import io
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from distributed import Client

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Matrix
from maxmargin.distributed.sharded import explained, spread
from maxmargin.formats import arrays, preparation
from maxmargin.formats.data import Dataset, for_training, is_sparse_text, table_labels
from maxmargin.formats.preparation import Preparation, Say
from maxmargin.formats.sparse_text import Rows, parse, read_rows, require_rows
from maxmargin.formats.streams import Source, open_source, suffix
from maxmargin.formats.table import Table

_PART_BYTES = 64 * 2**20


def read(
    client: Client,
    path: str,
    say: Say,
    label: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    *,
    labelled: bool,
) -> Dataset:
    """As `for_training`. The client gets the labels, and X stays on the workers."""
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise InputError("Workers cannot read standard input or a pipe. Give a file.")
    if os.path.isdir(path):
        files = sorted(str(file) for file in Path(path).absolute().glob("*.parquet"))
        if not files:
            raise InputError(f"{path} is a folder without .parquet files.")
        return _parquet(client, path, files, say, label, ignore, categorical, labelled)
    with open_source(path) as source, open(path, "rb") as file:
        if source.head.startswith(b"PAR1") and file.read(4) == b"PAR1":
            return _parquet(
                client, path, [os.path.abspath(path)], say, label, ignore, categorical, labelled
            )
        if source.head.startswith(b"PK") or not is_sparse_text(source, suffix(path)):
            raise InputError(
                f"On a cluster, {path} must be sparse text or Parquet. Use maxmargin convert."
            )
        file.seek(0)
        can_split = file.read(64) == source.head[:64] and b"\0" not in source.head[:64]
    rows = _sparse_text(client, path, can_split)
    return for_training(rows, say, label, ignore, categorical, labelled=labelled)


class _SpreadRows(Rows):
    """Its X is a `Sharded`, and the number of its first feature."""

    @property
    def index_base(self) -> int:
        return int(self.X[1])

    def features(self) -> Any:
        return self.X[0]


def _sparse_text(client: Client, name: str, can_split: bool) -> Rows:
    """A compressed file cannot be entered in the middle, so one worker reads it."""
    path, size, workers = (
        os.path.abspath(name),
        os.path.getsize(name),
        max(len(client.nthreads()), 1),
    )
    count = workers * -(-size // (workers * _PART_BYTES)) if can_split else 1
    spans = [
        (size * k // count, size * (k + 1) // count) if can_split else None for k in range(count)
    ]
    parts = client.map(_read_text, spans, path=path, name=name, size=size, pure=False)
    with explained():
        heads, first = [], 0
        for future in client.map(_head, parts, pure=False):  # In order, so the first fault is told.
            heads.append(future.result())
    for rows, lines, _ in heads:
        rows.lines[:] += first
        first += lines
    columns = (
        np.concatenate(column) for column in list(zip(*(h[0] for h in heads), strict=True))[2:]
    )
    rows = require_rows(Rows(name, None, *columns))
    ranges = [extent for _, _, extent in heads if extent]
    if not ranges:
        raise InputError(f"{name} has no features.")
    base = min(1, *(low for low, _ in ranges))
    width = max(high for _, high in ranges) + 1 - base
    # One part is divided, so that every worker gets some.
    pieces = [
        (part, k, max(workers // count, 1))
        for part in parts
        for k in range(max(workers // count, 1))
    ]
    chunks = [client.submit(_features, *piece, base, width, pure=False) for piece in pieces]
    del parts, pieces
    return _SpreadRows(*rows._replace(X=(spread(client, chunks), base)))


def _read_text(span: tuple[int, int] | None, path: str, name: str, size: int) -> tuple[Rows, int]:
    """The lines that start within the span, and their number."""
    if not os.path.isfile(path) or os.path.getsize(path) != size:
        raise InputError(f"A worker does not see this {name} at {path}. Put it on a shared disk.")
    if span is None:
        return read_rows(path), 0
    with open(path, "rb") as file:
        start, end = (_line_start(file, at) for at in span)
        file.seek(start)
        text = file.read(end - start)
        try:
            return parse(name, _texts(name, text)), _line_count(text)
        except InputError:  # Only now is it worth counting the lines before.
            file.seek(0)
            blocks = itertools.takewhile(
                bool, (_whole_lines(file, start) for _ in itertools.count())
            )
            return parse(name, _texts(name, text), 1 + sum(map(_line_count, blocks))), 0


def _line_start(file: Any, at: int) -> int:
    file.seek(max(at - 1, 0))
    return int(at and at - 1 + len(file.readline()))


def _whole_lines(file: Any, end: int) -> bytes:
    text = file.read(min(2**24, end - file.tell()))
    return bytes(text + file.readline() if file.tell() < end else text)


def _line_count(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _texts(name: str, text: bytes) -> Iterator[bytes]:
    return Source(name, io.BytesIO(text)).texts()


def _head(part: tuple[Rows, int]) -> tuple[Rows, int, tuple[int, int] | None]:
    rows, lines = part
    indices = rows.X.indices
    extent = (int(indices.min()), int(indices.max())) if len(indices) else None
    return rows._replace(X=None, lines=rows.lines.copy()), lines, extent


def _features(part: tuple[Rows, int], piece: int, pieces: int, base: int, width: int) -> Matrix:
    X = part[0].X
    X = X[X.shape[0] * piece // pieces : X.shape[0] * (piece + 1) // pieces]
    return sp.csr_array((X.data, X.indices - base, X.indptr), (X.shape[0], width))


def _parquet(
    client: Client,
    name: str,
    files: list[str],
    say: Say,
    label: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    labelled: bool,
) -> Dataset:
    """Medians and categories are of whole columns, so workers first read a column each."""
    names, groups = arrays.parquet_layout(name, files)
    outline = Table(name, [title.strip() for title in names], [], np.arange(0))
    place = (
        outline.find(label) if label is not None else outline.usual_label() if labelled else None
    )
    ignored, as_text = (
        {outline.find(title) for title in titles} for titles in (ignore, categorical)
    )
    table = _column(name, names, groups, place or 0)
    y, present = None, np.ones(len(table.lines), bool)
    if place is not None:
        y, has_label = table_labels(table, place, label is None, place in as_text, say, labelled)
        present = has_label if labelled else present
        y = y[present]
    places = [k for k in range(len(names)) if k != place and k not in ignored]
    packed = np.packbits(present).tobytes()
    with explained():
        job = {"name": name, "names": names, "groups": groups, "kept": packed, "as_text": as_text}
        learnt = client.gather(client.map(_learn, places, pure=False, **job))
    for message in itertools.chain(*(notes for _, notes in learnt)):
        say(message)
    steps = preparation.of_columns(outline, [column for column, _ in learnt], place)

    chunks, first = [], 0
    pieces = max(len(client.nthreads()) // len(groups), 1)
    for group in groups:
        for rows in np.array_split(np.flatnonzero(present[first : first + group[2]]), pieces):
            chunks.append(
                client.submit(_encode, name, names, group, first, rows, steps, pure=False)
            )
        first += group[2]
    return Dataset(spread(client, chunks), y, table, steps)


def _column(
    name: str, names: list[str], groups: list[Any], place: int, rows: Any = slice(None)
) -> Table:
    """The table, with the cells of one column standing for all."""
    one = arrays.read_parquet_part(name, groups, [names[place]]).take(rows)
    return replace(one, names=[title.strip() for title in names], columns=one.columns * len(names))


def _learn(
    place: int, name: str, names: list[str], groups: list[Any], kept: bytes, as_text: set[int]
) -> tuple[Any, list[str]]:
    notes: list[str] = []
    rows = np.flatnonzero(np.unpackbits(np.frombuffer(kept, np.uint8)))
    table = _column(name, names, groups, place, rows)
    column = preparation.learn_column(table, place, place in as_text, notes.append)
    if column and column.categories is None:
        preparation.filled(table, place, column.fill, notes.append)
    return column, notes


def _encode(
    name: str, names: list[str], group: Any, first: int, rows: Any, steps: Preparation
) -> Matrix:
    if not len(rows):
        return np.empty((0, 0))
    table = arrays.read_parquet_part(name, [group], [names[c.place] for c in steps.columns])
    table.lines += first
    return steps.encode(table.take(rows), list(range(len(steps.columns))), lambda message: None)
