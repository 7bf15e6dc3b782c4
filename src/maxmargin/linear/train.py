"""Training a linear model: from data and settings to problems, their solutions, and a `LinearFit`.

`train` finds the exact optimum. `train_sgd` is for ``LinearClassifier(solver="sgd")``.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data, outputs
from maxmargin._core.backend import DeviceRows
from maxmargin._core.checkpoint import Checkpoint, checkpoint_of
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix, require_room
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.design import Design, without_empty_columns
from maxmargin.linear.losses import single
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.linear.parameters import LinearClassifierSettings, LinearSettings, Objective
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.rounding import Uncentred, rechecked
from maxmargin.linear.solver.sgd import GradientDescent
from maxmargin.linear.solver.stopping import Solution
from maxmargin.linear.solver.strategy import Start, solve
from maxmargin.linear.solver.tiny import TinySolver

_BINARY: dict[str, Callable[[Floats], Loss]] = {
    "hinge": single.hinge,
    "squared_hinge": lambda signs: single.hinge(signs, squared=True),
    "logistic": single.Logistic,
    "softmax": single.Logistic,
    "weston_watkins": single.hinge,
    "crammer_singer": single.hinge,
}
"""Each loss, as it is with two classes."""
_UNDERFLOW = 1e-315  # An objective below this has too few digits for a certificate.


class WarmDual(NamedTuple):
    """A dual solution. A later fit can start from it if it has the same loss and targets."""

    loss: Loss
    alpha: Floats


class _Subproblem(NamedTuple):
    """One `Problem` of a fit: the only one, or that of one class against the rest."""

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
    weights = data.row_weights(sample_weight, X.shape[0], listener.warn)
    classes = class_weights = None
    if hasattr(settings, "class_weight"):
        classes, codes = data.classes_of(y)
        class_weights = data.class_weights(settings.class_weight, classes, codes, weights)
        totals = np.bincount(codes, weights, len(classes)) * class_weights
        data.require_two_classes(classes, totals)
        objective = settings.objective(float(totals.sum()), len(classes))
        data.require_range(objective.C * class_weights.max(), weights)
        if len(classes) == 2:
            if objective.is_joint:  # With w = w₁ − w₀, it is half a binary one at twice the cost.
                objective = objective._replace(C=2 * objective.C, scale=objective.scale / 2)
            both_rows = settings.scores_both_classes
            parts = [_binary(objective, codes, weights * class_weights[codes], both_rows)]
            count = 2 if both_rows else 1
        else:
            parts = _multiclass(objective, codes, weights, class_weights, totals > 0)
            count = len(classes)
    else:
        objective, targets = settings.objective(1.0, 0), np.array(y, np.float64)
        data.require_range(objective.C, weights, targets)
        parts, count = [_regression(objective, targets, weights)], 1

    sizes = [X.shape[0]] * len(parts)
    monitor = Monitor(listener, sizes, lambda: data.scale_advice(X, listener.feature_name))
    require_room(count, X.shape[1], "A linear model")
    coef, intercept = np.zeros((count, X.shape[1])), np.full(count, data.ABSENT_CLASS_SCORE)
    model = LinearModel(coef, intercept, classes, objective.link)
    if earlier and earlier.model.coef.shape != model.coef.shape:
        earlier = None
    centre = data.far_centre(X, np.flatnonzero(weights)) if objective.free_intercept else None
    with checkpoint_of(settings, listener.warn, X, y, weights) as checkpoint:
        if centre is not None:  # A free intercept takes up any shift, which spares cancellation.
            earlier = earlier and replace(earlier, model=earlier.model.about(centre))
        solved = _solve_all(
            settings, objective, X, centre, parts, model, monitor, earlier, checkpoint
        )
    model = model if centre is None else model.about(-centre)

    # A class without rows has no problem of its own, and keeps its place.
    if count > 1 and not objective.is_joint:
        by_class = {part.places: result for part, result in zip(parts, solved, strict=True)}
        empty = Solution(np.empty(0), np.empty(0), 0.0, 0.0, 0, Status.CONVERGED), None
        solved = [by_class.get(k, empty) for k in range(count)]
    fit = LinearFit.of(
        model,
        settings,
        X.shape,
        [found._replace(objective=found.objective * objective.scale) for found, _ in solved],
        class_weights=class_weights,
        duals=tuple(dual for _, dual in solved if dual),
    )
    if (
        classes is None
        and fit.objectives[0] < _UNDERFLOW
        and _has_loss(objective, targets, weights)
    ):
        listener.stopped("y is so small that the objective underflows float64. Scale it.")
        return replace(fit, gaps=np.ones(1), statuses=(Status.STALLED,))
    return monitor.conclude(fit)


def _has_loss(objective: Objective, targets: Floats, weights: Floats) -> bool:
    """Whether a regression's optimum is above 0."""
    used = targets[weights > 0]
    reach = np.ptp(used) / 2 if objective.free_intercept else np.abs(used).max()
    return bool(reach > objective.epsilon)


def _regression(objective: Objective, targets: Floats, weights: Floats) -> _Subproblem:
    shift = float(np.median(targets[weights > 0])) if objective.free_intercept else 0.0
    squared = objective.loss.startswith("squared")
    loss = single.insensitive(targets - shift, objective.epsilon, squared=squared)
    return _Subproblem(lambda: (loss, weights), 0, shift=shift)


def _binary(objective: Objective, codes: Indices, weights: Floats, both_rows: bool) -> _Subproblem:
    """With `both_rows`, the model has a row of weights for each class: −w/2 and w/2."""
    loss = _BINARY[objective.loss](2.0 * codes - 1)
    if both_rows:
        return _Subproblem(lambda: (loss, weights), [0, 1], np.array([[-0.5], [0.5]]))
    return _Subproblem(lambda: (loss, weights), 0)


def _multiclass(
    objective: Objective, codes: Indices, weights: Floats, class_weights: Floats, present: Floats
) -> list[_Subproblem]:
    """One problem for all the classes that are `present`, or one for each against the rest."""
    places = np.flatnonzero(present)
    if objective.is_joint:
        loss = JOINT_LOSSES[objective.loss]((np.cumsum(present) - 1)[codes], len(places))
        return [_Subproblem(lambda: (loss, weights * class_weights[codes]), places)]

    def against_rest(k: int) -> _Subproblem:
        def rows() -> tuple[Loss, Floats]:
            # As in LIBLINEAR, a class's weight counts only in its own problem.
            own = codes == k
            loss = _BINARY[objective.loss](2.0 * own - 1)
            return loss, np.where(own, weights * class_weights[k], weights)

        return _Subproblem(rows, k)

    return [against_rest(k) for k in places.tolist()]


def _solve_all(
    settings: LinearSettings,
    objective: Objective,
    X: Matrix,
    centre: Floats | None,
    parts: list[_Subproblem],
    model: LinearModel,
    monitor: Monitor,
    earlier: LinearFit | None,
    checkpoint: Checkpoint,
) -> list[tuple[Solution, WarmDual | None]]:
    """Solve the subproblems, in parallel, and fill in the model's weights for X − `centre`."""
    rows, has_margins = X if centre is None else X - centre, model.classes is not None
    limits, all_rows = Limits.of(settings), np.arange(X.shape[0])
    tiny, used = TinySolver(X.shape[0]), None
    if not (earlier or settings.checkpoint):  # Those hold a weight for every feature.
        rows, used = without_empty_columns(rows)

    def solve_one(number: int) -> tuple[Solution, WarmDual | None]:
        part, observer = parts[number], monitor.observer(number)
        loss, weights = part.rows()
        problem = Problem(
            Design.of(rows, all_rows, objective.bias, pool), loss, objective.C * weights,
            objective.free_intercept, objective.ridge, objective.lasso,
        )  # fmt: skip
        del weights
        if not problem.cost.all():
            problem = problem.take(np.flatnonzero(problem.cost))
        start = _start(earlier, number, part, objective, problem) if earlier else None
        own_limits = replace(limits, slot=checkpoint.slot(number))
        with np.errstate(all="ignore"):  # Overflow ends the solve, with the best finite weights.
            if start or not (solution := tiny.solve(problem, own_limits)):
                solution = solve(problem, own_limits, observer, start)
                given = Uncentred(X if used is None else rows, centre, part.shift)
                solution = rechecked(problem, solution, given, limits.tol, has_margins)
        observer(1.0, solution.gap, solution.steps)
        found = outputs.columns(solution.weights, loss.outputs).T * (objective.unit * part.factors)
        if loss.outputs > 1 and objective.free_intercept:  # Only their differences are determined.
            found[:, -1] -= found[:, -1].mean()
        places = np.atleast_1d(part.places)
        model.coef[places if used is None else (places[:, np.newaxis], used)] = found[:, :-1]
        model.intercept[places] = found[:, -1] * objective.bias + part.shift
        dual = WarmDual(problem.loss, solution.alpha) if settings.warm_start else None
        return solution._replace(weights=np.empty(0), alpha=np.empty(0)), dual

    is_small = 20 * (X.size + 10 * X.shape[0]) < 5 * WORTH_A_THREAD
    threads = 1 if is_small or isinstance(X, DeviceRows) else thread_count(settings.n_jobs)
    with ThreadPool(threads) as pool, single_threaded_blas():
        return pool.map(solve_one, range(len(parts)))


def _start(
    earlier: LinearFit, number: int, part: _Subproblem, objective: Objective, problem: Problem
) -> Start:
    """The earlier model in the solver's units, with its α if that is still feasible."""
    model, places, count = earlier.model, np.atleast_1d(part.places), problem.loss.outputs
    intercept = (model.intercept[places] - part.shift) / (objective.bias or np.inf)
    table = np.column_stack([model.coef[places], intercept]) / (objective.unit * part.factors)
    weights = outputs.zeros(problem.design.width, count)
    outputs.columns(weights, count)[:] = table[-count:].T
    dual = earlier.duals[number] if number < len(earlier.duals) else None
    if dual and dual.alpha.size and type(dual.loss) is type(problem.loss):
        pairs = zip(dual.loss, problem.loss, strict=True)  # type: ignore[call-overload]
        if all(np.array_equal(old, new) for old, new in pairs):
            return Start(weights, dual.alpha)
    return Start(weights)


def train_sgd(
    settings: LinearClassifierSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    earlier: LinearFit | None = None,
    eval_set: tuple[Any, Any] | None = None,
    classes: NDArray[Any] | None = None,
) -> LinearFit:
    """As `train`, by gradient descent.

    With `classes`, X is one part of the data. It gets a single epoch, which continues `earlier`
    and its history.
    """
    listener, X, is_partial = listener or Listener(), normal_matrix(X), classes is not None
    if settings.early_stopping and not is_partial and (eval_set is None or not settings.patience):
        raise InputError("early_stopping needs a patience, and fit(X, y, eval_set=(X_val, y_val)).")
    if settings.checkpoint is not None:
        raise InputError(
            "checkpoint is for solver='auto'. Use partial_fit, and save between calls."
        )
    if is_partial and isinstance(settings.class_weight, str):
        raise InputError(
            "partial_fit cannot see which weights are 'balanced'. Give them as a dict."
        )
    if is_partial and settings.early_stopping:
        listener.warn("early_stopping=True has no effect in partial_fit, which runs one epoch.")
    if classes is None:
        classes, codes = data.classes_of(y)
    else:
        codes = data.codes_among(classes, y, "y")
    weights = data.row_weights(sample_weight, X.shape[0], listener.warn)
    class_weights = data.class_weights(settings.class_weight, classes, codes, weights)
    weights = data.row_weights(weights * class_weights[codes], len(codes), listener.warn)
    count = len(classes)
    require_room(count, X.shape[1], "A linear model")

    objective, threads = settings.objective(1.0, count), thread_count(settings.n_jobs)

    def mean_loss_problem(X: Matrix, codes: Indices, weights: Floats) -> Problem:
        """The textbook's objective without rescaling, so that a learning rate means the same."""
        rows = np.flatnonzero(weights)
        margin = () if settings.loss == "softmax" else (float(settings.delta),)
        loss = JOINT_LOSSES[settings.loss](codes[rows], count, *margin)
        design, cost = Design.of(X, rows, objective.bias, pool), weights[rows] / weights.sum()
        return Problem(design, loss, cost, objective.free_intercept, 2.0 * settings.reg)

    with ThreadPool(threads) as pool, single_threaded_blas(), np.errstate(all="ignore"):
        held_out = None
        if eval_set is not None:
            known = data.codes_among(classes, eval_set[1], "eval_set")
            held_out = mean_loss_problem(normal_matrix(eval_set[0]), known, class_weights[known])
        problem = mean_loss_problem(X, codes, weights)
        descent = GradientDescent(settings, problem, held_out, is_partial)
        table, bias = outputs.columns(descent.weights, count).T, problem.design.bias
        if earlier and earlier.model.coef.shape == (count, X.shape[1]):
            table[:, :-1], table[:, -1] = earlier.model.coef, earlier.model.intercept * bias
            descent.history += earlier.history if is_partial else ()
        solution = descent.solve(listener.progress)

    model = LinearModel(table[:, :-1].copy(), table[:, -1] * bias, classes, objective.link)
    history = tuple(descent.history)
    fit = LinearFit.of(
        model, settings, X.shape, [solution], class_weights=class_weights, history=history
    )
    if solution.status is Status.DIVERGED or not (fit.converged or is_partial):
        advice = data.scale_advice(X, listener.feature_name)
        listener.stopped(f"{fit.shortfall()} {advice}".rstrip())
    return fit
