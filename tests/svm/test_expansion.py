import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import SVC, SVR, OneClassSVM
from maxmargin.svm.multiclass import by_score, by_votes, class_pairs
from tests.oracles import blobs, dense, gram


@given(st.integers(2, 6), st.integers(0, 999))
def test_a_verdict_holds_under_every_error_that_it_allowed_for(classes, seed):
    random, pairs = np.random.default_rng(seed), class_pairs(classes)
    values, errors = random.normal(size=(len(pairs), 200)), random.random(200) / 3
    factors = random.random(len(pairs))
    moved = values + random.choice([-0.99, 0.99], values.shape) * np.outer(factors, errors)
    winners = [[i if v > 0 else j for v, (i, j) in zip(row, pairs, strict=True)] for row in moved.T]
    by_count = np.array([np.bincount(row).argmax() for row in winners])
    for rule, expected in (by_votes, by_count), (by_score, moved.argmax(axis=0)):
        decisions = rule(values, errors, factors)
        assert np.all((decisions == expected) | (decisions == -1))
        assert np.mean(decisions >= 0) > 0.5
        np.testing.assert_array_equal(rule(moved, 0 * errors, factors), expected)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_predict_agrees_with_float64_on_rows_at_the_boundary(container):
    X, y = blobs(1000)
    model = SVC(C=100).fit(X, y)
    side = model.decision_function(X) > 0
    low, high = X[~side][:300], X[side][:300]
    for _ in range(32):
        middle = (low + high) / 2
        above = model.decision_function(middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    assert np.abs(model.decision_function(high)).max() < 1e-7
    assert model.predict(container(high)).all()
    assert not model.predict(container(low)).any()


@pytest.mark.parametrize("rows", [1, 7, 25, 5000])
@pytest.mark.parametrize(("features", "density"), [(5, 1), (1100, 1), (80, 0.1), (2000, 0.01)])
def test_values_match_the_formula_in_batches_of_any_size(features, density, rows):
    random = np.random.default_rng(0)
    X, new = (
        random.normal(size=(n, features)) * (random.random((n, features)) < density)
        for n in (150, rows)
    )
    gamma = 1 / (features * density)
    model = SVR(gamma=gamma, n_jobs=2).fit(X if density == 1 else sp.csr_array(X), X.sum(axis=1))
    expected = gram(new, model.support_vectors_, gamma=gamma) @ dense(model.dual_coef_)[0]
    for batch in new, sp.csr_array(new):
        np.testing.assert_allclose(model.predict(batch), expected + model.intercept_, atol=1e-11)


@pytest.mark.parametrize("size", [1e10, 1e25, 1e100, 1e300])
@pytest.mark.parametrize("rows", [1, 40])
def test_a_far_outlier_gets_the_intercept(size, rows):
    model = OneClassSVM().fit(blobs(400)[0])
    far = np.tile([size, -size, 0, size], (rows, 1))
    np.testing.assert_allclose(model.decision_function(far), model.intercept_[0])
    assert np.all(model.predict(far) == -1)


def test_a_polynomial_that_overflows_float32_is_redone_and_float64_is_refused():
    X, y = blobs(400)
    model = SVC(kernel="poly").fit(X, y)
    expected = model.decision_function(X * 1e20) > 0
    np.testing.assert_array_equal(model.predict(X * 1e20), expected)
    with pytest.raises(ValueError, match="overflows"):
        model.predict(X * 1e200)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_two_billion_features_cost_no_more_than_those_in_use(kernel):
    X, y = blobs(400, 6)
    columns = np.tile(np.arange(6) * 2**28, 400)
    wide = sp.csr_array((X.ravel(), columns, np.arange(401) * 6), shape=(400, 2**31 - 1))
    ours, narrow = (SVC(kernel=kernel, gamma=0.2, tol=1e-7).fit(data, y) for data in (wide, X))
    np.testing.assert_allclose(ours.decision_function(wide), narrow.decision_function(X), atol=1e-5)
