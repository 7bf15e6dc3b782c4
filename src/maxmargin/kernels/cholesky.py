"""The Cholesky factor of a large block of a kernel matrix, in place and on a pool's threads."""

from functools import partial

import numpy as np
from scipy.linalg import blas, solve_triangular

from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool

_WIDTH, _HEIGHT = 128, 1024  # of the parts that two tasks update


def factorise(A: Floats, pool: ThreadPool) -> None:
    """Overwrite the lower triangle of A with L, where A = LLᵀ. Raises `LinAlgError` if none exists.

    It is left-looking, by blocks of columns. BLAS must be held at one thread.
    """
    for first in range(0, len(A), _WIDTH):
        block = slice(first, first + _WIDTH)
        done = A[block, :first]
        A[block, block] = np.linalg.cholesky(A[block, block] - done @ done.T)
        pool.map(partial(_substitute, A, block), _parts(A[block.stop :]))


def divide(rows: Floats, L: Floats, pool: ThreadPool) -> None:
    """``rows[:] = rows L⁻ᵀ``. SciPy's own solve would hold the GIL throughout."""

    def divide_part(part: Floats) -> None:
        for first in range(0, len(L), _WIDTH):
            _substitute(L, slice(first, first + _WIDTH), part)

    pool.map(divide_part, _parts(rows))


def _parts(rows: Floats) -> list[Floats]:
    """An even number of them, which does not depend on the threads."""
    return np.array_split(rows, 2 * -(-len(rows) // _HEIGHT)) if len(rows) > 32 else [rows]


def _substitute(L: Floats, block: slice, rows: Floats) -> None:
    """Forward substitution for one block of the rows' columns. The earlier ones are done."""
    if len(rows):
        rest = rows[:, block] - rows[:, : block.start] @ L[block, : block.start].T
        corner = L[block, block].T
        rows[:, block] = blas.dtrsm(1.0, corner, rest.T, trans_a=True, overwrite_b=True).T


def solve(L: Floats, right: Floats) -> Floats:
    """(LLᵀ)⁻¹ right"""
    half = solve_triangular(L, right, lower=True, check_finite=False)
    return np.asarray(solve_triangular(L, half, trans="T", lower=True, check_finite=False))
