"""Anderson acceleration (Anderson, 1965) of a fixed-point iteration x ← g(x).

It finds the affine combination of the last few steps g(x) − x that is shortest, and returns the
same combination of their g(x). Where g is linear, that is close to GMRES.
"""

import numpy as np

from maxmargin._core.rows import Floats


class Anderson:
    def __init__(self, memory: int, size: int) -> None:
        self._steps, self._images = np.empty((memory, size)), np.empty((memory, size))
        self._gram, self._count = np.zeros((memory, memory)), 0

    def forget(self) -> None:
        self._count = 0

    def record(self, image: Floats, step: Floats) -> None:
        """Of one iteration: g(x), and g(x) − x."""
        at, self._count = self._count % len(self._gram), self._count + 1
        self._steps[at], self._images[at] = step, image
        used = self._steps[: self._count]
        self._gram[at, : len(used)] = self._gram[: len(used), at] = used @ step

    def extrapolated(self) -> Floats:
        used = min(self._count, len(self._gram))
        gram, last = self._gram[:used, :used], (self._count - 1) % len(self._gram)
        return np.asarray(combination(gram, last) @ self._images[:used])


def combination(gram: Floats, last: int) -> Floats:
    """The shares of the steps that have these inner products; if in doubt, only the `last`."""
    if not (np.isfinite(gram).all() and (gram.diagonal() > 1e-290).all()):
        return np.asarray(np.eye(len(gram))[last])
    shares = np.linalg.solve(gram + np.diag(1e-10 * gram.diagonal()), np.ones(len(gram)))
    return np.asarray(shares / shares.sum())
