import numpy as np
import pytest
from sklearn import svm

import maxmargin
from maxmargin.svm import formulations
from tests.oracles import blobs, gram, svc_certificate, wave


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_fifty_rows_give_libsvms_function_without_decomposition(name, monkeypatch):
    monkeypatch.setattr(formulations, "Decomposition", None)
    X, y = wave(50) if "SVR" in name else blobs(50)
    weights = np.random.default_rng(0).uniform(0.5, 2, 50)
    models = [getattr(each, name)(tol=1e-6).fit(X, y, weights) for each in (maxmargin, svm)]
    ours, theirs = (getattr(each, "decision_function", each.predict)(X) for each in models)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("C", [0.01, 10, 1e5])
def test_the_certificate_is_true_whichever_solver_finishes(C):
    X, y = blobs(80, 2)
    model = maxmargin.SVC(C=C, gamma=0.5).fit(X, y)
    primal, gap = svc_certificate(model, gram(X, X, gamma=0.5), y)
    assert model.objective_ == pytest.approx(primal, rel=1e-7)
    assert gap <= model.duality_gap_ + 1e-7 <= 1.001e-3


@pytest.mark.parametrize("labels", [[-1.0, 1.0], [False, True], ["no", "yes"], [3, 200]])
def test_plain_labels_keep_their_type(labels):
    X, y = blobs(30)
    model = maxmargin.SVC().fit(X, np.array(labels)[y])
    assert model.classes_.dtype == np.array(labels).dtype
    np.testing.assert_array_equal(
        model.predict(X), np.array(labels)[maxmargin.SVC().fit(X, y).predict(X)]
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("SVC", 0.5, "Unknown label"), ("SVC", np.nan, "NaN"), ("SVR", np.inf, "infinity")],
)
def test_other_targets_are_still_checked(name, value, message):
    X, y = blobs(30)
    with pytest.raises(ValueError, match=message):
        getattr(maxmargin, name)().fit(X, np.append(y[1:], value))


@pytest.mark.parametrize("classes", [2, 4])
def test_a_thin_margin_is_resolved_without_decomposition(classes, monkeypatch):
    monkeypatch.setattr(formulations, "Decomposition", None)
    X, y = blobs(160, 12, classes=classes, spread=3)
    model = maxmargin.NuSVC(nu=0.1, gamma=1e-4, decision_function_shape="ovo").fit(X, y)
    assert np.abs(model.dual_coef_).max() > 1e4  # It is the reciprocal of the margin.
    values = model.decision_function(X).reshape(len(X), -1)[:, 0] * (1 if classes == 2 else -1)
    margins, c = np.where(y == 1, values, -values), np.zeros(len(X))
    c[model.support_] = np.abs(model.dual_coef_[0])
    margins, c = margins[y < 2], c[y < 2]
    assert margins[c < c.sum() / (0.1 * len(c)) * (1 - 1e-9)].min() > 0.98
    assert margins[c > 0].max() < 1.02
