"""Training a kernel machine: from data and settings to subproblems, and then a `KernelFit`."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from maxmargin._core.backend import ClusterRows, DeviceRows
from maxmargin._core.checkpoint import checkpoint_of
from maxmargin._core.data import row_weights, used_rows
from maxmargin._core.errors import InputError
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.registry import Task, load
from maxmargin._core.rows import Floats, count, normal_matrix, shape_of, take
from maxmargin._core.stopping import Limits
from maxmargin.kernels.functions import Kernel, Precomputed
from maxmargin.kernels.gamma import kernel_of, kernel_scale_advice
from maxmargin.kernels.given import call
from maxmargin.kernels.locality import localised
from maxmargin.kernels.plan import KernelPlan, checked_plan
from maxmargin.svm.anytime import Anytime
from maxmargin.svm.ball import BallExpansion
from maxmargin.svm.density import density_marks
from maxmargin.svm.model import Classifier, KernelFit, Model, NoveltyDetector, Regressor
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.parameters import DualSettings, KernelSettings
from maxmargin.svm.standardised import restored, scaled, standardised, unit_of
from maxmargin.svm.training_set import Job, TrainingSet, training_set

_MOST_MARKED = 100_000  # rows whose values give the probabilities of one class


def train(
    settings: DualSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    earlier: KernelFit | None = None,
) -> KernelFit:
    """See `Settings.trainer`. With an `earlier` fit, start from its solution."""
    if unit := unit_of(settings, y, sample_weight):
        own, start = standardised(settings, unit), earlier and scaled(earlier, 1 / unit)
        fit = train(own, X, np.asarray(y, float) / unit, sample_weight, listener, earlier=start)
        return restored(fit, settings, unit)
    if settings.probability and settings.kind.task is Task.NOVELTY:
        own = settings.replace(probability=False)
        fit = train(own, X, y, sample_weight, listener, earlier=earlier)
        return _with_density_marks(replace(fit, settings=settings), X, sample_weight, listener)
    if settings.approximation and settings.approximates(used_rows(sample_weight, count(X))):
        approximate = load("svm.approximation.train.approximate")  # It is built on this file.
        return cast(KernelFit, approximate(settings, X, y, sample_weight, listener, earlier))
    earlier = None if earlier and earlier.approximation else earlier
    listener, limits = listener or Listener(), Limits.of(settings)
    X = X if callable(settings.kernel) else normal_matrix(X)
    data = training_set(settings, count(X), y, sample_weight, listener.warn)
    kernel = kernel_of(settings, X)
    plan, cache_bytes = plan_of(settings, kernel, X)
    plan = plan_for(data, settings, plan)
    symmetric, definite = plan.inspect()
    if not symmetric:
        listener.warn("The kernel matrix is not symmetric, so the result has no meaning as an SVM.")
    monitor = Monitor(
        listener, data.sizes, lambda: kernel_scale_advice(kernel, X, listener.feature_name)
    )
    if earlier and len(earlier.model.expansion.intercept) != len(data.subsets):
        earlier = None
    fit_of = partial(assemble, settings, data, kernel, X, plan.points.centre)
    with checkpoint_of(settings, listener.warn, X, y, data.row_weights) as checkpoint:
        job = Job(settings, data, plan, cache_bytes, monitor, checkpoint, earlier)
        outputs, note = Anytime(job, limits, y, lambda found: fit_of(found).model).solve()
    del plan, job  # The plan may hold a copy of X, and the model is about to take one.
    fit = fit_of(outputs)
    if not definite:  # Without convexity the dual bounds nothing.
        fit = replace(fit, gaps=np.full(len(fit.gaps), np.nan))
    return monitor.conclude(fit, note)


def _with_density_marks(
    fit: KernelFit, X: Any, sample_weight: Any, listener: Listener | None
) -> KernelFit:
    weights = row_weights(sample_weight, count(X), lambda _: None)
    rows, expansion = np.flatnonzero(weights), fit.model.expansion
    if len(rows) > _MOST_MARKED:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_MARKED, replace=False))
    if isinstance(X, ClusterRows):
        own = X[rows]
    elif len(rows) < count(X):
        own = X.subset(rows) if isinstance(X, DeviceRows) else take(X, rows)
    else:
        own = X
    own = own if expansion.kernel.function else normal_matrix(own)
    values = expansion.values(own, fit.settings.n_jobs).ravel()
    marks = density_marks(values, weights[rows], (listener or Listener()).warn)
    return replace(fit, model=NoveltyDetector(expansion, marks))


def plan_of(settings: KernelSettings, kernel: Kernel, X: Any) -> tuple[KernelPlan, float]:
    """The kernel on X, and the bytes that remain for a cache."""
    cache_bytes = settings.cache_size * 2.0**20
    if kernel.function is not None and 8 * count(X) ** 2 <= cache_bytes:
        X, kernel = call(kernel.function, X, X), Precomputed()
        cache_bytes -= X.nbytes
    sums_to_zero = settings.kind.task is not Task.NOVELTY and settings.fit_intercept
    return checked_plan(kernel, X, centred=sums_to_zero), cache_bytes


def plan_for(data: TrainingSet, settings: DualSettings, plan: KernelPlan) -> KernelPlan:
    """The plan, or one that uses locality if these subproblems gain by it."""
    if data.is_joint or not settings.fit_intercept:
        return plan
    return localised(plan, max(data.sizes))


def assemble(
    settings: DualSettings,
    data: TrainingSet,
    kernel: Kernel,
    X: Any,
    centre: Floats | None,
    outputs: Outputs,
) -> KernelFit:
    """`centre` is that of the plan on which the outputs were solved."""
    expansion = outputs.expansion(kernel, X, data.codes)
    if kernel.is_linear and centre is not None:
        expansion.intercept[:] -= centre @ expansion.weights
    if not all(np.isfinite(a).all() for a in (expansion.intercept, expansion.coefficients.data)):
        raise InputError(
            "The dual coefficients or intercepts are not finite. Scale the data, or lower C."
        )
    if settings.is_ball:
        objective, gap = outputs.figures[1:3, 0].tolist()
        expansion = BallExpansion.of(expansion, objective - gap * abs(objective))
    model: Model
    if (codes := data.codes) is not None:
        model = Classifier(
            expansion,
            data.classes,
            np.bincount(codes[expansion.support], minlength=len(data.classes)),
            np.bincount(codes, data.weights, len(data.classes)) > 0,
            data.pairwise,
            bool(settings.break_ties),
            outputs.figures[4:].copy() if settings.probability else None,
        )
    else:
        model = (NoveltyDetector if settings.kind.task is Task.NOVELTY else Regressor)(expansion)
    solved = slice(1 if data.is_joint else None)
    _, objectives, gaps, steps = outputs.figures[:4, solved]
    return KernelFit(
        model, settings, tuple(shape_of(X)), objectives * data.scale, gaps.copy(),
        steps.astype(np.int64), tuple(outputs.statuses[solved]), data.class_weights,
    )  # fmt: skip
