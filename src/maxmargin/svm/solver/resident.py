"""Rounds whose gradient stays with the rows, as on a GPU.

A round brings here only the values of Kc on a shortlist: the worst violators, and the rows that
stay in the block. The `Selector` and SMO then work as they always do. Whatever else reads Kc, such
as the certificate, fetches all of it.
"""

from typing import Protocol

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels.gram import Gram
from maxmargin.svm.problem import Dual, certify
from maxmargin.svm.solver.selection import Selector
from maxmargin.svm.solver.shrinking import ActiveSet

_NEW = 900  # variables in a block: the most that a `Selector` takes, as every round waits


class Gradient(Protocol):
    """What `Gram.gradient` gives: a copy of β and Kc, in the place of the rows."""

    def load(self, beta: Floats, Kc: Floats) -> None: ...

    def fetch(self) -> Floats:
        """All of Kc."""

    def move(self, variables: Indices, beta: Floats, rows: Indices, changes: Floats) -> None:
        """Set these variables, by which the coefficients of these rows change so much."""

    def worst(self, count: int, rows: Indices) -> tuple[Indices, Floats]:
        """These rows, with those of the `count` worst violators on each side; and their Kc."""

    def gap(self, thresholds: tuple[float, float]) -> float:
        """As in a `Certificate`, at these thresholds."""


class ShortlistSelector(Selector):
    """It is given its own `shortlist` in place of Kc. A NaN is never chosen."""

    def __init__(self, groups: int, gradient: Gradient, rows: int) -> None:
        super().__init__(groups)
        self.gradient, self.listed = gradient, np.arange(0)
        self.shortlist = np.full(rows, np.nan)
        """Kc at the start of this round on the `listed` rows, and NaN on the others."""
        self.fetched: Floats | None = None
        """All of Kc, while it is here. The next round sends it back, with β."""

    def _with_violators(
        self, dual: Dual, Kc: Floats, kept: Indices, new: int
    ) -> tuple[Indices, float]:
        if self.fetched is not None:
            self.gradient.load(dual.beta, self.fetched[: len(dual.beta)])
            self.fetched = None
        self.shortlist[self.listed] = np.nan
        count = _NEW // (2 * self._groups) + len(kept)
        self.listed, values = self.gradient.worst(count, dual.rows_of(kept))
        self.shortlist[self.listed] = values
        return super()._with_violators(dual, Kc, kept, _NEW)


class ResidentSet(ActiveSet):
    """It never shrinks. Whoever reads `Kc` may change it or β, until the next round."""

    def __init__(
        self, whole: Dual, gram: Gram, Kc: Floats | None, selector: ShortlistSelector
    ) -> None:
        self._selector = selector
        super().__init__(whole, gram, Kc, selector.forget)

    @property
    def Kc(self) -> Floats:
        if self._selector.fetched is None:
            self._selector.fetched = self._selector.gradient.fetch()
        return self._selector.fetched

    @Kc.setter
    def Kc(self, values: Floats) -> None:
        self._selector.fetched = values

    def update(self, block: Indices, changes: Floats) -> bool:
        rows, inverse = np.unique(self.dual.rows_of(block), return_inverse=True)
        sums, beta = np.bincount(inverse, changes), self.dual.beta.flat[block]
        self._selector.gradient.move(block, beta, rows[sums != 0], sums[sums != 0])
        return bool(changes.any())

    def rough_gap(self) -> float:
        """A bound on the gap that fetches nothing. Its thresholds are those of the shortlist."""
        selector = self._selector
        if selector.fetched is not None:
            return certify(self.dual, selector.fetched).gap
        rows = np.unique(selector.listed)
        listed = certify(self.dual.take(rows), selector.shortlist[rows])
        return selector.gradient.gap(listed.thresholds)
