"""Smooth losses of a score for each class, on a block of rows, for `quasi_newton`.

A multiclass hinge is smoothed over about σ units of score (Nesterov, 2005). Each term of Weston and
Watkins's becomes Huber's loss, and Crammer and Singer's maximum becomes a softmax. Their slopes are
feasible α of the hinge itself, so they give a lower bound.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import row
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.scalars import exp, greater, lesser, log1p, plus
from maxmargin.linear.losses.multiclass import CrammerSinger, WestonWatkins

_RUN = 32  # rows
_TEMPERATURE = 0.2  # of a softmax that is about as smooth as Huber's loss with σ = 1


class SmoothLoss(NamedTuple):
    loss: Any
    sigma: float
    """0 for softmax."""

    def evaluate(self, targets: Indices, cost: Floats, scores: Floats) -> float:
        """Replace the scores with cost · α, and return the total loss."""
        loss, unit = self.loss, 1.0
        if isinstance(loss, WestonWatkins):
            return _huber(targets, loss.outputs, cost, scores, loss.margin, self.sigma)
        if isinstance(loss, CrammerSinger):
            unit = _TEMPERATURE * self.sigma
            scores[np.arange(len(cost)), targets] -= loss.margin
            scores *= 1 / unit
        return unit * _softmax(targets, loss.outputs, cost, scores.reshape(-1), np.empty(len(cost)))

    def curvatures(self, targets: Indices, cost: Floats, values: Floats, totals: Floats) -> None:
        """Replace cost · α with about the diagonal of each row's Hessian, and sum that."""
        is_huber = isinstance(self.loss, WestonWatkins)
        scale = (6 if is_huber else 1 / _TEMPERATURE) / self.sigma if self.sigma else 1.0
        _curvatures(targets, cost, values, totals, scale, is_huber)


@jit
def _huber(
    targets: Indices, classes: int, cost: Floats, scores: Floats, margin: float, sigma: float
) -> float:
    loss, inverse = 0.0, 1 / sigma
    for i in range(len(cost)):
        line, own, factor = row(scores, i), targets[i], cost[i]
        level, total, shares = line[own] - margin, 0.0, 0.0
        line[own] = level - sigma
        for k in range(classes):
            excess = line[k] - level
            share = greater(lesser(excess * inverse + 0.5, 1), 0)
            total = plus(total, share * (excess + sigma / 2 * (1 - share)))
            line[k], shares = -factor * share, plus(shares, share)
        line[own] = factor * shares
        loss += factor * total
    return loss


@jit
def _softmax(targets: Indices, classes: int, cost: Floats, flat: Floats, excess: Floats) -> float:
    """`Softmax` has the formulas. This seeks the greatest score only if it must, and takes the
    exponentials of many rows in one loop, as a few classes would not fill a vector."""
    loss, width = 0.0, len(flat) // len(targets)
    for first in range(0, len(targets), _RUN):
        end = min(first + _RUN, len(targets))
        for i in range(first, end):
            line, own = flat[i * width : (i + 1) * width], targets[i]
            level = top = line[own]
            far = 0
            for k in range(classes):
                far += line[k] > level + 60
            for k in range(classes if far else 0):
                top = greater(top, line[k])
            for k in range(classes):
                line[k] -= top
            loss += cost[i] * (top - level)
        run = flat[first * width : end * width]
        for k in range(len(run)):
            run[k] = exp(run[k])
        for i in range(first, end):
            line, own = flat[i * width : (i + 1) * width], targets[i]
            share, line[own], rest = line[own], 0.0, 0.0
            for k in range(classes):
                rest = plus(rest, line[k])
            factor = -cost[i] / (rest + share)
            for k in range(width):
                line[k] *= factor if k < classes else 0.0
            line[own], excess[i] = -factor * rest, rest + (share - 1)
    for i in range(len(targets)):
        loss = plus(loss, cost[i] * log1p(excess[i]))
    return loss


@jit
def _curvatures(
    targets: Indices, cost: Floats, values: Floats, totals: Floats, scale: float, is_sum: bool
) -> None:
    """With `is_sum`, that of a row's own class is the sum of the others'."""
    for i in range(len(cost)):
        line, inverse, total = row(values, i), 1 / cost[i], 0.0
        line[targets[i]] *= not is_sum
        for k in range(len(line)):
            line[k] = scale * abs(line[k]) * greater(1 - abs(line[k]) * inverse, 0)
            total = plus(total, line[k])
        line[targets[i]] += is_sum * total
        totals[i] = (1 + is_sum) * total
