"""One of our models as scikit-learn's estimator, with the attributes that its `fit` would set.

Whatever is not known here is refused, so that a new kernel or argument is never converted wrongly.
"""

import copy
import inspect
import warnings
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelBinarizer, StandardScaler

from maxmargin._core.errors import InputError
from maxmargin._core.estimator import Estimator, arguments_of
from maxmargin._core.parameters import as_argument
from maxmargin.interop.originals import MODULES, original_class
from maxmargin.interop.patched import FALLBACK
from maxmargin.io.data.preparation import Column
from maxmargin.io.models.libsvm import coefficient_table
from maxmargin.svm.model import Classifier, NoveltyDetector, cells_of

_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed", "callable")
_OF_TRAINING = (
    "approximation", "multi_class", "quantile", "fit_intercept", "penalize_intercept",
    # LinearClassifier's
    "loss", "reg", "delta", "learning_rate", "batch_size", "max_epochs", "early_stopping",
    "patience",
)  # fmt: skip
"""Arguments that scikit-learn lacks, and that have no bearing on how a fitted model predicts."""
_CERTAIN = 40.0  # an offset of Platt's sigmoid that leaves no doubt


def exported(model: Any) -> Any:
    """An estimator that is not fitted, as in the arguments of a meta-estimator, stays so."""
    name = _class_name(model)
    if FALLBACK in vars(model):
        plain = original_class(name)()
        kept = {key for key in vars(model) if key[0] == "_" or key[-1] == "_"} - {FALLBACK}
        vars(plain).update({key: vars(model)[key] for key in {*vars(plain), *kept}})
        return copy.deepcopy(plain)
    fit = vars(model).get("_fit")
    plain = _unfitted(name, model, fit.settings if fit else model._settings())
    if not model.__sklearn_is_fitted__():
        return plain
    if "coef_" in vars(model):
        plain = _linear(plain, model._model(), model.n_iter_ if fit else 0)
    else:
        plain = _kernel(plain, fit)
    first = _scaler(fit.preparation) if fit and fit.preparation else None
    if fit and (names := _feature_names(fit)):
        (plain if first is None else first).feature_names_in_ = np.array(names, object)
    return plain if first is None else make_pipeline(first, plain)


def _feature_names(fit: Any) -> Any:
    steps = fit.preparation
    return fit.feature_names or (steps and steps.has_header and [c.name for c in steps.columns])


def _refuse(what: str) -> NoReturn:
    raise InputError(f"scikit-learn's classes cannot hold {what}.")


def _class_name(model: Any) -> str:
    name = type(model).__name__
    if not type(model).__module__.startswith("maxmargin"):
        _refuse(f"a {name}, as a subclass may predict otherwise")
    if name == "LinearClassifier":
        loss = (model._fit.settings if "_fit" in vars(model) else model).loss
        return "LogisticRegression" if loss == "softmax" else "LinearSVC"
    if name not in MODULES or not isinstance(model, Estimator):
        _refuse(f"a {name}")
    return name


def _unfitted(name: str, model: Any, settings: Any) -> Any:
    """With the arguments of the fit, but for those that act on predictions alone."""
    original = original_class(name)
    known, declared = inspect.signature(original).parameters, arguments_of(type(settings))
    values = {key: getattr(settings, key) for key in declared}
    values |= {
        k: getattr(model, k) for k in ("break_ties", "decision_function_shape") if k in known
    }
    for key, value in values.items():
        is_harmless = key in known or key in _OF_TRAINING or not declared[key].changes_optimum
        if not is_harmless and value != declared[key].default:
            _refuse(f"a {settings.kind.estimator} with {as_argument(key, value)}")
    if "kernel" in values and settings.kernel_class.name not in _KERNELS:
        _refuse(f"the {settings.kernel_class.name} kernel")
    values = {k: v for k, v in values.items() if k in known and v != declared[k].default}
    if values.get("epsilon") == "scale":
        values["epsilon"] = settings.tube
    if settings.kind.estimator != name:
        values = _of_linear_classifier(model, settings, values)
    values.pop("n_jobs", None)  # There it means processes, and is deprecated.
    return original(**{k: copy.copy(v) for k, v in values.items() if _takes(original, k, v)})


def _of_linear_classifier(model: Any, settings: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Its objective is a mean over the rows, so its C depends on their number."""
    nearest: dict[str, Any] = {
        k: values[k] for k in ("fit_intercept", "class_weight") if k in values
    }
    if "_fit" in vars(model):
        nearest["C"] = settings.objective(model._fit.shape[0], 3).C
    return nearest | ({} if settings.loss == "softmax" else {"multi_class": "crammer_singer"})


def _takes(original: Any, name: str, value: Any) -> bool:
    """A value such as max_iter=-1 would only make a later `fit` fail, and is left out."""
    try:
        original(**{name: value})._validate_params()
    except ValueError:
        return False
    return True


def _scaler(steps: Any) -> Any:
    for column in steps.columns:
        if column != Column(column.name, column.place, column.fill, has_empty=column.has_empty):
            _refuse(f"the encoding of the column {column.name!r}, which is not one of numbers")
    if steps.scale is None:
        return None
    scaler = StandardScaler(with_mean=steps.shift is not None)
    scaler.mean_ = np.zeros(len(steps.scale)) if steps.shift is None else steps.shift.copy()
    scaler.scale_, scaler.var_ = steps.scale.copy(), np.square(steps.scale)
    scaler.n_features_in_ = len(steps.scale)
    return scaler


def _linear(plain: Any, model: Any, steps: Any) -> Any:
    coef = model.coef.toarray() if sp.issparse(model.coef) else np.array(model.coef, np.float64)
    intercept, classes = model.intercept.copy(), model.classes
    if model.link == "logistic" and len(coef) > 1:
        parts = (
            replace(model, coef=coef[[k]], intercept=intercept[[k]], classes=np.arange(2))
            for k in range(len(coef))
        )
        return _against_rest(plain, [_linear(copy.copy(plain), p, steps) for p in parts], classes)
    if classes is None:
        if len(coef) > 1:
            _refuse("a model of several targets")
        coef = coef[0]
    else:
        plain.classes_ = classes.copy()
        if len(coef) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
    plain.coef_, plain.intercept_, plain.n_iter_ = coef, intercept, copy.copy(steps)
    plain.n_features_in_ = coef.shape[-1]
    return plain


def _against_rest(template: Any, members: list[Any], classes: Any) -> Any:
    joint = OneVsRestClassifier(template)
    joint.estimators_, joint.classes_ = members, classes.copy()
    joint.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(classes)
    if hasattr(members[0], "n_features_in_"):
        joint.n_features_in_ = members[0].n_features_in_
    return joint


def _kernel(plain: Any, fit: Any) -> Any:
    model = fit.model
    if cells_of(model):
        _refuse("a model with approximation='cells', which has a machine for each cell")
    if not isinstance(model, Classifier):
        if len(model.expansion.intercept) > 1:
            _refuse("a model of several targets")
        return _libsvm(plain, fit, model)
    if not model.pairwise:
        parts = (_class_against_rest(model, k) for k in range(len(model.classes)))
        members = [_libsvm(copy.copy(plain), fit, part) for part in parts]
        return _against_rest(plain, members, model.classes)
    if len(model.classes) > 2 and fit.approximation:
        _refuse(f"more than two classes with approximation={fit.approximation!r}")
    order = model.precedence
    if len(model.classes) > 2 and order is not None and (np.diff(order) < 0).any():
        warnings.warn(
            "scikit-learn gives a tied vote to the least class, and this model to the first in its "
            "file's order of labels. Predictions will differ where votes are tied.",
            stacklevel=6,
        )
    return _libsvm(plain, fit, replace(model, precedence=None))


def _class_against_rest(model: Classifier, k: int) -> Classifier:
    """As a model of the classes 0 and 1, in which a positive output speaks for 0."""
    expansion, sigmoids = model.expansion, model.sigmoids
    values = -expansion.coefficients[:, [k]].toarray().ravel()
    groups = np.flatnonzero(values > 0), np.flatnonzero(values < 0)
    kept = np.concatenate(groups)
    expansion = replace(
        expansion,
        support=expansion.support[kept],
        vectors=expansion.vectors if expansion.kernel.is_given else expansion.vectors[kept],
        coefficients=sp.csr_array(values[kept, np.newaxis]),
        intercept=-expansion.intercept[[k]],
    )
    sigmoids = None if sigmoids is None else sigmoids[:, [k]] * [[1], [-1]]
    counts, present = np.array([*map(len, groups)]), np.array([True, model.present[k]])
    return Classifier(expansion, np.arange(2), counts, present, True, sigmoids=sigmoids)


def _libsvm(plain: Any, fit: Any, model: Any) -> Any:
    """scikit-learn predicts from its private attributes, which have LIBSVM's signs."""
    expansion, kernel = model.expansion, model.expansion.kernel
    table, intercept = (
        np.ascontiguousarray(coefficient_table(model)[1].T),
        expansion.intercept.copy(),
    )
    is_sparse = sp.issparse(expansion.vectors) and not kernel.is_given
    if is_sparse:
        vectors, table = _small_csr(expansion.vectors), _every_entry(table)
    else:
        vectors = np.empty((0, 0)) if kernel.is_given else np.array(expansion.vectors, np.float64)
    is_binary = isinstance(model, Classifier) and len(model.classes) == 2
    steps = fit.steps.astype(np.int32)
    found = {
        "support_": expansion.support.astype(np.int32),
        "support_vectors_": vectors,
        "dual_coef_": -table if is_binary else table,
        "intercept_": -intercept if is_binary else intercept.copy(),
        "fit_status_": int(not fit.converged),
        "shape_fit_": fit.shape,
        "n_iter_": int(steps[0]),
        "_num_iter": steps,
        "_dual_coef_": table,
        "_intercept_": intercept,
        "_n_support": np.full(2, len(expansion.support), np.int32),
        "_gamma": kernel.gamma,
        "_sparse": is_sparse,
        "_probA": np.empty(0),
        "_probB": np.empty(0),
        "_effective_probability": False,
    }
    if kernel.function is None:
        found["n_features_in_"] = fit.shape[-1]
    else:
        found["_BaseLibSVM__Xfit"] = expansion.vectors
    if isinstance(model, NoveltyDetector):
        found["offset_"] = -intercept
    if isinstance(model, Classifier):
        weights = fit.class_weights if model.classes is fit.model.classes else np.ones(2)
        found |= {"class_weight_": np.array(weights, np.float64), "n_iter_": steps}
        found |= _of_classes(model)
    vars(plain).update(found)
    return plain


def _of_classes(model: Classifier) -> dict[str, Any]:
    found = {"classes_": model.classes.copy(), "_n_support": model.support_counts.astype(np.int32)}
    if model.sigmoids is None:
        return found
    first, second = model.present[np.array(np.triu_indices(len(model.classes), 1))].astype(float)
    is_contested = first * second > 0  # A class without weight has no probability.
    return found | {
        "_probA": np.where(is_contested, model.sigmoids[0], 0.0),
        "_probB": np.where(is_contested, model.sigmoids[1], _CERTAIN * (second - first)),
        "_effective_probability": True,
    }


def _small_csr(matrix: Any) -> Any:
    if matrix.nnz >= 2**31:
        _refuse("sparse support vectors with 2³¹ values or more")
    indices, starts = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    own = sp.csr_matrix((matrix.data.astype(np.float64), indices, starts), matrix.shape)
    own.sort_indices()
    return own


def _every_entry(table: Any) -> Any:
    """scikit-learn reads the stored values of sparse coefficients as a whole table."""
    rows, columns = table.shape
    indices, starts = np.tile(np.arange(columns), rows), np.arange(rows + 1) * columns
    return sp.csr_matrix((table.ravel(), indices, starts), table.shape)
