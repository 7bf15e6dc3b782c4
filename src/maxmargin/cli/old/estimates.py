"""The figures that svm_learn computes, by SVMlight's own definitions: the lengths of the rows, and
the estimates of the error that rest on them."""

import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.progress import progress
from maxmargin._core.rows import Floats
from maxmargin._core.threads import ThreadPool
from maxmargin.analysis import held_out
from maxmargin.analysis.bounds import precision_and_recall
from maxmargin.cli.messages import Narrator
from maxmargin.io.data.labels import grouped
from maxmargin.kernels.functions import TANH, Kernel
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan

_MOST_ROWS = 1000  # of a query whose pairs are all measured


class Lengths(NamedTuple):
    """In feature space. Their mean sets the default C."""

    mean: float
    """Of the distances from the image of the origin."""
    longest: float | None
    """None if only a sample was measured."""


def squared_lengths(kernel: Kernel, X: sp.csr_array) -> tuple[Floats, Floats]:
    """K(x, x), and the squared distance from the image of the origin."""
    with np.errstate(all="ignore"):
        norms = X.power(2).sum(axis=1)
        if kernel.is_euclidean:
            return np.ones(len(norms)), 2 - 2 * np.exp(-kernel.gamma * norms)
        own, origin = norms, 0.0
        if not kernel.is_linear:
            is_tanh = kernel.formula().curve == TANH
            own, origin = (
                np.tanh(inner) if is_tanh else np.power(inner, kernel.degree)
                for inner in (kernel.gamma * norms + kernel.coef0, kernel.coef0)
            )
        return own, np.maximum(own - origin, 0)


def lengths_of_rows(kernel: Kernel, X: sp.csr_array) -> Lengths:
    own, from_origin = squared_lengths(kernel, X)
    return Lengths(float(np.sqrt(from_origin).mean()), float(np.sqrt(max(own.max(), 0))))


def lengths_of_pairs(kernel: Kernel, X: sp.csr_array, y: Floats, qid: Any) -> Lengths:
    """Of the differences between rows of one query that have unequal grades."""
    order, starts = grouped(np.zeros(len(y)) if qid is None else qid)
    gram = Gram(KernelPlan(kernel, X), np.arange(len(y)), ThreadPool(1), 0)
    random = np.random.default_rng(0)
    total = count = longest = 0.0
    for whole in np.split(order, starts[1:-1]):
        rows = random.permutation(whole)[:_MOST_ROWS]
        K, weight = gram.exact_block(rows), (len(whole) / len(rows)) ** 2
        table = K.diagonal()[:, np.newaxis] + K.diagonal() - 2 * K
        lengths = np.sqrt(np.maximum(table[y[rows, np.newaxis] > y[rows]], 0))
        total, count = total + weight * lengths.sum(), count + weight * len(lengths)
        longest = max(longest, lengths.max(initial=0))
    is_sample = np.diff(starts).max() > _MOST_ROWS
    return Lengths(total / count if count else 1.0, None if is_sample else longest)


def xi_alpha(y: Any, values: Floats, alphas: Floats, squares: Floats, rho: float) -> list[str]:
    """The ξα estimates of Joachims (2000), which bound the leave-one-out error."""
    is_wrong = rho * np.abs(alphas) * squares.max() + np.maximum(1 - y * values, 0) >= 1
    precision, recall = precision_and_recall(is_wrong, y > 0)
    start, end = "XiAlpha-estimate of the", f"(rho={rho:.2f},depth=0)"
    return [
        f"{start} error: error<={is_wrong.mean():.2%} {end}",
        f"{start} recall: recall=>{recall:.2%} {end}",
        f"{start} precision: precision=>{precision:.2%} {end}",
    ]


def leave_one_out(settings: Any, X: Any, y: Any, weights: Floats) -> list[str]:
    with progress("Leaving rows out", shown=sys.stderr.isatty()) as report:
        is_wrong = held_out.predictions(settings, X, y, weights, listener=Narrator(report)) != y
    precision, recall = precision_and_recall(is_wrong, y > 0)
    figures = {"error": is_wrong.mean(), "recall": recall, "precision": precision}
    return [f"Leave-one-out estimate of the {name}: {name}={v:.2%}" for name, v in figures.items()]
