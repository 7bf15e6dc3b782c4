"""The space of a ranking's weights under a kernel, in a bounded amount of memory.

With A = SL as in `feature_space`, Newton's direction is p = r − Xᵀz, where z = Au and

    u + KAu = Xr

on the band's rows. Conjugate gradients solve this in the inner product of A, with products by
tiles. The preconditioner has FFᵀ in the place of K, where F comes from randomly pivoted Cholesky
(Díaz, Epperly, Frangella, Tropp and Webber, 2023). The products are in float32 for as long as
iterative refinement makes up for that.
"""

import math
import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gram import Gram, is_worth_caching, zero_sums
from maxmargin.kernels.low_rank import pivoted_cholesky
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.row_cache import READ_COST
from maxmargin.linear.solver.hessian import factorise, substitute
from maxmargin.ranking.queries import Band
from maxmargin.ranking.solver.feature_space import Factorisation, FeatureSpace, Map

_ALLOWANCE = 16 * 2**20  # bytes that F, or a factorisation, may take beyond its share of the cache
_MOST_PIVOTS = 1024
_DRIFT = 1e3  # how much larger than a fresh product's the rounding errors of Kβ may grow
_FORCING = 0.01  # the fraction of a step's decrease that its error may cost
_REFINEMENT = 1e-9  # the fraction of its squared error that float32 can hope to leave


class KernelFeatures(FeatureSpace):
    """A point is the rows' coefficients β and then Kβ, so that an inner product is cheap.

    The cache is shared equally by the rows of K, the band's own matrix, and F.
    """

    def __init__(
        self, plan: KernelPlan, rows: Indices, cache_bytes: float, pool: ThreadPool, limits: Limits
    ) -> None:
        self._plan, self._rows, self._share = plan, rows, cache_bytes / 3
        self._whole = Gram(plan, rows, pool, self._share, shared=True)
        self._whole.set_precision(exact=True)
        blocks = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / 64))
        self._diagonal = np.concatenate([self._whole.exact_block(b).diagonal() for b in blocks])
        super().__init__(2 * len(rows), float(np.abs(self._diagonal).max()), pool, limits)
        self._is_stored = is_worth_caching(plan.exact) and 8 * padded(len(rows)) ** 2 <= self._share
        self._is_exact = self._is_stored or plan.fast is plan.exact
        self._travelled = 0.0  # the total length of the factors in all products

    def scores(self, point: Floats) -> Floats:
        return point[len(self._rows) :]

    def combination(self, factors: Floats) -> Floats:
        self._travelled += math.sqrt(factors @ factors)
        return np.concatenate([factors, _product(self._whole, factors)])

    def inner(self, a: Floats, b: Floats) -> float:
        return float(a[: len(self._rows)] @ self.scores(b))

    def safe_square(self, point: Floats) -> float:
        # If K has a low rank and C is huge, βᵀKβ is what little is left of very large terms.
        coefficients = point[: len(self._rows)]
        doubt = 1e-15 * self.magnitude * float(coefficients @ coefficients)
        return abs(self.inner(point, point)) + doubt

    def exact(self, point: Floats) -> Floats:
        coefficients = point[: len(self._rows)]
        if self._travelled <= _DRIFT * math.sqrt(coefficients @ coefficients):
            return point
        return np.concatenate([coefficients, _product(self._whole, coefficients)])

    def _restricted(self, rows: Indices) -> tuple[Map, Map]:
        def combination(factors: Floats) -> Floats:
            return self.combination(np.bincount(rows, factors, len(self._rows)))

        return lambda point: self.scores(point)[rows], combination

    def _gram(self, rows: Indices) -> Floats:
        out = aligned((len(rows), padded(len(rows))), np.float64)
        self._whole.block(rows, out)
        return out[:, : len(rows)]

    def _costs(self, rows: int) -> tuple[float, float]:
        exact = 8 * READ_COST if self._is_stored else self._plan.exact.cost
        return rows**2 * (self._value_cost + 0.3), rows**2 * (exact + 2)

    @property
    def _value_cost(self) -> float:
        """Of a kernel value in a round of conjugate gradients, if the band's matrix is cached."""
        tiles = self._plan.exact if self._is_exact else self._plan.fast
        return min(tiles.cost, 5 * READ_COST * tiles.dtype.itemsize)

    def _direct(self, band: Band, curvatures: Floats) -> tuple[float, Factorisation]:
        cost, method = super()._direct(band, curvatures)
        return cost if 16 * len(band.rows) ** 2 <= self._share + _ALLOWANCE else math.inf, method

    def _conjugate_gradients(
        self, band: Band, curvatures: Floats, r: Floats, goal: float, rounds: int
    ) -> tuple[Floats, int]:
        def stiffness(values: Floats) -> Floats:
            return np.asarray(curvatures * band.laplacian(values))

        def is_solved(error: float) -> bool:
            # The error bounds the loss of decrease. Times a curvature, it is about the gradient's.
            decrease = max(square - float(z @ (first + residual)), 1e-15 * square)
            return not error > min(_FORCING * decrease, 10 * goal / magnification)

        scores, combination = self._restricted(band.rows)
        precondition, multiply = self._preconditioner_of(band, curvatures), self._multiplier(band)
        square, magnification = self.inner(r, r), 1 + float(curvatures.max()) * self.magnitude
        first, p, used, started = scores(r), r, 0, math.inf
        u, z = np.zeros((2, len(first)))
        while used < rounds and time.monotonic() <= self._limits.deadline:
            residual = scores(p) - u
            error = float(residual @ (pulled := stiffness(residual)))
            if used and (self._is_exact or is_solved(error / 4)):
                break
            if error > started / 100:
                self._is_exact = True
                multiply = self._multiplier(band)
            direction, size, started, before = 0 * u, math.inf, error, z.copy()
            while used < rounds:
                self.pool.check()
                used, scaled = used + 1, precondition(residual, pulled)
                last, size = size, float(scaled @ pulled)
                direction = scaled + size / last * direction
                factors = stiffness(direction)
                product = direction + multiply(factors)
                curvature = float(factors @ product)
                if not (size > 0 and curvature > 0):
                    break
                u += size / curvature * direction
                z += size / curvature * factors
                residual -= size / curvature * product
                error = float(residual @ (pulled := stiffness(residual)))
                is_rough = not self._is_exact and error < _REFINEMENT * started
                if is_rough or is_solved(error) or time.monotonic() > self._limits.deadline:
                    break
            p = p - combination(z - before)
        return p, used

    def _multiplier(self, band: Band) -> Map:
        """The product with the band's kernel matrix."""
        if self._is_stored:
            rows, size = band.rows, len(self._rows)
            return lambda factors: _product(self._whole, np.bincount(rows, factors, size))[rows]
        gram = Gram(self._plan, self._rows[band.rows], self.pool, self._share, shared=True)
        gram.set_precision(exact=self._is_exact)
        return lambda factors: _product(gram, factors)

    @cached_property
    def _factor(self) -> Floats:
        """Fᵀ. Its first rows are a coarser factor."""
        size, rng = len(self._rows), np.random.default_rng(0)
        room = int((self._share + _ALLOWANCE) / (12 * size))
        most = max(min(_MOST_PIVOTS, size // 4 + 32, room), 1)
        factor = pivoted_cholesky(self._plan, self._rows, most, 1e-10, rng, self.pool).factor
        return factor if len(factor) else np.zeros((1, size))

    def _preconditioner_of(
        self, band: Band, curvatures: Floats
    ) -> Callable[[Floats, Floats], Floats]:
        """From v and Av, the inverse of I + FFᵀA / shift times v.

        The shift is about an eigenvalue of the system without FFᵀ. F has as many columns as make
        this cost a fraction of the rounds.
        """
        rank = 32 + int(math.sqrt(5 * self._rounds * len(band.rows) * self._value_cost))
        F = self._factor[:rank].T[band.rows]
        missed = (self._diagonal[band.rows] - np.einsum("ij,ij->i", F, F)).clip(0)
        shift = 1 + float(np.mean(curvatures * band.degrees * missed))
        factor = factorise(self._projected(band, curvatures, F), np.full(F.shape[1], shift))

        def precondition(values: Floats, pulled: Floats) -> Floats:
            weights = pulled @ F
            substitute(factor, weights)
            return np.asarray(values - F @ weights)

        return precondition


def _product(gram: Gram, factors: Floats) -> Floats:
    """K·factors. In one update, a cache that is too small keeps the rows that it has."""
    out, support = zero_sums(1, len(factors)).ravel(), np.flatnonzero(factors)
    if len(support):
        gram.update(support, factors[support], out)
    return out[: len(factors)]
