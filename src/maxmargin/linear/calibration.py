"""Platt scaling of `LinearSVC`: for each output, a sigmoid of its cross-validated scores."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core import data
from maxmargin._core.backend import to_predict
from maxmargin._core.platt import FOLDS, fit_sigmoid
from maxmargin._core.progress import Listener, Relay
from maxmargin._core.rows import Indices, normal_matrix
from maxmargin._core.stopping import Limits, Status
from maxmargin.linear import train as plain
from maxmargin.linear.model import LinearFit
from maxmargin.linear.parameters import LinearSVCSettings

_FOLD_TOL = 1e-2  # The sigmoid averages over many scores, so tighter folds hardly change it.
_MOST_SCORES = 2**23
_NEVER = 1e3  # the offset of a class without rows


def train(
    settings: LinearSVCSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    listener: Listener | None = None,
    *,
    earlier: LinearFit | None = None,
) -> LinearFit:
    """See `Settings.trainer`. A fold that has no time, or one class, keeps its training scores."""
    limits, listener, X = Limits.of(settings), listener or Listener(), normal_matrix(X)
    full = plain.train(settings, X, y, sample_weight, listener, earlier=earlier)
    weights = data.row_weights(sample_weight, len(y), lambda _: None)
    classes, codes = data.classes_of(y)
    factors, seed = np.asarray(full.class_weights), data.seed_of(settings)
    used, folds = np.flatnonzero(weights * factors[codes]), np.full(len(y), -1)
    folds[used] = data.even_folds(codes[used], FOLDS, seed)
    most = max(_MOST_SCORES // len(full.model.intercept), 50 * len(classes))
    scored = used if len(used) <= most else np.random.default_rng(seed).choice(used, most, False)
    own = settings.replace(
        class_weight=dict(enumerate(factors.tolist())),
        tol=max(settings.tol, _FOLD_TOL),
        checkpoint=None,
        warm_start=False,
    )
    values = full.model.values(to_predict(X, scored))
    start, is_late = replace(full, duals=()), False
    for fold in range(min(FOLDS, len(used))):
        kept, places = (folds != fold) & (folds >= 0), np.flatnonzero(folds[scored] == fold)
        is_late = is_late or (left := limits.seconds_left) <= 0
        if not is_late and len(places) and np.ptp(codes[kept]):
            own = own.replace(max_time=left if math.isfinite(left) else None)
            part = plain.train(own, X, codes, weights * kept, Relay(listener), earlier=start)
            is_late, known = Status.MAX_TIME in part.statuses, _present(part)
            held_out = to_predict(X, scored[places])
            values[np.ix_(places, known)] = part.model.values(held_out)[:, known]
    sigmoids = np.zeros((2, values.shape[1]))
    sigmoids[1] = _NEVER
    for k in _present(full):
        signs = 2.0 * (codes[scored] == (k if len(classes) > 2 else 1)) - 1
        sigmoids[:, k] = fit_sigmoid(values[:, k], signs, weights[scored])
    fit = replace(full, model=replace(full.model, sigmoids=sigmoids))
    if is_late and fit.converged:
        fit = replace(fit, statuses=(Status.MAX_TIME,) * len(fit.statuses))
        listener.stopped(fit.shortfall())
    return fit


def _present(fit: LinearFit) -> Indices:
    return np.flatnonzero(fit.model.intercept > data.ABSENT_CLASS_SCORE)
