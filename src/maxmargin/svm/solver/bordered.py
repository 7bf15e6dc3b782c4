"""A Cholesky factor that also serves for nearly the same rows, by the Schur complement method
(Gill, Murray, Saunders and Wright, 1990).

The factor LLᵀ is of K + diag(ridge) on the *base* rows. A row that has joined borders that matrix
with its column of K. One that has left borders it with a unit column, which holds its x at 0. With
W = L⁻¹ border, only a small system among the changed rows remains. W is kept from call to call.
"""

import numpy as np
from scipy.linalg import solve_triangular

from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels import cholesky
from maxmargin.kernels.gram import Gram

_MOST_NEW = 0.25  # columns of W, over the base rows. A third would cost as much as a new factor.


class BorderedFactor:
    """L may be padded. W may hold `room` values."""

    def __init__(self, gram: Gram, L: Floats, rows: Indices, ridge: Floats, room: float) -> None:
        self._gram, self._L, self._rows, self._ridge = gram, L, rows, ridge
        self._W = np.empty((int(max(min(room / 2 / len(L), len(rows) / 2), 0)), len(L)))
        self._slots, self._used = np.full((2, len(gram.index)), -1), 0
        """The row of W for each row's joining, and for its leaving."""

    def solve(self, rows: Indices, ridge: Floats, safe: Floats, right: Floats) -> Floats | None:
        """For these increasing rows, or None if a new factor is cheaper. A row whose `ridge` has
        changed leaves and joins again, with the `safe` one on its diagonal."""
        places = np.minimum(self._rows.searchsorted(rows), len(self._rows) - 1)
        stays = (self._rows[places] == rows) & (self._ridge[places] == ridge)
        joined, left = rows[~stays], np.delete(self._rows, places[stays])
        if not self._extend(joined, left):
            return None
        W = self._W[np.r_[self._slots[0, joined], self._slots[1, left]]]
        half = np.zeros((len(self._L), right.shape[1]))
        half[places[stays]] = right[stays]
        half = solve_triangular(self._L, half, lower=True, check_finite=False)
        schur, rest, count = -(W @ W.T), -(W @ half), len(joined)
        if count:
            schur[:count, :count] += self._gram.exact_block(joined) + np.diag(safe[~stays])
        rest[:count] += right[~stays]
        scale = np.abs(schur.diagonal())[:, np.newaxis] ** -0.5
        border = scale * np.linalg.solve(schur * scale * scale.T, scale * rest)
        base = solve_triangular(
            self._L, half - W.T @ border, trans="T", lower=True, check_finite=False
        )
        found = np.empty(right.shape)
        found[stays], found[~stays] = base[places[stays]], border[:count]
        return found

    def _extend(self, joined: Indices, left: Indices) -> bool:
        joined, left = joined[self._slots[0, joined] < 0], left[self._slots[1, left] < 0]
        first, count = self._used, len(joined) + len(left)
        if count > _MOST_NEW * len(self._rows) or first + count > len(self._W):
            return False
        new = self._W[first : first + count]
        new[:] = 0
        if len(joined):
            new[: len(joined), : len(self._rows)] = self._gram.exact_block(joined, self._rows)
        new[np.arange(len(joined), count), self._rows.searchsorted(left)] = 1
        cholesky.divide(new, self._L, self._gram.pool)
        slots, self._used = np.arange(first, first + count), first + count
        self._slots[0, joined], self._slots[1, left] = slots[: len(joined)], slots[len(joined) :]
        return True
