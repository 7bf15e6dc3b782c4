"""Newton's linear systems, each solved in the way that has lately been the cheapest.

- Directly, from the whole matrix, which follows the rows whose bends change.
- By conjugate gradients, with a factor for each output from a sample of the rows.
- By conjugate gradients, with the diagonal.
"""

import math
from collections.abc import Callable

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import columns, is_zero, row, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.design import Design
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver import gram

Preconditioner = Callable[[Floats], Floats]
_SAMPLE = 6  # rows for each feature
_FORCING = 0.1  # the share of the residual that conjugate gradients leave
_MOST_PRODUCTS = 300
_ALLOWANCE = 2**26  # bytes of matrices that any problem may have


def fits(problem: Problem, values: int) -> bool:
    """Whether matrices of this many values are in proportion to the data."""
    return 8 * values <= max(_ALLOWANCE, 2 * len(problem.cost) * problem.design.stored)


def bent_rows(bends: Floats) -> tuple[Indices, Floats]:
    """The positions of the rows that have curvature, and a copy of their bends."""
    rows = np.empty(len(bends), np.int64)
    rows = rows[: _find_bent(bends, rows)]
    return rows, bends.take(rows, axis=0)


class Matrix:
    """The Hessian of the loss, as `gram.add_outer` lays it out. Rows come in increasing order."""

    def __init__(self, problem: Problem) -> None:
        self._design, self._size = problem.design, problem.design.width * problem.loss.outputs
        self.fits = fits(problem, 3 * self._size**2)
        self._follows = problem.loss.is_piecewise
        self._values = np.empty((0, 0))
        self._rows, self._bends = np.arange(0), np.empty(0)

    def cost(self, rows: Indices, bends: Floats) -> float:
        """Estimated nanoseconds of `at`, and of factorising the result."""
        if not self.fits:
            return math.inf
        # A matrix that can follow the rows repays part of its first cost later.
        changes, count = self._changes(rows, bends), len(rows) / (1 + self._follows)
        count = count if changes is None else len(changes[0]) + len(changes[1])
        each = gram.outer_cost(self._design, gram.blocks_of(bends))
        return count * each + gram.factor_cost(self._size)

    def at(self, rows: Indices, bends: Floats) -> Floats:
        design, changes = self._design, self._changes(rows, bends)
        if changes is None:
            self._values = np.zeros((self._size, self._size))
            design.take(rows).add(gram.add_outer, bends, 1.0, self._values)
        else:
            gone, new = changes
            design.take(rows[new]).add(gram.add_outer, bends[new], 1.0, self._values)
            design.take(self._rows[gone]).add(gram.add_outer, self._bends[gone], -1.0, self._values)
        self._rows, self._bends = rows, bends
        return self._values

    def _changes(self, rows: Indices, bends: Floats) -> tuple[Indices, Indices] | None:
        """Which of the last rows to remove and which of these to add; None to start afresh."""
        if not self._follows or len(self._rows) < 64:
            return None
        gone, new = np.ones(len(self._rows), bool), np.ones(len(rows), bool)
        _match(self._rows, self._bends, rows, bends, gone, new)
        removed, added = gone.nonzero()[0], new.nonzero()[0]
        return (removed, added) if len(removed) + len(added) < len(rows) else None


class Hessian:
    def __init__(self, problem: Problem, is_late: Callable[[], bool]) -> None:
        self._problem, self._outputs, self._is_late = problem, problem.loss.outputs, is_late
        self._matrix = Matrix(problem)
        self._ridge = np.full(problem.design.width, problem.ridge)
        if problem.free_intercept:  # With no row on its margin, nothing else bends it.
            slight = 1e-4 * problem.ridge / problem.typical_norm
            self._ridge[-1] = min(slight, 1e-8 * problem.cost.sum())
        self._products = {"diagonal": 12, "blocks": 4}  # that each preconditioner last needed
        self._factors: list[Floats] = []
        self._since_factors = 0.0  # nanoseconds

    def solve(
        self, positions: Indices | None, bends: Floats, scale: float, residual: Floats
    ) -> Floats:
        """About H⁻¹ `residual`. The rows at `positions`, or else all, have these bends.

        While rows stay on one piece of the loss, their bends are in proportion to `scale`.
        """
        rows, bends = bent_rows(bends)
        rows = rows if positions is None else positions[rows]
        bends /= scale
        design = self._problem.design.take(rows)
        residual, ridge = residual / scale, self._ridge / scale

        direct, (building, applying) = self._matrix.cost(rows, bends), self._block_costs(design)
        product = 60e3 + 1.5 * len(rows) * design.row_cost(self._outputs) + 12 * residual.size
        by_diagonal = (1 + self._products["diagonal"]) * product
        by_blocks = building + self._products["blocks"] * (product + applying)
        # An exact step also saves iterations.
        if direct <= 1.7 * min(by_diagonal, by_blocks):
            factor = gram.factorise(self._matrix.at(rows, bends), np.tile(ridge, self._outputs))
            return self._substitute([factor], residual)
        if by_diagonal <= by_blocks:
            way, precondition = "diagonal", self._diagonal(design, bends, ridge)
        else:
            if self._since_factors > building:
                self._factors, self._since_factors = [], 0.0
            way, precondition = "blocks", self._blocks(design, bends, ridge)
            product += applying
        most = int(min(_MOST_PRODUCTS, 1 + 2 * direct / product))
        solution, count = self._iterate(design, bends, ridge, residual, precondition, most)
        self._products[way] = count
        self._since_factors += count * product
        return solution

    def _iterate(
        self,
        design: Design,
        bends: Floats,
        ridge: Floats,
        residual: Floats,
        precondition: Preconditioner,
        most: int,
    ) -> tuple[Floats, int]:
        solution, image = zeros_like(residual), zeros_like(residual)
        direction, ridge = (
            zeros_like(residual),
            ridge if residual.ndim == 1 else ridge[:, np.newaxis],
        )
        direction[:] = precondition(residual)
        first = size = float(np.vdot(residual, direction))
        count = 0
        while count < most and size > _FORCING**2 * first and not (count and self._is_late()):
            design.pool.check()
            np.multiply(ridge, direction, out=image)
            design.add_curvature(bends, direction, image)
            curvature = float(np.vdot(direction, image))
            if not curvature > 0:
                break
            _advance(
                size / curvature,
                direction.ravel(),
                image.ravel(),
                solution.ravel(),
                residual.ravel(),
            )
            guess = precondition(residual)
            size, before, count = float(np.vdot(residual, guess)), size, count + 1
            direction *= size / before
            direction += guess
        return solution if count else direction, count

    def _diagonal(self, design: Design, bends: Floats, ridge: Floats) -> Preconditioner:
        squares = zeros_like(bends, design.width)
        design.add_squares(own_bends(bends), squares)
        # One value for all classes keeps their sum at 0.
        diagonal = columns(squares, self._outputs).mean(axis=1)
        # With fewer rows than features most eigenvalues equal the ridge, and scaling would scatter
        # them. Only the features that stand far above a typical one are scaled.
        floor, rank = math.inf, max(len(bends), 1)
        for _ in range(5):
            floor = np.minimum(diagonal, floor).sum() / rank if rank < design.width else 0.0
        diagonal = np.maximum(diagonal, 1000 * floor) + ridge
        inverse = 1 / np.where(diagonal > 0, diagonal, 1)
        factors = inverse if bends.ndim == 1 else inverse[:, np.newaxis]
        return lambda residual: residual * factors

    def _block_costs(self, design: Design) -> tuple[float, float]:
        """Estimated nanoseconds to build the factors, and to apply them."""
        sample = min(_SAMPLE * design.width, len(design.index))
        needless = self._outputs == 1 and self._matrix.fits and 2 * sample > len(design.index)
        if needless or not fits(self._problem, self._outputs * design.width**2):
            return math.inf, math.inf
        each = (
            100e3
            + 20 * len(design.index)
            + sample * gram.outer_cost(design)
            + gram.factor_cost(design.width)
        )
        return self._outputs * each, self._outputs * (5e3 + design.width**2)

    def _blocks(self, design: Design, bends: Floats, ridge: Floats) -> Preconditioner:
        def factor(weights: Floats) -> Floats:
            rows, weights = _sample(weights, _SAMPLE * design.width)
            matrix = np.zeros((design.width, design.width))
            design.take(rows).add(gram.add_outer, weights, 1.0, matrix)
            return gram.factorise(matrix, ridge)

        if not self._factors:
            self._factors = design.pool.map(
                factor, list(columns(own_bends(bends), self._outputs).T)
            )
        return lambda residual: self._substitute(self._factors, residual)

    def _substitute(self, factors: list[Floats], residual: Floats) -> Floats:
        """Solve with factors that each take an equal share of the outputs."""
        parts = columns(residual, self._outputs).T.copy()
        for factor, part in zip(factors, parts.reshape(len(factors), -1), strict=True):
            gram.substitute(factor, part)
        if self._outputs == 1:
            return parts.ravel()
        # Adding one vector to all classes' weights changes no loss.
        solution = zeros_like(residual)
        columns(solution, self._outputs)[:] = (parts - parts.mean(axis=0)).T
        return solution


def own_bends(bends: Floats) -> Floats:
    """The curvature of each output by itself."""
    if bends.ndim == 1:
        return bends
    return np.asarray(bends * (1 - bends / (bends.sum(axis=1, keepdims=True) + 1e-300)))


def _sample(weights: Floats, size: float) -> tuple[Indices, Floats]:
    """About `size` rows, drawn in proportion to their weights, and weights that make up for it."""
    if np.count_nonzero(weights) <= size:
        rows = weights.nonzero()[0]
        return rows, weights[rows]
    unit = weights.sum() / size
    rows = np.flatnonzero(weights > unit * np.random.default_rng(0).random(len(weights)))
    return rows, np.maximum(weights[rows], unit)


@jit
def _advance(step: float, direction: Floats, image: Floats, x: Floats, residual: Floats) -> None:
    for k in range(len(x)):
        x[k] += step * direction[k]
        residual[k] -= step * image[k]


@jit
def _find_bent(bends: Floats, out: Indices) -> int:
    count = 0
    for r in range(len(bends)):
        out[count] = r
        count += not is_zero(row(bends, r))
    return count


@jit
def _match(
    old: Indices, old_bends: Floats, rows: Indices, bends: Floats, gone: Floats, new: Floats
) -> None:
    """Unmark the rows that both sorted lists have with the same bends."""
    at = 0
    for r in range(len(rows)):
        while at < len(old) - 1 and old[at] < rows[r]:
            at += 1
        same, before, now = old[at] == rows[r], row(old_bends, at), row(bends, r)
        for k in range(len(now)):
            same &= abs(before[k] - now[k]) <= 1e-14 * now[k]
        if same:
            gone[at] = new[r] = False
