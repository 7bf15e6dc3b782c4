"""What the five kernel estimators share: their input, and their attributes."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.estimators.base import Estimator
from maxmargin.kernels.given import count
from maxmargin.training.result import Fit


class KernelEstimator(Estimator):
    _fit: Fit
    kernel: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self.kernel == "precomputed" and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Use X.toarray().")
        if not callable(self.kernel):
            return super()._check_training_data(X, y)
        if not count(X):
            raise InputError("X has no samples.")
        return X, self._targets_alone(y, count(X))

    def _ready(self, X: Any) -> tuple[Any, Any]:
        is_callable = "_fit" in self.__dict__ and self._fit.model.expansion.kernel.function
        return (self._fit.model, X) if is_callable else super()._ready(X)

    def _values(self, X: Any) -> Floats:
        model, X = self._ready(X)
        return np.asarray(model.expansion.values(X, self.n_jobs))

    def _predict(self, X: Any) -> Any:
        model, X = self._ready(X)
        return model.predict(X, self.n_jobs)

    def _adopt(self, fit: Fit) -> None:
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

    def _show(self, fit: Fit) -> Floats:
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
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        expansion = self._fit.model.expansion
        if expansion.kernel.name != "linear":
            raise AttributeError("coef_ is only available after a fit with the linear kernel")
        coef = self._sign * expansion.weights.T
        coef = type(expansion.vectors)(coef) if sp.issparse(expansion.vectors) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    def _users_objects(self) -> tuple[Any, ...]:
        expansion = self._fit.model.expansion
        function = expansion.kernel.function
        return function, expansion.vectors if function else None
