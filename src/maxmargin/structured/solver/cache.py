"""The planes that each example has been given, and their shares α, which sum to 1.

    w = Σ cost · α · ψ    has the dual value    Σ cost · α · loss − ½‖w‖²

An example's planes lie together in one record of numbers, so that a visit reads one stretch of
memory. A record that gains a plane is written anew at the end of the heap.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import helper, inline, jit
from maxmargin._core.outputs import spread
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.design import squared_norm
from maxmargin.structured.problem import Examples, Planes, Weights, product, put, score_rows

MOST_PLANES = 48  # of one example
_FEWEST_PLANES = 4  # that it may have, whatever their size
_MOST_IDLE = 4  # new planes that one without a share outlasts
_FIELDS = 4


class Record(NamedTuple):
    shares: Floats
    losses: Floats
    idle: Floats
    ends: Floats
    """Of each plane's terms."""
    gram: Floats
    """The products of the ψ, row by row."""
    terms: Floats


class Heap(NamedTuple):
    numbers: Floats
    starts: Indices
    """Of each example's record; and last, of the free space."""
    allowance: float
    """Terms for each row of an example, beyond which its planes are merged."""

    @classmethod
    def of(cls, examples: int, allowance: float) -> "Heap":
        """Each example starts with the plane of its true output, which is 0."""
        first = np.array([1.0, 1, 0, 0, 0, 0])
        numbers = np.empty(64 * examples + 4096)
        numbers[: len(first) * examples] = np.tile(first, examples)
        return cls(numbers, len(first) * np.arange(examples + 1), allowance)

    def with_room(self, wanted: int) -> "Heap":
        """Without the abandoned records."""
        live = _copy_records(self, self.numbers[:0])
        numbers = np.empty(2 * live + wanted)
        _copy_records(self, numbers)
        return self._replace(numbers=numbers)


class Work(NamedTuple):
    scores: Floats
    other_scores: Floats
    sums: Floats
    """Like the scores, and 0 between uses."""
    spare: Weights
    """0 between uses."""
    heights: Floats
    factors: Floats
    kept: Indices


@inline
def record_at(numbers: Floats, at: int) -> Record:
    m = np.int64(numbers[at])
    rest = numbers[at + 1 :]
    gram, terms = rest[_FIELDS * m : (_FIELDS + m) * m], rest[(_FIELDS + m) * m :]
    return Record(rest[:m], rest[m : 2 * m], rest[2 * m : 3 * m], rest[3 * m : 4 * m], gram, terms)


@inline
def terms_of(record: Record, j: int) -> tuple[Floats]:
    return (record.terms[np.int64(record.ends[j - 1]) if j else 0 : np.int64(record.ends[j])],)


@inline
def _size(record: Record) -> int:
    m = len(record.shares)
    return int(1 + (_FIELDS + m) * m + np.int64(record.ends[m - 1]))


@inline
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@jit
def _copy_records(heap: Heap, out: Floats) -> int:
    """Move them to `out`, if that has any room. Returns their size."""
    at = 0
    for i in range(len(heap.starts) - 1):
        size = _size(record_at(heap.numbers, heap.starts[i]))
        if len(out):
            _copy(heap.numbers[heap.starts[i] : heap.starts[i] + size], out[at:])
            heap.starts[i], heap.starts[-1] = at, at + size
        at += size
    return at


@helper
def gather(terms: Floats, factor: float, sums: Floats, direct: Floats) -> None:
    """Add `factor` times a ψ: at once to the direct weights, and to `sums` for the rows."""
    for k in range(len(terms) // 2):
        place, value = np.int64(terms[2 * k]), factor * terms[2 * k + 1]
        if place >= 0:
            direct[np.uint64(place)] += value
        else:
            sums[np.uint64(~place)] += value


@helper
def scatter(examples: Examples, i: int, sums: Floats, table: Floats) -> None:
    """Finish what `gather` began."""
    first, width = examples.starts[i], table.shape[1]
    for t in range(examples.starts[i + 1] - first):
        factors = sums[t * width : (t + 1) * width]
        spread(examples.X, first + t, examples.bias, factors, table)
        for k in range(width):
            factors[k] = 0


@helper
def rescore(examples: Examples, i: int, table: Floats, out: Floats) -> None:
    score_rows(examples, i, table, out)


@helper
def has_room(heap: Heap, i: int, found: Planes, at: int) -> bool:
    needed = _size(record_at(heap.numbers, heap.starts[i])) + 2 * MOST_PLANES + 2 * _FIELDS
    return bool(heap.starts[-1] + needed + found.ends[at] - found.starts[at] <= len(heap.numbers))


@helper
def admit(heap: Heap, examples: Examples, i: int, terms: Floats, loss: float, work: Work) -> None:
    """Give example `i` a new last plane. `work.heights` follows the planes that stay."""
    old, count, size = record_at(heap.numbers, heap.starts[i]), 0, len(terms)
    for j in range(len(old.shares)):
        old.idle[j] = 0 if old.shares[j] else old.idle[j] + 1
        if old.idle[j] <= _MOST_IDLE:
            work.kept[count], count, size = j, count + 1, size + len(terms_of(old, j)[0])
    allowed = 2 * heap.allowance * max(examples.starts[i + 1] - examples.starts[i], 1)
    merged = 0
    if count >= MOST_PLANES or (count >= _FEWEST_PLANES and size > allowed):
        count, merged = _choose_merger(old, count, work)

    m = count + (merged > 0) + 1
    heap.starts[i], heap.numbers[heap.starts[-1]] = heap.starts[-1], m
    new, end = record_at(heap.numbers, heap.starts[i]), 0
    for a in range(count):
        j = work.kept[a]
        own = terms_of(old, j)[0]
        _copy(own, new.terms[end:])
        end += len(own)
        new.shares[a], new.losses[a], new.idle[a] = old.shares[j], old.losses[j], old.idle[j]
        new.ends[a], work.factors[a] = end, work.heights[j]
        for b in range(count):
            new.gram[a * m + b] = old.gram[j * len(old.shares) + work.kept[b]]
    if merged:
        end = _merge(old, work.kept[count : count + merged], new, count, work)
        _fill_gram(examples, i, new, count, work)
    _copy(work.factors[: m - 1], work.heights)
    _copy(terms, new.terms[end:])
    new.shares[m - 1], new.losses[m - 1], new.idle[m - 1] = 0.0, loss, 0.0
    new.ends[m - 1] = end + len(terms)
    _fill_gram(examples, i, new, m - 1, work)
    heap.starts[-1] += _size(new)


@inline
def _choose_merger(old: Record, count: int, work: Work) -> tuple[int, int]:
    """Put the greater half of the shares first. Returns how many stay, and how many merge."""
    kept, staying, merged = work.kept, count // 2, 0
    for a in range(1, count):
        while a and old.shares[kept[a]] > old.shares[kept[a - 1]]:
            kept[a], kept[a - 1], a = kept[a - 1], kept[a], a - 1
    for a in range(staying, count):
        merged += old.shares[kept[a]] > 0
    return staying, merged


@inline
def _merge(old: Record, members: Indices, new: Record, a: int, work: Work) -> int:
    """Make plane `a` the mean of some by their shares. It too lies below the hinge."""
    total = loss = height = 0.0
    for j in members:
        share = old.shares[j]
        gather(terms_of(old, j)[0], share, work.sums, work.spare.direct)
        total, loss = total + share, loss + share * old.losses[j]
        height += share * work.heights[j]
    end = int(new.ends[a - 1])
    for j in members:
        own = terms_of(old, j)[0]
        for k in range(0, len(own), 2):
            place = int(own[k])
            home, at = (work.spare.direct, place) if place >= 0 else (work.sums, ~place)
            if home[at]:
                end, home[at] = put(new.terms, end, place, home[at] / total), 0.0
    new.shares[a], new.losses[a], new.idle[a], new.ends[a] = total, loss / total, 0.0, end
    work.factors[a] = height / total
    return end


@helper
def _fill_gram(examples: Examples, i: int, record: Record, a: int, work: Work) -> None:
    """The products of plane `a` with those up to it: take its ψ as weights, and score them."""
    m, own, spare, scores = (
        len(record.shares),
        terms_of(record, a)[0],
        work.spare,
        work.other_scores,
    )
    gather(own, 1.0, work.sums, spare.direct)
    is_single = examples.starts[i + 1] - examples.starts[i] == 1
    if is_single:
        size = squared_norm(examples.X, examples.starts[i]) + examples.bias**2
        for k in range(spare.table.shape[1]):
            scores[k], work.sums[k] = size * work.sums[k], 0.0
    else:
        scatter(examples, i, work.sums, spare.table)
        rescore(examples, i, spare.table, scores)
    for b in range(a + 1):
        value = product(terms_of(record, b)[0], scores, spare.direct)
        record.gram[a * m + b] = record.gram[b * m + a] = value
    for k in range(0, len(own), 2):
        place = np.int64(own[k])
        if place >= 0:
            spare.direct[place] = 0.0
        elif not is_single:
            work.sums[~place] -= own[k + 1]
    if not is_single:
        scatter(examples, i, work.sums, spare.table)
