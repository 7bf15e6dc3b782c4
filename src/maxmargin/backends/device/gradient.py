"""The `Gradient` of a dual problem on a device, and the search for its worst violators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.backends.device.libraries import Device
from maxmargin.svm.problem import Dual


class DeviceGradient:
    """See `svm.solver.resident.Gradient`. Indices travel as float64, which holds them exactly, so
    that each method needs one transfer in each direction."""

    def __init__(self, device: Device, dual: Dual, image: Callable[[Indices, Floats], Any]) -> None:
        """`image` gives the change in Kc, from changes in some rows' coefficients."""
        self._device, self._xp, self._image = device, device.xp, image
        self._linear, self._lower, self._upper = map(device.upload, dual[:3])
        self._groups = [device.upload(dual.group == k) for k in range(1 + int(dual.group.any()))]
        self._numbers = self._xp.arange(dual.beta.size, dtype=self._xp.float64, device=device.place)

    def load(self, beta: Floats, Kc: Floats) -> None:
        self._beta, self._Kc = self._device.upload(beta), self._device.upload(Kc)

    def fetch(self) -> Floats:
        return self._device.download(self._Kc)

    def move(self, variables: Indices, beta: Floats, rows: Indices, changes: Floats) -> None:
        xp, order = self._xp, np.argsort(variables)
        # The standard cannot assign to indices, so every variable looks itself up in the block.
        table = self._device.upload([variables[order], beta[order]], float)
        places = xp.searchsorted(table[0, : len(order) - 1], self._numbers)
        found, values = (xp.reshape(xp.take(table[k, :], places), self._beta.shape) for k in (0, 1))
        is_member = found == xp.reshape(self._numbers, found.shape)
        self._beta = xp.where(is_member, values, self._beta)
        if len(rows):
            self._Kc += self._image(rows, changes)

    def worst(self, count: int, rows: Indices) -> tuple[Indices, Floats]:
        xp, copies = self._xp, self._beta.shape[1]
        g, parts = self._Kc[:, None] + self._linear, [self._device.upload(rows, np.int64)]
        count = min(count, self._numbers.shape[0])
        for key, can_move in ((g, self._beta < self._upper), (-g, self._beta > self._lower)):
            for group in self._groups:
                keys = xp.reshape(xp.where(can_move & group, key, xp.inf), (-1,))
                parts.append(xp.argsort(keys)[:count] // copies)
        chosen = xp.concat(parts)
        both = xp.stack([xp.astype(chosen, xp.float64), xp.take(self._Kc, chosen)])
        found, values = self._device.download(both)
        return found.astype(np.int64), values

    def gap(self, thresholds: tuple[float, float]) -> float:
        xp, g = self._xp, self._Kc[:, None] + self._linear
        excess = xp.where(self._groups[0], g - float(thresholds[0]), g - float(thresholds[1]))
        room = self._beta - xp.where(excess > 0, self._lower, self._upper)
        return float(self._device.download(xp.sum(excess * room)))
