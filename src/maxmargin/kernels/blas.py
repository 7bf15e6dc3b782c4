"""Tiles for dense data with many features: BLAS matrix products."""

from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices, copy_rows
from maxmargin._core.threads import ThreadPool, single_threaded_blas
from maxmargin.kernels.functions import Formula
from maxmargin.kernels.tiles import Destination, Operand, Points, StripTiles


class BlasTiles(StripTiles):
    grain = 256
    height = 512

    def __init__(self, points: Points, formula: Formula, dtype: Any) -> None:
        super().__init__(points, formula, dtype)
        self.row_bytes = points.matrix.shape[1] * self.dtype.itemsize
        self.cost = self.row_bytes / 160

    def sweep(
        self, rows: Operand, columns: Operand, to: Destination, out: Floats, pool: ThreadPool
    ) -> None:
        with single_threaded_blas():
            super().sweep(rows, columns, to, out, pool)

    def _lay_rows(self, points: Points, index: Indices) -> Floats:
        features = points.matrix.shape[1]
        out = np.empty((len(index), features), self.dtype)
        centre = np.zeros(features) if points.centre is None else points.centre
        copy_rows(points.data, index, centre, out)
        return out

    def _sum(self, rows: Floats, first: int, strip: Floats, tile: Floats) -> None:
        with np.errstate(all="ignore"):
            np.matmul(rows[first : first + len(tile)], strip.T, out=tile[:, : len(strip)])
