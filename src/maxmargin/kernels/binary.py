"""Tiles for sparse rows of 0 and 1, or of 0 and any one value of the row's own.

The product of two such rows counts the features that they share. The columns are stored as a byte
for each feature, so one vector addition counts for 64 of them. At a density of a tenth, that takes
fewer instructions than a population count of packed bits.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import intrinsic, ir, jit, types
from maxmargin._core.memory import fields, prefetch, summed
from maxmargin._core.rows import Csr, Floats, Indices
from maxmargin._core.simd import aligned
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.sparse import InvertedTiles
from maxmargin.kernels.tiles import Points

MOST_FEATURES = 8192
"""Above this width a panel overflows the second-level cache."""
_LANES = 64  # columns in a panel: one cache line for each feature
_FEW_ROWS = 16  # Fewer read only a part of a panel.
_MOST_COUNTED = 255  # by a byte


def levels_of(rows: Csr) -> Floats | None:
    """Each row's one value, or None if a row has several."""
    levels = np.zeros(len(rows.indptr) - 1)
    return levels if _find_levels(rows, levels) else None


class _Rows(NamedTuple):
    matrix: Csr
    levels: Floats | None


class _Strip(NamedTuple):
    levels: Floats | None
    panels: Any
    """Panels × features × lanes, if there are `levels`."""
    postings: Callable[[], Any]
    """Its inverted index, which is built only if it is needed."""


class BinaryTiles(InvertedTiles):
    """New rows need not be binary. Their products go through the inverted index."""

    grain = 512
    height = 256

    def __init__(self, points: Points, formula: Formula, dtype: Any) -> None:
        super().__init__(points, formula, dtype)
        self.row_bytes = max(self.row_bytes, points.matrix.shape[1])

    def _cost(self, nonzeros: float) -> float:
        return 1 + self.dtype.itemsize / 4 + nonzeros / 40

    def _lay_rows(self, points: Points, index: Indices) -> Any:
        matrix = super()._lay_rows(points, index)
        return _Rows(matrix, levels_of(matrix))

    def _lay_strip(self, points: Points, index: Indices) -> Any:
        matrix, inverted = super()._lay_rows(points, index), super()._lay_strip
        levels = levels_of(matrix)
        panels: Any = None
        if levels is not None:
            panels = aligned((-(-len(index) // _LANES) * points.matrix.shape[1], 8), np.float64)
            panels[:] = 0
            panels = panels.view(np.uint8).reshape(-1, points.matrix.shape[1], _LANES)
            _mark(matrix, panels)
        return _Strip(levels, panels, cache(lambda: inverted(points, index)))

    def _sum(self, rows: Any, first: int, strip: Any, tile: Floats) -> None:
        if rows.levels is None or strip.levels is None:
            super()._sum(rows.matrix, first, strip.postings(), tile)
        else:
            levels, counts = strip.levels.astype(self.dtype), np.empty(_LANES, np.uint8)
            _count(rows.matrix, rows.levels, first, strip.panels, levels, counts, tile)


@jit
def _find_levels(rows: Csr, levels: Floats) -> bool:
    for i in range(len(levels)):
        values, unequal = rows.data[rows.indptr[i] : rows.indptr[i + 1]], 0
        for k in range(len(values)):
            unequal += values[k] != values[0]
        if unequal:
            return False
        levels[i] = values[0] if len(values) else 0.0
    return True


@jit
def _mark(rows: Csr, panels: NDArray[np.uint8]) -> None:
    for j in range(len(rows.indptr) - 1):
        panel, lane = panels[j // _LANES], np.uint64(j % _LANES)
        for e in range(np.uint64(rows.indptr[j]), np.uint64(rows.indptr[j + 1])):
            panel[np.uint64(rows.indices[e]), lane] = 1


@intrinsic
def _add_lines(typing: Any, panel: Any, features: Any, out: Any) -> Any:
    """``out[:] = panel[features].sum(axis=0)``, in bytes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lines, listed, target = (
            fields(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True)
        )
        line = ir.VectorType(ir.IntType(8), _LANES)
        first = builder.bitcast(lines.data, line.as_pointer())

        def term(k: Any) -> Any:
            feature = builder.zext(builder.load(builder.gep(listed.data, [k])), k.type)
            return builder.load(builder.gep(first, [feature]), align=1)

        total = summed(builder, listed.nitems, line, term)
        builder.store(total, builder.bitcast(target.data, line.as_pointer()), align=1)

    return types.void(panel, features, out), build


@jit
def _count(
    rows: Csr,
    row_levels: Floats,
    first: int,
    panels: NDArray[np.uint8],
    levels: Floats,
    counts: NDArray[np.uint8],
    tile: Floats,
) -> None:
    for p in range(len(panels)):
        # The rows read a panel in no order that the processor could foresee.
        for feature in range(panels.shape[1] if len(tile) >= _FEW_ROWS else 0):
            prefetch(panels, (p * panels.shape[1] + feature) * _LANES)
        own = levels[p * _LANES : (p + 1) * _LANES]
        for r in range(len(tile)):
            sums, end = tile[r, p * _LANES :], rows.indptr[first + r + 1]
            level = tile.dtype.type(row_levels[first + r])
            for j in range(len(own)):
                sums[j] = 0
            for start in range(rows.indptr[first + r], end, _MOST_COUNTED):
                _add_lines(panels[p], rows.indices[start : min(start + _MOST_COUNTED, end)], counts)
                for j in range(len(own)):
                    sums[j] += level * own[j] * tile.dtype.type(counts[j])
