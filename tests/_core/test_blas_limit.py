from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  It loads a BLAS.
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from maxmargin._core import blas_limit
from maxmargin._core.blas_limit import single_threaded_blas
from maxmargin._core.threads import thread_count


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
    monkeypatch.setattr(blas_limit, "_libraries", lambda: [library])
    with single_threaded_blas():
        assert library.num_threads == 1
    assert library.num_threads == 4
