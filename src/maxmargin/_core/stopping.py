"""When a solve ends: its limits, its status, and the duality gap that it has reached."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.clock import compilation, interruption, working_time
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats

Observer = Callable[[float, float, int], None]
"""Is told the share of the way to `tol`, an estimate of the relative gap, and the steps so far."""


class Slot(NamedTuple):
    """One solve's place in a checkpoint."""

    saved: dict[str, Any]
    """The arrays to resume from, if there are any."""
    offer: Callable[[Callable[[], dict[str, Any]], bool], None]
    """Takes a function for the state, which it calls now and then; or at once, for the last."""

    def array(self, name: str, like: Floats) -> Floats:
        found = self.saved.get(name, np.empty((0, 0, 0)))
        if found.shape != like.shape or not np.isfinite(found).all():
            raise InputError(f"The checkpoint is damaged: its {name} do not fit. Delete it.")
        return np.array(found, like.dtype)


@dataclass(frozen=True)
class Limits:
    """What a solver is asked for."""

    tol: float
    max_steps: int = 2**62
    due: float = math.inf
    """The `deadline`, less the seconds of compilation so far."""
    shrinking: bool = True
    unit: Callable[[tuple[float, float]], float] | None = None
    """If given, `tol` is relative to this function of the groups' thresholds."""
    certified: bool = True
    """If not, the gap is of no interest, and float32 is trusted where its likely error is small."""
    slot: Slot | None = None
    is_checked_later: bool = False
    """Whether the caller will confirm the solution in float64, so that the solver need not."""
    grace: float = math.inf
    """The seconds after the deadline in which a solve may still work on its certificate."""

    @property
    def widest_gap(self) -> float:
        """The greatest relative duality gap of a solve that counts as converged."""
        return max(0.01, 10 * self.tol)

    @classmethod
    def of(cls, settings: Any, seconds: float | None = None) -> "Limits":
        """Of a fit that starts now, or of a part of one that has these `seconds` left."""
        seconds = settings.max_time or math.inf if seconds is None else seconds
        return cls(
            float(settings.tol),
            int(settings.max_iter) if settings.max_iter >= 0 else cls.max_steps,
            working_time() + seconds,
            bool(getattr(settings, "shrinking", True)),
        )

    @property
    def deadline(self) -> float:
        """On the clock of `time.monotonic`. Compilation puts it off, so do not keep a copy."""
        return min(self.due, interruption.due) + compilation.seconds

    @property
    def seconds_left(self) -> float:
        """Until the `deadline`; negative after it."""
        return self.deadline - time.monotonic()

    def seconds_of_grace(self) -> float:
        """From now until the end of the `grace`."""
        is_cut = interruption.is_requested and self.grace < math.inf
        return self.seconds_left + (min(self.grace, 1.0) if is_cut else self.grace)

    def require_grace(self) -> None:
        if self.grace < math.inf and self.seconds_of_grace() < 0:
            raise OutOfTime


class OutOfTime(Exception):
    """Ends a long product, once a solve has used up its `Limits.grace`."""


class Status(Enum):
    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    STALLED = "stalled"
    MAX_EPOCHS = "max_epochs"
    DIVERGED = "diverged"


RESOLUTION = 1e-13  # the smallest relative gap that float64 can show


class GapTracker:
    """The best primal point and the best dual bound of a solve that moves in passes.

    The optimum lies between `bound` and `objective`. It is never negative.
    """

    patience = 50
    """The steps in which neither end moves, after which the solve has stalled."""

    def __init__(self, start: Floats, limits: Limits, observer: Observer | None) -> None:
        self._limits, self._observer = limits, observer
        self.tol = max(limits.tol, RESOLUTION)
        self.point, self.objective, self.bound = start.copy(), math.inf, 0.0
        self.steps = self._last_gain = 0
        self.status = Status.STALLED

    @property
    def gap(self) -> float:
        """Relative to the objective."""
        return max(1 - self.bound / self.objective, 0.0) if self.objective else 0.0

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._limits.deadline

    def offer(self, point: Floats, objective: float) -> None:
        if objective < self.objective:
            self.point[:], self.objective, self._last_gain = point, objective, self.steps

    def certify(self, bound: float) -> None:
        if self.bound < bound < math.inf:
            self.bound, self._last_gain = bound, self.steps

    def be_patient(self) -> None:
        """Count this step as a gain: a method that started afresh has yet to pass the last."""
        self._last_gain = self.steps

    def is_over(self) -> bool:
        """Count a step. If it is the last, `status` says why."""
        self.steps += 1
        return self._stops(self.gap <= self.tol)

    def _stops(self, has_converged: bool) -> bool:
        if has_converged:
            self.status = Status.CONVERGED
        elif self.steps >= self._limits.max_steps:
            self.status = Status.MAX_ITER
        elif self.is_late:
            self.status = Status.MAX_TIME
        elif self.steps - self._last_gain <= self.patience:
            if self._observer:
                gap = min(max(self.gap, self.tol), 1.0)
                share = math.log(gap) / math.log(min(self.tol, 0.5))
                self._observer(0.99 * share, gap, self.steps)
            return False
        return True
