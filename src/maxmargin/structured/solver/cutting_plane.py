"""One-slack cutting planes, with a cache of constraints (Joachims, Finley and Yu, 2009).

A cut is a sum of one plane for each example, and lies below Σᵢ costᵢ · ξᵢ(w). The least of ½‖w‖²
plus the highest cut is a lower bound. Cuts come from the cached planes until those are used up;
only then is the oracle asked.
"""

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker
from maxmargin._core.threads import ThreadPool
from maxmargin.structured.problem import Oracle
from maxmargin.structured.solver.blocks import Blocks
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver import newton

_REACH = 0.2  # A cut is taken this far from the best point toward the cuts' minimum, which jumps.
_ENOUGH = 0.5  # the share of the gap at which the cached planes are used up
_MOST_CUTS = 40  # between two passes of the oracle
_MOST_SOLVES = 20  # for one new cut
_MOST_IDLE = 30  # solves that a cut without a share outlasts


def solve(oracle: Oracle, blocks: Blocks, cost: Floats, tracker: GapTracker) -> None:
    """From the bracket's best point."""
    layout, everyone = oracle.layout, np.arange(len(cost))
    centre, probe, slope, lowest = (layout.zeros() for _ in range(4))
    cuts, centre[:], blocks.ascends = _Cuts(len(centre), blocks.pool), tracker.point, False
    while True:
        blocks.visit(centre, everyone, oracle.separate(centre, everyone))
        least = float(centre @ centre / 2 + cost @ blocks.hinges)
        tracker.offer(centre, least)
        if tracker.is_over():
            return
        enough = _ENOUGH * (tracker.objective - tracker.bound)
        for _ in range(_MOST_CUTS):
            cuts.add(blocks.image(slope), slope)
            tracker.certify(cuts.minimise(0.05 * (least - tracker.bound), lowest))
            if least - tracker.bound <= enough or tracker.gap <= tracker.tol or tracker.is_late:
                break
            probe[:] = centre + _REACH * (lowest - centre)
            blocks.visit(probe, everyone)
            if (value := float(probe @ probe / 2 + cost @ blocks.hinges)) < least:
                centre[:], least = probe, value


class _Cuts:
    """Each is  offset − w·slope. The first is 0."""

    def __init__(self, size: int, pool: ThreadPool) -> None:
        self._team, self._slopes = pool, np.zeros((8, size))
        self._offsets, self._shares, self._idle = np.zeros(1), np.ones(1), np.zeros(1)
        self._gram = np.zeros((1, 1))

    def add(self, offset: float, slope: Floats) -> None:
        count, at = len(self._offsets), int(self._idle.argmax())
        if self._idle[at] <= _MOST_IDLE:
            at, count = count, count + 1
            self._offsets, self._shares, self._idle, self._gram = (
                np.pad(a, (0, 1)) for a in (self._offsets, self._shares, self._idle, self._gram)
            )
            if count > len(self._slopes):
                self._slopes = np.pad(self._slopes, ((0, count // 2), (0, 0)))
        self._slopes[at], self._offsets[at], self._idle[at] = slope, offset, 0
        self._gram[at] = self._gram[:, at] = self._slopes[:count] @ slope

    def minimise(self, tol: float, out: Floats) -> float:
        """Set `out` to the minimiser, and return the bound.

        The shares solve the kernel machines' dual, with a sum of 1. The cuts are nearly parallel,
        so it takes Newton's steps: on those in use, and the highest of the rest.
        """
        shares, slopes = self._shares, self._slopes[: len(self._shares)]
        beta = shares[:, np.newaxis]
        dual = Dual(0 * beta, 0 * beta, np.full_like(beta, 2), beta, np.zeros(beta.shape, np.int8))
        for _ in range(_MOST_SOLVES):
            heights = self._offsets - slopes @ np.dot(shares, slopes, out=out)
            if heights.max() - shares @ heights <= tol:
                break
            free = np.union1d(shares.nonzero()[0], heights.argmax())
            gram = self._gram[np.ix_(free, free)]
            gram += gram.diagonal().min() or 1.0  # Constant under the sum; it keeps 0 definite.
            if not newton.descend(dual, free, gram, -heights[free], self._team)[0] > 0:
                break
        shares /= shares.sum()
        self._idle = np.where(shares > 0, 0, self._idle + 1)
        np.dot(shares, slopes, out=out)
        return float(shares @ self._offsets - out @ out / 2)
