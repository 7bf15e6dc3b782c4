"""The factorisation in panels, against LAPACK's solver."""

import numpy as np

from maxmargin._core.threads import ThreadPool
from maxmargin.linear.solver import cholesky


def test_blocks_and_grams_across_panels(monkeypatch):
    monkeypatch.setattr(cholesky, "_HEIGHT", 7)
    random, expected = np.random.default_rng(0), np.eye(30)
    whole, some, right = (random.normal(size=(rows, 4)) for rows in (30, 11, 30))
    places, block = np.sort(random.choice(30, 11, replace=False)), random.random((9, 5)) / 20
    expected += whole @ whole.T
    expected[np.ix_(places, places)] += some @ some.T
    expected[13:22, 3:8] += block
    expected[3:8, 13:22] += block.T
    with ThreadPool(2) as pool:
        factor = cholesky.Cholesky(30, pool)
        factor.add_gram(np.arange(30), whole)
        factor.add_gram(places, some)
        factor.add(13, 3, block)
        factor.factorise(np.ones(30))
    np.testing.assert_allclose(factor.solve(right), np.linalg.solve(expected, right), atol=1e-10)
