"""Training with an approximation: from data and settings to the method, and then its fit."""

import math
from typing import Any

import numpy as np

from maxmargin._core.backend import each_part
from maxmargin._core.checkpoint import checkpoint_of
from maxmargin._core.data import seed_of
from maxmargin._core.errors import SettingError
from maxmargin._core.progress import Listener, Relay
from maxmargin._core.registry import Task
from maxmargin._core.rows import count, normal_matrix
from maxmargin._core.stopping import Limits
from maxmargin.kernels.gamma import kernel_of
from maxmargin.svm.approximation.cells import Cells, train_cells
from maxmargin.svm.approximation.choice import MUCH_MISSED, better_method
from maxmargin.svm.approximation.landmarks import Landmarks
from maxmargin.svm.approximation.nystroem import train_nystroem
from maxmargin.svm.approximation.task import LargeJob
from maxmargin.svm.model import KernelFit
from maxmargin.svm.parameters import DualSettings
from maxmargin.svm.training_set import training_set

_SOLVING = 0.95  # of max_time; the rest is for making the model


def approximate(
    settings: DualSettings,
    X: Any,
    y: Any,
    sample_weight: Any,
    listener: Listener | None,
    earlier: KernelFit | None,
) -> KernelFit:
    """See `svm.train.train`. A dense X is never copied or converted as a whole."""
    if np.ndim(y) > 1:
        raise SettingError(
            f"approximation={settings.approximation!r} is for one target, and y has "
            f"{np.shape(y)[1]}. Fit each on its own, as MultiOutputRegressor does."
        )
    limits = Limits.of(settings, _SOLVING * (settings.max_time or math.inf))
    listener, X = listener or Listener(), X if isinstance(X, np.ndarray) else normal_matrix(X)
    data = training_set(settings, count(X), y, sample_weight, listener.warn)
    kernel = kernel_of(settings, X)
    if kernel.needs_counts:
        each_part(X, kernel.check_domain)
    targets, is_unlabelled = data.codes, settings.kind.task is Task.NOVELTY
    if targets is None:
        targets = np.broadcast_to(1.0, count(X)) if is_unlabelled else np.asarray(y, float)
    seed = 0 if settings.random_state is None else seed_of(settings)
    with checkpoint_of(settings, listener.warn, X, y, data.row_weights) as checkpoint:
        used = np.flatnonzero(data.weights)
        job = LargeJob(settings, kernel, X, targets, data, used, limits, listener, checkpoint, seed)
        if len(used) <= (most := _rows_in_time(job)):
            return _by_method(job, earlier)
        rows, counts = job.sample(used, int(most))
        part = job.on_sample(rows, job.weights_of(rows, counts) * len(rows) / len(used), settings)
        fit = _by_method(part._replace(listener=Relay(listener)), None).cut_short()
        return job.monitor([]).conclude(fit)


def _rows_in_time(job: LargeJob) -> float:
    """With more, the passes over X that come before any model would take most of `max_time`."""
    seconds = 1e-6 * (16 + 0.2 * job.X.size / count(job.X)) / job.threads
    return max((job.settings.max_time or math.inf) / seconds, 2000)


def _by_method(job: LargeJob, earlier: KernelFit | None) -> KernelFit:
    method = job.settings.approximation
    obstacle = "a finite C" * math.isinf(job.settings.C)
    obstacle = obstacle or "a positive semi-definite kernel" * job.kernel.is_indefinite
    obstacle = obstacle or "quantile=None" * bool(job.settings.quantile)
    if obstacle and method == "nystroem":
        raise SettingError(f"approximation='nystroem' needs {obstacle}. Use 'cells'.")
    if obstacle or method == "cells":
        return train_cells(Cells(job), earlier)
    landmarks = better_method(job) if method == "auto" else Landmarks.of(job)
    if isinstance(landmarks, Cells):
        return train_cells(landmarks, earlier)
    if landmarks.missed > MUCH_MISSED:
        job.listener.warn(
            f"The kernel is too narrow for approximation='nystroem': {len(landmarks.rows)} "
            f"landmarks miss {landmarks.missed:.0%} of it. Use 'cells', or lower gamma."
        )
    return train_nystroem(job, landmarks)
