"""Inference over many examples: the oracles of training, and the built-in structures' predictions.

A built-in structure is a `Decoder`: a named tuple whose methods are compiled where they are used.
Its outputs are matrices of whole numbers, with a line for each row of the example.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.jit import jit, method
from maxmargin._core.rows import Floats, Indices, Matrix, compiled_form, frozen, largest
from maxmargin._core.threads import LONGEST_CALL, WORTH_A_THREAD, ThreadPool
from maxmargin.structured.problem import (
    Constraints,
    Examples,
    Layout,
    Sizes,
    Weights,
    product,
    row_cost,
    score_rows,
)
from maxmargin.structured.structures.checking import features, loss_of, require_zero_loss
from maxmargin.structured.structures.interface import SLACK_METHOD

_LARGEST = 1e150
_UNKNOWN = frozen(np.empty((0, 0), np.int64))


class Decoder(Protocol):
    """It also has the methods `decode` and `constraint`, which are declared below."""

    @property
    def sizes(self) -> Sizes: ...


@method
def decode(
    decoder: Decoder, scores: Floats, links: Floats, truth: Indices, out: Indices, work: Floats
) -> None:
    """The best output; or, if `truth` has rows, the one whose constraint is most violated."""
    raise TypeError("decode() runs only in compiled code")


@method
def constraint(
    decoder: Decoder, truth: Indices, other: Indices, terms: Floats
) -> tuple[int, float]:
    """Write the ψ of the output `other`. Returns how many numbers that took, and the loss."""
    raise TypeError("constraint() runs only in compiled code")


class Inference:
    """Compiled inference on the rows of X. It is an `Oracle` if the true outputs are given."""

    is_exact = True

    def __init__(
        self,
        decoder: Decoder,
        X: Matrix,
        starts: Indices,
        bias: float,
        pool: ThreadPool,
        truth: Indices = _UNKNOWN,
    ) -> None:
        sample = X[:: 1 + X.shape[0] // 100]
        if not sp.issparse(X) and 2 * np.count_nonzero(sample) < sample.size:
            X = sp.csr_array(X)  # Rows that are mostly zeros are scored faster so.
        if largest(X) > _LARGEST:
            raise InputError(f"X is too large: the limit is {_LARGEST:g}. Scale the features.")
        self.examples = Examples(compiled_form(X), np.array(starts, np.int64), float(bias))
        self._sizes = sizes = decoder.sizes
        self.layout = Layout(X.shape[1] + 1, sizes.labels, sizes.links)
        self._decoder, self._truth, self._pool = decoder, frozen(truth, np.int64), pool
        self._lengths = np.diff(self.examples.starts)
        self._longest = int(self._lengths.max(initial=1))
        self._row_cost = row_cost(self.examples, self.layout) + sizes.effort / 4

    def predict(self, w: Floats) -> Indices:
        out = np.empty((self.examples.starts[-1], self._sizes.columns), np.int64)
        chosen, weights = np.arange(len(self._lengths)), self.layout.split(w)

        def work(part: slice) -> None:
            _predict(self._decoder, self.examples, weights, chosen[part], out, *self._workspace())

        self._in_parallel(chosen, work)
        return out

    def most_violated(self, w: Floats, chosen: Indices) -> Constraints:
        found = Constraints.empty(self._lengths[chosen] * self._sizes.terms)
        weights = self.layout.split(w)

        def work(part: slice) -> None:
            own = Constraints(*(a if a is found.terms else a[part] for a in found))
            other = np.empty((self._longest, self._sizes.columns), np.int64)
            _most_violated(
                self._decoder, self.examples, weights, chosen[part], self._truth, own, other,
                *self._workspace(),
            )  # fmt: skip

        self._in_parallel(chosen, work)
        return found

    def _workspace(self) -> tuple[Floats, Floats]:
        size = self._longest * self.layout.width
        return np.empty(size), np.empty(size + self._sizes.memory)

    def _in_parallel(self, chosen: Indices, work: Callable[[slice], None]) -> None:
        cost = self._lengths[chosen].sum() * self._row_cost
        parts = max(min(self._pool.size, int(cost / WORTH_A_THREAD)), 1 + int(cost / LONGEST_CALL))
        step = max(-(-len(chosen) // parts), 1)
        self._pool.map(work, [slice(at, at + step) for at in range(0, len(chosen), step)])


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
def _most_violated(
    decoder: Decoder,
    examples: Examples,
    w: Weights,
    chosen: Indices,
    truths: Indices,
    out: Constraints,
    others: Indices,
    scores: Floats,
    work: Floats,
) -> None:
    for at in range(len(chosen)):
        i, terms = chosen[at], out.terms[out.starts[at] :]
        truth = truths[examples.starts[i] : examples.starts[i + 1]]
        score_rows(examples, i, w.table, scores)
        decode(decoder, scores, w.direct, truth, others[: len(truth)], work)
        count, loss = constraint(decoder, truth, others[: len(truth)], terms)
        out.ends[at], out.losses[at] = out.starts[at] + count, loss
        out.violations[at] = loss - product(terms[:count], scores, w.direct)


class CustomOracle:
    """The `Oracle` of a user's `Structure`. It calls the user's code from one thread."""

    is_exact = False

    def __init__(
        self, structure: Any, X: list[Any], y: list[Any], used: Indices, rescales_slack: bool
    ) -> None:
        """Its examples are those at the places `used`."""
        self._structure, self._X, self._y, self._used = structure, X, y, used
        self._rescales_slack = rescales_slack
        first = int(used[0])
        size = features(structure, X[first], y[first], None, first).shape[-1]
        self.layout = Layout(0, 1, size)
        self.examples = Examples(frozen(np.empty((0, 0))), np.zeros(len(used) + 1, np.int64), 0.0)
        for i in used.tolist():
            require_zero_loss(structure, y[i], i)

    def most_violated(self, w: Floats, chosen: Indices) -> Constraints:
        w = frozen(w.copy())  # The user's code may keep it.
        constraints = [self._constraint(i, w) for i in self._used[chosen].tolist()]
        terms, losses = zip(*constraints, strict=True)
        found = Constraints.empty(np.array([len(part) for part in terms]))
        found.terms[:], found.losses[:] = np.concatenate(terms).ravel(), losses
        found.violations[:] = found.losses - [t[:, 1] @ w[t[:, 0].astype(np.int64)] for t in terms]
        return found

    def _constraint(self, i: int, w: Floats) -> tuple[Floats, float]:
        structure, x, y = self._structure, self._X[i], self._y[i]
        name = SLACK_METHOD if self._rescales_slack else "loss_augmented_inference"
        other = getattr(structure, name)(x, y, w)
        loss = loss_of(structure, y, other, i)
        psi = features(structure, x, y, len(w), i) - features(structure, x, other, len(w), i)
        if sp.issparse(psi):
            places, values = psi.indices, psi.data
        else:
            psi = psi.ravel()
            places = psi.nonzero()[0]
            values = psi[places]
        return np.column_stack([places, values * (loss if self._rescales_slack else 1)]), loss
