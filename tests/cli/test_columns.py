"""A model stores what training made of each column, and repeats it on files and frames."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import svm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import maxmargin
from maxmargin._core import archive
from maxmargin._core.data import even_folds
from tests.io.data.files import sentiments, workbook

FROZEN = Path(__file__).parents[1] / "frozen"
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(900), "D")
TEXTS, LABELS = sentiments(120)
ORDERS = pd.DataFrame(
    {
        "order_id": 5000 + 7 * np.arange(120),
        "placed": DAYS[:120] + pd.to_timedelta(np.arange(120) * 12, "min"),
        "ticket": ["113803", "PC 17599", "373450"] * 40,
        "price": 1000 + 90.5 * np.sin(np.arange(120)),
        "review": TEXTS,
        "label": LABELS,
    }
)


def contents(path):
    with open(path, "rb") as file:
        return archive.read(file)


def scores(command, line):
    status, out, said = command(f"predict {line} --scores")
    assert status == 0, said
    return np.array([row.rpartition(",")[2] for row in out.splitlines()[1:]], float)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d %B %Y"])
def test_the_weekend_is_learnt_from_a_date_alone(command, spelling):
    kinds = np.where(DAYS.day_of_week > 4, "weekend", "weekday")
    table = pd.DataFrame({"day": DAYS.strftime(spelling), "kind": kinds})
    table[:200].to_csv("train.csv", index=False)
    table[200:].to_csv("test.csv", index=False)
    assert command("train train.csv -o model -C 10")[0] == 0
    assert command("predict model test.csv")[1].split() == kinds[200:].tolist()


def test_each_decision_has_a_line_with_its_flag(command):
    ORDERS.to_csv("orders.csv", index=False)
    lines = command("train orders.csv -o model")[2].splitlines()
    flags = {"order_id": "--numeric", "placed": "--categorical", "ticket": "--ignore"}
    for name, flag in (flags | {"review": "--categorical"}).items():
        (line,) = (line for line in lines if f'"{name}"' in line)
        assert flag in line
    assert "is not a number" in command("train orders.csv -o model --no-infer")[2]
    assert command("report model orders.csv -o page.html")[0] == 0
    assert "cannot hold" in command("convert model old")[2]


def test_convert_infers_only_if_it_is_asked_to(command):
    ORDERS.drop(columns=["ticket", "review"]).to_csv("orders.csv", index=False)
    for flag, first in ("", "order_id"), ("--infer", "placed:elapsed"):
        command(f"convert orders.csv out.csv {flag}")
        assert pd.read_csv("out.csv").columns[0] == first


@pytest.mark.parametrize("flags", ["--model linearsvc --scale", "--scale", "--model logistic"])
def test_the_steps_are_repeated_on_every_format_and_on_frames(command, flags):
    ORDERS.to_csv("orders.csv", index=False)
    command(f"train orders.csv -o model {flags}")
    expected = scores(command, "model orders.csv")[5::30]
    some = ORDERS[5::30][ORDERS.columns[::-1]]
    some.to_csv("a", sep=";", decimal=",", date_format="%d %b %Y %H:%M")
    some.to_json("b", orient="records", lines=True, date_format="iso")
    some.to_parquet("c")
    Path("d").write_bytes(workbook(one=[["Orders"], [*some], *some.to_numpy().tolist()]))
    for name in "abcd":
        np.testing.assert_allclose(scores(command, f"model {name}"), expected, atol=1e-6)
    model = maxmargin.load("model")
    zoned = some.assign(placed=some["placed"].dt.tz_localize("Asia/Tokyo"))
    for frame in some, some.astype(str), pl.from_pandas(some), zoned, pl.from_pandas(zoned):
        np.testing.assert_allclose(model.decision_function(frame), expected, atol=1e-9)


def test_the_order_of_day_and_month_is_remembered(command):
    Path("train").write_text("day,y\n" + "".join(f"{k:02}/03/2024,{k}.5\n" for k in range(1, 13)))
    assert "--day-first or --month-first" in command("train train -o model")[2]
    command("train train -o model --day-first --model linearsvr -C 1000")
    Path("test").write_text("day\n04/03/2024\n")
    assert float(command("predict model test")[1]) == pytest.approx(4.5, abs=0.1)
    assert float(command("predict model test --month-first")[1]) == pytest.approx(34.5, abs=1)
    Path("test").write_text("day\n03/14/2024\n")
    assert "month first, unlike" in command("predict model test")[2]


def test_sentences_are_tuned_as_scikit_learn_would(command):
    (texts, labels), (new, _) = sentiments(300), sentiments(100, seed=1)
    pd.DataFrame({"review": texts, "mood": labels}).to_csv("train.csv", index=False)
    pd.DataFrame({"review": new}).to_csv("test.csv", index=False)
    status, out, said = command(
        "tune train.csv -o model --model linearsvc --Cs 0.01:10:4 --tol 1e-9"
    )
    words, folds = TfidfVectorizer().fit(texts), PredefinedSplit(even_folds(np.array(labels), 5, 0))
    peer = GridSearchCV(svm.LinearSVC(tol=1e-9), {"C": [0.01, 0.1, 1, 10]}, cv=folds)
    peer.fit(words.transform(texts), labels)
    assert (status, "much faster" in said) == (0, False)
    assert out == f"C={float(peer.best_params_['C'])} accuracy={peer.best_score_:.6g}\n"
    expected = peer.decision_function(words.transform(new))
    np.testing.assert_allclose(scores(command, "model test.csv"), expected, atol=1e-3)
    assert "--model linearsvc" in command("tune train.csv -o model --Cs 1 --gammas 1")[2]


@pytest.mark.parametrize("head", ["", "review\tmood\n"])
def test_a_file_of_only_sentences_has_no_separator(command, head):
    Path("train").write_text(
        head + "".join(map("{}\t{}\n".format, TEXTS, map(len, LABELS))), "utf-8"
    )
    command("train train -o model --model linearsvc")
    texts = ['"Great" film; the cast, too', *TEXTS[:9]][::-1]
    Path("test").write_text("review\n" * bool(head) + "\n".join(texts), "utf-8")
    expected = scores(command, "model train")[8::-1]
    np.testing.assert_allclose(scores(command, "model test")[:-1], expected)


def test_sentences_are_not_taken_for_the_labels(command):
    pd.DataFrame({"mood": LABELS, "review": TEXTS}).to_csv("train.csv", index=False)
    assert "holds sentences, which are unlikely" in command("train train.csv -o model")[2]


@pytest.mark.parametrize(("kept", "version"), [("ticket", 2), ("placed", 3), ("review", 3)])
def test_only_dates_and_sentences_need_version_3(command, kept, version):
    ORDERS[["order_id", kept, "label"]].to_csv("orders.csv", index=False)
    command("train orders.csv -o model --model linearsvc")
    assert contents("model")[0]["version"] == version


@pytest.mark.parametrize(
    "spoil",
    [
        lambda header, columns, arrays: header.update(version=2),
        lambda header, columns, arrays: columns[0]["dates"].update(span=0),
        lambda header, columns, arrays: columns[0]["dates"].update(cycles=["day", "week", "moon"]),
        lambda header, columns, arrays: columns[0]["dates"].pop("start"),
        lambda header, columns, arrays: columns[-1]["words"].pop(),
        lambda header, columns, arrays: columns[-1].update(categories=["a"]),
        lambda header, columns, arrays: arrays.pop("idf.4"),
    ],
)
def test_a_damaged_column_is_refused(tmp_path, spoil):
    header, arrays = contents(FROZEN / "v3-columns.mm")
    spoil(header, header["table"]["columns"], arrays)
    archive.write(tmp_path / "model", header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        maxmargin.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["v2-columns", "v3-columns"])
def test_frozen_models_read_their_tables_as_they_did(command, name):
    """Version 2 has dates as categories, a row number as a feature, and single quotes as text."""
    recorded = json.loads((FROZEN / "tables.json").read_text("utf-8"))[name]
    shutil.copy(FROZEN / f"{name}.mm", "model")
    Path("table").write_text(recorded["table"], "cp1252")
    assert contents("model")[0]["version"] == int(name[1])
    status, out, said = command("predict model table")
    assert (status, "not seen" in said) == (0, False)
    np.testing.assert_allclose(np.array(out.split(), float), recorded["predictions"], atol=1e-10)
    frame = pd.read_csv("table", encoding="cp1252")
    found = maxmargin.load("model").predict(frame)
    np.testing.assert_allclose(found, recorded["predictions"], atol=1e-10)
