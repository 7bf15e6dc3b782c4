"""A label or a category means the same in training, in later files and frames, and in outputs."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import maxmargin
from maxmargin._core.archive import Checked
from maxmargin.io.data.preparation import Preparation

BIG = [2**62, 2**62 + 1]
AWKWARD = [
    *("=1+1", "+a", "-b", "@c", "\td", "'=1+1", "'tis", "-5", "'-5", "-"),
    *("a,b", "a;=b", 'say "a"', "two\nlines", "007", "7", "None", "é"),
]


def write(name, labels):
    """A row for each label, far from the others."""
    Path(name).write_text("a,y\n" + "".join(f"{3 * k}.5,{y}\n" for k, y in enumerate(labels)))


def rows(count):
    return 3.0 * np.arange(count)[:, np.newaxis] + 0.5


@pytest.mark.parametrize("labels", [["007", "7"], ["01", "02"], BIG])
def test_codes_are_written_back_as_they_came(command, labels):
    write("data.csv", labels)
    command("train data.csv -o model")
    _, out, said = command("predict model data.csv")
    assert (out.split(), said) == (list(map(str, labels)), "Accuracy: 100.0000% (2/2)\n")
    for name in "out.csv", "out.parquet", "out.npz":
        command(f"convert data.csv {name}")
        assert maxmargin.load_data(name)[1].tolist() == out.split()


def test_padded_amounts_stay_numbers_in_a_regression(command):
    write("data.csv", ["007", "012"])
    assert command("train data.csv -o model --model svr")[0] == 0
    assert "Mean squared error" in command("predict model data.csv")[2]


def test_large_integers_of_an_npz_stay_apart(command):
    np.savez("data.npz", X=rows(2), y=BIG)
    command("train data.npz -o model")
    command("convert data.npz data.csv")
    assert command("predict model data.csv")[1].split() == list(map(str, BIG))
    write("swapped.csv", BIG[::-1])
    assert "(2/2)" in command("predict model data.csv")[2]
    assert "(0/2)" in command("predict model swapped.csv")[2]
    Path("sparse").write_text(f"{2**53} 1:1\n{2**53 + 1} 1:2\n1 1:3\n")
    assert "line 1: the label" in command("train sparse -o model")[2]


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        (["True", "False"], ["TRUE", "false"]),
        (["True", "False"], ["1", "0"]),
        ([True, False], ["TRUE", "FALSE"]),
        ([1, 0], ["true", "false"]),
        ([7, 8], ["007", "8.0"]),
        (["1", "other"], ["1.0", "other"]),
        (["cafe\u0301 ", "N/A"], ["caf\u00e9", "N/A"]),
        (["'=a", "b"], ["'=a", "b"]),
    ],
)
def test_another_spelling_of_a_class_is_matched(command, classes, cells):
    maxmargin.save(maxmargin.SVC().fit(rows(2), classes), "model")
    write("test.csv", cells)
    assert command("predict model test.csv")[2] == "Accuracy: 100.0000% (2/2)\n"


def test_held_out_rows_and_the_report_match_labels_too(command):
    write("train.csv", ["True", "False"] * 3)
    write("test.csv", ["TRUE", "FALSE"] * 3)
    flags = "--model linearclassifier --solver sgd --max-epochs 2 --eval-set test.csv"
    assert command(f"train train.csv -o model {flags}")[0] == 0
    assert command("report model test.csv -o page.html")[0] == 0
    assert "never saw" not in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("classes", "cells"), [(["a", "b"], ["a", "B"]), ([1, 2], [1, 3]), ([1, 2], [1, "two"])]
)
def test_unknown_labels_are_named(command, classes, cells):
    maxmargin.save(maxmargin.SVC().fit(rows(2), classes), "model")
    write("test.csv", cells)
    said = command("predict model test.csv")[2]
    assert f'labels that the model does not know: "{cells[1]}".' in said
    assert "(1/2)" in said


def test_every_label_survives_every_output(command):
    np.savez("data.npz", X=rows(len(AWKWARD)), y=AWKWARD)
    command("train data.npz -o model --gamma 1")
    for name in "out.csv", "out.tsv":
        command(f"convert data.npz {name}")
        assert maxmargin.load_data(name)[1].tolist() == AWKWARD
        assert "100.0000% (18/18)" in command(f"predict model {name} -o predicted.csv")[2]
    with open("predicted.csv", newline="") as predicted, open("out.csv", newline="") as converted:
        cells = [cell for (cell,) in csv.reader(predicted)]
        assert cells == [row[-1] for row in csv.reader(converted)][1:]
    marked = ["'" + label for label in AWKWARD[:6]]
    assert cells == [*marked, "'tis", "-5", "'-5", "'-", *AWKWARD[10:]]
    lines = command("predict model data.npz")[1].split("\n")[:-1]
    assert lines == [json.dumps(label) if "\n" in label else label for label in AWKWARD]


def test_converted_names_stay_text_and_nothing_is_merged(command):
    Path("data.csv").write_text("=a,y\n1.5,-1\n-2,1\n")
    assert command("convert data.csv - --to csv")[1] == "'=a,y\n1.5,-1\n-2,1\n"
    for labels in ["a", "a "], ["a", "?"], ["1", "1.0"]:
        np.savez("data.npz", X=rows(2), y=labels)
        assert "would lose or merge" in command("convert data.npz out.csv")[2]
    Path("data.csv").write_text("a,a=p,y\np,1,0\nq,2,1\n")
    assert 'two columns named "a=p"' in command("convert data.csv out.csv")[2]


def train(command, cells, flags=""):
    """A model whose every prediction hangs on one column, and those predictions."""
    lines = [f"{cell};1.5;class{k}\n" for k, cell in enumerate(cells)]
    Path("data.csv").write_text("c;a;y\n" + "".join(lines * 2))
    assert command(f"train data.csv -o model --gamma 1 {flags}")[0] == 0
    return maxmargin.load("model"), [f"class{k}" for k in range(len(cells))] * 2


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["true", "false"], ""),
        (["true", "FALSE", "None"], ""),
        (["true", "false", ""], ""),
        (["EU", "NA", "AS"], ""),
        (["007", "1.50", "1e3", "null"], "--categorical c"),
        (BIG, "--categorical c"),
        (["'=a", "'+b"], ""),
    ],
)
def test_a_frame_of_the_training_file_is_predicted_as_that_file(command, cells, flags):
    model, expected = train(command, cells, flags)
    frame = pd.read_csv("data.csv", sep=";")
    for later in frame, frame.convert_dtypes(), frame.astype({"c": "category"}):
        assert model.predict(later).tolist() == expected
    assert model.predict(pl.read_csv("data.csv", separator=";")).tolist() == expected
    frame.to_parquet("later.parquet")
    frame.to_csv("later.csv")
    for name in "later.parquet", "later.csv":
        assert command(f"predict model {name}")[1].split() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["a", "None", ""], "keep_default_na=False"), (["007", "7"], 'any of "007", "7"')],
)
def test_a_frame_that_has_lost_a_difference_gets_a_warning(command, cells, message):
    model, expected = train(command, cells, "--categorical c")
    with pytest.warns(UserWarning, match=message):
        model.predict(pd.read_csv("data.csv", sep=";"))
    frame = pd.read_csv("data.csv", sep=";", dtype=str, keep_default_na=False)
    assert model.predict(frame).tolist() == expected


def test_steps_without_the_optional_fields_treat_a_missing_cell_as_empty(command):
    steps, header = train(command, ["a", "None"])[0]._fit.preparation, {"shape": [4, 3]}
    steps.store(header, {})
    del header["table"]["separator"], header["table"]["decimal"]
    for column in header["table"]["columns"]:
        del column["has_empty"]
    notes, frame = [], pd.DataFrame({"c": [None, "a"], "a": 1})
    X = Preparation.restore(header, Checked({})).of_frame(frame, notes.append)
    assert X.tolist() == [[0, 0, 1], [0, 1, 1]]
    assert 'may have been "None"' in notes[0]


def test_categories_that_were_printed_as_bytes_match_those_bytes(command):
    cells = [b"p", "é".encode(), b"it's", b"\xff\\"]
    model, expected = train(command, cells)
    assert model.predict(pd.DataFrame({"c": cells * 2, "a": 1.5})).tolist() == expected


def test_the_decimal_mark_of_training_holds(command):
    Path("data.csv").write_text("a;y\n1,125;low\n9,875;high\n")
    command("train data.csv -o model --decimal , --gamma 1")
    assert command("predict model data.csv")[1].split() == ["low", "high"]
    for frame in (
        pd.read_csv("data.csv", sep=";"),
        pd.DataFrame({"a": [1.125, 9.875]}, dtype=object),
    ):
        assert maxmargin.load("model").predict(frame).tolist() == ["low", "high"]


@pytest.mark.parametrize(
    ("training", "flags", "later"),
    [
        ("31,7,y\n30,9,a\n50,2,b\n", "--header", "31,7\n30,9\n50,2\n"),
        ("31,7,y\n30,9,a\n50,2,b\n", "--header", "31,7,y\n30,9,a\n50,2,b\n"),
        ("0,1,2\n1,0,a\n5,2,b\n", "--header", "1,0\n5,2\n"),
        ("p,r,a\nq,s,b\n" * 2, "", "p,r\nq,s\n"),
        ("30,9,a\n50,2,b\n" * 2, "", ",u,v\n0,30,9\n1,50,2\n"),
    ],
)
def test_training_settles_what_is_a_header_and_a_feature(command, training, flags, later):
    Path("data.csv").write_text(training)
    Path("later.csv").write_text(later)
    command(f"train data.csv -o model --gamma 1 {flags}")
    assert command("predict model later.csv")[1].split() == ["a", "b"]


def test_padded_classes_that_differ_as_numbers_still_serve_as_numbers(command):
    write("data.csv", ["00", "05", "10"])
    command("train data.csv -o model --gamma 1")
    command("convert data.csv sparse")
    assert Path("sparse").read_text() == "00 1:0.5\n05 1:3.5\n10 1:6.5\n"
    assert command("convert model model.libsvm")[0] == 0
    for model in "model", "model.libsvm":
        assert "100% (3/3)" in command(f"svm-predict sparse {model} out")[1]
        assert Path("out").read_text().split() == ["0", "5", "10"]


def test_padded_classes_serve_svmmulticlass(command):
    Path("data.csv").write_text("a,b,y\n1.5,0,01\n0,1.5,02\n-1,-1,03\n")
    command("train data.csv -o model --model linearsvc --no-fit-intercept")
    command("convert data.csv sparse")
    assert command("convert model model.svmstruct")[0] == 0
    for model in "model", "model.svmstruct":
        assert "3 correct" in command(f"svm_multiclass_classify sparse {model} out")[1]


def test_codes_that_sparse_text_would_merge_are_numbered(command):
    write("data.csv", ["007", "7"])
    _, out, said = command("convert data.csv -")
    assert out == "1 1:0.5\n2 1:3.5\n"
    assert "1 is 007, 2 is 7" in said


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        (["01", "02"], "1"),
        (["007", "7"], "007"),
        (["FALSE", "TRUE"], "False"),
        (["0", "1"], "false"),
        (["<=50K", ">50K"], "<=50K"),
    ],
)
def test_a_class_weight_finds_its_class(command, cells, name):
    write("data.csv", cells)
    assert command(f"train data.csv -o model --class-weight {name}=3")[0] == 0
    assert maxmargin.load("model").class_weight_.tolist() == [3, 1]


@pytest.mark.parametrize("cells", [["01", "02"], ["true", "false"], ["'=a", "b"]])
def test_a_loaded_model_scores_a_frame_of_its_training_file(command, cells):
    write("data.csv", cells)
    command("train data.csv -o model")
    model, frame = maxmargin.load("model"), pd.read_csv("data.csv")
    assert (model.score(frame, frame.y), model.score(frame, frame.y[::-1])) == (1, 0)


@pytest.mark.parametrize("kind", ["structured", "sequence"])
def test_structured_models_score_labels_as_pandas_reads_them(command, kind):
    Path("data.csv").write_text("a,b,qid,y\n1.5,0,1,01\n0,1.5,1,02\n")
    command(f"train data.csv -o model --model {kind} --ignore qid -C 100")
    model, X = maxmargin.load("model"), 1.5 * np.eye(2)
    if kind == "sequence":
        assert (model.score([X], [[1, 2]]), model.score([X], [[2, 1]])) == (1, 0)
    else:
        assert (model.score(X, [1, 2]), model.score(X, [2, 1])) == (0, -1)


def test_an_index_among_columns_matched_by_position_gets_a_warning(command):
    Path("data.csv").write_text("0,9.5,a\n1,2.5,b\n")
    Path("later.csv").write_text(",u,y\n0,9.5,1\n1,2.5,2\n")
    command("train data.csv -o model")
    assert "has an index, which is left out" in command("predict model later.csv")[2]
    stored = replace(maxmargin.load("model")._fit.preparation, separator=None)
    notes = []
    assert stored.of_frame(pd.read_csv("later.csv"), notes.append).tolist() == [[0, 9.5], [1, 2.5]]
    assert "has an index, which counts as a column" in notes[0]


def test_a_number_that_stands_for_two_classes_gets_a_warning(command):
    write("data.csv", ["007", "7"])
    command("train data.csv -o model")
    frame, message = pd.read_csv("data.csv"), 'label 7 may stand for any of "007", "7"'
    frame.to_parquet("later")
    assert message in command("predict model later")[2]
    with pytest.warns(UserWarning, match=message):
        maxmargin.load("model").score(frame, frame.y)
