"""The ranking SVM:  min ½‖w‖² + Σ cost·max(0, 1 − lead)  over the pairs of each query.

Newton's method minimises it with the hinge rounded over a band of leads about 1, and the band
narrows as the solve goes on. The slope of the rounded hinge is a pair's *pull*: 1 below the band, 0
above it, and linear within. Any pulls are feasible in the dual, and so give a lower bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker, Limits, Observer, Status
from maxmargin._core.threads import ThreadPool
from maxmargin.ranking.queries import LOSERS, WINNERS, Band, Queries, Standings
from maxmargin.ranking.solver.spaces import RankSpace

_WIDEST = 2.0  # At w = 0 every pair is then in the band, and pulls in full.
_NARROWEST = 1e-14
_NARROWING = 0.3
_FIRST_COST = 300.0  # the most that a pair costs at first, in the unit of the space
_RAISING = 10.0
_SETTLED_RESIDUAL, _SETTLED_PROMISE = 0.2, 1e-3  # as shares of the gap
_ACCURACY = 1e-4  # the share of the gap that conjugate gradients may leave
_FLAT = 0.1  # the share of its first slope at which a line search ends
_TRIALS = 40
_ROWS_FOR_A_THREAD = 10_000


@dataclass(frozen=True, eq=False)
class Ranked:
    point: Floats
    objective: float
    gap: float
    steps: int
    status: Status
    loss: float
    """The sum of the hinges, without their costs."""
    alpha: "Pulls"
    """Those that gave the bound."""


class _Gap(NamedTuple):
    """What keeps a point from being certified. Each part has its own cure."""

    objective: float
    """With the present share of the costs."""
    rounding: float
    """Of the hinge."""
    residual: float
    """Half the squared gradient."""
    unpaid: float
    """The loss times the rest of the costs."""


class Pulls:
    """The pulls at some scores, times their costs, summed for each row."""

    def __init__(
        self, queries: Queries, costs: Floats, scores: Floats, width: float, pool: ThreadPool
    ) -> None:
        """`costs` has that of each row's query."""
        self.scores, self._costs = scores, costs
        self._standings = standings = Standings(queries, scores)
        margin, half = round(standings.unit), max(round(standings.unit * width / 2), 1)
        self.width, self._ticks = 2 * half / standings.unit, 2 * half
        sweeps = pool.map(
            lambda task: standings.short_of(*task),
            [(lead, side) for lead in (margin - half, margin + half) for side in (WINNERS, LOSERS)],
            1 + len(scores) // _ROWS_FOR_A_THREAD,
        )
        self._lower, self._upper = lower, upper = sweeps[:2], sweeps[2:]
        wins, losses = (upper[side].amounts - lower[side].amounts for side in (0, 1))
        self.total = float(costs @ wins) / self._ticks
        self.net = self._by_row((wins - losses) / self._ticks)
        """As winner, less as loser. The dual's weights are Xᵀ·net."""

    def _by_row(self, values: Floats) -> Floats:
        out = np.empty(len(values))
        out[self._standings.order] = self._costs * values
        return out

    @cached_property
    def band(self) -> Band:
        return Band(self._standings, self._lower, self._upper)

    @property
    def counts(self) -> tuple[int, int]:
        """How many pairs pull, and how many pull in full."""
        return int(self._upper[0].counts.sum()), int(self._lower[0].counts.sum())

    def continued(self, width: float) -> Floats:
        """`net` for another width, if no pair left the band and its pull were not clipped."""
        wins, losses = (self._lower[side].counts + self._upper[side].counts for side in (0, 1))
        centre = self._by_row((wins - losses) / 2)  # with every pull in the band at ½
        return np.asarray(centre + (self.net - centre) * (self.width / width))


def solve(
    space: RankSpace, queries: Queries, costs: Floats, limits: Limits, observer: Observer | None
) -> Ranked:
    """`costs` has the cost of a pair in each query."""
    return _Newton(space, queries, costs, GapTracker(np.zeros(space.size), limits, observer)).run()


class _Newton:
    """Follows a path of easier problems, with a wider band and a `share` of the costs.

    With a huge cost on rows that can be ranked without loss, pulls would be too small to resolve.
    A smaller cost has the same solution there, so the share rises only while there is a loss.
    """

    def __init__(
        self, space: RankSpace, queries: Queries, costs: Floats, tracker: GapTracker
    ) -> None:
        self._space, self._queries, self._tracker, self._costs = space, queries, tracker, costs
        self._share = _FIRST_COST / max(float(costs.max()) * space.magnitude, _FIRST_COST)
        self._row_costs = queries.spread(self._share * costs)
        self._point, self._width = tracker.point.copy(), _WIDEST
        self._alpha = self._witness = self._pull(np.zeros(len(queries.rows)))
        self._dual_point = space.image(self._alpha.net)
        self._gap, self._loss = math.inf, math.nan

    def run(self) -> Ranked:
        tracker, promise = self._tracker, self._step()
        while True:
            gap = self._judge()
            if tracker.is_over():
                break
            is_settled = gap.residual <= _SETTLED_RESIDUAL * self._gap or (
                promise <= _SETTLED_PROMISE * min(gap.rounding, self._gap)
            )
            is_too_wide = gap.rounding > max(tracker.tol * gap.objective / 2, gap.unpaid)
            if is_settled and is_too_wide and self._width > _NARROWEST:
                self._narrow()
                promise = math.inf
                continue
            if gap.unpaid and (is_settled or self._gap <= tracker.tol * gap.objective):
                self._raise_costs()
            promise = self._step()
        return Ranked(
            tracker.point, tracker.objective, tracker.gap, tracker.steps, tracker.status,
            self._loss, self._witness,
        )  # fmt: skip

    def _pull(self, scores: Floats) -> Pulls:
        return Pulls(self._queries, self._row_costs, scores, self._width, self._space.pool)

    def _direction(self, dual_point: Floats) -> Floats:
        space, band, residual = self._space, self._alpha.band, dual_point - self._point
        stiffness = self._row_costs[band.rows] / self._width
        goal = min(0.01 * space.inner(residual, residual), _ACCURACY * self._gap)
        return space.solve(band, stiffness, residual, goal, lambda: self._tracker.is_late)

    def _raise_costs(self) -> None:
        self._share = min(self._share * _RAISING, 1.0)
        self._row_costs = self._queries.spread(self._share * self._costs)
        self._alpha = self._pull(self._alpha.scores)
        self._dual_point = self._space.image(self._alpha.net)

    def _narrow(self) -> None:
        """Most of the pairs that belong in the new band lie outside it until the scores have
        moved, so this step takes its system from the old one."""
        self._width *= _NARROWING
        direction = self._direction(self._space.image(self._alpha.continued(self._width)))
        self._point += direction
        self._alpha = self._pull(self._alpha.scores + self._space.scores(direction))

    def _step(self) -> float:
        """Move to about the least rounded objective along Newton's direction. Returns the fall
        that the quadratic model promised, or infinity if the line showed the model to be wrong."""
        space, start, direction = self._space, self._alpha, self._direction(self._dual_point)
        change = space.scores(direction)
        along, square = space.inner(self._point, direction), space.inner(direction, direction)
        first = along - float(start.net @ change)
        if not -math.inf < first < 0:
            return 0.0

        def slope(step: float) -> float:
            # Fresh scores would bring fresh rounding errors, which a narrow band magnifies.
            self._alpha = self._pull(start.scores + step * change)
            return along + step * square - float(self._alpha.net @ change)

        step = _flat_point(slope, first)
        self._point += step * direction
        return -first / 2 if step == 1 else math.inf

    def _judge(self) -> _Gap:
        """Offer the point and its bound."""
        space, alpha, tracker = self._space, self._alpha, self._tracker
        point = space.exact(self._point)
        standings = Standings(self._queries, space.scores(point))
        hinges = standings.hinges()
        loss = self._share * float(self._costs @ hinges)
        if not loss:  # The band holds the nearest pairs further apart than they need be.
            point = space.exact(point * (1 + tracker.tol / 20) / standings.least_lead(_WIDEST))
            hinges = Standings(self._queries, space.scores(point)).hinges()
        penalty, whole_loss = max(space.inner(point, point), 0) / 2, float(self._costs @ hinges)
        if penalty + whole_loss < tracker.objective:
            self._loss = float(hinges.sum())
        tracker.offer(point, penalty + whole_loss)

        self._dual_point = space.image(alpha.net)
        square = space.safe_square(self._dual_point)
        multiple = alpha.total / square if square > alpha.total else 1.0  # the best one, up to 1
        bound = multiple * (alpha.total - multiple * square / 2)
        if bound > tracker.bound:
            self._witness = alpha
        tracker.certify(bound)

        objective, residual = penalty + self._share * whole_loss, self._dual_point - self._point
        self._gap = objective - bound
        return _Gap(
            objective,
            loss - alpha.total + float(alpha.net @ alpha.scores),
            space.inner(residual, residual) / 2,
            (1 - self._share) * whole_loss,
        )


def _flat_point(slope: Callable[[float], float], first: float) -> float:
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
        last, share = now, min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
        step = 2 * low if math.isinf(high) else low + share * (high - low)
    slope(low)
    return low
