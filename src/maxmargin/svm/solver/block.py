"""One round's inner problem: solve a block of variables, and update Kc."""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin.kernels.gram import Gram
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver import newton
from maxmargin.svm.solver.selection import WHOLE_BLOCK
from maxmargin.svm.solver.smo import WORKSPACE_ROWS, solve_block

_STEPS_PER_VARIABLE, _STEPS_ON_THE_MATRIX = 8, 4


class BlockSolver:
    """SMO, helped by Newton steps for as long as SMO alone has spent on blocks it could not finish.

    So Newton's method never much more than doubles the time, and an easy problem never pays for it.
    """

    def __init__(self, gram: Gram, groups: int) -> None:
        self._gram, self._groups = gram, groups
        self._memory = np.empty(0, np.float32)
        self._credit = 0.0  # nanoseconds
        self._is_easy = True
        self.steps = 0
        self.gain = 0.0
        """The fall in the objective so far."""

    def takes_all(self, dual: Dual) -> bool:
        """Whether to solve on the whole matrix, which spares a small problem all further rounds.
        Many steps are cheaper on a block that stays in the processor's cache."""
        if not self._is_easy or dual.beta.shape[1] > 1 or not self._gram.fits_whole:
            return False
        return self._gram.is_worth_whole(int(np.count_nonzero(dual.beta)))

    def solve(
        self,
        dual: Dual,
        Kc: Floats,
        block: Indices,
        extremes: Floats,
        violation: float,
        target: float,
        steps_left: int,
    ) -> bool:
        """Bring the block's violation toward `target`. Returns whether anything moved."""
        rows = block >> 1 if dual.beta.shape[1] > 1 else block
        if self.takes_all(dual):
            K, limit = self._gram.matrix(), _STEPS_ON_THE_MATRIX * max(len(block), 128)
        else:
            K, limit = self._buffer(len(block)), _STEPS_PER_VARIABLE * max(len(block), 64)
            self._gram.block(rows, K)
        work = aligned((WORKSPACE_ROWS, K.shape[1]), K.dtype)
        changes: Floats = np.empty(len(block))
        steps, gain = solve_block(
            dual, Kc, block, K, extremes, self._groups, violation, target,
            min(limit, steps_left), work, changes,
        )  # fmt: skip
        self.steps += steps
        self.gain += gain
        if steps == limit:
            self._is_easy = len(block) <= WHOLE_BLOCK and self.takes_all(dual)
            self._credit += steps * (50 + len(block) * K.itemsize / 8)
            self._help(dual, Kc, block, rows, K, changes)

        if dual.beta.shape[1] > 1:
            rows, inverse = np.unique(rows, return_inverse=True)
            changes = np.bincount(inverse, changes)
        moved = changes.nonzero()[0]
        if len(moved):
            self._gram.update(rows[moved], changes[moved], Kc)
        return bool(gain > 0 and (len(moved) or dual.beta.shape[1] > 1))

    def _help(
        self, dual: Dual, Kc: Floats, block: Indices, rows: Indices, K: Floats, changes: Floats
    ) -> None:
        beta = dual.beta.reshape(-1)
        before = beta[block]
        free = np.flatnonzero((before > dual.lower.flat[block]) & (before < dual.upper.flat[block]))
        if len(free) <= self._groups or self._credit < newton.estimated_cost(len(free)):
            return
        strip = K[free, : len(block)].astype(np.float64, copy=False)
        gradient = Kc[rows[free]] + dual.linear.flat[block[free]] + (strip * changes).sum(axis=1)
        matrix = (
            strip.take(free, axis=1) if self._gram.is_exact else self._gram.exact_block(rows[free])
        )
        gain, cost = newton.descend(dual, block[free], matrix, gradient, self._gram.pool)
        changes += beta[block] - before
        self.gain += gain
        self._credit -= cost

    def _buffer(self, size: int) -> Floats:
        count = size * padded(size)
        if len(self._memory) < count or self._memory.dtype != self._gram.dtype:
            self._memory = aligned((count + count // 4,), self._gram.dtype)
        return self._memory[:count].reshape(size, -1)
