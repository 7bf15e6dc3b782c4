"""The Hessian of the loss as a matrix: sums of the rows' outer products, and their factors."""

import math
from typing import Any

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import dot, row, zeros
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin._core.simd import SHORT, load_short, store
from maxmargin.linear.design import Design

_BLAS_FROM = 200  # features; below, BLAS spends its time on packing
_TILED_ROWS, _BLAS_ROWS = 64, 2048


def outer_cost(design: Design, blocks: float = 0.5) -> float:
    """Estimated nanoseconds to add one row's outer product to this many blocks. A block on the
    diagonal is half of one."""
    looped = blocks * (design.stored + 4) ** 2 * (0.6 if design.is_dense else 1.5)
    return min(looped, _dense_cost(design)) if blocks == 0.5 else looped


def _dense_cost(design: Design) -> float:
    return 15 + 1.5 * design.width + design.width**2 / 30


def factor_cost(size: int) -> float:
    return 30e3 + 8 * size**2 + size**3 / 70


def add_outer(design: Design, bends: Floats, sign: float, matrix: Floats) -> None:
    """Add `sign` times the Hessian that these bends give to the lower triangle of `matrix`.

    Its variables are the first output's weights, then the second's, and so on.
    """
    X, index, bias = design.X, design.index, design.bias
    if not len(index):
        return
    if bends.ndim == 1 and outer_cost(design) == _dense_cost(design) and len(index) > 16:
        _add_dense(design, bends, sign, matrix)
        return
    design.sweep(
        lambda part, total: _add_outer(
            X, index[part], bias, bends[part], sign, design.width, total
        ),
        outer_cost(design, blocks_of(bends)),
        matrix,
    )


def _add_dense(design: Design, bends: Floats, sign: float, matrix: Floats) -> None:
    X, index, bias, width = design.X, design.index, design.bias, design.width

    def by_tiles(part: slice, total: Floats) -> None:
        buffer, sums = zeros(_TILED_ROWS, width), zeros(width + -width % SHORT, width)
        _add_tiles(X, index[part], bias, bends[part], width, buffer, sums)
        total += sign * sums[:width, :width]

    def by_blas(part: slice, total: Floats) -> None:
        rows, factors = index[part], bends[part]
        buffer = np.empty((min(_BLAS_ROWS, len(rows)), width))
        for at in range(0, len(rows), _BLAS_ROWS):
            block = buffer[: len(rows) - at]
            _scale_rows(X, rows[at:], bias, factors[at:], width, block)
            (np.add if sign > 0 else np.subtract)(total, block.T @ block, out=total)

    work = by_blas if width >= _BLAS_FROM else by_tiles
    design.sweep(work, _dense_cost(design), matrix, least=_BLAS_ROWS)


def blocks_of(bends: Floats) -> float:
    """The mean number of blocks that a row adds to."""
    if bends.ndim == 1 or not len(bends):
        return 0.5
    return float(np.square(np.count_nonzero(bends[:: 1 + len(bends) // 64], axis=1)).mean() / 2)


@jit
def _scale_rows(
    X: Any, index: Indices, bias: float, bends: Floats, width: int, out: Floats
) -> None:
    for r in range(len(out)):
        factor, target = math.sqrt(bends[r]), out[r]
        if length(X, index[r]) + 1 < width:
            for column in range(width):
                target[column] = 0
        for at in range(length(X, index[r])):
            column, value = entry(X, index[r], at)
            target[np.uint64(column)] = factor * value
        target[width - 1] = factor * bias


@jit
def _add_tiles(
    X: Any, index: Indices, bias: float, bends: Floats, width: int, buffer: Floats, sums: Floats
) -> None:
    for first in range(0, len(index), len(buffer)):
        rows = buffer[: len(index) - first]
        _scale_rows(X, index[first:], bias, bends[first:], width, rows)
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
    X: Any, index: Indices, bias: float, bends: Floats, sign: float, width: int, matrix: Floats
) -> None:
    for r in range(len(index)):
        bend, total = row(bends, r), 0.0
        if len(bend) == 1:
            _add_block(X, index[r], bias, sign * bend[0], matrix, width, 0, 0)
            continue
        for k in range(len(bend)):
            total += bend[k]
        for k in range(len(bend)):
            for j in range(k + 1 if bend[k] else 0):
                if bend[j]:
                    factor = sign * bend[k] * ((k == j) - bend[j] / total)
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
