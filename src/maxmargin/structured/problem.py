"""What a solver sees of a structure: planes that lie below each example's hinge.

An output ŷ in place of the true y gives the plane  loss − w·ψ,  where ψ = Ψ(x, y) − Ψ(x, ŷ). Under
slack rescaling ψ is multiplied by the loss. The hinge ξ is the highest of these planes.

Where Ψ adds a row of features to the weights of a label, ψ is kept as a coefficient on that row's
score. A plane then takes a few numbers, however many features there are.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from maxmargin._core.jit import inline
from maxmargin._core.outputs import score
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import SHORT, aligned


class Examples(NamedTuple):
    """Example i has the rows ``starts[i]:starts[i + 1]`` of X, each followed by `bias`."""

    X: Any
    starts: Indices
    bias: float


class Weights(NamedTuple):
    """Two views of one vector w."""

    table: Floats
    """Features × labels, in the form of `_core.outputs`: what scores the rows."""
    direct: Floats


class Layout(NamedTuple):
    features: int
    """With the constant one."""
    labels: int
    direct: int

    @property
    def width(self) -> int:
        return self.labels + -self.labels % SHORT

    def zeros(self) -> Floats:
        w = aligned((self.features * self.width + self.direct,), np.float64)
        w[:] = 0
        return w

    def split(self, w: Floats) -> Weights:
        cut = self.features * self.width
        return Weights(w[:cut].reshape(self.features, self.width), w[cut:])


class Planes(NamedTuple):
    """One for each of some examples. The terms of a ψ are pairs of numbers: a place, and a value.

    A place p ≥ 0 is a direct weight. Otherwise ~p counts through the scores of the example's rows.
    """

    starts: Indices
    ends: Indices
    terms: Floats
    losses: Floats
    heights: Floats
    """At the w that they were found for."""

    @classmethod
    def empty(cls, room: Indices) -> "Planes":
        """With room for this many terms in each."""
        ends, count = 2 * np.cumsum(room), len(room)
        return cls(
            ends - 2 * room, ends, np.empty(2 * room.sum()), np.empty(count), np.empty(count)
        )


class Oracle(Protocol):
    examples: Examples
    layout: Layout
    is_exact: bool
    """Whether its planes are known to be the highest."""

    def separate(self, w: Floats, chosen: Indices) -> Planes:
        """The highest plane of each chosen example."""


@inline
def score_rows(examples: Examples, i: int, table: Floats, out: Floats) -> None:
    first, width = examples.starts[i], table.shape[1]
    for t in range(examples.starts[i + 1] - first):
        score(examples.X, first + t, examples.bias, table, out[t * width : (t + 1) * width])


@inline
def product(terms: Floats, scores: Floats, direct: Floats) -> float:
    """w·ψ, given the example's scores under w."""
    total = 0.0
    for k in range(len(terms) // 2):
        place = np.int64(terms[2 * k])
        weight = direct[np.uint64(place)] if place >= 0 else scores[np.uint64(~place)]
        total += terms[2 * k + 1] * weight
    return total


@inline
def put(terms: Floats, at: int, place: int, value: float) -> int:
    terms[at], terms[at + 1] = place, value
    return at + 2
