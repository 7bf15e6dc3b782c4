from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm

import maxmargin
from maxmargin import SVC, NuSVC
from maxmargin.svm import calibration, scheduling, small_pairs
from maxmargin.svm.solver import pairs
from tests.oracles import blobs, box_program, gram, wave


@pytest.fixture
def batched(monkeypatch):
    """How many pairs each fit solved in batches."""
    counts = []

    def counting(*arguments):
        solved = small_pairs.solve_small_pairs(*arguments)
        counts.append(len(solved) - len(solved.missing))
        return solved

    monkeypatch.setattr(scheduling, "solve_small_pairs", counting)
    return counts


@given(st.lists(st.integers(1, 40), min_size=3, max_size=5), st.sampled_from([0.01, 1, 100]))
def test_each_pair_has_the_optimum_of_an_interior_point_solver(sizes, C):
    random, y = np.random.default_rng(sum(sizes)), np.arange(len(sizes)).repeat(sizes)
    X, weights = random.normal(size=(len(y), 3)), random.uniform(0.5, 2, len(y))
    model = SVC(C=C, gamma=0.5, tol=1e-6).fit(X, y, weights)
    for number, (i, j) in enumerate(combinations(range(len(sizes)), 2)):
        rows = np.isin(y, (i, j))
        signs = np.where(y[rows] == i, 1.0, -1.0)
        Q = gram(X[rows], X[rows], gamma=0.5) * np.outer(signs, signs)
        optimum = -box_program(Q, -np.ones(len(Q)), signs, 0.0, C * weights[rows])[0]
        primal, gap = model.objective_[number], model.duality_gap_[number]
        assert primal * (1 - gap) - 1e-8 <= optimum * (1 + 1e-8)
        assert optimum * (1 - 1e-8) - 1e-8 <= primal <= optimum * (1 + 2e-6) + 1e-8


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_small_large_and_weightless_classes_together_give_libsvms_values(container, batched):
    sizes = [200, 3, 300, 150, 1, 40, 256, 90, 20]
    random = np.random.default_rng(0)
    y = random.permutation(np.arange(len(sizes)).repeat(sizes))
    X = container(random.normal(size=(len(y), 4)) + random.normal(size=(len(sizes), 4))[y])
    weights = (random.random(len(y)) < 0.95) | (y == 4)
    settings = {"gamma": 0.3, "tol": 1e-7, "decision_function_shape": "ovo"}
    ours = SVC(n_jobs=2, **settings).fit(X, y, weights & (y != 5))
    kept = weights & (y != 5)
    theirs = svm.SVC(**settings).fit(X[kept], y[kept])
    present = [5 not in pair for pair in combinations(range(len(sizes)), 2)]
    values = ours.decision_function(X)[:, present]
    np.testing.assert_allclose(values, theirs.decision_function(X), atol=1e-4)
    assert 15 <= batched[0] <= 21


@pytest.mark.parametrize("nu", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_nu_pairs_give_libsvms_values(nu, tol, batched):
    X, y = blobs(300, 4, classes=5)
    settings = {"nu": nu, "gamma": 8, "decision_function_shape": "ovo"}
    ours = NuSVC(tol=tol, **settings).fit(X, y)
    theirs = svm.NuSVC(tol=1e-8, **settings).fit(X, y)
    assert batched[0] >= 5
    assert 0 <= ours.duality_gap_.min() <= ours.duality_gap_.max() <= tol
    values = ours.decision_function(X)
    np.testing.assert_allclose(values, theirs.decision_function(X), atol=20 * tol + 1e-4)


@given(st.integers(0, 99), st.sampled_from([0.05, 0.3]), st.sampled_from([1e-3, 1, 30]))
def test_weighted_nu_pairs_are_those_of_the_general_solver(seed, nu, scale):
    """Some pairs overlap so much that they have hardly any margin."""
    random = np.random.default_rng(seed)
    y = np.arange(4).repeat(random.integers(15, 30, 4))
    X, weights = random.normal(size=(len(y), 3)), scale * random.uniform(0.5, 2, len(y))
    settings = {"nu": nu, "gamma": 0.5, "tol": 1e-6, "decision_function_shape": "ovo"}
    ours, general = (NuSVC(max_iter=n, **settings).fit(X, y, weights) for n in (-1, 10**9))
    np.testing.assert_allclose(ours.objective_, general.objective_, rtol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), general.decision_function(X), atol=5e-3)


@pytest.mark.parametrize(("make", "least"), [(SVC, 1), (SVC, 4), (NuSVC, 15)])
def test_batches_give_the_probabilities_of_the_general_solver(make, least, batched, monkeypatch):
    for module in (calibration, small_pairs):
        monkeypatch.setattr(module, "FOLD_TOL", 0.0)
    random = np.random.default_rng(least)
    y = random.permutation(np.arange(5).repeat([30, least, 22, 40, 30]))
    X = random.normal(size=(len(y), 4)) + random.normal(size=(5, 4))[y]
    weights = random.uniform(0.5, 2, len(y))
    settings = {"gamma": 1, "tol": 1e-5, "probability": True, "random_state": 0}
    ours, general = (make(max_iter=n, **settings).fit(X, y, weights) for n in (-1, 10**9))
    assert batched == [10, 0]
    np.testing.assert_allclose(ours.predict_proba(X), general.predict_proba(X), atol=1e-3)


def test_a_pair_that_needs_many_steps_goes_to_the_general_solver(batched, smo_alone):
    X, y = blobs(240, 2, classes=4, spread=2)
    X[y == 3] += 20
    model = SVC(C=3e4, gamma=0.1).fit(X, y)
    assert batched == [3]
    assert model.converged_
    assert model.duality_gap_.max() <= 1e-3
    assert model.n_iter_.max() > pairs._STEPS_PER_VARIABLE * 128


@pytest.mark.parametrize("machine", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_rounds_of_blocks_reach_the_objective_of_the_whole_matrix(machine):
    X, y = wave(1500) if "SVR" in machine else blobs(1500)
    make = getattr(maxmargin, machine)
    whole, rounds = (make(gamma=8, tol=1e-5, cache_size=size).fit(X, y) for size in (200, 0.01))
    peer = getattr(svm, machine)(gamma=8, tol=1e-5).fit(X, y)
    assert rounds.objective_ == pytest.approx(whole.objective_, rel=3e-5)
    method = "predict" if "SVR" in machine else "decision_function"
    for model in whole, rounds:
        np.testing.assert_allclose(getattr(model, method)(X), getattr(peer, method)(X), atol=2e-3)
