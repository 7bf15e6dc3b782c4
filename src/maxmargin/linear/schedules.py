"""Learning rates for ``LinearClassifier(solver="sgd")``. The rate changes between epochs.

A `rate` of None starts from one that suits the size of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from maxmargin._core.parameters import COUNT, POSITIVE, Rule, optional, real, require
from maxmargin._core.public import PublicClass, public

Epoch = dict[str, Any]
"""The record of one epoch: an entry of ``LinearClassifier.history_``."""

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

    def _next(self, history: Sequence[Epoch], first: float) -> float:
        """The rate of the epoch after these. `first` is `rate`, or what stands in for it."""
        return first


@public("maxmargin.schedules")
@dataclass(frozen=True)
class InverseTime(Schedule):
    """A learning rate that decays with time: after t epochs it is rate / (1 + t/T).

    Pass it as the `learning_rate` of ``LinearClassifier(solver="sgd")``. It is the default.

    Parameters
    ----------
    rate : float, default=None
        The learning rate of the first epoch, above 0. None chooses one from the norms of the rows
        and the batch size.
    T : float, default=10.0
        The number of epochs after which the rate has halved.

    See Also
    --------
    BoldDriver : Raises the rate while the objective falls.
    OnPlateau : Lowers the rate when progress stops.

    Examples
    --------
    >>> from maxmargin import LinearClassifier
    >>> from maxmargin.schedules import InverseTime
    >>> X, y = [[-1.0], [1.0]], [0, 1]
    >>> model = LinearClassifier(solver="sgd", learning_rate=InverseTime(0.6, T=1))
    >>> for _ in range(4):
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> [round(epoch["learning_rate"], 3) for epoch in model.history_]
    [0.6, 0.3, 0.2, 0.15]
    """

    T: float = 10.0

    def _next(self, history: Sequence[Epoch], first: float) -> float:
        return first / (1 + len(history) / self.T)


@public("maxmargin.schedules")
@dataclass(frozen=True)
class BoldDriver(Schedule):
    """A learning rate that grows while the objective falls, and shrinks when it rises.

    An epoch that raises the objective is also undone. So the objective never rises, and training
    recovers from a first rate that is far too large.

    Pass it as the `learning_rate` of ``LinearClassifier(solver="sgd")``.

    Parameters
    ----------
    rate : float, default=None
        The learning rate of the first epoch, above 0. None chooses one from the norms of the rows
        and the batch size.
    grow : float, default=1.2
        The factor on the rate after an epoch that is kept, 1 or more.
    shrink : float, default=0.7
        The factor on the rate after an epoch that is undone, between 0 and 1.

    See Also
    --------
    InverseTime : Lowers the rate after every epoch.
    OnPlateau : Lowers the rate when progress stops.

    References
    ----------
    Battiti (1989). Accelerated backpropagation learning: two optimization methods. Complex Systems
    3.

    Examples
    --------
    >>> from maxmargin import LinearClassifier
    >>> from maxmargin.schedules import BoldDriver
    >>> X, y = [[-1.0], [1.0]], [0, 1]
    >>> model = LinearClassifier(solver="sgd", learning_rate=BoldDriver(0.01, grow=2))
    >>> for _ in range(4):
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> [round(epoch["learning_rate"], 3) for epoch in model.history_]
    [0.01, 0.02, 0.04, 0.08]
    """

    grow: float = 1.2
    shrink: float = 0.7
    _undoes: ClassVar[bool] = True

    def _next(self, history: Sequence[Epoch], first: float) -> float:
        if not history:
            return first
        last = history[-1]
        return float(last["learning_rate"] * (self.shrink if last["undone"] else self.grow))


@public("maxmargin.schedules")
@dataclass(frozen=True)
class OnPlateau(Schedule):
    """A learning rate that is constant until progress stops, and then shrinks.

    It watches the loss on the `eval_set` of `fit`. Without an `eval_set`, it watches the objective.

    Pass it as the `learning_rate` of ``LinearClassifier(solver="sgd")``.

    Parameters
    ----------
    rate : float, default=None
        The learning rate of the first epoch, above 0. None chooses one from the norms of the rows
        and the batch size.
    shrink : float, default=0.5
        The factor on the rate at each plateau, between 0 and 1.
    patience : int, default=5
        The number of epochs at one rate without a new lowest value, after which the rate shrinks.
        Keep it below the classifier's own `patience`, which ends training.

    See Also
    --------
    InverseTime : Lowers the rate after every epoch.
    BoldDriver : Raises the rate while the objective falls.

    Examples
    --------
    These held-out labels contradict the training labels, so their loss never improves.

    >>> from maxmargin import LinearClassifier
    >>> from maxmargin.schedules import OnPlateau
    >>> X, y = [[-1.0], [1.0]], [0, 1]
    >>> model = LinearClassifier(solver="sgd", learning_rate=OnPlateau(0.1, patience=1))
    >>> for _ in range(4):
    ...     model = model.partial_fit(X, y, classes=[0, 1], eval_set=(X, [1, 0]))
    >>> [round(epoch["learning_rate"], 3) for epoch in model.history_]
    [0.1, 0.1, 0.05, 0.05]
    """

    shrink: float = 0.5
    patience: int = 5

    def _next(self, history: Sequence[Epoch], first: float) -> float:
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
