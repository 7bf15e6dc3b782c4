import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import SVDD, OneClassSVM, load, save
from tests.oracles import blobs, box_program, coefficients, gram

X = np.abs(blobs(70)[0])
NEW = 1.5 * np.abs(blobs(40, seed=1)[0])
KERNELS = "linear", "poly", "rbf", "laplacian", "chi2", "cosine", "tanimoto", "intersection"


def squared_distances(rows, shares, kernel):
    def K(A, B):
        return gram(A, B, kernel, 0.3, 2, 1.0)

    return K(rows, rows).diagonal() - 2 * K(rows, X) @ shares + shares @ K(X, X) @ shares


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("nu", [0.005, 0.2, 0.9])
def test_the_ball_is_that_of_a_qp_solver(kernel, nu):
    weights, K = 1.0 + np.arange(len(X)) % 3, gram(X, X, kernel, 0.3, 2, 1.0)
    upper = weights / (nu * weights.sum())
    least, shares = box_program(2 * K, -K.diagonal(), np.ones(len(X)), 1.0, upper)
    model = SVDD(nu, kernel, gamma=0.3, degree=2, coef0=1.0, tol=1e-7).fit(X, sample_weight=weights)
    assert model.objective_ == pytest.approx(-least, rel=1e-6)
    assert model.duality_gap_ < 1e-6
    expected = squared_distances(NEW, shares, kernel)
    np.testing.assert_allclose(-model.score_samples(NEW), expected, rtol=1e-3, atol=1e-4)
    excess = squared_distances(X, coefficients(model, len(X)), kernel) - model.radius_**2
    np.testing.assert_allclose(model.decision_function(X), -excess, atol=1e-8)
    assert model.radius_**2 + upper @ excess.clip(0) == pytest.approx(model.objective_)


@given(st.integers(2, 400), st.floats(0.01, 1), st.sampled_from(KERNELS), st.integers(-4, 4))
def test_nu_bounds_the_outliers_at_any_scale(rows, nu, kernel, power):
    data = np.abs(blobs(rows, seed=rows)[0]) * 10.0**power
    model = SVDD(nu, kernel).fit(data)
    assert model.converged_
    assert model.duality_gap_ <= 1e-2
    assert len(model.support_) >= nu * rows - 1e-9
    assert (model.decision_function(data) < -1e-9 * model.radius_**2).sum() <= nu * rows + 1e-9


@pytest.mark.parametrize("gamma", [1e-4, 0.3, 30])
def test_a_radial_kernel_gives_the_one_class_region(gamma):
    data = blobs(600)[0]
    ball, plane = SVDD(0.1, gamma=gamma), OneClassSVM(nu=0.1, gamma=gamma, tol=1e-9)
    expected = plane.fit(data).decision_function(data) * 2 / 60
    size = max(np.ptp(expected), min(1e-2 * gamma, plane.offset_[0] / 30))
    np.testing.assert_allclose(ball.fit(data).decision_function(data), expected, atol=0.02 * size)


def test_identical_rows_have_a_ball_of_radius_0():
    model = SVDD(kernel="linear").fit(np.full((20, 3), 0.7))
    assert model.radius_ < 1e-5
    assert model.predict([[0.7] * 3, [0.8] * 3]).tolist() == [1, -1]


def test_sparse_rows_functions_and_warm_starts_agree():
    expected = SVDD(0.2, "linear", tol=1e-8).fit(X).decision_function(NEW)
    warm = SVDD(0.6, "linear", tol=1e-8, warm_start=True).fit(X).set_params(nu=0.2).fit(X)
    by_function = SVDD(0.2, lambda A, B: A @ B.T, tol=1e-8).fit(X)
    for model in warm, by_function, SVDD(0.2, "linear", tol=1e-8).fit(sp.csr_array(X)):
        np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-5)
        assert model.radius_ == pytest.approx(warm.radius_)


def test_it_is_stored_whole(tmp_path):
    model = SVDD(0.2, "poly", probability=True).fit(X)
    save(model, tmp_path / "model")
    copy = load(tmp_path / "model")
    assert copy.radius_ == model.radius_
    np.testing.assert_array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))
    np.testing.assert_array_equal(copy.score_samples(NEW), model.score_samples(NEW))


def test_a_precomputed_kernel_is_refused():
    with pytest.raises(ValueError, match=r"lacks K\(x, x\)"):
        SVDD(kernel="precomputed").fit(X @ X.T)
