"""How far one row's decision value falls when that row is left out of a C-SVC.

With f' the function without row r, and α its coefficient's size:

    y·f(xᵣ) − α·d²  ≤  y·f'(xᵣ)  ≤  y·f(xᵣ)

where d is the greatest distance from xᵣ to another row in feature space. The first half needs the
other free coefficients to have room to take over α; otherwise the intercept can jump.
"""

import math
from collections.abc import Iterator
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
from maxmargin.svm.training_set import TrainingSet

_MOST_FREE = 6000  # support vectors whose matrix the spans may factorise


class Part(NamedTuple):
    """One output of a fit, on its own rows."""

    number: int
    rows: Indices
    targets: Floats
    cost: Floats
    coefficients: Floats
    values: Floats

    @property
    def is_free(self) -> Any:
        return (self.coefficients != 0) & (np.abs(self.coefficients) < self.cost * (1 - AT_BOUND))

    @property
    def has_room(self) -> Any:
        sizes, is_free = np.abs(self.coefficients), self.is_free
        slack = np.minimum(self.cost - sizes, 2 * sizes.sum()) * is_free
        # Rows of the same class take over by growing, and those of the other by shrinking.
        rooms = [
            slack[self.targets == sign].sum() + sizes[is_free & (self.targets != sign)].sum()
            for sign in (-1, 1)
        ]
        return np.where(self.targets > 0, rooms[1], rooms[0]) - slack > sizes * (1 + 1e-6)

    def lowest_margins(self, squared_reach: Any) -> Floats:
        """The bound above. A row that is no support vector keeps its side."""
        sizes, margins = np.abs(self.coefficients), self.targets * self.values
        without_room = np.where(sizes > 0, -np.inf, np.finfo(float).tiny)
        return np.where(self.has_room, margins - sizes * squared_reach, without_room)


def parts_of(fit: KernelFit, course: TrainingSet, values: Floats) -> Iterator[Part]:
    for number, output in enumerate(course.subsets):
        if output.constant is None:
            rows, targets = output.rows()
            everywhere = fit.model.expansion.spread(number, len(values))
            cost = fit.settings.C * course.weights[rows]
            yield Part(number, rows, targets, cost, everywhere[rows], values[rows, number])


class Ball(NamedTuple):
    """It holds all rows, in feature space."""

    radius: float
    distances: Floats
    """Of each row from its centre."""
    squared_diameter: float
    """No two rows are further apart."""

    @property
    def squared_reach(self) -> Floats:
        return np.asarray(np.minimum((self.distances + self.radius) ** 2, self.squared_diameter))


def enclosing_ball(gram: Gram, tol: float) -> Ball:
    """The smallest, to this relative tolerance:  min ½βᵀKβ − ½ Σ βᵢKᵢᵢ,  β ≥ 0,  Σβ = 1."""
    own, ones = _diagonal(gram), np.ones(len(gram.index))
    gram.start()
    spread = float((own - 2 * gram.change(1.0 * (ones.cumsum() == 1)) + own[0]).max())
    dual = problem.enclosing_ball(own)
    found = Decomposition(
        dual, gram, Limits(max(tol * spread / 8, 1e-15 * own.max(), 1e-300))
    ).solve()
    shares = found.problem.coefficients()
    squares = np.maximum(own - 2 * found.Kc + shares @ found.Kc, 0)
    is_positive = gram.plan.kernel.is_radial
    diameter = min(4 * squares.max(), 2.0 if is_positive else math.inf)
    return Ball(math.sqrt(squares.max()), np.sqrt(squares), float(diameter))


def _diagonal(gram: Gram) -> Floats:
    pieces = np.array_split(np.arange(len(gram.index)), 1 + len(gram.index) // 128)
    gram.start()
    return np.concatenate([gram.exact_block(piece).diagonal() for piece in pieces])


def spanned_margins(part: Part, plan: Any, pool: ThreadPool) -> Floats | None:
    """The margins without each row, if no other row changed sides (Vapnik and Chapelle, 2000).

    A row then loses α times its squared distance from the affine hull of the other free ones.
    """
    margins, sizes = part.targets * part.values, np.abs(part.coefficients)
    free, bounded = np.flatnonzero(part.is_free), np.flatnonzero((sizes > 0) & ~part.is_free)
    if len(free) > _MOST_FREE:
        return None
    if len(free) < 2:  # The intercept jumps, and the hull says nothing.
        return np.asarray(margins - (sizes > 0) * np.ptp(margins) / 2)
    gram = Gram(plan, part.rows, pool, 0)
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
