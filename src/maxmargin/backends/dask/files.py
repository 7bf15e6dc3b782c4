"""Sparse text and Parquet that the workers read, each its own parts. All must see the same path."""

import io
import itertools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from distributed import Client

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Matrix
from maxmargin.backends.dask import parquet
from maxmargin.backends.dask.sharded import explained, spread
from maxmargin.io.data.dataset import ColumnUse, Dataset, for_training
from maxmargin.io.data.formats import is_parquet_file, is_sparse_text
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import Rows, line_count, parse, read_rows, require_rows
from maxmargin.io.streams import Source, open_source

_PART_BYTES = 64 * 2**20


def read(
    client: Client, path: str, say: Say, use: ColumnUse, day_first: bool | None = None
) -> Dataset:
    """As `for_training`. The client gets the labels, and X stays on the workers."""
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise InputError("Workers cannot read standard input or a pipe. Give a file.")
    if os.path.isdir(path) or is_parquet_file(path):
        return parquet.read(client, path, say, use, day_first)
    with open_source(path) as source, open(path, "rb") as file:
        if source.head.startswith((b"PK", b"\xd0\xcf")) or not is_sparse_text(source):
            raise InputError(
                f"On a cluster, {path} must be sparse text or Parquet. Use maxmargin convert."
            )
        can_split = file.read(64) == source.head[:64] and b"\0" not in source.head[:64]
    return for_training(_read_sparse_text(client, path, can_split), say, use)


class _SpreadRows(Rows):
    """Its X is a `Sharded`, with the first feature in column 0."""

    index_base = 1

    def features(self) -> Any:
        return self.X


def _read_sparse_text(client: Client, name: str, can_split: bool) -> Rows:
    """Each worker reads its own ranges of bytes. A compressed file cannot be entered in the middle,
    so one worker reads it."""
    path, size = os.path.abspath(name), os.path.getsize(name)
    workers = max(len(client.nthreads()), 1)
    count = workers * -(-size // (workers * _PART_BYTES)) if can_split else 1
    edges = [size * k // count for k in range(count + 1)]
    spans = [span if can_split else None for span in itertools.pairwise(edges)]
    parts = client.map(_read_span, spans, path=path, name=name, size=size, pure=False)
    with explained():  # In order, so that the first fault is the one reported.
        heads = [future.result() for future in client.map(_head, parts, pure=False)]
    first = 0
    for rows, lines, _ in heads:
        rows.lines[:] += first
        first += lines
    _, _, *columns = zip(*(rows for rows, _, _ in heads), strict=True)
    rows = require_rows(Rows(name, None, *map(np.concatenate, columns)))
    ranges = [extent for _, _, extent in heads if extent]
    if not ranges:
        raise InputError(f"{name} has no features.")
    base = min(1, *(low for low, _ in ranges))
    width = max(high for _, high in ranges) + 1 - base
    pieces = max(workers // count, 1)  # A single part is divided, so that every worker gets some.
    chunks = [
        client.submit(_features, part, piece, pieces, base, width, pure=False)
        for part in parts
        for piece in range(pieces)
    ]
    del parts  # Dask frees them once no future is left.
    result = _SpreadRows(*rows._replace(X=spread(client, chunks)))
    result.index_base = base
    return result


def _read_span(span: tuple[int, int] | None, path: str, name: str, size: int) -> tuple[Rows, int]:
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
            return parse(name, _texts(name, text)), line_count(text)
        except InputError:  # Only now is it worth counting the lines before.
            file.seek(0)
            blocks = iter(lambda: _whole_lines(file, start), b"")
            return parse(name, _texts(name, text), 1 + sum(map(line_count, blocks))), 0


def _line_start(file: Any, at: int) -> int:
    file.seek(max(at - 1, 0))
    return int(at and at - 1 + len(file.readline()))


def _whole_lines(file: Any, end: int) -> bytes:
    text = file.read(min(2**24, end - file.tell()))
    return bytes(text + file.readline() if file.tell() < end else text)


def _texts(name: str, text: bytes) -> Iterator[bytes]:
    return Source(name, io.BytesIO(text)).texts()


def _head(part: tuple[Rows, int]) -> tuple[Rows, int, tuple[int, int] | None]:
    """For the client: the rows without X, the number of lines, and the range of the features."""
    rows, lines = part
    indices = rows.X.indices
    extent = (int(indices.min()), int(indices.max())) if len(indices) else None
    return rows._replace(X=None, lines=rows.lines.copy()), lines, extent


def _features(part: tuple[Rows, int], piece: int, pieces: int, base: int, width: int) -> Matrix:
    X = part[0].X
    X = X[X.shape[0] * piece // pieces : X.shape[0] * (piece + 1) // pieces]
    return sp.csr_array((X.data, X.indices - base, X.indptr), (X.shape[0], width))
