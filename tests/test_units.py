"""In any units, a linear, structured or ranking fit that converges is within 1% of the optimum.

Objectives are computed again from the public attributes, in extended precision.
"""

import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from maxmargin import LinearSVC, LinearSVR, Multiclass, RankSVM, StructuredSVM
from tests.linear import oracle
from tests.ranking import cases as ranking

seeds, shapes = st.integers(0, 10_000), st.sampled_from([(24, 3), (12, 20)])
decades = st.integers(-20, 20)
hardness = st.integers(-8, 16)
"""The decades of C, for features and targets of size 1."""


def rows(seed, shape):
    """Features, targets and three classes."""
    random = np.random.default_rng(seed)
    X = random.normal(size=shape)
    y = X[:, 0] + random.normal(size=len(X))
    return X, y, y.argsort().argsort() * 3 // len(y)


def fitted(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert [each.category for each in caught] == [ConvergenceWarning] * (not model.converged_)
    return model


def assert_certified(model, objective, least):
    """`least` is the objective of another solver's model, so no dual bound exceeds it."""
    bound = model.objective_ * (1 - model.duality_gap_)
    assert bound <= least * (1 + 1e-3)
    if model.converged_:
        assert model.duality_gap_ <= 0.01
        assert bound >= 0.99 * objective


def least(minimum, hard):
    """A conic solver needs a moderate C. The optimum is concave in C, which bounds the others."""
    moderate = int(np.clip(hard, -1, 3))
    return minimum(10.0**moderate) * 10.0 ** max(hard - moderate, 0)


def exact(*arrays):
    return [np.asarray(array, np.longdouble) for array in arrays]


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "crammer_singer"])
@given(seeds, shapes, decades, hardness)
@example(0, (12, 20), 3, 14)
@example(1, (12, 20), 3, 15)
def test_linear_classifiers(loss, seed, shape, size, hard):
    (X, _, y), unit = rows(seed, shape), 10.0**size
    options = {"multi_class": loss} if loss in oracle.JOINT else {"loss": loss}
    y, C = y if loss in oracle.JOINT else np.where(y > 0, 1, -1), 10.0**hard / unit**2
    model = LinearSVC(C=C, penalize_intercept=False, max_iter=100, **options)
    fitted(model, unit * X, y)
    wide, coef, intercept = exact(unit * X, model.coef_, model.intercept_)
    objective = oracle.objective(loss, wide, y, C, coef, intercept)
    assert_certified(
        model, objective, least(lambda c: oracle.minimum(loss, X, y, c), hard) / unit**2
    )


@given(seeds, shapes, decades, decades, hardness)
@example(0, (12, 20), 3, 0, 15)
def test_linear_regression(seed, shape, size, target_size, hard):
    (X, y, _), unit, target_unit = rows(seed, shape), 10.0**size, 10.0**target_size
    C, loss = 10.0**hard * target_unit / unit**2, "epsilon_insensitive"
    model = LinearSVR(C=C, penalize_intercept=False, max_iter=100)
    fitted(model, unit * X, target_unit * y)
    wide, coef, intercept = exact(unit * X, model.coef_, model.intercept_)
    objective = oracle.objective(loss, wide, target_unit * y, C, coef, intercept)
    best = least(lambda c: oracle.minimum(loss, X, y, c), hard) * (target_unit / unit) ** 2
    assert_certified(model, objective, best)


@given(seeds, shapes, decades, decades, hardness)
@example(0, (12, 20), 3, 0, 16)
def test_structured(seed, shape, size, loss_size, hard):
    (X, _, y), unit, delta = rows(seed, shape), 10.0**size, 10.0**loss_size
    C, loss = 10.0**hard * delta / unit**2, "crammer_singer"
    model = fitted(StructuredSVM(Multiclass(delta), C, max_iter=8), unit * X, y)
    wide, coef = exact(unit * X, model.coef_)
    objective = oracle.objective(loss, wide, y, C, coef, 0, delta=delta)
    best = least(lambda c: oracle.minimum(loss, X, y, c, bias=0), hard) * (delta / unit) ** 2
    assert_certified(model, objective, best)


@given(seeds, shapes, decades, hardness)
def test_ranking(seed, shape, size, hard):
    (X, _, y), unit = rows(seed, shape), 10.0**size
    C, D = 10.0**hard / unit**2, ranking.differences(y, 0 * y)[0]
    model = fitted(RankSVM(C, max_iter=100), unit * X, y)
    wide, w = exact(unit * X, model.coef_)
    objective = w @ w / 2 + C * np.maximum(0, 1 - D.toarray() @ wide @ w).sum()
    assert_certified(model, objective, least(lambda c: ranking.optimum(X, D, c)[0], hard) / unit**2)


def test_separable_rows_converge_under_a_huge_cost():
    X, y, _ = rows(0, (12, 20))
    model = LinearSVC(loss="hinge", C=1e14).fit(X, y > 0)
    assert (np.sign(y) * model.decision_function(X)).min() > 1


def test_an_objective_that_underflows_proves_nothing():
    X, y, _ = rows(0, (24, 3))
    with pytest.warns(ConvergenceWarning, match="y is so small"):
        model = LinearSVR(loss="squared_epsilon_insensitive").fit(X, 1e-170 * y)
    assert not model.converged_
    assert LinearSVR(penalize_intercept=False).fit(X, 0 * y + 5).converged_


def test_a_kernel_that_rounding_makes_singular_gives_a_warning():
    X, _, y = rows(22, (12, 2))
    with pytest.warns(ConvergenceWarning):
        RankSVM(100, kernel="poly", max_iter=60).fit(X + 1e9, y)
