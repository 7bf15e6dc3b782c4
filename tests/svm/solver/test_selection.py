import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.selection import Selector


@given(
    st.sampled_from([5, 400, 5000, 20_000]),
    st.sampled_from([1, 2]),
    st.sampled_from([1, 2]),
    st.sampled_from([0.01, 0.5]),
    st.sampled_from([-1, 0, 8]),
    st.integers(0, 999),
)
def test_a_block_is_distinct_and_holds_the_maximal_violating_pairs(
    rows, copies, groups, free, decimals, seed
):
    random, shape = np.random.default_rng(seed), (rows, copies)
    beta = np.where(random.random(shape) < free, 0.5, random.integers(0, 2, shape))
    group = random.integers(0, groups, shape).astype(np.int8)
    dual = Dual(np.zeros(shape), np.zeros(shape), np.ones(shape), beta, group)
    selector = Selector(groups)
    for _ in range(3):
        outputs = random.normal(size=rows).round(decimals)  # Rounding makes ties.
        block, violation = selector.choose(dual, outputs)
        g, chosen = outputs.repeat(copies), np.isin(np.arange(beta.size), block)
        assert len(set(block)) == len(block)
        expected = 0.0
        for member in (group.ravel() == number for number in range(groups)):
            rising, falling = member & (beta.ravel() < 1), member & (beta.ravel() > 0)
            if rising.any() and falling.any():
                assert g[rising & chosen].min() == g[rising].min()
                assert g[falling & chosen].max() == g[falling].max()
                expected = max(expected, g[falling].max() - g[rising].min())
        assert violation == expected
        beta.ravel()[block] = random.choice([0, 0.5, 1], len(block))
