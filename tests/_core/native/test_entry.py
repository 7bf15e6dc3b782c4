"""Python's way into compiled code takes the right arguments, and refuses all others."""

import sys
import threading
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin._core.jit import jit
from maxmargin._core.memory import claim, complete, completed, task_queue
from maxmargin._core.native import compiler
from maxmargin._core.native.build import listed_calls
from maxmargin._core.native.signatures import kind_of, parsed, spelt
from maxmargin._core.rows import frozen

Left, Right = namedtuple("Pair", "a b"), namedtuple("Pair", "b a")


@jit
def weighted(matrix):
    total = 0.0
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            total += (i + 10 * j + 1) * matrix[i, j]
    return total, matrix.size


VIEWS = [np.asarray, np.transpose, frozen, lambda A: A[::-1, ::2], lambda A: A[:0]]
VIEWS += [lambda A: A.view(np.memmap), lambda A: A[:1].T]


@given(st.sampled_from(["f8", "f4", "i8", "?"]), st.sampled_from(VIEWS))
def test_arrays_of_any_type_and_layout_arrive_whole(dtype, view):
    A = view((np.arange(12).reshape(3, 4) % 5).astype(dtype))
    i, j = np.indices(A.shape)
    assert weighted(A) == (((i + 10 * j + 1) * A).sum(), A.size)
    assert set(weighted.origins.values()) == {"compiled"}


@pytest.mark.parametrize("other", [np.ones((2, 2), ">f8"), np.ones((2, 2), complex), [[1.0]], "a"])
def test_what_compiled_code_cannot_read_is_refused(other):
    weighted(np.ones((2, 2)))
    with pytest.raises(TypeError, match="cannot take"):
        weighted(other)


def test_a_frozen_array_is_never_written():
    @jit
    def clear(x):
        x[0] = 0

    assert clear(np.ones(1)) is None
    with pytest.raises(Exception, match="readonly|setitem"):  # noqa: RUF043
        clear(frozen(np.ones(1)))


@jit
def echo(a, b):
    return b, (a, a == b)


def test_scalars_keep_their_kind():
    for a, b in (True, 2), (2, 2.5), (np.True_, np.int32(-3)), (np.float32(0.5), False), (1, 2):
        found = echo(a, b)
        assert found == (b, (a, False))
        assert type(found[0]) is type(np.array(b).item())
        assert type(found[1][0]) is type(np.array(a).item())
    with pytest.raises(OverflowError):
        echo(2**70, 1)


@jit
def first(pair):
    return pair.a


def test_named_tuples_of_one_name_do_not_share_code():
    assert [first(pair(3, 4)) for pair in (Left, Right, Left)] == [3, 4, 3]
    assert first(Left(np.uint8(3), None)) == 3


def test_calls_leak_no_references():
    A, pairs = np.ones((2, 2)), (Left(3, 4), Right(3, 4))

    def counts():
        for _ in range(100):
            weighted(A), weighted(frozen(A)), [*map(first, pairs)]
        return [sys.getrefcount(each) for each in (A, *pairs, Left, NotImplemented, np.ndarray)]

    counts()
    assert counts() == counts()


def test_a_failure_in_compiled_code_is_an_exception():
    @jit
    def count(step):
        return len(range(0, 6, step))

    assert count(2) == 3
    with pytest.raises(RuntimeError, match="failed"):
        count(0)


def test_the_gil_is_released():
    @jit
    def meet(queue):
        complete(queue)
        while completed(queue) < 2 and claim(queue) < 10**9:
            pass
        return completed(queue)

    meet(np.array([0, 2]))
    queue, results = task_queue(), []
    other = threading.Thread(target=lambda: results.append(meet(queue)))
    other.start()
    results.append(meet(queue))
    other.join()
    assert results == [2, 2]


def test_numba_runs_the_function_if_its_calling_convention_changes(monkeypatch):
    monkeypatch.setattr(compiler, "_parameters", lambda function: [function.is_declaration])
    double = jit(lambda x: 2 * x)
    assert (double(2), double(0.25)) == (4, 0.5)
    assert set(double.origins.values()) == {"Numba"}


def test_a_signature_survives_its_spelling():
    assert (
        spelt(tuple, (kind_of(frozen(np.ones((2, 1), "f4"))), "none"))
        == "tuple(f4_2C_frozen, none)"
    )
    for call in listed_calls():
        function, signature = parsed(call)
        assert spelt(function.function, signature) == call
