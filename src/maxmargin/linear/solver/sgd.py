"""Minibatch stochastic gradient descent (Robbins and Monro, 1951), with a history of its epochs.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2,    where the costs sum to 1

At a kink it takes a subgradient. The rows' negative gradients are feasible dual variables, so their
running mean gives a true, though loose, lower bound.
"""

import math
import time
from typing import Any

import numpy as np

from maxmargin._core import outputs
from maxmargin._core.data import seed_of
from maxmargin._core.jit import jit
from maxmargin._core.outputs import add_outer, row, score, temporaries, temporary
from maxmargin._core.progress import Report
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.losses.interface import TINY_SIGMA, Loss, prox, total_value
from maxmargin.linear.parameters import LinearClassifierSettings
from maxmargin.linear.problem import Problem
from maxmargin.linear.schedules import Epoch, InverseTime, Schedule
from maxmargin.linear.solver.mean_dual import block_rows, mean_dual, parts
from maxmargin.linear.solver.stopping import Solution

_DIVERGED = 1e6  # times the objective of weights that are all 0
_WIDE_GAP = 0.5  # at which the end of progress is not convergence


class GradientDescent:
    """One run. It starts from `weights` and continues `history`, which the caller may fill first.

    With `is_partial`, the problem is one part of the data, and gets a single epoch.
    """

    def __init__(
        self,
        settings: LinearClassifierSettings,
        problem: Problem,
        held_out: Problem | None,
        is_partial: bool,
    ) -> None:
        self._settings, self._problem, self._held_out = settings, problem, held_out
        self._dual, self._is_partial = mean_dual(problem), is_partial
        self.weights = outputs.zeros(problem.design.width, problem.loss.outputs)
        first = problem.take(np.arange(1))  # All rows have its loss there, and the costs sum to 1.
        self._at_zero = total_value(first.loss, np.ones(1), outputs.zeros_like(self.weights, 1))
        self.history: list[Epoch] = []
        chosen = settings.learning_rate
        if not isinstance(chosen, Schedule):
            chosen = InverseTime() if isinstance(chosen, str) else Schedule(chosen)
        self._schedule: Schedule = chosen
        self._batch = int(min(settings.batch_size or math.inf, len(problem.cost)))

    def solve(self, progress: Report) -> Solution:
        status = self._run_epochs(progress)
        objective, gap = self._certificate()
        if status is Status.CONVERGED and gap > _WIDE_GAP and not self._settings.early_stopping:
            status = Status.STALLED
        return Solution(self.weights, np.empty(0), objective, gap, len(self.history), status)

    def _run_epochs(self, progress: Report) -> Status:
        settings, schedule, history = self._settings, self._schedule, self.history
        first_rate, limits = self._first_rate(), Limits.of(settings)
        random = np.random.default_rng([seed_of(settings), len(history)])
        most = 1 if self._is_partial else settings.max_epochs
        watched = "val_loss" if settings.early_stopping and not self._is_partial else "objective"
        current = self._measure()
        best, best_weights, mark, waited = current[watched], self.weights.copy(), math.inf, 0
        for count in range(1, most + 1):
            rate, before = schedule._next(history, first_rate), self.weights.copy()
            self._epoch(rate, random)
            found = self._measure()
            ceiling = _DIVERGED * max(self._at_zero, current["objective"] * self._is_partial)
            has_diverged = not found["objective"] < ceiling
            has_risen = not found["objective"] <= current["objective"]
            undone = has_diverged or (schedule._undoes and has_risen)
            if undone:
                self.weights[:] = before
            else:
                current = found
            self._dual.end_epoch(0 if undone else 4 / (count + 3))  # Late epochs count most.
            epoch = {"epoch": len(history) + 1, "learning_rate": rate, "undone": undone}
            history.append(epoch | current)
            progress(count / most, math.nan)
            if has_diverged and (self._is_partial or not schedule._undoes):
                self.weights[:] = best_weights
                return Status.DIVERGED
            if current[watched] < best:
                best, best_weights = current[watched], self.weights.copy()
            if current[watched] < mark * (1 - settings.tol):
                mark, waited = current[watched], 0
            elif not has_diverged:
                waited += 1
            if waited == settings.patience or time.monotonic() > limits.deadline:
                break

        if watched == "val_loss":
            self.weights[:] = best_weights
        elif count > 1 and current["objective"] > self._at_zero * (1 + 0.01):
            self.weights[:] = best_weights
            return Status.DIVERGED
        if waited == settings.patience:
            return Status.CONVERGED
        return Status.MAX_EPOCHS if count == most else Status.MAX_TIME

    def _epoch(self, rate: float, random: np.random.Generator) -> None:
        """Take a step for each minibatch. Each row's negative gradient is its α.

        A last, smaller batch takes a step in proportion, so that every row counts alike.
        """
        problem, batch, rows = self._problem, self._batch, len(self._problem.cost)
        order = random.permutation(rows) if batch < rows else np.arange(rows)
        design, memory = problem.design, temporaries(self.weights)
        batch_cost = 3 * batch * design.row_cost(problem.loss.outputs)
        step = batch * max(1, min(int(LONGEST_CALL / batch_cost), block_rows(problem) // batch))
        alpha = outputs.zeros_like(self.weights, min(step, rows))
        for at in range(0, rows, step):
            _sgd_steps(
                design.X, design.index, design.bias, problem.loss, problem.cost, problem.ridge,
                problem.free_intercept, self.weights, alpha, order[at : at + step], batch, rate,
                memory,
            )  # fmt: skip
            self._dual.record(order[at : at + step], alpha[: rows - at])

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

    def _measure(self) -> Epoch:
        """The objective, and the loss and accuracy on the training and the held-out rows."""
        record: Epoch = {}
        for prefix, problem in ("", self._problem), ("val_", self._held_out):
            if problem is not None:
                loss = error = 0.0
                for part in parts(problem):
                    scores = part.design.scores(self.weights)
                    loss += total_value(part.loss, part.cost, scores)
                    loss = loss if np.isfinite(scores).all() else math.nan
                    predicted = outputs.columns(scores, part.loss.outputs).argmax(axis=1)
                    error += float(part.cost @ (predicted != part.loss.targets))
                record[prefix + "loss"] = loss
                record[prefix + "accuracy"] = 1 - error
        return {"objective": record["loss"] + self._problem.penalty(self.weights)} | record

    def _certificate(self) -> tuple[float, float]:
        """The objective, and its relative gap."""
        objective = self._measure()["objective"]
        if not self._problem.ridge:
            return objective, math.nan
        return objective, max(objective - max(0.0, self._dual.bound()), 0.0) / (objective or 1.0)


@jit
def _sgd_steps(
    X: Any,
    index: Indices,
    bias: float,
    loss: Loss,
    cost: Floats,
    ridge: float,
    free_intercept: bool,
    weights: Floats,
    alpha: Floats,
    order: Indices,
    batch: int,
    rate: float,
    memory: Floats,
) -> None:
    scores, curvature = temporary(alpha, memory, 0), temporary(alpha, memory, 1)
    centre = temporary(alpha, memory, 2)
    # The weights are `scale` times those stored, so that weight decay costs sparse rows nothing
    # (Bottou, 2012).
    scale, intercept = 1.0, row(weights, len(weights) - 1)
    for first in range(0, len(order), batch):
        rows = order[first : first + batch]
        for place in range(len(rows)):
            r, own = rows[place], row(alpha, first + place)
            score(X, index[r], bias, weights, scores)
            for k in range(len(scores)):
                scores[k], centre[k] = scale * scores[k], 0.0
            prox(loss, r, scores, centre, TINY_SIGMA, own, curvature)
        decay = 1 - rate * ridge * len(rows) / batch
        if abs(scale * decay) < 1e-6:
            _rescale(weights, scale * decay, scale if free_intercept else scale * decay)
            scale = 1.0
        else:
            scale *= decay
            for k in range(len(intercept) if free_intercept else 0):
                intercept[k] /= decay
        for place in range(len(rows)):
            r, own = rows[place], row(alpha, first + place)
            factor = rate * cost[r] * len(cost) / batch / scale
            for k in range(len(scores)):
                scores[k] = factor * own[k]
            add_outer(X, index[r], bias, scores, weights)
    _rescale(weights, scale, scale)


@jit
def _rescale(weights: Floats, factor: float, last_factor: float) -> None:
    for j in range(len(weights)):
        line = row(weights, j)
        for k in range(len(line)):
            line[k] *= factor if j < len(weights) - 1 else last_factor
