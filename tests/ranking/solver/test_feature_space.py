import numpy as np
import pytest
import scipy.sparse as sp

from maxmargin import RankSVM
from maxmargin.ranking.solver import feature_space
from tests.oracles import gram
from tests.ranking.cases import (
    assert_certified,
    assert_linear_optimum,
    differences,
    optimum,
    problem,
)


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("features", [6, 400])
@pytest.mark.parametrize("form", [np.float32, sp.csr_array, sp.coo_matrix])
def test_every_layout_and_linear_solver_reaches_the_optimum(form, features, iterative, monkeypatch):
    if iterative:
        monkeypatch.setattr(feature_space, "_LARGEST_SYSTEM", 0)
    X, y, qid = problem(features=features)
    X = form(X * (np.abs(X) > (0.5 if features < 10 else 2.3)))
    model = RankSVM(tol=1e-6).fit(X, y, qid)
    assert_linear_optimum(model, X, differences(y, qid)[0], 1.0)


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "precomputed", "callable"])
def test_kernel_certificate_is_true_of_the_returned_model(kernel, iterative, monkeypatch):
    if iterative:
        monkeypatch.setattr(feature_space, "_LARGEST_SYSTEM", 0)
    X, y, qid = problem(queries=4)
    y[qid == 0] = 2
    name = "rbf" if kernel in ("precomputed", "callable") else kernel
    K, D = gram(X, X, name, 0.3, 2, 1.0), differences(y, qid)[0]
    rows = {"precomputed": K, "callable": X.tolist()}.get(kernel, X)
    kernel = (lambda A, B: gram(A, B, gamma=0.3)) if kernel == "callable" else kernel
    model = RankSVM(3, kernel=kernel, gamma=0.3, degree=2, coef0=1, tol=1e-6).fit(rows, y, qid)
    values, vectors = np.linalg.eigh(K)
    best = optimum(vectors * np.sqrt(values.clip(0)), D, 3)[0]
    square = model.dual_coef_[0] @ K[np.ix_(model.support_, model.support_)] @ model.dual_coef_[0]
    assert_certified(model, square, model.predict(rows), D, 3, best)
    assert model.dual_coef_.all()
    assert not hasattr(model, "coef_")


def test_a_kernel_on_thousands_of_rows_agrees_with_its_features():
    X, y, qid = problem(2500, queries=100)
    linear = RankSVM(0.01, tol=1e-5).fit(X, y, qid)
    kernel = RankSVM(0.01, kernel="poly", degree=1, gamma=1, tol=1e-5).fit(X, y, qid)
    assert kernel.objective_ == pytest.approx(linear.objective_, rel=1e-5)


def test_one_huge_row_among_many_features_does_not_stall_it():
    X, y, qid = problem(40, 70, 2, 40)
    X[0] *= 1e5
    model, D = RankSVM(100).fit(X, y, qid), differences(y, qid)[0]
    assert model.objective_ == pytest.approx(optimum(X, D, 100)[0], rel=1e-4)


def test_a_huge_cost_on_repeated_rows_among_many_features_gives_the_least_loss():
    X, y, qid = problem(40, 70, 1, 40)
    X[:10] = X[10:20]
    best = optimum(X, differences(y, qid)[0], 1e6)[0]
    assert RankSVM(1e12).fit(X, y, qid).objective_ == pytest.approx(1e6 * best, rel=2e-4)
