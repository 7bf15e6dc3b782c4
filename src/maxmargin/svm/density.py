"""Probabilities of one class, by LIBSVM's binning by density (Que and Lin, 2023).

Five bins divide the training outliers evenly, and five the inliers. A row's probability of being an
inlier is a tenth for each bin whose middle lies under its decision value.
"""

from collections.abc import Callable

import numpy as np

from maxmargin._core.rows import Floats

DENSITY_MARKS = 10
_HALF = DENSITY_MARKS // 2
LEVELS = np.clip(np.arange(DENSITY_MARKS + 1) / DENSITY_MARKS, 0.001, 0.999)
"""The probability of an inlier, by the number of marks at or under its value."""


def density_marks(values: Floats, weights: Floats, warn: Callable[[str], None]) -> Floats:
    """The middles of the bins of these decision values. The weights are positive."""
    order = values.argsort()
    values, weights = values[order], weights[order]
    if (weights != np.rint(weights)).any():  # Whole weights count rows; others only compare them.
        weights = weights / weights.mean()
    sums, outliers = weights.cumsum(), weights[values < 0].sum()
    inliers, steps = sums[-1] - outliers, np.arange(_HALF)
    if (fewest := min(outliers, inliers)) < _HALF:
        warn(
            f"Only {fewest:.0f} training rows are {'outliers' if fewest == outliers else 'inliers'}"
            f", so the probabilities are coarse. They need {_HALF}: change nu, or add rows."
        )

    def at(ranks: Floats) -> Floats:
        return np.asarray(values[np.minimum(sums.searchsorted(ranks, "right"), len(sums) - 1)])

    below, above = at(steps * outliers // _HALF), at(outliers - 1 + (steps + 1) * inliers // _HALF)
    edges = np.concatenate([np.minimum(below, 0), [0.0], np.maximum(above, 0)])
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def inlier_probabilities(values: Floats, marks: Floats) -> Floats:
    return np.asarray(LEVELS[marks.searchsorted(values, "right")])
