"""A lower bound from a running mean of dual variables, of which an epoch gives one for each row."""

import numpy as np

from maxmargin._core.outputs import columns, zeros, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.losses.interface import total_dual
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.hessian import room

_ARRAYS = 5  # of rows × outputs, that `_OfRows` holds at once
_BLOCK = 2**19  # scores at a time
_SHARES = 0.25 ** np.arange(6)  # The bound is that of the best of these multiples of the mean.


def block_rows(problem: Problem) -> int:
    return max(1, _BLOCK // problem.loss.outputs)


def parts(problem: Problem) -> list[Problem]:
    """Its rows in blocks, whose scores take little memory."""
    rows, step = np.arange(len(problem.cost)), block_rows(problem)
    return [problem.take(rows[at : at + step]) for at in range(0, len(rows), step)]


def mean_dual(problem: Problem) -> "_OfRows | _OfSums":
    fits = _ARRAYS * problem.values_by_row <= room(problem)
    return _OfRows(problem) if fits else _OfSums(problem)


class _OfRows:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._mean = problem, zeros(len(problem.cost), problem.loss.outputs)
        self._epoch = zeros_like(self._mean)

    def record(self, rows: Indices, alpha: Floats) -> None:
        self._epoch[rows] = alpha

    def end_epoch(self, share: float) -> None:
        """Give the epoch this share of the mean. With 0, it is forgotten."""
        if share:
            self._mean += (self._epoch - self._mean) * share

    def bound(self) -> float:
        problem, sums = self._problem, zeros_like(self._mean, self._problem.design.width)
        problem.design.add_transposed(problem.weighted(self._mean), sums)
        alpha, sums = problem.feasible(State(sums, self._epoch, self._mean, sums))
        return max(problem.dual(share * alpha, share * sums) for share in _SHARES)


class _OfSums:
    """Keeps only the dual weights, and the sum of the rows' duals. That is concave, so its mean is
    at most that of the mean α. Each epoch takes one more product with X."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._mean = problem, zeros(problem.design.width + 1, problem.loss.outputs)
        self._epoch = zeros_like(self._mean)

    def record(self, rows: Indices, alpha: Floats) -> None:
        part = self._problem.take(rows)
        self._epoch[-1, 0] += total_dual(part.loss, part.cost, alpha)
        part.design.add_transposed(part.weighted(alpha), self._epoch[:-1])

    def end_epoch(self, share: float) -> None:
        if share:
            self._mean += (self._epoch - self._mean) * share
        self._epoch[:] = 0

    def bound(self) -> float:
        problem, value = self._problem, self._mean[-1, 0]
        sums, most = columns(self._mean[:-1], problem.loss.outputs), 1.0
        if problem.free_intercept:
            sums, most = self._balanced(sums)
        square = float(np.square(sums).sum()) / problem.ridge
        share = min(most, value / square) if square else most
        return float(share * value - share**2 * square / 2)

    def _balanced(self, sums: Floats) -> tuple[Floats, float]:
        """Add an α that makes Σ cost · α zero. It is the same for all rows of a class, and its dual
        is not negative. Returns the dual weights, and the share of them that is feasible."""
        problem, classes = self._problem, self._problem.loss.outputs
        totals = zeros(problem.design.width, classes)
        for part in parts(problem):
            own = zeros(len(part.cost), classes)
            own[np.arange(len(own)), part.loss.targets] = part.cost
            part.design.add_transposed(own, totals)
        surplus, deficit = np.maximum(sums[-1], 0), np.maximum(-sums[-1], 0)
        if not (surplus.any() and deficit.any()):
            return sums, 1.0
        amounts = deficit / np.maximum(totals[-1, :classes], 1e-100)
        given = totals[:, :classes] * amounts
        taken = np.outer(given.sum(axis=1), surplus / surplus.sum())
        return sums + given - taken, 1 / (1 + float(amounts.max()))
