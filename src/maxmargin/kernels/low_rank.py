"""K ≈ FᵀF, by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022), in blocks."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan

_BLOCK = 64  # pivots that are drawn at a time


class LowRank(NamedTuple):
    pivots: Indices
    """Positions among the rows."""
    factor: Floats
    """Pivots × rows. Any of its first lines are a rougher factor."""
    diagonal: Floats
    """Of K."""
    left: Floats
    """The diagonal of K − FᵀF."""


def pivoted_cholesky(
    plan: KernelPlan,
    rows: Indices,
    most: int,
    least_pivot: float,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> LowRank:
    """Of K among these rows, with up to `most` pivots. None is under the share `least_pivot` of
    the greatest diagonal value."""
    size, tiles = len(rows), plan.exact
    everyone = np.arange(size)
    diagonal, columns = Gram(plan, rows, pool, 0).diagonal(), tiles.columns(rows, None, pool)
    left, least = diagonal.copy(), least_pivot * diagonal.max()
    factor, pivots = np.empty((min(most, size), size)), everyone[:0]
    while (done := len(pivots)) < len(factor) and len(open_rows := np.flatnonzero(left > least)):
        count = min(_BLOCK, len(factor) - done, len(open_rows))
        drawn = rng.choice(open_rows, count, False, left[open_rows] / left[open_rows].sum())
        block = tiles.matrix(tiles.rows(rows[drawn]), columns, pool)[:, :size]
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
    return LowRank(pivots, factor[: len(pivots)], diagonal, np.where(left > least, left, 0.0))
