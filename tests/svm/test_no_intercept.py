import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from maxmargin import SVC, SVCCV, SVR, SVRCV, LinearSVC, load, save
from tests.oracles import blobs, gram, quadratic_program, wave


def optimum(P, q, C):
    identity, zeros = np.eye(len(q)), np.zeros(len(q))
    G, h = np.vstack([identity, -identity]), np.append(zeros + C, zeros)
    return -quadratic_program(P, q, np.empty((0, len(q))), np.empty(0), G, h)[0]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "tanimoto"])
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_both_machines_agree_with_a_qp_solver(kernel, C):
    X, y = wave(60)
    K, signs = gram(X, X, kernel, 0.5), np.sign(y - 0.5)
    options = {"kernel": kernel, "gamma": 0.5, "C": C, "fit_intercept": False, "tol": 1e-6}
    svc, svr = SVC(**options).fit(X, signs), SVR(**options).fit(X, y + 2)
    assert svc.intercept_ == svr.intercept_ == 0
    assert svc.objective_ == pytest.approx(
        optimum(K * np.outer(signs, signs), -(signs**2), C), 1e-5
    )
    P, q = np.block([[K, -K], [-K, K]]), np.append(0.1 - y - 2, 0.1 + y + 2)
    assert svr.objective_ == pytest.approx(optimum(P, q, C), 1e-5)


@pytest.mark.parametrize("multi_class", ["ovr", "weston_watkins", "crammer_singer"])
def test_many_classes_agree_with_the_linear_model(multi_class):
    X, y = blobs(120, classes=3)
    options = {"multi_class": multi_class, "fit_intercept": False, "tol": 1e-6}
    expected = LinearSVC(loss="hinge", **options).fit(X + 1, y).objective_
    for kernel in "linear", lambda A, B: A @ B.T:
        model = SVC(kernel=kernel, **options).fit(X + 1, y)
        np.testing.assert_allclose(model.objective_, expected, rtol=1e-4)
        assert not model.intercept_.any()


@pytest.mark.parametrize("approximation", [None, "cells", "nystroem"])
def test_probabilities_and_files(approximation, tmp_path):
    X, y = blobs(300, classes=3)
    model = SVC(probability=True, random_state=0, gamma=0.1, approximation=approximation)
    usual = log_loss(y, model.fit(X, y).predict_proba(X))
    save(model.set_params(fit_intercept=False).fit(X, y), tmp_path / "model")
    copy = load(tmp_path / "model")
    assert not copy.fit_intercept
    assert log_loss(y, copy.predict_proba(X)) == pytest.approx(usual, abs=0.02)
    far = copy.set_params(decision_function_shape="ovo").decision_function(X[:1] + 100)
    assert np.abs(far).max() < 1e-100


@pytest.mark.parametrize(("search", "model"), [(SVCCV, SVC), (SVRCV, SVR)])
def test_a_search_scores_the_same_models(search, model):
    X, y = wave(90)
    y, options = y > 1 if model is SVC else y + 3, {"fit_intercept": False, "tol": 1e-6}
    grid = {"C": [0.1, 10], "gamma": [0.1, 3]}
    ours = search(*grid.values(), cv=3, **options).fit(X, y)
    theirs = GridSearchCV(clone(model(**options)), grid, cv=3).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (ours, theirs))
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_hard_margin_needs_one():
    with pytest.raises(ValueError, match="fit_intercept=False needs a finite C"):
        SVC(C=np.inf, fit_intercept=False).fit(*blobs(10))
