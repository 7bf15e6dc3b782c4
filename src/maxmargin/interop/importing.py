"""One of scikit-learn's models as our estimator."""

import copy
import inspect
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

import maxmargin
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import as_argument
from maxmargin._core.registry import Task
from maxmargin._core.rows import normal_matrix
from maxmargin._core.stopping import Status
from maxmargin.interop.originals import MODULES, original_class
from maxmargin.io.models import shared
from maxmargin.io.models.libsvm import classifier_of
from maxmargin.linear.model import LinearModel
from maxmargin.svm.expansion import Expansion
from maxmargin.svm.model import NoveltyDetector, Regressor
from maxmargin.svm.parameters import KernelSettings


def is_importable(model: Any) -> bool:
    """Under the patch, scikit-learn's names give our own models, which count too."""
    name = type(model).__name__
    is_patched = type(model).__module__ == "maxmargin.interop"
    return name in MODULES and (is_patched or type(model) is original_class(name))


def imported(model: Any) -> Any:
    """An estimator that is not fitted, as in the arguments of a meta-estimator, stays so."""
    ours = getattr(maxmargin, type(model).__name__)
    if "_fit" in vars(model):
        return ours._of(model._current()).set_params(**_arguments(model, ours))
    blank = ours(**_arguments(model, ours))
    if "intercept_" not in vars(model):
        return blank
    settings = blank._settings()
    fit = (_kernel if isinstance(settings, KernelSettings) else _linear)(model, settings)
    names = getattr(model, "feature_names_in_", None)
    names = None if names is None else tuple(map(str, names))
    # Unlike an old tool's file, it knows the number of its features.
    return ours._of(replace(fit, feature_names=names, is_foreign=False))


def _arguments(model: Any, ours: Any) -> dict[str, Any]:
    defaults, arguments = inspect.signature(type(model)).parameters, {}
    for name, value in model.get_params(deep=False).items():
        if value is defaults[name].default or value == defaults[name].default:
            continue
        if name not in ours._argument_names:
            raise InputError(f"maxmargin's {ours.__name__} lacks {as_argument(name, value)}.")
        arguments[name] = value if callable(value) else copy.copy(value)
    return arguments


def _dense(matrix: Any) -> Any:
    return np.array(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)


def _fit(
    model: Any, settings: Any, shape: Any, problems: int, steps: Any, is_cut_short: bool
) -> Any:
    fit = shared.imported(model, settings, (int(shape[0]), int(shape[-1])), problems)
    steps = np.resize(np.asarray(steps, np.int64), problems)
    statuses = (Status.MAX_ITER,) * problems if is_cut_short else fit.statuses
    return replace(fit, steps=steps, statuses=statuses)


def _linear(plain: Any, settings: Any) -> Any:
    coef, classes = np.atleast_2d(_dense(plain.coef_)), copy.copy(getattr(plain, "classes_", None))
    if classes is None and len(coef) > 1:
        raise InputError("maxmargin's LinearSVR cannot hold a model of several targets.")
    objective = settings.objective(1.0, 1 if classes is None else len(classes))
    model = LinearModel(coef, np.zeros(len(coef)) + plain.intercept_, classes, objective.link)
    steps, problems = getattr(plain, "n_iter_", 0), 1 if objective.is_joint else len(coef)
    return _fit(
        model, settings, (1, coef.shape[1]), problems, steps, np.max(steps) >= plain.max_iter
    )


def _kernel(plain: Any, settings: Any) -> Any:
    """scikit-learn predicts from its private attributes, which have LIBSVM's signs."""
    function = plain.kernel if callable(plain.kernel) else None
    numbers = float(plain._gamma), int(plain.degree), float(plain.coef0)
    kernel, vectors = settings.kernel_class(*numbers, function), None
    if function is not None:
        vectors = plain._BaseLibSVM__Xfit
    elif not kernel.is_precomputed:
        vectors = normal_matrix(plain.support_vectors_.copy())
    support, table = plain.support_.astype(np.int64), _dense(plain._dual_coef_).T
    intercept = np.array(plain._intercept_, np.float64)
    expansion = Expansion(kernel, support, vectors, sp.csr_array(table), intercept)
    model: Any
    if settings.kind.task is Task.CLASSIFICATION:
        model = _classifier(plain, expansion, table)
        settings = settings.replace(probability=model.sigmoids is not None)
    else:
        model = (NoveltyDetector if settings.kind.task is Task.NOVELTY else Regressor)(expansion)
    fit = _fit(model, settings, plain.shape_fit_, len(intercept), plain.n_iter_, plain.fit_status_)
    if settings.kind.task is Task.CLASSIFICATION:
        return replace(fit, class_weights=np.array(plain.class_weight_, np.float64))
    return fit


def _classifier(plain: Any, expansion: Expansion, table: Any) -> Any:
    classes, sizes = plain.classes_.copy(), plain._n_support.astype(np.int64)
    if len(sizes) != len(classes):
        raise InputError(
            f"This model has {len(classes)} classes, and coefficients for only {len(sizes)}, as "
            "scikit-learn leaves out a class whose rows have no weight. Fit it without that class."
        )
    sigmoids = (plain._probA, plain._probB) if plain._probA.size else None
    model = classifier_of(
        replace(expansion, vectors=None), table, classes, np.arange(len(classes)), sizes, sigmoids
    )
    # The support vectors are in their order already, and a callable kernel's are all samples.
    expansion = replace(model.expansion, vectors=expansion.vectors)
    return replace(model, expansion=expansion, break_ties=plain.break_ties, precedence=None)
