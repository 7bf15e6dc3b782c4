import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  It loads a BLAS.
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from maxmargin._core import threads
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count


def test_nested_tasks_return_in_order():
    with ThreadPool(4) as pool:
        table = pool.map(lambda i: pool.map(lambda j: i * j, range(20)), range(20))
    assert table == [[i * j for j in range(20)] for i in range(20)]


def test_a_thread_without_a_task_helps_the_last_one():
    both = threading.Barrier(2, timeout=30)

    def outer(i):
        while i and not pool.spare:
            pass
        return pool.map(lambda _: both.wait(), range(2)) if i else None

    with ThreadPool(2) as pool:
        assert sorted(pool.map(outer, [1, 0])[0]) == [0, 1]


def test_width_limits_the_tasks_at_once():
    gate, pair = threading.Semaphore(2), threading.Barrier(2, timeout=30)

    def task(_):
        entered = gate.acquire(blocking=False)
        pair.wait()
        gate.release()
        return entered

    with ThreadPool(6) as pool:
        assert all(pool.map(task, range(20), width=2))


def test_a_failure_in_any_thread_reaches_the_caller_and_ends_the_rest():
    caller = threading.current_thread()

    def task(_):
        while threading.current_thread() is caller:
            pool.check()
        raise KeyError("from a helper")

    with pytest.raises(KeyError, match="from a helper"), ThreadPool(2) as pool:
        pool.map(task, range(2))
    assert not [thread for thread in threading.enumerate() if thread.name == "maxmargin"]


def test_thread_count_obeys_blas_limits_and_joblib_conventions():
    with threadpool_limits(1):
        assert thread_count(None) == 1
    assert thread_count(5) == 5
    assert 1 <= thread_count(-1) <= os.cpu_count()
    assert thread_count(-2) == max(1, thread_count(-1) - 1)
    assert thread_count(-9999) == 1


def blas_threads():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


def test_overlapping_blas_guards_restore_the_count():
    with threadpool_limits(2):
        before, first, second = blas_threads(), single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
        assert thread_count(None) == min(before)
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_any_thread_may_take_the_hold_on_blas_or_end_it():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, hold = blas_threads(), single_threaded_blas()
        other.submit(hold.__enter__).result()
        held = blas_threads()
        hold.__exit__(None, None, None)
        assert set(held) == {1}
        assert blas_threads() == before

        hold = single_threaded_blas()
        hold.__enter__()
        other.submit(hold.__exit__, None, None, None).result()
        assert blas_threads() == before


class PublicOnly:
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


class ChangedSetter(PublicOnly):
    def _real_set_num_threads(self, count, scope):
        raise AssertionError


@pytest.mark.parametrize("controller", [PublicOnly, ChangedSetter])
def test_the_public_setter_serves_where_the_private_one_does_not(controller, monkeypatch):
    library = controller()
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    with single_threaded_blas():
        assert library.num_threads == 1
    assert library.num_threads == 4


class PerThread(threading.local):
    """As an OpenMP build of OpenBLAS."""

    internal_api, num_threads = "openblas", 4

    def set_num_threads(self, count):
        self.num_threads = count


class LikeMKL(threading.local):
    """A thread's own setting of 0 means that of the process."""

    internal_api, own, of_process = "mkl", 0, 4

    @property
    def num_threads(self):
        return self.own or self.of_process

    def set_num_threads(self, count):
        previous, self.own = self.own, count
        return previous


@pytest.mark.parametrize("controller", [PerThread, LikeMKL])
def test_a_limit_of_each_thread_is_held_and_restored_in_each(controller, monkeypatch):
    library = controller()
    monkeypatch.setattr(threads, "_libraries", lambda: [library])

    def counts():
        return library.num_threads, other.submit(getattr, library, "num_threads").result()

    with ThreadPoolExecutor(1) as other:
        other.submit(library.set_num_threads, 3).result()
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        other.submit(second.__enter__).result()
        held, wanted = counts(), (thread_count(None), other.submit(thread_count, None).result())
        first.__exit__(None, None, None)
        between = counts()
        other.submit(second.__exit__, None, None, None).result()
        assert (held, wanted, between, counts()) == ((1, 1), (4, 3), (4, 1), (4, 3))
    assert getattr(library, "own", 0) == 0


def test_a_limit_of_each_thread_reaches_the_threads_of_a_pool(monkeypatch):
    library, both = PerThread(), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    with ThreadPool(2) as pool, single_threaded_blas():
        assert pool.map(lambda _: (both.wait(), library.num_threads)[1], range(2)) == [1, 1]
    assert library.num_threads == 4
