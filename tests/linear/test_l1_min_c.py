"""`l1_min_c`, against scikit-learn's and against the fits that it describes."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm

import maxmargin
from maxmargin import LinearSVC, LogisticRegression, l1_min_c
from tests.oracles import blobs

each_loss = pytest.mark.parametrize("loss", ["squared_hinge", "log"])
# At the last, the intercept is the first weight to leave 0.
each_intercept = pytest.mark.parametrize(
    "intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 50}], ids=str
)


def unbalanced(classes):
    X, y = blobs(60, classes=max(classes, 2))
    y[:15] = 0
    return X * (np.abs(X) > 0.5), np.array(["a", "b", "c"])[y % classes]


def test_the_svm_module_has_every_name_of_scikit_learns():
    assert set(maxmargin.svm.__all__) >= set(sklearn.svm.__all__)
    assert maxmargin.svm.l1_min_c is l1_min_c


@each_loss
@each_intercept
@pytest.mark.parametrize("classes", [1, 2, 3])
@pytest.mark.parametrize(
    "layout", [np.asarray, np.ndarray.tolist, np.float32, np.int8, sp.csr_array, sp.coo_matrix]
)
def test_it_equals_scikit_learns(layout, classes, intercept, loss):
    X, y = unbalanced(classes)
    expected = sklearn.svm.l1_min_c(layout(X), y, loss=loss, **intercept)
    assert l1_min_c(layout(X), y, loss=loss, **intercept) == pytest.approx(expected, rel=1e-12)


@each_loss
@each_intercept
@pytest.mark.parametrize("classes", [2, 3])
def test_the_model_is_all_zeros_just_below_it_and_not_just_above(classes, intercept, loss):
    X, y = unbalanced(classes)
    C = l1_min_c(X, y, loss=loss, **intercept)
    model = LogisticRegression(l1_ratio=1, solver="liblinear") if loss == "log" else LinearSVC("l1")
    for factor in 0.999, 1.001:
        model.set_params(C=factor * C, tol=1e-9, **intercept).fit(X, y)
        assert np.append(model.coef_, model.intercept_).any() == (factor > 1)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1], [1]], [0, 1], {}, "Ill-posed.*zero coefficients"),
        ([[0], [1]], [0, 1], {"loss": "hinge"}, "'squared_hinge', 'log'"),
        ([[0], [1]], [0, 1], {"fit_intercept": "yes"}, "'fit_intercept'"),
        ([[0], [1]], [0, 1], {"intercept_scaling": 0}, "'intercept_scaling'"),
        ([[0], [1]], [0, 1, 1], {}, "2 rows, and y has 3"),
        ([[0], [np.nan]], [0, 1], {}, "X contains NaN"),
        ([[0], [1]], [0.5, 1.5], {}, "Unknown label type"),
    ],
)
def test_bad_input_is_named(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        l1_min_c(X, y, **options)
