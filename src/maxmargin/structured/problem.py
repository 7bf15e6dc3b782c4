"""The structural SVM (Taskar, Guestrin and Koller, 2003; Tsochantaridis et al., 2005).

For example i, each output ŷ gives one linear constraint on w. It has the loss Δ(yᵢ, ŷ), and the
vector ψᵢ(ŷ) = Ψ(xᵢ, yᵢ) − Ψ(xᵢ, ŷ), which slack rescaling multiplies by the loss. The primal is

    minimise    ½‖w‖² + Σᵢ costᵢ ξᵢ
    subject to  ξᵢ ≥ Δ(yᵢ, ŷ) − w·ψᵢ(ŷ)  for every i and ŷ

The right side is the constraint's *violation*, and so the slack ξᵢ is the greatest violation. The
dual has a variable αᵢ(ŷ) for each constraint, and a *block* of them for each example:

    maximise    Σᵢ costᵢ Σ αᵢ(ŷ) Δ(yᵢ, ŷ) − ½‖w‖²,  where w = Σᵢ costᵢ Σ αᵢ(ŷ) ψᵢ(ŷ)
    subject to  α ≥ 0,  and each block sums to 1

The certificate is the gap between the least primal value and the greatest dual value found.

There are too many constraints to list. A solver sees them only through an `Oracle`, which finds
each example's most violated one by loss-augmented inference.

Where Ψ adds a row of features to the weights of a label, ψ is kept as a coefficient on that row's
score. A constraint then takes a few numbers, however many features there are.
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
    """Features × labels, in the form of `_core.outputs`: the weights that score the rows."""
    direct: Floats
    """The others: those of pairs of labels, or all those of a user's structure."""


def padded(labels: int) -> int:
    """The places that a row's scores take, so that they fill whole vector registers."""
    return labels + -labels % SHORT


class Layout(NamedTuple):
    """The sizes of the `Weights`."""

    features: int
    """Including the constant feature."""
    labels: int
    direct: int

    @property
    def width(self) -> int:
        return padded(self.labels)

    def zeros(self) -> Floats:
        w = aligned((self.features * self.width + self.direct,), np.float64)
        w[:] = 0
        return w

    def split(self, w: Floats) -> Weights:
        cut = self.features * self.width
        return Weights(w[:cut].reshape(self.features, self.width), w[cut:])


class Sizes(NamedTuple):
    """What a built-in structure needs, for each row of an example."""

    labels: int
    """Scores."""
    links: int
    """Direct weights, which all rows share."""
    columns: int
    """Numbers in an output."""
    terms: int
    """The most that it adds to a ψ."""
    effort: int
    """Operations of inference, beyond scoring the row."""
    memory: int = 0
    """Values of workspace, beyond one for each score."""


class Constraints(NamedTuple):
    """One for each of some examples. Each ψ is the sparse vector ``terms[start:end]``.

    A term is two numbers: a place, and a value. A place p ≥ 0 is that of a direct weight.
    Otherwise ~p counts through the scores of the example's rows.
    """

    starts: Indices
    ends: Indices
    terms: Floats
    losses: Floats
    violations: Floats
    """At the w that they were found for."""

    @classmethod
    def empty(cls, room: Indices) -> "Constraints":
        """With room for this many terms in each."""
        ends, count = 2 * np.cumsum(room), len(room)
        terms = np.empty(2 * room.sum())
        return cls(ends - 2 * room, ends, terms, np.empty(count), np.empty(count))


def primal(w: Floats, cost: Floats, slacks: Floats) -> float:
    return float(w @ w / 2 + cost @ slacks)


def dual(w: Floats, loss: float) -> float:
    """`w` is that of some α, and `loss` is its Σ cost · α · Δ."""
    return float(loss - w @ w / 2)


class Oracle(Protocol):
    """The separation oracle, or max oracle: all that a solver knows of a structure."""

    examples: Examples
    layout: Layout
    is_exact: bool
    """Whether its constraints are known to be the most violated."""

    def most_violated(self, w: Floats, chosen: Indices) -> Constraints:
        """The most violated constraint of each chosen example."""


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
    """Write one term. Returns where the next goes."""
    terms[at], terms[at + 1] = place, value
    return at + 2


def row_cost(examples: Examples, layout: Layout) -> float:
    """Estimated nanoseconds to score one row."""
    X = examples.X
    stored = X.shape[1] if isinstance(X, np.ndarray) else len(X.data) / max(len(X.indptr) - 1, 1)
    return float(20 + (stored + 4) * layout.width / 10)
