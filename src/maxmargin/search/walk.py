"""All values of C for one γ and some folds.

They share one kernel matrix, in which a fold's held-out rows have a cost of 0. C rises, and each
solve starts from the last.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import Team
from maxmargin.kernels.given import count
from maxmargin.solvers.dual import Status
from maxmargin.solvers.stopping import Limits
from maxmargin.training import data, reductions
from maxmargin.training.calibration import calibrate
from maxmargin.training.course import Course, course_of
from maxmargin.training.kernel import assemble, space_of
from maxmargin.training.refits import Point, Refits, gram_for
from maxmargin.training.result import Fit
from maxmargin.training.settings import Settings, seed_of
from maxmargin.training.solved import Solved
from maxmargin.training.subproblems import Machine, Subproblem

SCORE, FIT_TIME, SCORE_TIME, SHORT = range(4)
"""The last axis of a table of results. SHORT is 1 for a fit that did not converge."""


class Fold(NamedTuple):
    train: Indices
    test: Indices


class Study(NamedTuple):
    settings: Settings
    X: Any
    y: Any
    weights: Floats
    Cs: Floats
    """In increasing order."""
    score: Callable[[Fit, Any, Any, Floats, Indices], float]
    """Takes a fit, X, y, the weights, and the rows to score it on."""


def walk(
    study: Study,
    gamma: Any,
    folds: Sequence[Fold],
    limits: Limits,
    team: Team,
    tick: Callable[[float], None],
) -> Floats:
    """Results as C × fold, and NaN where time ran out. `tick` gets each share of the work done."""
    settings, X, y, weights, Cs, score = study
    settings = replace(settings, gamma=gamma, C=float(Cs[-1]))
    kernel, table = data.kernel_of(settings, X), np.full((len(Cs), len(folds), 4), np.nan)
    space, cache_bytes = space_of(settings, kernel, X)
    whole = course_of(replace(settings, class_weight=None), count(X), y, weights, lambda _: None)
    courses = [_course(settings, whole, y, fold) for fold in folds]
    width, total = min(team.size, len(whole.outputs)), sum(o.size for o in whole.outputs)
    seconds = np.zeros((len(whole.outputs), len(Cs), len(folds)))

    def solve(number: int) -> list[list[Solved]]:
        output = whole.outputs[number]
        rows, targets = output.rows() if output.size else (np.arange(0), np.empty(0))
        gram = gram_for(settings, space, rows, team, cache_bytes / width)
        found: list[list[Solved]] = []
        epsilon = settings.epsilon if settings.machine == "svr" else None
        refits = Refits(gram, targets, epsilon, limits)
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

    solved = team.map(solve, range(len(whole.outputs)), width)
    for step, by_output in enumerate(zip(*solved, strict=False)):
        for at, parts in enumerate(zip(*by_output, strict=True)):
            team.check()
            start, own = time.perf_counter(), replace(settings, C=float(Cs[step]), n_jobs=1)
            fit = assemble(own, courses[at], kernel, X, space.points.centre, list(parts))
            value = score(fit, X, y, weights, folds[at].test)
            table[step, at] = (
                value,
                seconds[:, step, at].sum(),
                time.perf_counter() - start,
                not fit.converged,
            )
        tick(0.1 / len(Cs))
    return table


def _course(settings: Settings, whole: Course, y: Any, fold: Fold) -> Course:
    if isinstance(settings.class_weight, str) and whole.codes is not None:
        codes = whole.codes[fold.train]
        factors = data.class_weights("balanced", whole.classes, codes)
        factors *= len(factors) / np.count_nonzero(factors)
        settings = replace(
            settings, class_weight=dict(zip(whole.classes.tolist(), factors, strict=True))
        )
    weights = whole.row_weights * np.bincount(fold.train, minlength=len(y))
    try:
        return course_of(settings, len(y), y, weights, lambda _: None)
    except InputError as error:
        raise InputError(f"In the training rows of a fold: {error}") from error


class _Path:
    """One output of one fold, as C rises."""

    def __init__(
        self,
        settings: Settings,
        refits: Refits,
        targets: Floats,
        course: Course,
        number: int,
        limits: Limits,
    ) -> None:
        self._refits, self._settings, gram = refits, settings, refits.gram
        self._is_easy = True
        self._constant, self._weights = course.outputs[number].constant, course.weights[gram.index]
        self._point, self._C = Point(np.zeros(len(targets)), np.zeros(len(targets))), 0.0
        self._task = Subproblem(settings, gram, targets, self._weights, limits, None, None)
        self._row_weights = course.row_weights[gram.index]

    def advance(self, C: float) -> Solved:
        if self._constant is not None:
            return Solved(np.arange(0), np.zeros(0), self._constant)
        point, cost = self._point, C * self._weights
        if not self._C:
            point = self._solve(cost, point)
        elif factor := reductions.growth(point.coefficients, self._C * self._weights, C / self._C):
            point = self._solve(cost, point.scaled(factor))
        elif point.status is not Status.CONVERGED:
            point = self._solve(cost, point)
        self._point, self._C, sigmoid = point, C, (0.0, 0.0)
        if self._settings.probability:
            machine = Machine(
                point.coefficients, point.intercept, point.outputs, cost, 0, 0, 0, point.status
            )
            sigmoid = calibrate(self._task, machine, self._row_weights, seed_of(self._settings))
        kept = point.coefficients.nonzero()[0]
        rows, evidence = self._refits.gram.index[kept], (np.nan, np.nan, 0, point.status)
        return Solved(rows, point.coefficients[kept], point.intercept, *evidence, sigmoid)

    def _solve(self, cost: Floats, near: Point) -> Point:
        """One block spares the rounds, whose Python keeps other threads waiting. It fails from
        some C on: for too many steps, or for the rounding errors of large coefficients."""
        refits, size = self._refits, float(np.abs(near.coefficients).max())
        self._is_easy &= size * refits.gram.errors.max() <= self._settings.tol
        point = refits.attempt(cost, near) if self._is_easy else None
        self._is_easy = point is not None
        return point or refits.solve(cost, near)
