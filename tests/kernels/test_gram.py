from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin._core.simd import padded
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.block_cache import BlockCache, is_worth_copying
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.plan import KernelPlan
from tests.oracles import gram

X = np.random.default_rng(0).normal(size=(1700, 150))
K, PLAN = gram(X, X, gamma=0.005), KernelPlan(RBF(0.005), X)


@given(st.sampled_from([0, 1e3, 1e5, 1e6, 1e8]), st.integers(0, 999))
def test_blocks_and_updates_are_right_whatever_the_cache_holds(cache_bytes, seed):
    assert is_worth_caching(PLAN.fast)
    random, active = np.random.default_rng(seed), np.arange(len(X))
    matrix = Gram(PLAN, active, ThreadPool(1), cache_bytes)
    matrix.start()
    for turn in range(9):
        if turn in (3, 6):
            kept = np.flatnonzero(random.random(len(active)) < 0.6)
            matrix.restrict(kept)
            active = active[kept]
        positions = random.choice(150, 40)  # Some repeat, as a regression's rows do.
        block, out = np.empty((40, padded(40)), np.float32), np.zeros(padded(len(active)))
        changes = random.normal(size=40)
        matrix.block(positions, block)
        matrix.update(positions, changes, out)
        rows = K[active[positions]]
        np.testing.assert_allclose(block[:, :40], rows[:, active[positions]], atol=2e-6)
        np.testing.assert_allclose(out[: len(active)], changes @ rows[:, active], atol=2e-5)


def test_a_block_may_be_taller_than_one_sweep():
    rows = np.arange(2200) % 1700
    block = Gram(PLAN, np.arange(len(X)), ThreadPool(1), 0).exact_block(rows)
    np.testing.assert_allclose(block, K[np.ix_(rows, rows)], atol=1e-12)


@pytest.mark.parametrize("budget", [0, 1e6, 1e9])
def test_class_pairs_that_share_pieces_each_get_their_own_matrix(budget):
    assert is_worth_copying(PLAN.fast)
    block_cache, classes = (
        BlockCache(budget),
        np.split(np.random.default_rng(0).permutation(1700), [1, 900]),
    )
    for first, second in combinations(classes, 2):
        rows = np.concatenate([first, second])
        pair = Gram(PLAN, rows, ThreadPool(1), 1e8)
        pair.join(block_cache, len(first))
        for exact, error in (False, 2e-6), (True, 1e-12):
            pair.set_precision(exact=exact)
            matrix = pair.matrix()
            assert np.abs(matrix[:, : len(rows)] - K[np.ix_(rows, rows)]).max() < error
            assert np.isfinite(matrix).all()


def test_a_whole_matrix_serves_later_blocks_and_updates():
    matrix, kept = Gram(PLAN, np.arange(700), ThreadPool(1), 1e8), np.arange(3, 700, 2)
    matrix.start()
    assert matrix.fits_whole
    matrix.matrix()
    matrix.restrict(kept)
    assert not matrix.fits_whole
    out = np.zeros(padded(len(kept)))
    matrix.update(np.array([5, 9]), np.array([2.0, -1.0]), out)
    np.testing.assert_allclose(out[: len(kept)], 2 * K[13, kept] - K[21, kept], atol=1e-5)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_changes_beyond_the_range_of_float32_are_summed_in_it(size):
    matrix = Gram(PLAN, np.arange(400), ThreadPool(1), 0)
    matrix.start()
    assert not matrix.is_exact
    beta = np.random.default_rng(0).random(400)
    found = matrix.product(size * beta, np.arange(400))
    np.testing.assert_allclose(found / size, K[:400, :400] @ beta, rtol=1e-5)
