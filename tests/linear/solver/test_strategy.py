"""Ill-conditioned and large settings, judged by counts of steps and of bytes."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.fft import idct

from maxmargin import LinearClassifier, LinearSVC, LogisticRegression
from maxmargin.linear.solver import dual_coordinate, quasi_newton
from tests.linear.oracle import minimum, objective, row_losses


def calls(monkeypatch, owner, name):
    """A list that grows with each call of a function."""
    seen, function = [], getattr(owner, name)

    def counted(*arguments, **keywords):
        seen.append(None)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counted)
    return seen


def pixels(rows, features, classes):
    """Values of 0 to 255, whose neighbours are alike, with labels that they barely explain."""
    random = np.random.default_rng(0)
    waves = random.normal(size=(rows, features)) * 400 / np.arange(1, features + 1)
    return (120 + idct(waves, norm="ortho")).clip(0, 255).round(), np.arange(rows) % classes


def words(rows, features):
    random = np.random.default_rng(0)
    columns = (features ** random.random(20 * rows)).astype(np.int32)
    X = sp.csr_array((random.random(20 * rows) / 3, columns, 20 * np.arange(rows + 1, dtype="i")))
    X.sum_duplicates()
    scores = X @ random.normal(size=X.shape[1])
    return X, (scores > np.median(scores)) ^ (random.random(rows) < 0.1)


@pytest.mark.parametrize(("shape", "rounds"), [((500, 250, 10), 40), ((500, 40, 4), 170)])
def test_raw_pixels_converge(shape, rounds):
    X, y = pixels(*shape)
    model = LinearClassifier(n_jobs=1).fit(X, y)
    assert model.converged_
    assert model.n_iter_ <= rounds
    losses = row_losses("weston_watkins", model.decision_function(X), y)
    assert model.objective_ == pytest.approx(losses.mean() + 1e-4 * np.square(model.coef_).sum())


def test_momentum_shortens_a_hinge_under_a_large_cost(monkeypatch):
    X, y = words(3000, 3000)
    model = LinearSVC(loss="hinge", C=100, n_jobs=1)
    epochs = calls(monkeypatch, dual_coordinate._Epochs, "run")
    value, count = model.fit(X, y).objective_, len(epochs)
    monkeypatch.setattr(dual_coordinate, "_PLAIN_ROUNDS", np.inf)
    assert model.fit(X, y).objective_ == pytest.approx(value, rel=1e-4)
    assert count < 0.6 * (len(epochs) - count)


def test_a_lasso_on_nearly_separable_rows_converges():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 120)) + random.normal(size=(300, 1))
    X, y = (X + 2) * 10 ** random.uniform(-1, 2, 120), random.random(300) < 0.1
    model = LinearSVC(penalty="l1", C=4, n_jobs=1).fit(X, y)
    best = minimum("squared_hinge", X, 2.0 * y - 1, 4, 1.0, ridge=0, lasso=1)
    assert model.objective_ == pytest.approx(best, rel=1e-4)
    assert model.n_iter_ < 80


def test_a_lasso_is_certified_soon_after_it_is_solved():
    X, y = words(4000, 8000)
    rough, exact = (LinearSVC(penalty="l1", tol=tol, n_jobs=1).fit(X, y) for tol in (0.1, 1e-6))
    assert rough.objective_ * (1 - rough.duality_gap_) < exact.objective_ < rough.objective_
    assert rough.n_iter_ <= 9


@pytest.mark.parametrize("l1", [0, 1])
def test_softmax_holds_no_array_of_rows_by_classes(l1, monkeypatch):
    random, y = np.random.default_rng(0), np.arange(15_000) % 300
    X = random.normal(size=(len(y), 4)) + random.normal(size=(300, 4))[y]
    model = LogisticRegression(l1_ratio=l1, n_jobs=1).fit(X[:3000], y[:3000])
    evaluations = calls(monkeypatch, quasi_newton._Search, "_evaluate")
    tracemalloc.start()
    try:
        predicted = model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.7 * 8 * len(y) * 300
    assert model.converged_
    assert 0 < len(evaluations) <= 30 + 30 * l1
    value = objective("softmax", X, y, 1.0, model.coef_, model.intercept_, None, 1 - l1, l1)
    assert model.objective_ == pytest.approx(value)
    assert (predicted == (X @ model.coef_.T + model.intercept_).argmax(axis=1)).all()
    assert (predicted == model.predict_proba(X).argmax(axis=1)).all()


@pytest.mark.parametrize("loss", ["weston_watkins", "crammer_singer"])
def test_a_multiclass_hinge_holds_no_array_of_rows_by_classes(loss):
    random, y = np.random.default_rng(0), np.arange(15_000) % 100
    X = random.normal(size=(len(y), 4)) + random.normal(size=(100, 4))[y]
    model = (
        LinearClassifier(loss=loss, reg=1 / 3000, tol=0.5, n_jobs=1).fit(X, y).set_params(tol=1e-3)
    )
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(y) * 100
    assert model.converged_
    value = objective(loss, X, y, 0.1, model.coef_, model.intercept_, None)
    assert model.objective_ == pytest.approx(value / 1500)


def test_a_lasso_under_a_huge_cost_takes_tens_of_steps():
    random = np.random.default_rng(0)
    X, y = random.random((300, 200)) * (random.random((300, 200)) < 0.1), random.random(300) < 0.3
    model = LinearSVC(penalty="l1", C=1e4, n_jobs=1).fit(X, y)
    best = minimum("squared_hinge", X, 2.0 * y - 1, 1e4, 1.0, ridge=0, lasso=1)
    assert model.objective_ == pytest.approx(best, rel=1e-4)
    assert model.n_iter_ < 80
