"""The ranking SVM (Herbrich, Graepel and Obermayer, 2000; Joachims, 2002), and its certificate.

A pair is two rows i and j of one query, of which i has the higher grade. Its *margin* is the
difference of their scores, m = w·(xᵢ − xⱼ). With sums over all pairs, the primal is

    minimise    ½‖w‖² + Σ cost · max(0, 1 − m)

and the dual, with a variable α for each pair, is

    maximise    Σ α − ½‖Σ α (xᵢ − xⱼ)‖²
    subject to  0 ≤ α ≤ cost

The Huber-smoothed hinge (Chapelle, 2007) is quadratic in a *band* of margins about 1, and equals
the hinge outside it. Minus its slope, times the cost, is a feasible α: the whole cost below the
band, 0 above it, and linear within. So any scores give a lower bound on the optimum. The
certificate is the gap between the least primal value and the greatest such bound.

There may be billions of pairs, so α is never listed. `ranking.queries` gives its sums by row.
"""

import math
from functools import cached_property

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool
from maxmargin.ranking.queries import OTHER, PREFERRED, Band, Queries, SortedScores

_ROWS_FOR_A_THREAD = 10_000


def hinge_losses(ordered: SortedScores) -> Floats:
    """Each query's sum of max(0, 1 − margin). One tick more makes up for the rounding."""
    sums = ordered.below(math.ceil(ordered.unit) + 1).sums
    return np.asarray(ordered.queries.total(sums / ordered.unit))


def primal(square: float, costs: Floats, hinges: Floats) -> tuple[float, float]:
    """The objective's two terms, from ‖w‖² and each query's cost and `hinge_losses`."""
    return max(square, 0) / 2, float(costs @ hinges)


class Dual:
    """The α that some scores give, with a band of this `width`."""

    def __init__(
        self, queries: Queries, costs: Floats, scores: Floats, width: float, pool: ThreadPool
    ) -> None:
        """`costs` has, for each row, the cost of a pair in its query."""
        self.scores, self._costs = scores, costs
        self._ordered = ordered = SortedScores(queries, scores)
        one, half = round(ordered.unit), max(round(ordered.unit * width / 2), 1)
        self.width, self._ticks = 2 * half / ordered.unit, 2 * half
        sweeps = pool.map(
            lambda task: ordered.below(*task),
            [(margin, side) for margin in (one - half, one + half) for side in (PREFERRED, OTHER)],
            1 + len(scores) // _ROWS_FOR_A_THREAD,
        )
        self._lower, self._upper = lower, upper = sweeps[:2], sweeps[2:]
        # In units of cost / width, α is the violation of the upper edge less that of the lower.
        preferred, other = (upper[side].sums - lower[side].sums for side in (0, 1))
        self.total = float(costs @ preferred) / self._ticks
        """Σ α"""
        self.coefficients = self._by_row((preferred - other) / self._ticks)
        """For each row, the α of the pairs that prefer it, less that of its other pairs.
        Then Σ α (xᵢ − xⱼ) = Xᵀ·coefficients."""

    def _by_row(self, values: Floats) -> Floats:
        out = np.empty(len(values))
        out[self._ordered.order] = self._costs * values
        return out

    @cached_property
    def band(self) -> Band:
        return Band(self._ordered, self._lower, self._upper)

    @property
    def counts(self) -> tuple[int, int]:
        """How many pairs have α > 0, and how many have α = cost."""
        return int(self._upper[0].counts.sum()), int(self._lower[0].counts.sum())

    def extrapolated(self, width: float) -> Floats:
        """`coefficients` for another width, if no pair left the band and α were not clipped."""
        preferred, other = (self._lower[side].counts + self._upper[side].counts for side in (0, 1))
        centre = self._by_row((preferred - other) / 2)  # with α = cost / 2 throughout the band
        return np.asarray(centre + (self.coefficients - centre) * (self.width / width))

    def bound(self, square: float) -> float:
        """The dual value of the best multiple of α, up to 1. `square` is ‖Σ α (xᵢ − xⱼ)‖²."""
        multiple = self.total / square if square > self.total else 1.0
        return multiple * (self.total - multiple * square / 2)

    def smoothing_gap(self, loss: float) -> float:
        """Σ cost · hinge − Σ α (1 − m): the part of the gap that only a narrower band can close."""
        return loss - self.total + float(self.coefficients @ self.scores)
