"""The sparse text of LIBSVM and SVMlight: a row is ``label [qid:n] [cost:c] index:value ...``."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import MAX_FEATURES, Floats, Indices
from maxmargin.io.data.scanner import (
    COST,
    ENTRIES,
    LABEL,
    LABELS,
    LINE,
    MAX_QID,
    QID,
    VALUE,
    Scan,
    scan,
)
from maxmargin.io.streams import LongLine, open_source

NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
MAX_EXACT = 2**53
"""From here on, a float64 stands for several whole numbers."""
_LABELS = f"{NUMBER}(,[0-9]+)*+"
_PAIR = f"(cost|[0-9]+):{NUMBER}|qid:[0-9]+"
_EXAMPLE = "A row reads: 1 3:0.5 7:2"
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]|\ufeff|\x1a")  # Joined files have many marks.


class Rows(NamedTuple):
    """The content of a file of sparse text."""

    name: str
    X: sp.csr_array
    """Column k holds the feature that the file numbers k."""
    labels: Floats
    """Of all rows, one after another."""
    counts: Indices
    """How many of them each row has."""
    lines: Indices
    qids: Indices
    """-1 where there is none."""
    costs: Floats
    """NaN where there is none."""

    @property
    def index_base(self) -> int:
        return 0 if self.X.nnz and self.X.indices.min() == 0 else 1

    def refuse(self, faulty: Any, fault: str) -> None:
        """Raise at the first of the rows that are marked."""
        if faulty.any():
            raise InputError(f"{self.name}, line {self.lines[faulty.argmax()]}: {fault}")

    def targets(self, *, required: bool = True) -> Floats:
        """One for each row; NaN where there is none."""
        self.refuse(
            self.counts > 1,
            "the row has several labels, and this takes one. "
            "If it is a decimal, write it with a point.",
        )
        if required:
            self.refuse(self.counts == 0, f"the row has no label. Write it first. {_EXAMPLE}")
        y = np.full(len(self.counts), np.nan)
        y[self.counts > 0] = self.labels
        return y

    def classes(self, cure: str) -> Indices:
        y = self.targets()
        self.refuse(*unfit_for_classes(y, cure))
        return y.astype(np.int64)

    def weights(self) -> Floats | None:
        self.refuse(self.costs < 0, "a cost cannot be negative.")
        return None if np.isnan(self.costs).all() else np.nan_to_num(self.costs, nan=1.0)

    def serials(self, most: int, fault: str) -> Indices:
        """With a precomputed kernel, feature 0 numbers each row from 1. These count from 0."""
        serials = self.X[:, [0]].toarray().ravel()
        self.refuse((serials < 1) | (serials > most) | (serials != np.round(serials)), fault)
        return np.asarray(serials, np.int64) - 1

    def features(self) -> sp.csr_array:
        """As `vectors`, for data to train on."""
        if not self.X.nnz:
            raise InputError(f"{self.name} has no features. {_EXAMPLE}")
        return self.vectors()

    def vectors(self, width: int = 1) -> sp.csr_array:
        """With the first feature in column 0, and at least `width` wide."""
        X, base = self.X, self.index_base
        shape = (X.shape[0], max(X.shape[1] - base, width))
        return sp.csr_array((X.data, X.indices - base, X.indptr), shape)


def unfit_for_classes(y: Floats, cure: str) -> tuple[Any, str]:
    """Which labels cannot name a class, and a message about the first."""
    wrong = (y != np.round(y)) | (np.abs(y) >= MAX_EXACT)
    label = y[wrong.argmax()]
    return wrong, f"the label {label:g} is not a whole number that can name a class. {cure}"


def joined(rows: Rows, more: Rows) -> Rows:
    """The rows, followed by `more` without their labels."""
    more.weights()  # Only here can an error name the right file.
    width = max(rows.X.shape[1], more.X.shape[1])
    parts = [
        sp.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width)) for X in (rows.X, more.X)
    ]
    return Rows(
        rows.name, sp.vstack(parts, "csr"), rows.labels, np.pad(rows.counts, (0, len(more.counts))),
        np.append(rows.lines, more.lines), np.append(rows.qids, more.qids),
        np.append(rows.costs, more.costs),
    )  # fmt: skip


def read_rows(path: PathLike) -> Rows:
    with open_source(path) as source:
        return require_rows(parse(source.name, source.texts()))


def require_rows(rows: Rows) -> Rows:
    if not len(rows.lines):
        raise InputError(f"{rows.name} has no rows.")
    return rows


def parse(name: str, texts: Iterable[bytes], line: int = 1, leading: int = 1) -> Rows:
    """`texts` are whole lines, from number `line` on. A row starts with up to `leading` numbers."""
    parts, is_sorted = [_buffers(b"")], True
    try:
        for text in texts:
            part, lines, in_order = _parse_text(name, text, line, leading)
            parts.append(part)
            line, is_sorted = line + lines, is_sorted and in_order
    except LongLine:
        raise LongLine(f"{name}, line {line}") from None
    table, costs, labels, indices, values, _ = map(np.concatenate, zip(*parts, strict=True))
    indptr = np.append(0, table[:, ENTRIES].cumsum())
    index = np.int32 if len(values) < 2**31 else np.int64
    shape = (len(table), int(indices.max(initial=0)) + 1)
    X = sp.csr_array((values, indices.astype(index, copy=False), indptr.astype(index)), shape)
    rows = Rows(name, X, labels, table[:, LABELS], table[:, LINE], table[:, QID], costs)
    if not is_sorted:
        X.sort_indices()
        repeated = np.append(X.indices[1:] == X.indices[:-1], False)
        repeated[indptr[1:] - 1] = False
        at = repeated.argmax()
        is_there = repeated[at] & (indptr[1:] > at)
        rows.refuse(is_there, f"feature {X.indices[at]} appears twice. Give it once in a row.")
    return rows


def parse_in_parts(name: str, texts: Iterable[bytes]) -> Iterator[Rows]:
    """The rows of each of the `texts` that has any."""
    line, is_empty = 1, True
    for text in texts:
        rows = parse(name, [text], line)
        line += line_count(text)
        if len(rows.lines):
            is_empty = False
            yield rows
    if is_empty:
        raise InputError(f"{name} has no rows.")


def line_count(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _buffers(text: bytes) -> Scan:
    """Large enough for whatever the text holds. Pages that stay unused cost nothing."""
    rows, pairs = text.count(b"\n") + text.count(b"\r"), len(text) // 4
    return Scan(
        np.empty((rows, 4), np.int64), np.empty(rows), np.empty(len(text) // 2),
        np.empty(pairs, np.int32), np.empty(pairs), np.empty((pairs, 4), np.int64),
    )  # fmt: skip


def _parse_text(name: str, text: bytes, line: int, leading: int) -> tuple[Scan, int, bool]:
    """Its rows, with their own counts; the number of lines; and whether indices increase."""
    if not text.isascii() or b"\x1a" in text:
        # Stray bytes in a comment do no harm, and anywhere else they fail as a number would.
        text = _WIDE_SPACE.sub(" ", text.decode(errors="replace")).replace("\u2212", "-").encode()
    out = _buffers(text)
    count, lines, unread, is_sorted, fault = scan(np.frombuffer(text, np.uint8), leading, out)
    arrays = {VALUE: out.values, LABEL: out.labels, COST: out.costs}
    for kind, place, start, end in out.unread[:unread].tolist():
        arrays[kind][place] = value = float(text[start:end])
        if abs(value) == np.inf:
            names = {LABEL: "label", COST: "cost"}
            what = names.get(kind) or f"value of feature {out.indices[place]}"
            number = line + len(text[:end].splitlines()) - 1
            raise InputError(f"{name}, line {number}: the {what} is too large for float64.")
    if fault >= 0:
        content = text[fault:].splitlines()[0].partition(b"#")[0].decode()
        raise InputError(f"{name}, line {line + lines}: {_diagnose(content, leading)}")
    table = out.rows[:count].copy()
    labels, entries = table[-1, [LABELS, ENTRIES]] if count else (0, 0)
    table[1:, [LABELS, ENTRIES]] = np.diff(table[:, [LABELS, ENTRIES]], axis=0)
    table[:, LINE] += line
    kept = out.costs[:count], out.labels[:labels], out.indices[:entries], out.values[:entries]
    return Scan._make([table, *(part.copy() for part in (*kept, out.unread[:0]))]), lines, is_sorted


def _diagnose(content: str, leading: int) -> str:
    """What is wrong with a line that is not a row."""
    for position, match in enumerate(re.finditer(r"[^ \t\v\f]+", content)):
        token = match[0]
        index, colon, value = token.rpartition(":")
        is_label = position < leading and not colon
        if re.fullmatch(_LABELS if is_label else _PAIR, token):
            if index.isdigit() and float(index) >= MAX_FEATURES:
                return f"index {index[:40]} is over the limit of {MAX_FEATURES - 1}. Renumber."
            if index == "qid" and Decimal(value) > MAX_QID:
                return f"{quoted(token)} is over the limit of {MAX_QID}. Renumber."
            continue
        shown = quoted(token)
        if "\0" in token or "\ufffd" in token:
            return "this is not text. Give a text file, plain or in gzip, bz2 or xz."
        if value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
            kind = "NaN" if value.lower().endswith("nan") else "infinite"
            return f"{shown} is {kind}. Drop the row, or fill in the value."
        problem = f"{shown} is not {'a numeric label' if is_label else 'index:value'}."
        if re.fullmatch("[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?", value):
            return f"{problem} Write decimals with a point."
        if index.startswith("-"):
            return f"{problem} An index cannot be negative."
        return f"{problem} {_EXAMPLE}"
    return f"the row is not a label, at most one qid and cost, and index:value pairs. {_EXAMPLE}"


def quoted(token: str) -> str:
    return '"' + repr(token[:40] + "..." * (len(token) > 40))[1:-1] + '"'


def shortest(value: float) -> str:
    """The shortest text that reads back as this very number."""
    return repr(float(value)).removesuffix(".0")


def row_texts(rows: Rows, show: Callable[[float], str]) -> Iterator[str]:
    """For each row, what precedes its features, with a space after each part."""
    labels = map(show, rows.labels.tolist())
    columns = rows.counts.tolist(), rows.qids.tolist(), rows.costs.tolist()
    for count, qid, cost in zip(*columns, strict=True):
        start = ",".join(itertools.islice(labels, count)) + " " * (count > 0)
        start += f"qid:{qid} " * (qid >= 0)
        yield start if cost != cost else f"{start}cost:{shortest(cost)} "


def pair_texts(X: Any, base: int) -> Iterator[str]:
    """For each row, ``index:value`` and a space for each of its non-zeros."""
    for first in range(0, X.shape[0], 1024):
        part = sp.csr_array(X[first : first + 1024], dtype=np.float64, copy=True)
        part.sum_duplicates()
        part.eliminate_zeros()
        values, places = np.unique(part.data, return_inverse=True)  # Values often repeat.
        texts = list(map(shortest, values.tolist()))
        indices = (part.indices + np.int64(base)).tolist()
        pairs = [f"{k}:{texts[at]} " for k, at in zip(indices, places.tolist(), strict=True)]
        starts = part.indptr.tolist()
        yield from ("".join(pairs[start:end]) for start, end in itertools.pairwise(starts))
