import bz2
import gzip
import lzma
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from maxmargin import load_data
from maxmargin.io import streams
from maxmargin.io.data.sparse_text import parse, read_rows

CLEAN = "+1 1:0.5 3:-2e-3\n-1\n2 2:7 3:.25\n"


def read(folder, content):
    (folder / "data.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    X, y = load_data(folder / "data.txt")
    return X.toarray().tolist(), y.tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t "),
        CLEAN.replace(" ", "\u00a0"),
        "# title\n\n" + CLEAN.replace("\n", " # note 4:4\n\n"),
        CLEAN.replace("1:0.5 3:-2e-3", "qid:3 cost:2 3:-2e-3 1:0.5"),
        "+1 0:0.5 2:-2e-3\n-1\n2 1:7 2:.25\n",
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        *(module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)),
        CLEAN.encode() + "# é".encode("latin-1"),
    ],
    ids=lambda content: "",
)
def test_ordinary_variants_read_alike(content, tmp_path):
    assert read(tmp_path, content) == ([[0.5, 0, -0.002], [0, 0, 0], [0, 7, 0.25]], [1, -1, 2])


def test_every_bit_agrees_with_scikit_learns_reader(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 9)) * 10.0 ** random.integers(-300, 300, (50, 9))
    dump_svmlight_file(X * (random.random(X.shape) < 0.5), X[:, 0], str(tmp_path / "file"))
    expected, y = load_svmlight_file(tmp_path / "file")
    assert read(tmp_path, (tmp_path / "file").read_text()) == (expected.toarray().tolist(), list(y))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 3:0,5", '"3:0,5" is not index:value. Write decimals with a point'),
        ("1 3:nan", '"3:nan" is NaN'),
        ("1 3:-inf", "is infinite"),
        ("nan 3:1", "is NaN"),
        ("1 3:1e999", "the value of feature 3 is too large"),
        ("1e999 3:1", "the label is too large"),
        ("1 3:1_0", "not index:value"),
        ("1 3:", "not index:value"),
        ("1 3", "not index:value"),
        ("1 -3:1", "cannot be negative"),
        ("1 4294967300:1", "index 4294967300 is over the limit"),
        ("1 3:1 2:1 3:2", "feature 3 appears twice"),
        ("cat 3:1", "not a numeric label"),
        ("3:1 4:1", "no label"),
        ("1 \0\0", "not text"),
        ("1 qid:x 1:1", '"qid:x" is not'),
        ("1 qid:1 qid:2 1:1", "at most one qid"),
        ("1 1:1e", '"1:1e" is not'),
        ("1 1:1.2.3", "not index:value"),
        ("1 2 3:1", '"2" is not index:value'),
        ("0.5,1 1:1", "whole number"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(line, message, tmp_path):
    with pytest.raises(ValueError, match=rf"data\.txt, line 5: .*{message}"):
        read(tmp_path, f"{CLEAN}\n{line}\n{CLEAN}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("# only\n", "no rows"),
        ("1\n2\n", "no features"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
    ],
)
def test_a_file_without_data_is_refused(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=300)
@given(st.text("0123456789:.-+e# \nqid,", max_size=30))
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.txt"
    path.write_text(text)
    try:
        X, y = load_data(path)
    except ValueError as error:
        message = str(error)
    else:
        message = "fuzz.txt"
        assert X.shape[0] == len(y)
        assert np.isfinite(X.sum())
    assert "fuzz.txt" in message


def spellings(random):
    """Of random float64 values, and of the points halfway between neighbours."""
    values = random.integers(2**63 - 2**52, size=6000).view(np.float64).tolist()
    values += (random.normal(size=6000) * 10.0 ** random.integers(-25, 25, 6000)).tolist()
    for value in values:
        yield from (repr(value), f"{value:.17g}", f"{value:.6e}", f"{value:.25E}")
    with localcontext(prec=800):
        for value in values[::6]:
            middle = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
            yield from (str(middle), f"{middle:.18e}", f"{middle:.19e}", f"{middle:.30e}")
    yield from ("9007199254740993", "1e23", "5e-324", "2e-324", "1.7976931348623157e308", "-0.0")
    yield from ("0e999999999999999999999", "0." + "0" * 400 + "1e400", "1" + "0" * 400 + "e-400")


def test_every_number_is_read_to_its_last_bit():
    texts = list(spellings(np.random.default_rng(0)))
    rows = parse("", ["".join(f"{t} cost:{t} 1:{t}\n" for t in texts).encode()])
    expected = np.array([float(text) for text in texts]).view(np.int64)
    for found in rows.labels, rows.costs, rows.X.data:
        np.testing.assert_array_equal(found.view(np.int64), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_may_end_anywhere(ending, encoding, tmp_path, monkeypatch):
    text = "1 qid:7 1:0.5 # é\n\n-1 cost:2 3:1 2:4\n".replace("\n", ending)
    (tmp_path / "data").write_bytes((text * 5).encode(encoding))
    for size in range(2, 20):
        monkeypatch.setattr(streams, "_BLOCK", size)
        rows = read_rows(tmp_path / "data")
        assert rows.X.toarray().tolist() == [[0, 0.5, 0, 0], [0, 0, 4, 1]] * 5
        assert rows.lines.tolist() == [n for n in range(1, 16) if n % 3 != 2]
        assert (rows.qids.tolist(), rows.weights().tolist()) == ([7, -1] * 5, [1, 2] * 5)


def test_several_labels_give_an_indicator_matrix(tmp_path):
    assert read(tmp_path, "0,2 1:1\n 2:1\n1 1:3\n")[1] == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE", 2**21)
    with pytest.raises(ValueError, match="line 4: a line is over the limit"):
        read(tmp_path, gzip.compress(CLEAN.encode() + b"1" * 2**23))
