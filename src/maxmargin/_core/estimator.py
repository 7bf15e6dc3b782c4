"""What every estimator shares: its constructor, fitting, checking input, and pickling."""

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import MISSING, field, make_dataclass, replace
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, overload

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from maxmargin._core.backend import (
    DeviceRows,
    RemoteRows,
    backend_for,
    computed,
    is_on_device,
    placed,
)
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Preparation
from maxmargin._core.parameters import Parameter, Settings, check_n_jobs
from maxmargin._core.progress import Listener, progress
from maxmargin._core.public import PublicClass
from maxmargin._core.registry import Task, load
from maxmargin._core.rows import normal_matrix, widened
from maxmargin._core.targets import tube_warning

CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
NO_PROBABILITIES = "predict_proba is not available when fitted with probability=False"
_CSR_TYPES = sp.csr_array, sp.csr_matrix
Arguments = ParamSpec("Arguments")


def constructor_of(
    name: str, parameters: Mapping[str, Parameter], *positional: str, required: bool = False
) -> Callable[..., None]:
    """An ``__init__`` that stores its arguments unchanged, as scikit-learn asks.

    All but the `positional` ones are keyword-only. With `required`, the first has no default.
    """
    fields = []
    in_order = sorted(parameters, key=lambda key: not parameters[key].changes_optimum)
    for key in dict.fromkeys([*positional, *in_order]):
        default = MISSING if required and key == positional[0] else parameters[key].default
        declared = field(default=default, kw_only=key not in positional)
        fields.append((key, parameters[key].annotation, declared))
    holder = make_dataclass(name, fields, repr=False, eq=False)
    function: Callable[..., None] = vars(holder)["__init__"]
    function.__module__ = "maxmargin"
    return function


def arguments_of(settings: type[Settings]) -> dict[str, Parameter]:
    """The parameters that an estimator takes."""
    return {name: each for name, each in settings.parameters.items() if each.is_argument}


@overload
def constructor(
    settings: Callable[Arguments, Settings], /
) -> Callable[Concatenate[Any, Arguments], None]: ...
@overload
def constructor(
    settings: type[Settings], first: str, /, *positional: str, required: bool = False
) -> Callable[..., None]: ...
def constructor(settings: Any, /, *positional: str, required: bool = False) -> Any:
    """The ``__init__`` of the estimator that has these settings."""
    function: Any = constructor_of(
        settings.kind.estimator, arguments_of(settings), *positional, required=required
    )
    function.settings = settings
    return function


class Warner(Listener):
    """Turns what a fit says into Python's warnings."""

    @staticmethod
    def warn(message: str) -> None:
        warnings.warn(message, UserWarning, stacklevel=2)

    def conclude(self, stacklevel: int = 4) -> None:
        if self.shortfall:
            warnings.warn(self.shortfall, ConvergenceWarning, stacklevel=stacklevel)


def warn_of_settings(settings: Settings, y: Any, sample_weight: Any) -> None:
    """Once for each call by the user, and not for the fits that it leads to."""
    for message in filter(None, [*settings.ignored(), tube_warning(settings, y, sample_weight)]):
        warnings.warn(message, UserWarning, stacklevel=4)


class _OnnxHook:
    """A method for which skl2onnx looks. It exists only while that is imported."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> Any:
        if model is None:
            return self
        if "skl2onnx" not in sys.modules:
            raise AttributeError(self._name)
        return lambda: load("interop.onnx.converters.hook")(model, self._name)


class PublicEstimator(BaseEstimator, metaclass=PublicClass):
    """The base of models and of searches. Pickles of earlier releases load as it."""

    onnx_parser, onnx_shape_calculator, onnx_converter = _OnnxHook(), _OnnxHook(), _OnnxHook()

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self.__dict__.update(defaults | state)  # An older pickle lacks the newer settings.


class Estimator(PublicEstimator):
    """A subclass says ``__init__ = constructor(ItsSettings)``, and documents those parameters."""

    _settings_class: ClassVar[type[Settings]]
    _argument_names: ClassVar[tuple[str, ...]]
    _fit: Any
    n_jobs: int | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if settings := getattr(cls.__init__, "settings", None):
            cls._settings_class, cls._argument_names = settings, tuple(arguments_of(settings))

    @classmethod
    def _of(cls, fit: Any) -> Self:
        """The estimator of a fit that was made, or read, without one."""
        model = cls(**{name: getattr(fit.settings, name) for name in cls._argument_names})
        model._adopt(fit)
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def _arguments(self) -> dict[str, Any]:
        values = self.__dict__
        return {name: values[name] for name in self._argument_names if name in values}

    def _settings(self) -> Any:
        return self._settings_class(**self._arguments())

    def _train(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        options: Callable[[], dict[str, Any]] = dict,
        *,
        is_refit: bool = False,
        **by_row: Any,
    ) -> Self:
        """Check the input, and call the trainer. Once X is checked, `options` gives the trainer's
        own arguments, and may give the `feature_names`. Those `by_row` are loaded with X. Before a
        refit, the search has warned of the settings."""
        before = dict(self.__dict__)
        try:
            settings = self._settings()
            resumes = getattr(settings, "warm_start", False) and "_fit" in before
            given = {"earlier": self._current()} if resumes else {}
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
            X, y, sample_weight, *more = self._training_data(
                settings, X, y, sample_weight, *by_row.values()
            )
            given |= options() | dict(zip(by_row, more, strict=True))
            if not is_refit:
                warn_of_settings(settings, y, sample_weight)
            names = given.pop("feature_names", getattr(self, "feature_names_in_", None))
            with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
                listener = Warner(report, None if names is None else names.__getitem__)
                fit = settings.trainer(settings, X, y, sample_weight, listener, **given)
            self._adopt(fit if names is None else replace(fit, feature_names=tuple(names)))
        except BaseException:  # After an error or Ctrl-C, the last model is still whole.
            self.__dict__ = before
            raise
        listener.conclude()
        return self

    def _analyse(self, function: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> Any:
        """Run a function that has a trainer's arguments. The estimator stays as it is."""
        copy = type(self)(**self.get_params(deep=False))
        if vars(copy).get("device") == "cuda":
            warnings.warn("This analysis runs on the CPU, despite device='cuda'.", stacklevel=4)
            copy.set_params(device=None)
        settings = copy._settings()
        data = copy._training_data(settings, *computed(X, y, sample_weight))
        warn_of_settings(settings, *data[1:])
        with progress(type(self).__name__, shown=bool(settings.verbose)) as report:
            listener = Warner(report)
            result = function(settings, *data, listener=listener)
        listener.conclude()
        return result

    def _training_data(self, settings: Any, X: Any, y: Any, *by_row: Any) -> tuple[Any, ...]:
        given, backend = X, backend_for(X, getattr(settings, "device", None))
        values = X, y, *by_row
        X, *loaded = backend.for_training(settings, *values) if backend else computed(*values)
        y, *others = computed(*loaded) if backend else loaded  # They may be another backend's.
        if not isinstance(X, RemoteRows):
            X, y = self._check_training_data(X, y)
            return placed(settings, X), y, *others
        if hasattr(given, "columns") and all(isinstance(name, str) for name in given.columns):
            self.feature_names_in_ = np.array(given.columns, dtype=object)
        return placed(settings, X), self._targets_alone(y, X.shape[0]), *others

    def _targets_alone(self, y: Any, rows: int) -> Any:
        """For an X that scikit-learn cannot check."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        y = y if self._has_several_targets(y) else column_or_1d(y, warn=True)
        if len(y) != rows:
            raise InputError(f"X has {rows} rows, and y has {len(y)} values.")
        return self._check_targets(y)

    def _check_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        X = widened(X)
        if self._are_plain_targets(y) and _is_plain(X) and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(self, X, y, multi_output=self._has_several_targets(y), **CHECKS)
        return X, self._check_targets(y)

    def _has_several_targets(self, y: Any) -> bool:
        """Whether y has columns that are to stay. A single one is flattened, with a warning."""
        return False

    def _are_plain_targets(self, y: Any) -> bool:
        """Whether scikit-learn's checks, which outlast a small fit, would pass y as it is."""
        if type(y) is not np.ndarray or y.dtype.kind in "iu":
            return type(y) is np.ndarray
        has_classes = self._settings_class.kind.task in (Task.CLASSIFICATION, Task.TRANSDUCTION)
        if y.dtype != np.float64:
            return has_classes and y.dtype.kind in "bU"
        if not np.abs(y).max(initial=0) < (2**53 if has_classes else np.inf):
            return False
        return not has_classes or bool((y == np.rint(y)).all())

    def _check_rows_alone(self, X: Any) -> Any:
        if not _is_plain(X := widened(X)):
            return validate_data(self, X, **CHECKS)
        self.n_features_in_ = X.shape[1]
        return X

    def _check_targets(self, y: Any) -> Any:
        if not is_classifier(self):
            return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_classification_targets(y)
        return y

    def _ready(self, X: Any) -> tuple[Any, Any]:
        """The fitted model, and X as it takes it."""
        if "_fit" not in self.__dict__:
            check_is_fitted(self)
        check_n_jobs(self.n_jobs)
        fit = self._fit
        if isinstance(X, DeviceRows) or is_on_device(X):
            return fit.model, self._check_like_training_data(X)
        if fit.preparation:
            return fit.model, self._prepared(X)
        if not fit.is_foreign:
            return fit.model, self._check_like_training_data(X)
        X = normal_matrix(check_array(widened(X), **CHECKS))
        if X.shape[1] == fit.shape[1]:
            return fit.model, X
        return load("io.data.alignment.at_one_width")(fit, X, Warner.warn)  # type: ignore[no-any-return]

    def _prepared(self, X: Any) -> Any:
        """A frame gets all the steps of the command line's training; a matrix, its scaling."""
        steps: Preparation = self._fit.preparation
        X = steps.of_frame(X, Warner.warn) if hasattr(X, "columns") else X
        return steps.scaled(self._check_like_training_data(X))

    def _like_classes(self, y: Any) -> Any:
        """pandas reads a table's labels, such as 01 or TRUE, otherwise than training did."""
        classes = self._fit.model.classes if self._fit.preparation else None
        if classes is None or classes.dtype.kind != "U":
            return y
        return load("io.data.labels.for_score")(y, classes, Warner.warn)

    def _check_like_training_data(self, X: Any) -> Any:
        if is_on_device(X):  # A method that can take it has been given `DeviceRows`.
            raise InputError(f"{type(self).__name__} takes these rows only on the host.")
        if isinstance(X, DeviceRows):
            if X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            return X
        is_named, X = "feature_names_in_" in self.__dict__, widened(X)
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

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if fit := state.pop("_fit", None):
            state["_encoded"] = *load("_core.model_file.encode")(fit), *fit.user_objects
        # skops does not trust SciPy's sparse types.
        for name in [name for name, own in state.items() if type(own) in _CSR_TYPES]:
            own = state.pop(name)
            parts = own.data, own.indices, own.indptr
            state.setdefault("_csr", {})[name] = _CSR_TYPES.index(type(own)), parts, own.shape
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        encoded = state.pop("_encoded", None)
        for name, (kind, parts, shape) in state.pop("_csr", {}).items():
            state[name] = _CSR_TYPES[kind](parts, shape)
        super().__setstate__(state)
        if encoded:
            self._fit = load("_core.model_file.decode")(*encoded)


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
