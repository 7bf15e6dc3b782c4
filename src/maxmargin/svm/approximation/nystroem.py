"""Training on Nyström features: each subproblem is a linear one, and its weights become
coefficients on the landmarks (LPD-SVM: Glasmachers, 2022).

The linear solvers know no ν. A ν machine is the C machine, or the ε machine, whose dual variables
have the mean size ν (Chang and Lin, 2001), and that C or ε is found by a search.
"""

import math
import mmap
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core import outputs
from maxmargin._core.backend import RemoteRows
from maxmargin._core.data import ABSENT_CLASS_SCORE, even_folds
from maxmargin._core.platt import FOLDS, fit_sigmoid
from maxmargin._core.progress import Relay
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices, normal_matrix, stored_bytes
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.design import Design
from maxmargin.linear.losses.multiclass import JOINT_LOSSES
from maxmargin.linear.losses.single import hinge, insensitive
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.newton import score_size
from maxmargin.linear.solver.stopping import Solution
from maxmargin.linear.solver.strategy import Start, solve
from maxmargin.svm.approximation.features import FeatureDesign
from maxmargin.svm.approximation.landmarks import Landmarks
from maxmargin.svm.approximation.task import LargeJob, lower_quantile
from maxmargin.svm.expansion import Output
from maxmargin.svm.model import KernelFit
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.train import assemble
from maxmargin.svm.training_set import Subset

_MOST_BYTES = 2**30  # of stored features, beyond cache_size
_UNBIASED = 100  # rows for each feature, from which training values are as good as held-out ones
_GUESS_ROWS = 256
_FOLD_TOL = 0.01
_PILOT_ROWS = 10_000
_NU_RANGE, _NU_STEPS = 1e6, 30


def train_nystroem(job: LargeJob, landmarks: Landmarks) -> KernelFit:
    data, settings = job.data, job.settings
    sizes = [len(job.used)] if data.is_joint else data.sizes
    monitor, room = job.monitor(sizes), _room(job)
    job = job._replace(listener=Relay(job.listener))
    with ThreadPool(thread_count(settings.n_jobs)) as pool, single_threaded_blas():
        features = FeatureDesign.on(job.X, job.used, job.kernel, landmarks, pool)
        everyone = _kept_if_room(features, room if job.seconds_left > 0 else 0)
        # Subproblems that store their own features take turns, and all threads work on each.
        width = 1 if everyone is features else min(pool.size, len(sizes))
        waiting = sum(sizes)

        def solve_one(number: int) -> list[Output]:
            nonlocal waiting
            subset = _all_classes(job) if data.is_joint else data.subsets[number]
            if subset.constant is not None:
                return [Output.constant(subset.constant)]
            # Each has its share of the time, or the last would get none.
            seconds = job.seconds_left * min(width * subset.size / waiting, 1)
            waiting -= subset.size
            rows, targets = subset.rows()
            design = everyone.take(job.used.searchsorted(rows))
            limits = Limits.of(settings, seconds)
            limits = replace(
                limits, certified=job.limits.certified, slot=job.checkpoint.slot(number)
            )
            observer = monitor.observer(number)
            design = _kept_if_room(design, room if seconds > 0 else 0)
            with np.errstate(all="ignore"):
                found = _solve(job, design, rows, targets, limits, observer)
            observer(1.0, found[0].gap, 0)
            return found

        solved = [own for each in pool.map(solve_one, range(len(sizes)), width) for own in each]
    return monitor.conclude(_assemble(job, landmarks, solved))


def _room(job: LargeJob) -> float:
    """Bytes for stored features: the cache, and as much as X takes if that is in memory."""
    X = base = job.X
    while isinstance(base, np.ndarray):
        base = base.base
    is_elsewhere = isinstance(X, RemoteRows) or isinstance(base, mmap.mmap)
    own = 0 if is_elsewhere else min(stored_bytes(X), _MOST_BYTES)
    return 0.6 * job.settings.cache_size * 2**20 + own


def _kept_if_room(design: Design, room: float) -> Design:
    values = len(design.index) * design.width
    if not isinstance(design, FeatureDesign) or 4 * values > room:
        return design
    return design.kept(np.float64 if values < 2**21 else np.float32)


def _all_classes(job: LargeJob) -> Subset:
    return Subset("", len(job.used), lambda: (job.used, job.targets[job.used]))


def _solve(
    job: LargeJob, design: Design, rows: Indices, targets: Any, limits: Limits, observer: Observer
) -> list[Output]:
    """Their `coefficients` are weights of the features."""
    settings, weights, task = job.settings, job.data.weights[rows], job.settings.kind.task
    has_intercept = settings.fit_intercept and task is not Task.NOVELTY
    is_shifted = has_intercept and task is Task.REGRESSION
    shift = float(np.average(targets, weights=weights)) if is_shifted else 0.0
    loss: Any = hinge(targets)
    if job.data.is_joint:
        present, targets = np.unique(targets, return_inverse=True)
        loss = JOINT_LOSSES[settings.multi_class](targets, len(present))
    elif task is Task.REGRESSION:
        loss = insensitive(targets - shift, settings.epsilon)
    # In units of its threshold, the f of one class is a hinge's, with no intercept and a C of 1.
    design = design if has_intercept else replace(design, bias=0.0)
    problem = Problem(design, loss, settings.C * weights, has_intercept)
    if settings.uses_nu:
        problem, found = _at_nu(problem, settings.nu, replace(limits, slot=None), observer)
        share = np.average(np.abs(found.alpha), weights=weights)
        if share > 1.1 * settings.nu and found.status is Status.CONVERGED and loss.one_sided:
            job.listener.warn(
                f"With approximation='nystroem', no model has as few margin errors as "
                f"nu={settings.nu:g} asks. This one has the fewest. Raise nu, or use 'cells'."
            )
    else:
        found = _minimise(problem, limits, observer)
    if found.status is Status.MAX_TIME and not found.weights[:-1].any():
        found = found._replace(weights=_guess(problem), objective=math.inf)
    # What is left to do takes all the rows, or a few of them once time has run out.
    some = np.arange(0, len(rows), 1 + len(rows) // (4 * _GUESS_ROWS) * (job.seconds_left <= 0))
    table, certificate = outputs.columns(found.weights, loss.outputs), found[2:]
    if task is Task.NOVELTY:
        # Rows on the margin are inliers, and the scale is that of the exact machine.
        scores = problem.design.take(some).scores(found.weights)
        level = lower_quantile(scores, weights[some], settings.nu)
        level, C = min(level, 1.0), problem.cost[0] / weights[0]
        return [Output(rows[:0], table[:-1, 0] / C, (1e-6 * abs(level) - level) / C, *certificate)]
    solved = [Output(rows[:0], own[:-1], own[-1] + shift, *certificate) for own in table.T]
    if settings.probability:
        values = _held_out_scores(problem.take(some), found, limits, job.seed)
        values, targets = outputs.columns(values, loss.outputs), targets[some]
        for k, output in enumerate(solved):
            signs = 2.0 * (targets == k) - 1 if job.data.is_joint else targets
            sigmoid = fit_sigmoid(values[:, k], signs, job.data.row_weights[rows[some]])
            solved[k] = output._replace(sigmoid=sigmoid)
    if not job.data.is_joint:
        return solved
    absent = Output(rows[:0], weights[:0], ABSENT_CLASS_SCORE, *certificate)
    by_class = dict(zip(present.tolist(), solved, strict=True))
    return [by_class.get(code, absent) for code in range(job.classes)]


def _minimise(
    problem: Problem, limits: Limits, observer: Observer | None = None, start: Start | None = None
) -> Solution:
    """Features that are not stored are computed in float32 where its errors hardly widen the gap.
    Float64 then confirms that gap, or goes on from there."""
    design, steps = problem.design, 0
    most = 0.1 * limits.tol * score_size(problem) / problem.cost.mean()
    if isinstance(design, FeatureDesign) and (rough := design.rough(most)):
        found = solve(replace(problem, design=rough), limits, observer, start)
        if found.status in (Status.MAX_TIME, Status.MAX_ITER) or not limits.certified:
            return found
        start, steps, limits = Start(*found[:2]), found.steps, replace(limits, slot=None)
    found = solve(problem, limits, observer, start)
    return found._replace(steps=found.steps + steps)


def _guess(problem: Problem) -> Floats:
    """Weights for a problem that had no time for a step: one of steepest descent on the squared
    error of a sample. For two classes, that is along the difference of their means."""
    rows = np.argsort(problem.loss.targets, kind="stable")[:: 1 + len(problem.cost) // _GUESS_ROWS]
    part, count = problem.take(rows), problem.loss.outputs
    weights, shares = part.origin().weights, part.cost / part.cost.sum()
    wanted = outputs.zeros(len(rows), count)
    targets = part.loss.targets
    outputs.columns(wanted, count).T[:] = targets if count == 1 else np.eye(count)[:, targets]
    mean = shares @ wanted * problem.free_intercept
    part.design.add_transposed(part.weighted(wanted - mean), weights)
    weights[-1] = 0
    scores = part.design.scores(weights)
    centre = shares @ scores * problem.free_intercept
    scores -= centre
    weighted = part.weighted(scores)
    step = np.vdot(weighted, wanted - mean) / (np.vdot(weighted, scores) or 1.0)
    weights *= step
    weights[-1] = mean - step * centre
    return weights


def _held_out_scores(problem: Problem, found: Solution, limits: Limits, seed: int) -> Floats:
    """Each row's scores under the model that was trained without its fold."""
    scores, targets = problem.design.scores(found.weights), problem.loss.targets
    if len(targets) >= _UNBIASED * problem.design.width or found.status is Status.MAX_TIME:
        return scores
    folds = even_folds(targets, FOLDS, seed)
    rough = replace(limits, tol=max(limits.tol, _FOLD_TOL), certified=False, slot=None)
    for fold in range(FOLDS):
        held_out, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        if len(held_out) and np.ptp(targets[others]):
            part = _minimise(problem.take(others), rough)
            if part.status is Status.MAX_TIME:
                break
            scores[held_out] = problem.design.take(held_out).scores(part.weights)
    return scores


def _at_nu(
    problem: Problem, nu: float, limits: Limits, observer: Observer
) -> tuple[Problem, Solution]:
    """The problem whose solution is the ν machine's, and that solution."""
    loss: Any = problem.loss
    total, is_tube = problem.cost.sum(), not loss.one_sided

    def varied(part: Problem, value: float) -> Problem:
        """A greater value, which is ε or C, gives a lesser ν. A part has the whole's cost."""
        cost = part.cost * (total / part.cost.sum())
        if is_tube:
            return replace(part, loss=insensitive(part.loss.targets, value), cost=cost)
        return replace(part, cost=cost * value)

    def search(part: Problem, guess: float, step: float) -> tuple[float, Solution]:
        found: Any = None

        def excess(value: float) -> float:
            nonlocal found
            start = found and Start(found.weights, found.alpha)
            steps = found.steps if found else 0
            found = _minimise(varied(part, value), limits, None, start)
            found = found._replace(steps=found.steps + steps)
            observer(0.0, found.gap, 0)
            if found.status is not Status.CONVERGED:
                return 0.0
            return float(np.average(np.abs(found.alpha), weights=part.cost) / nu - 1)

        return _root(excess, guess, step, min(10 * limits.tol, 0.02), bounds), found

    size = np.abs(loss.targets).mean() if is_tube else 1 / (problem.typical_norm * total**0.5)
    guess, step = float(size) or 1.0, 4.0
    bounds = guess / _NU_RANGE, guess * _NU_RANGE
    if len(problem.cost) > 4 * _PILOT_ROWS and time.monotonic() < limits.deadline:
        pilot = problem.take(np.arange(0, len(problem.cost), len(problem.cost) // _PILOT_ROWS))
        pilot = replace(pilot, design=_kept_if_room(pilot.design, math.inf))
        guess, step = search(pilot, guess, step)[0], 1.5
    value, found = search(problem, guess, step)
    return varied(problem, value), found


def _root(
    function: Callable[[float], float], guess: float, step: float, tol: float, bounds: Any
) -> float:
    """Where a falling function of a positive number is within `tol` of 0, or else the bound toward
    which it nears 0. It is the function's last argument. The method is the Illinois one, on a
    logarithmic scale, after growing steps have found both signs."""
    lowest, highest = np.log(bounds)
    x, stride = math.log(guess), math.log(step)
    ends: dict[bool, list[float]] = {}
    last = None
    for _ in range(_NU_STEPS):
        value = function(tried := math.exp(x))
        is_low = value > 0
        if abs(value) <= tol or (x >= highest if is_low else x <= lowest):
            break
        ends[is_low] = [x, value]
        if len(ends) == 1:
            x, stride = (
                float(np.clip(x + (stride if is_low else -stride), lowest, highest)),
                stride * 1.5,
            )
            continue
        if last == is_low:
            ends[not is_low][1] /= 2
        (low, above), (high, below), last = ends[True], ends[False], is_low
        if abs(high - low) <= tol:
            break
        x = low + (high - low) * above / (above - below)
    return tried


def _assemble(job: LargeJob, landmarks: Landmarks, solved: list[Output]) -> KernelFit:
    for k, output in enumerate(solved):
        if len(output.coefficients):
            coefficients = landmarks.transform @ output.coefficients
            solved[k] = output._replace(support=landmarks.rows, coefficients=coefficients)
    fit = assemble(job.settings, job.data, job.kernel, job.X, None, Outputs.of(solved, len(solved)))
    expansion = replace(fit.model.expansion, vectors=normal_matrix(fit.model.expansion.vectors))
    return replace(fit, model=replace(fit.model, expansion=expansion), approximation="nystroem")
