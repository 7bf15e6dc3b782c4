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

    def computed(self, value: Any) -> Any:
        """The value, loaded into this process."""

    def for_training(self, X: Any, settings: Any) -> Any:
        """X as `RemoteRows`; or, where that cannot be, as a matrix."""

    def apply(self, method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
        """``method(estimator, X)``, as a value of X's own kind."""


_BACKENDS: dict[str, Callable[[Any], bool]] = {
    "backends.dask.collections": lambda X: hasattr(X, "__dask_graph__") and hasattr(X, "ndim"),
}
"""Each backend's module, and how to recognise its values without importing it."""


def backend_of(value: Any) -> Backend | None:
    for module, recognises in _BACKENDS.items():
        if recognises(value):
            return import_module(f"maxmargin.{module}")
    return None


def computed(value: Any) -> Any:
    return backend.computed(value) if (backend := backend_of(value)) else value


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
    def design(self, index: Any, bias: float, pool: Any) -> Any:
        """A `Design` of these rows."""

    @abstractmethod
    def plan(self, kernel: Any, *, centred: bool) -> Any:
        """What stands for a `KernelPlan` of these rows. Its `gram` gives a `Gram`."""


def each_part(X: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A matrix at hand is its own one part."""
    return X.each(function, *arguments) if isinstance(X, RemoteRows) else [function(X, *arguments)]
