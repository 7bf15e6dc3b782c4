"""The plan and the `Gram` of rows on a device. They cache no kernel values, and shrink no rows."""

import math
from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.device.gradient import DeviceGradient
from maxmargin.backends.device.layout import Layout
from maxmargin.backends.device.tiles import DevicePoints, DeviceTiles
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.tiles import MAX_ROWS
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.linear_kernel import LinearGram

_ONE_BLOCK = MAX_ROWS  # Up to this many rows, the gradient is no larger than a block's.


class DevicePlan(KernelPlan):
    """X is `ArrayRows`. The rules for centring, the error bounds and float32 are the CPU's."""

    points: Any

    def _choose_layout(self, X: Any, may_centre: bool) -> None:
        kernel, self.remote, self._terms = self.kernel, X, X.shape[1]
        is_product = type(kernel.formula()) is Formula
        centre = X.mean_row() if may_centre and is_product else None
        self.points = DevicePoints(X, kernel, centre, is_product)
        is_apt = self._is_offset() if kernel.is_linear else self._expands_well()
        if centre is not None and not is_apt:
            self.points = DevicePoints(X, kernel, None, kernel.is_linear)

    def _has_float32_layout(self) -> bool:
        """A linear kernel's products go through its weights, and would gain nothing."""
        return bool(self.points.expand and not self.kernel.is_linear)

    def _tiles(self, dtype: Any) -> Any:
        return DeviceTiles(self.points, self.kernel, dtype)

    def tiles_for(self, X: Any, *, exact: bool) -> Any:
        """The error bounds are those of true float32. Without that, float64 takes its place."""
        return self.exact if exact or not X.has_true_float32 else self.fast

    def others(self, X: Any) -> Any:
        return DevicePoints(X, self.kernel, self.points.centre, self.points.expand)

    def summing_errors(self, norms: Floats) -> Any:
        """To add to `rounding`, as a tile is summed at its own precision, in an unknown order."""
        with np.errstate(all="ignore"):
            sizes = self.kernel.magnitude(np.sqrt(norms) * self._radius)
            return sizes * (1 + math.sqrt(MAX_ROWS) / 2)

    def gram(self, index: Indices, pool: ThreadPool, *, is_linear: bool) -> Gram:
        return (DeviceLinearGram if is_linear else DeviceGram)(self, index, pool)


class DeviceGram(Gram):
    """Every row is always active."""

    plan: DevicePlan
    _tiles: Any

    def __init__(self, plan: DevicePlan, index: Indices, pool: ThreadPool) -> None:
        Gram.__init__(self, plan, index, pool, 0.0)
        self._device, self._rows = plan.points.matrix.device, dict[Any, Layout]()

    def gradient(self, dual: Dual) -> DeviceGradient | None:
        return None if self.fits_whole else DeviceGradient(self._device, dual, self._image)

    @property
    def errors(self) -> Floats:
        plan = self.plan
        errors = plan.errors[self.index] + plan.summing_errors(plan.points.norms[self.index])
        return np.asarray(errors * float(np.finfo(self.dtype).eps))

    def set_precision(self, *, exact: bool) -> None:
        self._tiles = self.plan.tiles_for(self.plan.remote, exact=exact)
        self._matrix, self._started = None, True
        self._rows = {tiles: rows for tiles, rows in self._rows.items() if tiles is self._tiles}

    def restriction_cost(self, kept: int, shrunk: int) -> float:
        return math.inf

    @property
    def fits_whole(self) -> bool:
        return len(self.index) <= _ONE_BLOCK

    def is_worth_whole(self, support: int) -> bool:
        return True

    def matrix(self) -> Floats:
        if self._matrix is None:
            rows = len(self.index)
            self._matrix = aligned((rows, padded(rows)), self.dtype)
            self.block(np.arange(rows), self._matrix)
        return self._matrix

    def _fill(self, tiles: Any, positions: Indices, others: Indices, out: Floats) -> None:
        tiles.matrix(tiles.rows(self.index[positions]), tiles.columns(self.index[others]), out)
        out[: len(positions), len(others) :] = 0

    def _sums(self, tiles: Any, rows: Indices | None, columns: Indices, table: Floats) -> Any:
        """As `DeviceTiles.sums`. With None for the `rows`, of all, whose layout is kept."""
        if rows is None and tiles not in self._rows:
            self._rows[tiles] = tiles.rows(self.index)
        left = self._rows[tiles] if rows is None else tiles.rows(self.index[rows])
        return tiles.sums(left, tiles.columns(self.index[columns]), table)

    def _count(self, columns: int) -> None:
        self.work += len(self.index) * columns * self._tiles.cost

    def _image(self, positions: Indices, changes: Floats) -> Any:
        """``changes @ K[positions]``, left on the device."""
        self._count(len(positions))
        sums = self._sums(self._tiles, None, positions, changes[:, np.newaxis])
        return self._device.xp.concat([part[:, 0] for _, part in sums])

    def update(self, positions: Indices, changes: Floats, out: Floats) -> None:
        self.update_all(positions, changes[:, np.newaxis], out[: len(self.index), np.newaxis])

    def update_all(self, positions: Indices, changes: Floats, out: Floats) -> None:
        self._count(len(positions))
        for span, part in self._sums(self._tiles, None, positions, changes):
            out[span] += self._device.download(part)

    def change(self, coefficients: Floats) -> Floats:
        return self.product(coefficients, np.arange(len(self.index)))

    def product(self, beta: Floats, rows: Indices, *, exact: bool = False) -> Floats:
        tiles = self.plan.exact if exact else self._tiles
        support, out = np.flatnonzero(beta), np.zeros(len(rows))
        if len(rows) and len(support):
            is_all = tiles is self._tiles and np.array_equal(rows, np.arange(len(self.index)))
            table = beta[support, np.newaxis]
            for span, part in self._sums(tiles, None if is_all else rows, support, table):
                self.check()
                out[span] = self._device.download(part[:, 0])
        return out


class DeviceLinearGram(DeviceGram, LinearGram):
    """It also has the `design`, on which the linear solvers find a start."""

    def __init__(self, plan: DevicePlan, index: Indices, pool: ThreadPool) -> None:
        super().__init__(plan, index, pool)
        self.design = plan.points.centred.design(index, 0.0, pool)
