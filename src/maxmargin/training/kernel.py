"""Training a kernel machine: from data and settings to a `Fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.elsewhere import Elsewhere
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, normal_matrix
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.given import call, count
from maxmargin.kernels.space import Space
from maxmargin.models.expansion import Expansion
from maxmargin.models.machines import Classifier, Model, NoveltyDetector, Regressor
from maxmargin.training import data
from maxmargin.training.checkpoint import checkpoint_of
from maxmargin.training.course import Course, course_of
from maxmargin.training.joint import solve_jointly
from maxmargin.training.monitor import Listener, Monitor
from maxmargin.training.result import Fit
from maxmargin.training.scheduling import solve_all
from maxmargin.training.settings import REGRESSORS, Settings
from maxmargin.training.solved import Solved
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
    course = course_of(settings, count(X), y, sample_weight, listener.warn)
    kernel = data.kernel_of(settings, X)
    space, cache_bytes = space_of(settings, kernel, X)
    symmetric, definite = space.inspect()
    if not symmetric:
        listener.warn("The kernel matrix is not symmetric, so the result has no meaning as an SVM.")
    sizes = [count(X)] if course.is_joint else [output.size for output in course.outputs]
    name = name if feature_names is None else feature_names.__getitem__
    monitor = Monitor(listener, sizes, lambda: data.scale_advice(kernel, X, name))
    warm = None
    if earlier and len(earlier.model.expansion.intercept) == len(course.outputs):
        warm = WarmStart(earlier, settings, count(X))
    solve = solve_jointly if course.is_joint else solve_all
    with checkpoint_of(settings, X, y, course.row_weights) as checkpoint:
        solved = solve(settings, space, course, monitor, warm, cache_bytes, checkpoint)
    centre = space.points.centre
    del space  # It may hold a copy of X, and the model is about to take one.

    fit = assemble(settings, course, kernel, X, centre, solved)
    fit = replace(fit, feature_names=None if feature_names is None else tuple(feature_names))
    if not definite:  # Without convexity the dual bounds nothing.
        fit = replace(fit, gaps=np.full(len(fit.gaps), np.nan))
    if not fit.converged:
        listener.stopped(f"{fit.shortfall()} {monitor.advice}".rstrip())
    return fit


def assemble(
    settings: Settings,
    course: Course,
    kernel: Kernel,
    X: Any,
    centre: Floats | None,
    solved: list[Solved],
) -> Fit:
    """`centre` is that of the space in which the outputs were solved."""
    expansion = _expansion(kernel, X, solved, course.codes)
    if kernel.name == "linear" and centre is not None:
        expansion.intercept[:] -= centre @ expansion.weights
    if not (
        np.isfinite(expansion.intercept).all() and np.isfinite(expansion.coefficients.data).all()
    ):
        raise InputError(
            "The dual coefficients or intercepts are not finite. Scale the data, or lower C."
        )
    model: Model
    if (codes := course.codes) is not None:
        model = Classifier(
            expansion,
            course.classes,
            np.bincount(codes[expansion.support], minlength=len(course.classes)),
            np.bincount(codes, course.weights, len(course.classes)) > 0,
            course.pairwise,
            bool(settings.break_ties),
            np.array([part.sigmoid for part in solved]).T if settings.probability else None,
        )
    else:
        model = (Regressor if settings.machine in REGRESSORS else NoveltyDetector)(expansion)
    judged = solved[:1] if course.is_joint else solved
    return Fit(
        model,
        settings,
        tuple(X.shape) if hasattr(X, "shape") else (len(X),),
        np.array([course.scale * part.objective for part in judged]),
        np.array([part.gap for part in judged]),
        np.array([part.steps for part in judged]),
        tuple(part.status for part in judged),
        course.class_weights,
    )


def space_of(settings: Settings, kernel: Kernel, X: Any) -> tuple[Space, float]:
    """The kernel on X, and the bytes that remain for a cache."""
    cache_bytes = settings.cache_size * 2.0**20
    require_square(kernel, X)
    if kernel.function is not None and 8 * count(X) ** 2 <= cache_bytes:
        X, kernel = call(kernel.function, X, X), Kernel("precomputed")
        cache_bytes -= X.nbytes
    centred = settings.machine != "oneclass" and settings.fit_intercept
    return checked_space(kernel, X, centred=centred), cache_bytes


def require_square(kernel: Kernel, X: Any) -> None:
    if kernel.name == "precomputed" and X.shape[0] != X.shape[1]:
        raise InputError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
        )


def checked_space(kernel: Kernel, X: Any, *, centred: bool = False) -> Space:
    if isinstance(X, Elsewhere):
        return cast(Space, X.space(kernel, centred=centred))
    kernel.check_domain(X)
    space = Space(kernel, X, centred=centred)
    space.require_finite()
    return space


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
