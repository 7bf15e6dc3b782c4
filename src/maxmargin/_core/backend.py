"""Places for rows. Rows lie in this process, unless a backend recognises X as its own.

Solvers reach rows only through a `Gram` or a `Design`, so a backend need only supply those two.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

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


def _is_dask(value: Any) -> bool:
    """A wrapper such as xarray's has Dask's protocol, whether or not its `data` is Dask's."""
    if not (hasattr(value, "__dask_graph__") and hasattr(value, "ndim")):
        return False
    return hasattr(value, "to_delayed") or hasattr(getattr(value, "data", None), "to_delayed")


_BACKENDS: dict[str, Callable[[Any], bool]] = {"backends.dask.collections": _is_dask}
"""Each backend's module, and how to recognise its values without importing it."""


def backend_of(value: Any) -> Backend | None:
    for module, recognises in _BACKENDS.items():
        if recognises(value):
            return import_module(f"maxmargin.{module}")
    return None


def computed(*values: Any) -> list[Any]:
    """All at once, so that their rows match even if they come from a task that shuffles."""
    backend = next(filter(None, map(backend_of, values)), None)
    return backend.computed(*values) if backend else list(values)


def predicted(estimator: Any, X: Any, *by_row: Any) -> list[Any]:
    """As `computed`, with the estimator's predictions in place of X, which need not fit here."""
    if (backend := backend_of(X)) and not backend.is_lazy(X):
        X, *loaded = backend.computed(X, *by_row)
        return [estimator.predict(X), *loaded]
    return computed(estimator.predict(X), *by_row)


def computed_together(function: Method) -> Method:
    """For a function that loads its arguments: if several are a backend's, load them at once."""

    @functools.wraps(function)
    def load(*arguments: Any, **keywords: Any) -> Any:
        values, count = [*arguments, *keywords.values()], len(arguments)
        if sum(backend_of(value) is not None for value in values) > 1:
            values = computed(*values)
        return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

    return cast(Method, load)


def on_any_backend(method: Method) -> Method:
    """Let an estimator's method of X take a backend's value, and return one."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        return backend.apply(method, self, X) if (backend := backend_of(X)) else method(self, X)

    return cast(Method, dispatch)


class RemoteRows(ABC):
    """A matrix whose rows lie on other machines.

    Functions that it is given run where the rows are, and so must be importable.
    """

    shape: tuple[int, int]
    size: int
    """The number of stored values."""
    is_dense: bool
    threads: int
    """Of all workers."""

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
    def changed(self, function: Callable[..., Any], *arguments: Any) -> "RemoteRows":
        """The matrix whose parts are ``function(part, *arguments)``."""

    @abstractmethod
    def run(self, pool: Any, rows: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(X[rows], *arguments)`` on a worker that is free; with None, of all rows."""

    @abstractmethod
    def set_aside(self, rows: Any) -> Any:
        """What `run` takes in place of these rows. Their workers start to copy them at once."""

    @abstractmethod
    def design(self, index: Any, bias: float, pool: Any) -> Any:
        """A `Design` of these rows."""

    @abstractmethod
    def plan(self, kernel: Any, *, centred: bool) -> Any:
        """What stands for a `KernelPlan` of these rows. Its `gram` gives a `Gram`."""


def each_part(X: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A matrix at hand is its own one part."""
    return X.each(function, *arguments) if isinstance(X, RemoteRows) else [function(X, *arguments)]
