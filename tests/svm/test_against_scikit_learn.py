import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.multiclass import OneVsRestClassifier

import maxmargin
from tests.oracles import blobs, dense, gram, wave

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def problem(name, classes=3):
    X, y = wave(450) if name.endswith("R") else blobs(450, classes=classes, spread=0.6)
    return np.where(np.abs(X) < 0.3, 0, X) + (name == "OneClassSVM"), y


def both(name, X, y, weights=None, **settings):
    return (
        getattr(library, name)(tol=1e-6, **settings).fit(X, y, sample_weight=weights)
        for library in (maxmargin, svm)
    )


def values(model, X):
    if hasattr(model, "decision_function_shape"):
        model.decision_function_shape = "ovo"
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, np.float32])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("name", NAMES)
def test_decision_values(name, kernel, container):
    X, y = problem(name)
    X, weights = container(X), np.random.default_rng(0).uniform(0.5, 2, len(y))
    # With this γ the sigmoid is nearly linear, and so nearly definite: the optimum is unique.
    gamma = 0.01 if kernel == "sigmoid" else "scale"
    nu = {"nu": 0.7} if name == "NuSVC" else {}
    ours, theirs = both(name, X, y, weights, kernel=kernel, gamma=gamma, **nu)
    np.testing.assert_allclose(values(ours, X), values(theirs, X), atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_attributes(name, classes, container):
    X, y = wave(450) if name.endswith("R") else blobs(450, classes=classes)
    ours, theirs = both(name, container(X), y, gamma=3)
    for attribute in [a for a in vars(theirs) if a.endswith("_") and a[0] != "_"] + ["n_support_"]:
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert np.shape(mine) == np.shape(expected), attribute
        assert sp.issparse(mine) == sp.issparse(expected), attribute
        if attribute != "n_iter_":
            np.testing.assert_allclose(dense(mine), dense(expected), atol=2e-3, err_msg=attribute)
    several = classes > 2 and name.endswith("C")
    assert np.shape(ours.objective_) == np.shape(ours.duality_gap_) == ((6,) if several else ())
    assert ours.converged_ is True


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_linear_weights(name, classes, container):
    X, y = problem(name, classes)
    ours, theirs = both(
        name, container(X), y, kernel="linear", **{"nu": 0.7} if "Nu" in name else {}
    )
    np.testing.assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=1e-3)
    assert sp.issparse(ours.coef_) == sp.issparse(theirs.coef_)


@pytest.mark.parametrize("name", NAMES)
def test_defaults(name):
    ours, theirs = (getattr(library, name)().get_params() for library in (maxmargin, svm))
    built_from_theirs = getattr(maxmargin, name)(**theirs).fit(*problem(name))
    assert not hasattr(built_from_theirs, "predict_proba")
    theirs.pop("probability", None)
    assert theirs.items() <= ours.items()


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 4.0, "c": 0.3}])
@pytest.mark.parametrize("break_ties", [False, True])
def test_weighted_text_classes(class_weight, break_ties):
    X, y = blobs(500, classes=5)
    labels = np.array(list("cbaad"))[y]
    ours, theirs = both("SVC", X, labels, class_weight=class_weight, break_ties=break_ties)
    np.testing.assert_array_equal(ours.class_weight_, theirs.class_weight_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("form", ["precomputed", "callable", "callable in blocks"])
@pytest.mark.parametrize("name", NAMES)
def test_given_kernels(name, form):
    X, y = problem(name)
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return gram(A, B, gamma=0.5)

    data, new = (kernel(X, X), kernel(X[:90], X)) if form == "precomputed" else (X, X[:90])
    settings = {"kernel": form if form == "precomputed" else kernel, "tol": 1e-6}
    cache_size = 0.3 if form == "callable in blocks" else 200
    ours = getattr(maxmargin, name)(cache_size=cache_size, **settings).fit(data, y)
    assert ((450, 450) in shapes) == (form != "callable in blocks")
    theirs = getattr(svm, name)(**settings).fit(data, y)
    np.testing.assert_allclose(values(ours, new), values(theirs, new), atol=1e-3)
    assert np.max(ours.duality_gap_) < 1e-5


@pytest.mark.parametrize("features", [4, 150])
def test_one_against_rest(features):
    X, y = blobs(600, features, classes=4)
    ours = maxmargin.SVC(multi_class="ovr", tol=1e-6).fit(X, y)
    theirs = OneVsRestClassifier(svm.SVC(tol=1e-6)).fit(X, y)
    expected = theirs.decision_function(X)
    by_hand = gram(X, ours.support_vectors_, gamma=ours._gamma) @ ours.dual_coef_.T
    np.testing.assert_allclose(ours.decision_function(X), expected, atol=1e-3)
    np.testing.assert_allclose(by_hand + ours.intercept_, expected, atol=1e-3)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
