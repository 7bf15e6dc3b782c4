"""A loss over all rows. Scores, pulls and bends are arrays of `_core.outputs`."""

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import dot, row, spare
from maxmargin._core.rows import Floats
from maxmargin._core.scalars import plus
from maxmargin.linear.losses.interface import Loss, dual, prox, slack, value


@inline
def bent(bend: Floats, change: Floats) -> None:
    """Multiply a change in one row's scores by the curvature that `bend` stands for."""
    mean = 0.0
    if len(bend) > 1:
        total = 1e-300
        for k in range(len(bend)):
            total = plus(total, bend[k])
        mean = dot(bend, change) / total
    for k in range(len(bend)):
        change[k] = bend[k] * (change[k] - mean)


@jit
def bend_all(bends: Floats, changes: Floats) -> None:
    for i in range(len(bends)):
        bent(row(bends, i), row(changes, i))


@inline
def row_gap(loss: Loss, i: int, scores: Floats, pull: Floats) -> float:
    """One row's part of the duality gap, before its cost."""
    return value(loss, i, scores) - dual(loss, i, pull) + dot(pull, scores)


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
    total = 0.0
    for i in range(len(cost)):
        total = plus(total, cost[i] * dot(row(first, i), row(second, i)))
    return total


@jit
def slacks(loss: Loss, scores: Floats, alpha: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = slack(loss, i, row(scores, i), row(alpha, i))


@jit
def respond_all(
    loss: Loss,
    cost: Floats,
    scores: Floats,
    priors: Floats,
    stiffness: float,
    alpha: Floats,
    bends: Floats,
    changes: Floats,
    memory: Floats,
) -> float:
    """Replace the pulls, and return Σ cost · |α|. `bends` and `changes` include the cost."""
    size = 0.0
    pull, bend = spare(scores, memory, 0), spare(scores, memory, 1)
    for i in range(len(cost)):
        prox(loss, i, row(scores, i), row(priors, i), stiffness, pull, bend)
        for k in range(len(pull)):
            row(changes, i)[k] = cost[i] * (pull[k] - row(alpha, i)[k])
            row(bends, i)[k] = cost[i] * bend[k]
            row(alpha, i)[k] = pull[k]
            size = plus(size, cost[i] * abs(pull[k]))
    return size


@jit
def slopes(
    loss: Loss,
    cost: Floats,
    scores: Floats,
    direction: Floats,
    step: float,
    priors: Floats,
    stiffness: float,
    memory: Floats,
) -> tuple[float, float]:
    """The first two derivatives by `step` of the loss at ``scores + step * direction``, as
    smoothed by this stiffness."""
    trial, pull, bend = (
        spare(scores, memory, 0),
        spare(scores, memory, 1),
        spare(scores, memory, 2),
    )
    first = second = 0.0
    for i in range(len(cost)):
        way = row(direction, i)
        for k in range(len(way)):
            trial[k] = row(scores, i)[k] + step * way[k]
        prox(loss, i, trial, row(priors, i), stiffness, pull, bend)
        for k in range(len(way)):
            trial[k] = way[k]
        bent(bend, trial)
        first = plus(first, -cost[i] * dot(pull, way))
        second = plus(second, cost[i] * dot(trial, way))
    return first, second
