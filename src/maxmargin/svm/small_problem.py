"""One small, well-conditioned problem, by SMO on its whole float64 matrix.

Setting up the rounds of decomposition would take longer than the solve.
"""

import math

import numpy as np

from maxmargin._core.stopping import Limits, Status
from maxmargin.kernels.gram import Gram
from maxmargin.svm.problem import Dual, DualSolution, certify
from maxmargin.svm.solver.smo import solve_block, workspace
from maxmargin.svm.solver.stopping import is_resolved

_MOST_ROWS = 256
_ROUNDS, _STEPS = 6, 8192
_EPSILON = float(np.finfo(float).eps)


def solve_small(dual: Dual, gram: Gram, limits: Limits) -> DualSolution | None:
    """None if the problem needs the general solver."""
    plan, (rows, copies), size = gram.plan, dual.beta.shape, dual.beta.size
    is_limited = limits.slot or limits.due < math.inf or limits.max_steps < Limits.max_steps
    if rows > _MOST_ROWS or is_limited or type(gram) is not Gram or plan.kernel.is_given:
        return None
    error = float(plan.errors.max()) * _EPSILON
    tiles, index, everyone = plan.exact, gram.index, np.arange(size)
    K = tiles.matrix(tiles.rows(index), tiles.columns(index), gram.pool)
    by_rows = K[:, :rows]
    if copies > 1:
        K = K.repeat(copies, axis=1).repeat(copies, axis=0)
    dual, groups = dual._replace(beta=dual.beta.copy()), 1 + int(dual.group.any())
    room = workspace(size, np.float64)
    extremes, aim, steps = np.empty((2, 2)), limits.tol, 0
    for turn in range(_ROUNDS):
        Kc = by_rows @ dual.coefficients() if turn or dual.beta.any() else np.zeros(rows)
        certificate = certify(dual, Kc, None, extremes)
        violation = certificate.violation
        if violation <= aim:
            unit = limits.unit(certificate.thresholds) if limits.unit else 1.0
            aim, wanted = min(aim, limits.tol * unit), limits.tol * abs(certificate.dual)
            if not is_resolved(aim, error, float(np.abs(dual.beta).sum())):
                break
            if violation <= aim and not (limits.certified and certificate.gap > wanted):
                return DualSolution(dual, Kc, certificate, steps, Status.CONVERGED)
            if violation <= aim:
                aim = violation * max(0.5 * wanted / certificate.gap, 1e-3)
        if steps >= _STEPS or not violation > 0:
            break
        steps += solve_block(
            dual, Kc, everyone, K, extremes, groups, violation, 0.9 * aim, _STEPS, room
        )[0]
    return None
