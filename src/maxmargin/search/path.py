"""Regularization paths: all values of C, for one γ and some folds.

The folds share one kernel matrix, in which a fold's held-out rows have a cost of 0. C rises, and
each solve starts from the last solution: the alpha seeding of DeCoste and Wagstaff (2000).
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core import data
from maxmargin._core.backend import DeviceRows
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.progress import Listener
from maxmargin._core.rows import Floats, Indices, count, take
from maxmargin._core.stopping import Limits, OutOfTime, Status
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gamma import kernel_of
from maxmargin.kernels.plan import KernelPlan
from maxmargin.search.scorers import Scorer, scorer_of
from maxmargin.svm.calibration import calibrated
from maxmargin.svm.expansion import Output
from maxmargin.svm.formulations import Solution, Subproblem
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import gram_of
from maxmargin.svm.train import assemble, plan_for, plan_of, train
from maxmargin.svm.training_set import TrainingSet, training_set
from maxmargin.svm.warm_start import WarmStart, growth

SCORE, FIT_TIME, SCORE_TIME, UNCONVERGED = range(4)
"""The last axis of a table of results. UNCONVERGED is 1 for a fit that did not converge. The
scores of any further scorers follow it."""

_ROW_BYTES, _OUTPUT_BYTES = 12, 72  # of `Outputs`
_LEAST_ROOM = 32 * 2**20


class Fold(NamedTuple):
    train: Indices
    test: Indices


class Search(NamedTuple):
    """What all fits of a search share."""

    settings: DualSettings
    X: Any
    y: Any
    weights: Floats
    scorer: Scorer

    @classmethod
    def of(
        cls, settings: DualSettings, X: Any, y: Any, sample_weight: Any, scoring: Any, warn: Any
    ) -> "Search":
        weights = data.row_weights(sample_weight, len(y), warn)
        scorer = scorer_of(scoring, settings, sample_weight is not None)
        probability = settings.probability and scorer.needs_probabilities
        return cls(settings.replace(probability=probability), X, y, weights, scorer)

    @property
    def width(self) -> int:
        """Of the last axis of its table."""
        return UNCONVERGED + self.scorer.count


def score_paths(
    search: Search,
    Cs: Floats,
    path: dict[str, Any],
    folds: Sequence[Fold],
    limits: Limits,
    pool: ThreadPool,
    tick: Callable[[float], None],
) -> Floats:
    """Results as C × fold, and NaN where time ran out.

    The `Cs` are in increasing order, and `path` has the other parameters of their points. `tick`
    gets each share of the work as it is done.
    """
    settings, X, y, weights, _ = search
    settings = settings.replace(C=float(Cs[-1]), **path)
    kernel, table = kernel_of(settings, X), np.full((len(Cs), len(folds), search.width), np.nan)
    if settings.approximates(int(np.count_nonzero(weights))):
        search = search._replace(settings=settings.replace(gamma=kernel.gamma))
        with contextlib.suppress(OutOfTime):
            for k, fold in enumerate(folds):
                _score_approximations(search, Cs, fold, limits, pool, table[:, k])
                tick(1 / len(folds))
        return table
    plan, cache_bytes = plan_of(settings, kernel, X)
    whole = training_set(settings.replace(class_weight=None), count(X), y, weights, lambda _: None)
    plan = plan_for(whole, settings, plan)
    # A fold keeps a solution for each C, and with many classes those are large.
    fold_bytes = len(Cs) * (_ROW_BYTES * sum(whole.sizes) + _OUTPUT_BYTES * len(whole.sizes))
    together = max(int(max(cache_bytes, _LEAST_ROOM) // fold_bytes), 1)
    search, problem = search._replace(settings=settings), (kernel, plan, cache_bytes, whole)
    for at in range(0, len(folds), together):
        if at and time.monotonic() > limits.deadline:
            break
        some = folds[at : at + together]
        share = len(some) / len(folds)
        _score_together(search, Cs, some, problem, limits, pool, tick, share, table[:, at:])
    return table


def _score_together(
    search: Search,
    Cs: Floats,
    folds: Sequence[Fold],
    problem: tuple[Kernel, KernelPlan, float, TrainingSet],
    limits: Limits,
    pool: ThreadPool,
    tick: Callable[[float], None],
    share: float,
    table: Floats,
) -> None:
    """These folds use one kernel matrix for a subproblem. They are this `share` of the work."""
    (settings, X, y, weights, scorer), (kernel, plan, cache_bytes, whole) = search, problem
    fold_sets = [_training_set_of(fold, settings, whole, y) for fold in folds]
    threads, total = min(pool.size, len(whole.subsets)), sum(whole.sizes)
    found = [[Outputs(len(whole.subsets)) for _ in folds] for _ in Cs]
    seconds, lock = np.zeros((len(Cs), len(folds))), threading.Lock()

    def solve(number: int) -> int:
        """One subproblem, such as a pair of classes. Returns how many of the `Cs` had time."""
        subset = whole.subsets[number]
        rows, targets = subset.rows() if subset.size else (np.arange(0), np.empty(0))
        if (order := plan.arrangement(rows)) is not None:
            rows, targets = rows[order], targets[order]
        gram = gram_of(plan, rows, pool, cache_bytes / threads, settings.C, True)
        solver = WarmStart(gram, targets, settings, limits)
        if 0 < 8 * len(rows) ** 2 <= cache_bytes / threads and settings.max_iter < 0:
            solver.hold_matrix(0.0)
        paths = []
        for fold in fold_sets:
            subproblem = Subproblem(settings, gram, targets, fold.weights[gram.index], limits)
            paths.append(_Path(subproblem, solver, fold, number))
        for step, C in enumerate(Cs):
            for k, path in enumerate(paths):
                start = time.perf_counter()
                found[step][k][number] = path.advance(C)
                with lock:
                    seconds[step, k] += time.perf_counter() - start
            if time.monotonic() > limits.deadline:
                return step
            tick(0.9 * share * subset.size / total / len(Cs))
        return len(Cs)

    for step in range(min(pool.map(solve, range(len(whole.subsets)), threads))):
        for k, outputs in enumerate(found[step]):
            pool.check()
            start, test = time.perf_counter(), folds[k].test
            own = settings.replace(C=float(Cs[step]), n_jobs=1)
            fit = assemble(own, fold_sets[k], kernel, X, plan.points.centre, outputs)
            held_out = X.subset(test) if isinstance(X, DeviceRows) else take(X, test)
            score, *more = np.ravel(scorer(fit, held_out, y[test], weights[test]))
            score_time = time.perf_counter() - start
            table[step, k] = score, seconds[step, k], score_time, not fit.converged, *more
        tick(0.1 * share / len(Cs))


def _score_approximations(
    search: Search, Cs: Floats, fold: Fold, limits: Limits, pool: ThreadPool, out: Floats
) -> None:
    """Each model is that of a separate fit, and each cell starts from its solution at the last C.
    A fit under `max_time` would be another model, so one that outlasts the search is dropped."""

    def check(share: float, gap: float) -> None:
        pool.check()
        if time.monotonic() > limits.deadline:
            raise OutOfTime

    (_, X, y, weights, scorer), fit = search, None
    settings, own = _on_fold(fold, search.settings, y, weights)
    settings = settings.replace(n_jobs=1, max_time=None, checkpoint=None)
    for step, C in enumerate(Cs.tolist()):
        check(0.0, 0.0)
        start = time.perf_counter()
        with in_a_fold():
            fit = train(settings.replace(C=C), X, y, own, Listener(check), earlier=fit)
        middle = time.perf_counter()
        score, *more = np.ravel(scorer(fit, take(X, fold.test), y[fold.test], weights[fold.test]))
        out[step] = score, middle - start, time.perf_counter() - middle, not fit.converged, *more


def _on_fold(
    fold: Fold, settings: DualSettings, y: Any, weights: Floats
) -> tuple[DualSettings, Floats]:
    """For all rows, each weighted by the number of times that the fold trains on it."""
    if isinstance(settings.class_weight, str):
        classes, codes = data.classes_of(y)
        factors = data.class_weights("balanced", classes, codes[fold.train])
        factors *= len(factors) / np.count_nonzero(factors)  # The fold may lack a class.
        settings = settings.replace(class_weight=dict(zip(classes.tolist(), factors, strict=True)))
    return settings, weights * np.bincount(fold.train, minlength=len(y))


def _training_set_of(fold: Fold, settings: DualSettings, whole: TrainingSet, y: Any) -> TrainingSet:
    settings, weights = _on_fold(fold, settings, y, whole.row_weights)
    with in_a_fold():
        return training_set(settings, len(y), y, weights, lambda _: None)


@contextlib.contextmanager
def in_a_fold() -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except InputError as error:
        raise InputError(f"In the training rows of a fold: {error}") from error


class _Path:
    """The regularization path of one subproblem in one fold."""

    def __init__(
        self, subproblem: Subproblem, solver: WarmStart, fold: TrainingSet, number: int
    ) -> None:
        rows = solver.gram.index
        self._subproblem, self._solver, self._in_one_block = subproblem, solver, True
        self._constant, self._row_weights = fold.subsets[number].constant, fold.row_weights[rows]
        self._solution, self._C = Solution(np.zeros(len(rows)), np.zeros(len(rows))), 0.0

    def advance(self, C: float) -> Output:
        if self._constant is not None:
            return Output.constant(self._constant)
        subproblem, solution = self._subproblem, self._solution
        cost = C * subproblem.weights
        if not self._C:
            solution = self._solve(cost, solution)
        elif factor := growth(solution.coefficients, self._C * subproblem.weights, C / self._C):
            coefficients, Kc = factor * solution.coefficients, factor * solution.Kc
            solution = self._solve(cost, solution._replace(coefficients=coefficients, Kc=Kc))
        elif solution.status is not Status.CONVERGED:
            solution = self._solve(cost, solution)
        self._solution, self._C = solution, C
        seed = data.seed_of(subproblem.settings) if subproblem.settings.probability else 0
        rows = subproblem.gram.index
        return calibrated(subproblem, solution._replace(cost=cost), rows, self._row_weights, seed)

    def _solve(self, cost: Floats, start: Solution) -> Solution:
        """SMO on the whole matrix spares the rounds of decomposition, whose Python keeps other
        threads waiting. It fails from some C on, as the problem grows ill-conditioned."""
        solver = self._solver
        solution = solver.attempt(cost, start) if self._in_one_block else None
        self._in_one_block = solution is not None
        return solution or solver.solve(cost, start)
