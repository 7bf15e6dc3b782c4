"""Tiles for sparse data that is too wide to hold dense."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import Csr, Floats, Indices, entry, length, sparse_rows
from maxmargin._core.simd import aligned, lanes, load, padded, store, width
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.tiles import Points, StripTiles, term

_COMMON = 0.08  # the share of rows above which a feature is stored dense


class _Postings(NamedTuple):
    """For each feature of a strip, the columns that hold it.

    A hash table finds a feature's list, so that the memory does not grow with the width of X.
    """

    features: NDArray[np.int32]
    starts: NDArray[np.uint32]
    columns: NDArray[np.uint16]
    values: Floats
    dense: Floats
    """The common features, as panels × features × lanes: a vector loop adds them much faster."""
    dense_rows: NDArray[np.int32]
    """For each slot: its row in `dense`, or -1."""


class _SparseTiles(StripTiles):
    def __init__(self, points: Points, formula: Formula, dtype: Any) -> None:
        super().__init__(points, formula, dtype)
        nonzeros = points.matrix.nnz / max(points.matrix.shape[0], 1)
        self.row_bytes = int(16 * (nonzeros + 1))
        self.cost = self._cost(nonzeros)

    @abstractmethod
    def _cost(self, nonzeros: float) -> float: ...

    def _lay_rows(self, points: Points, index: Indices) -> Csr:
        return sparse_rows(points.data, index, self.dtype)


class InvertedTiles(_SparseTiles):
    """Sums through an inverted index: the work is that of the features two rows share."""

    grain = 2048
    height = 32

    def _cost(self, nonzeros: float) -> float:
        X = self.points.matrix
        sample = X[:: max(1, X.shape[0] // 200)]
        shares = np.unique(sample.indices, return_counts=True)[1] / max(sample.shape[0], 1)
        return 3 + 2 * float(shares @ np.minimum(shares, _COMMON))

    def _lay_strip(self, points: Points, index: Indices) -> _Postings:
        strip = sparse_rows(points.data, index, self.dtype)
        slots = 1 << int(min(points.matrix.shape[1], 2 * len(strip.data))).bit_length()
        features, starts = np.full(slots, -1, np.int32), np.zeros(slots + 1, np.uint32)
        _count(strip, features, starts)
        common = np.flatnonzero(starts > _COMMON * padded(len(index)))
        dense_rows = np.full(slots, -1, np.int32)
        dense_rows[common] = np.arange(len(common))
        count = lanes(self.dtype)
        dense = aligned((padded(len(index)) // count, len(common), count), self.dtype)
        dense[:] = starts[common] = 0
        np.cumsum(starts, out=starts)
        columns, values = np.empty(starts[-1], np.uint16), np.empty(starts[-1], self.dtype)
        postings = _Postings(features, starts, columns, values, dense, dense_rows)
        _distribute(strip, postings)
        return postings

    def _sum(self, rows: Csr, first: int, strip: _Postings, tile: Floats) -> None:
        shape = (len(tile), strip.dense.shape[1] + 1)
        commons, xs = np.empty(shape, np.uint32), np.empty(shape, self.dtype)
        _scatter(self.formula, rows, first, strip, tile, commons, xs)


class MergedTiles(_SparseTiles):
    """Any term, by merging two sorted rows. For terms that one row's feature can give."""

    grain = 256

    def _cost(self, nonzeros: float) -> float:
        return 5 + 8 * nonzeros

    def _sum(self, rows: Csr, first: int, strip: Csr, tile: Floats) -> None:
        _merge(self.formula, rows, first, strip, tile)


@inline
def _slot(features: NDArray[np.int32], wanted: Any) -> Any:
    """The slot that holds the feature, or the empty one where it belongs."""
    mask = len(features) - 1
    slot = wanted & mask
    stride = (wanted * 2654435761 >> 16) | 1  # Neighbouring features part ways after a collision.
    while features[slot] != wanted and features[slot] >= 0:
        slot = (slot + stride) & mask
    return slot


@jit
def _count(strip: Csr, features: NDArray[np.int32], counts: NDArray[np.uint32]) -> None:
    """Give each feature a slot, count its values, and replace the strip's indices by the slots."""
    for e in range(len(strip.data)):
        slot = _slot(features, np.int64(strip.indices[e]))
        features[slot] = strip.indices[e]
        counts[slot] += 1
        strip.indices[e] = slot


@jit
def _distribute(strip: Csr, out: _Postings) -> None:
    """Fill each list from its end, where `out.starts` points, back to its start."""
    for column in range(len(strip.indptr) - 2, -1, -1):
        for e in range(strip.indptr[column], strip.indptr[column + 1]):
            slot = strip.indices[e]
            if out.dense_rows[slot] >= 0:
                panel, lane = column // width(out.dense), column % width(out.dense)
                out.dense[panel, out.dense_rows[slot], lane] = strip.data[e]
            else:
                out.starts[slot] -= 1
                out.columns[out.starts[slot]] = column
                out.values[out.starts[slot]] = strip.data[e]


@jit
def _scatter(
    formula: Formula,
    rows: Csr,
    first: int,
    strip: _Postings,
    tile: Floats,
    commons: NDArray[np.uint32],
    xs: Floats,
) -> None:
    """Each row's common features wait in `commons` and `xs`, with their count in the last place."""
    for r in range(len(tile)):
        sums, count = tile[r], 0
        for j in range(len(sums)):
            sums[j] = 0
        for k in range(length(rows, first + r)):
            feature, x = entry(rows, first + r, k)
            slot = _slot(strip.features, feature)
            commons[r, count], xs[r, count] = strip.dense_rows[slot], x
            count += strip.dense_rows[slot] >= 0
            for e in range(np.uint64(strip.starts[slot]), np.uint64(strip.starts[slot + 1])):
                sums[strip.columns[e]] += term(formula, x, strip.values[e])
        commons[r, -1] = count
    for panel in range(len(strip.dense)):
        for r in range(len(tile)):
            total = load(tile, (r, panel * width(tile)))
            for k in range(commons[r, -1]):
                z = load(strip.dense, (panel, commons[r, k], 0))
                total = total + term(formula, xs[r, k], z)
            store(tile, (r, panel * width(tile)), total)


@jit
def _merge(formula: Formula, rows: Csr, first: int, strip: Csr, tile: Floats) -> None:
    past = (1 << 40, 0.0)
    for r in range(len(tile)):
        i = first + r
        for j in range(len(strip.indptr) - 1):
            a = b = 0
            total = 0.0
            while a < length(rows, i) or b < length(strip, j):
                left, x = entry(rows, i, a) if a < length(rows, i) else past
                right, z = entry(strip, j, b) if b < length(strip, j) else past
                total += term(formula, x if left <= right else 0.0, z if right <= left else 0.0)
                a += left <= right
                b += right <= left
            tile[r, j] = total
