"""predict with --scores, --keep and --threshold."""

import csv
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import precision_recall_fscore_support

import maxmargin
from tests.io.data.files import csv_text
from tests.oracles import blobs

X, Y = blobs(120, 2, seed=1)
FRAME = pd.DataFrame({"key": [f"{k:04}" for k in range(120)], "a": X[:, 0], "b": X[:, 1]})
FRAME["label"] = np.array(["no", "yes"])[Y]


@pytest.fixture
def trained(command):
    FRAME.to_csv("data.csv", index=False)
    assert command("train data.csv -o model --model linearsvc")[0] == 0
    return command


@pytest.fixture
def small_parts(monkeypatch):
    for module in "grid", "json_lines", "arrays":
        monkeypatch.setattr(f"maxmargin.io.data.{module}.part_rows", lambda width: 50)
    monkeypatch.setattr("maxmargin.io.streams._BLOCK", 2**11)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"key": str})


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--multi-class ovr",
        "--model linearsvc",
        "--model linearclassifier",
        "--multi-class weston_watkins",
    ],
)
def test_the_scores_are_the_estimators_decision_values(command, small_parts, classes, flags):
    rows, y = blobs(120, classes=classes)
    dump_svmlight_file(rows, y, "data", zero_based=False)
    command(f"train data -o model {flags}")
    found, model = table(command("predict model data --scores")[1]), maxmargin.load("model")
    names = ["score"] if classes == 2 else ["score_0", "score_1", "score_2"]
    assert found.columns.tolist() == ["prediction", *names]
    assert found["prediction"].tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(found[names].squeeze(), model.decision_function(rows), atol=1e-9)


def test_outliers_have_a_score_and_a_regression_has_none(trained, small_parts):
    trained("train data.csv -o model --model oneclass --ignore label")
    _, out, said = trained("predict model data.csv --scores")
    expected = maxmargin.load("model").decision_function(X)
    np.testing.assert_allclose(table(out)["score"], expected, atol=1e-9)
    assert trained("predict model data.csv")[2] in said
    trained("train data.csv -o model --label b")
    _, out, said = trained("predict model data.csv --keep key")
    _, plain, summary = trained("predict model data.csv")
    assert table(out).columns.tolist() == ["key", "prediction"]
    np.testing.assert_allclose(table(out)["prediction"], np.array(plain.split(), float))
    assert summary in said


def test_a_threshold_moves_the_predictions_and_their_precision_and_recall(trained, small_parts):
    _, out, said = trained("predict model data.csv --keep key --keep label --threshold -0.3")
    found = table(out)
    assert found[["key", "label"]].equals(FRAME[["key", "label"]])
    assert found["score"].between(-0.3, 0).any()
    assert found["prediction"].tolist() == np.where(found["score"] > -0.3, "yes", "no").tolist()
    precision, recall, _, rows = precision_recall_fscore_support(
        FRAME["label"], found["prediction"]
    )
    assert [line.split() for line in said.splitlines()[-2:]] == [
        [name, str(rows[k]), f"{precision[k]:.2%}", f"{recall[k]:.2%}"]
        for k, name in enumerate(["no", "yes"])
    ]
    plain = trained("predict model data.csv --threshold -0.3")[1]
    assert plain.split() == found["prediction"].tolist()


def test_probabilities_follow_the_scores_and_tsv_has_tabs(trained):
    trained("train data.csv -o model --model logistic")
    trained("predict model data.csv --scores --probability -o out.tsv.gz")
    found = pd.read_csv("out.tsv.gz", sep="\t")[["probability_no", "probability_yes"]]
    np.testing.assert_allclose(found, maxmargin.load("model").predict_proba(X))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('0a7=+-@,;".é\n', max_size=6).map(str.strip), min_size=1, max_size=8))
def test_kept_cells_keep_their_spelling_and_none_is_a_formula(trained, keys):
    keys = ["007", "1.50", "1e3", "-2", "=1+1", *keys]
    content = csv_text([["=key", "a", "b"], *([key, 1, 2] for key in keys)])
    Path("new.csv").write_bytes(content.encode())
    out = trained("predict model new.csv --keep =key")[1]
    kept = [row[0] for row in csv.reader(io.StringIO(out))]
    assert [cell.removeprefix("'") for cell in kept] == ["=key", *keys]
    for cell in kept:
        if cell.startswith(tuple("=+-@")):
            float(cell.replace(",", "."))


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_parts_give_what_the_whole_file_gives(trained, small_parts, name):
    frame = FRAME.assign(a=FRAME["a"].mask(np.arange(120) % 10 == 0))
    frame.loc[120] = "Total", frame["a"].sum(), frame["b"].sum(), None
    frame.to_csv("a.csv", index=False)
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet", row_group_size=70)
    _, plain, whole = trained(f"predict model {name}")
    _, out, said = trained(f"predict model {name} --keep key")
    assert table(out)["prediction"].tolist() == plain.split()
    assert table(out)["key"].tolist() == FRAME["key"].tolist()
    assert said.count("Filled") == said.count("Filled 12 empty") == said.count("Left out 1 ") == 1
    assert whole.splitlines()[-1] in said


def test_memory_does_not_grow_with_the_file(trained, small_parts):
    peaks = []
    for copies in 2, 2, 20:
        pd.concat([FRAME] * copies).to_csv("many.csv", index=False)
        tracemalloc.start()
        assert trained("predict model many.csv --keep key -o out.csv")[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_late_fault_leaves_the_earlier_output(trained, small_parts):
    Path("bad.csv").write_text(FRAME.to_csv(index=False) + "x,tall,1,no\n")
    Path("out.csv").write_text("earlier")
    status, _, said = trained("predict model bad.csv --scores -o out.csv")
    assert (status, "line 122" in said, Path("out.csv").read_text()) == (1, True, "earlier")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model data.csv --keep nothing", 'has no column "nothing"'),
        ("model data.csv --threshold nan", "must be a finite number"),
        ("model data.csv --scores -o out.xlsx", "predict writes CSV"),
        ("model scored.csv --keep score", 'two columns named "score"'),
        ("three sparse --keep 1", "is not a table"),
        ("three sparse --threshold 0", "three has 3 classes"),
    ],
)
def test_bad_input_is_named(trained, line, message):
    FRAME.assign(score=1).to_csv("scored.csv", index=False)
    dump_svmlight_file(*blobs(30, classes=3), "sparse", zero_based=False)
    trained("train sparse -o three")
    status, out, said = trained(f"predict {line}")
    assert (status, out, said.count("\n"), message in said) == (1, "", 1, True)
