"""The problem of every linear model, its dual, and the certificate of a solution.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2  +  lasso · ‖W‖₁

A free intercept is a last row of W that the penalty leaves out.

Each row has dual variables αᵢ, one for each output: see `losses.interface`. Their *dual weights*
are U = Σᵢ costᵢ xᵢᵀαᵢ. By Fenchel duality, any feasible α gives the lower bound

    Σᵢ costᵢ · dualᵢ(αᵢ)  −  ‖max(|U| − lasso, 0)‖² / (2 ridge)

A free intercept adds the constraint Σᵢ costᵢ αᵢ = 0, which says that its row of U is 0. Without a
lasso, W = U / ridge at the optimum.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import zeros
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import SHORT
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import Loss, total_dual, total_value


@dataclass
class State:
    """A primal and a dual point. Solvers keep `scores` and `dual_weights` in step with them."""

    weights: Floats
    scores: Floats
    alpha: Floats
    dual_weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design
    loss: Loss
    cost: Floats
    """Positive, for each row."""
    free_intercept: bool
    ridge: float = 1.0
    lasso: float = 0.0

    def take(self, rows: Indices) -> "Problem":
        loss = self.loss._replace(targets=self.loss.targets[rows])
        return replace(self, design=self.design.take(rows), loss=loss, cost=self.cost[rows])

    def origin(self) -> State:
        """W = 0 and α = 0."""
        sizes = (self.design.width, len(self.cost), len(self.cost), self.design.width)
        return State(*(zeros(size, self.loss.outputs) for size in sizes))

    @property
    def is_penalised(self) -> bool:
        return bool(self.ridge or self.lasso)

    @property
    def values_by_row(self) -> int:
        """The size of an array with a value for each row and output, with its padding."""
        outputs = self.loss.outputs
        return len(self.cost) * (1 if outputs == 1 else outputs + -outputs % SHORT)

    @cached_property
    def pass_cost(self) -> float:
        """Estimated nanoseconds of one product with all rows."""
        return len(self.cost) * self.design.row_cost(self.loss.outputs)

    @cached_property
    def typical_norm(self) -> float:
        """About the mean of ‖x‖², without the constant feature."""
        sample = np.arange(0, len(self.cost), 1 + len(self.cost) // 512)
        shares = self.cost[sample]
        return float(self.design.take(sample).norms() @ (shares / shares.sum())) or 1.0

    def penalised(self, weights: Floats) -> Floats:
        """The rows of the weights that the penalty covers."""
        return weights[:-1] if self.free_intercept else weights

    def ridge_gradient(self, weights: Floats) -> Floats:
        """The gradient of the ridge term."""
        out = self.ridge * weights
        if self.free_intercept:
            out[-1] = 0
        return out

    def weighted(self, alpha: Floats) -> Floats:
        """cost · α."""
        return np.asarray(alpha * (self.cost if alpha.ndim == 1 else self.cost[:, np.newaxis]))

    def penalty(self, weights: Floats) -> float:
        weights = self.penalised(weights)
        sparsity = self.lasso * np.abs(weights).sum() if self.lasso else 0.0
        return float(self.ridge * np.vdot(weights, weights) / 2 + sparsity)

    def primal(self, weights: Floats, scores: Floats) -> float:
        return total_value(self.loss, self.cost, scores) + self.penalty(weights)

    def dual(self, alpha: Floats, dual_weights: Floats) -> float:
        """The lower bound, if α meets a free intercept's constraint."""
        if not self.is_penalised:
            return -math.inf
        dual_weights = self.penalised(dual_weights)
        if not self.lasso:
            return self._dual(alpha, dual_weights)
        # Far from the optimum, the better bound comes from scaling α down until |U| ≤ lasso.
        factor = self.lasso / max(np.abs(dual_weights).max(), self.lasso)
        scaled = self._dual(alpha * factor, dual_weights[:0])
        excess = np.maximum(np.abs(dual_weights) - self.lasso, 0)
        return max(scaled, self._dual(alpha, excess)) if self.ridge else scaled

    def _dual(self, alpha: Floats, excess: Floats) -> float:
        squares = float(np.vdot(excess, excess))
        return total_dual(self.loss, self.cost, alpha) - squares / 2 / (self.ridge or 1)

    def estimate(self, state: State) -> float:
        """The bound if the intercept were fixed where it is. It costs no pass over X."""
        intercept_term = float(np.vdot(state.weights[-1], state.dual_weights[-1]))
        return self.dual(state.alpha, state.dual_weights) - self.free_intercept * intercept_term

    def feasible(self, state: State) -> tuple[Floats, Floats]:
        """An α near the state's that meets a free intercept's constraint, and its dual weights."""
        alpha = state.alpha
        if self.free_intercept:
            alpha = with_zero_sum(self.loss, self.cost, alpha)
        if alpha is state.alpha:
            return alpha, state.dual_weights
        dual_weights = state.dual_weights.copy()
        self.design.add_transposed(self.weighted(alpha - state.alpha), dual_weights)
        return alpha, dual_weights

    def bound(self, state: State) -> float:
        """No weights have a lower objective than this."""
        return self.dual(*self.feasible(state))


def with_zero_sum(loss: Loss, cost: Floats, alpha: Floats) -> Floats:
    """α with some entries scaled down, which keeps it feasible, so that Σ cost · α = 0.

    A vector that already has that sum is returned as the same array.
    """
    if alpha.ndim == 1:
        excess, size = float(cost @ alpha), float(cost @ np.abs(alpha))
        if abs(excess) <= 1e-15 * size:
            return alpha
        share = (size - abs(excess)) / (size + abs(excess))
        return np.where((alpha > 0) == (excess > 0), alpha * share, alpha)

    add_flows(loss.targets, cost, alpha, flows := np.zeros((loss.outputs, alpha.shape[1])))
    return scaled_by_shares(alpha, loss.targets, balancing_shares(flows))


@jit
def add_flows(own: Indices, cost: Floats, alpha: Floats, flows: Floats) -> None:
    """Read −Σ cost · αₖ over the rows of class y as a flow from y to k in a graph of the classes.
    Σ cost · α is 0 when as much flows into each class as out of it."""
    for i in range(len(own)):
        line, values, factor = flows[own[i]], alpha[i], cost[i]
        for k in range(len(line)):
            line[k] -= factor * values[k]
        line[own[i]] = 0.0


def balancing_shares(flows: Floats) -> Floats:
    """The share of each flow to keep, so that they balance. It is written over the `flows`."""
    classes = len(flows)
    kept = flows[:, :classes].copy()
    excess = kept.sum(axis=1) - kept.sum(axis=0)
    buffers = np.empty(classes), np.empty(classes, np.int64), np.empty(classes, bool)
    _cancel_excess(kept, excess, *buffers)
    np.divide(kept, flows[:, :classes], out=flows[:, :classes], where=flows[:, :classes] > 0)
    return flows


def scaled_by_shares(alpha: Floats, own: Indices, shares: Floats) -> Floats:
    scaled = shares[own]
    scaled *= alpha
    scaled[np.arange(len(own)), own] = -scaled.sum(axis=1)
    return np.asarray(scaled)


@jit
def _cancel_excess(
    flows: Floats, excess: Floats, widths: Floats, before: Indices, seen: Floats
) -> None:
    """Remove flow along the widest paths from classes with an excess to those with a deficit."""
    classes = len(excess)
    for source in range(classes):
        while excess[source] > 0:
            for k in range(classes):
                widths[k], seen[k] = 0.0, False
            node, widths[source] = source, excess[source]
            while node >= 0 and excess[node] >= 0:
                seen[node], best = True, -1
                for k in range(classes):
                    width = min(widths[node], flows[node, k])
                    if not seen[k] and width > widths[k]:
                        widths[k], before[k] = width, node
                    if not seen[k] and widths[k] > 0:
                        tied = best >= 0 and widths[k] == widths[best] and excess[k] < excess[best]
                        best = k if best < 0 or widths[k] > widths[best] or tied else best
                node = best
            if node < 0:  # Only rounding errors are left.
                break
            amount = min(widths[node], -excess[node])
            excess[source] -= amount
            excess[node] += amount
            while node != source:
                flows[before[node], node] -= amount
                node = before[node]
