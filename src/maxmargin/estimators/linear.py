"""The linear estimators that stand in for scikit-learn's."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from maxmargin._core.files import PathLike
from maxmargin._core.rows import Floats
from maxmargin.estimators.lazy import lazy
from maxmargin.estimators.linear_base import LinearClassifierBase, LinearEstimator
from maxmargin.training.result import LinearFit


class LinearSVC(LinearClassifierBase):
    """A linear support vector classifier.

    Its interface is that of ``sklearn.svm.LinearSVC``; docs/linear.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "linearsvc"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


class LinearSVR(RegressorMixin, LinearEstimator):
    """Linear regression that ignores errors below `epsilon`.

    Its interface is that of ``sklearn.svm.LinearSVR``; docs/linear.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "linearsvr"

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.coef_ = self.coef_[0]
        if not fit.settings.fit_intercept and not self.intercept_.any():
            self.intercept_ = 0.0


class LogisticRegression(LinearClassifierBase):
    """Logistic regression, and for more than two classes softmax regression.

    Its interface is that of ``sklearn.linear_model.LogisticRegression``; see docs/linear.md.
    """

    __module__ = "maxmargin"
    _machine = "logistic"

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    @lazy
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        model, X = self._ready(X)
        return model.probabilities(X)

    @lazy
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`; finite even where that is 0."""
        model, X = self._ready(X)
        return model.log_probabilities(X)

    def _adopt(self, fit: LinearFit) -> None:
        super()._adopt(fit)
        self.n_iter_ = fit.steps.astype(np.int32)
