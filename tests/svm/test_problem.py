"""Each machine against an interior-point solver, on the dual as the textbooks state it."""

import numpy as np
import pytest

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import blobs, box_program, coefficients, gram, wave

ROWS = 60
WEIGHTS = np.random.default_rng(3).uniform(0.2, 2, ROWS)
ONES = np.ones(ROWS)


@pytest.fixture(params=["linear", "poly", "rbf", "laplacian", "chi2"])
def kernel(request):
    return {"kernel": request.param, "gamma": 0.3, "degree": 2, "coef0": 1.0}


def test_classification(kernel):
    X, y = blobs(ROWS)
    X, signs = np.abs(X), 2.0 * y - 1
    K = gram(X, X, **kernel)
    model = SVC(C=2, tol=1e-8, class_weight={1: 3}, **kernel).fit(X, y, WEIGHTS)
    cost = 2 * WEIGHTS * np.where(y == 1, 3, 1)
    minimum, alpha = box_program(K * np.outer(signs, signs), -ONES, signs, 0, cost)
    assert model.objective_ == pytest.approx(-minimum, rel=1e-7)
    np.testing.assert_allclose(K @ coefficients(model, ROWS), K @ (signs * alpha), atol=1e-4)


def test_nu_classification(kernel):
    X, y = blobs(ROWS)
    X, signs = np.abs(X), 2.0 * y - 1
    K = gram(X, X, **kernel)
    model = NuSVC(nu=0.85, tol=1e-8, **kernel).fit(X, y, WEIGHTS)
    total = 0.85 * WEIGHTS.sum()
    Q = K * np.outer(signs, signs)
    minimum, alpha = box_program(Q, 0 * ONES, [signs, ONES], [0, total], WEIGHTS)
    c = coefficients(model, ROWS)
    assert model.objective_ == pytest.approx(-minimum, rel=1e-6)
    np.testing.assert_allclose(K @ c * total / np.abs(c).sum(), K @ (signs * alpha), atol=1e-4)


@pytest.mark.parametrize("nu", [None, 0.4])
def test_regression(kernel, nu):
    X, y = wave(ROWS)
    X, sides, cost = np.abs(X), np.r_[ONES, -ONES], np.tile(2 * WEIGHTS, 2)
    K = gram(X, X, **kernel)
    Q = np.block([[K, -K], [-K, K]])
    if nu is None:
        model = SVR(C=2, epsilon=0.2, tol=1e-8, **kernel)
        minimum, alpha = box_program(Q, 0.2 - np.r_[y, -y], sides, 0, cost)
    else:
        model = NuSVR(C=2, nu=nu, tol=1e-8, **kernel)
        sums = [0, nu * 2 * WEIGHTS.sum()]
        minimum, alpha = box_program(Q, -np.r_[y, -y], [sides, abs(sides)], sums, cost)
    model.fit(X, y, WEIGHTS)
    assert model.objective_ == pytest.approx(-minimum, rel=1e-7)
    expected = K @ (alpha[:ROWS] - alpha[ROWS:])
    np.testing.assert_allclose(K @ coefficients(model, ROWS), expected, atol=1e-4)


def test_one_class(kernel):
    X = np.abs(blobs(ROWS)[0])
    K = gram(X, X, **kernel)
    model = OneClassSVM(nu=0.3, tol=1e-8, **kernel).fit(X, sample_weight=WEIGHTS)
    minimum, alpha = box_program(K, 0 * ONES, ONES, 0.3 * WEIGHTS.sum(), WEIGHTS)
    assert model.objective_ == pytest.approx(-minimum, rel=1e-7)
    np.testing.assert_allclose(model.score_samples(X), K @ alpha, atol=1e-4)
