"""The linear models' objectives as plain formulas, and their minima by a conic solver."""

import clarabel
import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from tests.oracles import dense

JOINT = ("weston_watkins", "crammer_singer", "softmax")


def row_losses(loss, scores, y, delta=1.0, epsilon=0.0):
    """`y` holds class numbers for a joint loss, signs for a binary one, or else targets."""
    if loss in JOINT:
        lead = scores - scores[np.arange(len(y)), y, None]
        if loss == "softmax":
            return logsumexp(lead, axis=1)
        excess = np.maximum(0, lead + delta) * (np.arange(scores.shape[1]) != y[:, None])
        return excess.sum(axis=1) if loss == "weston_watkins" else excess.max(axis=1)
    scores = scores.ravel()
    if loss == "logistic":
        return np.logaddexp(0, -y * scores)
    miss = np.maximum(0, 1 - y * scores if "hinge" in loss else np.abs(y - scores) - epsilon)
    return miss**2 if "squared" in loss else miss


def objective(loss, X, y, cost, coef, intercept, bias=None, ridge=1.0, lasso=0.0, **shape):
    """`bias` is a penalised intercept's feature, 0 for no intercept, or None for a free one."""
    coef = np.atleast_2d(coef)
    weights = np.append(coef, np.divide(intercept, bias) if bias else [])
    losses = row_losses(loss, X @ coef.T + intercept, y, **shape)
    return np.sum(cost * losses) + ridge * weights @ weights / 2 + lasso * np.abs(weights).sum()


def minimum(loss, X, y, cost, bias=None, ridge=1.0, lasso=0.0, delta=1.0, epsilon=0.0):
    """The least value of `objective`."""
    n, K = len(y), y.max() + 1 if loss in JOINT else 1
    A = np.column_stack([dense(X), np.full(n, 1.0 if bias is None else bias)])
    covered = np.tile(np.append(np.ones(A.shape[1] - 1), bias is not None), K)
    # The variables: the weights, their sizes, a loss for each row, a term for each row and class.
    sizes = [len(covered), len(covered), n, max(K, 2) * n]
    W, size, xi, terms = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    terms = terms.reshape(-1, n, sum(sizes))
    scores = np.array([A @ part for part in np.split(W, K)])
    nonnegative, exponential = [(size - W, 0), (size + W, 0), (xi, 0)], []  # as (matrix, constant)

    if loss in JOINT:
        leads, rivals = scores - scores[y, np.arange(n)], np.arange(K)[:, None] != y
    else:
        leads = np.array([0 * scores[0], -y[:, None] * scores[0]])
    if loss in ("softmax", "logistic"):  # exp(lead − ξ) ≤ term, and the terms sum to at most 1
        exponential = [
            (np.array([lead[i] - xi[i], 0 * xi[i], term[i]]), np.array([0, 1, 0]))
            for lead, term in zip(leads, terms, strict=True)
            for i in range(n)
        ]
        nonnegative.append((-terms.sum(axis=0), 1))
    elif loss in JOINT:
        bounds = terms if loss == "weston_watkins" else xi[None]
        nonnegative += [((bounds - leads)[rivals], -delta), (terms.reshape(K * n, -1), 0)]
        nonnegative.append((xi - terms.sum(axis=0), 0))
    elif "hinge" in loss:
        nonnegative.append((xi - leads[1], -1))
    else:
        nonnegative += [(xi + scores[0], epsilon - y), (xi - scores[0], epsilon + y)]

    cost, squared = np.broadcast_to(cost, n), "squared" in loss
    P = sp.diags(ridge * covered @ W + 2 * squared * cost @ xi, format="csc")
    q = lasso * covered @ size + (not squared) * cost @ xi
    parts = nonnegative + exponential
    G = sp.csc_matrix(-np.vstack([matrix for matrix, _ in parts]))
    h = np.concatenate([np.broadcast_to(constant, len(matrix)) for matrix, constant in parts])
    cones = [clarabel.NonnegativeConeT(len(h) - 3 * len(exponential))]
    cones += [clarabel.ExponentialConeT()] * len(exponential)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    solution = clarabel.DefaultSolver(P, q, G, h.astype(float), cones, settings).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val
