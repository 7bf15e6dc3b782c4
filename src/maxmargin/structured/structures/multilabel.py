"""A set of labels for one row, as a Markov random field with a binary variable for each label.

A set scores Σ sₗ over its labels, plus a weight for each linked pair that it holds. The loss is the
Hamming loss. A `LabelGraph` is an `inference.Decoder`.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline
from maxmargin._core.rows import Floats, Indices
from maxmargin.structured.problem import Sizes, put

MOST_ENUMERATED = 20


class LabelGraph(NamedTuple):
    labels: int
    pairs: Indices
    """The linked labels, as `all_pairs` or `spanning_tree` gives them; or none."""
    enumerates: bool
    """Whether they are all pairs, so that inference has to try every set."""
    rescales_slack: bool
    """Only if it enumerates."""

    @property
    def sizes(self) -> Sizes:
        labels, links = self.labels, len(self.pairs)
        terms, sets = labels + links, 2**labels if self.enumerates else 0
        effort = 4 * sets + 16 * terms
        return Sizes(labels, links, columns=labels, terms=terms, effort=effort, memory=sets)

    def decode(
        self, scores: Floats, links: Floats, truth: Indices, out: Indices, work: Floats
    ) -> None:
        for k in range(self.labels):
            is_augmented = len(truth) and not self.rescales_slack
            work[k] = scores[k] + (1 - 2 * truth[0, k] if is_augmented else 0)
        if self.enumerates:
            _enumerate(self, work[: self.labels], links, truth, out[0], work[self.labels :])
        else:
            _pass_messages(self.pairs, work[: self.labels], links, out[0])

    def constraint(self, truth: Indices, other: Indices, terms: Floats) -> tuple[int, float]:
        right, wrong, at, loss = truth[0], other[0], 0, 0.0
        for k in range(self.labels):
            loss += right[k] != wrong[k]
        factor = loss if self.rescales_slack else 1.0
        for k in range(self.labels):
            if right[k] != wrong[k]:
                at = put(terms, at, ~k, factor * (right[k] - wrong[k]))
        for link in range(len(self.pairs) if loss else 0):
            a, b = self.pairs[link, 0], self.pairs[link, 1]
            change = right[a] * right[b] - wrong[a] * wrong[b]
            if change:
                at = put(terms, at, link, factor * change)
        return at, loss


def all_pairs(labels: int) -> Indices:
    """(0, 1), (0, 2), (1, 2), (0, 3), ..."""
    return np.column_stack(np.tril_indices(labels, -1)[::-1]).astype(np.int64)


def spanning_tree(Y: Floats, weights: Floats) -> Indices:
    """The tree of greatest mutual information (Chow and Liu, 1968), by Prim's algorithm.

    Its edges are (parent, child), from the root on.
    """
    both = (Y.T * weights) @ Y / weights.sum()
    on = both.diagonal()[:, np.newaxis]
    cells = both, on - both, on.T - both, 1 - on - on.T + both
    margins = on * on.T, on * (1 - on.T), (1 - on) * on.T, (1 - on) * (1 - on.T)
    information: Any = sum(
        cell * np.log(np.maximum(cell, 1e-12) / np.maximum(margin, 1e-12))
        for cell, margin in zip(cells, margins, strict=True)
    )
    pairs, newest = np.empty((len(both) - 1, 2), np.int64), 0
    best, parents = np.full(len(both), -np.inf), np.zeros(len(both), np.int64)
    outside = np.ones(len(both), bool)
    for link in range(len(pairs)):
        outside[newest] = False
        closer = information[newest] > best
        best[closer], parents[closer] = information[newest][closer], newest
        newest = int(np.where(outside, best, -np.inf).argmax())
        pairs[link] = parents[newest], newest
    return pairs


@inline
def _enumerate(
    graph: LabelGraph, gains: Floats, links: Floats, truth: Indices, out: Indices, values: Floats
) -> None:
    """A set is a number in binary. Each label doubles the sets whose values are known."""
    values[0], right = 0.0, 0
    for k in range(graph.labels):
        added = values[1 << k : 2 << k]
        added[0] = gains[k]
        for j in range(k):
            link, with_both = links[k * (k - 1) // 2 + j], added[1 << j : 2 << j]
            for s in range(len(with_both)):
                with_both[s] = added[s] + link
        for s in range(len(added)):
            added[s] += values[s]
        right |= truth[0, k] << k if len(truth) else 0
    best, top, own = 0, -np.inf, values[right]
    for s in range(1 << graph.labels):
        value = values[s]
        if graph.rescales_slack and len(truth):
            wrong, loss = s ^ right, 0
            while wrong:
                wrong, loss = wrong & (wrong - 1), loss + 1
            value = loss * (1 + value - own)
        if value > top:
            best, top = s, value
    for k in range(graph.labels):
        out[k] = best >> k & 1


@inline
def _pass_messages(pairs: Indices, gains: Floats, links: Floats, out: Indices) -> None:
    """Max-product on a tree. `gains` becomes what a label adds to the best set of its subtree."""
    for link in range(len(pairs) - 1, -1, -1):
        gain = gains[pairs[link, 1]]
        gains[pairs[link, 0]] += max(gain + links[link], 0.0) - max(gain, 0.0)
    for k in range(len(gains)):
        out[k] = gains[k] > 0
    for link in range(len(pairs)):
        out[pairs[link, 1]] = gains[pairs[link, 1]] + links[link] * out[pairs[link, 0]] > 0
