"""The pairs among small classes, solved in batches. There may be thousands of them."""

import math
import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from maxmargin._core.data import even_folds
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, thread_count
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.tiles import Operand
from maxmargin.svm.calibration import FOLD_TOL, FOLDS, fit_sigmoid
from maxmargin.svm.expansion import Output
from maxmargin.svm.multiclass import pair_number
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import beats_smo
from maxmargin.svm.solver.pairs import Classes, Request, solve_pairs
from maxmargin.svm.training_set import Job

_SMALL = 256  # rows in a class
_BATCH = 512  # rows of the classes that one class meets in a call


def solve_small_pairs(job: Job, limits: Limits, seed: int) -> dict[int, Output]:
    """By the number of their output. Any that it leaves out need the general solver."""
    (settings, data, plan), small = job[:3], _small_classes(job)
    if not len(small) or data.codes is None:
        return {}
    rows = np.flatnonzero(np.isin(data.codes, small) & (data.weights > 0))
    rows = rows[np.argsort(data.codes[rows], kind="stable")]
    edges = np.append(data.codes[rows].searchsorted(small), len(rows))
    members, tiles = np.split(rows, edges[1:-1]), plan.exact
    (C, nu), tol = _cost_and_nu(settings), float(limits.tol)
    request = Request(nu, tol, FOLDS if settings.probability else 0, max(tol, FOLD_TOL))
    weights = np.split(data.row_weights[rows], edges[1:-1])
    solved: dict[int, Output] = {}

    def square(own: Indices) -> Floats:
        return Gram(plan, own, pool, 0).exact_block(np.arange(len(own))).ravel()

    @cache
    def signs_and_folds(left: int, right: int) -> tuple[Floats, Indices]:
        signs = np.repeat([1.0, -1.0], [left, right])
        return signs, even_folds(signs, FOLDS, seed)

    def solve_batch(batch: range, columns: Operand, first: int) -> None:
        if time.monotonic() > limits.deadline:
            return
        across = tiles.matrix(tiles.rows(members[first]), columns, pool)
        others = range(max(batch.start, first + 1), batch.stop)
        skipped = int(edges[others.start] - edges[batch.start])
        splits = [signs_and_folds(len(across), len(members[k])) for k in others if request.folds]
        folds = np.concatenate([np.arange(0), *(own for _, own in splits)])
        found = solve_pairs(classes, request, first, others, across, skipped, folds)
        held_out = np.split(found.held_out, np.cumsum([len(own) for _, own in splits], dtype=int))
        numbers = pair_number(small[first], small[others.start : others.stop], len(data.classes))
        start, done, support = 0, {}, rows[found.places]
        for at, figures in enumerate(found.figures.tolist()):
            end, threshold, objective, gap, steps = figures
            span, start = slice(start, int(end)), int(end)
            if steps < 0:
                continue
            sigmoid = (0.0, 0.0)
            if request.folds:
                both = np.append(weights[first], weights[others[at]])
                sigmoid = fit_sigmoid(held_out[at], splits[at][0], both)
            done[int(numbers[at])] = Output(
                support[span], found.coefficients[span], -threshold + 0.0,
                objective, gap / abs(objective) if gap else 0.0, int(steps), sigmoid=sigmoid,
            )  # fmt: skip
        solved.update(done)
        job.monitor.finish({number: part.gap for number, part in done.items()})

    work = len(rows) ** 2 * (4 + tiles.cost) / 2
    with ThreadPool(thread_count(settings.n_jobs) if work > 20 * WORTH_A_THREAD else 1) as pool:
        corners = np.append(0, np.cumsum(np.diff(edges) ** 2))
        squares = np.concatenate(pool.map(square, members))
        classes = Classes(edges, C * data.weights[rows], squares, corners)
        for batch in _batches(edges):
            columns = tiles.columns(rows[edges[batch.start] : edges[batch.stop]])
            pool.map(partial(solve_batch, batch, columns), range(batch.stop - 1))
    return solved


def _cost_and_nu(settings: DualSettings) -> tuple[float, float]:
    return (1.0, float(settings.nu)) if settings.uses_nu else (settings.C, 0.0)


def _small_classes(job: Job) -> Indices:
    """None, unless they make most of the pairs of a plain SVC, and rounding does not matter."""
    settings, data, plan, cache_bytes = job[:4]
    none, (C, nu) = np.arange(0), _cost_and_nu(settings)
    is_plain = settings.fit_intercept and math.isfinite(C)
    if not is_plain or settings.max_iter >= 0 or plan.kernel.is_given:
        return none
    if not data.pairwise or data.codes is None or plan.remote:
        return none
    sizes = np.bincount(data.codes[data.weights > 0], minlength=len(data.classes))
    small = np.flatnonzero((sizes > 0) & (sizes <= _SMALL))
    if len(small) * (len(small) - 1) <= max(len(data.subsets), 2):
        return none
    largest = 2 * int(sizes[small].max())
    noise = largest * C * data.weights.max() * plan.errors.max() * np.finfo(float).eps
    fits = 16 * np.square(sizes[small]).sum() <= cache_bytes
    is_apt = noise < 1e-3 * settings.tol and not beats_smo(plan, largest, 0.0 if nu else C)
    return small if fits and is_apt else none


def _batches(edges: Indices) -> Iterator[range]:
    start = 0
    while start < len(edges) - 1:
        stop = int(edges.searchsorted(edges[start] + _BATCH, "right")) - 1
        yield range(start, stop)
        start = stop
