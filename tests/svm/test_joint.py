"""SVC with a multiclass hinge. A factor of the kernel matrix makes it a linear problem."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import maxmargin
from maxmargin import SVC, LinearSVC, NuSVC
from tests.linear.oracle import minimum, row_losses
from tests.oracles import blobs, gram

each_hinge = pytest.mark.parametrize("loss", ["weston_watkins", "crammer_singer"])


def features(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(np.maximum(values, 0))


def primal(model, K, y, cost):
    c = np.zeros((len(y), len(model.classes_)))
    c[model.support_] = model.dual_coef_.T
    np.testing.assert_allclose([*c.sum(axis=0), *c.sum(axis=1)], 0, atol=1e-9 * np.max(cost))
    losses = row_losses(model.multi_class, K @ c + model.intercept_, y)
    return np.sum(c * (K @ c)) / 2 + np.sum(cost * losses)


@each_hinge
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
@pytest.mark.parametrize("C", [0.05, 20])
def test_objective_matches_the_conic_solver(loss, kernel, C):
    X, y = blobs(36, classes=4)
    K, weights = gram(X, X, kernel.replace("precomputed", "rbf"), 0.3), 1.0 + np.arange(36) % 3
    rows = K if kernel == "precomputed" else X
    model = SVC(C=C, kernel=kernel, gamma=0.3, multi_class=loss, tol=1e-6).fit(rows, y, weights)
    assert model.objective_ == pytest.approx(primal(model, K, y, C * weights), rel=1e-9)
    assert model.objective_ == pytest.approx(minimum(loss, features(K), y, C * weights), rel=1e-5)
    assert model.duality_gap_ <= 1e-6
    scores = K[:, model.support_] @ model.dual_coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(rows), scores, atol=1e-8)
    np.testing.assert_array_equal(model.predict(rows), scores.argmax(axis=1))


@each_hinge
@pytest.mark.parametrize("width", [4, 300])
def test_many_sorted_rows_with_and_without_a_cache(loss, width):
    X, y = blobs(900, width, classes=3)
    X, y = X[y.argsort()], np.sort(y)
    K, model = gram(X, X, gamma=1 / width), SVC(C=3, gamma=1 / width, multi_class=loss).fit(X, y)
    best = LinearSVC(C=3, multi_class=loss, penalize_intercept=False).fit(features(K), y).objective_
    assert model.objective_ == pytest.approx(primal(model, K, y, 3), rel=1e-9)
    assert model.objective_ * (1 - model.duality_gap_) <= best
    assert model.objective_ == pytest.approx(best, rel=1e-3)


@each_hinge
def test_two_classes_are_the_binary_svm_at_twice_the_cost(loss):
    X, y = blobs(50)
    model = SVC(C=2, gamma=0.5, multi_class=loss, tol=1e-8).fit(X, y)
    peer = svm.SVC(C=4, gamma=0.5, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-5)
    best = minimum(loss, features(gram(X, X, gamma=0.5)), y, 2)
    assert model.objective_ == pytest.approx(best, rel=1e-5)


@each_hinge
def test_probabilities_an_absent_class_and_a_saved_model(loss, tmp_path):
    X, y = blobs(240, classes=4, spread=0.5)
    model = SVC(multi_class=loss, probability=True, random_state=0).fit(X, y, y != 2)
    maxmargin.save(model, tmp_path / "model")
    probabilities = maxmargin.load(tmp_path / "model").predict_proba(X)
    np.testing.assert_array_equal(probabilities, model.predict_proba(X))
    assert not probabilities[:, 2].any()
    assert 2 not in model.predict(X)
    assert probabilities[np.arange(240), y][y != 2].mean() > 0.7


@each_hinge
def test_a_warm_start_is_safe_and_saves_steps(loss):
    X, y = blobs(150, classes=3)
    warm = SVC(multi_class=loss, warm_start=True).fit(X, y)
    assert warm.n_iter_[0] > 3 * warm.fit(X, y).n_iter_[0]
    cold = SVC(multi_class=loss, C=0.3).fit(X, np.roll(y, 1))
    warm.set_params(C=0.3).fit(X, np.roll(y, 1))
    assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-3)


@each_hinge
def test_an_early_stop_has_a_true_gap(loss):
    X, y = blobs(150, classes=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=200"):
        short = SVC(multi_class=loss, max_iter=200).fit(X, y)
    best = SVC(multi_class=loss).fit(X, y).objective_
    assert short.objective_ * (1 - short.duality_gap_) < best < short.objective_


def test_a_nu_machine_has_no_multiclass_hinge():
    with pytest.raises(ValueError, match="is for SVC"):
        NuSVC(multi_class="weston_watkins").fit(*blobs(30, classes=3))
