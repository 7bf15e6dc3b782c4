import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import blobs, gram, svc_violation

machines = st.sampled_from([SVC, NuSVC, SVR, NuSVR, OneClassSVM])
sizes = st.one_of(st.integers(12, 60), st.integers(300, 800))
seeds = st.integers(0, 10_000)


def fitted(machine, X, y, weights=None, **settings):
    nu = {"nu": 0.43} if "nu" in machine().get_params() else {}
    return machine(gamma=0.7, tol=1e-7, **nu | settings).fit(X, y, sample_weight=weights)


def problem(machine, rows, seed, features=4):
    X, y = blobs(rows, features, seed=seed)
    return X, y + np.sin(X[:, 0]) if machine in (SVR, NuSVR) else y


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-4)


@given(machines, sizes, seeds)
def test_weight_two_equals_a_repeated_row_and_weight_zero_an_absent_one(machine, rows, seed):
    X, y = problem(machine, rows, seed)
    weights = np.random.default_rng(seed).integers(0, 3, rows // 2 + 1).repeat(2)[:rows]
    weights[:4] = 2
    repeated = fitted(machine, X.repeat(weights, axis=0), y.repeat(weights))
    assert_same(values(fitted(machine, X, y, weights), X), values(repeated, X))


@given(machines, sizes, seeds)
def test_the_order_of_rows_changes_nothing(machine, rows, seed):
    X, y = problem(machine, rows, seed)
    order = np.random.default_rng(seed).permutation(rows)
    assert_same(values(fitted(machine, X, y), X), values(fitted(machine, X[order], y[order]), X))


@given(machines, sizes, seeds, st.floats(-1e6, 1e6))
def test_a_translation_changes_nothing_for_rbf(machine, rows, seed, shift):
    X, y = problem(machine, rows, seed)
    assert_same(values(fitted(machine, X, y), X), values(fitted(machine, X + shift, y), X + shift))


@given(machines, sizes, seeds, st.sampled_from([(6, 0.6), (60, 0.1), (1500, 0.004)]))
def test_dense_equals_sparse(machine, rows, seed, layout):
    X, y = problem(machine, rows, seed, layout[0])
    X[:, 2:] *= np.random.default_rng(seed).random(X[:, 2:].shape) < layout[1]
    from_dense, from_sparse = fitted(machine, X, y), fitted(machine, sp.csr_array(X), y)
    assert_same(values(from_dense, X), values(from_sparse, sp.csr_array(X)))
    assert_same(values(from_dense, sp.csr_array(X)), values(from_sparse, X))


@given(sizes, seeds, st.floats(-2, 3), st.floats(-2, 1), st.sampled_from([1e-1, 1e-3, 1e-6]))
def test_the_kkt_conditions_hold_at_tol(rows, seed, log_c, log_gamma, tol):
    X, y = blobs(rows, seed=seed)
    model = SVC(C=10**log_c, gamma=10**log_gamma, tol=tol).fit(X, y)
    assert svc_violation(model, gram(X, X, gamma=10**log_gamma), y) <= tol + 1e-9


@pytest.mark.parametrize(("features", "classes"), [(5, 2), (5, 5), (150, 2), (1100, 2)])
def test_the_number_of_threads_changes_nothing(features, classes):
    X, y = blobs(2500, features, classes)
    one, many = (SVC(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    np.testing.assert_allclose(one.objective_, many.objective_, rtol=1e-3)
    np.testing.assert_allclose(one.decision_function(X), many.decision_function(X), atol=5e-3)
