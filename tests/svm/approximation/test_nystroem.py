import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics import log_loss

import maxmargin
from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from maxmargin.svm.approximation import features, landmarks, nystroem
from tests.oracles import blobs, box_program, dense, gram, wave
from tests.svm.approximation.small import checkerboard, small_sizes  # noqa: F401


def values_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture
def unstored(monkeypatch):
    """Features are never stored. The list has the precision of each product."""
    seen, products = [], features._Sweeps.products

    def spy(self, *arguments):
        seen.append(self._tiles.dtype.name)
        return products(self, *arguments)

    monkeypatch.setattr(nystroem, "_room", lambda job: 0)
    monkeypatch.setattr(features._Sweeps, "products", spy)
    return seen


@pytest.mark.parametrize(
    ("name", "options", "classes"),
    [
        ("SVC", {"C": 5, "class_weight": {0: 2}}, 2),
        ("SVC", {"kernel": "poly", "coef0": 1, "decision_function_shape": "ovo"}, 3),
        ("NuSVC", {"nu": 0.6, "decision_function_shape": "ovo"}, 3),
        ("SVR", {"C": 3}, 0),
        ("NuSVR", {"nu": 0.4}, 0),
        ("OneClassSVM", {"nu": 0.3}, 0),
    ],
)
def test_with_every_row_a_landmark_it_is_scikit_learns_exact_machine(name, options, classes):
    X, y = blobs(60, 3, classes) if classes else wave(60)
    weights = 1.0 + np.arange(60) % 2
    model = getattr(maxmargin, name)(tol=1e-8, approximation="nystroem", **options)
    peer = getattr(svm, name)(tol=1e-8, **options).fit(X, y, weights)
    np.testing.assert_allclose(
        values_of(model.fit(X, y, weights), 1.1 * X), values_of(peer, 1.1 * X), atol=5e-3
    )
    assert (model.approximation_, model.converged_) == ("nystroem", True)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, np.asfortranarray])
@pytest.mark.parametrize("is_stored", [True, False])
def test_the_certificate_is_that_of_a_quadratic_program_on_the_projected_kernel(
    container, is_stored, request
):
    used = [] if is_stored else request.getfixturevalue("unstored")
    X, y = blobs(200, 5)
    model = SVC(C=2, gamma=0.1, tol=1e-4, approximation="nystroem").fit(container(X), y)
    Z, signs, c = dense(model.support_vectors_), 2.0 * y - 1, dense(model.dual_coef_)[0]
    np.testing.assert_array_equal(Z, X[model.support_])
    across, among = gram(X, Z, gamma=0.1), gram(Z, Z, gamma=0.1)
    values = across @ c + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-9)
    assert model.objective_ == pytest.approx(
        c @ among @ c / 2 + 2 * np.maximum(1 - signs * values, 0).sum()
    )
    Q = across @ np.linalg.solve(among, across.T) * np.outer(signs, signs)
    optimum = -box_program(Q, -np.ones(200), signs, 0, np.full(200, 2.0))[0]
    assert -1e-8 < 1 - optimum / model.objective_ <= model.duality_gap_ + 1e-8 < 1.01e-4
    assert len(Z) == 60
    assert is_stored or (used[0], used[-1]) == ("float32", "float64")


@pytest.mark.parametrize(
    "model",
    [
        SVC(multi_class="ovr", probability=True, random_state=0),
        SVC(multi_class="crammer_singer", probability=True, random_state=0),
        SVC(multi_class="weston_watkins", kernel="laplacian", gamma=0.1),
        NuSVC(nu=0.7),
        NuSVR(),
        SVR(epsilon="scale"),
        OneClassSVM(nu=0.2),
    ],
    ids=str,
)
def test_features_that_are_computed_anew_give_the_model_of_stored_ones(model, request):
    X, y = blobs(400, 3, 3)
    weights, model = np.arange(400) % 4, clone(model).set_params(approximation="nystroem", tol=1e-6)
    expected = values_of(model.fit(X, y, weights), X)
    used = request.getfixturevalue("unstored")
    np.testing.assert_allclose(values_of(model.fit(X, y, weights), X), expected, 0.02, 0.03)
    assert used


def test_landmarks_stop_at_the_rank_of_the_kernel():
    X, y = blobs(500, 3)
    options = {"kernel": "poly", "degree": 2, "coef0": 1, "tol": 1e-7}
    model = SVC(approximation="nystroem", **options).fit(np.vstack([X, X]), np.tile(y, 2))
    assert len(model.support_) == 10
    expected = svm.SVC(C=2, **options).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=5e-3)


def test_landmarks_find_a_small_cluster_that_uniform_ones_would_miss(monkeypatch):
    monkeypatch.setattr(landmarks, "_CANDIDATES", 100)
    X = np.random.default_rng(0).normal(size=(3000, 1))
    X[:2] += 100
    model = SVC(C=10, gamma=0.5, approximation="nystroem").fit(X, X[:, 0] > 50)
    assert model.score(X, X[:, 0] > 50) == 1


def test_probabilities_are_as_good_as_the_exact_machines():
    X, y = blobs(2000, 3, 3)
    losses = [
        log_loss(y[900:], model.fit(X[:900], y[:900]).predict_proba(X[900:]))
        for model in (SVC(probability=True, approximation=a) for a in (None, "nystroem"))
    ]
    assert losses[1] < losses[0] + 0.01


def test_nu_bounds_the_margin_errors_after_a_search_that_starts_on_a_sample(monkeypatch):
    monkeypatch.setattr(nystroem, "_PILOT_ROWS", 200)
    X, y = blobs(1500, 2, spread=0.6)
    margins = (2 * y - 1) * NuSVC(nu=0.8, approximation="nystroem").fit(X, y).decision_function(X)
    assert np.mean(margins < 1) == pytest.approx(0.8, abs=0.02)
    rejected = OneClassSVM(nu=0.1, approximation="nystroem").fit(X).predict(X) < 0
    assert 0.09 < rejected.mean() <= 0.1


def test_a_narrow_kernel_gets_a_warning_that_names_cells():
    with pytest.warns(UserWarning, match="too narrow for approximation='nystroem'.*Use 'cells'"):
        SVC(gamma=3000, approximation="nystroem").fit(*checkerboard(500))


@pytest.mark.parametrize(
    ("options", "cause"), [({"C": np.inf}, "a finite C"), ({"kernel": "sigmoid"}, "semi-definite")]
)
def test_what_has_no_linear_problem_is_refused_and_auto_takes_cells(options, cause):
    X, y = blobs(400, spread=0.1)
    with pytest.raises(ValueError, match=f"approximation='nystroem' needs .*{cause}"):
        SVC(approximation="nystroem", **options).fit(X, y)
    assert SVC(approximation="auto", **options).fit(X, y).approximation_ == "cells"


def test_a_nu_that_the_landmarks_cannot_meet_gets_a_warning():
    with pytest.warns(UserWarning, match="as few margin errors as nu=0.05"):
        NuSVC(nu=0.05, kernel="linear", approximation="nystroem").fit(*blobs(300))
