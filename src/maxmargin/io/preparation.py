"""The steps from a file's columns to a model's features. A model keeps them, and repeats them."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import scipy.sparse as sp

from maxmargin._core.archive import Arrays, Checked, Header, require
from maxmargin._core.backend import RemoteRows, each_part
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Matrix, require_room
from maxmargin.io.sparse_text import quoted
from maxmargin.io.table import Table, from_columns

Say = Callable[[str], None]
_MOST_CATEGORIES = 1000
_AMOUNT = re.compile(r"[-+(]?[$€£¥]\s?[-+]?[0-9][0-9.,\s]*\)?|[-+]?[0-9][0-9.,\s]*[%$€£¥]")


class Column(NamedTuple):
    name: str
    place: int
    """In the training table, from 0."""
    fill: float | None = None
    """For an empty cell among numbers."""
    categories: tuple[str, ...] | None = None
    """For text: each is a feature of 0 or 1."""


@dataclass(frozen=True, eq=False)
class Preparation:
    columns: tuple[Column, ...] = ()
    """None of them for data that came as a matrix."""
    label: Column | None = None
    width: int = 0
    """Of the training table."""
    has_header: bool = True
    shift: Floats | None = None
    scale: Floats | None = None
    """Features become (x − shift) / scale."""

    @property
    def feature_names(self) -> list[str]:
        return [
            name
            for column in self.columns
            for name in (
                [column.name]
                if column.categories is None
                else [f"{column.name}={value}" for value in column.categories]
            )
        ]

    def locate(self, table: Table, label: str | None = None) -> tuple[list[int], int | None]:
        """The table's column for each of ours, and that of its labels if it has one."""
        named = None if label is None else table.find(label)
        if self.has_header and table.has_header:
            if named is None and self.label:
                named = table.search(self.label.name)
            return [_by_name(table, column.name) for column in self.columns], named
        places, own = [column.place for column in self.columns], self.label and self.label.place
        width = len(table.names)
        if own is not None and width == self.width - 1:
            return [place - (place > own) for place in places], None
        if own is None and width == self.width + 1:
            named = table.usual_label() if named is None else named
            return [place + (place >= named) for place in places], named
        if width != self.width:
            raise InputError(
                f"{table.name} has {width} columns, and the model was trained on {self.width}. "
                "Without a header in both, columns are matched by position."
            )
        return places, own

    def encode(self, table: Table, places: list[int], say: Say) -> Floats:
        parts = []
        for column, place in zip(self.columns, places, strict=True):
            if column.categories is None:
                parts.append(filled(table, place, column.fill, say))
                continue
            texts = table.texts(place)
            parts += [texts == value for value in column.categories]
            unseen = ~np.any(parts[-len(column.categories) :], axis=0) & (texts != "")
            if unseen.any():
                say(
                    f"In {table.title(place)}, {unseen.sum()} cells such as "
                    f"{quoted(texts[unseen][0])} were not seen in training, and count as empty."
                )
        return np.column_stack(parts).astype(np.float64, copy=False)

    def of_frame(self, frame: Any, warn: Say) -> Any:
        """A data frame's features, before scaling."""
        if not self.columns:
            return frame.to_numpy()
        table = from_columns("X", {name: frame[name].to_numpy() for name in frame.columns})
        return self.encode(table, self.locate(table)[0], warn)

    def store(self, header: Header, arrays: Arrays) -> None:
        """Add the steps to the contents of a model file."""
        header["table"] = {
            "columns": [column._asdict() for column in self.columns],
            "label": self.label and self.label._asdict(),
            "width": self.width,
            "has_header": self.has_header,
        }
        scaling = {"shift": self.shift, "scale": self.scale}
        arrays |= {name: array for name, array in scaling.items() if array is not None}

    @classmethod
    def restore(cls, header: Header, arrays: Checked) -> "Preparation":
        table, features = header["table"], header["shape"][1]
        require(type(table["width"]) is int, "its table has no width")

        def column(plain: Any) -> Column:
            name, place, fill, categories = (plain[key] for key in Column._fields)
            is_text = categories is None or (
                len(categories) and all(type(c) is str for c in categories)
            )
            is_placed = type(name) is str and type(place) is int and 0 <= place < table["width"]
            require(
                is_placed and is_text and math.isfinite(fill or 0),
                "a column of its table is invalid",
            )
            return Column(name, place, fill, categories and tuple(categories))

        shift, scale = (
            arrays.floats(name, features) if name in arrays.arrays else None
            for name in ("shift", "scale")
        )
        require(scale is None or (scale > 0).all(), "its scale is not positive")
        columns = tuple(map(column, table["columns"]))
        label = column(table["label"]) if table["label"] else None
        steps = cls(columns, label, table["width"], bool(table["has_header"]), shift, scale)
        require(
            not columns or len(steps.feature_names) == features,
            "its columns do not fit its features",
        )
        return steps

    def scaled(self, X: Matrix) -> Matrix:
        if self.scale is None:
            return X
        if isinstance(X, RemoteRows):
            return X.changed(self.scaled)
        if sp.issparse(X) and self.shift is None:
            return sp.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)
        X = X.toarray() if sp.issparse(X) else X
        return (X if self.shift is None else X - self.shift) / self.scale

    def with_scaling(self, X: Matrix) -> "Preparation":
        """To mean 0 and deviation 1; or, to keep sparse data sparse, to a largest size of 1."""
        require_room(1, X.shape[1], "--scale")
        sizes = np.max(each_part(X, _largest), axis=0)
        if 4 * X.size < X.shape[0] * X.shape[1]:
            return replace(self, scale=np.where(sizes > 0, sizes, 1))
        sizes = np.maximum(sizes, 1e-300)
        counts, means, variances = map(np.array, zip(*each_part(X, _moments, sizes), strict=True))
        mean = np.average(means, 0, counts / counts.sum())
        variance = np.average(variances + np.square(means - mean), 0, counts / counts.sum())
        shift, scale = mean * sizes, np.sqrt(variance) * sizes
        scale[scale <= 1e-14 * sizes] = 1
        if self.columns:  # A rare category would otherwise outweigh everything.
            widths = [1 if c.categories is None else len(c.categories) for c in self.columns]
            is_text = np.repeat([c.categories is not None for c in self.columns], widths)
            shift[is_text], scale[is_text] = 0, 1
        return replace(self, shift=shift, scale=scale)


def _largest(X: Matrix) -> Floats:
    if not sp.issparse(X):
        return np.asarray(np.abs(X).max(axis=0), np.float64)
    sizes = np.zeros(X.shape[1])
    np.maximum.at(sizes, X.indices, np.abs(X.data))
    return sizes


def _moments(X: Matrix, sizes: Floats) -> tuple[int, Floats, Floats]:
    """In units of the `sizes`, so that no square overflows."""
    X = (X.toarray() if sp.issparse(X) else X) / sizes
    return len(X), X.mean(axis=0), X.var(axis=0)


def _by_name(table: Table, name: str) -> int:
    place = table.search(name)
    if place is None:
        raise InputError(f"{table.name} lacks the column {quoted(name)}, which the model needs.")
    return place


def filled(table: Table, place: int, fill: float | None, say: Say) -> Floats:
    values = table.numbers(place)
    empty = np.isnan(values)
    if empty.any():
        if fill is None:
            table.refuse(empty.argmax(), place, "is empty, and the model has no value to fill in.")
        say(f"Filled {empty.sum()} empty cells of {table.title(place)} with the median, {fill:g}.")
    return np.where(empty, fill or 0.0, values)


def plain(names: Collection[str] | None, width: int) -> Preparation:
    """For a model that was trained on a matrix of numbers."""
    columns = tuple(Column(name, k) for k, name in enumerate(names or [""] * width))
    return Preparation(columns, None, width, names is not None)


def learn(
    table: Table, label: int | None, ignored: Collection[int], as_text: Collection[int], say: Say
) -> Preparation:
    places = [k for k in range(len(table.names)) if k != label and k not in ignored]
    return of_columns(table, [learn_column(table, k, k in as_text, say) for k in places], label)


def learn_column(table: Table, place: int, is_text: bool, say: Say) -> Column | None:
    column = _learn_column(table, place, is_text, say)
    if isinstance(column, str):
        say(f"Left out {table.title(place)}: {column}.")
        return None
    table.search(column.name)  # Refuses a name that is there twice.
    return column


def of_columns(table: Table, learnt: list[Column | None], label: int | None) -> Preparation:
    columns = list(filter(None, learnt))
    if not columns:
        raise InputError(
            f"{table.name} has no features beside its labels. If its columns were not told apart, "
            "give --separator."
        )
    own = None if label is None else Column(table.names[label], label)
    return Preparation(tuple(columns), own, len(table.names), table.has_header)


def _learn_column(table: Table, place: int, is_text: bool, say: Say) -> Column | str:
    """How to encode a column, or why not to."""
    name, cure = table.names[place], "Mend it, or name the column in --categorical or --ignore."
    if not place and name in ("", "Unnamed: 0", "__index_level_0__"):
        return "it only numbers the rows"
    if not is_text:
        values, words = table.parse(place)
        count = np.count_nonzero(~np.isnan(values))
        if not count and not words.any():
            return "it is empty"
        if count >= words.sum():
            return Column(name, place, float(np.nanmedian(table.numbers(place, cure))))
        if all(_AMOUNT.fullmatch(cell) for cell in table.texts(place)[words][:50].tolist()):
            table.refuse(words.argmax(), place, "has a unit. Format the column as plain numbers.")
    texts = table.texts(place)
    categories = np.unique(texts[texts != ""]).tolist()
    if not categories:
        return "it is empty"
    if not is_text and len(categories) > min(_MOST_CATEGORIES, max(len(texts) / 2, 10)):
        return f"its text has {len(categories)} different values (--categorical keeps it)"
    note_twins(table.title(place), categories, say)
    say(f"Encoded the text of {table.title(place)} as {len(categories)} features of 0 or 1.")
    return Column(name, place, None, tuple(categories))


def note_twins(title: str, values: list[str], say: Say) -> None:
    """Point out two values that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for value in values:
        other = seen.setdefault(
            " ".join(normalize("NFKC", value).casefold().strip(".").split()), value
        )
        if other != value:
            say(f"In {title}, {quoted(other)} and {quoted(value)} count as different values.")
            return


def labels_of(table: Table, place: int, as_text: bool = False) -> tuple[Any, Any]:
    """Numbers or text, and which rows have one."""
    if not as_text:
        values, words = table.parse(place)
        numbers = values[~np.isnan(values)]
        # A word among many different numbers is a slip; among a few, it is one more class.
        if not words.any() or (len(np.unique(numbers)) > 20 or len(numbers) > 20 * words.sum()):
            return table.numbers(place), ~np.isnan(values)
    texts = table.texts(place)
    return np.array(texts.tolist()), ~np.isin(texts.tolist(), ["", "?", "N/A", "#N/A", "NaN"])
