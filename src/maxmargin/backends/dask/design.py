"""The rows of a linear problem, on the workers. They return scores, gradients and Hessians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import ThreadPool, single_threaded_blas
from maxmargin.backends.dask.selection import Selection
from maxmargin.backends.dask.shard import Shard, threads
from maxmargin.linear.design import Design

_FETCHED = 1 / 16  # The client takes up to this share of the rows, to spare their round trips.


@dataclass(frozen=True, eq=False)
class RemoteDesign(Design):
    """X is a `Sharded`."""

    is_local = False

    @property
    def is_dense(self) -> bool:
        return bool(self.X.is_dense)

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self.X.places, self.index)

    def take(self, rows: Indices) -> Design:
        if 0 < len(rows) <= min(_FETCHED * self.X.shape[0], self.X.rows_in_a_message):
            return Design.of(self.X[self.index[rows]], np.arange(len(rows)), self.bias, self.pool)
        return replace(self, index=self.index[rows])

    def scores(self, weights: Floats) -> Floats:
        out = zeros_like(weights, len(self.index))
        if len(out):
            out[:] = self._by_row(Design.scores, weights)
        return out

    def norms(self) -> Floats:
        return self._by_row(Design.norms)

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        self.add(Design.add_transposed, factors, out)

    def add_hessian_product(self, bends: Floats, direction: Floats, out: Floats) -> None:
        self.add(Design.add_hessian_product, bends, direction, out)

    def add_squares(self, factors: Floats, out: Floats) -> None:
        self.add(Design.add_squares, factors, out)

    def add(self, function: Callable[..., None], by_row: Floats, *arguments: Any) -> None:
        *shared, out = arguments
        self.pool.check()
        if len(by_row):
            pairs = zip(
                self._selection.chosen.items(), self._selection.divided(by_row), strict=True
            )
            jobs = {
                k: (rows, self.bias, function, out.shape, own, *shared)
                for (k, rows), own in pairs
                if own.any()
            }
            for total in self.X.ask(_sum, jobs):
                out += total

    def _by_row(self, function: Callable[..., Floats], *shared: Any) -> Floats:
        self.pool.check()
        jobs = {
            k: (rows, self.bias, function, *shared) for k, rows in self._selection.chosen.items()
        }
        return np.asarray(self._selection.merged(self.X.ask(_scores, jobs)))


def _scores(shard: Shard, rows: bytes | None, bias: float, function: Any, *arguments: Any) -> Any:
    # Arrays may arrive read-only, which would compile every loop once more.
    own = [
        np.require(a, requirements=("C", "A", "W")) if isinstance(a, np.ndarray) else a
        for a in arguments
    ]
    with ThreadPool(threads()) as pool, single_threaded_blas(), np.errstate(all="ignore"):
        return function(Design.of(shard.X, shard.rows(rows), bias, pool), *own)


def _sum(
    shard: Shard, rows: bytes | None, bias: float, function: Any, shape: Any, *arguments: Any
) -> Floats:
    total = np.zeros(shape)
    _scores(shard, rows, bias, function, *arguments, total)
    return total
