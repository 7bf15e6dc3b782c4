"""The kernel matrix of one training problem, as the solver sees it: blocks and products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin._core.threads import LONGEST_CALL, ThreadPool
from maxmargin.kernels.block_cache import BlockCache, is_worth_copying
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.row_cache import READ_COST, RowCache, assemble
from maxmargin.kernels.tiles import MAX_ROWS, Destination, Operand, Tiles, one_sum, weighted_sums

_SMALL = 320  # Up to this many rows, float32 saves less than its recheck costs.
_STILL_MOVING = 128  # a guess at how many rows change after a restriction
_CHEAP = 5e5  # nanoseconds of a whole matrix that the rounds it spares would cost too
_MUCH = 0.3  # the share of support vectors from which a whole matrix is cheaper than their rows
_WHOLE_BYTES = 24 * 2**20
_COPY_BYTES = 8 * 2**20  # of one operand that `product` lays out


def is_worth_caching(tiles: Tiles) -> bool:
    """A row is read again a few times at best, and its first write faults in fresh pages."""
    return tiles.cost > 5 * READ_COST * tiles.dtype.itemsize


def zero_sums(outputs: int, columns: int) -> Floats:
    """The array to which sweeps add weighted sums of kernel rows. Its own rows are padded."""
    sums = aligned((outputs, padded(columns)), np.float64)
    sums[:] = 0
    return sums


def norm(vector: Floats) -> float:
    """The Euclidean length, without overflow."""
    largest = float(np.abs(vector).max(initial=0)) or 1.0
    return largest * math.sqrt(np.square(vector / largest).sum())


class Gram:
    """K among the rows `index` of a plan. It is never stored whole unless the cache holds it.

    `block` and `update` work on the *active* rows, and take positions among them. A `shared`
    matrix serves several solves in turn, and so guards its cache.
    """

    def __init__(
        self,
        plan: KernelPlan,
        index: Indices,
        pool: ThreadPool,
        cache_bytes: float,
        *,
        shared: bool = False,
    ) -> None:
        self.plan, self.index, self.pool = plan, index, pool
        self._cache_bytes, self._shared, self._started = cache_bytes, shared, False
        self._tiles = plan.exact
        self._active = index
        self._columns: Operand | None = None
        self._cache: RowCache | None = None
        self._held: RowCache | None = None  # for `hold`, if there is no other cache
        self._matrix: Floats | None = None
        self.known: tuple[Floats, Floats] | None = None
        """Some coefficients and their float64 product, from which `product` may set out."""
        self._pair: tuple[BlockCache, list[Indices]] | None = None
        self.check: Callable[[], None] = lambda: None
        """Is called between the parts of a long product, and may end it by raising."""
        self.support_share = 0.0
        """Of the rows: as many are expected to become support vectors."""
        self.work = 0.0
        """Estimated nanoseconds of all updates so far."""

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self._tiles.dtype

    @property
    def is_exact(self) -> bool:
        return self._tiles is self.plan.exact

    @property
    def spare_bytes(self) -> float:
        """Of those allowed for a cache."""
        most = len(self.index) ** 2 * self.dtype.itemsize if self._cache else 0
        return max(self._cache_bytes - most, 0.0)

    @property
    def value_cost(self) -> float:
        """Estimated nanoseconds to compute a value in float64."""
        return self.plan.exact.cost

    @property
    def errors(self) -> Floats:
        """For each row, a bound on the error of the values that `block` and `update` use."""
        return self.plan.errors[self.index] * float(np.finfo(self.dtype).eps)

    def noise(self, coefficients: Floats) -> float:
        """The likely error of a support vector's Kc, in units of the machine epsilon."""
        support = coefficients.nonzero()[0]
        factors = self.plan.error_factors[self.index[support]]
        typical = self.plan.typical_value * float(factors.sum()) / max(len(support), 1)
        return typical * norm(coefficients[support] * factors)

    def gradient(self, dual: Any) -> Any:
        """A `svm.solver.resident.Gradient`, if Kc is to stay with the rows; otherwise None."""
        return None

    def start(self) -> None:
        """Begin a solve, with all rows active. What an earlier solve laid out or cached is kept."""
        if self._active is not self.index:
            self.activate(np.arange(len(self.index)))
        if not self._started:
            self.set_precision(exact=len(self.index) <= _SMALL)

    def set_precision(self, *, exact: bool) -> None:
        self._tiles = self.plan.exact if exact else self.plan.fast
        self._columns = self._cache = self._held = self._matrix = None
        if is_worth_caching(self._tiles) or self._is_kept_whole():
            self._cache = RowCache(len(self.index), self.dtype, self._cache_bytes)
        self._started = True

    def _is_kept_whole(self) -> bool:
        """Over many solves, reading a small matrix beats even a cheap kernel."""
        size = len(self.index) * padded(len(self.index)) * self.dtype.itemsize
        is_slower = self._tiles.cost > READ_COST * self.dtype.itemsize
        return self._shared and is_slower and size <= min(self._cache_bytes, _WHOLE_BYTES)

    def join(self, block_cache: BlockCache, first: int) -> None:
        """Share pieces of the `matrix` with other class pairs. One class has the `first` rows."""
        self._pair = block_cache, [self.index[:first], self.index[first:]]

    @property
    def fits_whole(self) -> bool:
        """Whether `matrix` may be called."""
        rows = len(self.index)
        size = rows * padded(rows) * self.dtype.itemsize
        return self._active is self.index and rows <= MAX_ROWS and size <= self._cache_bytes

    def is_worth_whole(self, support: int) -> bool:
        """Whether `matrix` is cheap, or a solution with this many rows will need much of it."""
        rows = len(self.index)
        if self._matrix is not None or rows * rows * self._tiles.cost <= _CHEAP:
            return True
        return max(support / rows, self.support_share) > _MUCH

    def matrix(self) -> Floats:
        """All of K, padded with finite values. It lies in the cache, so `restrict` spoils it."""
        if self._matrix is None:
            tiles, everyone = self._tiles, np.arange(len(self.index))
            self._cache = None
            cache = RowCache(len(everyone), self.dtype, self._cache_bytes)
            if is_worth_copying(tiles) and not self.plan.kernel.is_given:
                block_cache, classes = self._pair or (BlockCache(self._cache_bytes), [self.index])
                block_cache.fill(tiles, classes, cache.rows, self.pool)
            else:
                self._fill(tiles, everyone, everyone, cache.rows)
            cache.hold_all()
            self._cache, self._matrix = cache, cache.rows
        return self._matrix

    @property
    def gains_by_sampling(self) -> bool:
        """Whether `update` costs a kernel value for each row, every time that a variable moves."""
        is_plain = type(self) is Gram and not self.plan.is_local
        return is_plain and not (
            self._cache and (self._shared or 4 * self.rows_at_hand > len(self.index))
        )

    @property
    def rows_at_hand(self) -> int:
        """How many rows `hold` has room for."""
        if self._cache:
            return len(self._cache.rows)
        size = len(self._active)
        return min(int(self._held_bytes // (padded(size) * self.dtype.itemsize)), size)

    @property
    def _held_bytes(self) -> float:
        return min(self._cache_bytes, _WHOLE_BYTES) if self._started and not self.plan.remote else 0

    def hold(self, positions: Indices) -> RowCache:
        """A cache that has these rows, even if `update` would rather compute them again."""
        if not (cache := self._cache or self._held):
            cache = self._held = RowCache(len(self._active), self.dtype, self._held_bytes)
        if len(positions):
            self._fetch(cache, positions)
        return cache

    def activate(self, rows: Indices) -> None:
        self._active = self.index if len(rows) == len(self.index) else self.index[rows]
        self._columns = self._held = self._matrix = None
        if self._cache:
            self._cache.reset(len(rows))

    def restrict(self, kept: Indices) -> None:
        """Keep these positions active, and whatever is cached of them."""
        self._active = self._active[kept]
        self._columns = self._held = self._matrix = None
        if self._cache:
            self._cache.restrict(kept)

    def restriction_cost(self, kept: int, shrunk: int) -> float:
        """Estimated nanoseconds that `restrict` costs."""
        cost = 1500e3 + kept * (60 + 100 * self._tiles.cost)
        if self._cache and not self._cache.overflowed:
            # The shrunk rows' values must later be computed, where the cache would have had them.
            return math.inf if self._shared else cost + shrunk * _STILL_MOVING * self._tiles.cost
        return cost

    def exact_block(self, positions: Indices, others: Indices | None = None) -> Floats:
        """K among the `positions`, or between them and the `others`."""
        others = positions if others is None else others
        out = aligned((len(positions), padded(len(others))), np.float64)
        self._fill(self.plan.exact, positions, others, out)
        return np.ascontiguousarray(out[:, : len(others)])

    def diagonal(self) -> Floats:
        """Of K, in float64. Every row must be active."""
        kernel, rows = self.plan.kernel, np.arange(len(self.index))
        if kernel.is_given:
            pieces = np.array_split(rows, 1 + len(rows) // 64)
            return np.concatenate([self.exact_block(piece).diagonal() for piece in pieces])
        with np.errstate(over="ignore"):
            return np.asarray(kernel.diagonal(self.plan.points.norms[self.index]) + 0.0 * rows)

    def block(self, positions: Indices, out: Floats) -> None:
        """``out = K[positions][:, positions]``, padded with finite values."""
        cache = self._cache
        if cache is None:
            self._fill(self._tiles, positions, positions, out)
            return
        # Whole rows are wasted on members that do not move, but spare a small matrix a sweep.
        if len(self._active) < 1500:
            self._fetch(cache, positions)
        slots = cache.slots[positions]
        uncached, fresh = positions[slots < 0], out
        if len(uncached):
            fresh = aligned((len(uncached), padded(len(uncached))), self.dtype)
            self._fill(self._tiles, uncached, uncached, fresh)
        assemble(cache.rows, slots, positions, fresh, out)

    def _fill(self, tiles: Tiles, positions: Indices, others: Indices, out: Floats) -> None:
        index = self._active[positions]
        if not len(index):
            return
        columns = tiles.columns(self._active[others], None, self.pool)
        for at in range(0, len(index), MAX_ROWS):
            tiles.matrix(tiles.rows(index[at : at + MAX_ROWS]), columns, self.pool, out[at:])

    def update(self, positions: Indices, changes: Floats, out: Floats) -> None:
        """``out += changes @ K[positions]``."""
        tiles, size = self._tiles, len(self._active)
        if cache := self._cache:
            self._fetch(cache, positions)
            cache.add(positions, changes, out, self.pool)
            self.work += size * len(positions) * tiles.dtype.itemsize * READ_COST
            if not cache.overflowed:
                return
            left_out = cache.slots[positions] < 0
            positions, changes = positions[left_out], changes[left_out]
        if len(positions):
            self._sweep(positions, one_sum(changes, tiles.dtype), out[np.newaxis])
            self.work += size * len(positions) * tiles.cost

    def update_all(self, positions: Indices, changes: Floats, out: Floats) -> None:
        """``out += K[positions].T @ changes``, with a column for each of several outputs."""
        sums = zero_sums(changes.shape[1], len(self._active))
        for first in range(0, len(positions), 256):
            rows, part = positions[first : first + 256], changes[first : first + 256]
            if self._cache:
                for k in np.flatnonzero(part.any(axis=0)):
                    moved = part[:, k].nonzero()[0]
                    self.update(rows[moved], part[moved, k], sums[k])
            else:
                self._sweep(rows, weighted_sums(part, self.dtype), sums)
        out += sums[:, : len(out)].T

    def _fetch(self, cache: RowCache, positions: Indices) -> None:
        if self._matrix is not None:
            return
        new, slots = cache.admit(positions)
        if len(new):
            self._sweep(new, slots, cache.rows)
            # While the cache has room, shrinking would only put this work off.
            self.work += cache.overflowed * len(self._active) * len(new) * self._tiles.cost

    def _sweep(self, positions: Indices, destination: Destination, out: Floats) -> None:
        if self._columns is None:
            self._columns = self._tiles.columns(self._active, None, self.pool)
        rows = self._tiles.rows(self._active[positions])
        self._tiles.sweep(rows, self._columns, destination, out, self.pool)

    def change(self, coefficients: Floats) -> Floats:
        """``K @ coefficients``, through the cache. Every row must be active."""
        out = zero_sums(1, len(self.index)).ravel()
        support = coefficients.nonzero()[0]
        for first in range(0, len(support), 256):
            self.check()
            part = support[first : first + 256]
            self.update(part, coefficients[part], out)
        return out[: len(self.index)]

    def product(self, beta: Floats, rows: Indices, *, exact: bool = False) -> Floats:
        """``(K @ beta)[rows]``, for any rows, active or not."""
        values: Floats | float = 0.0
        if self.known and np.count_nonzero(change := beta - self.known[0]) < np.count_nonzero(beta):
            beta, values = change, self.known[1][rows]
        is_whole = self._active is self.index and len(rows) == len(self.index)
        if self._shared and self._cache and is_whole and not exact:  # Later solves want these rows.
            return np.asarray(values + self.change(beta)[rows])
        tiles = self.plan.exact if exact else self._tiles
        return np.asarray(values + self.products(beta[:, np.newaxis], rows, tiles)[0])

    def products(self, table: Floats, rows: Indices, tiles: Tiles) -> Floats:
        """``table.T @ K[:, rows]``. The columns of the table share one sweep."""
        support = np.flatnonzero(table.any(axis=1))
        result = np.zeros((table.shape[1], len(rows)))
        if not len(support):
            return result
        step = max(256, _COPY_BYTES // tiles.row_bytes)
        columns_cost = max(min(step, len(rows)), 1) * tiles.cost
        height = min(step, MAX_ROWS, max(256, int(4 * LONGEST_CALL / columns_cost) // 256 * 256))
        for at in range(0, len(rows), step):
            columns = tiles.columns(self.index[rows[at : at + step]], None, self.pool)
            out = zero_sums(len(result), columns.size)
            for first in range(0, len(support), height):
                self.check()
                part = support[first : first + height]
                destination = weighted_sums(table[part], tiles.dtype)
                tiles.sweep(tiles.rows(self.index[part]), columns, destination, out, self.pool)
            result[:, at : at + step] = out[:, : columns.size]
        return result
