import numpy as np
import pytest
from sklearn.base import clone

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from maxmargin._core.stopping import Limits
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.formulations import Solution
from maxmargin.svm.parameters import SVCSettings
from maxmargin.svm.warm_start import WarmStart
from tests.oracles import blobs, gram

X, Y = blobs(1200, classes=3)
CHANGES = [
    (SVC(), {"C": 1.2}),
    (SVC(), {"C": 0.8}),
    (SVC(multi_class="ovr"), {"gamma": 0.2}),
    (NuSVC(nu=0.6), {"nu": 0.62}),
    (SVR(), {"epsilon": 0.11}),
    (NuSVR(), {"C": 1.1}),
    (OneClassSVM(), {"nu": 0.48}),
]


@pytest.mark.parametrize(("model", "change"), CHANGES, ids=str)
def test_a_warm_fit_reaches_the_cold_answer_in_fewer_steps(model, change):
    warm = clone(model).set_params(warm_start=True).fit(X, Y)
    first = np.sum(warm.n_iter_)
    assert np.sum(warm.fit(X, Y).n_iter_) <= first / 20
    warm.set_params(**change).fit(X, Y)
    cold = clone(model).set_params(**change).fit(X, Y)
    np.testing.assert_allclose(warm.objective_, cold.objective_, rtol=1e-3)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


@pytest.mark.parametrize("model", [model for model, _ in CHANGES], ids=str)
@pytest.mark.parametrize("shape", [(500, 4, 3), (1500, 6, 3), (1200, 4, 2)], ids=str)
def test_a_warm_fit_on_other_data_is_still_right(model, shape):
    other, labels = blobs(*shape, seed=5)
    weights = np.arange(len(labels)) % 4
    warm = clone(model).set_params(warm_start=True).fit(X, Y).fit(other, labels, weights)
    cold = clone(model).fit(other, labels, weights)
    np.testing.assert_allclose(warm.objective_, cold.objective_, rtol=1e-3)


def test_a_soft_margin_can_start_a_hard_one_and_back():
    X, y = blobs(100)
    model = SVC(warm_start=True, gamma=1).fit(X, y)
    soft = model.objective_
    hard = SVC(C=np.inf, gamma=1).fit(X, y).objective_
    assert model.set_params(C=np.inf).fit(X, y).objective_ == pytest.approx(hard, rel=2e-3)
    assert model.set_params(C=1).fit(X, y).objective_ == pytest.approx(soft, rel=2e-3)


def test_no_float32_error_outlives_a_change_to_float64():
    X, y = blobs(400)
    K, cost = gram(X, X, gamma=0.1), np.ones(400)
    shared = Gram(KernelPlan(RBF(0.1), X), np.arange(400), ThreadPool(1), 2e8, shared=True)
    warm = WarmStart(shared, 2.0 * y - 1, SVCSettings(), Limits(1e-3, certified=False))
    warm.hold_matrix(0.0)
    nothing = Solution(0 * cost, 0 * cost)
    rough = warm.attempt(cost, nothing), warm.solve(cost, nothing)
    shared.set_precision(exact=True)  # As the solve of another fold may.
    for near in rough:
        assert np.abs(near.Kc - K @ near.coefficients).max() > 1e-8
        twice = near._replace(coefficients=2 * near.coefficients, Kc=2 * near.Kc)
        found = warm.attempt(2 * cost, twice) or warm.solve(2 * cost, twice)
        np.testing.assert_allclose(found.Kc, K @ found.coefficients, rtol=0, atol=1e-10)
