"""`to_sklearn` and `from_sklearn`. The oracle is the other library's own prediction."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin
from maxmargin import from_sklearn, load, save, to_sklearn
from maxmargin._core.parameters import FLAG, parameter
from maxmargin.cli.main import main
from tests.oracles import blobs

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")
ROWS, CODES = blobs(160, 5, classes=4, spread=1.2)
ROWS *= np.abs(ROWS) > 0.4
X, NEW = ROWS[:100], ROWS[100:]
TARGETS = {
    "two": np.array(["no", "yes"], object)[CODES[:100] % 2],
    "many": np.array([7, -2, 30, 4])[CODES[:100]],
    "real": 10 * X[:, 0] + CODES[:100],
}
METHODS = ("predict", "decision_function", "score_samples", "predict_proba")


def dot(A, B):
    return A @ B.T


def assert_alike(converted, model, rows=NEW, coupling=0):
    """scikit-learn solves for an SVC's probabilities only to a tolerance, of `coupling`."""
    for name in METHODS:
        assert hasattr(converted, name) == hasattr(model, name), name
        if hasattr(model, name):
            found, expected = getattr(converted, name)(rows), getattr(model, name)(rows)
            assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(found, expected)
            else:
                slack = coupling * (name == "predict_proba")
                np.testing.assert_allclose(found, expected, atol=1e-9 + slack)


SHARED = [
    ("SVC", {"probability": True, "random_state": 0}, "two"),
    ("SVC", {"probability": True, "class_weight": "balanced", "break_ties": True}, "many"),
    ("SVC", {"kernel": "linear", "decision_function_shape": "ovo"}, "many"),
    ("SVC", {"kernel": "sigmoid", "gamma": 0.05, "coef0": -0.5}, "two"),
    ("SVC", {"kernel": dot}, "many"),
    ("NuSVC", {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"}, "many"),
    ("SVR", {"C": 5}, "real"),
    ("SVR", {"epsilon": 1000}, "real"),  # without support vectors
    ("NuSVR", {"kernel": "linear"}, "real"),
    ("OneClassSVM", {"nu": 0.3}, "real"),
    ("LinearSVC", {"fit_intercept": False}, "two"),
    ("LinearSVC", {"multi_class": "crammer_singer", "C": 0.01}, "two"),
    ("LinearSVC", {"penalty": "l1"}, "many"),
    ("LinearSVR", {"C": 0.1}, "real"),
    ("LogisticRegression", {"solver": "liblinear"}, "two"),
    ("LogisticRegression", {"C": 3}, "many"),
]
each_layout = pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])


def theirs(name):
    return getattr(linear_model if name == "LogisticRegression" else svm, name)


@each_layout
@pytest.mark.filterwarnings("ignore:epsilon=1000 is too wide")
@pytest.mark.parametrize(("name", "arguments", "target"), SHARED)
def test_to_sklearn(name, arguments, target, layout):
    model = getattr(maxmargin, name)(**arguments).fit(layout(X), TARGETS[target])
    converted = to_sklearn(model)
    assert type(converted) is theirs(name)
    assert converted.get_params() == theirs(name)(**arguments).get_params()
    assert_alike(converted, model, layout(NEW), 5e-3 * ("probability" in arguments))
    assert b"maxmargin" not in pickle.dumps(converted)
    fresh = clone(converted).fit(layout(X), TARGETS[target])
    assert set(vars(converted)) == set(vars(fresh))
    if hasattr(model, "coef_"):
        np.testing.assert_allclose(sp.csr_array(converted.coef_ - model.coef_).data, 0, atol=1e-9)


@each_layout
@pytest.mark.parametrize(("name", "arguments", "target"), SHARED)
def test_from_sklearn(name, arguments, target, layout, tmp_path):
    model = theirs(name)(**arguments).fit(layout(X), TARGETS[target])
    converted = from_sklearn(model)
    assert type(converted) is getattr(maxmargin, name)
    assert clone(converted).get_params() == type(converted)(**arguments).get_params()
    assert np.isnan(converted.duality_gap_).all()
    copies = [converted, pickle.loads(pickle.dumps(converted))]
    if arguments.get("kernel") is not dot:
        save(converted, tmp_path / "model.mm")
        copies.append(load(tmp_path / "model.mm"))
        with pytest.raises(ValueError, match="expecting 5 features"):
            converted.predict(NEW[:, :4])
    for each in copies:
        assert_alike(each, model, layout(NEW), 5e-3 * ("probability" in arguments))
    assert_alike(to_sklearn(converted), model, layout(NEW))


@pytest.mark.parametrize(
    ("model", "target", "expected"),
    [
        (maxmargin.SVC(multi_class="ovr", probability=True), "many", OneVsRestClassifier),
        (maxmargin.SVC(multi_class="ovr", kernel=dot), "many", OneVsRestClassifier),
        (maxmargin.SVC(multi_class="ovr"), "two", svm.SVC),
        (maxmargin.SVC(multi_class="crammer_singer"), "many", OneVsRestClassifier),
        (maxmargin.SVC(class_weight={4: 0}, probability=True), "many", svm.SVC),
        (maxmargin.SVC(class_weight={4: 0}, multi_class="ovr"), "many", OneVsRestClassifier),
        (maxmargin.SVC(approximation="nystroem", n_jobs=1, max_time=99), "two", svm.SVC),
        (maxmargin.SVR(epsilon="scale"), "real", svm.SVR),
        (maxmargin.LinearSVC(multi_class="weston_watkins", max_iter=-1), "many", svm.LinearSVC),
        (maxmargin.LinearSVC(penalize_intercept=False), "two", svm.LinearSVC),
        (maxmargin.LogisticRegression(solver="liblinear"), "many", OneVsRestClassifier),
        (maxmargin.LinearClassifier(reg=0.1), "two", svm.LinearSVC),
        (maxmargin.LinearClassifier(reg=0.1), "many", svm.LinearSVC),
        (maxmargin.LinearClassifier("softmax"), "two", linear_model.LogisticRegression),
        (maxmargin.LinearClassifier("softmax"), "many", linear_model.LogisticRegression),
    ],
)
def test_models_that_scikit_learn_cannot_train(model, target, expected):
    converted = to_sklearn(model.fit(X, TARGETS[target]))
    assert type(converted) is expected
    assert_alike(converted, model, coupling=1e-2 * isinstance(model, maxmargin.SVC))


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_precomputed_kernel(name):
    for library, convert in (maxmargin, to_sklearn), (svm, from_sklearn):
        model = getattr(library, name)(kernel="precomputed").fit(dot(X, X), TARGETS["many"])
        assert_alike(convert(model), model, dot(NEW, X))


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_feature_names_and_float32(name):
    frame = pd.DataFrame(X, columns=list("abcde"), dtype="float32")
    for library, convert in (maxmargin, to_sklearn), (svm, from_sklearn):
        model = getattr(library, name)().fit(frame, TARGETS["two"])
        assert_alike(convert(model), model, frame)
        with pytest.raises(ValueError, match="feature names should match"):
            convert(model).predict(frame[list("bacde")])


def test_changes_after_the_fit_count_as_they_do_in_predictions():
    model = maxmargin.SVC().fit(X, TARGETS["many"])
    model.set_params(kernel="poly", decision_function_shape="ovo")
    assert_alike(to_sklearn(model), model)
    model = maxmargin.LinearSVC().fit(X, TARGETS["many"]).sparsify()
    model.intercept_ = model.intercept_ + np.arange(4)
    assert_alike(converted := to_sklearn(model), model)
    converted.intercept_ += 1
    assert not np.allclose(converted.intercept_, model.intercept_)


@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_gives_its_best_estimator():
    y = TARGETS["many"]
    for search, convert, expected in [
        (maxmargin.SVCCV([1, 9], [0.1], cv=2), to_sklearn, svm.SVC),
        (GridSearchCV(maxmargin.SVC(), {"C": [1, 9]}, cv=2), to_sklearn, svm.SVC),
        (GridSearchCV(svm.SVC(), {"C": [1, 9]}, cv=2), from_sklearn, maxmargin.SVC),
    ]:
        converted = convert(search.fit(X, y))
        assert type(converted) is expected
        assert_alike(converted, search)
        with pytest.raises(ValueError, match="refit=False"):
            convert(clone(search).set_params(refit=False).fit(X, y))


def nested(library):
    selector = SelectFromModel(library.LinearSVC(), threshold="median")
    last = CalibratedClassifierCV(library.SVC(), cv=2)
    return make_pipeline(StandardScaler(), selector, last).fit(X, TARGETS["many"])


def test_models_within_other_estimators():
    model = nested(svm)
    assert_alike(converted := from_sklearn(model), model)
    assert type(converted[-1].calibrated_classifiers_[0].estimator) is maxmargin.SVC
    assert type(model[-1].calibrated_classifiers_[0].estimator) is svm.SVC


def test_a_pipeline_unpickles_without_maxmargin():
    model = nested(maxmargin)
    code = (
        "import pickle, sys; sys.modules['maxmargin'] = None;"
        "model, X = pickle.load(sys.stdin.buffer); print(model.predict(X).tolist())"
    )
    data = pickle.dumps((to_sklearn(model), NEW))
    found = subprocess.run(
        [sys.executable, "-c", code], input=data, capture_output=True, check=True
    )
    assert found.stdout.decode().strip() == str(model.predict(NEW).tolist())


def trained(line):
    assert main([*line.split(), "-o", "model.mm", "-q"]) == 0
    return load("model.mm")


def test_stored_scaling_becomes_a_scaler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X * 50 + 7, columns=list("abcde"))
    frame.assign(label=TARGETS["many"]).to_csv("table.csv", index=False)
    converted = to_sklearn(model := trained("train table.csv --scale"))
    assert [*map(type, converted)] == [StandardScaler, svm.SVC]
    assert_alike(converted, model, frame)

    rare = sp.csr_matrix(X * (np.abs(X) > 1.8))
    dump_svmlight_file(rare, TARGETS["many"], "sparse.txt", zero_based=False)
    model = trained("train sparse.txt --scale --model linearsvc")
    assert_alike(to_sklearn(model), model, rare)

    frame.assign(b=TARGETS["two"], label=TARGETS["many"]).to_csv("text.csv", index=False)
    with pytest.raises(ValueError, match="cannot hold the encoding of the column 'b'"):
        to_sklearn(trained("train text.csv"))


def test_an_old_tools_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, TARGETS["many"], "data", zero_based=False)
    main(["svm-train", "-q", "data", "model"])
    with pytest.warns(UserWarning, match="tied") as caught:
        converted = to_sklearn(model := load("model"))
    assert len(caught) == 1
    np.testing.assert_allclose(converted.decision_function(NEW), model.decision_function(NEW))


def test_a_report_does_not_invent_a_certificate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, TARGETS["real"], "data", zero_based=False)
    save(from_sklearn(svm.SVR().fit(X, TARGETS["real"])), "model.mm")
    assert main(["report", "model.mm", "data", "-o", "page.html", "-q"]) == 0
    assert "the model is from scikit-learn" in (tmp_path / "page.html").read_text("utf-8")


class Mine(maxmargin.SVC):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (maxmargin.SVC(kernel="laplacian"), "the laplacian kernel"),
        (maxmargin.SVC(approximation="nystroem"), "more than two classes .*'nystroem'"),
        (maxmargin.RankSVM(), "a RankSVM"),
        (Mine(), "a Mine"),
        (make_pipeline(maxmargin.SVR(kernel="laplacian")), "the laplacian kernel"),
    ],
    ids=str,
)
def test_what_scikit_learn_cannot_hold_is_refused_by_name(model, message):
    with pytest.raises(ValueError, match=f"cannot hold {message}"):
        to_sklearn(model.fit(X, TARGETS["many"]))


def test_cells_are_refused():
    model = maxmargin.SVC(approximation="cells").fit(*blobs(5000, spread=0.2))
    with pytest.raises(ValueError, match="approximation='cells'"):
        to_sklearn(model)


def test_an_argument_or_an_output_that_is_added_later_is_refused(monkeypatch):
    model = maxmargin.SVR().fit(X, TARGETS["real"])
    fit, expansion = model._fit, model._fit.model.expansion
    twice = replace(expansion, intercept=np.zeros(2))
    model._fit = replace(fit, model=replace(fit.model, expansion=twice))
    with pytest.raises(ValueError, match="several targets"):
        to_sklearn(model)
    monkeypatch.setitem(fit.settings.parameters, "novel", parameter(False, FLAG, ""))
    fit.settings.novel = True
    with pytest.raises(ValueError, match="novel=True"):
        to_sklearn(model)


def test_other_mistakes_are_named():
    y = TARGETS["many"]
    with pytest.raises(NotFittedError):
        to_sklearn(maxmargin.SVC())
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
    with pytest.raises(TypeError, match="got str"):
        to_sklearn("model.mm")
    with pytest.raises(TypeError, match=r"got sklearn\..*SVC"):
        to_sklearn(svm.SVC().fit(X, y))
    with pytest.raises(TypeError, match=r"got sklearn\..*Ridge"):
        from_sklearn(linear_model.Ridge().fit(X, y))
    with pytest.raises(ValueError, match="4 classes, and coefficients for only 3"):
        from_sklearn(svm.SVC().fit(X, y, sample_weight=y != 4))
