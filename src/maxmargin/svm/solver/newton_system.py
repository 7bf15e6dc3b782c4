"""Solves (K + diag(ridge)) x = b among some rows, again and again.

The way is Cholesky's, unless a factor of low rank misses far less of K than the ridge. The Woodbury
identity then gives x closely enough for a Newton step, in a time that is linear in the rows.
A Cholesky factor is used again for as long as few rows join or leave.
"""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin.kernels import cholesky
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.low_rank import pivoted_cholesky
from maxmargin.svm.solver.bordered import BorderedFactor

_SPARE_BYTES = 50 * 2**20  # beyond `cache_size`
_HIGHEST_RANK, _FEW_ROWS = 1000, 600
_MISSED = 0.1  # of the ridge, by the trace
_EPSILON = float(np.finfo(float).eps)


class NewtonSystem:
    """All rows of the `gram` must be active, in float64."""

    def __init__(self, gram: Gram) -> None:
        rows, room = len(gram.index), (gram.spare_bytes + _SPARE_BYTES) / 8
        self._gram, self._memory = gram, np.empty(0)
        self._factor, self._missed = np.empty((0, rows)), np.empty(0)
        if rows > _FEW_ROWS and not gram.plan.remote:
            most, rng = (
                min(rows // 3, _HIGHEST_RANK, int(room / 4 / rows)),
                np.random.default_rng(0),
            )
            found = pivoted_cholesky(gram.plan, gram.index, most, 1e-14, rng, gram.pool)
            self._factor, squares = found.factor, np.einsum("ij,ij->i", found.factor, found.factor)
            # For each rank from 1 on: the mean of the diagonal that it misses.
            self._missed = (np.cumsum(squares[::-1])[::-1] - squares + found.left.sum()) / rows
        self.most = int((room - self._factor.size) ** 0.5)
        """The most rows that Cholesky's way has room for."""
        self._diagonal = 0.0  # the mean of the last matrix
        self._last: BorderedFactor | None = None
        self.rounding = 0.0
        """About the norm of the rounding errors in the last system."""

    def rank_for(self, rows: int, ridge: float) -> int:
        """That of the factor that suffices, or 0 if Cholesky's way is the better."""
        enough = np.flatnonzero(self._missed * rows <= _MISSED * ridge)
        return int(enough[0]) + 1 if len(enough) and 2 * enough[0] < rows else 0

    def solve(self, rows: Indices, ridge: Floats, right: Floats) -> Floats:
        """Raises `LinAlgError` if there is no room, or the matrix is not positive definite."""
        if not len(rows):
            return right
        if rank := self.rank_for(len(rows), ridge.min()):
            return self._by_woodbury(self._factor[:rank].take(rows, axis=1), ridge, right)
        if len(rows) > self.most:
            raise np.linalg.LinAlgError
        if self._last:
            safe = self._safe(ridge, np.full(len(rows), self._diagonal))
            if (found := self._last.solve(rows, ridge, safe, right)) is not None:
                return found
        count, size, self._last = len(rows), padded(len(rows)), None
        if len(self._memory) < size * size:
            self._memory = np.empty(0)
            self._memory = aligned((min(size + size // 8, padded(self.most)) ** 2,), np.float64)
        A = self._memory[: size * size].reshape(size, size)
        self._gram.block(rows, A[:count])
        A[count:] = A[:, count:] = 0
        self._diagonal = float(A.diagonal()[:count].mean())
        A.flat[:: size + 1] += np.r_[self._safe(ridge, A.diagonal()[:count]), np.ones(size - count)]
        cholesky.factorise(A, self._gram.pool)
        if count > _FEW_ROWS / 2 and not self._gram.plan.remote:
            room = self.most**2 - len(self._memory) + _SPARE_BYTES / 32
            self._last = BorderedFactor(self._gram, A, rows, ridge, room)
        return cholesky.solve(A, np.pad(right, ((0, size - count), (0, 0))))[:count]

    def _safe(self, ridge: Floats, diagonal: Floats) -> Floats:
        errors = 4 * len(ridge) ** 0.5 * _EPSILON * np.abs(diagonal)
        self.rounding = float(errors.mean())
        return np.asarray(ridge + errors)

    def _by_woodbury(self, factor: Floats, ridge: Floats, right: Floats) -> Floats:
        """Its subtraction cancels, so the answer is refined once."""
        scale = self._safe(ridge, np.einsum("ij,ij->j", factor, factor)) ** -0.5
        factor *= scale
        core = factor @ factor.T + np.eye(len(factor))
        cholesky.factorise(core, self._gram.pool)
        right = right * scale[:, np.newaxis]
        found = right - factor.T @ cholesky.solve(core, factor @ right)
        rest = right - found - factor.T @ (factor @ found)
        found += rest - factor.T @ cholesky.solve(core, factor @ rest)
        return np.asarray(found * scale[:, np.newaxis])
