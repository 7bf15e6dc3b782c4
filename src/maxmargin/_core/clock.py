"""What moves the deadline of every fit in this process: compilation, which does not count toward
`max_time`, and the user's request to stop."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Runs from a `start` to its `stop`. These may nest, and any thread may read it meanwhile."""

    def __init__(self) -> None:
        self._total = self._since = 0.0
        self.after_fork()

    def after_fork(self) -> None:
        """A thread that was compiling does not exist in the child."""
        self._lock, self._depth = threading.RLock(), 0

    def start(self) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.monotonic()
            self._depth += 1

    def stop(self) -> None:
        with self._lock:
            self._total, self._since = self.seconds, time.monotonic()
            self._depth = max(self._depth - 1, 0)  # Ctrl-C may have cut `start` short.

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._total + (time.monotonic() - self._since if self._depth else 0.0)

    def advance_to(self, seconds: float) -> None:
        """For time that was spent in another process. It never goes back."""
        with self._lock:
            self._total += max(seconds - self.seconds, 0.0)


def working_time() -> float:
    """Seconds on a clock that stands still during compilation."""
    return time.monotonic() - compilation.seconds


class Interruption:
    """Ctrl-C as a deadline, for a program that owns the process, as the command line does."""

    is_expected = False
    """Whether the user can ask for the best model so far, at any time."""
    due = math.inf
    """When they did, less the seconds of compilation until then."""

    @property
    def is_requested(self) -> bool:
        return self.due < math.inf

    @contextmanager
    def expected(self) -> Iterator[None]:
        self.is_expected = True
        try:
            yield
        finally:
            self.is_expected, self.due = False, math.inf

    def request(self) -> None:
        self.due = working_time()


compilation, interruption = Stopwatch(), Interruption()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=compilation.after_fork)
