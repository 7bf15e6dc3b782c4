"""Labels and qids, and the columns of Parquet that are easily misread."""

import io

import pandas as pd
import polars as pl
import pytest

from maxmargin import load_data
from tests.io.data.files import read

BIG = [2**62, 2**62 + 1]


def labelled(labels):
    return "a,y\n" + "".join(f"{k}.5,{label}\n" for k, label in enumerate(labels))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", "7"], ["007", "7"]),
        (["01", "02"], ["01", "02"]),
        (BIG, list(map(str, BIG))),
        (["1", "1.0", "+1", "1e0", "0"], [1, 1, 1, 1, 0]),
        (["01.5", "02"], [1.5, 2]),
        ([f"{k:03}" for k in range(40)], list(range(40))),
        (["True", "TRUE", "false", "False"], ["True", "True", "false", "false"]),
        (["'=1+1", "''@a", "'tis", "'-5"], ["=1+1", "'@a", "'tis", "'-5"]),
    ],
)
def test_labels_of_a_table(cells, labels, tmp_path):
    assert read(tmp_path, labelled(cells))[1] == labels


def test_in_sparse_text_labels_are_numbers_and_qids_are_exact(tmp_path):
    qids = [*BIG, 2**63 - 1, 0, 9 * 10**17]
    labels = ["1", "1.0", "+1", "1e0", "001"]
    path = tmp_path / "data"
    path.write_text("".join(f"{y} qid:{q} 1:1\n" for y, q in zip(labels, qids, strict=True)))
    _, y, qid = load_data(path, query_id=True)
    assert (y.tolist(), qid.tolist()) == ([1] * 5, qids)
    for qid in 2**63, 10**30:
        path.write_text(f"1 qid:{qid} 1:1\n")
        with pytest.raises(ValueError, match=f"line 1.*over the limit of {2**63 - 1}"):
            load_data(path, query_id=True)


def test_large_integers_in_parquet_are_exact(tmp_path):
    frame = pl.DataFrame({"qid": [*BIG, 3], "a": [1, 2, 3], "y": [*BIG, None]})
    frame.write_parquet(tmp_path / "data")
    with pytest.warns(UserWarning, match="1 rows that have no label"):
        _, y, qid = load_data(tmp_path / "data", query_id=True)
    assert y.tolist() == qid.tolist() == list(map(str, BIG))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [(["a", "b"], "category"), (["a", "b"], "string"), ([False, True], "boolean")],
)
def test_a_null_in_parquet_is_missing(values, dtype, tmp_path):
    column = pd.Series([*values, None], dtype=dtype)
    with pytest.warns(UserWarning, match="Encoded"):
        X, _ = read(tmp_path, pd.DataFrame({"a": column, "y": [1, 2, 3]}).to_parquet())
    assert X == [[1, 0], [0, 1], [0, 0]]
    with pytest.warns(UserWarning, match="1 rows that have no label"):
        _, y = read(tmp_path, pd.DataFrame({"a": [1, 2, 3], "y": column}).to_parquet())
    assert y == list(map(str, values))


def test_a_null_among_the_categories_of_polars(tmp_path):
    file = io.BytesIO()
    pl.DataFrame({"a": pl.Series(["p", None, "q"], dtype=pl.Enum("pq")), "y": 1}).write_parquet(
        file
    )
    with pytest.warns(UserWarning, match="Encoded"):
        assert read(tmp_path, file.getvalue())[0] == [[1, 0], [0, 0], [0, 1]]


def test_text_that_parquet_stores_as_bytes(tmp_path):
    content = pd.DataFrame({"a": [b"1.5", b"2"], "y": [b"p", "é".encode()]}).to_parquet()
    assert read(tmp_path, content) == ([[1.5], [2]], ["p", "é"])


FRAME = pd.DataFrame({"a": [1.5, 2.5, 4], "y": [0, 1, 0], "id": [7, 3, 9], "site": [*"ppq"]})


@pytest.mark.parametrize("index", [["id"], ["site", "id"]])
def test_an_index_is_left_out_unless_it_is_asked_for(index, tmp_path):
    frame = FRAME[["a", "y", *index]].set_index(index)
    for content in frame.to_parquet(), frame.rename_axis([None] * len(index)).to_csv():
        with pytest.warns(UserWarning, match="index of a data frame|only numbers the rows"):
            assert read(tmp_path, content) == ([[1.5], [2.5], [4]], [0, 1, 0])
    assert read(tmp_path, frame.to_parquet(), label="id", ignore=index[:-1])[1] == [7, 3, 9]
