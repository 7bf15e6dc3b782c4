"""Rows grouped by query, and sums over their pairs that never list a pair.

A pair is two rows of one query with unequal grades. The one with the higher grade is *preferred*,
and its score less the other's is the pair's *margin*. With a query's rows sorted by score, a row's
partners for any range of margins lie in one run of positions, so one sweep finds all the sums
(Joachims, 2006). A tree over the grades keeps that at O(n log n) however many grades there are
(Lee and Lin, 2014); here it is a Fenwick tree.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import row
from maxmargin._core.rows import Floats, Indices

PREFERRED, OTHER = -1, 1
"""The two sides of the pairs, as the direction in which each one's sweep passes the scores."""


@dataclass(frozen=True, eq=False)
class Queries:
    """Arrays over rows are in the order of `rows`: by query, then by grade."""

    rows: Indices
    """Each one's place in the data."""
    starts: Indices
    """Of each query, and the end of the last."""
    grades: Indices
    """How many distinct grades of its query are below the row's."""
    labels: Any
    """Each query's qid."""

    @classmethod
    def of(cls, y: Any, qid: Any) -> "Queries":
        y = numbers(y, "y")
        labels, codes = _coded(qid, len(y))
        rows = np.lexsort((y, codes))
        starts, y = _starts(np.bincount(codes)), y[rows]
        rises = np.concatenate([[0], np.cumsum(y[1:] != y[:-1])])
        return cls(rows, starts, rises - rises[starts[:-1]].repeat(np.diff(starts)), labels)

    def only(self, kept: Any) -> "Queries":
        """`kept` has a flag for each query."""
        mask, starts = self.spread(kept), _starts(self.sizes[kept])
        return Queries(self.rows[mask], starts, self.grades[mask], self.labels[kept])

    @cached_property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @cached_property
    def codes(self) -> Indices:
        """Each row's query."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def levels(self) -> Indices:
        """The number of distinct grades in each query."""
        return self.grades[self.starts[1:] - 1] + 1

    @cached_property
    def pairs(self) -> Indices:
        """The number in each query."""
        slots = self.spread(self.starts[:-1]) + self.grades
        return np.asarray(self.total(self.spread(self.sizes) - np.bincount(slots)[slots]) // 2)

    def spread(self, values: Any) -> Any:
        """From a value for each query to one for each row."""
        return values.repeat(self.sizes)

    def total(self, values: Any) -> Any:
        """From a value for each row to their sum for each query."""
        return np.add.reduceat(values, self.starts[:-1])

    def weights(self, sample_weight: Floats) -> Floats:
        """Each query's weight, from one for each row of the data."""
        weights = sample_weight[self.rows]
        shared = weights[self.starts[:-1]]
        if len(uneven := np.flatnonzero(weights != self.spread(shared))):
            query = self.codes[uneven[0]]
            label = self.labels.tolist()[query]
            where = "without qid all are one query, which" if label is None else f"query {label!r}"
            raise InputError(
                f"sample_weight must be the same for all rows of a query, but {where} has "
                f"{shared[query]:g} and {weights[uneven[0]]:g}."
            )
        return shared

    def order(self, scores: Floats) -> Indices:
        """The rows by query, then by rising score."""
        by_score = np.argsort(scores)
        if len(self.sizes) == 1:
            return by_score
        out = np.empty_like(by_score)
        _group(by_score, self.codes, self.starts.copy(), out)
        return out


def numbers(values: Any, name: str) -> Any:
    """A checked vector. Integers stay so, as float64 could make ties of large ones."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        try:
            array = array.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise InputError(f"{name} must hold numbers.") from None
    if array.ndim != 1 or not len(array):
        raise InputError(f"{name} must be a vector with a value for each row, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} contains NaN or infinity.")
    return array


def _coded(qid: Any, rows: int) -> tuple[Any, Indices]:
    if qid is None:
        return np.array([None]), np.zeros(rows, np.int64)
    labels = np.asarray(qid)
    if labels.shape != (rows,):
        raise InputError(
            f"qid must have a label for each of the {rows} rows; its shape is {labels.shape}."
        )
    # NumPy turns a NaN in a list of texts into a text.
    given = np.array(qid, object) if labels.dtype.kind in "SU" and labels is not qid else labels
    try:
        if not (given != given).any() and not (given.dtype == object and None in given):
            return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("qid must be all numbers or all text, with none missing.") from None
    raise InputError("qid contains NaN or None. Give every row its query.")


def _starts(sizes: Any) -> Indices:
    return np.concatenate([[0], np.cumsum(sizes)])


class Violations(NamedTuple):
    """For each row on one side, its pairs whose margin is below some number."""

    counts: Indices
    sums: Indices
    """How far below it they are, in all."""
    edges: Indices
    """A preferred row's partners are from this position on; the other's are before it."""


class SortedScores:
    """Each query's rows by rising score. Arrays over rows are in the order of `order`.

    Scores are put in fixed point, as whole numbers of *ticks*, so that sums are exact: a narrow
    band is the small difference of two large sums, and both rows of a pair must see one margin.
    """

    def __init__(self, queries: Queries, scores: Floats) -> None:
        self.queries, self.order = queries, queries.order(scores)
        self.grades, scores = queries.grades[self.order], scores[self.order]
        first, last = queries.starts[:-1], queries.starts[1:] - 1
        largest_sum = (queries.sizes * (scores[last] - scores[first] + 4.0)).max()
        self.unit = 2.0 ** (62 - math.frexp(largest_sum)[1])
        """Ticks in a score of 1. Sums fit in 63 bits for any margin up to 4."""
        centred = scores - queries.spread(scores[(first + last) // 2])
        self._ticks = np.rint(centred * self.unit).astype(np.int64)

    def below(self, margin: int, side: int = PREFERRED) -> Violations:
        """The margin and the sums are in ticks."""
        queries, out = self.queries, np.empty((3, len(self.order)), np.int64)
        tree = np.empty((queries.levels.max(), 2), np.int64)
        _sum_violations(
            queries.starts, queries.levels, self.grades, self._ticks, margin, side, tree, out
        )
        return Violations(*out)

    def least_margin(self, above: float) -> float:
        """The least margin, or `above` if that is less."""
        margin = int(above * self.unit)  # Each round moves it to the mean of those below it.
        while count := int((violations := self.below(margin)).counts.sum()):
            margin -= math.ceil(violations.sums.sum(dtype=np.float64) / count)
        return margin / self.unit


class Band:
    """The graph of the pairs whose margins lie between two numbers, on the rows that have one."""

    def __init__(
        self, ordered: SortedScores, lower: list[Violations], upper: list[Violations]
    ) -> None:
        """Each list has the preferred side, then the other."""
        queries = ordered.queries
        degrees = upper[0].counts - lower[0].counts + upper[1].counts - lower[1].counts
        kept, before = np.flatnonzero(degrees), _starts(degrees > 0)
        self.rows, self.degrees = ordered.order[kept], degrees[kept].astype(np.float64)
        self._starts = before[queries.starts]
        self._runs = [
            (side, before[first.edges[kept]], before[end.edges[kept]])
            for side, first, end in ((PREFERRED, upper[0], lower[0]), (OTHER, lower[1], upper[1]))
        ]
        # A narrow band has few of the grades, and so needs only a small tree.
        bases = queries.starts[queries.codes[kept]]
        slots = bases + ordered.grades[kept]
        lesser = _starts(np.bincount(slots, minlength=len(degrees)) > 0)
        self._grades, self._levels = lesser[slots] - lesser[bases], np.diff(lesser[queries.starts])
        self.most_levels = int(self._levels.max())

    def laplacian(self, values: Floats) -> Floats:
        """For each row, the sum over its partners of its values less theirs."""
        values = np.ascontiguousarray(values)
        out = values * (self.degrees if values.ndim == 1 else self.degrees[:, np.newaxis])
        tree = np.empty((self.most_levels, *values.shape[1:]))
        for side, first, end in self._runs:
            _subtract_partners(
                self._starts, self._levels, self._grades, first, end, side, values, tree, out
            )
        return out


@jit
def _group(rows: Indices, codes: Indices, places: Indices, out: Indices) -> None:
    """A stable counting sort by query."""
    for i in rows:
        out[places[codes[i]]] = i
        places[codes[i]] += 1


@inline
def _slot(grade: int, size: int, side: int) -> int:
    """A place in the tree, such that a row's partners have the places before its own."""
    return grade if side == PREFERRED else size - 1 - grade


@jit
def _sum_violations(
    starts: Indices,
    levels: Indices,
    grades: Indices,
    ticks: Indices,
    margin: int,
    side: int,
    tree: Indices,
    out: Indices,
) -> None:
    """Fill the three arrays of `Violations`. The tree counts and sums the scores passed so far."""
    for query in range(len(levels)):
        size, first, end = levels[query], starts[query], starts[query + 1]
        for node in range(size):
            tree[node, 0] = tree[node, 1] = 0
        i, stop = (end - 1, first - 1) if side == PREFERRED else (first, end)
        j = i
        while i != stop:
            reach = side * ticks[i] + margin
            while j != stop and side * ticks[j] < reach:
                node, value = _slot(grades[j], size, side), side * ticks[j]
                while node < size - 1:
                    tree[np.uint64(node), 0] += 1
                    tree[np.uint64(node), 1] += value
                    node |= node + 1
                j += side
            node, count, total = _slot(grades[i], size, side), 0, 0
            while node > 0:
                count += tree[np.uint64(node - 1), 0]
                total += tree[np.uint64(node - 1), 1]
                node &= node - 1
            out[0, i], out[1, i], out[2, i] = count, count * reach - total, j + (side == PREFERRED)
            i += side


@inline
def _add(factor: float, source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@jit
def _subtract_partners(
    starts: Indices,
    levels: Indices,
    grades: Indices,
    first: Indices,
    end: Indices,
    side: int,
    values: Floats,
    tree: Floats,
    out: Floats,
) -> None:
    """Subtract from ``out[i]`` the values of its partners among ``first[i]:end[i]``."""
    for query in range(len(levels)):
        size = levels[query]
        for node in range(size):
            sums = row(tree, node)
            for k in range(len(sums)):
                sums[k] = 0
        low = high = starts[query]  # The tree holds the rows from low to high.
        for i in range(starts[query], starts[query + 1]):
            while low < first[i] or high < end[i]:
                if low == high and low < first[i]:
                    low = high = first[i]
                    continue
                if low < first[i]:
                    j, sign, low = low, -1.0, low + 1
                else:
                    j, sign, high = high, 1.0, high + 1
                node = _slot(grades[j], size, side)
                while node < size - 1:
                    _add(sign, row(values, j), row(tree, node))
                    node |= node + 1
            node = _slot(grades[i], size, side) if low < high else 0
            while node > 0:
                _add(-1.0, row(tree, node - 1), row(out, i))
                node &= node - 1
