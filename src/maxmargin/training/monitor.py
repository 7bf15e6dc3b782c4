"""What a fit tells its caller while it runs."""

import threading
from collections.abc import Callable
from functools import cached_property

from maxmargin.solvers.stopping import Observer

_SLOW_STEPS_PER_ROW = 30  # A well-posed problem takes a few.


class Listener:
    """Override what you want to hear. Any thread of the fit may call, but one at a time."""

    def __init__(self, progress: Callable[[float, float], None] = lambda share, gap: None) -> None:
        self.progress = progress
        """Takes the share of the work done, and about the running subproblem's relative gap."""

    def warn(self, message: str) -> None:
        """The input is doubtful, or makes the fit slow."""

    def stopped(self, message: str) -> None:
        """The fit has ended without converging."""


class Relay(Listener):
    """Hears fits that are steps of a larger job, whose progress and end are not theirs to tell."""

    def __init__(self, outer: Listener) -> None:
        super().__init__()
        self._outer, self._said = outer, set[str]()
        self.shortfall = ""

    def warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._outer.warn(message)

    def stopped(self, message: str) -> None:
        self.shortfall = message


class Monitor:
    """Sums the progress of subproblems, and looks for the cause when one is slow."""

    def __init__(self, listener: Listener, sizes: list[int], advice: Callable[[], str]) -> None:
        self._listener, self._sizes, self._advice = listener, sizes, advice
        self._shares = [0.0] * len(sizes)
        self._done, self._total = 0.0, max(sum(sizes), 1)
        self._lock = threading.Lock()
        self._advised = False

    @cached_property
    def advice(self) -> str:
        return self._advice()

    def finish(self, gaps: dict[int, float]) -> None:
        """These subproblems were solved at one stroke."""
        if gaps:
            with self._lock:
                self._done += sum(self._sizes[subproblem] for subproblem in gaps)
                self._listener.progress(self._done / self._total, max(gaps.values()))

    def observer(self, subproblem: int) -> Observer:
        def observe(share: float, gap: float, steps: int) -> None:
            size = self._sizes[subproblem]
            with self._lock:
                self._done += size * max(share - self._shares[subproblem], 0)
                self._shares[subproblem] = max(share, self._shares[subproblem])
                self._listener.progress(self._done / self._total, gap)
                if steps > max(_SLOW_STEPS_PER_ROW * size, 20_000) and not self._advised:
                    self._advised = True
                    if self.advice:
                        self._listener.warn(f"This fit is slow. {self.advice}")

        return observe
