import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
import skl2onnx
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)

import maxmargin as mm
from maxmargin.cli.main import main
from maxmargin.kernels.functions import KERNELS
from tests.oracles import blobs

X, y = blobs(150, classes=3)
X, NEW = np.abs(X), np.vstack([np.abs(blobs(200, seed=1)[0]), np.zeros(4)])
METHODS = {
    "label": "predict",
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
}
NAMED = sorted(KERNELS.keys() - {"precomputed"})


def run(graph, inputs):
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_predicts_alike(model, rows=NEW, graph=None, inputs=None, tolerance=1e-8):
    outputs = run(graph or mm.to_onnx(model), inputs or {"X": rows})
    methods = [METHODS[name.rstrip("0123456789")] for name in outputs]
    assert methods == [name for name in dict.fromkeys(METHODS.values()) if hasattr(model, name)]
    for method, found in zip(methods, outputs.values(), strict=True):
        expected = getattr(model, method)(rows)
        assert found.shape == expected.shape
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance)
        else:
            assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("kernel", NAMED)
@pytest.mark.parametrize("machine", [mm.SVC, mm.SVR, mm.SVDD])
def test_every_kernel_in_both_precisions(machine, kernel):
    model = machine(kernel=kernel, gamma=0.1, coef0=0.3, degree=5).fit(X, y)
    assert_predicts_alike(model)
    single = NEW.astype(np.float32)
    assert_predicts_alike(model, single, mm.to_onnx(model, dtype="float32"), tolerance=2e-3)


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize("classes", [2, 3, 8])
@pytest.mark.parametrize(
    "model",
    [
        mm.SVC(probability=True),
        mm.SVC(probability=True, multi_class="ovr"),
        mm.SVC(probability=True, approximation="nystroem", gamma=0.05),
        mm.SVC(kernel="laplacian", break_ties=True),
        mm.SVC(kernel="linear", decision_function_shape="ovo"),
        mm.SVC(multi_class="crammer_singer", C=0.1),
        mm.NuSVC(nu=0.6),
        mm.SVCCV([1], [0.5], cv=2, probability=True),
        mm.LinearSVC(probability=True),
        mm.LogisticRegression(),
        mm.LogisticRegression(solver="liblinear"),
        mm.LinearClassifier(),
        mm.LinearClassifier("softmax"),
    ],
    ids=repr,
)
def test_classifiers(model, classes):
    rows, labels = blobs(120, classes=classes)
    assert_predicts_alike(clone(model).fit(rows, np.array([*"abcdéfgh"])[labels]), NEW - 1)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (mm.NuSVR(), X[:, :2]),
        (mm.SVR(quantile=0.2, kernel="linear"), X[:, 0]),
        (mm.SVR(kernel="poly", degree=0), X[:, 0]),
        (mm.SVR(), np.ones(150)),
        (mm.SVRCV([1], [1], cv=2), X[:, 0]),
        (mm.LinearSVR(), X[:, 0]),
        (mm.OneClassSVM(probability=True), None),
        (mm.RankSVM(), y),
        (mm.RankSVM(kernel="rbf"), y),
        (mm.TransductiveSVC(), y > 0),
        (mm.SVC(), 2.0 * y),
        (mm.SVC(probability=True, class_weight={0: 0.0}), y),
        (mm.SVC(probability=True, class_weight={2: 0.0}), np.arange(150) % 9),
        (mm.SVC(gamma=3), np.arange(150) % 66),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_other_models(model, targets):
    assert_predicts_alike(model.fit(sp.csr_array(X), targets))


def test_a_precomputed_kernel():
    assert_predicts_alike(mm.SVC(kernel="precomputed").fit(X @ X.T, y), NEW @ X.T)


@given(st.integers(-3, 7), st.integers(-3, 9))
def test_an_rbf_kernel_of_any_width_far_from_the_origin(offset, gamma):
    rows = X + 10.0**offset
    model = mm.SVR(gamma=10.0**gamma).fit(rows, y)
    assert_predicts_alike(model, rows + 10.0 ** (-gamma / 2) / 3, tolerance=1e-7)


def test_many_support_vectors_and_any_number_of_rows():
    rows, labels = blobs(2600, spread=30)
    model = mm.SVC(probability=True, kernel="laplacian").fit(
        rows[:1200], labels[:1200] + [0, 0, 1] * 400
    )
    assert_predicts_alike(mm.SVC().fit(rows, labels), rows[:50])
    assert_predicts_alike(model, rows[:1])
    assert [len(each) for each in run(mm.to_onnx(model), {"X": rows[:0]}).values()] == [0] * 3


@pytest.mark.parametrize("tool", ["svm-train", "liblinear-train"])
def test_an_old_tools_model_keeps_its_order_of_classes(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (f"{7 - k % 4} 1:{a} 2:{b} 3:{c} 4:{d}\n" for k, (a, b, c, d) in enumerate(X))
    Path("data").write_text("".join(lines))
    assert main([tool, "-q", "data", "model"]) == main(["convert", "model", "model.onnx"]) == 0
    assert_predicts_alike(mm.load("model"), graph=onnx.load("model.onnx"))


@pytest.fixture
def frame():
    table = pd.DataFrame({"label": X[:, 0] * 50, "größe": X[:, 1], "kind": np.array([*"xyz"])[y]})
    table.loc[::7, "größe"] = np.nan
    return table


@pytest.mark.filterwarnings("ignore:Filled", "ignore:In ")
@pytest.mark.parametrize("has_text", [False, True])
def test_a_table_is_served_without_maxmargin(frame, has_text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = frame if has_text else frame.drop(columns="kind")
    frame.assign(grade=np.where(X[:, 0] + y > 2, "high", "low")).to_csv("data.csv", index=False)
    assert main(["train", "data.csv", "-o", "model", "--label", "grade", "--scale"]) == 0
    assert main(["convert", "model", "model.onnx"]) == 0
    inputs = {"X": frame.to_numpy()}
    if has_text:
        frame.loc[0, "kind"] = "new"
        inputs = {name: frame[name].to_numpy(str if name == "kind" else float) for name in frame}
    np.savez("inputs.npz", **inputs)
    script = (
        "import sys, numpy as np, onnxruntime as ort; sys.modules['maxmargin'] = None\n"
        "session = ort.InferenceSession('model.onnx')\n"
        "labels, scores = session.run(None, dict(np.load('inputs.npz')))\n"
        "np.savez('out.npz', labels=labels.astype(str), scores=scores)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    with np.load("out.npz") as found:
        assert found["labels"].tolist() == mm.load("model").predict(frame).tolist()
        np.testing.assert_allclose(found["scores"], mm.load("model").decision_function(frame))


@pytest.mark.parametrize(
    "last",
    [mm.SVC(probability=True), mm.SVR(kernel="laplacian"), mm.SVCCV([1], [1]), mm.SVDD()],
    ids=repr,
)
def test_a_pipeline(last):
    pipeline = make_pipeline(StandardScaler(), PCA(3), last).fit(X, y)
    assert_predicts_alike(pipeline)
    single = NEW.astype(np.float32)
    assert_predicts_alike(pipeline, single, mm.to_onnx(pipeline, dtype=np.float32), tolerance=1e-3)


def test_pipelines_of_text_and_of_named_columns(frame):
    texts = np.array(["good film", "bad film", "good fun", "bad, bad plot"] * 5)
    pipeline = make_pipeline(TfidfVectorizer(), mm.LinearSVC()).fit(texts, [1, 0] * 10)
    assert_predicts_alike(pipeline, texts, mm.to_onnx(pipeline, texts), tolerance=1e-5)
    with pytest.raises(ValueError, match="Give to_onnx some rows"):
        mm.to_onnx(pipeline)

    frame = frame.set_axis(["size", "mass", "kind"], axis=1).dropna()
    steps = (StandardScaler(), ["size", "mass"]), (OneHotEncoder(), ["kind"])
    pipeline = make_pipeline(make_column_transformer(*steps), mm.SVC()).fit(frame, y[frame.index])
    inputs = {name: frame[[name]].to_numpy() for name in frame}
    assert_predicts_alike(pipeline, frame, mm.to_onnx(pipeline, frame), inputs, 1e-6)
    with pytest.raises(ValueError, match="give to_onnx a frame"):
        mm.to_onnx(pipeline)


def test_skl2onnx_finds_the_converters_itself():
    script = (
        "import numpy as np, skl2onnx, onnxruntime as ort, maxmargin as mm\n"
        "from sklearn.model_selection import GridSearchCV\n"
        "X = np.float32([[0], [1], [3], [4]])\n"
        "model = GridSearchCV(mm.SVC(), {'C': [9]}, cv=2).fit(X, [5, 5, 6, 6])\n"
        "graph = skl2onnx.to_onnx(model, X).SerializeToString()\n"
        "assert ort.InferenceSession(graph).run(None, {'X': X})[0].tolist() == [5, 5, 6, 6]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    search = GridSearchCV(make_pipeline(StandardScaler(), mm.SVC()), {"svc__C": [2]}).fit(X, y)
    assert_predicts_alike(search)
    best = search.best_estimator_
    graph = skl2onnx.to_onnx(best, X, options={"zipmap": False}, target_opset=13)
    assert_predicts_alike(best, graph=graph)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (mm.SVC(kernel=lambda A, B: A @ B.T), "callable kernel"),
        (mm.SVC(approximation="cells"), "approximation='cells'"),
        (make_pipeline(StandardScaler(), mm.MultilabelSVM()), "MultilabelSVM"),
        (make_pipeline(SplineTransformer(), mm.SVC()), "SplineTransformer"),
        (make_pipeline(FunctionTransformer(np.sqrt), mm.SVC()), "FunctionTransformer"),
        (PCA(), "maxmargin estimator; got PCA"),
    ],
)
def test_what_onnx_cannot_hold_is_refused_by_name(model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        mm.to_onnx(model.fit(X, y > 0))


def test_other_mistakes_are_named(monkeypatch):
    with pytest.raises(NotFittedError):
        mm.to_onnx(mm.SVC())
    random = np.random.default_rng(0)
    wide = sp.random_array((300, 10**7), density=1e-6, format="csr", random_state=random)
    with pytest.raises(ValueError, match="at most 2 GB"):
        mm.to_onnx(model := mm.SVC(gamma=1).fit(wide, np.arange(300) % 2))
    with pytest.raises(ValueError, match="float32 or float64"):
        mm.to_onnx(model, dtype=int)
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "maxmargin.interop.onnx.document")
    with pytest.raises(ValueError, match="pip install onnx"):
        mm.to_onnx(model)


def test_only_the_far_support_vectors_forgo_the_matrix_product():
    rows, target = np.vstack([X, X[:2] + 300]), np.arange(len(X) + 2) % 3
    model = mm.SVR(gamma=0.01).fit(rows, target)
    graph, single = mm.to_onnx(model, dtype="float32"), rows.astype(np.float32)
    assert {"Scan", "Exp"} <= {node.op_type for node in graph.graph.node}
    assert_predicts_alike(model, single, graph, tolerance=1e-3)
