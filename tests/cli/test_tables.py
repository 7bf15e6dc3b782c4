"""Training and predicting on tables."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.preprocessing import StandardScaler

import maxmargin
from tests.oracles import DATA, blobs, needs_data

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
