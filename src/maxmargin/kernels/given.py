"""Tiles of values that the user supplies: a precomputed matrix, or a function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, count, frozen, largest, take
from maxmargin.kernels.functions import IDENTITY
from maxmargin.kernels.tiles import Points, StripTiles

_PROBED = 200  # rows
_SLACK = 1e-5  # of the largest value: the rounding errors of a matrix made in float32
KernelFunction = Callable[[Any, Any], Any]


def call(function: KernelFunction, left: Any, right: Any) -> Floats:
    """The user's kernel between two sets of samples, checked."""
    values = function(left, right)
    values = np.ascontiguousarray(values.toarray() if sp.issparse(values) else values, np.float64)
    expected = (count(left), count(right))
    if values.shape != expected:
        raise InputError(
            f"The kernel function returned shape {values.shape} for {expected[0]} and "
            f"{expected[1]} samples; it must return one value for each pair, shape {expected}."
        )
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or infinity.")
    return values


def probe(values: Callable[[Indices], Floats], size: int) -> tuple[bool, bool]:
    """Whether a given matrix looks symmetric, and positive semi-definite, on a sample of its rows.

    `values` returns the matrix among some rows.
    """
    K = np.array(values(np.arange(0, size, -(-size // _PROBED))), np.float64)
    return (True, is_semidefinite(K)) if is_symmetric(K) else (False, False)


def is_symmetric(K: Floats) -> bool:
    return not largest(K - K.T) > _SLACK * largest(K)


def is_semidefinite(K: Floats) -> bool:
    """K may be too large to copy, so its diagonal is changed, and then restored."""
    diagonal = K.diagonal().copy()
    np.fill_diagonal(K, diagonal + (_SLACK * largest(K) or 1.0))
    try:
        np.linalg.cholesky(K)
    except np.linalg.LinAlgError:
        return False
    finally:
        np.fill_diagonal(K, diagonal)
    return True


class LookupTiles(StripTiles):
    grain = 8192
    height = 8
    cost = 1.0

    def __init__(self, points: Points) -> None:
        super().__init__(points, IDENTITY, np.float64)
        self._matrix = frozen(points.matrix)

    def _lay_rows(self, points: Points, index: Indices) -> Indices:
        return index

    def _sum(self, rows: Indices, first: int, strip: Indices, tile: Floats) -> None:
        _look_up(self._matrix, rows[first:], strip, tile)


class CallbackTiles(StripTiles):
    grain = 2048
    height = 512
    cost = 20.0

    def __init__(self, points: Points, function: KernelFunction) -> None:
        super().__init__(points, IDENTITY, np.float64)
        self._function = function

    def _lay_rows(self, points: Points, index: Indices) -> Indices:
        return index

    def _lay_strip(self, points: Points, index: Indices) -> Any:
        return take(points.matrix, index)

    def _sum(self, rows: Indices, first: int, strip: Any, tile: Floats) -> None:
        left = take(self.points.matrix, rows[first : first + len(tile)])
        tile[:, : count(strip)] = call(self._function, left, strip)


@jit
def _look_up(matrix: Floats, rows: Indices, columns: Indices, tile: Floats) -> None:
    for r in range(len(tile)):
        source = matrix[rows[r]]
        for j in range(len(columns)):
            tile[r, j] = source[np.uint64(columns[j])]
