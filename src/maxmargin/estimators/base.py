"""What every estimator shares: fitting, checking input, the certificate, and pickling.

`formats` is imported where it is used, as a plain fit and prediction need none of it.
"""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from maxmargin._core.elsewhere import Elsewhere
from maxmargin._core.errors import InputError
from maxmargin._core.rows import normal_matrix
from maxmargin._progress import Report, progress
from maxmargin.estimators.lazy import computed, for_training, is_dask
from maxmargin.training.machines import setting_names, settings_of, train
from maxmargin.training.monitor import Listener
from maxmargin.training.settings import check

CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


class Warner(Listener):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.shortfall = ""

    @staticmethod
    def warn(message: str) -> None:
        warnings.warn(message, UserWarning, stacklevel=2)

    def stopped(self, message: str) -> None:
        self.shortfall = message

    def conclude(self, stacklevel: int = 4) -> None:
        if self.shortfall:
            warnings.warn(self.shortfall, ConvergenceWarning, stacklevel=stacklevel)


class Estimator(BaseEstimator):
    _machine: ClassVar[str]
    _fit: Any
    n_jobs: int | None

    @classmethod
    def _of(cls, fit: Any) -> Self:
        model = cls(**{name: getattr(fit.settings, name) for name in cls._get_param_names()})
        model._adopt(fit)
        return model

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update(self._settings_among(arguments))

    def _settings_among(self, values: dict[str, Any]) -> dict[str, Any]:
        names = setting_names(self._machine)
        return {name: value for name, value in values.items() if name in names}

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def _arguments(self) -> dict[str, Any]:
        return self._settings_among(self.__dict__)

    def _settings(self) -> Any:
        return settings_of(self._machine, **self._arguments())

    def _train(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        options: Callable[[], dict[str, Any]] = dict,
    ) -> Self:
        """`options` gives further arguments for training, once X is checked."""
        before = dict(self.__dict__)
        try:
            settings = self._settings()
            resumes = getattr(settings, "warm_start", False) and "_fit" in before
            given = {"earlier": self._current()} if resumes else {}
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
            X, y, sample_weight = self._training_data(settings, X, y, sample_weight)
            given |= {"feature_names": getattr(self, "feature_names_in_", None)} | options()
            with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
                listener = Warner(report)
                self._adopt(train(settings, X, y, sample_weight, listener=listener, **given))
        except BaseException:  # After an error or Ctrl-C, the last model is still whole.
            self.__dict__ = before
            raise
        listener.conclude()
        return self

    def _study(self, function: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> Any:
        """Run a function with the arguments of `train`. The estimator stays as it is."""
        twin = type(self)(**self.get_params(deep=False))
        settings = twin._settings()
        data = twin._training_data(settings, computed(X), y, sample_weight)
        with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
            listener = Warner(report)
            result = function(settings, *data, listener=listener)
        listener.conclude()
        return result

    def _training_data(self, settings: Any, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
        given, y, weights = X, computed(y), computed(weights)
        X = for_training(X, settings) if is_dask(X) else X
        if not isinstance(X, Elsewhere):
            return *self._check_training_data(X, y), weights
        if hasattr(given, "columns") and all(isinstance(name, str) for name in given.columns):
            self.feature_names_in_ = np.array(given.columns, dtype=object)
        return X, self._targets_alone(y, X.shape[0]), weights

    def _targets_alone(self, y: Any, rows: int) -> Any:
        """For an X that scikit-learn cannot check."""
        if self._machine == "oneclass":
            return None
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if len(y) != rows:
            raise InputError(f"X has {rows} rows, and y has {len(y)} values.")
        return self._check_targets(y)

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self._machine == "oneclass":
            return validate_data(self, X, **CHECKS), None
        if (
            type(y) is np.ndarray
            and y.dtype.kind in "iu"
            and _is_plain(X)
            and y.shape == X.shape[:1]
        ):
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(self, X, y, **CHECKS)
        return X, self._check_targets(y)

    def _check_targets(self, y: Any) -> Any:
        if not is_classifier(self):
            return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_classification_targets(y)
        return y

    def _ready(self, X: Any) -> tuple[Any, Any]:
        """The fitted model, and X as it takes it."""
        if "_fit" not in self.__dict__:
            check_is_fitted(self)
        check("n_jobs", self.n_jobs)
        fit = self._fit
        if fit.preparation:
            return fit.model, self._prepared(X)
        if not fit.is_foreign:
            return fit.model, self._check_like_training_data(X)
        X = normal_matrix(check_array(X, **CHECKS))
        if X.shape[1] == fit.shape[1]:
            return fit.model, X
        from maxmargin.formats.alignment import for_model, split_columns

        X, unseen = split_columns(sp.csr_array(X), 0, fit.shape[1])
        model, X = for_model(fit, "X", X, unseen, Warner.warn)
        return model, normal_matrix(X)

    def _prepared(self, X: Any) -> Any:
        """A frame gets all the steps of the command line's training; a matrix, its scaling."""
        from maxmargin.formats.table import from_columns

        steps = self._fit.preparation
        if steps.columns and hasattr(X, "columns"):
            table = from_columns("X", {name: X[name].to_numpy() for name in X.columns})
            X = steps.encode(table, steps.locate(table)[0], Warner.warn)
        elif hasattr(X, "columns"):
            X = X.to_numpy()
        return steps.scaled(self._check_like_training_data(X))

    def _check_like_training_data(self, X: Any) -> Any:
        is_named = "feature_names_in_" in self.__dict__
        if is_named or not _is_plain(X) or X.shape[1] != self.n_features_in_:
            X = validate_data(self, X, reset=False, **CHECKS)
        return normal_matrix(X)

    def _adopt(self, fit: Any) -> None:
        """Take on a fit, and show it in scikit-learn's attributes."""
        self._fit, self.n_features_in_, self.converged_ = fit, fit.shape[-1], fit.converged
        self.__dict__.pop("feature_names_in_", None)
        if fit.feature_names is not None:
            self.feature_names_in_ = np.array(fit.feature_names, dtype=object)
        several = len(fit.objectives) > 1
        self.objective_ = fit.objectives.copy() if several else float(fit.objectives[0])
        self.duality_gap_ = fit.gaps.copy() if several else float(fit.gaps[0])

    def _current(self) -> Any:
        """The fit, with whatever the user may change in it afterwards."""
        return self._fit

    # A pickle holds the versioned model format and no private class, so later releases read it.

    def _users_objects(self) -> tuple[Any, ...]:
        """What the model format cannot hold, as `native.decode` takes it."""
        return ()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if state.pop("_fit", None):
            from maxmargin.formats import native

            state["_encoded"] = *native.encode(self._fit), *self._users_objects()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        encoded = state.pop("_encoded", None)
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self.__dict__.update(defaults | state)  # An older pickle lacks the newer settings.
        if encoded:
            from maxmargin.formats import native

            self._fit = native.decode(*encoded)


def _is_plain(X: Any) -> bool:
    """Whether X is fine as it is. scikit-learn's checks take longer than a small prediction."""
    is_matrix = type(X) is np.ndarray or (sp.issparse(X) and X.format == "csr")
    if not (is_matrix and X.ndim == 2 and X.dtype.char in "df" and X.size):
        return False
    values = X if type(X) is np.ndarray else X.data
    if values.size < 2**14:
        return bool(np.isfinite(values).all())
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(values.sum()))
