"""Running the subproblems of a fit on the threads and the memory at hand."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.elsewhere import Elsewhere
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import WORTH_A_THREAD, Team, thread_count
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.space import Space
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear.kernel import LinearGram, beats_smo, new_gram
from maxmargin.solvers.stopping import Limits, Slot
from maxmargin.training.calibration import calibrate
from maxmargin.training.checkpoint import Checkpoint
from maxmargin.training.course import Course
from maxmargin.training.monitor import Monitor
from maxmargin.training.outputs import Output
from maxmargin.training.settings import Settings, limits_of, seed_of
from maxmargin.training.subproblems import NotSeparable, Subproblem
from maxmargin.training.warm import WarmStart

_SMALL_PAIR, _LARGE_PAIR = 2**24, 2**30  # bytes


class Solved(NamedTuple):
    """What is kept of one output."""

    support: Indices
    coefficients: Floats
    intercept: float
    objective: float = 0.0
    gap: float = 0.0
    steps: int = 0
    status: Status = Status.CONVERGED
    sigmoid: tuple[float, float] = (0.0, 0.0)


def solve_all(
    settings: Settings,
    space: Space,
    course: Course,
    monitor: Monitor,
    warm: WarmStart | None,
    cache_bytes: float,
    checkpoint: Checkpoint,
) -> list[Solved]:
    outputs, weights, row_weights = course[:3]
    limits, seed = limits_of(settings), seed_of(settings) if settings.probability else 0
    X, is_sent = space.points.matrix, _are_sent(space, course)
    threads, width = _threads_and_width(settings, space, outputs, cache_bytes, is_sent)
    shared: list[Gram] = []

    def gram_of(rows: Indices) -> Gram:
        if shared and shared[0].index is rows:
            return shared[0]
        one_matrix = settings.multi_class == "ovr" and len(outputs) > 1 and width == 1
        gram = _gram(settings, space, rows, team, cache_bytes / width, one_matrix)
        if one_matrix and not isinstance(gram, LinearGram):
            shared.append(gram)
        return gram

    def solve_one(number: int) -> Solved:
        output, slot, observer = outputs[number], checkpoint.slot(number), monitor.observer(number)
        if output.constant is not None:
            return Solved(np.arange(0), np.zeros(0), output.constant)
        rows, targets = output.rows()
        start = warm.coefficients(number, rows, weights[rows]) if warm else None
        own = _Own(output.title, targets, weights[rows], row_weights[rows], start, seed)
        if slot and "solution" in slot.saved:
            solved = _restored(slot, len(rows))
        elif is_sent:
            seconds = limits.deadline - time.monotonic()
            solved = X.run(team, rows, _solve_apart, settings, space.kernel, own, seconds)
        else:
            solved = _solve(settings, gram_of(rows), own, replace(limits, slot=slot), observer)
        if slot and solved.status is Status.CONVERGED:
            slot.offer(lambda: _stored(solved), True)
        observer(1.0, solved.gap, solved.steps)
        return solved._replace(support=rows[solved.support])

    largest_first = sorted(range(len(outputs)), key=lambda number: -outputs[number].size)
    with Team(threads) as team:
        solved = dict(zip(largest_first, team.map(solve_one, largest_first, width), strict=True))
    return [solved[number] for number in range(len(outputs))]


class _Own(NamedTuple):
    """What one output has for each of its rows."""

    title: str
    targets: Floats
    weights: Floats
    row_weights: Floats
    start: Floats | None
    seed: int


def _gram(
    settings: Settings, space: Space, rows: Indices, team: Team, cache_bytes: float, shared: bool
) -> Gram:
    cost = settings.C if settings.machine in ("svc", "svr") and math.isfinite(settings.C) else 0.0
    is_linear, shared = beats_smo(space, len(rows), cost), shared or settings.probability
    return new_gram(space, rows, team, cache_bytes, is_linear=is_linear, shared=shared)


def _solve(settings: Settings, gram: Gram, own: _Own, limits: Limits, observer: Any) -> Solved:
    """Its support counts among the output's rows."""
    task = Subproblem(settings, gram, own.targets, own.weights, limits, observer, own.start)
    try:
        machine = task.solve()
    except NotSeparable as error:
        raise NotSeparable(f"{own.title} {error}.") from None
    sigmoid = (
        calibrate(task, machine, own.row_weights, own.seed) if settings.probability else (0.0, 0.0)
    )
    kept = machine.coefficients.nonzero()[0]
    return Solved(
        kept, machine.coefficients[kept], machine.intercept,
        machine.objective, machine.gap, machine.steps, machine.status, sigmoid,
    )  # fmt: skip


def _solve_apart(X: Any, settings: Settings, kernel: Kernel, own: _Own, seconds: float) -> Solved:
    """On a worker that has been sent the output's rows."""
    limits = replace(limits_of(settings), deadline=time.monotonic() + seconds)
    own = own._replace(targets=own.targets.copy(), weights=own.weights.copy())  # to be writable
    gram = _gram(
        settings,
        Space(kernel, X),
        np.arange(X.shape[0]),
        Team(1),
        settings.cache_size * 2.0**20,
        False,
    )
    return _solve(settings, gram, own, limits, None)


def _stored(solved: Solved) -> dict[str, Any]:
    numbers = [solved.intercept, solved.objective, solved.gap, solved.steps, *solved.sigmoid]
    return {"support": solved.support, "values": solved.coefficients, "solution": np.array(numbers)}


def _restored(slot: Slot, rows: int) -> Solved:
    intercept, objective, gap, steps, *sigmoid = slot.array("solution", np.empty(6)).tolist()
    values = slot.array("values", np.empty(np.size(slot.saved.get("values", ()))))
    support = slot.array("support", np.empty(len(values), np.int64))
    if not ((support >= 0) & (support < rows)).all():
        raise InputError("The checkpoint is damaged: it names rows that X lacks. Delete it.")
    return Solved(
        support,
        values,
        intercept,
        objective,
        gap,
        int(steps),
        Status.CONVERGED,
        (sigmoid[0], sigmoid[1]),
    )


def _are_sent(space: Space, course: Course) -> bool:
    """Whether each class pair goes whole to one worker, which spares it all round trips."""
    X = space.points.matrix
    if not (isinstance(X, Elsewhere) and course.pairwise and len(course.outputs) > 1):
        return False
    size = 8 * X.size / X.shape[0] * max(output.size for output in course.outputs)
    return bool(size <= _SMALL_PAIR or (size <= _LARGE_PAIR and len(course.outputs) >= X.threads))


def _threads_and_width(
    settings: Settings, space: Space, outputs: list[Output], cache_bytes: float, is_sent: bool
) -> tuple[int, int]:
    """The size of the team, and how many subproblems run at once. The rest of the team helps."""
    if isinstance(X := space.points.matrix, Elsewhere):  # One solves while the other waits.
        return (min(X.threads if is_sent else 2, len(outputs)),) * 2
    largest = max(output.size for output in outputs)
    small = largest * largest * (1 + space.exact.cost) < WORTH_A_THREAD
    if small or space.kernel.function is not None:  # The user's code need not be thread-safe.
        return 1, 1
    threads, tiles = thread_count(settings.n_jobs), space.fast
    if not is_worth_caching(tiles) or beats_smo(space, largest, 0.0):
        return threads, min(threads, len(outputs))
    if settings.multi_class == "ovr":
        return threads, 1
    wanted = largest * (largest * tiles.dtype.itemsize / 2 + tiles.row_bytes)
    return threads, int(np.clip(cache_bytes // wanted, 1, min(threads, len(outputs))))
