"""`converged_` implies a duality gap of at most 1%, in any units."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import blobs, coefficients, gram, svc_certificate, wave


def powers_of_ten(least, greatest):
    return st.integers(least, greatest).map(lambda power: 10.0**power)


def test_a_polynomial_of_high_degree_is_solved():
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="poly", degree=32).fit(X, y)
    assert model.converged_
    assert model.duality_gap_.max() <= 0.01
    X, y = X[50:], y[50:] - 1
    pair = SVC(kernel="poly", degree=32, gamma=model._gamma).fit(X, y)
    assert svc_certificate(pair, gram(X, X, "poly", model._gamma, 32), y)[1] <= 0.01


@pytest.mark.parametrize("unit", [1e-3, 1e-5])
def test_a_regression_of_tiny_targets_goes_on_until_the_gap_is_narrow(unit):
    X, y = wave(150, 2)
    y, epsilon = unit * y, unit / 100
    model = SVR(C=1e6 * unit, gamma=1, epsilon=epsilon).fit(X, y)
    c = coefficients(model, len(y))
    Kc = gram(X, X) @ c
    primal = c @ Kc / 2 + model.C * np.maximum(0, abs(y - Kc - model.intercept_) - epsilon).sum()
    assert model.converged_
    assert y @ c - epsilon * abs(c).sum() - c @ Kc / 2 >= 0.99 * primal


def test_a_nu_regression_whose_tube_closes_is_the_regression_without_a_tube():
    X, y = wave(100)
    model = NuSVR(C=1e4, kernel="laplacian").fit(X, 1e-4 * y)
    closed = SVR(C=1e4, kernel="laplacian", epsilon=0).fit(X, 1e-4 * y)
    assert model.converged_
    assert model.objective_ == pytest.approx(closed.objective_, rel=0.02)


def test_a_gap_that_rounding_keeps_wide_is_no_convergence():
    X, y = wave(40)
    with pytest.warns(ConvergenceWarning, match="ill-conditioned for float64.*gap is"):
        model = SVR(C=1e12, epsilon=0).fit(X, 1e-6 * y)
    assert not model.converged_


def test_a_limit_that_keeps_the_gap_wide_is_named():
    X, y = wave(150, 2)
    with pytest.warns(ConvergenceWarning, match="max_iter=50"):
        SVR(C=10, epsilon=0, max_iter=50).fit(X, 1e-6 * y)


def test_an_optimum_of_zero_needs_no_narrow_gap():
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = OneClassSVM(kernel="linear").fit(X)
    assert model.converged_
    assert abs(model.coef_).max() < 1e-5


@settings(max_examples=120)
@given(
    machine=st.sampled_from([SVC, SVR, NuSVC, NuSVR, OneClassSVM, "crammer_singer"]),
    kernel=st.sampled_from(["rbf", "poly", "linear"]),
    x_unit=powers_of_ten(-4, 4),
    y_unit=powers_of_ten(-7, 7),
    C=powers_of_ten(-6, 8),
    gamma=powers_of_ten(-4, 2),
    degree=st.sampled_from([1, 2, 5, 12, 32]),
    tol=st.sampled_from([1e-3, 1e-3, 0.02]),
    seed=st.integers(0, 9),
)
def test_convergence_implies_a_narrow_gap(
    machine, kernel, x_unit, y_unit, C, gamma, degree, tol, seed
):
    X, y = blobs(45, 3, 3, seed)
    X = (X + 5) * x_unit  # Away from the origin, no optimum is 0.
    model = SVC(multi_class=machine) if isinstance(machine, str) else machine()
    if machine in (SVR, NuSVR):
        y = (X[:, 0] / x_unit + y) * y_unit
    given = {"C": C, "epsilon": 0.1 * y_unit, "gamma": gamma / x_unit**2, "degree": degree}
    given = {name: given[name] for name in given.keys() & model.get_params().keys()}
    model.set_params(kernel=kernel, tol=tol, max_iter=30_000, **given)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert model.converged_ != any(w.category is ConvergenceWarning for w in caught)
    assert not model.converged_ or np.max(model.duality_gap_) <= max(0.01, 10 * tol)
