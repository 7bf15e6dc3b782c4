"""Solving one machine again and again on the same rows, each time from a nearby solution."""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import TAG_BITS, aligned, padded
from maxmargin._core.threads import Team
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.space import Space
from maxmargin.solvers.decomposition import solve
from maxmargin.solvers.dual import Dual, Status, certify
from maxmargin.solvers.linear.kernel import LinearGram, beats_smo, new_gram
from maxmargin.solvers.smo import WORKSPACE_ROWS, solve_block
from maxmargin.solvers.stopping import Limits
from maxmargin.training import reductions
from maxmargin.training.settings import Settings

_STEPS_PER_VARIABLE = 4  # on the whole matrix; a problem that needs more is ill-conditioned


class Point(NamedTuple):
    coefficients: Floats
    outputs: Floats
    """Kc, on the rows of cost 0 too."""
    intercept: float = 0.0
    status: Status = Status.CONVERGED
    is_rough: bool = False
    """Whether the outputs have the errors of float32."""

    def scaled(self, factor: float) -> "Point":
        return Point(factor * self.coefficients, factor * self.outputs, is_rough=self.is_rough)


def gram_for(
    settings: Settings, space: Space, rows: Indices, team: Team, cache_bytes: float
) -> Gram:
    """One that serves many solves."""
    is_linear = beats_smo(space, len(rows), settings.C)
    return new_gram(space, rows, team, cache_bytes, is_linear=is_linear, shared=True)


class Refits:
    """Of C-SVC; or with an `epsilon`, of ε-SVR. A row of cost 0 is left out."""

    def __init__(self, gram: Gram, targets: Floats, epsilon: float | None, limits: Limits) -> None:
        self.gram, self._targets, self._epsilon, self._limits = gram, targets, epsilon, limits
        self._matrix: Floats | None = None

    def dual(self, cost: Floats) -> Dual:
        if self._epsilon is None:
            return reductions.classification(self._targets, cost)
        return reductions.regression(self._targets, cost, self._epsilon)

    def hold_matrix(self, largest: float) -> None:
        """For many small changes, of coefficients up to this size. If one block can take the whole
        problem, `attempt` then works on its matrix, and may run on several threads."""
        gram, rows = self.gram, np.arange(len(self._targets))
        rows = rows if self._epsilon is None else rows.repeat(2)
        if len(rows) <= 2**TAG_BITS:
            gram.start()
            if not gram.is_exact and 10 * largest * gram.errors.max() > self._limits.tol:
                gram.set_precision(exact=True)
            if self._epsilon is None and gram.fits_whole:
                self._matrix = gram.matrix()
            else:
                self._matrix = aligned((len(rows), padded(len(rows))), gram.dtype)
                gram.block(rows, self._matrix)

    def attempt(self, cost: Floats, near: Point) -> Point | None:
        """As `solve`, or None if that is needed."""
        K, is_rough = self._matrix, not self.gram.is_exact
        if K is None or K.dtype != self.gram.dtype:  # A solve has found float32 too coarse.
            return None
        dual, tol = self._start(cost, near), self._limits.tol
        copies, block = dual.beta.shape[1], np.arange(len(K))
        work, changes = aligned((WORKSPACE_ROWS, K.shape[1]), K.dtype), np.empty(len(K))
        coefficients, outputs, steps = near.coefficients, near.outputs.copy(), 0
        while steps < _STEPS_PER_VARIABLE * len(K):
            difference, coefficients = dual.coefficients() - coefficients, dual.coefficients()
            _add_rows(K, copies, difference, outputs)
            certificate = certify(dual, outputs)
            if certificate.violation <= tol:
                return Point(coefficients, outputs, -certificate.thresholds[0], is_rough=is_rough)
            extremes = np.full((2, 2), certificate.thresholds[0])
            steps += 100 + solve_block(
                dual, outputs, block, K, extremes, 1, certificate.violation, 0.9 * tol,
                _STEPS_PER_VARIABLE * len(K), work, changes,
            )[0]  # fmt: skip
        return None

    def solve(self, cost: Floats, near: Point) -> Point:
        gram = self.gram
        gram.start()
        if isinstance(gram, LinearGram):  # Its solvers are quicker from nothing than SMO from near.
            loss = reductions.primal_loss(self._targets, self._epsilon)
            start = cost * gram.head_start(loss, cost, self._limits).pulls
            near = Point(start, gram.change(start))
        elif near.is_rough and gram.is_exact:  # The solver would take its errors for the truth.
            near = Point(near.coefficients, gram.change(near.coefficients))
        dual = self._start(cost, near)
        outputs = near.outputs + gram.change(dual.coefficients() - near.coefficients)
        found = solve(dual, gram, self._limits, outputs=outputs)
        coefficients, intercept = found.problem.coefficients(), -found.certificate.thresholds[0]
        return Point(coefficients, found.outputs, intercept, found.status, not gram.is_exact)

    def _start(self, cost: Floats, near: Point) -> Dual:
        dual = reductions.nearest(self.dual(cost), near.coefficients)
        return reductions.moved_to(dual, (0.0, 0.0), near.outputs[:, np.newaxis] + dual.linear)


@jit
def _add_rows(K: Floats, copies: int, factors: Floats, out: Floats) -> None:
    for i in range(len(factors)):
        line = K[copies * i]
        if factors[i] and copies == 1:
            for j in range(len(out)):
                out[j] += factors[i] * line[j]
        elif factors[i]:
            for j in range(len(out)):
                out[j] += factors[i] * line[2 * j]
