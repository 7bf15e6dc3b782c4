"""Semismooth Newton in an augmented Lagrangian (Niu, Wang, Tang, Wang and Hao, arXiv 1910.01312),
for problems with many free variables on an ill-conditioned matrix, where SMO crawls.

It is the proximal point method on the `Dual`: each stage adds σ‖β − centre‖² / 2, and its minimiser
is the next centre. A stage is solved through its own dual, which has no constraints. That is a
function of coefficients c and thresholds ρ, at which

    β = clip(centre − (Kc + p − ρ) / σ, lower, upper),

and its minimum has c equal to the coefficients of β. A Newton step factorises K + σI among the rows
whose β is free. So the number of steps hardly depends on C, or on the condition of K.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.rows import Floats
from maxmargin.kernels.gram import Gram
from maxmargin.svm import problem
from maxmargin.svm.problem import Dual
from maxmargin.svm.solver.newton_system import NewtonSystem

_USUAL_STEPS, _STEPS_IN_A_STAGE = 50, 100
_WIDEST_BAND = 4.0  # σ times a variable's range, in units of a decision value
_MANY_FREE = 3000  # A band with more rows is narrowed, as far as to this share of the widest:
_NARROW, _NARROWEST = 0.02, 1e-5  # the second if they do not fit in memory
_DAMPED = 0.05  # the length of a step
_NARROWING = 0.3  # of σ, from one stage to the next
_ACCURACY = 0.3  # A stage ends when Newton's decrement is this share of the proximal term.
_NEAR, _NEAR_ACCURACY = 3.0, 1e-6  # times the tolerance; and the share from there on


def estimated_cost(gram: Gram, free: int) -> float:
    """Nanoseconds of a whole solve, if SMO now has this many free variables. However few those
    are, the first stages set about an eighth of the rows free."""
    rows = len(gram.index)
    free = min(max(free, rows // 8), _MANY_FREE * 3 // 4)
    step = 500e3 + 200 * rows + free**3 / 100 + free * (2 * rows + free) * gram.value_cost
    return _USUAL_STEPS * step


class AugmentedLagrangian:
    """It starts at `dual.beta`, which has this Kc. All rows must be active, in float64."""

    def __init__(self, dual: Dual, Kc: Floats, gram: Gram, unit: float) -> None:
        """A decision value has about the size `unit`."""
        dual, Kc = dual._replace(beta=dual.beta.copy()), Kc[: len(dual.beta)]
        self._dual, self._gram, self._groups = dual, gram, 1 + int(dual.group.any())
        self._system = NewtonSystem(gram)
        self._sums = np.array(problem.group_sums(dual))[: self._groups]
        self._c, self._Kc = dual.coefficients(), Kc.copy()
        self._known = self._c.copy(), Kc.copy()  # coefficients, and their product with K
        self._rho = np.array(problem.certify(dual, Kc).thresholds)[: self._groups]
        self._centre = dual.beta
        reach = dual.upper - dual.lower
        self._sigma = _WIDEST_BAND * unit / reach[reach > 0].mean()
        self._widest, self._many = self._sigma, float(_MANY_FREE)
        self.violation = np.inf
        """Of the KKT conditions, if the stage were solved as it stands."""

    def stages(self, tolerance: Callable[[Floats], float]) -> Iterator[tuple[Dual, Floats] | None]:
        """Yields None after each step. After a stage that comes near the `tolerance` for these
        thresholds, it yields a feasible point and its Kc; earlier ones are poor.

        It ends if a stage fails, has too many free variables for the memory, or `is_exhausted`.
        """
        dual, is_first = self._dual, True
        while not self.is_exhausted:
            for step in range(_STEPS_IN_A_STAGE):
                is_guess = not (step or is_first)
                if not is_guess:
                    self._thin_the_band()
                decrement, is_exact = self._step(is_guess)
                if np.isnan(decrement):
                    return
                yield None
                beta = np.clip(self._unclipped(), dual.lower, dual.upper)
                pull = self._sigma * (beta - self._centre)
                self.violation = float(np.abs(pull).max())
                is_near = self.violation <= _NEAR * tolerance(self._rho)
                accuracy = _NEAR_ACCURACY if is_near else _ACCURACY
                is_enough = decrement <= accuracy * np.vdot(pull, beta - self._centre) / 2
                if not is_guess and (is_exact or is_enough):
                    break
            else:
                return
            if is_exact:  # Dividing by σ has magnified the rounding errors, which c is free of.
                is_free = self._is_free(beta)
                surplus = (beta.sum(axis=1) - self._c) / np.maximum(is_free.sum(axis=1), 1)
                beta = np.clip(beta - is_free * surplus[:, np.newaxis], dual.lower, dual.upper)
            self._centre, is_first = beta, False
            self._sigma *= _NARROWING if step < 8 else _NARROWING**0.5
            if is_near or self.is_exhausted:
                yield self._feasible(beta)

    @property
    def is_exhausted(self) -> bool:
        """Whether σ has sunk into the rounding errors of K."""
        return bool(100 * self._sigma < self._system.rounding)

    def _thin_the_band(self) -> None:
        """A wide band saves steps, but the cost of each is cubic in its rows."""
        while True:
            rows = int(self._is_free(self._unclipped()).any(axis=1).sum())
            least = (
                _NARROWEST if rows > self._system.most else _NARROW if rows > self._many else 1.0
            )
            if self._sigma <= least * self._widest or self._system.rank_for(rows, self._sigma):
                return
            self._sigma /= 2

    def _unclipped(self) -> Floats:
        gradient = self._Kc[:, np.newaxis] + self._dual.linear - self._rho[self._dual.group]
        return np.asarray(self._centre - gradient / self._sigma)

    def _is_free(self, beta: Floats) -> NDArray[np.bool_]:
        return (beta > self._dual.lower) & (beta < self._dual.upper)

    def _times_K(self, coefficients: Floats) -> Floats:
        """Most are at the same bound as in the last call."""
        before, product = self._known
        self._known = coefficients, product + self._gram.change(coefficients - before)
        return self._known[1]

    def _step(self, is_guess: bool) -> tuple[float, bool]:
        """Returns Newton's decrement, and whether the stage is now solved exactly.

        A new centre moves many variables to a bound until c catches
        up, so the first step of a stage is better if it guesses that none has moved."""
        dual, sigma, unclipped = self._dual, self._sigma, self._unclipped()
        is_free = self._is_free(self._centre if is_guess else unclipped)
        others = self._centre if is_guess else np.clip(unclipped, dual.lower, dual.upper)
        beta = np.where(is_free, unclipped, others)
        rows = np.flatnonzero(is_free.any(axis=1))

        # For each of the rows: its free variables in each group.
        counts = np.stack([(is_free & (dual.group == g))[rows].sum(axis=1) for g in (0, 1)], 1)
        counts = counts[:, : self._groups].astype(float)
        shares = counts / counts.sum(axis=1, keepdims=True)
        ridge, target = sigma / counts.sum(axis=1), beta.sum(axis=1)
        # An exact solve may start anywhere on these rows. The last target spares a product with K.
        is_anywhere = len(rows) and not self._system.rank_for(len(rows), ridge.min())
        lag = target[rows] - self._known[0][rows] if is_anywhere else np.zeros(len(rows))
        target[rows] = self._known[0][rows] if is_anywhere else target[rows]
        right = (self._Kc - self._times_K(target.copy()))[rows] + ridge * lag
        try:
            solved = self._system.solve(rows, ridge, np.c_[right, shares])
        except np.linalg.LinAlgError:
            return np.nan, False
        totals = counts.sum(axis=0)
        system = (np.diag(totals) - shares.T @ counts) / sigma + shares.T @ solved[:, 1:]
        system += np.diag(1e-12 * np.abs(system.diagonal()) + (totals == 0) / sigma)
        missing = self._sums - problem.group_sums(dual._replace(beta=beta))[: self._groups]
        shift = np.linalg.solve(system, missing - shares.T @ (solved[:, 0] - lag))
        target[rows] += solved[:, 0] + solved[:, 1:] @ shift
        decrement, length = self._search(target - self._c, self._times_K(target) - self._Kc, shift)
        if length < _DAMPED and not is_guess:  # The band is too narrow.
            self._many = min(1.25 * self._many, self._system.most)
        after = np.clip(self._unclipped(), dual.lower, dual.upper)
        is_same = np.where(is_free, self._is_free(after), after == beta).all()
        return decrement, bool(is_same and length > 1 - 1e-6)

    def _search(self, change: Floats, image: Floats, shift: Floats) -> tuple[float, float]:
        """Move to the lowest point along this direction, up to a whole step. The slope is
        increasing and piecewise linear, so its root is found among the sorted kinks."""
        dual, start = self._dual, self._unclipped()
        rise = image[:, np.newaxis] - shift[dual.group]
        speed, fixed = -rise / self._sigma, self._c @ image - self._sums @ shift

        def slope(step: float) -> float:
            beta = np.clip(start + step * speed, dual.lower, dual.upper)
            return float(fixed + step * (change @ image) - np.vdot(beta, rise))

        first, step = slope(0.0), 1.0
        if not first < 0:
            return 0.0 if first >= 0 else np.nan, 0.0
        if (last := slope(1.0)) > 0:
            with np.errstate(divide="ignore", invalid="ignore"):
                kinks = np.r_[(dual.lower - start) / speed, (dual.upper - start) / speed]
            kinks = np.r_[0, np.sort(kinks[(kinks > 0) & (kinks < 1)]), 1]
            low, high, below = 0, len(kinks) - 1, first
            while high - low > 1:
                middle = (low + high) // 2
                if (value := slope(kinks[middle])) > 0:
                    high, last = middle, value
                else:
                    low, below = middle, value
            step = kinks[low] + (kinks[high] - kinks[low]) * below / (below - last)
        self._c, self._Kc = self._c + step * change, self._Kc + step * image
        self._rho = self._rho + step * shift
        return -first, step

    def _feasible(self, beta: Floats) -> tuple[Dual, Floats]:
        dual = self._dual
        gradient = self._Kc[:, np.newaxis] + dual.linear
        point = problem.moved_to(dual._replace(beta=beta), problem.group_sums(dual), gradient)
        return point, self._times_K(point.coefficients())
