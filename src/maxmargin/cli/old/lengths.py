"""The lengths in feature space by which svm_learn sets its default C."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool
from maxmargin.io.data import grouped
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan

_MOST_ROWS = 1000  # of a query whose pairs are all measured


class Lengths(NamedTuple):
    mean: float
    """Of the distances from the image of the origin."""
    longest: float | None
    """None if only a sample was measured."""


def squares(kernel: Kernel, X: sp.csr_array) -> tuple[Floats, Floats]:
    """K(x, x), and the squared distance from the image of the origin."""
    with np.errstate(all="ignore"):
        norms = X.power(2).sum(axis=1)
        if kernel.name == "rbf":
            return np.ones(len(norms)), 2 - 2 * np.exp(-kernel.gamma * norms)
        own, origin = norms, 0.0
        if kernel.name != "linear":
            own, origin = (
                np.tanh(inner) if kernel.name == "sigmoid" else np.power(inner, kernel.degree)
                for inner in (kernel.gamma * norms + kernel.coef0, kernel.coef0)
            )
        return own, np.maximum(own - origin, 0)


def of_rows(kernel: Kernel, X: sp.csr_array) -> Lengths:
    own, from_origin = squares(kernel, X)
    return Lengths(float(np.sqrt(from_origin).mean()), float(np.sqrt(max(own.max(), 0))))


def of_pairs(kernel: Kernel, X: sp.csr_array, y: Floats, qid: Any) -> Lengths:
    """Of the differences between rows of one query that have unequal grades."""
    order, starts = grouped(np.zeros(len(y)) if qid is None else qid)
    gram, random = (
        Gram(KernelPlan(kernel, X), np.arange(len(y)), ThreadPool(1), 0),
        np.random.default_rng(0),
    )
    total = count = longest = 0.0
    for whole in np.split(order, starts[1:-1]):
        rows = random.permutation(whole)[:_MOST_ROWS]
        K, weight = gram.exact_block(rows), (len(whole) / len(rows)) ** 2
        table = K.diagonal()[:, np.newaxis] + K.diagonal() - 2 * K
        lengths = np.sqrt(np.maximum(table[y[rows, np.newaxis] > y[rows]], 0))
        total, count = total + weight * lengths.sum(), count + weight * len(lengths)
        longest = max(longest, lengths.max(initial=0))
    return Lengths(
        total / count if count else 1.0, longest if np.diff(starts).max() <= _MOST_ROWS else None
    )
