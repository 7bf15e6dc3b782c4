"""What the linear estimators share. They predict from `coef_` and `intercept_` as those now are."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from maxmargin._core.backend import on_any_backend
from maxmargin._core.data import classes_of
from maxmargin._core.errors import InputError
from maxmargin._core.estimator import Estimator, constructor
from maxmargin._core.public import public
from maxmargin._core.rows import Floats
from maxmargin.linear.model import LinearFit, LinearModel
from maxmargin.linear.parameters import (
    LinearClassifierSettings,
    LinearSVCSettings,
    LinearSVRSettings,
    LogisticSettings,
)


class LinearEstimator(Estimator):
    _fit: LinearFit
    coef_: Any
    intercept_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A weight of 2 counts a row twice."""
        return self._train(X, y, sample_weight)

    @on_any_backend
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
    @on_any_backend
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


@public()
class LinearSVC(LinearClassifierBase):
    """A linear support vector classifier.

    Its interface is that of ``sklearn.svm.LinearSVC``; docs/linear.md lists the additions.
    """

    __init__ = constructor(LinearSVCSettings, "penalty", "loss")

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


@public()
class LinearSVR(RegressorMixin, LinearEstimator):
    """Linear regression that ignores errors below `epsilon`.

    Its interface is that of ``sklearn.svm.LinearSVR``; docs/linear.md lists the additions.
    """

    __init__ = constructor(LinearSVRSettings)

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.coef_ = self.coef_[0]
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


@public()
class LogisticRegression(LinearClassifierBase):
    """Logistic regression, and for more than two classes softmax regression.

    Its interface is that of ``sklearn.linear_model.LogisticRegression``; see docs/linear.md.
    """

    __init__ = constructor(LogisticSettings, "penalty")

    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        model, X = self._ready(X)
        return model.probabilities(X)

    @on_any_backend
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`; finite even where that is 0."""
        model, X = self._ready(X)
        return model.log_probabilities(X)

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.n_iter_ = fit.steps.astype(np.int32)


def _descends(estimator: Any) -> bool:
    if estimator.solver != "sgd":
        raise AttributeError("partial_fit needs solver='sgd'")
    return True


def _has_probabilities(estimator: Any) -> bool:
    if estimator.loss != "softmax":
        raise AttributeError("Probabilities need loss='softmax'")
    return True


@public()
class LinearClassifier(LinearClassifierBase):
    """Scores s = W x + b, with a row of W for each class, that minimise

        mean over the rows of Σ max(0, sₖ − s_y + delta) over the wrong classes k  +  reg · Σ W²

    or the same with `loss` "crammer_singer" or "softmax". ``solver="auto"`` is exact, and
    ``solver="sgd"`` is minibatch gradient descent. docs/linear.md explains the arguments.
    """

    solver: str

    __init__ = constructor(
        LinearClassifierSettings,
        "loss",
        "reg",
        "delta",
        "fit_intercept",
        "penalize_intercept",
        "solver",
        "learning_rate",
        "batch_size",
        "max_epochs",
        "random_state",
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit to the rows of X. Each epoch is scored on ``eval_set=(X_val, y_val)``."""
        if eval_set is not None and self.solver == "auto":
            raise InputError("eval_set scores the epochs of solver='sgd'; the exact one has none.")
        return self._train(X, y, sample_weight, lambda: self._held_out(eval_set))

    @available_if(_descends)
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, eval_set: Any = None
    ) -> Self:
        """One epoch on a part of the data. The first call needs all the `classes` to come."""
        earlier = self._current() if "_fit" in self.__dict__ else None
        if earlier is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else classes_of(classes)[0]
        options: dict[str, Any] = {"classes": known, "earlier": earlier}
        if earlier is not None:
            if not np.array_equal(known, self.classes_):
                raise InputError(f"classes={known} differs from the earlier {self.classes_}.")
            self._check_like_training_data(X)
            options["feature_names"] = earlier.feature_names
        return self._train(X, y, sample_weight, lambda: options | self._held_out(eval_set))

    @available_if(_has_probabilities)
    @on_any_backend
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @available_if(_has_probabilities)
    @on_any_backend
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`; finite even where that is 0."""
        model, X = self._ready(X)
        return model.log_probabilities(X)

    def _held_out(self, eval_set: Any) -> dict[str, Any]:
        if eval_set is None:
            return {}
        if isinstance(eval_set, list) and len(eval_set) == 1:  # as boosting libraries write it
            eval_set = eval_set[0]
        if not isinstance(eval_set, tuple | list) or len(eval_set) != 2:
            raise InputError("eval_set must be a pair, (X_val, y_val).")
        try:
            X, y = self._check_like_training_data(eval_set[0]), column_or_1d(eval_set[1])
            check_consistent_length(X, y)
        except ValueError as error:
            raise InputError(f"eval_set: {error}") from error
        return {"eval_set": (X, y)}

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.history_ = list(fit.history)
