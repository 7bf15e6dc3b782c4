"""Training the textbook classifier by gradient descent: its epochs, their history, and the end."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data, outputs
from maxmargin._core.data import seed_of
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener
from maxmargin._core.rows import Floats, Matrix, normal_matrix, require_room
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.design import Design
from maxmargin.linear.losses.bulk import total_value
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.model import LinearFit, LinearModel, Record
from maxmargin.linear.parameters import LinearClassifierSettings
from maxmargin.linear.problem import Problem
from maxmargin.linear.schedules import InverseTime, Schedule
from maxmargin.linear.solver.descent import run_epoch

_DIVERGED = 1e6  # times the objective of weights that are all 0
_WIDE = 0.5  # a gap at which the end of progress is not convergence


def train(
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
    """See `Settings.trainer`.

    With `classes`, X is one part of the data: it gets a single epoch, which
    continues `earlier` and its history."""
    listener, X, is_part = listener or Listener(), normal_matrix(X), classes is not None
    if settings.early_stopping and not is_part and (eval_set is None or not settings.patience):
        raise InputError("early_stopping needs a patience, and fit(X, y, eval_set=(X_val, y_val)).")
    if settings.checkpoint is not None:
        raise InputError(
            "checkpoint is for solver='auto'. Use partial_fit, and save between calls."
        )
    if is_part and isinstance(settings.class_weight, str):
        raise InputError(
            "partial_fit cannot see which weights are 'balanced'. Give them as a dict."
        )
    classes, codes = (
        data.classes_of(y) if classes is None else (classes, data.codes_among(classes, y, "y"))
    )
    weights = data.row_weights(sample_weight, X.shape[0], listener.warn)
    class_weights = data.class_weights(settings.class_weight, classes, codes, weights)
    weights = data.row_weights(weights * class_weights[codes], len(codes), listener.warn)
    require_room(len(classes), X.shape[1], "A linear model")
    if earlier and earlier.model.coef.shape != (len(classes), X.shape[1]):
        earlier = None

    with (
        ThreadPool(thread_count(settings.n_jobs)) as pool,
        single_threaded_blas(),
        np.errstate(all="ignore"),
    ):
        held_out = None
        if eval_set is not None:
            known = data.codes_among(classes, eval_set[1], "eval_set")
            rows = normal_matrix(eval_set[0])
            held_out = _problem(settings, rows, known, len(classes), class_weights[known], pool)
        problem = _problem(settings, X, codes, len(classes), weights, pool)
        run = _Run(settings, problem, held_out, earlier, is_part)
        status = run.epochs(1 if is_part else settings.max_epochs, listener)
        objective, gap = run.certificate()
    if status is Status.CONVERGED and gap > _WIDE and not settings.early_stopping:
        status = Status.STALLED

    table = outputs.columns(run.weights, len(classes)).T
    link = "softmax" if settings.loss == "softmax" else None
    fit = LinearFit(
        LinearModel(table[:, :-1].copy(), table[:, -1] * problem.design.bias, classes, link),
        settings,
        X.shape,
        np.array([objective]),
        np.array([gap]),
        np.array([len(run.history)]),
        (status,),
        class_weights,
        history=tuple(run.history),
    )
    if status is Status.DIVERGED or not (fit.converged or is_part):
        listener.stopped(
            f"{fit.shortfall()} {data.scale_advice(X, listener.feature_name)}".rstrip()
        )
    return fit


def _problem(
    settings: LinearClassifierSettings,
    X: Matrix,
    codes: Any,
    classes: int,
    weights: Floats,
    pool: ThreadPool,
) -> Problem:
    """The textbook's objective as it stands: a mean loss, with the margin delta."""
    objective, rows = settings.objective(1.0, classes), np.flatnonzero(weights)
    margin = () if settings.loss == "softmax" else (float(settings.delta),)
    loss = JOINT_LOSSES[settings.loss](codes[rows], classes, *margin)
    design, cost = Design.of(X, rows, objective.bias, pool), weights[rows] / weights.sum()
    return Problem(design, loss, cost, objective.free_intercept, 2.0 * settings.reg)


class _Run:
    def __init__(
        self,
        settings: LinearClassifierSettings,
        problem: Problem,
        held_out: Problem | None,
        earlier: LinearFit | None,
        is_part: bool,
    ) -> None:
        self._settings, self._problem, self._held_out = settings, problem, held_out
        self._state, self._is_part = problem.origin(), is_part
        self._unfitted = problem.primal(self._state.weights, self._state.scores)
        self.weights = self._state.weights
        if earlier:
            table = np.column_stack(
                [earlier.model.coef, earlier.model.intercept * problem.design.bias]
            )
            outputs.columns(self.weights, problem.loss.outputs)[:] = table.T
        self.history: list[Record] = list(earlier.history) if earlier and is_part else []
        chosen = settings.learning_rate
        if not isinstance(chosen, Schedule):
            chosen = InverseTime() if isinstance(chosen, str) else Schedule(chosen)
        self._schedule: Schedule = chosen
        self._batch = int(min(settings.batch_size or math.inf, len(problem.cost)))

    def _first_rate(self) -> float:
        if self._schedule.rate is not None:
            return float(self._schedule.rate)
        if self.history:
            return float(self.history[0]["learning_rate"])
        # A step then changes a typical score by about the margin. Rows agree in a large batch.
        problem, settings = self._problem, self._settings
        size = problem.typical_norm + problem.design.bias**2
        factor = {"softmax": 2.0, "crammer_singer": settings.delta}.get(
            settings.loss, settings.delta * min(4 / problem.loss.outputs, 1)
        )
        rate = factor * min(math.sqrt(self._batch), 16) / size
        return float(min(rate, 0.1 / (problem.ridge or 1e-300)))

    def _measure(self) -> Record:
        record: Record = {}
        for prefix, problem in ("", self._problem), ("val_", self._held_out):
            if problem is not None:
                scores = problem.design.scores(self.weights)
                loss = total_value(problem.loss, problem.cost, scores)
                loss = loss if np.isfinite(scores).all() else math.nan
                winners = outputs.columns(scores, problem.loss.outputs).argmax(axis=1)
                record[prefix + "loss"] = loss
                record[prefix + "accuracy"] = 1 - float(
                    problem.cost @ (winners != problem.loss.targets)
                )
        return {"objective": record["loss"] + self._problem.penalty(self.weights)} | record

    def epochs(self, most: int, listener: Listener) -> Status:
        settings, problem, history = self._settings, self._problem, self.history
        first_rate, deadline = self._first_rate(), Limits.of(settings).deadline
        random = np.random.default_rng([seed_of(settings), len(history)])
        watched = "val_loss" if settings.early_stopping and not self._is_part else "objective"
        alpha, current = outputs.zeros_like(self._state.alpha), self._measure()
        best, best_weights, mark, waited = current[watched], self.weights.copy(), math.inf, 0
        for count in range(1, most + 1):
            rate, before = self._schedule._next(history, first_rate), self.weights.copy()
            order = (
                random.permutation(len(alpha))
                if self._batch < len(alpha)
                else np.arange(len(alpha))
            )
            run_epoch(problem, self.weights, alpha, order, self._batch, rate)
            found = self._measure()
            has_diverged = not found["objective"] < _DIVERGED * max(
                self._unfitted, current["objective"] * self._is_part
            )
            undone = has_diverged or (
                self._schedule._undoes and not found["objective"] <= current["objective"]
            )
            if undone:
                self.weights[:] = before
            else:  # Late epochs count most in the mean of the pulls, which gives the lower bound.
                current = found
                self._state.alpha += (alpha - self._state.alpha) * (4 / (count + 3))
            history.append(
                {"epoch": len(history) + 1, "learning_rate": rate, "undone": undone} | current
            )
            listener.progress(count / most, math.nan)
            if has_diverged and (self._is_part or not self._schedule._undoes):
                self.weights[:] = best_weights
                return Status.DIVERGED
            if current[watched] < best:
                best, best_weights = current[watched], self.weights.copy()
            if current[watched] < mark * (1 - settings.tol):
                mark, waited = current[watched], 0
            elif not has_diverged:
                waited += 1
            if waited == settings.patience or time.monotonic() > deadline:
                break

        if watched == "val_loss":
            self.weights[:] = best_weights
        elif not self._is_part and current["objective"] > self._unfitted * (1 + 0.01) and count > 1:
            self.weights[:] = best_weights
            return Status.DIVERGED
        if waited == settings.patience:
            return Status.CONVERGED
        return Status.MAX_EPOCHS if count == most else Status.MAX_TIME

    def certificate(self) -> tuple[float, float]:
        problem, state = self._problem, self._state
        objective = problem.primal(self.weights, problem.design.scores(self.weights))
        if not problem.ridge:
            return objective, math.nan
        problem.design.add_image(problem.weighted(state.alpha), state.image)
        alpha, image = problem.feasible(state)
        bound = max(
            0.0, *(problem.dual(share * alpha, share * image) for share in 0.25 ** np.arange(6))
        )
        return objective, max(objective - bound, 0.0) / (objective or 1.0)
