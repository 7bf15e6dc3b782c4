"""The solutions of a fit's subproblems, in a few arrays. A thousand classes have half a million."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices, count
from maxmargin._core.stopping import Status
from maxmargin.kernels.functions import Kernel
from maxmargin.svm.expansion import Expansion, Output, support_vectors


class Outputs:
    """An `Output` for each number. Any thread may store them, in any order."""

    def __init__(self, total: int) -> None:
        self.figures = np.zeros((6, total))
        """A row for the intercepts, objectives, gaps and steps, and two for the sigmoids."""
        self.statuses = [Status.CONVERGED] * total
        self._spans = np.full((2, total), -1)  # where the coefficients of each start and end
        self._support, self._coefficients = np.empty(0, np.uint32), np.empty(0)
        self._used, self._lock = 0, threading.Lock()

    @classmethod
    def of(cls, outputs: Iterable[Output], total: int) -> Self:
        packed = cls(total)
        for number, output in enumerate(outputs):
            packed[number] = output
        return packed

    def __len__(self) -> int:
        return len(self.statuses)

    def __iter__(self) -> Iterator[Output]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Output:
        intercept, objective, gap, steps, slope, offset = self.figures[:, number].tolist()
        span = slice(*self._spans[:, number].tolist())
        with self._lock:
            parts = self._support[span].astype(np.int64), self._coefficients[span].copy()
        status = self.statuses[number]
        return Output(*parts, intercept, objective, gap, int(steps), status, (slope, offset))

    def __setitem__(self, number: int, output: Output) -> None:
        support, coefficients, *figures, self.statuses[number], sigmoid = output
        start = self._append(support, coefficients)
        self._spans[:, number] = start, start + len(support)
        self.figures[:, number] = *figures, *sigmoid

    def store(
        self, numbers: Indices, spans: Indices, support: Indices, values: Floats, figures: Floats
    ) -> None:
        """Outputs that converged. Each has a column of `spans`, which are of `support` and of its
        coefficients `values`, and one of `figures`."""
        self._spans[:, numbers] = spans + self._append(support, values)
        self.figures[:, numbers] = figures

    def _append(self, support: Indices, coefficients: Floats) -> int:
        with self._lock:
            start, end = self._used, self._used + len(support)
            if end > len(self._support):  # No view leaves the lock, so they can grow in place.
                self._support.resize(end + start // 8, refcheck=False)
                self._coefficients.resize(end + start // 8, refcheck=False)
            self._support[start:end], self._coefficients[start:end] = support, coefficients
            self._used = end
        return start

    @property
    def missing(self) -> Indices:
        """The numbers that have no output yet."""
        return np.asarray((self._spans[0] < 0).nonzero()[0])

    @property
    def gaps(self) -> Floats:
        return np.asarray(self.figures[2])

    def uncertify(self) -> None:
        """As `Output.uncertified`, for all."""
        self.figures[1:3], self.statuses = np.inf, [Status.MAX_TIME] * len(self)

    def expansion(self, kernel: Kernel, X: Any, codes: Indices | None) -> Expansion:
        """With each row's class in `codes`, the support vectors are grouped by class."""
        uses = np.zeros(count(X), np.int64)
        _count(self._spans, self._support, uses)
        support = uses.nonzero()[0]
        if codes is not None:
            support = support[codes[support].argsort(kind="stable")]
        starts = np.zeros(len(support) + 1, np.int64)
        np.add.accumulate(uses[support], out=starts[1:])
        uses[support] = starts[:-1]
        values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int64)
        _distribute(self._spans, self._support, self._coefficients, uses, columns, values)
        coefficients = sp.csr_array((values, columns, starts), shape=(len(support), len(self)))
        vectors = support_vectors(kernel, X, support)
        return Expansion(kernel, support, vectors, coefficients, self.figures[0].copy())


@jit
def _count(spans: Indices, support: Any, uses: Indices) -> None:
    for number in range(spans.shape[1]):
        for e in range(spans[0, number], spans[1, number]):
            uses[support[e]] += 1


@jit
def _distribute(
    spans: Indices, support: Any, source: Floats, places: Indices, columns: Indices, values: Floats
) -> None:
    """A counting sort by row. `places` has the next free place of each."""
    for number in range(spans.shape[1]):
        for e in range(spans[0, number], spans[1, number]):
            place = places[support[e]]
            columns[place], values[place], places[support[e]] = number, source[e], place + 1
