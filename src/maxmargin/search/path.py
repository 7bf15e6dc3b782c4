"""All values of C for one γ and some folds.

They share one kernel matrix, in which a fold's held-out rows have a cost of 0. C rises, and each
solve starts from the last.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core import data
from maxmargin._core.data import seed_of
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, count
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.gamma import kernel_of
from maxmargin.svm.calibration import calibrate
from maxmargin.svm.expansion import Output
from maxmargin.svm.formulations import Solution, Subproblem
from maxmargin.svm.model import KernelFit
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import gram_of
from maxmargin.svm.train import assemble, plan_of
from maxmargin.svm.training_set import TrainingSet, training_set
from maxmargin.svm.warm_start import WarmStart, growth

SCORE, FIT_TIME, SCORE_TIME, SHORT = range(4)
"""The last axis of a table of results. SHORT is 1 for a fit that did not converge."""


class Fold(NamedTuple):
    train: Indices
    test: Indices


class Study(NamedTuple):
    settings: DualSettings
    X: Any
    y: Any
    weights: Floats
    Cs: Floats
    """In increasing order."""
    score: Callable[[KernelFit, Any, Any, Floats, Indices], float]
    """Takes a fit, X, y, the weights, and the rows to score it on."""


def walk(
    study: Study,
    gamma: Any,
    folds: Sequence[Fold],
    limits: Limits,
    pool: ThreadPool,
    tick: Callable[[float], None],
) -> Floats:
    """Results as C × fold, and NaN where time ran out. `tick` gets each share of the work done."""
    settings, X, y, weights, Cs, score = study
    settings = settings.replace(gamma=gamma, C=float(Cs[-1]))
    kernel, table = kernel_of(settings, X), np.full((len(Cs), len(folds), 4), np.nan)
    plan, cache_bytes = plan_of(settings, kernel, X)
    whole = training_set(settings.replace(class_weight=None), count(X), y, weights, lambda _: None)
    courses = [_course(settings, whole, y, fold) for fold in folds]
    width, total = min(pool.size, len(whole.subsets)), sum(o.size for o in whole.subsets)
    seconds = np.zeros((len(whole.subsets), len(Cs), len(folds)))

    def solve(number: int) -> list[list[Output]]:
        output = whole.subsets[number]
        rows, targets = output.rows() if output.size else (np.arange(0), np.empty(0))
        gram = gram_of(plan, rows, pool, cache_bytes / width, settings.C, True)
        found: list[list[Output]] = []
        epsilon = settings.tube
        refits = WarmStart(gram, targets, epsilon, limits)
        if 0 < 8 * len(rows) ** 2 <= cache_bytes / width and settings.max_iter < 0:
            refits.hold_matrix(0.0)
        paths = [_Path(settings, refits, targets, course, number, limits) for course in courses]
        for step, C in enumerate(Cs):
            found.append([])
            for at, path in enumerate(paths):
                start = time.perf_counter()
                found[-1].append(path.advance(C))
                seconds[number, step, at] = time.perf_counter() - start
            if time.monotonic() > limits.deadline:
                return found[:-1]
            tick(0.9 * output.size / total / len(Cs))
        return found

    solved = pool.map(solve, range(len(whole.subsets)), width)
    for step, by_output in enumerate(zip(*solved, strict=False)):
        for at, parts in enumerate(zip(*by_output, strict=True)):
            pool.check()
            start, own = time.perf_counter(), settings.replace(C=float(Cs[step]), n_jobs=1)
            fit = assemble(own, courses[at], kernel, X, plan.points.centre, list(parts))
            value = score(fit, X, y, weights, folds[at].test)
            table[step, at] = (
                value,
                seconds[:, step, at].sum(),
                time.perf_counter() - start,
                not fit.converged,
            )
        tick(0.1 / len(Cs))
    return table


def _course(settings: DualSettings, whole: TrainingSet, y: Any, fold: Fold) -> TrainingSet:
    if isinstance(settings.class_weight, str) and whole.codes is not None:
        codes = whole.codes[fold.train]
        factors = data.class_weights("balanced", whole.classes, codes)
        factors *= len(factors) / np.count_nonzero(factors)
        settings = settings.replace(
            class_weight=dict(zip(whole.classes.tolist(), factors, strict=True))
        )
    weights = whole.row_weights * np.bincount(fold.train, minlength=len(y))
    try:
        return training_set(settings, len(y), y, weights, lambda _: None)
    except InputError as error:
        raise InputError(f"In the training rows of a fold: {error}") from error


class _Path:
    """One output of one fold, as C rises."""

    def __init__(
        self,
        settings: DualSettings,
        refits: WarmStart,
        targets: Floats,
        course: TrainingSet,
        number: int,
        limits: Limits,
    ) -> None:
        self._refits, self._settings, gram = refits, settings, refits.gram
        self._is_easy = True
        self._constant, self._weights = course.subsets[number].constant, course.weights[gram.index]
        self._point, self._C = Solution(np.zeros(len(targets)), np.zeros(len(targets))), 0.0
        self._task = Subproblem(settings, gram, targets, self._weights, limits, None, None)
        self._row_weights = course.row_weights[gram.index]

    def advance(self, C: float) -> Output:
        if self._constant is not None:
            return Output.constant(self._constant)
        point, cost = self._point, C * self._weights
        if not self._C:
            point = self._solve(cost, point)
        elif factor := growth(point.coefficients, self._C * self._weights, C / self._C):
            point = self._solve(
                cost, point._replace(coefficients=factor * point.coefficients, Kc=factor * point.Kc)
            )
        elif point.status is not Status.CONVERGED:
            point = self._solve(cost, point)
        self._point, self._C = point, C
        seed = seed_of(self._settings) if self._settings.probability else 0
        sigmoid = calibrate(self._task, point._replace(cost=cost), self._row_weights, seed)
        return Output.of(point, self._refits.gram.index, sigmoid)

    def _solve(self, cost: Floats, near: Solution) -> Solution:
        """One block spares the rounds, whose Python keeps other threads waiting. It fails from
        some C on: for too many steps, or for the rounding errors of large coefficients."""
        refits, size = self._refits, float(np.abs(near.coefficients).max())
        self._is_easy &= size * refits.gram.errors.max() <= self._settings.tol
        point = refits.attempt(cost, near) if self._is_easy else None
        self._is_easy = point is not None
        return point or refits.solve(cost, near)
