"""Decision values: f(x) = Σᵢ coefficients[i] · K(vectors[i], x) + intercept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin._core.threads import WORTH_A_THREAD, Team, thread_count
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.given import call, count, take
from maxmargin.kernels.points import Points
from maxmargin.kernels.space import Space
from maxmargin.kernels.tiles import MAX_ROWS, Operand, Tiles, Weights

Judge = Callable[[Floats, Floats, Floats], Indices]
"""Takes values (outputs × rows), an error for each row and a factor on it for each output.
Returns a verdict for each row: -1 where errors of that size could change it."""

_CHUNK_BYTES = 4 * 2**20  # of the rows, or of the values, that one task holds
_KEPT_BYTES = 16 * 2**20  # of laid-out support vectors that a large batch leaves behind
_SMALL_BATCH = 256


@dataclass(frozen=True, eq=False)
class Expansion:
    """Several outputs on one set of support vectors, so that each kernel value serves them all."""

    kernel: Kernel
    support: Indices
    """Each support vector's row in the training data."""
    vectors: Any
    """A matrix. For a callable kernel, all training samples; for a precomputed one, None."""
    coefficients: sp.csr_array
    """Support vectors × outputs."""
    intercept: Floats
    _kept: dict[Any, list[tuple[Operand, Weights]]] = field(default_factory=dict, init=False)

    def values(self, X: Any, n_jobs: int | None) -> Floats:
        """Rows × outputs, in float64."""
        out = np.empty((count(X), len(self.intercept)))

        def keep(part: slice, values: Floats, errors: Floats) -> None:
            out[part] = values[:, : len(errors)].T

        self._evaluate(X, keep, n_jobs, exact=True)
        return out

    def verdicts(self, X: Any, judge: Judge, n_jobs: int | None) -> Indices:
        """What `judge` makes of the float64 values. Most rows need only float32 to tell."""
        out = self._verdicts(X, judge, n_jobs, exact=False)
        if out.min(initial=0) < 0:
            doubtful = np.flatnonzero(out < 0)
            out[doubtful] = self._verdicts(X[doubtful], judge, n_jobs, exact=True)
        return out

    def _verdicts(self, X: Any, judge: Judge, n_jobs: int | None, *, exact: bool) -> Indices:
        out = np.empty(count(X), np.int64)

        def keep(part: slice, values: Floats, errors: Floats) -> None:
            out[part] = judge(values, errors, self._coefficient_sums)

        self._evaluate(X, keep, n_jobs, exact=exact)
        return out

    @cached_property
    def weights(self) -> Any:
        """Features × outputs: the whole of a linear kernel's expansion."""
        return self.vectors.T @ self.coefficients

    @cached_property
    def _is_linear(self) -> bool:
        """Whether to predict through `weights`: not if they would be nearly all zeros."""
        return (
            self.kernel.name == "linear" and self.vectors.shape[1] < 2**20 + 8 * self.vectors.size
        )

    @cached_property
    def _coefficient_sums(self) -> Floats:
        columns, sizes = self.coefficients.indices, np.abs(self.coefficients.data)
        return np.bincount(columns, sizes, len(self.intercept)).astype(float)

    @cached_property
    def _space(self) -> Space:
        return Space(self.kernel, self.vectors)

    def _evaluate(
        self, X: Any, keep: Callable[[slice, Floats, Floats], None], n_jobs: int | None, exact: bool
    ) -> None:
        rows = count(X)
        if self.kernel.is_given or self._is_linear or not len(self.support):
            widest = count(self.vectors) if self.kernel.function else X.size // max(rows, 1)
            step = max(_SMALL_BATCH, _CHUNK_BYTES // (8 * max(widest, len(self.intercept))))
            for at in range(0, rows, step):
                values = self._multiply(X, np.arange(at, min(at + step, rows)))
                keep(slice(at, at + step), _finite(values), np.zeros(values.shape[1]))
            return

        self.kernel.check_domain(X)
        space = self._space
        tiles = space.exact if exact else space.fast
        work = tiles.cost * len(self.support) * rows
        threads = thread_count(n_jobs) if work > 2 * WORTH_A_THREAD else 1
        step = _CHUNK_BYTES // max(tiles.row_bytes, 32 * len(self.intercept), 2048)
        tasks = threads * -(-rows // (threads * max(step, _SMALL_BATCH // 4)))
        step = padded(-(-rows // tasks))
        worth_keeping = rows < _SMALL_BATCH or tiles.row_bytes * len(self.support) <= _KEPT_BYTES
        if worth_keeping and tiles.dtype not in self._kept:
            self._kept[tiles.dtype] = list(self._operands(tiles))

        def evaluate_part(at: int) -> None:
            points = space.others(X if rows <= step else X[at : at + step])
            values = self._sweep(tiles, points, team)
            if tiles is space.exact:
                keep(slice(at, at + step), _finite(values), np.zeros(len(points.norms)))
            else:
                keep(slice(at, at + step), values, space.rounding(points) * _FLOAT32_EPSILON)

        with Team(threads) as team:
            team.map(evaluate_part, range(0, rows, step))

    def _sweep(self, tiles: Tiles, points: Points, team: Team) -> Floats:
        columns = tiles.columns(np.arange(len(points.norms)), points)
        # The spare cache line keeps the outputs from competing for the same cache sets.
        values = aligned((len(self.intercept), padded(columns.size) + 8), np.float64)
        values[:] = self.intercept[:, np.newaxis]
        for rows, route in self._kept.get(tiles.dtype) or self._operands(tiles):
            tiles.sweep(rows, columns, route, values, team)
        return values

    def _operands(self, tiles: Tiles) -> Iterator[tuple[Operand, Weights]]:
        starts, targets, values = self._route
        height = int(np.clip(_CHUNK_BYTES // 8 // tiles.row_bytes, 96, MAX_ROWS))
        for first in range(0, len(self.support), height):
            index = np.arange(first, min(first + height, len(self.support)))
            yield tiles.rows(index), Weights(starts[first:], targets, values)

    @cached_property
    def _route(self) -> Weights:
        matrix = self.coefficients
        starts, targets = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return Weights(starts, targets, matrix.data.copy())

    def _multiply(self, X: Any, rows: Indices) -> Floats:
        """Outputs × rows, where no kernel function has to be evaluated."""
        sums: Any
        if not len(self.support):
            sums = np.zeros((len(rows), len(self.intercept)))
        elif self.kernel.function is not None:
            values = call(self.kernel.function, take(X, rows), self.vectors)
            sums = values[:, self.support] @ self.coefficients
        else:
            part = X if len(rows) == X.shape[0] else X[rows[0] : rows[-1] + 1]
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kernel.is_given:
                    sums = part[:, self.support] @ self.coefficients
                else:
                    sums = part @ self.weights
        sums = sums.toarray() if sp.issparse(sums) else sums
        return np.ascontiguousarray((sums + self.intercept).T)


_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise InputError("The kernel overflows on these rows. Scale them like the training data.")
    return values
