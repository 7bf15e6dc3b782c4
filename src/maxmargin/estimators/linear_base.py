"""What the linear estimators share. They predict from `coef_` and `intercept_` as those now are."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.rows import Floats
from maxmargin.estimators.base import Estimator
from maxmargin.estimators.lazy import lazy
from maxmargin.models.linear import LinearModel
from maxmargin.training.result import LinearFit


class LinearEstimator(Estimator):
    _fit: LinearFit
    coef_: Any
    intercept_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A weight of 2 counts a row twice."""
        return self._train(X, y, sample_weight)

    @lazy
    def predict(self, X: Any) -> Any:
        """The class, or the fitted value, of each row."""
        model, X = self._ready(X)
        return model.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    def _ready(self, X: Any) -> tuple[LinearModel, Any]:
        if "_fit" in self.__dict__:
            X = super()._ready(X)[1]
        else:
            check_is_fitted(self)  # The attributes may have been set by hand.
            self.n_features_in_ = np.shape(self.coef_)[-1]
            X = self._check_like_training_data(X)
        return self._model(), X

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.coef_, self.intercept_ = fit.model.coef, fit.model.intercept
        self.n_iter_: Any = int(fit.steps.max())
        if fit.model.classes is not None:
            self.classes_ = fit.model.classes

    def _model(self) -> LinearModel:
        coef = self.coef_ if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        intercept = np.zeros(coef.shape[0]) + self.intercept_
        classes = np.asarray(self.classes_) if isinstance(self, ClassifierMixin) else None
        if "_fit" not in self.__dict__:
            return LinearModel(coef, intercept, classes, "softmax")
        return replace(self._fit.model, coef=coef, intercept=intercept, classes=classes)

    def _current(self) -> LinearFit:
        model = self._model()
        coef = model.coef.toarray() if sp.issparse(model.coef) else model.coef
        return replace(self._fit, model=replace(model, coef=np.asarray(coef, np.float64)))


class LinearClassifierBase(ClassifierMixin, LinearEstimator):
    @lazy
    def decision_function(self, X: Any) -> Floats:
        """A score for each class; or for two classes one score, positive for ``classes_[1]``."""
        model, X = self._ready(X)
        values = model.values(X)
        if values.shape[1] > 2:
            return values
        return values.ravel() if values.shape[1] == 1 else values[:, 1] - values[:, 0]

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory after an L1 penalty."""
        check_is_fitted(self)
        wants_array = get_config().get("sparse_interface") == "sparray"
        self.coef_ = (sp.csr_array if wants_array else sp.csr_matrix)(self.coef_)
        if "_fit" in self.__dict__:
            self._fit = replace(self._fit, model=self._model())
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        return self
