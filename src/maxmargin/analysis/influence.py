"""How far one row's decision value falls when that row is left out of a C-SVC.

This is the ξα bound of Joachims (2000). With f' the function without row r, and α the row's dual
variable:

    y·f(xᵣ) − α·d²  ≤  y·f'(xᵣ)  ≤  y·f(xᵣ)

where d is the greatest distance from xᵣ to another row in feature space. The first half needs the
other free coefficients to have room to take over α; otherwise the intercept can jump.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gram import Gram
from maxmargin.svm import problem
from maxmargin.svm.model import KernelFit
from maxmargin.svm.problem import AT_BOUND
from maxmargin.svm.solver.decomposition import Decomposition
from maxmargin.svm.training_set import training_set

_MOST_FREE = 6000  # support vectors whose matrix the spans may factorise


class FittedSubproblem(NamedTuple):
    """One subproblem of a fit, such as a pair of classes, on its own rows."""

    number: int
    """Among the model's outputs."""
    rows: Indices
    targets: Floats
    cost: Floats
    coefficients: Floats
    values: Floats
    """The decision values."""

    @property
    def is_free(self) -> Any:
        return (self.coefficients != 0) & (np.abs(self.coefficients) < self.cost * (1 - AT_BOUND))

    @property
    def has_room(self) -> Any:
        """For each row, whether the other free support vectors can take over its α."""
        sizes, is_free = np.abs(self.coefficients), self.is_free
        slack = np.minimum(self.cost - sizes, 2 * sizes.sum()) * is_free
        # Rows of the same class take over by growing, and those of the other by shrinking.
        rooms = [
            slack[self.targets == sign].sum() + sizes[is_free & (self.targets != sign)].sum()
            for sign in (-1, 1)
        ]
        return np.where(self.targets > 0, rooms[1], rooms[0]) - slack > sizes * (1 + 1e-6)

    def lowest_margins(self, squared_reach: Any) -> Floats:
        """The bound above, given d². A row that is no support vector keeps its side."""
        sizes, margins = np.abs(self.coefficients), self.targets * self.values
        without_room = np.where(sizes > 0, -np.inf, np.finfo(float).tiny)
        return np.where(self.has_room, margins - sizes * squared_reach, without_room)


def has_plain_subproblems(fit: Any) -> bool:
    """Whether each output is a C-SVC or an ε-SVR of its own, with an intercept. Leaving a row out
    is then the same problem, with a cost of 0 for that row."""
    if not isinstance(fit, KernelFit):
        return False
    settings: Any = fit.settings
    is_joint = len(fit.objectives) < len(fit.model.expansion.intercept)
    return settings.fit_intercept and not (settings.uses_nu or is_joint or settings.quantile)


def subproblems_of(fit: Any, y: Any, weights: Any, values: Floats) -> list[FittedSubproblem]:
    """Of a fit that `has_plain_subproblems`, given its decision values on its training rows."""
    training, found = training_set(fit.settings, len(values), y, weights, lambda _: None), []
    for number, subset in enumerate(training.subsets):
        if subset.constant is None:
            rows, targets = subset.rows()
            coefficients = fit.model.expansion.spread(number, len(values))[rows]
            cost, own = fit.settings.C * training.weights[rows], values[rows, number]
            found.append(FittedSubproblem(number, rows, targets, cost, coefficients, own))
    return found


class Ball(NamedTuple):
    """It holds all rows, in feature space."""

    radius: float
    distances: Floats
    """Of each row from its centre."""
    squared_diameter: float
    """No two rows are further apart."""

    @property
    def squared_reach(self) -> Floats:
        """For each row, a bound on its squared distance from any other."""
        return np.asarray(np.minimum((self.distances + self.radius) ** 2, self.squared_diameter))


def enclosing_ball(gram: Gram, tol: float) -> Ball:
    """The smallest, to this relative tolerance:  min ½βᵀKβ − ½ Σ βᵢKᵢᵢ,  β ≥ 0,  Σβ = 1."""
    gram.start()
    own, first_row = gram.diagonal(), 1.0 * (np.arange(len(gram.index)) == 0)
    spread = float((own - 2 * gram.change(first_row) + own[0]).max())  # squared, from that row
    limits = Limits(max(tol * spread / 8, 1e-15 * own.max(), 1e-300))
    dual = problem.enclosing_ball(own, np.full(len(own), 2.0), 1.0)  # No bound is reached.
    found = Decomposition(dual, gram, limits).solve()
    shares = found.problem.coefficients()
    squares = np.maximum(own - 2 * found.Kc + shares @ found.Kc, 0)
    # A radial kernel puts all rows on the unit sphere, at most a right angle apart.
    diameter = min(4 * squares.max(), 2.0 if gram.plan.kernel.is_radial else math.inf)
    return Ball(math.sqrt(squares.max()), np.sqrt(squares), float(diameter))


def span_margins(sub: FittedSubproblem, plan: Any, pool: ThreadPool) -> Floats | None:
    """Each row's margin if it were left out, by the span estimate of Vapnik and Chapelle (2000).

    If no other row enters or leaves the free support vectors, a row loses α times its squared span:
    its distance from the affine hull of the other free ones. None if those are too many.
    """
    margins, sizes = sub.targets * sub.values, np.abs(sub.coefficients)
    free, bounded = np.flatnonzero(sub.is_free), np.flatnonzero((sizes > 0) & ~sub.is_free)
    if len(free) > _MOST_FREE:
        return None
    if len(free) < 2:  # The intercept jumps, and the hull says nothing.
        return np.asarray(margins - (sizes > 0) * np.ptp(margins) / 2)
    gram = Gram(plan, sub.rows, pool, 0)
    system = np.pad(gram.exact_block(free), (0, 1))
    scale = float(system.diagonal().max()) or 1.0
    system[:-1, -1] = system[-1, :-1] = scale
    system[np.diag_indices(len(free))] += 1e-10 * scale
    inverse, spans = np.linalg.inv(system), np.zeros(len(sizes))
    spans[free] = 1 / np.maximum(inverse.diagonal()[:-1], 1e-300)
    step = max(len(free), 512)
    for chunk in (bounded[at : at + step] for at in range(0, len(bounded), step)):
        K = gram.exact_block(np.append(chunk, free))
        columns = np.pad(K[: len(chunk), len(chunk) :], ((0, 0), (0, 1)), constant_values=scale)
        spans[chunk] = K.diagonal()[: len(chunk)] - ((columns @ inverse) * columns).sum(axis=1)
    return np.asarray(margins - sizes * np.maximum(spans, 0))
