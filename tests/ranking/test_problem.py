import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin._core.threads import ThreadPool
from maxmargin.ranking.problem import Dual, hinge_losses
from maxmargin.ranking.queries import Queries, SortedScores
from tests.ranking.cases import (
    differences,
    problem,
    seeds,
)


@given(seeds, st.integers(1, 5), st.sampled_from([2, 5, 40]), st.sampled_from([2, 0.5, 2**-30]))
def test_sweeps_equal_sums_over_listed_pairs(seed, queries, grades, width):
    X, y, qid = problem(40, 3, queries, grades, seed)
    grouped = Queries.of(y, qid)
    X, y, qid = X[grouped.rows], y[grouped.rows], qid[grouped.rows]
    scores = np.round(4 * X[:, 0]) / 4  # Ties, and margins on the edges of the band.
    (D, preferred), costs = differences(y, qid), 1.0 + qid
    violations = 1 - D @ scores
    expected = np.clip(violations / width + 0.5, 0, 1)

    dual = Dual(grouped, costs, scores, width, ThreadPool(1))
    assert grouped.pairs.sum() == len(preferred)
    assert hinge_losses(SortedScores(grouped, scores)).sum() == pytest.approx(
        np.maximum(violations, 0).sum()
    )
    assert dual.total == pytest.approx(costs[preferred] @ expected)
    np.testing.assert_allclose(dual.coefficients, D.T @ (costs[preferred] * expected), atol=1e-12)
    within = D[np.flatnonzero((-width / 2 < violations) & (violations <= width / 2))]
    rows = dual.band.rows
    assert sorted(rows) == sorted(set(within.indices))
    for values in (X, X[:, 1]):
        product = (within.T @ (within @ values))[rows]
        np.testing.assert_allclose(dual.band.laplacian(values[rows]), product, atol=1e-12)
