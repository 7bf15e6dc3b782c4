"""The `Gram` of rows that lie on the workers.

A round of decomposition has two trips. The client fetches the rows that are new to its working set,
and solves for those. Then it sends the rows whose coefficients moved, and each worker returns the
change in its own rows' decision values.
"""

import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.data import far_centre
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix, stacked
from maxmargin._core.simd import aligned
from maxmargin._core.threads import ThreadPool
from maxmargin.backends.dask.shard import Shard, worker_pool
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram, zero_sums
from maxmargin.kernels.plan import KernelPlan, checked_plan
from maxmargin.kernels.tiles import MAX_ROWS, weighted_sums
from maxmargin.svm.solver.linear_kernel import LinearGram

_SAMPLE = 64  # rows
_COPY_BYTES = 16 * 2**20  # of the columns that a worker lays out for one use


class _Points(NamedTuple):
    matrix: Any
    norms: Floats
    centre: Floats | None


class RemotePlan:
    """Each shard has a `KernelPlan` of its own. A sample's gives their cost and precision."""

    is_local, typical_value = False, 1.0

    def __init__(self, kernel: Kernel, X: Any, centred: bool) -> None:
        centre = far_centre(X, np.arange(X.shape[0])) if centred and kernel.is_linear else None
        X = X if centre is None else X - centre
        self.remote, self.shape, self.size = X, X.shape, X.size
        found = X.ask(_describe_plan, dict.fromkeys(X.all_rows.chosen, (kernel,)))
        *by_row, are_fast = zip(*found, strict=True)
        self.errors, self.error_factors, norms = (X.all_rows.merged([*part]) for part in by_row)
        self.kernel, self.points = kernel, _Points(X, norms, centre)
        with np.errstate(over="ignore"):
            self.magnitude = float(kernel.magnitude(norms.max()))
        sample = KernelPlan(kernel, X[np.linspace(0, X.shape[0] - 1, _SAMPLE).astype(np.int64)])
        self.exact = sample.exact
        self.fast = sample.fast if all(are_fast) else sample.exact

    def inspect(self) -> tuple[bool, bool]:
        return True, not self.kernel.is_indefinite

    def arrangement(self, rows: Indices) -> None:
        return None

    def gram(self, index: Indices, pool: ThreadPool, *, is_linear: bool) -> Gram:
        return (RemoteLinearGram if is_linear else RemoteGram)(self, index, pool)


class RemoteGram(Gram):
    def __init__(self, plan: Any, index: Indices, pool: ThreadPool) -> None:
        Gram.__init__(self, plan, index, pool, 0.0)
        self._X, self._name = plan.points.matrix, os.urandom(8)
        self._selected: tuple[Indices, Any] | None = None
        self._fetched: tuple[Indices, Matrix] = np.arange(0), None

    def set_precision(self, *, exact: bool) -> None:
        self._tiles, self._started = self.plan.exact if exact else self.plan.fast, True

    def block(self, positions: Indices, out: Floats) -> None:
        gram = self._local_gram(positions)
        gram.set_precision(exact=self.is_exact)
        own = out if gram.dtype == out.dtype else aligned(out.shape, gram.dtype)
        gram.block(gram.index, own)
        out[:] = own

    def exact_block(self, positions: Indices, others: Indices | None = None) -> Floats:
        both = positions if others is None else np.append(positions, others)
        gram, first = self._local_gram(both), len(positions)
        return gram.exact_block(gram.index[:first], None if others is None else gram.index[first:])

    def _local_gram(self, positions: Indices) -> Gram:
        """Of these active rows, fetched to the client."""
        rows = self._active[positions]
        X = self._rows(rows)
        self._fetched = rows, X
        return Gram(KernelPlan(self.plan.kernel, X), np.arange(len(rows)), self.pool, 0.0)

    def _rows(self, wanted: Indices) -> Matrix:
        """Those of the last working set are at hand, and the others are fetched."""
        held, X = self._fetched
        if len(new := np.setdiff1d(wanted, held)):
            fetched = self._X[new]
            held, X = np.append(held, new), fetched if X is None else stacked([X, fetched])
        order = np.argsort(held)
        return X[order[held.searchsorted(wanted, sorter=order)]]

    def update(self, positions: Indices, changes: Floats, out: Floats) -> None:
        self.update_all(positions, changes[:, np.newaxis], out[: len(self._active), np.newaxis])
        self.work += len(self._active) * len(positions) * self._tiles.cost

    def update_all(self, positions: Indices, changes: Floats, out: Floats) -> None:
        if self._selected is None or self._selected[0] is not self._active:
            self._selected = self._active, self._X.select(self._active)
        rows, columns = self._active[positions], self._selected[1]
        self._add(rows, changes, columns, self.is_exact, self._name, out)

    def change(self, coefficients: Floats) -> Floats:
        return self.product(coefficients, np.arange(len(self.index)))

    def product(self, beta: Floats, rows: Indices, *, exact: bool = False) -> Floats:
        support, out = np.flatnonzero(beta), np.zeros((len(rows), 1))
        if len(rows) and len(support):
            columns = self._X.select(self.index[rows])
            weights = beta[support, np.newaxis]
            step, exact = 8 * MAX_ROWS, exact or self.is_exact
            for part in (slice(at, at + step) for at in range(0, len(support), step)):
                self.check()
                self._add(self.index[support[part]], weights[part], columns, exact, None, out)
        return out.ravel()

    def _add(
        self, rows: Indices, weights: Floats, columns: Any, exact: bool, name: Any, out: Floats
    ) -> None:
        """``out += K(columns, rows) @ weights``, for a `Selection` of columns."""
        step = min(self._X.rows_in_a_message, MAX_ROWS)
        for at in range(0, len(rows), step):
            self.pool.check()
            part = slice(at, at + step)
            shared = self.plan.kernel, exact, name, self._rows(rows[part]), weights[part]
            jobs = {k: (chosen, *shared) for k, chosen in columns.chosen.items()}
            out += columns.merged(self._X.ask(_update, jobs))


class RemoteLinearGram(LinearGram, RemoteGram):
    """Its products go through the weights, and so through a `RemoteDesign`."""

    def __init__(self, plan: Any, index: Indices, pool: ThreadPool) -> None:
        RemoteGram.__init__(self, plan, index, pool)
        self.design = self._now = plan.points.matrix.design(index, 0.0, pool)


def _plan(shard: Shard, kernel: Kernel) -> KernelPlan:
    plan: KernelPlan = shard.kept(kernel, lambda: checked_plan(kernel, shard.X))
    return plan


def _describe_plan(shard: Shard, kernel: Kernel) -> tuple[Floats, Floats, Floats, bool]:
    """Each row's error bound, error factor and squared norm, and whether float32 will do."""
    plan = _plan(shard, kernel)
    return plan.errors, plan.error_factors, plan.points.norms, plan.fast is not plan.exact


def _update(
    shard: Shard,
    chosen: bytes | None,
    kernel: Kernel,
    exact: bool,
    name: bytes | None,
    rows: Matrix,
    weights: Floats,
) -> Floats:
    """K(chosen, rows) @ weights. With a `name`, the layout of the chosen is kept for next time."""
    plan, index = _plan(shard, kernel), shard.rows(chosen)
    tiles, members = plan.exact if exact else plan.fast, np.arange(len(weights))
    left = tiles.rows(members, plan.others(normal_matrix(rows)))
    destination = weighted_sums(weights, tiles.dtype)
    step = len(index) if name else max(256, _COPY_BYTES // tiles.row_bytes)
    out = np.empty((len(index), weights.shape[1]))
    with worker_pool() as pool:
        for at in range(0, len(index), step):
            lay = partial(tiles.columns, index[at : at + step])
            columns = shard.kept(name, lay, (exact, chosen)) if name else lay()
            sums = zero_sums(weights.shape[1], columns.size)
            tiles.sweep(left, columns, destination, sums, pool)
            out[at : at + step] = sums[:, : columns.size].T
    return out
