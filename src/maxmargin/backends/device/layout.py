"""Some rows of a device's matrix, a tile at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from maxmargin._core.rows import Indices
from maxmargin.backends.device.libraries import Device

_KEPT_SHARE = 1 / 4  # of the free memory


def select(xp: Any, array: Any, rows: Any) -> Any:
    """`rows` is a slice within the array's bounds, or indices on the device."""
    return array[rows, ...] if isinstance(rows, slice) else xp.take(array, rows, axis=0)


class Layout:
    """Yields the positions of each tile's rows in `index`, and what `lay` makes of those rows.

    Tiles that are asked for again are kept, if the device has room for them all.
    """

    def __init__(
        self, device: Device, index: Indices, height: int, lay: Callable[[Any], Any], row_bytes: int
    ) -> None:
        self._device, self._lay, self._bytes = device, lay, row_bytes * len(index)
        size, first = len(index), int(index[0]) if len(index) else 0
        self.spans = [slice(at, min(at + height, size)) for at in range(0, size, height)]
        if (np.diff(index) == 1).all():
            self._rows = [slice(first + span.start, first + span.stop) for span in self.spans]
        else:
            uploaded = device.upload(index, np.int64)
            self._rows = [uploaded[span] for span in self.spans]
        self._passes, self._kept = 0, list[Any]()

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        self._passes += 1
        if self._passes == 2 and self._bytes <= _KEPT_SHARE * self._device.free_bytes():
            self._kept = [*map(self._lay, self._rows)]
        return zip(self.spans, self._kept or map(self._lay, self._rows), strict=True)
