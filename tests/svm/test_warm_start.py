import numpy as np
import pytest
from sklearn.base import clone

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.oracles import blobs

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
