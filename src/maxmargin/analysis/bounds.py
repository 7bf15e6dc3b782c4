"""Bounds and estimates of a classifier's error, from its training rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core import data
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats, Indices, count
from maxmargin._core.threads import ThreadPool, thread_count
from maxmargin.analysis import influence
from maxmargin.analysis.findings import Generalization
from maxmargin.analysis.influence import Ball, Part
from maxmargin.analysis.margins import ON_MARGIN, least_leads, norms, require_classifier, values_of
from maxmargin.kernels.functions import Kernel, Linear
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.model import KernelFit
from maxmargin.svm.training_set import training_set


def is_training_data(fit: Fit, X: Any, y: Any) -> bool:
    """As far as the model can tell. Without support vectors, only their number is checked."""
    if count(X) != fit.shape[0] or fit.is_foreign or not np.isin(y, fit.model.classes).all():
        return False
    if not isinstance(fit, KernelFit):
        return True
    model: Any = fit.model
    support, expected = support_among(fit, X), model.classes.repeat(model.support_counts)
    return support is not None and np.array_equal(np.asarray(y)[support], expected)


def support_among(fit: Fit | None, X: Any) -> Indices | None:
    """A kernel machine's support vectors, if X has them where the training rows did."""
    if not isinstance(fit, KernelFit) or fit.is_foreign or count(X) != fit.shape[0]:
        return None
    expansion = fit.model.expansion
    if expansion.kernel.is_given or not len(expansion.support):
        return expansion.support
    ours, theirs = sp.csr_array(expansion.vectors), sp.csr_array(X[expansion.support])
    is_same = ours.shape == theirs.shape and abs(ours - theirs).max() <= 1e-6 * abs(ours).max()
    return expansion.support if is_same else None


def estimate(
    fit: Fit, X: Any, y: Any, weights: Any = None, rho: float = 2.0, confidence: float = 0.95
) -> tuple[Generalization, Floats | None]:
    """Also each row's margin had it been left out, by the span estimate, where that applies."""
    model = fit.model
    require_classifier(model)
    if not is_training_data(fit, X, y):
        raise InputError(
            f"The bounds need the {fit.shape[0]} rows and labels that trained this model, in their "
            "order, and its coefficients as fit made them. On other rows, use its score."
        )
    if isinstance(fit, KernelFit) and np.isnan(fit.gaps).any():
        raise InputError("This kernel is indefinite, so it has no radius and no margin.")
    codes, values = data.codes_among(model.classes, y, "y"), values_of(model, X)
    used = data.row_weights(weights, len(codes), lambda message: None) > 0
    margins, lengths = least_leads(model, values, codes)[used], norms(model, X)
    kernel = model.expansion.kernel if isinstance(fit, KernelFit) else Linear()
    plan = KernelPlan(kernel, X, centred=True)
    with _team(fit, kernel) as pool:
        ball = influence.enclosing_ball(Gram(plan, np.flatnonzero(used), pool, 2e8), 1e-6)
    longest = float(lengths[~np.eye(len(lengths), dtype=bool)].max())
    measures = float(np.mean(margins <= 0)), ball.radius, 1 / longest if longest else math.inf
    record = Generalization(len(margins), *measures, rho=float(rho), confidence=float(confidence))
    if len(model.classes) == 2:
        record = _with_capacity(record, margins, kernel.dimension(fit.shape[-1]))
    if fit.settings.kind.name == "linearsvc" and len(model.classes) == 2:
        # Removing a row without loss changes nothing, whatever the penalty.
        return replace(record, support_vector_bound=float(np.mean(margins < 1 + ON_MARGIN))), None
    if (parts := _parts(fit, X, y, weights, values)) is None:
        return record, None
    record = _with_support(record, parts, ball, codes, used, len(model.classes))
    spanned = _spanned(fit, parts, plan, values, codes)
    error = None if spanned is None else float(np.mean(spanned[used] <= 0))
    return replace(record, span_estimate=error), spanned


def _team(fit: Fit, kernel: Kernel) -> ThreadPool:
    return ThreadPool(1 if kernel.function else thread_count(fit.settings.n_jobs))


def _parts(fit: Fit, X: Any, y: Any, weights: Any, values: Floats) -> list[Part] | None:
    """The binary C-SVCs of a model that is made of them."""
    settings = fit.settings
    if not isinstance(fit, KernelFit) or settings.kind.name != "svc" or not settings.fit_intercept:
        return None
    course = training_set(settings, count(X), y, weights, lambda message: None)
    if course.is_joint:
        return None
    parts = list(influence.parts_of(fit, course, values))
    for part in parts:
        sizes, slack = np.abs(part.coefficients), 1 - part.targets * part.values
        is_short = (slack > 0.1 + 10 * settings.tol) & (sizes < part.cost * (1 - 1e-6))
        if (sizes > part.cost * (1 + 1e-6)).any() or (fit.converged and is_short.any()):
            raise InputError(
                "This model is not the solution for these rows. Give the labels and the "
                "sample_weight that trained it."
            )
    return parts


def _spanned(
    fit: Any, parts: list[Part], plan: KernelPlan, values: Floats, codes: Any
) -> Floats | None:
    values = values.copy()
    with _team(fit, plan.kernel) as pool:
        for part in parts:
            if (margins := influence.spanned_margins(part, plan, pool)) is None:
                return None
            values[part.rows, part.number] = part.targets * margins
    return least_leads(fit.model, values, codes)


def _with_support(
    record: Generalization, parts: list[Part], ball: Ball, codes: Any, used: Any, classes: int
) -> Generalization:
    """A row is predicted rightly if it is on its own side in every problem that it is in."""
    supports, suspects, total = np.zeros(len(codes), bool), np.zeros(len(codes), bool), 0.0
    for part in parts:
        sizes = np.abs(part.coefficients)
        supports[part.rows] |= sizes > 0
        suspects[part.rows] |= part.lowest_margins(record.rho / 2 * ball.squared_diameter) <= 0
        # Each suspect's term is at least 1.
        terms = np.maximum(1 - part.targets * part.values, 0) + 4 * ball.radius**2 * sizes
        total += np.where(part.has_room, terms, np.maximum(terms, sizes > 0)).sum()
    record = replace(
        record,
        support_vector_bound=float(supports.sum() / record.rows),
        xi_alpha_error=float(suspects.sum() / record.rows),
        radius_margin_bound=float(total / record.rows),
    )
    if classes > 2:
        return record
    precision, recall = precision_and_recall(suspects[used], codes[used] == 1)
    return replace(record, xi_alpha_precision=precision, xi_alpha_recall=recall)


def precision_and_recall(is_wrong: Any, is_positive: Any) -> tuple[float, float]:
    found, false = np.sum(is_positive & ~is_wrong), np.sum(is_wrong & ~is_positive)
    return float(found / max(found + false, 1)), float(found / max(is_positive.sum(), 1))


def _with_capacity(record: Generalization, margins: Floats, dimension: float) -> Generalization:
    """Vapnik's bound: by the margin, with the rows within it as errors, or by the dimension."""
    n, by_margin = record.rows, math.ceil((record.radius / record.margin) ** 2) + 1

    def risk(errors: float, h: float) -> float:
        growth = h * (math.log(2 * n / h) + 1) if h < 2 * n else 2 * n
        return errors + math.sqrt((growth - math.log((1 - record.confidence) / 4)) / n)

    within = float(np.mean(margins < 1 - ON_MARGIN))
    bound = min(risk(within, by_margin), risk(record.training_error, dimension + 1))
    return replace(record, vc_dimension=int(min(by_margin, dimension + 1)), risk_bound=bound)
