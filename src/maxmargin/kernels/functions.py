"""The kernel functions.

Each is a curve applied to a sum over features:

    K(x, z) = curve(scale · Σ term(xₖ, zₖ) + shift(x) + shift(z))

For RBF the term is a product and the shifts are −γ|x|², so that one matrix product gives the
exponent. Where that expansion would cancel badly, the term is a squared difference.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from maxmargin._core.errors import InputError
from maxmargin._core.jit import INLINE, inline
from maxmargin._core.rows import Floats
from maxmargin._core.simd import exp2, maximum

NAMES = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed")
RADIAL = ("rbf", "laplacian", "chi2")
"""These are exp(−γ · a distance): positive, and 1 on the diagonal."""
_EXPONENTIAL, _POWER, _TANH = range(3)
_LOG2_E = math.log2(math.e)


class Product(NamedTuple):
    """A formula whose term is x·z. The class of a formula selects its compiled term."""

    curve: int
    scale: float
    degree: int


class SquaredDifference(Product):
    """(x − z)²"""


class AbsoluteDifference(Product):
    """|x − z|"""


class ChiSquared(Product):
    """(x − z)² / (x + z), and 0 where both are 0"""


Formula = Product
IDENTITY = Product(_POWER, 1.0, 1)


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None
    """The user's own kernel, when `name` is "callable"."""

    @property
    def is_given(self) -> bool:
        """Whether the user supplies the values, as a matrix or through a function."""
        return self.name in ("precomputed", "callable")

    @property
    def is_indefinite(self) -> bool:
        """Whether the formula can give a matrix with negative eigenvalues."""
        return self.name == "sigmoid" or (
            self.name == "poly" and self.coef0 < 0 and self.degree > 1
        )

    def check_domain(self, X: Any) -> None:
        if self.name == "chi2" and X.min() < 0:
            raise InputError(
                "Negative values in data: the chi2 kernel is for counts and histograms. "
                f"The least value is {X.min():g}."
            )

    def formula(self, expand: bool = True) -> Formula:
        rate = self.gamma * _LOG2_E
        match self.name:
            case "rbf" if expand:
                return Product(_EXPONENTIAL, 2 * rate, 0)
            case "rbf":
                return SquaredDifference(_EXPONENTIAL, -rate, 0)
            case "laplacian":
                return AbsoluteDifference(_EXPONENTIAL, -rate, 0)
            case "chi2":
                return ChiSquared(_EXPONENTIAL, -rate, 0)
            case "poly":
                return Product(_POWER, self.gamma, self.degree)
            case "sigmoid":
                return Product(_TANH, self.gamma, 0)
        return IDENTITY

    def shifts(self, norms: Floats, expand: bool = True) -> Floats:
        """shift(x) for rows with these squared norms."""
        if self.name == "rbf" and expand:
            return -self.gamma * _LOG2_E * norms
        return np.full(len(norms), self.coef0 / 2 if self.name in ("poly", "sigmoid") else 0.0)

    def magnitude(self, products: Any) -> Any:
        """A bound on |K(x, z)| where |x||z| is at most `products`."""
        if self.name == "linear":
            return products
        if self.name == "poly":
            return (self.gamma * np.asarray(products) + abs(self.coef0)) ** self.degree
        return 1.0

    def sensitivity(self, norms: Floats, radius: float, expand: bool = True) -> Floats:
        """How far K(x, z) can move, per unit of relative error in the sum over features.

        `norms` holds |x|², and `radius` bounds |z|.
        """
        if self.name == "rbf" and expand:
            # Only a z near x has a value to speak of, so the radius does not matter.
            return 1 + 3 * self.gamma * norms
        products = np.sqrt(norms) * radius
        if self.name == "sigmoid":
            return np.asarray(1 + self.gamma * products + abs(self.coef0))
        power = max(self.degree, 1) if self.name == "poly" else 1
        return np.asarray(power * self.magnitude(products) + np.zeros(len(norms)))


def term(formula: Formula, x: Any, z: Any) -> Any:
    """In compiled code: one feature's share of the sum, for a number x and numbers z."""
    raise TypeError("term() runs only in compiled code")


@overload(term, jit_options=INLINE)
def _term(formula, x, z):  # type: ignore[no-untyped-def]
    return {
        Product: lambda formula, x, z: x * z,
        SquaredDifference: lambda formula, x, z: (x - z) * (x - z),
        AbsoluteDifference: lambda formula, x, z: maximum(x - z, z - x),
        ChiSquared: lambda formula, x, z: maximum((x - z) * (x - z) / (x + z), 0),
    }[formula.instance_class]


@inline
def curve(formula: Formula, sums: Any, shifts: Any) -> Any:
    """Kernel values from a vector of sums over features."""
    argument = formula.scale * sums + shifts
    if formula.curve == _EXPONENTIAL:
        return exp2(argument)
    if formula.curve == _TANH:
        rising = exp2(maximum(argument * (-2 * _LOG2_E), -64) * -1)
        return 1 - 2 / (rising + 1)
    value = argument * 0 + 1
    degree = formula.degree
    while degree:
        if degree & 1:
            value = value * argument
        argument = argument * argument
        degree >>= 1
    return value
