"""Shrinking (Joachims, 1999): rows that are safely at a bound leave the active set.

Their Kc goes stale, and is brought up to date from the change in c before the solve may end.
"""

import math
from collections.abc import Callable

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import value
from maxmargin.kernels.gram import Gram, zero_sums
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.selection import WHOLE_BLOCK

_NO_SLACK = np.empty(0)
_BETWEEN_LOOKS = 400  # nanoseconds of updates for each row, before its state is read again


class ActiveSet:
    """The solver's state: the `whole` problem, and a compact copy of its active rows."""

    def __init__(
        self, whole: Dual, gram: Gram, Kc: Floats | None, renumbered: Callable[[], None]
    ) -> None:
        """`renumbered` is called whenever the active rows change."""
        self.whole, self._gram, self._renumbered = whole, gram, renumbered
        self.rows = np.arange(len(whole.beta))
        self.dual = whole
        known = gram.product(whole.coefficients(), self.rows) if Kc is None else Kc
        self.Kc = _padded_copy(known)
        """Kc on the active rows."""
        self._stale = np.empty(len(self.rows))  # each shrunk row's Kc when it left
        self._shrunk: list[tuple[Indices, Floats]] = []  # rows, and c when they left
        self._shrunk_at = self._next_look = gram.work

    @property
    def is_whole(self) -> bool:
        return not self._shrunk

    def coefficients(self) -> Floats:
        """Of all rows."""
        if self._shrunk:
            self.whole.beta[self.rows] = self.dual.beta
        return self.whole.coefficients()

    def gather(self) -> Floats:
        """Kc of all rows. That of a shrunk row is out of date."""
        self._stale[self.rows] = self.Kc[: len(self.rows)]
        return self._stale

    def move_to(self, beta: Floats, Kc: Floats) -> None:
        """No row may be shrunk."""
        self.whole.beta[:], self.Kc[: len(Kc)] = beta, Kc
        self._renumbered()

    def update(self, block: Indices, changes: Floats) -> bool:
        """Bring Kc up to date with these changes in the block's β. False if nothing has moved."""
        rows, has_two = self.dual.rows_of(block), self.dual.beta.shape[1] > 1
        if has_two:  # A row's two variables may move and leave its coefficient as it was.
            rows, inverse = np.unique(rows, return_inverse=True)
            changes = np.bincount(inverse, changes)
        moved = changes.nonzero()[0]
        if len(moved):
            self._gram.update(rows[moved], changes[moved], self.Kc)
        return has_two or len(moved) > 0

    def unsettled(self, extremes: Floats, slack: Floats = _NO_SLACK) -> Indices:
        """Positions of the rows that are free, or within their `slack` of a violating pair."""
        positions = np.empty(len(self.rows), np.int64)
        return positions[: _unsettled(self.dual, self.Kc, extremes, slack, positions)]

    def shrink(self, extremes: Floats) -> bool:
        """Drop the settled rows, once updating them has cost as much as dropping them would."""
        gram, size = self._gram, len(self.rows)
        spent = gram.work - self._shrunk_at
        if self.dual.beta.size <= WHOLE_BLOCK or gram.work < self._next_look:
            return False
        if spent <= gram.restriction_cost(size // 8, size // 2):
            return False
        kept, self._next_look = self.unsettled(extremes), gram.work + _BETWEEN_LOOKS * size
        idle = 1 - len(kept) / size
        if idle < 0.2 or spent * idle <= gram.restriction_cost(len(kept), size - len(kept)):
            return False
        self.keep(kept)
        return True

    def keep(self, positions: Indices) -> None:
        """Drop all the active rows but those at these increasing positions."""
        self._shrunk.append((np.delete(self.rows, positions), self.coefficients()))
        self.gather()
        self._load(self.rows[positions])
        self._gram.restrict(positions)
        self._shrunk_at = self._gram.work

    def unshrink(self) -> None:
        """Make every row active, with its Kc up to date."""
        if not self._shrunk:
            return
        now = self.coefficients()
        self.gather()
        for rows, then in self._shrunk:
            self._stale[rows] += self._gram.product(now - then, rows)
        self._shrunk.clear()
        self._load(np.arange(len(now)))
        self._gram.activate(self.rows)
        self._shrunk_at = self._next_look = -math.inf  # Most of them can be shrunk again at once.

    def _load(self, rows: Indices) -> None:
        self.rows, self.Kc = rows, _padded_copy(self._stale[rows])
        self.dual = self.whole.take(rows) if self._shrunk else self.whole
        self._renumbered()


def _padded_copy(values: Floats) -> Floats:
    out = zero_sums(1, len(values)).ravel()
    out[: len(values)] = values
    return out


@jit
def _unsettled(dual: Dual, Kc: Floats, extremes: Floats, slack: Floats, positions: Indices) -> int:
    count, copies = 0, dual.beta.shape[1]
    for i in range(len(dual.beta)):
        wanted, reach = False, value(slack, i) if len(slack) else 0.0
        for v in range(i * copies, (i + 1) * copies):
            g, beta = value(Kc, i) + value(dual.linear, v), value(dual.beta, v)
            can_rise, can_fall = beta < value(dual.upper, v), beta > value(dual.lower, v)
            wanted |= can_rise & (g - reach <= value(extremes, (value(dual.group, v), 1)))
            wanted |= can_fall & (g + reach >= value(extremes, (value(dual.group, v), 0)))
            wanted |= can_rise & can_fall
        positions[count] = i
        count += wanted
    return count
