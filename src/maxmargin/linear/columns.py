"""Some features of a `Design` by columns, for coordinate descent on the weights."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin.linear.design import Design


class Columns(NamedTuple):
    """Column j has the entries from ``starts[j]`` to ``ends[j]``.

    An entry is a row and a float32, side by side, so places count in twos. `rows` and `values` are
    views of one array, the second shifted by one. Rounded values give a good enough Hessian.
    """

    starts: Indices
    ends: Indices
    rows: Floats
    values: Floats
    unit: float
    """By which the values have been divided, to bring them into the range of float32."""

    def sizes(self) -> Indices:
        return (self.ends - self.starts) // 2

    def matrix(self, height: int) -> Any:
        """As a sparse array of float64."""
        sizes = self.sizes()
        bounds = np.append(0, np.cumsum(sizes))
        places = np.repeat(self.starts - 2 * bounds[:-1], sizes) + np.arange(0, 2 * bounds[-1], 2)
        values = self.values[places].astype(np.float64) * self.unit
        rows = self.rows[places].view(np.int32)
        return sp.csc_array((values, rows, bounds), (height, len(sizes)))


class ColumnCopier:
    """Each copy takes one pass over its rows, and overwrites the last."""

    def __init__(self, design: Design, typical_norm: float) -> None:
        self._design, self._size = design, math.sqrt(typical_norm + design.bias**2)
        self._counts, self._entries = np.empty(0, np.int64), np.empty(0, np.uint32)

    def copy(self, features: Indices, rows: Indices, factors: Floats) -> Columns:
        """These distinct `features`, which then lie in this order, of the `rows` times their
        `factors`. Rows are numbered anew."""
        design = self._design
        if not len(self._counts):
            self._counts = np.full(design.width, len(design.index))
            if not design.is_dense:
                self._counts[:-1] = 0
                _count(design.X, design.index, self._counts)
        sizes = 2 * self._counts[features] + 2
        starts = np.cumsum(sizes) - sizes + 2
        if (needed := int(sizes.sum()) + 2) > len(self._entries):
            self._entries = self._entries[:0].copy()  # Frees the last one first.
            most = 2 * (int(self._counts.sum()) + design.width + 1)
            self._entries = np.empty(min(8 * needed, most), np.uint32)
        ends, unit = np.zeros(design.width, np.int64), self._size * factors.max(initial=1e-150)
        ends[features] = starts
        out = Columns(starts, ends, self._entries, self._entries[1:].view(np.float32), float(unit))
        places = np.empty(design.width, np.uint64)
        _place(design.X, design.index[rows], design.bias, factors / unit, out, places)
        return out._replace(ends=ends[features])


@jit
def _count(X: Any, index: Indices, counts: Indices) -> None:
    for i in index:
        for at in range(length(X, i)):
            counts[np.uint64(entry(X, i, at)[0])] += 1


@jit
def _place(
    X: Any, index: Indices, bias: float, factors: Floats, out: Columns, places: Floats
) -> None:
    """Append each non-zero to its feature's column. To spare a branch, all values are written: the
    unwanted features end at 0, and each column has room for one more."""
    ends, rows, values = out.ends, out.rows, out.values
    for r in range(len(index)):
        i, factor = index[r], factors[r]
        for at in range(length(X, i)):
            column, value = entry(X, i, at)
            places[np.uint64(at)] = end = ends[np.uint64(column)]
            ends[np.uint64(column)] = end + 2 * ((end != 0) & (value != 0))
        # In one loop, each load would wait for the address of the last store.
        for at in range(length(X, i)):
            place = places[np.uint64(at)]
            rows[place], values[place] = r, factor * entry(X, i, at)[1]
        if ends[-1]:
            rows[ends[-1]], values[ends[-1]] = r, factor * bias
            ends[-1] += 2
