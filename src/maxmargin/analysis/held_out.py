"""Leave-one-out: each row's prediction by the machine that was trained without it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.progress import Listener, Monitor, Relay
from maxmargin._core.registry import train
from maxmargin._core.rows import Floats, Indices, count, normal_matrix, take
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.analysis import influence
from maxmargin.analysis.influence import Part
from maxmargin.analysis.margins import ON_MARGIN, is_classifier, loss_margins, values_of
from maxmargin.kernels.gamma import variance_changes
from maxmargin.linear.parameters import LinearSettings
from maxmargin.svm.formulations import Solution
from maxmargin.svm.model import Classifier, KernelFit
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import gram_of
from maxmargin.svm.train import plan_of
from maxmargin.svm.training_set import TrainingSet, training_set
from maxmargin.svm.warm_start import WarmStart

_SENSITIVITY = 50  # A decision value is taken to move by less than this times a setting's share.


def predictions(
    settings: Any, X: Any, y: Any, sample_weight: Any = None, *, listener: Listener | None = None
) -> NDArray[Any]:
    if not isinstance(settings, DualSettings | LinearSettings):
        raise InputError(f"Leave-one-out is for models of single rows, not {settings.kind.name}.")
    if count(X) < 2:
        raise InputError("Leave-one-out needs at least two rows.")
    listener, kernel = listener or Listener(), getattr(settings, "kernel", None)
    settings = settings.replace(checkpoint=None, **{"probability": False} if kernel else {})
    X, y = X if callable(kernel) else normal_matrix(X), None if y is None else np.asarray(y)
    weights = data.row_weights(sample_weight, count(X), listener.warn)
    fit = train(settings, X, y, weights, listener=(relay := Relay(listener)))
    drift = _drift(fit, X, y)
    with ThreadPool(1 if callable(kernel) else thread_count(settings.n_jobs)) as pool:
        course = training_set(settings, count(X), y, weights, lambda _: None) if kernel else None
        if isinstance(fit, KernelFit) and course and _has_dual(fit, course):
            found, pending, short = _by_refits(fit, course, X, drift, pool, listener)
        else:
            found, short = fit.model.predict(X, None), 0
            pending = np.flatnonzero(~_has_no_say(fit, X, y, drift))
        monitor = Monitor(listener, [1] * len(pending), str)

        def refit(at: int) -> bool:
            found[pending[at]], converged = _separate_fit(fit, X, y, weights, pending[at])
            monitor.observer(at)(1.0, math.nan, 0)
            return not converged

        short += sum(pool.map(refit, range(len(pending))))
    if not fit.converged:
        listener.stopped(relay.shortfall)
    elif short:
        listener.stopped(f"{short} of the fits without a row did not converge.")
    listener.progress(1.0, math.nan)
    return np.asarray(found)


def _has_dual(fit: KernelFit, course: TrainingSet) -> bool:
    """Whether leaving a row out is the same problem with a cost of 0 for it."""
    settings = fit.settings
    is_plain = settings.fit_intercept and math.isfinite(settings.C) and not course.is_joint
    return settings.kind.name in ("svc", "svr") and is_plain and not np.isnan(fit.gaps).any()


def _drift(fit: Fit, X: Any, y: Any) -> Floats:
    """How far a decision value may move because γ or the class weights follow the rows left."""
    settings, share = fit.settings, np.zeros(count(X))
    if getattr(settings, "gamma", None) == "scale" and fit.model.expansion.kernel.gamma:
        share += np.abs(variance_changes(X))
    if isinstance(getattr(settings, "class_weight", None), str):
        codes = data.classes_of(y)[1]
        share += 1 / np.bincount(codes)[codes]
    return np.asarray(_SENSITIVITY * share)


def _has_no_say(fit: Fit, X: Any, y: Any, drift: Floats) -> Any:
    """The rows without loss: the solution is the same without them."""
    machine = fit.settings.kind.name
    if machine not in ("svc", "linearsvc") or np.isnan(fit.gaps).any() or not fit.converged:
        return np.zeros(count(X), bool)
    leads = loss_margins(fit, X, y)
    return (leads > 1 + 2 * ON_MARGIN) & (leads > drift)


def _separate_fit(whole: Fit, X: Any, y: Any, weights: Floats, row: int) -> tuple[Any, bool]:
    rest, own = np.delete(np.arange(count(X)), row), np.array([row])
    labels = None if y is None else y[rest]
    if is_classifier(whole.model) and len(left := np.unique(y[rest][weights[rest] > 0])) == 1:
        return left[0], True
    settings = whole.settings.replace(n_jobs=1)
    if isinstance(given := getattr(settings, "class_weight", None), dict):
        settings = settings.replace(class_weight={k: w for k, w in given.items() if k in y[rest]})
    others, alone = take(X, rest), take(X, own)
    if getattr(settings, "kernel", None) == "precomputed":
        others, alone = others[:, rest], alone[:, rest]
    fit = train(settings, others, labels, weights[rest])
    return fit.model.predict(alone, 1)[0], fit.converged


def _by_refits(
    fit: KernelFit, course: TrainingSet, X: Any, drift: Floats, pool: ThreadPool, listener: Listener
) -> tuple[Any, Indices, int]:
    """The predictions, the rows that need a separate fit, and how many solves stopped short."""
    settings: Any = fit.settings
    model, values = fit.model, values_of(fit.model, X)
    plan, cache_bytes = plan_of(settings, model.expansion.kernel, X)
    parts = list(influence.parts_of(fit, course, values))
    monitor = Monitor(listener, [len(part.rows) for part in parts], str)
    limits, short = replace(Limits.of(settings), certified=False), 0
    # Where only votes count, a bound that keeps the sign stands in for the value.
    by_sign = isinstance(model, Classifier) and model.pairwise
    by_sign = by_sign and not (settings.break_ties and len(parts) > 1)
    alone = np.zeros(len(values), bool)
    for at, part in enumerate(parts):
        gram = gram_of(plan, part.rows, pool, cache_bytes, settings.C, True)
        epsilon = None if isinstance(model, Classifier) else settings.epsilon
        is_open = (part.coefficients != 0) | (not part.is_free.any())
        if epsilon is None:
            for side in part.targets > 0, part.targets < 0:
                alone[part.rows[side]] |= side.sum() == 1
        if by_sign:
            lowest = part.lowest_margins(influence.enclosing_ball(gram, 0.1).squared_reach)
            doubt = drift[part.rows] + settings.tol
            is_open &= (lowest <= doubt) & (part.targets * part.values > -doubt)
            kept = ~is_open & (lowest > 0)
            values[part.rows[kept], part.number] = (part.targets * lowest)[kept]
        places = np.flatnonzero(is_open & ~alone[part.rows])
        refits = WarmStart(gram, part.targets, epsilon, limits)
        found = _values_without(refits, part, places, monitor.observer(at))
        values[part.rows[places], part.number] = [value for value, _ in found]
        short += sum(status is not Status.CONVERGED for _, status in found)
    if not isinstance(model, Classifier):
        return values.ravel(), np.flatnonzero(drift > _SENSITIVITY * settings.tol / 10), short
    return model.winners(values), np.flatnonzero(alone | model.is_close(values, drift)), short


def _values_without(
    refits: WarmStart, part: Part, places: Indices, observer: Any
) -> list[tuple[float, Status]]:
    if not len(places):
        return []
    refits.hold_matrix(float(np.abs(part.coefficients).max()))
    everyone = np.arange(len(part.rows))
    whole = Solution(
        part.coefficients, refits.gram.product(part.coefficients, everyone, exact=True)
    )

    def without(solve: Any, place: int) -> tuple[float, Status] | None:
        point = solve(part.cost * (everyone != place), whole)
        return point and (point.Kc[place] + point.intercept, point.status)

    found: list[Any] = refits.gram.pool.map(
        lambda place: without(refits.attempt, place), places.tolist()
    )
    for at, place in enumerate(places.tolist()):
        found[at] = found[at] or without(refits.solve, place)
        observer((at + 1) / len(places), math.nan, 0)
    return found
