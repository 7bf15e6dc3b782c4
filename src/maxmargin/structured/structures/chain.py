"""A label for each row of a sequence, with a weight for each pair of neighbouring labels.

Multiclass classification is a chain of one row. `decoding` states what each method does.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import SHORT, load_short, maximum, store
from maxmargin.structured.problem import put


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
    def columns(self) -> int:
        return 1

    @property
    def links(self) -> int:
        return self.labels * self.width * self.has_transitions

    @property
    def terms(self) -> int:
        return 2 + 2 * self.has_transitions

    @property
    def effort(self) -> int:
        return self.links + 8 * self.labels

    @property
    def memory(self) -> int:
        return 0

    def decode(
        self, scores: Floats, links: Floats, truth: Indices, out: Indices, work: Floats
    ) -> None:
        # Viterbi's recursion. The way back is recomputed, which leaves only maxima to vectorise.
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

    def plane(self, truth: Indices, other: Indices, terms: Floats) -> tuple[int, float]:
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
    labels: int,
    *,
    has_transitions: bool,
    costs: Floats | None = None,
    error: float = 1.0,
    rescales_slack: bool = False,
) -> Chain:
    table = np.zeros((0, 0)) if costs is None else np.array(costs, np.float64, order="C")
    width = labels + -labels % SHORT
    return Chain(labels, width, table, float(error), bool(has_transitions), rescales_slack)


@inline
def _cost(chain: Chain, right: int, label: int) -> float:
    return float(chain.costs[right, label] if len(chain.costs) else chain.error * (label != right))


@inline
def _augment(chain: Chain, right: int, scores: Floats) -> None:
    own = scores[right]
    for k in range(chain.labels):
        cost = _cost(chain, right, k)
        scores[k] = cost * (1 + scores[k] - own) if chain.rescales_slack else scores[k] + cost


@inline
def _extend(before: Floats, labels: int, links: Floats, best: Floats) -> None:
    """Add the best way to reach each label."""
    width = len(best)
    for at in range(0, width, SHORT):
        even = odd = load_short(links, (labels - 1) * width + at) + before[labels - 1]
        for k in range(labels // 2):
            even = maximum(load_short(links, 2 * k * width + at) + before[2 * k], even)
            odd = maximum(load_short(links, (2 * k + 1) * width + at) + before[2 * k + 1], odd)
        store(best, at, load_short(best, at) + maximum(even, odd))
