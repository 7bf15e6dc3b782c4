"""The sparse text format of LIBSVM: a row is ``label index:value index:value ...``."""

import re
from array import array
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import MAX_FEATURES, Floats
from maxmargin.formats.streams import display_name, open_text

MAX_LINE = 2**27
_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_ROW = re.compile(
    rf"\s*+(?:({_NUMBER})(?:\s++|$))?+(?:qid:[0-9]++(?:\s++|$))?+((?:[0-9]++:{_NUMBER}(?:\s++|$))*+)"
)


class Rows(NamedTuple):
    X: sp.csr_array
    """Column k holds the feature that the file numbers k."""
    y: Floats
    """NaN for a row with no label."""
    first_unlabelled: int
    """The line of the first such row, or 0."""

    @property
    def index_base(self) -> int:
        return 0 if self.X.nnz and self.X.indices.min() == 0 else 1


def load_data(path: PathLike) -> tuple[sp.csr_array, Floats]:
    """Read a LIBSVM text file as a CSR matrix X and float labels y.

    Features count from 1, unless the file has a feature 0.
    """
    X, y, _ = read_training_data(path)
    return X, y


def read_training_data(
    path: PathLike, *, labelled: bool = True
) -> tuple[sp.csr_array, Floats, int]:
    """X, y and the index base."""
    rows = read_rows(path)
    if labelled and rows.first_unlabelled:
        raise InputError(
            f"{display_name(path)}, line {rows.first_unlabelled}: the row has no label. "
            "Write it first, as in: 1 3:0.5 7:2"
        )
    if not rows.X.nnz:
        raise InputError(f"{display_name(path)} has no features. A row reads: 1 3:0.5 7:2")
    X, base = rows.X, rows.index_base
    shape = (X.shape[0], X.shape[1] - base)
    return sp.csr_array((X.data, X.indices - base, X.indptr), shape), rows.y, base


def read_rows(path: PathLike) -> Rows:
    name = display_name(path)
    labels, numbers, starts, lines = array("d"), array("d"), array("q", [0]), array("q")
    with open_text(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise InputError(
                    f"{name}, line {number}: the limit of a line is {MAX_LINE} characters."
                )
            content = (
                line.partition("#")[0].strip().lstrip("\ufeff")
            )  # Joined files have many marks.
            if not content or content == "\x1a":
                continue
            row = _ROW.fullmatch(content)
            if not row:
                raise InputError(f"{name}, line {number}: {_diagnose(content)}")
            labels.append(float(row[1] or "nan"))
            numbers.extend(map(float, row[2].replace(":", " ").split()))
            starts.append(len(numbers) // 2)
            lines.append(number)
    if not labels:
        raise InputError(f"{name} has no rows.")
    return _assemble(
        name, np.array(labels), np.frombuffer(numbers), np.array(starts), np.array(lines)
    )


def _assemble(name: str, y: Floats, numbers: Floats, indptr: Floats, lines: Floats) -> Rows:
    def refuse(faulty: Floats, fault: str) -> None:
        if faulty.any():
            at = int(faulty.argmax())
            line = lines[np.searchsorted(indptr, at, side="right") - 1]
            raise InputError(f"{name}, line {line}: {fault.format(f'{indices[at]:.0f}')}")

    indices, values = numbers[0::2], numbers[1::2].copy()
    if np.isinf(y).any():
        raise InputError(
            f"{name}, line {lines[np.isinf(y).argmax()]}: the label is too large for float64."
        )
    refuse(indices >= MAX_FEATURES, f"index {{}} is over the limit of {MAX_FEATURES - 1}.")
    refuse(np.isinf(values), "the value of feature {} is too large for float64.")
    index = np.int32 if len(values) < 2**31 else np.int64
    shape = (len(y), int(indices.max(initial=0)) + 1)
    X = sp.csr_array((values, indices.astype(index), indptr.astype(index)), shape)
    X.sort_indices()
    indices = X.indices
    repeated = np.append(indices[1:] == indices[:-1], False)
    repeated[indptr[1:] - 1] = False
    refuse(repeated, "feature {} appears twice. Give each feature once in a row.")
    unlabelled = np.isnan(y)
    return Rows(X, y, int(lines[unlabelled.argmax()]) if unlabelled.any() else 0)


def _diagnose(content: str) -> str:
    """What is wrong with a line that is not a row."""
    for position, token in enumerate(content.split()):
        index, colon, value = token.rpartition(":")
        is_label = position == 0 and not colon
        if re.fullmatch(_NUMBER if is_label else f"[0-9]+:{_NUMBER}", token):
            continue
        if position <= 1 and re.fullmatch("qid:[0-9]+", token):
            continue
        shown = '"' + repr(token[:40] + "..." * (len(token) > 40))[1:-1] + '"'
        if "\0" in token or "\ufffd" in token:
            return "this is not text. Give a LIBSVM text file, plain or in gzip, bz2 or xz."
        if value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
            kind = "NaN" if value.lower().endswith("nan") else "infinite"
            return f"{shown} is {kind}. Drop the row, or fill in the value."
        problem = f"{shown} is not {'a numeric label' if is_label else 'index:value'}."
        if re.fullmatch("[-+]?[0-9]+,[0-9]+", value):
            return f"{problem} Write decimals with a point."
        if index.startswith("-"):
            return f"{problem} An index cannot be negative."
        return f"{problem} A row reads: 1 3:0.5 7:2"
    return "the row is not a label followed by index:value pairs."
