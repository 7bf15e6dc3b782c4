"""The Newton system (H + ridge · I) d = −gradient, where H is the Hessian of the loss.

Each system is solved by the method that is forecast to be the cheapest:

- Cholesky factorisation of the whole `HessianMatrix`.
- Conjugate gradients, with a block-diagonal preconditioner: a Cholesky factor for each output, from
  a sample of the rows.
- Conjugate gradients, with a diagonal (Jacobi) preconditioner.
- Conjugate gradients, preconditioned by the last whole factor, if the curvatures change smoothly.
"""

import math
from collections.abc import Callable

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import columns, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.design import Design
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver import hessian

Preconditioner = Callable[[Floats], Floats]
_SAMPLE = 6  # rows for each feature, in the sample of a block preconditioner
_FORCING = 0.1  # the share of the residual that conjugate gradients leave
_MOST_PRODUCTS = 300


class NewtonSystem:
    def __init__(self, problem: Problem, is_late: Callable[[], bool]) -> None:
        self._problem, self._outputs, self._is_late = problem, problem.loss.outputs, is_late
        self._matrix = hessian.HessianMatrix(problem)
        self._ridge = ridge_diagonal(problem)
        self._products = {"diagonal": 12 if problem.loss.is_piecewise else 4, "blocks": 4}
        """That each preconditioner last needed."""
        self._last = np.empty(0)
        self._factors: list[Floats] = []
        self._since_factors = 0.0  # nanoseconds
        self.spent = 0.0
        """Estimated nanoseconds of all its solves."""

    def solve(
        self, positions: Indices | None, curvatures: Floats, scale: float, residual: Floats
    ) -> Floats:
        """An approximate solution, for the right-hand side `residual`.

        The `curvatures` are of the rows at `positions`, or else of all. While a row stays on one
        piece of the loss, its curvature is in proportion to `scale`. Dividing by that lets the
        matrix and the factors be used again when σ changes.
        """
        rows, curvatures = hessian.curved_rows(curvatures)
        rows = rows if positions is None else positions[rows]
        curvatures /= scale
        design = self._problem.design.take(rows)
        residual, ridge = residual / scale, self._ridge / scale

        direct = self._matrix.cost(rows, curvatures)
        building, applying = self._block_costs(design)
        product = 60e3 + 1.5 * len(rows) * design.row_cost(self._outputs) + 12 * residual.size
        by_diagonal = (1 + self._products["diagonal"]) * product
        by_blocks = building + self._products["blocks"] * (product + applying)
        by_last = self._products.get("last", math.inf) * (product + self._last.size)
        # An exact step also saves iterations.
        if direct <= (1.7 if self._problem.loss.is_piecewise else 1.2) * min(
            by_diagonal, by_blocks, by_last
        ):
            self.spent += direct
            self._last = np.empty(0)  # Frees it first.
            matrix = self._matrix.at(rows, curvatures)
            factor = hessian.factorise(matrix, np.tile(ridge, self._outputs))
            if not self._problem.loss.is_piecewise:
                self._last, self._products["last"] = factor, 2
            return self._substitute([factor], residual)
        if by_last < min(by_diagonal, by_blocks):
            method, precondition = "last", lambda right: self._substitute([self._last], right)
        elif by_diagonal <= by_blocks:
            method, precondition = "diagonal", self._diagonal(design, curvatures, ridge)
        else:
            if self._since_factors > building:
                self._factors, self._since_factors = [], 0.0
            self.spent += 0 if self._factors else building
            method, precondition = "blocks", self._blocks(design, curvatures, ridge)
            product += applying
        most = int(min(_MOST_PRODUCTS, 1 + 2 * direct / product))
        solution, count = self._conjugate_gradients(
            design, curvatures, ridge, residual, precondition, most
        )
        self._products[method] = count
        self._since_factors += count * product
        self.spent += count * product
        return solution

    def _conjugate_gradients(
        self,
        design: Design,
        curvatures: Floats,
        ridge: Floats,
        residual: Floats,
        precondition: Preconditioner,
        most: int,
    ) -> tuple[Floats, int]:
        product, ridge = zeros_like(residual), ridge if residual.ndim == 1 else ridge[:, np.newaxis]

        def multiply(direction: Floats) -> Floats:
            design.pool.check()
            np.multiply(ridge, direction, out=product)
            design.add_hessian_product(curvatures, direction, product)
            return product

        def is_done(_: Floats, size: float, first: float) -> bool:
            return size <= _FORCING**2 * first

        solution, count = conjugate_gradients(
            multiply, precondition, residual, is_done, most, self._is_late
        )
        return solution if count else precondition(residual), count

    def _diagonal(self, design: Design, curvatures: Floats, ridge: Floats) -> Preconditioner:
        squares = zeros_like(curvatures, design.width)
        design.add_squares(hessian.row_diagonals(curvatures), squares)
        # One value for all classes keeps their sum at 0.
        diagonal = columns(squares, self._outputs).mean(axis=1)
        # With fewer rows than features most eigenvalues equal the ridge, and scaling would scatter
        # them. Only the features that stand far above a typical one are scaled.
        floor, rank = math.inf, max(len(curvatures), 1)
        for _ in range(5):
            floor = np.minimum(diagonal, floor).sum() / rank if rank < design.width else 0.0
        diagonal = np.maximum(diagonal, 1000 * floor) + ridge
        inverse = 1 / np.where(diagonal > 0, diagonal, 1)
        factors = inverse if curvatures.ndim == 1 else inverse[:, np.newaxis]
        return lambda residual: residual * factors

    def _block_costs(self, design: Design) -> tuple[float, float]:
        """Estimated nanoseconds to build the factors, and to apply them."""
        rows = min(_SAMPLE * design.width, len(design.index))
        needless = self._outputs == 1 and self._matrix.fits and 2 * rows > len(design.index)
        if needless or not hessian.fits(self._problem, self._outputs * design.width**2):
            return math.inf, math.inf
        sampling = 100e3 + 20 * len(design.index)
        each = sampling + rows * hessian.outer_cost(design) + hessian.factor_cost(design.width)
        return self._outputs * each, self._outputs * (5e3 + design.width**2)

    def _blocks(self, design: Design, curvatures: Floats, ridge: Floats) -> Preconditioner:
        def factor(weights: Floats) -> Floats:
            rows, weights = sample(weights, _SAMPLE * design.width)
            matrix = np.zeros((design.width, design.width))
            design.take(rows).add(hessian.add_outer, weights, 1.0, matrix)
            return hessian.factorise(matrix, ridge)

        if not self._factors:
            by_output = columns(hessian.row_diagonals(curvatures), self._outputs).T
            self._factors = design.pool.map(factor, list(by_output))
        return lambda residual: self._substitute(self._factors, residual)

    def _substitute(self, factors: list[Floats], residual: Floats) -> Floats:
        """Solve with factors that each take an equal share of the outputs."""
        parts = columns(residual, self._outputs).T.copy()
        for factor, part in zip(factors, parts.reshape(len(factors), -1), strict=True):
            hessian.substitute(factor, part)
        if self._outputs == 1:
            return parts.ravel()
        # Adding one vector to all classes' weights changes no loss.
        solution = zeros_like(residual)
        columns(solution, self._outputs)[:] = (parts - parts.mean(axis=0)).T
        return solution


def ridge_diagonal(problem: Problem) -> Floats:
    """The ridge of each feature's weights."""
    ridge = np.full(problem.design.width, problem.ridge)
    if problem.free_intercept:  # With no row on its margin, its curvature would be 0.
        ridge[-1] = min(1e-4 * problem.ridge / problem.typical_norm, 1e-8 * problem.cost.sum())
    return ridge


def conjugate_gradients(
    multiply: Callable[[Floats], Floats],
    precondition: Preconditioner,
    residual: Floats,
    is_done: Callable[[Floats, float, float], bool],
    most: int,
    is_late: Callable[[], bool],
) -> tuple[Floats, int]:
    """A solution for the right-hand side `residual`, which it changes, and the products it took.

    After each product, `is_done` is told the residual, and its squared size in the preconditioner's
    norm, now and at first.
    """
    solution, direction = zeros_like(residual), zeros_like(residual)
    direction[:] = precondition(residual)
    first = size = float(np.vdot(residual, direction))
    count = 0
    while count < most and size > 0:
        product = multiply(direction)
        quadratic = float(np.vdot(direction, product))
        if not quadratic > 0:
            break
        step = size / quadratic
        _advance(step, direction.ravel(), product.ravel(), solution.ravel(), residual.ravel())
        guess = precondition(residual)
        size, before, count = float(np.vdot(residual, guess)), size, count + 1
        if is_done(residual, size, first) or is_late():
            break
        direction *= size / before
        direction += guess
    return solution, count


def sample(weights: Floats, size: float) -> tuple[Indices, Floats]:
    """About `size` rows, drawn in proportion to their weights, and weights that make up for it."""
    if np.count_nonzero(weights) <= size:
        rows = weights.nonzero()[0]
        return rows, weights[rows]
    unit = weights.sum() / size
    rows = np.flatnonzero(weights > unit * np.random.default_rng(0).random(len(weights)))
    return rows, np.maximum(weights[rows], unit)


@jit
def _advance(step: float, direction: Floats, product: Floats, x: Floats, residual: Floats) -> None:
    for k in range(len(x)):
        x[k] += step * direction[k]
        residual[k] -= step * product[k]
