"""How well scores order the rows of each query."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import Rule, optional, require, whole
from maxmargin._core.rows import Floats, Indices
from maxmargin.ranking.queries import Queries, Standings, numbers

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
    standings = Standings(queries, np.unique(scores, return_inverse=True)[1].astype(np.float64))
    swapped, not_ahead = (queries.total(standings.short_of(lead).counts) for lead in (0, 1))
    return Swaps(swapped, not_ahead - swapped, queries.pairs)


def pairwise_accuracy(y: Any, scores: Any, qid: Any = None, sample_weight: Any = None) -> float:
    """The share of pairs that the scores put in the order of `y`. A tie counts as half.

    A pair is two rows of one query with unequal `y`; without `qid` all rows are one query. Every
    pair counts alike, or by the one `sample_weight` that the rows of its query have.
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


def ndcg(y: Any, scores: Any, qid: Any = None, k: int | None = None) -> float:
    """Normalised discounted cumulative gain of the `k` best-scored rows, or of all.

    It is the mean over the queries that have a row with `y` above 0. The gain is `y` itself, and
    rows with tied scores share their places, as in scikit-learn's ``ndcg_score``.
    """
    require("k", k, optional(Rule(lambda v: whole(v) and v > 0, "a whole number above 0")))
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
