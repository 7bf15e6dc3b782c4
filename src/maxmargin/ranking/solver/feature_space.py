"""The space of a ranking's weights, and its Newton systems.

The Hessian is I + XᵀSLX. L is the Laplacian of the graph of the pairs in the band. S is diagonal,
and has the curvature of the smoothed hinge, cost / width, for each of the band's rows. That is
constant within a query, so SL is symmetric. A system with this matrix is solved by conjugate
gradients, or by a factorisation whose size is the number of the band's rows or of the features.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from maxmargin._core.rows import Floats, Indices, Matrix, copy_rows, largest, stored_bytes
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool
from maxmargin.linear.design import Design
from maxmargin.linear.solver.hessian import factor_cost, factorise, substitute
from maxmargin.ranking.queries import Band

_LARGEST_SYSTEM = 4096  # A factorisation cannot see Ctrl-C.
_COPY_BYTES = 2**28  # of the band's rows as a dense matrix, unless X itself is as large
_BLOCK = 32  # columns in one sweep
_MOST_ROUNDS, _FEWEST_ROUNDS = 1000, 8  # of conjugate gradients
_ILL_CONDITIONED = 1e7  # a curvature times the product of two rows
_PRICE_OF_ACCURACY = 50e6  # the nanoseconds that a step may take for the better factorisation

Map = Callable[[Floats], Floats]
Factorisation = Callable[[Band, Floats, Floats], Floats]


class FeatureSpace(ABC):
    """A *point* is a vector that stands for w. X has the rows of the queries, in their order."""

    def __init__(self, size: int, magnitude: float, pool: ThreadPool, limits: Limits) -> None:
        """`size` is that of a point, and `magnitude` about that of the product of two rows."""
        self.size, self.magnitude, self.pool = size, magnitude, pool
        self._limits = limits
        self._rounds = _FEWEST_ROUNDS  # what conjugate gradients are expected to need

    @abstractmethod
    def scores(self, point: Floats) -> Floats:
        """Xw."""

    @abstractmethod
    def combination(self, factors: Floats) -> Floats:
        """The point Xᵀ·factors."""

    @abstractmethod
    def inner(self, a: Floats, b: Floats) -> float: ...

    def safe_square(self, point: Floats) -> float:
        """‖w‖², erring on the large side, for a lower bound that can be trusted."""
        return self.inner(point, point)

    def exact(self, point: Floats) -> Floats:
        """The point as a model would have it, without the rounding errors of its history."""
        return point

    @abstractmethod
    def _restricted(self, rows: Indices) -> tuple[Map, Map]:
        """`scores` and `combination`, on these rows alone."""

    @abstractmethod
    def _gram(self, rows: Indices) -> Floats: ...

    @abstractmethod
    def _costs(self, rows: int) -> tuple[float, float]:
        """Estimated nanoseconds of both restricted maps, and of `_gram`."""

    def solve(self, band: Band, curvatures: Floats, r: Floats, goal: float) -> Floats:
        """Solve (I + XᵀSLX)p = r by conjugate gradients, unless a factorisation proves faster.

        `goal` is the squared length of the residual at which they stop.
        """
        if not len(band.rows):
            return r
        cost, direct = self._direct(band, curvatures)
        round_cost = 40e3 + self._costs(len(band.rows))[0] + _sweep_cost(band, 8)
        affordable = cost / round_cost
        if affordable > self._rounds:
            rounds = int(min(affordable, _MOST_ROUNDS))
            p, used = self._conjugate_gradients(band, curvatures, r, goal, rounds)
            self._rounds = max(used if used < rounds else 4 * used, _FEWEST_ROUNDS)
            if used < rounds or math.isinf(cost):
                return p
        return direct(band, curvatures, r)

    def _direct(self, band: Band, curvatures: Floats) -> tuple[float, Factorisation]:
        """The cheapest factorisation, after its estimated nanoseconds."""
        rows = len(band.rows)
        cost = self._costs(rows)[1] + _sweep_cost(band, rows) + 2 * factor_cost(rows)
        return cost if rows <= _LARGEST_SYSTEM else math.inf, self._solve_by_rows

    def _solve_by_rows(self, band: Band, curvatures: Floats, r: Floats) -> Floats:
        """By the Woodbury identity: p = r − Xᵀz, where (I + SLXXᵀ)z = SLXr."""
        scores, combination = self._restricted(band.rows)
        matrix = self._gram(band.rows)

        def multiply(part: slice) -> None:
            matrix[:, part] = curvatures[:, np.newaxis] * band.laplacian(matrix[:, part])

        self._by_blocks(multiply, len(matrix), _sweep_cost(band, len(matrix)))
        # Where the identity is lost in the rounding, the matrix would be singular.
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-14) + 1)
        try:
            z = np.linalg.solve(matrix, curvatures * band.laplacian(scores(r)))
        except np.linalg.LinAlgError:  # No step is possible, and the solve will report a stall.
            return 0 * r
        return r - combination(z)

    def _projected(self, band: Band, curvatures: Floats, X: Floats) -> Floats:
        """The lower triangle of XᵀSLX, for any features X of the band's rows."""
        matrix = np.zeros((X.shape[1], X.shape[1]))

        def fill(part: slice) -> None:
            product = band.laplacian(X[:, part])
            product *= curvatures[:, np.newaxis]
            matrix[part.start :, part] = X[:, part.start :].T @ product

        self._by_blocks(fill, len(matrix), _forming_cost(band, len(matrix)))
        return matrix

    def _by_blocks(self, work: Callable[[slice], None], columns: int, cost: float) -> None:
        parts = [slice(at, at + _BLOCK) for at in range(0, columns, _BLOCK)]
        self.pool.map(work, parts, 1 + int(cost / (5 * WORTH_A_THREAD)))

    def _preconditioner(self, band: Band, curvatures: Floats) -> Floats | None:
        """A diagonal preconditioner."""
        return None

    def _conjugate_gradients(
        self, band: Band, curvatures: Floats, r: Floats, goal: float, rounds: int
    ) -> tuple[Floats, int]:
        scores, combination = self._restricted(band.rows)
        scales = self._preconditioner(band, curvatures)
        p, r = np.zeros(self.size), r.copy()
        direction, size = np.zeros(self.size), math.inf
        for used in range(rounds):
            self.pool.check()
            square = self.inner(r, r)
            if used and (not square > goal or time.monotonic() > self._limits.deadline):
                return p, used
            scaled, last = r if scales is None else r / scales, size
            size = square if scales is None else self.inner(r, scaled)
            if not size > 0:
                return p, used
            direction *= size / last
            direction += scaled
            product = combination(curvatures * band.laplacian(scores(direction)))
            product += direction
            curvature = self.inner(direction, product)
            if not curvature > 0:
                return p, used
            p += size / curvature * direction
            r -= size / curvature * product
        return p, rounds


def _sweep_cost(band: Band, columns: int) -> float:
    return len(band.rows) * columns * (2 + 0.8 * math.log2(band.most_levels))


def _forming_cost(band: Band, features: int) -> float:
    return _sweep_cost(band, features) + len(band.rows) * features * (3 + features / 30)


class ExplicitFeatures(FeatureSpace):
    """For the linear kernel. A point is w, and then a 0 for the constant feature of a `Design`."""

    def __init__(self, X: Matrix, rows: Indices, pool: ThreadPool, limits: Limits) -> None:
        super().__init__(X.shape[1] + 1, min(largest(X), 1e150) ** 2, pool, limits)
        self._X, self._design = X, Design.of(X, rows, 0.0, pool)
        self._all = _Rows(self._design)

    def scores(self, point: Floats) -> Floats:
        return self._all.scores(point)

    def combination(self, factors: Floats) -> Floats:
        return self._all.combination(factors)

    def inner(self, a: Floats, b: Floats) -> float:
        return float(a @ b)

    def _restricted(self, rows: Indices) -> tuple[Map, Map]:
        part = _Rows(self._design.take(rows))
        return part.scores, part.combination

    def _fits_dense(self, rows: int) -> bool:
        return 8 * rows * self.size <= max(_COPY_BYTES, 2 * stored_bytes(self._X))

    def _dense(self, rows: Indices) -> Floats:
        out = np.empty((len(rows), self.size - 1))
        copy_rows(self._design.X, self._design.index[rows], np.zeros(self.size - 1), out)
        return out

    @cached_property
    def _product_costs(self) -> tuple[float, float]:
        """Estimated nanoseconds of the product of two rows: as dense ones, and as sparse ones."""
        if self._design.is_dense:
            return self.size / 30, math.inf
        densities = np.bincount(self._X.indices) / self._X.shape[0]
        return self.size / 30, 10 + 3 * float(densities @ densities)

    def _gram(self, rows: Indices) -> Floats:
        dense, sparse = self._product_costs
        if self._design.is_dense or (dense < sparse and self._fits_dense(len(rows))):
            part = self._dense(rows)
            return np.asarray(part @ part.T)
        part = sp.csr_array(self._X[self._design.index[rows]], dtype=np.float64)
        return np.asarray((part @ part.T).toarray())

    def _costs(self, rows: int) -> tuple[float, float]:
        maps = rows * self._design.row_cost(1) + 5 * self.size
        return maps, rows**2 * min(self._product_costs)

    def _direct(self, band: Band, curvatures: Floats) -> tuple[float, Factorisation]:
        rows, other = len(band.rows), super()._direct(band, curvatures)
        if self.size > _LARGEST_SYSTEM or not self._fits_dense(rows):
            return other
        cost = _forming_cost(band, self.size) + factor_cost(self.size)
        # By rows, p is lost to cancellation if they outnumber the features, or S is large.
        if cost < _PRICE_OF_ACCURACY and curvatures.max() * self.magnitude > _ILL_CONDITIONED:
            return min(cost, other[0]), self._solve_by_features
        return (cost, self._solve_by_features) if cost < other[0] or rows > self.size else other

    def _solve_by_features(self, band: Band, curvatures: Floats, r: Floats) -> Floats:
        matrix, p = self._projected(band, curvatures, self._dense(band.rows)), r.copy()
        substitute(factorise(matrix, np.ones(len(matrix))), p[:-1])
        return p

    def _preconditioner(self, band: Band, curvatures: Floats) -> Floats | None:
        if 2 * len(band.rows) < self.size:  # Most eigenvalues are 1, and scales would scatter them.
            return None
        return 1 + _Rows(self._design.take(band.rows)).squares(curvatures * band.degrees)


class _Rows:
    """Products with rows in any order. They are read as they lie in memory, which is quicker."""

    def __init__(self, design: Design) -> None:
        self._order = np.argsort(design.index)
        self._design = design.take(self._order)

    def scores(self, weights: Floats) -> Floats:
        out = np.empty(len(self._order))
        out[self._order] = self._design.scores(weights)
        return out

    def combination(self, factors: Floats) -> Floats:
        out = np.zeros(self._design.width)
        self._design.add_transposed(factors[self._order], out)
        return out

    def squares(self, factors: Floats) -> Floats:
        out = np.zeros(self._design.width)
        self._design.add_squares(factors[self._order], out)
        return out
