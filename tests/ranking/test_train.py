import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given

from maxmargin import RankSVM
from maxmargin.ranking import train as ranking
from maxmargin.ranking.parameters import RankSettings
from tests.ranking.cases import assert_linear_optimum, differences, optimum, problem, seeds


@pytest.mark.parametrize("normalize", [False, True])
def test_weights_and_normalize_scale_each_query(normalize):
    X, y, qid = problem(60, queries=5)
    y[qid == 4] = 1
    weights, (D, preferred) = np.array([3, 0, 0.5, 1, 9])[qid], differences(y, qid)
    costs = (
        2 * weights[preferred] / (np.bincount(qid[preferred])[qid[preferred]] if normalize else 1)
    )
    model = RankSVM(2, normalize=normalize, tol=1e-7).fit(X, y, qid, weights)
    assert_linear_optimum(model, X, D, costs)


def test_pair_counts_are_those_of_the_optimum():
    X, y, qid = problem()
    D = differences(y, qid)[0]
    weights = optimum(X, D, 0.1)[1]
    violations = 1 - D @ X @ weights
    pairs = ranking.train(RankSettings(C=0.1, tol=1e-10), X, y, qid=qid).pairs
    assert (pairs.supporting, pairs.bounded) == (
        (violations > -1e-6).sum(),
        (violations > 1e-6).sum(),
    )
    assert pairs.loss == pytest.approx(violations.clip(0).sum())
    np.testing.assert_allclose(pairs.coefficients @ X, weights, atol=1e-5)


@given(seeds)
def test_order_and_spelling_change_nothing(seed):
    X, y, qid = problem(seed=seed)
    order = np.random.default_rng(seed).permutation(len(y))
    names = pd.Series(["pear", "fig", "apple"])[qid[order]]
    first = RankSVM(tol=1e-10).fit(X, y, qid)
    second = RankSVM(tol=1e-10).fit(X[order], np.exp(y[order]) - 7.5, names)
    np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_offset_in_each_query_changes_nothing(form):
    X, y, qid = problem()
    X = np.c_[np.round(64 * X) / 64, qid]
    plain = RankSVM(tol=1e-9).fit(X, y, qid)
    offset = RankSVM(tol=1e-9).fit(form(X + np.outer(1 + qid, [1e12, 0, -1e9, 0, 1e11])), y, qid)
    np.testing.assert_allclose(offset.coef_, plain.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 2, 2]}, "no pair"),
        ({"qid": [1, 2, 3, 4]}, "no pair"),
        ({"y": [0, 1, 2, 2], "sample_weight": [0, 0, 1, 1]}, "weight of 0"),
        ({"y": [0, 1, 2]}, "inconsistent numbers"),
        ({"y": [0, 1, np.nan, 1]}, "NaN"),
        ({"qid": [1, 1, 2]}, "each of the 4 rows"),
        ({"qid": [1, 1, np.nan, np.nan]}, "NaN"),
        ({"qid": ["a", "a", np.nan, np.nan]}, "NaN"),
        ({"qid": ["a", "a", None, None]}, "None"),
        ({"qid": pd.array(["a", "a", None, "b"], "string")}, "missing"),
        ({"sample_weight": [1, 1, 2, 3]}, "query 'b' has 2 and 3"),
        ({"qid": None, "sample_weight": [1, 1, 2, 2]}, "without qid"),
        ({"X": 1e200 * np.eye(4)}, "too large"),
        ({"kernel": "sigmoid"}, "semi-definite"),
        ({"kernel": "precomputed", "X": 1 - np.eye(4)}, "negative eigenvalue"),
        ({"kernel": "precomputed", "X": np.tri(4)}, "symmetric"),
        ({"kernel": "precomputed", "X": np.ones((4, 3))}, "square"),
    ],
)
def test_bad_input_is_refused(change, message):
    given = {"X": np.eye(4), "y": [0, 1, 0, 1], "qid": list("aabb"), "kernel": "linear"} | change
    with pytest.raises(ValueError, match=message):
        RankSVM(kernel=given.pop("kernel")).fit(**given)
