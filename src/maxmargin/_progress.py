"""Layer 6: the progress of a fit, on standard error."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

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
