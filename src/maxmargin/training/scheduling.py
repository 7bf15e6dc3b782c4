"""Running the subproblems of a fit on the threads and the memory at hand."""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import WORTH_A_THREAD, Team, thread_count
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.space import Space
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear.kernel import LinearGram, beats_smo
from maxmargin.training.calibration import calibrate
from maxmargin.training.course import Course
from maxmargin.training.monitor import Monitor
from maxmargin.training.outputs import Output
from maxmargin.training.settings import Settings, limits_of, seed_of
from maxmargin.training.subproblems import NotSeparable, Subproblem
from maxmargin.training.warm import WarmStart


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
) -> list[Solved]:
    outputs, weights, row_weights = course[:3]
    limits, seed = limits_of(settings), seed_of(settings) if settings.probability else 0
    threads, width = _threads_and_width(settings, space, outputs, cache_bytes)
    cost = settings.C if settings.machine in ("svc", "svr") and math.isfinite(settings.C) else 0.0
    shared: list[Gram] = []

    def gram_of(rows: Indices) -> Gram:
        if shared and shared[0].index is rows:
            return shared[0]
        if beats_smo(space, len(rows), cost):
            return LinearGram(space, rows, team)
        one_matrix = settings.multi_class == "ovr" and len(outputs) > 1 and width == 1
        gram = Gram(
            space, rows, team, cache_bytes / width, shared=one_matrix or settings.probability
        )
        if one_matrix:
            shared.append(gram)
        return gram

    def solve_one(number: int) -> Solved:
        output = outputs[number]
        if output.constant is not None:
            return Solved(np.arange(0), np.zeros(0), output.constant)
        rows, targets = output.rows()
        observer = monitor.observer(number)
        start = warm.coefficients(number, rows, weights[rows]) if warm else None
        task = Subproblem(settings, gram_of(rows), targets, weights[rows], limits, observer, start)
        try:
            machine = task.solve()
        except NotSeparable as error:
            raise NotSeparable(f"{output.title} {error}.") from None
        sigmoid = (
            calibrate(task, machine, row_weights[rows], seed)
            if settings.probability
            else (0.0, 0.0)
        )
        observer(1.0, machine.gap, machine.steps)
        kept = machine.coefficients.nonzero()[0]
        return Solved(
            rows[kept], machine.coefficients[kept], machine.intercept,
            machine.objective, machine.gap, machine.steps, machine.status, sigmoid,
        )  # fmt: skip

    largest_first = sorted(range(len(outputs)), key=lambda number: -outputs[number].size)
    with Team(threads) as team:
        solved = dict(zip(largest_first, team.map(solve_one, largest_first, width), strict=True))
    return [solved[number] for number in range(len(outputs))]


def _threads_and_width(
    settings: Settings, space: Space, outputs: list[Output], cache_bytes: float
) -> tuple[int, int]:
    """The size of the team, and how many subproblems run at once. The rest of the team helps."""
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
