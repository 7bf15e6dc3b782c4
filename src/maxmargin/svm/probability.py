"""Class probabilities from decision values."""

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.rows import Floats

_LEAST = 1e-7  # No output is taken for certain, which keeps the coupling well posed.


def sigmoid(values: Floats, slope: Floats | float, offset: Floats | float) -> Floats:
    """Platt's 1 / (1 + exp(slope · value + offset))."""
    return np.asarray(np.exp(-np.logaddexp(0, slope * values + offset)))


def normalised(scores: Floats, present: NDArray[np.bool_]) -> Floats:
    """Probabilities from each class's probability against the rest."""
    scores = np.maximum(scores, _LEAST) * present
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
    step = max(1, 2**19 // k**2)
    for at in range(0, len(pairwise), step):
        wins = np.clip(pairwise[at : at + step, contested], _LEAST, 1 - _LEAST)
        r = np.zeros((len(wins), k, k))
        r[:, first, second], r[:, second, first] = wins, 1 - wins
        # Adding 1 to every entry is constant on Σp = 1, and makes the matrix definite.
        Q = 1 - r * r.transpose(0, 2, 1)
        Q[:, range(k), range(k)] += (r * r).sum(axis=1)
        p = np.maximum(np.linalg.solve(Q, np.ones((len(wins), k, 1)))[..., 0], 0)
        out[at : at + step, present] = p / p.sum(axis=1, keepdims=True)
    return out
