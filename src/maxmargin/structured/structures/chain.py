"""A label for each row of a sequence, with a weight for each pair of neighbouring labels.

Multiclass classification is a chain of one row. A `Chain` is an `inference.Decoder`.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import SHORT, load_short, maximum, store
from maxmargin.structured.problem import Sizes, padded, put


class Chain(NamedTuple):
    """The weight of label a before label b is ``links[a * width + b]``."""

    labels: int
    width: int
    costs: Floats
    """True label × other label; with no rows, every wrong label costs `error`."""
    error: float
    has_transitions: bool
    rescales_slack: bool
    """Only for chains of one row."""

    @property
    def sizes(self) -> Sizes:
        links, terms = (self.labels * self.width, 4) if self.has_transitions else (0, 2)
        return Sizes(self.labels, links, columns=1, terms=terms, effort=links + 8 * self.labels)

    def decode(
        self, scores: Floats, links: Floats, truth: Indices, out: Indices, work: Floats
    ) -> None:
        # Viterbi's algorithm. It keeps no back-pointers, so the forward pass has only maxima, which
        # vectorise well. The backward pass finds each best predecessor again.
        width = self.width
        for t in range(len(out)):
            own, best = scores[t * width : (t + 1) * width], work[t * width : (t + 1) * width]
            for k in range(width):
                best[k] = own[k]
            if len(truth):
                _augment(self, truth[t, 0], best)
            if t and self.has_transitions:
                _extend(work[(t - 1) * width :], self.labels, links, best)
        for t in range(len(out) - 1, -1, -1):
            is_linked = self.has_transitions and t + 1 < len(out)
            best, after = work[t * width :], links[out[t + 1, 0] :] if is_linked else links
            label, top = 0, -np.inf
            for k in range(self.labels):
                value = best[k] + after[k * width] if is_linked else best[k]
                if value > top:
                    label, top = k, value
            out[t, 0] = label

    def constraint(self, truth: Indices, other: Indices, terms: Floats) -> tuple[int, float]:
        at, loss, width = 0, 0.0, self.width
        for t in range(len(truth)):
            if truth[t, 0] != other[t, 0]:
                cost = _cost(self, truth[t, 0], other[t, 0])
                factor, loss = cost if self.rescales_slack else 1.0, loss + cost
                at = put(terms, at, ~(t * width + truth[t, 0]), factor)
                at = put(terms, at, ~(t * width + other[t, 0]), -factor)
        for t in range(1, len(truth) if self.has_transitions else 0):
            right = truth[t - 1, 0] * width + truth[t, 0]
            wrong = other[t - 1, 0] * width + other[t, 0]
            if right != wrong:
                at = put(terms, put(terms, at, right, 1.0), wrong, -1.0)
        return at, loss


def chain_of(
    labels: int, costs: Any = 1.0, *, has_transitions: bool, rescales_slack: bool = False
) -> Chain:
    """`costs` is a matrix, or one number for every error."""
    table = np.array(costs, np.float64, order="C") if np.ndim(costs) else np.zeros((0, 0))
    error = float(np.max(costs))
    return Chain(labels, padded(labels), table, error, bool(has_transitions), rescales_slack)


@inline
def _cost(chain: Chain, right: int, label: int) -> float:
    return float(chain.costs[right, label] if len(chain.costs) else chain.error * (label != right))


@inline
def _augment(chain: Chain, right: int, scores: Floats) -> None:
    """Add the loss to one row's scores, for loss-augmented inference."""
    own = scores[right]
    for k in range(chain.labels):
        cost = _cost(chain, right, k)
        scores[k] = cost * (1 + scores[k] - own) if chain.rescales_slack else scores[k] + cost


@inline
def _extend(before: Floats, labels: int, links: Floats, best: Floats) -> None:
    """Add to each label the score of the best path that leads to it."""
    width = len(best)
    for at in range(0, width, SHORT):
        even = odd = load_short(links, (labels - 1) * width + at) + before[labels - 1]
        for k in range(labels // 2):
            even = maximum(load_short(links, 2 * k * width + at) + before[2 * k], even)
            odd = maximum(load_short(links, (2 * k + 1) * width + at) + before[2 * k + 1], odd)
        store(best, at, load_short(best, at) + maximum(even, odd))
