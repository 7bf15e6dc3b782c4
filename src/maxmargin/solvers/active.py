"""Shrinking: rows that are safely at a bound are parked, and their outputs go stale."""

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin.kernels.gram import Gram
from maxmargin.solvers.dual import Dual

_NO_SLACK = np.empty(0)


class ActiveSet:
    """The solver's state: the `whole` problem, and a compact copy of its active rows."""

    def __init__(self, whole: Dual, gram: Gram, outputs: Floats | None) -> None:
        self.whole, self._gram = whole, gram
        self.rows = np.arange(len(whole.beta))
        known = outputs is not None
        self.all_outputs = (
            np.array(outputs) if known else gram.product(whole.coefficients(), self.rows)
        )
        """Kc, as of the last `write_back`; for a parked row, as of its parking."""
        self.dual = whole
        self.outputs = _padded_copy(self.all_outputs)
        self._parked: list[tuple[Indices, Floats]] = []  # rows, and c when they were parked
        self._exact: Floats | None = None  # float64 outputs, or NaN, at `_exact_at`
        self._exact_at = np.empty(0)

    @property
    def is_whole(self) -> bool:
        return not self._parked

    def coefficients(self) -> Floats:
        self.write_back()
        return self.whole.coefficients()

    def unsettled(self, extremes: Floats, slack: Floats = _NO_SLACK) -> Indices:
        """Positions of the rows that are free, or within their `slack` of a violating pair."""
        positions = np.empty(len(self.rows), np.int64)
        return positions[: _unsettled(self.dual, self.outputs, extremes, slack, positions)]

    def park_all_but(self, kept: Indices) -> None:
        self.write_back()
        parked = np.ones(len(self.rows), np.bool_)
        parked[kept] = False
        self._parked.append((self.rows[parked], self.whole.coefficients()))
        self._load(self.rows[kept])
        self._gram.restrict(kept)

    def gather(self) -> None:
        """Make every row active, with its output up to date."""
        self.write_back()
        if self._parked:
            now = self.whole.coefficients()
            for rows, then in self._parked:
                self.all_outputs[rows] += self._gram.product(now - then, rows)
            self._parked.clear()
            self._load(np.arange(len(now)))
            self._gram.activate(self.rows)

    def recompute(self, rows: Indices) -> None:
        """Replace these outputs by float64 ones, computed afresh. Every row must be active."""
        now = self.dual.coefficients()
        if self._gram.is_exact:  # Its own sums are the ones in doubt.
            self._exact = None
        if self._exact is None or not np.array_equal(now, self._exact_at):
            earlier, self._exact = self._exact, np.full(len(now), np.nan)
            if earlier is not None:  # Few coefficients change between two checks.
                known = np.flatnonzero(~np.isnan(earlier))
                change = self._gram.product(now - self._exact_at, known, exact=True)
                self._exact[known] = earlier[known] + change
            self._exact_at = now
        unknown = rows[np.isnan(self._exact[rows])]
        self._exact[unknown] = self._gram.product(now, unknown, exact=True)
        known = np.flatnonzero(~np.isnan(self._exact))
        self.outputs[known] = self.all_outputs[known] = self._exact[known]

    def write_back(self) -> None:
        if self.dual is not self.whole:
            self.whole.beta[self.rows] = self.dual.beta
        self.all_outputs[self.rows] = self.outputs[: len(self.rows)]

    def _load(self, rows: Indices) -> None:
        self.rows = rows
        self.dual = self.whole if len(rows) == len(self.all_outputs) else self.whole.take(rows)
        self.outputs = _padded_copy(self.all_outputs[rows])


def _padded_copy(values: Floats) -> Floats:
    out = aligned((padded(len(values)),), np.float64)
    out[: len(values)] = values
    out[len(values) :] = 0
    return out


@jit
def _unsettled(
    dual: Dual, outputs: Floats, extremes: Floats, slack: Floats, positions: Indices
) -> int:
    count = 0
    for i in range(len(dual.beta)):
        wanted, reach = False, slack[i] if len(slack) else 0.0
        for k in range(dual.beta.shape[1]):
            g, group = outputs[i] + dual.linear[i, k], dual.group[i, k]
            can_rise = dual.beta[i, k] < dual.upper[i, k]
            can_fall = dual.beta[i, k] > dual.lower[i, k]
            wanted |= can_rise & (g - reach <= extremes[group, 1])
            wanted |= can_fall & (g + reach >= extremes[group, 0])
            wanted |= can_rise & can_fall
        positions[count] = i
        count += wanted
    return count
