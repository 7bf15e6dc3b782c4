"""What a fit tells its caller while it runs, and the progress bar that shows it."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from maxmargin._core.fit import Fit
from maxmargin._core.stopping import Observer

Report = Callable[[float, float], None]
"""Takes the share done and the current duality gap."""


def _gap(gap: float) -> str:
    return f"gap {gap:.1e}" if math.isfinite(gap) else ""


@contextlib.contextmanager
def progress(title: str, *, shown: bool) -> Iterator[Report]:
    """A bar on a terminal or in a notebook; in a log, a line every few seconds."""
    if not shown or sys.stderr is None:
        yield lambda share, gap: None
        return
    with (_bar if sys.stderr.isatty() else _lines)(title) as report:
        yield report


@contextlib.contextmanager
def _bar(title: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (title, BarColumn(), TaskProgressColumn(), "{task.description}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, gap: bar.update(task, completed=share, description=_gap(gap))


@contextlib.contextmanager
def _lines(title: str) -> Iterator[Report]:
    # A notebook redraws a line after a carriage return, with no need of widgets.
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    start, pause = time.monotonic(), 0.2 if in_notebook else 5.0
    due, latest = start, (0.0, math.nan)

    def draw(end: str) -> None:
        share, gap = latest
        bar, seconds = "#" * round(20 * share), time.monotonic() - start
        line = f"{title} [{bar:<20}] {share:4.0%} {_gap(gap):<11} {seconds:.1f} s"
        print("\r" * in_notebook + line, end=end, file=sys.stderr, flush=True)

    def report(share: float, gap: float) -> None:
        nonlocal due, latest
        latest = (share, gap)
        if time.monotonic() >= due and share < 1:
            due = time.monotonic() + pause
            draw("" if in_notebook else "\n")

    try:
        yield report
    finally:
        draw("\n")


AnyFit = TypeVar("AnyFit", bound=Fit)

_SLOW_STEPS_PER_ROW = 30  # A well-posed problem takes a few.


class Listener:
    """Override what you want to hear. Any thread of the fit may call, but one at a time."""

    def __init__(
        self, progress: Report | None = None, feature_name: Callable[[int], str] | None = None
    ) -> None:
        self.progress = progress or (lambda share, gap: None)
        """Takes the share of the work done, and about the running subproblem's relative gap."""
        self.feature_name = feature_name or "feature {}".format
        """What messages call a column of X."""
        self.shortfall = ""
        """Why the fit did not converge, if it did not."""

    def warn(self, message: str) -> None:
        """The input is doubtful, or makes the fit slow."""

    def stopped(self, message: str) -> None:
        """The fit has ended without converging."""
        self.shortfall = message


class Relay(Listener):
    """For fits that are steps of a larger job: it passes on only their warnings, each once."""

    def __init__(self, outer: Listener) -> None:
        super().__init__(None, outer.feature_name)
        self._outer, self._said = outer, set[str]()

    def warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._outer.warn(message)


class Monitor:
    """Sums the progress of subproblems, and looks for the cause when one is slow."""

    def __init__(self, listener: Listener, sizes: list[int], advice: Callable[[], str]) -> None:
        self._listener, self._sizes, self._advice = listener, sizes, advice
        self._shares = [0.0] * len(sizes)
        self.gaps = [math.inf if size else 0.0 for size in sizes]
        """The latest estimate for each subproblem that is being solved alone."""
        self._done, self._total = 0.0, max(sum(sizes), 1)
        self._lock = threading.Lock()
        self._advised, self._least = False, 0.0

    @cached_property
    def advice(self) -> str:
        return self._advice()

    def warn(self, message: str) -> None:
        self._listener.warn(message)

    def report(self, share: float) -> None:
        """Of work that precedes the subproblems. Their own progress is never shown as less."""
        self._least = max(self._least, share)
        self._listener.progress(self._least, math.nan)

    def conclude(self, fit: AnyFit, note: str = "") -> AnyFit:
        """Tell the listener if the fit has not converged. Returns the fit."""
        if not fit.converged:
            self._listener.stopped(" ".join(filter(None, [fit.shortfall(), note, self.advice])))
        return fit

    def finish(self, gaps: dict[int, float]) -> None:
        """These subproblems were solved in one batch."""
        if gaps:
            with self._lock:
                self._done += sum(self._sizes[subproblem] for subproblem in gaps)
                self._listener.progress(
                    max(self._done / self._total, self._least), max(gaps.values())
                )

    def observer(self, subproblem: int) -> Observer:
        def observe(share: float, gap: float, steps: int) -> None:
            size = self._sizes[subproblem]
            with self._lock:
                self._done += size * max(share - self._shares[subproblem], 0)
                if gap != math.inf:
                    self.gaps[subproblem] = gap
                self._shares[subproblem] = max(share, self._shares[subproblem])
                self._listener.progress(max(self._done / self._total, self._least), gap)
                if steps > max(_SLOW_STEPS_PER_ROW * size, 20_000) and not self._advised:
                    self._advised = True
                    if self.advice:
                        self._listener.warn(f"This fit is slow. {self.advice}")

        return observe
