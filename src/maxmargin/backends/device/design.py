"""The `Design` of rows on a device, which computes scores, gradients and Hessians in float64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats
from maxmargin.linear.design import Design
from maxmargin.linear.solver import hessian

_FEW = 1 / 4  # the share of rows in use, under which gathering them beats reading all


@dataclass(frozen=True, eq=False)
class DeviceDesign(Design):
    """X is `ArrayRows`. On the device, an array by row or by feature always has columns."""

    is_local = False

    @property
    def is_dense(self) -> bool:
        return True

    @cached_property
    def _layout(self) -> Any:
        return self.X.layout(self.index)

    @property
    def _xp(self) -> Any:
        return self.X.device.xp

    def _upload(self, array: Floats) -> Any:
        return self.X.device.upload(array[:, np.newaxis] if array.ndim == 1 else array)

    def _by_row(self, function: Callable[[Any], Any], out: Floats) -> Floats:
        if len(out):
            values = self._xp.concat([function(tile) for _, tile in self._layout])
            out[:] = self.X.device.download(values).reshape(out.shape)
        return out

    def _add(self, function: Callable[[slice, Any], Any], out: Floats) -> None:
        if len(self.index):
            total = sum(function(span, tile) for span, tile in self._layout)
            out += self.X.device.download(total).reshape(out.shape)

    def _times(self, tile: Any, weights: Any) -> Any:
        return self._xp.matmul(tile, weights[: self.width - 1, :]) + self.bias * weights[-1, :]

    def _transposed(self, tile: Any, bias: float, factors: Any) -> Any:
        xp = self._xp
        return xp.concat([xp.matmul(tile.T, factors), bias * xp.sum(factors, axis=0)[None, :]])

    def scores(self, weights: Floats) -> Floats:
        table, out = self._upload(weights), zeros_like(weights, len(self.index))
        return self._by_row(lambda tile: self._times(tile, table), out)

    def norms(self) -> Floats:
        return self._by_row(lambda x: self._xp.sum(x * x, axis=1), np.empty(len(self.index)))

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        used = np.flatnonzero(factors if factors.ndim == 1 else factors.any(axis=1))
        if len(used) < _FEW * len(factors):
            self.take(used).add_transposed(factors[used], out)
        else:
            table = self._upload(factors)
            self._add(lambda span, x: self._transposed(x, self.bias, table[span, :]), out)

    def add_squares(self, factors: Floats, out: Floats) -> None:
        table = self._upload(factors)
        self._add(lambda span, x: self._transposed(x * x, self.bias**2, table[span, :]), out)

    @cached_property
    def _curvatures(self) -> list[Any]:
        """The last ones, and their copy on the device. They serve all products of one system."""
        return [None, None]

    def add_hessian_product(self, curvatures: Floats, direction: Floats, out: Floats) -> None:
        if self._curvatures[0] is not curvatures:
            self._curvatures[:] = curvatures, self._upload(curvatures)
        xp, table = self._xp, self._upload(direction)

        def product(span: slice, tile: Any) -> Any:
            """As `multiply_by_hessian`."""
            own, change = self._curvatures[1][span, :], self._times(tile, table)
            if curvatures.ndim > 1:
                mean = xp.sum(own * change, axis=1) / (xp.sum(own, axis=1) + 1e-300)
                change -= mean[:, None]
            return self._transposed(tile, self.bias, own * change)

        self._add(product, out)

    def add(self, function: Callable[..., None], by_row: Floats, *arguments: Any) -> None:
        assert function is hessian.add_outer  # The others are for rows that compiled code reads.
        if len(self.index):
            self._add_outer(by_row, *arguments)

    def _add_outer(self, curvatures: Floats, sign: float, matrix: Floats) -> None:
        """The blocks on the diagonal are made on their own, as their two terms would cancel."""
        size, width = len(matrix), self.width
        curvatures = curvatures if curvatures.ndim == 1 else curvatures[:, : size // width]
        diagonal = self._outer(hessian.row_diagonals(curvatures), is_square=False)
        if size == width:
            matrix += sign * diagonal
            return
        shares = curvatures / np.sqrt(curvatures.sum(axis=1, keepdims=True) + 1e-300)
        whole = -self._outer(shares, is_square=True)
        for block in (slice(at, at + width) for at in range(0, size, width)):
            whole[block, block] = diagonal[block]
        matrix += sign * whole

    def _outer(self, factors: Floats, *, is_square: bool) -> Floats:
        """ZᵀZ, or else ZᵀX, where a row of Z is the Kronecker product of its factors and its x."""
        xp, table = self._xp, self._upload(factors)
        size = table.shape[1] * self.width

        def product(span: slice, tile: Any) -> Any:
            tile = xp.concat([tile, xp.full_like(tile[:, :1], self.bias)], axis=1)
            Z = xp.reshape(table[span, :, None] * tile[:, None, :], (tile.shape[0], size))
            return xp.matmul(Z.T, Z if is_square else tile)

        tiles = self.X.layout(self.index, max(self.X.tile_values // size, 1))
        return np.asarray(self.X.device.download(sum(product(*each) for each in tiles)))
