"""Training by cells (Steinwart and Thomann, 2017): an exact machine for each cell of a partition.

A cell is trained on its own rows, and on those whose next nearest cell it is. Cells share nothing,
so each is a task for a thread, or part of a task for a cluster's worker.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener, Relay
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, Matrix, shape_of
from maxmargin._core.stopping import Limits, Slot, Status
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import checked_plan
from maxmargin.linear.parameters import JOINT_HINGES
from maxmargin.svm.approximation.cell_expansion import CellExpansion, output_count, output_numbers
from maxmargin.svm.approximation.partition import Partition, grouped
from maxmargin.svm.approximation.task import LargeJob, lower_quantile
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import Classifier, KernelFit, NoveltyDetector, Regressor
from maxmargin.svm.parameters import DualSettings, SVCSettings

CELL_ROWS = 4000
"""About how many rows a cell has of its own. It trains on twice as many."""
_NARROW = 0.01  # the mean value of a radial kernel, under which half as many will do
_SAMPLED = 128  # rows for each cell, from which the centres are found
_MOST_TRAINED = 6  # times a cell's size
_ROUGH_SHARES = (
    1 / 8,
    1 / 2,
)  # of a cell's size, in the passes that precede the last under max_time
_BATCH_BYTES, _BATCHES_FOR_A_THREAD = 2**26, 8
_STATUSES = (Status.CONVERGED, Status.STALLED, Status.MAX_ITER, Status.MAX_TIME)
_OBJECTIVE, _GAP, _STEPS, _STATUS = range(4)
_LATE = _STATUSES.index(Status.MAX_TIME)


class Cell(NamedTuple):
    """A solved cell. All but the first four have an entry for each of its outputs."""

    codes: Indices
    """Its classes."""
    doubt: Floats
    """One number: the probability of all other classes."""
    support: Indices
    """The training rows of the first output's support vectors, then the second's, and so on."""
    coefficients: Floats
    sizes: Indices
    intercepts: Floats
    sigmoids: Floats
    """Two rows."""
    figures: Floats
    """Four rows: the objective, the gap, the steps, and the place among `_STATUSES`."""

    @classmethod
    def of(cls, fit: KernelFit, rows: Indices, pairwise: bool) -> Self:
        """From the exact fit on these rows."""
        model: Any = fit.model
        matrix, intercepts = model.expansion.coefficients.tocsc(), model.expansion.intercept
        sigmoids = getattr(model, "sigmoids", None)
        sigmoids = np.zeros((2, len(intercepts))) if sigmoids is None else sigmoids
        statuses = [*map(_STATUSES.index, fit.statuses)]
        figures = np.array([fit.objectives, fit.gaps, fit.steps, statuses])
        if isinstance(model, Classifier) and model.pairwise and not pairwise:
            # Two classes have one output here, and one each in the whole model.
            half = 0.5 if fit.settings.multi_class in JOINT_HINGES else 1.0
            matrix = sp.hstack([half * matrix, -half * matrix], "csc")
            intercepts = intercepts * [half, -half]
            sigmoids = sigmoids * [[1 / half, 1 / half], [1, -1]]
        return cls(
            getattr(model, "classes", np.arange(0)).astype(np.int64),
            np.array([1 / (len(rows) + 2)]),
            rows[model.expansion.support[matrix.indices]],
            matrix.data,
            np.diff(matrix.indptr),
            intercepts,
            sigmoids,
            np.broadcast_to(figures, (4, len(intercepts))).copy(),
        )

    @classmethod
    def constant(cls, codes: Indices, doubt: float, intercepts: Floats) -> Self:
        none, zeros = np.arange(0, dtype=np.int32), np.zeros((7, len(intercepts)))
        sizes = zeros[0].astype(np.int64)
        return cls(
            codes, np.array([doubt]), none, none * 1.0, sizes, intercepts, zeros[1:3], zeros[3:]
        )

    @property
    def is_late(self) -> bool:
        return bool((self.figures[_STATUS] == _LATE).any())


class _Problem(NamedTuple):
    """One cell's data, less its rows of X."""

    rows: Indices
    targets: Any
    weights: Floats
    earlier: KernelFit | None = None


class Cells:
    """The cells of one fit, and the rows of each."""

    def __init__(self, job: LargeJob) -> None:
        self.job, self.settings = job, _cell_settings(job)
        rng, used = job.rng(), job.used
        count = min(len(used), max(_SAMPLED * len(used) // CELL_ROWS, 4096))
        sample = job.rows(used[np.sort(rng.choice(len(used), count, replace=False))])
        self.size = CELL_ROWS // 2 if _is_narrow(job.kernel, sample) else CELL_ROWS
        self.partition = Partition.of(sample, self.size * count / len(used), rng)
        nearest = self.nearest(used)
        index = used.astype(np.int32) if job.X.shape[0] < 2**31 else used
        self.own, self._near = ([index[:0]] * self.partition.cells for _ in range(2))
        for members, cells in (self.own, nearest[:, 0]), (self._near, nearest[:, 1]):
            for cell, places in grouped(cells):
                members[cell] = index[places]

    def nearest(self, rows: Indices) -> Any:
        X = self.job.X
        if isinstance(X, RemoteRows):
            return X.by_row(_nearest, self.partition)[rows]
        with ThreadPool(self.job.threads) as pool:
            return self.partition.nearest(X, pool, None if len(rows) == X.shape[0] else rows)

    def training_rows(self, cell: int) -> Indices:
        """In increasing order. A cell in the midst of many small ones gets only some of theirs."""
        own = self.own[cell]
        near = self.job.sample(self._near[cell], max(_MOST_TRAINED * self.size - len(own), 1))[0]
        rows = np.union1d(own, near)
        return rows if len(rows) else self.job.sample(self.job.used, self.size)[0]

    def problem(self, rows: Indices, size: int | None = None) -> _Problem:
        """On a sample of this size. Otherwise on all the rows, unless no centres could divide them:
        then on a sample that has their weight."""
        job = self.job
        rows, counts = job.sample(rows, size or _MOST_TRAINED * self.size + 1)
        weights = job.data.row_weights[rows] * (counts / counts.max() if size else counts)
        if job.settings.kind.task is Task.NOVELTY:
            rows, weights = self._with_the_rest(rows, weights, size or self.size // 2)
        return _Problem(rows, job.targets[rows], weights)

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
        return _solve(self.job.rows(problem.rows), problem, self.settings, False, math.inf)

    def solve(
        self,
        numbers: Sequence[int],
        problem: Callable[[int], _Problem],
        keep: Callable[[int, Cell], None],
    ) -> None:
        """Solve these cells, as far as time allows, and pass each to `keep`."""
        job, X, relay = self.job, self.job.X, Relay(self.job.listener)
        pairwise, threads = job.data.pairwise, min(job.threads, len(numbers))
        settings = self.settings.replace(cache_size=self.settings.cache_size / max(threads, 1))

        def solve_here(number: int) -> None:
            if (seconds := job.seconds_left) > 0:
                own = problem(number)
                keep(number, _solve(job.rows(own.rows), own, settings, pairwise, seconds, relay))

        def solve_there(batch: tuple[Sequence[int], Any]) -> None:
            if (seconds := job.seconds_left) > 0:
                arguments = [*map(problem, batch[0])], self.settings, pairwise, seconds
                for number, cell in enumerate(X.run(pool, batch[1], _solve_batch, *arguments)):
                    keep(batch[0][number], cell)

        with ThreadPool(max(threads, 1)) as pool:
            relay.progress = lambda share, gap: pool.check()
            if not isinstance(X, RemoteRows):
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
            return _one_class_cell(totals.argmax(), doubt, job.data.pairwise)
        return Cell.constant(np.arange(0), 0.0, np.array([lower_quantile(targets, weights, 0.5)]))

    def assemble(self, cells: list[Cell]) -> KernelFit:
        """It empties the list, as a large model would not fit twice."""
        job, data, settings = self.job, self.job.data, self.job.settings
        holds = np.zeros((len(cells), job.classes), bool)
        figures = np.zeros((4, output_count(job.classes, data.pairwise) or 1))
        is_support = np.zeros(job.X.shape[0], bool)
        for number, cell in enumerate(cells):
            holds[number, cell.codes] = is_support[cell.support] = True
            outputs = output_numbers(cell.codes, job.classes, data.pairwise)
            outputs, own = (
                (outputs[:1] * 0, cell.figures[:, :1]) if data.is_joint else (outputs, cell.figures)
            )
            figures[::2, outputs] += own[::2]
            figures[1::2, outputs] = np.maximum(figures[1::2, outputs], own[1::2])
        support = np.flatnonzero(is_support)
        if job.classes:
            support = support[np.argsort(job.targets[support], kind="stable")]
        doubts, intercepts, sigmoids = (
            np.concatenate([getattr(cell, name) for cell in cells], axis=-1)
            for name in ("doubt", "intercepts", "sigmoids")
        )
        table = _table(cells, support, job.X.shape[0])
        parts = self.partition, table, intercepts, holds, doubts, data.pairwise
        expansion = cast(Expansion, CellExpansion(job.kernel, support, job.rows(support), *parts))
        model: Any = Regressor(expansion)
        if job.classes:
            counts = np.bincount(job.targets[support], minlength=job.classes)
            present = np.bincount(job.targets, data.weights, job.classes) > 0
            options = bool(settings.break_ties), sigmoids if settings.probability else None
            model = Classifier(expansion, data.classes, counts, present, data.pairwise, *options)
        elif settings.kind.task is Task.NOVELTY:
            model = NoveltyDetector(self._with_one_threshold(expansion))
        objectives, gaps, steps, statuses = figures[:, :1] if data.is_joint else figures
        return KernelFit(
            model, settings, shape_of(job.X), objectives.copy(), gaps.copy(), steps.astype(np.int64),
            tuple(_STATUSES[int(place)] for place in statuses), data.class_weights,
            approximation="cells",
        )  # fmt: skip

    def _with_one_threshold(self, expansion: Any) -> Any:
        """The cells' thresholds estimate the same number. Each cell is scaled to have their mean,
        which then moves until ν of all rows are outliers."""
        job, table, thresholds = self.job, expansion.table, -expansion.intercepts
        if (thresholds > 0).all():
            table.data *= np.repeat(thresholds.mean() / thresholds, np.diff(table.indptr))
        sums = replace(expansion, intercepts=np.zeros(len(thresholds)))
        rows = job.sample(job.used, 20_000 if job.seconds_left > 0 else 1000)[0]
        values = sums.values(job.rows(rows), job.settings.n_jobs).ravel()
        level = lower_quantile(values, job.data.weights[rows], job.settings.nu)
        level = min(level - 1e-9 * abs(level), thresholds.mean())
        return replace(sums, intercepts=sums.intercepts - level)


def train_cells(cells: Cells, earlier: KernelFit | None) -> KernelFit:
    """Under `max_time`, all cells are first solved on a few of their rows, and then on more."""
    job, count = cells.job, cells.partition.cells
    sizes = [len(cells.own[cell]) + 1 for cell in range(count)]
    monitor, slots = job.monitor(sizes), [*map(job.checkpoint.slot, range(count))]
    solved = {n: _restored(slot, job) for n, slot in enumerate(slots) if slot and slot.saved}
    monitor.finish(dict.fromkeys(solved, 0.0))
    left = sorted(set(range(count)) - set(solved), key=lambda cell: -sizes[cell])
    rough: dict[int, Cell] = {}

    def whole(cell: int) -> _Problem:
        problem = cells.problem(cells.training_rows(cell))
        return problem._replace(earlier=_start(earlier, cells, cell, problem.rows))

    def keep_rough(number: int, cell: Cell) -> None:
        if not cell.is_late:
            rough[number] = cell

    def keep(number: int, cell: Cell) -> None:
        if cell.is_late and (number in rough or cell.figures[_GAP].max() > 0.1):
            return
        solved[number] = cell
        if (slot := slots[number]) and not cell.figures[_STATUS].any():
            slot.offer(cell._replace(figures=np.nan_to_num(cell.figures, nan=-1))._asdict, True)
        monitor.observer(number)(1.0, cell.figures[_GAP].max(initial=0), 0)

    for share in _ROUGH_SHARES if math.isfinite(job.seconds_left) else ():
        size = max(int(share * cells.size), 1)
        larger = [cell for cell in left if sizes[cell] > size or cell not in rough]

        def part(cell: int, size: int = size) -> _Problem:
            own = cells.own[cell]
            return cells.problem(own if len(own) >= size else cells.training_rows(cell), size)

        cells.solve(larger, part, keep_rough)
    cells.solve(left, whole, keep)
    is_whole = len(solved) == count
    found = [solved.pop(n, None) or rough.get(n) or cells.guess(n) for n in range(count)]
    rough.clear()
    fit = cells.assemble(found)
    return monitor.conclude(fit if is_whole else fit.cut_short())


def _is_narrow(kernel: Kernel, sample: Matrix) -> bool:
    some = sample[:: 1 + sample.shape[0] // 256]
    plan, every = checked_plan(kernel, some), np.arange(some.shape[0])
    if not kernel.is_radial or len(every) < 2:
        return False
    K = Gram(plan, every, ThreadPool(1), 0).exact_block(every)
    return bool(K[np.triu_indices(len(K), 1)].mean() < _NARROW)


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
        probability=False, n_jobs=job.settings.n_jobs, max_time=_limit(seconds)
    )
    model = pilot.trainer(pilot, job.rows(rows), codes, weights).model
    totals = np.bincount(codes, weights)[model.classes]
    first, second = np.triu_indices(len(totals), 1)
    masses = totals[first] + totals[second] if model.pairwise else totals.sum()
    costs = abs(model.expansion.coefficients).sum(axis=0) / (settings.nu * masses)
    return SVCSettings(**vars(settings) | {"C": float(np.median(costs))})


def _limit(seconds: float) -> float | None:
    return max(seconds, 1e-3) if math.isfinite(seconds) else None


def _nearest(X: Matrix, partition: Partition) -> Any:
    return partition.nearest(X, ThreadPool(1))


def _solve(
    X: Matrix,
    problem: _Problem,
    settings: DualSettings,
    pairwise: bool,
    seconds: float,
    listener: Listener | None = None,
) -> Cell:
    """X holds the problem's rows."""
    rows, targets, weights, earlier = problem
    if settings.kind.task is Task.CLASSIFICATION:
        if len(codes := np.unique(targets).tolist()) == 1:
            return _one_class_cell(codes[0], 1 / (len(rows) + 2), pairwise)
        factors: Any = settings.class_weight
        settings = settings.replace(class_weight=factors and {k: factors[k] for k in codes})
    settings = settings.replace(max_time=_limit(seconds))
    fit = settings.trainer(settings, X, targets.copy(), weights.copy(), listener, earlier=earlier)
    return Cell.of(fit, rows, pairwise)


def _one_class_cell(code: Any, doubt: float, pairwise: bool) -> Cell:
    return Cell.constant(np.array([code], np.int64), doubt, np.ones(output_count(1, pairwise)))


def _solve_batch(
    X: Matrix, problems: list[_Problem], settings: DualSettings, pairwise: bool, seconds: float
) -> list[Cell]:
    """On a worker. X holds the rows of one problem after another."""
    limits, cells, at = Limits.of(settings, seconds), [], 0
    for problem in problems:
        if (left := limits.deadline - time.monotonic()) > 0:
            cells.append(_solve(X[at : at + len(problem.rows)], problem, settings, pairwise, left))
        at += len(problem.rows)
    return cells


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


def _table(cells: list[Cell], support: Indices, rows: int) -> sp.csr_array:
    indptr = np.append(0, np.concatenate([cell.sizes for cell in cells]).cumsum())
    index = np.int32 if max(indptr[-1], rows) < 2**31 else np.int64
    places = np.empty(rows, index)
    places[support] = np.arange(len(support), dtype=index)
    values, columns, end = np.empty(indptr[-1]), np.empty(indptr[-1], index), indptr[-1]
    while cells:
        cell = cells.pop()
        span, end = slice(end - len(cell.support), end), end - len(cell.support)
        values[span], columns[span] = cell.coefficients, places[cell.support]
    table = sp.csr_array((values, columns, indptr.astype(index)), (len(indptr) - 1, len(support)))
    table.sort_indices()
    return table


def _restored(slot: Slot, job: LargeJob) -> Cell:
    def array(name: str, dtype: Any, *shape: int) -> Any:
        return slot.array(name, np.empty(shape or np.size(slot.saved.get(name, ())), dtype))

    codes, support = array("codes", np.int64), array("support", np.int64)
    outputs = output_count(len(codes), job.data.pairwise) if job.classes else 1
    cell = Cell(
        codes, array("doubt", float, 1), support, array("coefficients", float, len(support)),
        array("sizes", np.int64, outputs), array("intercepts", float, outputs),
        array("sigmoids", float, 2, outputs), array("figures", float, 4, outputs),
    )  # fmt: skip
    has_classes = (np.diff(codes, prepend=-1, append=job.classes) > 0).all()
    has_rows = ((support >= 0) & (support < job.X.shape[0])).all()
    is_counted = (cell.sizes >= 0).all() and cell.sizes.sum() == len(support)
    is_whole = bool(len(codes)) == bool(job.classes) and not cell.figures[_STATUS].any()
    if not (has_classes and has_rows and is_counted and is_whole):
        raise InputError("The checkpoint is damaged: a cell does not fit the data. Delete it.")
    cell.figures[_GAP, cell.figures[_GAP] < 0] = np.nan  # It holds only finite numbers.
    return cell
