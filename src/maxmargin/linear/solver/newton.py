"""Newton's method for the problems without a lasso; semismooth, where the loss has kinks."""

import math

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Indices
from maxmargin.linear.losses.bulk import slacks
from maxmargin.linear.losses.interface import SHARP
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.hessian import Hessian
from maxmargin.linear.solver.referee import Referee
from maxmargin.linear.solver.smoothed import Smoothed

_SHARPEN = 4  # the factor by which the stiffness falls
_ENOUGH = 0.002  # A Newton step that gains this share of the springs' tension ends a stage.
_SHARPEST = 1e-7  # of the size of a score; below, rounding errors in the scores would show
_STEEPEST = 1e4  # cost · ‖x‖² / stiffness in the first stage; steps are short when it is large
_INNER_STEPS = 30


def minimise(problem: Problem, state: State, referee: Referee) -> None:
    """Start from the weights of `state`, and for a hinge also from its pulls."""
    unit = score_size(problem)
    if problem.loss.is_smooth:
        function = Smoothed(problem, state, zeros_like(state.alpha), SHARP)
    else:  # From a cold start, every row is then on the rounded part.
        stiffness = max(2 * unit, float(problem.cost.mean()) * problem.typical_norm / _STEEPEST)
        stiffness *= min(1.0, 10 * max(referee.gap, _SHARPEST))
        function = Smoothed(problem, state, state.alpha.copy(), stiffness)
    newton = _Newton(function, referee)
    while True:
        decrement, step, is_minimum = newton.advance()
        if referee.is_over(state, decrement) or (problem.loss.is_smooth and not step):
            return
        if not problem.loss.is_smooth and (
            is_minimum or newton.is_settled(function, decrement, step)
        ):
            # The gap is the gradient's part plus the rounding's; only the second needs sharpening.
            descent = function.descent()
            rounding = referee.gap - float(np.vdot(descent, descent)) / 2 / referee.primal
            if rounding > referee.aim / 2 or decrement * step <= 1e-16 * referee.primal:
                newton.next_stage(_SHARPEST * unit)


def score_size(problem: Problem) -> float:
    """The size of a score: the margin, or in regression the mean size of a target."""
    if problem.loss.outputs > 1:
        return 1.0
    return float(problem.cost @ np.abs(problem.loss.targets) / problem.cost.sum()) or 1.0


class _Newton:
    def __init__(self, function: Smoothed, referee: Referee) -> None:
        self._whole, self._referee = function, referee
        self._hessian = Hessian(function.problem, lambda: referee.is_late)
        self._spare, self._tension = 1, math.inf

    def advance(self) -> tuple[float, float, bool]:
        """One line search over all rows. Returns the gain that it was to bring, its step, and
        whether it is known to have ended near the minimum."""
        whole, rows, is_minimum = self._whole, self._near_a_kink(), False
        if rows is None:
            return *self._step(whole), False
        part = whole.part(rows)
        for _ in range(_INNER_STEPS):
            decrement, step = self._step(part)
            is_minimum = self.is_settled(part, decrement, step)
            if is_minimum or self._referee.is_late:
                break
        decrement, step = whole.search(part.state.weights - whole.state.weights)
        self._spare = 1 if step == 1 else 2 * self._spare
        return decrement, step, is_minimum and step == 1

    def next_stage(self, sharpest: float) -> None:
        stiffness, before, self._tension = (
            self._whole.stiffness,
            self._tension,
            self._whole.tension(),
        )
        if not self._tension < 0.01 * before < math.inf:  # Else the priors converge as it is.
            stiffness = max(stiffness / _SHARPEN, sharpest)
        bends, descent = self._whole.sharpen(stiffness)
        self._whole.search(self._hessian.solve(None, bends, 1 / stiffness, descent))

    def _step(self, function: Smoothed) -> tuple[float, float]:
        scale = 1.0 if function.stiffness == SHARP else 1 / function.stiffness
        direction = self._hessian.solve(
            function.positions, function.bends, scale, function.descent()
        )
        return function.search(direction)

    def is_settled(self, function: Smoothed, decrement: float, step: float) -> bool:
        """Whether the function is as near its minimum as is of use."""
        referee, descent = self._referee, function.descent()
        if function.stiffness == SHARP:
            enough, small = max(1e-3 * referee.gap, 0.1 * referee.aim) * referee.primal, 0.0
        else:
            enough = function.tension()
            small = _ENOUGH * enough
        gained = decrement * min(step, 1)
        return bool(
            np.vdot(descent, descent) / 2 <= enough or gained <= small + 1e-16 * referee.primal
        )

    def _near_a_kink(self) -> Indices | None:
        """The rows to work on, or None if leaving out the others would not pay."""
        whole, problem = self._whole, self._whole.problem
        size, is_smooth = len(problem.cost), problem.loss.is_smooth
        if not problem.loss.is_piecewise or problem.pass_cost < (1e6 if is_smooth else 100e3):
            return None
        room = np.empty(size)
        slacks(
            problem.loss, whole.state.scores, whole.state.alpha if is_smooth else whole.priors, room
        )
        unsettled = int(np.count_nonzero(room <= 0))
        wanted = int(unsettled + self._spare * max(unsettled, 0.03 * size, 150))
        if wanted > size / 2:
            return None
        sample = room[:: 1 + size // 2048]
        rank = wanted * len(sample) // size
        return np.flatnonzero(room <= max(np.partition(sample, rank)[rank], 0))
