"""The Hessian of the loss as an explicit matrix, Σᵢ curvatureᵢ · xᵢᵀxᵢ, and its Cholesky factor."""

import math
from typing import Any

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import dot, is_zero, row, zeros
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin._core.simd import SHORT, load_short, store
from maxmargin.linear.design import Design
from maxmargin.linear.problem import Problem

_BLAS_FROM = 200  # features; below, BLAS spends its time on packing
_TILED_ROWS, _BLAS_ROWS = 64, 2048
_ALLOWANCE = 2**26  # bytes of matrices that any problem may have


def fits(problem: Problem, values: int) -> bool:
    """Whether matrices of this many values are in proportion to the data."""
    return 8 * values <= max(_ALLOWANCE, 2 * len(problem.cost) * problem.design.stored)


def room(problem: Problem) -> float:
    """How many float64 values a solver may hold: most of twice the data's size and 100 MB.

    Problems with one output share that, as a thread may be solving one for each class.
    """
    design, size = problem.design, 8
    if design.is_local:
        size = design.X.itemsize if design.is_dense else design.X.data.itemsize + 4
    sharing = design.pool.size - design.pool.spare if problem.loss.outputs == 1 else 1
    return float((85e6 + 1.8 * size * len(problem.cost) * design.stored) / 8 / sharing)


def curved_rows(curvatures: Floats) -> tuple[Indices, Floats]:
    """The positions of the rows that have curvature, and a copy of their curvatures."""
    rows = np.empty(len(curvatures), np.int64)
    rows = rows[: _find_curved(curvatures, rows)]
    return rows, curvatures.take(rows, axis=0)


class HessianMatrix:
    """The Hessian of the loss, as `add_outer` lays it out. Rows come in increasing order.

    With a piecewise loss, few rows change their curvature between steps. Only those are updated.
    """

    def __init__(self, problem: Problem) -> None:
        self._design, self._size = problem.design, problem.design.width * problem.loss.outputs
        self.fits = fits(problem, 3 * self._size**2)
        self._is_incremental = problem.loss.is_piecewise
        self._values = np.empty((0, 0))
        self._rows, self._curvatures = np.arange(0), np.empty(0)

    def cost(self, rows: Indices, curvatures: Floats) -> float:
        """Estimated nanoseconds of `at`, and of factorising the result."""
        if not self.fits:
            return math.inf
        # A matrix that can be updated repays part of its first cost later.
        changes, count = self._changes(rows, curvatures), len(rows) / (1 + self._is_incremental)
        count = count if changes is None else len(changes[0]) + len(changes[1])
        each = outer_cost(self._design, blocks_of(curvatures))
        each = min(each, _product_cost(self._design, self._size // self._design.width))
        return count * each + factor_cost(self._size)

    def at(self, rows: Indices, curvatures: Floats) -> Floats:
        design, changes = self._design, self._changes(rows, curvatures)
        if changes is None:
            self._values = np.zeros((self._size, self._size))
            design.take(rows).add(add_outer, curvatures, 1.0, self._values)
        else:
            gone, new = changes
            design.take(rows[new]).add(add_outer, curvatures[new], 1.0, self._values)
            design.take(self._rows[gone]).add(add_outer, self._curvatures[gone], -1.0, self._values)
        self._rows, self._curvatures = rows, curvatures
        return self._values

    def _changes(self, rows: Indices, curvatures: Floats) -> tuple[Indices, Indices] | None:
        """Which of the last rows to remove and which of these to add; None to start afresh."""
        if not self._is_incremental or len(self._rows) < 64:
            return None
        gone, new = np.ones(len(self._rows), bool), np.ones(len(rows), bool)
        _match(self._rows, self._curvatures, rows, curvatures, gone, new)
        removed, added = gone.nonzero()[0], new.nonzero()[0]
        return (removed, added) if len(removed) + len(added) < len(rows) else None


def row_diagonals(curvatures: Floats) -> Floats:
    """The diagonal of each row's Hessian by its scores."""
    if curvatures.ndim == 1:
        return curvatures
    totals = curvatures.sum(axis=1, keepdims=True) + 1e-300
    return np.asarray(curvatures * (1 - curvatures / totals))


def outer_cost(design: Design, blocks: float = 0.5) -> float:
    """Estimated nanoseconds to add one row's outer product to this many blocks. A block on the
    diagonal is half of one."""
    looped = blocks * (design.stored + 4) ** 2 * (0.6 if design.is_dense else 1.5)
    return design.building_cost() + (min(looped, _dense_cost(design)) if blocks == 0.5 else looped)


def _dense_cost(design: Design) -> float:
    return 15 + 1.5 * design.width + design.width**2 / 30


def _product_cost(design: Design, outputs: int) -> float:
    """Of one row in `_add_by_products`."""
    size = outputs * design.width
    return outputs * _dense_cost(design) + design.building_cost() + 20 + 4 * size + size**2 / 30


def factor_cost(size: int) -> float:
    return 30e3 + 8 * size**2 + size**3 / 70


def add_outer(design: Design, curvatures: Floats, sign: float, matrix: Floats) -> None:
    """Add `sign` times the Hessian that these curvatures give to the lower triangle of `matrix`.

    Its variables are the first output's weights, then the second's, and so on.
    """
    X, index, bias = design.X, design.index, design.bias
    if not len(index):
        return
    if curvatures.ndim == 1 and outer_cost(design) == _dense_cost(design) and len(index) > 16:
        _add_dense(design, curvatures, sign, matrix)
        return
    outputs, looped = len(matrix) // design.width, outer_cost(design, blocks_of(curvatures))
    if outputs > 1 and len(index) * (looped - _product_cost(design, outputs)) > 50e3 * outputs:
        _add_by_products(design, curvatures[:, :outputs], sign, matrix)
        return

    def work(part: slice, total: Floats) -> None:
        _add_outer(X, index[part], bias, curvatures[part], sign, design.width, total)

    design.sweep(work, looped, matrix)


def _add_by_products(design: Design, curvatures: Floats, sign: float, matrix: Floats) -> None:
    """One matrix product gives all blocks. Those on the diagonal are then made on their own, as
    their two terms would cancel."""
    width, size = design.width, len(matrix)
    shares = curvatures / np.sqrt(curvatures.sum(axis=1, keepdims=True) + 1e-300)
    blocks = [slice(at, at + width) for at in range(0, size, width)]
    kept, step = [matrix[at, at].copy() for at in blocks], max(256, 2**17 // size)

    def work(part: slice, total: Floats) -> None:
        rows, factors = design.index[part], shares[part]
        for at in range(0, len(rows), step):
            some = factors[at : at + step]
            tile = np.empty((len(some), width))
            _scale_rows(design.X, rows[at:], design.bias, np.ones(len(some)), width, tile)
            tile = (some[:, :, np.newaxis] * tile[:, np.newaxis]).reshape(len(some), size)
            (np.subtract if sign > 0 else np.add)(total, tile.T @ tile, out=total)

    design.sweep(work, _product_cost(design, len(blocks)), matrix, least=step)
    for at, block, own in zip(blocks, kept, row_diagonals(curvatures).T, strict=True):
        _add_dense(design, own.copy(), sign, block)
        matrix[at, at] = block


def _add_dense(design: Design, curvatures: Floats, sign: float, matrix: Floats) -> None:
    X, index, bias, width = design.X, design.index, design.bias, design.width

    def by_tiles(part: slice, total: Floats) -> None:
        buffer, sums = zeros(_TILED_ROWS, width), zeros(width + -width % SHORT, width)
        _add_tiles(X, index[part], bias, curvatures[part], width, buffer, sums)
        total += sign * sums[:width, :width]

    def by_blas(part: slice, total: Floats) -> None:
        rows, factors = index[part], curvatures[part]
        buffer = np.empty((min(_BLAS_ROWS, len(rows)), width))
        for at in range(0, len(rows), _BLAS_ROWS):
            block = buffer[: len(rows) - at]
            _scale_rows(X, rows[at:], bias, factors[at:], width, block)
            (np.add if sign > 0 else np.subtract)(total, block.T @ block, out=total)

    work = by_blas if width >= _BLAS_FROM else by_tiles
    design.sweep(work, _dense_cost(design), matrix, least=_BLAS_ROWS)


def blocks_of(curvatures: Floats) -> float:
    """The mean number of blocks that a row adds to."""
    if curvatures.ndim == 1 or not len(curvatures):
        return 0.5
    sample = curvatures[:: 1 + len(curvatures) // 64]
    return float(np.square(np.count_nonzero(sample, axis=1)).mean() / 2)


@jit
def _scale_rows(
    X: Any, index: Indices, bias: float, curvatures: Floats, width: int, out: Floats
) -> None:
    for r in range(len(out)):
        factor, target = math.sqrt(curvatures[r]), out[r]
        if length(X, index[r]) + 1 < width:
            for column in range(width):
                target[column] = 0
        for at in range(length(X, index[r])):
            column, value = entry(X, index[r], at)
            target[np.uint64(column)] = factor * value
        target[width - 1] = factor * bias


@jit
def _add_tiles(
    X: Any,
    index: Indices,
    bias: float,
    curvatures: Floats,
    width: int,
    buffer: Floats,
    sums: Floats,
) -> None:
    for first in range(0, len(index), len(buffer)):
        rows = buffer[: len(index) - first]
        _scale_rows(X, index[first:], bias, curvatures[first:], width, rows)
        for a in range(0, width, 4):
            for b in range(0, a + 4, SHORT):
                s0, s1 = load_short(sums, (a, b)), load_short(sums, (a + 1, b))
                s2, s3 = load_short(sums, (a + 2, b)), load_short(sums, (a + 3, b))
                for r in range(len(rows)):
                    x, part = row(rows, r), load_short(rows, (r, b))
                    s0, s1 = s0 + part * x[np.uint64(a)], s1 + part * x[np.uint64(a + 1)]
                    s2, s3 = s2 + part * x[np.uint64(a + 2)], s3 + part * x[np.uint64(a + 3)]
                store(sums, (a, b), s0)
                store(sums, (a + 1, b), s1)
                store(sums, (a + 2, b), s2)
                store(sums, (a + 3, b), s3)


@inline
def _add_block(
    X: Any, i: int, bias: float, factor: float, matrix: Floats, width: int, k: int, j: int
) -> None:
    count = length(X, i)
    for first in range(count + 1):
        feature, value = entry(X, i, first) if first < count else (width - 1, bias)
        line, scaled = row(matrix, k * width + feature), factor * value
        for second in range(min(first + 1, count) if k == j else count):
            column, other = entry(X, i, second)
            line[np.uint64(j * width + column)] += scaled * other
        if k != j or first == count:
            line[np.uint64(j * width + width - 1)] += scaled * bias


@jit
def _add_outer(
    X: Any, index: Indices, bias: float, curvatures: Floats, sign: float, width: int, matrix: Floats
) -> None:
    for r in range(len(index)):
        curvature, total = row(curvatures, r), 0.0
        if len(curvature) == 1:
            _add_block(X, index[r], bias, sign * curvature[0], matrix, width, 0, 0)
            continue
        for k in range(len(curvature)):
            total += curvature[k]
        for k in range(len(matrix) // width):  # After an overflow, the padding may not be 0.
            for j in range(k + 1 if curvature[k] else 0):
                if curvature[j]:
                    factor = sign * curvature[k] * ((k == j) - curvature[j] / total)
                    _add_block(X, index[r], bias, factor, matrix, width, k, j)


def factorise(matrix: Floats, diagonal: Floats) -> Floats:
    """The Cholesky factor of ``matrix + diag(diagonal)``, damped just enough to exist."""
    own, damping = matrix.diagonal().copy(), 1e-14
    whole = np.maximum(own, 0) + diagonal
    whole[whole == 0] = 1
    try:
        while True:
            np.fill_diagonal(matrix, whole * (1 + damping))
            try:
                return np.linalg.cholesky(matrix)
            except np.linalg.LinAlgError:
                damping *= 100
                if damping > 1:
                    return np.diag(np.sqrt(whole))
    finally:
        np.fill_diagonal(matrix, own)


@jit
def substitute(factor: Floats, x: Floats) -> None:
    """Replace x with the solution of ``factor @ factor.T @ solution = x``."""
    for i in range(len(x)):
        x[i] = (x[i] - dot(factor[i, :i], x)) / factor[i, i]
    for i in range(len(x) - 1, -1, -1):
        line = factor[i]
        x[i] = value = x[i] / line[i]
        for j in range(i):
            x[j] -= value * line[j]


@jit
def _find_curved(curvatures: Floats, out: Indices) -> int:
    count = 0
    for r in range(len(curvatures)):
        out[count] = r
        count += not is_zero(row(curvatures, r))
    return count


@jit
def _match(
    old: Indices,
    old_curvatures: Floats,
    rows: Indices,
    curvatures: Floats,
    gone: Floats,
    new: Floats,
) -> None:
    """Unmark the rows that both sorted lists have with the same curvatures."""
    at = 0
    for r in range(len(rows)):
        while at < len(old) - 1 and old[at] < rows[r]:
            at += 1
        same, before, now = old[at] == rows[r], row(old_curvatures, at), row(curvatures, r)
        for k in range(len(now)):
            same &= abs(before[k] - now[k]) <= 1e-14 * now[k]
        if same:
            gone[at] = new[r] = False
