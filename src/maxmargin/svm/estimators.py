"""What the five kernel estimators share: their input, and their attributes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from maxmargin._core.backend import on_any_backend
from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.estimator import CHECKS, Estimator, constructor
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, count
from maxmargin.kernels.functions import Kernel, kernel_class
from maxmargin.svm.model import Classifier, KernelFit, TransductiveFit
from maxmargin.svm.parameters import (
    NuSVCSettings,
    NuSVRSettings,
    OneClassSettings,
    SVCSettings,
    SVRSettings,
    TransductiveSettings,
)
from maxmargin.svm.voting import by_other_class, vote_scores


class KernelEstimator(Estimator):
    _fit: KernelFit
    kernel: Any

    @property
    def _kernel_class(self) -> type[Kernel]:
        return kernel_class(self.kernel)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._kernel_class.is_precomputed
        tags.input_tags.sparse = not self._kernel_class.is_precomputed
        tags.input_tags.positive_only = self._kernel_class.needs_counts
        return tags

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self._kernel_class.is_precomputed and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Use X.toarray().")
        if not callable(self.kernel):
            return self._check_rows(X, y)
        if not count(X):
            raise InputError("X has no samples.")
        return X, self._targets_alone(y, count(X))

    def _check_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        return super()._check_training_data(X, y)

    def _ready(self, X: Any) -> tuple[Any, Any]:
        is_callable = "_fit" in self.__dict__ and self._fit.model.expansion.kernel.function
        return (self._fit.model, X) if is_callable else super()._ready(X)

    def _values(self, X: Any) -> Floats:
        model, X = self._ready(X)
        return np.asarray(model.expansion.values(X, self.n_jobs))

    def _predict(self, X: Any) -> Any:
        model, X = self._ready(X)
        return model.predict(X, self.n_jobs)

    def _adopt(self, fit: KernelFit) -> None:
        super()._adopt(fit)
        expansion = fit.model.expansion
        if expansion.kernel.function is not None:
            del self.n_features_in_
        self.shape_fit_ = fit.shape
        self.support_ = expansion.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if expansion.kernel.is_given else expansion.vectors
        self.fit_status_ = int(not fit.converged)
        dual_coef = self._show(fit)
        is_sparse = sp.issparse(self.support_vectors_)
        self.dual_coef_ = type(self.support_vectors_)(dual_coef) if is_sparse else dual_coef

    def _show(self, fit: KernelFit) -> Floats:
        """Set the attributes whose layout depends on the machine. Returns `dual_coef_`."""
        expansion = fit.model.expansion
        self.intercept_ = expansion.intercept.copy()
        self.n_support_ = np.array([len(expansion.support)], np.int32)
        self.n_iter_: Any = int(fit.steps[0])
        return np.asarray(expansion.coefficients.toarray().T)

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn, but its only way to learn what "scale" came to."""
        return self._fit.model.expansion.kernel.gamma

    @property
    def _sign(self) -> int:
        """The sign of the public attributes against the model's own."""
        return 1

    @property
    def coef_(self) -> Any:
        """The weights of the features, one row for each output. Only for the linear kernel."""
        if not self._kernel_class.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        expansion = self._fit.model.expansion
        if not expansion.kernel.is_linear:
            raise AttributeError("coef_ is only available after a fit with the linear kernel")
        coef = self._sign * expansion.weights.T
        coef = type(expansion.vectors)(coef) if sp.issparse(expansion.vectors) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef


_UNSET = "deprecated"  # scikit-learn's default, which arrives with its estimators' get_params()


def has_probabilities(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == _UNSET:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _Classifier(ClassifierMixin, KernelEstimator):
    decision_function_shape: str
    break_ties: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A weight of 2 counts a row twice."""
        return self._train(X, y, sample_weight)

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value for each row, positive for ``classes_[1]``.

        For more, a column for each class; or for each pair, with ``decision_function_shape="ovo"``.
        """
        values = self._values(X)
        if len(self.classes_) == 2:
            return -values.ravel()
        by_class = self._model.pairwise and self.decision_function_shape == "ovr"
        return vote_scores(values) if by_class else values

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The class of each row."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X = self._ready(X)
        if model.break_ties != self.break_ties:  # It may be set after the fit.
            model = replace(model, break_ties=self.break_ties)
        return model.predict(X, self.n_jobs)

    @available_if(has_probabilities)
    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Near a boundary, the likeliest may not be `predict`'s."""
        model, X = self._ready(X)
        if model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return np.asarray(model.probabilities(X, self.n_jobs))

    @available_if(has_probabilities)
    @on_any_backend
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @property
    def _model(self) -> Classifier:
        assert isinstance(self._fit.model, Classifier)
        return self._fit.model

    @property
    def _sign(self) -> int:
        return -1 if len(self._model.classes) == 2 else 1

    def _arguments(self) -> dict[str, Any]:
        arguments = super()._arguments()
        if isinstance(arguments["probability"], str) and arguments["probability"] == _UNSET:
            arguments["probability"] = False
        return arguments

    def _show(self, fit: KernelFit) -> Floats:
        model, expansion = self._model, fit.model.expansion
        self.classes_ = model.classes
        self.class_weight_ = fit.class_weights
        self.intercept_ = self._sign * expansion.intercept + 0.0
        self.n_support_ = model.support_counts.astype(np.int32)
        self.n_iter_ = fit.steps.copy()
        sigmoids = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids
        self.probA_: Floats = sigmoids[0].copy()
        self.probB_: Floats = sigmoids[1].copy()
        matrix = expansion.coefficients
        if not model.pairwise:
            return np.asarray(matrix.toarray().T)
        own = np.arange(len(model.classes)).repeat(model.support_counts)
        return np.ascontiguousarray(
            self._sign * by_other_class(matrix, own, len(model.classes)).T + 0.0
        )


@public()
class SVC(_Classifier):
    """Classification with a soft margin, or with ``C=np.inf`` a hard one.

    Its interface is that of ``sklearn.svm.SVC``; docs/api.md lists the additions.
    """

    __init__ = constructor(SVCSettings)


@public()
class NuSVC(_Classifier):
    """Classification in which at most a share `nu` of the rows violate the margin.

    Its interface is that of ``sklearn.svm.NuSVC``; docs/api.md lists the additions.
    """

    __init__ = constructor(NuSVCSettings)


class _Regressor(RegressorMixin, KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A row's weight multiplies its C."""
        return self._train(X, y, sample_weight)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The fitted function at each row."""
        return self._predict(X)


@public()
class SVR(_Regressor):
    """Regression that ignores errors below `epsilon`.

    Its interface is that of ``sklearn.svm.SVR``; docs/api.md lists the additions.
    """

    __init__ = constructor(SVRSettings)


@public()
class NuSVR(_Regressor):
    """Regression that sets its tube so that at most a share `nu` of the rows lie outside.

    Its interface is that of ``sklearn.svm.NuSVR``; docs/api.md lists the additions.
    """

    __init__ = constructor(NuSVRSettings)


@public()
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty detection: at most a share `nu` of the training rows are outliers.

    Its interface is that of ``sklearn.svm.OneClassSVM``; docs/api.md lists the additions.
    """

    __init__ = constructor(OneClassSettings)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region that holds most rows of X. `y` is ignored."""
        return self._train(X, None, sample_weight)

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """Positive for an inlier, negative for an outlier."""
        return self._values(X).ravel()

    @on_any_backend
    def score_samples(self, X: Any) -> Floats:
        """`decision_function` before `offset_` is subtracted."""
        return np.asarray(self.decision_function(X) + self.offset_)

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """+1 for an inlier, -1 for an outlier."""
        return self._predict(X)

    def _check_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        return validate_data(self, X, **CHECKS), None

    def _targets_alone(self, y: Any, rows: int) -> None:
        return None

    def _show(self, fit: KernelFit) -> Floats:
        self.offset_ = -fit.model.expansion.intercept
        return super()._show(fit)


@public()
class TransductiveSVC(ClassifierMixin, KernelEstimator):
    """A binary SVM that also keeps unlabelled rows out of its margin.

    `positive_fraction` of those get ``classes_[1]``: by default, as of the labelled rows.
    docs/structured.md explains the arguments.
    """

    __init__ = constructor(TransductiveSettings, "C")

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None) -> Self:
        """Without unlabelled rows it is the plain SVM. The weights are of the labelled rows."""
        if self._kernel_class.is_given:
            raise SettingError("TransductiveSVC takes a kernel by name, other than 'precomputed'.")
        return self._train(X, y, sample_weight, lambda: {"unlabeled": self._others(X_unlabeled)})

    @on_any_backend
    def decision_function(self, X: Any) -> Floats:
        """Positive for ``classes_[1]``."""
        return -self._values(X).ravel()

    @on_any_backend
    def predict(self, X: Any) -> Any:
        """The class of each row."""
        return self._predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _others(self, X: Any) -> Any:
        if X is None or np.shape(X)[:1] == (0,):
            return np.empty((0, self.n_features_in_), np.float32)
        try:
            return self._check_like_training_data(X)
        except ValueError as error:
            raise InputError(f"X_unlabeled: {error}") from error

    @property
    def _sign(self) -> int:
        return -1

    def _show(self, fit: KernelFit) -> Floats:
        assert isinstance(fit, TransductiveFit)
        model: Any = fit.model
        dual_coef = -super()._show(fit)
        self.classes_, self.transduction_ = model.classes, model.classes[fit.guesses]
        self.intercept_, self.n_support_ = 0.0 - self.intercept_, model.support_counts.astype("i4")
        return dual_coef
