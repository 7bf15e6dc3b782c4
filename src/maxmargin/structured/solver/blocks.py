"""Visits to examples: take in a new plane, and move the shares among the cached ones."""

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL, ThreadPool
from maxmargin.structured.problem import Examples, Layout, Oracle, Planes, Weights, product
from maxmargin.structured.solver.cache import (
    MOST_PLANES,
    Heap,
    Record,
    Work,
    admit,
    gather,
    has_room,
    record_at,
    rescore,
    scatter,
    terms_of,
)
from maxmargin.structured.structures.decoding import row_cost

_SHARE = 0.05  # of an example's violation that a visit leaves
_NO_PLANES = Planes.empty(np.arange(0))


class Blocks:
    def __init__(self, oracle: Oracle, cost: Floats, cache_bytes: float, pool: ThreadPool) -> None:
        self._examples, self._layout, self._cost = oracle.examples, oracle.layout, cost
        self.pool, self.ascends = pool, True
        """Whether a visit moves w with the shares. If not, the highest plane gets the whole."""
        lengths = np.maximum(np.diff(oracle.examples.starts), 1)
        # A term takes 16 bytes, and the heap is half empty after it is tidied.
        self._heap = Heap.of(len(cost), cache_bytes / 32 / lengths.sum())
        size, spare = lengths.max() * oracle.layout.width, oracle.layout
        self._work = Work(
            np.zeros(size), np.zeros(size), np.zeros(size), spare.split(spare.zeros()),
            np.zeros(MOST_PLANES + 1), np.zeros(MOST_PLANES + 1), np.zeros(MOST_PLANES, np.int64),
        )  # fmt: skip
        each = lengths.mean() * 5 * row_cost(oracle.examples, oracle.layout) + 3000
        self._batch = 1 + int(LONGEST_CALL / (each + 10 * min(oracle.layout.direct, 10_000)))
        self.gaps = np.zeros(len(cost))
        """Each example's part of the duality gap by its cached planes, before its last visit."""
        self.hinges = np.zeros(len(cost))
        """Its highest plane then."""

    def visit(self, w: Floats, order: Indices, found: Planes = _NO_PLANES) -> None:
        """`found` has a new plane for each example of `order`, or none at all."""
        done, weights = 0, self._layout.split(w)
        while done < len(order):
            self.pool.check()
            part = order[: done + self._batch]
            done = _visit(
                self._examples, self._cost, self._heap, weights, part, done, found, self.ascends,
                self._work, self.gaps, self.hinges,
            )  # fmt: skip
            if done < len(part):
                self._heap = self._heap.with_room(len(found.terms) + 4096)

    def highest(self, w: Floats) -> Floats:
        """Each example's highest cached plane. It ends the solve, as it takes all the share."""
        self.ascends = False
        self.visit(w, np.arange(len(self._cost)))
        return self.hinges

    def image(self, out: Floats) -> float:
        """Set `out` to Σ cost · α · ψ, and return Σ cost · α · loss."""
        out[:] = 0
        return _image(self._examples, self._cost, self._heap, self._layout.split(out), self._work)

    def offset(self) -> float:
        """Σ cost · α · loss."""
        nothing = Layout(0, 1, 0)
        return _image(
            self._examples, self._cost, self._heap, nothing.split(nothing.zeros()), self._work
        )


@jit
def _visit(
    examples: Examples,
    cost: Floats,
    heap: Heap,
    w: Weights,
    order: Indices,
    first: int,
    found: Planes,
    ascends: bool,
    work: Work,
    gaps: Floats,
    hinges: Floats,
) -> int:
    """Returns how far it got before the heap was full."""
    heights, changes = work.heights, work.factors
    for at in range(first, len(order)):
        i = order[at]
        record, top, mean = record_at(heap.numbers, heap.starts[i]), -np.inf, 0.0
        if len(record.shares) == 1 and ascends and not len(found.losses):
            gaps[i] = 0.0
            continue
        rescore(examples, i, w.table, work.scores)
        for j in range(len(record.shares)):
            heights[j] = record.losses[j] - product(terms_of(record, j)[0], work.scores, w.direct)
            top, mean = max(top, heights[j]), mean + record.shares[j] * heights[j]
        if len(found.losses):
            terms, loss = found.terms[found.starts[at] : found.ends[at]], found.losses[at]
            height = loss - product(terms, work.scores, w.direct)
            if height > top + 1e-14 * (loss + abs(top)):
                if not has_room(heap, i, found, at):
                    return at
                admit(heap, examples, i, terms, loss, work)
                record = record_at(heap.numbers, heap.starts[i])
                top = heights[len(record.shares) - 1] = height
        gaps[i], hinges[i] = cost[i] * max(top - mean, 0.0), top
        if not ascends:
            for j in range(len(record.shares)):
                record.shares[j] = heights[j] == top
                top = np.nan if heights[j] == top else top
        elif top > mean:
            _ascend(record, cost[i], heights, changes)
            for j in range(len(record.shares)):
                if changes[j]:
                    gather(terms_of(record, j)[0], cost[i] * changes[j], work.sums, w.direct)
            scatter(examples, i, work.sums, w.table)
    return len(order)


@inline
def _ascend(record: Record, cost: float, heights: Floats, changes: Floats) -> None:
    """Pairwise steps: to the highest plane, from the one whose share gains most by moving."""
    m, shares, gram, enough = len(record.shares), record.shares, record.gram, 0.0
    for j in range(m):
        changes[j] = 0.0
    for _ in range(2 * m):
        up, down, gain, step = 0, -1, 0.0, 0.0
        for j in range(m):
            up = j if heights[j] > heights[up] else up
        for j in range(m):
            slope = heights[up] - heights[j]
            if shares[j] > 0 and slope > 0:
                bend = cost * max(gram[up * m + up] + gram[j * m + j] - 2 * gram[up * m + j], 0.0)
                length = slope / bend if slope < bend * shares[j] else shares[j]
                more = length * (slope - length * bend / 2)
                if more > gain:
                    down, step = j, length
                gain = max(gain, more)
        if gain <= enough:
            return
        enough = max(enough, _SHARE**2 * gain)
        shares[up], shares[down] = shares[up] + step, shares[down] - step
        changes[up], changes[down] = changes[up] + step, changes[down] - step
        for j in range(m):
            heights[j] -= cost * step * (gram[up * m + j] - gram[down * m + j])


@jit
def _image(examples: Examples, cost: Floats, heap: Heap, out: Weights, work: Work) -> float:
    offset, is_wanted = 0.0, len(out.table) + len(out.direct) > 0
    for i in range(len(cost)):
        record = record_at(heap.numbers, heap.starts[i])
        for j in range(len(record.shares)):
            offset += cost[i] * record.shares[j] * record.losses[j]
            if is_wanted and record.shares[j]:
                gather(terms_of(record, j)[0], cost[i] * record.shares[j], work.sums, out.direct)
        if is_wanted:
            scatter(examples, i, work.sums, out.table)
    return offset
