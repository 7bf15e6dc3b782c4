"""A cache of kernel rows, for kernels that cost more to compute than to read."""

from typing import Any

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import accumulate, aligned, load, padded, width
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool

READ_COST = 0.15
"""Estimated nanoseconds to read one byte of a cached row."""
_STRIP = 2048  # columns whose sums stay in the first-level cache


class RowCache:
    """Recently used rows of a square kernel matrix, in a fixed amount of memory."""

    def __init__(self, size: int, dtype: Any, budget: float) -> None:
        values = min(int(budget) // np.dtype(dtype).itemsize, size * padded(size))
        self._memory = aligned((values,), dtype)  # The system commits its pages as rows arrive.
        self.reset(size)

    def reset(self, size: int) -> None:
        """Forget every row, and serve a matrix of this size."""
        capacity = min(len(self._memory) // padded(size), size)
        self.rows = self._memory[: capacity * padded(size)].reshape(capacity, padded(size))
        self.slots = np.full(size, -1)
        """The slot of each row of the matrix, or -1."""
        self._owners = np.full(capacity, -1)
        self._used = np.zeros(capacity, np.int64)  # when last wanted; 0 once the hand has passed
        self._clock = self._hand = 0
        self.overflowed = False

    def hold_all(self) -> None:
        """The caller has filled `rows` with the whole matrix, in order."""
        self.slots[:] = self._owners[:] = np.arange(len(self.slots))

    def admit(self, wanted: Indices) -> tuple[Indices, Indices]:
        """Make room for the absent rows. Returns those to compute now, and their slots.

        If the cache cannot hold all that are wanted, some stay absent.
        """
        self._clock += 1
        new, victims = np.empty((2, len(wanted)), np.int64)
        count, self._hand, full = _admit(
            wanted, self.slots, self._owners, self._used, self._clock, self._hand, new, victims
        )
        self.overflowed |= full
        return new[:count], victims[:count]

    def add(self, wanted: Indices, weights: Floats, out: Floats, pool: ThreadPool) -> None:
        """``out += weights @ K[wanted]``, for those of the rows that are here."""
        slots, columns = self.slots[wanted], self.rows.shape[1]
        work = READ_COST * self.rows.itemsize * len(wanted) * columns
        parts = min(pool.spare + 1, int(work / WORTH_A_THREAD))
        if parts <= 1:
            add_rows(self.rows, slots, weights.copy(), 0, columns, out)
            return

        def add_part(part: int) -> None:
            start, stop = (padded(columns * edge // parts) for edge in (part, part + 1))
            add_rows(self.rows, slots.copy(), weights.copy(), start, stop, out)

        pool.map(add_part, range(parts))

    def restrict(self, kept: Indices) -> None:
        """Keep only these rows and columns, which are in increasing order."""
        old_rows, old_slots, clock = self.rows, self.slots[kept], self._clock
        survivors = np.flatnonzero(old_slots >= 0)
        survivors = survivors[np.argsort(old_slots[survivors])]
        sources, count = old_slots[survivors], len(survivors)
        used = self._used[sources]
        self.reset(len(kept))
        _compact(old_rows, sources, kept, self.rows)
        self.slots[survivors] = np.arange(count)
        self._owners[:count], self._used[:count] = survivors, used
        self._clock, self._hand = clock, count


@jit
def _admit(
    wanted: Indices,
    slots: Indices,
    owners: Indices,
    used: Indices,
    now: int,
    hand: int,
    new: Indices,
    victims: Indices,
) -> tuple[int, int, bool]:
    """The clock algorithm: a row that was wanted since the hand last came by is spared once."""
    room, count, full = len(owners), 0, False
    for row in wanted:
        if slots[row] >= 0 and used[slots[row]] != now:
            used[slots[row]] = now
            room -= 1
    for row in wanted:
        if slots[row] >= 0:
            continue
        if count == room:
            return count, hand, True
        hand %= len(owners)
        while used[hand]:
            used[hand] = now if used[hand] == now else 0
            hand = (hand + 1) % len(owners)
        if owners[hand] >= 0:
            slots[owners[hand]], full = -1, True
        slots[row], owners[hand], used[hand] = hand, row, now
        new[count], victims[count] = row, hand
        count, hand = count + 1, hand + 1
    return count, hand, full


@jit
def add_rows(
    rows: Floats, slots: Indices, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    """``out += weights @ rows[slots]`` on these columns, but for slots of -1. Spoils `slots` and
    `weights`. Four rows share a pass over the sums."""
    count = 0
    for r in range(len(slots)):
        slots[count], weights[count] = slots[r], weights[r]
        count += (slots[r] >= 0) & (weights[r] != 0)
    for at in range(start, stop, _STRIP):
        end = min(at + _STRIP, stop)
        for r in range(0, count - 3, 4):
            s0, s1, s2, s3 = slots[r], slots[r + 1], slots[r + 2], slots[r + 3]
            w0, w1, w2, w3 = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
            for j in range(at, end, width(rows)):
                k0, k1 = load(rows, (s0, j)), load(rows, (s1, j))
                k2, k3 = load(rows, (s2, j)), load(rows, (s3, j))
                accumulate(out, j, w0, k0)
                accumulate(out, j, w1, k1)
                accumulate(out, j, w2, k2)
                accumulate(out, j, w3, k3)
        for r in range(count - count % 4, count):
            for j in range(at, end, width(rows)):
                accumulate(out, j, weights[r], load(rows, (slots[r], j)))


@jit
def _compact(old: Floats, sources: Indices, kept: Indices, new: Floats) -> None:
    # The two share memory. Every value moves toward the front, so none is overwritten unread.
    for r in range(len(sources)):
        source, target = old[sources[r]], new[r]
        for j in range(len(kept)):
            target[j] = source[np.uint64(kept[j])]
        for j in range(len(kept), len(target)):
            target[j] = 0


@jit
def assemble(rows: Floats, slots: Indices, block: Indices, fresh: Floats, out: Floats) -> None:
    """``out = K[block][:, block]``. Member r is in slot ``slots[r]``; or, if that is -1, it is
    among the members whose matrix is `fresh`."""
    for r in range(len(block)):
        if slots[r] >= 0:
            source = rows[slots[r]]
            for j in range(len(block)):
                out[r, j] = source[np.uint64(block[j])]
    rank = 0
    for r in range(len(block)):
        if slots[r] < 0:
            other = 0
            for j in range(len(block)):
                out[r, j] = out[j, r] if slots[j] >= 0 else fresh[rank, other]
                other += slots[j] < 0
            rank += 1
        for j in range(len(block), out.shape[1]):
            out[r, j] = 0
