"""A narrow kernel: skipped tiles, neighbouring working sets, and the same certificate."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import maxmargin
from maxmargin import SVC, SVCCV
from maxmargin._core.threads import ThreadPool
from maxmargin.kernels import locality
from maxmargin.kernels.functions import RBF, Laplacian
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.locality import LocalPlan, localised, neighbourhood_order
from maxmargin.kernels.plan import KernelPlan
from maxmargin.svm.solver.neighbours import NeighbourSelector
from tests.oracles import blobs, gram, svc_certificate, svc_violation

ROWS, GAMMA = 3000, 60.0


def table(rows=ROWS, seed=0):
    """Two measurements and a one-hot category. At `GAMMA`, the categories hardly interact."""
    random = np.random.default_rng(seed)
    X = np.c_[random.random((rows, 2)), np.eye(6)[random.integers(6, size=rows)]]
    target = np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]) + 0.3 * random.normal(size=rows)
    return X, target


@pytest.fixture
def rounds(monkeypatch):
    """Makes `ROWS` many, and lists the rounds that chose neighbours."""
    monkeypatch.setattr(locality, "MANY_ROWS", 1000)
    monkeypatch.setattr("maxmargin.svm.solver.selection._ALL_FREE", 100)
    monkeypatch.setattr("maxmargin.svm.solver.cached_rounds._MOST_ROWS", 0)
    calls, choose = [], NeighbourSelector._among_many_free
    monkeypatch.setattr(
        NeighbourSelector, "_among_many_free", lambda *a: calls.append(1) or choose(*a)
    )
    return calls


@given(
    st.sampled_from([RBF, Laplacian]),
    st.integers(-1, 4),
    st.sampled_from([0, 1e4]),
    st.integers(0, 99),
)
def test_a_product_is_within_its_error_bound(kernel, exponent, offset, seed):
    X, gamma = table(700, seed)[0] + offset, 10.0**exponent
    plan, rows = LocalPlan(KernelPlan(kernel(gamma, 3, 0.0), X), 1.0, 700), np.arange(700)
    order, c = neighbourhood_order(X, rows), np.random.default_rng(seed).normal(size=700)
    expected, own = (
        gram(X[order], X[order], kernel.name, gamma) @ c,
        Gram(plan, order, ThreadPool(1), 0),
    )
    for exact in (False, True):
        own.set_precision(exact=exact)
        assert (abs(own.product(c, rows) - expected) <= own.errors * abs(c).sum()).all()
    np.testing.assert_allclose(own.product(c, rows), expected, atol=1e-9)


def test_negligible_values_are_skipped():
    X = table()[0]
    X = X[neighbourhood_order(X, np.arange(ROWS))]
    own = Gram(
        LocalPlan(KernelPlan(RBF(25.0, 3, 0.0), X), 1.0, ROWS), np.arange(ROWS), ThreadPool(1), 0
    )
    first = np.eye(1, ROWS)[0]
    line, expected = own.product(first, np.arange(ROWS)), gram(X[:1], X, gamma=25)[0]
    assert (expected > 0).all()
    assert np.mean(line == 0) > 0.4
    assert expected[line == 0].max() < np.finfo(float).eps / 16


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_the_order_is_a_permutation_that_parts_categories(container):
    X, rows = table()[0], np.arange(0, ROWS, 2)
    order = neighbourhood_order(container(X), rows)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(rows)))
    assert np.count_nonzero(np.diff(X[rows[order], 2:].argmax(axis=1))) < 20
    assert len(set(neighbourhood_order(np.ones((500, 2)), np.arange(500)))) == 500


def test_only_a_narrow_kernel_on_many_rows_is_localised():
    X = table(10_000)[0]
    assert localised(KernelPlan(RBF(GAMMA, 3, 0.0), X), len(X)).is_local
    assert not localised(KernelPlan(RBF(GAMMA, 3, 0.0), X), 5000).is_local
    assert not localised(KernelPlan(RBF(1.0, 3, 0.0), X), len(X)).is_local
    cloud = blobs(10_000, 30)[0]  # Its values are tiny, but no box can prove it.
    assert not localised(KernelPlan(RBF(1.0, 3, 0.0), cloud), len(X)).is_local


@pytest.mark.parametrize(
    ("container", "settings"),
    [
        (np.asarray, {}),
        (sp.csr_array, {"n_jobs": 2}),
        (np.asarray, {"C": 1e3}),
        (np.asarray, {"gamma": 1e7}),
        (np.asarray, {"kernel": "laplacian", "gamma": 20}),
    ],
)
def test_the_certificate_is_that_of_the_whole_matrix(rounds, container, settings):
    X, target = table()
    weights = np.random.default_rng(1).choice([0, 1, 1, 1, 1, 3], ROWS)
    model = SVC(**{"C": 10, "gamma": GAMMA} | settings).fit(container(X), target > 0, weights)
    K = gram(X, X, model.kernel, model.gamma)
    primal, gap = svc_certificate(model, K, target > 0, weights)
    assert rounds
    assert model.objective_ == pytest.approx(primal, rel=1e-6)
    assert model.duality_gap_ == pytest.approx(gap, rel=1e-2, abs=1e-7)
    assert svc_violation(model, K, target > 0, weights) <= 1.001e-3


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_machine_agrees_with_scikit_learn(rounds, name):
    X, target = table()
    y = np.digitize(target, [0, 0.9]) if "SVC" in name else target
    settings = {"gamma": 300, "tol": 1e-6} | ({"nu": 0.05} if name == "NuSVC" else {})
    ours, theirs = (getattr(each, name)(**settings).fit(X, y) for each in (maxmargin, svm))
    method, new = "predict" if "SVR" in name else "decision_function", table(300, 1)[0]
    assert rounds
    np.testing.assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), atol=5e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_prediction_skips_tiles_and_keeps_the_rows_in_order(monkeypatch, classes):
    X, target = table(6000)
    model = SVC(gamma=GAMMA, decision_function_shape="ovo")
    model.fit(X[:ROWS], np.digitize(target[:ROWS], [0, 0.6][: classes - 1]))
    parts = np.split(X, 2)
    values = np.concatenate([model.decision_function(part) for part in parts])
    labels = np.concatenate([model.predict(part) for part in parts])
    monkeypatch.setattr(locality, "MANY_ROWS", 1000)
    monkeypatch.setattr(locality, "_MOST_NEAR", 1)
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-9)
    np.testing.assert_array_equal(model.predict(sp.csr_array(X)), labels)
    assert model._current().model.expansion._sums._local is not None


def test_a_checkpoint_does_not_depend_on_the_order(rounds, tmp_path, monkeypatch):
    X, target = table()
    model = SVC(C=10, gamma=GAMMA, checkpoint=tmp_path / "state")
    steps = SVC(C=10, gamma=GAMMA).fit(X, target > 0).n_iter_[0]
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=steps // 2).fit(X, target > 0)
    halfway = model.objective_
    for many in (1000, 10**9):
        monkeypatch.setattr(locality, "MANY_ROWS", many)
        with pytest.warns(ConvergenceWarning):
            model.set_params(max_iter=0).fit(X, target > 0)
        assert model.objective_ == pytest.approx(halfway, rel=1e-5)
    monkeypatch.setattr(locality, "MANY_ROWS", 1000)
    solved = model.set_params(max_iter=-1).fit(X, target > 0).decision_function(X)
    monkeypatch.setattr(locality, "MANY_ROWS", 10**9)
    np.testing.assert_allclose(model.fit(X, target > 0).decision_function(X), solved, atol=1e-9)


def test_a_search_and_probabilities_are_as_without_locality(rounds, monkeypatch):
    X, target = table()

    def results():
        search = SVCCV([1, 10], [GAMMA], cv=2, probability=True, random_state=0).fit(X, target > 0)
        return search.cv_results_["mean_test_score"], search.predict_proba(X)

    scores, probabilities = results()
    assert rounds
    monkeypatch.setattr(locality, "MANY_ROWS", 10**9)
    plain = results()
    np.testing.assert_allclose(scores, plain[0], atol=1e-3)
    np.testing.assert_allclose(probabilities, plain[1], atol=0.03)
