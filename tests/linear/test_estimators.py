"""The linear estimators against the conic solver, scikit-learn, and identities."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SVC, SVR, LinearClassifier, LinearSVC, LinearSVR, LogisticRegression
from tests.linear.oracle import JOINT, minimum, objective
from tests.oracles import blobs, dense, wave

MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge", penalize_intercept=False),
    LinearSVC("l1"),
    LinearSVC(multi_class="weston_watkins"),
    LinearSVC(multi_class="crammer_singer", penalize_intercept=False),
    LinearSVR(epsilon=0.1),
    LogisticRegression(),
    LogisticRegression(l1_ratio=0.5),
    LinearClassifier(reg=1e-2),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
INTERCEPTS = [
    ({"penalize_intercept": False}, None),
    ({"fit_intercept": False}, 0),
    ({"intercept_scaling": 3}, 3),
]


def assert_optimal(model, loss, X, y, cost, **terms):
    value = objective(loss, X, y, cost, model.coef_, model.intercept_, **terms)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert value == pytest.approx(minimum(loss, X, y, cost, **terms), rel=1e-5)
    assert model.converged_
    assert 0 <= model.duality_gap_ <= model.tol


@pytest.mark.parametrize(("settings", "bias"), INTERCEPTS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "l1", *JOINT[:2]])
@pytest.mark.parametrize("C", [0.01, 100])
def test_linear_svc_matches_the_conic_solver(C, loss, settings, bias):
    X, y = blobs(45, classes=3 if loss in JOINT else 2)
    weights, lasso = 1.0 + np.arange(45) % 4, float(loss == "l1")
    key = "multi_class" if loss in JOINT else "penalty" if lasso else "loss"
    model = LinearSVC(C=C, class_weight={1: 2}, **{key: loss}, **settings).fit(X, y, weights)
    cost, targets = C * weights * (1 + (y == 1)), y if loss in JOINT else 2 * y - 1
    loss = "squared_hinge" if lasso else loss
    assert_optimal(model, loss, X, targets, cost, bias=bias, ridge=1 - lasso, lasso=lasso)


@pytest.mark.parametrize(("settings", "bias"), INTERCEPTS)
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_linear_svr_matches_the_conic_solver(epsilon, loss, settings, bias):
    X, y = wave(50)
    model = LinearSVR(C=5, epsilon=epsilon, loss=loss, **settings).fit(X, y + 7)
    assert_optimal(model, loss, X, y + 7, 5, bias=bias, epsilon=epsilon)


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_matches_the_conic_solver(classes, l1_ratio):
    X, y = blobs(48, classes=classes)
    model = LogisticRegression(C=0.7, l1_ratio=l1_ratio).fit(X, y)
    loss, targets = ("logistic", 2 * y - 1) if classes == 2 else ("softmax", y)
    assert_optimal(model, loss, X, targets, 0.7, ridge=1 - l1_ratio, lasso=l1_ratio)


@pytest.mark.parametrize("trick", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", JOINT)
@pytest.mark.filterwarnings("ignore:delta=.* has no effect")
def test_the_textbook_objective_matches_the_conic_solver(loss, classes, trick):
    X, y = blobs(42, classes=classes)
    model = LinearClassifier(loss, reg=0.01, delta=2.5, penalize_intercept=trick).fit(X + 1, y)
    assert model.coef_.shape == (classes, 4)
    assert_optimal(model, loss, X + 1, y, 1 / 42, bias=1 if trick else None, ridge=0.02, delta=2.5)


@pytest.mark.parametrize("loss", JOINT[:2])
def test_for_two_classes_a_multiclass_hinge_is_the_binary_svm_at_twice_the_cost(loss):
    X, y = blobs(80)
    binary = svm.SVC(kernel="linear", C=2 * 0.3, tol=1e-9).fit(X, y)
    textbook = LinearClassifier(loss, reg=1 / (2 * 0.3 * 80), tol=1e-7).fit(X, y)
    # A third class of weight 0 keeps the solver from using this very identity.
    joint = LinearSVC(C=0.3, multi_class=loss, penalize_intercept=False, tol=1e-7)
    joint.fit(np.vstack([X, X[:1]]), [*y, 2], [1] * 80 + [0])
    for model in textbook, joint:
        np.testing.assert_allclose(model.coef_[1] - model.coef_[0], binary.coef_[0], atol=1e-5)
        assert model.intercept_[1] - model.intercept_[0] == pytest.approx(
            binary.intercept_[0], abs=1e-5
        )


@given(st.floats(0.01, 100), st.sampled_from(JOINT[:2]))
def test_delta_and_reg_trade_off_exactly(delta, loss):
    X, y = blobs(60, classes=3)
    unit = LinearClassifier(loss, reg=0.02, tol=1e-7).fit(X, y)
    model = LinearClassifier(loss, reg=0.02 / delta, delta=delta, tol=1e-7).fit(X, y)
    np.testing.assert_allclose(model.coef_ / delta, unit.coef_, atol=1e-6)
    value = objective(
        loss, X, y, 1 / 60, model.coef_, model.intercept_, ridge=0.04 / delta, delta=delta
    )
    assert value == pytest.approx(delta * unit.objective_, rel=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LinearSVC", {}),
        ("LinearSVC", {"loss": "hinge", "class_weight": {0: 3}, "intercept_scaling": 2}),
        ("LinearSVC", {"penalty": "l1", "C": 0.1, "fit_intercept": False}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("LinearSVR", {"epsilon": 0.2}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive", "fit_intercept": False}),
        ("LogisticRegression", {"class_weight": "balanced"}),
        ("LogisticRegression", {"C": np.inf}),
    ],
)
@pytest.mark.filterwarnings("ignore:Setting penalty=None", "ignore:Liblinear failed")
def test_attributes_and_predictions_are_scikit_learns(name, settings, classes):
    X, y = blobs(100, classes=classes, spread=1.5)
    ours = globals()[name](tol=1e-8, **settings).fit(X, y)
    peer = getattr(svm, name, linear_model.LogisticRegression)(tol=1e-9, max_iter=10**5, **settings)
    peer.set_params(random_state=0).fit(X, y)
    X = X + 0.1  # On training rows, the optimum of a hinge ties classes exactly.
    for attribute in ("coef_", "intercept_", "n_iter_"):
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(peer, attribute))
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=2e-4)
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert hasattr(ours, method) == hasattr(peer, method)
        if hasattr(peer, method):
            np.testing.assert_allclose(
                getattr(ours, method)(X), getattr(peer, method)(X), atol=2e-3
            )
    assert ours.get_params().keys() >= peer.get_params().keys() - {"multi_class"}


def test_the_liblinear_solver_keeps_its_penalised_intercept():
    X, y = blobs(100)
    settings = {"solver": "liblinear", "C": 0.05, "tol": 1e-9, "intercept_scaling": 2}
    ours, peer = (
        cls(**settings).fit(X + 2, y)
        for cls in (LogisticRegression, linear_model.LogisticRegression)
    )
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-6)
    X, y = blobs(90, classes=3)
    scores = [
        linear_model.LogisticRegression(**settings).fit(X, y == k).predict_proba(X)[:, 1]
        for k in range(3)
    ]
    np.testing.assert_allclose(
        ours.fit(X, y).predict_proba(X).T, scores / np.sum(scores, axis=0), atol=1e-6
    )


@each_model
@pytest.mark.parametrize("shape", [(4000, 12), (300, 900)])
def test_layout_threads_and_zero_weights_do_not_matter(model, shape):
    X, y = blobs(*shape, classes=3)
    X = X * (np.abs(X) > (0.5 if shape[1] < 100 else 2))
    first = clone(model).set_params(n_jobs=1).fit(X, y)
    padded = sp.csr_array(np.vstack([X, 1e3 + X[:9]])), [*y, *y[1:10]], [1] * len(y) + [0] * 9
    second = clone(model).set_params(n_jobs=3).fit(*padded)
    np.testing.assert_allclose(second.objective_, first.objective_, rtol=1e-4)
    np.testing.assert_allclose(second.predict(sp.csr_array(X[:2])), second.predict(X[:2]))


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("C", [0.01, 100])
def test_many_rows_reach_a_true_certificate(loss, C):
    X, y = blobs(60_000, 10, spread=0.6)
    X = X.astype(np.float32)
    model = LinearSVC(loss=loss, C=C).fit(X, y)
    value = objective(loss, X.astype(float), 2 * y - 1, C, model.coef_, model.intercept_, bias=1)
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    tight = LinearSVC(loss=loss, C=C, tol=1e-9).fit(X, y)
    assert value * (1 - model.duality_gap_) <= tight.objective_ <= value * (1 + 1e-9)
    peer = svm.LinearSVC(C=C, tol=1e-8).fit(X, y)
    assert tight.objective_ <= objective(
        loss, X, 2 * y - 1, C, peer.coef_, peer.intercept_, bias=1
    ) * (1 + 1e-9)


@each_model
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_unscaled_features_converge(model, load):
    assert clone(model).fit(*load(return_X_y=True)).converged_


@each_model
@pytest.mark.parametrize("shape", [(200, 5), (300, 400)])
def test_a_warm_start_saves_work_and_changes_no_answer(model, shape):
    X, y = blobs(*shape, classes=3)
    warm = clone(model).set_params(warm_start=True).fit(X, y)
    assert np.max(warm.fit(X, y).n_iter_) <= 1
    change = {"reg": 0.003} if isinstance(model, LinearClassifier) else {"C": 3}
    for rows, labels in (X, y), (X, np.roll(y, 1)), (X[:90, :4], y[:90] % 2):
        cold = clone(model).set_params(**change).fit(rows, labels)
        warm.set_params(**change).fit(rows, labels)
        np.testing.assert_allclose(warm.objective_, cold.objective_, rtol=1e-4)


@each_model
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_an_early_stop_warns_and_its_gap_is_true(model, limit):
    X, y = blobs(200, classes=3)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        short = clone(model).set_params(**limit).fit(X, y)
    best = clone(model).fit(X, y).objective_
    assert not short.converged_
    assert np.all(
        (short.objective_ * (1 - short.duality_gap_) <= best) & (best <= short.objective_)
    )


@each_model
def test_features_that_overflow_are_named_and_the_weights_stay_finite(model):
    X, y = blobs(60, classes=3)
    with pytest.warns(ConvergenceWarning, match="badly scaled: feature 2"):
        model = clone(model).fit(X * [1, 1, 1e200, 1], y)
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("model", [m for m in MODELS if hasattr(m, "class_weight")], ids=repr)
def test_a_class_of_weight_zero_keeps_its_place(model):
    X, y = blobs(120, classes=4)
    weighted, without = clone(model).fit(X, y, y != 1), clone(model).fit(X[y != 1], y[y != 1])
    np.testing.assert_allclose(weighted.coef_[[0, 2, 3]], without.coef_, atol=1e-5)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(weighted)).predict(X), without.predict(X)
    )


def test_without_a_penalty_there_is_no_gap_and_separable_rows_end():
    X, y = blobs(80, classes=3, spread=0.05)
    model = LogisticRegression(None).fit(np.column_stack([X, X[:, 0], 0 * y]), y)
    assert np.isnan(model.duality_gap_)
    assert model.objective_ < 1e-6


def test_a_lasso_gives_exact_zeros_and_sparse_weights_predict_alike():
    X, y = blobs(80, 200, classes=3)
    model = LogisticRegression(l1_ratio=1, C=0.3).fit(X, y)
    expected = model.predict_proba(X)
    assert 0 < np.count_nonzero(model.coef_) < 100
    np.testing.assert_allclose(model.sparsify().predict_proba(sp.csr_array(X)), expected)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).densify().predict_proba(X), expected
    )


def test_edited_weights_are_the_model():
    X, y = blobs(40)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.array([[1.0, 0, 0, 0]]), np.array([0.5])
    np.testing.assert_allclose(model.decision_function(X), X[:, 0] + 0.5)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        LinearSVC("l1", C=0.1),
        LogisticRegression(),
        SVC(kernel="linear"),
        SVR(kernel="linear"),
    ],
    ids=repr,
)
def test_sparse_rows_are_never_made_dense(model):
    seed = np.random.default_rng(0)
    X = sp.random_array((20_000, 30_000), density=1e-3, format="csr", random_state=seed)
    y = (X @ np.random.default_rng(0).normal(size=30_000) > 0) * 1
    clone(model).fit(X, y)  # The compiler's memory is not the fit's.
    tracemalloc.start()
    try:
        assert clone(model).fit(X, y).converged_
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (4 if hasattr(model, "kernel") else 2) * 12 * X.nnz


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("C", [0.01, 100])
def test_the_linear_kernel_on_many_rows_keeps_its_dual_attributes(C, offset):
    X, y = blobs(6000, 6)
    for model, twin in (
        (SVC(kernel="linear", C=C), LinearSVC(loss="hinge")),
        (SVR(kernel="linear", C=C), LinearSVR(epsilon=0.1)),
    ):
        model.fit(X + offset, y)
        twin.set_params(C=C, tol=1e-9, penalize_intercept=False).fit(X, y)
        coefficients = dense(model.dual_coef_)[0]
        assert model.objective_ == pytest.approx(twin.objective_, rel=1e-5)
        assert abs(coefficients.sum()) < 1e-8 * C
        assert np.abs(coefficients).max() <= C
        np.testing.assert_allclose(coefficients @ X[model.support_], twin.coef_.ravel(), atol=2e-3)
        np.testing.assert_allclose(model.coef_.ravel(), twin.coef_.ravel(), atol=2e-3)
        assert np.max(model.n_iter_) < 3000, "SMO alone takes many times as many steps"


def test_the_linear_kernel_on_many_rows_gives_probabilities():
    X, y = blobs(5000, 6)
    ours = SVC(kernel="linear", probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert np.abs(ours - linear_model.LogisticRegression().fit(X, y).predict_proba(X)).max() < 0.05


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC("l1", "hinge"), "Use loss='squared_hinge'"),
        (LinearSVC(C=np.inf), "'C' parameter must be a finite"),
        (LinearSVC(multi_class="ovo"), "'weston_watkins'"),
        (LinearSVC(class_weight={0: 0}), "same class"),
        (LinearSVR(epsilon=-1), "'epsilon'"),
        (LogisticRegression(l1_ratio=2), "'l1_ratio'"),
        (LinearClassifier(reg=0), "reg > 0"),
        (LinearClassifier(delta=0), "'delta'"),
        (LinearClassifier(learning_rate="fast"), "maxmargin.schedules"),
        (SVC(C=np.inf, multi_class="weston_watkins"), "finite C"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs(20))
