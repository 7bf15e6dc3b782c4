"""Working-set selection: a block has free variables, and the worst KKT violators among the rest.

It always has the maximal violating pair (Keerthi et al., 2001), which makes the rounds converge.
"""

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import value
from maxmargin.svm.problem import Dual, certify

WHOLE_BLOCK = 320
"""Up to this many variables are always solved as one block."""
_ALL_FREE = 800  # up to this many free variables are all in the block
_KEPT = 400  # if there are more: how many stay from the last block
# New variables in a block. Every round scans all variables, so a large problem takes more.
_FEW_NEW, _MANY_NEW, _MOST_NEW = 200, 640, 900
_BUFFER = 4  # times as many candidates as are wanted are collected before the worse are dropped


class Selector:
    """While the free variables are few, a block holds them all, and the rounds converge like an
    active-set method. Otherwise it holds those of the last block that joined it last.

    Between two choices only the variables of the first may move, unless `forget` is called.
    """

    def __init__(self, groups: int) -> None:
        self._groups = groups
        self._block: Indices | None = None
        self.extremes = np.zeros((2, 2))
        """For each group: the least g that can rise, and the greatest g that can fall."""
        self.holds_all_free = True

    def forget(self) -> None:
        """Drop the last block, as the variables have been renumbered."""
        self._block = None

    def choose(self, dual: Dual, Kc: Floats, is_whole: bool = False) -> tuple[Indices, float]:
        """The block, as indices into the flattened variables, and the violation."""
        variables, last = dual.beta.size, self._block
        if is_whole or variables <= WHOLE_BLOCK:
            self._block, self.holds_all_free = None, True
            return np.arange(variables), certify(dual, Kc, None, self.extremes).violation
        if last is None:
            self._offsets = np.full((2 * self._groups, variables), np.inf)
            self._is_free, self._is_taken = np.zeros((2, variables), np.bool_)
        _follow(dual, np.arange(variables) if last is None else last, self._offsets, self._is_free)

        self.holds_all_free = bool(np.count_nonzero(self._is_free) <= _ALL_FREE)
        if self.holds_all_free:
            self._block, violation = self._with_violators(
                dual, Kc, self._is_free.nonzero()[0], _FEW_NEW
            )
        else:
            self._block, violation = self._among_many_free(dual, Kc)
        return self._block, violation

    def _among_many_free(self, dual: Dual, Kc: Floats) -> tuple[Indices, float]:
        last = self._block
        kept = np.arange(0) if last is None else last[self._is_free[last]][-_KEPT:]
        return self._with_violators(dual, Kc, kept, _MANY_NEW)

    def _with_violators(
        self, dual: Dual, Kc: Floats, kept: Indices, new: int
    ) -> tuple[Indices, float]:
        wanted = min(max(new, dual.beta.size // 48), _MOST_NEW) // len(self._offsets)
        block = np.empty(len(kept) + (wanted + 1) * len(self._offsets), np.int64)
        block[: len(kept)] = kept
        count, violation = _add_violators(
            Kc, dual.beta.shape[1] - 1, self._offsets, wanted, block, len(kept),
            np.empty(_BUFFER * wanted + 1), np.empty(_BUFFER * wanted + 1, np.int64),
            self._is_taken, self.extremes,
        )  # fmt: skip
        return block[:count], violation


@jit
def _follow(dual: Dual, variables: Indices, offsets: Floats, is_free: NDArray[np.bool_]) -> None:
    """A side is a group's variables that can rise, or those that can fall. On it a variable's key
    is ±g: ±Kc plus its offset, which is infinite if the variable is not on that side."""
    for v in variables:
        beta, linear, side = value(dual.beta, v), value(dual.linear, v), 2 * value(dual.group, v)
        can_rise, can_fall = beta < value(dual.upper, v), beta > value(dual.lower, v)
        offsets[side, v] = linear if can_rise else np.inf
        offsets[side + 1, v] = -linear if can_fall else np.inf
        is_free[v] = can_rise & can_fall


@inline
def prune(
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
def _add_violators(
    Kc: Floats,
    shift: int,
    offsets: Floats,
    wanted: int,
    block: Indices,
    count: int,
    keys: Floats,
    candidates: Indices,
    is_taken: NDArray[np.bool_],
    extremes: Floats,
) -> tuple[int, float]:
    """Append each side's least keys to the `count` members of the block."""
    for position in range(count):
        is_taken[block[position]] = True
    violation, variables = 0.0, len(is_taken)
    for side in range(len(offsets)):
        sign = 1.0 - 2 * (side % 2)
        v = found = worst = 0
        cut, least, greatest = np.inf, np.inf, -np.inf
        while v < variables:
            while v < variables:
                key = sign * value(Kc, v >> shift) + value(offsets, (side, v))
                v += 1
                if key < cut:
                    if key < least:
                        least, worst = key, v - 1
                    greatest = key if key > greatest else greatest
                    keys[found], candidates[found] = key, v - 1
                    found += not is_taken[v - 1]
                    if found == len(keys) - 1:
                        break
            if found > wanted:
                found, cut = prune(keys, candidates, found, wanted, least, greatest)
                greatest = cut
        # The maximal violating pair is always in the block; without it a round can stall.
        candidates[found] = worst
        for k in range(found + (least < np.inf)):
            if not is_taken[candidates[k]]:
                is_taken[candidates[k]] = True
                block[count] = candidates[k]
                count += 1
        extremes[side // 2, side % 2] = sign * least
        if side % 2 and -least - extremes[side // 2, 0] > violation:
            violation = -least - extremes[side // 2, 0]
    for position in range(count):
        is_taken[block[position]] = False
    return count, violation
