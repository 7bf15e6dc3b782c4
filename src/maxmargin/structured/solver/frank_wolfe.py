"""Block-coordinate Frank-Wolfe, with pairwise steps, cached planes and gap sampling.

    minimise ½‖w‖² + Σᵢ costᵢ · ξᵢ(w)

A pass asks the oracle for every example's highest plane, which also gives the objective. Then it
revisits the cached planes, choosing examples by their part of the gap (Osokin and others, 2016).
"""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import GapTracker
from maxmargin.structured.problem import Oracle
from maxmargin.structured.solver.blocks import Blocks

_FIRST_PARTS = 32  # The first pass asks part by part, as all planes at w = 0 are poor.
_LEAST_VISITS = 2000  # in a sweep, so that a small problem is not bound by Python
_ENOUGH = 0.05  # the share of the gap under which the cached planes are used up
_SAMPLES = 4  # of w in a sweep


def solve(oracle: Oracle, blocks: Blocks, cost: Floats, tracker: GapTracker, patience: int) -> bool:
    """Returns False if it gives up, when the gap has not halved in `patience` passes."""
    w, random, everyone = oracle.layout.zeros(), np.random.default_rng(0), np.arange(len(cost))
    for part in np.array_split(random.permutation(everyone), min(_FIRST_PARTS, len(cost))):
        blocks.visit(w, part, oracle.separate(w, part))
    mean, gaps = oracle.layout.zeros(), []
    while True:
        # The user's inference costs many times a visit, and compiled inference about one.
        _revisit(blocks, w, mean, 2 if oracle.is_exact else 12, random)
        order = random.permutation(everyone)
        found = oracle.separate(mean, order)
        tracker.offer(mean, float(mean @ mean / 2 + cost[order] @ found.heights))
        blocks.visit(w, order, found)
        tracker.certify(blocks.offset() - float(w @ w) / 2)
        if tracker.is_over():
            return True
        gaps.append(tracker.gap)
        if len(gaps) > patience and gaps[-1] > gaps[-1 - patience] / 2:
            return False


def _revisit(
    blocks: Blocks, w: Floats, mean: Floats, sweeps: int, random: np.random.Generator
) -> None:
    """w swings about the optimum, so its `mean` over the last sweep has the lower objective."""
    enough = _ENOUGH * blocks.gaps.sum()
    for _ in range(sweeps):
        mean[:] = 0
        for part in np.array_split(_draw(blocks.gaps, random), _SAMPLES):
            blocks.visit(w, part)
            mean += w
        mean /= _SAMPLES
        if blocks.gaps.sum() <= enough:
            return


def _draw(gaps: Floats, random: np.random.Generator) -> Indices:
    """Half of the visits are shared out by the gaps, and half evenly."""
    ends, count = np.cumsum(gaps / (gaps.mean() or 1.0) + 1), max(len(gaps), _LEAST_VISITS)
    marks = (np.arange(count) + random.random()) * (ends[-1] / count)
    return random.permutation(np.minimum(ends.searchsorted(marks), len(gaps) - 1))
