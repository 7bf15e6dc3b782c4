"""Places for rows. Rows lie in this process, unless a backend recognises X as its own.

Solvers reach rows only through a `Gram` or a `Design`, so a backend need only supply those two.
"""

import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.extras import import_extra
from maxmargin._core.parameters import DEVICE, require

Method = TypeVar("Method", bound=Callable[..., Any])


class Backend(Protocol):
    """What an estimator asks of a backend's module."""

    def computed(self, *values: Any) -> list[Any]:
        """The values, loaded into this process by one computation. Any may be of another kind."""

    def for_training(self, settings: Any, X: Any, *by_row: Any) -> list[Any]:
        """As `computed`, but X becomes `RemoteRows` where it can."""

    def is_lazy(self, X: Any) -> bool:
        """If not, `apply` loads X."""

    def apply(self, method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
        """``method(estimator, X)``, as a value of X's own kind."""


def is_dask(value: Any) -> bool:
    """A wrapper such as xarray's has Dask's protocol, whether or not its `data` is Dask's."""
    if not (hasattr(value, "__dask_graph__") and hasattr(value, "ndim")):
        return False
    return hasattr(value, "to_delayed") or hasattr(getattr(value, "data", None), "to_delayed")


def is_foreign_array(value: Any) -> bool:
    """Whether it is an array of a library that has devices, such as CuPy or PyTorch."""
    if value is None or isinstance(value, np.ndarray):
        return False
    is_sparse = type(value).__module__.startswith("cupyx.")
    return is_sparse or (hasattr(value, "__dlpack_device__") and hasattr(value, "device"))


def is_on_device(value: Any) -> bool:
    """Whether it is an array that NumPy cannot read."""
    if not is_foreign_array(value):
        return False
    if hasattr(value, "is_cpu"):  # A tensor may have other reasons to refuse.
        return not value.is_cpu
    try:
        return bool(np.asarray(value[(slice(0),) * value.ndim]).dtype == object)
    except (TypeError, ValueError, RuntimeError):
        return True


def _dask() -> Any:
    return import_module("maxmargin.backends.dask.collections")


def devices() -> Any:
    return import_extra("backends.device.arrays", "gpu", "A device")


def backend_of(value: Any) -> Backend | None:
    """Each backend's values are recognised without importing it."""
    return _dask() if is_dask(value) else devices() if is_on_device(value) else None


def backend_for(X: Any, device: str | None) -> Backend | None:
    """As `backend_of`, under an estimator's `device`. Only if that is named does a tensor on the
    CPU count as more than a NumPy array."""
    return backend_of(X) or (devices() if device and is_foreign_array(X) else None)


def placed(settings: Any, X: Any) -> Any:
    """A checked X, moved to the GPU if the settings say so."""
    if getattr(settings, "device", None) != "cuda" or isinstance(X, DeviceRows):
        return X
    if isinstance(X, RemoteRows):
        raise InputError("device='cuda' is for one GPU, and not for the rows of a Dask cluster.")
    return devices().placed(settings, X)


def computed(*values: Any) -> list[Any]:
    """All at once, so that their rows match even if they come from a task that shuffles."""
    loaded = list(values)
    for backend in dict.fromkeys(filter(None, map(backend_of, values))):
        loaded = backend.computed(*loaded)
    return loaded


def predicted(estimator: Any, X: Any, *by_row: Any) -> list[Any]:
    """As `computed`, with the estimator's predictions in place of X, which need not fit here."""
    if (backend := backend_of(X)) and not backend.is_lazy(X):
        X, *loaded = backend.computed(X, *by_row)
        return [estimator.predict(X), *loaded]
    return computed(estimator.predict(X), *by_row)


def computed_together(function: Method) -> Method:
    """For a function that loads its arguments: if several are a backend's, load them at once.
    Those on a device come to the host, with a warning."""

    name = getattr(function, "__name__", "The scorer")

    @functools.wraps(function)
    def load(*arguments: Any, **keywords: Any) -> Any:
        values, count = [*arguments, *keywords.values()], len(arguments)
        if has_device := any(map(is_on_device, values)):
            message = f"{name} runs on the CPU, so its arrays are copied to the host."
            warnings.warn(message, stacklevel=2)
        if has_device or sum(map(is_dask, values)) > 1:
            values = computed(*values)
        return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

    return cast(Method, load)


def on_any_backend(method: Method) -> Method:
    """Let an estimator's method of X take a backend's value, and return one."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if (device := self.__dict__.get("device")) is None:
            backend = backend_of(X)
        else:
            backend = None if isinstance(X, DeviceRows) else _predicting_backend(X, device)
        return backend.apply(method, self, X) if backend else method(self, X)

    return cast(Method, dispatch)


def _predicting_backend(X: Any, device: str) -> Backend | None:
    """A pickled estimator may have come to a machine without a GPU, and must still predict."""
    require("device", device, DEVICE.rule)
    if device != "cuda" or backend_of(X):
        return backend_for(X, device)
    try:
        devices().libraries.cuda()
    except InputError as error:
        fault = str(error).rstrip(".")
        warnings.warn(f"{fault}. So the model predicts on the CPU; set device=None.", stacklevel=3)
        return None
    return cast(Backend, devices())


class RemoteRows(ABC):
    """A matrix whose rows compiled code here cannot read."""

    shape: tuple[int, int]
    size: int
    """The number of stored values."""
    is_dense: bool

    @abstractmethod
    def __getitem__(self, rows: Any) -> Any:
        """Fetch a few rows."""

    @abstractmethod
    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """``function(part, *arguments)`` for each part of the rows."""

    @abstractmethod
    def by_row(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """As `each`, for a function that gives a value for each row: all of them, in order."""

    @abstractmethod
    def design(self, index: Any, bias: float, pool: Any) -> Any:
        """A `Design` of these rows."""

    @abstractmethod
    def plan(self, kernel: Any, *, centred: bool) -> Any:
        """What stands for a `KernelPlan` of these rows. Its `gram` gives a `Gram`."""


class ClusterRows(RemoteRows):
    """Rows on other machines. Functions that it is given run there, and so must be importable."""

    threads: int
    """Of all workers."""

    @abstractmethod
    def changed(self, function: Callable[..., Any], *arguments: Any) -> "ClusterRows":
        """The matrix whose parts are ``function(part, *arguments)``."""

    @abstractmethod
    def run(self, pool: Any, rows: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(X[rows], *arguments)`` on a worker that is free; with None, of all rows."""

    @abstractmethod
    def set_aside(self, rows: Any) -> Any:
        """What `run` takes in place of these rows. Their workers start to copy them at once."""


class DeviceRows(RemoteRows):
    """Rows on a GPU. Models predict on them too. All results are NumPy's, in float64.

    Only the thread that made them may use them, as libraries keep a stream for each thread.
    """

    @abstractmethod
    def subset(self, rows: Any) -> Self:
        """Some rows, which stay on the device."""

    @abstractmethod
    def __matmul__(self, weights: Any) -> Any: ...

    @abstractmethod
    def variance(self) -> float:
        """Of all entries."""

    @abstractmethod
    def norms(self, kernel: Any) -> Any:
        """As those of `Points`."""

    @abstractmethod
    def evaluate(self, expansion: Any, keep: Any, *, exact: bool) -> None:
        """As `KernelSums.evaluate`, for the sums of an `Expansion`."""


def to_predict(X: Any, rows: Any) -> Any:
    """``X[rows]``, for a model to predict on. Rows on a device stay there."""
    return X.subset(rows) if isinstance(X, DeviceRows) else X[rows]


def each_part(X: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A matrix at hand is its own one part."""
    return X.each(function, *arguments) if isinstance(X, RemoteRows) else [function(X, *arguments)]
