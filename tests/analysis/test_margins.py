import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import NotFittedError

from maxmargin import SVC, SVR, LinearClassifier, LinearSVC, LogisticRegression
from maxmargin.analysis import functional_margin, geometric_margin
from tests.oracles import blobs, coefficients, gram


@given(st.integers(0, 99), st.integers(2, 4), st.floats(1e-3, 1e3))
def test_scaling_w_and_b_scales_the_functional_margin_and_not_the_geometric(seed, classes, factor):
    X, y = blobs(30, classes=classes, seed=seed)
    model = LinearSVC().fit(X, y)
    functional, geometric = functional_margin(model, X, y), geometric_margin(model, X, y)
    model.coef_, model.intercept_ = factor * model.coef_, factor * model.intercept_
    np.testing.assert_allclose(functional_margin(model, X, y), factor * functional, 1e-7)
    np.testing.assert_allclose(geometric_margin(model, X, y), geometric, 1e-7)


def test_a_line_set_by_hand_gives_the_distances_of_the_plane():
    model = LinearSVC()
    model.coef_, model.intercept_, model.classes_ = np.array([[3.0, 4]]), -5, ["no", "yes"]
    X, y = np.array([[0.0, 0], [3, 4], [3, 4]]), ["no", "yes", "no"]
    np.testing.assert_allclose(functional_margin(model, X, y), [5, 20, -20])
    np.testing.assert_allclose(geometric_margin(model, X, y), [1, 4, -4])


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "callable"])
def test_a_kernels_margin_is_divided_by_the_norm_in_feature_space(form):
    X, y = blobs(50)
    K = gram(X, X)
    kernel = {"precomputed": "precomputed", "callable": gram}.get(form, "rbf")
    data = {"precomputed": K, "sparse": sp.csr_array(X)}.get(form, X)
    model = SVC(kernel=kernel, gamma=1).fit(data, y)
    c = coefficients(model, 50)
    expected = (2 * y - 1) * (K @ c + model.intercept_)
    np.testing.assert_allclose(functional_margin(model, data, y), expected)
    np.testing.assert_allclose(geometric_margin(model, data, y), expected / np.sqrt(c @ K @ c))


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearClassifier(),
        SVC(kernel="linear", multi_class="ovr"),
        SVC(kernel="linear"),
    ],
    ids=str,
)
def test_many_classes_give_the_distance_to_the_nearest_boundary(model):
    X, y = blobs(40, classes=4)
    lines = np.c_[model.fit(X, y).coef_, model.intercept_]
    pairs = [(a, b) for a in range(4) for b in range(a + 1, 4)]
    walls = {
        p: lines[at] if len(lines) == 6 else lines[p[0]] - lines[p[1]] for at, p in enumerate(pairs)
    }
    walls |= {(b, a): -wall for (a, b), wall in walls.items()}
    own = np.array([[walls[a, b] for b in range(4) if b != a] for a in y])
    leads = np.einsum("ikd,id->ik", own, np.c_[X, np.ones(40)])
    np.testing.assert_allclose(functional_margin(model, X, y), leads.min(axis=1), atol=1e-9)
    distances = leads / np.linalg.norm(own[..., :-1], axis=2)
    np.testing.assert_allclose(geometric_margin(model, X, y), distances.min(axis=1), atol=1e-9)


def test_bad_input_is_named():
    X, y = blobs(30)
    with pytest.raises(NotFittedError):
        functional_margin(SVC(), X, y)
    with pytest.raises(TypeError, match="takes a maxmargin estimator"):
        functional_margin(svm.SVC().fit(X, y), X, y)
    for model, rows, labels, message in [
        (SVR().fit(X, y), X, y, "one class"),
        (SVC().fit(X, y), X, y + 1, r"labels \[2\] outside"),
        (SVC().fit(X, y), X, y[1:], "a label for each of 30"),
        (SVC(kernel="precomputed").fit(X @ X.T, y), X[:5] @ X.T, y[:5], "matrix of the training"),
    ]:
        with pytest.raises(ValueError, match=message):
            geometric_margin(model, rows, labels)
