"""Training on tables, and converting."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.preprocessing import StandardScaler

import maxmargin
from tests.oracles import DATA, blobs, dense, needs_data

X, Y = blobs(90, 2, classes=3)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(90) % 9, 1000 * X[:, 0], np.nan),
        "kind": np.array(["big cat", "dog", "ü"])[Y],
        "colour": np.array(["red", "blue"])[(X[:, 1] > 0) * 1],
        "age": X[:, 1] + 50,
    }
)


def test_the_model_repeats_its_steps_and_matches_columns_by_name(command):
    FRAME.to_csv("train.csv", index=False)
    status, _, said = command(
        "train train.csv -o model --label kind --scale --tol 1e-8 --class-weight dog=2"
    )
    assert status == 0
    assert 'Encoded the text of column "colour"' in said
    assert 'Filled 10 empty cells of column "size"' in said
    numbers = StandardScaler().fit_transform(FRAME[["size", "age"]].fillna(FRAME["size"].median()))
    rows = np.column_stack([numbers, pd.get_dummies(FRAME["colour"])])
    expected = svm.SVC(tol=1e-8, class_weight={"dog": 2}).fit(rows, FRAME["kind"]).predict(rows)

    shuffled = FRAME[["age", "kind", "colour", "size"]].assign(note="x")
    shuffled.to_csv("a.csv", sep=";", decimal=",")
    shuffled.to_parquet("b.parquet")
    FRAME.drop(columns="kind").to_csv("c.tsv", sep="\t", index=False, header=False)
    for name in ("a.csv", "b.parquet", "c.tsv"):
        _, out, said = command(f"predict model {name}")
        assert out.splitlines() == expected.tolist()
        assert (f"({np.sum(expected == FRAME['kind'])}/90)" in said) == (name != "c.tsv")
    FRAME[1:2].to_csv("one.csv", index=False)
    assert command("predict model one.csv")[1] == expected[1] + "\n"
    with pytest.warns(UserWarning, match="Filled 10"):
        np.testing.assert_array_equal(maxmargin.load("model").predict(shuffled), expected)

    FRAME.drop(columns="age").to_csv("short.csv", index=False)
    assert 'lacks the column "age"' in command("predict model short.csv")[2]
    FRAME.replace("red", "green").to_csv("new.csv", index=False)
    assert '"green" were not seen in training' in command("predict model new.csv")[2]
    assert "cannot hold this model's scaling" in command("convert model old")[2]


def test_a_model_from_python_reads_a_table(command):
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame[["b", "a"]].to_csv("named.csv", index=False)
    frame.assign(label=Y).to_csv("ordered.csv", index=False)
    for rows, name in (frame, "named.csv"), (X, "ordered.csv"):
        maxmargin.save(model := maxmargin.LinearSVC().fit(rows, Y), "model")
        assert (
            command(f"predict model {name}")[1].split() == model.predict(rows).astype(str).tolist()
        )


@pytest.mark.parametrize("density", [0.1, 1])
def test_scaling_of_sparse_text_is_repeated(command, density):
    rows = sp.random_array((80, 30), density=density, random_state=np.random.default_rng(0))
    rows = rows.toarray() * np.arange(1, 31)
    np.savez("data.npz", X=rows, y=rows[:, :9].sum(axis=1))
    command("convert data.npz data")
    command("train data -o model --scale --model svr -C 3 --gamma 0.1 --tol 1e-8")
    scaled = StandardScaler().fit_transform(rows) if density == 1 else rows / rows.max(axis=0)
    expected = (
        svm.SVR(C=3, gamma=0.1, tol=1e-8).fit(scaled, rows[:, :9].sum(axis=1)).predict(scaled)
    )
    np.testing.assert_allclose(
        np.array(command("predict model data")[1].split(), float), expected, atol=1e-4
    )
    np.testing.assert_allclose(maxmargin.load("model").predict(rows), expected, atol=1e-4)


@needs_data
def test_housing_as_it_is(command):
    said = command(f"train {DATA}/housing.csv -o model --label median_house_value --scale")[2]
    assert "this is a regression" in said
    _, out, said = command(f"predict model {DATA}/housing.csv")
    assert len(out.split()) == 20_640
    assert float(said.split("R2: ")[1]) > 0.7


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
