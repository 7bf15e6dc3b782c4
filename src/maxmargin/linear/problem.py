"""The problem of every linear model, and the certificate of a solution.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2  +  lasso · ‖W‖₁

A free intercept is a last row of W that the penalty leaves out. Any pulls α that the loss allows
give a lower bound through their *image* U = Σᵢ costᵢ xᵢᵀαᵢ:

    Σᵢ costᵢ · dualᵢ(αᵢ)  −  ‖max(|U| − lasso, 0)‖² / (2 ridge)

provided that the row of U for a free intercept is 0. Without a lasso, W = U / ridge at the optimum.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxmargin._core.outputs import zeros
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.design import Design
from maxmargin.linear.losses.bulk import total_dual, total_value
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.solver.balance import balanced


@dataclass
class State:
    """A primal and a dual point. Solvers keep `scores` and `image` in step with them."""

    weights: Floats
    scores: Floats
    alpha: Floats
    image: Floats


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
        sizes = (self.design.width, len(self.cost), len(self.cost), self.design.width)
        return State(*(zeros(size, self.loss.outputs) for size in sizes))

    @property
    def is_penalised(self) -> bool:
        return bool(self.ridge or self.lasso)

    @cached_property
    def pass_cost(self) -> float:
        """Estimated nanoseconds of one product with all rows."""
        return len(self.cost) * self.design.row_cost(self.loss.outputs)

    @cached_property
    def typical_norm(self) -> float:
        """About the mean of ‖x‖², without the constant feature."""
        sample = np.arange(0, len(self.cost), 1 + len(self.cost) // 512)
        return float(np.average(self.design.take(sample).norms(), weights=self.cost[sample])) or 1.0

    def penalised(self, weights: Floats) -> Floats:
        """The rows that the penalty covers."""
        return weights[:-1] if self.free_intercept else weights

    def ridged(self, weights: Floats) -> Floats:
        """The gradient of the ridge term."""
        out = self.ridge * weights
        if self.free_intercept:
            out[-1] = 0
        return out

    def weighted(self, alpha: Floats) -> Floats:
        return np.asarray(alpha * (self.cost if alpha.ndim == 1 else self.cost[:, np.newaxis]))

    def penalty(self, weights: Floats) -> float:
        weights = self.penalised(weights)
        sparsity = self.lasso * np.abs(weights).sum() if self.lasso else 0.0
        return float(self.ridge * np.vdot(weights, weights) / 2 + sparsity)

    def primal(self, weights: Floats, scores: Floats) -> float:
        return total_value(self.loss, self.cost, scores) + self.penalty(weights)

    def dual(self, alpha: Floats, image: Floats) -> float:
        """The lower bound, if the pulls leave a free intercept at rest."""
        if not self.is_penalised:
            return -math.inf
        image = self.penalised(image)
        if not self.lasso:
            return self._dual(alpha, image)
        # Pulls short enough for the lasso alone to hold them are the better bound far from the end.
        short = self._dual(alpha * (self.lasso / max(np.abs(image).max(), self.lasso)), image[:0])
        excess = np.maximum(np.abs(image) - self.lasso, 0)
        return max(short, self._dual(alpha, excess)) if self.ridge else short

    def _dual(self, alpha: Floats, excess: Floats) -> float:
        squares = float(np.vdot(excess, excess))
        return total_dual(self.loss, self.cost, alpha) - squares / 2 / (self.ridge or 1)

    def estimate(self, state: State) -> float:
        """The bound if the intercept were fixed where it is. It costs no pass over X."""
        value = self.dual(state.alpha, state.image)
        return value - self.free_intercept * float(np.vdot(state.weights[-1], state.image[-1]))

    def feasible(self, state: State) -> tuple[Floats, Floats]:
        """Pulls near the state's that leave a free intercept at rest, and their image."""
        alpha = balanced(self.loss, self.cost, state.alpha) if self.free_intercept else state.alpha
        if alpha is state.alpha:
            return alpha, state.image
        image = state.image.copy()
        self.design.add_image(self.weighted(alpha - state.alpha), image)
        return alpha, image

    def bound(self, state: State) -> float:
        """No weights have a lower objective than this."""
        return self.dual(*self.feasible(state))
