"""The threads of a fit: how many, their pool, and keeping BLAS from adding more.

They run compiled code that releases the GIL. A pool lives for one fit or prediction, so there is
none to break in a fork or to share between concurrent fits.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Self, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_THREAD = 200e3
"""Nanoseconds of work that repay waking another thread."""
LONGEST_CALL = 40e6
"""Nanoseconds of compiled code between chances to see Ctrl-C."""


def thread_count(n_jobs: int | None) -> int:
    """`None` is as many threads as BLAS may use now; -1 is all cores, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    if counts := blas_thread_counts():
        return max(1, min(counts))
    limit = os.environ.get("OMP_NUM_THREADS", "")  # Apple's BLAS does not tell its count.
    return max(1, int(limit)) if limit.isdecimal() else cores


class _Cancelled(Exception):
    """Ends a task because another one failed, or the user pressed Ctrl-C."""


class _Job:
    """The tasks of one call to `map` or `share`. At most `width` of them run at once."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any], width: int) -> None:
        self.function, self.items, self.width = function, items, width
        self.results: list[Any] = [None] * len(items)
        self.claimed = self.running = 0

    @property
    def has_room(self) -> bool:
        return self.claimed < len(self.items) and self.running < self.width


class ThreadPool:
    """Runs tasks on up to `size` threads, the caller's among them.

    A task may call `map` too. Threads with no task of their own then help it, so the last class
    pair of a fit still uses every core.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._changed = threading.Condition(threading.Lock())
        self._jobs: list[_Job] = []  # oldest first
        self._threads: list[threading.Thread] = []
        self._waiting = 0
        self._closed = False
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        if self._threads:
            with self._changed:
                self._changed.notify_all()
            for thread in self._threads:
                thread.join()
        # Its traceback leads back here, and that cycle would keep all that the tasks could reach.
        self._failure = None

    @property
    def spare(self) -> int:
        """How many other threads could start a task now."""
        return self._waiting + self.size - 1 - len(self._threads)

    def check(self) -> None:
        """Raise if the pool's work has been abandoned. Long tasks call this often."""
        if self._failure is not None:
            raise self._failure
        if self._closed:
            raise _Cancelled

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], width: int | None = None
    ) -> list[Result]:
        """``[function(item) for item in items]``, with at most `width` running at once."""
        job = _Job(function, items, min(width or self.size, self.size, len(items)))
        if job.width <= 1 or not self.spare:
            for position, item in enumerate(items):
                self.check()
                job.results[position] = function(item)
            return job.results
        self._post(job, job.width - 1)
        self._work(job)
        return job.results

    def share(self, function: Callable[[bool], None], helpers: int) -> None:
        """Call ``function(True)``, and offer ``function(False)`` to this many spare threads.

        The calls divide the work among themselves, and the caller's returns only when all of it
        is done: see `_core.memory.task_queue`. So the caller never sleeps, and saves the 100 µs
        or more that waking takes.
        """
        job = _Job(function, [False] * helpers, helpers)
        self._post(job, helpers)
        function(True)
        with self._changed:
            job.items = job.items[: job.claimed]
            if not job.running and job in self._jobs:
                self._jobs.remove(job)

    def _post(self, job: _Job, helpers: int) -> None:
        _libraries()  # In a new thread, the search for them could deadlock with an import in this.
        with self._changed:
            self._jobs.append(job)
            for _ in range(min(helpers - self._waiting, self.size - 1 - len(self._threads))):
                thread = threading.Thread(target=self._help, name="maxmargin", daemon=True)
                thread.start()
                self._threads.append(thread)
            self._changed.notify_all()

    def _help(self) -> None:
        try:
            _limit.limit_this_thread()
            self._work(None)
        except BaseException as failure:
            with self._changed:
                self._failure = self._failure or failure
                self._changed.notify_all()

    def _work(self, own: _Job | None) -> None:
        while claim := self._claim(own):
            job, position = claim
            job.results[position] = job.function(job.items[position])
            with self._changed:
                job.running -= 1
                if not job.running and job.claimed == len(job.items):
                    self._jobs.remove(job)
                    self._changed.notify_all()

    def _claim(self, own: _Job | None) -> tuple[_Job, int] | None:
        """Wait for a task; None once `own` is done. An older job's task could outlast `own`."""
        with self._changed:
            while own is None or own in self._jobs:
                self.check()
                for job in self._jobs[self._jobs.index(own) if own else 0 :]:
                    if job.has_room:
                        job.claimed += 1
                        job.running += 1
                        return job, job.claimed - 1
                self._waiting += 1
                self._changed.wait(0.2)  # On Windows an endless wait hides Ctrl-C.
                self._waiting -= 1
        return None


class _OwnCounts(threading.local):
    def __init__(self) -> None:
        self.saved: dict[Any, int] = {}


class _Limit:
    """Our hold on BLAS's number of threads.

    Where that belongs to the process, the last holder restores it. Where each thread has its own,
    as with MKL and with OpenMP builds of OpenBLAS, each holder restores its own.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.saved: dict[Any, int] = {}
        self.own = _OwnCounts()

    def hold(self) -> dict[Any, int]:
        """Returns the settings that this thread must restore."""
        settings = {}
        with self.lock:
            for library, count in _threaded_libraries():
                if _is_per_thread(library):
                    self.own.saved[library], previous = count, _set_threads(library, 1)
                    # MKL returns 0 if the thread was following the process's setting.
                    settings[library] = previous if library.internal_api == "mkl" else count
                else:
                    self.saved.setdefault(library, count)
                    _set_threads(library, 1)
            self.holders += 1
        return settings

    def release(self, settings: dict[Any, int]) -> None:
        with self.lock:
            for library, setting in settings.items():
                _set_threads(library, setting)
                self.own.saved.pop(library, None)
            self.holders -= 1
            if not self.holders:
                self._restore()

    def limit_this_thread(self) -> None:
        """For the life of a pool's thread, which its caller's hold may not reach."""
        with self.lock:
            for library, _ in _threaded_libraries():
                if _is_per_thread(library):
                    _set_threads(library, 1)

    def _restore(self) -> None:
        while self.saved:
            _set_threads(*self.saved.popitem())

    def after_fork(self) -> None:
        self._restore()  # The holders' threads do not exist in the child.
        self.lock, self.holders = threading.Lock(), 0


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _threaded_libraries() -> list[tuple[Any, int]]:
    """Those that this thread would run on several threads, and on how many."""
    return [(each, count) for each in _libraries() if (count := each.num_threads or 1) > 1]


@cache
def _is_per_thread(library: Any) -> bool:
    """Of one of `_threaded_libraries`. It depends on the build, the system and the version of
    threadpoolctl, so it is found by trial."""
    count, other = library.num_threads, threading.Thread(target=_set_threads, args=(library, 1))
    other.start()
    other.join()
    if library.num_threads == count:
        return True
    _set_threads(library, count)
    return False


def _set_threads(library: Any, count: int) -> Any:
    # For OpenBLAS, threadpoolctl 3.8's public setter obeys only the first thread that calls it.
    # Any thread may set our limit or end it, and the lock already keeps them from clashing.
    try:
        return library._real_set_num_threads(count)
    except Exception:  # It is private, so it may be missing or may have changed.
        return library.set_num_threads(count)


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS at one thread while ours call it, so that the cores are not oversubscribed."""
    settings = _limit.hold()
    try:
        yield
    finally:
        _limit.release(settings)


def blas_thread_counts() -> list[int]:
    """How many threads each loaded BLAS may use when we do not limit it."""
    with _limit.lock:
        saved = _limit.saved | _limit.own.saved
        return [saved.get(library) or library.num_threads for library in _libraries()]
