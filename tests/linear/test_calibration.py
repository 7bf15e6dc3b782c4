import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.svm import LinearSVC as Peer

from maxmargin import LinearSVC, load, save
from tests.oracles import blobs


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_probabilities_are_those_of_scikit_learns_calibration(classes, form, tmp_path):
    X, y = blobs(1500, classes=classes)
    model = LinearSVC(probability=True, random_state=0).fit(form(X), names := y.astype(str))
    expected = CalibratedClassifierCV(Peer(), ensemble=False).fit(X, names).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=0.02)
    np.testing.assert_array_equal(model.coef_, LinearSVC().fit(form(X), y).coef_)
    save(model, tmp_path / "model")
    logarithms = load(tmp_path / "model").predict_log_proba(X)
    np.testing.assert_allclose(logarithms, np.log(model.predict_proba(X)), atol=1e-12)


def test_labels_that_were_only_memorised_stay_doubtful():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 500)), np.arange(200) % 2
    model = LinearSVC(probability=True, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert np.abs(model.predict_proba(random.normal(size=X.shape)) - 0.5).mean() < 0.1


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_a_class_of_one_row_or_of_no_weight(multi_class):
    X, y = blobs(61, classes=3)
    y[-1] = 3
    model = LinearSVC(probability=True, multi_class=multi_class, class_weight={0: 0.0})
    probabilities = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[:, 0].any()
    assert 0 < probabilities[:, 3].mean() < 0.2


def test_a_fit_without_time_says_so_and_still_has_probabilities():
    X, y = blobs(3000, 30)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LinearSVC(probability=True, max_time=1e-6).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_probabilities_must_be_asked_for():
    model = LinearSVC().fit(*blobs(20))
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(blobs(20)[0])
