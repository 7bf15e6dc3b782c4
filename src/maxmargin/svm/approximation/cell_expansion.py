"""The decision values of a model of cells: each row is answered by the machine of its own cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.archive import Arrays, Checked, encode_matrix, require
from maxmargin._core.data import ABSENT_CLASS_SCORE
from maxmargin._core.errors import InputError
from maxmargin._core.platt import sigmoid
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.sums import CHUNK_BYTES
from maxmargin.svm.approximation.partition import Partition, grouped
from maxmargin.svm.expansion import ByRow, DecisionRule, Expansion
from maxmargin.svm.multiclass import coupled, normalised, pair_number

_MOST_ROWS = 2**13  # of one cell, that are copied at a time
_FEW_ROWS = 64  # for one thread


def output_count(classes: Any, pairwise: bool) -> Any:
    return classes * (classes - 1) // 2 if pairwise else classes


def output_numbers(codes: Indices, classes: int, pairwise: bool) -> Indices:
    """The places that the outputs of a cell with these classes have among the model's."""
    if not classes:
        return np.arange(1)
    first, second = np.triu_indices(len(codes), 1)
    return pair_number(codes[first], codes[second], classes) if pairwise else codes


@dataclass(frozen=True, eq=False)
class CellExpansion:
    """It predicts as an `Expansion` does. A cell has outputs only among the classes that it holds;
    those of all cells follow one another as the *local outputs*."""

    kernel: Kernel
    support: Indices
    """The training rows that are support vectors in any cell."""
    vectors: Matrix
    partition: Partition
    table: sp.csr_array
    """The coefficients: local outputs × support vectors."""
    intercepts: Floats
    """Of the local outputs."""
    holds: NDArray[np.bool_]
    """Cells × classes. Without classes, it has no columns."""
    doubts: Floats
    """For each cell, the probability of all the classes that it lacks."""
    pairwise: bool

    @cached_property
    def _starts(self) -> Indices:
        """Each cell's first local output."""
        if not self.holds.shape[1]:
            return np.arange(len(self.holds) + 1)
        return np.append(0, output_count(self.holds.sum(axis=1), self.pairwise).cumsum())

    @property
    def outputs(self) -> int:
        return int(output_count(self.holds.shape[1], self.pairwise)) or 1

    def local(self, cell: int) -> Expansion:
        """The machine of one cell."""
        first, end = self._starts[cell : cell + 2]
        indptr = self.table.indptr[first : end + 1]
        span = slice(indptr[0], indptr[-1])
        places, own = np.unique(self.table.indices[span], return_inverse=True)
        parts = self.table.data[span], own, indptr - indptr[0]
        coefficients = sp.csc_array(parts, (len(places), end - first)).tocsr()
        vectors, intercept = self.vectors[places], self.intercepts[first:end]
        return Expansion(self.kernel, self.support[places], vectors, coefficients, intercept)

    def values(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Rows × outputs. A class that a cell lacks loses there, by a margin of at least 1."""
        return self.mapped(X, np.asarray, self.outputs, n_jobs)

    def mapped(self, X: Matrix, function: ByRow, width: int, n_jobs: int | None) -> Floats:
        classes, absent = self.holds.shape[1], ~self.holds.any(axis=0)
        first, second = np.triu_indices(classes if self.pairwise else 0, 1)

        def answer(cell: int, part: Matrix) -> Floats:
            holds, step = self.holds[cell], max(CHUNK_BYTES // (8 * self.outputs), 1)
            numbers = output_numbers(np.flatnonzero(holds), classes, self.pairwise)

            def completed(own: Floats) -> Floats:
                values = np.empty((len(own), self.outputs))
                if self.pairwise:
                    values[:] = 1.0 * holds[first] - holds[second]
                elif classes:
                    values[:] = np.minimum(own.max(axis=1, keepdims=True) - 1, -1)
                    values[:, absent] = ABSENT_CLASS_SCORE
                values[:, numbers] = own
                return function(values)

            def in_blocks(own: Floats) -> Floats:
                starts = range(0, len(own), step)
                return np.vstack([completed(own[at : at + step]) for at in starts])

            if not len(numbers):
                return in_blocks(np.empty((part.shape[0], 0)))
            return self.local(cell).mapped(part, in_blocks, width, 1)

        return self._by_cell(X, answer, np.empty((X.shape[0], width)), n_jobs)

    def decisions(self, X: Matrix, rule: DecisionRule, n_jobs: int | None) -> Indices:
        def answer(cell: int, part: Matrix) -> Any:
            if len(codes := np.flatnonzero(self.holds[cell])) == 1:
                return codes[0]
            winners = self.local(cell).decisions(part, rule, 1)
            return codes[winners] if len(codes) else winners

        return self._by_cell(X, answer, np.empty(X.shape[0], np.int64), n_jobs)

    def probabilities(
        self, X: Matrix, sigmoids: Floats, present: NDArray[np.bool_], n_jobs: int | None
    ) -> Floats:
        """`sigmoids` are those of the local outputs."""

        def answer(cell: int, part: Matrix) -> Floats:
            holds, out = self.holds[cell], np.zeros((part.shape[0], len(present)))
            lacks = present & ~holds
            out[:, lacks] = self.doubts[cell] / max(lacks.sum(), 1)
            out[:, holds] = 1 - self.doubts[cell] * lacks.any()
            if holds.sum() > 1:
                own = sigmoids[:, self._starts[cell] : self._starts[cell + 1]]
                combined, held = coupled if self.pairwise else normalised, holds[holds]
                out[:, holds] *= self.local(cell).mapped(
                    part, lambda values: combined(sigmoid(values, *own), held), len(held), 1
                )
            return out

        return self._by_cell(X, answer, np.empty((X.shape[0], len(present))), n_jobs)

    def _by_cell(
        self, X: Matrix, answer: Callable[[int, Matrix], Any], out: NDArray[Any], n_jobs: int | None
    ) -> NDArray[Any]:
        def run(task: tuple[int, Indices]) -> None:
            out[task[1]] = answer(task[0], normal_matrix(X[task[1]]))

        if not X.shape[0]:
            return out
        self.kernel.check_domain(X)
        with ThreadPool(thread_count(n_jobs) if X.shape[0] > _FEW_ROWS else 1) as pool:
            tasks = [
                (cell, rows[at : at + _MOST_ROWS])
                for cell, rows in grouped(self.partition.nearest(X, pool)[:, 0])
                for at in range(0, len(rows), _MOST_ROWS)
            ]
            pool.map(run, tasks)
        return out

    def scaled(self, factor: float) -> Self:
        return replace(self, table=self.table * factor, intercepts=self.intercepts * factor)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise InputError(
            "This needs one decision function for all rows, and a model with "
            "approximation='cells' has one for each cell."
        )

    coefficients = intercept = weights = norm = property(_refuse)
    products = spread = _refuse

    def store(self, arrays: Arrays) -> None:
        self.partition.store(arrays)
        arrays |= {"cells.intercepts": self.intercepts}
        arrays |= {"cells.classes": self.holds, "cells.doubts": self.doubts}
        arrays |= encode_matrix("cells.coefficients", self.table)

    @classmethod
    def restore(
        cls,
        arrays: Checked,
        kernel: Kernel,
        support: Indices,
        vectors: Matrix,
        classes: int,
        pairwise: bool,
    ) -> Self:
        partition = Partition.restore(arrays, vectors.shape[1])
        holds = arrays.flags("cells.classes", partition.cells, classes)
        require(not classes or holds.any(axis=1).all(), "one of its cells has no class")
        outputs = int(output_count(holds.sum(axis=1), pairwise).sum()) if classes else len(holds)
        doubts = arrays.floats("cells.doubts", partition.cells)
        require(((doubts >= 0) & (doubts < 1)).all(), "cells.doubts holds a number out of range")
        table = sp.csr_array(
            arrays.matrix("cells.coefficients", outputs, len(support)), dtype=float
        )
        intercepts = arrays.floats("cells.intercepts", outputs).astype(np.float64)
        return cls(kernel, support, vectors, partition, table, intercepts, holds, doubts, pairwise)
