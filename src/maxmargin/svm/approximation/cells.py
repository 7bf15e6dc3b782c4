"""Training by cells (Steinwart and Thomann, 2017): an exact machine for each cell of a partition.

A cell is trained on its own rows, and on those whose next nearest cell it is. Cells share nothing,
so each is a task for a thread, or part of a task for a cluster's worker.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from maxmargin._core.backend import ClusterRows
from maxmargin._core.clock import interruption
from maxmargin._core.progress import Relay
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import checked_plan
from maxmargin.svm.approximation.cell import (
    Cell,
    CellProblem,
    cell_of_one_class,
    restored,
    solve_batch,
    solve_cell,
    time_limit,
)
from maxmargin.svm.approximation.cell_expansion import CellExpansion
from maxmargin.svm.approximation.joining import joined
from maxmargin.svm.approximation.partition import Partition, grouped
from maxmargin.svm.approximation.task import LargeJob, lower_quantile
from maxmargin.svm.model import KernelFit, Regressor
from maxmargin.svm.parameters import DualSettings, SVCSettings

CELL_ROWS = 4000
"""About how many rows a cell has of its own. It trains on twice as many."""
_NARROW = 0.01  # the mean value of a radial kernel, under which half as many will do
_FEW_VALUES, _ENOUGH_CELLS = 32, 32  # With no more in a row, and as many cells, a cell may double.
_SAMPLED = 128  # rows for each cell, from which the centres are found
_MOST_TRAINED = 6  # times a cell's size
_ROUGH_SHARES = 1 / 8, 1 / 2  # of a cell's size, in the first passes under max_time
_BATCH_BYTES, _BATCHES_FOR_A_THREAD = 2**26, 8


class Cells:
    """The cells of one fit, and the rows of each."""

    def __init__(self, job: LargeJob) -> None:
        self.job, self.settings = job, _cell_settings(job)
        rng, used = job.rng(), job.used
        count = min(len(used), max(_SAMPLED * len(used) // CELL_ROWS, 4096))
        sample = job.rows(used[np.sort(rng.choice(len(used), count, replace=False))])
        self.size = _cell_size(job, sample)
        self.partition = Partition.of(sample, self.size * count / len(used), rng)
        nearest = self.nearest(used)
        index: Any = used.astype(np.int32) if job.X.shape[0] < 2**31 else used
        self.own, self._near = ([index[:0]] * self.partition.cells for _ in range(2))
        for members, cells in (self.own, nearest[:, 0]), (self._near, nearest[:, 1]):
            for cell, places in grouped(cells):
                members[cell] = index[places]

    def nearest(self, rows: Indices) -> Any:
        X = self.job.X
        if isinstance(X, ClusterRows):
            return X.by_row(_nearest, self.partition)[rows]
        with ThreadPool(self.job.threads) as pool:
            return self.partition.nearest(X, pool, None if len(rows) == X.shape[0] else rows)

    def training_rows(self, cell: int) -> Indices:
        """In increasing order. A cell in the midst of many small ones gets only some of theirs."""
        own = self.own[cell]
        near = self.job.sample(self._near[cell], max(_MOST_TRAINED * self.size - len(own), 1))[0]
        rows = np.sort(np.append(own, near)) if self.partition.cells > 1 else own
        return rows if len(rows) else self.job.sample(self.job.used, self.size)[0]

    def problem(self, rows: Indices, size: int | None = None) -> CellProblem:
        """On a sample of this size. Otherwise on all the rows, unless no centres could divide them:
        then on a sample that has their weight."""
        job = self.job
        rows, counts = job.sample(rows, size or _MOST_TRAINED * self.size + 1)
        weights = job.data.row_weights[rows] * (counts / counts.max() if size else counts)
        if job.settings.kind.task is Task.NOVELTY:
            rows, weights = self._with_the_rest(rows, weights, size or self.size // 2)
        return CellProblem(rows, job.targets[rows], weights)

    def _with_the_rest(self, rows: Indices, weights: Floats, size: int) -> tuple[Indices, Floats]:
        """Whether a row is an outlier depends on rows far from it, too. A sample, which is the same
        for all cells, stands for those, and has their weight."""
        others = np.setdiff1d(self.job.sample(self.job.used, max(size, 1))[0], rows)
        theirs, rest = self.job.data.row_weights[others], self._total_weight - weights.sum()
        if not len(others) or rest <= 0:
            return rows, weights
        rows, weights = np.append(rows, others), np.append(weights, theirs * rest / theirs.sum())
        return np.sort(rows), weights[np.argsort(rows)]

    @cached_property
    def _total_weight(self) -> float:
        return float(self.job.data.row_weights.sum())

    @cached_property
    def _of_a_sample(self) -> Cell:
        problem = self.problem(self.job.used[:1], self.size // 8)
        return solve_cell(self.job.rows(problem.rows), problem, self.settings, False, math.inf)

    def solve(
        self,
        numbers: Sequence[int],
        problem: Callable[[int], CellProblem],
        keep: Callable[[int, Cell], None],
    ) -> None:
        """Solve these cells, as far as time allows, and pass each to `keep`."""
        job, X, relay = self.job, self.job.X, Relay(self.job.listener)
        pairwise, threads = job.data.pairwise, min(job.threads, len(numbers))
        settings = self.settings.replace(cache_size=self.settings.cache_size / max(threads, 1))

        def solve_here(number: int) -> None:
            if (seconds := job.seconds_left) > 0:
                own = problem(number)
                cell = solve_cell(job.rows(own.rows), own, settings, pairwise, seconds, relay)
                keep(number, cell)

        def solve_there(batch: tuple[Sequence[int], Any]) -> None:
            if (seconds := job.seconds_left) > 0:
                arguments = [*map(problem, batch[0])], self.settings, pairwise, seconds
                for number, cell in enumerate(X.run(pool, batch[1], solve_batch, *arguments)):
                    keep(batch[0][number], cell)

        with ThreadPool(max(threads, 1)) as pool:
            relay.progress = lambda share, gap: pool.check()
            if not isinstance(X, ClusterRows):
                pool.map(solve_here, numbers)
            elif job.seconds_left > 0:
                # All rows are taken first, or a worker would wait for another to finish its cells.
                batches = self._batches(numbers, lambda number: problem(number).rows)
                pool.map(solve_there, [(own, X.set_aside(rows)) for own, rows in batches])

    def _batches(self, numbers: Sequence[int], rows: Callable[[int], Indices]) -> list[Any]:
        """Enough cells to dwarf a round trip, and their rows. The last batches are the smallest."""
        X, batches = self.job.X, []
        most = _BATCH_BYTES * X.shape[0] // (16 * self.size * (X.size + X.shape[0]))
        most = min(most, math.ceil(len(numbers) / (_BATCHES_FOR_A_THREAD * X.threads)) * 2)
        while numbers:
            size = max(min(most, len(numbers) // (2 * X.threads)), 1)
            batch, numbers = numbers[:size], numbers[size:]
            batches.append((batch, np.concatenate([*map(rows, batch)]).astype(np.int64)))
        return batches

    def guess(self, cell: int) -> Cell:
        """What stands for a cell that time did not reach."""
        job, own = self.job, self.own[cell]
        if job.settings.kind.task is Task.NOVELTY:
            return self._of_a_sample
        rows = (own if len(own) else self.training_rows(cell))[:: 1 + len(own) // 64]
        weights, targets = job.data.weights[rows], job.targets[rows]
        if job.classes:
            totals = np.bincount(targets, weights)
            doubt = 1 - totals.max() / totals.sum() * len(rows) / (len(rows) + 1)
            return cell_of_one_class(totals.argmax(), doubt, job.data.pairwise)
        return Cell.constant(np.arange(0), 0.0, np.array([lower_quantile(targets, weights, 0.5)]))


def train_cells(cells: Cells, earlier: KernelFit | None) -> KernelFit:
    """If the fit may be stopped, all cells are first solved on a few of their rows."""
    job, count = cells.job, cells.partition.cells
    sizes = [len(cells.own[cell]) + 1 for cell in range(count)]
    monitor, slots = job.monitor(sizes), [*map(job.checkpoint.slot, range(count))]
    solved = {n: restored(slot, job) for n, slot in enumerate(slots) if slot and slot.saved}
    monitor.finish(dict.fromkeys(solved, 0.0))
    left = sorted(set(range(count)) - set(solved), key=lambda cell: -sizes[cell])
    rough: dict[int, Cell] = {}

    def whole(cell: int) -> CellProblem:
        problem = cells.problem(cells.training_rows(cell))
        return problem._replace(earlier=_start(earlier, cells, cell, problem.rows))

    def keep_rough(number: int, cell: Cell) -> None:
        if not (cell.is_late and number in rough):
            rough[number] = cell

    def keep(number: int, cell: Cell) -> None:
        if cell.is_late:
            keep_rough(number, cell)
        else:
            solved[number] = cell
            cell.keep(slots[number])
            monitor.observer(number)(1.0, cell.gap, 0)

    passes = 2 if job.settings.max_time else int(interruption.is_expected)
    # The next run gains only by finished cells.
    for share in _ROUGH_SHARES[: min(passes, 1) if job.settings.checkpoint else passes]:
        size = max(int(share * cells.size), 1)
        larger = [cell for cell in left if sizes[cell] > size or cell not in rough]

        def part(cell: int, size: int = size) -> CellProblem:
            own = cells.own[cell]
            return cells.problem(own if len(own) >= size else cells.training_rows(cell), size)

        cells.solve(larger, part, keep_rough)
    cells.solve(left, whole, keep)
    is_whole = len(solved) == count
    found = [solved.get(n) or rough.get(n) or cells.guess(n) for n in range(count)]
    solved.clear()
    rough.clear()
    fit = joined(job, cells.partition, found)
    return monitor.conclude(fit if is_whole else fit.cut_short())


def _cell_size(job: LargeJob, sample: Matrix) -> int:
    """A very narrow kernel gains nothing by large cells. Others do, where rows are cheap."""
    some = sample[:: 1 + sample.shape[0] // 256]
    plan, every = checked_plan(job.kernel, some), np.arange(some.shape[0])
    if job.kernel.is_radial and len(every) > 1:
        K = Gram(plan, every, ThreadPool(1), 0).exact_block(every)
        if K[np.triu_indices(len(K), 1)].mean() < _NARROW:
            return CELL_ROWS // 2
    if some.size > _FEW_VALUES * len(every):
        return CELL_ROWS
    return int(np.clip(len(job.used) // _ENOUGH_CELLS, CELL_ROWS, 2 * CELL_ROWS))


def _cell_settings(job: LargeJob) -> DualSettings:
    """Whatever depends on all the rows is settled. The labels are the places of the classes."""
    settings, factors = job.settings, job.data.class_weights
    settings = settings.replace(
        approximation=None, gamma=job.kernel.gamma, checkpoint=None, n_jobs=1, max_time=None,
        random_state=job.seed, class_weight=None if factors is None else dict(enumerate(factors)),
    )  # fmt: skip
    return _at_equal_cost(job, settings) if settings.uses_nu and job.classes else settings


def _at_equal_cost(job: LargeJob, settings: DualSettings) -> DualSettings:
    """ν is a share of all rows, and no cell has that share of margin errors. What all parts of a
    ν-SVC have in common is its C. This takes it from the ν-SVC of a sample of a cell's size."""
    rows, counts = job.sample(job.used, 2 * CELL_ROWS)
    codes, weights = job.targets[rows], job.weights_of(rows, counts) * len(rows) / len(job.used)
    settings, seconds = settings.replace(class_weight=None), job.seconds_left / 8
    pilot = settings.replace(
        probability=False, n_jobs=job.settings.n_jobs, max_time=time_limit(seconds)
    )
    model = pilot.trainer(pilot, job.rows(rows), codes, weights).model
    totals = np.bincount(codes, weights)[model.classes]
    first, second = np.triu_indices(len(totals), 1)
    masses = totals[first] + totals[second] if model.pairwise else totals.sum()
    costs = abs(model.expansion.coefficients).sum(axis=0) / (settings.nu * masses)
    values: Any = vars(settings) | {"C": float(np.median(costs))}
    return SVCSettings(**values)


def _nearest(X: Matrix, partition: Partition) -> Any:
    return partition.nearest(X, ThreadPool(1))


def _start(earlier: KernelFit | None, cells: Cells, cell: int, rows: Indices) -> KernelFit | None:
    """The same cell of an earlier fit, as a fit on these rows. The ν machines' coefficients have
    changed their scale since they were solved for."""
    old = earlier and earlier.model.expansion
    if not (earlier and isinstance(old, CellExpansion)) or cells.job.settings.uses_nu:
        return None
    if old.partition.cells != cells.partition.cells:
        return None
    local = old.local(cell)
    places = rows.searchsorted(local.support)
    if not (len(places) and np.array_equal(rows.take(places, mode="clip"), local.support)):
        return None
    model, none = Regressor(replace(local, support=places, vectors=None)), np.zeros(0)
    return KernelFit(model, earlier.settings, (len(rows), 0), none, none, np.arange(0), ())
