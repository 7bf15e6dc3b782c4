"""The interface of every way to evaluate a kernel in bulk, and the last step they all share.

A sweep computes K(rows, columns) one tile at a time, and sends each tile on its route while it is
still in the processor's cache: into rows of a matrix, or into weighted sums.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.extending import overload

from maxmargin._core.jit import INLINE, inline, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import accumulate, aligned, load, padded, store, width
from maxmargin._core.threads import WORTH_A_THREAD, Team
from maxmargin.kernels.functions import Formula, curve
from maxmargin.kernels.points import Points

MAX_ROWS = 2048
"""The most rows in one sweep. It bounds the memory of their copy."""


class Weights(NamedTuple):
    """Row i does ``out[targets[e]] += values[e] * K[i]`` for e in ``starts[i]:starts[i+1]``."""

    starts: Indices
    targets: Indices
    values: Floats


Route: TypeAlias = Weights | Indices
"""Where kernel rows go. With indices, row i is stored in ``out[route[i]]``."""

_COUNTING = np.arange(MAX_ROWS + 1)
_ZEROS = np.zeros(MAX_ROWS, np.int64)


def one_sum(values: Floats) -> Weights:
    """The route of ``out[0] += values @ K``."""
    return Weights(_COUNTING, _ZEROS, values)


def in_order() -> Indices:
    """The route of ``out[:] = K``."""
    return _COUNTING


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
        shifts = points.shifts[index].astype(self.dtype, copy=False)
        return Operand(self._lay_rows(points, index), shifts, len(index))

    def columns(self, index: Indices, points: Points | None = None) -> Operand:
        points = points or self.points
        shifts = np.zeros(padded(len(index)), self.dtype)
        shifts[: len(index)] = points.shifts[index]
        return Operand(self._lay_columns(points, index), shifts, len(index))

    @abstractmethod
    def sweep(self, rows: Operand, columns: Operand, route: Route, out: Floats, team: Team) -> None:
        """Send K(rows, columns) to `out`, which is at least `padded(columns.size)` wide."""

    @abstractmethod
    def _lay_rows(self, points: Points, index: Indices) -> Any: ...

    @abstractmethod
    def _lay_columns(self, points: Points, index: Indices) -> Any: ...


class StripTiles(Tiles):
    """Tiles whose sums over features come from one call for each strip of `grain` columns."""

    grain: int
    """Columns in a strip."""
    height = 64
    """Rows in a tile."""

    def _lay_columns(self, points: Points, index: Indices) -> list[Any]:
        starts = range(0, len(index), self.grain)
        return [self._lay_strip(points, index[at : at + self.grain]) for at in starts]

    def sweep(self, rows: Operand, columns: Operand, route: Route, out: Floats, team: Team) -> None:
        def sweep_part(part: tuple[int, range]) -> None:
            at, firsts = part
            strip, count = columns.values[at // self.grain], min(self.grain, columns.size - at)
            tile = aligned((min(self.height, rows.size), padded(count)), self.dtype)
            tile[:, count:] = 0
            for first in firsts:
                team.check()
                sums = tile[: rows.size - first]
                self._sum(rows.values, first, strip, sums)
                _finish_tile(self.formula, sums, rows.shifts, first, columns.shifts, at, route, out)

        firsts, starts = range(0, rows.size, self.height), range(0, columns.size, self.grain)
        worthwhile = self.cost * rows.size * columns.size > 4 * WORTH_A_THREAD
        # Weighted sums of different rows land in the same place, so only columns can be shared out.
        splits = 1 if isinstance(route, Weights) else min(team.spare + 1, len(firsts))
        parts = [(at, firsts[split::splits]) for at in starts for split in range(splits)]
        team.map(sweep_part, parts, None if worthwhile else 1)

    @abstractmethod
    def _lay_strip(self, points: Points, index: Indices) -> Any: ...

    @abstractmethod
    def _sum(self, rows: Any, first: int, strip: Any, tile: Floats) -> None:
        """Fill `tile` with the sums of the rows from `first` on against `strip`."""


def _send(route: Route, i: int, out: Floats, column: int, values: Any) -> None:
    raise TypeError("_send() runs only in compiled code")


@overload(_send, jit_options=INLINE)
def _send_by_route(route, i, out, column, values):  # type: ignore[no-untyped-def]
    def keep(route, i, out, column, values):  # type: ignore[no-untyped-def]
        store(out, (route[i], column), values)

    def add(route, i, out, column, values):  # type: ignore[no-untyped-def]
        for e in range(route.starts[i], route.starts[i + 1]):
            accumulate(out, (route.targets[e], column), route.values[e], values)

    return keep if isinstance(route, types.Array) else add


@inline
def finish(
    formula: Formula,
    tile: Floats,
    row_shifts: Floats,
    first: int,
    column_shifts: Floats,
    at: int,
    route: Route,
    out: Floats,
) -> None:
    """Turn the sums of rows `first`... and columns `at`... into kernel values, and send them."""
    for i in range(tile.shape[0]):
        for j in range(0, tile.shape[1], width(tile)):
            shifts = load(column_shifts, at + j) + row_shifts[first + i]
            _send(route, first + i, out, at + j, curve(formula, load(tile, (i, j)), shifts))


_finish_tile = jit(finish.py_func)  # type: ignore[attr-defined]
