"""Nyström features (Williams and Seeger, 2001), on landmarks that randomly pivoted Cholesky chooses
(Chen, Epperly, Tropp and Webber, 2022).

With K(landmarks, landmarks) = LLᵀ, the features of x are K(x, landmarks) L⁻ᵀ. Their inner products
are the kernel, projected on the span of the landmarks.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.low_rank import pivoted_cholesky
from maxmargin.kernels.plan import checked_plan
from maxmargin.svm.approximation.task import LargeJob

MOST_LANDMARKS = 1024
_CANDIDATES = 4  # for each landmark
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
            pivots, factor, diagonal, left = pivoted_cholesky(
                plan, np.arange(len(rows)), most, _LEAST_PIVOT, job.rng(), pool
            )
        if not len(pivots):  # The kernel is 0.
            return cls(rows[:1], candidates[:1], np.ones((1, 1)), 0.0)
        others = np.delete(diagonal, pivots).sum()
        missed = float(left.sum() / others) if others > 0 else 0.0
        transform = solve_triangular(factor[:, pivots].T, np.eye(len(pivots)), lower=True).T
        return cls(rows[pivots], candidates[pivots], np.ascontiguousarray(transform), missed)
