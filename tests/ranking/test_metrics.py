import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from maxmargin import ndcg, pairwise_accuracy
from maxmargin.ranking.metrics import count_swaps
from tests.ranking.cases import (
    differences,
    problem,
    seeds,
)


@given(seeds, st.integers(1, 4), st.sampled_from([2, 5, 40]), st.sampled_from([None, 1, 3, 99]))
def test_metrics_equal_counting_and_scikit_learn(seed, queries, grades, k):
    X, y, qid = problem(60, 2, queries, grades, seed)
    y[qid == 2] = 0
    scores = np.round(X[:, 0], seed % 3) * 10.0 ** (seed % 7 * 100 - 300)
    D, preferred = differences(y, qid)
    margins = D @ scores
    assert pairwise_accuracy(y, scores, qid) == pytest.approx(np.mean(np.sign(margins) + 1) / 2)
    weighted = np.average(np.sign(margins) + 1, weights=0.5 + qid[preferred]) / 2
    assert pairwise_accuracy(y, scores, qid, 0.5 + qid) == pytest.approx(weighted)
    for counts, which in zip(
        count_swaps(y, scores, qid), (margins < 0, margins == 0, 1), strict=True
    ):
        assert list(counts) == list(
            np.bincount(qid[preferred], which * np.ones(len(margins)), queries)
        )
    relevant = np.unique(qid[y > 0])
    each = [ndcg_score([y[qid == q]], [scores[qid == q]], k=k) for q in relevant]
    assert ndcg(y, scores, qid, k) == pytest.approx(np.mean(each))


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (pairwise_accuracy, ([1, 1], [0, 1]), "no pair"),
        (pairwise_accuracy, ([0, 1], [0, 1, 2]), "scores has 3"),
        (pairwise_accuracy, ([0, 1], [0, np.nan]), "scores contains NaN"),
        (pairwise_accuracy, (["a", "b"], [0, 1]), "must hold numbers"),
        (pairwise_accuracy, ([], []), "must be a vector"),
        (pairwise_accuracy, ([0, 1], [0, 1], None, [1, 2]), "same for all rows"),
        (pairwise_accuracy, ([0, 1], [0, 1], None, [-1, -1]), "0 or more"),
        (ndcg, ([-1, 1], [0, 1]), "0 or more"),
        (ndcg, ([0, 0], [0, 1]), "relevant row"),
        (ndcg, ([0, 1], [0, 1], None, 0), "above 0"),
    ],
)
def test_metrics_refuse_bad_input(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)
