"""The cache of constraints, which both solvers work on, and the update of one block of α.

Each example has a *working set*: those of the oracle's constraints that it still keeps, with their
α. All other α are 0. An update adds the oracle's new constraint, if there is one, and then improves
the example's α by pairwise Frank-Wolfe steps (Osokin et al., 2016).

A working set lies in one stretch of memory, so that an update reads little else. When it gains a
constraint, it is written anew at the end of the heap.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import helper, inline, jit
from maxmargin._core.outputs import add_outer
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL, ThreadPool
from maxmargin.linear.design import squared_norm
from maxmargin.structured.problem import (
    Constraints,
    Examples,
    Oracle,
    Weights,
    product,
    put,
    row_cost,
    score_rows,
)

_MOST_CONSTRAINTS = 48  # of one example
_FEWEST_CONSTRAINTS = 4  # that an example may keep, whatever their size
_MOST_IDLE = 4  # A constraint with α = 0 is dropped after this many new ones.
_FIELDS = 4  # of a working set that have one number for each constraint
_RESIDUAL = 0.05  # An update ends when a step gains the square of this times the best step's gain.
_NO_CONSTRAINTS = Constraints.empty(np.arange(0))


class WorkingSet(NamedTuple):
    """Views of the heap, in the order in which they lie there, after the number of constraints."""

    alpha: Floats
    losses: Floats
    idle: Floats
    """How many constraints have been added since each last had α > 0."""
    ends: Floats
    """Of each constraint's terms."""
    gram: Floats
    """The inner products of the ψ, row by row."""
    terms: Floats


class Heap(NamedTuple):
    numbers: Floats
    starts: Indices
    """Of each example's working set; and last, of the free space."""
    allowance: float
    """Terms for each row of an example, beyond which its constraints are merged."""

    @classmethod
    def of(cls, examples: int, allowance: float) -> "Heap":
        """Each example starts with α = 1 on its true output, whose loss and ψ are 0."""
        first = np.array([1.0, 1, 0, 0, 0, 0])
        numbers = np.empty(64 * examples + 4096)
        numbers[: len(first) * examples] = np.tile(first, examples)
        return cls(numbers, len(first) * np.arange(examples + 1), allowance)

    def with_room(self, wanted: int) -> "Heap":
        """A copy without the abandoned working sets, and with room for `wanted` more numbers."""
        live = _compact(self, self.numbers[:0])
        numbers = np.empty(2 * live + wanted)
        _compact(self, numbers)
        return self._replace(numbers=numbers)


class Work(NamedTuple):
    """Scratch arrays, as compiled code does not allocate."""

    scores: Floats
    other_scores: Floats
    sums: Floats
    """Like the scores, and 0 between uses."""
    temporary: Weights
    """0 between uses."""
    violations: Floats
    factors: Floats
    kept: Indices


class ConstraintCache:
    """The working sets of all examples."""

    def __init__(self, oracle: Oracle, cost: Floats, cache_bytes: float, pool: ThreadPool) -> None:
        examples, layout = oracle.examples, oracle.layout
        self._examples, self._layout, self.cost, self.pool = examples, layout, cost, pool
        self.moves_w = True
        """Whether an update takes pairwise steps, and moves w with α. If not, it leaves w as it
        is, and puts all of the example's α on its most violated constraint."""
        self.gaps = np.zeros(len(cost))
        """Each example's block gap over its working set, at the start of its last update."""
        self.slacks = np.zeros(len(cost))
        """The greatest violation in its working set, at the same time."""
        lengths = np.maximum(np.diff(examples.starts), 1)
        # A term takes 16 bytes, and the heap is half empty after it is compacted.
        self._heap = Heap.of(len(cost), cache_bytes / 32 / lengths.sum())
        scores = np.zeros((3, lengths.max() * layout.width))
        violations, factors = np.zeros((2, _MOST_CONSTRAINTS + 1))
        temporary, kept = layout.split(layout.zeros()), np.zeros(_MOST_CONSTRAINTS, np.int64)
        self._work = Work(scores[0], scores[1], scores[2], temporary, violations, factors, kept)
        nanoseconds = lengths.mean() * 5 * row_cost(examples, layout) + 3000
        self._batch = 1 + int(LONGEST_CALL / (nanoseconds + 10 * min(layout.direct, 10_000)))

    def update(self, w: Floats, order: Indices, found: Constraints = _NO_CONSTRAINTS) -> None:
        """Update these examples in turn. `found` has a new constraint for each, or none at all."""
        done, weights = 0, self._layout.split(w)
        while done < len(order):
            self.pool.check()
            part = order[: done + self._batch]
            done = _update(
                self._examples, self.cost, self._heap, weights, part, done, found, self.moves_w,
                self._work, self.gaps, self.slacks,
            )  # fmt: skip
            if done < len(part):
                self._heap = self._heap.with_room(len(found.terms) + 4096)

    def final_slacks(self, w: Floats) -> Floats:
        """Each example's greatest cached violation. This overwrites α, and so ends the solve."""
        self.moves_w = False
        self.update(w, np.arange(len(self.cost)))
        return self.slacks

    def dual_loss(self, w: Floats | None = None) -> float:
        """Σ cost · α · Δ. If `w` is given, it is set to Σ cost · α · ψ."""
        out = Weights(np.empty((0, 0)), np.empty(0))
        if w is not None:
            w[:], out = 0, self._layout.split(w)
        return _dual_sums(self._examples, self.cost, self._heap, out, self._work)


@jit
def _update(
    examples: Examples,
    cost: Floats,
    heap: Heap,
    w: Weights,
    order: Indices,
    first: int,
    found: Constraints,
    moves_w: bool,
    work: Work,
    gaps: Floats,
    slacks: Floats,
) -> int:
    """Update the examples of `order` from `first` on. Returns how far it got with this heap."""
    violations, changes = work.violations, work.factors
    for at in range(first, len(order)):
        i = order[at]
        cached, top, mean = _working_set_at(heap.numbers, heap.starts[i]), -np.inf, 0.0
        if len(cached.alpha) == 1 and moves_w and not len(found.losses):
            gaps[i] = 0.0
            continue
        _score_rows(examples, i, w.table, work.scores)
        for j in range(len(cached.alpha)):
            terms = _terms_of(cached, j)[0]
            violations[j] = cached.losses[j] - product(terms, work.scores, w.direct)
            top, mean = max(top, violations[j]), mean + cached.alpha[j] * violations[j]
        if len(found.losses):
            terms, loss = found.terms[found.starts[at] : found.ends[at]], found.losses[at]
            violation = loss - product(terms, work.scores, w.direct)
            if violation > top + 1e-14 * (loss + abs(top)):
                if not _has_room(heap, i, found, at):
                    return at
                _insert(heap, examples, i, terms, loss, work)
                cached = _working_set_at(heap.numbers, heap.starts[i])
                top = violations[len(cached.alpha) - 1] = violation
        gaps[i], slacks[i] = cost[i] * max(top - mean, 0.0), top
        if not moves_w:  # Of equally violated constraints, the first gets α = 1.
            for j in range(len(cached.alpha)):
                cached.alpha[j] = violations[j] == top
                top = np.nan if violations[j] == top else top
        elif top > mean:
            _pairwise_steps(cached, cost[i], violations, changes)
            for j in range(len(cached.alpha)):
                if changes[j]:
                    _gather(_terms_of(cached, j)[0], cost[i] * changes[j], work.sums, w.direct)
            _scatter(examples, i, work.sums, w.table)
    return len(order)


@inline
def _pairwise_steps(cached: WorkingSet, cost: float, violations: Floats, changes: Floats) -> None:
    """Move α to the most violated constraint, from the one where that gains most, and repeat.

    Each step has an exact line search. `changes` is given the whole change in α.
    """
    m, alpha, gram, enough = len(cached.alpha), cached.alpha, cached.gram, 0.0
    for j in range(m):
        changes[j] = 0.0
    for _ in range(2 * m):
        up, down, gain, step = 0, -1, 0.0, 0.0
        for j in range(m):
            up = j if violations[j] > violations[up] else up
        for j in range(m):
            slope = violations[up] - violations[j]
            if alpha[j] > 0 and slope > 0:
                square = gram[up * m + up] + gram[j * m + j] - 2 * gram[up * m + j]
                curvature = cost * max(square, 0.0)
                length = slope / curvature if slope < curvature * alpha[j] else alpha[j]
                more = length * (slope - length * curvature / 2)
                if more > gain:
                    down, step = j, length
                gain = max(gain, more)
        if gain <= enough:
            return
        enough = max(enough, _RESIDUAL**2 * gain)
        alpha[up], alpha[down] = alpha[up] + step, alpha[down] - step
        changes[up], changes[down] = changes[up] + step, changes[down] - step
        for j in range(m):
            violations[j] -= cost * step * (gram[up * m + j] - gram[down * m + j])


@jit
def _dual_sums(examples: Examples, cost: Floats, heap: Heap, out: Weights, work: Work) -> float:
    loss, is_wanted = 0.0, len(out.table) + len(out.direct) > 0
    for i in range(len(cost)):
        cached = _working_set_at(heap.numbers, heap.starts[i])
        for j in range(len(cached.alpha)):
            loss += cost[i] * cached.alpha[j] * cached.losses[j]
            if is_wanted and cached.alpha[j]:
                _gather(_terms_of(cached, j)[0], cost[i] * cached.alpha[j], work.sums, out.direct)
        if is_wanted:
            _scatter(examples, i, work.sums, out.table)
    return loss


@inline
def _working_set_at(numbers: Floats, at: int) -> WorkingSet:
    m = np.int64(numbers[at])
    rest = numbers[at + 1 :]
    gram, terms = rest[_FIELDS * m : (_FIELDS + m) * m], rest[(_FIELDS + m) * m :]
    return WorkingSet(
        rest[:m], rest[m : 2 * m], rest[2 * m : 3 * m], rest[3 * m : 4 * m], gram, terms
    )


@inline
def _terms_of(cached: WorkingSet, j: int) -> tuple[Floats]:
    # In a tuple, because code without reference counts may not return a bare view.
    return (cached.terms[np.int64(cached.ends[j - 1]) if j else 0 : np.int64(cached.ends[j])],)


@inline
def _size(cached: WorkingSet) -> int:
    m = len(cached.alpha)
    return int(1 + (_FIELDS + m) * m + np.int64(cached.ends[m - 1]))


@inline
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@jit
def _compact(heap: Heap, out: Floats) -> int:
    """Move the working sets to `out`, if that has any room. Returns their size."""
    at = 0
    for i in range(len(heap.starts) - 1):
        size = _size(_working_set_at(heap.numbers, heap.starts[i]))
        if len(out):
            _copy(heap.numbers[heap.starts[i] : heap.starts[i] + size], out[at:])
            heap.starts[i], heap.starts[-1] = at, at + size
        at += size
    return at


@helper
def _gather(terms: Floats, factor: float, sums: Floats, direct: Floats) -> None:
    """Add `factor` times a ψ: at once to the direct weights, and to `sums` for the rows."""
    for k in range(len(terms) // 2):
        place, value = np.int64(terms[2 * k]), factor * terms[2 * k + 1]
        if place >= 0:
            direct[np.uint64(place)] += value
        else:
            sums[np.uint64(~place)] += value


@helper
def _scatter(examples: Examples, i: int, sums: Floats, table: Floats) -> None:
    """Finish what `_gather` began."""
    first, width = examples.starts[i], table.shape[1]
    for t in range(examples.starts[i + 1] - first):
        factors = sums[t * width : (t + 1) * width]
        add_outer(examples.X, first + t, examples.bias, factors, table)
        for k in range(width):
            factors[k] = 0


@helper
def _score_rows(examples: Examples, i: int, table: Floats, out: Floats) -> None:
    """`score_rows`, compiled once here and not into each caller."""
    score_rows(examples, i, table, out)


@helper
def _has_room(heap: Heap, i: int, found: Constraints, at: int) -> bool:
    cached = _working_set_at(heap.numbers, heap.starts[i])
    needed = _size(cached) + 2 * _MOST_CONSTRAINTS + 2 * _FIELDS
    return bool(heap.starts[-1] + needed + found.ends[at] - found.starts[at] <= len(heap.numbers))


@helper
def _insert(heap: Heap, examples: Examples, i: int, terms: Floats, loss: float, work: Work) -> None:
    """Give example `i` a new last constraint. `work.violations` follows those that stay."""
    old, count, size = _working_set_at(heap.numbers, heap.starts[i]), 0, len(terms)
    for j in range(len(old.alpha)):
        old.idle[j] = 0 if old.alpha[j] else old.idle[j] + 1
        if old.idle[j] <= _MOST_IDLE:
            work.kept[count], count, size = j, count + 1, size + len(_terms_of(old, j)[0])
    allowed = 2 * heap.allowance * max(examples.starts[i + 1] - examples.starts[i], 1)
    merged = 0
    if count >= _MOST_CONSTRAINTS or (count >= _FEWEST_CONSTRAINTS and size > allowed):
        count, merged = _choose_merger(old, count, work)

    m = count + (merged > 0) + 1
    heap.starts[i], heap.numbers[heap.starts[-1]] = heap.starts[-1], m
    new, end = _working_set_at(heap.numbers, heap.starts[i]), 0
    for a in range(count):
        j = work.kept[a]
        own = _terms_of(old, j)[0]
        _copy(own, new.terms[end:])
        end += len(own)
        new.alpha[a], new.losses[a], new.idle[a] = old.alpha[j], old.losses[j], old.idle[j]
        new.ends[a], work.factors[a] = end, work.violations[j]
        for b in range(count):
            new.gram[a * m + b] = old.gram[j * len(old.alpha) + work.kept[b]]
    if merged:
        end = _merge(old, work.kept[count : count + merged], new, count, work)
        _fill_gram(examples, i, new, count, work)
    _copy(work.factors[: m - 1], work.violations)
    _copy(terms, new.terms[end:])
    new.alpha[m - 1], new.losses[m - 1], new.idle[m - 1] = 0.0, loss, 0.0
    new.ends[m - 1] = end + len(terms)
    _fill_gram(examples, i, new, m - 1, work)
    heap.starts[-1] += _size(new)


@inline
def _choose_merger(old: WorkingSet, count: int, work: Work) -> tuple[int, int]:
    """Sort by falling α, and keep the first half. Returns how many stay, and how many merge."""
    kept, staying, merged = work.kept, count // 2, 0
    for a in range(1, count):
        while a and old.alpha[kept[a]] > old.alpha[kept[a - 1]]:
            kept[a], kept[a - 1], a = kept[a - 1], kept[a], a - 1
    for a in range(staying, count):
        merged += old.alpha[kept[a]] > 0
    return staying, merged


@inline
def _merge(old: WorkingSet, merged: Indices, new: WorkingSet, a: int, work: Work) -> int:
    """Make constraint `a` the α-weighted mean of some others. They imply it, and w is unchanged."""
    total = loss = violation = 0.0
    for j in merged:
        alpha = old.alpha[j]
        _gather(_terms_of(old, j)[0], alpha, work.sums, work.temporary.direct)
        total, loss = total + alpha, loss + alpha * old.losses[j]
        violation += alpha * work.violations[j]
    end = int(new.ends[a - 1])
    for j in merged:
        own = _terms_of(old, j)[0]
        for k in range(0, len(own), 2):
            place = int(own[k])
            home, at = (work.temporary.direct, place) if place >= 0 else (work.sums, ~place)
            if home[at]:
                end, home[at] = put(new.terms, end, place, home[at] / total), 0.0
    new.alpha[a], new.losses[a], new.idle[a], new.ends[a] = total, loss / total, 0.0, end
    work.factors[a] = violation / total
    return end


@helper
def _fill_gram(examples: Examples, i: int, cached: WorkingSet, a: int, work: Work) -> None:
    """The inner products of ψ number `a` with those up to it: take it as w, and score them."""
    m, own = len(cached.alpha), _terms_of(cached, a)[0]
    temporary, scores = work.temporary, work.other_scores
    _gather(own, 1.0, work.sums, temporary.direct)
    is_single = examples.starts[i + 1] - examples.starts[i] == 1
    if is_single:
        size = squared_norm(examples.X, examples.starts[i]) + examples.bias**2
        for k in range(temporary.table.shape[1]):
            scores[k], work.sums[k] = size * work.sums[k], 0.0
    else:
        _scatter(examples, i, work.sums, temporary.table)
        _score_rows(examples, i, temporary.table, scores)
    for b in range(a + 1):
        value = product(_terms_of(cached, b)[0], scores, temporary.direct)
        cached.gram[a * m + b] = cached.gram[b * m + a] = value
    for k in range(0, len(own), 2):
        place = np.int64(own[k])
        if place >= 0:
            temporary.direct[place] = 0.0
        elif not is_single:
            work.sums[~place] -= own[k + 1]
    if not is_single:
        _scatter(examples, i, work.sums, temporary.table)
