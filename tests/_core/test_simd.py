import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from maxmargin import SVC
from maxmargin._core import simd
from maxmargin._core.jit import inline, jit
from maxmargin._core.simd import best_tag, exp2, load, rough_reciprocal, store, tagged, width
from tests.oracles import blobs


@inline
def _apply(x, powers, reciprocals):
    for at in range(0, len(x), width(x)):
        store(powers, at, exp2(load(x, at)))
        store(reciprocals, at, rough_reciprocal(load(powers, at)))
    return best_tag(tagged(load(x, 0), 128))


@jit
def apply(x, powers, reciprocals):
    return _apply(x, powers, reciprocals)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_functions_match_numpy(dtype):
    x = np.random.default_rng(0).uniform(-79, 60, 64_000).astype(dtype)
    x[-4:] = 0, -1e30, -np.inf, np.nan
    powers, reciprocals = np.empty((2, len(x)), dtype)
    assert apply(x, powers, reciprocals) == 128 + x[: simd.lanes(dtype)].argmax()
    exact = np.exp2(x[:-4].astype(float))
    assert np.abs(powers[:-4] / exact - 1).max() < 4 * np.finfo(dtype).eps
    assert np.abs(reciprocals[:-4] * exact - 1).max() < 0.06
    assert powers[-4] == 1
    assert np.all((powers[-3:] > np.finfo(dtype).tiny) & (powers[-3:] < 1e-24))


@jit
def clip_below(x, out):
    store(out, 0, max(0.0, load(x, 0)))
    return max(0.0, x[0])


def test_max_drops_a_nan_in_second_place_as_python_does():
    x = np.resize([np.nan, -1.0, 2.0], simd.lanes(np.float64))
    out = np.empty_like(x)
    assert clip_below(x, out) == 0
    assert out.tolist() == [max(0.0, value) for value in x]


def test_max_and_the_operators_are_unchanged_for_other_users_of_numba():
    def theirs(a, b, pair):
        return max(a, b), max(b, a, 0), max(pair), max(a > b, True), max(b, 9), a + b, a / b

    clip_below(*np.zeros((2, simd.lanes(np.float64))))  # This extends them.
    results, expected = numba.njit(theirs)(2.5, 7, (1, 4)), theirs(2.5, 7, (1, 4))
    assert results == expected
    assert type(results[4]) is int


@jit
def read(matrix, i, j):
    return simd.value(matrix, (i, j))


def test_a_value_is_found_in_an_array_of_any_layout():
    matrix = np.arange(35.0).reshape(5, 7)
    for variant in matrix, matrix.T, matrix[::-1, ::2]:
        assert read(variant, np.int32(3), np.uint8(2)) == variant[3, 2]


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [simd.aligned((rows, 3), np.float32) for rows in range(1, 50)]
    assert all(array.ctypes.data % 64 == 0 and array.flags.writeable for array in arrays)


@pytest.mark.skipif(simd.lanes(np.float32) == 16, reason="this processor has the narrow vectors")
@pytest.mark.slow
def test_the_narrow_vectors_of_other_processors_give_the_same_fit(tmp_path):
    code = (
        "import maxmargin, numpy as np; from tests.oracles import blobs; X, y = blobs(900, 5, 3);"
        "model = maxmargin.SVC(tol=1e-6).fit(X, y);"
        "print(maxmargin._core.simd.lanes(np.float32), *model.objective_, model.score(X, y))"
    )
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    lanes, *result = subprocess.check_output(
        [sys.executable, "-c", code], env=env, cwd=root
    ).split()
    X, y = blobs(900, 5, 3)
    model = SVC(tol=1e-6).fit(X, y)
    assert int(lanes) == 16
    assert list(map(float, result)) == pytest.approx([*model.objective_, model.score(X, y)])
