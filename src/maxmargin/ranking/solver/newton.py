"""Newton's method in the primal, for the problem of `ranking.problem`.

Chapelle and Keerthi (2010) train a ranking so, with the squared hinge. Here the loss is the
Huber-smoothed hinge, and its band narrows in stages until the duality gap of the true hinge is
small enough. Only the pairs in the band contribute to the Hessian.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker
from maxmargin.ranking.problem import Dual, hinge_losses, primal
from maxmargin.ranking.queries import Queries, SortedScores
from maxmargin.ranking.solver.feature_space import FeatureSpace

_WIDEST = 2.0  # At w = 0 every pair is then in the band, with α = cost.
_NARROWEST = 1e-14
_NARROWING = 0.3
_FIRST_COST = 300.0  # the most that a pair costs at first, times the product of two rows
_RAISING = 10.0
_SETTLED_RESIDUAL, _SETTLED_DECREASE = 0.2, 1e-3  # fractions of the gap at which a stage is solved
_ACCURACY = 1e-4  # the fraction of the gap that conjugate gradients may leave
_FLAT = 0.1  # the fraction of its first slope at which a line search ends
_TRIALS = 40  # in a line search


class _GapParts(NamedTuple):
    """What keeps a point from being certified. Each part has its own cure."""

    objective: float
    """With the present fraction of the costs."""
    smoothing: float
    """What smoothing the hinge adds to the gap. A narrower band lowers it."""
    residual: float
    """Half the squared gradient. Newton's steps lower it."""
    omitted: float
    """The loss times the rest of the costs. A larger fraction of them lowers it."""


class Newton:
    """A continuation method: it starts with a wide band, and with a fraction of the costs.

    With a huge cost on rows that can be ranked without loss, α / cost would be too small to
    resolve. A smaller cost has the same solution there, so the fraction rises only under a loss.
    """

    def __init__(
        self, space: FeatureSpace, queries: Queries, costs: Floats, tracker: GapTracker
    ) -> None:
        """`costs` has the cost of a pair in each query."""
        self._space, self._queries, self._tracker, self._costs = space, queries, tracker, costs
        self._fraction = _FIRST_COST / max(float(costs.max()) * space.magnitude, _FIRST_COST)
        self._row_costs = queries.spread(self._fraction * costs)
        self._point, self._width = tracker.point.copy(), _WIDEST
        self._dual = self.best_dual = self._dual_at(np.zeros(len(queries.rows)))
        """The one that gave the tracker its bound."""
        self.hinge_sum = math.nan
        """At the tracker's point, without the costs."""
        self._dual_point, self._gap = space.combination(self._dual.coefficients), math.inf

    def run(self) -> None:
        """The tracker is left with the solution and its certificate."""
        tracker, decrease = self._tracker, self._step()
        while True:
            gap = self._certify()
            if tracker.is_over():
                return
            is_settled = gap.residual <= _SETTLED_RESIDUAL * self._gap or (
                decrease <= _SETTLED_DECREASE * min(gap.smoothing, self._gap)
            )
            is_too_wide = gap.smoothing > max(tracker.tol * gap.objective / 2, gap.omitted)
            if is_settled and is_too_wide and self._width > _NARROWEST:
                self._narrow()
                decrease = math.inf
                continue
            if gap.omitted and (is_settled or self._gap <= tracker.tol * gap.objective):
                self._raise_costs()
            decrease = self._step()

    def _dual_at(self, scores: Floats) -> Dual:
        return Dual(self._queries, self._row_costs, scores, self._width, self._space.pool)

    def _direction(self, dual_point: Floats) -> Floats:
        """Newton's direction. The gradient is w − Σ α (xᵢ − xⱼ), and that sum is `dual_point`."""
        space, band, residual = self._space, self._dual.band, dual_point - self._point
        curvatures = self._row_costs[band.rows] / self._width
        goal = min(0.01 * space.inner(residual, residual), _ACCURACY * self._gap)
        return space.solve(band, curvatures, residual, goal)

    def _raise_costs(self) -> None:
        self._fraction = min(self._fraction * _RAISING, 1.0)
        self._row_costs = self._queries.spread(self._fraction * self._costs)
        self._dual = self._dual_at(self._dual.scores)
        self._dual_point = self._space.combination(self._dual.coefficients)

    def _narrow(self) -> None:
        """Most of the pairs that belong in the new band lie outside it until the scores have
        moved, so this step takes its system from the old one."""
        self._width *= _NARROWING
        direction = self._direction(self._space.combination(self._dual.extrapolated(self._width)))
        self._point += direction
        self._dual = self._dual_at(self._dual.scores + self._space.scores(direction))

    def _step(self) -> float:
        """A Newton step on the smoothed objective, with a line search. Returns the decrease that
        the quadratic model predicted, or infinity if the search showed the model to be wrong."""
        space, start, direction = self._space, self._dual, self._direction(self._dual_point)
        change = space.scores(direction)
        along, square = space.inner(self._point, direction), space.inner(direction, direction)
        first = along - float(start.coefficients @ change)
        if not -math.inf < first < 0:
            return 0.0

        def slope(step: float) -> float:
            # Fresh scores would bring fresh rounding errors, which a narrow band magnifies.
            self._dual = self._dual_at(start.scores + step * change)
            return along + step * square - float(self._dual.coefficients @ change)

        step = _line_search(slope, first)
        self._point += step * direction
        return -first / 2 if step == 1 else math.inf

    def _certify(self) -> _GapParts:
        """Give the tracker the present point and the present bound."""
        space, dual, tracker = self._space, self._dual, self._tracker
        point = space.exact(self._point)
        ordered = SortedScores(self._queries, space.scores(point))
        hinges = hinge_losses(ordered)
        loss = self._fraction * float(self._costs @ hinges)
        if not loss:  # The band holds the nearest pairs further apart than they need be.
            point = space.exact(point * (1 + tracker.tol / 20) / ordered.least_margin(_WIDEST))
            hinges = hinge_losses(SortedScores(self._queries, space.scores(point)))
        penalty, whole_loss = primal(space.inner(point, point), self._costs, hinges)
        if penalty + whole_loss < tracker.objective:
            self.hinge_sum = float(hinges.sum())
        tracker.offer(point, penalty + whole_loss)

        self._dual_point = space.combination(dual.coefficients)
        bound = dual.bound(space.safe_square(self._dual_point))
        if bound > tracker.bound:
            self.best_dual = dual
        tracker.certify(bound)

        objective, gradient = penalty + self._fraction * whole_loss, self._point - self._dual_point
        self._gap, omitted = objective - bound, (1 - self._fraction) * whole_loss
        residual = space.inner(gradient, gradient) / 2
        return _GapParts(objective, dual.smoothing_gap(loss), residual, omitted)


def _line_search(slope: Callable[[float], float], first: float) -> float:
    """A step at which a rising slope is near 0, by false position. It is the last one tried."""
    low, low_slope, high, high_slope, step, last = 0.0, first, math.inf, math.inf, 1.0, 0.0
    for _ in range(_TRIALS):
        now = slope(step)
        if abs(now) <= -_FLAT * first:
            return step
        # Halving the slope at an end that has stayed twice keeps both ends moving.
        if now < 0:
            low, low_slope, high_slope = step, now, high_slope / (2 if last < 0 else 1)
        else:
            high, high_slope, low_slope = step, now, low_slope / (2 if last > 0 else 1)
        last, fraction = now, min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
        step = 2 * low if math.isinf(high) else low + fraction * (high - low)
    slope(low)
    return low
