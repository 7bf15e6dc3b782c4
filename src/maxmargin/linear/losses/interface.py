"""What a solver asks of a loss ℓ of one row's scores s, and the loops that ask it of all rows.

A loss is a maximum over the row's dual variables α, one for each score:

    ℓ(s) = max over feasible α of  dual(α) − α·s

So dual(α) = −ℓ*(−α), where ℓ* is the convex conjugate, and α = −∇ℓ(s) at the maximum. For the hinge
loss, cost · α is y times the textbook's dual variable. α = 0 is always feasible, and scaling α down
keeps it feasible.

A loss is a named tuple whose methods are compiled where they are used: compiled code calls
``value(loss, ...)`` for ``loss.value(...)``. Scores, α and curvatures are arrays of
`_core.outputs`.
"""

from typing import Protocol

from maxmargin._core.jit import inline, jit, method
from maxmargin._core.outputs import dot, row, temporary
from maxmargin._core.rows import Floats
from maxmargin._core.scalars import plus

TINY_SIGMA = 1e-200
"""The σ at which `prox` gives the negative gradient, or at a kink a subgradient."""


class Loss(Protocol):
    @property
    def targets(self) -> Floats:
        """One for each row."""

    @property
    def outputs(self) -> int: ...

    @property
    def is_smooth(self) -> bool: ...

    @property
    def is_piecewise(self) -> bool:
        """Whether it is made of linear and quadratic pieces, so that an α can stay at a bound."""

    def _replace(self, *, targets: Floats) -> "Loss": ...


@method
def value(loss: Loss, i: int, scores: Floats) -> float:
    """ℓ(s) for row `i`."""
    raise TypeError("value() runs only in compiled code")


@method
def dual(loss: Loss, i: int, alpha: Floats) -> float:
    raise TypeError("dual() runs only in compiled code")


@method
def prox(
    loss: Loss,
    i: int,
    scores: Floats,
    centre: Floats,
    sigma: float,
    alpha: Floats,
    curvature: Floats,
) -> None:
    """The proximal step: set `alpha` to the maximiser of  dual(α) − α·s − σ ‖α − centre‖² / 2.

    A loss that is not piecewise may stop short of it, unless σ is `TINY_SIGMA`.

    `curvature` gets a vector h that stands for the row's Hessian −∂α/∂s. That is h itself for one
    output, and diag(h) − hhᵀ/Σh for several.
    """
    raise TypeError("prox() runs only in compiled code")


@method
def slack(loss: Loss, i: int, scores: Floats, alpha: Floats) -> float:
    """How far the scores can move while `alpha` still meets the KKT conditions. If it violates
    them now, this is negative: minus the violation."""
    raise TypeError("slack() runs only in compiled code")


@inline
def multiply_by_hessian(curvature: Floats, change: Floats) -> None:
    """Multiply a change in one row's scores by the Hessian that `curvature` stands for."""
    mean = 0.0
    if len(curvature) > 1:
        total = 1e-300
        for k in range(len(curvature)):
            total = plus(total, curvature[k])
        mean = dot(curvature, change) / total
    for k in range(len(curvature)):
        change[k] = curvature[k] * (change[k] - mean)


@jit
def multiply_by_hessians(curvatures: Floats, changes: Floats) -> None:
    for i in range(len(curvatures)):
        multiply_by_hessian(row(curvatures, i), row(changes, i))


@inline
def row_gap(loss: Loss, i: int, scores: Floats, alpha: Floats) -> float:
    """One row's part of the duality gap, before its cost."""
    return value(loss, i, scores) - dual(loss, i, alpha) + dot(alpha, scores)


@jit
def total_value(loss: Loss, cost: Floats, scores: Floats) -> float:
    total = 0.0
    for i in range(len(cost)):
        total = plus(total, cost[i] * value(loss, i, row(scores, i)))
    return total


@jit
def total_dual(loss: Loss, cost: Floats, alpha: Floats) -> float:
    total = 0.0
    for i in range(len(cost)):
        total = plus(total, cost[i] * dual(loss, i, row(alpha, i)))
    return total


@jit
def inner(cost: Floats, first: Floats, second: Floats) -> float:
    """Σᵢ costᵢ · firstᵢ · secondᵢ"""
    total = 0.0
    for i in range(len(cost)):
        total = plus(total, cost[i] * dot(row(first, i), row(second, i)))
    return total


@jit
def slacks(loss: Loss, scores: Floats, alpha: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = slack(loss, i, row(scores, i), row(alpha, i))


@jit
def prox_all(
    loss: Loss,
    cost: Floats,
    scores: Floats,
    centres: Floats,
    sigma: float,
    alpha: Floats,
    curvatures: Floats,
    changes: Floats,
    memory: Floats,
) -> float:
    """Replace α by its `prox`, and return Σ cost · |α|. The `curvatures` and the `changes` in α
    are multiplied by the cost."""
    size = 0.0
    new, curvature = temporary(scores, memory, 0), temporary(scores, memory, 1)
    for i in range(len(cost)):
        prox(loss, i, row(scores, i), row(centres, i), sigma, new, curvature)
        for k in range(len(new)):
            row(changes, i)[k] = cost[i] * (new[k] - row(alpha, i)[k])
            row(curvatures, i)[k] = cost[i] * curvature[k]
            row(alpha, i)[k] = new[k]
            size = plus(size, cost[i] * abs(new[k]))
    return size


@jit
def derivatives_along(
    loss: Loss,
    cost: Floats,
    scores: Floats,
    direction: Floats,
    step: float,
    centres: Floats,
    sigma: float,
    memory: Floats,
) -> tuple[float, float]:
    """The first two derivatives by `step` of the loss at ``scores + step * direction``, as
    smoothed by this σ."""
    trial, alpha = temporary(scores, memory, 0), temporary(scores, memory, 1)
    curvature = temporary(scores, memory, 2)
    first = second = 0.0
    for i in range(len(cost)):
        along = row(direction, i)
        for k in range(len(along)):
            trial[k] = row(scores, i)[k] + step * along[k]
        prox(loss, i, trial, row(centres, i), sigma, alpha, curvature)
        for k in range(len(along)):
            trial[k] = along[k]
        multiply_by_hessian(curvature, trial)
        first = plus(first, -cost[i] * dot(alpha, along))
        second = plus(second, cost[i] * dot(trial, along))
    return first, second
