"""Bounds and estimates of a classifier's error, from its training rows.

The support-vector, radius-margin and VC bounds are Vapnik's (1998). The ξα bound and the span
estimate count the rows whose margin, by `analysis.influence`, may not survive being left out.
"""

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
from maxmargin.analysis.influence import Ball, FittedSubproblem
from maxmargin.analysis.margins import ON_MARGIN, least_leads, norms, require_classifier, values_of
from maxmargin.analysis.summary import Generalization
from maxmargin.kernels.functions import Linear
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.model import KernelFit, approximation_of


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
    if method := approximation_of(fit):
        raise InputError(
            f"The bounds hold for exact fits, and this one has approximation={method!r}. "
            "Use its score on held-out rows."
        )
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
    threads = 1 if kernel.function else thread_count(fit.settings.n_jobs)
    with ThreadPool(threads) as pool:
        ball = influence.enclosing_ball(Gram(plan, np.flatnonzero(used), pool, 2e8), 1e-6)
    longest = float(lengths[~np.eye(len(lengths), dtype=bool)].max())
    measures = float(np.mean(margins <= 0)), ball.radius, 1 / longest if longest else math.inf
    record = Generalization(len(margins), *measures, rho=float(rho), confidence=float(confidence))
    is_binary, is_svm = len(model.classes) == 2, fit.settings.sums_hinge_loss
    if is_binary:
        record = _with_vc_bound(record, margins, kernel.dimension(fit.shape[-1]))
    if is_svm and is_binary and not isinstance(fit, KernelFit):
        # Removing a row without loss changes nothing, whatever the penalty.
        return replace(record, support_vector_bound=float(np.mean(margins < 1 + ON_MARGIN))), None
    if not (is_svm and influence.has_plain_subproblems(fit)):
        return record, None

    subproblems = influence.subproblems_of(fit, y, weights, values)
    _require_optimal(fit, subproblems)
    record, may_err = _with_leave_one_out_bounds(record, subproblems, ball, len(codes))
    if is_binary:
        precision, recall = precision_and_recall(may_err[used], codes[used] == 1)
        record = replace(record, xi_alpha_precision=precision, xi_alpha_recall=recall)
    with ThreadPool(threads) as pool:
        for sub in subproblems:
            if (left_out := influence.span_margins(sub, plan, pool)) is None:
                return record, None
            values[sub.rows, sub.number] = sub.targets * left_out
    left_out = least_leads(model, values, codes)
    return replace(record, span_estimate=float(np.mean(left_out[used] <= 0))), left_out


def _require_optimal(fit: Fit, subproblems: list[FittedSubproblem]) -> None:
    """Other labels or weights than those of training show as violations of the KKT conditions."""
    for sub in subproblems:
        sizes, slack = np.abs(sub.coefficients), 1 - sub.targets * sub.values
        is_too_small = (slack > 0.1 + 10 * fit.settings.tol) & (sizes < sub.cost * (1 - 1e-6))
        if (sizes > sub.cost * (1 + 1e-6)).any() or (fit.converged and is_too_small.any()):
            raise InputError(
                "This model is not the solution for these rows. Give the labels and the "
                "sample_weight that trained it."
            )


def _with_leave_one_out_bounds(
    record: Generalization, subproblems: list[FittedSubproblem], ball: Ball, rows: int
) -> tuple[Generalization, Any]:
    """Also the rows that may be wrong when left out: in any subproblem, by the ξα bound."""
    supports, may_err, total = np.zeros(rows, bool), np.zeros(rows, bool), 0.0
    for sub in subproblems:
        sizes = np.abs(sub.coefficients)
        supports[sub.rows] |= sizes > 0
        may_err[sub.rows] |= sub.lowest_margins(record.rho / 2 * ball.squared_diameter) <= 0
        # The term of a row that may err is at least 1.
        terms = np.maximum(1 - sub.targets * sub.values, 0) + 4 * ball.radius**2 * sizes
        total += np.where(sub.has_room, terms, np.maximum(terms, sizes > 0)).sum()
    return replace(
        record,
        support_vector_bound=float(supports.sum() / record.rows),
        xi_alpha_error=float(may_err.sum() / record.rows),
        radius_margin_bound=float(total / record.rows),
    ), may_err


def precision_and_recall(is_wrong: Any, is_positive: Any) -> tuple[float, float]:
    found, false = np.sum(is_positive & ~is_wrong), np.sum(is_wrong & ~is_positive)
    return float(found / max(found + false, 1)), float(found / max(is_positive.sum(), 1))


def _with_vc_bound(record: Generalization, margins: Floats, dimension: float) -> Generalization:
    """Vapnik's bound: by the margin, with the rows within it as errors, or by the dimension."""
    n, by_margin = record.rows, math.ceil((record.radius / record.margin) ** 2) + 1

    def risk(errors: float, h: float) -> float:
        growth = h * (math.log(2 * n / h) + 1) if h < 2 * n else 2 * n
        return errors + math.sqrt((growth - math.log((1 - record.confidence) / 4)) / n)

    within = float(np.mean(margins < 1 - ON_MARGIN))
    bound = min(risk(within, by_margin), risk(record.training_error, dimension + 1))
    return replace(record, vc_dimension=int(min(by_margin, dimension + 1)), risk_bound=bound)
