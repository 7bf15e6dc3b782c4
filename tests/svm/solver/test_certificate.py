"""The reported objective and gap are those of the float64 problem, however hard it is."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR
from tests.oracles import blobs, coefficients, gram, svc_certificate, svc_violation, wave

pytestmark = pytest.mark.filterwarnings("ignore:This fit is slow")

HARDSHIPS = {
    "none": lambda X, y: (X, y, {}),
    "offset": lambda X, y: (X + 1e6, y, {}),
    "scales": lambda X, y: (X * np.logspace(-3, 5, 4), y, {}),
    "scales at gamma='scale'": lambda X, y: (X * np.logspace(-3, 5, 4), y, {"gamma": "scale"}),
    "huge C": lambda X, y: (X, y, {"C": 1e6}),
    "tiny C": lambda X, y: (X, y, {"C": 1e-8}),
    "tiny tol": lambda X, y: (X, y, {"tol": 1e-8}),
    "contradictions": lambda X, y: (np.vstack([X, X[::2]]), np.r_[y, 1 - y[::2]], {"C": 100}),
    "constant columns": lambda X, y: (np.c_[X, np.full((len(X), 2), [0, 7e3])], y, {}),
    "all constant": lambda X, y: (np.ones_like(X), y, {}),
    "no shrinking": lambda X, y: (X, y, {"shrinking": False}),
}


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [120, 900])
@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_certificate_matches_a_float64_recomputation(hardship, rows, kernel, container):
    X, y, settings = HARDSHIPS[hardship](*blobs(rows))
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 3], len(y))
    model = SVC(**{"kernel": kernel, "gamma": 0.5} | settings).fit(container(X), y, weights)
    if kernel == "linear":  # About the origin, the recomputation itself would be inexact.
        model.intercept_ += model.coef_ @ X.mean(axis=0)
        X = X - X.mean(axis=0)
    K = gram(X, X, kernel, model._gamma)
    primal, gap = svc_certificate(model, K, y, weights)
    # Values of K up to 1e11 leave NumPy's own sums uncertain.
    slack = 1e-4 if K.max() > 1e9 else 1e-7
    assert model.converged_
    assert model.objective_ == pytest.approx(primal, rel=slack)
    assert model.duality_gap_ == pytest.approx(gap, rel=1e-3, abs=slack)
    assert 0 <= model.duality_gap_ <= model.tol
    assert svc_violation(model, K, y, weights) <= model.tol * 1.001 + 1e-13 * K.max()


@pytest.mark.parametrize("features", [4, 150])
def test_certificate_of_a_problem_that_shrinks_and_overflows_its_cache(features):
    X, y = blobs(6000, features)
    model = SVC(C=3, gamma=1 / features, cache_size=5, n_jobs=2).fit(X, y)
    K = gram(X, X, gamma=1 / features)
    primal, gap = svc_certificate(model, K, y)
    assert model.objective_ == pytest.approx(primal, rel=1e-6)
    assert model.duality_gap_ == pytest.approx(gap, rel=1e-3)
    assert svc_violation(model, K, y) <= 1e-3


def test_certificate_of_a_regression():
    X, y = wave(3000)
    model = SVR(C=10, gamma=0.5).fit(X, y)
    c = coefficients(model, len(y))
    outputs = gram(X, X, gamma=0.5) @ c
    primal = c @ outputs / 2 + 10 * np.maximum(0, abs(y - outputs - model.intercept_) - 0.1).sum()
    dual = y @ c - 0.1 * abs(c).sum() - c @ outputs / 2
    assert model.objective_ == pytest.approx(primal, rel=1e-6)
    assert model.duality_gap_ == pytest.approx(1 - dual / primal, rel=1e-3)


@pytest.mark.parametrize("limit", [{"max_iter": 700}, {"max_time": 1e-9}])
def test_a_fit_that_is_cut_short_warns_and_tells_its_true_gap(limit):
    X, y = blobs(3000)
    with pytest.warns(ConvergenceWarning, match=f"terminated early .{next(iter(limit))}="):
        model = SVC(C=10, gamma=0.5, **limit).fit(X, y)
    primal, gap = svc_certificate(model, gram(X, X, gamma=0.5), y)
    assert not model.converged_
    assert model.fit_status_ == 1
    assert model.n_iter_[0] <= limit.get("max_iter", np.inf)
    assert (model.objective_, model.duality_gap_) == pytest.approx((primal, gap), rel=1e-6)
    assert gap > 0.01


def test_a_tolerance_beyond_float64_stops_and_says_so():
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        model = SVC(tol=1e-30).fit(*blobs(600))
    assert not model.converged_
    assert model.duality_gap_ < 1e-12


def test_an_indefinite_kernel_ends_and_claims_no_gap():
    X, y = blobs(900)
    model = SVC(kernel="sigmoid", gamma=2, coef0=-1, C=100).fit(X, y)
    K = gram(X, X, "sigmoid", 2, coef0=-1)
    assert np.linalg.eigvalsh(K)[0] < -1
    assert np.isnan(model.duality_gap_)
    assert svc_violation(model, K, y) <= 1e-3


def test_an_indefinite_precomputed_kernel_claims_no_gap_either():
    X, y = blobs(200)
    model = SVC(kernel="precomputed", C=100).fit(gram(X, X, "sigmoid", 2, coef0=-1), y)
    assert np.isnan(model.duality_gap_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_matrix_that_is_no_kernel_warns_and_ends():
    K = np.random.default_rng(0).normal(size=(400, 400))
    with pytest.warns(UserWarning, match="not symmetric"):
        model = SVC(kernel="precomputed").fit(K, np.arange(400) % 2)
    assert np.isnan(model.duality_gap_)


def test_raw_iris_with_a_polynomial_kernel_of_enormous_values():
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="poly", degree=7, gamma=4000).fit(X, y)
    assert model.score(X, y) == 1
    assert model.duality_gap_.max() < 1e-3


def test_newton_steps_solve_what_smo_alone_crawls_through():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", C=100, max_iter=500_000).fit(X, y)
    assert svc_certificate(model, X @ X.T, y)[1] < 1e-4
