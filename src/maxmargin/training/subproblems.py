"""Solving one machine: the dual that its settings call for, and the scale of its answer."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.kernels.gram import Gram
from maxmargin.losses.single import hinge, insensitive
from maxmargin.solvers import joint
from maxmargin.solvers.decomposition import solve
from maxmargin.solvers.dual import Dual, Solution, Status, certify
from maxmargin.solvers.linear.kernel import LinearGram
from maxmargin.solvers.stopping import Limits, Observer, small_unit
from maxmargin.training import reductions
from maxmargin.training.settings import Settings
from maxmargin.training.warm import restarted


class Machine(NamedTuple):
    """One fitted function f = Kc + intercept, with its evidence."""

    coefficients: Floats
    intercept: float
    outputs: Floats
    """Kc on the training rows."""
    cost: Floats
    """The bound on each |c| in the C machine that has the same solution."""
    objective: float
    gap: float
    steps: int
    status: Status


class NotSeparable(InputError):
    """No hard margin exists."""


class Subproblem(NamedTuple):
    settings: Settings
    gram: Gram
    targets: Floats
    """±1 for a classifier."""
    weights: Floats
    limits: Limits
    observer: Observer | None
    start: Floats | None
    """Coefficients to start near."""
    steps: int = 0
    """Those that it took to find them."""

    def solve(self) -> Machine:
        if not self.settings.fit_intercept:
            return _without_intercept(self)
        if math.isinf(self.settings.C) and self.settings.machine in _HARD:
            return _HARD[self.settings.machine](self)
        return _MACHINES[self.settings.machine](self)

    @property
    def _is_resumed(self) -> bool:
        return self.limits.slot is not None and "coefficients" in self.limits.slot.saved

    def ahead(self, cost: Floats, epsilon: float | None = None) -> "Subproblem":
        """With a start from the linear solvers, where they apply."""
        if not isinstance(self.gram, LinearGram) or self._is_resumed:
            return self
        loss = reductions.primal_loss(self.targets, epsilon)
        near = self.gram.head_start(loss, cost, self.limits, self.observer)
        return self._replace(start=cost * near.pulls, steps=near.steps)

    def run(
        self, dual: Dual, unit: Callable[[tuple[float, float]], float] | None = None
    ) -> Solution:
        outputs, start = None, self.start
        if self.limits.slot and self._is_resumed:
            start = self.limits.slot.array("coefficients", self.targets)
        if start is not None:
            dual, outputs = restarted(dual, start, self.gram)
        limits = self.limits if unit is None else replace(self.limits, unit=unit)
        solution = solve(dual, self.gram, limits, self.observer, outputs)
        return solution._replace(steps=solution.steps + self.steps)


def _machine(solution: Solution, threshold: float, cost: Floats, scale: float = 1.0) -> Machine:
    certificate = solution.certificate
    return Machine(
        solution.problem.coefficients() / scale,
        -threshold / scale + 0.0,
        solution.outputs / scale,
        cost / scale,
        certificate.primal,
        certificate.relative_gap,
        solution.steps,
        solution.status,
    )


def _svc(task: Subproblem) -> Machine:
    cost = task.settings.C * task.weights
    solution = task.ahead(cost).run(reductions.classification(task.targets, cost))
    if solution.certificate.relative_gap > task.settings.tol:
        solution = _cleared(task, solution)
    return _machine(solution, solution.certificate.thresholds[0], cost)


def _cleared(task: Subproblem, solution: Solution) -> Solution:
    """Under a huge C, a row that misses its margin by a rounding error outweighs the whole
    objective. If the rows are separated, stretch the solution until they all clear it."""
    problem, edges = solution.problem, _edges(solution.outputs, task.targets)
    noise = task.gram.typical_error * np.finfo(float).eps * np.linalg.norm(problem.beta)
    margin = _margin(edges) - noise
    if margin <= 0 or (np.abs(problem.beta) > margin * (problem.upper - problem.lower)).any():
        return solution
    problem, outputs = problem._replace(beta=problem.beta / margin), solution.outputs / margin
    certificate = certify(problem, outputs, sum(edges) / 2 / margin)
    if certificate.gap >= solution.certificate.gap:
        return solution
    return solution._replace(problem=problem, outputs=outputs, certificate=certificate)


def _edges(outputs: Floats, signs: Floats) -> tuple[float, float]:
    return outputs[signs > 0].min(), outputs[signs < 0].max()


def _svr(task: Subproblem) -> Machine:
    cost = task.settings.C * task.weights
    targets, epsilon = task.targets, task.settings.epsilon
    solution = task.ahead(cost, epsilon).run(reductions.regression(targets, cost, epsilon))
    return _machine(solution, solution.certificate.thresholds[0], cost)


def _nu_svr(task: Subproblem) -> Machine:
    if math.isinf(task.settings.C):
        raise InputError("A ν regression needs a finite C.")
    cost = task.settings.C * task.weights
    solution = task.run(reductions.nu_regression(task.targets, cost, task.settings.nu))
    return _machine(solution, sum(solution.certificate.thresholds) / 2, cost)


def _margin(thresholds: tuple[float, float]) -> float:
    """Half the distance between the outputs of the two classes' margins."""
    return float(thresholds[0] - thresholds[1]) / 2


def _nu_svc(task: Subproblem) -> Machine:
    total = task.settings.nu * task.weights.sum() / 2
    dual = reductions.nu_classification(task.targets, task.weights, total)
    solution = task.run(dual, lambda thresholds: small_unit(_margin(thresholds)))
    thresholds, violation = solution.certificate[:2]
    # When the classes overlap too much for this ν, the optimum is w = 0 and has no margin.
    scale = max(_margin(thresholds), violation) or 1.0
    return _machine(solution, sum(thresholds) / 2, task.weights, scale)


def _one_class(task: Subproblem) -> Machine:
    dual = reductions.one_class(task.weights, task.settings.nu)
    floor = 1e-6 * task.gram.space.errors.max() * dual.beta.sum()  # for a threshold of 0
    solution = task.run(dual, lambda thresholds: small_unit(max(abs(thresholds[0]), floor)))
    # Rows on the margin are inliers. A threshold amid their outputs would reject half of them.
    inside = solution.problem.beta[:, 0] < task.weights
    threshold = solution.certificate.thresholds[0]
    if inside.any():
        threshold = min(threshold, solution.outputs[inside].min())
        threshold -= 1e-8 * floor + 1e-4 * min(task.settings.tol, 1e-3) * abs(threshold)
    certificate = certify(solution.problem, solution.outputs, threshold)
    return _machine(solution._replace(certificate=certificate), threshold, task.weights)


def _without_intercept(task: Subproblem) -> Machine:
    """With no sum to keep, variables move one at a time."""
    settings, cost = task.settings, task.settings.C * task.weights
    loss = (
        hinge(task.targets)
        if settings.machine == "svc"
        else insensitive(task.targets, settings.epsilon)
    )
    pulls = np.zeros(len(cost))
    if isinstance(task.gram, LinearGram):
        pulls = task.gram.head_start(loss, cost, task.limits, task.observer, bias=0.0).pulls
    found = joint.solve(loss, cost, task.gram, task.limits, task.observer, pulls, None)
    return Machine(
        cost * found.pulls,
        0.0,
        found.outputs,
        cost,
        found.objective,
        found.gap,
        found.steps,
        found.status,
    )


def _hard_margin(task: Subproblem) -> Machine:
    """The nearest points of the two classes' convex hulls; their distance is twice the margin."""
    signs = task.targets
    # Each class's weights sum to 1, so a bound of 2 is never reached.
    solution = task.run(reductions.nu_classification(signs, np.full(len(signs), 2.0), 1.0), _margin)
    outputs, distance_squared = solution.outputs, 2 * solution.certificate.quadratic
    edges = _edges(outputs, signs)
    margin = _margin(edges)
    noise = task.gram.typical_error * np.finfo(float).eps
    cut_short = solution.status in (Status.MAX_ITER, Status.MAX_TIME)
    if not cut_short and margin <= max(solution.certificate.violation, noise):
        raise NotSeparable(
            "not separable with this kernel, to within rounding, so there is no hard margin. "
            "Use a finite C"
        )
    # Scaled so that the nearest rows lie exactly on the margin: the primal point is feasible.
    scale = margin if margin > 0 else distance_squared / 2 or 1.0
    machine = _machine(solution, sum(edges) / 2, np.full(len(signs), np.inf), scale)
    if margin <= 0:  # Stopped early, before any separator was found.
        return machine._replace(objective=math.inf, gap=1.0)
    primal = distance_squared / (2 * margin**2)
    return machine._replace(objective=primal, gap=max(0.0, 1 - 2 / distance_squared / primal))


def _hard_tube(task: Subproblem) -> Machine:
    """SVR with no slack: solved under a bound that only a tube beyond float64's reach meets."""
    error = task.gram.space.errors.max() * np.finfo(float).eps
    reach = max(np.ptp(task.targets), task.settings.tol) * 1e-3 / (error or 1.0)
    cost = np.full(len(task.targets), reach)
    solution = task.run(reductions.regression(task.targets, cost, task.settings.epsilon))
    largest = np.abs(solution.problem.beta).max()
    if largest >= reach:
        raise InputError(
            "No function of this kernel keeps every row within epsilon. Use a finite C."
        )
    # Every C from the largest coefficient up has this solution; certify it for a finite one.
    cost[:] = 2 * largest
    finite = reductions.regression(task.targets, cost, task.settings.epsilon)
    certificate = certify(finite._replace(beta=solution.problem.beta), solution.outputs)
    return _machine(solution._replace(certificate=certificate), certificate.thresholds[0], cost)


_MACHINES = {"svc": _svc, "nusvc": _nu_svc, "svr": _svr, "nusvr": _nu_svr, "oneclass": _one_class}
_HARD = {"svc": _hard_margin, "svr": _hard_tube}
