"""The step of the proximal quasi-Newton method (Zhong et al., 2014), for softmax with a lasso.

It minimises a quadratic model plus the lasso, by coordinate descent. The model's matrix is that of
BFGS. It starts from sₖ · Σ + ridge · I for class k, as in `quasi_newton`. A free intercept is
replaced by the score of the class's mean, which uncouples it from the other weights.

Arrays here are classes × features.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import columns, dot, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.proximal_newton import soft_threshold
from maxmargin.linear.solver.shuffling import shuffle

_FORCING = 0.02  # the share of the violation that coordinate descent leaves
_MOST_SWEEPS = 300


class _Model(NamedTuple):
    sizes: Floats
    covariance: Floats
    """Empty, if only its diagonal is known."""
    diagonal: Floats
    """Of the first matrix, without its ridge."""
    ridge: float
    updates: Floats
    """Weights × vectors. The first matrix gains vvᵀ for those in even places, and loses it for the
    others."""
    lasso: Floats


class LassoStep:
    def __init__(self, problem: Problem, sizes: Floats, means: Floats, covariance: Floats) -> None:
        """The `covariance` is a matrix or its diagonal, about the `means`, which are features ×
        classes. Neither has the constant feature."""
        self._problem, self._sizes, bias = problem, sizes, problem.design.bias
        if not problem.free_intercept:
            weighted = means * (sizes / sizes.sum())
            more = weighted @ means.T if covariance.ndim > 1 else (weighted * means).sum(axis=1)
            covariance, means = covariance + more, 0 * means
        self._means, self._covariance = means.T / (bias or 1), np.pad(covariance, (0, 1))
        self._covariance.flat[-1] = bias**2 or 1.0

    def _changed(self, by_feature: Floats, is_gradient: bool) -> Floats:
        """In this file's variables."""
        out = columns(by_feature, len(self._sizes)).T.copy()
        if is_gradient:
            out[:, :-1] -= self._means * out[:, -1:]
        else:
            out[:, -1] += (self._means * out[:, :-1]).sum(axis=1)
        return out

    def _times(self, step: Floats) -> Floats:
        covariance = self._covariance
        product = step @ covariance if covariance.ndim > 1 else step * covariance
        return np.asarray(product * self._sizes[:, np.newaxis])

    def _model(self, pairs: list[tuple[Floats, Floats, float]]) -> _Model:
        problem, covariance, scale = self._problem, self._covariance, 1.0
        updates = np.empty((2 * len(pairs), len(self._sizes) * len(covariance)))
        if pairs:
            step = self._changed(pairs[-1][0], False)
            first = np.vdot(step, self._times(step) + problem.ridge * step)
            scale = float(np.clip(1 / (pairs[-1][2] * first + 1e-300), 0.5, 2))
        for number, (step, change, inverse) in enumerate(pairs):
            step, earlier = self._changed(step, False), updates[: 2 * number]
            image = scale * (self._times(step) + problem.ridge * step).ravel()
            image += (earlier @ step.ravel() * (-1.0) ** np.arange(len(earlier))) @ earlier
            square = float(image @ step.ravel())
            updates[2 * number] = self._changed(change, True).ravel() * inverse**0.5
            updates[2 * number + 1] = image / square**0.5 if square > 0 else 0
        sizes, lasso = scale * self._sizes, np.full(len(covariance), problem.lasso)
        lasso[-1] *= not problem.free_intercept
        diagonal = np.outer(sizes, covariance.diagonal() if covariance.ndim > 1 else covariance)
        whole = covariance if covariance.ndim > 1 else np.empty((0, 0))
        return _Model(sizes, whole, diagonal, scale * problem.ridge, updates.T.copy(), lasso)

    def __call__(
        self, weights: Floats, descent: Floats, pairs: list[tuple[Floats, Floats, float]]
    ) -> Floats:
        """`pairs` has steps, their changes in the gradient, and 1 over the product of the two."""
        model, start = self._model(pairs), self._changed(weights, False)
        target, residual = start.copy(), self._changed(descent, True)
        along, seed, enough = np.zeros(model.updates.shape[1]), np.ones(1, np.int64), 0.0
        order = np.arange(start.size)
        for count in range(_MOST_SWEEPS):
            self._problem.design.pool.check()
            violation, moving = _sweep(model, target, residual, along, order, seed)
            enough = enough or _FORCING * violation
            if not violation > enough:
                break
            order = order[:moving] if count == 2 else order
        target -= start
        target[:, -1] -= (self._means * target[:, :-1]).sum(axis=1)
        direction = zeros_like(weights)
        columns(direction, len(target))[:] = target.T
        return direction


def least_shift(problem: Problem, weights: Floats) -> Floats:
    """Adding one number to all classes' weights of a feature changes no loss. Returns the weights
    of the least penalty among those, by the median formula of Li and Osher (2009)."""
    out, classes = weights.copy(), problem.loss.outputs
    table = candidates = columns(problem.penalised(out), classes)
    if problem.ridge:
        offsets = np.linspace(-1, 1, classes + 1) * (problem.lasso / problem.ridge)
        candidates = np.hstack([table, table.mean(axis=1, keepdims=True) + offsets])
    elif classes % 2 == 0:  # Any number between the middle two will do.
        candidates = np.pad(table, ((0, 0), (0, 1)))
    middle = candidates.shape[1] // 2
    table -= np.partition(candidates, middle, axis=1)[:, middle : middle + 1]
    return out


@jit
def _sweep(
    model: _Model, weights: Floats, residual: Floats, along: Floats, order: Indices, seed: Indices
) -> tuple[float, int]:
    """Returns the norm of the violations, and how many weights are not 0 or nearly move. Those come
    first in `order`. `along` has the step's products with the updates, times their signs."""
    shuffle(order, np.int64(0), len(order), seed)
    squares, count = 0.0, 0
    for at in range(len(order)):
        place = order[at]
        k, j = divmod(place, weights.shape[1])
        update, line, old = model.updates[place], residual[k], weights[k, j]
        first = curvature = model.diagonal[k, j] + model.ridge
        for v in range(0, len(update), 2):
            curvature += update[v] * update[v] - update[v + 1] * update[v + 1]
        pull = line[j] - dot(update, along)
        new, violation = soft_threshold(old, pull, max(curvature, 1e-8 * first), model.lasso[j])
        if new != 0 or abs(pull) > 0.8 * model.lasso[j]:
            order[at], order[count], count = order[count], place, count + 1
        if new == old:
            continue
        step, weights[k, j], squares = new - old, new, squares + violation * violation
        for v in range(0, len(update), 2):
            along[v] += step * update[v]
            along[v + 1] -= step * update[v + 1]
        own, factor = line[j] - step * first, step * model.sizes[k]
        if len(model.covariance):
            others = model.covariance[j]
            for other in range(len(line)):
                line[other] -= factor * others[other]
        line[j] = own
    return squares**0.5, count
