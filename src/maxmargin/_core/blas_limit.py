"""Holding BLAS at one thread while our own threads call it, so that cores are not oversubscribed.

The limit belongs to the whole process. The first holder sets it, and the last one restores it.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limit:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.saved: list[int] = []

    def restore(self) -> None:
        for library, count in zip(_libraries(), self.saved, strict=True):
            _set_threads(library, count)

    def after_fork(self) -> None:
        if self.holders:  # Their threads do not exist in the child.
            self.restore()
        self.lock, self.holders = threading.Lock(), 0


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    # For OpenBLAS, threadpoolctl 3.8's public setter obeys only the first thread that calls it.
    # Any thread may set our limit or end it, and the lock already keeps them from clashing.
    try:
        library._real_set_num_threads(count)
    except Exception:  # It is private, so it may be missing or may have changed.
        library.set_num_threads(count)


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _limit.lock:
        if not _limit.holders:
            _limit.saved = [library.num_threads for library in _libraries()]
            for library in _libraries():
                _set_threads(library, 1)
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.restore()


def blas_thread_counts() -> list[int]:
    """How many threads each loaded BLAS may use when we do not limit it."""
    with _limit.lock:
        return _limit.saved if _limit.holders else [library.num_threads for library in _libraries()]
