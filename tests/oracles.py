"""Answers that owe nothing to maxmargin: plain kernel formulas, a QP solver, primal objectives."""

from pathlib import Path

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the data sets of ../shared are absent")


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=float)


def gram(X, Z, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    X, Z = dense(X), dense(Z)
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))
    if kernel == "laplacian":
        return np.exp(-gamma * cdist(X, Z, "cityblock"))
    if kernel == "chi2":
        rows = [((x - Z) ** 2 / np.where(x + Z == 0, 1, x + Z)).sum(axis=1) for x in X]
        return np.exp(-gamma * np.array(rows))
    if kernel == "intersection":
        return np.array([np.minimum(x, Z).sum(axis=1) for x in X])
    if kernel in ("cosine", "tanimoto"):
        a, b, products = np.square(X).sum(axis=1)[:, None], np.square(Z).sum(axis=1), X @ Z.T
        norm = np.sqrt(a * b) if kernel == "cosine" else a + b - products
        return products / np.where(norm == 0, 1, norm)
    if kernel == "linear":
        return X @ Z.T
    affine = gamma * X @ Z.T + coef0
    return affine**degree if kernel == "poly" else np.tanh(affine)


def blobs(rows, features=4, classes=2, seed=0, spread=1.0):
    """Overlapping classes."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centres = random.normal(size=(classes, features)) * 2 / np.sqrt(features)
    return centres[y] + spread * random.normal(size=(rows, features)), y


def wave(rows, features=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + 0.2 * random.normal(size=rows)


def quadratic_program(P, q, A, b, G, h):
    """min ½xᵀPx + qᵀx subject to Ax = b and Gx ≤ h: the minimum and x."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    cones = [clarabel.ZeroConeT(len(b)), clarabel.NonnegativeConeT(len(h))]
    constraints = sp.csc_matrix(np.vstack([A, G]))
    solution = clarabel.DefaultSolver(
        sp.csc_matrix(np.triu(P)), q, constraints, np.concatenate([b, h]), cones, settings
    ).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val, np.array(solution.x)


def box_program(P, q, A, b, upper):
    """As `quadratic_program`, over 0 ≤ x ≤ upper."""
    identity = np.eye(len(q))
    G, h = np.vstack([identity, -identity]), np.concatenate([upper, 0 * upper])
    return quadratic_program(P, q, np.atleast_2d(A), np.atleast_1d(b), G, h)


def coefficients(model, rows):
    """Of a model with one output, for every training row."""
    full = np.zeros(rows)
    full[model.support_] = dense(model.dual_coef_)[0]
    return full


def svc_certificate(model, K, y, weights=1.0):
    """The primal value and relative gap of a binary SVC, from its attributes."""
    c, signs = coefficients(model, len(y)), np.where(y == model.classes_[1], 1, -1)
    assert abs(c.sum()) <= 1e-9 * np.abs(c).sum()
    assert np.all((signs * c >= 0) & (signs * c <= model.C * weights * (1 + 1e-12)))
    outputs = K @ c
    hinge = np.maximum(0, 1 - signs * (outputs + model.intercept_[0]))
    primal = c @ outputs / 2 + model.C * np.sum(weights * hinge)
    return primal, 1 - (np.abs(c).sum() - c @ outputs / 2) / primal


def svc_violation(model, K, y, weights=1.0):
    c, signs = coefficients(model, len(y)), np.where(y == model.classes_[1], 1, -1)
    gradient, reach = K @ c - signs, signs * model.C * weights
    return gradient[c > np.minimum(reach, 0)].max() - gradient[c < np.maximum(reach, 0)].min()
