"""Training a kernel machine: from data and settings to a `Fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Indices, normal_matrix
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.given import call, count
from maxmargin.kernels.space import Space
from maxmargin.models.expansion import Expansion
from maxmargin.models.machines import Classifier, Model, NoveltyDetector, Regressor
from maxmargin.training import data, outputs
from maxmargin.training.joint import solve_jointly
from maxmargin.training.monitor import Listener, Monitor
from maxmargin.training.result import Fit
from maxmargin.training.scheduling import Solved, solve_all
from maxmargin.training.settings import CLASSIFIERS, JOINT_HINGES, REGRESSORS, Settings
from maxmargin.training.warm import WarmStart


def train(
    settings: Settings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    listener: Listener | None = None,
    feature_names: Sequence[str] | None = None,
    name: Callable[[int], str] = "feature {}".format,
    earlier: Fit | None = None,
) -> Fit:
    """X is finite and has rows; y has a value for each, unless the machine is one-class.

    Messages call a feature by `name`, unless there are `feature_names`.
    """
    listener = listener or Listener()
    X = X if callable(settings.kernel) else normal_matrix(X)
    weights = row_weights = data.row_weights(sample_weight, count(X), listener.warn)
    class_weights, is_joint, scale = None, False, 1.0
    if settings.machine in CLASSIFIERS:
        classes, codes = data.classes_of(y)
        class_weights = data.class_weights(settings.class_weight, classes, codes)
        if settings.machine == "svc":
            weights = data.row_weights(
                row_weights * class_weights[codes], len(codes), listener.warn
            )
        elif np.ptp(class_weights):
            listener.warn("class_weight scales C, which a ν machine lacks. Use sample_weight.")
        pairwise = settings.multi_class == "ovo" or len(classes) == 2
        is_joint = settings.multi_class in JOINT_HINGES and not pairwise
        if settings.multi_class in JOINT_HINGES and pairwise:
            # With f = f₁ − f₀, either hinge is half the binary objective at twice the cost.
            weights, scale = 2 * weights, 0.5
        problems = outputs.by_class(settings, classes, codes, weights, pairwise)
    else:
        targets = np.asarray(y, np.float64) if settings.machine in REGRESSORS else np.ones(count(X))
        codes, problems = None, outputs.single(targets, weights)

    kernel = data.kernel_of(settings, X)
    space, cache_bytes = space_of(settings, kernel, X)
    symmetric, definite = space.inspect()
    if not symmetric:
        listener.warn("The kernel matrix is not symmetric, so the result has no meaning as an SVM.")
    data.require_range(settings.C, weights, y if settings.machine in REGRESSORS else None)
    sizes = [count(X)] if is_joint else [problem.size for problem in problems]
    name = name if feature_names is None else feature_names.__getitem__
    monitor = Monitor(listener, sizes, lambda: data.scale_advice(kernel, X, name))
    warm = None
    if earlier and len(earlier.model.expansion.intercept) == len(problems):
        warm = WarmStart(earlier, settings, count(X))
    if is_joint and codes is not None:
        solved = solve_jointly(
            settings, space, codes, len(problems), weights, row_weights,
            monitor.observer(0), warm, cache_bytes,
        )  # fmt: skip
    else:
        solved = solve_all(
            settings, space, problems, weights, row_weights, monitor, warm, cache_bytes
        )
    judged = solved[:1] if is_joint else solved
    centre = space.points.centre
    del space  # It may hold a copy of X, and the model is about to take one.

    expansion = _expansion(kernel, X, solved, codes)
    if kernel.name == "linear" and centre is not None:
        expansion.intercept[:] -= centre @ expansion.weights
    model: Model
    if codes is not None:
        model = Classifier(
            expansion,
            classes,
            np.bincount(codes[expansion.support], minlength=len(classes)),
            np.bincount(codes, weights, len(classes)) > 0,
            pairwise,
            bool(settings.break_ties),
            np.array([part.sigmoid for part in solved]).T if settings.probability else None,
        )
    else:
        model = (Regressor if settings.machine in REGRESSORS else NoveltyDetector)(expansion)
    fit = Fit(
        model,
        settings,
        tuple(X.shape) if hasattr(X, "shape") else (len(X),),
        np.array([scale * part.objective for part in judged]),
        np.array([part.gap for part in judged]),
        np.array([part.steps for part in judged]),
        tuple(part.status for part in judged),
        class_weights,
        None if feature_names is None else tuple(feature_names),
    )
    if not definite:  # Without convexity the dual bounds nothing.
        fit = replace(fit, gaps=np.full(len(judged), np.nan))
    if (
        not np.isfinite(expansion.intercept).all()
        or not np.isfinite(expansion.coefficients.data).all()
    ):
        raise InputError(
            "The dual coefficients or intercepts are not finite. Scale the data, or lower C."
        )
    if not fit.converged:
        listener.stopped(f"{fit.shortfall()} {monitor.advice}".rstrip())
    return fit


def space_of(settings: Settings, kernel: Kernel, X: Any) -> tuple[Space, float]:
    """The kernel on X, and the bytes that remain for a cache."""
    cache_bytes = settings.cache_size * 2.0**20
    if kernel.name == "precomputed" and X.shape[0] != X.shape[1]:
        raise InputError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
        )
    if kernel.function is not None and 8 * count(X) ** 2 <= cache_bytes:
        X, kernel = call(kernel.function, X, X), Kernel("precomputed")
        cache_bytes -= X.nbytes
    kernel.check_domain(X)
    space = Space(kernel, X, centred=settings.machine != "oneclass" and settings.fit_intercept)
    space.require_finite()
    return space, cache_bytes


def _expansion(kernel: Kernel, X: Any, solved: list[Solved], codes: Indices | None) -> Expansion:
    rows = np.concatenate([part.support for part in solved])
    support = np.flatnonzero(np.bincount(rows, minlength=1))
    if codes is not None:
        support = support[np.argsort(codes[support], kind="stable")]
    position = np.empty(count(X), np.int64)
    position[support] = np.arange(len(support))
    order = np.argsort(position[rows], kind="stable")
    coefficients = sp.csr_array(
        (
            np.concatenate([part.coefficients for part in solved])[order],
            np.arange(len(solved)).repeat([len(part.support) for part in solved])[order],
            np.searchsorted(position[rows[order]], np.arange(len(support) + 1)),
        ),
        shape=(len(support), len(solved)),
    )
    vectors = {"callable": X, "precomputed": None}[kernel.name] if kernel.is_given else X[support]
    intercept = np.array([part.intercept for part in solved])
    return Expansion(kernel, support, vectors, coefficients, intercept)
