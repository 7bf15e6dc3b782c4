import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

from maxmargin import SVC, NuSVC
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm import calibration
from maxmargin.svm.formulations import Subproblem, c_svc
from maxmargin.svm.multiclass import coupled
from maxmargin.svm.parameters import SVCSettings
from tests.oracles import blobs


@pytest.mark.parametrize("features", [4, 150])
def test_warm_folds_give_the_values_of_separate_fits(features):
    X, y = blobs(700, features)
    signs, gamma = 2.0 * y - 1, 2 / features
    matrix = Gram(KernelPlan(RBF(gamma), X), np.arange(700), ThreadPool(1), 1e8, shared=True)
    task = Subproblem(SVCSettings(C=5), matrix, signs, np.ones(700), Limits(1e-3), None, None)
    machine, folds = c_svc(task), calibration.even_folds(signs, calibration.FOLDS, seed=0)
    values, _ = calibration.held_out_values(task, machine, folds)
    expected = np.empty(700)
    for held_out in (folds == fold for fold in range(5)):
        peer = svm.SVC(C=5, gamma=gamma).fit(X[~held_out], y[~held_out])
        expected[held_out] = peer.decision_function(X[held_out])
    assert np.abs(values - expected).mean() < 0.02
    assert np.abs(machine.Kc + machine.intercept - expected).mean() > 0.2


def test_the_sigmoid_has_the_greatest_likelihood():
    random = np.random.default_rng(0)
    signs = random.choice([-1.0, 1.0], 200)
    values = signs + 1.5 * random.normal(size=200)
    positives = np.sum(signs > 0)
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (202 - positives))

    def loss(line):
        p = 1 / (1 + np.exp(line[0] * values + line[1]))
        return -np.sum(targets * np.log(p) + (1 - targets) * np.log(1 - p))

    found = calibration.fit_sigmoid(values, signs, np.ones(200))
    np.testing.assert_allclose(found, minimize(loss, [0, 0]).x, atol=1e-4)


def test_coupling_recovers_probabilities_from_their_exact_ratios():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 30)
    first, second = np.triu_indices(5, 1)
    ratios = p[:, first] / (p[:, first] + p[:, second])
    np.testing.assert_allclose(coupled(ratios, np.ones(5, bool)), p, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", [SVC(), SVC(multi_class="ovr"), NuSVC(nu=0.6)], ids=str)
def test_probabilities_are_as_good_as_scikit_learns(model, classes):
    X, y = blobs(1600, classes=classes)
    model.set_params(probability=True, random_state=0).fit(X[:800], y[:800])
    peer = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[:800], y[:800])
    p = model.predict_proba(X[800:])
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X[800:])), p)
    assert log_loss(y[800:], p) < 1.05 * log_loss(y[800:], peer.predict_proba(X[800:]))


def test_probabilities_follow_the_seed_and_leave_the_machine_alone():
    X, y = blobs(400, classes=3)
    a, b, c = (SVC(probability=True, random_state=seed).fit(X, y) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    assert not np.array_equal(a.predict_proba(X), c.predict_proba(X))
    np.testing.assert_allclose(a.decision_function(X), SVC().fit(X, y).decision_function(X))


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_class_of_one_row_has_probabilities(C):
    X, y = blobs(30)
    y[0] = 2
    p = SVC(C=C, probability=True).fit(X, y).predict_proba(X)
    assert np.all(p > 0)
    np.testing.assert_allclose(p.sum(axis=1), 1)
