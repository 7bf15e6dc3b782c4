import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from maxmargin import SVC, SVR, LinearSVC, LogisticRegression, NuSVC, RankSVM
from maxmargin.analysis import generalization, held_out, leave_one_out
from tests.oracles import blobs, box_program, gram, wave


def separately(model, X, y, **options):
    return cross_val_predict(model, X, y, cv=LeaveOneOut(), **options)


@settings(max_examples=15)
@given(
    st.integers(0, 999),
    st.sampled_from([2, 2, 4]),
    st.sampled_from(["linear", "rbf", "poly"]),
    st.sampled_from([0.013, 1.0, 70.0]),
    st.sampled_from([None, "balanced", {0: 2.5}]),
)
def test_it_equals_separate_fits_of_libsvm(seed, classes, kernel, C, class_weight):
    X, y = blobs(31, classes=classes, seed=seed)
    own = {"C": C, "kernel": kernel, "class_weight": class_weight, "tol": 1e-7}
    np.testing.assert_array_equal(leave_one_out(SVC(**own), X, y), separately(svm.SVC(**own), X, y))


@pytest.mark.parametrize("gamma", [0.4, "scale"])
@pytest.mark.parametrize("C", [1e-3, 5])
def test_regression_equals_separate_fits_of_libsvm(gamma, C):
    (X, y), weights = wave(40), 1 + np.arange(40) % 3
    own = {"C": C, "gamma": gamma, "tol": 1e-7}
    expected = separately(svm.SVR(**own), X, y, params={"sample_weight": weights})
    np.testing.assert_allclose(leave_one_out(SVR(**own), X, y, weights), expected, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        SVC(multi_class="ovr", tol=1e-6),
        SVC(break_ties=True, gamma=0.3, tol=1e-6),
        SVC(C=np.inf, gamma=0.3, tol=1e-6),
        SVC(kernel="precomputed", tol=1e-6),
        SVC(kernel=gram, tol=1e-6),
        NuSVC(nu=0.3, tol=1e-6),
        LinearSVC(C=5),
        LogisticRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_machines_equal_their_own_separate_fits(model):
    X, y = blobs(36, classes=3, spread=0.6)
    X, y = gram(X, X) if getattr(model, "kernel", "") == "precomputed" else X, np.array([*"abc"])[y]
    np.testing.assert_array_equal(leave_one_out(model, X, y), separately(model, X, y))
    assert not hasattr(model, "classes_")


def test_many_rows_are_pruned_and_a_sample_of_them_is_right(monkeypatch):
    solved, inner = [], held_out._values_without
    monkeypatch.setattr(held_out, "_values_without", lambda *a: solved.extend(a[2]) or inner(*a))
    X, y = blobs(2100, spread=0.35)
    found = leave_one_out(SVC(gamma=0.5), sp.csr_array(X), y)
    assert 0 < len(solved) < 200
    changed = np.flatnonzero(found != SVC(gamma=0.5).fit(X, y).predict(X))
    assert len(changed)
    for row in (*changed, *solved[:15]):
        peer = svm.SVC(gamma=0.5).fit(np.delete(X, row, 0), np.delete(y, row))
        assert found[row] == peer.predict(X[[row]])[0]


def test_the_only_row_of_a_class_gets_another():
    X, y = blobs(21)
    assert leave_one_out(SVC(), X, 1 * (np.arange(21) == 4)).tolist() == [0] * 21
    y[4] = 2
    np.testing.assert_array_equal(leave_one_out(SVC(), X, y), separately(svm.SVC(), X, y))


def test_what_it_cannot_do_is_said():
    X, y = blobs(30)
    with pytest.raises(ValueError, match="not rank"):
        leave_one_out(RankSVM(), X, y)
    with pytest.warns(ConvergenceWarning):
        leave_one_out(SVC(max_iter=2), X, y)


@settings(max_examples=80)
@given(
    st.integers(0, 9999),
    st.integers(6, 25),
    st.sampled_from([2, 2, 2, 3]),
    st.sampled_from(["linear", "rbf", "poly"]),
    st.sampled_from([1e-3, 0.05, 1.0, 30.0, 1e3]),
    st.sampled_from([0.2, 1.0]),
    st.booleans(),
)
def test_no_bound_is_below_the_leave_one_out_error(
    seed, rows, classes, kernel, C, spread, weighted
):
    X, y = blobs(rows, 3, classes, seed, spread)
    weights = np.random.default_rng(seed).uniform(0.2, 3, rows) if weighted else np.ones(rows)
    own = {"C": C, "kernel": kernel, "gamma": 0.3, "tol": 1e-7}
    record = generalization(SVC(**own).fit(X, y, weights), X, y, weights)
    found = separately(svm.SVC(**own), X, y, params={"sample_weight": weights})
    bounds = record.support_vector_bound, record.xi_alpha_error, record.radius_margin_bound
    assert min(bounds) >= np.mean(found != y) - 1e-12
    assert record.xi_alpha_error <= record.support_vector_bound
    if classes == 2:
        assert record.xi_alpha_recall <= np.mean(found[y == 1]) + 1e-12
        assert record.xi_alpha_precision <= (y @ found) / max(found.sum(), 1) + 1e-12


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_radius_margin_and_capacity_match_their_definitions(kernel):
    X, y = blobs(400, 30, spread=0.1)
    K, model = gram(X, X, kernel, 0.05), SVC(C=np.inf, kernel=kernel, gamma=0.05, tol=1e-8)
    record = generalization(model.fit(X + 50, y), X + 50, y, confidence=0.9)
    square = -box_program(2 * K, -K.diagonal(), np.ones(400), 1, np.ones(400))[0]
    assert square * (1 - 1e-8) <= record.radius**2 <= square * (1 + 1e-5)
    ratio = square * 2 * model.objective_
    assert record.margin == pytest.approx((2 * model.objective_) ** -0.5)
    assert record.radius_margin_bound == pytest.approx(4 * ratio / 400, rel=1e-4)
    assert record.vc_dimension == (h := np.ceil(ratio) + 1)
    assert record.risk_bound == pytest.approx(
        np.sqrt((h * (np.log(800 / h) + 1) + np.log(40)) / 400)
    )
    assert record.support_vector_bound == len(model.support_) / 400
    assert "vacuous" not in str(record)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_span_estimate_is_near_the_truth_where_the_training_error_is_not(classes):
    X, y = blobs(300, classes=classes)
    model = SVC(C=10, gamma=1).fit(X, y)
    record, error = generalization(model, X, y), np.mean(leave_one_out(model, X, y) != y)
    assert record.training_error + 0.1 < error == pytest.approx(record.span_estimate, abs=0.05)
    assert (
        "vacuous" in next(f for f in record.findings() if f.title == "Radius-margin bound").meaning
    )
    assert {f.kind for f in generalization(model, X, y, rho=1).findings() if "ξα" in f.title} == {
        "estimate"
    }


def test_linear_models_get_what_holds_for_them():
    X, y = blobs(80, spread=0.5)
    record = generalization(LinearSVC().fit(X, y), X, y)
    assert 1 > record.support_vector_bound >= np.mean(separately(svm.LinearSVC(), X, y) != y)
    assert (record.vc_dimension, record.xi_alpha_error) == (5, None)
    assert generalization(LogisticRegression().fit(X, y), X, y).support_vector_bound is None


def test_other_rows_than_the_training_ones_are_refused():
    X, y = blobs(60)
    model, weighted = SVC().fit(X, y), SVC().fit(X, y, np.full(60, 3))
    for own, rows, labels in [
        (model, X[1:], y[1:]),
        (model, X + 1, y),
        (model, X, 1 - y),
        (weighted, X, y),
    ]:
        with pytest.raises(ValueError, match="that trained"):
            generalization(own, rows, labels)
    with pytest.raises(ValueError, match="indefinite"):
        generalization(SVC(kernel="sigmoid").fit(X, y), X, y)
