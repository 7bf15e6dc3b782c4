"""The kernel matrix on which SMO solves a block, and Newton steps where SMO is too slow."""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin.kernels.gram import Gram
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver import newton
from maxmargin.svm.solver.selection import WHOLE_BLOCK
from maxmargin.svm.solver.smo import step_cost

STEPS_PER_VARIABLE, _STEPS_ON_THE_MATRIX = 8, 4


class Blocks:
    """Newton steps may take as long as SMO has spent on blocks that it could not finish.

    So Newton's method never much more than doubles the time, and an easy problem never pays for it.
    """

    def __init__(self, gram: Gram, groups: int) -> None:
        self._gram, self._groups = gram, groups
        self._memory = np.empty(0, np.float32)
        self._credit = 0.0  # nanoseconds
        self._is_easy = True

    def takes_all(self, dual: Dual) -> bool:
        """Whether to solve on the whole matrix, which spares a small problem all further rounds.
        Many steps are cheaper on a block that stays in the processor's cache."""
        if not self._is_easy or dual.beta.shape[1] > 1 or not self._gram.fits_whole:
            return False
        return self._gram.is_worth_whole(int(np.count_nonzero(dual.beta)))

    def matrix(self, dual: Dual, block: Indices) -> tuple[Floats, int]:
        """K among the block's variables, and the most steps that SMO should take on it."""
        if self.takes_all(dual):
            return self._gram.matrix(), _STEPS_ON_THE_MATRIX * max(len(block), 128)
        count = len(block) * padded(len(block))
        if len(self._memory) < count or self._memory.dtype != self._gram.dtype:
            self._memory = aligned((count + count // 4,), self._gram.dtype)
        K = self._memory[:count].reshape(len(block), -1)
        self._gram.block(dual.rows_of(block), K)
        return K, STEPS_PER_VARIABLE * max(len(block), 64)

    def cost(self, K: Floats, steps: int) -> float:
        """Estimated nanoseconds of a round on this block, but for its update."""
        return 200e3 + K.size * self._gram.value_cost * K.itemsize / 8 + steps_cost(K, steps)

    def try_newton(
        self, dual: Dual, Kc: Floats, block: Indices, K: Floats, changes: Floats, steps: int
    ) -> float:
        """Once SMO has used all its `steps`. Adds to `changes`; returns the objective's fall."""
        self._is_easy = len(block) <= WHOLE_BLOCK and self.takes_all(dual)
        self._credit += steps_cost(K, steps)
        beta = dual.beta.reshape(-1)
        before = beta[block]
        free = np.flatnonzero((before > dual.lower.flat[block]) & (before < dual.upper.flat[block]))
        if len(free) <= self._groups or self._credit < newton.estimated_cost(len(free)):
            return 0.0
        rows = dual.rows_of(block[free])
        strip = K[free, : len(block)].astype(np.float64, copy=False)
        gradient = Kc[rows] + dual.linear.flat[block[free]] + (strip * changes).sum(axis=1)
        matrix = strip.take(free, axis=1) if self._gram.is_exact else self._gram.exact_block(rows)
        gain, cost = newton.descend(dual, block[free], matrix, gradient, self._gram.pool)
        changes += beta[block] - before
        self._credit -= cost
        return gain


def steps_cost(K: Floats, steps: int) -> float:
    return steps * step_cost(len(K), K.itemsize)
