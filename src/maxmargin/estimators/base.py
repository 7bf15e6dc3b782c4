"""What the five kernel estimators share: fitting, checking input, attributes and pickling."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, normal_matrix
from maxmargin._progress import Report, progress
from maxmargin.formats import native
from maxmargin.kernels.given import count
from maxmargin.training.kernel import train
from maxmargin.training.monitor import Listener
from maxmargin.training.result import Fit
from maxmargin.training.settings import SETTING_NAMES, Settings, check

_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class _Warner(Listener):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.shortfall = ""

    def warn(self, message: str) -> None:
        warnings.warn(message, UserWarning, stacklevel=2)

    def stopped(self, message: str) -> None:
        self.shortfall = message


class KernelEstimator(BaseEstimator):
    _machine: ClassVar[str]
    _fit: Fit
    kernel: Any
    n_jobs: int | None

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update(_settings_among(arguments))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def _arguments(self) -> dict[str, Any]:
        return _settings_among(self.__dict__)

    def _train(self, X: Any, y: Any, sample_weight: Any) -> Self:
        before = dict(self.__dict__)
        try:
            settings = Settings(self._machine, **self._arguments())
            X, y = self._check_training_data(X, y)
            with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
                listener = _Warner(report)
                fit = train(
                    settings, X, y, sample_weight,
                    listener=listener,
                    feature_names=getattr(self, "feature_names_in_", None),
                    earlier=before.get("_fit") if settings.warm_start else None,
                )  # fmt: skip
            self._adopt(fit)
        except BaseException:  # After an error or Ctrl-C, the last model is still whole.
            self.__dict__ = before
            raise
        if listener.shortfall:
            warnings.warn(listener.shortfall, ConvergenceWarning, stacklevel=3)
        return self

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self.kernel == "precomputed" and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Use X.toarray().")
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        supervised = self._machine != "oneclass"
        if callable(self.kernel):
            if not count(X):
                raise InputError("X has no samples.")
            if supervised:
                y = column_or_1d(
                    check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
                )
                check_consistent_length(X, y)
        elif not supervised:
            X = validate_data(self, X, **_CHECKS)
        elif (
            _is_plain(X) and type(y) is np.ndarray and y.dtype.kind in "iu" and y.shape == (len(X),)
        ):
            return X, y
        else:
            X, y = validate_data(self, X, y, **_CHECKS)
        return X, self._check_targets(y) if supervised else None

    def _check_targets(self, y: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")

    def _check_rows(self, X: Any) -> Any:
        """X, ready for the fitted model."""
        if "_fit" not in self.__dict__:
            check_is_fitted(self)
        check("n_jobs", self.n_jobs)
        fit = self._fit
        kernel = fit.model.expansion.kernel
        if kernel.function is not None:
            return X
        if not (_is_plain(X) and X.shape[1] == fit.shape[1] and fit.feature_names is None):
            X = validate_data(self, X, reset=False, **_CHECKS)
        return normal_matrix(X)

    def _values(self, X: Any) -> Floats:
        X = self._check_rows(X)
        return self._fit.model.expansion.values(X, self.n_jobs)

    def _predict(self, X: Any) -> Any:
        X = self._check_rows(X)
        return self._fit.model.predict(X, self.n_jobs)

    def _adopt(self, fit: Fit) -> None:
        """Take on a fit, and show it in scikit-learn's attributes."""
        self._fit, expansion = fit, fit.model.expansion
        if expansion.kernel.function is None:
            self.n_features_in_ = fit.shape[1]
        if fit.feature_names is not None:
            self.feature_names_in_ = np.array(fit.feature_names, dtype=object)
        self.shape_fit_ = fit.shape
        self.support_ = expansion.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if expansion.kernel.is_given else expansion.vectors
        self.converged_ = fit.converged
        self.fit_status_ = int(not fit.converged)
        several = len(fit.objectives) > 1
        self.objective_ = fit.objectives.copy() if several else float(fit.objectives[0])
        self.duality_gap_ = fit.gaps.copy() if several else float(fit.gaps[0])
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

    # A pickle holds the versioned model format and no private class, so later releases read it.

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if fit := state.pop("_fit", None):
            expansion = fit.model.expansion
            function = expansion.kernel.function
            state["_encoded"] = (
                *native.encode(fit),
                function,
                expansion.vectors if function else None,
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        encoded = state.pop("_encoded", None)
        defaults = {
            name: getattr(Settings, name)
            for name in self._get_param_names()
            if name in SETTING_NAMES
        }
        self.__dict__.update(defaults | state)  # An older pickle lacks the newer settings.
        if encoded:
            self._fit = native.decode(*encoded)


def _settings_among(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in SETTING_NAMES}


def _is_plain(X: Any) -> bool:
    """Whether X is fine as it is. scikit-learn's checks take longer than a small prediction."""
    return bool(
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype.char in "df"
        and X.size
        and np.isfinite(X).all()
    )
