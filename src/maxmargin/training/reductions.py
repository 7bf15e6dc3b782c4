"""Each machine as a case of the one dual. Signs are ±1; a cost is C times a row's weight."""

from typing import Any

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin.losses.interface import Loss
from maxmargin.losses.single import hinge, insensitive
from maxmargin.solvers.dual import Dual


def classification(signs: Floats, cost: Floats) -> Dual:
    """C-SVC in β = y·α:  min ½βᵀKβ − yᵀβ,  Σβ = 0,  0 ≤ y·β ≤ cost."""
    return _dual(-signs, signs * cost, False)


def nu_classification(signs: Floats, weights: Floats, total: float) -> Dual:
    """ν-SVC in β = y·α:  min ½βᵀKβ,  0 ≤ y·β ≤ weight,  Σ|β| = `total` in each class."""
    return moved_to(_dual(0 * signs, signs * weights, signs < 0), (total, -total))


def regression(targets: Floats, cost: Floats, epsilon: float) -> Dual:
    """ε-SVR in c = β₊ + β₋:  min ½cᵀKc − yᵀc + ε Σ(β₊ − β₋),  Σc = 0,  0 ≤ ±β± ≤ cost."""
    return _dual(_SIDES * epsilon - targets[:, None], _SIDES * cost[:, None], False)


def nu_regression(targets: Floats, cost: Floats, nu: float) -> Dual:
    """ν-SVR:  as `regression` with ε = 0,  and ±Σβ± = ν Σcost / 2."""
    total = nu * cost.sum() / 2
    dual = _dual(_SIDES * 0 - targets[:, None], _SIDES * cost[:, None], _SIDES < 0)
    return moved_to(dual, (total, -total), dual.linear)


def one_class(weights: Floats, nu: float) -> Dual:
    """min ½βᵀKβ,  0 ≤ β ≤ weight,  Σβ = ν Σweight."""
    return moved_to(_dual(0 * weights, weights, False), (nu * weights.sum(), 0.0))


def primal_loss(targets: Floats, epsilon: float | None) -> Loss:
    """The loss of C-SVC, or with an `epsilon` of ε-SVR, whose free intercept takes up any shift."""
    return hinge(targets) if epsilon is None else insensitive(targets - targets.mean(), epsilon)


def enclosing_ball(diagonal: Floats) -> Dual:
    """min ½βᵀKβ − ½ Σ βᵢKᵢᵢ,  β ≥ 0,  Σβ = 1. A bound of 2 is never reached."""
    return moved_to(_dual(-diagonal / 2, np.full(len(diagonal), 2.0), False), (1.0, 0.0))


_SIDES = np.array([1.0, -1.0])
HAIR = 1e-9
"""Within this share of its bound, a coefficient was at it before rescaling."""


def _dual(linear: Floats, reach: Floats, group: Any) -> Dual:
    """Variables that start at 0 and may go as far as `reach`, of either sign."""
    groups = np.empty(reach.shape, np.int8)
    groups[:] = group
    parts: Any = (linear, np.minimum(reach, 0), np.maximum(reach, 0), np.zeros(reach.shape), groups)
    return Dual(*(part.reshape(len(reach), -1) for part in parts))


def nearest(dual: Dual, coefficients: Floats) -> Dual:
    """`dual` at these coefficients, as far as its bounds allow. Its sums may be off."""
    beta, reach = (
        np.clip(coefficients[:, np.newaxis], dual.lower, dual.upper),
        dual.lower + dual.upper,
    )
    return dual._replace(beta=np.where(np.abs(beta) >= np.abs(reach) * (1 - HAIR), reach, beta))


def growth(coefficients: Floats, cost: Floats, ratio: float) -> float:
    """The factor on a solution that best suits `ratio` times its cost; 0 if it needs no change.

    Coefficients at their bound follow C. Where most are free, the solution hardly moves.
    """
    sizes = np.abs(coefficients)
    bounded = np.count_nonzero((sizes > 0) & (sizes >= cost * (1 - HAIR)))
    return ratio if bounded > np.count_nonzero(sizes) / 4 else float(bounded > 0)


def group_sums(dual: Dual) -> tuple[float, float]:
    first, second = np.bincount(dual.group.ravel(), dual.beta.ravel(), 2)
    return float(first), float(second)


def moved_to(dual: Dual, sums: tuple[float, float], gradient: Floats | None = None) -> Dual:
    """`dual` with a few variables moved so that its groups have these sums.

    Those go first that gain most by the `gradient`, if there is one.
    """
    beta = dual.beta.ravel().copy()
    for group, (total, now) in enumerate(zip(sums, group_sums(dual), strict=True)):
        if abs(total - now) <= 1e-14 * np.abs(beta).sum():
            continue
        direction = 1.0 if total > now else -1.0
        bound = (dual.upper if direction > 0 else dual.lower).ravel()
        movers = np.flatnonzero((dual.group.ravel() == group) & (beta != bound))
        if gradient is not None:
            movers = movers[np.argsort(direction * gradient.ravel()[movers], kind="stable")]
        room = np.abs(bound[movers] - beta[movers])
        needed = abs(total - now) - np.concatenate([[0], np.cumsum(room[:-1])])[: len(room)]
        dust = 1e-14 * abs(total - now)  # Rounding must not leave a variable a hair off its bound.
        partial = beta[movers] + direction * np.where(needed > dust, needed, 0)
        beta[movers] = np.where(needed >= room - dust, bound[movers], partial)
    return dual._replace(beta=beta.reshape(dual.beta.shape))
