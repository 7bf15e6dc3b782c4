"""What `infer=True` makes of dates, identifiers, codes and sentences."""

import datetime
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from maxmargin import load_data
from tests.io.data.files import csv_text, read, sentiments


def features(folder, cells, name="c", **options):
    """Those of a column that stands beside one of measurements, and the warning."""
    rows = [[k % 3 + 0.5, cell, k % 2] for k, cell in enumerate(cells)]
    (folder / "data.csv").write_text(csv_text([["a", name, "label"], *rows]), "utf-8")
    with warnings.catch_warnings(record=True, action="always") as caught:
        X, _ = load_data(folder / "data.csv", **{"infer": True} | options)
    return X[:, 1:], "".join(str(warning.message) for warning in caught)


def cycle(turns):
    return np.column_stack(
        [np.sin(2 * np.pi * np.array(turns)), np.cos(2 * np.pi * np.array(turns))]
    )


DAYS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y",
    "%d %B %Y", "%d-%b-%y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y",
]  # fmt: skip
CLOCKS = [
    "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S+02:00", "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y, %H:%M:%S", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y",
    "%d/%b/%Y:%H:%M:%S -0700", "%Y%m%dT%H%M%S",
]  # fmt: skip
_TIMES = st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1))
_TELLING = [datetime.datetime(2020 + k, 1 + 2 * k, 20 + k, 3 * k, 5) for k in range(5)]


@settings(max_examples=4)
@given(st.lists(_TIMES, min_size=6, max_size=6))
def test_each_spelling_gives_elapsed_time_and_the_cycles(tmp_path_factory, times):
    for spellings in DAYS, CLOCKS:
        cut = {"second": 0, "microsecond": 0} | (
            {"hour": 0, "minute": 0} if spellings is DAYS else {}
        )
        own = [time.replace(**cut) for time in times + _TELLING]
        elapsed = [(time - min(own)) / (max(own) - min(own)) for time in own]
        day = [cycle([(time.hour + time.minute / 60) / 24 for time in own])] * (spellings is CLOCKS)
        exact = np.column_stack([elapsed, *day, cycle([time.weekday() / 7 for time in own])])
        year = cycle([(time.timetuple().tm_yday - 1) / 365.25 for time in own])
        for spelling in spellings:
            X, said = features(tmp_path_factory.getbasetemp(), [t.strftime(spelling) for t in own])
            assert "as elapsed time and the cycles of" in said, spelling
            np.testing.assert_allclose(X[:, :-2], exact, atol=1e-9, err_msg=spelling)
            np.testing.assert_allclose(X[:, -2:], year, atol=0.03, err_msg=spelling)


def test_the_order_of_day_and_month_is_settled_by_the_column_or_asked_for(tmp_path):
    cells = ["01/02/2024", "03/02/2024", "02/02/2024"]
    with pytest.raises(ValueError, match=r"line 2.*2024-02-01 or 2024-01-02.*--day-first or --mon"):
        features(tmp_path, cells)
    assert features(tmp_path, cells, day_first=True)[0][:, 0].tolist() == [0, 1, 0.5]
    assert features(tmp_path, cells, day_first=False)[0][:, 0].tolist() == [0, 1, 31 / 60]
    X, said = features(tmp_path, [*cells, "21/02/2024"], day_first=False)
    assert (X[:, 0].tolist(), '"21/02/2024" as 2024-02-21' in said) == ([0, 0.1, 0.05, 1], True)
    with pytest.raises(ValueError, match=r'line 6.*"02/22/2024" has the month first'):
        features(tmp_path, [*cells, "21/02/2024", "02/22/2024"])


def test_only_the_cycles_that_a_column_goes_round_are_used(tmp_path):
    X, said = features(tmp_path, ["6:00", "12:00", "6 pm"])
    np.testing.assert_allclose(X, np.c_[[0, 0.5, 1], cycle([0.25, 0.5, 0.75])], atol=1e-12)
    assert "times" in said
    assert "the cycle of the year;" in features(tmp_path, [f"2023-{k:02}" for k in range(1, 13)])[1]
    assert "are all the same" in features(tmp_path, ["2024-01-05"] * 4)[1]


@pytest.mark.parametrize("at", [0, 8])
def test_an_empty_date_is_filled_and_a_wrong_one_is_refused(tmp_path, at):
    cells = [f"2024-01-0{k}" for k in range(1, 10)]
    for empty in "", "NA", "null", "0000-00-00":
        X, said = features(tmp_path, [*cells[:at], *[empty] * 6, *cells[at:]])
        assert (X[at].tolist(), "Filled 6 empty cells" in said) == ([0.5, 0, 0], True)
    for wrong in "2024-02-30", "unknown":
        with pytest.raises(ValueError, match=f'line {at + 2}.*"{wrong}" is not a date'):
            features(tmp_path, [*cells[:at], wrong, *cells[at:]])


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.10", "1.3.11", "2.1.12"],
        ["May", "June", "March"],
        ["10-14", "15-19", "20-24"],
        ["2011-12", "2012-13", "2013-14"],
        ["1/2", "3/4", "1/8"],
        ["Mark 1 2", "Marlin 2 3", "Deck 4 5"],
        ["10.1.2.3", "10.1.2.4", "10.1.2.5"],
    ],
)
def test_what_only_resembles_a_date_is_a_category(tmp_path, cells):
    assert "as 3 features of 0 or 1" in features(tmp_path, cells * 3)[1]


SHUFFLED = np.random.default_rng(0).permutation(20).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "is_kept"),
    [
        ("n", range(1, 21), False),
        ("n", range(920, 900, -1), False),
        ("n", [k for k in range(25) if k % 6], False),
        ("n", SHUFFLED, False),
        *(
            (name, [37 * k**2 for k in SHUFFLED], False)
            for name in ("ID", "PassengerId", "order_no")
        ),
        *((name, [37 * k**2 for k in SHUFFLED], True) for name in ("paid", "number of hits")),
        ("id", [*range(19), 3], True),
        ("id", [k + 0.5 for k in range(20)], True),
        ("when", range(1990, 2010), True),
        ("Year", range(1, 21), True),
    ],
)
def test_an_identifier_is_left_out(tmp_path, name, cells, is_kept):
    X, said = features(tmp_path, cells, name)
    assert (X.shape[1], "--numeric keeps it" in said) == (is_kept, not is_kept)
    for options in {"numeric": [name]}, {"infer": False}:
        assert features(tmp_path, cells, name, **options)[0].ravel().tolist() == list(cells)


def test_the_only_feature_is_never_an_identifier(tmp_path):
    content = csv_text([["id", "label"], *([k, k // 10] for k in range(20))])
    assert read(tmp_path, content, infer=True)[0] == [[k] for k in range(20)]


def test_codes_are_categories_and_a_stray_word_is_an_error(tmp_path):
    tickets = ["113803", "PC 17599", "373450", "A/5 21171", "330877", "17463", "LINE"] * 6
    X, said = features(tmp_path, tickets)
    assert "the codes of" in said
    assert X.tolist() == [[cell == one for one in sorted(set(tickets))] for cell in tickets]
    with pytest.raises(ValueError, match='"PC 17599" is not a number'):
        features(tmp_path, tickets, infer=False)
    for strays in ["unknown"] * 3, ["12 kg", "7kg", "about 30"], ["1O"], ["PC 1"], ["10-12", ">90"]:
        with pytest.raises(ValueError, match=f'line 62.*"{strays[0]}" is not a number'):
            features(tmp_path, [k % 17 for k in range(60)] + strays)


def test_sentences_become_scikit_learns_tf_idf(tmp_path):
    texts = [*sentiments(60)[0], ""]
    X, said = features(tmp_path, texts)
    assert (X.format, "--categorical takes whole cells" in said) == ("csr", True)
    np.testing.assert_allclose(X.toarray(), TfidfVectorizer().fit_transform(texts).toarray())
    assert features(tmp_path, texts, infer=False)[0].shape == (61, 0)
    assert features(tmp_path, texts, categorical=["c"])[0].shape == (61, len(set(texts)) - 1)


def test_names_and_fixed_answers_are_not_sentences_unless_named(tmp_path):
    names = [f"Smith{chr(97 + k)}, Mr. John Henry" for k in range(20)]
    assert "--text takes its words" in features(tmp_path, names)[1]
    assert features(tmp_path, names, text=["c"], infer=False)[0].shape == (20, 23)
    answers = [
        "I do not agree at all",
        "I agree to some extent",
        "I do not know",
        "all of the above",
    ]
    assert features(tmp_path, answers * 5)[0].shape == (20, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ["c"], "categorical": ["c"]}, "in both --categorical and --text"),
        ({"text": ["label"]}, "also taken for the labels"),
        ({"numeric": ["c"]}, '"x" is not a number'),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        features(tmp_path, "xyxy", **options)
