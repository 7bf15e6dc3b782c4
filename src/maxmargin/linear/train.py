"""Training a linear model exactly: from data and settings to a `LinearFit`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core import data, outputs
from maxmargin._core.checkpoint import Checkpoint, checkpoint_of
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix, require_room
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.design import Design
from maxmargin.linear.losses import single
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.linear.parameters import LinearSettings, Objective
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.referee import Solution
from maxmargin.linear.solver.strategy import Start, solve

_BINARY: dict[str, Callable[[Floats], Loss]] = {
    "hinge": single.hinge,
    "squared_hinge": lambda signs: single.hinge(signs, squared=True),
    "logistic": single.Logistic,
}


class Resume(NamedTuple):
    loss: Loss
    alpha: Floats


class _Task(NamedTuple):
    rows: Callable[[], tuple[Loss, Floats]]
    """The loss and the weight of every row of X; made on demand, to save memory."""
    places: Any
    """The rows of the model's `coef` that its outputs give."""
    factors: Any = 1.0
    """On the weights, for each of those rows."""
    shift: float = 0.0
    """To add to the intercept."""


def train(
    settings: LinearSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    earlier: LinearFit | None = None,
) -> LinearFit:
    """See `Settings.trainer`. With an `earlier` fit, start from its solution."""
    listener, X = listener or Listener(), normal_matrix(X)
    if doubts := settings.doubts():
        listener.warn(doubts)
    weights = data.row_weights(sample_weight, X.shape[0], listener.warn)
    classes = class_weights = None
    if hasattr(settings, "class_weight"):
        classes, codes = data.classes_of(y)
        class_weights = data.class_weights(settings.class_weight, classes, codes, weights)
        totals = np.bincount(codes, weights, len(classes)) * class_weights
        data.require_two_classes(classes, totals)
        objective = settings.objective(float(totals.sum()), len(classes))
        data.require_range(objective.C * class_weights.max(), weights)
        objective, tasks, count = _by_class(
            settings, objective, codes, weights, class_weights, totals > 0
        )
    else:
        objective, targets = settings.objective(1.0, 0), np.array(y, np.float64)
        data.require_range(objective.C, weights, targets)
        tasks, count = [_regression(objective, targets, weights)], 1

    sizes = [X.shape[0]] * len(tasks)
    monitor = Monitor(listener, sizes, lambda: data.scale_advice(X, listener.feature_name))
    require_room(count, X.shape[1], "A linear model")
    link = objective.loss if objective.loss in ("logistic", "softmax") else None
    model = LinearModel(np.zeros((count, X.shape[1])), np.full(count, data.NEVER), classes, link)
    if earlier and earlier.model.coef.shape != model.coef.shape:
        earlier = None
    centre = data.far_centre(X, np.flatnonzero(weights)) if objective.free_intercept else None
    with checkpoint_of(settings, X, y, weights) as checkpoint:
        if centre is not None:  # A free intercept takes up any shift, which spares cancellation.
            earlier = earlier and replace(earlier, model=earlier.model.about(centre))
        rows = X if centre is None else X - centre
        solved = _solve_all(settings, objective, rows, tasks, model, monitor, earlier, checkpoint)
    model = model if centre is None else model.about(-centre)

    # A class without rows has no problem of its own, and keeps its place.
    slots = [task.places for task in tasks] if count > 1 and np.ndim(tasks[0].places) == 0 else None
    empty = Solution(np.empty(0), np.empty(0), 0.0, 0.0, 0, Status.CONVERGED), None
    if slots is not None:
        solved = [solved[slots.index(k)] if k in slots else empty for k in range(count)]
    fit = LinearFit.of(
        model,
        settings,
        X.shape,
        [part._replace(objective=part.objective * objective.scale) for part, _ in solved],
        class_weights=class_weights,
        resumes=tuple(resume for _, resume in solved if resume),
    )
    return monitor.conclude(fit)


def _regression(objective: Objective, targets: Floats, weights: Floats) -> _Task:
    shift = float(np.median(targets[weights > 0])) if objective.free_intercept else 0.0
    squared = objective.loss.startswith("squared")
    loss = single.insensitive(targets - shift, objective.epsilon, squared=squared)
    return _Task(lambda: (loss, weights), 0, shift=shift)


def _by_class(
    settings: LinearSettings,
    objective: Objective,
    codes: Indices,
    weights: Floats,
    class_weights: Floats,
    present: Floats,
) -> tuple[Objective, list[_Task], int]:
    """The objective as the solver takes it, its tasks, and the number of outputs."""
    count, is_joint = len(present), objective.is_joint
    if count == 2:
        if is_joint:  # With w = w₁ − w₀, it is half the binary objective at twice the cost.
            objective = objective._replace(C=2 * objective.C, scale=objective.scale / 2)
        name = {"softmax": "logistic"}.get(objective.loss, "hinge") if is_joint else objective.loss
        rows = _BINARY[name](2.0 * codes - 1), weights * class_weights[codes]
        if settings.scores_both_classes:
            return objective, [_Task(lambda: rows, [0, 1], np.array([[-0.5], [0.5]]))], 2
        return objective, [_Task(lambda: rows, 0)], 1
    places = np.flatnonzero(present)
    if is_joint:
        loss = JOINT_LOSSES[objective.loss]((np.cumsum(present) - 1)[codes], len(places))
        return objective, [_Task(lambda: (loss, weights * class_weights[codes]), places)], count

    def against_rest(k: int) -> _Task:
        def rows() -> tuple[Loss, Floats]:
            # As in LIBLINEAR, a class's weight counts only in its own problem.
            own = codes == k
            return _BINARY[objective.loss](2.0 * own - 1), np.where(
                own, weights * class_weights[k], weights
            )

        return _Task(rows, k)

    return objective, [against_rest(k) for k in places.tolist()], count


def _solve_all(
    settings: LinearSettings,
    objective: Objective,
    X: Matrix,
    tasks: list[_Task],
    model: LinearModel,
    monitor: Monitor,
    earlier: LinearFit | None,
    checkpoint: Checkpoint,
) -> list[tuple[Solution, Resume | None]]:
    """Fill in the model."""
    limits, everyone = Limits.of(settings), np.arange(X.shape[0])

    def solve_one(number: int) -> tuple[Solution, Resume | None]:
        task, observer = tasks[number], monitor.observer(number)
        loss, weights = task.rows()
        problem = Problem(
            Design.of(X, everyone, objective.bias, pool), loss, objective.C * weights,
            objective.free_intercept, objective.ridge, objective.lasso,
        )  # fmt: skip
        del weights
        if not problem.cost.all():
            problem = problem.take(np.flatnonzero(problem.cost))
        start = _start(earlier, number, task, objective, problem) if earlier else None
        with np.errstate(all="ignore"):  # Overflow ends the solve, with the best finite weights.
            solution = solve(
                problem, replace(limits, slot=checkpoint.slot(number)), observer, start
            )
        observer(1.0, solution.gap, solution.steps)
        found = outputs.columns(solution.weights, loss.outputs).T * (objective.unit * task.factors)
        if loss.outputs > 1 and objective.free_intercept:  # Only their differences are determined.
            found[:, -1] -= found[:, -1].mean()
        model.coef[task.places] = found[:, :-1]
        model.intercept[np.atleast_1d(task.places)] = found[:, -1] * objective.bias + task.shift
        resume = Resume(problem.loss, solution.alpha) if settings.warm_start else None
        return solution._replace(weights=np.empty(0), alpha=np.empty(0)), resume

    is_small = 20 * (X.size + 10 * X.shape[0]) < 5 * WORTH_A_THREAD
    with (
        ThreadPool(1 if is_small else thread_count(settings.n_jobs)) as pool,
        single_threaded_blas(),
    ):
        return pool.map(solve_one, range(len(tasks)))


def _start(
    earlier: LinearFit, number: int, task: _Task, objective: Objective, problem: Problem
) -> Start:
    model, places, count = earlier.model, np.atleast_1d(task.places), problem.loss.outputs
    intercept = (model.intercept[places] - task.shift) / (objective.bias or np.inf)
    table = np.column_stack([model.coef[places], intercept]) / (objective.unit * task.factors)
    weights = outputs.zeros(problem.design.width, count)
    outputs.columns(weights, count)[:] = table[-count:].T
    resume = earlier.resumes[number] if number < len(earlier.resumes) else None
    if resume and type(resume.loss) is type(problem.loss):
        pairs = zip(resume.loss, problem.loss, strict=True)  # type: ignore[call-overload]
        if all(np.array_equal(old, new) for old, new in pairs):
            return Start(weights, resume.alpha)
    return Start(weights)
