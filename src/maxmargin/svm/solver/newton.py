"""An active-set Newton method (Scheinberg, 2006), for blocks too ill-conditioned for SMO.

    minimise ½ dᵀKd + gᵀd  over changes d of the free variables that keep their sums

Each step goes toward that minimum. If a bound stops it, that variable leaves the Cholesky factor
and the next step follows, until the minimum is reached.
"""

import numpy as np

from maxmargin._core.jit import helper, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import ThreadPool, single_threaded_blas
from maxmargin.svm.problem import Dual

_STEP_NANOSECONDS = 3.0  # for each entry of the factor
_SLICE_NANOSECONDS = 30e6


def estimated_cost(free: int, steps: int = 4) -> float:
    """Nanoseconds to factor the matrix of this many variables and take some steps."""
    return 100e3 + free**3 / 30 + (10 + steps * _STEP_NANOSECONDS) * free**2


def descend(
    dual: Dual, variables: Indices, K: Floats, gradient: Floats, pool: ThreadPool
) -> tuple[float, float]:
    """Move these free variables, whose float64 matrix and gradient are given.

    Returns the fall in the objective, and the estimated nanoseconds spent.
    """
    size = len(variables)
    # The ridge makes a singular matrix definite. A flat direction then runs to a bound.
    ridge = 4 * size * np.finfo(float).eps * np.abs(K.diagonal()) + np.finfo(float).tiny ** 0.5
    try:
        with single_threaded_blas():
            factor = np.ascontiguousarray(np.linalg.cholesky(K + np.diag(ridge)).T)
    except np.linalg.LinAlgError:  # An indefinite kernel is left to SMO.
        return 0.0, estimated_cost(size)
    free, work = np.ones(size), np.empty((5, size))
    batch = max(1, int(_SLICE_NANOSECONDS / (_STEP_NANOSECONDS * size**2)))
    gain, steps, taken = 0.0, 0, batch
    while taken == batch:
        pool.check()
        more, taken = _steps(dual, variables, K, factor, gradient, free, batch, work)
        gain, steps = gain + more, steps + taken
    return gain, estimated_cost(size, steps + 1)


@helper
def descend_small(
    dual: Dual, variables: Indices, K: Floats, gradient: Floats, epsilon: float, room: Floats
) -> float:
    """As `descend`, in compiled code, on a K with this relative error. `room` has six more rows."""
    size = len(K)
    U, free, work = room[:size], room[size], room[size + 1 :]
    for i in range(size):
        line = U[i, i:]
        for j in range(size):
            U[i, j] = K[i, j] if j >= i else 0.0
        line[0] += 4 * size * epsilon * abs(line[0]) + 1e-150
        for k in range(i):
            _add(-U[k, i], U[k, i:], line)
        if not line[0] > 0:
            return 0.0
        scale, free[i] = 1 / np.sqrt(line[0]), 1
        for j in range(len(line)):
            line[j] *= scale
    return _steps(dual, variables, K, U, gradient, free, size, work)[0]


@helper
def _dot(a: Floats, b: Floats) -> float:
    s0 = s1 = s2 = s3 = 0.0
    whole = len(a) // 4
    for k in range(whole):
        s0 += a[4 * k] * b[4 * k]
        s1 += a[4 * k + 1] * b[4 * k + 1]
        s2 += a[4 * k + 2] * b[4 * k + 2]
        s3 += a[4 * k + 3] * b[4 * k + 3]
    for k in range(4 * whole, len(a)):
        s0 += a[k] * b[k]
    return s0 + s1 + s2 + s3


@helper
def _add(scale: float, x: Floats, out: Floats) -> None:
    for k in range(len(x)):
        out[k] += scale * x[k]


@helper
def _drop(U: Floats, free: Floats, k: int, row: Floats) -> None:
    """Remove variable k from UᵀU, by rotating its row into the later ones."""
    size = len(U)
    free[k] = 0
    for j in range(size):
        row[j] = U[k, j]
        U[j, k] = 0.0
    for i in range(k + 1, size):
        if free[i]:
            radius = np.hypot(U[i, i], row[i])
            cosine, sine = U[i, i] / radius, row[i] / radius
            upper, rest = U[i, i:], row[i:]
            for j in range(len(upper)):
                upper[j], rest[j] = (
                    cosine * upper[j] + sine * rest[j],
                    cosine * rest[j] - sine * upper[j],
                )


@helper
def _centre(x: Floats, member: Floats) -> None:
    """Subtract the mean over a group's free variables, which `member` marks with 1."""
    _add(-_dot(x, member) / max(_dot(member, member), 1.0), member, x)


@helper
def _direction(U: Floats, free: Floats, gradient: Floats, work: Floats) -> None:
    """work[0] = the Newton direction that keeps the sum of each group, marked in work[3:]."""
    size = len(U)
    direction = work[0]
    for side in range(2):
        _centre(gradient, work[3 + side])  # A constant changes nothing, but would cancel badly.
    for k in range(size):
        direction[k], work[1, k], work[2, k] = -gradient[k], work[3, k], work[4, k]
    for x in work[:3]:
        for i in range(size):
            x[i] = x[i] / U[i, i] if free[i] else 0.0
            if x[i] != 0:
                _add(-x[i], U[i, i + 1 :], x[i + 1 :])
    # After U⁻ᵀ the metric is Euclidean, and keeping the sums is a projection.
    for x, against in ((2, 1), (0, 1), (0, 2)):
        length = _dot(work[against], work[against])
        if length > 0:
            _add(-_dot(work[x], work[against]) / length, work[against], work[x])
    for i in range(size - 1, -1, -1):
        if free[i]:
            direction[i] = (direction[i] - _dot(U[i, i + 1 :], direction[i + 1 :])) / U[i, i]
    for side in range(2):
        _centre(direction, work[3 + side])


@jit
def _steps(
    dual: Dual,
    variables: Indices,
    K: Floats,
    U: Floats,
    gradient: Floats,
    free: Floats,
    limit: int,
    work: Floats,
) -> tuple[float, int]:
    """Returns the gain, and the number of steps that ended at a bound."""
    beta, direction, image = dual.beta.flat, work[0], work[1]
    gain = 0.0
    for taken in range(limit):
        for k in range(len(variables)):
            group = dual.group.flat[variables[k]]
            work[3 + group, k], work[4 - group, k] = free[k], 0.0
        _direction(U, free, gradient, work)
        for k in range(len(variables)):
            image[k] = _dot(K[k], direction) if free[k] else 0.0
        slope, curvature = -_dot(gradient, direction), _dot(image, direction)
        if not slope > 0:
            return gain, taken

        step, blocker, bound_hit = (slope / curvature if curvature > 0 else np.inf), -1, 0.0
        for k in range(len(variables)):
            v = variables[k]
            bound = dual.upper.flat[v] if direction[k] > 0 else dual.lower.flat[v]
            if direction[k] != 0 and (bound - beta[v]) / direction[k] <= step:
                step, blocker, bound_hit = (bound - beta[v]) / direction[k], k, bound
        if not step < np.inf:
            return gain, taken
        for k in range(len(variables)):
            v = variables[k]
            moved = min(max(beta[v] + step * direction[k], dual.lower.flat[v]), dual.upper.flat[v])
            beta[v] = bound_hit if k == blocker else moved
        _add(step, image, gradient)
        gain += step * (slope - step * curvature / 2)
        if blocker < 0:
            return gain, taken
        _drop(U, free, blocker, image)
    return gain, limit
