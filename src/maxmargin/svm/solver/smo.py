"""Sequential minimal optimisation (Platt, 1998) on one block, whose kernel matrix is at hand.

    minimise ½ dᵀKd + gᵀd  over changes d of the block's β that keep its bounds and its sums

A step raises the variable of least gradient, and lowers the one that gains most against it: the
second-order working-set selection of Fan, Chen and Lin (2005). The block's gradient has the
kernel's precision. It is measured from the middle of the violation, and in units of it, so float32
resolves it however small it is.

If the steps zigzag among a few free variables, as on a matrix of low rank, Newton steps on those
take turns with them. They get about as much time as the zigzag took.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import helper, inline, jit, jitable
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import (
    aligned,
    as_matrix,
    best_tag,
    load,
    maximum,
    padded,
    rough_reciprocal,
    splat,
    store,
    tagged,
    width,
)
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.newton import descend_small

_BARRED = -1e30  # added to the score of a variable that cannot move; finite, so it can be tagged
_GRADIENT, _DIAGONAL, _RISE, _FALL = 0, 1, 2, 4  # rows of the workspace; the last two by group
_LINES = 6
_MOST_FREE = 128  # variables in a Newton step
# Compiled code that called np.finfo would import SciPy's linear algebra whenever it is loaded.
_SINGLE, _DOUBLE = ((float(f.eps), float(f.tiny) ** 0.6) for f in map(np.finfo, ("f4", "f8")))


class Workspace(NamedTuple):
    """For a block of up to some size."""

    lines: Floats
    changes: Floats
    """Of the block's β in the last solve. The block may be shorter."""
    floats: Floats
    integers: Indices


def workspace(size: int, dtype: Any) -> Workspace:
    free = min(size, _MOST_FREE)
    lines, floats = aligned((_LINES * padded(size),), dtype), np.empty((2 * free + 8) * free)
    return Workspace(lines, np.empty(size), floats, np.empty(2 * free, np.int64))


@jitable
def step_cost(size: int, itemsize: int) -> float:
    """Estimated nanoseconds of a step on a block of this size."""
    return 50 + size * itemsize / 8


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


@helper
def _newton(
    dual: Dual, block: Indices, K: Floats, unit: float, zigzags: int, work: Floats, room: Workspace
) -> tuple[float, int]:
    """Newton steps, if so many `zigzags` have earned them. Returns their gain, and how many do."""
    most, size = len(room.integers) // 2, 0
    positions, variables = room.integers[:most], room.integers[most:]
    for position in range(len(block)):
        rise = max(work[_RISE, position], work[_RISE + 1, position])
        if rise + max(work[_FALL, position], work[_FALL + 1, position]) == 0:
            if size < most:
                positions[size], variables[size] = position, block[position]
            size += 1
    cost = 1500 + size * (size * (size / 12 + 15) + len(block) / 2)
    needed = max(int(cost / step_cost(len(block), K.itemsize)), 3 * size + 16)
    if size > most or size < 3:
        return 0.0, zigzags + 4 * size + 16
    if zigzags < needed:
        return 0.0, needed
    floats = as_matrix(room.floats, 2 * size + 8, size)
    own, gradient, before = floats[:size], floats[size], floats[size + 1]
    for k in range(size):
        gradient[k] = work[_GRADIENT, positions[k]] * unit
        for other in range(size):
            own[k, other] = K[positions[k], positions[other]]
    epsilon = (_SINGLE if K.itemsize == 4 else _DOUBLE)[0]
    for k in range(size):
        before[k] = dual.beta.flat[variables[k]]
    gain = descend_small(dual, variables[:size], own, gradient, epsilon, floats[size + 2 :])
    for k in range(size):
        change = (dual.beta.flat[variables[k]] - before[k]) / unit
        for at in range(0, work.shape[1], width(work)):
            g = load(work, (_GRADIENT, at)) + change * load(K, (positions[k], at))
            store(work, (_GRADIENT, at), g)
        _mark(dual, variables[k], positions[k], work)
    return gain, needed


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
    room: Workspace,
) -> tuple[int, float]:
    """Move `dual.beta` until the block's violation is at most `target`, and fill in `room.changes`.

    K may be larger than the block. Returns the steps, and the fall in the objective.
    """
    beta, copies = dual.beta.flat, dual.beta.shape[1]
    work = as_matrix(room.lines, _LINES, len(block) + -len(block) % width(K))
    changes = room.changes
    for position in range(work.shape[1]):
        for row in range(_LINES):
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
    steps = settled = group = i = j = zigzags = 0
    due = 32
    step, gain, target = 0.0, 0.0, target / violation
    while settled < groups and steps < max_steps:
        group = groups - 1 - group
        i = _shift_and_pick(K, i, j, step / violation, group, work)
        step, settled = 0.0, settled + 1
        if zigzags >= due:
            more, due = _newton(dual, block, K, violation, zigzags, work, room)
            gain, zigzags = gain + more, 0 if zigzags >= due else zigzags
            i = j = settled = 0
            continue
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
        zigzags += step < min(room_up, room_down)
    for position in range(len(block)):
        changes[position] += beta[block[position]]
    return steps, gain
