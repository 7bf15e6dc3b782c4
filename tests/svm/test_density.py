import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from maxmargin import OneClassSVM, load
from maxmargin.svm.density import density_marks
from tests.oracles import blobs

X = blobs(203)[0]


def test_each_side_is_divided_into_five():
    values = np.concatenate([np.arange(-10.0, 0), np.arange(1.0, 21)])
    edges = np.array([-10, -8, -6, -4, -2, 0, 4, 8, 12, 16, 20])
    marks = density_marks(values[::-1], np.ones(30), pytest.fail)
    np.testing.assert_array_equal(marks, (edges[1:] + edges[:-1]) / 2)


def test_a_weight_counts_a_row_that_often():
    values, counts = X[:, 0], 1 + np.arange(len(X)) % 3
    repeated = density_marks(values.repeat(counts), np.ones(counts.sum()), pytest.fail)
    np.testing.assert_array_equal(density_marks(values, 1.0 * counts, pytest.fail), repeated)


def test_probabilities_are_those_of_libsvm(tmp_path):
    svmutil = pytest.importorskip("libsvm.svmutil")
    theirs = svmutil.svm_train(np.ones(len(X)), X, "-s 2 -n 0.3 -g 0.2 -b 1 -e 1e-9 -q")
    new = 1.3 * blobs(300, seed=1)[0]
    expected = np.array(svmutil.svm_predict([], new, theirs, "-b 1 -q")[2])[:, ::-1]
    assert len(np.unique(expected[:, 0])) == 11
    svmutil.svm_save_model(str(tmp_path / "model"), theirs)
    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(new), expected)
    # Which side the rows on the margin fall on is a matter of rounding in LIBSVM.
    ours = OneClassSVM(nu=0.3, gamma=0.2, probability=True).fit(X).predict_proba(new)
    assert np.abs(ours - expected).max() < 0.11
    assert np.isclose(ours, expected).mean() > 0.85


@pytest.mark.parametrize("approximation", [None, "cells", "nystroem"])
def test_probabilities_rise_with_the_decision_value(approximation):
    model = OneClassSVM(nu=0.3, gamma=0.1, probability=True, approximation=approximation).fit(X)
    values, (outlier, inlier) = model.decision_function(X), model.predict_proba(X).T
    assert (np.diff(inlier[values.argsort()]) >= 0).all()
    assert inlier[values < 0].max() == inlier[values > 0].min() == 0.5
    np.testing.assert_allclose(outlier + inlier, 1)


def test_too_few_outliers_give_a_warning():
    with pytest.warns(UserWarning, match="training rows are outliers"):
        model = OneClassSVM(nu=0.005, probability=True).fit(X)
    assert model.predict_proba(X[:1] + 50).tolist() == [[0.999, 0.001]]


def test_probabilities_must_be_asked_for():
    model = OneClassSVM().fit(X)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
