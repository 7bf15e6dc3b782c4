"""Decision values: f(x) = Σᵢ coefficients[i] · K(vectors[i], x) + intercept."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import DeviceRows, to_predict
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, count, take
from maxmargin._core.stopping import Status
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.given import call
from maxmargin.kernels.plan import KernelPlan
from maxmargin.kernels.sums import CHUNK_BYTES, Keep, KernelSums

DecisionRule = Callable[[Floats, Floats, Floats], Indices]
"""Takes values (outputs × rows), an error for each row and a factor on it for each output.
Returns a class for each row: -1 where errors of that size could change it."""
ByRow = Callable[[Floats], Floats]
"""Takes values (rows × outputs), and returns a row for each."""
OVERFLOW = "The kernel overflows on these rows. Scale them like the training data."
_USELESS_BOUND = 2.0  # An error as wide as the margin leaves most rows in doubt.


class Output(NamedTuple):
    """What is kept of one subproblem's solution: a part of an `Expansion`, and its certificate."""

    support: Indices
    coefficients: Floats
    intercept: float
    objective: float = 0.0
    gap: float = 0.0
    steps: int = 0
    status: Status = Status.CONVERGED
    sigmoid: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, solution: Any, rows: Indices, sigmoid: tuple[float, float]) -> "Output":
        """From a `Solution` on these rows."""
        kept = solution.coefficients.nonzero()[0]
        certificate = solution.objective, solution.gap, solution.steps, solution.status
        return cls(
            rows[kept], solution.coefficients[kept], solution.intercept, *certificate, sigmoid
        )

    @classmethod
    def constant(cls, value: float) -> "Output":
        return cls(np.arange(0), np.zeros(0), value)

    def uncertified(self) -> "Output":
        """As the answer of a solve that had no time to find its gap."""
        return self._replace(objective=math.inf, gap=math.inf, status=Status.MAX_TIME)

    @property
    def is_certified(self) -> bool:
        return self.gap != math.inf


@dataclass(frozen=True, eq=False)
class Expansion:
    """Several outputs on one set of support vectors, so that each kernel value serves them all."""

    kernel: Kernel
    support: Indices
    """Each support vector's row in the training data."""
    vectors: Any
    """A matrix. For a callable kernel, all training samples; for a precomputed one, None."""
    coefficients: sp.csr_array
    """Support vectors × outputs."""
    intercept: Floats

    def values(self, X: Any, n_jobs: int | None) -> Floats:
        """Rows × outputs, in float64."""
        return self.mapped(X, np.asarray, len(self.intercept), n_jobs)

    def mapped(self, X: Any, function: ByRow, width: int, n_jobs: int | None) -> Floats:
        """``function(values)``, which has this `width`, without all of the values at once."""
        out = np.empty((count(X), width))

        def keep(part: slice | Indices, values: Floats, errors: Floats) -> None:
            out[part] = function(values[:, : len(errors)].T)

        self._evaluate(X, keep, n_jobs, exact=True)
        return out

    def decisions(self, X: Any, rule: DecisionRule, n_jobs: int | None) -> Indices:
        """What `rule` makes of the float64 values. Most rows need only float32 to tell."""
        is_hopeless = self._has_sums and (
            self._sums.float32_error * self._coefficient_sums.min() > _USELESS_BOUND
        )
        out = self._decisions(X, rule, n_jobs, exact=is_hopeless)
        if out.min(initial=0) < 0:
            doubtful = np.flatnonzero(out < 0)
            out[doubtful] = self._decisions(to_predict(X, doubtful), rule, n_jobs, exact=True)
        return out

    def _decisions(self, X: Any, rule: DecisionRule, n_jobs: int | None, *, exact: bool) -> Indices:
        out = np.empty(count(X), np.int64)

        def keep(part: slice | Indices, values: Floats, errors: Floats) -> None:
            out[part] = rule(values, errors, self._coefficient_sums)

        self._evaluate(X, keep, n_jobs, exact=exact)
        return out

    @cached_property
    def weights(self) -> Any:
        """Features × outputs: the whole of a linear kernel's expansion."""
        vectors, coefficients = self.vectors, self.coefficients
        sums = np.bincount(coefficients.indices, coefficients.data, coefficients.shape[1])
        balanced = np.abs(sums) <= 1e-6 * self._coefficient_sums
        if vectors.size * 4 <= vectors.shape[0] * vectors.shape[1] or not balanced.all():
            return vectors.T @ coefficients
        # Coefficients that sum to 0 give the same weights about any point, and this one does not
        # magnify their rounding errors by an offset in the data.
        weights, origin = np.zeros((vectors.shape[1], coefficients.shape[1])), _dense(vectors[:1])
        step = max(1, CHUNK_BYTES // (8 * vectors.shape[1]))
        if coefficients.shape[1] <= 16:  # A sparse product has a high fixed cost.
            coefficients = coefficients.toarray()
        for at in range(0, vectors.shape[0], step):
            weights += (_dense(vectors[at : at + step]) - origin).T @ coefficients[at : at + step]
        return weights

    def scaled(self, factor: float) -> "Expansion":
        coefficients, intercept = self.coefficients * factor, self.intercept * factor + 0.0
        return replace(self, coefficients=coefficients, intercept=intercept)

    def spread(self, output: int, rows: int) -> Floats:
        """One output's coefficient on each of this many training rows."""
        matrix, everywhere = self._by_output, np.zeros(rows)
        span = slice(*matrix.indptr[output : output + 2])
        everywhere[self.support[matrix.indices[span]]] = matrix.data[span]
        return everywhere

    @cached_property
    def _by_output(self) -> Any:
        return self.coefficients.tocsc()

    def products(self, X: Any = None) -> Floats:
        """The inner products of the outputs' w. A precomputed kernel needs its training matrix."""
        if self._is_linear:
            return _dense(self.weights.T @ self.weights)
        if self.kernel.is_precomputed and X.shape[0] != X.shape[1]:
            raise InputError(
                "With a precomputed kernel, ‖w‖ needs the matrix of the training rows."
            )
        vectors = self.vectors
        if self.kernel.is_given:
            vectors = take(X if vectors is None else vectors, self.support)
        if not len(self.support):
            return np.zeros((len(self.intercept),) * 2)
        centred = replace(self, intercept=0 * self.intercept)
        return np.asarray(self.coefficients.T @ centred.values(vectors, None))

    @property
    def norm(self) -> float:
        """‖w‖, for one output and a kernel by name."""
        return float(np.sqrt(max(self.products()[0, 0], 0)))

    @cached_property
    def _is_linear(self) -> bool:
        """Whether to predict through `weights`: not if they would be nearly all zeros, nor if
        there are so many pairs of classes that they would far outweigh the model."""
        if not self.kernel.is_linear:
            return False
        features, room = self.vectors.shape[1], 2**23 + self.vectors.size + self.coefficients.nnz
        size = min(features, self.vectors.size) * len(self.intercept)
        is_small = size < room or len(self.intercept) <= len(self.support)
        return bool(features < 2**20 + 8 * self.vectors.size and is_small)

    @cached_property
    def _coefficient_sums(self) -> Floats:
        columns, sizes = self.coefficients.indices, np.abs(self.coefficients.data)
        return np.bincount(columns, sizes, len(self.intercept)).astype(float)

    @property
    def _has_sums(self) -> bool:
        return bool(len(self.support)) and not self.kernel.is_given and not self._is_linear

    @cached_property
    def _sums(self) -> KernelSums:
        return KernelSums(KernelPlan(self.kernel, self.vectors), self.coefficients, self.intercept)

    def _evaluate(self, X: Any, keep: Keep, n_jobs: int | None, exact: bool) -> None:
        def checked(part: slice | Indices, values: Floats, errors: Floats) -> None:
            if not errors.any() and not np.isfinite(values[:, : len(errors)]).all():
                raise InputError(OVERFLOW)
            keep(part, values, errors)

        rows, has_device = count(X), isinstance(X, DeviceRows)
        if self._has_sums:
            if has_device:
                X.evaluate(self, checked, exact=exact)
            else:
                self._sums.evaluate(X, checked, n_jobs, exact=exact)
            return
        widest = count(self.vectors) if self.kernel.function else X.size // max(rows, 1)
        widest = 1 if has_device else widest  # It has tiles of its own.
        step = max(256, CHUNK_BYTES // (8 * max(widest, 1)))
        step = min(step, max(CHUNK_BYTES // (8 * len(self.intercept)), 4))
        for at in range(0, rows, step):
            values = self._multiply(X, np.arange(at, min(at + step, rows)))
            checked(slice(at, at + step), values, np.zeros(values.shape[1]))

    def _multiply(self, X: Any, rows: Indices) -> Floats:
        """Outputs × rows, where no kernel function has to be evaluated."""
        sums: Any
        if not len(self.support):
            sums = np.zeros((len(rows), len(self.intercept)))
        elif self.kernel.function is not None:
            values = call(self.kernel.function, take(X, rows), self.vectors)
            sums = values[:, self.support] @ self.coefficients
        else:
            part = X if len(rows) == X.shape[0] else to_predict(X, slice(rows[0], rows[-1] + 1))
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kernel.is_given:
                    sums = part[:, self.support] @ self.coefficients
                else:
                    sums = part @ self.weights
        return np.ascontiguousarray((_dense(sums) + self.intercept).T)


def support_vectors(kernel: Kernel, X: Any, support: Indices) -> Any:
    """`Expansion.vectors`, from the training data."""
    return None if kernel.is_precomputed else X if kernel.is_given else X[support]


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)
