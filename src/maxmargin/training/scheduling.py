"""Running the subproblems of a fit on the threads and the memory at hand."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.elsewhere import Elsewhere
from maxmargin._core.rows import Indices
from maxmargin._core.threads import WORTH_A_THREAD, Team, thread_count
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.mosaic import Mosaic, is_worth_copying
from maxmargin.kernels.space import Space
from maxmargin.kernels.tiles import MAX_ROWS
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear.kernel import LinearGram, beats_smo
from maxmargin.training.checkpoint import Checkpoint
from maxmargin.training.course import Course
from maxmargin.training.monitor import Monitor
from maxmargin.training.outputs import Output
from maxmargin.training.settings import Settings, limits_of, seed_of
from maxmargin.training.small_pairs import solve_small_pairs
from maxmargin.training.solved import Assignment, Solved, restored, solve_apart, stored
from maxmargin.training.warm import WarmStart

_SMALL_PAIR, _LARGE_PAIR = 2**24, 2**30  # bytes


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
    mosaic = None
    if course.pairwise and len(outputs) > 1 and _shares_pieces(space, outputs):
        cache_bytes /= 2
        mosaic = Mosaic(cache_bytes)

    def gram_of(own: Assignment, rows: Indices) -> Gram:
        if shared and shared[0].index is rows:
            return shared[0]
        one_matrix = settings.multi_class == "ovr" and len(outputs) > 1 and width == 1
        gram = own.gram(space, rows, team, cache_bytes / width, one_matrix)
        if one_matrix and not isinstance(gram, LinearGram):
            shared.append(gram)
        if mosaic:
            gram.join(mosaic, int(np.count_nonzero(own.targets > 0)))
        return gram

    def solve_one(number: int) -> Solved:
        output, slot, observer = outputs[number], checkpoint.slot(number), monitor.observer(number)
        if output.constant is not None:
            return Solved(np.arange(0), np.zeros(0), output.constant)
        rows, targets = output.rows()
        start = warm.coefficients(number, rows, weights[rows]) if warm else None
        own = Assignment(
            settings, output.title, targets, weights[rows], row_weights[rows], start, seed
        )
        solved: Any = restored(slot, len(rows), space)
        if not solved and is_sent:
            seconds = limits.deadline - time.monotonic()
            solved = X.run(team, rows, solve_apart, space.kernel, own, seconds)
        elif not solved:
            solved = own.solve(gram_of(own, rows), replace(limits, slot=slot), observer)
        if slot and solved.status is Status.CONVERGED:
            slot.offer(lambda: stored(solved, space), True)
        observer(1.0, solved.gap, solved.steps)
        return Solved(rows[solved.support], *solved[1:])

    solved: dict[int, Solved] = {}
    if not warm:
        solved = solve_small_pairs(settings, space, course, limits, monitor, cache_bytes, seed)
    left = [number for number in range(len(outputs)) if number not in solved]
    left.sort(key=lambda number: -outputs[number].size)
    with Team(threads) as team:
        solved |= zip(left, team.map(solve_one, left, width), strict=True)
    return [solved[number] for number in range(len(outputs))]


def _shares_pieces(space: Space, outputs: list[Output]) -> bool:
    """Whether most class pairs are small enough to be solved whole, and costly enough to share."""
    if isinstance(space.points.matrix, Elsewhere) or space.kernel.is_given:
        return False
    small = sum(output.size <= MAX_ROWS for output in outputs)
    return 2 * small > len(outputs) and is_worth_copying(space.fast)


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
