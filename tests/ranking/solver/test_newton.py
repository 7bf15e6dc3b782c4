import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from maxmargin import RankSVM
from tests.oracles import DATA, needs_data
from tests.ranking.cases import (
    assert_linear_optimum,
    differences,
    optimum,
    problem,
    seeds,
)


@given(
    seeds,
    st.sampled_from([1, 4, 70]),
    st.sampled_from([1, 4]),
    st.sampled_from([2, 4, 36]),
    st.sampled_from([1e-3, 0.1, 1, 100]),
    st.sampled_from([1e-2, 1e-4, 1e-7]),
)
def test_objective_matches_interior_point_solver(seed, features, queries, grades, C, tol):
    X, y, qid = problem(36, features, queries, grades, seed)
    X = X.round() if seed % 3 == 0 else X
    model = RankSVM(C, tol=tol).fit(X, y, qid)
    assert model.coef_.shape == (features,)
    assert_linear_optimum(model, X, differences(y, qid)[0], C)


def test_a_tiny_cost_gives_the_sum_of_the_differences():
    X, y, qid = problem()
    expected = (differences(y, qid)[0] @ X).sum(axis=0)
    np.testing.assert_allclose(RankSVM(1e-30).fit(X, y, qid).coef_ * 1e30, expected)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_huge_cost_gives_the_hard_margin_or_the_least_loss(noise):
    X, y, qid = problem(noise=noise)
    best = optimum(X, differences(y, qid)[0], 1e6)[0]
    model = RankSVM(1e14).fit(X, y, qid)
    assert model.objective_ == pytest.approx(best * (1e8 if noise else 1), rel=1e-4)


def test_rows_that_are_all_alike_lose_every_hinge():
    model = RankSVM(2).fit(np.ones((4, 3)), [0, 1, 2, 3])
    assert model.objective_ == pytest.approx(12)
    assert model.score(np.ones((2, 3)), [0, 1]) == 0.5


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_a_fit_cut_short_warns_and_its_gap_is_true(limit):
    X, y, qid = problem()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = RankSVM(**limit).fit(X, y, qid)
    assert_linear_optimum(model, X, differences(y, qid)[0], 1.0)


def test_threads_agree_and_memory_does_not_grow_with_the_pairs():
    X, y, _ = problem(12_000, 40, grades=12_000)
    alone = RankSVM(n_jobs=1).fit(X, y)
    tracemalloc.start()
    shared = RankSVM(n_jobs=3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(y) ** 2 / 4  # half a byte a pair
    assert shared.objective_ == pytest.approx(alone.objective_, rel=1e-4)


@needs_data
@pytest.mark.parametrize("C", [1e-3, 100])
def test_real_queries_take_few_steps(C):
    X, y, qid = load_svmlight_file(str(DATA / "rank.train.gz"), query_id=True)
    assert RankSVM(C, max_iter=50).fit(X, y, qid).score(X, y, qid) > 0.69
