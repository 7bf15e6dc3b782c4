import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin import LinearSVC, LinearSVR, LogisticRegression
from maxmargin.linear import train
from tests.linear.oracle import minimum, objective
from tests.oracles import blobs, wave

LOSSES = ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("C", "features", "scale"), [(0.01, 3, 1), (1, 5, 30), (100, 60, 1)])
def test_it_alone_reaches_the_optimum_of_a_conic_solver(loss, C, features, scale, monkeypatch):
    monkeypatch.setattr(train, "solve", None)
    shape = {"epsilon": 0.1} if "epsilon" in loss else {}
    X, y = wave(40, features) if shape else blobs(40, features)
    X[:, 0], y = scale * X[:, 0], y if shape else 2.0 * y - 1
    weights = np.arange(40) % 3 / 2
    model = (LinearSVR if shape else LinearSVC)(C=C, loss=loss, **shape)
    model.fit(sp.csr_array(X) if C == 1 else X, y, weights)
    value = objective(loss, X, y, C * weights, model.coef_, model.intercept_, 1.0, **shape)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert value == pytest.approx(minimum(loss, X, y, C * weights, 1.0, **shape), rel=1e-6)


@pytest.mark.parametrize("C", [0.1, 30])
@pytest.mark.parametrize(("loss", "l1"), [("squared_hinge", 1), ("logistic", 1), ("logistic", 0)])
def test_smooth_losses_of_each_class(loss, l1, C, monkeypatch):
    monkeypatch.setattr(train, "solve", None)
    X, y = blobs(60, 70 if l1 and C < 1 else 4, 3)
    X[:, 0] = 0
    model = LinearSVC(C=C, penalty="l1")
    model = (
        LogisticRegression(C=C, solver="liblinear", l1_ratio=l1) if loss == "logistic" else model
    )
    model.set_params(tol=1e-8).fit(X, y)
    for k in range(3):
        signs, terms = 2.0 * (y == k) - 1, {"bias": 1.0, "ridge": 1 - l1, "lasso": l1}
        value = objective(loss, X, signs, C, model.coef_[k], model.intercept_[k], **terms)
        assert model.objective_[k] == pytest.approx(value, rel=1e-9)
        assert value == pytest.approx(minimum(loss, X, signs, C, **terms), rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_few_sparse_rows_among_empty_columns(loss, monkeypatch):
    monkeypatch.setattr(train, "solve", None)
    random, shape = np.random.default_rng(0), {"epsilon": 0.1} if "epsilon" in loss else {}
    X, y = sp.random(30, 3000, 0.002, "csr", random_state=random), random.choice([-1.0, 1], 30)
    model = (LinearSVR if shape else LinearSVC)(C=0.5, loss=loss, **shape).fit(X, y)
    value = objective(loss, X, y, 0.5, model.coef_, model.intercept_, 1.0, **shape)
    best = minimum(loss, X[:, np.unique(X.indices)], y, 0.5, 1.0, **shape)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert value * (1 - model.duality_gap_) <= best * (1 + 1e-7)
    assert value == pytest.approx(best, rel=1e-6)
