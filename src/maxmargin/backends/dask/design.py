"""The `Design` of rows that lie on the workers. They return scores, gradients and Hessians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.backends.dask.shard import Shard, worker_pool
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
    def _selection(self) -> Any:
        return self.X.select(self.index)

    def take(self, rows: Indices) -> Design:
        if 0 < len(rows) <= min(_FETCHED * self.X.shape[0], self.X.rows_in_a_message):
            return self.here(rows)
        return replace(self, index=self.index[rows])

    def here(self, rows: Indices) -> Design:
        return Design.of(self.X[self.index[rows]], np.arange(len(rows)), self.bias, self.pool)

    def scores(self, weights: Floats) -> Floats:
        out = zeros_like(weights, len(self.index))
        if len(out):
            out[:] = self.by_row(Design.scores, weights)
        return out

    def norms(self) -> Floats:
        return self.by_row(Design.norms)

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        self.add(Design.add_transposed, factors, out)

    def add_hessian_product(self, curvatures: Floats, direction: Floats, out: Floats) -> None:
        self.add(Design.add_hessian_product, curvatures, direction, out)

    def add_squares(self, factors: Floats, out: Floats) -> None:
        self.add(Design.add_squares, factors, out)

    def add(self, function: Callable[..., None], by_row: Floats, *arguments: Any) -> None:
        *shared, out = arguments
        self.pool.check()
        if not len(by_row):
            return
        chosen, parts = self._selection.chosen, self._selection.divided(by_row)
        jobs = {
            k: (chosen[k], self.bias, function, out.shape, own, *shared)
            for k, own in zip(chosen, parts, strict=True)
            if own.any()
        }
        for total in self.X.ask(_sum, jobs):
            out += total

    def by_row(self, function: Callable[..., Floats], *shared: Any) -> Floats:
        self.pool.check()
        chosen = self._selection.chosen
        jobs = {k: (rows, self.bias, function, *shared) for k, rows in chosen.items()}
        return np.asarray(self._selection.merged(self.X.ask(_call, jobs)))


def _call(shard: Shard, rows: bytes | None, bias: float, function: Any, *arguments: Any) -> Any:
    """On a worker: a method of the `Design` of its chosen rows."""
    # Arrays may arrive read-only, which would compile every loop once more.
    own = [
        np.require(a, requirements=("C", "A", "W")) if isinstance(a, np.ndarray) else a
        for a in arguments
    ]
    with worker_pool() as pool, np.errstate(all="ignore"):
        return function(Design.of(shard.X, shard.rows(rows), bias, pool), *own)


def _sum(
    shard: Shard, rows: bytes | None, bias: float, function: Any, shape: Any, *arguments: Any
) -> Floats:
    """As `_call`, for a method that adds to its last argument."""
    total = np.zeros(shape)
    _call(shard, rows, bias, function, *arguments, total)
    return total
