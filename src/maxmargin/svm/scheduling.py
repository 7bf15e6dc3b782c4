"""Running the subproblems of a fit on the threads, the workers and the memory at hand."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.backend import ClusterRows, DeviceRows
from maxmargin._core.data import seed_of
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits, Slot, Status
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, thread_count
from maxmargin.kernels.block_cache import BlockCache, is_worth_copying
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.tiles import MAX_ROWS
from maxmargin.svm.calibration import calibrated
from maxmargin.svm.expansion import Output
from maxmargin.svm.formulations import Subproblem, formulation
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.several_targets import gains_by_one_check, rough_solutions
from maxmargin.svm.small_pairs import solve_small_pairs
from maxmargin.svm.solver.linear_kernel import LinearGram, beats_smo, gram_of
from maxmargin.svm.training_set import Job
from maxmargin.svm.warm_start import coefficients_from

_SMALL_PAIR, _LARGE_PAIR = 2**24, 2**30  # bytes


def solve_all(job: Job, limits: Limits) -> Outputs:
    """Solve the largest subproblems first. Threads with none left to start help the others."""
    settings, data, plan, _, monitor, checkpoint, earlier = job
    seed = seed_of(settings) if settings.probability else 0
    subsets, workers = data.subsets, _workers(job)
    threads, width = _threads_and_width(job, workers)
    blocks = None
    if _shares_blocks(job):
        job = job._replace(cache_bytes=job.cache_bytes / 2)
        blocks = BlockCache(job.cache_bytes)
    one_for_all = data.shares_rows and width == 1
    common: Gram | None = None
    support_share = 0.0

    def gram_for(rows: Indices, targets: Floats) -> Gram:
        nonlocal common
        if common and np.array_equal(common.index, rows):
            return common
        shared = one_for_all or settings.probability
        gram = gram_of(plan, rows, pool, job.cache_bytes / width, _cost(settings), shared)
        if one_for_all and not isinstance(gram, LinearGram):
            common = gram
        gram.support_share = support_share
        if blocks:
            gram.join(blocks, int(np.count_nonzero(targets > 0)))
        return gram

    def arranged(number: int) -> tuple[Indices, Indices, Floats]:
        """Its rows, the order in which the solver has them, and the targets in that order."""
        listed, targets = subsets[number].rows()
        own = plan.arrangement(listed)
        own = np.arange(len(listed)) if own is None else own
        return listed, own, targets[own]

    def plain_task(number: int) -> Subproblem:
        listed, own, targets = arranged(number)
        rows, observer = listed[own], monitor.observer(number)
        gram = gram_for(rows, targets)
        return Subproblem(settings, gram, targets, data.weights[rows], limits, observer)

    def solve_one(number: int) -> Output:
        subset, slot, observer = subsets[number], checkpoint.slot(number), monitor.observer(number)
        if subset.constant is not None:
            return Output.constant(subset.constant)
        if not (earlier or rough) and limits.seconds_of_grace() < 0 and not (slot and slot.saved):
            return Output.constant(0.0).uncertified()
        listed, own, targets = arranged(number)
        rows = listed[own]
        weights, row_weights = data.weights[rows], data.row_weights[rows]
        start = coefficients_from(earlier, settings, number, rows, weights) if earlier else None
        known, steps = rough[number] if rough else (None, 0)
        start = known[0] if known else start
        output: Any = _restored(slot, len(rows), plan)
        if not output and workers:
            parts = settings, subset.title, targets, weights, row_weights, start, seed
            seconds = limits.seconds_left
            output = workers.run(pool, rows, _on_worker, plan.kernel, seconds, *parts)
        elif not output:
            gram, resumable = gram_for(rows, targets), replace(limits, slot=_arranged(slot, own))
            task = Subproblem(
                settings, gram, targets, weights, resumable, observer, start, subset.title, known
            )
            solution = formulation(settings)(task)
            solution = solution._replace(steps=solution.steps + steps)
            output = calibrated(task, solution, own, row_weights, seed)
        if slot and output.status is Status.CONVERGED:
            slot.offer(lambda: _stored(output, plan), True)
        observer(1.0, output.gap, output.steps)
        return Output(listed[output.support], *output[1:])

    outputs = Outputs(len(subsets)) if earlier else solve_small_pairs(job, limits, seed)
    left = sorted(outputs.missing.tolist(), key=lambda number: -data.subsets.sizes[number])
    with ThreadPool(threads) as pool:
        is_shared = one_for_all and gains_by_one_check(job, limits)
        rough = rough_solutions([*map(plain_task, range(len(subsets)))]) if is_shared else []
        if len(left) > 3 and not workers and subsets.sizes[left[0]] <= MAX_ROWS:
            number = left.pop(0)  # It shows the others whether to compute their whole matrices.
            outputs[number] = first = solve_one(number)
            support_share = len(first.support) / max(subsets.sizes[number], 1)
        pool.map(lambda number: outputs.__setitem__(number, solve_one(number)), left, width)
    return outputs


def _cost(settings: DualSettings) -> float:
    return settings.C if math.isfinite(settings.C) and not settings.uses_nu else 0.0


def _on_worker(X: Any, kernel: Kernel, seconds: float, *parts: Any) -> Output:
    """X holds the rows of one subproblem. Arrays arrive read-only, so they are copied."""
    settings, title, targets, weights, row_weights, start, seed = parts
    rows, cache_bytes = np.arange(X.shape[0]), settings.cache_size * 2.0**20
    plan, limits = KernelPlan(kernel, X), Limits.of(settings, seconds)
    gram = gram_of(plan, rows, ThreadPool(1), cache_bytes, _cost(settings), settings.probability)
    task = Subproblem(settings, gram, targets.copy(), weights.copy(), limits, None, start, title)
    solution = formulation(settings)(task)
    return calibrated(task, solution, rows, row_weights, seed)


def _shares_blocks(job: Job) -> bool:
    """Whether most class pairs are small enough to be solved whole, and costly enough to share."""
    plan, subsets = job.plan, job.data.subsets
    if not (job.data.pairwise and len(subsets) > 1) or plan.remote or plan.kernel.is_given:
        return False
    small = sum(size <= MAX_ROWS for size in subsets.sizes)
    return 2 * small > len(subsets) and is_worth_copying(plan.fast)


def _workers(job: Job) -> ClusterRows | None:
    """The remote rows, if each class pair should go whole to one worker to spare round trips."""
    X, subsets = job.plan.remote, job.data.subsets
    if not (isinstance(X, ClusterRows) and job.data.pairwise and len(subsets) > 1):
        return None
    size = 8 * X.size / X.shape[0] * max(subsets.sizes)
    return X if size <= _SMALL_PAIR or (size <= _LARGE_PAIR and len(subsets) >= X.threads) else None


def _threads_and_width(job: Job, workers: ClusterRows | None) -> tuple[int, int]:
    """The size of the pool, and how many subproblems run at once. The rest of the pool helps."""
    plan, subsets = job.plan, job.data.subsets
    if isinstance(plan.remote, DeviceRows):  # The other threads only help with Newton's systems.
        return thread_count(job.settings.n_jobs), 1
    if plan.remote:  # Without `workers`, one thread solves while the other waits for the cluster.
        threads = min(workers.threads if workers else 2, len(subsets))
        return threads, threads
    largest = max(subsets.sizes)
    small = largest * largest * (1 + plan.exact.cost) < WORTH_A_THREAD
    if small or plan.kernel.function is not None:  # The user's code need not be thread-safe.
        return 1, 1
    threads, tiles = thread_count(job.settings.n_jobs), plan.fast
    if not is_worth_caching(tiles) or beats_smo(plan, largest, 0.0):
        return threads, min(threads, len(subsets))
    if job.settings.multi_class == "ovr" or job.data.shares_rows:
        return threads, 1
    wanted = largest * (largest * tiles.dtype.itemsize / 2 + tiles.row_bytes)
    return threads, int(np.clip(job.cache_bytes // wanted, 1, min(threads, len(subsets))))


def _arranged(slot: Slot | None, order: Indices) -> Slot | None:
    """The slot of a solver that has the rows in this order. A checkpoint keeps their own."""
    if slot is None:
        return None
    name, places, saved = "coefficients", np.argsort(order), slot.saved
    if name in saved:
        saved = saved | {name: slot.array(name, np.empty(len(order)))[order]}

    def offer(state: Callable[[], dict[str, Any]], is_last: bool) -> None:
        slot.offer(lambda: {k: a[places] if k == name else a for k, a in state().items()}, is_last)

    return Slot(saved, offer)


def _stored(output: Output, plan: KernelPlan) -> dict[str, Any]:
    """A finished subproblem, for a checkpoint."""
    numbers = [output.intercept, output.objective, output.gap, output.steps, *output.sigmoid]
    solution = np.array([*numbers, _origin(plan)])
    return {"support": output.support, "values": output.coefficients, "solution": solution}


def _restored(slot: Slot | None, rows: int, plan: KernelPlan) -> Output | None:
    if not slot or "solution" not in slot.saved:
        return None
    numbers = slot.array("solution", np.empty(7)).tolist()
    intercept, objective, gap, steps, slope, offset, origin = numbers
    values = slot.array("values", np.empty(np.size(slot.saved.get("values", ()))))
    support = slot.array("support", np.empty(len(values), np.int64))
    if not ((support >= 0) & (support < rows)).all():
        raise InputError("The checkpoint is damaged: it names rows that X lacks. Delete it.")
    output = Output(support, values, intercept, objective, gap, int(steps), sigmoid=(slope, offset))
    return output if origin == _origin(plan) else None


def _origin(plan: KernelPlan) -> float:
    """A linear kernel's intercept depends on its centre, which a cluster chooses differently."""
    centre = plan.points.centre if plan.kernel.is_linear else None
    return 0.0 if centre is None else float(centre @ np.arange(1, len(centre) + 1))
