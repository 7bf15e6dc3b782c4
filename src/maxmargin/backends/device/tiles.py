"""Evaluates a kernel's `Formula` on a device: a matrix product, and a few elementwise steps."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.backends.device.layout import Layout, select
from maxmargin.kernels import functions
from maxmargin.kernels.functions import Formula, Kernel

# Nanoseconds of a kernel value, and of each of its features. They are guesses from the nominal
# rates of a GPU, and only steer the choice between SMO and Newton's method.
_VALUE_COST, _PRODUCT_COST, _TERM_COST = 0.02, 2e-4, 0.05


class DevicePoints:
    """As `kernels.tiles.Points`, for `ArrayRows`."""

    def __init__(self, matrix: Any, kernel: Kernel, centre: Floats | None, expand: bool) -> None:
        self.matrix, self.centre, self.expand = matrix, centre, expand
        self.centred = matrix if centre is None else matrix - centre
        device, xp = matrix.device, matrix.device.xp
        with np.errstate(all="ignore"):
            terms = (t if kernel.is_additive else t * t for _, t in self.centred.layout())
            self.norms = device.download(xp.concat([xp.sum(tile, axis=1) for tile in terms]))
            shifts = np.broadcast_to(kernel.shift(self.norms, expand), self.norms.shape)
        self.shifts = device.upload(shifts, float)


class DeviceTiles:
    """One kernel at one precision, between `points` and other points."""

    def __init__(self, points: DevicePoints, kernel: Kernel, dtype: Any) -> None:
        self.points, self.dtype, self._is_linear = points, np.dtype(dtype), kernel.is_linear
        self._formula = formula = kernel.formula(points.expand)
        self._device, self._xp = points.matrix.device, points.matrix.device.xp
        self._dtype = getattr(self._xp, self.dtype.name)
        self._term = None if type(formula) is Formula else _on_arrays(formula, self._xp)
        each = (_TERM_COST if self._term else _PRODUCT_COST) * points.matrix.shape[1]
        self.cost = (_VALUE_COST + each) * self.dtype.itemsize / 4

    def rows(self, index: Indices, points: DevicePoints | None = None) -> Layout:
        points = points or self.points
        return self._layout(points, index, points.matrix.height)

    def columns(self, index: Indices, against: DevicePoints | None = None) -> Layout:
        """Of its own points, in tiles that suit the rows of `against`."""
        return self._layout(self.points, index, (against or self.points).matrix.width)

    def _layout(self, points: DevicePoints, index: Indices, height: int) -> Layout:
        xp, dtype = self._xp, self._dtype

        def lay(rows: Any) -> list[Any]:
            with np.errstate(all="ignore"):
                parts = points.centred.read(rows), select(xp, points.shifts, rows)
                return [xp.astype(part, dtype, copy=False) for part in parts]

        row_bytes = self.dtype.itemsize * (points.matrix.shape[1] + 1)
        return Layout(self._device, index, height, lay, row_bytes)

    def matrix(self, rows: Layout, columns: Layout, out: Floats) -> None:
        """Copy K(rows, columns) to the corner of `out`, on the host."""
        for down, left in rows:
            for across, right in columns:
                out[down, across] = self._device.download(self._values(left, right))

    def sums(self, rows: Layout, columns: Layout, table: Floats) -> Iterator[tuple[slice, Any]]:
        """``K(rows, columns) @ table`` on the device, for each tile of the rows, in float64."""
        xp = self._xp
        unit = math.ldexp(1.0, math.frexp(np.abs(table).max())[1] - 1)  # It brings them into range.
        weights = self._device.upload(table / unit, self.dtype)
        if self._is_linear:
            image = sum(xp.matmul(right[0].T, weights[span, :]) for span, right in columns)
        for down, left in rows:
            with np.errstate(all="ignore"):
                if self._is_linear:
                    parts: Any = [xp.matmul(left[0], image)]
                else:
                    parts = (xp.matmul(self._values(left, z), weights[s, :]) for s, z in columns)
                total = sum(xp.astype(part, xp.float64, copy=False) for part in parts) * unit
            yield down, total

    def _values(self, left: list[Any], right: list[Any]) -> Any:
        """As `kernels.tiles.curve`. It works in place where it can, to spare tiles."""
        xp, (curve, scale, degree) = self._xp, self._formula
        own, shifts = left[1][:, None], right[1][None, :]
        with np.errstate(all="ignore"):
            values = self._over_features(left[0], right[0])
            if curve == functions.COSINE:
                return values * own * shifts
            if curve == functions.TANIMOTO:
                return values / (own + shifts - values)
            base = math.log(2) if curve == functions.EXPONENTIAL else 1.0
            values *= float(scale) * base
            values += own * base
            values += shifts * base
            if curve == functions.EXPONENTIAL:
                return xp.exp(values)
            return xp.tanh(values) if curve == functions.TANH else values ** int(degree)

    def _over_features(self, x: Any, z: Any) -> Any:
        xp, term, features = self._xp, self._term, x.shape[1]
        if term is None:
            return xp.matmul(x, z.T)
        step = max(self.points.matrix.tile_values // (x.shape[0] * z.shape[0]), 1)
        spans = (slice(at, min(at + step, features)) for at in range(0, features, step))
        x, z = x.T, z.T
        return sum(xp.sum(term(x[s, :, None], z[s, None, :]), axis=0) for s in spans)


def _on_arrays(formula: Formula, xp: Any) -> Callable[[Any, Any], Any]:
    """The formula's own term, with a `max` and a `min` that take arrays. Like Python's, they keep
    their first argument against a NaN."""
    term = type(formula).term
    elementwise = {
        "max": lambda a, b: xp.where(b > a, b, a),
        "min": lambda a, b: xp.where(b < a, b, a),
    }
    return partial(FunctionType(term.__code__, term.__globals__ | elementwise), formula)
