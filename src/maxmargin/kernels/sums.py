"""Weighted sums of kernel values, for any number of new rows."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.simd import aligned, padded
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, thread_count
from maxmargin.kernels.locality import localised, neighbourhood_order
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.tiles import MAX_ROWS, Destination, Operand, Points, Tiles, Weights, one_sum

Keep = Callable[[slice | Indices, Floats, Floats], None]
"""Takes some rows, their values (outputs × at least that many), and each row's kernel error."""

CHUNK_BYTES = 8 * 2**20
"""Of the rows, or of the values, that one task holds."""
_SHARED_BYTES = 16 * 2**20  # Larger layouts of the support vectors are redone by each task.
_VALUE_BYTES = 16 * 2**20  # the most that one task may hold
_FEW, _MANY = 24, 5000  # rows
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


class KernelSums:
    """``intercept + coefficients.T @ K(vectors, X)``.

    A vector register spans columns. So many rows are the columns of a sweep; for a few, the
    support vectors are, and their layout is kept for the next call.
    """

    def __init__(self, plan: KernelPlan, coefficients: Any, intercept: Floats) -> None:
        """The `plan` is on the vectors."""
        self._plan, self._coefficients = plan, coefficients
        self._intercept, self._size = intercept, plan.shape[0]
        self._order = np.arange(self._size)
        if (order := plan.arrangement(self._order)) is not None:
            self._order, coefficients = order, coefficients[order]
        starts = np.require(coefficients.indptr, np.int64, ("C", "A", "W"))
        targets = np.require(coefficients.indices, np.int64, ("C", "A", "W"))
        self._weights = Weights(
            starts, targets, np.require(coefficients.data, np.float64, ("C", "A", "W"))
        )
        self._only = coefficients.toarray().ravel() if len(intercept) == 1 else None
        self._columns: dict[Any, Operand] = {}

    @cached_property
    def _local(self) -> "KernelSums | None":
        plan = localised(self._plan, self._size)
        return KernelSums(plan, self._coefficients, self._intercept) if plan.is_local else None

    def evaluate(self, X: Matrix, keep: Keep, n_jobs: int | None, *, exact: bool) -> None:
        self._plan.kernel.check_domain(X)
        if X.shape[0] < _MANY or self._local is None:
            self._evaluate(X, None, keep, n_jobs, exact)
        else:
            order = neighbourhood_order(X, np.arange(X.shape[0]))
            self._local._evaluate(X, order, keep, n_jobs, exact)

    @cached_property
    def float32_error(self) -> float:
        """The bound on the error of a typical row's kernel values."""
        return float(self._plan.errors.mean()) * _FLOAT32_EPSILON

    def _evaluate(
        self, X: Matrix, order: Indices | None, keep: Keep, n_jobs: int | None, exact: bool
    ) -> None:
        plan, rows = self._plan, X.shape[0]
        tiles = plan.exact if exact else plan.fast
        work = tiles.cost * self._size * max(rows, 6)
        threads = thread_count(n_jobs) if work > 4 * WORTH_A_THREAD else 1
        least = 256 if plan.is_local else 2048  # Skipping tiles leaves a row little work.
        step = max(CHUNK_BYTES // max(tiles.row_bytes, 32 * len(self._intercept), least), 64)
        tasks = threads * -(-rows // (threads * step))
        step = padded(-(-rows // tasks))
        column_bytes = 8 * len(self._intercept)
        if step * column_bytes > _VALUE_BYTES:  # There are hundreds of classes.
            step = max(_VALUE_BYTES // column_bytes, 1)
            step -= step % (padded(1) if step >= padded(1) else 4 if step >= 4 else 1)
        width = max(4 * _VALUE_BYTES // (step * column_bytes), 1)
        height = min(max(CHUNK_BYTES // 8 // tiles.row_bytes, 96), MAX_ROWS)
        spans = [slice(at, min(at + height, self._size)) for at in range(0, self._size, height)]
        lay = partial(self._operand, tiles)

        def evaluate_part(at: int) -> None:
            part = slice(at, at + step) if order is None else order[at : at + step]
            points = plan.others(X if rows <= step and order is None else X[part])
            if rows <= _FEW or step < padded(1):
                values = self._few(tiles, points, pool)
            else:
                values = self._many(tiles, points, shared or map(lay, spans), pool)
            if tiles is plan.exact:
                keep(part, values, np.zeros(len(points.norms)))
            else:
                keep(part, values, plan.rounding(points) * _FLOAT32_EPSILON)

        size = tiles.row_bytes * self._size
        with ThreadPool(threads) as pool:
            shared = None
            if rows > step >= padded(1) and size <= _SHARED_BYTES:
                shared = pool.map(lay, spans, None if size > CHUNK_BYTES else 1)
            pool.map(evaluate_part, range(0, rows, step), width)

    def _many(
        self,
        tiles: Tiles,
        points: Points,
        operands: Iterable[tuple[Operand, Destination]],
        pool: ThreadPool,
    ) -> Floats:
        columns = tiles.columns(np.arange(len(points.norms)), points)
        # The spare cache line keeps the outputs from competing for the same cache sets.
        values = aligned((len(self._intercept), padded(columns.size) + 8), np.float64)
        values[:] = self._intercept[:, np.newaxis]
        for rows, destination in operands:
            tiles.sweep(rows, columns, destination, values, pool)
        return values

    def _operand(self, tiles: Tiles, span: slice) -> tuple[Operand, Destination]:
        rows = tiles.rows(self._order[span])
        if self._only is not None:
            return rows, one_sum(self._only[span], tiles.dtype)
        return rows, self._weights._replace(starts=self._weights.starts[span.start :])

    def _few(self, tiles: Tiles, points: Points, pool: ThreadPool) -> Floats:
        if tiles.dtype not in self._columns:
            self._columns[tiles.dtype] = tiles.columns(np.arange(self._size))
        rows = tiles.rows(np.arange(len(points.norms)), points)
        K = tiles.matrix(rows, self._columns[tiles.dtype], pool)
        values = self._intercept[:, np.newaxis].repeat(rows.size, axis=1)
        _weigh(K, self._weights, values)
        return values


@jit
def _weigh(K: Floats, weights: Weights, out: Floats) -> None:
    starts, targets, values = weights
    for r in range(0, len(K) - 3, 4):  # Four rows share a pass over the weights.
        for i in range(len(starts) - 1):
            k0, k1, k2, k3 = K[r, i], K[r + 1, i], K[r + 2, i], K[r + 3, i]
            for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                sums, value = out[np.uint64(targets[e]), r:], values[e]
                sums[0] += value * k0
                sums[1] += value * k1
                sums[2] += value * k2
                sums[3] += value * k3
    for r in range(len(K) - len(K) % 4, len(K)):
        for i in range(len(starts) - 1):
            for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                out[np.uint64(targets[e]), r] += values[e] * K[r, i]
