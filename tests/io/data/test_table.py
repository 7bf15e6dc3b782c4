import gzip
import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from maxmargin import load_data
from tests.io.data.files import read

CLEAN = "width,height,kind\n1.5,-2,cat\n0.25,1200.5,dog\n3,4e-3,cat\n7,8,dog\n"
ROWS, KINDS = [[1.5, -2], [0.25, 1200.5], [3, 4e-3], [7, 8]], ["cat", "dog"] * 2
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
BARE = CLEAN.split("\n", 1)[1]


@pytest.mark.parametrize("name", ["data.csv", "data"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        BARE,
        *(
            text.replace(",", separator)
            for text in (CLEAN, BARE)
            for separator in (";", "\t", "|", ", ", "  ")
        ),
        SEMICOLONS,
        SEMICOLONS.split("\n", 1)[1],
        SEMICOLONS.replace(";", " "),
        SEMICOLONS.replace("1200", "1.200"),
        SEMICOLONS.replace("1200", "1\u202f200"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace("-2", "\u22122"),
        "".join('"' + line.replace(";", '","') + '"\n' for line in SEMICOLONS.splitlines()),
        "Pets of 2024\n\n" + CLEAN,
        "Pets, all of them\n" + CLEAN,
        "Pets,,\n,,\n" + CLEAN + ",,\n",
        "Pets\n" + BARE,
        "# a comment, with, commas, in it\n" + CLEAN,
        "# " + CLEAN,
        "0,1,2\n" + BARE,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("width", '"wi\ndth, in m"'),
        CLEAN.replace("width", "größe").encode("cp1252"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=lambda content: "",
)
def test_ordinary_variants_read_alike(content, name, tmp_path):
    assert read(tmp_path, content, name) == (ROWS, KINDS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,2\n", "line 6: the row has 2 cells, and line 1 has 3"),
        (CLEAN + "1,2,5,cat\n", "line 6: the row has 4 cells"),
        ("a,b\n1,5,cat\n2,5,dog\n3,5,dog\n", "line 2: the row has 3 cells"),
        (CLEAN + "1,2x,cat\n", 'line 6, column "height": "2x" is not a number'),
        (CLEAN + CLEAN, 'line 6, column "width": "width" is not a number'),
        (CLEAN + "inf,1,cat\n", "line 6.* is infinite"),
        (CLEAN + "1_0,1,cat\n", "is not a number"),
        (CLEAN + '"2,5",1,cat\n', 'line 6.*"2,5" does not have the decimal mark'),
        ("a;b\n1,234;x\n2;y\n", "line 2.*may be 1234 or 1.234. Give --decimal"),
        ("a;b\n1.234;x\n2;y\n", "may be 1.234 or 1234"),
        ("a,b\n" + "".join(f"1,${k}\n" for k in range(12)), "has a unit"),
        ("a,b\n5%,x\n7%,y\n", "has a unit"),
        ("1,x,3,0\n1,2,3,1\n4,5,6,0\n", "line 1 has both words and numbers"),
        ("a,a,b\n1,2,x\n3,4,y\n", 'two columns named "a"'),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        ("a\n1\n2\n", "no features"),
        (CLEAN + '1,2,"cat\n3,4,dog\n', "line 6.*quote"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "damaged workbook"),
        (b"\x93NUMPY\1\0", "one NumPy array"),
        (b"a,b\0\0\n1,2\n", "not text"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(ValueError, match=rf"data\.csv.*{message}"):
        read(tmp_path, content)


def test_options_settle_what_the_file_does_not(tmp_path):
    assert read(tmp_path, "a;b\n1,234;x\n2;y\n", decimal=",")[0] == [[1.234], [2]]
    assert read(tmp_path, "400,410,9\n1,2,0\n", header=True, label="9") == ([[1, 2]], [0])
    assert read(tmp_path, CLEAN, label="Width", ignore=["kind"])[1] == [1.5, 0.25, 3, 7]
    assert read(tmp_path, "Label,a\n1,5\n0,6\n") == ([[5], [6]], [1, 0])
    with pytest.raises(ValueError, match=r'no column "depth". Its columns are "width"'):
        read(tmp_path, CLEAN, label="depth")


def test_text_is_encoded_and_gaps_are_filled_with_a_warning(tmp_path):
    content = ",a,colour,y\n0,1,red,1\n1,NA,blue,0\n2,4,,1\n3,9,red,\n"
    with pytest.warns(
        UserWarning, match="1 rows that have no label.*numbers the rows.*Encoded.*Filled 1"
    ):
        assert read(tmp_path, content) == ([[1, 0, 1], [2.5, 1, 0], [4, 0, 0]], [1, 0, 1])


def test_npz_and_parquet(tmp_path):
    np.savez(tmp_path / "a.npz", X=ROWS, y=KINDS)
    np.savez(tmp_path / "b.npz", X_train=ROWS, y_train=KINDS, X_test=[[0, 0]], y_test=["x"])
    pd.DataFrame(ROWS, columns=["a", "b"], index=[5, 3, 9, 1]).assign(kind=KINDS).to_parquet(
        tmp_path / "c"
    )
    for name in ("a.npz", "b.npz", "c"):
        X, y = load_data(tmp_path / name)
        assert (X.tolist(), y.tolist()) == (ROWS, KINDS)
    np.savez(tmp_path / "d.npz", X=np.array([[None]]), y=[1])
    np.savez(tmp_path / "e.npz", X=[[np.nan]], y=[1])
    np.savez(tmp_path / "f.npz", X=ROWS, y=[1])
    sp.save_npz(tmp_path / "g.npz", sp.csr_array(ROWS))
    for name, message in zip("defg", ("Python objects", "NaN", "4 rows", "no labels"), strict=True):
        with pytest.raises(ValueError, match=message):
            load_data(tmp_path / f"{name}.npz")


def mutations(content, count):
    chance = random.Random(0)
    for _ in range(count):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(damaged) + 1)
            pieces = [
                b"",
                bytes([chance.randrange(256)]),
                damaged[chance.randrange(len(damaged) + 1) :][:9],
            ]
            pieces += [bytes([chance.choice(b',;:"\n\r\t #.-e09')]), b"nan", b"9" * 30]
            damaged[at : at + chance.choice([0, 1, 1, 5, 60])] = chance.choice(pieces)
        yield bytes(damaged)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["csv", "semicolons", "bare", "sparse", "gzip", "npz", "parquet"])
def test_a_damaged_file_is_read_or_refused_by_name(kind, tmp_path):
    np.savez(tmp_path / "npz.npz", X=ROWS, y=KINDS)
    content = {
        "csv": CLEAN.encode(),
        "semicolons": SEMICOLONS.encode(),
        "bare": BARE.encode(),
        "sparse": b"1 qid:2 cost:3 1:0.5 7:-2e-3 # note\n-1 2:1\n1,2 3:1\n",
        "gzip": gzip.compress(CLEAN.encode(), mtime=0),
        "npz": (tmp_path / "npz.npz").read_bytes(),
        "parquet": pd.DataFrame(ROWS, columns=["a", "b"]).to_parquet(),
    }[kind]
    for damaged in mutations(content, 400):
        (tmp_path / "fuzzed").write_bytes(damaged)
        try:
            X, y = load_data(tmp_path / "fuzzed")
        except ValueError as error:
            message = str(error)
        else:
            message = "fuzzed"
            assert X.shape[0] == len(y)
            assert np.isfinite(X.data if sp.issparse(X) else X).all()
        assert "fuzzed" in message, damaged


def test_two_spellings_of_a_value_are_merged_or_pointed_out(tmp_path):
    assert read(tmp_path, "a,b\n1,caf\u00e9\n2,cafe\u0301\n")[1] == ["caf\u00e9"] * 2
    with pytest.warns(UserWarning, match='"Cat" and "cat" count as different'):
        read(tmp_path, CLEAN + "1,2,Cat\n")


@pytest.mark.parametrize("top", ["My title\na\tb", "Two words\n\nthe a\tb", "a b"])
def test_a_title_may_have_as_many_words_as_the_table_has_columns(top, tmp_path):
    (tmp_path / "data").write_text(top + "\n" + "1\t7\n7\t2.5\n30\t1\n" * 4)
    X, y = load_data(tmp_path / "data")
    assert (X.ravel().tolist(), y.tolist()) == ([1, 7, 30] * 4, [7, 2.5, 1] * 4)
