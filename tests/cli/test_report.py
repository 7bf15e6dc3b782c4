import csv
import os
import re
import sys
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from maxmargin import analysis, load

X, y = make_blobs(90, centers=[(0, 4), (-3, -2), (3, -1)], random_state=0)


class Page(HTMLParser):
    """The text and the tables of each section, as a browser would read them."""

    def __init__(self, path="page.html"):
        super().__init__()
        self.tags, self.attributes = [], []
        self.text, self.rows = defaultdict(str), defaultdict(list)
        self._section, self._is_cell = "top", False
        self.source = Path(path).read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "section":
            self._section = dict(attributes)["id"]
        elif tag == "tr":
            self.rows[self._section].append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
        self._is_cell = tag in ("td", "th")

    def handle_endtag(self, tag):
        self._is_cell = False

    def handle_data(self, text):
        self.text[self._section] += text
        if self._is_cell:
            self.rows[self._section][-1][-1] += text


def write(path, labels, rows=X, head=""):
    lines = (f"{label} 1:{a} 2:{b}\n" for label, (a, b) in zip(labels, rows, strict=True))
    Path(path).write_text(head + "".join(lines))


def write_table(path, labels, rows=X, names=("a", "b", "label")):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([names, *zip(*rows.T.tolist(), labels, strict=True)])


@pytest.fixture
def report(command):
    def run(training, data="data", model="model"):
        assert not training or command(training)[0] == 0
        status, out, messages = command(f"report {model} {data} -o page.html")
        assert (status, out) == (0, ""), messages
        return Page()

    return run


def test_scores_and_confusions_are_those_of_scikit_learn(report, command):
    write("data", y)
    write("test", y, 0.3 * X + 0.5)
    page = report("train data -o model", "test")
    guesses = load("model").predict(0.3 * X + 0.5)
    cells = [
        [int(c.replace("·", "0")) for c in row[1:]] for row in page.rows["confusion-matrix"][1:]
    ]
    assert cells == confusion_matrix(y, guesses).tolist() != (30 * np.eye(3)).tolist()
    precision, recall, f1, _ = precision_recall_fscore_support(y, guesses)
    shown = [[float(cell[:-1]) / 100 for cell in row[2:]] for row in page.rows["scores"][1:]]
    np.testing.assert_allclose(shown, np.column_stack([recall, precision, f1]), atol=6e-4)
    assert command("predict model test")[2].strip() in page.text["top"]
    assert "duality gap" in page.text["certificate"]
    assert "this is another file" in page.text["bounds"]


def test_the_training_file_gives_the_bounds_of_the_library(report):
    weights = 1 + np.arange(90) % 2
    write("data", [f"{label % 2} cost:{cost}" for label, cost in zip(y, weights, strict=True)])
    page = report("train data -o model")
    for finding in analysis.generalization(load("model"), X, y % 2, weights).findings():
        assert (
            f"{finding.title} {finding.kind} {finding.value}{finding.meaning}"
            in (page.text["bounds"])
        )
    assert "training rows" in page.text["top"]


def test_a_wrong_label_that_was_learnt_by_heart_is_found_by_its_line(report):
    labels, row = y.copy(), int(np.linalg.norm(X - (0, 4), axis=1).argmin())
    labels[row] = 1
    write("data", labels, head="# a comment\n\n")
    page = report("train data -o model -C 100000 --gamma 2")
    assert "Accuracy: 100" in page.text["top"]
    assert page.rows["rows-to-check"][1][:2] == [str(row + 3), "1"]


def test_a_regression_lists_its_largest_residual_first(report):
    targets = X @ (1, 2)
    targets[17] += 40
    write_table("data", targets)
    page = report("train data -o model --scale --kernel linear")
    line, label, prediction, residual = map(float, page.rows["rows-to-check"][1])
    assert (line, label) == (19, pytest.approx(targets[17], abs=0.01))
    assert label - prediction == pytest.approx(residual, abs=0.02) == pytest.approx(40, abs=1)
    assert page.tags.count("svg") == 2


def test_the_page_stands_alone_and_is_the_same_each_time(report):
    write("data", X[:, 0])
    page = report("train data -o model --model nusvr")
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    ids = [value for name, value in page.attributes if name == "id"]
    targets = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert len(ids) == len(set(ids))
    assert {*targets, *re.findall(r"url\((.*?)\)", page.source)} <= {f"#{name}" for name in ids}
    assert "http:" not in page.source
    assert report("").source == page.source


def test_a_users_words_stay_text(report):
    names = np.array(["<script>alert(1)</script>", '"><b x="$\\frac{$ {{ 7*7 }}', "猫 &amp; ж"])
    columns = "</dd><i>", "{% raw %}", "<u>kind"
    os.mkdir("private")
    write_table("private/<em>.csv", names[np.where(np.arange(90) < 6, y - 1, y)], names=columns)
    page = report("train private/<em>.csv -o <s>", "private/<em>.csv", "<s>")
    assert not {"script", "i", "u", "em", "s"} & set(page.tags)
    assert "x" not in {name for name, value in page.attributes if "$" in value}
    assert {row[0] for row in page.rows["scores"][1:]} == set(names)
    assert {row[1] for row in page.rows["rows-to-check"][1:]} <= set(names)
    assert all(column in page.text["model"] for column in columns)
    assert "<s> on <em>.csv" in page.text["top"]
    assert "private" not in page.source


def test_endless_labels_and_control_characters_are_tamed(report):
    write_table("data", np.array(["a" * 5000 + "1", "a" * 5000 + "2", "b\x07\u202ec"])[y])
    page = report("train data -o model")
    assert [row[0][-2:] for row in page.rows["scores"][1:]] == ["a1", "a2", "\ufffdc"]
    assert "a" * 100 not in page.source


def test_unseen_labels_count_as_wrong_and_missing_ones_do_not_count(report):
    labels = np.array(["ant", "bee", "cat", "dog", ""])
    write_table("data", labels[y])
    write_table("test", labels[np.append([4, 4, 3], y[3:])])
    page = report("train data -o model", "test")
    assert "(87/88)" in page.text["top"]
    assert "1 row, the first at line 4: dog." in page.text["scores"]
    assert page.rows["confusion-matrix"][-1][0] == "(never seen)"


def test_rows_that_training_left_out_do_not_hide_the_training_file(report):
    write_table("data", ["", *y[1:]])
    assert "Span estimate" in report("train data -o model --scale").text["bounds"]


def test_many_classes_get_their_commonest_confusions(report):
    rows = np.column_stack([np.arange(80) // 2, np.zeros(80)])
    write("data", np.arange(80) // 2, rows)
    write("test", [7, 7, *np.arange(2, 80) // 2], rows)
    page = report("train data -o model --gamma 1", "test")
    assert page.rows["confusion-matrix"][1:] == [["7", "0", "2"]]


QUERIES = [f"{label + 1} qid:{row // 10 + 1}" for row, label in enumerate(y)]
SIGNS = np.where(y == 0, 1, -1)


@pytest.mark.parametrize(
    ("training", "labels", "section", "text"),
    [
        ("--model linearsvc", y, "bounds", "only because it has as many"),
        ("--model logistic", y, "margins", "right side: 90"),
        ("--model linearclassifier --delta 2", y, "margins", "at least 2"),
        ("--model multiclass", y, "margins", "wrong side: 0"),
        ("--model nusvc", SIGNS, "bounds", "Radius"),
        ("--kernel sigmoid", SIGNS, "bounds", "indefinite"),
        ("--max-iter 2", SIGNS, "certificate", "terminated early"),
        ("--model tsvc", SIGNS * (np.arange(90) < 30), "top", "(30/30)"),
        ("--model oneclass --nu 0.1", y, "outliers", "inliers: "),
        ("--model linearsvr", X[:, 0], "residuals", "mean residual"),
        ("--model rank", QUERIES, "rows-to-check", "pairs in the wrong order"),
        ("--model rank", y, "scores", "pairs of unequal grades2,700"),
        ("--model sequence", QUERIES, "confusion-matrix", "30"),
        ("--model multilabel", np.array(["0", "0,2", "1"])[y], "top", "(90/90) of whole sets"),
    ],
)
def test_every_kind_of_model_with_labels_and_without(report, training, labels, section, text):
    write("data", labels)
    assert text in report(f"train data -o model {training}").text[section]
    write("bare", [str(label).partition(" ")[2] for label in labels])
    assert {"predictions", "outliers"} & set(report("", "bare").text)


@pytest.mark.parametrize("training", ["svm-train", "svm-train -s 3", "svm_learn"])
def test_an_old_tools_model_claims_no_certificate_and_no_settings(report, training):
    write("data", SIGNS)
    page = report(f"{training} data model")
    assert "There is none" in page.text["certificate"]
    assert "Settings" not in page.text["model"]
    assert "tube" not in page.text["residuals"]


def test_labels_of_the_wrong_kind_are_explained(report):
    write_table("data", np.array(["ant", "bee", "cat"])[y])
    write("numbers", y)
    assert "No label is a class" in report("train data -o model", "numbers").text["predictions"]
    assert "are text" in report("train numbers -o model --model svr").text["predictions"]


def test_an_input_is_never_overwritten_and_a_failure_keeps_the_old_page(report, command):
    write("data", y)
    page = report("train data -o model")
    for name in "data", "model":
        assert "is also an input" in command(f"report model data -o {name}")[2]
    Path("data").write_text("1 1:x\n")
    assert command("report model data -o page.html")[0] == 1
    assert Page().source == page.source


def test_without_the_extra_one_message_names_it(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    status, _, message = command("report model data -o page.html")
    assert status == 1
    assert "pip install matplotlib jinja2" in message
