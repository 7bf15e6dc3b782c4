"""Starting a fit from the coefficients of an earlier one."""

import math

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.training.result import Fit
from maxmargin.training.settings import Settings


class WarmStart:
    """Rows are matched by position. If the data has changed, the start is only a poorer one."""

    def __init__(self, earlier: Fit, settings: Settings, rows: int) -> None:
        expansion = earlier.model.expansion
        self._support, self._matrix = expansion.support, expansion.coefficients.tocsc()
        self._rows = max(rows, earlier.shape[0])
        self._old_cost, self._new_cost = earlier.settings.C, settings.C

    def coefficients(self, output: int, rows: Indices, weights: Floats) -> Floats:
        span = slice(*self._matrix.indptr[output : output + 2])
        everywhere = np.zeros(self._rows)
        everywhere[self._support[self._matrix.indices[span]]] = self._matrix.data[span]
        start = everywhere[rows]
        # Coefficients at their bound follow C; where most are free, the solution hardly moves.
        at_bound = np.abs(start) >= self._old_cost * weights * (1 - 1e-9)
        ratio = self._new_cost / self._old_cost
        if at_bound.sum() > np.count_nonzero(start) / 4 and math.isfinite(ratio):
            return np.where(at_bound, np.sign(start) * self._new_cost * weights, start * ratio)
        return start
