"""From a file's content to training data. For a table, each column gets its role."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Matrix
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.columns import (
    Learnt,
    Reading,
    kept_columns,
    learn_column,
    note_near_duplicates,
    refuse_as_labels,
    refuse_units,
)
from maxmargin.io.data.labels import Content, labels_of, text_labels
from maxmargin.io.data.preparation import Column, Preparation, Say
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.data.table import Table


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
    infer: bool = False
    """Whether to look for dates, identifiers, codes and sentences."""
    text: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()


def for_training(source: Content, say: Say, use: ColumnUse) -> Dataset:
    if not isinstance(source, Table):
        if use.label is not None or use.ignore or use.categorical or use.text or use.numeric:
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
    learnt = [learn_column(table, place, roles.reading(place)) for place in roles.features]
    steps = preparation_of(table, learnt, roles.label, say)
    X = steps.encode(table, [column.place for column in steps.columns], say)
    return Dataset(X, y, table, steps, present)


class Roles(NamedTuple):
    """What each column of a table is for. A column is known by its place, from 0."""

    label: int | None
    is_guess: bool
    """Whether the user left the choice of that column to us."""
    features: list[int]
    asked: dict[int, Reading]
    """How the user wants some columns read."""
    usual: Reading
    """For the others."""
    has_classes: bool | None

    @classmethod
    def of(cls, table: Table, use: ColumnUse) -> "Roles":
        usual = table.usual_label() if use.labelled else None
        place = usual if use.label is None else table.find(use.label)
        ignored, asked = _places(table, use.ignore), dict[int, Reading]()
        named = {
            Reading.CATEGORICAL: use.categorical,
            Reading.TEXT: use.text,
            Reading.NUMERIC: use.numeric,
        }
        for reading, names in named.items():
            for k in _places(table, names):
                if asked.setdefault(k, reading) is not reading:
                    flags = f"--{asked[k].value} and --{reading.value}"
                    raise InputError(f"{table.name}: {table.title(k)} is in both {flags}.")
        if place is not None and asked.get(place) is Reading.TEXT:
            raise InputError(
                f"{table.name}: {table.title(place)} is named by --text, and is also taken for the "
                "labels. Give --label."
            )
        features = [k for k in range(len(table.names)) if k != place and k not in ignored]
        others = Reading.INFERRED if use.infer else Reading.PLAIN
        return cls(place, use.label is None, features, asked, others, use.has_classes)

    def reading(self, place: int) -> Reading:
        return self.asked.get(place, self.usual)


def _places(table: Table, names: Sequence[str | int]) -> set[int]:
    return {table.find(name) for name in ([names] if isinstance(names, str) else names)}


def table_labels(table: Table, roles: Roles, say: Say, are_needed: bool) -> tuple[Any, Any]:
    """The labels, and which rows have one."""
    place = roles.label
    assert place is not None
    if roles.is_guess:
        say(f"The labels are in {table.title(place)}; --label names another.")
    is_text = roles.reading(place) is Reading.CATEGORICAL
    if is_text:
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
        note_near_duplicates(table.title(place), classes, say)
        is_doubtful = not (roles.has_classes or is_text)
        if is_doubtful and len(classes) > max(len(y) / 2, 10):
            refuse_units(table, place, present)
        if roles.is_guess and roles.reading(place) is Reading.INFERRED:
            refuse_as_labels(table, place, classes)
    return y, present


def preparation_of(table: Table, learnt: list[Learnt], label: int | None, say: Say) -> Preparation:
    columns = kept_columns(learnt, say)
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
