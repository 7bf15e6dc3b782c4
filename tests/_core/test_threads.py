import os
import threading

import numpy  # noqa: F401  It loads a BLAS.
import pytest
from threadpoolctl import threadpool_limits

from maxmargin._core.threads import ThreadPool, thread_count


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
