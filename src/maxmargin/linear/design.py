"""The design matrix of a linear problem. Solvers reach X only through its products."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import RemoteRows
from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import add_outer, is_zero, row, score, temporaries, temporary, zeros
from maxmargin._core.rows import (
    Floats,
    Indices,
    Matrix,
    compiled_form,
    copy_rows,
    entry,
    length,
    sparse_rows,
)
from maxmargin._core.scalars import plus
from maxmargin._core.threads import LONGEST_CALL, WORTH_A_THREAD, ThreadPool
from maxmargin.linear.four_rows import add_four, by_fours, score_four
from maxmargin.linear.losses.interface import multiply_by_hessian


@dataclass(frozen=True, eq=False)
class Design:
    """The rows `index` of X, each followed by the constant feature `bias`.

    Weights have a row for each feature, the constant one last, in the form of `_core.outputs`.
    """

    X: Any
    index: Indices
    bias: float
    width: int
    """The number of features, with the constant one."""
    stored: float
    """The mean number of values that X stores in a row."""
    pool: ThreadPool
    is_local: ClassVar[bool] = True
    """Whether compiled code here can read X."""

    @classmethod
    def of(cls, X: Matrix, index: Indices, bias: float, pool: ThreadPool) -> "Design":
        if isinstance(X, RemoteRows):
            return cast(Design, X.design(index, bias, pool))
        return cls(compiled_form(X), index, float(bias), X.shape[1] + 1, X.size / X.shape[0], pool)

    def take(self, rows: Indices) -> "Design":
        return replace(self, index=self.index[rows])

    @property
    def is_dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    def row_cost(self, outputs: int) -> float:
        """Estimated nanoseconds of one row in one product."""
        if outputs == 1:
            return 8 + self.stored * (1.0 if self.is_dense else 1.8)
        return 10 + (self.stored + 8) * (1 + outputs / (8 if self.is_dense else 4))

    def building_cost(self) -> float:
        """Estimated nanoseconds to write out one row, if it is not stored."""
        return 0.0

    def scores(self, weights: Floats) -> Floats:
        """``X @ weights``."""
        out = zeros(len(self.index), _outputs(weights))

        def work(part: slice, _: None) -> None:
            _scores(self.X, self.index[part], self.bias, weights, out[part])

        self.sweep(work, self.row_cost(_outputs(weights)))
        return out

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        """``out += X.T @ factors``. A row whose factors are 0 is not read."""
        self._accumulate(_add_transposed, factors, out, _share_in_use(factors))

    def add_squares(self, factors: Floats, out: Floats) -> None:
        """``out += (X * X).T @ factors``."""
        self._accumulate(_add_squares, factors, out, 1.0)

    def add_hessian_product(self, curvatures: Floats, direction: Floats, out: Floats) -> None:
        """Add the product of the loss's Hessian with `direction`."""

        def work(part: slice, total: Floats) -> None:
            X, index, memory = self.X, self.index[part], temporaries(out)
            _add_hessian_product(X, index, self.bias, curvatures[part], direction, total, memory)

        self.sweep(work, 1.5 * self.row_cost(_outputs(out)), out)

    def _accumulate(
        self, loop: Callable[..., None], by_row: Floats, out: Floats, passes: float
    ) -> None:
        """Run a compiled loop that adds to `out`, and costs this many `passes` over the rows."""

        def work(part: slice, total: Floats) -> None:
            loop(self.X, self.index[part], self.bias, by_row[part], total)

        self.sweep(work, passes * self.row_cost(_outputs(out)), out)

    def add(self, function: Callable[..., None], by_row: Floats, *arguments: Any) -> None:
        """``function(self, by_row, *arguments)``, which adds to the last, wherever the rows lie."""
        function(self, by_row, *arguments)

    def by_row(self, function: Callable[..., Floats], *arguments: Any) -> Floats:
        """``function(self, *arguments)``, which has a value for each row, wherever the rows lie."""
        return function(self, *arguments)

    def here(self, rows: Indices) -> "Design":
        """As `take`, with the rows in this process."""
        return self.take(rows)

    def norms(self) -> Floats:
        """Each row's squared length, without the constant feature."""
        out = np.empty(len(self.index))
        self.sweep(lambda part, _: _norms(self.X, self.index[part], out[part]), self.row_cost(1))
        return out

    def matrix(self, is_dense: bool = False) -> Any:
        """A float64 copy of rows that are at hand, with the constant feature. It is sparse if X is,
        unless `is_dense`."""
        shape = len(self.index), self.width - 1
        if is_dense or self.is_dense:
            out = np.full((len(self.index), self.width), self.bias)
            copy_rows(self.X, self.index, np.zeros(self.width - 1), out)
            return out
        X = sp.csr_array(tuple(sparse_rows(self.X, self.index, np.float64)), shape)
        return sp.csr_array(sp.hstack([X, np.full((len(self.index), 1), self.bias)], "csr"))

    def cosines(self) -> Floats:
        """Of the angles between each two rows, for a few rows that are at hand."""
        stored = tuple(sparse_rows(self.X, self.index, np.float64))
        X = sp.csr_array(stored, (len(self.index), self.width))
        products = (X @ X.T).toarray()
        lengths = np.sqrt(products.diagonal()) + 1e-300
        cosines = products / lengths / lengths[:, np.newaxis]
        return np.asarray(np.nan_to_num(cosines, posinf=0, neginf=0))

    def sweep(
        self,
        work: Callable[[slice, Any], None],
        row_cost: float,
        out: Floats | None = None,
        least: int = 1,
    ) -> None:
        """Call ``work(rows, total)`` on slices of the rows; the totals are added to `out`."""
        rows, step = len(self.index), max(least, int(LONGEST_CALL / row_cost))
        overhead = 3 * WORTH_A_THREAD + (0 if out is None else 4 * out.size)
        parts = max(1, min(self.pool.spare + 1, int(rows * row_cost / overhead)))
        if parts == 1 and rows <= step:
            work(slice(None), out)
            return

        def run(part: int) -> Any:
            total = out if part == 0 or out is None else np.zeros(out.shape)
            first, end = rows * part // parts, rows * (part + 1) // parts
            for at in range(first, end, step):
                self.pool.check()
                work(slice(at, min(at + step, end)), total)
            return total

        for total in self.pool.map(run, range(parts))[1:]:
            if out is not None:
                out += total


def without_empty_columns(X: Matrix) -> tuple[Matrix, Indices | None]:
    """X, and the columns that it keeps, if it has so few values that many must be empty."""
    if not sp.issparse(X) or not 0 < X.nnz < X.shape[1] > 1000:
        return X, None
    places = np.zeros(X.shape[1], np.int32)
    places[X.indices] = 1
    used = np.flatnonzero(places)
    places[used] = np.arange(len(used))
    return sp.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], len(used))), used


def _outputs(array: Floats) -> int:
    return array.shape[1] if array.ndim > 1 else 1


def _share_in_use(factors: Floats) -> float:
    sample = factors[:: 1 + len(factors) // 64]
    return (1 + int(np.count_nonzero(sample if sample.ndim == 1 else sample.any(axis=1)))) / 64


@jit
def _scores(X: Any, index: Indices, bias: float, weights: Floats, out: Floats) -> None:
    done = by_fours(X, weights, len(index))
    for r in range(0, done, 4):
        rows = index[r], index[r + 1], index[r + 2], index[r + 3]
        score_four(X, rows, bias, weights, out, r)
    for r in range(done, len(index)):
        score(X, index[r], bias, weights, row(out, r))


@jit
def _add_transposed(X: Any, index: Indices, bias: float, factors: Floats, out: Floats) -> None:
    a = b = c = waiting = 0
    for r in range(len(index)):
        if is_zero(row(factors, r)):
            continue
        if not by_fours(X, out, 4):
            add_outer(X, index[r], bias, row(factors, r), out)
        elif waiting < 3:
            a, b, c, waiting = r, a, b, waiting + 1
        else:
            add_four(X, (index[a], index[b], index[c], index[r]), bias, factors, (a, b, c, r), out)
            waiting = 0
    for _ in range(waiting):
        add_outer(X, index[a], bias, row(factors, a), out)
        a, b = b, c


@jit
def _add_hessian_product(
    X: Any,
    index: Indices,
    bias: float,
    curvatures: Floats,
    direction: Floats,
    out: Floats,
    memory: Floats,
) -> None:
    done = by_fours(X, out, len(index))
    for r in range(0, done, 4):
        rows = index[r], index[r + 1], index[r + 2], index[r + 3]
        score_four(X, rows, bias, direction, memory, 0)
        for at in range(4):
            multiply_by_hessian(row(curvatures, r + at), row(memory, at))
        add_four(X, rows, bias, memory, (0, 1, 2, 3), out)
    change = temporary(out, memory, 0)
    for r in range(done, len(index)):
        score(X, index[r], bias, direction, change)
        multiply_by_hessian(row(curvatures, r), change)
        add_outer(X, index[r], bias, change, out)


@jit
def _add_squares(X: Any, index: Indices, bias: float, factors: Floats, out: Floats) -> None:
    for r in range(len(index)):
        factor, last = row(factors, r), row(out, len(out) - 1)
        for at in range(length(X, index[r])):
            column, value = entry(X, index[r], at)
            for k in range(len(factor)):
                row(out, column)[k] += factor[k] * value * value
        for k in range(len(factor)):
            last[k] += factor[k] * bias * bias


@inline
def squared_norm(X: Any, i: int) -> float:
    total = 0.0
    for at in range(length(X, i)):
        value = np.float64(entry(X, i, at)[1])
        total = plus(total, value * value)
    return total


@jit
def _norms(X: Any, index: Indices, out: Floats) -> None:
    for r in range(len(index)):
        out[r] = squared_norm(X, index[r])
