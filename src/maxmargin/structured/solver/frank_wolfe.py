"""Block-coordinate Frank-Wolfe (Lacoste-Julien et al., 2013), on the dual in `structured.problem`.

It has the pairwise steps, the cache and the gap sampling of Osokin et al. (2016). A pass asks the
oracle for every example's most violated constraint, which also gives the primal value. Between
passes, blocks are updated from the cache alone; those with a large gap, more often.

Under a large cost, α takes very many steps to reach its bounds. The proximal point method cures
that (Rockafellar, 1976; Shalev-Shwartz and Zhang, 2016). The same problem, with a share s of the
cost and the penalty ½‖w − (1 − s)·z‖², has the same solution if z is that solution. So z follows w,
and s is set so that neither the blocks' gaps nor the distance of w from that of α holds up the gap.
That begins only if the lower bound keeps growing, as it slows down a fit that needs no slack.

Under such a cost the primal value also lags, as each small error in w leaves slacks. So now and
then a running average of w is tried, and a multiple of that. The centre z may go in circles, so a
running average of α gives a lower bound too.
"""

import math

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import GapTracker
from maxmargin.structured.problem import Oracle, dual, primal
from maxmargin.structured.solver.cache import ConstraintCache

_FIRST_PARTS = 32  # The first pass asks part by part, as constraints found at w = 0 are poor.
_LEAST_UPDATES = 2000  # in a sweep, so that a small problem is not bound by Python
_ENOUGH = 0.05  # the fraction of the gap under which the cache has no more to give
_SAMPLES = 4  # of w in a sweep
_PLAIN_PASSES, _PASSES_PER_CENTRE, _IDLE_PASSES = 24, 2, 20
_GROWTH = 1.4  # of the bound, in the later half of the passes, that shows α to be far from its goal
_LEAST_RATIO, _MOST_RATIO = 0.03, 0.3  # of the residual to the blocks' gaps
_PROXIMAL_PATIENCE = 300  # passes without a gain, as neither end of the gap now moves steadily
_RECENCY = 12  # The running average of w is mostly of the last twelfth of the passes.
_PASSES_PER_OFFER = 4
_STRETCHES = 1 + 0.5 ** np.arange(1, 14)
_FACTOR, _LEAST_SHARE = 1.5, 1e-6


def solve(oracle: Oracle, cache: ConstraintCache, tracker: GapTracker, patience: int) -> bool:
    """Returns False if it gives up, when the gap has not halved in `patience` passes."""
    cost = cache.cost
    try:
        return _solve(oracle, cache, tracker, patience)
    finally:
        cache.cost, tracker.patience = cost, GapTracker.patience


def _solve(oracle: Oracle, cache: ConstraintCache, tracker: GapTracker, patience: int) -> bool:
    w, mean, dual_w, average, dual_average = (oracle.layout.zeros() for _ in range(5))
    cost, share, is_proximal, loss_average = cache.cost, 1.0, False, 0.0
    gaps, bounds = list[float](), list[float]()
    random, everyone = np.random.default_rng(0), np.arange(len(cost))
    for part in np.array_split(random.permutation(everyone), min(_FIRST_PARTS, len(everyone))):
        cache.update(w, part, oracle.most_violated(w, part))
    while True:
        # The user's inference costs as much as many updates, and compiled inference as one.
        _update_from_cache(cache, w, mean, 2 if oracle.is_exact else 12, random)
        order = random.permutation(everyone)
        found = oracle.most_violated(mean, order)
        tracker.offer(mean, objective := primal(mean, cost[order], found.violations))
        cache.update(w, order, found)
        weight = _RECENCY / (len(gaps) + _RECENCY)
        average += weight * (mean - average)
        if oracle.is_exact and len(gaps) >= _PLAIN_PASSES and not len(gaps) % _PASSES_PER_OFFER:
            _offer_stretched(oracle, cost, average, tracker)
        loss = cache.dual_loss(dual_w if share < 1 else None) / share
        np.divide(dual_w if share < 1 else w, share, out=dual_w)
        tracker.certify(bound := dual(dual_w, loss))
        dual_average += weight * (dual_w - dual_average)
        loss_average += weight * (loss - loss_average)
        tracker.certify(dual(dual_average, loss_average))
        if tracker.is_over():
            return True
        gaps.append(tracker.gap)
        waited = patience * (1 if tracker.gap > 10 * tracker.tol else 3)  # The end is near.
        if len(gaps) > waited and gaps[-1] > gaps[-1 - waited] / 2:
            tracker.be_patient()
            return False
        bounds.append(tracker.bound)
        if len(bounds) >= _PLAIN_PASSES and bounds[-1] > _GROWTH * bounds[len(bounds) // 2]:
            is_proximal, tracker.patience = True, _PROXIMAL_PATIENCE
        if is_proximal and not len(gaps) % _PASSES_PER_CENTRE:
            dual_w -= mean
            # The centre may be going in circles.
            is_idle = not len(gaps) % _IDLE_PASSES and gaps[-1] >= gaps[-_IDLE_PASSES]
            residual = math.inf if is_idle else float(dual_w @ dual_w) / 2
            share = _balanced(share, residual, objective - bound)
            cache.cost = share * cost
            np.add(mean, share * dual_w, out=w)


def _offer_stretched(oracle: Oracle, cost: Floats, w: Floats, tracker: GapTracker) -> None:
    """Offer w, and the multiple of it that is best for the constraints that it violates most."""
    everyone = np.arange(len(cost))
    found = oracle.most_violated(w, everyone)
    tracker.offer(w, primal(w, cost, found.violations))
    margins = found.losses - found.violations
    value, factor = min(
        (primal(f * w, cost, np.maximum(found.losses - f * margins, 0)), f) for f in _STRETCHES
    )
    if value < tracker.objective * (1 - tracker.gap / 10):
        w = factor * w
        tracker.offer(w, primal(w, cost, oracle.most_violated(w, everyone).violations))


def _balanced(share: float, residual: float, gap: float) -> float:
    """The gap is the `residual`, which a smaller share raises, plus the gaps of the blocks."""
    if residual < _LEAST_RATIO * (gap - residual):
        return max(share / _FACTOR, _LEAST_SHARE)
    return min(share * _FACTOR, 1.0) if residual > _MOST_RATIO * (gap - residual) else share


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
