"""Learning rates for ``LinearClassifier(solver="sgd")``. The rate changes between epochs.

A `rate` of None starts from one that suits the size of the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from maxmargin._core.parameters import COUNT, POSITIVE, Rule, optional, real, require
from maxmargin._core.public import PublicClass, public

_History = Sequence[Mapping[str, Any]]
_RULES: dict[str, Rule] = {
    "rate": optional(POSITIVE),
    "T": POSITIVE,
    "grow": Rule(lambda v: real(v) and 1 <= v < 1e6, "a number, 1 or more"),
    "shrink": Rule(lambda v: real(v) and 0 < v < 1, "a number in (0, 1)"),
    "patience": COUNT,
}


@dataclass(frozen=True)
class Schedule(metaclass=PublicClass):
    """A constant rate. A schedule keeps no state: the history of the epochs is all it needs."""

    rate: float | None = None
    _undoes: ClassVar[bool] = False
    """Whether an epoch that raises the objective is undone."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(name, value, _RULES[name])

    def _next(self, history: _History, first: float) -> float:
        """The rate of the epoch after these. `first` is `rate`, or what stands in for it."""
        return first


@public("maxmargin.schedules")
@dataclass(frozen=True)
class InverseTime(Schedule):
    """rate / (1 + t/T), after t epochs."""

    T: float = 10.0

    def _next(self, history: _History, first: float) -> float:
        return first / (1 + len(history) / self.T)


@public("maxmargin.schedules")
@dataclass(frozen=True)
class BoldDriver(Schedule):
    """Grows after an epoch that lowers the objective. Any other is undone, and the rate shrinks."""

    grow: float = 1.2
    shrink: float = 0.7
    _undoes: ClassVar[bool] = True

    def _next(self, history: _History, first: float) -> float:
        if not history:
            return first
        last = history[-1]
        return float(last["learning_rate"] * (self.shrink if last["undone"] else self.grow))


@public("maxmargin.schedules")
@dataclass(frozen=True)
class OnPlateau(Schedule):
    """Shrinks after `patience` epochs without a new least loss on `eval_set`.

    Without an `eval_set`, it follows the objective.
    """

    shrink: float = 0.5
    patience: int = 5

    def _next(self, history: _History, first: float) -> float:
        if not history:
            return first
        rate, start = float(history[-1]["learning_rate"]), len(history) - 1
        while start and history[start - 1]["learning_rate"] == rate:
            start -= 1
        key = "val_loss" if "val_loss" in history[-1] else "objective"
        scores = [record[key] for record in history[start:] if key in record]
        waited = len(scores) - 1 - scores.index(min(scores))
        return rate * self.shrink if waited >= self.patience else rate


SCHEDULES: dict[str, type[Schedule]] = {
    schedule.__name__: schedule for schedule in (BoldDriver, InverseTime, OnPlateau)
}
