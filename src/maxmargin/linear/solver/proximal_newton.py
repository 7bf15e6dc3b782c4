"""The proximal Newton method newGLMNET (Yuan, Ho and Lin, 2012), for a smooth loss with a lasso.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2  +  lasso · ‖W‖₁

Each iteration replaces the loss by its quadratic model, minimises that plus the penalty by
coordinate descent, and backtracks. Coordinate descent uses the explicit Hessian where that is
cheap. Otherwise it uses the columns of X, for a working set: the weights that are not 0, and those
whose constraints in the dual are most violated (as in celer: Massias, Gramfort and Salmon, 2018).
Its sweeps are then extrapolated by Anderson's method (Bertrand and Massias, 2021).

Where more weights move than rows have curvature, the model is singular. Two things guard against
that. On wide data the lasso starts high, and falls in stages. And after a short step, the model is
damped as by Levenberg and Marquardt.

Here the weights are one flat vector: those of the first output, then the second's, and so on.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import inline, jit, jitable
from maxmargin._core.outputs import columns, temporaries, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.columns import ColumnCopier, Columns
from maxmargin.linear.losses.interface import TINY_SIGMA, derivatives_along
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.anderson import combination
from maxmargin.linear.solver.hessian import (
    HessianMatrix,
    curved_rows,
    factor_cost,
    factorise,
    room,
    substitute,
)
from maxmargin.linear.solver.lagrangian import AugmentedLagrangian
from maxmargin.linear.solver.newton import ROUNDS_TO_SPARE
from maxmargin.linear.solver.stopping import LinearGapTracker

_FORCING, _LOOSE = 0.1, 0.4  # the share of the violation that an inner solve leaves
_MOST_SWEEPS = 1000
_USUAL_SWEEPS = 120  # the most, where the matrix is no alternative
_MEMORY = 8  # sweeps between two extrapolations
_LEAST_SET = 100  # weights of each output, in a working set
_ROWS = 20  # Or it has one weight for this many rows.
_FALL = 4  # of the lasso, from one stage to the next
_FIRST_DAMPING = 1e-4
_GROWTH = 2  # new weights in a working set, for each that is not 0


class Quadratic(NamedTuple):
    """The model of one iteration. Coordinate descent changes `weights` in place."""

    weights: Floats
    residual: Floats
    """The negative gradient of the smooth part."""
    lasso: Floats
    ridge: Floats

    def violations(self) -> Floats:
        """For each weight, the size of the least subgradient. It is 0 at the minimum."""
        excess = np.abs(self.residual - self.lasso * np.sign(self.weights))
        return np.asarray(np.maximum(excess - self.lasso * (self.weights == 0), 0))


def minimise(
    problem: Problem, state: State, tracker: LinearGapTracker, budget: float = math.inf
) -> bool:
    """Start from the weights of `state`.

    Returns whether the solve is over. If not, it has used its `budget` of estimated nanoseconds.
    """
    design, outputs, matrix = problem.design, problem.loss.outputs, HessianMatrix(problem)
    is_cold, zeros = not state.weights.any(), zeros_like(state.alpha)
    if is_cold and outputs == 1:
        _settle_intercept(problem, state, zeros)
    function = AugmentedLagrangian(problem, state, zeros, TINY_SIGMA)
    is_staged = is_cold and not tracker.is_tiny
    stage = replace(problem, lasso=_first_lasso(problem, state)) if is_staged else problem
    covered = np.ones(outputs * design.width)
    covered[design.width - 1 :: design.width] = not problem.free_intercept
    by_columns, damping, squares = _ColumnDescent(problem, tracker), 0.0, np.zeros(design.width)
    spent = 0.0
    while True:
        weights = columns(state.weights, outputs).T.flatten()
        residual = columns(function.negative_gradient(), outputs).T.flatten()
        model = Quadratic(weights, residual, stage.lasso * covered, problem.ridge * covered)
        if damping:
            model.ridge[:] += np.tile(damping * squares, outputs)
        rows, curvatures = curved_rows(function.curvatures)
        spent += 400e3 + 3 * problem.pass_cost
        if is_exact := (forming := matrix.cost(rows, curvatures)) < by_columns.cost:
            spent += forming + _by_matrix(model, matrix.at(rows, curvatures), tracker)
        else:
            spent += by_columns.minimise(model, rows, curvatures, stage.lasso > problem.lasso)
        target = zeros_like(state.weights)
        columns(target, outputs)[:] = model.weights.reshape(outputs, -1).T
        if step := _backtrack(stage, state, target - state.weights):
            if outputs == 1 and not is_exact:
                _settle_intercept(stage, state, zeros)
            function.prox()
        if tracker.is_over() or not (step or stage.lasso > problem.lasso):
            return True
        is_spent = spent > budget * (0.3 if tracker.gap > 0.1 else 1)
        if is_spent and tracker.steps_left > ROUNDS_TO_SPARE:
            return False
        if 0 < step < 1 and problem.loss.is_piecewise:
            if not damping:
                design.add_squares(problem.cost, squares)
            damping = max(damping / math.sqrt(step), _FIRST_DAMPING)
        else:
            damping /= 3
        if stage.lasso > problem.lasso:
            is_far = np.abs(function.negative_gradient()[:-1]).max() > 2 * stage.lasso
            if not (step and is_far and 2 * np.count_nonzero(weights) > len(rows) * outputs):
                stage = replace(problem, lasso=max(stage.lasso / _FALL, problem.lasso))


def _first_lasso(problem: Problem, state: State) -> float:
    """One under which few weights would leave 0."""
    if len(problem.cost) > 4 * problem.design.width:
        return problem.lasso
    sizes = np.abs(state.dual_weights[:-1]).ravel()
    rank = min(len(problem.cost) // _ROWS + 1, len(sizes))
    size = float(np.partition(sizes, -rank)[-rank])
    return size if problem.lasso < size < math.inf else problem.lasso


def _backtrack(problem: Problem, state: State, direction: Floats) -> float:
    """Halve the step until the objective has fallen, and then for as long as that helps. Returns
    the step that it took."""
    change, step, taken = problem.design.scores(direction), 1.0, 0.0
    start, scores = state.weights, state.scores
    before = problem.primal(start, scores)
    promise = float(np.vdot(state.dual_weights, direction))
    promise += problem.penalty(start) - problem.penalty(start + direction)
    least = before * (1 + 1e-14)
    while step > 1e-12 and direction.any():
        trial = start + step * direction, scores + step * change
        if (value := problem.primal(*trial)) <= least:
            (state.weights, state.scores), least, taken = trial, value, step
            if before - value > 0.35 * step * promise or promise < 1e-12 * before:
                break
        elif taken:
            break
        step /= 2
    return taken


def _settle_intercept(problem: Problem, state: State, zeros: Floats) -> None:
    """Newton's method on the intercept alone. Its column is so long that an error which does not
    show in the objective would spoil the lower bound."""
    along, memory = np.full(len(zeros), problem.design.bias), temporaries(zeros)
    lasso, ridge = (0.0, 0.0) if problem.free_intercept else (problem.lasso, problem.ridge)
    start = trial = best = float(state.weights[-1])
    least = math.inf
    for _ in range(3):
        slope, curvature = derivatives_along(
            problem.loss, problem.cost, state.scores, along, trial - start,
            zeros, TINY_SIGMA, memory,
        )  # fmt: skip
        if not curvature > 0:
            break
        new, violation = soft_threshold(trial, -slope - ridge * trial, curvature + ridge, lasso)
        if not violation < least / 2:
            break
        best, trial, least = trial, new, violation
    state.weights[-1] = best
    state.scores += (best - start) * along


@jitable
def soft_threshold(
    weight: float, residual: float, curvature: float, lasso: float
) -> tuple[float, float]:
    """The minimiser along one coordinate, and how far the gradient is from allowing `weight`."""
    free = weight * curvature + residual
    new = (free - max(min(free, lasso), -lasso)) / curvature
    return new, abs(new - weight) * curvature


def _floored(diagonal: Floats, ridge: Floats) -> Floats:
    """The Hessian's diagonal, kept above 0: a weight without curvature must still reach 0."""
    return np.asarray(np.maximum(diagonal, 1e-20 * diagonal.max() + 1e-100) + ridge)


def _by_matrix(model: Quadratic, lower: Floats, tracker: LinearGapTracker) -> float:
    """Returns its estimated nanoseconds."""
    hessian = np.tril(lower, -1)
    hessian += hessian.T
    np.fill_diagonal(hessian, _floored(lower.diagonal(), model.ridge))
    enough, spent = 0.03 * _FORCING * model.violations().max(), 0.0
    for _ in range(30):
        spent += 2 * hessian.size
        if sweep_matrix(model, hessian, 10, enough) or tracker.is_late:
            break
        for _ in range(20):
            spent += 50e3 + factor_cost(int(np.count_nonzero(model.weights)))
            if not _step_on_support(model, hessian):
                break
    return spent


@jit
def sweep_matrix(model: Quadratic, hessian: Floats, sweeps: int, enough: float) -> bool:
    weights, residual = model.weights, model.residual
    for _ in range(sweeps):
        worst = 0.0
        for j in range(len(weights)):
            line = hessian[j]
            new, violation = soft_threshold(weights[j], residual[j], line[j], model.lasso[j])
            change, weights[j], worst = new - weights[j], new, max(worst, violation)
            for k in range(len(line) if change else 0):
                residual[k] -= change * line[k]
        if worst <= enough:
            return True
    return False


def _step_on_support(model: Quadratic, hessian: Floats) -> bool:
    """A Newton step with the signs held, which correlated features need. Returns whether it
    stopped where a weight reached 0."""
    support = np.flatnonzero((model.weights != 0) | (model.lasso == 0))
    if not len(support):
        return False
    weights, lasso = model.weights[support], model.lasso[support]
    block, residual = hessian[np.ix_(support, support)], model.residual[support]
    residual -= lasso * np.sign(weights)
    direction = residual.copy()
    substitute(factorise(block, np.zeros(len(support))), direction)
    shrinking = (weights * direction < 0) & (lasso > 0)
    reach = np.divide(-weights, direction, out=np.full(len(support), np.inf), where=shrinking)
    step, safe = 1.0, min(1.0, reach.min())
    while True:
        change = np.where(reach <= step, -weights, step * direction)
        if change @ (residual - block @ change / 2) > 0:
            model.weights[support] += change
            model.residual[:] -= change @ hessian[support]
            return bool(safe < 1)
        if step <= safe:
            return False
        step = max(step / 4, safe)


class _WorkingSet(NamedTuple):
    """Some weights of a `Quadratic`, in the order of a sweep, and what their moves have done.

    With one output, each row of the columns is multiplied by the root of its curvature. The last
    weight is then the intercept, which has no column, and is minimised after each move of another.
    That centres the features, and so removes the greatest eigenvalue of their matrix.
    """

    outputs: Indices
    start: Floats
    diagonal: Floats
    links: Floats
    """The intercept's row of the Hessian."""
    curvatures: Floats
    """With several outputs: outputs × rows."""
    by_row: Floats
    """1 over the sum of those. With one output, the intercept's column."""
    changes: Floats
    """Of each score, times its curvature or that root. With several outputs, a last row has their
    mean. With one, a last value is the change in the intercept's gradient."""
    slacks: Floats
    """Minus each weight's violation at its last visit, or how far one at 0 was from moving."""


class _ColumnDescent:
    """Coordinate descent on the columns of X."""

    def __init__(self, problem: Problem, tracker: LinearGapTracker) -> None:
        self._design, self._outputs, self._tracker = problem.design, problem.loss.outputs, tracker
        self._problem, self._room = problem, room(problem)
        self._copier: ColumnCopier | None = None
        self._random = np.random.default_rng(0)
        entries = len(problem.cost) * (problem.design.stored + 1) * self._outputs
        is_tall = len(problem.cost) > 4 * problem.design.width * self._outputs
        self.cost = (100 if is_tall else 10) * entries + 500e3
        """Estimated nanoseconds of `minimise`: a guess, and then the most that it has taken."""
        self._sweeps = 0
        """That the last descent took."""

    def minimise(
        self, whole: Quadratic, rows: Indices, curvatures: Floats, is_rough: bool
    ) -> float:
        """Only these `rows` have curvature. Returns its estimated nanoseconds."""
        chosen, is_complete = self._choose(whole)
        if not len(chosen):
            return 0.0
        model = Quadratic(*(array[chosen] for array in whole))
        work, table = self._prepare(model, chosen, rows, curvatures)
        # More digits are of no use while the working set still grows, or beyond those of `tol`.
        needed = 0.3 * self._tracker.tol / max(self._tracker.gap, self._tracker.tol)
        forcing = max(_FORCING, needed) if is_complete and not is_rough else _LOOSE
        sizes, height = table.sizes(), max(len(rows), 1)
        each = 3e3 + 20 * len(sizes) + (1.5 if self._outputs == 1 else 5) * float(sizes.sum())
        # Where the columns are so correlated that sweeps crawl, their matrix is the cheaper way.
        sparsely = 2 * float(sizes @ sizes) / height + 2 * sizes.max(initial=0)
        forming = len(chosen) * min(height * len(chosen) / 20, sparsely)
        direct = 1e6 + forming + 4 * factor_cost(len(chosen))
        most, spent = _MOST_SWEEPS, 0.0
        if 4 * len(chosen) ** 2 + 15 * sizes.sum() < self._room:
            most = min(most, int(direct / each))
        if self._sweeps < most or most == _MOST_SWEEPS:
            limit = most if most < _MOST_SWEEPS else _USUAL_SWEEPS
            self._sweeps = self._descend(model, work, table, forcing, limit, each)
            spent += self._sweeps * each
        if self._sweeps >= most < _MOST_SWEEPS:
            model.weights[:] = work.start
            spent += forming + _by_matrix(model, _matrix(work, table, len(rows)), self._tracker)
        self.cost = max(self.cost, min(self._sweeps, most) * each)
        whole.weights[chosen] = model.weights
        return spent

    def _choose(self, model: Quadratic) -> tuple[Indices, bool]:
        """The working set in random order, and whether it has every weight that would move."""
        end = len(model.weights) - (self._outputs == 1)
        sizes, lasso = np.abs(model.residual[:end]), model.lasso[:end]
        in_use = (model.weights[:end] != 0) | (lasso == 0)
        kept, others = np.flatnonzero(in_use), np.flatnonzero(~in_use & (sizes > 0.9 * lasso))
        least = max(_LEAST_SET * self._outputs, len(self._design.index) // _ROWS)
        count = max(_GROWTH * len(kept), least)
        is_complete = np.count_nonzero(sizes[others] > lasso[others]) <= count
        if len(others) > count:
            others = others[np.argpartition(-sizes[others], count)[:count]]
        chosen = self._random.permutation(np.append(kept, others))
        return np.append(chosen, np.arange(end, len(model.weights))), bool(is_complete)

    def _prepare(
        self, model: Quadratic, chosen: Indices, rows: Indices, curvatures: Floats
    ) -> tuple[_WorkingSet, Columns]:
        design, size = self._design, len(chosen)
        self._copier = self._copier or ColumnCopier(design, self._problem.typical_norm)
        outputs, features = np.divmod(chosen, design.width)
        diagonal, links, slacks = np.zeros((3, size))
        if self._outputs == 1:
            by_row, by_output = np.sqrt(curvatures), np.empty((0, 0))
            table = self._copier.copy(features[:-1], rows, by_row)
            by_row *= design.bias
            diagonal[-1], changes = by_row @ by_row, np.zeros((1, len(rows) + 1))
        else:
            by_output = np.ascontiguousarray(columns(curvatures, self._outputs).T)
            by_row = 1 / (by_output.sum(axis=0) + 1e-300)
            features, places = np.unique(features, return_inverse=True)
            table = self._copier.copy(features, rows, np.ones(len(rows)))
            table = table._replace(starts=table.starts[places], ends=table.ends[places])
            changes = np.zeros((self._outputs + 1, len(rows)))
        start = model.weights.copy()
        work = _WorkingSet(outputs, start, diagonal, links, by_output, by_row, changes, slacks)
        _diagonal(work, table)
        diagonal[:] = _floored(diagonal, model.ridge)
        return work, table

    def _descend(
        self,
        model: Quadratic,
        work: _WorkingSet,
        table: Columns,
        forcing: float,
        most: int,
        each: float,
    ) -> int:
        """Returns the number of sweeps. `each` is the estimated nanoseconds of one."""
        active = everything = np.arange(len(table.starts))
        enough = forcing * float(np.linalg.norm(model.violations()[everything]))
        history, no_targets = np.empty((_MEMORY + 1, len(work.start))), np.empty(0)
        at_once, count, filled = 1 + int(LONGEST_CALL / each), 0, 0
        while count < most:
            self._design.pool.check()
            if not filled:
                history[0] = model.weights
            records = history[filled + 1 : filled + 1 + at_once]
            done, violation, _ = _sweep_columns(
                model, work, table, active, no_targets, enough, records
            )
            count, filled = count + done, filled + done
            if self._tracker.is_late or (not violation > enough and len(active) == len(everything)):
                return min(count, most - 1)
            if violation <= enough:
                active, filled = everything, 0
            elif filled == _MEMORY:
                before, changes, filled = history[-1], work.changes.copy(), 0
                steps = (history[1:] - history[:-1]) * np.sqrt(work.diagonal)
                steps = steps[:, : len(everything)]
                targets = combination(steps @ steps.T, -1) @ history[1:]
                targets[(targets * before <= 0) & (model.lasso > 0)] = 0
                moving = np.flatnonzero((targets != before)[everything])
                if not _sweep_columns(model, work, table, moving, targets, 0.0, history[:1])[2] > 0:
                    model.weights[:], work.changes[:] = before, changes
                # Set aside the weights at 0 that are far from moving.
                active = active[work.slacks[active] <= 3 * violation / math.sqrt(len(active))]
        return most


def _matrix(work: _WorkingSet, table: Columns, height: int) -> Floats:
    """The lower triangle of the loss's Hessian by the weights of the working set."""
    X, size = table.matrix(height), len(work.start)

    def gram() -> Floats:
        if 10 * X.nnz > X.shape[0] * X.shape[1]:
            return np.asarray((dense := X.toarray()).T @ dense)
        return np.asarray((X.T @ X).toarray())

    if not len(work.curvatures):
        matrix = np.zeros((size, size))
        matrix[:-1, :-1], matrix[-1] = gram(), work.links
        matrix[-1, -1] = work.by_row @ work.by_row
        return matrix
    roots = np.sqrt(work.curvatures[np.repeat(work.outputs, table.sizes()), X.indices])
    X.data *= roots
    matrix = gram() * (work.outputs == work.outputs[:, np.newaxis])
    X.data *= roots * np.sqrt(work.by_row[X.indices])
    return np.asarray(matrix - gram())


@jit
def _diagonal(work: _WorkingSet, table: Columns) -> None:
    """Also the links."""
    for j in range(len(table.starts)):
        total = link = 0.0
        for place in range(table.starts[j], table.ends[j], 2):
            i, value = table.rows[np.uint64(place)], np.float64(table.values[np.uint64(place)])
            if len(work.curvatures):
                curvature = work.curvatures[work.outputs[j], i]
                total += curvature * (1 - curvature * work.by_row[i]) * value * value
            else:
                total, link = total + value * value, link + value * work.by_row[i]
        work.diagonal[j], work.links[j] = total * table.unit * table.unit, link * table.unit


@inline
def _gathered(table: Columns, j: int, by_row: Floats) -> float:
    """Column j times `by_row`, in four sums, so that no addition waits for the last."""
    rows, values, at, end = table.rows, table.values, table.starts[j], table.ends[j]
    a = b = c = d = 0.0
    while at + 8 <= end:
        a += values[np.uint64(at)] * by_row[rows[np.uint64(at)]]
        b += values[np.uint64(at + 2)] * by_row[rows[np.uint64(at + 2)]]
        c += values[np.uint64(at + 4)] * by_row[rows[np.uint64(at + 4)]]
        d += values[np.uint64(at + 6)] * by_row[rows[np.uint64(at + 6)]]
        at += 8
    while at < end:
        a += values[np.uint64(at)] * by_row[rows[np.uint64(at)]]
        at += 2
    return (a + b) + (c + d)


@inline
def _scatter(table: Columns, j: int, factor: float, by_row: Floats) -> None:
    """Add `factor` times column j. Four loads go before four stores, which they would wait for."""
    rows, values, at, end = table.rows, table.values, table.starts[j], table.ends[j]
    while at + 8 <= end:
        p, q, r, s = np.uint64(at), np.uint64(at + 2), np.uint64(at + 4), np.uint64(at + 6)
        a, b, c, d = rows[p], rows[q], rows[r], rows[s]
        by_row[a], by_row[b], by_row[c], by_row[d] = (
            by_row[a] + factor * values[p], by_row[b] + factor * values[q],
            by_row[c] + factor * values[r], by_row[d] + factor * values[s],
        )  # fmt: skip
        at += 8
    while at < end:
        by_row[rows[np.uint64(at)]] += factor * values[np.uint64(at)]
        at += 2


@inline
def _gain(old: float, new: float, residual: float, curvature: float, lasso: float) -> float:
    return (new - old) * (residual - (new - old) * curvature / 2) + lasso * (abs(old) - abs(new))


@jit
def _sweep_columns(
    model: Quadratic,
    work: _WorkingSet,
    table: Columns,
    places: Indices,
    targets: Floats,
    enough: float,
    records: Floats,
) -> tuple[int, float, float]:
    """Move these weights in turn to their `targets`, or if there are none to their minimisers.

    Each sweep copies the weights to a row of `records`. They end when that is full, or the norm of
    the violations is small `enough`. Returns their number, that norm, and the model's decrease.
    """
    weights, rows, values, unit = model.weights, table.rows, table.values, table.unit
    is_coupled, means, last = len(work.curvatures) > 0, work.changes[-1], len(weights) - 1
    own, own_lasso, gain, squares = work.diagonal[last], model.lasso[last], 0.0, 0.0
    free = work.start[last] * own + model.residual[last]
    if not is_coupled:
        weights[last] = soft_threshold(0.0, free - means[-1], own, own_lasso)[0]
    for count in range(len(records)):
        squares = 0.0
        for j in places:
            old, lasso, link = weights[j], model.lasso[j], work.links[j]
            changes, curvature = work.changes[work.outputs[j]], work.diagonal[j]
            total = _gathered(table, j, changes)
            for at in range(table.starts[j], table.ends[j] if is_coupled else 0, 2):
                i = rows[np.uint64(at)]
                total -= values[np.uint64(at)] * work.curvatures[work.outputs[j], i] * means[i]
            residual = model.residual[j] - model.ridge[j] * (old - work.start[j]) - unit * total
            residual -= link * (weights[last] - work.start[last])
            if len(targets):
                new = targets[j]
            else:
                centred = max(curvature - link * (link / own), 1e-6 * curvature)
                new, violation = soft_threshold(old, residual, centred, lasso)
                # The intercept follows only as far as 0.
                if own_lasso and (weights[last] - link * (new - old) / own) * weights[last] <= 0:
                    new, violation = soft_threshold(old, residual, curvature, lasso)
                work.slacks[j] = lasso - abs(residual) if new == 0 and old == 0 else -violation
                squares += violation * violation
            if new == old:
                continue
            step, weights[j] = unit * (new - old), new
            gain += _gain(old, new, residual, curvature, lasso)
            if is_coupled:
                for at in range(table.starts[j], table.ends[j], 2):
                    i = rows[np.uint64(at)]
                    change = step * values[np.uint64(at)] * work.curvatures[work.outputs[j], i]
                    changes[i] += change
                    means[i] += change * work.by_row[i]
                continue
            _scatter(table, j, step, changes)
            means[-1] += link * (new - old)
            old, residual = weights[last], free - means[-1] - own * weights[last]
            weights[last] = soft_threshold(old, residual, own, own_lasso)[0]
            gain += _gain(old, weights[last], residual, own, own_lasso)
        for j in range(len(weights)):
            records[count, j] = weights[j]
        if math.sqrt(squares) <= enough:
            return count + 1, math.sqrt(squares), gain
    return len(records), math.sqrt(squares), gain
