"""The design matrix of Nyström features: stored where it fits, and otherwise computed anew, a tile
at a time, for each product."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import RemoteRows
from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix, sparse_rows
from maxmargin._core.threads import LONGEST_CALL, ThreadPool
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import zero_sums
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.tiles import MAX_ROWS, Points, weighted_sums
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import multiply_by_hessians
from maxmargin.svm.approximation.landmarks import Landmarks

_TILE_ROWS = 512  # of features that are held at a time
_SAMPLE = 1024  # rows, for a preconditioner


class _Sweeps:
    """Products of K(rows, landmarks), for the rows of a `Design` that lie in this process."""

    def __init__(self, kernel: Kernel, vectors: Matrix, exact: bool = True) -> None:
        self._plan, every = KernelPlan(kernel, vectors), np.arange(vectors.shape[0])
        self._tiles = tiles = self._plan.exact if exact else self._plan.fast
        self._as_rows, self._as_columns = tiles.rows(every), tiles.columns(every)
        self._alone = ThreadPool(1)
        self.row_cost = 100 + len(every) * tiles.cost

    def __reduce__(self) -> tuple[Any, ...]:
        plan = self._plan
        return _Sweeps, (plan.kernel, plan.points.matrix, self._tiles is plan.exact)

    def in_float32(self) -> tuple["_Sweeps", float]:
        """Also the likely error of a kernel value."""
        plan = self._plan
        error = float(plan.errors.mean()) / 4 * float(np.finfo(np.float32).eps)
        return _Sweeps(plan.kernel, plan.points.matrix, False), error

    def _points(self, rows: Design, part: Any) -> tuple[Indices, Points]:
        X = rows.X
        if not isinstance(X, np.ndarray):
            X = _sparse_rows(X, rows.index[part], rows.width - 1)
        else:
            X = normal_matrix(X[rows.index[part]])
        self._plan.kernel.check_domain(X)
        return np.arange(X.shape[0]), self._plan.others(X)

    def _in_parts(self, rows: Design, work: Callable[[slice, Any], None], out: Any = None) -> None:
        rows.sweep(work, max(self.row_cost, LONGEST_CALL / MAX_ROWS), out)

    def matrix(self, rows: Design, part: Any) -> Floats:
        own = self._tiles.rows(*self._points(rows, part))
        return self._tiles.matrix(own, self._as_columns, self._alone)[:, : self._as_columns.size]

    def products(self, rows: Design, coefficients: Floats) -> Floats:
        """``K @ coefficients``, as rows × outputs."""
        out, tiles = np.empty((len(rows.index), coefficients.shape[1])), self._tiles
        destination = weighted_sums(coefficients, tiles.dtype)

        def work(part: slice, _: None) -> None:
            columns = tiles.columns(*self._points(rows, part))
            sums = zero_sums(out.shape[1], columns.size)
            tiles.sweep(self._as_rows, columns, destination, sums, self._alone)
            out[part] = sums[:, : columns.size].T

        self._in_parts(rows, work)
        return out

    def add_transposed(self, rows: Design, factors: Floats, out: Floats) -> None:
        """``out += K.T @ factors``, with a column for each output."""
        moved = np.flatnonzero(factors.any(axis=1))

        def work(part: slice, total: Floats) -> None:
            own = self._tiles.rows(*self._points(rows, moved[part]))
            destination = weighted_sums(factors[moved[part]], self._tiles.dtype)
            sums = zero_sums(total.shape[1], len(total))
            self._tiles.sweep(own, self._as_columns, destination, sums, self._alone)
            total += sums[:, : len(total)].T

        if len(moved):
            self._in_parts(replace(rows, index=moved), work, out)


@dataclass(frozen=True, eq=False)
class FeatureDesign(Design):
    """X is the `Design` of the rows themselves, wherever they lie."""

    sweeps: _Sweeps
    transform: Floats
    is_local = False

    @classmethod
    def on(
        cls, X: Any, index: Indices, kernel: Kernel, landmarks: Landmarks, pool: ThreadPool
    ) -> Self:
        """It has the constant feature 1."""
        if isinstance(X, RemoteRows) or sp.issparse(X):
            rows = Design.of(X, index, 0.0, pool)
        else:  # It is only ever indexed, so it need not have the form that compiled code takes.
            rows = Design(X, index, 0.0, X.shape[1] + 1, X.shape[1], pool)
        count, sweeps = len(landmarks.rows), _Sweeps(kernel, landmarks.vectors)
        return cls(rows, index, 1.0, count + 1, count, pool, sweeps, landmarks.transform)

    def take(self, rows: Indices) -> Self:
        return replace(self, X=self.X.take(rows), index=self.index[rows])

    @property
    def is_dense(self) -> bool:
        return True

    def row_cost(self, outputs: int) -> float:
        return self.sweeps.row_cost + (outputs - 1) * self.stored / 4

    def building_cost(self) -> float:
        return self.sweeps.row_cost + self.stored**2 * self.transform.itemsize / 100

    def rough(self, most: float) -> Self | None:
        """The same in float32, if the squared error in a row's features is likely under `most`."""
        sweeps, error = self.sweeps.in_float32()
        is_faster = sweeps.row_cost < self.sweeps.row_cost
        if not (is_faster and np.square(error * self.transform).sum() < most):
            return None
        return replace(self, sweeps=sweeps, transform=self.transform.astype(np.float32))

    def kept(self, dtype: Any) -> Design:
        """The same with its features stored."""
        features = np.empty((len(self.index), self.width - 1), dtype)

        def keep(part: slice, tile: Floats, _: None) -> None:
            features[part] = tile

        self._by_tiles(keep, None)
        return Design.of(features, np.arange(len(features)), self.bias, self.pool)

    def _by_tiles(self, use: Callable[[slice, Floats, Any], None], out: Floats | None) -> None:
        """Call ``use(rows, their features, total)``; the totals are added to `out`."""

        def work(part: slice, total: Any) -> None:
            rows = self.X.here(np.arange(*part.indices(len(self.index))))
            use(part, self.sweeps.matrix(rows, slice(None)) @ self.transform, total)

        if len(self.index):
            self.sweep(work, LONGEST_CALL / _TILE_ROWS, out)

    def scores(self, weights: Floats) -> Floats:
        out, table = zeros_like(weights, len(self.index)), weights.reshape(len(weights), -1)
        if len(out):
            found = self.X.by_row(_products, self.sweeps, self.transform @ table[:-1])
            np.add(found, self.bias * table[-1], out=out.reshape(found.shape))
        return out

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        total = out.reshape(len(out), -1)
        table, sums = factors.reshape(len(factors), total.shape[1]), np.zeros(total[:-1].shape)
        self.X.add(_add_transposed, table, self.sweeps, sums)
        total[:-1] += self.transform.T @ sums
        total[-1] += self.bias * table.sum(axis=0)

    def add_hessian_product(self, curvatures: Floats, direction: Floats, out: Floats) -> None:
        changes = self.scores(direction)
        multiply_by_hessians(curvatures, changes)
        self.add_transposed(changes, out)

    def add_squares(self, factors: Floats, out: Floats) -> None:
        """From a sample of the rows, as it only serves a preconditioner."""
        step = 1 + len(factors) // _SAMPLE
        some = self.take(np.arange(0, len(factors), step))
        some.add(Design.add_squares, np.ascontiguousarray(step * factors[::step]), out)

    def add(self, function: Callable[..., None], by_row: Floats, *arguments: Any) -> None:
        def add_tile(part: slice, tile: Floats, total: Floats) -> None:
            design = Design.of(tile, np.arange(len(tile)), self.bias, ThreadPool(1))
            function(design, by_row[part], *arguments[:-1], total)

        self._by_tiles(add_tile, arguments[-1])

    def norms(self) -> Floats:
        return self.kept(np.float64).norms()


def _products(rows: Design, sweeps: _Sweeps, coefficients: Floats) -> Floats:
    return sweeps.products(rows, coefficients)


def _add_transposed(rows: Design, factors: Floats, sweeps: _Sweeps, out: Floats) -> None:
    sweeps.add_transposed(rows, factors, out)


def _sparse_rows(X: Any, index: Indices, width: int) -> Matrix:
    return sp.csr_array(tuple(sparse_rows(X, index, X.data.dtype)), (len(index), width))
