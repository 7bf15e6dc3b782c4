"""Leave-one-out: each row's prediction by the model that was trained without it.

C-SVC and ε-SVR need few solves. The ξα bound of Joachims (2000) settles most rows of a classifier,
and each of the others starts from the full solution, with its own cost set to 0: the alpha seeding
of DeCoste and Wagstaff (2000). Other models get a separate fit for each row that could matter.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core import data
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.parameters import SCALED_EPSILON
from maxmargin._core.progress import Listener, Monitor, Relay
from maxmargin._core.registry import train
from maxmargin._core.rows import Floats, Indices, count, normal_matrix, take
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.targets import deviation, deviation_changes
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.analysis import influence
from maxmargin.analysis.influence import FittedSubproblem
from maxmargin.analysis.margins import ON_MARGIN, is_classifier, loss_margins, values_of
from maxmargin.kernels.functions import kernel_class
from maxmargin.kernels.gamma import variance_changes
from maxmargin.linear.parameters import LinearSettings
from maxmargin.svm.formulations import Solution
from maxmargin.svm.model import Classifier
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.solver.linear_kernel import gram_of
from maxmargin.svm.train import plan_of
from maxmargin.svm.warm_start import WarmStart

_SENSITIVITY = 50
"""A decision value is taken to move by less than this times a setting's relative change."""


def predictions(
    settings: Any, X: Any, y: Any, sample_weight: Any = None, *, listener: Listener | None = None
) -> NDArray[Any]:
    """It has a trainer's arguments."""
    if not isinstance(settings, DualSettings | LinearSettings):
        raise InputError(f"Leave-one-out is for models of single rows, not {settings.kind.name}.")
    if count(X) < 2:
        raise InputError("Leave-one-out needs at least two rows.")
    if np.ndim(y) > 1:
        raise InputError(f"Leave-one-out is for one target, and y has {np.shape(y)[1]}.")
    listener, kernel = listener or Listener(), getattr(settings, "kernel", None)
    unwanted = {"probability": False} if "probability" in settings.parameters else {}
    settings = settings.replace(checkpoint=None, **unwanted)
    X, y = X if callable(kernel) else normal_matrix(X), None if y is None else np.asarray(y)
    weights = data.row_weights(sample_weight, count(X), listener.warn)
    if isinstance(settings, DualSettings) and settings.approximates(int((weights > 0).sum())):
        raise InputError(
            f"Leave-one-out is for exact fits, not approximation={settings.approximation!r}. "
            "With so many rows, hold some out instead."
        )
    if getattr(settings, "epsilon", None) == "scale":
        unit = deviation(y, weights)  # Seeding calls the solver, to which `tol` is absolute.
        settings = settings.replace(C=settings.C / unit)
        return np.asarray(unit * _predictions(settings, X, y / unit, weights, listener))
    return _predictions(settings, X, y, weights, listener)


def _predictions(
    settings: Any, X: Any, y: Any, weights: Floats, listener: Listener
) -> NDArray[Any]:
    fit = train(settings, X, y, weights, listener=(relay := Relay(listener)))
    drift, kernel = _drift(fit, X, y, weights), getattr(settings, "kernel", None)
    with ThreadPool(1 if callable(kernel) else thread_count(settings.n_jobs)) as pool:
        is_convex = not np.isnan(fit.gaps).any()
        if influence.has_plain_subproblems(fit) and is_convex and math.isfinite(settings.C):
            found, pending, unconverged = _by_seeding(fit, X, y, weights, drift, pool, listener)
        else:
            found, unconverged = fit.model.predict(X, None), 0
            pending = np.flatnonzero(~_is_beyond_margin(fit, X, y, drift))
        monitor = Monitor(listener, [1] * len(pending), str)

        def refit(at: int) -> bool:
            found[pending[at]], converged = _separate_fit(fit, X, y, weights, pending[at])
            monitor.observer(at)(1.0, math.nan, 0)
            return not converged

        unconverged += sum(pool.map(refit, range(len(pending))))
    if not fit.converged:
        listener.stopped(relay.shortfall)
    elif unconverged:
        listener.stopped(f"{unconverged} of the fits without a row did not converge.")
    listener.progress(1.0, math.nan)
    return np.asarray(found)


def _drift(fit: Fit, X: Any, y: Any, weights: Floats) -> Floats:
    """How far a decision value may move because γ, ε or the class weights follow the rows left."""
    settings, share = fit.settings, np.zeros(count(X))
    if getattr(settings, "gamma", None) == "scale" and fit.model.expansion.kernel.gamma:
        share += np.abs(variance_changes(X))
    if getattr(settings, "epsilon", None) == "scale":
        share += SCALED_EPSILON * np.abs(deviation_changes(y, weights))
    if isinstance(getattr(settings, "class_weight", None), str):
        codes = data.classes_of(y)[1]
        share += 1 / np.bincount(codes)[codes]
    return np.asarray(_SENSITIVITY * share)


def _is_beyond_margin(fit: Fit, X: Any, y: Any, drift: Floats) -> Any:
    """The rows without loss: the solution is the same without them."""
    if not fit.settings.sums_hinge_loss or np.isnan(fit.gaps).any() or not fit.converged:
        return np.zeros(count(X), bool)
    margins = loss_margins(fit, X, y)
    return (margins > 1 + 2 * ON_MARGIN) & (margins > drift)


def _separate_fit(whole: Fit, X: Any, y: Any, weights: Floats, row: int) -> tuple[Any, bool]:
    """The row's prediction by a fit to all the others, and whether that converged."""
    rest, own = np.delete(np.arange(count(X)), row), np.array([row])
    labels = None if y is None else y[rest]
    if is_classifier(whole.model) and len(left := np.unique(y[rest][weights[rest] > 0])) == 1:
        return left[0], True
    settings = data.without_absent_classes(whole.settings.replace(n_jobs=1), labels)
    others, alone = take(X, rest), take(X, own)
    if kernel_class(getattr(settings, "kernel", None)).is_precomputed:
        others, alone = others[:, rest], alone[:, rest]
    fit = train(settings, others, labels, weights[rest])
    return fit.model.predict(alone, 1)[0], fit.converged


def _by_seeding(
    fit: Fit, X: Any, y: Any, weights: Floats, drift: Floats, pool: ThreadPool, listener: Listener
) -> tuple[Any, Indices, int]:
    """The predictions, the rows that need a separate fit, and how many solves stopped short."""
    settings, model, values = fit.settings, fit.model, values_of(fit.model, X)
    plan, cache_bytes = plan_of(settings, model.expansion.kernel, X)
    subproblems = influence.subproblems_of(fit, y, weights, values)
    monitor = Monitor(listener, [len(sub.rows) for sub in subproblems], str)
    limits, unconverged = replace(Limits.of(settings), certified=False), 0
    # Where only votes count, a bound that keeps the sign stands in for the value.
    by_sign = isinstance(model, Classifier) and model.pairwise
    by_sign = by_sign and not (settings.break_ties and len(subproblems) > 1)
    alone = np.zeros(len(values), bool)  # the only row of its side in some subproblem
    for at, sub in enumerate(subproblems):
        gram = gram_of(plan, sub.rows, pool, cache_bytes, settings.C, True)
        # Only a support vector changes the solution, unless no free one holds the intercept.
        is_undecided = (sub.coefficients != 0) | (not sub.is_free.any())
        if isinstance(model, Classifier):
            for side in sub.targets > 0, sub.targets < 0:
                alone[sub.rows[side]] |= side.sum() == 1
        if by_sign:
            lowest = sub.lowest_margins(influence.enclosing_ball(gram, 0.1).squared_reach)
            uncertainty = drift[sub.rows] + settings.tol
            is_undecided &= (lowest <= uncertainty) & (sub.targets * sub.values > -uncertainty)
            kept = ~is_undecided & (lowest > 0)
            values[sub.rows[kept], sub.number] = (sub.targets * lowest)[kept]
        places = np.flatnonzero(is_undecided & ~alone[sub.rows])
        solver = WarmStart(gram, sub.targets, settings, limits)
        found = _values_without(solver, sub, places, monitor.observer(at))
        values[sub.rows[places], sub.number] = [value for value, _ in found]
        unconverged += sum(status is not Status.CONVERGED for _, status in found)
    if not isinstance(model, Classifier):
        return values.ravel(), np.flatnonzero(drift > _SENSITIVITY * settings.tol / 10), unconverged
    return model.winners(values), np.flatnonzero(alone | model.is_close(values, drift)), unconverged


def _values_without(
    solver: WarmStart, sub: FittedSubproblem, places: Indices, observer: Any
) -> list[tuple[float, Status]]:
    """For each of these places in a subproblem, its decision value when it is left out."""
    if not len(places):
        return []
    solver.hold_matrix(float(np.abs(sub.coefficients).max()))
    every_row = np.arange(len(sub.rows))
    whole = Solution(sub.coefficients, solver.gram.product(sub.coefficients, every_row, exact=True))

    def without(solve: Any, place: int) -> tuple[float, Status] | None:
        point = solve(sub.cost * (every_row != place), whole)
        return point and (point.Kc[place] + point.intercept, point.status)

    # The quick attempts can run on several threads. What they leave is solved in turn.
    found: list[Any] = solver.gram.pool.map(partial(without, solver.attempt), places.tolist())
    for at, place in enumerate(places.tolist()):
        found[at] = found[at] or without(solver.solve, place)
        observer((at + 1) / len(places), math.nan, 0)
    return found
