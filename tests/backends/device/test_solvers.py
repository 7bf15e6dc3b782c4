"""A device's fits against the CPU's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import maxmargin as mm
from benchmarks.device import excess
from maxmargin.backends.device.design import DeviceDesign
from maxmargin.kernels.functions import KERNELS
from maxmargin.svm.solver import decomposition
from tests.backends.device.simulated import assert_predicts_as_on_the_host, compared, moved
from tests.oracles import blobs, gram, svc_certificate, svc_violation, wave

ROWS = 400


def test_the_simulated_device_refuses_numpy():
    with pytest.raises(RuntimeError, match="device1"):
        np.asarray(moved([1.0]))


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (mm.SVC(probability=True, random_state=0), 2),
        (mm.SVC(class_weight={0: 3}, break_ties=True), 4),
        (mm.SVC(multi_class="ovr"), 3),
        (mm.SVC(multi_class="weston_watkins"), 3),
        (mm.SVC(fit_intercept=False), 2),
        (mm.SVC(C=np.inf, gamma=3), 2),
        (mm.SVC(kernel="linear", C=1e3), 2),
        (mm.NuSVC(nu=0.6), 2),
        (mm.OneClassSVM(nu=0.2, probability=True), 2),
        (mm.SVDD(nu=0.2, kernel="poly"), 2),
        (mm.LinearSVC(probability=True, random_state=0), 3),
        (mm.LinearSVC(loss="hinge", penalize_intercept=False), 2),
        (mm.LinearSVC(multi_class="crammer_singer"), 3),
        (mm.LogisticRegression(), 2),
        (mm.LogisticRegression(), 5),
        (mm.LinearClassifier(reg=0.01), 3),
    ],
    ids=repr,
)
def test_classes_and_outliers(model, classes, small_blocks):
    X, y = blobs(ROWS, classes=classes)
    weights = np.random.default_rng(0).integers(0, 12, ROWS) / 6
    ours, theirs = compared(model, X, y, sample_weight=weights)
    assert_predicts_as_on_the_host(ours, X[:50] + 0.1)
    if hasattr(ours, "predict_proba"):
        assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.01


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (mm.SVR(), 1),
        (mm.SVR(quantile=0.8), 1),
        (mm.SVR(epsilon="scale"), 2),
        (mm.NuSVR(), 1),
        (mm.LinearSVR(), 1),
        (mm.LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False), 1),
    ],
    ids=repr,
)
def test_regression(model, targets, small_blocks):
    X, y = wave(ROWS)
    ours, _ = compared(model, X, y if targets == 1 else np.column_stack([y, 9 * X[:, 1]]))
    assert_predicts_as_on_the_host(ours, X[:50] + 0.1)


@pytest.mark.parametrize("kernel", [name for name, k in KERNELS.items() if not k.is_given])
def test_every_kernel_in_many_tiles(kernel, little_memory):
    X, y = blobs(150)
    X, model = np.maximum(X, 0), mm.SVC(kernel=kernel, gamma=0.05, coef0=0.5, tol=1e-6)
    X[0] = 0
    ours, theirs = model.fit(moved(X), y), mm.SVC(**model.get_params()).fit(X, y)
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=1e-5)
    assert_predicts_as_on_the_host(ours, X)


@pytest.mark.parametrize("model", [mm.LinearSVC(), mm.LogisticRegression(C=0.1)], ids=repr)
def test_wide_rows_take_conjugate_gradients_over_two_tiles(model, little_memory, monkeypatch):
    calls, product = [], DeviceDesign.add_hessian_product
    monkeypatch.setattr(
        DeviceDesign, "add_hessian_product", lambda *given: calls.append(1) or product(*given)
    )
    compared(model, *blobs(12, features=600, classes=3))
    assert calls


def test_the_certificate_is_true_of_the_float64_problem():
    X, y = blobs(2200, features=6)
    X = X.astype(np.float32)
    model, K = mm.SVC(C=3, gamma=0.2).fit(moved(X), y), gram(X, X, gamma=0.2)
    objective, gap = svc_certificate(model, K, y)
    assert model.objective_ == pytest.approx(objective, rel=1e-6)
    assert model.duality_gap_ == pytest.approx(gap, abs=1e-6)
    assert svc_violation(model, K, y) <= model.tol


@settings(max_examples=8)
@given(
    st.sampled_from([mm.SVC, mm.SVR]),
    st.sampled_from(["rbf", "linear"]),
    st.integers(-3, 4),
    st.integers(-3, 5),
    st.sampled_from([0, 1e4]),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 99),
)
def test_any_scale_gives_the_cpus_objective(machine, kernel, cost, width, offset, dtype, seed):
    X, y = blobs(340, features=3, seed=seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("maxmargin.backends.device.gram._ONE_BLOCK", 320)
        model = machine(C=10.0**cost, kernel=kernel, gamma=10.0**width)
        compared(model, (X + offset).astype(dtype), y)


def test_newtons_method_takes_over_a_gradient_on_the_device(small_blocks, monkeypatch):
    calls, newton = [], decomposition.Decomposition._use_newton
    monkeypatch.setattr(
        decomposition.Decomposition,
        "_use_newton",
        lambda self: calls.append(type(self.active).__name__) or newton(self),
    )
    compared(mm.SVC(C=1e6, gamma=0.05), *blobs(ROWS))
    assert "ResidentSet" in calls


@pytest.mark.parametrize("scoring", ["f1_macro", lambda m, X, y: m.score(X[:, :] * 1.0, y)])
def test_a_search_scores_as_on_the_cpu(scoring):
    X, y = blobs(150, classes=3)
    ours, theirs = compared(mm.SVCCV([1e-2, 1], 2, cv=2, scoring=scoring, tol=1e-5), X, y)
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-9)
    assert ours.score(moved(X), moved(y)) == ours.score(X, y)
    assert_predicts_as_on_the_host(ours, X)


def test_a_search_whose_gradient_stays_on_the_device(small_blocks, monkeypatch):
    monkeypatch.setattr("maxmargin.svm.warm_start.WarmStart.hold_matrix", lambda *_: None)
    ours, theirs = compared(mm.SVRCV([0.1, 1], ["scale"], cv=2), *wave(ROWS))
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_a_checkpoint_of_a_device_resumes_on_the_cpu(small_blocks, tmp_path):
    X, y = blobs(ROWS)
    model, whole = mm.SVC(max_iter=150, checkpoint=tmp_path / "fit"), mm.SVC().fit(X, y)
    with pytest.warns(ConvergenceWarning):
        model.fit(moved(X), y)
    assert whole.objective_ < model.objective_ < 2 * whole.objective_
    assert excess(model, whole) <= 1
    before = model.objective_ * (1 - model.duality_gap_)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=1).fit(X, y)
    assert model.objective_ * (1 - model.duality_gap_) >= before * (1 - 1e-6)


def test_a_fit_that_runs_out_of_time_has_a_true_certificate(small_blocks):
    X, y = blobs(1200)
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        model = mm.SVC(max_time=1e-9).fit(moved(X), y)
    assert "approximation" not in str(caught[0].message)
    assert excess(model, mm.SVC().fit(X, y)) <= 1


def test_many_classes_predict_through_sparse_coefficients(little_memory):
    X, y = blobs(120, classes=13)
    assert_predicts_as_on_the_host(mm.SVC().fit(X, y), X)
