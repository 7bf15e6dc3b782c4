"""Working-set selection for a narrow kernel: the neighbours of the maximal violating pair.

Under such a kernel a variable interacts only with its neighbours. The worst violators lie far
apart, so a block of them is solved one variable at a time, and each move is undone by a later one
nearby. A block of neighbours settles a whole region, and its update skips the most tiles.
"""

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import value
from maxmargin.kernels.gram import Gram, zero_sums
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.selection import Selector

_NEIGHBOURS = 600  # of each of the two violators
_SLACK = 0.05  # A variable at a bound joins if it is within this share of the violation of moving.


class NeighbourSelector(Selector):
    """While the free variables are few, it chooses as a `Selector` does."""

    def __init__(self, groups: int, gram: Gram) -> None:
        super().__init__(groups)
        self._gram, self._line = gram, zero_sums(1, len(gram.index)).ravel()

    def _among_many_free(self, dual: Dual, Kc: Floats) -> tuple[Indices, float]:
        shift, worst = dual.beta.shape[1] - 1, np.zeros((2, 2), np.int64)
        _find_extremes(Kc, shift, self._offsets, self.extremes, worst)
        rising, falling = self.extremes[: self._groups].T
        group = int(np.argmax(falling - rising))
        violation = float(falling[group] - rising[group])
        if not violation > 0:
            return super()._among_many_free(dual, Kc)
        with np.errstate(invalid="ignore"):
            middles = np.nan_to_num((rising + falling) / 2)
        reach = np.column_stack([middles, -middles]).ravel() + _SLACK * violation
        parts, found = [worst[group]], np.empty(dual.beta.size, np.int64)
        nearness = np.empty(len(found))
        for row in dual.rows_of(worst[group]):
            self._gram.update(np.array([row]), np.ones(1), self._line)
            count = _candidates(
                self._line, Kc, shift, self._offsets, self._is_free, reach, found, nearness
            )
            self._line[len(dual.beta) : len(Kc)] = 0  # the padding
            nearest = np.argpartition(-nearness[:count], min(_NEIGHBOURS, count - 1))
            parts.append(found[nearest[:_NEIGHBOURS]])
        block = np.sort(np.concatenate(parts))
        block = block[np.diff(block, prepend=-1) > 0]
        if len(block) < _NEIGHBOURS:  # The rows are nearly isolated.
            block, violation = self._with_violators(dual, Kc, block, 2 * _NEIGHBOURS - len(block))
            block.sort()
        return block, violation


@jit
def _find_extremes(
    Kc: Floats, shift: int, offsets: Floats, extremes: Floats, worst: Indices
) -> None:
    for side in range(len(offsets)):
        sign, least = 1.0 - 2 * (side % 2), np.inf
        for v in range(offsets.shape[1]):
            key = sign * value(Kc, v >> shift) + value(offsets, (side, v))
            if key < least:
                least, worst[side // 2, side % 2] = key, v
        extremes[side // 2, side % 2] = sign * least


@jit
def _candidates(
    line: Floats,
    Kc: Floats,
    shift: int,
    offsets: Floats,
    is_free: NDArray[np.bool_],
    reach: Floats,
    found: Indices,
    nearness: Floats,
) -> int:
    """List the variables that have a value in this `line` of K, and are free or have a key within
    their side's `reach`. Leaves the line at 0."""
    count = 0
    for i in range(len(is_free) >> shift):
        if value(line, i):
            for v in range(i << shift, (i + 1) << shift):
                wanted = is_free[np.uint64(v)]
                for side in range(0, len(offsets), 2):
                    wanted |= value(offsets, (side, v)) + value(Kc, i) < value(reach, side)
                    wanted |= value(offsets, (side + 1, v)) - value(Kc, i) < value(reach, side + 1)
                found[count], nearness[count] = v, value(line, i)
                count += wanted
            line[i] = 0
    return count
