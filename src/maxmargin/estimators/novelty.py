"""The one-class machine."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from maxmargin._core.files import PathLike
from maxmargin._core.rows import Floats
from maxmargin.estimators.kernel import KernelEstimator
from maxmargin.estimators.lazy import lazy
from maxmargin.training.result import Fit


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty detection: at most a share `nu` of the training rows are outliers.

    Its interface is that of ``sklearn.svm.OneClassSVM``; docs/api.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "oneclass"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region that holds most rows of X. `y` is ignored."""
        return self._train(X, None, sample_weight)

    @lazy
    def decision_function(self, X: Any) -> Floats:
        """Positive for an inlier, negative for an outlier."""
        return self._values(X).ravel()

    @lazy
    def score_samples(self, X: Any) -> Floats:
        """`decision_function` before `offset_` is subtracted."""
        return np.asarray(self.decision_function(X) + self.offset_)

    @lazy
    def predict(self, X: Any) -> Any:
        """+1 for an inlier, -1 for an outlier."""
        return self._predict(X)

    def _show(self, fit: Fit) -> Floats:
        self.offset_ = -fit.model.expansion.intercept
        return super()._show(fit)
