import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, NuSVR
from tests.oracles import blobs, box_program, gram, quadratic_program, wave


def separable(rows, scale=1.0):
    X = blobs(rows, 3)[0]
    X = X[np.abs(X[:, 0] - X[:, 1]) > 0.02]
    return X * scale, (X[:, 0] > X[:, 1]).astype(int)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e5])
@pytest.mark.parametrize("rows", [60, 1500])
def test_the_linear_hard_margin_is_the_primal_optimum_at_any_scale(rows, scale):
    X, y = separable(rows)
    G = -(2 * y - 1)[:, None] * np.c_[X, np.ones(len(X))]
    P, none = np.diag([1.0, 1, 1, 0]), np.empty((0, 4))
    minimum, w = quadratic_program(P, np.zeros(4), none, [], G, -np.ones(len(X)))
    model = SVC(C=np.inf, kernel="linear", tol=1e-7).fit(X * scale, y)
    np.testing.assert_allclose(model.coef_[0] * scale, w[:3], atol=1e-4 * abs(w).max())
    assert model.objective_ * scale**2 == pytest.approx(minimum, rel=1e-6)
    assert ((2 * y - 1) * model.decision_function(X * scale)).min() == pytest.approx(1, abs=1e-9)
    assert model.converged_
    assert model.duality_gap_ < 1e-6


@pytest.mark.parametrize("name", ["rbf", "laplacian", "precomputed"])
def test_a_kernel_hard_margin_matches_the_dual_optimum(name):
    X, y = blobs(70)
    K, signs = gram(X, X, name.replace("precomputed", "rbf"), 1.0), 2.0 * y - 1
    minimum, _ = box_program(K * np.outer(signs, signs), -np.ones(70), signs, 0, np.full(70, 1e5))
    model = SVC(C=np.inf, kernel=name, gamma=1, tol=1e-7).fit(K if name == "precomputed" else X, y)
    assert model.objective_ == pytest.approx(-minimum, rel=1e-6)


@pytest.mark.parametrize("rows", [40, 3000])
def test_overlapping_classes_are_refused(rows):
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        SVC(C=np.inf, kernel="linear").fit(*blobs(rows, 2, spread=3))


def test_one_row_with_both_labels_is_refused():
    X, y = blobs(500)
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf).fit(np.vstack([X, X[:1]]), np.r_[y, 1 - y[0]])


def test_the_refusal_names_the_classes():
    with pytest.raises(ValueError, match="Classes 1 and 2 are not separable"):
        SVC(C=np.inf, kernel="linear").fit(*load_iris(return_X_y=True))


def test_stopping_before_any_separator_claims_none():
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=np.inf, max_iter=3).fit(*blobs(100))
    assert (model.objective_, model.duality_gap_) == (np.inf, 1)


def test_a_tube_without_slack_holds_every_row_or_is_refused():
    X, y = wave(80)
    assert np.abs(SVR(C=np.inf).fit(X, y).predict(X) - y).max() < 0.101
    with pytest.raises(ValueError, match="finite C"):
        SVR(C=np.inf, kernel="linear").fit(X, y)
    with pytest.raises(ValueError, match="finite C"):
        NuSVR(C=np.inf).fit(X, y)
