"""Solving one subproblem of each machine: its dual, and the scale of its answer.

The formulations and their conventions are LIBSVM's (Chang and Lin, 2011).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer, OutOfTime, Status
from maxmargin._core.targets import deviation
from maxmargin.kernels.gram import Gram
from maxmargin.linear.losses.single import hinge, insensitive
from maxmargin.svm import problem
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.problem import Dual, DualSolution, certify
from maxmargin.svm.small_problem import solve_small
from maxmargin.svm.solver.coordinate import CoordinateAscent
from maxmargin.svm.solver.decomposition import Decomposition
from maxmargin.svm.solver.linear_kernel import LinearGram, primal_loss
from maxmargin.svm.solver.stopping import small_unit
from maxmargin.svm.standardised import standardised

_SAMPLE = 128  # rows


class Subproblem(NamedTuple):
    """One binary problem, regression or one-class problem. An array has a value for each row."""

    settings: DualSettings
    gram: Gram
    targets: Floats
    """±1 for a classifier."""
    weights: Floats
    """Factors on C."""
    limits: Limits
    observer: Observer | None = None
    start: Floats | None = None
    """Coefficients to start near."""
    title: str = "The data is"
    """The start of a message about it."""
    known: tuple[Floats, Floats] | None = None
    """Some coefficients and their float64 Kc, which spare the solver a product."""


class Solution(NamedTuple):
    """The function f = Kc + intercept on the rows of a subproblem, with its certificate."""

    coefficients: Floats
    Kc: Floats
    """On the rows of cost 0 too."""
    intercept: float = 0.0
    cost: Any = None
    """The bound on each |c| in the C machine that has the same solution."""
    objective: float = math.nan
    gap: float = math.nan
    steps: int = 0
    status: Status = Status.CONVERGED
    is_rough: bool = False
    """Whether Kc has the errors of float32."""

    def times(self, factor: float) -> "Solution":
        """With the function and its costs scaled, and not the certificate."""
        scaled: Any = {name: factor * getattr(self, name) for name in self._fields[:4]}
        return self._replace(**scaled)


class NotSeparable(InputError):
    """No hard margin exists."""


def formulation(settings: DualSettings) -> Callable[[Subproblem], Solution]:
    if settings.epsilon == "scale":
        return in_own_unit
    if not settings.fit_intercept:
        return without_intercept
    if math.isinf(settings.C) and not settings.uses_nu:
        return hard_margin if settings.tube is None else hard_tube
    return globals()[settings.formulation]  # type: ignore[no-any-return]


def c_svc(task: Subproblem) -> Solution:
    cost = task.settings.C * task.weights
    task, steps = _from_primal(task, cost)

    def conclude(found: DualSolution) -> Solution:
        if found.certificate.relative_gap > task.settings.tol:
            found = _cleared(task, found)
        return _solution(found._replace(steps=found.steps + steps), cost)

    return _solve(task, problem.classification(task.targets, cost), conclude)


def epsilon_svr(task: Subproblem) -> Solution:
    cost = task.settings.C * task.weights
    task, steps = _from_primal(task, cost)
    dual = problem.regression(task.targets, cost, task.settings.epsilon, task.settings.tilt)
    solution = _solve(task, dual, lambda found: _solution(found, cost))
    return solution._replace(steps=solution.steps + steps)


def in_own_unit(task: Subproblem) -> Solution:
    """One of several targets under epsilon="scale". For a single one, see `svm.standardised`."""
    unit = deviation(task.targets, task.weights)
    settings = standardised(task.settings, unit)
    start = None if task.start is None else task.start / unit
    known = task.known and (task.known[0] / unit, task.known[1] / unit)
    found = formulation(settings)(
        task._replace(settings=settings, targets=task.targets / unit, start=start, known=known)
    )
    return found.times(unit)._replace(objective=found.objective * unit * unit)


def nu_svc(task: Subproblem) -> Solution:
    total = task.settings.nu * task.weights.sum() / 2
    dual = problem.nu_classification(task.targets, task.weights, total)

    def conclude(found: DualSolution) -> Solution:
        thresholds, violation = found.certificate[:2]
        # When the classes overlap too much for this ν, the optimum is w = 0 and has no margin.
        scale = max(_margin(thresholds), violation) or 1.0
        return _solution(found, task.weights, sum(thresholds) / 2, scale)

    return _solve(task, dual, conclude, lambda thresholds: small_unit(_margin(thresholds)))


def nu_svr(task: Subproblem) -> Solution:
    if math.isinf(task.settings.C):
        raise InputError("A ν regression needs a finite C.")
    cost = task.settings.C * task.weights

    def conclude(found: DualSolution) -> Solution:
        return _solution(found, cost, sum(found.certificate.thresholds) / 2)

    def is_within_nu(solution: Solution) -> bool:
        return bool(np.abs(solution.coefficients).sum() < 0.99 * task.settings.nu * cost.sum())

    solution = _solve(task, problem.nu_regression(task.targets, cost, task.settings.nu), conclude)
    if solution.status is not Status.STALLED or not is_within_nu(solution):
        return solution
    # The tube has closed. To use up ν, a row's two variables are then both large, and cancel. The
    # same function solves ε-SVR at ε = 0, where they need not be.
    dual, start = problem.regression(task.targets, cost, 0.0), solution.coefficients
    closed = _solve(task._replace(start=start), dual, lambda found: _solution(found, cost))
    closed = closed._replace(steps=closed.steps + solution.steps)
    return closed if is_within_nu(closed) and closed.gap < solution.gap else solution


def one_class(task: Subproblem) -> Solution:
    dual = problem.one_class(task.weights, task.settings.nu)
    floor = _least_size(task, dual)

    def conclude(found: DualSolution) -> Solution:
        return _with_margin_inside(task, found, floor, abs)

    return _solve(task, dual, conclude, lambda rho: small_unit(max(abs(rho[0]), floor)))


def data_description(task: Subproblem) -> Solution:
    """The ball of Tax and Duin (2004). R² − ‖φ(x) − centre‖² is Kc + intercept − K(x, x)."""
    gram, total = task.gram, task.settings.nu * float(task.weights.sum())
    gram.start()
    dual = problem.enclosing_ball(gram.diagonal(), task.weights, total)
    sample = np.unique(np.linspace(0, len(task.weights) - 1, _SAMPLE).astype(np.int64))
    K, floor = gram.exact_block(sample), _least_size(task, dual)
    variance = abs(float(K.diagonal().mean() - K.mean()))  # of the rows, in feature space

    def unit(threshold: float) -> float:
        """`tol` is in units of that variance, and no wider than the one-class machine's."""
        level = abs(threshold + total / 2) if gram.plan.kernel.is_radial else math.inf
        return max(min(variance * small_unit(total / 2), 10 * level), floor)

    def conclude(found: DualSolution) -> Solution:
        own = _with_margin_inside(task, found, floor, unit)
        # All rows may be one point, and no gap is small beside an optimum of 0.
        gap = 0.0 if abs(own.objective) < 1e-6 * floor * total else own.gap
        return own.times(2 / total)._replace(objective=2 * own.objective / total**2, gap=gap)

    start = None if task.start is None else task.start * (total / (task.start.sum() or 1.0))
    return _solve(task._replace(start=start), dual, conclude, lambda rho: unit(rho[0]))


def _least_size(task: Subproblem, dual: Dual) -> float:
    """For decision values that are all 0."""
    factors = task.gram.plan.error_factors[task.gram.index]
    return 1e-6 * float(factors.mean()) ** 2 * float(dual.beta.sum())


def _with_margin_inside(
    task: Subproblem, found: DualSolution, floor: float, size: Callable[[float], float]
) -> Solution:
    """Rows on the margin are inliers. A threshold amid their values would reject half of them.
    From a threshold, `size` gives that of the decision values."""
    dual, threshold = found.problem, found.certificate.thresholds[0]
    inside = dual.beta[:, 0] < task.weights
    if inside.any() and found.status is not Status.MAX_TIME:
        threshold = min(threshold, (found.Kc + dual.linear[:, 0])[inside].min())
        threshold -= 1e-8 * floor + 1e-4 * min(task.settings.tol, 1e-3) * size(threshold)
    certificate = certify(dual, found.Kc, threshold)
    return _solution(found._replace(certificate=certificate), task.weights, threshold)


def without_intercept(task: Subproblem) -> Solution:
    """With no sum to keep, variables move one at a time."""
    return ascended(task, task.settings.C * task.weights)


def ascended(task: Subproblem, cost: Floats) -> Solution:
    """As `without_intercept`, at these costs, of which some may be 0."""
    tube = task.settings.tube
    loss = hinge(task.targets) if tube is None else insensitive(task.targets, tube)
    alpha = np.zeros(len(cost))
    if task.start is not None:
        np.divide(task.start, cost, out=alpha, where=cost > 0)
        alpha = np.clip(alpha, -1, 1) * (tube is not None or alpha * task.targets > 0)
    if isinstance(task.gram, LinearGram):
        alpha = task.gram.solve_primal(loss, cost, task.limits, task.observer, bias=0.0).alpha
    found = CoordinateAscent(loss, cost, task.gram, task.limits, alpha, None).solve(task.observer)
    certificate = found.objective, found.gap, found.steps, found.status
    return Solution(cost * found.alpha, found.Kc, 0.0, cost, *certificate)


def hard_margin(task: Subproblem) -> Solution:
    """The nearest points of the two classes' convex hulls; their distance is twice the margin."""
    signs = task.targets

    def conclude(found: DualSolution) -> Solution:
        edges, distance_squared = _edges(found.Kc, signs), 2 * found.certificate.quadratic
        margin, cut_short = _margin(edges), found.status in (Status.MAX_ITER, Status.MAX_TIME)
        if not cut_short and margin <= max(found.certificate.violation, _noise(task, found)):
            raise NotSeparable(
                f"{task.title} not separable with this kernel, to within rounding, so there is no "
                "hard margin. Use a finite C."
            )
        # Scaled so that the nearest rows lie exactly on the margin: the primal point is feasible.
        scale = margin if margin > 0 else distance_squared / 2 or 1.0
        solution = _solution(found, np.full(len(signs), np.inf), sum(edges) / 2, scale)
        if margin <= 0:  # Stopped early, before any separator was found.
            return solution._replace(objective=math.inf, gap=1.0)
        primal = distance_squared / (2 * margin**2)
        return solution._replace(objective=primal, gap=max(0.0, 1 - 2 / distance_squared / primal))

    # Each class's weights sum to 1, so a bound of 2 is never reached.
    dual = problem.nu_classification(signs, np.full(len(signs), 2.0), 1.0)
    return _solve(task, dual, conclude, _margin)


def hard_tube(task: Subproblem) -> Solution:
    """SVR with no slack: solved under a bound that only a tube beyond float64's reach meets."""
    error = task.gram.plan.errors.max() * np.finfo(float).eps
    reach = max(np.ptp(task.targets), task.settings.tol) * 1e-3 / (error or 1.0)

    def dual(bound: float) -> Dual:
        cost = np.full(len(task.targets), bound)
        return problem.regression(task.targets, cost, task.settings.epsilon)

    def conclude(found: DualSolution) -> Solution:
        largest = np.abs(found.problem.beta).max()
        if largest >= reach:
            raise InputError(
                "No function of this kernel keeps every row within epsilon. Use a finite C."
            )
        # Every C from the largest coefficient up has this solution; certify it for a finite one.
        finite = dual(2 * largest)._replace(beta=found.problem.beta)
        return _solution(found._replace(certificate=certify(finite, found.Kc)), finite.upper[:, 0])

    return _solve(task, dual(reach), conclude)


def _solve(
    task: Subproblem,
    dual: Dual,
    conclude: Callable[[DualSolution], Solution],
    unit: Callable[[tuple[float, float]], float] | None = None,
) -> Solution:
    """Solve until the machine's own solution, which `conclude` gives, has a narrow gap too."""
    limits = task.limits if unit is None else replace(task.limits, unit=unit)
    has_bound, solver = limits.certified and not task.gram.plan.kernel.is_indefinite, None
    small = solve_small(dual, task.gram, limits) if task.start is None else None
    if small and (solution := conclude(small)).gap <= limits.widest_gap:
        return solution
    task.gram.known = task.known
    try:
        solver = Decomposition(dual, task.gram, limits, task.observer, start=task.start)
        found: DualSolution | Status = solver.solve()
        while isinstance(found, DualSolution):
            solution = conclude(found)
            is_wide = has_bound and solution.gap > limits.widest_gap
            if solution.status is not Status.CONVERGED or not is_wide or _vanishes(task, found):
                return solution
            found = solver.resume()
        return solution._replace(status=found)
    except OutOfTime:
        zeros = np.zeros(len(task.targets))
        solution = conclude(solver.abandon()) if solver else Solution(zeros, zeros, cost=1.0)
        return solution._replace(objective=math.inf, gap=math.inf, status=Status.MAX_TIME)


def _vanishes(task: Subproblem, found: DualSolution) -> bool:
    """Whether w = 0 is the optimum, to within rounding. No gap is small beside an optimum of 0."""
    dual = found.problem
    rounding = _noise(task, found) * np.abs(dual.beta).sum()
    return not dual.linear.any() and bool(found.certificate.quadratic <= 1e4 * rounding)


def _noise(task: Subproblem, found: DualSolution) -> float:
    return task.gram.noise(found.problem.coefficients()) * float(np.finfo(float).eps)


def _from_primal(task: Subproblem, cost: Floats) -> tuple[Subproblem, int]:
    """The task with a start from the linear solvers, where they apply; and their steps."""
    slot = task.limits.slot
    is_resumed = slot and "coefficients" in slot.saved
    if not isinstance(task.gram, LinearGram) or is_resumed or task.settings.quantile:
        return task, 0
    loss = primal_loss(task.targets, task.settings.tube)
    near = task.gram.solve_primal(loss, cost, task.limits, task.observer)
    return task._replace(start=cost * near.alpha), near.steps


def _solution(
    found: DualSolution, cost: Floats, threshold: float | None = None, scale: float = 1.0
) -> Solution:
    certificate = found.certificate
    threshold = certificate.thresholds[0] if threshold is None else threshold
    return Solution(
        found.problem.coefficients() / scale, found.Kc / scale, -threshold / scale + 0.0,
        cost / scale, certificate.primal, certificate.relative_gap, found.steps, found.status,
    )  # fmt: skip


def _cleared(task: Subproblem, found: DualSolution) -> DualSolution:
    """Under a huge C, a row that misses its margin by a rounding error outweighs the whole
    objective. If the rows are separated, stretch the solution until they all clear it."""
    dual, edges = found.problem, _edges(found.Kc, task.targets)
    margin = _margin(edges) - _noise(task, found)
    if margin <= 0 or (np.abs(dual.beta) > margin * (dual.upper - dual.lower)).any():
        return found
    dual, Kc = dual._replace(beta=dual.beta / margin), found.Kc / margin
    certificate = certify(dual, Kc, sum(edges) / 2 / margin)
    if certificate.gap >= found.certificate.gap:
        return found
    return found._replace(problem=dual, Kc=Kc, certificate=certificate)


def _edges(Kc: Floats, signs: Floats) -> tuple[float, float]:
    return Kc[signs > 0].min(), Kc[signs < 0].max()


def _margin(thresholds: tuple[float, float]) -> float:
    """Half the distance between the values of Kc on the two classes' margins."""
    return float(thresholds[0] - thresholds[1]) / 2
