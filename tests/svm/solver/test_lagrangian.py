"""Problems on which SMO crawls: a huge C, a small ν, or a kernel of low rank."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, NuSVC
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels import cholesky
from maxmargin.kernels.functions import RBF
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm import problem
from maxmargin.svm.solver.lagrangian import AugmentedLagrangian
from maxmargin.svm.solver.newton_system import NewtonSystem
from tests.oracles import blobs, gram, quadratic_program, svc_certificate, svc_violation, wave

pytestmark = pytest.mark.filterwarnings("ignore:This fit is slow")

DUALS = {
    "C-SVC": lambda y, cost: problem.classification(np.sign(y), cost),
    "ν-SVC": lambda y, cost: problem.nu_classification(np.sign(y), cost, 0.2 * cost.sum()),
    "ε-SVR": lambda y, cost: problem.regression(y, cost, 0.1),
    "ν-SVR": lambda y, cost: problem.nu_regression(y, cost, 0.4),
    "one class": lambda y, cost: problem.one_class(cost, 0.3),
}


def exact_gram(X, gamma, cache_bytes=2**20):
    own = Gram(KernelPlan(RBF(gamma), X), np.arange(len(X)), ThreadPool(1), cache_bytes)
    own.set_precision(exact=True)
    return own


@given(st.sampled_from(list(DUALS)), st.integers(-1, 3), st.integers(0, 99))
def test_it_alone_finds_the_optimum_of_every_dual(name, exponent, seed):
    X, y = wave(50, seed=seed)
    cost = 10.0**exponent * np.random.default_rng(seed).choice([0, 1, 1, 2], 50)
    dual, K = DUALS[name](y - np.median(y), cost), gram(X, X, gamma=0.5)
    copies, groups = dual.beta.shape[1], dual.group.ravel() == np.unique(dual.group)[:, None]
    identity, Kc = np.eye(dual.beta.size), K @ dual.coefficients()
    minimum, _ = quadratic_program(
        np.kron(K, np.ones((copies, copies))) * cost.max(), dual.linear.ravel(), 1.0 * groups,
        groups @ dual.beta.ravel() / cost.max(), np.vstack([identity, -identity]),
        np.r_[dual.upper.ravel(), -dual.lower.ravel()] / cost.max(),
    )  # fmt: skip
    solver = AugmentedLagrangian(dual, Kc, exact_gram(X, 0.5), 1 + np.ptp(Kc))
    point, product = next(each for each in solver.stages(lambda _: 1e-6) if each)
    np.testing.assert_allclose(product, K @ point.coefficients(), atol=1e-8 * cost.max())
    np.testing.assert_allclose(problem.group_sums(point), problem.group_sums(dual), atol=1e-7)
    assert -problem.certify(point, product).dual == pytest.approx(minimum * cost.max(), rel=1e-6)


@pytest.mark.parametrize(("gamma", "is_low"), [(0.01, True), (3.0, False)])
def test_a_system_is_solved_either_way(gamma, is_low):
    X, right = blobs(900, 3)[0], np.random.default_rng(0).normal(size=(700, 2))
    system, rows, ridge = NewtonSystem(exact_gram(X, gamma)), np.arange(700), np.full(700, 1e-6)
    expected = np.linalg.solve(gram(X[:700], X[:700], gamma=gamma) + np.diag(ridge), right)
    assert bool(system.rank_for(700, 1e-6)) == is_low
    error = np.linalg.norm(system.solve(rows, ridge, right) - expected) / np.linalg.norm(expected)
    assert error < (0.05 if is_low else 1e-6)


def test_a_factor_serves_again_when_few_rows_change(monkeypatch):
    X, random = blobs(900, 3)[0], np.random.default_rng(0)
    system, K = NewtonSystem(exact_gram(X, 3.0)), gram(X, X, gamma=3.0)
    factors, factorise = [], cholesky.factorise
    monkeypatch.setattr(cholesky, "factorise", lambda *a: factors.append(factorise(*a)))
    is_in, ridge = np.arange(900) < 700, np.full(900, 1e-4)
    for _ in range(5):
        rows = np.flatnonzero(is_in)
        right = random.normal(size=(len(rows), 2))
        expected = np.linalg.solve(K[np.ix_(rows, rows)] + np.diag(ridge[rows]), right)
        np.testing.assert_allclose(system.solve(rows, ridge[rows], right), expected, atol=1e-3)
        is_in[random.choice(900, 20)] ^= True
        ridge[random.choice(900, 3)] /= 2
    assert len(factors) == 1


def test_the_factor_does_not_depend_on_the_threads():
    X = blobs(1300)[0]
    K = gram(X, X) + np.eye(1300)
    one, two = K.copy(), K.copy()
    cholesky.factorise(one, ThreadPool(1))
    with ThreadPool(2) as pool:
        cholesky.factorise(two, pool)
    np.testing.assert_allclose(np.tril(one), np.linalg.cholesky(K), atol=1e-12)
    np.testing.assert_allclose(one, two, atol=1e-14)


def test_a_huge_cost_on_noisy_labels_takes_few_steps():
    X, y = blobs(2000, 8)
    model = SVC(C=1e6, gamma=0.004, max_iter=600_000).fit(X, y)
    K = gram(X, X, gamma=0.004)
    assert svc_certificate(model, K, y) == pytest.approx((model.objective_, 0), abs=1e-3, rel=1e-6)
    assert svc_violation(model, K, y) <= 1e-3


def test_so_does_a_regression():
    assert SVR(C=1e4, max_iter=600_000).fit(*wave(1500, 4)).duality_gap_ < 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_a_polynomial_of_one_offset_feature_converges(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(10, 1, (400, 1)), random.integers(2, size=400)
    model, signs = SVC(kernel="poly", degree=4, C=100).fit(X, y), 2.0 * y - 1
    feature = (model._gamma * X**2) ** 2  # The kernel's only one.
    feature = (feature - feature.mean()) / 1e3
    G = np.r_[-np.c_[signs[:, None] * np.c_[feature, np.ones(400)], np.eye(400)], -np.eye(402)[2:]]
    P, q = np.diag(np.r_[1e-6, np.zeros(401)]), np.r_[0, 0, np.full(400, 100.0)]
    minimum, _ = quadratic_program(P, q, np.empty((0, 402)), [], G, np.repeat([-1.0, 0], 400))
    assert model.objective_ == pytest.approx(minimum, rel=1e-3)


def test_a_nu_that_leaves_no_margin_is_given_up_soon():
    X, y = blobs(1500, 2, spread=2)
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        assert NuSVC(nu=0.1).fit(X, y).n_iter_[0] < 400_000


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (load_iris, {"kernel": "poly", "gamma": 1, "C": 10, "multi_class": "weston_watkins"}),
        (load_wine, {"C": 1e4, "multi_class": "crammer_singer"}),
    ],
)
def test_a_multiclass_hinge_on_an_ill_conditioned_kernel(data, settings):
    X, y = data(return_X_y=True)
    model = SVC(**settings, max_iter=200_000).fit(X, y)
    scores, vectors = model.decision_function(X), model.support_vectors_
    losses = np.maximum(1 + scores - scores[np.arange(len(y)), y, None], 0) * (1 - np.eye(3)[y])
    loss = losses.sum() if settings["multi_class"] == "weston_watkins" else losses.max(axis=1).sum()
    K, c = gram(vectors, vectors, model.kernel, model._gamma), model.dual_coef_
    quadratic, own = np.trace(c @ K @ c.T) / 2, c[y[model.support_], np.arange(len(K))].sum()
    assert model.objective_ == pytest.approx(quadratic + model.C * loss, rel=1e-5)
    assert own - quadratic == pytest.approx(model.objective_, rel=1e-3)
