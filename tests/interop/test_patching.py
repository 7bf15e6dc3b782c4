"""`patch_sklearn` and `unpatch_sklearn`."""

import inspect
import pickle
import sys
import warnings
from importlib import import_module

import joblib
import numpy as np
import pytest
import sklearn
from sklearn import calibration, linear_model, svm
from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags

import maxmargin
from maxmargin import from_sklearn, patch_sklearn, to_sklearn, unpatch_sklearn
from maxmargin.interop.originals import MODULES
from tests.oracles import blobs

X, Y = blobs(60, classes=3)
ORIGINALS = {name: getattr(import_module(home), name) for name, home in MODULES.items()}
each_name = pytest.mark.parametrize("name", MODULES)


def current(name):
    return getattr(import_module(MODULES[name]), name)


@pytest.fixture(autouse=True)
def _patched():
    patch_sklearn()
    yield
    unpatch_sklearn()


@each_name
def test_it_fits_as_ours_and_is_an_instance_for_every_importer(name):
    ours, original = getattr(maxmargin, name), ORIGINALS[name]
    model, expected = current(name)().fit(X, Y), ours().fit(X, Y)
    np.testing.assert_array_equal(model.objective_, expected.objective_)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    assert all(isinstance(model, cls) for cls in (ours, original, current(name)))
    assert isinstance(original(), current(name))
    assert isinstance(expected, current(name))
    assert not isinstance(original(), ours)
    assert not isinstance(expected, original)
    assert [other for other in MODULES if isinstance(model, current(other))] == [name]
    tags = get_tags(original())
    tags.target_tags.multi_output = name in ("SVR", "NuSVR")
    assert get_tags(model) == tags
    assert inspect.signature(model.fit) == inspect.signature(expected.fit)


@each_name
def test_it_has_scikit_learns_arguments_and_ours(name):
    model = current(name)(tol=0.01, max_time=50)
    assert repr(clone(model)) == f"{name}(max_time=50, tol=0.01)"
    assert current(name)().get_params().items() >= ORIGINALS[name]().get_params().items()


@each_name
def test_a_model_outlives_the_patch(name, tmp_path):
    model = current(name)().fit(X, Y)
    data = pickle.dumps(model, 0)
    assert f"cmaxmargin.interop\n{name}\n".encode() in data
    unpatch_sklearn()
    maxmargin.save(model, tmp_path / "model.mm")
    copies = pickle.loads(data), maxmargin.load(tmp_path / "model.mm"), clone(model).fit(X, Y)
    for copy in *copies, to_sklearn(model), from_sklearn(model):
        np.testing.assert_allclose(copy.predict(X + 0.1), model.predict(X + 0.1))
    assert type(copies[0]) is type(model)


def test_patching_and_unpatching_twice():
    patched, hooks = svm.SVC, len(sys.meta_path)
    patch_sklearn()
    assert (svm.SVC, len(sys.meta_path)) == (patched, hooks)
    for _ in range(2):
        unpatch_sklearn()
        assert {name: current(name) for name in MODULES} == ORIGINALS
        assert calibration.LinearSVC is ORIGINALS["LinearSVC"]
        assert len(sys.meta_path) == hooks - 1
    patch_sklearn()
    assert svm.SVC is patched


def test_scikit_learns_own_users_of_these_classes():
    folds = calibration.CalibratedClassifierCV(cv=2).fit(X, Y).calibrated_classifiers_
    assert folds[0].estimator.converged_
    assert RFE(svm.SVC(kernel="linear"), n_features_to_select=2).fit(X, Y).estimator_.converged_
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        search = linear_model.LogisticRegressionCV(Cs=2, cv=2).fit(X, Y)
    assert isinstance(search, linear_model.LogisticRegression)
    assert b"maxmargin" not in pickle.dumps((search, ORIGINALS["SVC"]().fit(X, Y)))
    with sklearn.config_context(enable_metadata_routing=True):
        model = svm.SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search = GridSearchCV(model, {"C": [1]}, cv=2).fit(X, Y, sample_weight=Y + 1)
    expected = maxmargin.SVC(C=1).fit(X, Y, Y + 1).objective_
    np.testing.assert_array_equal(search.best_estimator_.objective_, expected)


def test_libraries_can_read_scikit_learns_private_attributes():
    ours, theirs = (cls(tol=1e-7).fit(X, Y == 0) for cls in (svm.SVC, ORIGINALS["SVC"]))
    for name in "_dual_coef_", "_intercept_", "_n_support", "_gamma", "_sparse", "_probA":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
        assert not hasattr(svm.SVC(), name)


def test_a_subclass():
    class Halved(svm.SVR):
        def __init__(self, cost=2.0):
            super().__init__(C=cost)
            self.cost = cost

        def predict(self, X):
            return super().predict(X) / 2

    expected = maxmargin.SVR(C=3).fit(X, Y).predict(X) / 2
    np.testing.assert_array_equal(clone(Halved(3)).fit(X, Y).predict(X), expected)
    assert isinstance(Halved(), svm.SVR)
    assert not isinstance(svm.SVR(), Halved)


@pytest.mark.parametrize(
    ("name", "odd"),
    [
        ("SVC", {"class_weight": {0: np.inf}, "kernel": "linear", "max_iter": 10**5}),
        ("LinearSVC", {"class_weight": {0: 2, 7: -1}, "random_state": 0}),
        ("LogisticRegression", {"n_jobs": 0}),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Solver terminated")
def test_a_value_that_only_scikit_learn_takes_falls_back_with_a_note(name, odd):
    y, usual = np.where(X[:, 0] > 0, 1, 0), current(name)().get_params()
    odd = odd | {"class_weight": {0: 2, 1: 1, 7: -1}} if name == "LinearSVC" else odd
    model, expected = current(name)().fit(X, Y), ORIGINALS[name](**odd).fit(X, y)
    with pytest.warns(UserWarning, match=f"scikit-learn's own {name} .*'{next(iter(odd))}'"):
        model.set_params(**odd).fit(X, y)
    assert not hasattr(model, "duality_gap_")
    for copy in model, pickle.loads(pickle.dumps(model)), to_sklearn(model):
        np.testing.assert_array_equal(copy.decision_function(X), expected.decision_function(X))
        np.testing.assert_array_equal(copy.coef_, expected.coef_)
        assert copy.score(X, y) == expected.score(X, y)
    model.set_params(**usual).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), getattr(maxmargin, name)().fit(X, Y).predict(X))
    assert model.converged_


def test_an_argument_that_only_scikit_learn_has_falls_back(monkeypatch):
    """As when a later release adds one."""
    monkeypatch.setattr("maxmargin.interop.patched._CLASSES", {})
    names = tuple(name for name in maxmargin.SVR._argument_names if name != "shrinking")
    monkeypatch.setattr(maxmargin.SVR, "_argument_names", names)
    patched = maxmargin.interop.SVR
    assert patched().fit(X, Y).converged_
    with pytest.warns(UserWarning, match="does not take shrinking=False"):
        model = clone(patched(shrinking=False)).fit(X, Y)
    expected = ORIGINALS["SVR"](shrinking=False).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


def test_callbacks_fall_back():
    callback = pytest.importorskip("sklearn.callback", reason="this release has no callbacks")
    monitor = callback.ScoringMonitor(scoring="accuracy")
    with pytest.warns(UserWarning, match="does not take callbacks"):
        linear_model.LogisticRegression().set_callbacks(monitor).fit(X, Y)
    assert monitor.get_logs()


@pytest.mark.parametrize("odd", [{"C": -1}, {"class_weight": {0: -1}, "multi_class": "ovr"}])
def test_what_neither_library_can_fit_is_an_error(odd):
    with pytest.raises(ValueError, match=f"The '{next(iter(odd))}' parameter"):
        svm.SVC(**odd).fit(X, Y)


def test_it_reaches_joblibs_workers_and_leaves_them():
    def work(model):
        import os

        from sklearn.svm import SVC

        model.fit([[0.0], [1.0]], [0, 1])
        return SVC.__module__, isinstance(model, SVC), os.environ.get("GREETING"), model

    def greet(word):
        import os

        os.environ["GREETING"] = word

    options = {"initializer": greet, "initargs": ("hi",)} if joblib.__version__ >= "1.5" else {}
    models = svm.SVC(), ORIGINALS["SVC"]()
    found = joblib.Parallel(2, **options)(joblib.delayed(work)(model) for model in models)
    assert {each[:3] for each in found} == {("maxmargin.interop", True, "hi" if options else None)}
    assert [hasattr(each[3], "converged_") for each in found] == [True, False]
    unpatch_sklearn()  # This worker also unpickles a patched model without the patch.
    (found,) = joblib.Parallel(2, **options)([joblib.delayed(work)(found[0][3])])
    assert found[0].startswith("sklearn")
    assert found[1]
    assert found[3].converged_
    joblib.externals.loky.get_reusable_executor(reuse=True).shutdown()


def decoders():
    """Imported anew, as nilearn's table of estimators holds the classes that it first saw."""
    for name in [name for name in sys.modules if name.startswith("nilearn.decoding")]:
        del sys.modules[name]
    return import_module("nilearn.decoding")


@pytest.mark.filterwarnings("ignore")  # nilearn has much to say about a brain of 125 voxels.
def test_nilearn_tunes_what_it_tunes_without_the_patch():
    pytest.importorskip("nilearn", reason="nilearn is not installed")
    from nibabel import Nifti1Image

    rows, y = blobs(40, 125, spread=0.6)
    rows /= 100  # Otherwise every C gives the hard margin, and rounding chooses among them.
    images = Nifti1Image(rows.T.reshape(5, 5, 5, -1), np.eye(4))
    common = {"mask": Nifti1Image(np.ones((5, 5, 5)), np.eye(4)), "cv": 2}
    common |= {"screening_percentile": 100, "standardize": False}

    def tuned(module, estimator):
        is_regression = estimator == "svr" or isinstance(estimator, svm.SVR)
        kind = module.DecoderRegressor if is_regression else module.Decoder
        decoder = kind(estimator, **common).fit(images, y)
        return isinstance(
            decoder.estimator_, maxmargin.LinearSVC | maxmargin.SVR
        ), decoder.cv_params_

    after = decoders()
    names = ["svc", "svc_l1", "svr"]
    found = [tuned(after, name) for name in names]
    patched = [svm.LinearSVC(), svm.LinearSVC("l1"), svm.SVR(kernel="linear")]
    earlier = tuned(after, ORIGINALS["LinearSVC"]())
    unpatch_sklearn()
    before = decoders()
    expected = [tuned(before, name)[1] for name in names]
    assert all("C" in each for params in expected for each in params.values())
    assert found == [(True, params) for params in expected]
    assert [tuned(before, model) for model in patched] == found
    assert earlier == (False, expected[0])
