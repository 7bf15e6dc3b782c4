"""From the numbers of rows to their places in the shards, and back."""

from typing import Any

import numpy as np

from maxmargin._core.rows import Indices

MESSAGE_BYTES = 8 * 2**20
"""Of the rows that pass through the client at a time."""


class Places:
    """A shard is its chunks, one after another."""

    def __init__(self, sizes: list[int], homes: list[int]) -> None:
        self._ends, self._homes = np.cumsum(sizes), np.array(homes, np.int16)
        self.rows, self.counts = int(self._ends[-1]), np.zeros(max(homes) + 1, np.int64)
        self._shifts = np.empty(len(sizes), np.int64)
        for at, (size, home) in enumerate(zip(sizes, homes, strict=True)):
            self.counts[home] += size
            self._shifts[at] = self.counts[home] - self._ends[at]

    def sort(self, rows: Indices) -> tuple[Indices, dict[int, Indices]]:
        """The order of the rows by shard and place, and their places in each shard that has any."""
        chunks = self._ends.searchsorted(rows, "right")
        homes, local = self._homes[chunks], rows + self._shifts[chunks]
        order = np.argsort(homes * np.int64(self.rows) + local, kind="stable")
        sizes = np.bincount(homes, minlength=len(self.counts))
        parts = np.split(local[order], sizes.cumsum()[:-1])
        return order, {k: part for k, part in enumerate(parts) if len(part)}


class Selection:
    """Distinct rows in any order; None is all. A shard learns of its own as one bit for each."""

    def __init__(self, places: Places, rows: Indices | None) -> None:
        self._order, local = places.sort(np.arange(places.rows) if rows is None else rows)
        self._cuts = np.cumsum([len(own) for own in local.values()])[:-1]
        self.chosen: dict[int, bytes | None] = {}
        for k, own in local.items():
            marks = np.zeros(places.counts[k], bool)
            marks[own] = True
            self.chosen[k] = None if len(own) == len(marks) else np.packbits(marks).tobytes()

    def divided(self, values: Any) -> list[Any]:
        """A value for each row becomes an array for each shard."""
        return np.split(values[self._order], self._cuts)

    def merged(self, parts: list[Any]) -> Any:
        """The inverse of `divided`."""
        out = np.empty((len(self._order), *parts[0].shape[1:]), parts[0].dtype)
        for rows, part in zip(np.split(self._order, self._cuts), parts, strict=True):
            out[rows] = part
        return out
