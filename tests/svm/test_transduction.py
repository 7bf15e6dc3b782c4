import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, TransductiveSVC
from tests.oracles import blobs, box_program, gram


@given(
    st.integers(0, 99),
    st.sampled_from(["linear", "rbf"]),
    st.sampled_from([None, 0.0, 0.3, 1.0]),
    st.sampled_from([None, 0.1]),
)
def test_the_labels_are_balanced_and_no_swap_gains_and_their_svm_is_optimal(seed, kernel, share, C):
    X, y = blobs(48, seed=seed)
    model = TransductiveSVC(
        2,
        C_unlabeled=C,
        positive_fraction=share,
        kernel=kernel,
        gamma=0.3,
        class_weight={1: 2},
        tol=1e-6,
    ).fit(X[:8], y[:8], X[8:])
    assert model.transduction_.sum() == round(40 * (0.5 if share is None else share))
    signs = 2.0 * np.append(y[:8], model.transduction_) - 1
    cost = np.repeat([2, C or 2], [8, 40]) * np.where(signs > 0, 2, 1)
    Q = gram(X, X, kernel, 0.3) * np.outer(signs, signs)
    assert model.objective_ == pytest.approx(-box_program(Q, -np.ones(48), signs, 0, cost)[0], 1e-5)
    values = model.decision_function(X[8:])
    excess = 2 * np.maximum(1 - values, 0) - np.maximum(1 + values, 0)
    assert (
        excess[signs[8:] > 0].max(initial=-np.inf)
        <= excess[signs[8:] < 0].min(initial=np.inf) + 1e-4
    )


def test_it_follows_the_moons_where_the_plain_svm_cannot():
    X, y = make_moons(400, noise=0.06, random_state=0)
    known = [np.argmin(X[:, 0]), np.argmax(X[:, 0]), np.argmax(X[:, 1]), np.argmin(X[:, 1])]
    names = np.array(["upper", "lower"])[y]
    model = TransductiveSVC(10, kernel="rbf", gamma=4).fit(X[known], names[known], X)
    assert (
        model.score(X, names) > 0.99 > 0.93 > SVC(C=10, gamma=4).fit(X[known], y[known]).score(X, y)
    )
    assert np.mean(model.transduction_ == names) > 0.99


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_many_rows_with_the_linear_kernel_find_the_gap(container):
    random = np.random.default_rng(0)
    y = np.arange(2400) % 2
    X = random.normal(size=(2400, 20)) + 5 * np.outer(y, np.eye(20)[0]) + 30
    model = TransductiveSVC(0.1).fit(X[:10], y[:10], container(X[10:]))
    assert (
        model.score(X, y) > 0.99 > svm.SVC(kernel="linear", C=0.1).fit(X[:10], y[:10]).score(X, y)
    )
    values = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(values.ravel(), model.decision_function(X), atol=1e-8)


def test_without_unlabelled_rows_it_is_the_plain_svm():
    X, y = blobs(50)
    ours, peer = TransductiveSVC(tol=1e-7).fit(X, y), svm.SVC(kernel="linear", tol=1e-7).fit(X, y)
    for name in ("coef_", "intercept_", "dual_coef_", "support_", "n_support_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-4)
    assert not len(ours.transduction_)


def test_a_deadline_is_reported():
    X, y = blobs(200)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert not TransductiveSVC(max_time=1e-9).fit(X[:10], y[:10], X[10:]).converged_


def test_it_warns_of_a_badly_scaled_feature_as_the_plain_svm_does(smo_alone):
    X, y = blobs(200)
    settings, said = {"C": 1e4, "kernel": "poly", "gamma": 1e-4, "max_iter": 25_000}, []
    for kind in SVC, TransductiveSVC:
        with pytest.warns(UserWarning, match="badly scaled: feature 3") as caught:
            kind(**settings).fit(X * [1, 1, 1, 1e4], y)
        said.append([str(warning.message) for warning in caught])
    assert said[0] == said[1]
    assert said[0][0].startswith("This fit is slow")


@pytest.mark.parametrize(
    ("settings", "classes", "others", "message"),
    [
        ({}, 3, np.ones((2, 4)), "Only binary"),
        ({}, 2, np.ones((2, 3)), "X_unlabeled: X has 3 features"),
        ({}, 2, np.full((2, 4), np.nan), "X_unlabeled: .*NaN"),
        ({"positive_fraction": 2}, 2, None, "positive_fraction"),
        ({"kernel": "precomputed"}, 2, None, "a kernel by name"),
    ],
)
def test_bad_input_is_named(settings, classes, others, message):
    with pytest.raises(ValueError, match=message):
        TransductiveSVC(**settings).fit(*blobs(12, classes=classes), X_unlabeled=others)
