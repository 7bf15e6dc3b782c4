"""Rows of totals."""

import numpy as np
import pandas as pd
import pytest

from tests.io.data.files import read

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 90, (12, 2)).round(2), columns=["a", "b"])
ROWS, KINDS = FRAME.to_numpy().tolist(), ["cat", "dog"] * 6
CLEAN = FRAME.assign(kind=KINDS).to_csv(index=False)


def row(word, statistic, part=FRAME):
    return "{:.2f},{:.2f},{}\n".format(*part.agg(statistic), word)


@pytest.mark.parametrize(
    "below",
    [
        *(row(word, "sum") for word in ("Total", "TOTAL:", "Grand total", "sum", "合計", "")),
        *(row(word, word.lower()) for word in ("Mean", "MEDIAN", "Min", "Max", "std", "Count")),
        row("Total", "sum") + "\n" + row("Average", "mean"),
        f"Total,{FRAME['b'].sum():.0f},\n",
        f"{FRAME['a'].sum()},{FRAME['b'].mean()},Totals\n",
    ],
)
def test_summaries_below_are_left_out_with_a_message(below, tmp_path):
    with pytest.warns(UserWarning, match="rows that sum up the others, the first at line 14"):
        assert read(tmp_path, CLEAN + below) == (ROWS, KINDS)


def test_subtotals_and_a_total_on_top(tmp_path):
    head, *body = CLEAN.splitlines(keepends=True)
    east, west = row("East Total", "sum", FRAME[:5]), row("West Total", "sum", FRAME[5:])
    total = row("Total", "sum")
    for lines in [total, *body], [*body[:5], east, *body[5:], west, total]:
        with pytest.warns(UserWarning, match=f"Left out {len(lines) - 12} rows that sum up"):
            assert read(tmp_path, head + "".join(lines)) == (ROWS, KINDS)


@pytest.mark.parametrize("name", [None, "site"])
@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_total_that_pandas_names_in_the_index(write, name, tmp_path):
    frame = FRAME.rename(index=str).rename_axis(name)
    frame.loc["Total"] = frame.sum()
    with pytest.warns(UserWarning, match="1 rows that sum up"):
        assert read(tmp_path, getattr(frame, write)())[1] == FRAME["b"].tolist()


def test_a_class_with_such_a_name_stays(tmp_path):
    content = "a,b,eclipse\n1,2,partial\n3,1,total\n2,2,partial\n1,1,partial\n4,5,total\n"
    assert len(read(tmp_path, content)[1]) == 5


@pytest.mark.parametrize("name", ["Max", "Max Miller", "All Saints"])
def test_a_name_among_the_data_is_no_summary(name, tmp_path):
    content = f"a,b,who\n1,0,Ann\n0,1,Bob\n1,1,{name}\n0,0,Ann\n1,0,Bob\n"
    assert len(read(tmp_path, content)[1]) == 5


def test_a_total_that_does_not_add_up_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match='last row says "Total".*kept'):
        assert read(tmp_path, CLEAN + "7,8,Total\n")[1] == [*KINDS, "Total"]
