import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from maxmargin import SVC, SVR, LinearSVC, LogisticRegression, NuSVC, RankSVM
from maxmargin.analysis import held_out, leave_one_out
from tests.oracles import blobs, gram, wave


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
