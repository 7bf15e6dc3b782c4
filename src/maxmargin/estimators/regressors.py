"""The kernel regressors."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import RegressorMixin

from maxmargin._core.files import PathLike
from maxmargin.estimators.kernel import KernelEstimator
from maxmargin.estimators.lazy import lazy


class _Regressor(RegressorMixin, KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A row's weight multiplies its C."""
        return self._train(X, y, sample_weight)

    @lazy
    def predict(self, X: Any) -> Any:
        """The fitted function at each row."""
        return self._predict(X)


class SVR(_Regressor):
    """Regression that ignores errors below `epsilon`.

    Its interface is that of ``sklearn.svm.SVR``; docs/api.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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


class NuSVR(_Regressor):
    """Regression that sets its tube so that at most a share `nu` of the rows lie outside.

    Its interface is that of ``sklearn.svm.NuSVR``; docs/api.md lists the additions.
    """

    __module__ = "maxmargin"
    _machine = "nusvr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
