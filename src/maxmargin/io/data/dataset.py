"""From a file's content to training data. For a table, this learns how to encode each column."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Matrix
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.labels import Content, labels_of, text_labels
from maxmargin.io.data.preparation import Column, Preparation, Say
from maxmargin.io.data.sparse_text import Rows, quoted
from maxmargin.io.data.spelling import one_spelling_of_truths
from maxmargin.io.data.table import Table

_MOST_CATEGORIES = 1000
_AMOUNT = re.compile(r"[-+(]?[$€£¥]\s?[-+]?[0-9][0-9.,\s]*\)?|[-+]?[0-9][0-9.,\s]*[%$€£¥]")


class Dataset(NamedTuple):
    """Features and labels to train on, and what they came from."""

    X: Matrix
    y: Any
    """Numbers or text; None if there are no labels."""
    source: Content
    preparation: Preparation | None = None
    has_label: Any = None
    """For each row, if some may lack one."""

    @property
    def weights(self) -> Floats | None:
        return self.source.weights() if isinstance(self.source, Rows) else None

    @property
    def index_base(self) -> int:
        return self.source.index_base if isinstance(self.source, Rows) else 1


class ColumnUse(NamedTuple):
    """What the user asks of a file's columns, each by its name or by its number from 1."""

    label: str | int | None
    ignore: Sequence[str | int]
    categorical: Sequence[str | int]
    labelled: bool = True
    partly: bool = False
    """If the file is only partly labelled, the rows without a label stay."""
    has_classes: bool | None = None
    """Whether the labels are classes, and not amounts. With None, they show it themselves."""


def for_training(source: Content, say: Say, use: ColumnUse) -> Dataset:
    if not isinstance(source, Table):
        if use.label is not None or use.ignore or use.categorical:
            raise InputError(f"{source.name} is not a table, so it has no columns to name.")
        if isinstance(source, Arrays):
            if use.labelled and source.y is None:
                raise InputError(f"{source.name} has no labels. Store them as an array y.")
            return Dataset(source.X, source.y, source)
        y = source.targets(required=not use.partly) if use.labelled else None
        return Dataset(source.features(), y, source, None, source.counts > 0)

    table, roles = source, Roles.of(source, use)
    for note in table.notes:
        say(note)
    y, present = None, None
    if roles.label is not None:
        are_needed = use.labelled and not use.partly
        y, present = table_labels(table, roles, say, are_needed)
        if are_needed and not present.all():
            table, y, present = table.take(present), y[present], present[present]
    columns = [learn_column(table, place, place in roles.as_text, say) for place in roles.features]
    steps = preparation_of(table, columns, roles.label)
    X = steps.encode(table, [column.place for column in steps.columns], say)
    return Dataset(X, y, table, steps, present)


class Roles(NamedTuple):
    """What each column of a table is for. A column is known by its place, from 0."""

    label: int | None
    is_guess: bool
    """Whether the user left the choice of that column to us."""
    features: list[int]
    as_text: set[int]
    has_classes: bool | None

    @classmethod
    def of(cls, table: Table, use: ColumnUse) -> "Roles":
        usual = table.usual_label() if use.labelled else None
        place = usual if use.label is None else table.find(use.label)
        ignored, as_text = (
            {table.find(name) for name in ([names] if isinstance(names, str) else names)}
            for names in (use.ignore, use.categorical)
        )
        features = [k for k in range(len(table.names)) if k != place and k not in ignored]
        return cls(place, use.label is None, features, as_text, use.has_classes)


def table_labels(table: Table, roles: Roles, say: Say, are_needed: bool) -> tuple[Any, Any]:
    """The labels, and which rows have one."""
    place = roles.label
    assert place is not None
    if roles.is_guess:
        say(f"The labels are in {table.title(place)}; --label names another.")
    if place in roles.as_text:
        y, present = text_labels(table, place)
    else:
        y, present = labels_of(table, place, roles.has_classes)
    if are_needed and not present.all():
        if not present.any():
            raise InputError(f"{table.name}: {table.title(place)} has no labels. Give --label.")
        first = f"{table.unit} {table.lines[present.argmin()]}"
        say(f"Left out {np.sum(~present)} rows that have no label, the first at {first}.")
    if y.dtype.kind == "U":
        classes = np.unique(y[present]).tolist()
        _note_near_duplicates(table.title(place), classes, say)
        is_doubtful = not (roles.has_classes or place in roles.as_text)
        if is_doubtful and len(classes) > max(len(y) / 2, 10):
            _refuse_units(table, place, present)
    return y, present


def learn_column(table: Table, place: int, is_text: bool, say: Say) -> Column | None:
    """How to encode a column; None if it is left out."""
    column = _encoding(table, place, is_text, say)
    if isinstance(column, str):
        say(f"Left out {table.title(place)}: {column}.")
        return None
    table.search(column.name)  # Refuses a name that is there twice.
    return column


def _encoding(table: Table, place: int, is_text: bool, say: Say) -> Column | str:
    """How to encode a column, or why not to."""
    name, cure = table.names[place], "Mend it, or name the column in --categorical or --ignore."
    if place in table.named_index:
        if not is_text:
            return "it is the index of a data frame"
    elif place in table.index and not (is_text and place):
        return "it only numbers the rows"
    if not is_text:
        values, words = table.parse(place)
        count = np.count_nonzero(~np.isnan(values))
        if not count and not words.any():
            return "it is empty"
        if count >= words.sum():
            return Column(name, place, float(np.nanmedian(table.numbers(place, cure))))
        _refuse_units(table, place, words)
    texts = one_spelling_of_truths(table.texts(place))
    categories = np.unique(texts[texts != ""]).tolist()
    if not categories:
        return "it is empty"
    if not is_text and len(categories) > min(_MOST_CATEGORIES, max(len(texts) / 2, 10)):
        return f"its text has {len(categories)} different values (--categorical keeps it)"
    _note_near_duplicates(table.title(place), categories, say)
    say(f"Encoded the text of {table.title(place)} as {len(categories)} features of 0 or 1.")
    return Column(name, place, None, tuple(categories), bool((texts == "").any()))


def _refuse_units(table: Table, place: int, words: Any) -> None:
    if all(_AMOUNT.fullmatch(cell) for cell in table.texts(place)[words][:50].tolist()):
        table.refuse(words.argmax(), place, "has a unit. Format the column as plain numbers.")


def preparation_of(table: Table, learnt: list[Column | None], label: int | None) -> Preparation:
    columns = list(filter(None, learnt))
    if not columns:
        raise InputError(
            f"{table.name} has no features beside its labels. If its columns were not told apart, "
            "give --separator."
        )
    own = None if label is None else Column(table.names[label], label)
    used = {column.place for column in columns} | {label}
    width = 1 + max(k for k in range(len(table.names)) if k in used or k not in table.named_index)
    return Preparation(
        tuple(columns), own, width, table.has_header,
        separator=table.separator, decimal=table.separator and (table.decimal or None),
    )  # fmt: skip


def _note_near_duplicates(title: str, values: list[str], say: Say) -> None:
    """Point out two values that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for value in values:
        plain = " ".join(normalize("NFKC", value).casefold().strip(".").split())
        if (other := seen.setdefault(plain, value)) != value:
            say(f"In {title}, {quoted(other)} and {quoted(value)} count as different values.")
            return
