"""Block-coordinate Frank-Wolfe (Lacoste-Julien et al., 2013), on the dual in `structured.problem`.

It has the pairwise steps, the cache and the gap sampling of Osokin et al. (2016). A pass asks the
oracle for every example's most violated constraint, which also gives the primal value. Between
passes, blocks are updated from the cache alone; those with a large gap, more often.
"""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import GapTracker
from maxmargin.structured.problem import Oracle, dual, primal
from maxmargin.structured.solver.cache import ConstraintCache

_FIRST_PARTS = 32  # The first pass asks part by part, as constraints found at w = 0 are poor.
_LEAST_UPDATES = 2000  # in a sweep, so that a small problem is not bound by Python
_ENOUGH = 0.05  # the fraction of the gap under which the cache has no more to give
_SAMPLES = 4  # of w in a sweep


def solve(oracle: Oracle, cache: ConstraintCache, tracker: GapTracker, patience: int) -> bool:
    """Returns False if it gives up, when the gap has not halved in `patience` passes."""
    w, mean, gaps = oracle.layout.zeros(), oracle.layout.zeros(), []
    random, everyone = np.random.default_rng(0), np.arange(len(cache.cost))
    for part in np.array_split(random.permutation(everyone), min(_FIRST_PARTS, len(everyone))):
        cache.update(w, part, oracle.most_violated(w, part))
    while True:
        # The user's inference costs as much as many updates, and compiled inference as one.
        _update_from_cache(cache, w, mean, 2 if oracle.is_exact else 12, random)
        order = random.permutation(everyone)
        found = oracle.most_violated(mean, order)
        tracker.offer(mean, primal(mean, cache.cost[order], found.violations))
        cache.update(w, order, found)
        tracker.certify(dual(w, cache.dual_loss()))
        if tracker.is_over():
            return True
        gaps.append(tracker.gap)
        if len(gaps) > patience and gaps[-1] > gaps[-1 - patience] / 2:
            return False


def _update_from_cache(
    cache: ConstraintCache, w: Floats, mean: Floats, sweeps: int, random: np.random.Generator
) -> None:
    """Also set `mean` to the average w of the last sweep, which has a lower primal value."""
    enough = _ENOUGH * cache.gaps.sum()
    for _ in range(sweeps):
        mean[:] = 0
        for part in np.array_split(_sample_by_gaps(cache.gaps, random), _SAMPLES):
            cache.update(w, part)
            mean += w
        mean /= _SAMPLES
        if cache.gaps.sum() <= enough:
            return


def _sample_by_gaps(gaps: Floats, random: np.random.Generator) -> Indices:
    """The examples of one sweep: half in proportion to their gaps, and half uniformly."""
    ends, count = np.cumsum(gaps / (gaps.mean() or 1.0) + 1), max(len(gaps), _LEAST_UPDATES)
    marks = (np.arange(count) + random.random()) * (ends[-1] / count)
    return random.permutation(np.minimum(ends.searchsorted(marks), len(gaps) - 1))
