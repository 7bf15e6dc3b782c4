"""A primal-dual interior-point method (Mehrotra, 1992), for the squared hinge with a lasso.

Under a large cost that is nearly a linear program, where Newton's method changes a few rows and
weights in each step. Let A be the rows times their labels, w = a − b, and β = cost · |α|. Then the
optimum solves a linear complementarity problem: v = (a, b, β) and its slacks

    lasso − Aᵀβ,      lasso + Aᵀβ,      Aw − 1 + β / (2 cost)

are not negative, and their products are 0. Each step solves one system, among the weights or among
the rows, whichever are fewer.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.rows import Floats
from maxmargin.linear.losses.single import Tube
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import hessian
from maxmargin.linear.solver.cholesky import Cholesky
from maxmargin.linear.solver.stopping import LinearGapTracker

_USUAL_STEPS, _MOST_STEPS = 20, 80
_TO_BOUNDARY = 0.99


def cost(problem: Problem) -> float:
    """Estimated nanoseconds of a solve; infinite if it is not for this problem, or too large."""
    design, loss, rows = problem.design, problem.loss, len(problem.cost)
    is_for_it = isinstance(loss, Tube) and loss.one_sided and loss.squared
    if not is_for_it or problem.ridge or problem.free_intercept:
        return math.inf
    size, entries = min(rows, design.width), rows * (design.stored + 1)
    if size == design.width:
        forming, copies = rows * hessian.outer_cost(design), 0.0
    elif design.is_dense:
        forming, copies = rows**2 * design.width / 30, entries
    else:
        forming, copies = 10 * rows * min(entries, rows + entries**2 / design.width / rows), entries
    if 2 * size**2 + 3 * copies + 40 * (rows + design.width) > hessian.room(problem):
        return math.inf
    by_vectors = 500e3 + 100 * (rows + design.width) + 10 * problem.pass_cost
    return _USUAL_STEPS * (by_vectors + forming + hessian.factor_cost(size))


def minimise(problem: Problem, state: State, tracker: LinearGapTracker) -> bool:
    """Returns whether the solve is over. If not, `state` has the best weights so far."""
    path = _CentralPath(problem, tracker.objective)
    for _ in range(_MOST_STEPS):
        if not path.advance():
            break
        path.write(state)
        tracker.be_patient()
        if tracker.is_over():
            return True
    state.weights, state.scores = tracker.point.copy(), problem.design.scores(tracker.point)
    return False


class _CentralPath:
    def __init__(self, problem: Problem, objective: float) -> None:
        """`objective` is a guess at the optimum."""
        self._problem, self._width, rows = problem, problem.design.width, len(problem.cost)
        self._objective, self._signs = objective, problem.loss.targets
        self._slacks = np.append(np.full(2 * self._width, problem.lasso), np.ones(rows))
        self._v = objective / min(rows, self._width) / self._slacks
        self._factor, self._shares = Cholesky(0, problem.design.pool), np.empty(0)
        self._rows: Any = problem.design.matrix() if rows < self._width else None

    def _parts(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        width = self._width
        return values[:width], values[width : 2 * width], values[2 * width :]

    def _margins(self, weights: Floats) -> Floats:
        return np.asarray(self._signs * self._problem.design.scores(weights))

    def _pulls(self, beta: Floats) -> Floats:
        self._problem.design.add_transposed(self._signs * beta, out := np.zeros(self._width))
        return out

    def _true_slacks(self, v: Floats) -> Floats:
        problem, (a, b, beta) = self._problem, self._parts(v)
        pulls, by_row = self._pulls(beta), self._margins(a - b) - 1 + beta / (2 * problem.cost)
        return np.concatenate([problem.lasso - pulls, problem.lasso + pulls, by_row])

    def _factorise(self) -> None:
        design, self._shares = self._problem.design, self._v / self._slacks
        up, down, curvatures = self._parts(self._shares)
        curvatures /= 1 + curvatures / (2 * self._problem.cost)
        self._factor = Cholesky(0, design.pool)  # Frees the last one first.
        if self._rows is None:
            matrix = np.zeros((self._width, self._width))
            design.add(hessian.add_outer, curvatures, 1.0, matrix)
            self._factor = Cholesky.of(matrix, 1 / (up + down), design.pool)
            return
        roots, self._factor = np.sqrt(up + down), Cholesky(len(curvatures), design.pool)
        scaled = self._rows * roots
        scaled = sp.csr_array(scaled) if sp.issparse(scaled) else scaled
        self._factor.add_gram(np.arange(len(curvatures)), scaled)
        self._factor.factorise(1 / curvatures)

    def _direction(self, target: Floats, true_slacks: Floats) -> tuple[Floats, Floats, float]:
        """Newton's step toward v · slacks = `target`, and how much keeps both positive."""
        v, slacks, (up, down, curvatures) = self._v, self._slacks, self._parts(self._shares)
        for_a, for_b, for_beta = self._parts(target / v - true_slacks)
        dw = up * for_a - down * for_b
        if self._rows is None:
            right = dw / (up + down) + self._pulls(curvatures * for_beta)
            whole = self._factor.solve(right)
            pulls, beta = (whole - dw) / (up + down), curvatures * (for_beta - self._margins(whole))
        else:
            beta = self._signs * self._factor.solve(self._signs * (for_beta - self._margins(dw)))
            pulls = self._pulls(beta)
        dv = np.concatenate([up * (for_a + pulls), down * (for_b - pulls), beta])
        ds = (target - slacks * dv) / v - slacks
        return dv, ds, 1 / max(-float((dv / v).min()), -float((ds / slacks).min()), 1.0)

    def advance(self) -> bool:
        """Returns False once rounding errors have ended the progress."""
        v, slacks = self._v, self._slacks
        gap, true_slacks = float(v @ slacks), self._true_slacks(v)
        if not gap > 1e-13 * self._objective:
            return False
        self._factorise()
        dv, ds, size = self._direction(np.zeros(len(v)), true_slacks)
        share = float((v + size * dv) @ (slacks + size * ds)) / gap
        target = min(share, 1) ** 3 * gap / len(v) - size * dv * ds
        dv, ds, size = self._direction(target, true_slacks)
        if not (size > 1e-6 and math.isfinite(dv.sum())):
            return False
        v += _TO_BOUNDARY * size * dv
        slacks += _TO_BOUNDARY * size * ds
        return True

    def write(self, state: State) -> None:
        """A weight becomes exactly 0 if, for their units, it is smaller than its slack."""
        problem, (a, b, beta) = self._problem, self._parts(self._v)
        sizes, slacks = np.abs(a - b), np.minimum(*self._parts(self._slacks)[:2])
        is_kept = sizes * len(sizes) * problem.lasso > slacks * sizes.sum()
        state.weights = np.where(is_kept, a - b, 0.0)
        state.scores = problem.design.scores(state.weights)
        state.alpha[:], state.dual_weights[:] = self._signs * beta / problem.cost, self._pulls(beta)
