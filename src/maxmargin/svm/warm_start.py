"""Solving from a nearby solution: an earlier fit's, or one on the same rows at other costs."""

import math

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import TAG_BITS, aligned, padded
from maxmargin._core.stopping import Limits
from maxmargin.kernels.gram import Gram
from maxmargin.svm import problem
from maxmargin.svm.formulations import Solution, Subproblem, ascended
from maxmargin.svm.model import KernelFit
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.problem import AT_BOUND, Dual, certify
from maxmargin.svm.solver.decomposition import Decomposition
from maxmargin.svm.solver.linear_kernel import LinearGram, primal_loss
from maxmargin.svm.solver.smo import solve_block, workspace

_STEPS_PER_VARIABLE = 4  # on the whole matrix; a problem that needs more is ill-conditioned


def coefficients_from(
    earlier: KernelFit, settings: DualSettings, output: int, rows: Indices, weights: Floats
) -> Floats:
    """A start for one output. Rows are matched by position: on other data it is only poorer."""
    size = max(int(rows.max(initial=0)) + 1, earlier.shape[0])
    start, C = earlier.model.expansion.spread(output, size)[rows], earlier.settings.C
    is_rescaled = settings.uses_nu and settings.kind.task is Task.CLASSIFICATION
    if is_rescaled or math.isinf(settings.C):  # The dual has units of its own.
        return start / (np.abs(start / weights).max() or 1.0)
    return start * (growth(start, C * weights, settings.C / C) or 1)


def growth(coefficients: Floats, cost: Floats, ratio: float) -> float:
    """The factor on a solution that best suits `ratio` times its cost; 0 if it needs no change.

    Coefficients at their bound follow C. Where most are free, the solution hardly moves.
    """
    sizes = np.abs(coefficients)
    bounded = np.count_nonzero((sizes > 0) & (sizes >= cost * (1 - AT_BOUND)))
    return ratio if bounded > np.count_nonzero(sizes) / 4 else float(bounded > 0)


class WarmStart:
    """Solves C-SVC, or with settings that have a tube ε-SVR, again and again on one `Gram`, each
    time from a nearby solution. A row of cost 0 is left out, and still gets its decision value."""

    def __init__(self, gram: Gram, targets: Floats, settings: DualSettings, limits: Limits) -> None:
        self.gram, self._targets, self._settings, self._limits = gram, targets, settings, limits
        self._epsilon = settings.tube
        self._matrix: Floats | None = None

    def dual(self, cost: Floats) -> Dual:
        if self._epsilon is None:
            return problem.classification(self._targets, cost)
        return problem.regression(self._targets, cost, self._epsilon, self._settings.tilt)

    def hold_matrix(self, largest: float) -> None:
        """For many small changes, of coefficients up to this size. If one block can take the whole
        problem, `attempt` then works on its matrix, and may run on several threads."""
        gram, rows = self.gram, np.arange(len(self._targets))
        rows = rows if self._epsilon is None else rows.repeat(2)
        if len(rows) <= 2**TAG_BITS and self._settings.fit_intercept:
            gram.start()
            if not gram.is_exact and 10 * largest * gram.errors.max() > self._limits.tol:
                gram.set_precision(exact=True)
            if self._epsilon is None and gram.fits_whole:
                self._matrix = gram.matrix()
            else:
                self._matrix = aligned((len(rows), padded(len(rows))), gram.dtype)
                gram.block(rows, self._matrix)

    def attempt(self, cost: Floats, near: Solution) -> Solution | None:
        """As `solve`, or None if that is needed."""
        K, is_rough = self._matrix, not self.gram.is_exact
        if K is None or K.dtype != self.gram.dtype:  # A solve has found float32 too coarse.
            return None
        dual, tol = self._start(cost, near), self._limits.tol
        copies, block = dual.beta.shape[1], np.arange(len(K))
        room = workspace(len(K), K.dtype)
        coefficients, Kc, steps = near.coefficients, near.Kc.copy(), 0
        while steps < _STEPS_PER_VARIABLE * len(K):
            difference, coefficients = dual.coefficients() - coefficients, dual.coefficients()
            _add_rows(K, copies, difference, Kc)
            certificate = certify(dual, Kc)
            if certificate.violation <= tol:
                if is_rough and self.gram.noise(coefficients) * np.finfo(K.dtype).eps > tol:
                    return None
                return Solution(
                    coefficients, Kc, -certificate.thresholds[0], cost, is_rough=is_rough
                )
            extremes = np.full((2, 2), certificate.thresholds[0])
            steps += 100 + solve_block(
                dual, Kc, block, K, extremes, 1, certificate.violation, 0.9 * tol,
                _STEPS_PER_VARIABLE * len(K), room,
            )[0]  # fmt: skip
        return None

    def solve(self, cost: Floats, near: Solution) -> Solution:
        gram = self.gram
        if not self._settings.fit_intercept:
            task = Subproblem(self._settings, gram, self._targets, cost, self._limits)
            return ascended(task._replace(start=near.coefficients), cost)
        gram.start()
        if isinstance(gram, LinearGram) and not self._settings.quantile:
            # Its solvers are quicker from nothing than SMO from near.
            loss = primal_loss(self._targets, self._epsilon)
            start = cost * gram.solve_primal(loss, cost, self._limits).alpha
            near = Solution(start, gram.change(start))
        elif near.is_rough and gram.is_exact:  # The solver would take its errors for the truth.
            near = Solution(near.coefficients, gram.change(near.coefficients))
        dual = self._start(cost, near)
        Kc = near.Kc + gram.change(dual.coefficients() - near.coefficients)
        found = Decomposition(dual, gram, self._limits, Kc=Kc).solve()
        coefficients, intercept = found.problem.coefficients(), -found.certificate.thresholds[0]
        return Solution(
            coefficients, found.Kc, intercept, cost, status=found.status, is_rough=not gram.is_exact
        )

    def _start(self, cost: Floats, near: Solution) -> Dual:
        dual = problem.nearest(self.dual(cost), near.coefficients)
        return problem.moved_to(dual, (0.0, 0.0), near.Kc[:, np.newaxis] + dual.linear)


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
