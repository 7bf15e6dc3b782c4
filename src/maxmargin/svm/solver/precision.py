"""Making a solution found in float32 true of the float64 problem.

Before a solution is accepted, every value of Kc that bears on its certificate is computed again in
float64. If those show a violation, the solver goes on from them, and its errors are then only those
of the small changes that follow. If that does not settle, or the errors grow large, it changes to
float64 altogether.
"""

import math

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels.gram import Gram, norm
from maxmargin.svm.problem import certify
from maxmargin.svm.solver.shrinking import ActiveSet

_MOST_RECHECKS = 3  # in one precision
_MANY_SUPPORT_VECTORS = 2000
_OBJECTIVE_ERROR = 1e-6  # relative
_EPSILON = float(np.finfo(float).eps)


class Precision:
    def __init__(self, active: ActiveSet, gram: Gram, certified: bool) -> None:
        self._active, self._gram, self._certified = active, gram, certified
        self._rechecks = 0
        self._checked = np.zeros(len(active.rows))  # c at the last recheck
        self._exact = np.full(len(active.rows), np.nan)  # float64 Kc for that c, where known
        self.noise = 0.0
        """The likely float64 error of a value of Kc, as of the last `measure`."""

    def measure(self) -> float:
        """The likely error of a value of Kc in the precision now in use."""
        error = self._gram.noise(self._active.coefficients())
        self.noise = error * _EPSILON
        return error * float(np.finfo(self._gram.dtype).eps)

    def confirm(self, extremes: Floats, tol: float) -> bool:
        """Whether Kc can be trusted as it is. If not, it is improved."""
        if self._rechecks < _MOST_RECHECKS:
            return not self.recheck(extremes, tol)
        if self._gram.is_exact:
            self.recheck(extremes, tol)
            return True
        self.use_float64()
        return False

    def use_float64(self) -> None:
        self._active.unshrink()
        self._gram.set_precision(exact=True)
        self._advance(self._active.coefficients())
        self._recompute(self._active.rows)
        self._rechecks = 0

    def recheck(self, extremes: Floats, tol: float) -> bool:
        """Recompute the values whose errors could matter, if any. No row may be shrunk."""
        active, coefficients = self._active, self._active.coefficients()
        if not self._certified or np.array_equal(coefficients, self._checked):
            return False
        errors = self._gram.errors * np.abs(coefficients).sum()
        if self._gram.is_exact and errors.max() < 1e-6 * tol:
            return False
        self._rechecks += 1
        doubtful = active.unsettled(extremes, errors + errors.sum() / len(errors))
        before = active.Kc[doubtful]
        self._advance(coefficients)
        needed = coefficients != 0
        if np.count_nonzero(needed) > _MANY_SUPPORT_VECTORS and len(doubtful) >= 30:
            # Those far from the margin bear on the objective alone. The doubtful show how much.
            self._recompute(doubtful)
            error = norm(active.Kc[doubtful] - before) / math.sqrt(len(doubtful))
            objective = abs(certify(active.dual, active.Kc).dual)
            if self._rechecks > 1 or error * norm(coefficients) < _OBJECTIVE_ERROR * objective:
                return True
        needed[doubtful] = True
        self._recompute(needed.nonzero()[0])
        return True

    def _advance(self, coefficients: Floats) -> None:
        """Carry the known values over to new coefficients, few of which have changed."""
        if self._gram.is_exact:  # It is the long float64 sums that are in doubt: start afresh.
            self._exact[:] = np.nan
        known = np.flatnonzero(~np.isnan(self._exact))
        if len(known):
            self._exact[known] += self._gram.product(
                coefficients - self._checked, known, exact=True
            )
            self._active.Kc[known] = self._exact[known]
        self._checked = coefficients

    def _recompute(self, rows: Indices) -> None:
        rows = rows[np.isnan(self._exact[rows])]
        self._exact[rows] = self._gram.product(self._checked, rows, exact=True)
        self._active.Kc[rows] = self._exact[rows]
