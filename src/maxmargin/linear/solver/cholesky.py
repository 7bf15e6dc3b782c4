"""Cholesky factorisation of a large matrix: in place, on all threads, and of one triangle only."""

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import ThreadPool
from maxmargin.linear.solver.hessian import factorise

_HEIGHT = 192  # rows of a panel


class Cholesky:
    """A symmetric matrix, which `factorise` replaces by its factor L.

    It is stored in panels of rows that end at the diagonal. A factorised panel holds the inverse
    of its block on the diagonal, so that substitution needs only matrix products.
    """

    def __init__(self, size: int, pool: ThreadPool) -> None:
        self._pool = pool
        self._spans = [slice(at, min(at + _HEIGHT, size)) for at in range(0, size, _HEIGHT)]
        self._panels = [np.zeros((span.stop - span.start, span.stop)) for span in self._spans]

    @classmethod
    def of(cls, lower: Floats, diagonal: Floats, pool: ThreadPool) -> "Cholesky":
        """The factor of ``lower + diag(diagonal)``. Only the lower triangle is used."""
        factor = cls(len(lower), pool)
        factor.add(0, 0, lower)
        factor.factorise(diagonal)
        return factor

    @staticmethod
    def values(size: int) -> int:
        """How many numbers a matrix of this size stores."""
        return size * (size + min(size, _HEIGHT)) // 2

    def add(self, row: int, column: int, block: Floats) -> None:
        """Add a block whose first value has this place. What is above the diagonal is ignored."""
        for number in range(row // _HEIGHT, -(-(row + len(block)) // _HEIGHT)):
            first = self._spans[number].start
            target = self._panels[number][max(row - first, 0) : row + len(block) - first, column:]
            part = block[max(first - row, 0) :][: len(target), : target.shape[1]]
            target[:, : part.shape[1]] += part

    def add_gram(self, places: Indices, vectors: Floats) -> None:
        """Add ``vectors @ vectors.T`` at these rows and columns, which are in increasing order."""

        def add(number: int) -> None:
            span, panel = self._spans[number], self._panels[number]
            first, end = places.searchsorted((span.start, span.stop))
            if first < end:
                block = vectors[first:end] @ vectors[:end].T
                block = block if isinstance(block, np.ndarray) else block.toarray()
                if end == span.stop:
                    panel += block
                else:
                    panel[np.ix_(places[first:end] - span.start, places[:end])] += block

        self._pool.map(add, range(len(self._spans))[::-1])

    def factorise(self, diagonal: Floats) -> None:
        """Add `diagonal`, and factorise, one block of columns after another."""
        for number, (span, own) in enumerate(zip(self._spans, self._panels, strict=True)):
            done, block = own[:, : span.start], own[:, span]
            damping = 1e-14 * block.diagonal()
            factor = factorise(block - done @ done.T, diagonal[span] + damping)
            sizes = factor.diagonal()
            block[:] = _inverse(factor / sizes[:, np.newaxis]) / sizes

            def eliminate(panel: Floats, span: slice = span, own: Floats = own) -> None:
                left = panel[:, span] - panel[:, : span.start] @ own[:, : span.start].T
                panel[:, span] = left @ own[:, span].T

            self._pool.map(eliminate, self._panels[number + 1 :])

    def forward(self, x: Floats) -> Floats:
        """Replace x with L⁻¹x."""
        for span, panel in zip(self._spans, self._panels, strict=True):
            x[span] = panel[:, span] @ (x[span] - panel[:, : span.start] @ x[: span.start])
        return x

    def solve(self, right: Floats) -> Floats:
        """(LLᵀ)⁻¹ times a vector or a matrix."""
        x = self.forward(right.copy())
        for span, panel in zip(self._spans[::-1], self._panels[::-1], strict=True):
            x[span] = (x[span].T @ panel[:, span]).T
            x[: span.start] -= (x[span].T @ panel[:, : span.start]).T
        return x


def _inverse(lower: Floats) -> Floats:
    """Of a triangular matrix, by halves: NumPy's own would treat it as a full one."""
    if len(lower) <= 32:
        return np.tril(np.linalg.inv(lower))
    half, out = len(lower) // 2, np.zeros(lower.shape)
    out[:half, :half] = first = _inverse(lower[:half, :half])
    out[half:, half:] = second = _inverse(lower[half:, half:])
    out[half:, :half] = -second @ (lower[half:, :half] @ first)
    return out
