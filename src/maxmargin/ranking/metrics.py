"""How well scores order the rows of each query."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.backend import computed_together
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import COUNT, optional, require
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, Indices
from maxmargin.ranking.queries import Queries, SortedScores, numbers

NO_PAIRS = "There is no pair to rank: no query has two rows with different values of y."
NO_WEIGHT = "There is no pair to rank: each query that has one has a weight of 0."


class Swaps(NamedTuple):
    """Counts of pairs, for each query in the order of its label."""

    swapped: Indices
    """The lower grade has the higher score."""
    tied: Indices
    pairs: Indices


def count_swaps(y: Any, scores: Any, qid: Any = None) -> Swaps:
    return _swaps(*_grouped(y, scores, qid))


def _swaps(queries: Queries, scores: Floats) -> Swaps:
    # Ranks keep apart the scores that are closer than a tick.
    ordered = SortedScores(queries, np.unique(scores, return_inverse=True)[1].astype(np.float64))
    swapped, not_ahead = (queries.total(ordered.below(ticks).counts) for ticks in (0, 1))
    return Swaps(swapped, not_ahead - swapped, queries.pairs)


@public()
@computed_together
def pairwise_accuracy(y: Any, scores: Any, qid: Any = None, sample_weight: Any = None) -> float:
    """The fraction of pairs that the scores put in the order of their grades.

    A pair is two rows of one query with unequal grades, and tied scores count as half right. The
    pairs of all queries are pooled, so a large query counts for more. For one query with two
    grades, this is the area under the ROC curve. It takes O(n log n) time.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Each row's grade: any number, and higher is better. Only the order within a query matters.
    scores : array-like of shape (n_samples,)
        Each row's predicted score.
    qid : array-like of shape (n_samples,), default=None
        Each row's query, as numbers or text, in any order. With None, all rows are one query.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each pair in the row's query. All rows of a query must have the same.

    Returns
    -------
    float
        From 0 to 1. Random scores get about 0.5.

    Raises
    ------
    ValueError
        If there is no pair, or none with weight.

    See Also
    --------
    ndcg : A measure that stresses the top of each ranking.

    Examples
    --------
    >>> from maxmargin import pairwise_accuracy
    >>> pairwise_accuracy([2, 1, 0, 1, 0], [0.9, 0.1, 0.4, 0.7, 0.2], qid=[1, 1, 1, 2, 2])
    0.75
    """
    queries, scores = _grouped(y, scores, qid)
    weights = np.ones(len(scores))
    if sample_weight is not None:
        weights = numbers(sample_weight, "sample_weight").astype(np.float64)
        if len(weights) != len(scores) or weights.min() < 0:
            raise InputError("sample_weight must have a number, 0 or more, for each row.")
    weights = queries.weights(weights)
    swapped, tied, pairs = (float(weights @ counts) for counts in _swaps(queries, scores))
    if not pairs:
        raise InputError(NO_WEIGHT if queries.pairs.any() else NO_PAIRS)
    return 1 - (swapped + tied / 2) / pairs


@public()
@computed_together
def ndcg(y: Any, scores: Any, qid: Any = None, k: int | None = None) -> float:
    """Normalised discounted cumulative gain (NDCG), averaged over the queries.

    A query's rows are sorted by falling score, and the row in place r adds its grade / log₂(1 + r).
    The sum is divided by that of the best possible order. Rows with tied scores share their places,
    as in scikit-learn's `ndcg_score`. Queries whose grades are all 0 are left out.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Each row's grade, 0 or more, which is also its gain. For the exponential gain, pass `2**y -
        1`.
    scores : array-like of shape (n_samples,)
        Each row's predicted score.
    qid : array-like of shape (n_samples,), default=None
        Each row's query, as numbers or text, in any order. With None, all rows are one query.
    k : int, default=None
        Count only the first k places of each query. With None, all count.

    Returns
    -------
    float
        From 0 to 1, which is the best order.

    Raises
    ------
    ValueError
        If a grade is negative, or all are 0.

    See Also
    --------
    pairwise_accuracy : A measure in which all places count alike.

    References
    ----------
    K. Järvelin and J. Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques.

    Examples
    --------
    >>> from maxmargin import ndcg
    >>> round(ndcg([2, 1, 0], [0.9, 0.1, 0.4]), 3)
    0.95
    >>> ndcg([2, 1, 0], [0.9, 0.1, 0.4], k=1)
    1.0
    """
    require("k", k, optional(COUNT))
    queries, scores = _grouped(y, scores, qid)
    gains = numbers(y, "y")[queries.rows].astype(np.float64)
    if gains.min() < 0:
        raise InputError(f"NDCG needs grades of 0 or more, and y has {gains.min():g}.")
    if not gains.any():
        raise InputError("NDCG needs a relevant row, and every value of y is 0.")
    places = queries.spread(queries.starts[1:]) - np.arange(len(gains))
    discounts = np.where(places <= (k or len(gains)), 1 / np.log2(1 + places), 0)
    order = queries.order(scores)
    scores = scores[order]
    is_new = np.concatenate([[True], (scores[1:] != scores[:-1]) | (places[:-1] == 1)])
    ties = np.cumsum(is_new) - 1
    shared = (np.bincount(ties, discounts) / np.bincount(ties))[ties]
    found, ideal = queries.total(gains[order] * shared), queries.total(gains * discounts)
    return float(np.mean(found[ideal > 0] / ideal[ideal > 0]))


def _grouped(y: Any, scores: Any, qid: Any) -> tuple[Queries, Floats]:
    queries, scores = Queries.of(y, qid), numbers(scores, "scores")
    if len(scores) != len(queries.rows):
        raise InputError(f"y has {len(queries.rows)} values, and scores has {len(scores)}.")
    return queries, scores[queries.rows]
