"""Working on a random sample of the violators, while there are many.

Early in a large solve, most rows violate the KKT conditions. The worst of them are alike, so a
block of them overshoots, and the same variables move again and again. A random sample is solved
among itself instead, and the other rows are then updated once, from its net change. That takes
about 30% fewer kernel values.
"""

import numpy as np

from maxmargin.svm.problem import certify
from maxmargin.svm.solver.shrinking import ActiveSet

_SAMPLE = 4500  # rows, beside the free ones
_SHARE = 0.3  # of the violation, to which a sample is solved
_LEAST = 3  # times a sample, of a problem's rows
_MOST_SAMPLES = 20  # times the rows, in all samples together


class Sampler:
    def __init__(self, active: ActiveSet, is_useful: bool) -> None:
        self._active, rows = active, len(active.rows)
        self._left = (
            _MOST_SAMPLES * rows // _SAMPLE if is_useful and rows >= _LEAST * _SAMPLE else 0
        )
        self._random = np.random.default_rng(0) if self._left else None
        self._aim = 0.0

    def turn(self, violation: float, scale: float) -> bool:
        """Begin or end a sample, if it is time. Returns whether the active rows have changed."""
        active = self._active
        if not active.is_whole:
            if violation > self._aim:
                return False
            active.unshrink()
            self._aim = 0.0
            return True
        if not (self._left and self._random):
            return False
        dual, self._left = active.dual, self._left - 1
        thresholds = np.array(certify(dual, active.Kc).thresholds)
        g = active.Kc[: len(dual.beta), np.newaxis] + dual.linear - thresholds[dual.group]
        can_rise, can_fall = dual.beta < dual.upper, dual.beta > dual.lower
        excess = np.maximum(np.where(can_rise, -g, -np.inf), np.where(can_fall, g, -np.inf))
        excess, is_free = excess.max(axis=1), (can_rise & can_fall).any(axis=1)
        free, is_violator = np.count_nonzero(is_free), (excess > 0) & ~is_free
        violators = np.count_nonzero(is_violator)
        if free > _SAMPLE or violators < _SAMPLE / 2:
            self._left = 0
            return False
        priority = np.where(
            is_violator, self._random.random(len(excess)), np.minimum(excess, 0) - 1
        )
        priority[is_free] = 2
        size = free + _SAMPLE
        self._aim = _SHARE * min(violation, 2 * scale)
        active.keep(np.sort(np.argpartition(-priority, size)[:size]))
        return True
