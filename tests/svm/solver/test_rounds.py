"""Each way of choosing working sets reaches the optimum that another solver finds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import maxmargin
from maxmargin import SVC
from maxmargin.svm.solver import cached_rounds, sampling
from tests.oracles import blobs, box_program, gram, svc_certificate, svc_violation, wave

MACHINES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def spy(monkeypatch, kind, name):
    results, method = [], getattr(kind, name)
    monkeypatch.setattr(kind, name, lambda *a: results.append(method(*a)) or results[-1])
    return results


def assert_agrees_with_scikit_learn(name, rows, features=4, **others):
    X, y = wave(rows, features) if "SVR" in name else blobs(rows, features)
    own = {"gamma": 1 / features, "tol": 1e-6} | ({"nu": 0.7} if name == "NuSVC" else {})
    ours = getattr(maxmargin, name)(**own, **others).fit(X, y)
    theirs = getattr(svm, name)(**own).fit(X, y)
    method = "predict" if "SVR" in name else "decision_function"
    assert ours.converged_
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=2e-3)


@pytest.mark.parametrize("name", MACHINES)
def test_rounds_on_cached_rows(monkeypatch, name):
    runs = spy(monkeypatch, cached_rounds.CachedRounds, "run")
    assert_agrees_with_scikit_learn(name, 2300)
    assert sum(run.steps for run in runs) > 100


def test_cached_rounds_hand_over_when_the_free_variables_outgrow_the_block(monkeypatch):
    runs = spy(monkeypatch, cached_rounds.CachedRounds, "run")
    X, y = blobs(2500)
    model = SVC(C=10, gamma=8).fit(X, y)
    assert 0 < sum(run.steps for run in runs) < model.n_iter_[0]
    assert svc_violation(model, gram(X, X, gamma=8), y) <= 1.001e-3


@pytest.mark.parametrize("most", [1, 70, 300])
def test_cached_rounds_stop_at_max_iter_with_a_true_gap(most):
    X, y = blobs(2300)
    with pytest.warns(ConvergenceWarning):
        model = SVC(gamma=0.5, max_iter=most).fit(X, y)
    assert model.n_iter_[0] == most
    expected = svc_certificate(model, gram(X, X, gamma=0.5), y)
    assert (model.objective_, model.duality_gap_) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("name", "features"), [*((name, 4) for name in MACHINES), ("SVC", 400)])
def test_rounds_on_samples(monkeypatch, name, features):
    """With 400 features rows are cached, and `cache_size` is too small for many."""
    monkeypatch.setattr(sampling, "_SAMPLE", 600)
    monkeypatch.setattr(cached_rounds, "_MOST_ROWS", 0)
    turns = spy(monkeypatch, sampling.Sampler, "turn")
    assert_agrees_with_scikit_learn(name, 2300, features, cache_size=2)
    assert sum(turns) >= 2


@settings(max_examples=10)
@given(st.integers(2, 5), st.integers(0, 99))
def test_a_kernel_of_low_rank_takes_few_steps_under_any_cost(exponent, seed):
    (X, y), C = blobs(120, 2, seed=seed), 10.0**exponent
    K, signs = gram(X, X, "poly", 0.5, 2, 1.0), 2.0 * y - 1
    model = SVC(C=C, kernel="poly", gamma=0.5, degree=2, coef0=1).fit(X, y)
    P = C * K * np.outer(signs, signs)
    minimum, _ = box_program(P, -np.ones(120), signs[np.newaxis], np.zeros(1), np.ones(120))
    assert model.objective_ == pytest.approx(-minimum * C, rel=1.1e-3)
    assert model.n_iter_[0] < 20_000
