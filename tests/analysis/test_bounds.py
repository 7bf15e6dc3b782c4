import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from maxmargin import SVC, LinearSVC, LogisticRegression
from maxmargin.analysis import generalization, leave_one_out
from tests.oracles import blobs, box_program, gram


def separately(model, X, y, **options):
    return cross_val_predict(model, X, y, cv=LeaveOneOut(), **options)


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
