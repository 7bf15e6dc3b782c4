"""Telling a header and titles from the first rows."""

import numpy as np
import pytest

from tests.io.data.files import read

FRACTIONS = "0.12,0.5,0.31,1\n0.7,0.25,0.9,0\n0.4,0.61,0.05,1\n"


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in np.asarray(rows).tolist())


@pytest.mark.parametrize(
    "head", ["2019,2020,2021,2022", "2022,2020,2015,2010", "400,410,420,430", "40.5,41,41.5,42"]
)
def test_a_series_far_from_its_columns_is_a_header(head, tmp_path):
    with pytest.warns(UserWarning, match="Line 1.*taken for a header; --no-header"):
        assert read(tmp_path, f"{head}\n{FRACTIONS}") == read(tmp_path, FRACTIONS)
    assert len(read(tmp_path, f"{head}\n{FRACTIONS}", header=False)[1]) == 4


def test_years_beside_a_name_are_a_header(tmp_path):
    with pytest.warns(UserWarning, match="taken for a header"):
        assert read(tmp_path, "2019,2020,kind\n0.5,1,a\n2,0.1,b\n1,1,a\n")[1] == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("head", "scale", "digits"),
    [
        ([731, 88, 5012], 1, 3),
        ([1, 5, 10], 12, 3),
        ([2019, 2020, 2021], 4000, 0),
        ([10, 20, 30, 40], 900, 0),
        ([0.11, 0.13, 0.2, 0.24, 0.37, 0.5, 0.58, 0.71], 1, 3),
    ],
)
def test_numbers_that_may_be_names_ask_for_the_flag(head, scale, digits, tmp_path):
    body = (scale * np.random.default_rng(0).random((30, len(head)))).round(digits)
    with pytest.raises(ValueError, match=r"line 1.*Give --header.*--no-header"):
        read(tmp_path, lines([head]) + lines(body))


@pytest.mark.parametrize("rows", [2, 5, 40])
def test_ordinary_first_rows_stay(rows, tmp_path):
    chance = np.random.default_rng(rows)
    for _ in range(30):
        size = rows, chance.integers(3, 7)
        for table in (
            chance.normal(size=size).round(2),
            chance.lognormal(size=size).round(1),
            chance.random(size).cumsum(axis=0).cumsum(axis=1),
            chance.integers(4, 9, size),
        ):
            assert read(tmp_path, lines(table))[1] == table[:, -1].tolist()


def test_a_numbering_that_could_be_a_row_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="taken for a header"):
        assert read(tmp_path, "1,2,3\n2,2,1\n3,1,2\n")[1] == [1, 2]


def test_a_first_cell_with_a_hash_is_no_comment(tmp_path):
    with pytest.warns(UserWarning, match="Filled 1"):
        assert read(tmp_path, "#N/A,1,5\n2,3,6\n4,1,7\n")[1] == [5, 6, 7]
    with pytest.raises(ValueError, match="line 1"):
        read(tmp_path, "#DIV/0!,1,5\n2,3,6\n4,1,7\n")
    assert read(tmp_path, "#2,1,5\n2,3,6\n4,1,7\n")[1] == [6, 7]


def test_a_well_filled_line_above_the_header_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="Left out line 1"):
        assert read(tmp_path, "in,,out,,more\na,b,c,d,e\n1,2,3,4,5\n2,1,4,3,6\n")[1] == [5, 6]


@pytest.mark.parametrize(
    "content", ["a,b,c\n" + "1,5,x|y\n2,7,y|z\n" * 5, '1,5,"x|y"\n2,7,"y|z"\n' * 5]
)
def test_another_separator_within_every_label_is_not_the_tables(content, tmp_path):
    assert read(tmp_path, content) == ([[1, 5], [2, 7]] * 5, ["x|y", "y|z"] * 5)
