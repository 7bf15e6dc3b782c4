"""What a table's column holds, and so how it becomes features. Each choice has a note."""

from enum import Enum
from itertools import islice
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.dates import Dates
from maxmargin.io.data.identifiers import are_codes, identifier_sign, is_named_as_identifier
from maxmargin.io.data.notes import Say
from maxmargin.io.data.preparation import Column
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.spelling import one_spelling_of_truths
from maxmargin.io.data.table import AMOUNT, TEXT, Table
from maxmargin.io.data.timestamps import NO_DATE, day_text, is_timestamp, read_timestamps
from maxmargin.io.data.words import Words, are_sentences

_MOST_CATEGORIES = 1000
_SAMPLE = 50  # cells that show whether a column holds dates
_CURE = "Mend it, or name the column in --categorical or --ignore."


class Reading(Enum):
    """The first three are the flags by which the user asks for them."""

    CATEGORICAL = "categorical"
    TEXT = "text"
    NUMERIC = "numeric"
    PLAIN = "numbers or categories, by its cells"
    INFERRED = "also dates, identifiers, codes or sentences"


class Learnt(NamedTuple):
    column: Column | None
    """None if it is left out."""
    notes: list[str]
    if_alone: Column | None = None
    """For an identifier, which is kept if the table has no other feature."""


def learn_column(table: Table, place: int, reading: Reading) -> Learnt:
    learnt = _learn(table, place, reading)
    if learnt.column:
        table.search(learnt.column.name)  # Refuses a name that is there twice.
    return learnt


def kept_columns(learnt: list[Learnt], say: Say) -> list[Column]:
    """The columns that become features. It gives the notes on all."""
    if not any(one.column for one in learnt):
        learnt = [Learnt(one.if_alone, []) if one.if_alone else one for one in learnt]
    for note in (note for one in learnt for note in one.notes):
        say(note)
    return [one.column for one in learnt if one.column]


def _left_out(table: Table, place: int, cause: str) -> Learnt:
    return Learnt(None, [f"Left out {table.title(place)}: {cause}."])


def _learn(table: Table, place: int, reading: Reading) -> Learnt:
    is_asked, infers = reading not in (Reading.PLAIN, Reading.INFERRED), reading is Reading.INFERRED
    if place in table.named_index:
        if not is_asked:
            return _left_out(table, place, "it is the index of a data frame")
    elif place in table.index and not (is_asked and (place or reading is not Reading.CATEGORICAL)):
        is_empty = table.columns[place].dtype == TEXT and (table.columns[place] == "").all()
        return _left_out(table, place, "it is empty" if is_empty else "it only numbers the rows")
    if reading is Reading.TEXT:
        return _of_sentences(table, place)
    if reading is Reading.CATEGORICAL:
        return _of_text(table, place, reading)
    if infers and _are_dates(table.columns[place]):
        return _of_dates(table, place)
    values, words = table.parse(place)
    count = np.count_nonzero(~np.isnan(values))
    if not count and not words.any():
        return _left_out(table, place, "it is empty")
    if count < words.sum() and reading is not Reading.NUMERIC:
        refuse_units(table, place, words)
        return _of_text(table, place, reading)
    if infers and words.any() and are_codes(table, place):
        return _of_text(table, place, reading, "codes")
    values = table.numbers(place, _CURE)
    column = Column(table.names[place], place, float(np.nanmedian(values)))
    if infers and _are_compact_dates(column.name, values):
        return _of_dates(table, place, "--numeric")
    if infers and (sign := identifier_sign(table, place, values)):
        return _left_out(table, place, f"{sign} (--numeric keeps it)")._replace(if_alone=column)
    return Learnt(column, [])


def _of_text(table: Table, place: int, reading: Reading, noun: str = "text") -> Learnt:
    texts, title = one_spelling_of_truths(table.texts(place)), table.title(place)
    distinct = list(filter(None, dict.fromkeys(texts.tolist())))
    if not distinct:
        return _left_out(table, place, "it is empty")
    if reading is Reading.INFERRED and are_sentences(distinct, int((texts != "").sum())):
        return _of_sentences(table, place)
    most = min(_MOST_CATEGORIES, max(len(texts) / 2, 10))
    if reading is not Reading.CATEGORICAL and len(distinct) > most:
        has_words = reading is Reading.INFERRED and noun == "text" and " " in "".join(distinct[:50])
        cure = "--categorical keeps it" + ", and --text takes its words" * has_words
        subject = "its text has" if noun == "text" else "its codes are categories, but have"
        return _left_out(table, place, f"{subject} {len(distinct)} different values ({cure})")
    categories, notes = sorted(distinct), list[str]()
    note_near_duplicates(title, categories, notes.append)
    cure = "; --ignore leaves it out" * (reading is Reading.INFERRED)
    notes.append(f"Encoded the {noun} of {title} as {len(categories)} features of 0 or 1{cure}.")
    has_empty = bool((texts == "").any())
    return Learnt(Column(table.names[place], place, None, tuple(categories), has_empty), notes)


def _of_sentences(table: Table, place: int) -> Learnt:
    if (learnt := Words.learn(table, place)) is None:
        return _left_out(table, place, "it has no words of two letters or more")
    words, _ = table.encoded[place] = learnt
    note = (
        f"Encoded the sentences of {table.title(place)} as the tf-idf of {len(words.names)} words; "
        "--categorical takes whole cells, and --ignore leaves it out."
    )
    return Learnt(Column(table.names[place], place, words=words), [note])


def _are_dates(cells: Any) -> bool:
    """Whether most of those that are filled are. Digits alone are left to `_are_compact_dates`."""
    if cells.dtype != TEXT:
        return False
    filled = cells[cells != ""]
    rows = np.random.default_rng(0).permutation(len(filled))
    sample = list(islice((filled[k] for k in rows if filled[k].lower() not in NO_DATE), _SAMPLE))
    return 2 * sum(not cell.isdecimal() and is_timestamp(cell) for cell in sample) > len(sample)


def _are_compact_dates(name: str, values: Any) -> bool:
    """Whether all are like 20241231. A few such numbers may be an accident."""
    if not 19e6 < np.nanmin(values) < np.nanmax(values) < 21e6 or is_named_as_identifier(name):
        return False
    distinct = np.unique(values[~np.isnan(values)]).tolist()
    is_enough = len(distinct) >= 5 or "date" in name.lower()
    return is_enough and all(value % 1 == 0 and is_timestamp(f"{value:.0f}") for value in distinct)


def _of_dates(table: Table, place: int, other: str = "--categorical") -> Learnt:
    found, notes = read_timestamps(table, place, _CURE), list[str]()
    if (dates := Dates.learn(found)) is None:
        return _left_out(table, place, f"its dates are all the same ({other} keeps it)")
    table.encoded[place] = dates, dates.features(found, table, place, notes.append)
    what = "dates" if dates.has_days else "times"
    features = "elapsed time"
    if dates.cycles:
        *most, last = dates.cycles
        names = f"s of {', '.join(most)} and {last}" if most else f" of the {last}"
        features += f" and the cycle{names}"
    order = ""
    if found.day_first is not None:
        row = np.nanargmax(found.days)
        order = f", with {quoted(table.texts(place)[row])} as {day_text(found.days[row])}"
    note = (
        f"Encoded the {what} of {table.title(place)} as {features}{order}; {other} overrides this."
    )
    return Learnt(Column(table.names[place], place, dates=dates), [note, *notes])


def refuse_units(table: Table, place: int, words: Any) -> None:
    if all(AMOUNT.fullmatch(cell) for cell in table.texts(place)[words][:50].tolist()):
        table.refuse(words.argmax(), place, "has a unit. Format the column as plain numbers.")


def refuse_as_labels(table: Table, place: int, classes: list[str]) -> None:
    """For a column that is taken for the labels only because it is the last."""
    rows = len(table.lines)
    if len(classes) > max(rows / 2, 10):
        are_dates = _are_dates(table.columns[place])
        if are_dates or are_sentences(classes, rows):
            raise InputError(
                f"{table.name}: {table.title(place)} holds {'dates' if are_dates else 'sentences'}"
                ", which are unlikely to be the labels. Give --label."
            )


def note_near_duplicates(title: str, values: list[str], say: Say) -> None:
    """Point out two values that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for value in values:
        plain = " ".join(normalize("NFKC", value).casefold().strip(".").split())
        if (other := seen.setdefault(plain, value)) != value:
            say(f"In {title}, {quoted(other)} and {quoted(value)} count as different values.")
            return
