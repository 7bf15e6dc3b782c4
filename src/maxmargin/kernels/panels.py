"""Tiles for up to about a thousand features: a register-blocked product fused with the kernel.

The columns are transposed once into panels, one vector wide. A BLAS call would repack them for
every sweep, and write its product to memory before the kernel function could read it.
"""

from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.jit import generic, jit, types
from maxmargin._core.memory import claim, complete, completed, prefetch, task_queue
from maxmargin._core.rows import (
    Floats,
    Indices,
    copy_rows,
    entry,
    length,
    prefetch_row,
    prefetch_start,
    sparse_rows,
)
from maxmargin._core.simd import aligned, lanes, load, padded, scratch, splat, store, value, width
from maxmargin._core.threads import LONGEST_CALL, WORTH_A_THREAD, ThreadPool
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.tiles import Destination, Operand, Points, Tiles, finish, term

_BLOCK = 6  # rows that share one load
HEIGHT = 4 * _BLOCK
"""Rows in a tile."""
_RUN = 32  # panels in a task, at most
_TOGETHER_BYTES = 2**17
_TASK_BYTES = 2**20  # of panels that are laid out in a call
_STRETCH = 128  # features whose lines of a panel stay in the first-level cache
_AHEAD = 8  # rows


class PanelTiles(Tiles):
    """Dense rows against dense panels."""

    def __init__(self, points: Points, formula: Formula, dtype: Any) -> None:
        super().__init__(points, formula, dtype)
        self._features = points.matrix.shape[1]
        self._centre = np.zeros(self._features) if points.centre is None else points.centre
        self.row_bytes = (self._features + 1) * self.dtype.itemsize
        self.cost = (self._work() + 24) * self.dtype.itemsize / 200

    def _work(self) -> float:
        return float(self._features)

    def _lay_rows(self, points: Points, index: Indices) -> Any:
        out = np.empty((len(index) + -len(index) % _BLOCK, self._features), self.dtype)
        out[len(index) :] = 0
        copy_rows(points.data, index, self._centre, out)
        return out

    def _lay_columns(self, points: Points, index: Indices, pool: ThreadPool) -> Floats:
        count = lanes(self.dtype)
        panels = aligned((padded(len(index)) // count, self._features, count), self.dtype)
        step = max(1, _TASK_BYTES // (count * self.row_bytes))

        def transpose(at: int) -> None:
            part = np.ascontiguousarray(index[at * count : (at + step) * count])
            _transpose(points.data, part, self._centre, panels[at : at + step])

        pool.map(transpose, range(0, len(panels), step))
        return panels

    def sweep(
        self, rows: Operand, columns: Operand, to: Destination, out: Floats, pool: ThreadPool
    ) -> None:
        panels = columns.values
        panel_cost = self.cost * rows.size * panels.shape[2]
        step = max(pool.size, int(pool.size * LONGEST_CALL / panel_cost))
        for start in range(0, len(panels), step):
            pool.check()
            count = min(step, len(panels) - start)
            helpers = min(pool.spare, int(count * panel_cost / WORTH_A_THREAD / 2))
            run = max(1, min(_RUN, count // (8 * helpers + 1)))
            # Memory takes long stretches of a row faster, so stored panels go side by side.
            together = _TOGETHER_BYTES // panels[0].nbytes if isinstance(to, np.ndarray) else 1
            call = partial(
                _sweep_panels, self.formula, rows.values, rows.shifts, panels, columns.shifts,
                to, out, task_queue(), start, start + count, run, max(together, 1),
            )  # fmt: skip
            if helpers:
                pool.share(call, helpers)
            else:
                call(True)


class SparsePanelTiles(PanelTiles):
    """Sparse rows against dense panels: the work is that of a row's non-zeros."""

    def _work(self) -> float:
        return float(4 * self.points.matrix.nnz / self.points.matrix.shape[0])

    def _lay_rows(self, points: Points, index: Indices) -> Any:
        return sparse_rows(points.data, index, self.dtype)


@generic
def _fill_panel(X: Any, index: Any, first: Any, centre: Any, panel: Any) -> Any:
    def dense(X, index, first, centre, panel):  # type: ignore[no-untyped-def]
        count = min(width(panel), len(index) - first)
        for start in range(0, len(panel), _STRETCH):
            lines, own = panel[start : start + _STRETCH], centre[start:]
            for lane in range(count):
                later = value(index, min(first + lane + _AHEAD, len(index) - 1))
                for k in range(start, start + len(lines) + 7, 8):
                    prefetch(X, later * X.shape[1] + k)
                source, column = X[value(index, first + lane), start:], np.uint64(lane)
                for k in range(len(lines)):
                    lines[k, column] = source[k] - own[k]

    def sparse(X, index, first, centre, panel):  # type: ignore[no-untyped-def]
        for k in range(len(panel)):
            store(panel, (k, 0), splat(panel, -centre[k]))
        for lane in range(min(width(panel), len(index) - first)):
            prefetch_start(X, value(index, min(first + lane + 2 * _AHEAD, len(index) - 1)))
            prefetch_row(X, value(index, min(first + lane + _AHEAD, len(index) - 1)))
            i = value(index, first + lane)
            for e in range(length(X, i)):
                k, x = entry(X, i, e)
                panel[np.uint64(k), lane] = x - value(centre, k)

    return dense if isinstance(X, types.Array) else sparse


@jit
def _transpose(X: Any, index: Indices, centre: Floats, panels: Floats) -> None:
    """Lay out ``X[index] - centre``, subtracted in float64 and then rounded."""
    for p in range(len(panels)):
        panel, first = panels[p], p * width(panels)
        if first + width(panels) > len(index):
            for k in range(len(panel)):
                store(panel, (k, 0), splat(panel, 0))
        if first < len(index):
            _fill_panel(X, index, first, centre, panel)


@generic
def sum_tile(formula: Any, rows: Any, first: Any, count: Any, panel: Any, tile: Any) -> Any:
    def dense(formula, rows, first, count, panel, tile):  # type: ignore[no-untyped-def]
        for r in range(0, count, _BLOCK):
            i = first + r
            s0 = s1 = s2 = s3 = s4 = s5 = splat(tile, 0)
            for k in range(len(panel)):
                z = load(panel, (k, 0))
                s0 = s0 + term(formula, value(rows, (i, k)), z)
                s1 = s1 + term(formula, value(rows, (i + 1, k)), z)
                s2 = s2 + term(formula, value(rows, (i + 2, k)), z)
                s3 = s3 + term(formula, value(rows, (i + 3, k)), z)
                s4 = s4 + term(formula, value(rows, (i + 4, k)), z)
                s5 = s5 + term(formula, value(rows, (i + 5, k)), z)
            store(tile, (r, 0), s0)
            store(tile, (r + 1, 0), s1)
            store(tile, (r + 2, 0), s2)
            store(tile, (r + 3, 0), s3)
            store(tile, (r + 4, 0), s4)
            store(tile, (r + 5, 0), s5)

    def sparse(formula, rows, first, count, panel, tile):  # type: ignore[no-untyped-def]
        for r in range(count):
            # The processor cannot foresee these loads, so each row asks for some of the next panel.
            if first + r < len(panel):
                for lane in range(0, width(panel), 64 // panel.itemsize):
                    prefetch(panel, (len(panel) + first + r) * width(panel) + lane)
            total, starts = splat(tile, 0), rows.indptr
            for e in range(value(starts, first + r), value(starts, first + r + 1)):
                z = load(panel, (value(rows.indices, e), 0))
                total = total + term(formula, value(rows.data, e), z)
            store(tile, (r, 0), total)

    return dense if isinstance(rows, types.Array) else sparse


@jit
def _sweep_panels(
    formula: Formula,
    rows: Any,
    row_shifts: Floats,
    panels: Floats,
    column_shifts: Floats,
    to: Destination,
    out: Floats,
    queue: Indices,
    start: int,
    stop: int,
    run: int,
    together: int,
    wait: bool,
) -> None:
    """A task is a `run` of the panels from `start` to `stop`."""
    tile = scratch(panels, HEIGHT)
    while True:
        own = start + run * claim(queue)
        if own >= stop:
            break
        end = min(own + run, stop)
        while own < end:
            done = min(own + together, end)
            for first in range(0, len(row_shifts), HEIGHT):
                count = min(HEIGHT, len(row_shifts) - first)
                for panel in range(own, done):
                    at = panel * width(panels)
                    sum_tile(formula, rows, first, count, panels[panel], tile)
                    finish(formula, tile[:count], row_shifts, first, column_shifts, at, to, out)
            own = done
        complete(queue)
    while wait and start + run * completed(queue) < stop:
        pass
