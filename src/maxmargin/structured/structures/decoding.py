"""Compiled inference over many examples, for any built-in structure.

A decoder is a named tuple whose methods are compiled where they are used. An output is a matrix of
whole numbers, with a line for each row of its example.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from maxmargin._core.jit import jit, method
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL, WORTH_A_THREAD, ThreadPool
from maxmargin.structured.problem import Examples, Layout, Planes, Weights, product, score_rows


class Decoder(Protocol):
    @property
    def columns(self) -> int:
        """Of an output."""

    @property
    def links(self) -> int:
        """The number of direct weights."""

    @property
    def terms(self) -> int:
        """The most that a row adds to a plane."""

    @property
    def effort(self) -> int:
        """Operations for one row, beyond scoring it."""

    @property
    def memory(self) -> int:
        """Values of workspace, beyond one for each score."""


@method
def decode(
    decoder: Decoder, scores: Floats, links: Floats, truth: Indices, out: Indices, work: Floats
) -> None:
    """The best output; or, if `truth` has rows, the one whose plane is highest."""
    raise TypeError("decode() runs only in compiled code")


@method
def plane(decoder: Decoder, truth: Indices, other: Indices, terms: Floats) -> tuple[int, float]:
    """Write ψ. Returns how many numbers that took, and the loss."""
    raise TypeError("plane() runs only in compiled code")


class Inference:
    """An `Oracle` if the true outputs are given."""

    is_exact = True

    def __init__(
        self, decoder: Decoder, examples: Examples, layout: Layout, truth: Indices, pool: ThreadPool
    ) -> None:
        self.examples, self.layout = examples, layout
        self._decoder, self._truth, self._team = decoder, truth, pool
        self._lengths = np.diff(examples.starts)
        self._longest = int(self._lengths.max(initial=1))
        self._row_cost = row_cost(examples, layout) + decoder.effort / 4

    def predict(self, w: Floats) -> Indices:
        out = np.empty((self.examples.starts[-1], self._decoder.columns), np.int64)
        chosen, weights = np.arange(len(self._lengths)), self.layout.split(w)
        self._share(
            chosen,
            lambda part: _predict(
                self._decoder, self.examples, weights, chosen[part], out, *self._workspace()
            ),
        )
        return out

    def separate(self, w: Floats, chosen: Indices) -> Planes:
        found = Planes.empty(self._lengths[chosen] * self._decoder.terms)
        weights = self.layout.split(w)

        def work(part: slice) -> None:
            own = Planes(*(a if a is found.terms else a[part] for a in found))
            other = np.empty((self._longest, self._decoder.columns), np.int64)
            _separate(
                self._decoder, self.examples, weights, chosen[part], self._truth, own, other,
                *self._workspace(),
            )  # fmt: skip

        self._share(chosen, work)
        return found

    def _workspace(self) -> tuple[Floats, Floats]:
        size = self._longest * self.layout.width
        return np.empty(size), np.empty(size + self._decoder.memory)

    def _share(self, chosen: Indices, work: Callable[[slice], None]) -> None:
        cost = self._lengths[chosen].sum() * self._row_cost
        parts = max(min(self._team.size, int(cost / WORTH_A_THREAD)), 1 + int(cost / LONGEST_CALL))
        step = max(-(-len(chosen) // parts), 1)
        self._team.map(work, [slice(at, at + step) for at in range(0, len(chosen), step)])


def row_cost(examples: Examples, layout: Layout) -> float:
    """Estimated nanoseconds to score one row."""
    X = examples.X
    stored = X.shape[1] if isinstance(X, np.ndarray) else len(X.data) / max(len(X.indptr) - 1, 1)
    return float(20 + (stored + 4) * layout.width / 10)


@jit
def _predict(
    decoder: Decoder,
    examples: Examples,
    w: Weights,
    chosen: Indices,
    out: Indices,
    scores: Floats,
    work: Floats,
) -> None:
    for i in chosen:
        own = out[examples.starts[i] : examples.starts[i + 1]]
        if len(own):
            score_rows(examples, i, w.table, scores)
            decode(decoder, scores, w.direct, own[:0], own, work)


@jit
def _separate(
    decoder: Decoder,
    examples: Examples,
    w: Weights,
    chosen: Indices,
    truths: Indices,
    out: Planes,
    others: Indices,
    scores: Floats,
    work: Floats,
) -> None:
    for at in range(len(chosen)):
        i, terms = chosen[at], out.terms[out.starts[at] :]
        truth = truths[examples.starts[i] : examples.starts[i + 1]]
        score_rows(examples, i, w.table, scores)
        decode(decoder, scores, w.direct, truth, others[: len(truth)], work)
        count, loss = plane(decoder, truth, others[: len(truth)], terms)
        out.ends[at], out.losses[at] = out.starts[at] + count, loss
        out.heights[at] = loss - product(terms[:count], scores, w.direct)
