"""Rows of data, with what a kernel needs to know of each."""

from typing import Any

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Matrix, compiled_form, count, entry, length
from maxmargin._core.scalars import plus
from maxmargin.kernels.functions import Kernel


class Points:
    """The rows of `matrix`, measured from `centre`, or from the origin if that is None."""

    def __init__(self, matrix: Matrix, kernel: Kernel, centre: Floats | None, expand: bool) -> None:
        self.matrix, self.centre, self.expand = matrix, centre, expand
        if kernel.is_given:
            self.data: Any = matrix
            self.norms = np.zeros(count(matrix))
        else:
            self.data = compiled_form(matrix)
            self.norms = np.empty(matrix.shape[0])
            _squared_norms(self.data, np.empty(0) if centre is None else centre, self.norms)
        self.shifts = np.empty(len(self.norms))
        with np.errstate(over="ignore", invalid="ignore"):
            self.shifts[:] = kernel.shift(self.norms, expand)
        # A far outlier's kernel values are 0 either way, and -inf fits in float32.
        self.shifts[self.shifts < -1e37] = -np.inf


@jit
def _squared_norms(X: Any, centre: Floats, out: Floats) -> None:
    for i in range(len(out)):
        total, done = 0.0, len(centre)
        if length(X, i) == len(centre):
            for k in range(len(centre)):
                difference = entry(X, i, k)[1] - centre[k]
                total = plus(total, difference * difference)
        else:
            done = 0
            for k in range(length(X, i)):
                column, value = entry(X, i, k)
                difference = np.float64(value)
                if len(centre):
                    for absent in range(done, column):
                        total += centre[absent] * centre[absent]
                    difference, done = difference - centre[column], column + 1
                total += difference * difference
        for absent in range(done, len(centre)):
            total += centre[absent] * centre[absent]
        out[i] = total
