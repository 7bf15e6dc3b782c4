"""svm-scale. Its output is the original's, to the byte, so the order of each sum matters."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import MAX_FEATURES, Floats, Indices
from maxmargin.cli.messages import require_writable, say
from maxmargin.cli.old.flags import Arguments
from maxmargin.io.data.sparse_text import Rows, read_rows, row_texts
from maxmargin.io.streams import open_source, write_lines


class Ranges(NamedTuple):
    limits: tuple[float, float]
    features: Indices
    """Those that vary, in order."""
    least: Floats
    most: Floats
    labels: tuple[float, ...] | None
    """Their two limits, then their least and most."""


def run(arguments: Arguments) -> None:
    flags, (path,) = dict(arguments.values), arguments.files
    for key in (key for key in "luy" if flags[key] is not None):
        with np.errstate(over="ignore"):  # Debian's build reads the limits as float32.
            flags[key] = np.asarray(flags[key], np.float32).tolist()
    if not flags["l"] < flags["u"] or (flags["y"] and not flags["y"][0] < flags["y"][1]):
        raise InputError("A lower limit must be below its upper limit.")
    if flags["r"] and flags["s"]:
        raise InputError("Give only one of -r and -s.")
    if flags["s"]:
        require_writable(flags["s"], path)
    rows = read_rows(path)
    ranges = own = _measure(rows, (flags["l"], flags["u"]), flags["y"])
    if flags["r"]:
        ranges = _restore(flags["r"])
        ranges = ranges._replace(labels=ranges.labels or own.labels)
        unseen = np.setdiff1d(rows.X.indices[rows.X.data != 0], ranges.features)
        if len(unseen):
            say(
                f"WARNING: {flags['r']} lacks {len(unseen)} features, such as {unseen[0]}. "
                "They become 0."
            )
    if ranges.labels:
        rows = rows._replace(labels=_mapped(rows.labels, ranges.labels[:2], *ranges.labels[2:]))
    if flags["s"]:
        write_lines(flags["s"], _saved(ranges))

    starts, count = row_texts(rows, "{:.17g}".format), 0
    for line in _scaled(rows.X, ranges):
        print(next(starts) + line)
        count += line.count(":")
    if count > rows.X.nnz:
        say(f"WARNING: {rows.X.nnz} values became {count}. To keep sparse data sparse, use -l 0.")


def _measure(rows: Rows, limits: tuple[float, float], label_limits: Any) -> Ranges:
    features, places, counts = np.unique(rows.X.indices, return_inverse=True, return_counts=True)
    least = np.where(counts < rows.X.shape[0], 0.0, math.inf)  # An absent value is 0.
    most = 0.0 - least
    np.minimum.at(least, places, rows.X.data)
    np.maximum.at(most, places, rows.X.data)
    y, varies = rows.targets() if label_limits else None, least != most
    labels = None if y is None else (*label_limits, y.min(), y.max())
    return Ranges(limits, features[varies], least[varies], most[varies], labels)


def _mapped(values: Floats, limits: Any, least: Any, most: Any) -> Floats:
    lower, upper = limits
    with np.errstate(all="ignore"):
        inside = lower + (upper - lower) * (values - least) / (most - least)
    out: Floats = np.where(values == least, lower, np.where(values == most, upper, inside))
    if not np.isfinite(out).all():
        raise InputError("A value cannot be scaled: its range is empty, or too wide for float64.")
    return out


def _scaled(X: sp.csr_array, ranges: Ranges) -> Iterator[str]:
    count, numbers = len(ranges.features), ranges.features.tolist()
    filled = np.flatnonzero(_mapped(np.zeros(count), ranges.limits, ranges.least, ranges.most))
    step = 1 + 2**18 // (len(filled) + 1 + X.nnz // X.shape[0])
    for first in range(0, X.shape[0], step):
        part = X[first : first + step].tocoo()
        known = np.isin(part.col, ranges.features)
        # A cell is its row times the count of features, plus its feature's place.
        columns = ranges.features.searchsorted(part.col[known])
        stored = part.row[known].astype(np.int64) * count + columns
        cells = np.union1d(stored, np.arange(part.shape[0])[:, np.newaxis] * count + filled)
        values, places = np.zeros(len(cells)), cells % max(count, 1)
        values[cells.searchsorted(stored)] = part.data[known]
        values = _mapped(values, ranges.limits, ranges.least[places], ranges.most[places])
        pairs = [
            f"{numbers[k]}:{v:g} " if v else ""
            for k, v in zip(places.tolist(), values.tolist(), strict=True)
        ]
        edges = cells.searchsorted(np.arange(part.shape[0] + 1) * count).tolist()
        yield from ("".join(pairs[edges[r] : edges[r + 1]]) for r in range(part.shape[0]))


def _saved(ranges: Ranges) -> Iterator[str]:
    pair = "{:.17g} {:.17g}".format
    if ranges.labels:
        yield from ("y", pair(*ranges.labels[:2]), pair(*ranges.labels[2:]))
    yield from ("x", pair(*ranges.limits))
    yield from (f"{k} {pair(low, high)}" for k, low, high in zip(*ranges[1:4], strict=True))


def _restore(path: str) -> Ranges:
    with open_source(path) as source:
        text = b"".join(source.texts()).decode("utf-8-sig", "replace")
    lines = [(at, line.split()) for at, line in enumerate(text.splitlines(), 1) if line.strip()]

    def numbers(line: int, words: list[str], count: int) -> list[float]:
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if (
            len(values) != count
            or not all(map(math.isfinite, values))
            or (count == 3 and not (values[0].is_integer() and 0 <= values[0] < MAX_FEATURES))
        ):
            raise InputError(f"{path}, line {line}: this is not a line of svm-scale's ranges.")
        return values

    labels = None
    if len(lines) > 3 and lines[0][1] == ["y"]:
        labels, lines = (*numbers(*lines[1], 2), *numbers(*lines[2], 2)), lines[3:]
    if len(lines) < 2 or lines[0][1] != ["x"] or source.lacks_last_break:
        raise InputError(f"{path} is truncated, or is not a file of ranges. Make one with -s.")
    lower, upper = numbers(*lines[1], 2)
    table = np.array([numbers(*line, 3) for line in lines[2:]]).reshape(-1, 3)
    table = table[np.unique(table[:, 0], return_index=True)[1]]
    features, least, most = table[table[:, 1] != table[:, 2]].T
    return Ranges((lower, upper), features.astype(np.int64), least, most, labels)
