from pathlib import Path

import numpy as np
import pytest

import maxmargin
from tests.oracles import blobs, dense

X, Y = blobs(90, 2, classes=3)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.npz", "out.parquet", "out.txt.xz"])
def test_converted_data_keeps_every_bit(command, name):
    np.savez("data.npz", X=X, y=Y / 3)
    assert command("convert data.npz sparse")[0] == command(f"convert sparse {name}")[0] == 0
    rows, y = maxmargin.load_data(name)
    np.testing.assert_array_equal(np.column_stack([dense(rows), y]), np.column_stack([X, Y / 3]))


def test_converting_sparse_text_tidies_it_and_loses_nothing(command):
    Path("data").write_text("+1 qid:3 cost:2.50 4:1.0 0:2 # note\r\n1,2 1:3\r\n")
    assert command("convert data -")[1] == "1 qid:3 cost:2.5 1:2 5:1\n1,2 2:3\n"
    Path("data").write_text("1 qid:3 1:1\n")
    assert "would lose" in command("convert data out.csv")[2]


@pytest.mark.parametrize(
    ("model", "classes", "target"),
    [
        (maxmargin.SVC(probability=True), 3, "libsvm"),
        (maxmargin.SVC(kernel="poly"), 2, "svmlight"),
        (maxmargin.SVR(), 3, "svmlight"),
        (maxmargin.LinearSVR(), 3, "svmlight"),
        (maxmargin.LogisticRegression(), 2, "liblinear"),
        (maxmargin.LinearClassifier(), 2, "liblinear"),
        (maxmargin.LinearSVC(multi_class="weston_watkins"), 3, "liblinear"),
    ],
)
def test_converted_models_predict_alike(command, model, classes, target):
    y = Y if classes == 3 else 2 * (Y > 0) - 1
    maxmargin.save(model.fit(X, y), "model")
    assert command(f"convert model old --to {target}")[0] == command("convert old back")[0] == 0
    for twin in maxmargin.load("old"), maxmargin.load("back"):
        for method in ("predict", "decision_function", "predict_proba"):
            if hasattr(model, method):
                np.testing.assert_allclose(
                    getattr(twin, method)(X), getattr(model, method)(X), atol=1e-9
                )
        np.testing.assert_allclose(twin.predict(X[:, :1]), model.predict(X * [1, 0]), atol=1e-9)
