"""Nyström features (Williams and Seeger, 2001), on landmarks that randomly pivoted Cholesky chooses
(Chen, Epperly, Tropp and Webber, 2022).

With K(landmarks, landmarks) = LLᵀ, the features of x are K(x, landmarks) L⁻ᵀ. Their inner products
are the kernel, projected on the span of the landmarks.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan, checked_plan
from maxmargin.svm.approximation.task import LargeJob

MOST_LANDMARKS = 1024
_CANDIDATES = 4  # for each landmark
_BLOCK = 64  # pivots that are drawn at a time
_LEAST_PIVOT = 1e-10  # of the greatest diagonal value; below it, L⁻ᵀ would magnify rounding errors


class Landmarks(NamedTuple):
    rows: Indices
    """Of the training data."""
    vectors: Matrix
    transform: Floats
    """L⁻ᵀ"""
    missed: float
    """The share of K(x, x) that the features miss, on rows that are no landmarks."""

    @classmethod
    def of(cls, job: LargeJob) -> Self:
        """As many as there may be, or fewer if they leave nothing of the kernel."""
        most = MOST_LANDMARKS
        if seconds := job.settings.max_time:  # Each subproblem must get well past its first steps.
            most = int(np.clip(300 * seconds**0.5 / len(job.data.subsets) ** (1 / 3), 16, most))
        rows = job.sample(job.used, _CANDIDATES * most)[0]
        candidates = job.rows(rows)
        with ThreadPool(job.threads) as pool:
            plan = checked_plan(job.kernel, candidates)
            pivots, factor, missed = pivoted_cholesky(plan, most, job.rng(), pool)
        transform = solve_triangular(factor, np.eye(len(pivots)), lower=True).T
        return cls(rows[pivots], candidates[pivots], np.ascontiguousarray(transform), missed)


def pivoted_cholesky(
    plan: KernelPlan, most: int, rng: np.random.Generator, pool: ThreadPool
) -> tuple[Indices, Floats, float]:
    """The pivots, L, and the share of the other rows' diagonal that is left."""
    size, tiles = plan.shape[0], plan.exact
    everyone = np.arange(size)
    gram, columns = Gram(plan, everyone, pool, 0), tiles.columns(everyone, None, pool)
    blocks = np.array_split(everyone, math.ceil(size / _BLOCK))
    diagonal = np.concatenate([gram.exact_block(block).diagonal() for block in blocks])
    left, least = diagonal.copy(), _LEAST_PIVOT * diagonal.max()
    factor, pivots = np.empty((min(most, size), size)), everyone[:0]
    while (done := len(pivots)) < len(factor) and len(open_rows := np.flatnonzero(left > least)):
        count = min(_BLOCK, len(factor) - done, len(open_rows))
        drawn = rng.choice(open_rows, count, False, left[open_rows] / left[open_rows].sum())
        block = tiles.matrix(tiles.rows(drawn), columns, pool)[:, :size]
        block -= factor[:done, drawn].T @ factor[:done]
        # One of the drawn rows may explain another, which is then no longer a good pivot.
        left[drawn] = np.minimum(left[drawn], block[np.arange(count), drawn])
        if (greatest := left[drawn].max()) <= least:
            continue
        small = max(least, 1e-2 * greatest)
        square, order, rank, _ = lapack.dpstrf(block[:, drawn], tol=small, lower=True)
        order = order[:rank] - 1
        new = solve_triangular(square[:rank, :rank], block[order], lower=True, check_finite=False)
        factor[done : done + rank], pivots = new, np.append(pivots, drawn[order])
        left -= np.einsum("ij,ij->j", new, new)
        left[pivots] = 0
    if not len(pivots):  # The kernel is 0.
        return everyone[:1], np.ones((1, 1)), 0.0
    others = np.delete(diagonal, pivots).sum()
    missed = float(left[left > least].sum() / others) if others > 0 else 0.0
    return pivots, np.tril(factor[: len(pivots), pivots].T), missed
