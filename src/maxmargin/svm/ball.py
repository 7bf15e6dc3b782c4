"""The model of SVDD: a ball in feature space, with decision values R² − ‖φ(x) − centre‖²."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from maxmargin._core.backend import DeviceRows
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, count, take
from maxmargin.kernels.functions import Kernel
from maxmargin.kernels.given import call
from maxmargin.kernels.sums import Keep
from maxmargin.kernels.tiles import Points
from maxmargin.svm.expansion import OVERFLOW, Expansion

_STEP = 32  # samples in a call of the user's kernel


@dataclass(frozen=True, eq=False)
class BallExpansion(Expansion):
    """An expansion, less K(x, x). Its coefficients are twice those of the centre."""

    squared_radius: float = field(default=0.0, kw_only=True)

    @classmethod
    def of(cls, plain: Expansion, dual_value: float) -> Self:
        """The dual's value is Σ βᵢKᵢᵢ − ‖centre‖². If it is finite, it spares a product."""
        parts = plain.kernel, plain.support, plain.vectors, plain.coefficients, plain.intercept
        if math.isfinite(dual_value) and len(plain.support):
            vectors = take(plain.vectors, plain.support) if plain.kernel.is_given else plain.vectors
            shares = plain.coefficients.toarray().ravel() / 2
            centre = float(shares @ diagonal(plain.kernel, vectors)) - dual_value
        else:
            centre = float(plain.products()[0, 0]) / 4
        return cls(*parts, squared_radius=max(float(plain.intercept[0]) + centre, 0.0))

    def products(self, X: Any = None) -> Floats:
        raise InputError("SVDD has a ball, and no hyperplane with a margin.")

    def as_plain(self, user: str) -> Expansion:
        """The same function as a plain expansion, for a `user` that has only those."""
        if not self.kernel.is_radial:
            raise InputError(f"{user} cannot hold SVDD with the {self.kernel.name} kernel.")
        parts = self.kernel, self.support, self.vectors, self.coefficients
        return Expansion(*parts, self.intercept - 1)

    def _evaluate(self, X: Any, keep: Keep, n_jobs: int | None, exact: bool) -> None:
        own = diagonal(self.kernel, X)

        def lessened(part: slice | Indices, values: Floats, errors: Floats) -> None:
            values[:, : len(errors)] -= own[part]
            keep(part, values, errors)

        if not np.isfinite(own).all():
            raise InputError(OVERFLOW)
        super()._evaluate(X, lessened, n_jobs, exact)


def diagonal(kernel: Kernel, X: Any) -> Floats:
    """K(x, x) of each row."""
    rows = np.arange(count(X))
    if kernel.is_radial:
        return np.ones(len(rows))
    if kernel.function is None:
        has_device = isinstance(X, DeviceRows)
        norms = X.norms(kernel) if has_device else Points(X, kernel, None, True).norms
        with np.errstate(over="ignore"):
            return np.asarray(kernel.diagonal(norms))
    pieces = (take(X, piece) for piece in np.array_split(rows, 1 + len(rows) // _STEP))
    return np.concatenate([call(kernel.function, each, each).diagonal() for each in pieces])
