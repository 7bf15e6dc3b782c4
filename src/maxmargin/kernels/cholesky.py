"""The Cholesky factor of a large block of a kernel matrix, in place and on a pool's threads."""

import numpy as np
from scipy.linalg import blas, solve_triangular

from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool

_WIDTH, _HEIGHT = 128, 512  # of the part that one task updates


def factorise(A: Floats, pool: ThreadPool) -> None:
    """Overwrite the lower triangle of A with L, where A = LLᵀ. Raises `LinAlgError` if none exists.

    It is left-looking, by blocks of columns. BLAS must be held at one thread.
    """
    for first in range(0, len(A), _WIDTH):
        block = slice(first, first + _WIDTH)
        done = A[block, :first]
        corner = A[block, block] = np.linalg.cholesky(A[block, block] - done @ done.T)

        def update(at: int, block: slice = block, done: Floats = done, L: Floats = corner) -> None:
            rows = A[at : at + _HEIGHT]
            rest = rows[:, block] - rows[:, : block.start] @ done.T
            rows[:, block] = blas.dtrsm(1.0, L.T, rest.T, trans_a=True, overwrite_b=True).T

        pool.map(update, range(block.stop, len(A), _HEIGHT))


def solve(L: Floats, right: Floats) -> Floats:
    """(LLᵀ)⁻¹ right"""
    half = solve_triangular(L, right, lower=True, check_finite=False)
    return np.asarray(solve_triangular(L, half, trans="T", lower=True, check_finite=False))
