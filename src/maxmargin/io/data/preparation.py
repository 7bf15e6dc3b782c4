"""The steps from a file's columns to a model's features: encoding, and then scaling.

`columns` learns the encoding. A model keeps the steps, and repeats them on new rows.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.archive import Arrays, Checked, Header, require
from maxmargin._core.backend import ClusterRows, each_part
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix, normal_matrix, require_room
from maxmargin.io.data.dates import Dates
from maxmargin.io.data.notes import Say as Say
from maxmargin.io.data.notes import counted
from maxmargin.io.data.sparse_text import quoted
from maxmargin.io.data.spelling import PANDAS_MISSING, listed, matches
from maxmargin.io.data.table import TEXT, Table, from_columns
from maxmargin.io.data.words import Words


class Column(NamedTuple):
    name: str
    place: int
    """In the training table, from 0."""
    fill: float | None = None
    """For an empty cell among numbers."""
    categories: tuple[str, ...] | None = None
    """For text: each is a feature of 0 or 1."""
    has_empty: bool = True
    """For text: whether training may have met an empty cell."""
    dates: Dates | None = None
    words: Words | None = None

    @property
    def is_number(self) -> bool:
        """Whether it is one feature, as it stands."""
        return not (self.categories or self.dates or self.words)

    @property
    def feature_names(self) -> list[str]:
        if self.categories:
            return [f"{self.name}={value}" for value in self.categories]
        own = self.dates or self.words
        return [f"{self.name}:{part}" for part in own.names] if own else [self.name]

    @property
    def is_scaled(self) -> list[bool]:
        """For each of its features. A rare category or word would come to outweigh everything."""
        if self.dates:
            return [name == "elapsed" for name in self.dates.names]
        return [self.is_number] * len(self.feature_names)

    def stored(self, arrays: Arrays) -> dict[str, Any]:
        record: dict[str, Any] = dict(zip(self._fields[:5], self, strict=False))
        if self.dates:
            record["dates"] = self.dates._asdict()
        if self.words:
            record["words"] = list(self.words.names)
            arrays[f"idf.{self.place}"] = self.words.idf
        return record

    @classmethod
    def restore(cls, plain: Any, width: int, arrays: Checked) -> "Column":
        name, place, fill, categories = (plain[key] for key in cls._fields[:4])
        is_text = categories is None or (
            len(categories) and all(type(c) is str for c in categories)
        )
        is_placed = type(name) is str and type(place) is int and 0 <= place < width
        kinds = sum(plain.get(key) is not None for key in ("categories", "dates", "words"))
        is_valid = is_placed and is_text and math.isfinite(fill or 0) and kinds < 2
        require(is_valid, "a column of its table is invalid")
        has_empty, dates, words = bool(plain.get("has_empty", True)), None, None
        if "dates" in plain:
            dates = Dates.restore(plain["dates"])
        if "words" in plain:
            words = Words.restore(plain["words"], arrays.floats(f"idf.{place}", None))
        return cls(name, place, fill, categories and tuple(categories), has_empty, dates, words)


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
    separator: str | None = None
    decimal: str | None = None
    """Both are of a training table in delimited text."""

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def has_words(self) -> bool:
        """If so, the features are sparse."""
        return any(column.words for column in self.columns)

    @property
    def version(self) -> int:
        """The first version of the model file that can hold these steps."""
        return 3 if any(column.dates or column.words for column in self.columns) else 2

    def locate(
        self, table: Table, say: Say, label: str | None = None
    ) -> tuple[list[int], int | None]:
        """The table's column for each of ours, and that of its labels if it has one."""
        named = None if label is None else table.find(label)
        if self.has_header and table.has_header:
            if named is None and self.label:
                named = table.search(self.label.name)
            return [_by_name(table, column.name) for column in self.columns], named
        kept = self._by_position(table, named, say)
        places, own = [column.place for column in self.columns], self.label and self.label.place
        width = len(kept)
        if own is not None and width == self.width - 1:
            return [kept[place - (place > own)] for place in places], None
        if own is None and width == self.width + 1:
            named = table.usual_label() if named is None else named
            return [kept[place + (kept[place] >= named)] for place in places], named
        if width != self.width:
            raise InputError(
                f"{table.name} has {width} columns, and the model was trained on {self.width}. "
                "Without a header in both, columns are matched by position."
            )
        return [kept[place] for place in places], None if own is None else kept[own]

    def _by_position(self, table: Table, label: int | None, say: Say) -> list[int]:
        """The columns that have a position. Training without a header knew of no index."""
        places, index = range(len(table.names)), [k for k in table.index if k != label]
        if not index:
            return list(places)
        start = f"Columns are matched by position, and {table.name} has an index, which"
        # Files of version 2 without a separator have always read a table of their width whole.
        if self.separator is None and len(places) == self.width:
            say(f"{start} counts as a column. Delete it if the training table had none.")
            return list(places)
        say(f"{start} is left out. Make it a named column if the training table had it.")
        return [k for k in places if k not in index]

    def encode(self, table: Table, places: list[int], say: Say, is_frame: bool = False) -> Matrix:
        """The features, before scaling. `places` are as `locate` gives them."""
        parts: list[Any] = []
        is_sparse = self.has_words
        for column, place in zip(self.columns, places, strict=True):
            if own := column.dates or column.words:
                learnt, features = table.encoded.get(place, (None, None))
                parts.append(features if learnt is own else own.encode(table, place, say))
            elif column.categories is None:
                parts.append(filled(table, place, column.fill, say)[:, np.newaxis])
            else:
                codes = _categories(table, place, column, say, is_frame)
                parts.append(_one_hot(codes, len(column.categories), is_sparse))
        if is_sparse:
            return sp.hstack([*map(sp.csr_array, parts)], "csr", np.float64)
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def of_frame(self, frame: Any, warn: Say) -> Any:
        """A data frame's features, before scaling."""
        if not self.columns:
            return frame.to_numpy()
        table = from_columns("X", {name: frame[name].to_numpy() for name in frame.columns})
        table.zones = {  # polars gives such times in UTC.
            str(name).strip(): getattr(frame[name].dtype, "time_zone", None)
            for name in frame.columns
        }
        if self.decimal == ",":  # pandas leaves such numbers as text.
            table = replace(table, decimal=None, trained_decimal=",")
        return self.encode(table, self.locate(table, warn)[0], warn, is_frame=True)

    def store(self, header: Header, arrays: Arrays) -> None:
        """Add the steps to the contents of a model file."""
        header["table"] = {
            "columns": [column.stored(arrays) for column in self.columns],
            "label": self.label and self.label.stored(arrays),
            "width": self.width,
            "has_header": self.has_header,
            "separator": self.separator,
            "decimal": self.decimal,
        }
        scaling = {"shift": self.shift, "scale": self.scale}
        arrays |= {name: array for name, array in scaling.items() if array is not None}

    @classmethod
    def restore(cls, header: Header, arrays: Checked) -> "Preparation":
        table, features = header["table"], header["shape"][1]
        require(type(table["width"]) is int, "its table has no width")
        shift, scale = (
            arrays.floats(name, features) if name in arrays.arrays else None
            for name in ("shift", "scale")
        )
        require(scale is None or (scale > 0).all(), "its scale is not positive")
        columns = tuple(Column.restore(own, table["width"], arrays) for own in table["columns"])
        label = Column.restore(table["label"], table["width"], arrays) if table["label"] else None
        marks = table.get("separator"), table.get("decimal")
        require(marks[1] in (None, ".", ","), "its decimal mark is invalid")
        steps = cls(columns, label, table["width"], bool(table["has_header"]), shift, scale, *marks)
        if columns:
            require(len(steps.feature_names) == features, "its columns do not fit its features")
        require(header.get("version", 2) >= steps.version, "its columns do not fit its version")
        return steps

    def scaled(self, X: Matrix) -> Matrix:
        if self.scale is None:
            return X
        if isinstance(X, ClusterRows):
            return X.changed(self.scaled)
        if sp.issparse(X) and self.shift is not None and self.has_words:  # Few have a shift.
            ones, shift = np.ones((X.shape[0], 1)), self.shift[np.newaxis]
            X = normal_matrix(sp.csr_array(X) - sp.csr_array(ones) @ sp.csr_array(shift))
        if sp.issparse(X) and (self.shift is None or self.has_words):
            return sp.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)
        X = X.toarray() if sp.issparse(X) else X
        return (X if self.shift is None else X - self.shift) / self.scale

    def with_scaling(self, X: Matrix) -> "Preparation":
        """To mean 0 and deviation 1; or, to keep sparse data sparse, to a largest size of 1."""
        require_room(1, X.shape[1], "--scale")
        is_scaled = np.array([flag for column in self.columns for flag in column.is_scaled], bool)
        sizes = np.max(each_part(X, _largest), axis=0)
        if 4 * X.size < X.shape[0] * X.shape[1] and not self.has_words:
            return replace(self, scale=np.where(sizes > 0, sizes, 1))
        own = np.flatnonzero(is_scaled) if self.has_words else slice(None)
        shift, scale = np.zeros(len(sizes)), np.ones(len(sizes))
        shift[own], scale[own] = _standard(X, own, np.maximum(sizes[own], 1e-300))
        if self.columns:
            shift[~is_scaled], scale[~is_scaled] = 0, 1
        return replace(self, shift=shift, scale=scale)


def _standard(X: Matrix, columns: Any, sizes: Floats) -> tuple[Floats, Floats]:
    """The means and the deviations of these columns, whose largest values have these `sizes`."""
    parts = each_part(X, _moments, columns, sizes)
    counts, means, variances = map(np.array, zip(*parts, strict=True))
    shares = counts[:, np.newaxis] / counts.sum()
    mean = (shares * means).sum(axis=0)
    scale = np.sqrt((shares * (variances + np.square(means - mean))).sum(axis=0)) * sizes
    scale[scale <= 1e-14 * sizes] = 1
    return mean * sizes, scale


def _largest(X: Matrix) -> Floats:
    if not sp.issparse(X):
        return np.asarray(np.abs(X).max(axis=0), np.float64)
    sizes = np.zeros(X.shape[1])
    np.maximum.at(sizes, X.indices, np.abs(X.data))
    return sizes


def _moments(X: Matrix, columns: Any, sizes: Floats) -> tuple[int, Floats, Floats]:
    """In units of the `sizes`, so that no square overflows."""
    X = (X[:, columns].toarray() if sp.issparse(X) else X[:, columns]) / sizes
    return len(X), X.mean(axis=0), X.var(axis=0)


def _by_name(table: Table, name: str) -> int:
    place = table.search(name)
    if place is None:
        raise InputError(f"{table.name} lacks the column {quoted(name)}, which the model needs.")
    return place


def _categories(table: Table, place: int, column: Column, say: Say, is_frame: bool) -> Indices:
    """For each cell, the place of its category; -1 if it has none."""
    known, title = column.categories or (), f"In {table.title(place)},"
    texts = table.texts(place).tolist()
    counts = Counter(texts)
    cells = list(counts)
    found = dict(zip(cells, matches(cells, known, table.columns[place].dtype != TEXT), strict=True))

    # A word such as None comes back from pandas as an empty cell.
    markers = [k for k, value in enumerate(known) if value in PANDAS_MISSING]
    empty = [cell for cell in cells if not cell or (cell in PANDAS_MISSING and not found[cell])]
    if empty and markers:
        start, count = "{title} {count} missing cells count as", sum(counts[cell] for cell in empty)
        fields = {"title": title, "count": count, "words": listed([known[k] for k in markers])}
        if len(markers) == 1 and not column.has_empty:
            found |= dict.fromkeys(empty, markers)
            if not is_frame:
                say(counted(start + " {words}, which is how training wrote them.", **fields))
        elif is_frame and not any(known[k] in counts for k in markers):
            cure = "Give pandas.read_csv keep_default_na=False to tell them apart."
            say(counted(start + " empty, but may have been {words}. " + cure, **fields))
    for cell in cells:
        if len(found[cell]) > 1:
            rivals = listed([known[k] for k in found[cell]])
            say(f"{title} {cell} may stand for any of {rivals}. Read that column as text.")
            found[cell] = [k for k in found[cell] if known[k] == cell]
    if unseen := [cell for cell in cells if not found[cell] and cell not in empty]:
        note = "{title} {count} cells such as {cell} were not seen in training, and count as empty."
        count = sum(counts[cell] for cell in unseen)
        say(counted(note, title=title, count=count, cell=quoted(unseen[0])))
    codes = {cell: own[0] if own else -1 for cell, own in found.items()}
    return np.array([codes[text] for text in texts])


def _one_hot(codes: Indices, width: int, is_sparse: bool) -> Any:
    if not is_sparse:
        return codes[:, np.newaxis] == np.arange(width)
    rows = np.flatnonzero(codes >= 0)
    return sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), width))


def filled(table: Table, place: int, fill: float | None, say: Say) -> Floats:
    """A column of numbers, with `fill` in its empty cells."""
    values = table.numbers(place)
    empty = np.isnan(values)
    if empty.any():
        if fill is None:
            table.refuse(empty.argmax(), place, "is empty, and the model has no value to fill in.")
        note = "Filled {count} empty cells of {title} with the median, {fill:g}."
        say(counted(note, count=empty.sum(), title=table.title(place), fill=fill))
    return np.where(empty, fill or 0.0, values)
