"""Each format gives what the same table gives in clean CSV, and any other is refused by name."""

import csv
import datetime
import gzip
import io
import json
import pickle
import sqlite3
import tarfile
import zipfile

import arff
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from maxmargin import load_data
from maxmargin.io.data import json_lines, weka
from tests.io.data.files import csv_text, old_workbook, read, workbook
from tests.io.data.test_table import CLEAN, KINDS, ROWS, mutations

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["size", "home town", "seen", "kind"]


def as_arff(rows):
    kinds = ["REAL", "STRING", "STRING", sorted({row[-1] for row in rows})]
    data = [[str(v) if isinstance(v, datetime.date) else v for v in row] for row in rows]
    text = arff.dumps(
        {"relation": "r", "attributes": [*zip(NAMES, kinds, strict=True)], "data": data}
    )
    return text.replace("seen STRING", 'seen DATE "yyyy-MM-dd HH:mm:ss"')


def as_r(rows, separator=" "):
    """As write.table writes it: names for the rows, and no cell above them."""

    def cell(value):
        if isinstance(value, str):
            return '"' + value.replace('"', '\\"') + '"'
        return "NA" if value is None else f'"{value}"' if hasattr(value, "day") else str(value)

    lines = [NAMES, *([str(k), *row] for k, row in enumerate(rows, 1))]
    return "".join(separator.join(map(cell, line)) + "\n" for line in lines)


def as_json_lines(rows, omits_nulls=False):
    records = [dict(zip(NAMES, row, strict=True)) for row in rows]
    if omits_nulls:  # as Spark does
        records = [{k: v for k, v in record.items() if v is not None} for record in records]
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


WRITERS = {
    "xlsx": lambda rows: workbook(one=[NAMES, *rows]),
    "xls": lambda rows: old_workbook([NAMES, *rows]),
    "arff": as_arff,
    "jsonl": as_json_lines,
    "jsonl without nulls": lambda rows: as_json_lines(rows, True),
    "jsonl.gz": lambda rows: gzip.compress(as_json_lines(rows).encode()),
    "r": as_r,
    "r with tabs": lambda rows: as_r(rows, "\t"),
    "single quotes": lambda rows: csv_text(
        [NAMES, *rows], quotechar="'", quoting=csv.QUOTE_NONNUMERIC
    ),
    "parquet": lambda rows: pd.DataFrame(rows, columns=NAMES).to_parquet(),
}
_ROWS = st.tuples(
    st.none() | st.integers(-99, 99) | st.integers(-(10**7), 10**7).map(lambda n: n / 8),
    st.sampled_from([None, "Oslo", "New York", "Köln, Süd", "St John's", 'the "Bay"', "a;b|c"]),
    st.none() | st.integers(0, 10**6).map(
        lambda minutes: datetime.datetime(2023, 1, 1) + datetime.timedelta(minutes=minutes)
    ),
    st.sampled_from(["cat", "big dog"]),
)  # fmt: skip
_FULL = [(1.5, "Oslo", datetime.datetime(2024, k, 5, 9, 30), "cat") for k in (1, 9)]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=10)
@given(rows=st.lists(_ROWS, min_size=1, max_size=8))
def test_each_format_gives_the_features_of_clean_csv(name, rows, tmp_path_factory):
    folder, rows = tmp_path_factory.getbasetemp(), [*rows, *_FULL]
    X, y = read(folder, csv_text([NAMES, *rows]), infer=True)
    found = read(folder, WRITERS[name](rows), "other", infer=True)
    np.testing.assert_allclose(found[0], X, atol=1e-6)
    assert found[1] == y == [row[-1] for row in rows]


ARFF = (
    "@relation pets\n@attribute width numeric\n@attribute height real\n"
    "@attribute kind {cat,dog}\n@data\n" + CLEAN.split("\n", 1)[1]
)
JSON_LINES = "".join(
    json.dumps({"width": a, "height": b, "kind": kind}) + "\n"
    for (a, b), kind in zip(ROWS, KINDS, strict=True)
)
R = '"width" "height" "kind"\n' + "".join(
    f'"{k + 1}" {a} {b} "{KINDS[k]}"\n' for k, (a, b) in enumerate(ROWS)
)
SINGLE = "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines())
HEAD, BODY = ARFF.split("@data")


@pytest.mark.parametrize(
    "content",
    [
        ARFF,
        "% pets\n%\n\n" + ARFF.replace("@data\n", "@DATA\n% rows\n\n") + "%\n",
        HEAD.title().replace("Cat,Dog", " cat , 'dog' ") + "@Data" + BODY.replace(",", ", "),
        HEAD.replace(" ", "\t") + "@data" + BODY.replace(",", "\t"),
        ARFF.replace("pets", "our pets").replace("numeric", "integer % in cm"),
        ARFF.replace("width", "'the width'").replace("kind {", "kind{"),
        ARFF.replace("cat\n", "cat % it's ours\n"),
        HEAD + "@data\n{0 1.5,1 -2}\n{0 .25, 1 1200.5, 2 dog}\n{0 3,1 4e-3}\n7,8,dog\n",
        ARFF.replace("\n", "\r\n").encode("utf-8-sig"),
        JSON_LINES,
        "\n" + JSON_LINES.replace("\n", "\r\n\r\n").rstrip(),
        JSON_LINES.encode("utf-16"),
        f"```json\n// pets\n{JSON_LINES}```\n",
        JSON_LINES.replace('"width"', '"size": {"width"').replace(', "kind"', '}, "kind"'),
        JSON_LINES.replace('"width":', '"size": [')
        .replace('"height":', "")
        .replace(', "k', '], "k'),
        JSON_LINES.replace("1.5", '"1.5"'),
        R,
        R.replace(" ", "\t").replace('"', ""),
        R.replace('"', ""),
        R.replace(" ", ","),
        R.replace(" ", ";").replace(".", ","),
        SINGLE,
        SINGLE.replace(",", "; "),
        CLEAN.replace("cat", "'cat'").replace("dog", "'dog'"),
    ],
    ids=lambda content: "",
)
def test_ordinary_variants_read_alike(content, tmp_path):
    assert read(tmp_path, content, "data") == (ROWS, KINDS)


@given(st.lists(st.text("ab '\",.;", min_size=1).map(lambda text: f"x{text}y"), min_size=2))
def test_apostrophes_within_cells_are_text(tmp_path_factory, labels):
    content = csv_text([["a", "label"], *enumerate(labels)])
    assert read(tmp_path_factory.getbasetemp(), content)[1] == labels


def test_quotes_that_do_not_pair_are_text_between_tabs(tmp_path):
    labels = ["plain", '"Yes" she said', '"open', "between", 'shut"', "'tis", '"never shut', "last"]
    content = "a\tlabel\n" + "".join(f"{k}\t{label}\n" for k, label in enumerate(labels))
    assert read(tmp_path, content)[1] == labels
    assert read(tmp_path, 'a\tlabel\n1\t"two\nlines"\n2\t"x\ty"\n')[1] == ["two\nlines", "x\ty"]
    assert read(tmp_path, '1\t"a\nb"\t5\n2\tc\t6\n', label=2)[1] == ["a\nb", "c"]
    with pytest.raises(ValueError, match='line 10, column "a": "x" is not a number'):
        read(tmp_path, content + "x\ty\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "1,2\n", "line 10: the row does not have one value for each of the 3"),
        (ARFF + "1,2,cow\n", 'line 10: "cow" is not among the values'),
        (ARFF + "1,x,cat\n", 'line 10, column "height": "x" is not a number'),
        (ARFF + "1,2,cat,{3}\n", "line 10.*weight"),
        (ARFF.replace("real", "relational"), 'line 3.*the type "relational"'),
        (ARFF.replace("dog}", "a," * 60 + "big dog}"), "line 4: the values of kind must be"),
        (HEAD, "not valid ARFF"),
        (HEAD + "@data\n", "no rows"),
        (JSON_LINES + '{"width": 1,\n', "line 5: this is not a whole JSON object"),
        (JSON_LINES + "[1, 2]\n", "line 5: this is not an object"),
        (JSON_LINES + '{"a":' * 9999, "line 5"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(content, message, tmp_path):
    with pytest.raises(ValueError, match=rf"data\.csv.*{message}"):
        read(tmp_path, content)


def test_a_few_bytes_may_not_stand_for_too_many_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(weka, "MAX_SPARSE_CELLS", 30)
    monkeypatch.setattr(json_lines, "MAX_ABSENT", 30)
    assert len(read(tmp_path, HEAD + "@data\n" + "{0 1}\n" * 10)[1]) == 10
    for content in HEAD + "@data\n" + "{}\n" * 11, "".join(f'{{"k{k}": 1}}\n' for k in range(20)):
        with pytest.raises(ValueError, match="the limit of 30"):
            read(tmp_path, content)


def _written(write):
    write(out := io.BytesIO())
    return out.getvalue()


def _zipped(name):
    def write(out):
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(name, CLEAN)

    return _written(write)


def _tar(out):
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("data.csv"))


def _database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (a)")
    content = connection.serialize()
    connection.close()
    return content


FRAME = pd.DataFrame(ROWS, columns=["a", "b"])
FOREIGN = {
    "JSON, but not JSON Lines": lambda: FRAME.to_json(orient="records"),
    "JSON, but": lambda: FRAME.to_json(indent=2),
    "one JSON document": FRAME.to_json,
    "HTML": FRAME.to_html,
    "XML": lambda: FRAME.to_xml(parser="etree"),
    "a Markdown table": lambda: "| a | b |\n|---|---|\n| 1 | 2 |\n",
    "a Python pickle": lambda: pickle.dumps(ROWS),
    "a Stata file": lambda: _written(FRAME.to_stata),
    "an Arrow or Feather file": lambda: _written(FRAME.to_feather),
    "a MATLAB file": lambda: _written(lambda out: scipy.io.savemat(out, {"X": ROWS})),
    "a Matrix Market file": lambda: _written(lambda out: scipy.io.mmwrite(out, np.array(ROWS))),
    "an SQLite database": _database,
    "a tar archive": lambda: _written(_tar),
    "a zip archive": lambda: _zipped("data.csv"),
    "an OpenDocument file": lambda: _zipped("META-INF/manifest.xml"),
    "a Word document": lambda: _zipped("word/document.xml"),
    "text in UTF-32": lambda: CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_format_is_refused_by_its_name(name, tmp_path):
    with pytest.raises(ValueError, match=rf"data\.csv is {name}"):
        read(tmp_path, FOREIGN[name]())


def test_a_separator_makes_a_table_of_text_that_looks_foreign(tmp_path):
    assert read(tmp_path, "<p><b>,a\nx,1\ny,2\n", separator=",", label=1)[1] == ["x", "y"]


@pytest.mark.parametrize("content", [ARFF, JSON_LINES, R, SINGLE], ids=lambda content: "")
def test_a_damaged_file_is_read_or_refused_by_name(content, tmp_path):
    for damaged in mutations(content.encode(), 150):
        (tmp_path / "fuzzed").write_bytes(damaged)
        try:
            X, y = load_data(tmp_path / "fuzzed", infer=True)
        except ValueError as error:
            message = str(error)
        else:
            message = "fuzzed" * (X.shape[0] == len(y))
        assert "fuzzed" in message, damaged


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]
)
@settings(max_examples=10)
@given(label=st.text("aéßÃ©€’œÿ", max_size=6).map(lambda text: f"éa{text}"))
def test_text_in_any_usual_encoding_is_read(encoding, label, tmp_path_factory):
    content = f"a,label\n1,{label}z\n2,x\n".encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), content)[1] == [f"{label}z", "x"]


def test_joined_files_may_mix_encodings_and_any_byte_is_text(tmp_path, monkeypatch):
    monkeypatch.setattr("maxmargin.io.streams._BLOCK", 16)  # Blocks then end within characters.
    content = "a,label\n1,café€\n".encode() + "2,café€\n".encode("cp1252") + b"3,\x80\x81\n"
    assert read(tmp_path, content)[1] == ["café€", "café€", "€\ufffd"]
    labels = ["😀" * k for k in range(1, 9)]
    content = csv_text([["a", "label"], *enumerate(labels)])
    for marked in content.encode("utf-16"), f"\ufeff{content}".encode("utf-16-be"):
        assert read(tmp_path, marked)[1] == labels
