"""Starting a fit from the coefficients of an earlier one."""

import math

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels.gram import Gram
from maxmargin.solvers.dual import Dual
from maxmargin.training.reductions import group_sums, growth, moved_to, nearest
from maxmargin.training.result import Fit
from maxmargin.training.settings import Settings


class WarmStart:
    """Rows are matched by position. If the data has changed, the start is only a poorer one."""

    def __init__(self, earlier: Fit, settings: Settings, rows: int) -> None:
        self._expansion = earlier.model.expansion
        self._rows = max(rows, earlier.shape[0])
        self._old_cost, self._new_cost = earlier.settings.C, settings.C
        self._is_rescaled = settings.machine == "nusvc"

    def coefficients(self, output: int, rows: Indices, weights: Floats) -> Floats:
        start = self._expansion.spread(output, self._rows)[rows]
        if self._is_rescaled or math.isinf(self._new_cost):  # The dual has units of its own.
            return start / (np.abs(start / weights).max() or 1.0)
        return start * (
            growth(start, self._old_cost * weights, self._new_cost / self._old_cost) or 1
        )


def restarted(dual: Dual, coefficients: Floats, gram: Gram) -> tuple[Dual, Floats]:
    """The same problem from a feasible point near these coefficients, and its outputs."""
    near = nearest(dual, coefficients)
    gram.start()
    rows = np.arange(len(coefficients))
    outputs = gram.product(near.coefficients(), rows)
    start = moved_to(near, group_sums(dual), outputs[:, np.newaxis] + dual.linear)
    return start, outputs + gram.product(start.coefficients() - near.coefficients(), rows)
