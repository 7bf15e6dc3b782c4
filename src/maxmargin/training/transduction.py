"""Transduction: choosing the labels of unlabelled rows, together with the SVM that they train.

    minimise ½‖w‖² + C Σ hinge over the labelled rows + C_unlabeled Σ hinge over the others

with a fixed number of the others positive. Their cost starts near 0 and rises (Joachims, 1999). At
each cost, all pairs of labels whose swap lowers the objective are swapped at once (Sindhwani and
Keerthi, 2006). That finds a local minimum only.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix, stacked
from maxmargin._core.threads import Team, single_threaded_blas, thread_count
from maxmargin.kernels.space import Space
from maxmargin.losses.single import hinge
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear import strategy
from maxmargin.solvers.linear.kernel import LinearGram
from maxmargin.solvers.linear.problem import Problem
from maxmargin.solvers.stopping import Limits
from maxmargin.training import data, kernel
from maxmargin.training.monitor import Listener, Relay
from maxmargin.training.refits import gram_for
from maxmargin.training.result import TransductiveFit
from maxmargin.training.settings import Settings, TransductiveSettings, limits_of
from maxmargin.training.subproblems import Subproblem

_FIRST_COST, _COSTS = 1e-5, 30  # Each is 1.5 times the last.
_ROUGH = 1e-2  # the tolerance on the way
_MOST_SWAPS = 100  # rounds of them at one cost


def train(
    settings: TransductiveSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    unlabeled: Any,
    listener: Listener | None = None,
    feature_names: Sequence[str] | None = None,
    name: Callable[[int], str] = "feature {}".format,
    unlabeled_weight: Floats | None = None,
) -> TransductiveFit:
    """As `kernel.train`. `unlabeled_weight` has a factor on the cost of each unlabelled row."""
    listener, limits, known = listener or Listener(), limits_of(settings), len(y)
    classes, codes = data.classes_of(y)
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported. y has {len(classes)} classes.")
    weights = data.row_weights(sample_weight, known, listener.warn)
    data.require_two_classes(classes, np.bincount(codes, weights))
    share = settings.positive_fraction
    share = float(np.average(codes, weights=weights)) if share is None else share
    class_weights = data.class_weights(settings.class_weight, classes, codes)
    weights = data.row_weights(weights * class_weights[codes], known, listener.warn)
    factors = np.ones(unlabeled.shape[0]) if unlabeled_weight is None else unlabeled_weight
    costs = np.outer(factors, class_weights) * ((settings.C_unlabeled or settings.C) / settings.C)
    data.require_range(settings.C, np.append(weights, costs))

    X = stacked([X, unlabeled])
    plain = Settings(**{f.name: getattr(settings, f.name) for f in fields(Settings)[1:]})
    plain = replace(plain, class_weight=None)
    labels = _Labels(codes, weights, costs, round(share * len(costs) + 1e-9))
    is_late = len(costs) and not _search(plain, X, labels, limits, listener)

    # The last word is the exact solver's, and it may show another swap.
    relay, fit = Relay(listener), None
    for _ in range(_MOST_SWAPS):
        left = settings.max_time and max(limits.deadline - time.monotonic(), 1e-3)
        fit = kernel.train(
            replace(plain, max_time=left), X, classes[labels.codes], labels.weights(1.0),
            listener=relay, feature_names=feature_names, name=name, earlier=fit,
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
    if not result.converged:
        name = name if feature_names is None else feature_names.__getitem__
        advice = data.scale_advice(fit.model.expansion.kernel, X, name)
        listener.stopped(f"{result.shortfall()} {advice}".rstrip())
    return result


class _Labels:
    """The classes of all rows, as 0 and 1. The unlabelled come last."""

    def __init__(self, known: Indices, weights: Floats, costs: Floats, positives: int) -> None:
        self.codes = np.append(known, np.zeros(len(costs), np.int64))
        self.known, self._weights, self._costs = len(known), weights, costs
        self._guesses, self._positives = self.codes[len(known) :], positives

    def weights(self, heat: float) -> Floats:
        """With those of the unlabelled rows at this share of their final value."""
        own = self._costs[np.arange(len(self._costs)), self._guesses]
        return np.append(self._weights, heat * own)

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
    settings: Settings, X: Matrix, labels: _Labels, limits: Limits, listener: Listener
) -> bool:
    """Returns whether there was time to finish."""
    space, cache_bytes = kernel.space_of(settings, data.kernel_of(settings, X), X)
    rough = replace(limits, tol=max(limits.tol, _ROUGH), certified=False)
    heats = np.geomspace(_FIRST_COST, 1, _COSTS)
    with Team(thread_count(settings.n_jobs)) as team:
        values_at = _Relabelled(settings, space, team, cache_bytes, rough).values
        labels.start(values_at(labels.codes, labels.weights(0.0))[labels.known :])
        for done, heat in enumerate(heats):
            listener.progress(0.95 * done / len(heats), np.nan)
            for _ in range(_MOST_SWAPS):
                if time.monotonic() > limits.deadline:
                    return False
                values = values_at(labels.codes, labels.weights(heat))
                if not labels.swap(values[labels.known :], rough.tol):
                    break
    return True


class _Relabelled:
    """Fits on the same rows as their labels change, each from the last."""

    def __init__(
        self, settings: Settings, space: Space, team: Team, cache_bytes: float, limits: Limits
    ) -> None:
        rows = np.arange(len(space.points.norms))
        self._settings, self._limits = settings, limits
        self._gram = gram_for(settings, space, rows, team, cache_bytes)
        self._pulls, self._weights = np.zeros(len(rows)), np.empty(0)

    def values(self, codes: Indices, weights: Floats) -> Floats:
        """Of every row, whatever its weight."""
        signs, cost, gram = 2.0 * codes - 1, self._settings.C * weights, self._gram
        # A row whose label has been swapped lies on the wrong side, and so pulls fully.
        pulls = np.where(self._pulls * signs < 0, signs, self._pulls)
        if not isinstance(gram, LinearGram):
            task = Subproblem(
                self._settings, gram, signs, weights, self._limits, None, cost * pulls
            )
            machine = task.solve()
            self._pulls = np.divide(machine.coefficients, cost, out=0 * cost, where=cost > 0)
            return machine.outputs + machine.intercept
        rows = np.flatnonzero(cost)
        design = replace(gram.design, bias=float(self._settings.fit_intercept))
        problem = Problem(design, hinge(signs), cost, bool(design.bias))
        start = strategy.Start(self._weights, pulls[rows]) if len(self._weights) else None
        limits = replace(self._limits, tol=self._limits.tol**2, max_steps=100)
        with single_threaded_blas(), np.errstate(all="ignore"):
            found = strategy.solve(problem.take(rows), limits, None, start)
        self._weights, self._pulls[rows] = found.weights, found.pulls
        return problem.design.scores(found.weights)
