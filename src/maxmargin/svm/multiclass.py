"""From the outputs of binary SVMs to classes and their probabilities: votes, and pairwise coupling.

A decision rule says -1 for a row whose class rounding errors leave in doubt.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices

_BLOCK = 2**19  # values that are worked on at a time


def class_pairs(classes: int) -> list[tuple[int, int]]:
    """The order of one-against-one outputs. A positive value speaks for the first of a pair."""
    return [(i, j) for i in range(classes) for j in range(i + 1, classes)]


def pair_number(low: Any, high: Any, classes: int) -> Indices:
    """The place of a pair among `class_pairs`."""
    return np.asarray(low * (2 * classes - low - 3) // 2 + high - 1)


def pair_of(number: int, classes: int) -> tuple[int, int]:
    """The inverse of `pair_number`."""
    later = classes * (classes - 1) // 2 - 1 - number
    whole = (math.isqrt(8 * later + 1) - 1) // 2  # classes whose pairs all come later
    return classes - 2 - whole, classes - 1 - later + whole * (whole + 1) // 2


def pairs_in_order(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of the classes taken in this order: its output, and that output's sign."""
    first, second = order[np.array(np.triu_indices(len(order), 1))]
    low, high = np.minimum(first, second), np.maximum(first, second)
    return pair_number(low, high, len(order)), np.where(first < second, 1.0, -1.0)


def by_other_class(matrix: Any, own: Indices, classes: int) -> Floats:
    """LIBSVM's layout of support vectors × pairs: a column for each class but one's `own`."""
    if classes == 2:
        return np.asarray(matrix.toarray())
    table, codes = np.zeros((classes - 1, matrix.shape[0])), np.arange(classes - 1)
    starts, step = pair_number(codes, codes + 1, classes), max(_BLOCK // classes, 1)
    for at in range(0, matrix.shape[0], step):
        edges = matrix.indptr[at : at + step + 1]
        span = slice(edges[0], edges[-1])
        vector = np.arange(at, at + len(edges) - 1).repeat(edges[1:] - edges[:-1])
        first = starts.searchsorted(matrix.indices[span], "right") - 1
        offset = (own[vector] == first) * (matrix.indices[span] - starts[first])
        table[first + offset, vector] = matrix.data[span]
    return table.T


def classes_of(pairs: int) -> int:
    return int(1 + (1 + 8 * pairs) ** 0.5 + 0.5) // 2


def by_votes(values: Floats, errors: Floats, factors: Floats) -> Indices:
    """The class that wins most pairs; of those tied, the first."""
    winners = np.empty(len(errors), np.int64)
    tallies = np.zeros((2, classes_of(len(values)), len(errors)), np.int32)
    _vote(values, errors, factors, tallies[0], tallies[1], winners)
    return winners


def by_score(values: Floats, errors: Floats, factors: Floats) -> Indices:
    """The class with the greatest output."""
    values = values[:, : len(errors)]
    winners, rows = values.argmax(axis=0), np.arange(len(errors))
    slack = factors[:, np.newaxis] * errors
    with np.errstate(invalid="ignore"):
        lowest = values[winners, rows] - slack[winners, rows]
        beaten = (values + slack < lowest).sum(axis=0)
    return np.where((beaten == len(values) - 1) | (errors == 0), winners, -1)


def vote_scores(values: Floats) -> Floats:
    """Rows × classes from rows × pairs: the votes, plus the summed values squashed under 1/3."""
    votes, sums = np.zeros((2, classes_of(values.shape[1]), len(values)))
    _tally(np.require(values.T, np.float64, ("C", "W")), votes, sums)
    return np.ascontiguousarray((votes + sums / (3 * (np.abs(sums) + 1))).T)


@jit
def _tally(values: Floats, votes: Floats, sums: Floats) -> None:
    classes, rows = votes.shape
    pair = 0
    for i in range(classes):
        for j in range(i + 1, classes):
            for r in range(rows):
                value = values[pair, r]
                votes[i, r] += value >= 0
                votes[j, r] += value < 0
                sums[i, r] += value
                sums[j, r] -= value
            pair += 1


@jit
def _vote(
    values: Floats, errors: Floats, factors: Floats, won: Indices, lost: Indices, winners: Indices
) -> None:
    classes, rows = won.shape
    pair = 0
    for i in range(classes):
        for j in range(i + 1, classes):
            for r in range(rows):
                value, slack = values[pair, r], errors[r] * factors[pair]
                first, second = (value > slack) & (value < np.inf), value <= -slack
                second &= value > -np.inf
                won[i, r] += first
                lost[j, r] += first
                won[j, r] += second
                lost[i, r] += second
            pair += 1
    for r in range(rows):
        best = 0
        for c in range(classes):
            best = c if won[c, r] > won[best, r] else best
        winners[r] = best
        for c in range(classes):
            if c != best and classes - 1 - lost[c, r] + (c < best) > won[best, r]:
                winners[r] = -1


LEAST_PROBABILITY = 1e-7
"""No output is taken for certain, which keeps the coupling well posed."""


def normalised(scores: Floats, present: NDArray[np.bool_]) -> Floats:
    """Probabilities from each class's probability against the rest."""
    scores = np.maximum(scores, LEAST_PROBABILITY) * present
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def coupled(pairwise: Floats, present: NDArray[np.bool_]) -> Floats:
    """Probabilities from rᵢⱼ = P(i | i or j), by the second method of Wu, Lin and Weng (2004):

    minimise Σᵢ Σ_{j≠i} (rⱼᵢ pᵢ − rᵢⱼ pⱼ)²  subject to Σp = 1
    """
    first, second = np.triu_indices(len(present), 1)
    contested = present[first] & present[second]
    k = int(present.sum())
    first, second = np.triu_indices(k, 1)
    out = np.zeros((len(pairwise), len(present)))
    step = max(1, _BLOCK // k**2)
    for at in range(0, len(pairwise), step):
        wins = pairwise[at : at + step, contested].clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        r = np.zeros((len(wins), k, k))
        r[:, first, second], r[:, second, first] = wins, 1 - wins
        # Adding 1 to every entry is constant on Σp = 1, and makes the matrix definite.
        Q = 1 - r * r.transpose(0, 2, 1)
        Q[:, range(k), range(k)] += (r * r).sum(axis=1)
        p = np.maximum(np.linalg.solve(Q, np.ones((len(wins), k, 1)))[..., 0], 0)
        out[at : at + step, present] = p / p.sum(axis=1, keepdims=True)
    return out
