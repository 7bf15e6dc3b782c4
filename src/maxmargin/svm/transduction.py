"""Transduction: choosing the labels of unlabelled rows, together with the SVM that they train.

    minimise ½‖w‖² + C Σ hinge over the labelled rows + C_unlabeled Σ hinge over the others

with a fixed number of the others positive. Their cost starts near 0 and rises (Joachims, 1999). At
each cost, all pairs of labels whose swap lowers the objective are swapped at once (Sindhwani and
Keerthi, 2006). That finds a local minimum only.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core import data
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener, Monitor, Relay
from maxmargin._core.rows import Floats, Indices, Matrix, stacked
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.kernels.gamma import kernel_of, kernel_scale_advice
from maxmargin.kernels.gram import Gram
from maxmargin.linear.losses.single import hinge
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver import strategy
from maxmargin.svm.formulations import Subproblem, formulation
from maxmargin.svm.model import TransductiveFit
from maxmargin.svm.parameters import KernelSettings, SVCSettings, TransductiveSettings
from maxmargin.svm.solver.linear_kernel import LinearGram, gram_of
from maxmargin.svm.train import plan_of
from maxmargin.svm.train import train as train_svc

_FIRST_COST, _COSTS = 1e-5, 30  # Each is 1.5 times the last.
_ROUGH = 1e-2  # the tolerance on the way
_MOST_SWAPS = 100  # rounds of them at one cost


def train(
    settings: TransductiveSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    unlabeled: Any,
    unlabeled_weight: Floats | None = None,
) -> TransductiveFit:
    """See `Settings.trainer`.

    `unlabeled_weight` has a factor on the cost of each unlabelled row.
    """
    listener, limits, known = listener or Listener(), Limits.of(settings), len(y)
    classes, codes = data.classes_of(y)
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported. y has {len(classes)} classes.")
    weights = data.row_weights(sample_weight, known, listener.warn)
    data.require_two_classes(classes, np.bincount(codes, weights))
    share = settings.positive_fraction
    share = float(np.average(codes, weights=weights)) if share is None else share
    class_weights = data.class_weights(settings.class_weight, classes, codes)
    weights = data.row_weights(weights * class_weights[codes], known, listener.warn)
    for name in () if unlabeled.shape[0] else ("C_unlabeled", "positive_fraction"):
        if getattr(settings, name) is not None:
            listener.warn(f"{name} has no effect without unlabelled rows.")
    factors = np.ones(unlabeled.shape[0]) if unlabeled_weight is None else unlabeled_weight
    costs = np.outer(factors, class_weights) * ((settings.C_unlabeled or settings.C) / settings.C)
    data.require_range(settings.C, np.append(weights, costs))

    X = stacked([X, unlabeled])
    shared = {name: getattr(settings, name) for name in KernelSettings.parameters}
    plain = SVCSettings(**shared).replace(class_weight=None)
    labels = _Labels(codes, weights, costs, round(share * len(costs) + 1e-9))
    is_late = len(costs) and not _search(plain, X, labels, limits, listener)

    # Solve exactly for the chosen labels. That solution may show another swap.
    relay, fit = Relay(listener), None
    for _ in range(_MOST_SWAPS):
        left = settings.max_time and max(limits.seconds_left, 1e-3)
        fit = train_svc(
            plain.replace(max_time=left), X, classes[labels.codes], labels.weights(1.0),
            relay, earlier=fit,
        )  # fmt: skip
        guesses = labels.codes[known:].copy()
        if is_late or not (len(costs) and fit.converged):
            break
        values = -fit.model.expansion.values(X[known:], settings.n_jobs).ravel()
        if not labels.swap(values, plain.tol):
            break
    assert fit is not None
    changes: Any = {"settings": settings, "class_weights": class_weights, "guesses": guesses}
    result = TransductiveFit(**vars(fit) | changes)
    result = replace(result, statuses=(Status.MAX_TIME,)) if is_late else result
    listener.progress(1.0, float(fit.gaps[0]))
    kernel = fit.model.expansion.kernel
    monitor = Monitor(listener, [], lambda: kernel_scale_advice(kernel, X, listener.feature_name))
    return monitor.conclude(result)


class _Labels:
    """The classes of all rows, as 0 and 1. The unlabelled come last."""

    def __init__(self, known: Indices, weights: Floats, costs: Floats, positives: int) -> None:
        self.codes = np.append(known, np.zeros(len(costs), np.int64))
        self.known, self._weights, self._costs = len(known), weights, costs
        self._guesses, self._positives = self.codes[len(known) :], positives

    def weights(self, share: float) -> Floats:
        """With those of the unlabelled rows at this share of their final value."""
        own = self._costs[np.arange(len(self._costs)), self._guesses]
        return np.append(self._weights, share * own)

    def start(self, values: Floats) -> None:
        self._guesses[np.argsort(-values, kind="stable")[: self._positives]] = 1

    def swap(self, values: Floats, tol: float) -> bool:
        """Swap the pairs that gain by more than errors of `tol` could explain."""
        losses = self._costs * np.maximum(1 + np.outer(values, (1, -1)), 0)
        gains = (losses[:, 1] - losses[:, 0]) * (2 * self._guesses - 1)
        sides = [np.flatnonzero(self._guesses == code) for code in (0, 1)]
        count = min(map(len, sides))
        first, second = (side[np.argsort(-gains[side], kind="stable")[:count]] for side in sides)
        worthwhile = gains[first] + gains[second] > 0.2 * tol * self._costs.mean()
        self._guesses[first[worthwhile]], self._guesses[second[worthwhile]] = 1, 0
        return bool(worthwhile.any())


def _search(
    settings: SVCSettings, X: Matrix, labels: _Labels, limits: Limits, listener: Listener
) -> bool:
    """Choose the labels as their cost rises. Returns whether there was time to finish."""
    plan, cache_bytes = plan_of(settings, kernel_of(settings, X), X)
    rough = replace(limits, tol=max(limits.tol, _ROUGH), certified=False)
    shares = np.geomspace(_FIRST_COST, 1, _COSTS)
    with ThreadPool(thread_count(settings.n_jobs)) as pool:
        gram = gram_of(plan, np.arange(X.shape[0]), pool, cache_bytes, settings.C, True)
        values_at = _Relabelled(settings, gram, rough).values
        labels.start(values_at(labels.codes, labels.weights(0.0))[labels.known :])
        for done, share in enumerate(shares):
            listener.progress(0.95 * done / len(shares), np.nan)
            for _ in range(_MOST_SWAPS):
                if time.monotonic() > limits.deadline:
                    return False
                values = values_at(labels.codes, labels.weights(share))
                if not labels.swap(values[labels.known :], rough.tol):
                    break
    return True


class _Relabelled:
    """Fits on the same rows as their labels change, each from the last."""

    def __init__(self, settings: SVCSettings, gram: Gram, limits: Limits) -> None:
        self._settings, self._gram, self._limits = settings, gram, limits
        self._alpha, self._weights = np.zeros(len(gram.index)), np.empty(0)

    def values(self, codes: Indices, weights: Floats) -> Floats:
        """Of every row, whatever its weight."""
        signs, cost, gram = 2.0 * codes - 1, self._settings.C * weights, self._gram
        # A row whose label has been swapped lies on the wrong side, so its α is at the bound.
        alpha = np.where(self._alpha * signs < 0, signs, self._alpha)
        if not isinstance(gram, LinearGram):
            task = Subproblem(
                self._settings, gram, signs, weights, self._limits, None, cost * alpha
            )
            solution = formulation(self._settings)(task)
            self._alpha = np.divide(solution.coefficients, cost, out=0 * cost, where=cost > 0)
            return solution.Kc + solution.intercept
        rows = np.flatnonzero(cost)
        design = replace(gram.design, bias=float(self._settings.fit_intercept))
        problem = Problem(design, hinge(signs), cost, bool(design.bias))
        start = strategy.Start(self._weights, alpha[rows]) if len(self._weights) else None
        limits = replace(self._limits, tol=self._limits.tol**2, max_steps=100)
        with single_threaded_blas(), np.errstate(all="ignore"):
            found = strategy.solve(problem.take(rows), limits, None, start)
        self._weights, self._alpha[rows] = found.weights, found.alpha
        return problem.design.scores(found.weights)
