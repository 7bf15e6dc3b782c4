"""Minibatch gradient descent on a `Problem` without a lasso, whose costs sum to 1."""

from typing import Any

from maxmargin._core.jit import jit
from maxmargin._core.outputs import row, score, spare, spares, spread
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.losses.interface import SHARP, Loss, prox
from maxmargin.linear.problem import Problem


def run_epoch(
    problem: Problem, weights: Floats, alpha: Floats, order: Indices, batch: int, rate: float
) -> None:
    """Take a step for each `batch` rows of `order`. `alpha` gets each row's negative gradient.

    A last, smaller batch takes a step in proportion, so that every row counts alike.
    """
    design, memory = problem.design, spares(alpha)
    step = batch * max(1, int(LONGEST_CALL / (3 * batch * design.row_cost(problem.loss.outputs))))
    for at in range(0, len(order), step):
        _descend(
            design.X, design.index, design.bias, problem.loss, problem.cost, problem.ridge,
            problem.free_intercept, weights, alpha, order[at : at + step], batch, rate, memory,
        )  # fmt: skip


@jit
def _descend(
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
    scores, bend, none = spare(alpha, memory, 0), spare(alpha, memory, 1), spare(alpha, memory, 2)
    # The weights are `scale` times those stored, so that their decay costs sparse rows nothing.
    scale, intercept = 1.0, row(weights, len(weights) - 1)
    for first in range(0, len(order), batch):
        rows = order[first : first + batch]
        for r in rows:
            score(X, index[r], bias, weights, scores)
            for k in range(len(scores)):
                scores[k], none[k] = scale * scores[k], 0.0
            prox(loss, r, scores, none, SHARP, row(alpha, r), bend)
        decay = 1 - rate * ridge * len(rows) / batch
        if abs(scale * decay) < 1e-6:
            _rescale(weights, scale * decay, scale if free_intercept else scale * decay)
            scale = 1.0
        else:
            scale *= decay
            for k in range(len(intercept) if free_intercept else 0):
                intercept[k] /= decay
        for r in rows:
            factor = rate * cost[r] * len(cost) / batch / scale
            for k in range(len(scores)):
                scores[k] = factor * row(alpha, r)[k]
            spread(X, index[r], bias, scores, weights)
    _rescale(weights, scale, scale)


@jit
def _rescale(weights: Floats, factor: float, last_factor: float) -> None:
    for j in range(len(weights)):
        line = row(weights, j)
        for k in range(len(line)):
            line[k] *= factor if j < len(weights) - 1 else last_factor
