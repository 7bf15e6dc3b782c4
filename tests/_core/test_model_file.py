import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from maxmargin import (
    SVC,
    SVR,
    LinearClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    NuSVC,
    NuSVR,
    OneClassSVM,
    load,
    save,
)
from maxmargin.linear.schedules import OnPlateau
from tests.oracles import blobs, dense, gram

X, Y = blobs(90, classes=3)
FROZEN = Path(__file__).parents[1] / "frozen"
METHODS = ("predict", "decision_function", "predict_proba")


@pytest.fixture
def path(tmp_path):
    save(SVC(probability=True, random_state=0).fit(sp.csr_array(X), Y), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, class_weight={np.int64(1): 2.0}, random_state=3, break_ties=True),
        SVC(C=np.inf, gamma=np.float32(2), multi_class="ovr"),
        NuSVC(kernel="poly", coef0=1, decision_function_shape="ovo"),
        SVR(kernel="linear"),
        NuSVR(kernel="laplacian", max_time=600),
        OneClassSVM(kernel="sigmoid"),
        SVC(multi_class="crammer_singer"),
        LinearSVC(class_weight={1: 2.0}, fit_intercept=False),
        LinearSVC(multi_class="weston_watkins"),
        LinearSVR(epsilon=0.1),
        LogisticRegression(C=np.inf),
        LogisticRegression(solver="liblinear"),
        LinearClassifier(
            "softmax", 0.1, solver="sgd", learning_rate=OnPlateau(0.1), random_state=0
        ),
    ],
    ids=str,
)
def test_a_round_trip_keeps_every_prediction_setting_and_attribute(model, container, tmp_path):
    data = pd.DataFrame(X, columns=list("abcd")) if container is pd.DataFrame else container(X)
    model = clone(model).fit(data, Y)
    save(model, tmp_path / "model")
    twin = load(str(tmp_path / "model"))
    assert type(twin) is type(model)
    assert twin.get_params() == model.get_params()
    assert vars(twin).keys() == vars(model).keys()
    for method in filter(lambda name: hasattr(model, name), METHODS):
        np.testing.assert_array_equal(getattr(twin, method)(data), getattr(model, method)(data))
    for name in (name for name in vars(model) if name.endswith("_")):
        plain = dense if sp.issparse(getattr(model, name)) else np.asarray
        np.testing.assert_array_equal(plain(getattr(twin, name)), plain(getattr(model, name)))


@pytest.mark.parametrize(
    "labels",
    [["a", "ü", "c"], np.array(["a", "b", "c"], object), [True, False, True], [1.0, 5.0, 2.0]],
    ids=str,
)
def test_labels_keep_their_type(labels, tmp_path):
    model = SVC(kernel="precomputed").fit(gram(X, X), np.asarray(labels)[Y])
    save(model, tmp_path / "model")
    twin = load(tmp_path / "model")
    np.testing.assert_array_equal(twin.predict(gram(X, X)), model.predict(gram(X, X)), strict=True)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="callable"):
        save(SVC(kernel=gram).fit(X, Y), path)
    with pytest.raises(NotFittedError):
        save(SVC(), path)
    with pytest.raises(TypeError, match="estimator and then a path"):
        save(path, SVC())
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "name",
    [
        "v1-svc.mm",
        "v1-svc.pickle",
        "v1-svr-sparse.mm",
        "v1-oneclass.mm",
        "v1-svc-joint.mm",
        "v1-linearsvr.mm",
        "v1-logistic.mm",
        "v1-sgd.mm",
        "v1-sgd.pickle",
        "v2-table.mm",
        "v3-svdd.mm",
        "v3-targets.mm",
        "v3-linearsvc.mm",
    ],
)
def test_frozen_files_of_released_formats_predict_as_they_did(name):
    recorded = json.loads((FROZEN / "predictions.json").read_text())
    file = FROZEN / name
    model = pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else load(file)
    assert recorded[file.stem]
    for method, expected in recorded[file.stem].items():
        result = getattr(model, method)(np.array(recorded["rows"]))
        if method == "predict" and hasattr(model, "classes_"):
            assert result.tolist() == expected
        else:
            np.testing.assert_allclose(result, expected, atol=1e-10)


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for size in range(0, len(content), 97):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"Cannot load .*model: .*(truncated|empty)"):
            load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    content, expected = path.read_bytes(), load(path).predict_proba(X)
    refused = 0
    for at in range(0, len(content), 23):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            model = load(path)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert refused > len(content) / 23 / 2


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    if name == "header.json":
        members[name] = json.dumps(change(json.loads(members[name])))
    else:
        result = change(np.load(io.BytesIO(members[name])))
        if not isinstance(result, bytes):
            np.save(stream := io.BytesIO(), result)
            result = stream.getvalue()
        members[name] = result
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def boast(array):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue() + array.tobytes()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header.json", lambda h: h | {"version": 4}, "version 4, from a newer maxmargin"),
        ("header.json", lambda h: h | {"kind": "forest"}, "Upgrade"),
        ("header.json", lambda h: [h], "not a JSON object"),
        ("header.json", lambda h: h | {"shape": [90, 2]}, "out of range"),
        ("header.json", lambda h: h | {"shape": [3, 4]}, "out of range"),
        ("header.json", lambda h: h | {"kernel": h["kernel"] | {"gamma": -1}}, "gamma"),
        ("header.json", lambda h: h | {"kernel": h["kernel"] | {"name": "eval"}}, "two kernels"),
        ("intercept.npy", boast, "claims 80000000000000 bytes"),
        ("intercept.npy", lambda a: a.astype(object), "Python objects"),
        ("intercept.npy", lambda a: a * np.nan, "NaN"),
        ("intercept.npy", lambda a: np.r_[a, 0], "do not fit"),
        ("coefficients.indices.npy", lambda a: a + 1, "out of range"),
        ("coefficients.indptr.npy", lambda a: a[::-1], "indptr"),
        ("vectors.indices.npy", lambda a: -a, "out of range"),
        ("support.npy", lambda a: a[1:], "does not fit"),
        ("support_counts.npy", lambda a: a + 1, "miscounted"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(path, name, change, message):
    rewrite(path, name, change)
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header.json", lambda h: h | {"kind": "kernel"}, "two kinds"),
        ("header.json", lambda h: h | {"link": "eval"}, "link"),
        (
            "header.json",
            lambda h: h | {"settings": h["settings"] | {"learning_rate": {"schedule": "Any"}}},
            "schedule",
        ),
        ("coef.npy", lambda a: a[:, 1:], "does not fit"),
        ("coef.npy", lambda a: a * np.inf, "NaN or infinity"),
        ("classes.npy", lambda a: a[1:], "do not fit"),
        ("history.npy", lambda a: a.T, "does not fit"),
    ],
)
def test_a_linear_file_that_contradicts_itself_is_refused(tmp_path, name, change, message):
    (path := tmp_path / "model").write_bytes((FROZEN / "v1-sgd.mm").read_bytes())
    rewrite(path, name, change)
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize("value", [None, "text", -1, [], {}, [[1]]], ids=str)
def test_a_header_field_of_the_wrong_type_is_a_clear_error_or_harmless(path, value):
    content, expected = path.read_bytes(), load(path).decision_function(X)
    for field in json.loads(zipfile.Path(path, "header.json").read_text()):
        path.write_bytes(content)
        rewrite(path, "header.json", lambda header, field=field: header | {field: value})
        try:
            model = load(path)
        except ValueError:
            continue
        np.testing.assert_array_equal(model.decision_function(X), expected)


def test_a_pickle_is_not_a_model_file(path):
    path.write_bytes(pickle.dumps(SVC().fit(X, Y)))
    with pytest.raises(ValueError, match="not a maxmargin model file"):
        load(path)
