"""The dual problem of every kernel machine, and the certificate of a solution.

    minimise    ½ cᵀKc + pᵀβ
    subject to  lower ≤ β ≤ upper,  and each group of β keeps the sum that it starts with

A row of K has one variable, or two in regression; its coefficient c is their sum. With the
gradient g = Kc + p, β is optimal when each group has a threshold ρ such that g ≥ ρ wherever β can
rise, and g ≤ ρ wherever β can fall.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import value


class Dual(NamedTuple):
    """Every array has a row for each row of K, and a column for each of its variables."""

    linear: Floats
    lower: Floats
    upper: Floats
    beta: Floats
    """A feasible point: the start, and while solving the current one."""
    group: NDArray[np.int8]
    """0 or 1."""

    def coefficients(self) -> Floats:
        first = self.beta[:, 0]
        return np.asarray(first + self.beta[:, 1]) if self.beta.shape[1] > 1 else first.copy()

    def take(self, rows: Indices) -> "Dual":
        return Dual(*(part.take(rows, axis=0) for part in self))


class Status(Enum):
    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    STALLED = "stalled"
    MAX_EPOCHS = "max_epochs"
    DIVERGED = "diverged"


class Certificate(NamedTuple):
    thresholds: tuple[float, float]
    """ρ of each group."""
    violation: float
    """The most by which a g that can fall exceeds a g that can rise, within a group."""
    quadratic: float
    """½ cᵀKc"""
    dual: float
    """Minus the minimised value: a lower bound on the primal optimum."""
    gap: float
    """The primal value at (c, ρ), minus `dual`."""

    @property
    def primal(self) -> float:
        return self.dual + self.gap

    @property
    def relative_gap(self) -> float:
        return self.gap / max(abs(self.primal), np.finfo(float).tiny) if self.gap else 0.0


class Solution(NamedTuple):
    problem: Dual
    """With the solution as its `beta`."""
    outputs: Floats
    """Kc. Far from the margin, it may be only as good as float32."""
    certificate: Certificate
    steps: int
    status: Status


def certify(
    dual: Dual, outputs: Floats, threshold: float | None = None, extremes: Floats | None = None
) -> Certificate:
    """The certificate of `dual.beta`, given `outputs` = Kc, and perhaps ρ of the first group.

    `extremes` is given for each group the least g that can rise, and the greatest that can fall.
    """
    extremes = np.empty((2, 2)) if extremes is None else extremes
    first, second, violation, quadratic, linear, gap = certificate_parts(
        dual, outputs, np.nan if threshold is None else float(threshold), extremes
    )
    return Certificate((first, second), violation, quadratic, -quadratic - linear, gap)


@jit
def certificate_parts(
    dual: Dual, outputs: Floats, given: float, extremes: Floats
) -> tuple[float, ...]:
    """Both thresholds, the violation, ½cᵀKc, pᵀβ and the gap. `given` is the first ρ, or NaN."""
    linears, lowers, uppers, betas, groups = dual
    shift, second, threshold, violation = betas.shape[1] - 1, 0.0, 0.0, 0.0
    for group in (1, 0):
        rising, falling, total, free = np.inf, -np.inf, 0.0, 0
        for v in range(betas.size):
            if value(groups, v) == group:
                g, beta = value(outputs, v >> shift) + value(linears, v), value(betas, v)
                can_rise, can_fall = beta < value(uppers, v), beta > value(lowers, v)
                rising = g if can_rise & (g < rising) else rising
                falling = g if can_fall & (g > falling) else falling
                total += g if can_rise & can_fall else 0.0
                free += can_rise & can_fall
        extremes[group, 0], extremes[group, 1] = rising, falling
        violation = falling - rising if falling - rising > violation else violation
        # ρ as LIBSVM sets it: the mean g of the free variables, or else the middle of its range.
        second = threshold
        if free:
            threshold = total / free
        elif rising == np.inf:
            threshold = 0.0 if falling == -np.inf else falling
        else:
            threshold = rising if falling == -np.inf else (rising + falling) / 2
    first = given if given == given else threshold

    # The gap is a sum of non-negative terms, so it does not cancel as primal minus dual would.
    quadratic = linear = gap = 0.0
    for v in range(betas.size):
        beta, output = value(betas, v), value(outputs, v >> shift)
        excess = output + value(linears, v) - (second if value(groups, v) else first)
        quadratic += beta * output / 2
        linear += beta * value(linears, v)
        gap += excess * (beta - (value(lowers, v) if excess > 0 else value(uppers, v)))
    return first, second, violation, quadratic, linear, gap
