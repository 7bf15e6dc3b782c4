"""The Newton system of the interior-point method, (H + ridge · I) d = right.

H is a sum of terms h · aaᵀ, where a is a row of X in the weights of one class, less the same row in
those of another. The h of the terms on a margin grow without limit, and the others fall to 0.
Conjugate gradients solve the system, with one of two preconditioners:

- `_Whole`: the matrix itself, from the heaviest terms and a sample of the others.
- `_Split`, where few terms are on a margin or that matrix is too large. It has the heaviest terms
  exactly, by the Woodbury identity. The others lose their coupling of the classes, which leaves a
  block for each class; or if X is wide, only its diagonal. The number of heavy terms grows whenever
  conjugate gradients cost more than that would.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.outputs import columns, zeros, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.design import Design
from maxmargin.linear.losses.pieces import Curvature
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver import hessian
from maxmargin.linear.solver.cholesky import Cholesky
from maxmargin.linear.solver.newton_system import conjugate_gradients, ridge_diagonal, sample

_SAMPLE = 5  # rows for each feature, in the sample of a block
_GROWTH = 1.3
_ARRAYS = 24  # of rows × outputs, that the method holds at once
_USUAL, _MOST_PRODUCTS = 8, 200  # products in a solve


class _Shape:
    """Which preconditioners fit in memory, and their estimated costs in nanoseconds."""

    def __init__(self, problem: Problem) -> None:
        self._problem, rows, outputs = problem, len(problem.cost), problem.loss.outputs
        design, width, free = problem.design, problem.design.width, max(outputs - 1, 1)
        room = hessian.room(problem) - _ARRAYS * rows * (outputs + 2)
        self.rank = free * min(rows, width)
        """About the most terms that can be on a margin."""
        self.whole, outer = math.inf, hessian.outer_cost(design)
        if Cholesky.values(free * width) + 4 * width**2 < room:
            pairs = max(outputs * free // 2, 1)
            terms = min(rows * free, pairs * (_sample_size(width) + 2 * width))
            pairs *= 80_000 + 5 * width**2
            self.whole = terms * outer + pairs + _factor_cost(free * width)

        blocks = outputs * Cholesky.values(width) + 4 * width**2
        self.has_blocks = width < 2 * rows and blocks < room
        self._width = width if self.has_blocks else 1.5 * design.stored
        room -= blocks * self.has_blocks
        each = 200 + 2 * self._width * min(1, 4 / outputs)
        self.most = int(min(math.sqrt(each**2 + 2 * max(room, 0)) - each, rows * free))
        each = min(rows, _sample_size(width) + 2 * width) * outer + _factor_cost(width)
        self._block_cost = outputs * (200e3 + each) if self.has_blocks else problem.pass_cost
        self.likely = min(self.rank, int(rows * free**0.2))
        """A guess at the heavy terms that the last steps need."""

    def building(self, heavy: int) -> float:
        whitening = self.has_blocks * heavy * self._width**2 / 15
        each = 8 + self._width / (40 if self.has_blocks or self._problem.design.is_dense else 5)
        products = heavy**2 * each * min(1, 4 / self._problem.loss.outputs)
        return self._block_cost + whitening + products + _factor_cost(heavy)

    def product(self, heavy: int) -> float:
        problem = self._problem
        blocks = self.has_blocks * problem.loss.outputs * (40e3 + problem.design.width**2)
        return 150e3 + 3 * problem.pass_cost + 8 * problem.values_by_row + blocks + heavy**2 / 2

    def split(self) -> float:
        """Of a typical step with `_Split`."""
        if self.most < 0.5 * self.likely:
            return math.inf
        heavy = min(self.most, self.likely)
        return self.building(heavy) + 20 * self.product(heavy)


def _factor_cost(size: int) -> float:
    return 100e3 + 10 * size**2 + size**3 / 110


def _sample_size(width: int) -> int:
    return max(_SAMPLE * width, 2000)


def step_cost(problem: Problem) -> float:
    """Estimated nanoseconds of the systems of one step; infinite if they do not fit in memory."""
    shape = _Shape(problem)
    return min(shape.split(), shape.whole + 8 * (80e3 + 2 * problem.pass_cost))


class InteriorSystem:
    def __init__(self, problem: Problem, is_late: Callable[[], bool]) -> None:
        self._problem, self._is_late, self._shape = problem, is_late, _Shape(problem)
        self._outputs, self._ridge = problem.loss.outputs, ridge_diagonal(problem)
        self._precondition: Any = None
        self._is_whole = self._shape.whole < self._shape.split()
        self._heavy, self._excess = min(self._shape.most, self._shape.likely // 5), 0
        """The heavy terms, and the products beyond the usual since they were last chosen."""

    def set(self, curvature: Curvature) -> None:
        shape, self._curvature = self._shape, curvature
        if self._excess * shape.product(self._heavy) > self._price():
            self._heavy = self._more(min(shape.rank, shape.most))
        self._build()

    def _more(self, most: int) -> int:
        return max(self._heavy, min(int(_GROWTH * self._heavy) + 20, most))

    def _price(self) -> float:
        """Estimated nanoseconds that more heavy terms would add to a step."""
        shape = self._shape
        return shape.building(self._more(shape.most)) - shape.building(self._heavy)

    def _build(self) -> None:
        self._precondition, self._excess = None, 0  # Frees the last one first.
        design, shape, heavy = self._problem.design, self._shape, self._heavy
        self._is_whole |= shape.whole < shape.building(heavy)
        if self._is_whole:
            self._precondition = _Whole(design, self._curvature, self._ridge)
        else:
            self._precondition = _Split(design, self._curvature, self._ridge, shape, heavy)

    def solve(self, right: Floats, start: Floats, error: float, residual: float) -> Floats:
        """From `start`, until the squared residual is at most `residual`, and at most `error` in
        the preconditioner's norm."""
        shape, solution = self._shape, start.copy()

        def is_done(left: Floats, size: float, _: float) -> bool:
            return size <= error and float(np.vdot(left, left)) <= residual

        while True:
            most, is_largest = _MOST_PRODUCTS, self._is_whole or self._heavy >= shape.most
            if not is_largest:
                most = min(
                    most, 4 * _USUAL + int(shape.building(self._heavy) / shape.product(self._heavy))
                )
            left = right - self._multiply(solution) if solution.any() else right.copy()
            change, count = conjugate_gradients(
                self._multiply, self._precondition, left, is_done, most, self._is_late
            )
            solution += change
            self._excess += max(count - _USUAL, 0)
            if count < most or is_largest:
                return solution
            self._heavy = self._more(shape.most)  # Repeated rows may need more than the rank.
            self._build()

    def _multiply(self, direction: Floats) -> Floats:
        design = self._problem.design
        design.pool.check()
        scores, out = design.scores(direction), np.ascontiguousarray((direction.T * self._ridge).T)
        table = columns(scores, self._outputs)
        table[:] = self._curvature.times(table)
        design.add_transposed(scores, out)
        return out


def _heaviest(h: Floats, count: int) -> tuple[Indices, Floats]:
    """The flat positions of up to `count` of the greatest values, and a copy without them."""
    light, count = h.copy(), min(count, int(np.count_nonzero(h > 1e-200)))
    terms = np.sort(np.argpartition(h.ravel(), -count)[h.size - count :])
    light.ravel()[terms] = 0
    return terms, light


def _gram(design: Design, rows: Indices, weights: Floats) -> Floats:
    """The lower triangle of Σ weight · xᵀx, from the heaviest rows and a sample of the others."""
    if len(rows) > _sample_size(design.width) + 2 * design.width:
        heavy, light = _heaviest(weights, 2 * design.width)
        drawn, light = sample(light, _sample_size(design.width))
        rows, weights = rows[np.append(heavy, drawn)], np.append(weights[heavy], light)
    matrix = np.zeros((design.width, design.width))
    design.take(rows).add(hessian.add_outer, weights, 1.0, matrix)
    return matrix


class _Whole:
    """With several classes, its variables are the differences from the last class's weights."""

    def __init__(self, design: Design, curvature: Curvature, ridge: Floats) -> None:
        self._outputs, width = curvature.h.shape[1], design.width
        free = max(self._outputs - 1, 1)
        terms = np.flatnonzero(curvature.h)
        weights = curvature.h.ravel()[terms]
        self._factor = Cholesky(free * width, design.pool)
        if curvature.centres is None:
            self._factor.add(0, 0, _gram(design, terms, weights))
            self._factor.factorise(ridge)
            return
        rows, classes = np.divmod(terms, self._outputs)
        ends = np.sort([classes, curvature.centres[rows]], axis=0)
        pairs = ends[1] * self._outputs + ends[0]
        order = np.argsort(pairs, kind="stable")
        starts = pairs[order].searchsorted(np.arange(self._outputs**2 + 1))
        for k in range(self._outputs):
            for j in range(k):
                own = order[starts[k * self._outputs + j] : starts[k * self._outputs + j + 1]]
                block = _gram(design, rows[own], weights[own])
                self._factor.add(j * width, j * width, block)
                if k < free:
                    self._factor.add(k * width, k * width, block)
                    block = np.where(np.tri(width, dtype=bool), block, block.T)
                    np.fill_diagonal(block, block.diagonal() + ridge / self._outputs)
                    self._factor.add(k * width, j * width, np.negative(block, out=block))
        self._factor.factorise(np.tile(ridge * free / self._outputs, free))

    def __call__(self, right: Floats) -> Floats:
        if self._outputs == 1:
            return self._factor.solve(right)
        out, free = zeros_like(right), self._outputs - 1
        given, table = columns(right, self._outputs), columns(out, self._outputs)
        centred = (given - given.mean(axis=1, keepdims=True))[:, :free]
        table[:, :free] = self._factor.solve(centred.T.ravel()).reshape(free, -1).T
        table -= table.mean(axis=1, keepdims=True)
        return out


class _Split:
    def __init__(
        self, design: Design, curvature: Curvature, ridge: Floats, shape: _Shape, heavy: int
    ) -> None:
        self._outputs, (terms, light) = curvature.h.shape[1], _heaviest(curvature.h, heavy)
        rows, self._classes = np.divmod(terms, self._outputs)
        self._heavy, self._centres = design.take(rows), None
        if curvature.centres is not None:
            self._centres = curvature.centres[rows]
            light[np.arange(len(light)), curvature.centres] = light.sum(axis=1)

        self._blocks: list[Cholesky] = []
        if shape.has_blocks:
            for weights in light.T:
                matrix = _gram(design, np.arange(len(weights)), weights.copy())
                self._blocks.append(Cholesky.of(matrix, ridge, design.pool))
        else:
            weights, squares = zeros(len(light), self._outputs), zeros(len(ridge), self._outputs)
            columns(weights, self._outputs)[:] = light
            design.add_squares(weights, squares)
            self._diagonal = columns(squares, self._outputs) + ridge[:, np.newaxis]
        self._capacitance = Cholesky(len(terms), design.pool)
        for k in range(self._outputs):
            signs = 1.0 * (self._classes == k) - (self._centres == k)
            if len(places := np.flatnonzero(signs)):
                self._capacitance.add_gram(places, self._whitened(places, signs[places], k))
        self._capacitance.factorise(1 / curvature.h.ravel()[terms])

    def _whitened(self, places: Indices, signs: Floats, k: int) -> Any:
        """These heavy terms' parts in class k, times the inverse of the root of its block."""
        design = self._heavy.take(places)
        out = design.matrix(is_dense=bool(self._blocks))
        if sp.issparse(out):
            roots = np.sqrt(self._diagonal[out.indices, k])
            out.data *= np.repeat(signs, np.diff(out.indptr)) / roots
            return out
        out *= signs[:, np.newaxis]
        if not self._blocks:
            return np.divide(out, np.sqrt(self._diagonal[:, k]), out=out)
        parts = np.array_split(out, 1 + len(out) // 256)
        design.pool.map(lambda part: self._blocks[k].forward(part.T), parts)
        return out

    def _solve_light(self, right: Floats) -> Floats:
        out = zeros_like(right)
        given, table = columns(right, self._outputs), columns(out, self._outputs)
        if not self._blocks:
            np.divide(given, self._diagonal, out=table)
        for k, block in enumerate(self._blocks):
            table[:, k] = block.solve(given[:, k])
        return out

    def __call__(self, right: Floats) -> Floats:
        out, terms = self._solve_light(right), np.arange(len(self._classes))
        if len(terms):
            scores = self._heavy.scores(out)
            table = columns(scores, self._outputs)
            along = table[terms, self._classes]
            if self._centres is not None:
                along -= table[terms, self._centres]
            along, table[:] = self._capacitance.solve(along), 0
            table[terms, self._classes] = along
            if self._centres is not None:
                table[terms, self._centres] = -along
            self._heavy.add_transposed(scores, correction := zeros_like(right))
            out -= self._solve_light(correction)
        if self._outputs > 1:  # Adding one vector to all classes' weights changes no loss.
            table = columns(out, self._outputs)
            table -= table.mean(axis=1, keepdims=True)
        return out
