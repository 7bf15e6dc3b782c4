"""Where a ranking's weights live, in features or in a kernel's rows, and its Newton systems there.

A system is (I + XᵀSLX)p = r, with L the Laplacian of a band of pairs and S a stiffness for each of
the band's rows. S is constant within a query, so SL is symmetric.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from maxmargin._core.rows import Floats, Indices, Matrix, copy_rows, stored_bytes
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool
from maxmargin.linear.design import Design
from maxmargin.linear.solver.gram import factor_cost, factorise, substitute
from maxmargin.ranking.queries import Band

_LARGEST_SYSTEM = 4096  # A factorisation cannot see Ctrl-C.
_COPY_BYTES = 2**28  # of the band's rows as a dense matrix, unless X itself is as large
_BLOCK = 32  # columns in one sweep
_MOST_ROUNDS, _FEWEST_ROUNDS = 1000, 8  # of conjugate gradients
_STEEP = 1e7  # a stiffness times the product of two rows
_PRICE_OF_ACCURACY = 50e6  # nanoseconds of a step

Map = Callable[[Floats], Floats]
Factorisation = Callable[[Band, Floats, Floats], Floats]


class RankSpace(ABC):
    """A point stands for weights w. X has the rows of the queries, in their order."""

    def __init__(self, size: int, magnitude: float, pool: ThreadPool) -> None:
        """`size` is that of a point, and `magnitude` about that of the product of two rows."""
        self.size, self.magnitude, self.pool = size, magnitude, pool
        self._rounds = _FEWEST_ROUNDS  # what conjugate gradients are expected to need

    @abstractmethod
    def scores(self, point: Floats) -> Floats:
        """Xw."""

    @abstractmethod
    def image(self, factors: Floats) -> Floats:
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
        """`scores` and `image`, on these rows alone."""

    @abstractmethod
    def _gram(self, rows: Indices) -> Floats: ...

    @abstractmethod
    def _costs(self, rows: int) -> tuple[float, float]:
        """Estimated nanoseconds of both restricted maps, and of `_gram`."""

    def solve(
        self, band: Band, stiffness: Floats, r: Floats, goal: float, is_late: Callable[[], bool]
    ) -> Floats:
        """By conjugate gradients, until they prove slower than a factorisation. `goal` is the
        squared length of the residual at which they stop."""
        if not len(band.rows):
            return r
        cost, direct = self._direct(band, stiffness)
        round_cost = 40e3 + self._costs(len(band.rows))[0] + _sweep_cost(band, 8)
        affordable = cost / round_cost
        if affordable > self._rounds:
            rounds = int(min(affordable, _MOST_ROUNDS))
            p, used = self._iterate(band, stiffness, r, goal, rounds, is_late)
            self._rounds = max(used if used < rounds else 4 * used, _FEWEST_ROUNDS)
            if used < rounds or math.isinf(cost):
                return p
        return direct(band, stiffness, r)

    def _direct(self, band: Band, stiffness: Floats) -> tuple[float, Factorisation]:
        """The cheapest factorisation, after its estimated nanoseconds."""
        rows = len(band.rows)
        cost = self._costs(rows)[1] + _sweep_cost(band, rows) + 2 * factor_cost(rows)
        return cost if rows <= _LARGEST_SYSTEM else math.inf, self._among_rows

    def _among_rows(self, band: Band, stiffness: Floats, r: Floats) -> Floats:
        """p = r − Xᵀz, where (I + SLXXᵀ)z = SLXr."""
        scores, image = self._restricted(band.rows)
        matrix = self._gram(band.rows)

        def bend(part: slice) -> None:
            matrix[:, part] = stiffness[:, np.newaxis] * band.laplacian(matrix[:, part])

        self._by_blocks(bend, len(matrix), _sweep_cost(band, len(matrix)))
        # Where the identity is lost in the rounding, the matrix would be singular.
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-14) + 1)
        return r - image(np.linalg.solve(matrix, stiffness * band.laplacian(scores(r))))

    def _by_blocks(self, work: Callable[[slice], None], columns: int, cost: float) -> None:
        parts = [slice(at, at + _BLOCK) for at in range(0, columns, _BLOCK)]
        self.pool.map(work, parts, 1 + int(cost / (5 * WORTH_A_THREAD)))

    def _scales(self, band: Band, stiffness: Floats) -> Floats | None:
        """A diagonal preconditioner."""
        return None

    def _iterate(
        self,
        band: Band,
        stiffness: Floats,
        r: Floats,
        goal: float,
        rounds: int,
        is_late: Callable[[], bool],
    ) -> tuple[Floats, int]:
        (scores, image), scales = self._restricted(band.rows), self._scales(band, stiffness)
        p, r = np.zeros(self.size), r.copy()
        direction, size = np.zeros(self.size), math.inf
        for used in range(rounds):
            self.pool.check()
            square = self.inner(r, r)
            if used and (not square > goal or is_late()):
                return p, used
            scaled, last = r if scales is None else r / scales, size
            size = square if scales is None else self.inner(r, scaled)
            if not size > 0:
                return p, used
            direction *= size / last
            direction += scaled
            bent = image(stiffness * band.laplacian(scores(direction)))
            bent += direction
            curvature = self.inner(direction, bent)
            if not curvature > 0:
                return p, used
            p += size / curvature * direction
            r -= size / curvature * bent
        return p, rounds


def largest(X: Matrix) -> float:
    """The largest absolute value, without a copy of X."""
    values = X.data if sp.issparse(X) else X
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _sweep_cost(band: Band, columns: int) -> float:
    return len(band.rows) * columns * (2 + 0.8 * math.log2(band.height))


class Features(RankSpace):
    """A point is w, and then a 0 for the constant feature that a `Design` has."""

    def __init__(self, X: Matrix, rows: Indices, pool: ThreadPool) -> None:
        super().__init__(X.shape[1] + 1, min(largest(X), 1e150) ** 2, pool)
        self._X, self._design = X, Design.of(X, rows, 0.0, pool)
        self._all = _Rows(self._design)

    def scores(self, point: Floats) -> Floats:
        return self._all.scores(point)

    def image(self, factors: Floats) -> Floats:
        return self._all.image(factors)

    def inner(self, a: Floats, b: Floats) -> float:
        return float(a @ b)

    def _restricted(self, rows: Indices) -> tuple[Map, Map]:
        part = _Rows(self._design.take(rows))
        return part.scores, part.image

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
        shares = np.bincount(self._X.indices) / self._X.shape[0]
        return self.size / 30, 10 + 3 * float(shares @ shares)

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

    def _direct(self, band: Band, stiffness: Floats) -> tuple[float, Factorisation]:
        rows, other = len(band.rows), super()._direct(band, stiffness)
        if self.size > _LARGEST_SYSTEM or not self._fits_dense(rows):
            return other
        cost = self._forming_cost(band) + factor_cost(self.size)
        # Among the rows, p is lost to cancellation if they outnumber the features or are steep.
        if cost < _PRICE_OF_ACCURACY and stiffness.max() * self.magnitude > _STEEP:
            return min(cost, other[0]), self._among_features
        return (cost, self._among_features) if cost < other[0] or rows > self.size else other

    def _forming_cost(self, band: Band) -> float:
        return _sweep_cost(band, self.size) + len(band.rows) * self.size * (3 + self.size / 30)

    def _among_features(self, band: Band, stiffness: Floats, r: Floats) -> Floats:
        X, matrix = self._dense(band.rows), np.zeros((self.size - 1, self.size - 1))

        def fill(part: slice) -> None:
            bent = band.laplacian(X[:, part])
            bent *= stiffness[:, np.newaxis]
            matrix[part.start :, part] = X[:, part.start :].T @ bent

        self._by_blocks(fill, len(matrix), self._forming_cost(band))
        p = r.copy()
        substitute(factorise(matrix, np.ones(len(matrix))), p[:-1])
        return p

    def _scales(self, band: Band, stiffness: Floats) -> Floats | None:
        if 2 * len(band.rows) < self.size:  # Most eigenvalues are 1, and scales would scatter them.
            return None
        return 1 + _Rows(self._design.take(band.rows)).squares(stiffness * band.degrees)


class _Rows:
    """Products with rows in any order. They are read as they lie in memory, which is quicker."""

    def __init__(self, design: Design) -> None:
        self._order = np.argsort(design.index)
        self._design = design.take(self._order)

    def scores(self, weights: Floats) -> Floats:
        out = np.empty(len(self._order))
        out[self._order] = self._design.scores(weights)
        return out

    def image(self, factors: Floats) -> Floats:
        out = np.zeros(self._design.width)
        self._design.add_image(factors[self._order], out)
        return out

    def squares(self, factors: Floats) -> Floats:
        out = np.zeros(self._design.width)
        self._design.add_squares(factors[self._order], out)
        return out


class Expansions(RankSpace):
    """A point is the coefficients β of the rows and then Kβ, so that an inner product is cheap."""

    def __init__(self, K: Floats, pool: ThreadPool) -> None:
        super().__init__(2 * len(K), largest(K.diagonal()), pool)
        self._K, self._rows = K, _Rows(Design.of(K, np.arange(len(K)), 0.0, pool))

    def scores(self, point: Floats) -> Floats:
        return point[len(self._K) :]

    def image(self, factors: Floats) -> Floats:
        return np.concatenate([factors, self._rows.image(factors)[:-1]])

    def inner(self, a: Floats, b: Floats) -> float:
        return float(a[: len(self._K)] @ self.scores(b))

    def safe_square(self, point: Floats) -> float:
        # If K has a low rank and C is huge, βᵀKβ is what little is left of very large terms.
        coefficients = point[: len(self._K)]
        doubt = 1e-15 * self.magnitude * float(coefficients @ coefficients)
        return abs(self.inner(point, point)) + doubt

    def exact(self, point: Floats) -> Floats:
        return self.image(point[: len(self._K)])

    def _restricted(self, rows: Indices) -> tuple[Map, Map]:
        def image(factors: Floats) -> Floats:
            return self.image(np.bincount(rows, factors, len(self._K)))

        return lambda point: self.scores(point)[rows], image

    def _gram(self, rows: Indices) -> Floats:
        return self._K[np.ix_(rows, rows)]

    def _costs(self, rows: int) -> tuple[float, float]:
        return 0.6 * rows * len(self._K), 5.0 * rows**2
