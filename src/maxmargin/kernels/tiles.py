"""The interface of every way to evaluate a kernel in bulk, and the last step they all share.

A sweep computes K(rows, columns) one tile at a time. While a tile is still in the processor's
cache, it goes to its destination: into rows of a matrix, or into weighted sums.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from maxmargin._core.jit import generic, inline, jit, method, tuple_class, types
from maxmargin._core.rows import Floats, Indices, Matrix, compiled_form, count, entry, length
from maxmargin._core.scalars import plus
from maxmargin._core.simd import (
    accumulate,
    aligned,
    exp2,
    load,
    maximum,
    padded,
    splat,
    store,
    width,
)
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool
from maxmargin.kernels.functions import COSINE, EXPONENTIAL, LOG2_E, POWER, TANH, Formula, Kernel

MAX_ROWS = 2048
"""The most rows in one sweep. It bounds the memory of their copy."""
_SHARED_BYTES = 2**19  # of a layout that is worth a second thread
_ALONE = ThreadPool(1)


class Points:
    """The rows of `matrix`, measured from `centre`, or from the origin if that is None."""

    def __init__(self, matrix: Matrix, kernel: Kernel, centre: Floats | None, expand: bool) -> None:
        self.matrix, self.centre, self.expand = matrix, centre, expand
        if kernel.is_given:
            self.data: Any = matrix
            self.norms = np.zeros(count(matrix))
        elif kernel.is_additive:
            self.data = compiled_form(matrix)
            self.norms = _row_sums(matrix)
        else:
            self.data = compiled_form(matrix)
            self.norms = np.empty(matrix.shape[0])
            _squared_norms(self.data, np.empty(0) if centre is None else centre, self.norms)
        self.shifts = np.empty(len(self.norms))
        with np.errstate(over="ignore", invalid="ignore"):
            self.shifts[:] = kernel.shift(self.norms, expand)
        # A far outlier's kernel values are 0 either way, and -inf fits in float32.
        self.shifts[self.shifts < -1e37] = -np.inf
        self._in_float32: Floats | None = None

    def shifts_in(self, dtype: np.dtype[Any]) -> Floats:
        if dtype.itemsize == 8:
            return self.shifts
        if self._in_float32 is None:
            with np.errstate(over="ignore"):  # The error bound of such a row says as much.
                self._in_float32 = self.shifts.astype(np.float32)
        return self._in_float32


def _row_sums(X: Matrix) -> Floats:
    with np.errstate(over="ignore"):
        if isinstance(X, np.ndarray):
            return np.asarray(X.sum(axis=1, dtype=np.float64))
        rows = np.arange(X.shape[0], dtype=np.int32).repeat(np.diff(X.indptr))
        return np.bincount(rows, X.data, X.shape[0]).astype(np.float64)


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


class Weights(NamedTuple):
    """Row i does ``out[targets[e]] += values[e] * K[i]`` for e in ``starts[i]:starts[i+1]``."""

    starts: Indices
    targets: Indices
    values: Floats


class OneSum(NamedTuple):
    """``out[0] += unit * values @ K``. A tile is summed in registers, at its own precision."""

    values: Floats
    unit: float


Destination: TypeAlias = Weights | OneSum | Indices
"""Where kernel rows go. With indices, row i is stored in ``out[to[i]]``."""

_IN_ORDER = np.arange(MAX_ROWS)  # the destination of ``out[:] = K``


def one_sum(values: Floats, dtype: Any) -> OneSum:
    """The destination of ``out[0] += values @ K``, for tiles of this type."""
    unit = math.ldexp(1.0, math.frexp(np.abs(values).max())[1] - 1)  # It brings them into range.
    return OneSum((values / unit).astype(dtype, copy=False), unit)


def weighted_sums(table: Floats, dtype: Any) -> Destination:
    """The destination of ``out += table.T @ K``."""
    if table.shape[1] == 1:
        return one_sum(table[:, 0], dtype)
    rows, targets = map(np.ascontiguousarray, table.nonzero())
    return Weights(rows.searchsorted(np.arange(len(table) + 1)), targets, table[rows, targets])


class Operand(NamedTuple):
    """The rows or the columns of a sweep, in the layout that one kind of `Tiles` reads."""

    values: Any
    shifts: Floats
    size: int


class Tiles(ABC):
    """Evaluates one kernel, at one precision, between `points` and other points."""

    cost: float
    """Estimated nanoseconds for one value."""
    row_bytes = 64
    """The size of one point in an operand."""

    def __init__(self, points: Points, formula: Formula, dtype: Any) -> None:
        self.points, self.formula = points, formula
        self.dtype: np.dtype[Any] = np.dtype(dtype)

    def rows(self, index: Indices, points: Points | None = None) -> Operand:
        points = points or self.points
        shifts = points.shifts_in(self.dtype)[index]
        return Operand(self._lay_rows(points, index), shifts, len(index))

    def columns(
        self, index: Indices, points: Points | None = None, pool: ThreadPool | None = None
    ) -> Operand:
        points = points or self.points
        shifts = np.zeros(padded(len(index)), self.dtype)
        shifts[: len(index)] = points.shifts_in(self.dtype)[index]
        if pool is None or len(index) * self.row_bytes < _SHARED_BYTES:
            pool = _ALONE
        return Operand(self._lay_columns(points, index, pool), shifts, len(index))

    def matrix(self, rows: Operand, columns: Operand, pool: ThreadPool, out: Any = None) -> Floats:
        """K(rows, columns), with padded rows. It is written to `out`, if that is given."""
        K: Floats = aligned((rows.size, padded(columns.size)), self.dtype) if out is None else out
        self.sweep(rows, columns, _IN_ORDER, K, pool)
        return K

    @abstractmethod
    def sweep(
        self, rows: Operand, columns: Operand, to: Destination, out: Floats, pool: ThreadPool
    ) -> None:
        """Send K(rows, columns) to `out`, which is at least `padded(columns.size)` wide."""

    @abstractmethod
    def _lay_rows(self, points: Points, index: Indices) -> Any: ...

    @abstractmethod
    def _lay_columns(self, points: Points, index: Indices, pool: ThreadPool) -> Any: ...


class StripTiles(Tiles):
    """Tiles whose sums over features come from one call for each strip of `grain` columns."""

    grain: int
    """Columns in a strip."""
    height = 64
    """Rows in a tile."""

    def _lay_columns(self, points: Points, index: Indices, pool: ThreadPool) -> list[Any]:
        starts = range(0, len(index), self.grain)
        return pool.map(lambda at: self._lay_strip(points, index[at : at + self.grain]), starts)

    def sweep(
        self, rows: Operand, columns: Operand, to: Destination, out: Floats, pool: ThreadPool
    ) -> None:
        def sweep_part(part: tuple[int, range]) -> None:
            at, firsts = part
            strip, count = columns.values[at // self.grain], min(self.grain, columns.size - at)
            tile = aligned((min(self.height, rows.size), padded(count)), self.dtype)
            tile[:, count:] = 0
            for first in firsts:
                pool.check()
                sums = tile[: rows.size - first]
                self._sum(rows.values, first, strip, sums)
                _finish_tile(self.formula, sums, rows.shifts, first, columns.shifts, at, to, out)

        firsts, starts = range(0, rows.size, self.height), range(0, columns.size, self.grain)
        worthwhile = self.cost * rows.size * columns.size > 4 * WORTH_A_THREAD
        # Weighted sums of different rows land in the same place, so only columns can be shared out.
        splits = min(pool.spare + 1, len(firsts)) if isinstance(to, np.ndarray) else 1
        parts = [(at, firsts[split::splits]) for at in starts for split in range(splits)]
        pool.map(sweep_part, parts, None if worthwhile else 1)

    def _lay_strip(self, points: Points, index: Indices) -> Any:
        """By default, a strip has the layout of rows."""
        return self._lay_rows(points, index)

    @abstractmethod
    def _sum(self, rows: Any, first: int, strip: Any, tile: Floats) -> None:
        """Fill `tile` with the sums of the rows from `first` on against `strip`."""


@method
def term(formula: Formula, x: Any, z: Any) -> Any:
    raise TypeError("term() runs only in compiled code")


@inline
def curve(formula: Formula, sums: Any, shifts: Any, own: float) -> Any:
    """Kernel values from a vector of sums over features, its columns' shifts, and its row's."""
    argument = formula.scale * sums + (shifts + own)
    if formula.curve == EXPONENTIAL:
        return exp2(argument)
    if formula.curve == TANH:
        rising = exp2(maximum(argument * (-2 * LOG2_E), -64) * -1)
        return 1 - 2 / (rising + 1)
    if formula.curve != POWER:
        return sums * shifts * own if formula.curve == COSINE else sums / (shifts + own - sums)
    value = argument * 0 + 1
    degree = formula.degree
    while degree:
        if degree & 1:
            value = value * argument
        argument = argument * argument
        degree >>= 1
    return value


@generic
def finish(
    formula: Any,
    tile: Any,
    row_shifts: Any,
    first: Any,
    column_shifts: Any,
    at: Any,
    to: Any,
    out: Any,
) -> Any:
    """Turn the sums of rows `first`... and columns `at`... into kernel values, and send them."""

    def keep(formula, tile, row_shifts, first, column_shifts, at, to, out):  # type: ignore[no-untyped-def]
        for i in range(len(tile)):
            own, slot = row_shifts[np.uint64(first + i)], to[np.uint64(first + i)]
            for j in range(0, tile.shape[1], width(tile)):
                values = curve(formula, load(tile, (i, j)), load(column_shifts, at + j), own)
                store(out, (slot, at + j), values)

    def spread(formula, tile, row_shifts, first, column_shifts, at, to, out):  # type: ignore[no-untyped-def]
        for i in range(len(tile)):
            row = np.uint64(first + i)
            own, start, end = row_shifts[row], to.starts[row], to.starts[first + i + 1]
            for j in range(0, tile.shape[1], width(tile)):
                values = curve(formula, load(tile, (i, j)), load(column_shifts, at + j), own)
                for e in range(np.uint64(start), np.uint64(end)):
                    accumulate(out, (to.targets[e], at + j), to.values[e], values)

    def add(formula, tile, row_shifts, first, column_shifts, at, to, out):  # type: ignore[no-untyped-def]
        for j in range(0, tile.shape[1], width(tile)):
            shifts, total = load(column_shifts, at + j), splat(tile, 0)
            for i in range(len(tile)):
                row = np.uint64(first + i)
                values = curve(formula, load(tile, (i, j)), shifts, row_shifts[row])
                total = total + to.values[row] * values
            accumulate(out, (0, at + j), to.unit, total)

    if isinstance(to, types.Array):
        return keep
    return add if tuple_class(to) is OneSum else spread


@jit
def _finish_tile(
    formula: Formula,
    tile: Floats,
    row_shifts: Floats,
    first: int,
    column_shifts: Floats,
    at: int,
    to: Destination,
    out: Floats,
) -> None:
    finish(formula, tile, row_shifts, first, column_shifts, at, to, out)
