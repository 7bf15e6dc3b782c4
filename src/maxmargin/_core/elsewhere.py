"""A matrix whose rows lie on other machines, as the layers below `distributed` see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any


class Elsewhere(ABC):
    """Functions that it is given run where the rows are, and so must be importable."""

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
    def changed(self, function: Callable[..., Any], *arguments: Any) -> "Elsewhere":
        """The matrix whose parts are ``function(part, *arguments)``."""

    @abstractmethod
    def run(self, team: Any, rows: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(X[rows], *arguments)`` on a worker that is free; with None, of all rows."""

    @abstractmethod
    def design(self, index: Any, bias: float, team: Any) -> Any:
        """A `Design` of these rows."""

    @abstractmethod
    def space(self, kernel: Any, *, centred: bool) -> Any:
        """What a fit needs of a `Space`."""

    @abstractmethod
    def gram(self, space: Any, index: Any, team: Any, *, is_linear: bool) -> Any:
        """A `Gram`, or a `LinearGram`."""


def each_part(X: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A matrix at hand is its own one part."""
    return X.each(function, *arguments) if isinstance(X, Elsewhere) else [function(X, *arguments)]
