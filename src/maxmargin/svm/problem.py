"""The dual problem of every kernel machine, each machine's case of it, and its certificate.

    minimise    ½ cᵀKc + pᵀβ
    subject to  lower ≤ β ≤ upper,  and each group of β keeps the sum that it starts with

A row of K has one variable, or two in regression; its coefficient c is their sum. In a classifier
β = y·α, where α is the textbook's dual variable. Kc holds the rows' decision values, less the
intercept.

The gradient is g = Kc + p. The KKT conditions say that β is optimal when each group has a threshold
ρ such that g ≥ ρ wherever β can rise, and g ≤ ρ wherever β can fall. The intercept is −ρ.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import value
from maxmargin._core.stopping import Status

AT_BOUND = 1e-9
"""Within this share of its bound, a coefficient was at it before rescaling."""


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

    def rows_of(self, variables: Indices) -> Indices:
        """The row of K of each of these variables, which are indices into a flattened array."""
        return variables >> 1 if self.beta.shape[1] > 1 else variables

    def take(self, rows: Indices) -> "Dual":
        return Dual(*(part.take(rows, axis=0) for part in self))


class Certificate(NamedTuple):
    thresholds: tuple[float, float]
    """ρ of each group."""
    violation: float
    """Of the KKT conditions: the most by which a g that can fall exceeds a g that can rise."""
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


class DualSolution(NamedTuple):
    problem: Dual
    """With the solution as its `beta`."""
    Kc: Floats
    """Far from the margin, it may be only as good as float32."""
    certificate: Certificate
    steps: int
    status: Status


def classification(signs: Floats, cost: Floats) -> Dual:
    """C-SVC in β = y·α:  min ½βᵀKβ − yᵀβ,  Σβ = 0,  0 ≤ y·β ≤ cost."""
    return _dual(-signs, signs * cost, False)


def nu_classification(signs: Floats, weights: Floats, total: float) -> Dual:
    """ν-SVC in β = y·α:  min ½βᵀKβ,  0 ≤ y·β ≤ weight,  Σ|β| = `total` in each class."""
    return moved_to(_dual(0 * signs, signs * weights, signs < 0), (total, -total))


def regression(targets: Floats, cost: Floats, epsilon: float, quantile: float = 0.5) -> Dual:
    """ε-SVR in c = β₊ + β₋:  min ½cᵀKc − yᵀc + ε Σ(β₊ − β₋),  Σc = 0,  0 ≤ ±β± ≤ cost.

    For another `quantile` τ, the two bounds are 2τ and 2(1 − τ) times the cost (Takeuchi, Le, Sears
    and Smola, 2006).
    """
    reach = (_SIDES + (2 * quantile - 1)) * cost[:, None]
    return _dual(_SIDES * epsilon - targets[:, None], reach, False)


def nu_regression(targets: Floats, cost: Floats, nu: float) -> Dual:
    """ν-SVR:  as `regression` with ε = 0,  and ±Σβ± = ν Σcost / 2."""
    total = nu * cost.sum() / 2
    dual = _dual(_SIDES * 0 - targets[:, None], _SIDES * cost[:, None], _SIDES < 0)
    return moved_to(dual, (total, -total), dual.linear)


def one_class(weights: Floats, nu: float) -> Dual:
    """min ½βᵀKβ,  0 ≤ β ≤ weight,  Σβ = ν Σweight."""
    return moved_to(_dual(0 * weights, weights, False), (nu * weights.sum(), 0.0))


def enclosing_ball(diagonal: Floats, weights: Floats, total: float) -> Dual:
    """min ½βᵀKβ − ½ total Σ βᵢKᵢᵢ,  0 ≤ β ≤ weight,  Σβ = total. The centre is Σ βᵢφᵢ / total."""
    dual = _dual(-total / 2 * diagonal, weights, False)
    return moved_to(dual, (total, 0.0), dual.linear)


_SIDES = np.array([1.0, -1.0])


def _dual(linear: Floats, reach: Floats, group: Any) -> Dual:
    """Variables that start at 0 and may go as far as `reach`, of either sign."""
    groups = np.empty(reach.shape, np.int8)
    groups[:] = group
    parts: Any = (linear, np.minimum(reach, 0), np.maximum(reach, 0), np.zeros(reach.shape), groups)
    return Dual(*(part.reshape(len(reach), -1) for part in parts))


def group_sums(dual: Dual) -> tuple[float, float]:
    first, second = np.bincount(dual.group.ravel(), dual.beta.ravel(), 2)
    return float(first), float(second)


def moved_to(dual: Dual, sums: tuple[float, float], gradient: Floats | None = None) -> Dual:
    """`dual` with a few variables moved so that its groups have these sums.

    Those go first that gain most by the `gradient`, if there is one.
    """
    moved = Dual(*dual[:3], dual.beta.copy(), dual.group)
    if gradient is None:
        rising = falling = np.arange(dual.beta.size)
    else:
        rising, falling = (g.argsort(axis=None, kind="stable") for g in (gradient, -gradient))
    _move(moved, float(sums[0]), float(sums[1]), rising, falling)
    return moved


@jit
def _move(dual: Dual, first: float, second: float, rising: Indices, falling: Indices) -> None:
    """Variables rise in the order of `rising`, or fall in that of `falling`."""
    betas, groups = dual.beta.flat, dual.group.flat
    for group in range(2):
        now = size = done = 0.0
        for v in range(dual.beta.size):
            now += betas[v] if groups[v] == group else 0.0
            size += abs(betas[v])
        lack = (second if group else first) - now
        # Rounding must not leave a variable just off its bound.
        rounding = 1e-14 * abs(lack)
        for k in range(dual.beta.size if abs(lack) > 1e-14 * size else 0):
            v = rising[k] if lack > 0 else falling[k]
            if groups[v] == group:
                bound = dual.upper.flat[v] if lack > 0 else dual.lower.flat[v]
                needed, room = abs(lack) - done, abs(bound - betas[v])
                if needed >= room - rounding:
                    betas[v] = bound
                elif needed > rounding:
                    betas[v] += needed if lack > 0 else -needed
                done += room


def nearest(dual: Dual, coefficients: Floats) -> Dual:
    """`dual` at these coefficients, as far as its bounds allow. Its sums may be off."""
    beta = np.clip(coefficients[:, np.newaxis], dual.lower, dual.upper)
    reach = dual.lower + dual.upper
    return dual._replace(beta=np.where(np.abs(beta) >= np.abs(reach) * (1 - AT_BOUND), reach, beta))


def certify(
    dual: Dual, Kc: Floats, threshold: float | None = None, extremes: Floats | None = None
) -> Certificate:
    """The certificate of `dual.beta`, given its Kc and perhaps ρ of the first group.

    `extremes` receives each group's least g that can rise, and its greatest that can fall.
    """
    extremes = np.empty((2, 2)) if extremes is None else extremes
    first, second, violation, quadratic, linear, gap = certificate_parts(
        dual, Kc, np.nan if threshold is None else float(threshold), extremes
    )
    return Certificate((first, second), violation, quadratic, -quadratic - linear, gap)


@jit
def certificate_parts(dual: Dual, Kc: Floats, given: float, extremes: Floats) -> tuple[float, ...]:
    """Both thresholds, the violation, ½cᵀKc, pᵀβ and the gap. `given` is the first ρ, or NaN."""
    linears, lowers, uppers, betas, groups = dual
    shift, second, threshold, violation = betas.shape[1] - 1, 0.0, 0.0, 0.0
    for group in (1, 0):
        rising, falling, total, free = np.inf, -np.inf, 0.0, 0
        for v in range(betas.size):
            if value(groups, v) == group:
                g, beta = value(Kc, v >> shift) + value(linears, v), value(betas, v)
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
        beta, own = value(betas, v), value(Kc, v >> shift)
        excess = own + value(linears, v) - (second if value(groups, v) else first)
        quadratic += beta * own / 2
        linear += beta * value(linears, v)
        gap += excess * (beta - (value(lowers, v) if excess > 0 else value(uppers, v)))
    return first, second, violation, quadratic, linear, gap
