import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maxmargin._core.simd import padded
from maxmargin._core.threads import Team
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram, is_worth_caching
from maxmargin.kernels.space import Space
from tests.oracles import gram

X = np.random.default_rng(0).normal(size=(1700, 150))
K, SPACE = gram(X, X, gamma=0.005), Space(Kernel("rbf", 0.005), X)


@given(st.sampled_from([0, 1e3, 1e5, 1e6, 1e8]), st.integers(0, 999))
def test_blocks_and_updates_are_right_whatever_the_cache_holds(cache_bytes, seed):
    assert is_worth_caching(SPACE.fast)
    random, active = np.random.default_rng(seed), np.arange(len(X))
    matrix = Gram(SPACE, active, Team(1), cache_bytes)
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
    block = Gram(SPACE, np.arange(len(X)), Team(1), 0).exact_block(rows)
    np.testing.assert_allclose(block, K[np.ix_(rows, rows)], atol=1e-12)
