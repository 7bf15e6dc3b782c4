"""The 1-slack cutting-plane method, with a cache of constraints (Joachims, Finley and Yu, 2009).

It solves the primal in `structured.problem`, in the form that has one slack for all examples:

    minimise  ½‖w‖² + ξ   subject to  ξ ≥ Σᵢ costᵢ (Δ(yᵢ, ŷᵢ) − w·ψᵢ(ŷᵢ))  for all (ŷ₁, ..., ŷₙ)

Each of these constraints is a cutting plane, or *cut*. The minimum under a few cuts is a lower
bound. New cuts are built from the cache while that makes progress; only then is the oracle asked.
"""

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker
from maxmargin._core.threads import ThreadPool
from maxmargin.structured.problem import Oracle, dual, primal
from maxmargin.structured.solver.cache import ConstraintCache
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver import newton

_STEP = 0.2  # A cut is taken this far from the best w toward the cuts' minimiser, which jumps.
_ENOUGH = 0.5  # the fraction of the gap under which the cache has no more to give
_MOST_CUTS = 40  # between two passes of the oracle
_MOST_SOLVES = 20  # for one new cut
_MOST_IDLE = 30  # A cut may be replaced after it has had α = 0 in this many solves.


def solve(oracle: Oracle, cache: ConstraintCache, tracker: GapTracker) -> None:
    """Starts from the tracker's best point."""
    cost, everyone = cache.cost, np.arange(len(cache.cost))
    best, trial, slope, minimiser = (oracle.layout.zeros() for _ in range(4))
    cuts, best[:], cache.moves_w = _OneSlackProblem(len(best), cache.pool), tracker.point, False
    while True:
        cache.update(best, everyone, oracle.most_violated(best, everyone))
        least = primal(best, cost, cache.slacks)
        tracker.offer(best, least)
        if tracker.is_over():
            return
        enough = _ENOUGH * (tracker.objective - tracker.bound)
        for _ in range(_MOST_CUTS):
            cuts.add(cache.dual_loss(slope), slope)
            tracker.certify(cuts.minimise(0.05 * (least - tracker.bound), minimiser))
            if least - tracker.bound <= enough or tracker.gap <= tracker.tol or tracker.is_late:
                break
            trial[:] = best + _STEP * (minimiser - best)
            cache.update(trial, everyone)
            if (value := primal(trial, cost, cache.slacks)) < least:
                best[:], least = trial, value


class _OneSlackProblem:
    """The working set of cuts, each  ξ ≥ offset − w·slope.  The first is ξ ≥ 0."""

    def __init__(self, size: int, pool: ThreadPool) -> None:
        self._pool, self._slopes = pool, np.zeros((8, size))
        self._offsets, self._alpha, self._idle = np.zeros(1), np.ones(1), np.zeros(1)
        self._gram = np.zeros((1, 1))

    def add(self, offset: float, slope: Floats) -> None:
        count, at = len(self._offsets), int(self._idle.argmax())
        if self._idle[at] <= _MOST_IDLE:
            at, count = count, count + 1
            self._offsets, self._alpha, self._idle, self._gram = (
                np.pad(a, (0, 1)) for a in (self._offsets, self._alpha, self._idle, self._gram)
            )
            if count > len(self._slopes):
                self._slopes = np.pad(self._slopes, ((0, count // 2), (0, 0)))
        self._slopes[at], self._offsets[at], self._idle[at] = slope, offset, 0
        self._gram[at] = self._gram[:, at] = self._slopes[:count] @ slope

    def minimise(self, tol: float, out: Floats) -> float:
        """Set `out` to the minimiser, and return the bound.

        The cuts' α solve a dual like the kernel machines', with Σα = 1. The cuts are nearly
        parallel, so it takes Newton's steps: on those with α > 0, and the most violated one.
        """
        alpha, slopes = self._alpha, self._slopes[: len(self._alpha)]
        beta = alpha[:, np.newaxis]
        never_reached, one_group = np.full_like(beta, 2), np.zeros(beta.shape, np.int8)
        problem = Dual(0 * beta, 0 * beta, never_reached, beta, one_group)
        for _ in range(_MOST_SOLVES):
            violations = self._offsets - slopes @ np.dot(alpha, slopes, out=out)
            if violations.max() - alpha @ violations <= tol:
                break
            free = np.union1d(alpha.nonzero()[0], violations.argmax())
            gram = self._gram[np.ix_(free, free)]
            # As Σα is fixed, a constant changes nothing. It makes the row of ξ ≥ 0 nonzero.
            gram += gram.diagonal().min() or 1.0
            if not newton.descend(problem, free, gram, -violations[free], self._pool)[0] > 0:
                break
        alpha /= alpha.sum()
        self._idle = np.where(alpha > 0, 0, self._idle + 1)
        np.dot(alpha, slopes, out=out)
        return dual(out, float(alpha @ self._offsets))
