"""Some features of a `Design` by columns, for coordinate descent on the weights."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin.linear.design import Design

_SPARE = 8  # features that are copied for each that is wanted


class Columns(NamedTuple):
    """Compressed sparse columns. Those of the features that were left out are empty."""

    starts: Indices
    rows: Floats
    values: Floats


class ColumnCache:
    """Copying columns takes two passes over X, so it also copies those that may be wanted next."""

    def __init__(self, design: Design) -> None:
        self._design, self._is_held = design, np.zeros(design.width, bool)
        self._dtype = design.X.dtype if design.is_dense else design.X.data.dtype
        self._table = self._empty(np.zeros(1, np.int64))

    def _empty(self, starts: Indices) -> Columns:
        return Columns(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], self._dtype))

    def columns(self, features: Indices, residual: Floats, lasso: Floats, rows: Floats) -> Columns:
        """These `features`, with at least the `rows` that are marked.

        The others are ranked by the size of their `residual`, which has a value for each output.
        """
        design = self._design
        if not self._is_held[features].all():
            sizes = np.abs(residual).reshape(-1, design.width).max(axis=0)
            count = min(_SPARE * len(features), design.width - 1)
            self._is_held = sizes > min(np.partition(sizes, -count - 1)[-count - 1], lasso.max())
            self._is_held[features] = True
            self._transpose()
        if np.count_nonzero(rows) > 0.6 * len(rows):
            return self._table
        table, starts = self._table, np.zeros(design.width + 1, np.int64)
        wanted = np.zeros(design.width, bool)
        wanted[features] = True
        _select(table, wanted, rows, self._empty(starts[:1])._replace(starts=starts))
        _select(table, wanted, rows, out := self._empty(np.append(starts, starts[-1] + 1)))
        return out

    def _transpose(self) -> None:
        design, starts = self._design, np.zeros(self._design.width + 1, np.int64)
        self._table = self._empty(starts[:1])
        _place(design.X, design.index, design.bias, self._is_held, starts[1:], self._table)
        self._table = self._empty(np.cumsum(starts))
        ends = self._table.starts.copy()
        _place(design.X, design.index, design.bias, self._is_held, ends, self._table)


@jit
def _place(
    X: Any, index: Indices, bias: float, wanted: Floats, ends: Indices, out: Columns
) -> None:
    """Advance each wanted feature's end by its non-zeros, and store them if there is room."""
    last, has_room = len(wanted) - 1, len(out.rows) > 0
    for r in range(len(index)):
        for at in range(length(X, index[r])):
            column, value = entry(X, index[r], at)
            feature = np.uint64(column)
            if not has_room:
                ends[feature] += wanted[feature] & (value != 0)
            elif wanted[feature] & (value != 0):
                end = np.uint64(ends[feature])
                out.rows[end], out.values[end] = r, value
                ends[feature] += 1
        if wanted[last] and bias != 0:
            if has_room:
                out.rows[ends[last]], out.values[ends[last]] = r, bias
            ends[last] += 1


@jit
def _select(table: Columns, features: Floats, rows: Floats, out: Columns) -> None:
    """Count the entries of the marked features and rows, and store them if there is room. That
    needs room for one more."""
    end, has_room = np.uint64(0), len(out.rows) > 0
    for j in range(len(features)):
        first, last = table.starts[j], table.starts[j + 1]
        own, values = table.rows[first:last], table.values[first:last]
        for at in range(len(own) if features[j] else 0):
            if has_room:
                out.rows[end], out.values[end] = own[at], values[at]
            end += np.uint64(rows[own[at]])
        out.starts[j + 1] = end
