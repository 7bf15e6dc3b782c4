"""The transductive classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from maxmargin._core.errors import InputError, SettingError
from maxmargin._core.rows import Floats
from maxmargin.estimators.kernel import KernelEstimator
from maxmargin.estimators.lazy import lazy
from maxmargin.training.result import Fit, TransductiveFit


class TransductiveSVC(ClassifierMixin, KernelEstimator):
    """A binary SVM that also keeps unlabelled rows out of its margin.

    `positive_fraction` of those get ``classes_[1]``: by default, as of the labelled rows.
    docs/structured.md explains the arguments.
    """

    __module__ = "maxmargin"
    _machine = "tsvc"

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_unlabeled: float | None = None,
        positive_fraction: float | None = None,
        kernel: str = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        max_time: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None) -> Self:
        """Without unlabelled rows it is the plain SVM. The weights are of the labelled rows."""
        if callable(self.kernel) or self.kernel == "precomputed":
            raise SettingError("TransductiveSVC takes a kernel by name, other than 'precomputed'.")
        return self._train(X, y, sample_weight, lambda: {"unlabeled": self._others(X_unlabeled)})

    @lazy
    def decision_function(self, X: Any) -> Floats:
        """Positive for ``classes_[1]``."""
        return -self._values(X).ravel()

    @lazy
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

    def _show(self, fit: Fit) -> Floats:
        assert isinstance(fit, TransductiveFit)
        model: Any = fit.model
        dual_coef = -super()._show(fit)
        self.classes_, self.transduction_ = model.classes, model.classes[fit.guesses]
        self.intercept_, self.n_support_ = 0.0 - self.intercept_, model.support_counts.astype("i4")
        return dual_coef
