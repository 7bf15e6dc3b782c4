"""Sequential minimal optimisation (Platt, 1998) on one block, whose kernel matrix is at hand.

    minimise ½ dᵀKd + gᵀd  over changes d of the block's β that keep its bounds and its sums

A step raises the variable of least gradient, and lowers the one that gains most against it: the
second-order working-set selection of Fan, Chen and Lin (2005). The block's gradient has the
kernel's precision. It is measured from the middle of the violation, and in units of it, so float32
resolves it however small it is.
"""

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import (
    best_tag,
    load,
    maximum,
    rough_reciprocal,
    splat,
    store,
    tagged,
    width,
)
from maxmargin.svm.problem import Dual

_BARRED = -1e30  # added to the score of a variable that cannot move; finite, so it can be tagged
_GRADIENT, _DIAGONAL, _RISE, _FALL = 0, 1, 2, 4  # rows of the workspace; the last two by group
WORKSPACE_ROWS = 6
# Compiled code that called np.finfo would import SciPy's linear algebra whenever it is loaded.
_SINGLE, _DOUBLE = ((float(f.eps), float(f.tiny) ** 0.6) for f in map(np.finfo, ("f4", "f8")))


@inline
def _mark(dual: Dual, v: int, position: int, work: Floats) -> None:
    beta, group = dual.beta.flat[v], dual.group.flat[v]
    work[_RISE + group, position] = 0 if beta < dual.upper.flat[v] else _BARRED
    work[_FALL + group, position] = 0 if beta > dual.lower.flat[v] else _BARRED


@inline
def _shift_and_pick(K: Floats, i: int, j: int, step: float, group: int, work: Floats) -> int:
    """Apply a step to the gradient, and find the least one that can rise in a group."""
    best = splat(work, 4 * _BARRED)
    for at in range(0, work.shape[1], width(work)):
        g = load(work, (_GRADIENT, at)) + step * (load(K, (i, at)) - load(K, (j, at)))
        store(work, (_GRADIENT, at), g)
        best = maximum(tagged(load(work, (_RISE + group, at)) - g, at), best)
    return int(best_tag(best))


@inline
def _partner(K: Floats, i: int, floor: float, group: int, work: Floats) -> int:
    """The variable whose fall gains most against a rise of `i`."""
    best = splat(work, -1)
    for at in range(0, work.shape[1], width(work)):
        slope = load(work, (_GRADIENT, at)) - work[_GRADIENT, i] + load(work, (_FALL + group, at))
        slope = maximum(slope, 0)
        curvature = load(work, (_DIAGONAL, at)) + work[_DIAGONAL, i] - 2 * load(K, (i, at))
        best = maximum(
            tagged(slope * slope * rough_reciprocal(maximum(curvature, floor)), at), best
        )
    return int(best_tag(best))


@inline
def _greatest_falling(group: int, work: Floats) -> int:
    best = splat(work, 4 * _BARRED)
    for at in range(0, work.shape[1], width(work)):
        g = load(work, (_GRADIENT, at)) + load(work, (_FALL + group, at))
        best = maximum(tagged(g, at), best)
    return int(best_tag(best))


@jit
def solve_block(
    dual: Dual,
    Kc: Floats,
    block: Indices,
    K: Floats,
    extremes: Floats,
    groups: int,
    violation: float,
    target: float,
    max_steps: int,
    work: Floats,
    changes: Floats,
) -> tuple[int, float]:
    """Move `dual.beta` until the block's violation is at most `target`, and fill in `changes`.

    `work` has a column for each variable, padded, and K has at least as many. Returns the steps,
    and the fall in the objective.
    """
    beta, copies = dual.beta.flat, dual.beta.shape[1]
    for position in range(work.shape[1]):
        for row in range(WORKSPACE_ROWS):
            work[row, position] = 0 if row < _RISE else _BARRED
    for position in range(len(block)):
        v = block[position]
        rising, falling = extremes[dual.group.flat[v], 0], extremes[dual.group.flat[v], 1]
        g = Kc[v >> (copies - 1)] + dual.linear.flat[v]
        middle = (rising + falling) / 2 if falling - rising > -np.inf else g
        work[_GRADIENT, position] = min(max((g - middle) / violation, -1e20), 1e20)
        work[_DIAGONAL, position] = K[position, position]
        _mark(dual, v, position, work)
        changes[position] = -beta[v]

    epsilon, tiny = _SINGLE if K.itemsize == 4 else _DOUBLE
    steps = settled = group = i = j = 0
    step, gain, target = 0.0, 0.0, target / violation
    while settled < groups and steps < max_steps:
        group = groups - 1 - group
        i = _shift_and_pick(K, i, j, step / violation, group, work)
        step, settled = 0.0, settled + 1
        if work[_RISE + group, i] < 0:
            i = 0  # It may lie in the padding, where K has no row.
            continue
        floor = epsilon * abs(K[i, i]) + tiny
        j = _partner(K, i, floor, group, work)
        slope = work[_GRADIENT, j] - work[_GRADIENT, i] + work[_FALL + group, j]
        if not slope > target:
            worst = _greatest_falling(group, work)
            excess = work[_GRADIENT, worst] - work[_GRADIENT, i] + work[_FALL + group, worst]
            if not excess > target:
                j = 0
                continue
            if not slope > 0:
                j, slope = worst, excess

        if j >= len(block):  # Only after an overflow.
            break
        up, down = block[i], block[j]
        curvature = max(np.float64(K[i, i]) + K[j, j] - 2.0 * K[i, j], floor)
        room_up, room_down = dual.upper.flat[up] - beta[up], beta[down] - dual.lower.flat[down]
        step = min(slope * violation / curvature, room_up, room_down)
        beta[up] = dual.upper.flat[up] if step == room_up else beta[up] + step
        beta[down] = dual.lower.flat[down] if step == room_down else beta[down] - step
        _mark(dual, up, i, work)
        _mark(dual, down, j, work)
        gain += step * (slope * violation - step * curvature / 2)
        steps, settled = steps + 1, 0
    for position in range(len(block)):
        changes[position] += beta[block[position]]
    return steps, gain
