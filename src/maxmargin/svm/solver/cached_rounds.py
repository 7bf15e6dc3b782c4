"""Rounds on cached kernel rows, for a few thousand rows of which some hundreds are free.

The block holds every free variable, and takes in a few violators in each round. Only their rows of
K are computed, and only their part of the block's matrix. So a solve computes little more than the
rows of its support vectors, and a round is one compiled call.
"""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import helper, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded, value, width
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.row_cache import READ_COST, add_rows
from maxmargin.svm.problem import Dual, certificate_parts
from maxmargin.svm.solver.block import STEPS_PER_VARIABLE, Blocks, steps_cost
from maxmargin.svm.solver.selection import WHOLE_BLOCK, prune
from maxmargin.svm.solver.smo import Workspace, solve_block, workspace

_MOST_ROWS = 5000
_LARGEST_BLOCK = 960
_FEW_NEW, _MOST_NEW = 64, 384  # variables in a round
_SMALL_BLOCK = 192  # Up to this size, no member has to leave.
_SHARE, _LAST_SHARE = 0.15, 0.002
_NEARLY = 0.1  # A member stays if it is within this share of the violation of moving.
_CROWDED = 0.9  # If this share of the rows still violates after two rounds, most will be needed.
_ROUNDS = 32  # in a run
_ENDED, _FULL = -1, -2  # in place of a number of fresh members


class _Block(NamedTuple):
    variables: Indices
    is_member: NDArray[np.bool_]
    """For each variable of the problem."""
    fresh: Indices
    """The positions whose rows and columns of `K` are yet to be filled in."""
    K: Floats
    work: Workspace
    slots: Indices
    keys: Floats
    candidates: Indices
    counts: Indices
    """With `keys` and `candidates`: the violators outside, on each side of each group."""
    extremes: Floats


class Progress(NamedTuple):
    steps: int
    gain: float
    cost: float
    """Estimated nanoseconds, but for those that the `Gram` counts."""


class CachedRounds:
    def __init__(self, gram: Gram, blocks: Blocks, groups: int) -> None:
        self._gram, self._blocks, self._groups = gram, blocks, groups
        self._has_failed = False
        self._block: _Block | None = None
        self._size = 0

    def forget(self) -> None:
        """Drop the block, as the variables have been renumbered or moved by other means."""
        self._block = None

    @property
    def is_under_way(self) -> bool:
        return self._block is not None and self._block.K.dtype == self._gram.dtype

    def apply_to(self, dual: Dual) -> bool:
        """Whether the free variables' rows fit, with room for more to join them."""
        if self._has_failed or dual.beta.size <= WHOLE_BLOCK or len(dual.beta) > _MOST_ROWS:
            return False
        if self.is_under_way:
            return True
        self._block = None
        free = int(np.count_nonzero((dual.beta > dual.lower) & (dual.beta < dual.upper)))
        return self._capacity(dual) >= min(free + 4 * _FEW_NEW, dual.beta.size)

    def _capacity(self, dual: Dual) -> int:
        rows = self._gram.rows_at_hand
        return min(dual.beta.size if rows == len(dual.beta) else rows, _LARGEST_BLOCK)

    def _empty_block(self, dual: Dual) -> _Block:
        most, dtype, sides = self._capacity(dual), self._gram.dtype, 2 * self._groups
        members, fresh, slots = np.empty((3, most), np.int64)
        outside = sides, dual.beta.size + 1
        return _Block(
            members, np.zeros(dual.beta.size, np.bool_), fresh,
            aligned((most, padded(most) + 16), dtype), workspace(most, dtype),
            slots, np.empty(outside), np.empty(outside, np.int64), np.empty(sides, np.int64),
            np.empty((2, 2)),
        )  # fmt: skip

    def run(self, dual: Dual, Kc: Floats, tol: float, max_steps: int, deadline: float) -> Progress:
        """Move `dual.beta` and its Kc toward a violation of `tol`, for some milliseconds."""
        if self._block is None:
            self._block, self._size = self._empty_block(dual), 0
        gram, block, size = self._gram, self._block, self._size
        cache, row_cost = gram.hold(block.variables[:0]), len(Kc) * READ_COST * gram.dtype.itemsize
        fresh = steps = limit = 0
        violation = gain = cost = fetching = 0.0
        for turn in range(_ROUNDS + 1):
            is_late = turn > 0 and time.monotonic() > deadline
            is_last = turn == _ROUNDS or cost + fetching > LONGEST_CALL or is_late
            taken, more, violation, size, fresh = _round(
                dual, Kc, cache.rows, cache.slots, block, size, fresh, violation, tol, limit,
                is_last,
            )  # fmt: skip
            steps, gain = steps + taken, gain + more
            cost += 50e3 + steps_cost(block.K[:size], taken) + size * row_cost / 2
            if turn and taken == limit:
                gain += self._try_newton(dual, Kc, block, size, taken)
            if fresh < 0:
                break
            if turn == 2 and block.counts.sum() + size > _CROWDED * len(dual.beta):
                gram.support_share = 1.0
                if self._blocks.takes_all(dual):
                    fresh = _FULL
                    break
            gram.hold(dual.rows_of(block.variables[:size]))
            fetching += fresh * len(Kc) * gram.value_cost / 4
            limit = min(STEPS_PER_VARIABLE * max(size, 64), max_steps - steps)
        self._size, self._has_failed = size, not gain > 0
        if fresh == _FULL or self._has_failed:
            self.forget()
        return Progress(steps, gain, cost)

    def _try_newton(self, dual: Dual, Kc: Floats, block: _Block, size: int, steps: int) -> float:
        members, changes = block.variables[:size], np.zeros(size)
        gain = self._blocks.try_newton(dual, Kc, members, block.K[:size], changes, steps)
        cache = self._gram.hold(members[:0])
        cache.add(dual.rows_of(members), changes, Kc, self._gram.pool)
        return gain


@helper
def _fill(block: _Block, size: int, fresh: int, rows: Floats, shift: int) -> None:
    K, members = block.K, block.variables
    for k in range(fresh):
        line, source = K[block.fresh[k]], rows[block.slots[block.fresh[k]]]
        for q in range(size):
            line[q] = value(source, value(members, q) >> shift)
    for q in range(size):
        line = K[q]
        for k in range(fresh if fresh < size else 0):
            position = value(block.fresh, k)
            line[np.uint64(position)] = value(K, (position, q))
        for position in range(size, size + -size % width(K)):
            line[position] = 0


@helper
def _excess(dual: Dual, Kc: Floats, v: int, thresholds: tuple[float, float]) -> float:
    """By how much a variable violates its group's threshold. It is infinite if it is free."""
    beta = value(dual.beta, v)
    can_rise, can_fall = beta < value(dual.upper, v), beta > value(dual.lower, v)
    g = value(Kc, v >> (dual.beta.shape[1] - 1)) + value(dual.linear, v)
    g -= thresholds[1] if value(dual.group, v) else thresholds[0]
    return (np.inf if can_fall else -g) if can_rise else (g if can_fall else 0.0)


@helper
def _choose(
    dual: Dual,
    Kc: Floats,
    thresholds: tuple[float, float],
    violation: float,
    block: _Block,
    size: int,
    new: int,
) -> tuple[int, int]:
    """Give the places of settled members to about `new` of the worst violators. Returns the size,
    and the number of `fresh` positions."""
    members, keys, candidates, fresh = block.variables, block.keys, block.candidates, block.fresh
    settled = taken = 0
    for position in range(size):
        fresh[settled] = position
        settled += not _excess(dual, Kc, members[position], thresholds) > -_NEARLY * violation
    if size > _SMALL_BLOCK + 2 * (size - settled + new):  # Start again, on a smaller matrix.
        for position in range(size):
            block.is_member[members[position]] = False
        size = settled = 0
    counts = block.counts
    for side in range(len(keys)):
        counts[side] = 0
    for v in range(dual.beta.size):
        excess = _excess(dual, Kc, v, thresholds)
        if excess > 0 and not block.is_member[v]:
            if excess < np.inf:
                side = 2 * value(dual.group, v) + (value(dual.beta, v) > value(dual.lower, v))
                keys[side, counts[side]], candidates[side, counts[side]] = -excess, v
                counts[side] += 1
            elif size == len(members):
                return size, _FULL
            else:  # A free variable is missing only from a block that started empty.
                members[size], fresh[size], block.is_member[v] = v, size, True
                size = taken = size + 1
    if size + new <= min(_SMALL_BLOCK, len(members)):
        settled = 0
    room = len(members) - size + settled
    if len(members) < dual.beta.size:
        if room < _FEW_NEW:
            return size, _FULL
        new = min(new, room)
    for side in range(len(keys)):
        count, least = counts[side], 0.0
        if count > new // len(keys):
            for k in range(count):
                least = min(least, keys[side, k])
            count = prune(keys[side], candidates[side], count, new // len(keys), least, 0.0)[0]
        for v in candidates[side, :count]:
            if taken < settled:
                block.is_member[members[fresh[taken]]] = False
            else:
                fresh[taken], size = size, size + 1
            members[fresh[taken]], block.is_member[v] = v, True
            taken += 1
    return size, taken


@jit
def _round(
    dual: Dual,
    Kc: Floats,
    rows: Floats,
    slots: Indices,
    block: _Block,
    size: int,
    fresh: int,
    violation: float,
    tol: float,
    max_steps: int,
    is_last: bool,
) -> tuple[int, float, float, int, int]:
    """Solve the block, unless `max_steps` is 0; update Kc; and choose the next block.

    Returns the steps, their gain, the violation that is left, and what `_choose` returns.
    """
    steps, gain, shift, moved = 0, 0.0, dual.beta.shape[1] - 1, _FEW_NEW // 2
    if max_steps:
        for position in range(size):
            block.slots[position] = slots[block.variables[position] >> shift]
        _fill(block, size, fresh, rows, shift)
        share = _SHARE if 8 * fresh > size else _SHARE / 8 if 32 * fresh > size else _LAST_SHARE
        steps, gain = solve_block(
            dual, Kc, block.variables[:size], block.K, block.extremes, len(block.keys) // 2,
            violation, max(0.9 * tol, share * violation), max_steps, block.work,
        )  # fmt: skip
        moved, is_last = 0, is_last or steps == 0 or steps == max_steps
        for position in block.fresh[:fresh]:
            moved += block.work.changes[position] != 0
        start: Any = np.int64(0)  # A literal would compile `add_rows` once more.
        add_rows(rows, block.slots[:size], block.work.changes, start, rows.shape[1], Kc)
    first, second, violation, _, _, _ = certificate_parts(dual, Kc, np.nan, block.extremes)
    if is_last or not violation > tol:
        return steps, gain, violation, size, _ENDED
    new = min(max(2 * moved * moved // max(fresh, moved, 1), _FEW_NEW), _MOST_NEW)
    size, fresh = _choose(dual, Kc, (first, second), violation, block, size, new)
    return steps, gain, violation, size, fresh
