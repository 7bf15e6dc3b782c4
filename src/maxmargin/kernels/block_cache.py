"""Whole matrices of a costly kernel, put together from blocks that are each computed once.

A block above the diagonal also serves below it, and a block within one class serves all of that
class's pairs. So a class pair computes about a quarter of its values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import padded
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.tiles import Tiles

_SIDE = 640  # rows of a block, at most


def is_worth_copying(tiles: Tiles) -> bool:
    """Whether a value costs more to compute than to copy across the diagonal."""
    return tiles.cost > 0.6 * tiles.dtype.itemsize


class _Part(NamedTuple):
    rows: Indices
    span: slice
    group: int


class BlockCache:
    """Keeps blocks and layouts, up to `budget` bytes. Threads may share it: at worst, two of them
    compute the same block."""

    def __init__(self, budget: float) -> None:
        self._room = budget
        self._kept: dict[Any, Any] = {}

    def fill(self, tiles: Tiles, classes: list[Indices], out: Floats, pool: ThreadPool) -> None:
        """``out = K`` among the rows of these classes. A class has the same rows in every call."""
        parts: list[_Part] = []
        end = 0
        for group, rows in enumerate(classes):
            for index in np.array_split(rows, -(-len(rows) // _SIDE)):
                parts.append(_Part(index, slice(end, end + len(index)), group))
                end += len(index)
        for j, right in enumerate(parts):
            for left in parts[: j + 1]:
                recurs = len(classes) > 1 and left.group == right.group
                block = self._block(tiles, left.rows, right.rows, recurs, pool)
                out[left.span, right.span] = block
                if left is not right:
                    out[right.span, left.span] = block.T
        out[:, end:] = 0

    def _block(
        self, tiles: Tiles, left: Indices, right: Indices, recurs: bool, pool: ThreadPool
    ) -> Any:
        def compute() -> Floats:
            rows = self._keep((tiles.rows, left[0]), len(left) * size, lambda: tiles.rows(left))
            columns = self._keep(
                (tiles.columns, right[0]), len(right) * size, lambda: tiles.columns(right)
            )
            return tiles.matrix(rows, columns, pool)[:, : len(right)]

        size, area = tiles.row_bytes, len(left) * padded(len(right)) * tiles.dtype.itemsize
        return self._keep((tiles, left[0], right[0]), area, compute) if recurs else compute()

    def _keep(self, key: Any, size: int, make: Callable[[], Any]) -> Any:
        if key in self._kept:
            return self._kept[key]
        made = make()
        if size <= self._room and key not in self._kept:
            self._room -= size
            self._kept[key] = made
        return made
