"""The pairs among small classes, solved in batches. There may be thousands of them."""

import math
import time
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from maxmargin._core.data import even_folds
from maxmargin._core.platt import FOLDS, fit_sigmoid
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import WORTH_A_THREAD, ThreadPool, thread_count
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.tiles import Operand
from maxmargin.svm.calibration import FOLD_TOL
from maxmargin.svm.multiclass import pair_number
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import beats_smo
from maxmargin.svm.solver.pairs import Classes, Request, solve_pairs
from maxmargin.svm.training_set import Job

_SMALL = 256  # rows in a class
_TINY = 200  # rows in all, whose whole matrix takes less time than several sweeps
_BATCH = 512  # rows of the classes that one class meets in a call


def solve_small_pairs(job: Job, limits: Limits, seed: int) -> Outputs:
    """Any that are `missing` need the general solver."""
    (settings, data, plan), small = job[:3], _small_classes(job)
    solved = Outputs(len(data.subsets))
    if not len(small) or data.codes is None:
        return solved
    is_small = np.zeros(len(data.classes), bool)
    is_small[small] = True
    rows = (is_small[data.codes] & (data.weights > 0)).nonzero()[0]
    rows = rows[data.codes[rows].argsort(kind="stable")]
    bounds, tiles = [*data.codes[rows].searchsorted(small).tolist(), len(rows)], plan.exact
    edges, places = np.array(bounds), [slice(*pair) for pair in pairwise(bounds)]
    members = [rows[span] for span in places]
    (C, nu), tol = _cost_and_nu(settings), float(limits.tol)
    error = float(plan.errors.max() * np.finfo(float).eps)
    request = Request(nu, tol, FOLDS if settings.probability else 0, max(tol, FOLD_TOL), error)
    weights = [data.row_weights[own] for own in members]
    known_folds: dict[tuple[int, int], tuple[Floats, Indices]] = {}

    def square(own: Indices) -> Floats:
        return Gram(plan, own, pool, 0).exact_block(np.arange(len(own))).ravel()

    def signs_and_folds(left: int, right: int) -> tuple[Floats, Indices]:
        if (left, right) not in known_folds:
            signs = np.repeat([1.0, -1.0], [left, right])
            known_folds[left, right] = signs, even_folds(signs, FOLDS, seed)
        return known_folds[left, right]

    def solve_batch(batch: range, columns: Operand | None, first: int) -> None:
        if time.monotonic() > limits.deadline:
            return
        if columns is None:
            across = whole[places[first]]
        else:
            across = tiles.matrix(tiles.rows(members[first]), columns, pool)
        others = range(max(batch.start, first + 1), batch.stop)
        skipped = bounds[others.start] - bounds[batch.start]
        splits = [signs_and_folds(len(across), len(members[k])) for k in others if request.folds]
        folds = np.concatenate([np.arange(0), *(own for _, own in splits)])
        found = solve_pairs(classes, request, first, others, across, skipped, folds)
        numbers = pair_number(small[first], small[others.start : others.stop], len(data.classes))
        ends, thresholds, objectives, gaps, steps = found.figures.T
        is_done, spans = steps >= 0, np.zeros((2, len(others)), np.int64)
        spans[0, 1:], spans[1] = ends[:-1], ends
        figures = np.zeros((6, len(others)))
        figures[0], figures[1], figures[3] = 0.0 - thresholds, objectives, steps
        np.divide(gaps, np.abs(objectives), out=figures[2], where=gaps != 0)
        start = 0
        for at, (signs, _) in enumerate(splits):
            held_out, start = found.held_out[start : start + len(signs)], start + len(signs)
            if is_done[at]:
                both = np.concatenate([weights[first], weights[others[at]]])
                figures[4:, at] = fit_sigmoid(held_out, signs, both)
        if not is_done.all():
            numbers, spans, figures = numbers[is_done], spans[:, is_done], figures[:, is_done]
        solved.store(numbers, spans, rows[found.places], found.coefficients, figures)
        job.monitor.finish(dict(zip(numbers.tolist(), figures[2].tolist(), strict=True)))

    work = len(rows) ** 2 * (4 + tiles.cost) / 2
    with ThreadPool(thread_count(settings.n_jobs) if work > 20 * WORTH_A_THREAD else 1) as pool:
        corners = np.array([0, *accumulate(len(own) ** 2 for own in members)])
        if is_tiny := len(rows) <= _TINY:
            whole = tiles.matrix(tiles.rows(rows), tiles.columns(rows), pool)
            squares = np.concatenate([whole[span, span] for span in places], axis=None)
        else:
            squares = np.concatenate(pool.map(square, members))
        classes = Classes(edges, C * data.weights[rows], squares, corners)
        for batch in _batches(edges):
            own = rows[bounds[batch.start] : bounds[batch.stop]]
            columns = None if is_tiny else tiles.columns(own)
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
    if len(data.subsets) < 3 or not data.pairwise or data.codes is None or plan.remote:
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
