"""The `DeviceRows` of an array: X as the user gave it, which is widened a tile at a time."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import DeviceRows
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.device import prediction
from maxmargin.backends.device.design import DeviceDesign
from maxmargin.backends.device.gram import DevicePlan
from maxmargin.backends.device.layout import Layout, select
from maxmargin.backends.device.libraries import Device
from maxmargin.backends.device.tiles import DevicePoints
from maxmargin.kernels.tiles import MAX_ROWS

_TILE_SHARE = 1 / 32  # of the free memory. A kernel's formula holds about six tiles at once.
_LEAST_TILE, _LARGEST_TILE = 2**15, 2**28  # bytes
_MOVED_SHARE = 0.8  # of the free memory, that X may take
_HOST_TILE = 2**22  # values


class ArrayRows(DeviceRows):
    dtype = np.dtype(np.float64)
    """Of its tiles."""

    def __init__(self, device: Device, array: Any, host: Matrix | None = None) -> None:
        """A `host` has the same rows, and spares their downloads."""
        self.device, self._steps = device, list[tuple[Any, Any]]()
        self._hold(array, host)
        tile = min(max(_TILE_SHARE * device.free_bytes(), _LEAST_TILE), _LARGEST_TILE)
        self.tile_values = int(tile) // 8
        self.width = max(min(MAX_ROWS, math.isqrt(self.tile_values), self._rows_in_a_tile), 1)
        """The most columns in a tile of a kernel matrix."""
        self.height = max(min(self.tile_values // self.width, self._rows_in_a_tile), 1)
        """The most rows in a tile of X, or of a kernel matrix."""

    def _hold(self, array: Any, host: Matrix | None) -> None:
        self._array, self._host, self.is_dense = array, host, not sp.issparse(host)
        self.shape = int(array.shape[0]), int(array.shape[1])
        self.size = self.shape[0] * self.shape[1]

    @property
    def _rows_in_a_tile(self) -> int:
        return self.tile_values // self.shape[1]

    @classmethod
    def given(cls, device: Device, array: Any) -> Self:
        """Of a user's array, which is checked here."""
        xp, array = device.xp, device.plain(array)
        if array.ndim != 2 or 0 in array.shape:
            raise InputError(
                "X must be rows × features, with at least one of each; got an array of shape "
                f"{tuple(array.shape)}."
            )
        if xp.isdtype(array.dtype, "complex floating"):
            raise InputError("Complex data not supported.")
        device.require_float64()
        X = cls(device, array)
        if not X._reduced(lambda tile: xp.all(xp.isfinite(tile))).all():
            raise InputError("Input X contains NaN or infinity.")
        return X

    @classmethod
    def moved(cls, device: Device, X: Matrix, title: str = "X") -> Self:
        """Of a checked matrix on the host. Sparse rows are made dense a tile at a time."""
        (rows, features), xp = X.shape, device.xp
        size, free = rows * features * X.dtype.itemsize, device.free_bytes()
        if size > _MOVED_SHARE * free:
            reason = " A device holds sparse rows as dense ones." * sp.issparse(X)
            raise InputError(
                f"{title} would take {size / 1e6:,.0f} MB on the device, which has "
                f"{free / 1e6:,.0f} MB free.{reason} Use the CPU, or fewer rows."
            )
        array = xp.empty(X.shape, dtype=getattr(xp, X.dtype.name), device=device.place)
        step = max(min(_HOST_TILE, int(_TILE_SHARE * free) // 8) // features, 1)
        for span in (slice(at, min(at + step, rows)) for at in range(0, rows, step)):
            array[span, :] = device.upload(X[span].toarray() if sp.issparse(X) else X[span])
        return cls(device, array, X)

    @cached_property
    def has_true_float32(self) -> bool:
        """It is asked anew in each call by the user, who may change it at any time."""
        return self.device.has_true_float32()

    def read(self, rows: Any) -> Any:
        """A tile in float64, which may be a view of X. See `select`."""
        xp = self.device.xp
        tile = xp.astype(select(xp, self._array, rows), xp.float64, copy=False)
        for shift, scale in self._steps:
            tile = tile if shift is None else tile - shift
            tile = tile if scale is None else tile / scale
        return tile

    def layout(self, index: Indices | None = None, height: int | None = None) -> Layout:
        index = np.arange(self.shape[0]) if index is None else index
        return Layout(self.device, index, height or self.height, self.read, 8 * self.shape[1])

    def _reduced(self, function: Callable[[Any], Any]) -> Any:
        """On the host: the function's number for each tile."""
        with np.errstate(all="ignore"):
            results = [function(tile) for _, tile in self.layout()]
        return self.device.download(self.device.xp.stack(results))

    def standardised(self, shift: Floats | None, scale: Floats | None) -> Self:
        """(X − shift) / scale, without a copy."""
        other, upload = copy.copy(self), self.device.upload
        shift, scale = (None if own is None else upload(own, float) for own in (shift, scale))
        other._steps = [*self._steps, (shift, scale)]
        other._hold(self._array, None)
        return other

    def __sub__(self, centre: Floats) -> Self:
        return self.standardised(centre, None)

    def subset(self, rows: slice | Indices) -> Self:
        if isinstance(rows, slice):
            chosen = slice(*rows.indices(self.shape[0]))
        else:
            chosen = self.device.upload(rows, np.int64)
        other = copy.copy(self)
        other._hold(select(self.device.xp, self._array, chosen), None)
        return other

    def __getitem__(self, rows: Any) -> Matrix:
        if self._host is not None:
            return self._host[rows]
        xp, dtype = self.device.xp, self._array.dtype
        is_single = xp.isdtype(dtype, "real floating") and dtype != xp.float64 and not self._steps
        out = np.empty((len(rows), self.shape[1]), np.float32 if is_single else np.float64)
        for span, tile in self.layout(np.asarray(rows, np.int64)):
            out[span] = self.device.download(xp.astype(tile, xp.float32) if is_single else tile)
        return out

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The function runs on the host, to which each tile is copied in turn."""
        tiles = (np.arange(span.start, span.stop) for span in self.layout().spans)
        return [function(self[rows], *arguments) for rows in tiles]

    def by_row(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return np.concatenate(self.each(function, *arguments))

    def min(self) -> float:
        return float(self._reduced(self.device.xp.min).min())

    def mean_row(self) -> Floats:
        with np.errstate(all="ignore"):
            total = sum(self.device.xp.sum(tile, axis=0) for _, tile in self.layout())
        return np.asarray(self.device.download(total) / self.shape[0])

    def variance(self) -> float:
        xp = self.device.xp
        with np.errstate(all="ignore"):
            mean = float(self.mean_row().mean())
            squares = self._reduced(lambda tile: xp.sum(xp.square(tile - mean)))
            return float(squares.sum() / self.size)

    def __matmul__(self, weights: Any) -> Floats:
        device, out = self.device, np.empty((self.shape[0], weights.shape[1]))
        table = device.upload(weights.toarray() if sp.issparse(weights) else weights, float)
        height = max(min(self.height, self.tile_values // weights.shape[1]), 1)
        for span, tile in self.layout(height=height):
            out[span] = device.download(device.xp.matmul(tile, table))
        return out

    def norms(self, kernel: Any) -> Floats:
        return np.asarray(DevicePoints(self, kernel, None, True).norms)

    def evaluate(self, expansion: Any, keep: Any, *, exact: bool) -> None:
        prediction.evaluate(expansion, self, keep, exact=exact)

    def design(self, index: Indices, bias: float, pool: ThreadPool) -> DeviceDesign:
        features = self.shape[1]  # The pool's other threads would not have the caller's stream.
        return DeviceDesign(self, index, float(bias), features + 1, features, ThreadPool(1))

    def plan(self, kernel: Any, *, centred: bool) -> DevicePlan:
        kernel.check_domain(self)
        plan = DevicePlan(kernel, self, centred=centred)
        plan.require_finite()
        return plan
