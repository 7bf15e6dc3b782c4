"""Choosing the variables of a block: free ones, and the worst violators among the rest."""

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin.solvers.dual import Dual

WHOLE_BLOCK = 320
"""Up to this many variables are solved as one block."""
_ALL_FREE = 512  # up to this many free variables are all in the block
_KEPT = 256  # if there are more: how many stay from the last block
# New variables in a block. Every round scans all variables, so a large problem takes more.
_FEW_NEW, _MANY_NEW, _MOST_NEW = 160, 384, 500
_LARGEST_BLOCK = _ALL_FREE + _MOST_NEW + 4
_BUFFER = 4096  # candidates that are collected before the worse ones are dropped


class Selector:
    """While the free variables are few, a block holds them all, and the rounds converge like an
    active-set method. Otherwise it holds those of the last block that joined it last."""

    def __init__(self, groups: int, variables: int) -> None:
        self._block = np.empty(min(variables, _LARGEST_BLOCK), np.int64)
        self._count, self._groups = 0, groups
        self._keys = np.empty(min(variables, _BUFFER) + 1)
        self._candidates = np.empty(len(self._keys), np.int64)
        self._taken = np.zeros(variables, np.bool_)
        self.extremes = np.zeros((2, 2))
        """For each group: the least g that can rise, and the greatest g that can fall."""
        self.holds_all_free = True

    def forget(self) -> None:
        """Drop the last block, as the variables have been renumbered."""
        self._count = 0

    def choose(self, dual: Dual, outputs: Floats) -> tuple[Indices, float]:
        """The block, as indices into the flattened variables, and the violation."""
        self._count, violation, self.holds_all_free = _choose(
            dual, outputs, self._groups, self._block, self._count,
            self._keys, self._candidates, self._taken, self.extremes,
        )  # fmt: skip
        return self._block[: self._count], violation


@inline
def _prune(
    keys: Floats, candidates: Indices, count: int, wanted: int, low: float, high: float
) -> tuple[int, float]:
    """Keep about the `wanted` least keys, and no more. Returns how many, and a bound on them.

    The keys lie in [low, high]. Counting vectorises, so bisection beats a sort or a heap.
    """
    below = 0
    for _ in range(20):
        middle = (low + high) / 2
        under = 0
        for k in range(count):
            under += keys[k] <= middle
        if under > wanted:
            high = middle
        else:
            low, below = middle, under
        if below >= 0.9 * wanted:
            high = low
            break
    kept, ties = 0, wanted - below
    for k in range(count):
        key = keys[k]
        keys[kept], candidates[kept] = key, candidates[k]
        sure = (key <= low) & (below > 0)
        tie = (not sure) & (key <= high) & (ties > 0)
        kept += sure | tie
        ties -= tie
    return kept, high


@jit
def _choose(
    dual: Dual,
    outputs: Floats,
    groups: int,
    block: Indices,
    previous: int,
    keys: Floats,
    candidates: Indices,
    taken: NDArray[np.bool_],
    extremes: Floats,
) -> tuple[int, float, bool]:
    variables, shift = dual.beta.size, dual.beta.shape[1] - 1
    beta, lower, upper = dual.beta.flat, dual.lower.flat, dual.upper.flat
    free = 0
    for v in range(variables):
        free += (lower[v] < beta[v]) & (beta[v] < upper[v])
    whole, all_free = variables <= WHOLE_BLOCK, free <= _ALL_FREE
    count = 0
    if all_free:
        for v in range(variables):
            if whole | (lower[v] < beta[v]) & (beta[v] < upper[v]):
                block[count] = v
                count += 1
    else:
        for position in range(previous):
            v = block[position]
            block[count] = v
            count += lower[v] < beta[v] < upper[v]
        oldest, count = max(0, count - _KEPT), min(count, _KEPT)
        for position in range(count):
            block[position] = block[oldest + position]
    for position in range(count):
        taken[block[position]] = True

    wanted = min(max(_FEW_NEW if all_free else _MANY_NEW, variables // 32), _MOST_NEW) // (
        2 * groups
    )
    violation = 0.0
    for side in range(2 * groups):
        # The key is g among the variables that can rise, then -g among those that can fall.
        group, sign = side // 2, 1 - 2 * (side % 2)
        bound = dual.lower if side % 2 else dual.upper
        found, cut, least, greatest, worst = 0, np.inf, np.inf, -np.inf, 0
        for v in range(variables):
            key = sign * (outputs[v >> shift] + dual.linear.flat[v])
            able = (beta[v] != bound.flat[v]) & (dual.group.flat[v] == group)
            if able & (key < cut):
                if key < least:
                    least, worst = key, v
                greatest = max(greatest, key)
                keys[found], candidates[found] = key, v
                found += not taken[v]
            if (found > wanted) & ((found == _BUFFER) | (v == variables - 1)):
                found, cut = _prune(keys, candidates, found, wanted, least, min(greatest, cut))
        # The maximal violating pair is always in the block; without it a round can stall.
        candidates[found] = worst
        for k in range(found + (least < np.inf)):
            if not taken[candidates[k]]:
                taken[candidates[k]] = True
                block[count] = candidates[k]
                count += 1
        extremes[group, side % 2] = sign * least
        if side % 2:
            violation = max(violation, extremes[group, 1] - extremes[group, 0])
    for position in range(count):
        taken[block[position]] = False
    return count, violation, all_free
